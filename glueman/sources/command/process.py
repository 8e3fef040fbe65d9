"""Run a provider's program, and convert the result to a `RunOutput` with its failure and findings."""

import errno
import signal
import threading

from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.findings import Finding
from glueman.runtime.errors import create_size_error
from glueman.runtime.process import ProcessOutcome, ProcessResult, ProcessStartError, run_process
from glueman.sources.command.config import ProgramConfig
from glueman.sources.run import RunOutput

_WARNING_PREFIX = "warning: "


def run_program(config: ProgramConfig, stopping: threading.Event) -> RunOutput:
    """Run the program of `config` once. Raise StoppedError if `stopping` is set meanwhile."""
    command = config.get_command_line()
    try:
        result = run_process(
            command,
            directory=config.directory,
            environment=config.get_environment(),
            timeout_seconds=config.timeout,
            max_bytes=config.max_bytes,
            stopping=stopping,
        )
    except ProcessStartError as error:
        hint = _get_start_hint(config, command[0], error)
        message = f"cannot run {quote_excerpt(command[0], 300)}: {error.strerror}{hint}"
        return RunOutput(failure=SourceError("source-failed", config.name, message))

    stderr = result.stderr.decode(errors="replace")
    failure = _find_failure(config, result, stderr)
    findings = []
    if result.outcome is ProcessOutcome.LEFT_DESCENDANT:
        message = "the program left a process running, which was terminated"
        findings.append(Finding("stray-process", message, config.name))
    if not failure and any(line.startswith(_WARNING_PREFIX) for line in stderr.splitlines()):
        # A warning may name people, so its text is shown only to those who may see stderr.
        message = f"the program printed warnings on stderr; `glueman check {config.name}` shows them"
        findings.append(Finding("provider-warning", message, config.name))
    output = b"" if failure else bytes(result.stdout)
    return RunOutput(output, failure, result.exit_status, stderr, tuple(findings))


def _get_start_hint(config: ProgramConfig, program: str, error: OSError) -> str:
    match error.errno:
        case errno.EACCES:
            return "; make it executable"
        case errno.ENOEXEC:
            return "; start it with a #! line"
        case errno.ENOENT if (config.directory / program).is_file():
            # The file exists, so either its interpreter does not, or it was looked up in PATH.
            return "; check its #! line, also for a Windows line end" if "/" in program else f"; write ./{program}"
        case _:
            return ""


def _find_failure(config: ProgramConfig, result: ProcessResult, stderr: str) -> SourceError | None:
    if result.outcome is ProcessOutcome.OUTPUT_TOO_LARGE:
        return create_size_error(config.name, config.max_bytes)
    if result.outcome is ProcessOutcome.TIMED_OUT:
        message = f"the program timed out after {config.timeout:g} s, and was terminated"
        return SourceError("source-timeout", config.name, message)
    if result.exit_status:
        return SourceError("source-failed", config.name, _describe_exit(result.exit_status, stderr))
    return None


def _describe_exit(exit_status: int, stderr: str) -> str:
    if exit_status > 0:
        message = f"the program exited with status {exit_status}"
    else:
        message = f"the program was killed by signal {-exit_status} ({signal.strsignal(-exit_status)})"
    stderr_lines = stderr.strip().splitlines()
    if stderr_lines:
        message += f"; stderr ends with {quote_excerpt(stderr_lines[-1], 300)}"
    return message
