"""Build the desired LDAP entries of a snapshot, and compare them with a server's actual entries.

Throughout this package, the key of an entry is its normalized DN.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from glueman.formats.ldif.syntax import format_ldif_line
from glueman.formats.ldif.tree import Node, create_node, iter_tree_nodes
from glueman.formats.ldif.tree_diff import diff_tree, get_layout_key
from glueman.formats.ldif.writer import get_attribute_groups
from glueman.ldap.changes import Attributes, Change
from glueman.ldap.dn import PARSED_DNS, normalize_dn
from glueman.ldap.mapping import CANONICAL_NAMES, OBJECT_CLASS
from glueman.ldap.protocol import RELAX_RULES_OID
from glueman.model.entity import Entity, ForeignEntry
from glueman.model.findings import Report
from glueman.publish.base import FullSyncRequiredError
from glueman.publish.retention import SourceTagger
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate


class DesiredEntry(NamedTuple):
    dn: str
    attributes: Attributes
    source_tags: str
    is_structural: bool
    """If true, the entry exists only as a parent, so another owner's entry with this DN is acceptable."""


class ActualEntry(NamedTuple):
    dn: str
    attributes: Attributes
    uuid: str
    """Empty if the server does not return entryUUID."""


class ModifiedEntry(NamedTuple):
    before: DesiredEntry
    after: DesiredEntry


@lru_cache(maxsize=4096)
def normalize_attribute_name(name: str) -> str:
    lowercase_name = name.lower()
    if lowercase_name == "objectclass":
        return OBJECT_CLASS
    return CANONICAL_NAMES.get(lowercase_name, lowercase_name)


def get_parent_key(dn: str) -> str:
    return normalize_dn(PARSED_DNS[dn].parent_dn)


def build_desired_entries(snapshot: Snapshot, level: str, report: Report) -> dict[str, DesiredEntry]:
    """Return the entries of the tree at `level` by key, with parents before their children."""
    return dict(_iter_desired_entries(snapshot, iter_tree_nodes(snapshot, level, report), report))


def find_modified_entries(update: SnapshotUpdate, level: str, report: Report) -> dict[str, ModifiedEntry]:
    """Return the entries that `update` modifies, by key.

    Raise FullSyncRequiredError if it also adds, deletes or moves an entry, or changes the class of one.
    """
    if get_layout_key(update.before, level) != get_layout_key(update.after, level):
        raise FullSyncRequiredError
    old_nodes, new_nodes = diff_tree(update, level)
    old_entries = _group_by_key(_iter_desired_entries(update.before, old_nodes, Report(is_enabled=False)))
    new_entries = _group_by_key(_iter_desired_entries(update.after, new_nodes, report))
    if old_entries.keys() != new_entries.keys():
        raise FullSyncRequiredError

    modified = {}
    for key, old_versions in old_entries.items():
        new_versions = new_entries[key]
        if old_versions == new_versions:
            continue
        if len(old_versions) != 1 or len(new_versions) != 1:
            raise FullSyncRequiredError
        entry = ModifiedEntry(old_versions[0], new_versions[0])
        # If several entities have the same key, their classes decide which one is published.
        if entry.before.attributes.get(OBJECT_CLASS) != entry.after.attributes.get(OBJECT_CLASS):
            raise FullSyncRequiredError
        modified[key] = entry
    return modified


def _group_by_key(entries: Iterable[tuple[str, DesiredEntry]]) -> dict[str, list[DesiredEntry]]:
    groups = defaultdict(list)
    for key, entry in entries:
        groups[key].append(entry)
    return groups


def _iter_desired_entries(
    snapshot: Snapshot, nodes: Iterable[Node], report: Report
) -> Iterator[tuple[str, DesiredEntry]]:
    tagger = SourceTagger(snapshot)
    entity_tags_by_key: dict[str, str] = {}
    for node in nodes:
        key = normalize_dn(node.dn)
        content = node.content
        is_structural = False
        if isinstance(content, Entity):
            source_tags = tagger.get_entity_tags(content)
            entity_tags_by_key[key] = source_tags
        elif isinstance(content, ForeignEntry):
            source_tags = tagger.get_source_tag(content.source)
            is_structural = content.is_structural
        elif content is None:
            source_tags = ""
            is_structural = True
        else:
            # An extension has the sources of its entity.
            source_tags = entity_tags_by_key.get(normalize_dn(node.location.parent_dn), "")
        yield key, DesiredEntry(node.dn, _build_attributes(snapshot, node, report), source_tags, is_structural)


def _build_attributes(snapshot: Snapshot, node: Node, report: Report) -> Attributes:
    attributes: Attributes = {}
    for raw_name, values in get_attribute_groups(snapshot, node, report):
        # An entry outside the schemas may spell one attribute name in several ways.
        name = normalize_attribute_name(raw_name)
        attributes[name] = (*attributes.get(name, ()), *map(str, values))
    return attributes


def build_stub_attributes(dn: str) -> Attributes:
    """Return the attributes of a structural entry at `dn`."""
    return _build_attributes(Snapshot(), create_node(dn), Report())


def _qualify_class_name(class_name: str) -> str:
    return f"{OBJECT_CLASS}={class_name.lower()}"


def collect_names(attributes: Attributes) -> frozenset[str]:
    """Return the names of `attributes`, and `objectClass=name` for each class. Ownership records store these."""
    return frozenset((*attributes, *map(_qualify_class_name, attributes.get(OBJECT_CLASS, ()))))


def compute_entry_digest(attributes: Attributes, names: frozenset[str]) -> str:
    """Return a digest of the `attributes` that are in `names`. It is part of the stored format."""
    values = [(name, sorted(attributes.get(name, ()))) for name in sorted(names) if name != OBJECT_CLASS]
    return sha256(ascii(values).encode()).hexdigest()[:32]


def diff_attributes(actual: Attributes, desired: Attributes, owned_names: frozenset[str] = frozenset()) -> Attributes:
    """Return the replacements that turn `actual` into `desired`.

    An attribute or a class that is not in `desired` is removed only if it is in `owned_names`.
    """
    replacements = {name: values for name, values in desired.items() if set(values) != set(actual.get(name, ()))}
    replacements |= {name: () for name in actual if name in owned_names and name not in desired}
    if replacements.pop(OBJECT_CLASS, None):
        actual_classes = {_qualify_class_name(value): value for value in actual.get(OBJECT_CLASS, ())}
        new_classes = {_qualify_class_name(value): value for value in desired[OBJECT_CLASS]}
        new_classes |= {name: value for name, value in actual_classes.items() if name not in owned_names}
        if new_classes.keys() != actual_classes.keys():
            replacements[OBJECT_CLASS] = tuple(new_classes.values())
    return replacements


def format_change_record(change: Change) -> str:
    """Return `change` as an LDIF change record."""
    lines = [format_ldif_line("dn", change.dn)]
    if change.is_class_change:
        lines.append(f"control: {RELAX_RULES_OID} false\n")
    lines.append(f"changetype: {change.operation}\n")
    for name, values in change.attributes.items():
        value_lines = "".join(format_ldif_line(name, value) for value in values)
        lines.append(f"replace: {name}\n{value_lines}-\n" if change.operation == "modify" else value_lines)
    lines.append("\n")
    return "".join(lines)
