"""Run the commands of a batch system, and record or replay their output."""

import os
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from .diagnostics import CommandError, ProviderError, add_warning

# These variables hold a user's default options, which could hide jobs or change the output format.
_REMOVED_VARIABLE_PREFIXES = (
    "SQUEUE_",
    "SINFO_",
    "SCONTROL_",
    "SLURM_JSON",
    "LSB_BJOBS_",
    "LSB_BHOSTS_",
    "LSB_BQUEUES_",
    "LSB_HMS_",
)


class CommandRunner:
    """Provides the output of commands, by running them or from a recording.

    Each command has a topic. A recording is a directory with one file `TOPIC.*` for each command.
    `submit_host` is the host from which the jobs of VOs are submitted, or "" for this machine.
    """

    def __init__(
        self,
        replay_directory: Path | None,
        record_directory: Path | None,
        extra_variables: Mapping[str, str],
        submit_host: str = "",
    ) -> None:
        self.submit_host = submit_host
        self._replay_directory = replay_directory
        self._record_directory = record_directory
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(_REMOVED_VARIABLE_PREFIXES)
        }
        self._environment = {**inherited, "LC_ALL": "C", **extra_variables}

    def run(self, topic: str, *command: str, empty_message: str = "", error_message: str = "") -> str:
        """Return the standard output of `command`, or raise `ProviderError`.

        Two messages override the exit status: `empty_message` means that there is nothing to list, and
        `error_message` that the output is incomplete.
        """
        return self._read_topic(topic, lambda: self._execute(command, empty_message, error_message))

    def measure(self, topic: str, get_result: Callable[[], str]) -> str:
        """Return a result that is recorded like the output of a command. It is "" if a recording lacks `topic`."""
        try:
            return self._read_topic(topic, lambda: get_result().encode())
        except ProviderError:
            return ""

    def _read_topic(self, topic: str, get_output: Callable[[], bytes]) -> str:
        if self._record_directory:
            # If the command fails, the output of an earlier recording must not stand in for it.
            (self._record_directory / f"{topic}.out").unlink(missing_ok=True)
        output = _read_recording(self._replay_directory, topic) if self._replay_directory else get_output()
        if self._record_directory:
            self._record_directory.mkdir(0o700, parents=True, exist_ok=True)
            (self._record_directory / f"{topic}.out").write_bytes(output)
        return output.decode(errors="replace")

    def run_optional(self, topic: str, *command: str, description: str = "", empty_message: str = "") -> str:
        """Return the standard output of `command`, or "" if the command is missing or fails.

        Pass a `description` of the output if the command should work on every cluster; a failure is then a warning.
        """
        try:
            return self.run(topic, *command, empty_message=empty_message)
        except ProviderError as error:
            if description and not self._replay_directory:
                add_warning(f"cannot read {description}: {error}")
            return ""

    def _execute(self, command: tuple[str, ...], empty_message: str, error_message: str) -> bytes:
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=self._environment)
        except OSError as error:
            raise ProviderError(f"cannot run {command[0]}: {error.strerror}; is it on PATH?") from None
        error_output = result.stderr
        if result.returncode and not error_output:
            error_output = result.stdout[:1000]
        message = " ".join(error_output.decode(errors="replace").split())
        if empty_message and empty_message in message:
            return b""
        if result.returncode or (error_message and error_message in message):
            reason = message[-200:] or "no error message"
            raise CommandError(f"{command[0]} failed with status {result.returncode}: {reason}")
        return result.stdout


def _read_recording(directory: Path, topic: str) -> bytes:
    paths = [path for path in directory.iterdir() if path.stem == topic]
    if not paths:
        raise ProviderError(f"the recording {directory} has no file {topic}.*")
    return min(paths).read_bytes()
