"""Read the large XML outputs without building an element for each of their fields.

The parser checks the structure of a document, and patterns find the fields in its records. That is safe because users'
text has no unescaped "<".
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .._batch.documents import parse_xml
from .syntax import Settings, index_by_tag, list_named_values

_SUMMARY_TAGS = (
    *("JB_job_number", "JAT_prio", "JB_name", "JB_owner", "state", "JB_submission_time", "JAT_start_time"),
    *("queue_name", "jclass_name", "slots", "tasks", "full_job_name"),
)
"""The elements with which a job starts, in the order of `qstat -f -r`."""
_REQUIRED_TAGS = ("JB_job_number", "state", "slots")
_PLAIN_TEXT = r"[^<&\x00-\x1f\ufffe\uffff]*+"
"""Text that the parser would return unchanged."""
_JOB_SUMMARY = re.compile(
    "".join(
        rf"(?:\s*+<{tag}>(?P<{tag}>{_PLAIN_TEXT})</{tag}>{'' if tag in _REQUIRED_TAGS else '|'})"
        for tag in _SUMMARY_TAGS
    )
)


class Outline(NamedTuple):
    """A document in which the content of each record is unparsed."""

    root: Element
    output: str
    slices_by_record: Mapping[Element, slice]

    def get_content(self, record: Element) -> str:
        return self.output[self.slices_by_record[record]]


def parse_outline(output: str, root_tag: str, record_tag: str) -> Outline:
    """Parse `output`, apart from the content of the elements `record_tag`, which must not be nested."""
    end_tag = f"</{record_tag}>"
    find_start_tag = re.compile(rf"<{record_tag}(?:\s[^<>]*+)?(?<!/)>").search
    fragments = []
    slices = []
    offset = 0
    while (match := find_start_tag(output, offset)) and (end := output.find(end_tag, match.end())) >= 0:
        fragments.append(output[offset : match.end()])
        slices.append(slice(match.end(), end))
        offset = end
    # The placeholder distinguishes these records from those without an end tag, such as <host name='a'/>.
    root = parse_xml("-".join([*fragments, output[offset:]]), root_tag)
    remaining_slices = iter(slices)
    slices_by_record = {record: next(remaining_slices) if record.text else slice(0) for record in root.iter(record_tag)}
    return Outline(root, output, slices_by_record)


class JobOptions(NamedTuple):
    """What `qstat -r` adds to the summary of a job."""

    hard_requests: tuple[tuple[str, str], ...]
    queue_patterns: tuple[str, ...]
    requested_environment: str
    granted_environment: str


def _get_name(job_element: Element, tag: str) -> str:
    element = job_element.find(tag)
    return "" if element is None else element.get("name", "")


@lru_cache(4096)
def _parse_job_elements(content: str) -> tuple[Settings, JobOptions]:
    element = parse_xml(f"<job_list>{content}</job_list>", "job_list")
    options = JobOptions(
        list_named_values(element.iter("hard_request")),
        tuple(item.text or "" for item in element.iter("hard_req_queue")),
        _get_name(element, "requested_pe"),
        _get_name(element, "granted_pe"),
    )
    return index_by_tag(element), options


def parse_job_content(content: str) -> tuple[Settings, JobOptions]:
    """Return the fields and the options in the `content` of a job_list.

    The parser reads all that `_JOB_SUMMARY` does not match. That is usually only the options, which many jobs share.
    """
    match = _JOB_SUMMARY.match(content)
    if not match:
        return _parse_job_elements(content)
    other_fields, options = _parse_job_elements(content[match.end() :])
    fields = match.groupdict("")
    fields.update(other_fields)
    return fields, options
