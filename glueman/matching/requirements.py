"""Requirements, which are the executable form of resource requests, and the results of checking them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from glueman.matching.resources import ResourceType
from glueman.matching.topology import NodeType
from glueman.model.entity import Entity


class Mismatch(NamedTuple):
    """The result of a check that failed or could not be decided."""

    message: str
    is_certain: bool
    """True refuses the share. False leaves the requirement unjudged."""
    is_missing_data: bool = False
    """True if the check lacks its attributes. Another check of the same requirement may then satisfy it."""


type Check[Subject] = Callable[[Subject], Mismatch | None]
"""Returns None if its subject satisfies the requirement."""


@dataclass(frozen=True, eq=False)
class Requirement:
    """Checks on a share, on an endpoint and on a node type, any of which can refuse the share."""

    label: str
    check_share: Check[Entity] | None = None
    check_endpoint: Check[Entity] | None = None
    check_node_type: Check[NodeType] | None = None
    resource_type: ResourceType | None = None
    """Set if the requirement is on an amount."""


def make_refusal(message: str) -> Mismatch:
    """Return a mismatch that refuses the share."""
    return Mismatch(message, is_certain=True)


def make_unjudged(message: str) -> Mismatch:
    """Return a mismatch that leaves the requirement unjudged."""
    return Mismatch(message, is_certain=False)


def make_unpublished(*names: str) -> Mismatch:
    """Return the mismatch of a check that needs one of the attributes or classes `names`, and has none."""
    return Mismatch(f"{' or '.join(names)} is not published", is_certain=False, is_missing_data=True)
