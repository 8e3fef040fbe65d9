"""Parse JSON for the GLUE and SRR readers, with errors that name the cause."""

import json
from typing import Any

from glueman.formats.items import format_syntax_error
from glueman.formats.reading import SourceDataBuilder
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_NESTING_DEPTH

_CONTEXT_LENGTH = 200


def parse_json(text: str, source: str) -> Any:
    """Parse `text`, or raise SourceError for `source`.

    An object becomes a tuple of `(key, value)` pairs, so that duplicate keys are preserved. Numbers stay strings.
    """
    try:
        return json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        message = f"the input is not JSON: {_describe_decode_error(text, error)}"
        raise SourceError("unreadable", source, message, error.lineno) from None
    except RecursionError:
        raise create_nesting_error(source) from None


def _describe_decode_error(text: str, error: json.JSONDecodeError) -> str:
    """Describe what `text` contains at `error`. The json module says only what it expected."""
    text_before = text[max(0, error.pos - _CONTEXT_LENGTH) : error.pos].rstrip()
    text_after = text[error.pos : error.pos + _CONTEXT_LENGTH]
    if not text_after.strip() or error.msg.startswith("Unterminated"):
        return "unexpected end of input; is the document truncated?"
    if (text_before.endswith(",") and text_after[0] in "]}") or "trailing comma" in error.msg:
        return f"remove the comma before the closing bracket, near column {error.colno}"
    if text_after.startswith(("//", "/*", "#")):
        hint = "JSON has no comments"
    elif text_after[0] in "'\u2018\u201c\u201d":
        hint = 'use straight double quotes (")'
    elif error.msg == "Extra data":
        hint = "expected one object, and nothing after it"
    else:
        hint = f"{error.msg.removesuffix(' at')} in column {error.colno}"
    return format_syntax_error(text_after.partition("\n")[0], hint)


def get_depth(document: Any) -> int:
    """Return the nesting depth of `document`, a result of `parse_json`, without recursion."""
    depth = 0
    nodes = [document]
    while containers := [node for node in nodes if isinstance(node, list | tuple)]:
        depth += 1
        nodes = []
        for container in containers:
            nodes += container if isinstance(container, list) else [value for _, value in container]
    return depth


def create_nesting_error(source: str) -> SourceError:
    return SourceError("unreadable", source, f"the document is nested more than {MAX_NESTING_DEPTH} deep")


def reject_deep_nesting(document: Any, builder: SourceDataBuilder) -> None:
    """Raise SourceError if `document` is nested too deeply. Call this after reading `document` into `builder`.

    Valid GLUE and SRR are shallow, so only a document with findings is measured.
    """
    if builder.finding_count and get_depth(document) > MAX_NESTING_DEPTH:
        raise create_nesting_error(builder.source)
