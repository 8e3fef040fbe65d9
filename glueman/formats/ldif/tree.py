"""Assign a DN to every entity, and traverse the resulting LDAP tree."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from glueman.formats.losses import lose, lose_entry
from glueman.ldap.dn import PARSED_DNS, ROOT, format_rdn, normalize_dn
from glueman.ldap.mapping import GROUP_ID, ID_NAMES, MAPPING
from glueman.model.classes import CLASSES, DOMAIN, EXTENSION, SERVICE, GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity, EntityFragment, ForeignEntry
from glueman.model.extensions import Extension
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_ACTIVITY_RDN_PREFIX = f"{ID_NAMES[CLASSES['Activity']]}="


class DnLocation(NamedTuple):
    """The position of one entry in the tree."""

    parent_dn: str
    fragment: EntityFragment | None = None
    """The fragment that supplied `parent_dn`, or None if the DN is derived from links."""
    parent_id: str | None = None
    """The ID of the parent entity, for an extension or for an entity with an entry under each of several parents."""


class Node(NamedTuple):
    """An entry of the tree. Without `content`, it is a stub for a parent that is not published."""

    dn: str
    content: Entity | ForeignEntry | Extension | None
    location: DnLocation


def create_node(dn: str, entry: ForeignEntry | None = None) -> Node:
    """Return the node of the foreign `entry`, or a stub."""
    return Node(dn, entry, DnLocation(PARSED_DNS[dn].parent_dn))


@cache
def _get_container_class(cls: GlueClass) -> GlueClass | None:
    """Return the class of the ancestor that entries of `cls` go under, or None if they go under their parents."""
    class_name = MAPPING["classes"][cls.top.name].get("under")
    return CLASSES[class_name] if class_name else None


class DnResolver:
    """Computes the DNs of the entities of `snapshot`, in the tree layout `level`.

    An entity keeps the DNs that its sources gave it. Otherwise its DN follows from the links to its parents.
    """

    def __init__(self, snapshot: Snapshot, level: str) -> None:
        self._snapshot = snapshot
        self._level = level
        self._domains_dn = f"{GROUP_ID}=grid,{ROOT}" if level == "top" else ROOT
        self._dns_by_key: dict[tuple[GlueClass, str], str] = {}

    def resolve_nodes(self, entity: Entity) -> list[Node]:
        """Return the entries of `entity`, followed by those of its extensions."""
        rdn = format_rdn(entity.cls.top, entity.id)
        nodes = [Node(f"{rdn},{location.parent_dn}", entity, location) for location in self._resolve_locations(entity)]
        if EXTENSIONS_KEY in entity.values:
            owner_dns = sorted(node.dn for node in nodes)
            # A reference-only fragment with a DN stands for a copy of the entry, which includes the extensions.
            has_copy = any(fragment.is_reference_only and fragment.parent_dn for fragment in entity.fragments)
            for owner_dn in owner_dns if has_copy else owner_dns[:1]:
                location = DnLocation(owner_dn, parent_id=entity.id)
                nodes += [
                    Node(f"{format_rdn(EXTENSION, extension.local_id)},{owner_dn}", extension, location)
                    for extension in entity.extensions
                ]
        return nodes

    def get_default_parent(self, top: GlueClass) -> str:
        """Return the parent DN for an entity of `top` that links to no parent."""
        return self._domains_dn if top is DOMAIN else self._get_resource_group_dn(self._snapshot.site)

    def _resolve_locations(self, entity: Entity) -> list[DnLocation]:
        # The fast path, for an entity that consists of one LDIF entry.
        if isinstance(entity, EntityFragment) and entity.parent_dn and _ACTIVITY_RDN_PREFIX not in entity.parent_dn:
            return [DnLocation(entity.parent_dn, entity)]

        # Reversed, so that the first fragment with each DN wins.
        fragments_by_dn = {
            fragment.parent_dn or "": fragment
            for fragment in reversed(entity.fragments)
            if self._has_usable_dn(entity, fragment)
        }
        if fragments_by_dn:
            return [DnLocation(dn, fragment) for dn, fragment in reversed(fragments_by_dn.items())]

        top = entity.cls.top
        container_class = _get_container_class(entity.cls)
        if container_class:
            container_ids = self._snapshot.find_ancestor_ids(entity, container_class)
            parent_keys = [(container_class, container_ids[0])] if container_ids else []
        else:
            parent_keys = self._snapshot.get_parent_keys(entity)
        if not parent_keys:
            return [DnLocation(self.get_default_parent(top))]
        if top is SERVICE:
            _, domain_id = parent_keys[0]
            return [DnLocation(self._get_resource_group_dn(domain_id))]
        if entity.cls.is_shared or len(parent_keys) == 1:
            return [DnLocation(self._resolve_dn(*parent_keys[0]))]
        # One entry per parent, because clients find the policies of a share by searching below the share.
        return [
            DnLocation(self._resolve_dn(parent_top, parent_id), parent_id=parent_id)
            for parent_top, parent_id in parent_keys
        ]

    def _has_usable_dn(self, entity: Entity, fragment: EntityFragment) -> bool:
        parent_dn = fragment.parent_dn
        if not parent_dn or not entity.cls.is_a(fragment.cls):
            return False
        # The public view must not reveal the ID of a job.
        return not (self._snapshot.is_public and _ACTIVITY_RDN_PREFIX in parent_dn)

    def _resolve_dn(self, top: GlueClass, entity_id: str) -> str:
        """Return the DN that the children of an entity go under, whether or not the entity is published."""
        dn = self._dns_by_key.get((top, entity_id))
        if dn is None:
            entity = self._snapshot.find_any(top, entity_id)
            if entity:
                parent_dn = min(location.parent_dn for location in self._resolve_locations(entity))
            else:
                parent_dn = self.get_default_parent(top)
            dn = f"{format_rdn(top, entity_id)},{parent_dn}"
            self._dns_by_key[top, entity_id] = dn
        return dn

    def _get_resource_group_dn(self, domain_id: str | None) -> str:
        parent_dn = self._resolve_dn(DOMAIN, domain_id) if domain_id and self._level != "resource" else ROOT
        return f"{GROUP_ID}=resource,{parent_dn}"


class _Tree:
    """Nodes, indexed by normalized DN and by parent."""

    def __init__(self) -> None:
        self._nodes_by_key: dict[str, Node] = {}
        # Parent DNs are normalized later, once each instead of once per child.
        self._child_keys_by_dn: dict[str, list[str]] = defaultdict(list)

    def add(self, node: Node) -> Node:
        """Add `node` unless its DN is taken, and return the node that has the DN."""
        key = normalize_dn(node.dn)
        if key not in self._nodes_by_key:
            self._nodes_by_key[key] = node
            self._child_keys_by_dn[node.location.parent_dn].append(key)
        return self._nodes_by_key[key]

    def add_stubs(self) -> None:
        """Add a stub for the root and for each ancestor that has no node."""
        for dn in [ROOT, *self._child_keys_by_dn]:
            while dn and normalize_dn(dn) not in self._nodes_by_key:
                dn = self.add(create_node(dn)).location.parent_dn

    def __iter__(self) -> Iterator[Node]:
        """Traverse the tree in pre-order, with siblings sorted by DN."""
        child_keys_by_key: dict[str, list[str]] = defaultdict(list)
        for dn, child_keys in self._child_keys_by_dn.items():
            child_keys_by_key[normalize_dn(dn)] += child_keys
        stack = sorted(child_keys_by_key[""], reverse=True)
        while stack:
            key = stack.pop()
            yield self._nodes_by_key[key]
            if key in child_keys_by_key:
                stack += sorted(child_keys_by_key[key], reverse=True)


def iter_tree_nodes(snapshot: Snapshot, level: str, report: Report) -> Iterator[Node]:
    """Yield every entry of `snapshot`, parents first, in an order that depends only on the DNs."""
    tree = _Tree()
    resolver = DnResolver(snapshot, level)
    for entity in snapshot:
        for node in resolver.resolve_nodes(entity):
            if tree.add(node) is not node and node.content is entity:
                lose(report, entity, None, "to an LDAP server, its ID equals that of another entity")
    for entry in snapshot.list_foreign_entries():
        content = tree.add(create_node(entry.dn, entry)).content
        is_represented = isinstance(content, ForeignEntry) and content.attributes == entry.attributes
        if not is_represented and not entry.is_structural:
            lose_entry(report, entry, "an earlier entry has the same DN")
    tree.add_stubs()
    yield from tree
