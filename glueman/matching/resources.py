"""The resources that a job requests, in a form that is common to JSDL and xRSL."""

import math
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from glueman.model.errors import GluemanError

MAX_REQUESTS = 1000
"""Counted over all alternatives of a job, because every request is checked on every share."""
MAX_VALUE_LENGTH = 1000
"""The maximum number of characters in the value of a request."""
_MAX_EXCERPT_LENGTH = 100


class JobError(GluemanError):
    """An error at `line` of a job description. `read_job` adds the name of the job."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class ResourceType(Enum):
    """The subject of a `ResourceRequest`, which also determines the type of its `value`."""

    # A RangeSet of seconds, bytes, hertz or a count
    WALL_TIME = auto()
    SLOT_CPU_TIME = auto()
    NODE_CPU_TIME = auto()
    TOTAL_CPU_TIME = auto()
    SLOT_MEMORY = auto()
    NODE_MEMORY = auto()
    TOTAL_MEMORY = auto()
    NODE_VIRTUAL_MEMORY = auto()
    TOTAL_VIRTUAL_MEMORY = auto()
    DISK = auto()
    LIFETIME = auto()
    SLOT_COUNT = auto()
    SLOTS_PER_NODE = auto()
    NODE_COUNT = auto()
    CPU_SPEED = auto()

    # A VersionedName
    APPLICATION = auto()
    OPERATING_SYSTEM = auto()
    MIDDLEWARE = auto()

    # A name or a path
    QUEUE = auto()
    PLATFORM = auto()
    CONNECTIVITY = auto()
    PARALLEL_LIBRARY = auto()
    MOUNT_POINT = auto()
    CLOSE_STORAGE = auto()

    # A frozenset of lowercase host names
    HOSTS = auto()

    # A datetime
    START_TIME = auto()

    # A message that explains why the request cannot be evaluated on any share
    UNSUPPORTED = auto()


class ResourceRequest(NamedTuple):
    """One constraint of a job, such as `(memory=2000)`."""

    resource_type: ResourceType
    value: Any
    label: str
    """The request as the job spells it, for messages."""
    operator: str = "="
    is_inferred: bool = False
    """True for slots on a node that follow from the other counts. Only the largest node must have that many."""


type Job = list[list[ResourceRequest]]
"""A list of alternatives. A share must satisfy all requests of at least one alternative."""


def get_min_amount(requests: Iterable[ResourceRequest], resource_type: ResourceType) -> float:
    """Return the highest lower bound that `requests` set for `resource_type`, or 0 if there is none."""
    bounds = (request.value.minimum for request in requests if request.resource_type is resource_type)
    return max(bounds, default=0)


def get_max_amount(requests: Iterable[ResourceRequest], resource_type: ResourceType) -> float:
    """Return the lowest upper bound that `requests` set for `resource_type`, or infinity if there is none."""
    bounds = (request.value.maximum for request in requests if request.resource_type is resource_type)
    return min(bounds, default=math.inf)


def make_unsupported_request(
    label: str, message: str = "GLUE 2.0 has no attribute for this requirement"
) -> ResourceRequest:
    """Return a request that is reported as not judged on every share, with `message` as the reason."""
    return ResourceRequest(ResourceType.UNSUPPORTED, message, label)


def truncate_text(text: str) -> str:
    """Shorten `text`, which comes from a job or from published data, for use in a label or a message."""
    return text if len(text) <= _MAX_EXCERPT_LENGTH else f"{text[:_MAX_EXCERPT_LENGTH]}..."
