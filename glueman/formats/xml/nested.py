"""Render nested XML, in which every entity is inside its parent: the form of the 2011 XSD, and the form of ARC.

A parent that is not published, or whose class cannot contain the child's, is rendered as a *stub*: an element with
placeholder values and a marker, which the reader skips.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from glueman.formats.base import RenderOptions
from glueman.formats.losses import LinkSlot, lose, report_foreign_entries, report_lost_links
from glueman.formats.xml.layout import MAPPING, NAMESPACE, Children, Dialect, get_containment_links, get_layout
from glueman.formats.xml.writer import DECLARATION, ElementWriter
from glueman.model.classes import ADMIN_DOMAIN, CLASSES, DOMAIN, ENTITY, GlueClass, Link
from glueman.model.entity import Entity, EntityFragment
from glueman.model.findings import Report
from glueman.model.values import PLACEHOLDER_LINK_ID
from glueman.snapshot.snapshot import Snapshot

type _Node = tuple[GlueClass, str]
"""The class and the ID of an element. If no such entity is published, the element is a stub."""

_ROOT: _Node = (ENTITY, "")
_MAX_DOMAIN_DEPTH = 32
_COMPUTING_SERVICE = CLASSES["ComputingService"]
_COMPUTING_ENDPOINT = CLASSES["ComputingEndpoint"]


def render_nested(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    yield DECLARATION
    yield f'<Domains xmlns="{NAMESPACE}">\n'
    yield from _EntityTree(snapshot, "nested", report).render_domains("  ")
    yield "</Domains>\n"


def render_arc(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    yield DECLARATION
    yield f'<InfoRoot>\n  <Domains xmlns="{NAMESPACE}">\n'
    yield from _EntityTree(snapshot, "arc", report).render_domains("    ")
    yield "  </Domains>\n</InfoRoot>\n"


class _EntityTree:
    """The entities of a snapshot, arranged by containment. An entity with several parents appears in all of them."""

    def __init__(self, snapshot: Snapshot, dialect: Dialect, report: Report) -> None:
        self._snapshot = snapshot
        self._dialect = dialect
        self._report = report
        self._writer = ElementWriter(snapshot, dialect, report)
        self._parent_slots = {
            cls: [self._create_parent_slot(link) for link in _get_parent_classes(cls, dialect)]
            for cls in ENTITY.concrete_classes
        }
        report_lost_links(snapshot, self._list_slots, self._writer.title, report)
        report_foreign_entries(snapshot, self._writer.title, report)
        self._child_ids: dict[_Node, dict[GlueClass, list[str]]] = defaultdict(lambda: defaultdict(list))
        for entity in snapshot:
            self._insert_node(entity.cls, entity.id, entity)

    def _create_parent_slot(self, link: Link) -> LinkSlot:
        """Return the slot that selects the targets of `link` that can be parent elements."""
        if link.name == "ParentDomainID":
            return LinkSlot("", link, True, accepts_id=self._can_contain_domains)
        return LinkSlot("", link, True)

    def _list_slots(self, cls: GlueClass) -> list[LinkSlot]:
        return [*self._parent_slots[cls], *get_layout(cls, self._dialect).slots]

    def _can_contain_domains(self, domain_id: str) -> bool:
        """Return False if the ancestors of `domain_id` form a cycle or exceed `_MAX_DOMAIN_DEPTH`."""
        ancestor_id = domain_id
        for _ in range(_MAX_DOMAIN_DEPTH):
            ancestor = self._snapshot.find_any(DOMAIN, ancestor_id)
            if not ancestor or "ParentDomainID" not in ancestor.values:
                return True
            ancestor_id = ancestor.values["ParentDomainID"][0]
        return False

    def _find_published(self, cls: GlueClass, entity_id: str) -> Entity | None:
        """Return the published entity with `entity_id`, if its class is exactly `cls`."""
        entity = self._snapshot.get(cls, entity_id)
        return entity if entity and entity.cls is cls else None

    def _insert_node(self, cls: GlueClass, entity_id: str, entity: Entity | None) -> None:
        """Add a node to each of its parents, and insert the parents that are stubs."""
        for parent in self._list_parents(cls, entity):
            is_first_child = parent not in self._child_ids
            self._child_ids[parent][cls].append(entity_id)
            if is_first_child and parent is not _ROOT and not self._find_published(*parent):
                parent_class, parent_id = parent
                self._insert_node(parent_class, parent_id, self._snapshot.find_any(parent_class.top, parent_id))

    def _list_parents(self, cls: GlueClass, entity: Entity | None) -> list[_Node]:
        """Return the nodes that contain `entity`. An orphan goes in the root if it is a domain, else in a stub."""
        parent_classes = _get_parent_classes(cls, self._dialect)
        parents = []
        if entity:
            for slot in self._parent_slots[cls]:
                for parent_id in slot.get_representable_ids(self._snapshot, entity):
                    allowed_classes = parent_classes[slot.link]
                    parent = self._snapshot.find_any(slot.link.target.top, parent_id)
                    parent_class = parent.cls if parent and parent.cls in allowed_classes else allowed_classes[0]
                    parents.append((parent_class, parent_id))
        if parents:
            return parents
        if cls.top is DOMAIN:
            return [_ROOT]
        allowed_classes = next(iter(parent_classes.values()))
        return [(allowed_classes[0], PLACEHOLDER_LINK_ID)]

    def render_domains(self, indent: str) -> Iterator[str]:
        if self._dialect == "arc":
            # ARC's client reads only the first AdminDomain.
            self._child_ids[_ROOT][ADMIN_DOMAIN].sort(key=self._get_arc_priority, reverse=True)
        return self._render_children(_ROOT, Children(DOMAIN.concrete_classes), indent)

    def _get_arc_priority(self, domain_id: str) -> int:
        """Return 2 for a domain with a ComputingEndpoint, 1 for one with only a ComputingService, else 0."""
        service_ids = self._child_ids[ADMIN_DOMAIN, domain_id].get(_COMPUTING_SERVICE, ())
        for service_id in service_ids:
            if _COMPUTING_ENDPOINT in self._child_ids.get((_COMPUTING_SERVICE, service_id), ()):
                return 2
        return 1 if service_ids else 0

    def _render_children(self, parent: _Node, particle: Children, indent: str) -> Iterator[str]:
        """Yield the elements of the children of `parent` that belong to `particle`."""
        child_ids = self._child_ids.get(parent)
        if not child_ids:
            return
        nodes = [(cls, entity_id) for cls in particle.classes for entity_id in child_ids.get(cls, ())]
        if not nodes:
            return
        child_indent = indent
        if particle.wrapper_tag:
            child_indent += "  "
            yield f"{indent}<{particle.wrapper_tag}>\n"
        for index, node in enumerate(nodes):
            entity = self._find_published(*node)
            if entity and index > 0 and particle.is_single:
                lose(self._report, entity, None, f"{self._writer.title} allows only one per {parent[0].name}")
                continue
            render_children = partial(self._render_children, node) if node in self._child_ids else None
            yield from self._writer.render_entity(
                entity or _create_stub(*node), child_indent, render_children, include_links=entity is not None
            )
        if particle.wrapper_tag:
            yield f"{indent}</{particle.wrapper_tag}>\n"


@cache
def _get_parent_classes(cls: GlueClass, dialect: Dialect) -> dict[Link, list[GlueClass]]:
    """Return, for each link of `cls` that nesting can express, the classes whose elements can contain a `cls`."""
    parent_classes: dict[Link, list[GlueClass]] = {}
    for link in get_containment_links(cls):
        for parent_class in link.target.top.concrete_classes:
            particles = get_layout(parent_class, dialect).particles
            if any(isinstance(particle, Children) and cls in particle.classes for particle in particles):
                parent_classes.setdefault(link, []).append(parent_class)
    return parent_classes


def _create_stub(cls: GlueClass, entity_id: str) -> Entity:
    stub_values = MAPPING["stub"]["values"]
    values = {name: (stub_values.get(name, PLACEHOLDER_LINK_ID),) for name in cls.required_attribute_names}
    values["ID"] = (entity_id,)
    values["OtherInfo"] = (MAPPING["stub"]["marker"],)
    return EntityFragment(cls, entity_id, values, "", None)
