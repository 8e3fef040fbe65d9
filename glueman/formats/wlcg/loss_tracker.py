"""Track the values that a WLCG report uses from a snapshot, so that all others can be reported as lost."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse
from operator import attrgetter
from typing import Any

from glueman.formats.facts import get_related, known, parse_vo
from glueman.formats.losses import lose, report_foreign_entries
from glueman.formats.wlcg.converters import to_timestamp
from glueman.model.classes import ENTITY, GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Report
from glueman.snapshot.snapshot import EntityKey, Snapshot

UNKNOWN_TEXT = "unknown"
"""The default for a required string."""


class LossTracker:
    """Records what a writer reads from `snapshot`, and adds `format-loss` findings for the rest to `report`.

    SRR and CRR represent only a small part of the model. So a writer does not list its losses: it reads values with
    the `use_*` methods or passes them to `mark_used`, and calls `report_unused` at the end.
    """

    def __init__(self, snapshot: Snapshot, format_title: str, report: Report) -> None:
        self.snapshot = snapshot
        self._format_title = format_title
        self._report = report
        self._used_values: dict[Entity, set[tuple[str, Any]]] = defaultdict(set)
        self._dropped_entities: set[Entity] = set()

    def get_related(self, entity: Entity, class_name: str) -> list[Entity]:
        return get_related(self.snapshot, entity, class_name)

    def mark_used(self, entity: Entity, name: str, values: Iterable[Any]) -> None:
        """Record that the output contains `values` of the field `name`, which may be `EXTENSIONS`."""
        self._used_values[entity].update((name, value) for value in values)

    def use_value(self, entity: Entity, name: str) -> Any:
        """Return the first value of the field `name` that is not a placeholder, or None, and mark it as used."""
        value = known(entity, name)
        self._used_values[entity].add((name, value))
        return value

    def use_vos(self, policy: Entity) -> list[str]:
        """Return the VOs and FQANs in the rules of `policy`, and mark those rules and the Scheme as used."""
        vos_by_rule = {rule: vo for rule in policy.values.get("Rule", ()) if (vo := parse_vo(rule))}
        self.mark_used(policy, "Rule", vos_by_rule)
        self.use_value(policy, "Scheme")
        return list(vos_by_rule.values())

    def use_latest_timestamp(self, entities: Iterable[Entity]) -> int | None:
        """Return the latest CreationTime of `entities` as Unix time, and mark all their CreationTimes as used."""
        times = [time for entity in entities if (time := self.use_value(entity, "CreationTime"))]
        return to_timestamp(max(times)) if times else None

    def require_value[T](self, entity: Entity, key: str, value: T | None, default: T, expected_source: str) -> T:
        """Return `value` for the required member `key`. If it is None, add a finding and return `default`.

        `expected_source` names the GLUE data from which the member is derived.
        """
        if value is not None:
            return value
        message = f"{key} is written as {default}: {self._format_title} requires this member; provide {expected_source}"
        self.add_finding(entity, message, key)
        return default

    def add_finding(self, entity: Entity, message: str, name: str | None = None) -> None:
        """Report a loss in the field `name` of `entity`. `message` must end in ": REASON", like those of `lose`."""
        self._report.add(entity.create_finding("format-loss", message, name))

    def drop_entity(self, entity: Entity, reason: str) -> None:
        """Report that `entity` is omitted for `reason`. `report_unused` then ignores it."""
        self._dropped_entities.add(entity)
        lose(self._report, entity, None, reason)

    def report_unused(self) -> None:
        """Add one finding for each partially used entity, and one for each class that has unused entities."""
        if not self._report.is_enabled:
            return
        report_foreign_entries(self.snapshot, self._format_title, self._report)
        reason = f"{self._format_title} cannot represent this data"
        used_keys = {(entity.cls.top, entity.id) for entity in self._used_values}
        # Iterate over the tracked entities only, so that the report for one service does not scan the whole grid.
        tracked_by_class: dict[GlueClass, set[Entity]] = defaultdict(set)
        for entity in (*self._used_values, *self._dropped_entities):
            tracked_by_class[entity.cls].add(entity)
        for cls in ENTITY.concrete_classes:
            for entity in sorted(tracked_by_class[cls] - self._dropped_entities, key=attrgetter("id")):
                self._report_unused_values(entity, used_keys, reason)
            self._report_unused_entities(cls, tracked_by_class[cls], reason)

    def _report_unused_values(self, entity: Entity, used_keys: set[EntityKey], reason: str) -> None:
        field_names_by_label = self._find_unused_values(entity, used_keys)
        labels = ", ".join(field_names_by_label)
        if len(field_names_by_label) == 1:
            (name,) = field_names_by_label.values()
            self.add_finding(entity, f"{labels} is left out: {reason}", name)
        elif field_names_by_label:
            self.add_finding(entity, f"{labels} are left out: {reason}")

    def _report_unused_entities(self, cls: GlueClass, tracked_entities: set[Entity], reason: str) -> None:
        entities = self.snapshot.get_instances(cls)
        first_unused = next(filterfalse(tracked_entities.__contains__, entities), None)
        if first_unused:
            other_count = len(entities) - len(tracked_entities) - 1
            suffix = f", with {other_count} more of its class" if other_count else ""
            self.add_finding(first_unused, f"the entity is left out{suffix}: {reason}")

    def _find_unused_values(self, entity: Entity, used_keys: set[EntityKey]) -> dict[str, str]:
        """Return a label for each unused field, value or extension of `entity`, mapped to the name of its field."""
        used_values = self._used_values[entity]
        field_names_by_label = {}
        for name, values in entity.values.items():
            unused = [value for value in values if (name, value) not in used_values]
            # The structure of both reports expresses containment, and the links between shares and endpoints.
            link = entity.cls.links.get(name)
            if link and (name == "EndpointID" or name in entity.cls.parent_link_names):
                unused = [target_id for target_id in unused if (link.target.top, target_id) not in used_keys]
            if name == EXTENSIONS_KEY:
                for extension in unused:
                    field_names_by_label[f"{EXTENSIONS_KEY}.{extension.key[:80]}"] = name
            elif len(unused) < len(values):
                for value in unused:
                    field_names_by_label[f"{name} {quote_excerpt(value)}"] = name
            elif name != "ID":
                field_names_by_label[name] = name
        return field_names_by_label
