"""Compute the attributes of each LDAP entry, and write them as LDIF. The LDAP server and publisher use them too."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

from glueman.formats.base import RenderOptions
from glueman.formats.ldif.syntax import format_ldif_line
from glueman.formats.ldif.tree import DnLocation, Node, iter_tree_nodes
from glueman.formats.losses import LinkSlot, lose, report_lost_links, report_padded_values
from glueman.ldap.dn import PARSED_DNS, normalize_exact
from glueman.ldap.mapping import (
    EXTENSION_OWNER_KEY,
    GROUP_CLASS,
    GROUP_ID,
    MAPPING,
    OBJECT_CLASS,
    ForeignKey,
    get_foreign_keys,
    get_ldap_name,
    is_single_valued,
)
from glueman.model.classes import EXTENSION, Attribute, GlueClass, Link
from glueman.model.entity import Entity, EntityFragment
from glueman.model.extensions import Extension
from glueman.model.findings import Report
from glueman.model.values import PLACEHOLDER_LINK_ID, Value
from glueman.runtime.cache import BoundedCache
from glueman.snapshot.snapshot import Snapshot

type AttributeGroup = tuple[str, tuple[Value, ...]]
"""An LDAP attribute name with all its values."""

_EXTENSIBLE_OBJECT = "extensibleObject"
_STUB_CLASSES_BY_RDN = frozendict({"o": "organization", GROUP_ID.lower(): GROUP_CLASS, "mds-vo-name": "Mds"})
_MIN_FRAGMENTS_TO_MEMOIZE = 10


def render_ldif(snapshot: Snapshot, options: RenderOptions, report: Report) -> Iterator[str]:
    report_lost_links(snapshot, _list_link_slots, "LDAP", report)
    report_padded_values(snapshot, "LDAP", report)
    # The hot path: a cached attribute group runs no Python code.
    get_lines = _LINES_BY_GROUP.__getitem__
    for node in iter_tree_nodes(snapshot, options.level, report):
        attribute_lines = "".join(map(get_lines, get_attribute_groups(snapshot, node, report)))
        yield f"{format_ldif_line('dn', node.dn)}{attribute_lines}\n"


def _list_link_slots(cls: GlueClass) -> list[LinkSlot]:
    return [LinkSlot(key.ldap_name, key.link, is_multivalued=True) for key in get_foreign_keys(cls)]


def get_group_size(group: AttributeGroup) -> int:
    """Return the approximate length of the values of `group`, for the budget of a cache."""
    _, values = group
    return len(str(values[0])) if len(values) == 1 else len(str(values))


def _format_group(group: AttributeGroup) -> str:
    name, values = group
    return "".join([format_ldif_line(name, str(value)) for value in values])


_LINES_BY_GROUP = BoundedCache(_format_group, get_group_size)


def get_attribute_pairs(snapshot: Snapshot, node: Node, report: Report) -> list[tuple[str, str]]:
    """Return one `(name, text)` pair for each value of the entry `node`."""
    return [(name, str(value)) for name, values in get_attribute_groups(snapshot, node, report) for value in values]


def get_attribute_groups(snapshot: Snapshot, node: Node, report: Report) -> list[AttributeGroup]:
    """Return each attribute of the entry `node` once, with all its values."""
    dn, content, location = node
    if isinstance(content, Entity):
        groups = _get_entity_groups(content, report) + _get_foreign_key_groups(snapshot, content, location)
    elif isinstance(content, Extension):
        groups = _get_extension_groups(content, location)
    else:
        return _group_pairs(content.attributes if content else _get_stub_pairs(dn))
    if dn.startswith(GROUP_ID):
        # The RDN is a digest of a long ID. The entry must contain it, and only extensibleObject allows that.
        _, class_names = groups[0]
        groups[0] = (OBJECT_CLASS, (*class_names, _EXTENSIBLE_OBJECT))
        groups.append((GROUP_ID, (PARSED_DNS[dn].value,)))
    return groups


def _group_pairs(pairs: Iterable[tuple[str, str]]) -> list[AttributeGroup]:
    texts_by_name: dict[str, list[str]] = {}
    for name, text in pairs:
        texts_by_name.setdefault(name, []).append(text)
    return [(name, tuple(texts)) for name, texts in texts_by_name.items()]


def _get_stub_pairs(dn: str) -> list[tuple[str, str]]:
    parsed_dn = PARSED_DNS[dn]
    rdn_pair = (parsed_dn.attribute, parsed_dn.value)
    class_name = _STUB_CLASSES_BY_RDN.get(parsed_dn.attribute.lower())
    if class_name:
        return [(OBJECT_CLASS, class_name), rdn_pair]
    # A group preserves the DNs of the children, and matches no search for services or domains.
    return [(OBJECT_CLASS, GROUP_CLASS), (OBJECT_CLASS, _EXTENSIBLE_OBJECT), (GROUP_ID, PLACEHOLDER_LINK_ID), rdn_pair]


def _get_extension_groups(extension: Extension, location: DnLocation) -> list[AttributeGroup]:
    texts = (extension.local_id, extension.key, extension.value)
    return [
        (OBJECT_CLASS, ("GLUE2Extension",)),
        *((get_ldap_name(EXTENSION, field), (text,)) for field, text in zip(EXTENSION.attributes.values(), texts)),
        (EXTENSION_OWNER_KEY, (location.parent_id or PLACEHOLDER_LINK_ID,)),
    ]


@cache
def _get_entry_layout(cls: GlueClass) -> tuple[AttributeGroup, list[tuple[str, str, Attribute]]]:
    """Return the objectClass group of `cls`, and `(name, ldap_name, attribute)` for its attributes, ID first."""
    class_group = (OBJECT_CLASS, tuple(f"GLUE2{ancestor.name}" for ancestor in cls.lineage[1:]))
    attributes = sorted(cls.attributes.values(), key=lambda attribute: attribute.name != "ID")
    return class_group, [(attribute.name, get_ldap_name(cls, attribute), attribute) for attribute in attributes]


def _get_entity_groups(entity: Entity, report: Report) -> list[AttributeGroup]:
    class_group, attribute_layout = _get_entry_layout(entity.cls)
    entity_values = entity.values
    groups = [class_group]
    for name, ldap_name, attribute in attribute_layout:
        if name in entity_values:
            values = entity_values[name]
            # Most attributes have one value, which is converted to text only on a cache miss.
            if len(values) != 1 or attribute.type.is_boolean:
                values = format_attribute_values(entity, attribute, report)
            groups.append((ldap_name, values))
    return groups


def format_attribute_values(entity: Entity, attribute: Attribute, report: Report) -> tuple[str, ...]:
    """Return the LDAP values of `attribute` of `entity`, and report those that LDAP cannot store."""
    values = entity.values.get(attribute.name, ())
    if attribute.type.is_boolean:
        return tuple(MAPPING["booleans"][value] for value in values)
    return tuple(map(str, _iter_storable_values(entity, attribute, report) if len(values) > 1 else values))


def _iter_storable_values(entity: Entity, attribute: Attribute, report: Report) -> Iterator[Value]:
    seen_values: set[str] = set()
    for value in entity.values[attribute.name]:
        normalized_value = normalize_exact(value)
        if normalized_value in seen_values:
            lose(report, entity, attribute.name, "LDAP cannot repeat a value", value)
        elif seen_values and is_single_valued(attribute):
            lose(report, entity, attribute.name, "the LDAP schema allows only one value", value)
        else:
            seen_values.add(normalized_value)
            yield value


def _get_foreign_key_groups(snapshot: Snapshot, entity: Entity, location: DnLocation) -> list[AttributeGroup]:
    return [
        (key.ldap_name, target_ids)
        for key in get_foreign_keys(entity.cls)
        if (target_ids := get_foreign_key_ids(snapshot, entity, location, key))
    ]


def get_foreign_key_ids(snapshot: Snapshot, entity: Entity, location: DnLocation, key: ForeignKey) -> tuple[str, ...]:
    """Return the values of `key` in the entry of `entity` at `location`."""
    target_ids = snapshot.get_link_ids(entity, key.link)
    if target_ids and location.fragment and location.fragment.is_ldif_entry:
        target_ids = _select_entry_ids(snapshot, entity, location.fragment, key, target_ids)
    elif key.omitted_id_prefix and key.is_omitted(entity.cls, entity.id):
        return ()
    elif location.parent_id and key.name in entity.cls.parent_link_names:
        target_ids = (location.parent_id,)

    if not target_ids:
        return (PLACEHOLDER_LINK_ID,) if key.is_mandatory else ()
    if len(target_ids) > 1:
        # Only spaces and non-ASCII characters can make distinct IDs equal to a server.
        joined_ids = "".join(target_ids)
        if " " in joined_ids or not joined_ids.isascii():
            return tuple({normalize_exact(target_id): target_id for target_id in target_ids}.values())
    return target_ids


def _select_entry_ids(
    snapshot: Snapshot, entity: Entity, entry: EntityFragment, key: ForeignKey, target_ids: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the `target_ids` to write under `key` in `entry`, an LDIF entry of `entity`.

    An entry keeps the foreign keys that its source wrote. It gains only those that the schema requires, and the links
    that sources in other formats add.
    """
    key_indexes = _KEY_INDEXES[entry.keys].get(key, ())
    ids_under_key = set(chain.from_iterable(map(entry.cells.__getitem__, key_indexes)))
    if len(ids_under_key) == len(target_ids) and ids_under_key.issuperset(target_ids):
        return target_ids

    if len(entity.fragments) >= _MIN_FRAGMENTS_TO_MEMOIZE:
        # One policy may have thousands of entries, which would otherwise take quadratic time.
        merged_ids, added_ids = snapshot.memoize((entity, key), partial(_compute_id_sets, entity, key, target_ids))
    else:
        merged_ids, added_ids = _compute_id_sets(entity, key, target_ids)
    ids_in_entry = _get_stated_ids(entry, key.link)
    selected_ids = ids_under_key & merged_ids
    # If the entry states the link only under another key, the added IDs go there.
    if key in entry.keys or not ids_in_entry:
        selected_ids |= added_ids
    if not selected_ids and key.is_mandatory:
        selected_ids = (ids_in_entry & merged_ids) or merged_ids
    return tuple(sorted(selected_ids))


def _compute_id_sets(entity: Entity, key: ForeignKey, target_ids: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """Return `target_ids` as a set, and the subset that no LDIF entry of `entity` states."""
    merged_ids = set(target_ids)
    stated_id_sets = [_get_stated_ids(fragment, key.link) for fragment in entity.fragments if fragment.parent_dn]
    return merged_ids, merged_ids.difference(*stated_id_sets)


def _get_stated_ids(entry: EntityFragment, link: Link) -> set[str]:
    """Return the IDs that `entry` states for `link`, under any of its foreign keys."""
    return {
        cell[0]
        for key, cell in zip(entry.keys, entry.cells)
        if isinstance(key, Link) and key.name == link.name and cell
    }


def _index_keys(keys: Sequence[object]) -> dict[object, list[int]]:
    indexes_by_key: dict[object, list[int]] = {}
    for index, key in enumerate(keys):
        indexes_by_key.setdefault(key, []).append(index)
    return indexes_by_key


_KEY_INDEXES = BoundedCache(_index_keys, len, budget=2**19)
