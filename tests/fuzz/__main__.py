"""Run libFuzzer on the target that the command line names."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["glueman"]):
    from tests.fuzz.targets import TARGETS


def write_corpus(directory, seed_inputs):
    directory.mkdir(parents=True, exist_ok=True)
    for index, seed_input in enumerate(seed_inputs):
        content = seed_input if isinstance(seed_input, bytes) else seed_input.encode()
        (directory / f"seed-{index}").write_bytes(content)


def write_dictionary(path, tokens):
    """Write a libFuzzer dictionary. Regular expressions give no coverage feedback, so the fuzzer needs their tokens."""
    lines = []
    for token in tokens:
        escaped_token = "".join(f"\\x{byte:02x}" for byte in token.encode())
        lines.append(f'"{escaped_token}"\n')
    path.write_text("".join(lines))


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"expected one of these targets: {', '.join(TARGETS)}")
    program, target_name, *options = sys.argv
    target = TARGETS[target_name]
    directory = Path(tempfile.gettempdir(), "glueman-fuzz", target_name)
    print(directory, file=sys.stderr)
    corpus_directory = directory / "corpus"
    write_corpus(corpus_directory, target.seed_inputs)
    dictionary_path = directory / "dictionary"
    write_dictionary(dictionary_path, target.tokens)
    default_options = [
        f"-dict={dictionary_path}",
        f"-artifact_prefix={directory}/",
        "-max_len=1500",
        "-timeout=10",
        "-print_final_stats=1",
    ]
    atheris.Setup([program, *default_options, *options, str(corpus_directory)], target.check_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
