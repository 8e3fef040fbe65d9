"""Detect the language of a job description, and parse the description."""

import re

from glueman.formats.reading import text_of
from glueman.matching.resources import Job, JobError
from glueman.matching.xrsl import read_xrsl
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_REQUEST_BYTES
lazy from glueman.matching.jsdl import read_jsdl

_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*+<|\xff\xfe<\0|\xfe\xff\0<")
"""An opening angle bracket in UTF-8, with or without a byte order mark, or in UTF-16 with one."""


def read_job(job: str | bytes, source: str) -> Job:
    """Parse `job` as JSDL or xRSL. Raise SourceError, with the name `source` and the line, if `job` is invalid."""
    data = job if isinstance(job, bytes) else _encode_job(job)
    try:
        return _parse_job(data)
    except JobError as error:
        raise SourceError("unreadable", source, str(error), error.line) from None


def _encode_job(text: str) -> bytes:
    """Encode `text` as UTF-8, without its XML declaration, which may name another encoding."""
    text = re.sub(r"\A(\ufeff?\s*+)<\?xml [^>\n]*+>", r"\1", text)
    return text.encode(errors="surrogatepass")


def _parse_job(data: bytes) -> Job:
    if len(data) > MAX_REQUEST_BYTES:
        raise JobError(None, f"the job is larger than {MAX_REQUEST_BYTES >> 20} MB")
    if _XML_START.match(data):
        return read_jsdl(data)
    text = text_of(data)
    if not text.strip():
        raise JobError(None, "the job is empty; expected JSDL or xRSL")
    # `text_of` decodes invalid bytes to surrogates.
    invalid_character = re.search("[\0\udc80-\udcff]", text)
    if invalid_character:
        line = text.count("\n", 0, invalid_character.start()) + 1
        raise JobError(line, "the job is not UTF-8 text; save the job as UTF-8")
    return read_xrsl(text)
