"""Entities, the fragments that they are merged from, and LDAP entries outside the model.

A reader produces one `EntityFragment` for each INI section, LDIF entry, XML element or JSON object. A complete
fragment that is the only one with its ID is published as it is. Otherwise, the fragments are combined into a
`MergedEntity`. Both implement `Entity`, and can report the source and line of each value.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, override

from glueman.model.classes import Field, GlueClass
from glueman.model.errors import format_suggestion
from glueman.model.extensions import Extension
from glueman.model.findings import Finding

EXTENSIONS_KEY = "Extension"

type Values = dict[str, tuple[Any, ...]]
"""Maps an attribute name to its values, a stored link's name to sorted IDs, and `EXTENSIONS` to the extensions."""

_BOOLEANS = frozendict({"true": True, "false": False, "undefined": None})
# Without this limit, creating a finding for each link of an entity with very many links takes quadratic time.
_MAX_SEARCHED_KEYS = 1000


class Entity:
    """An instance of a GLUE class. It must not be modified once it is in a snapshot."""

    __slots__ = ("cls", "id", "values")

    cls: GlueClass
    id: str
    values: Values

    @property
    def fragments(self) -> tuple[EntityFragment, ...]:
        """The fragments that describe this entity, in merge order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.cls.name} {self.id}>"

    def __getitem__(self, name: str) -> Any:
        """Return the attribute `name`: a tuple if it is multivalued, otherwise its value or None."""
        attribute = self.cls.attributes.get(name)
        if attribute is None:
            raise KeyError(f"{self.cls.name} has no attribute {name}{format_suggestion(name, self.cls.attributes)}")
        values = self.values.get(name, ())
        if attribute.is_multivalued:
            return values
        if not values:
            return None
        return _BOOLEANS[values[0]] if attribute.type.is_boolean else values[0]

    @property
    def extensions(self) -> tuple[Extension, ...]:
        return self.values.get(EXTENSIONS_KEY, ())

    def origin(self, name: str = "ID", value: object = None) -> tuple[str, int | None]:
        """Return the source and line that set the attribute or link `name`, or that specific `value` of it.

        For the ID, or a field that no fragment sets, return the start of the entity's first description.
        """
        fragment = None if name == "ID" else self._find_origin_fragment(name, value)
        if fragment:
            return fragment.source, fragment.find_line(name, value)
        for fragment in self.fragments:
            if not fragment.is_reference_only:
                return fragment.source, fragment.line
        return self.fragments[0].source, self.fragments[0].line

    def _find_origin_fragment(self, name: str, value: object) -> EntityFragment | None:
        """Return the fragment that set `value` of the field `name`, or None if no fragment has that field."""
        raise NotImplementedError

    def create_finding(self, code: str, message: str, name: str | None = None, value: object = None) -> Finding:
        """Return a finding about this entity, located at the origin of the field `name` and its `value`."""
        source, line = self.origin(name or "ID", value)
        field = self.cls.fields.get(name or "")
        is_private = self.cls.is_private or bool(field and field.is_private)
        return Finding(code, message, source, line, self.cls.name, self.id, name, is_private)


class EmptyField(NamedTuple):
    """The element of `EntityFragment.keys` for an optional attribute or link that was written without a value."""

    name: str


class EntityFragment(Entity):
    """The data of one section, entry or element. An empty tuple in `values` marks an invalid value.

    `keys` and `cells` are the parsed input in its original order, with one element per line. `lines` has their line
    numbers; if it is None, they are on the consecutive lines after `line`.

    A fragment with `is_reference_only` creates no entity. It only adds an extension, or a link that was written at
    the other end.
    """

    __slots__ = ("cells", "has_assigned_dn", "is_reference_only", "keys", "line", "lines", "parent_dn", "source")

    def __init__(
        self,
        cls: GlueClass,
        entity_id: str,
        values: Values,
        source: str,
        line: int | None,
        keys: Sequence[object] = (),
        cells: Sequence[Any] = (),
        lines: Sequence[int] | None = None,
        *,
        is_reference_only: bool = False,
    ) -> None:
        self.cls = cls
        self.id = entity_id
        self.values = values
        self.source = source
        self.line = line
        self.keys = keys
        self.cells = cells
        self.lines = lines
        self.is_reference_only = is_reference_only
        self.parent_dn: str | None = None
        # True if GLUEMan assigned `parent_dn`, rather than reading it from an LDIF entry.
        self.has_assigned_dn = False

    @property
    def is_ldif_entry(self) -> bool:
        return self.parent_dn is not None and not self.has_assigned_dn

    @property
    @override
    def fragments(self) -> tuple[EntityFragment, ...]:
        return (self,)

    @override
    def _find_origin_fragment(self, name: str, value: object) -> EntityFragment | None:
        return self if name in self.values else None

    def is_identical_to(self, other: EntityFragment) -> bool:
        """Return whether `other` is equal in every slot, including the original input and its line numbers."""
        return _get_fragment_slots(self) == _get_fragment_slots(other)

    def get_line_at(self, index: int) -> int | None:
        """Return the line number of `keys[index]`, if the source has line numbers."""
        if self.lines:
            return self.lines[index]
        return self.line and self.line + 1 + index

    def find_line(self, name: str, value: object = None) -> int | None:
        """Return the first line that sets the field `name`, to `value` unless that is None. The default is `line`."""
        for index, (key, cell) in enumerate(zip(self.keys[:_MAX_SEARCHED_KEYS], self.cells)):
            if isinstance(key, Field) and key.name == name and (value is None or value in cell):
                return self.get_line_at(index)
        return self.line


_get_fragment_slots = attrgetter(*Entity.__slots__, *EntityFragment.__slots__)

type _OriginIndex = dict[tuple[str, object], EntityFragment]
"""Maps a field name and a value to the fragment that set it. The value None matches any value."""


class MergedEntity(Entity):
    """An entity whose `values` are derived from any number of `fragments`."""

    __slots__ = ("_fragments", "_origin_index")

    def __init__(self, cls: GlueClass, entity_id: str, values: Values, fragments: tuple[EntityFragment, ...]) -> None:
        self.cls = cls
        self.id = entity_id
        self.values = values
        self._fragments = fragments
        self._origin_index: _OriginIndex | None = None

    @property
    @override
    def fragments(self) -> tuple[EntityFragment, ...]:
        return self._fragments

    @override
    def _find_origin_fragment(self, name: str, value: object) -> EntityFragment | None:
        if self._origin_index is None:
            self._origin_index = self._build_origin_index()
        return self._origin_index.get((name, value)) or self._origin_index.get((name, None))

    def _build_origin_index(self) -> _OriginIndex:
        """Map each value to the first fragment that sets it in the last source that sets it, as merging does."""
        index: _OriginIndex = {}
        for fragment in self._fragments:
            if not fragment.cls.is_related_to(self.cls):
                continue
            for name, values in fragment.values.items():
                for value in (None, *values):
                    key = (name, value)
                    if key not in index or index[key].source != fragment.source:
                        index[key] = fragment
        return index


class ForeignEntry(NamedTuple):
    """An LDAP entry outside the model, such as a group or a GLUE 1.3 entry. Only LDIF output includes it."""

    dn: str
    attributes: tuple[tuple[str, str], ...]
    source: str
    line: int
    is_private: bool
    is_structural: bool
    """True if the entry is only a container in the tree, so that other formats lose no data by omitting it."""
    is_shadowed: bool = False
    """True if the entry is an entity of a remote source whose ID is owned by another source."""
