"""A program on a pseudo-terminal, and the screen that a user would see."""

import os
import pty
import select
import signal
import subprocess
import termios
from contextlib import closing, contextmanager, suppress
from fcntl import ioctl

import pyte

from tests.support.system import GLUEMAN, wait_until


class Terminal:
    def __init__(self, process, master, columns):
        self.process = process
        self._master = master
        self._is_open = True
        self.screen = pyte.Screen(columns, 300)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        self._is_open = False

    def type(self, keys):
        os.write(self._master, keys.encode())

    def _read_output(self):
        with suppress(OSError):  # Reading fails once the other side is closed.
            while self._is_open and select.select([self._master], [], [], 0)[0]:
                data = os.read(self._master, 65536)
                if not data:
                    break
                self.raw += data
                self._stream.feed(data)

    @property
    def lines(self):
        self._read_output()
        rows = (self.screen.buffer[y] for y in range(self.screen.cursor.y + 1))
        lines = ("".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows)
        return "\n".join(lines).rstrip().splitlines()

    def wait_for(self, text):
        try:
            wait_until(lambda: any(text in line for line in self.lines))
        except TimeoutError:
            raise AssertionError(f"{text} is not among {self.lines}") from None

    def finish(self):
        """Wait for the process. Return its exit status, or the negative number of the signal that ended it."""

        def has_exited():
            exit_status = self.process.poll()
            self._read_output()  # A full buffer would block the process.
            return exit_status is not None

        wait_until(has_exited, 60)
        return self.process.returncode

    def get_colour(self, text):
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        return self.screen.buffer[y][line.index(text)].fg


@contextmanager
def open_terminal(*command, columns=100, env=None, **options):
    """Run `command` on a pseudo-terminal. `options` go to Popen, so `stdout` redirects that stream."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (300, columns))

    def set_controlling_terminal():
        ioctl(slave, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")}
    process = subprocess.Popen(
        list(map(str, command)),
        env=inherited | {"TERM": "xterm"} | (env or {}),
        start_new_session=True,
        preexec_fn=set_controlling_terminal,
        **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
    )
    os.close(slave)
    with closing(Terminal(process, master, columns)) as terminal:
        yield terminal


def run_on_terminal(*arguments, status=0, **options):
    with open_terminal(*GLUEMAN, *arguments, **options) as terminal:
        assert terminal.finish() == status, terminal.lines
        return terminal
