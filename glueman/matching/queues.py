"""Index what the shares of a snapshot tell about their queues, beyond their own GLUE attributes.

ARC and the batch providers publish several shares for one queue: one for each VO, with a MappingPolicy, and the queue's
own share, which has none.
"""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from glueman.formats.bes.jobs import is_open
from glueman.matching.topology import SHARE
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot


class QueueIndex(NamedTuple):
    queue_shares: set[Entity]
    """The shares that are not offered to any VO."""
    refusal_messages: dict[Entity, str]
    """Why a share accepts no job, although its own ServingState may allow it."""
    downtimes: dict[Entity, tuple[str | None, str | None]]


def index_queues(snapshot: Snapshot) -> QueueIndex:
    """Return the index for `snapshot`, in which it is cached."""
    return snapshot.memoize(QueueIndex, lambda: _build_index(snapshot))


def _build_index(snapshot: Snapshot) -> QueueIndex:
    index = QueueIndex(set(), {}, {})
    policy_ids_by_share = snapshot.get_index(CLASSES["Policy"], "ShareID")
    shares = snapshot.get_instances(SHARE)
    queue_shares_by_key: dict[object, list[Entity]] = {}
    for share in shares:
        if share.id not in policy_ids_by_share and "MappingQueue" in share.values:
            queue_shares_by_key.setdefault(_get_queue_key(share), []).append(share)
        if share.extensions:
            _index_extensions(index, share, has_policy=share.id in policy_ids_by_share)
    if not queue_shares_by_key:
        return index
    for share in shares:
        if share.id in policy_ids_by_share:
            queue_shares = queue_shares_by_key.get(_get_queue_key(share), ())
            index.queue_shares.update(queue_shares)
            if queue_shares and is_open(share) and not any(map(is_open, queue_shares)):
                index.refusal_messages[share] = f"ServingState of the queue is {queue_shares[0]['ServingState']}"
    return index


def _get_queue_key(share: Entity) -> object:
    return share.values.get("ServiceID"), share.values.get("MappingQueue")


def _index_extensions(index: QueueIndex, share: Entity, *, has_policy: bool) -> None:
    extensions = {extension.key: extension.value for extension in share.extensions}
    if extensions.get("LocalOnly") == "true" and not has_policy:
        index.queue_shares.add(share)
    if extensions.get("QueueFull") == "true":
        index.refusal_messages[share] = "the limit on queued jobs is reached"
    downtime = _validate_timestamp(extensions.get("DowntimeStart")), _validate_timestamp(extensions.get("DowntimeEnd"))
    if any(downtime):
        index.downtimes[share] = downtime


def _validate_timestamp(text: str | None) -> str | None:
    """Return `text` if it is an ISO 8601 timestamp with a time zone."""
    with suppress(ValueError):
        if text and datetime.fromisoformat(text).tzinfo:
            return text
    return None
