"""Detection of entities whose Validity has expired."""

from collections.abc import Iterator
from datetime import datetime

from glueman.model.findings import Finding
from glueman.snapshot.snapshot import Snapshot


def check_validity(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """Yield a finding for each published entity whose CreationTime plus Validity is before the Unix time `now`."""
    for top_class, entities_by_id in snapshot.published.items():
        min_validity_seconds = min(snapshot.get_index(top_class, "Validity"), default=None)
        if min_validity_seconds is None:
            continue
        # Many entities share a CreationTime, so the index rules most of them out without visiting each.
        for creation_time, entity_ids in snapshot.get_index(top_class, "CreationTime").items():
            age_seconds = now - datetime.fromisoformat(creation_time).timestamp()
            if age_seconds <= min_validity_seconds:
                continue
            for entity_id in entity_ids:
                entity = entities_by_id[entity_id]
                validity = entity.values.get("Validity")
                if validity and validity[0] < age_seconds:
                    message = f"the entity was valid for {validity[0]} s from {creation_time}"
                    yield entity.create_finding("expired", message, "Validity")
