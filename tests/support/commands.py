"""Run a `glueman` command in the test's own process, for tables with too many cases to start a process for each."""

from contextlib import chdir
from unittest.mock import patch

from click.testing import CliRunner

from glueman.cli import main


def invoke_glueman(directory, *arguments, stdin=None):
    """Return click's result for the command. The signal handlers and the garbage collector are left unchanged."""
    with chdir(directory), patch("glueman.cli.prepare_process"), patch("gc.disable"):
        return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
