"""Report the data that a format cannot represent, as `format-loss` findings."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from glueman.model.classes import ENTITY, STORED_LINKS, GlueClass, Link
from glueman.model.entity import EXTENSIONS_KEY, Entity, ForeignEntry
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding, Report
from glueman.model.values import PLACEHOLDER_LINK_ID
from glueman.snapshot.snapshot import Snapshot

type _SlotGetter = Callable[[GlueClass], Iterable[LinkSlot]]


class LinkSlot(NamedTuple):
    """The element, member or attribute in which a format writes one end of an association."""

    name: str
    link: Link
    is_multivalued: bool
    """Whether the slot takes more than one ID."""
    is_required: bool = False
    accepts_id: Callable[[str], bool] | None = None
    """Tests whether the slot can represent an ID. None accepts every ID."""

    def get_representable_ids(self, snapshot: Snapshot, entity: Entity) -> tuple[str, ...]:
        """Return the IDs linked from `entity` that this slot can represent."""
        target_ids = snapshot.get_link_ids(entity, self.link)
        if target_ids and self.accepts_id:
            target_ids = tuple(filter(self.accepts_id, target_ids))
        return target_ids if self.is_multivalued else target_ids[:1]

    def get_output_ids(self, snapshot: Snapshot, entity: Entity) -> tuple[str, ...]:
        """Return the IDs to write for `entity`. A required slot without any gets a placeholder."""
        return self.get_representable_ids(snapshot, entity) or ((PLACEHOLDER_LINK_ID,) if self.is_required else ())


def parse_slot(cls: GlueClass, spec: str, accepts: Callable[[str], bool] | None = None) -> LinkSlot:
    """Parse `spec` from a mapping file: Name or Name=Link, followed by ! if the format requires a value."""
    name, _, link_name = spec.rstrip("!").partition("=")
    (link,) = cls.find_fields(link_name or name)
    assert isinstance(link, Link)
    return LinkSlot(name, link, link.is_multivalued, spec.endswith("!"), accepts)


def lose(report: Report, entity: Entity, name: str | None, why: str, value: object = None) -> None:
    """Report that the output omits `value`, or else the whole field `name`, or else the whole `entity`."""
    subject = name or "the entity"
    if value is not None:
        subject = f"{name} {quote_excerpt(value, 200)}"
    # The server groups losses by the text after the last ": ".
    report.add(entity.create_finding("format-loss", f"{subject} is left out: {why}", name, value))


def lose_entry(report: Report, entry: ForeignEntry, reason: str) -> None:
    """Report that the output omits `entry`."""
    message = f"the entry {quote_excerpt(entry.dn, 200)} is left out: {reason}"
    report.add(Finding("format-loss", message, entry.source, entry.line, private=entry.is_private))


def report_foreign_entries(snapshot: Snapshot, format_title: str, report: Report) -> None:
    """Report the LDAP entries outside the model, which only LDIF can represent."""
    if not report.is_enabled:
        return
    for entry in snapshot.list_foreign_entries():
        if not (entry.is_structural or entry.is_shadowed):
            lose_entry(report, entry, f"{format_title} cannot represent entries outside GLUE 2.0")


def report_padded_values(snapshot: Snapshot, format_title: str, report: Report) -> None:
    """Report the text with leading or trailing whitespace, which only INI and XML can mark as significant."""
    if not report.is_enabled:
        return
    reason = f"it is ignored when {format_title} is read"
    for cls in snapshot.filter_populated(ENTITY.concrete_classes):
        text_names = {name for name, attribute in cls.attributes.items() if attribute.type.kind == "text"}
        for entity in snapshot.get_instances(cls):
            values = entity.values
            padded_names = [
                name for name in text_names if name in values for text in values[name] if text != text.strip()
            ]
            if EXTENSIONS_KEY in values and any(text != text.strip() for text in chain(*entity.extensions)):
                padded_names.append(EXTENSIONS_KEY)
            for name in padded_names:
                message = f"the whitespace around a value of {name} is not significant: {reason}"
                report.add(entity.create_finding("format-loss", message, name))


def report_lost_links(snapshot: Snapshot, get_slots: _SlotGetter, format_title: str, report: Report) -> None:
    """Report each link that no slot represents at either end. `get_slots` returns the format's slots for a class."""
    if not report.is_enabled:
        return
    slots = {(cls, slot.link): slot for cls in ENTITY.concrete_classes for slot in get_slots(cls)}
    slot_ids: dict[tuple[Entity, Link], frozenset[str]] = {}

    def is_in_slot(entity: Entity, link: Link, target_id: str) -> bool:
        slot = slots.get((entity.cls, link))
        if not slot:
            return False
        if (entity, link) not in slot_ids:
            slot_ids[entity, link] = frozenset(slot.get_representable_ids(snapshot, entity))
        return target_id in slot_ids[entity, link]

    def report_if_lost(owner: Entity, is_published: bool, link: Link, target_id: str) -> None:
        if is_published and is_in_slot(owner, link, target_id):
            return
        target = snapshot.published[link.target.top].get(target_id)
        if target and link.reverse and is_in_slot(target, link.reverse, owner.id):
            return
        if is_published:
            lose(report, owner, link.name, f"{format_title} cannot represent this link", target_id)
        elif target and link.reverse:
            lose(report, target, link.reverse.name, f"{format_title} states this link at its other end", owner.id)

    for link in STORED_LINKS:
        published = snapshot.published[link.owner.top]
        referenced = snapshot.referenced[link.owner.top]
        lossless_classes = {
            cls for cls in link.owner.concrete_classes if _accepts_all_ids(slots.get((cls, link)), snapshot)
        }
        for owner_id, owner in chain(published.items(), referenced.items()):
            target_ids = owner.values.get(link.name)
            if not target_ids:
                continue
            is_published = owner_id in published
            if is_published and owner.cls in lossless_classes and (link.is_multivalued or len(target_ids) == 1):
                continue
            if owner.cls.is_a(link.owner):
                for target_id in target_ids:
                    report_if_lost(owner, is_published, link, target_id)


def _accepts_all_ids(slot: LinkSlot | None, snapshot: Snapshot) -> bool:
    """Return whether `slot` exists, and accepts every ID that its link has in `snapshot`."""
    if not slot:
        return False
    if not slot.accepts_id:
        return True
    return all(map(slot.accepts_id, snapshot.get_index(slot.link.owner.top, slot.link.name)))
