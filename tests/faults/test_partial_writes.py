"""A process that is suspended while it writes to a full pipe."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.system import EXAMPLE, GLUEMAN, run_command

PRINT_LARGE_SECTION = "from glueman.providers._ini import print_section; print_section('Share', 's', Tag=['x'] * 9000)"
PIPE_BYTES = 4096


@pytest.mark.parametrize(
    "command",
    [
        (*GLUEMAN, "render", "-f", "ldif", EXAMPLE),
        (*GLUEMAN, "explain", "ComputingShare"),
        (sys.executable, "-c", PRINT_LARGE_SECTION),
    ],
    ids=["document", "text", "provider"],
)
def test_unbuffered_output_is_complete_after_suspension(command):
    expected = run_command(*command).stdout.encode()
    assert len(expected) > PIPE_BYTES

    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, pipesize=PIPE_BYTES) as process:
        first_byte = os.read(process.stdout.fileno(), 1)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        actual = first_byte + process.stdout.read()
    assert actual == expected
