"""Coverage-guided fuzzing of the hand-written parsers. It needs `pip install atheris`, and does not run in CI.

    nice .venv/bin/python -m tests.fuzz TARGET -max_total_time=120

Options after TARGET are passed to libFuzzer. The corpus and any failing input are saved in the directory that is
printed first, and later runs of the same target reuse that corpus.
"""
