"""Read LDIF: GLUE 2.0 entries become fragments, and foreign.py reads all other entries.

`_try_read_regular_entry` is the fast path for a well-formed entry, which is nearly every entry of a grid. Any other
entry goes to `_read_entry`, which takes a missing class, ID or parent from the DN and reports every inconsistency.
"""

from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

from glueman.formats.items import (
    NOTED,
    SKIP,
    SKIPPED,
    Item,
    Note,
    format_syntax_error,
    make_note_item,
    parse_value_item,
    strip_note,
)
from glueman.formats.ldif.foreign import RawEntry, read_foreign_entry
from glueman.formats.ldif.line_items import BLANK_LINE, CHANGE_RECORD, FOREIGN_CLASS, LINE_ITEMS
from glueman.formats.ldif.privacy import PrivateSubtrees, may_contain_private_data
from glueman.formats.ldif.syntax import Record, is_allowed_between_records, parse_records, split_line
from glueman.formats.reading import Column, SourceDataBuilder, text_of, transpose_items
from glueman.ldap.dn import PARSED_DNS, ParsedDn, get_digest_class, get_rdn_class
from glueman.ldap.mapping import CANONICAL_NAMES, GROUP_ID, ID_NAMES, ForeignKey
from glueman.model.classes import EXTENSION, Field, GlueClass, Link
from glueman.model.entity import EntityFragment
from glueman.model.errors import SourceError, add_article, quote_excerpt
from glueman.model.limits import MAX_SYNTAX_ERRORS
from glueman.runtime.cache import BoundedCache

type _AncestorIds = dict[GlueClass, str]


def read_ldif(data: bytes, builder: SourceDataBuilder) -> None:
    read_records(parse_records(text_of(data), builder.source, builder.filter_changed), builder)


def read_records(records: Iterable[Record], builder: SourceDataBuilder) -> None:
    get_item = LINE_ITEMS.__getitem__
    foreign_entries: list[RawEntry] = []
    classless_count = 0
    for dn_line_number, (dn_line, *lines), record_line_numbers in records:
        line_numbers = record_line_numbers[1:] if record_line_numbers else None
        if dn_line:
            # The hot path: a cached line runs no Python code.
            keys, cells = transpose_items(map(get_item, lines))
            if _try_read_regular_entry(dn_line, keys, cells, dn_line_number, line_numbers, builder):
                continue

        if not line_numbers:
            line_numbers = list(range(dn_line_number + 1, dn_line_number + 1 + len(lines)))
        end = 0
        if dn_line:
            end = next((index for index, line in enumerate(lines) if not line.strip()), len(lines))
            foreign_entry = _read_entry(dn_line, lines[:end], dn_line_number, line_numbers[:end], builder)
            if foreign_entry:
                foreign_entries.append(foreign_entry)
                if not any(foreign_entry.iter_object_classes()):
                    classless_count += 1
        # These entries are reported only after the loop, so their memory is bounded here.
        if classless_count > MAX_SYNTAX_ERRORS:
            message = f"more than {MAX_SYNTAX_ERRORS} entries have no objectClass"
            raise SourceError("unreadable", builder.source, message, dn_line_number)
        _report_stray_lines(lines[end:], line_numbers[end:], builder, may_contain_private_data(dn_line, lines))

    # Foreign entries are read last, because a private entry may follow its children.
    private_subtrees = PrivateSubtrees((entry.parsed_dn.dn, entry.iter_object_classes()) for entry in foreign_entries)
    for entry in foreign_entries:
        read_foreign_entry(entry, builder, private_subtrees.contains(entry.parsed_dn.dn))
    _clear_private_parent_dns(builder.fragments, private_subtrees)


def _clear_private_parent_dns(fragments: list[EntityFragment], private_subtrees: PrivateSubtrees) -> None:
    """Move public `fragments` out of `private_subtrees` to their default DNs, which name no job or user."""
    parent_dns = {fragment.parent_dn for fragment in fragments if not fragment.cls.is_private}
    private_dns = {dn for dn in parent_dns if dn and private_subtrees.contains(dn)}
    if not private_dns:
        return
    for index, fragment in enumerate(fragments):
        if fragment.parent_dn in private_dns and not fragment.cls.is_private:
            # A cached fragment may belong to the previous snapshot, which must not change.
            moved_fragment = copy(fragment)
            moved_fragment.parent_dn = None
            fragments[index] = moved_fragment


class _RegularShape(NamedTuple):
    """The analysis of the item keys of an entry that qualifies for the fast path."""

    cls: GlueClass
    id_index: int
    parent_links: tuple[tuple[int, GlueClass], ...]
    """The item index of each link to a parent, with the top class of that parent."""


def _analyze_keys(keys: Column) -> _RegularShape | None:
    """Return the shape of an entry with `keys`, or None unless the entry is regular.

    A regular entry names its class and its parent, has one ID, has only fields of that class, gives no findings, and is
    followed only by empty lines and comments.
    """
    classes = [key for key in keys if isinstance(key, GlueClass)]
    cls = _find_most_specific_class(classes)
    if not cls or not {NOTED, CHANGE_RECORD, FOREIGN_CLASS}.isdisjoint(keys):
        return None
    if BLANK_LINE in keys and not {BLANK_LINE, SKIPPED}.issuperset(keys[keys.index(BLANK_LINE) :]):
        return None

    fields = {index: key for index, key in enumerate(keys) if isinstance(key, Field)}
    field_owners = [field.owner for field in fields.values()]
    if not all(map(cls.is_a, classes + field_owners)):
        return None
    id_indexes = [index for index, field in fields.items() if field.name == "ID"]
    parent_links = tuple(
        (index, field.target.top)
        for index, field in fields.items()
        if isinstance(field, Link) and field.name in cls.parent_link_names
    )
    if len(id_indexes) != 1 or (cls.parent_link_names and not parent_links):
        return None
    return _RegularShape(cls, id_indexes[0], parent_links)


_REGULAR_SHAPES = BoundedCache(_analyze_keys, len, budget=2**19)


def _try_read_regular_entry(
    dn_line: str,
    keys: Column,
    cells: Column,
    dn_line_number: int,
    line_numbers: list[int] | None,
    builder: SourceDataBuilder,
) -> bool:
    """Add the entry and return True if it is regular, and its DN is its unescaped ID under a consistent parent.

    Only the parent DN is parsed, and that is usually in the cache.
    """
    shape = _REGULAR_SHAPES[keys]
    if not shape:
        return False
    cls, id_index, parent_links = shape
    dn_prefix = f"dn: {ID_NAMES[cls.top]}={cells[id_index][0]},"
    if not dn_line.startswith(dn_prefix):
        return False
    try:
        parent = PARSED_DNS[dn_line[len(dn_prefix) :]]
    except ValueError:
        return False
    for index, top in parent_links:
        parent_id = cells[index][0]
        if parent.ids_by_class.get(top, parent_id) != parent_id:
            return False
    fragment = builder.build_fragment(cls, keys, cells, dn_line_number, line_numbers)
    fragment.parent_dn = parent.dn
    builder.fragments.append(fragment)
    return True


def _report_stray_lines(
    lines: list[str], line_numbers: list[int], builder: SourceDataBuilder, is_private: bool
) -> None:
    """Report the `lines`, which belong to no entry. Raise SourceError if they show that a search was incomplete."""
    for line, line_number in zip(lines, line_numbers):
        name, _, value = line.strip().partition(":")
        # ldapsearch ends its output with the result code of the search.
        if name == "result" and value.split()[:1] != ["0"]:
            message = f"the input is incomplete: the search that produced it ended with {quote_excerpt(value.strip())}"
            raise SourceError("unreadable", builder.source, message, line_number)
        if not is_allowed_between_records(line):
            message = format_syntax_error(line, _get_stray_line_hint(line, name))
            builder.note("syntax", message, line_number, is_private)


def _get_stray_line_hint(line: str, attribute: str) -> str:
    if line[0].isspace():
        return "remove the indentation; in LDIF, an indented line continues the previous line"
    if attribute.lower() == "objectclass" or attribute.lower() in CANONICAL_NAMES:
        return "an empty line ends an entry, so remove the empty line or start a new entry with dn:"
    return "start each entry with dn:"


def _read_entry(
    dn_line: str, lines: list[str], dn_line_number: int, line_numbers: list[int], builder: SourceDataBuilder
) -> RawEntry | None:
    """Add an entry of the model to `builder`. Return a foreign entry instead, for the caller to read later."""
    try:
        _, dn, _ = split_line(dn_line)
        parsed_dn = PARSED_DNS[dn]
    except ValueError as error:
        message = format_syntax_error(dn_line, f"{error}; the entry is skipped")
        builder.note("syntax", message, dn_line_number, may_contain_private_data(dn_line, lines))
        return None

    items = []
    for line, line_number in zip(lines, line_numbers):
        item = LINE_ITEMS[line]
        key, cell = item
        if key == CHANGE_RECORD:
            builder.note("syntax", "a change record is skipped; expected a complete entry", dn_line_number)
            return None
        if key == NOTED and cell.code == "syntax":
            builder.note("syntax", cell.message, line_number, may_contain_private_data(dn_line, lines))
            item = SKIP
        items.append(item)

    entry = RawEntry(parsed_dn, lines, dn_line_number, line_numbers)
    cls = _infer_class(items, parsed_dn)
    if not cls:
        return entry
    _read_entity(cls, entry, items, builder)
    return None


def _list_fields(items: list[Item]) -> list[Field]:
    """Return the fields that `items` have values for, valid or not."""
    return [key for key, _ in map(strip_note, items) if isinstance(key, Field)]


def _find_most_specific_class(classes: list[GlueClass]) -> GlueClass | None:
    return max(classes, key=lambda cls: len(cls.lineage), default=None)


def _infer_class(items: list[Item], parsed_dn: ParsedDn) -> GlueClass | None:
    """Return the class of the entry with `items` and `parsed_dn`, or None if the entry is foreign."""
    classes = [key for key, _ in items if isinstance(key, GlueClass)]
    top = get_rdn_class(parsed_dn)
    if not classes and top and (FOREIGN_CLASS, ()) not in items:
        # An entry without an objectClass adds values to an entity that another entry or source describes.
        classes = [top, *(field.owner for field in _list_fields(items) if field.owner.is_a(top))]
    return _find_most_specific_class(classes)


def _read_entity(cls: GlueClass, entry: RawEntry, items: list[Item], builder: SourceDataBuilder) -> None:
    parsed_dn = entry.parsed_dn
    parent = PARSED_DNS[parsed_dn.parent_dn]
    items = [_check_item_class(cls, item) for item in items]
    field_names = {field.name for field in _list_fields(items)}

    id_name = "LocalID" if cls is EXTENSION else "ID"
    if id_name not in field_names and get_rdn_class(parsed_dn) is cls.top:
        items.append(parse_value_item(cls.attributes[id_name], parsed_dn.value))
    if field_names.isdisjoint(cls.parent_link_names):
        parent_link = _infer_parent_link(cls, parent.ids_by_class)
        if parent_link:
            items.append(parent_link)
    inferred_count = len(items) - len(entry.line_numbers)
    line_numbers = entry.line_numbers + [entry.dn_line_number] * inferred_count

    fragment = builder.build_fragment(cls, *transpose_items(items), entry.dn_line_number, line_numbers)
    if cls is EXTENSION:
        _add_extension(fragment, parent, builder)
    elif builder.add_fragment(fragment):
        fragment.parent_dn = parsed_dn.parent_dn
        _check_rdn(fragment, parsed_dn, builder)
        _check_parent_links(fragment, parent.ids_by_class, builder)


def _add_extension(fragment: EntityFragment, parent: ParsedDn, builder: SourceDataBuilder) -> None:
    """Attach the Extension `fragment` to the owners in its foreign key, or else to the nearest entity in `parent`."""
    nearest_id = next(iter(parent.ids_by_class.values()), "")
    for owner_id in fragment.values.get("EntityID") or [nearest_id]:
        class_in_dn = next((top for top, ancestor_id in parent.ids_by_class.items() if ancestor_id == owner_id), None)
        builder.add_extension(fragment, get_digest_class(parent) or class_in_dn, owner_id)


def _check_item_class(cls: GlueClass, item: Item) -> Item:
    """Return `item`, or a note instead if its class or field does not apply to `cls`."""
    key, _ = strip_note(item)
    if isinstance(key, GlueClass) and not cls.is_a(key):
        message = f"the entity cannot also be {add_article(key.name)}, so that objectClass is ignored"
        return make_note_item("class-clash", message)
    if key == FOREIGN_CLASS:
        # schema/profiles/egi.toml matches the words "an objectClass".
        return make_note_item("not-in-model", "an objectClass from outside GLUE 2.0 is dropped")
    if isinstance(key, Field) and not cls.is_a(key.owner):
        message = f"{key.name} is dropped: it belongs to GLUE2{key.owner.name}, which is not a class of this entry"
        return make_note_item("unknown-attribute", message, key.name)
    return item


def _infer_parent_link(cls: GlueClass, ancestor_ids: _AncestorIds) -> Item | None:
    """Return a link to the nearest of `ancestor_ids` that can be a parent of `cls`, or None."""
    links_by_target = {cls.links[name].target.top: cls.links[name] for name in cls.parent_link_names}
    for top, ancestor_id in ancestor_ids.items():
        link = links_by_target.get(top)
        if not link:
            continue
        item = parse_value_item(link, ancestor_id)
        if item[0] is not link:
            return item  # The ID is invalid or a placeholder.
        message = f"the entry has no foreign key to its parent, so {link.name} is taken from the DN"
        return make_note_item("link-from-dn", message, link.name, item)
    return None


def _check_rdn(fragment: EntityFragment, parsed_dn: ParsedDn, builder: SourceDataBuilder) -> None:
    """Report if the RDN of `parsed_dn` is neither the ID of `fragment` nor a group RDN, such as a digest."""
    if parsed_dn.attribute == GROUP_ID:
        return
    if get_rdn_class(parsed_dn) is not fragment.cls.top or parsed_dn.value != fragment.id:
        rdn = f"{parsed_dn.attribute}={parsed_dn.value}"
        message = f"the RDN is {quote_excerpt(rdn, 200)}; the entity is published under its ID"
        builder.report_note(fragment, Note("dn-mismatch", message, "ID"), fragment.line)


def _check_parent_links(fragment: EntityFragment, ancestor_ids: _AncestorIds, builder: SourceDataBuilder) -> None:
    """Report each foreign key of `fragment` to a parent that contradicts the `ancestor_ids` in its DN."""
    for name in fragment.cls.parent_link_names:
        link = fragment.cls.links[name]
        parent_ids = [
            *cell
            for key, cell in zip(fragment.keys, fragment.cells)
            if isinstance(key, ForeignKey) and key.link is link
        ]
        id_in_dn = ancestor_ids.get(link.target.top)
        if parent_ids and id_in_dn is not None and id_in_dn not in parent_ids:
            message = (
                f"{link.name} is {quote_excerpt(parent_ids[0], 200)},"
                f" but the DN is under {quote_excerpt(id_in_dn, 200)}"
            )
            builder.report_note(fragment, Note("dn-mismatch", message, link.name), fragment.find_line(link.name))
