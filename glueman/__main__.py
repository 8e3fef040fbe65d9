"""The entry point of `python -m glueman`."""

from glueman.cli import main

main(prog_name="glueman")
