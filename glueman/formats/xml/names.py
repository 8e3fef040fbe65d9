"""Resolve an element's tag to a class, a wrapper, an attribute or a link, in GLUE 2.0 or one of its 2008 drafts."""

from functools import cache, lru_cache, partial

from glueman.formats.items import (
    AMBIGUOUS,
    NOTED,
    SKIP,
    Item,
    complete_link_name,
    make_note_item,
    parse_named_item,
    parse_value_item,
)
from glueman.formats.xml.layout import MAPPING, NAMESPACE
from glueman.model.classes import CLASSES, DOMAIN, EXTENSION, Field, GlueClass, find_class
from glueman.runtime.cache import BoundedCache

_READ_MAPPING = MAPPING["read"]
ROOT_NAMES = frozenset(name.lower() for name in _READ_MAPPING["roots"])
WRAPPER_NAMES = frozenset(name.lower() for name in _READ_MAPPING["wrappers"])
LOCAL_ID = "local id"
"""The item key for a draft's LocalID, whose cell is `(None, text)`, and for a link by LocalID: `(link, text)`."""

type _TagAndText = tuple[str, str | None]


@lru_cache(maxsize=1024)
def split_tag(tag: str) -> tuple[str, str]:
    """Return the namespace and the local name of `tag`, which has the form "{namespace}name" or "name"."""
    namespace, _, name = tag.rpartition("}")
    return namespace[1:], name


def is_glue_namespace(namespace: str) -> bool:
    return "ogf.org/glue/" in namespace or is_ipf_namespace(namespace)


def is_ipf_namespace(namespace: str) -> bool:
    return "teragrid.org/glue/" in namespace


def is_draft_namespace(namespace: str) -> bool:
    return "/2008/" in namespace


@lru_cache(maxsize=1024)
def find_element_class(name: str, parent: GlueClass | None) -> GlueClass | None:
    """Return the entity class of an element called `name` inside an element of class `parent`."""
    aliases = _READ_MAPPING["classes"]
    cls = find_class(aliases.get(f"{parent}/{name}") or aliases.get(name) or name)
    return cls if cls and cls.parent else None


@cache
def _get_field_aliases(cls: GlueClass, is_draft: bool) -> dict[str, str]:
    """Return the current name for each obsolete field name of `cls`. The keys are in lower case."""
    tables = [_READ_MAPPING["names"]]
    if is_draft:
        tables.append(_READ_MAPPING["draft_names"])
    aliases = {}
    for table in tables:
        for ancestor in cls.lineage:
            for alias, name in table.get(ancestor.name, {}).items():
                aliases[alias.lower()] = name
    return aliases


def parse_leaf(cls: GlueClass, is_draft: bool, tag: str, text: str | None, is_exact: bool = False) -> Item:
    """Return the item for an element that has no child elements. `is_exact` preserves whitespace around `text`."""
    namespace, name = split_tag(tag)
    if namespace and not is_glue_namespace(namespace):
        return create_foreign_item(tag)
    text = text or ""
    stripped_text = text.strip()
    lower_name = name.lower()

    if lower_name in WRAPPER_NAMES or lower_name in ("associations", "extensions"):
        if not stripped_text:
            return SKIP
        return make_note_item("syntax", f"the text in {name} is dropped; expected child elements")

    if lower_name == "localid" and cls is not EXTENSION:
        return LOCAL_ID, (None, stripped_text)
    if lower_name.endswith("localid"):
        links = cls.find_fields(lower_name.removesuffix("localid") + "id")
        if len(links) == 1:
            return (LOCAL_ID, (links[0], stripped_text)) if stripped_text else SKIP

    unknown_code = "unknown-attribute" if namespace == NAMESPACE and not is_draft else "not-in-model"
    field_name = _get_field_aliases(cls, is_draft).get(lower_name, name)
    if is_ipf_namespace(namespace):
        if name == "Extension":
            return SKIP  # The reader needs its Key attribute too.
        field_name = complete_link_name(cls, field_name)
    item = parse_named_item(cls, field_name, text, is_exact, unknown_code)
    key, cell = item
    if key == AMBIGUOUS and cls.top is DOMAIN and is_draft:
        message = f"{name} is dropped: the draft does not specify which domain is the parent"
        return make_note_item("not-in-model", message, name)
    if key == NOTED and cell.code == "not-in-model" and not stripped_text:
        return SKIP
    return item


def create_foreign_item(tag: str) -> Item:
    return make_note_item("not-in-model", format_foreign_element_message(tag))


def format_foreign_element_message(tag: str) -> str:
    return f"the element {tag[:200]} is not part of GLUE 2.0 and is dropped"


def _find_plain_field(cls: GlueClass, is_draft: bool, tag: str) -> Field | None:
    """Return the field for `tag` if none of the special cases in `parse_leaf` applies to that tag."""
    namespace, name = split_tag(tag)
    lower_name = name.lower()
    if namespace != NAMESPACE or "localid" in lower_name:
        return None
    if lower_name in WRAPPER_NAMES or lower_name in _get_field_aliases(cls, is_draft):
        return None
    fields = cls.find_fields(name)
    return fields[0] if len(fields) == 1 else None


def _create_leaf_cache(cls: GlueClass, is_draft: bool) -> BoundedCache[_TagAndText, Item]:
    plain_fields: BoundedCache[str, Field | None] = BoundedCache(partial(_find_plain_field, cls, is_draft), len)

    def parse_uncached(leaf: _TagAndText) -> Item:
        tag, text = leaf
        field = plain_fields[tag]
        if field and text:
            return parse_value_item(field, text)
        return parse_leaf(cls, is_draft, tag, text)

    return BoundedCache(parse_uncached, lambda leaf: len(leaf[1] or ""), budget=2**19)


LEAF_CACHES = frozendict(
    {(cls, is_draft): _create_leaf_cache(cls, is_draft) for cls in CLASSES.values() for is_draft in (False, True)}
)
"""`LEAF_CACHES[cls, is_draft][tag, text]` is the cached result of `parse_leaf`. Most leaves of a grid repeat."""
