"""The raw result of running a source, and the messages that all kinds of source share."""

from codecs import BOM_UTF8
from typing import NamedTuple

from glueman.model.errors import SourceError
from glueman.model.findings import Finding


class RunOutput(NamedTuple):
    """The result of running a program, reading a file or fetching a URL, before it is parsed."""

    output: bytes = b""
    failure: SourceError | None = None
    exit_status: int | None = None
    stderr: str = ""
    findings: tuple[Finding, ...] = ()
    etag: str = ""
    unchanged_digest: str | None = None
    """Set instead of `output` if the server responded that the earlier output with this digest is still current."""

    def require_output(self) -> bytes:
        """Return `output`, or raise `failure` if it is set."""
        if self.failure:
            raise self.failure
        return self.output

    def reject_blank(self, source: str, hint: str = "") -> RunOutput:
        """Return a failure if `output` is only whitespace, as after a failed export. Otherwise return self."""
        output = self.output.removeprefix(BOM_UTF8)
        if self.failure or (output and not output.isspace()):
            return self
        return self._replace(failure=SourceError("source-empty", source, f"the input is empty{hint}"))


def create_pending_finding(source: str) -> Finding:
    message = "the first run has not finished, so the other sources are served without this one"
    return Finding("source-pending", message, source)


def create_empty_error(source: str) -> SourceError:
    message = "the output is empty, but had entities before; if that is normal, set allow_empty"
    return SourceError("source-empty", source, message)
