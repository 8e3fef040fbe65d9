"""List the files to use in the directories of a BDII.

A listing is the output of a source like any other, so the last successful one survives the loss of a mount.
"""

import json
import re
from pathlib import Path

from glueman.model.errors import SourceError
from glueman.model.findings import Finding
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.bdii_conf import DIRECTORY_KEYS, LDIF
from glueman.sources.proxy.results import ParsedOutput
from glueman.sources.run import RunOutput

_PACKAGE_BACKUP_SUFFIX = re.compile(r"\.(rpm(save|new|orig)|(dpkg|ucf)-\w+)$")
_RENAME_HINT = "BDII did run it, so rename it if it is needed"


def list_directory(base_directory: Path, directory: str, kind: str) -> RunOutput:
    """List `directory`, which is relative to `base_directory`.

    The output is a JSON object that maps each file name to the reason to skip the file, or to an empty string.
    """
    try:
        paths = sorted(path for path in (base_directory / directory).iterdir() if _is_candidate(path, kind))
        skip_reasons = {path.name: "" if kind == LDIF else _get_skip_reason(path) for path in paths}
    except OSError as error:
        message = f"cannot list {DIRECTORY_KEYS[kind]}: {error.strerror}"
        return RunOutput(failure=SourceError("source-failed", directory, message))
    return RunOutput(json.dumps(skip_reasons).encode())


def read_listing(directory: str, output: bytes) -> ParsedOutput:
    """Parse the `output` of `list_directory`. The document of the result is the list of the paths to use."""
    skip_reasons: dict[str, str] = json.loads(output)
    paths = []
    findings = []
    for name, reason in skip_reasons.items():
        if reason:
            findings.append(Finding("script-skipped", f"{name} is not run: {reason}", directory))
        else:
            paths.append(str(Path(directory, name)))
    return ParsedOutput(SourceData(directory, findings=tuple(findings)), True, paths)


def _is_candidate(path: Path, kind: str) -> bool:
    """Return False for a file that is ignored without a finding."""
    name = path.name
    if kind == LDIF:
        return name.endswith(".ldif") and not name.startswith((".", "#")) and not path.is_dir()
    if name.endswith("~") or path.is_dir():
        return False
    return not name.startswith(".") or _is_executable(path)


def _is_executable(path: Path) -> bool:
    try:
        return bool(path.stat().st_mode & 0o111)
    except OSError:
        # A broken symbolic link remains a source, which fails and retains its last successful output.
        return True


def _get_skip_reason(path: Path) -> str:
    if not _is_executable(path):
        return "the file is not executable"
    if path.name.startswith("."):
        return f"the file is hidden; {_RENAME_HINT}"
    if _PACKAGE_BACKUP_SUFFIX.search(path.name):
        return f"the file is left over from a package upgrade; {_RENAME_HINT}"
    return ""
