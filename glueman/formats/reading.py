"""Build the entity fragments of one source, in the same way for every format.

Reading has three stages:

1. The format's reader splits its input into blocks (INI sections, LDIF entries, XML elements or JSON objects), and
   converts each line of a block to an item, a `(key, cell)` pair. See items.py.
2. `SourceDataBuilder.add` combines the items of one block into an `EntityFragment`, and reports their findings.
3. `SourceDataBuilder.finish` resolves what depends on other blocks, and returns the `SourceData`.

For example, with each field shown by its name:

    line                  item                         fragment.values
    [ComputingShare]
    ID = urn:long         (ID, ("urn:long",))          "ID": ("urn:long",)
    Tag = gpu             (Tag, ("gpu",))
    Tag = eu              (Tag, ("eu",))               "Tag": ("gpu", "eu")
    FreeSlots = many      (NOTED, Note("bad-value"))   "FreeSlots": (), and a finding for this line
    ActivityID = urn:job  (ActivityID, ("urn:job",))

The last link is stored at its other end, so `finish` adds a reference-only fragment that gives the Activity urn:job
the ShareID urn:long.

A grid has two million lines, but few distinct ones. Three caches keep Python code off the per-line path: readers cache
the item of each line, `_SHAPES` caches the analysis of each sequence of keys, and a `ParseCache` holds the fragments of
the blocks that are unchanged since the previous output of the source.
"""

import io
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from glueman.formats.benchmark_ids import separate_benchmarks
from glueman.formats.items import AMBIGUOUS, NOTED, Item, Note, parse_named_item, strip_note
from glueman.model.classes import TOP_CLASSES, Field, GlueClass, Link
from glueman.model.entity import EXTENSIONS_KEY, EntityFragment, ForeignEntry, Values
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.extensions import Extension
from glueman.model.findings import Finding, Report
from glueman.model.limits import MAX_SYNTAX_ERRORS
from glueman.runtime.cache import BoundedCache
from glueman.snapshot.source_data import SourceData

type Column = tuple[Any, ...]
"""The keys, or the cells, of the items of one block."""
type _LineNumbers = Sequence[int] | None
type _FragmentsByKey = dict[tuple[GlueClass, str], EntityFragment]

_SYNTAX_ERROR_CODES = ("syntax", "unknown-class", "missing-id")
_PRIVATE_WORDS = ("activit", "member")
_MIN_USES_FOR_KEY_SHARING = 50


def transpose_items(items: Iterable[Item]) -> tuple[Column, Column]:
    """Transpose `items` into their keys and their cells."""
    keys, cells = tuple(zip(*items)) or ((), ())
    return keys, cells


def text_of(data: bytes) -> str:
    """Decode `data` as UTF-8, dropping a BOM and normalizing line endings.

    Invalid bytes become surrogates, so that only the values that contain them are rejected.
    """
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="surrogateescape").read()


def _is_reverse_link(key: object) -> bool:
    return isinstance(key, Link) and not key.is_stored


class _Shape:
    """The analysis of one sequence of item keys, shared by all blocks that have this sequence."""

    def __init__(self, keys: Column) -> None:
        self.keys = keys
        self.has_notes = NOTED in keys
        self.has_ambiguous_links = AMBIGUOUS in keys
        # The key in `EntityFragment.values` for each cell, or "" if the cell is not stored there.
        self.names = tuple(key.name if isinstance(key, Field) and not _is_reverse_link(key) else "" for key in keys)
        self.reverse_links: list[tuple[int, Link]] = [
            (index, key) for index, key in enumerate(keys) if _is_reverse_link(key)
        ]

        indexes_by_name: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            indexes_by_name[name].append(index)
        # Each field that occurs more than once, with a getter for its cells.
        self.repeated_fields: list[tuple[Field, itemgetter[Any]]] = [
            (keys[indexes[0]], itemgetter(*indexes))
            for name, indexes in indexes_by_name.items()
            if name and len(indexes) > 1
        ]

        # The `__dict__`s of the instances of one class share their keys (PEP 412), which halves their size.
        self.key_sharing_class: type | None = None
        self._use_count = 0

    def record_use(self) -> None:
        """Create `key_sharing_class` once the shape is frequent enough to repay the memory of a class."""
        self._use_count += 1
        if self._use_count == _MIN_USES_FOR_KEY_SHARING:
            self.key_sharing_class = type("SharedKeys", (), {})


_SHAPES = BoundedCache(_Shape, len, budget=2**19)


class ParseCache:
    """The fragment of each block of one output, so that only the changed blocks of the next output are parsed."""

    def __init__(self, previous: ParseCache | None = None) -> None:
        # Parallel sequences, because they take less memory between runs than a dictionary.
        self.block_hashes: array[int] = array("q")
        self.fragments: list[EntityFragment] = []
        self.previous_fragments: dict[int, EntityFragment] = {}
        if previous:
            self.previous_fragments = dict(zip(previous.block_hashes, previous.fragments))


class _AmbiguousLink(NamedTuple):
    item_index: int
    name: str
    target_id: Any
    """A `str`, or None if the source wrote the placeholder for a missing link."""


class SourceDataBuilder:
    """Collects the fragments and findings of one source.

    A reader calls `add` or `add_pairs` for each entity, and the caller of the reader then calls `finish`.
    """

    def __init__(
        self, source: str, default_class: GlueClass | None = None, parse_cache: ParseCache | None = None
    ) -> None:
        self.source = source
        self.default_class = default_class
        self.fragments: list[EntityFragment] = []
        self.entries: list[ForeignEntry] = []
        self.finding_count = 0
        self._parse_cache = parse_cache
        self._report = Report()
        self._syntax_error_count = 0
        self._reference_fragments: list[EntityFragment] = []
        # Entities with the same link targets share one tuple of IDs.
        self._sorted_ids_by_cells: dict[Column, tuple[str, ...]] = {}
        # Work that `finish` does, because it depends on other blocks.
        self._reverse_links: list[tuple[EntityFragment, int, Link]] = []
        self._ambiguous_fragments: list[EntityFragment] = []
        self._unattached_extensions: list[tuple[Extension, str, int | None]] = []

    def filter_changed[Block: Hashable](self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Return the `blocks` that must be parsed, and add the cached fragments of the others.

        A block must include its text and its line number, and its meaning must depend on nothing else. The reader must
        add each block to this builder before it takes the next one.
        """
        return self._iter_uncached(blocks, self._parse_cache) if self._parse_cache else blocks

    def _iter_uncached[Block: Hashable](self, blocks: Iterator[Block], cache: ParseCache) -> Iterator[Block]:
        fragments = self.fragments
        previous_fragments = cache.previous_fragments
        cache.previous_fragments = {}
        for block in blocks:
            # Python's hash has 64 bits and a secret key, so a collision is neither likely nor forgeable.
            block_hash = hash(block)
            fragment = previous_fragments.get(block_hash)
            if fragment:
                fragments.append(fragment)
                self._queue_reverse_links(fragment, _SHAPES[tuple(fragment.keys)])
            else:
                fragment_count = len(fragments)
                side_effect_count = self._side_effect_count
                yield block
                # A cache hit replays one fragment and nothing else.
                if len(fragments) != fragment_count + 1 or self._side_effect_count != side_effect_count:
                    continue
            cache.block_hashes.append(block_hash)
            cache.fragments.append(fragments[-1])

    @property
    def _side_effect_count(self) -> int:
        return self.finding_count + len(self._ambiguous_fragments)

    def note(self, code: str, message: str, line: int | None, private: bool = False) -> None:
        """Report a finding that belongs to no entity."""
        # `message` may quote a misplaced line that names a job or a member of a UserDomain.
        is_private = private or any(word in message.lower() for word in _PRIVATE_WORDS)
        self._add_finding(Finding(code, message, self.source, line, private=is_private))

    def report_note(self, fragment: EntityFragment, note: Note, line: int | None) -> None:
        """Report `note` as a finding about `fragment`."""
        cls = fragment.cls
        field = cls.fields.get(note.attribute or "")
        # An unknown attribute may be a misspelling of a private one.
        is_private = cls.is_private or (field.is_private if field else cls.has_private_attributes)
        finding = Finding(
            note.code,
            note.format_message(),
            self.source,
            line or None,
            cls.name,
            fragment.id or None,
            note.attribute,
            is_private,
        )
        self._add_finding(finding)

    def _add_finding(self, finding: Finding) -> None:
        self._report.add(finding)
        self.finding_count += 1
        if finding.code in _SYNTAX_ERROR_CODES:
            self._syntax_error_count += 1
        if self._syntax_error_count > MAX_SYNTAX_ERRORS:
            first_error = next(reported for reported in self._report if reported.code in _SYNTAX_ERROR_CODES)
            message = f"more than {MAX_SYNTAX_ERRORS} lines are unreadable; the first: {first_error.message}"
            raise SourceError("unreadable", self.source, message, first_error.line)

    def add_pairs(self, cls: GlueClass, pairs: Iterable[tuple[str, str]], line: int | None = None) -> None:
        """Add an entity of `cls` from `pairs`, the names and texts of its attributes and links."""
        items = [parse_named_item(cls, name, text) for name, text in pairs]
        self.add(cls, items, line, [line or 0] * len(items))

    def add(
        self, cls: GlueClass, items: Iterable[Item], line: int | None, line_numbers: _LineNumbers = None
    ) -> EntityFragment | None:
        """Add an entity of `cls`. Without `line_numbers`, the `items` are on consecutive lines after `line`."""
        return self.add_fragment(self.build_fragment(cls, *transpose_items(items), line, line_numbers))

    def add_fragment(self, fragment: EntityFragment) -> EntityFragment | None:
        """Add and return `fragment`. If it has no ID, report that and return None."""
        if not fragment.id:
            finding = fragment.create_finding("missing-id", "the entity has no usable ID and is skipped")
            self._add_finding(finding._replace(id=None))
            return None
        self.fragments.append(fragment)
        return fragment

    def build_fragment(
        self, cls: GlueClass, keys: Column, cells: Column, line: int | None, line_numbers: _LineNumbers
    ) -> EntityFragment:
        """Combine `keys` and `cells` into a fragment, and report their findings. The caller adds the fragment.

        This runs once per entity, so the path for valid input is inlined and iterates over the cells only in C.
        """
        shape = _SHAPES[keys]
        if shape.has_notes:
            return self._parse_with_notes(cls, list(zip(keys, cells)), line, line_numbers)

        if shape.key_sharing_class:
            values: Values = shape.key_sharing_class().__dict__
            values.update(zip(shape.names, cells))
        else:
            values = dict(zip(shape.names, cells))
            shape.record_use()
        values.pop("", None)

        excess_values = []
        for field, get_cells in shape.repeated_fields:
            field_cells = get_cells(cells)
            if isinstance(field, Link):
                field_values = self._sorted_ids_by_cells.get(field_cells)
                if field_values is None:
                    field_values = tuple(sorted(set(chain.from_iterable(field_cells))))
                    self._sorted_ids_by_cells[field_cells] = field_values
            else:
                field_values = tuple(chain.from_iterable(field_cells))
            if len(field_values) > field.max_values:
                distinct_values = tuple(dict.fromkeys(chain.from_iterable(field_cells)))
                field_values = distinct_values[: field.max_values]
                excess_values += [(field.name, value) for value in distinct_values[field.max_values :]]
            values[field.name] = field_values

        id_cell = values.get("ID")
        entity_id = id_cell[0] if id_cell else ""
        fragment = EntityFragment(cls, entity_id, values, self.source, line, shape.keys, cells, line_numbers)
        if excess_values:
            excess_ids = [value for name, value in excess_values if name == "ID"]
            if excess_ids:
                return self._parse_until_second_id(cls, list(zip(keys, cells)), excess_ids[0], line, line_numbers)
            self._report_excess_values(fragment, excess_values)
        if id_cell:
            if shape.reverse_links:
                self._queue_reverse_links(fragment, shape)
            if shape.has_ambiguous_links:
                self._ambiguous_fragments.append(fragment)
        return fragment

    def _parse_with_notes(
        self, cls: GlueClass, items: list[Item], line: int | None, line_numbers: _LineNumbers
    ) -> EntityFragment:
        fragment = self.build_fragment(cls, *transpose_items(map(strip_note, items)), line, line_numbers)
        for index, (key, cell) in enumerate(items):
            if key == NOTED:
                self.report_note(fragment, cell, fragment.get_line_at(index))
        return fragment

    def _parse_until_second_id(
        self, cls: GlueClass, items: list[Item], second_id: str, line: int | None, line_numbers: _LineNumbers
    ) -> EntityFragment:
        """Parse the `items` before `second_id`. The rest probably belong to an entity whose header is malformed."""
        end = next(
            index for index, (key, cell) in enumerate(items) if getattr(key, "name", "") == "ID" and second_id in cell
        )
        fragment = self.build_fragment(cls, *transpose_items(items[:end]), line, line_numbers)
        message = "a second ID is skipped, with everything after it; is the start of another entity missing?"
        self.report_note(fragment, Note("conflict", message, "ID"), fragment.get_line_at(end))
        return fragment

    def _report_excess_values(self, fragment: EntityFragment, excess_values: list[tuple[str, Any]]) -> None:
        for name, value in excess_values:
            first_value = fragment.values[name][0]
            message = (
                f"{name} takes one value, so {quote_excerpt(value)} is dropped and {quote_excerpt(first_value)} kept"
            )
            finding = fragment.create_finding("conflict", message, name)
            self._add_finding(finding._replace(line=fragment.find_line(name, value)))

    def _queue_reverse_links(self, fragment: EntityFragment, shape: _Shape) -> None:
        if shape.reverse_links:
            self._reverse_links += [
                (fragment, index, link) for index, link in shape.reverse_links if fragment.cells[index]
            ]

    def add_extension(self, fragment: EntityFragment, owner_class: GlueClass | None, owner_id: str) -> None:
        """Attach `fragment`, a parsed Extension, to `owner_id`.

        Without an `owner_class`, the owner must be in the same source.
        """
        key, value, local_id = (next(iter(fragment.values.get(name, ())), "") for name in ("Key", "Value", "LocalID"))
        if not (key and owner_id and "Value" in fragment.values):
            message = "an Extension is skipped: expected a Key, a Value and an owner"
            self.note("missing-attribute", message, fragment.line)
            return
        extension = Extension(key, value, local_id)
        if owner_class and owner_class.parent:
            self._add_reference(owner_class.top, owner_id, EXTENSIONS_KEY, extension, fragment.line)
        else:
            self._unattached_extensions.append((extension, owner_id, fragment.line))

    def _add_reference(self, cls: GlueClass, entity_id: str, name: str, value: object, line: int | None) -> None:
        fragment = EntityFragment(cls, entity_id, {name: (value,)}, self.source, line, is_reference_only=True)
        self._reference_fragments.append(fragment)

    def finish(self) -> SourceData:
        """Resolve the links and extensions that depend on other blocks, and return all that was read."""
        for finding in separate_benchmarks(self.fragments):
            self._add_finding(finding)
        if self._reverse_links or self._ambiguous_fragments or self._unattached_extensions:
            # Reversed, so that the first fragment with each key wins.
            fragments_by_key = {(fragment.cls.top, fragment.id): fragment for fragment in reversed(self.fragments)}
            self._resolve_reverse_links(fragments_by_key)
            for fragment in self._ambiguous_fragments:
                self._resolve_ambiguous_links(fragment, fragments_by_key)
            self._attach_extensions(fragments_by_key)
        fragments = (*self.fragments, *self._reference_fragments)
        return SourceData(self.source, fragments, tuple(self.entries), tuple(self._report))

    def _resolve_reverse_links(self, fragments_by_key: _FragmentsByKey) -> None:
        """Add each reverse link to the end that stores it, unless this source already states it there."""
        for fragment, index, link in self._reverse_links:
            assert link.reverse
            (target_id,) = fragment.cells[index]
            stored_name = link.reverse.name
            target = fragments_by_key.get((link.target.top, target_id))
            if not target or fragment.id not in target.values.get(stored_name, ()):
                self._add_reference(link.target, target_id, stored_name, fragment.id, fragment.get_line_at(index))

    def _resolve_ambiguous_links(self, fragment: EntityFragment, fragments_by_key: _FragmentsByKey) -> None:
        """Assign the two ServiceIDs of a ToStorageService or ToComputingService by target class, or else by order."""
        ambiguous_links = [
            _AmbiguousLink(index, *cell)
            for index, (key, cell) in enumerate(zip(fragment.keys, fragment.cells))
            if key == AMBIGUOUS
        ]
        candidates = [field for field in fragment.cls.find_fields(ambiguous_links[0].name) if isinstance(field, Link)]
        unassigned = []
        if all(link.is_stored for link in candidates):
            unassigned = [link for link in candidates if link.name not in fragment.values]

        unresolved = []
        for ambiguous in ambiguous_links:
            target = fragments_by_key.get((candidates[0].target.top, ambiguous.target_id))
            matching_link = next((link for link in unassigned if target and target.cls.is_a(link.target)), None)
            if matching_link:
                fragment.values[matching_link.name] = (ambiguous.target_id,)
                unassigned.remove(matching_link)
            else:
                unresolved.append(ambiguous)

        if len(unresolved) == len(unassigned):
            for link, ambiguous in zip(unassigned, unresolved):
                if ambiguous.target_id:
                    fragment.values[link.name] = (ambiguous.target_id,)
            return
        expected_names = " or ".join(link.name for link in candidates)
        for index, name, _ in unresolved:
            note = Note("unknown-attribute", f"{name} is ambiguous here; expected {expected_names}", name)
            self.report_note(fragment, note, fragment.get_line_at(index))

    def _attach_extensions(self, fragments_by_key: _FragmentsByKey) -> None:
        for extension, owner_id, line in self._unattached_extensions:
            owner_classes = [top for top in TOP_CLASSES if (top, owner_id) in fragments_by_key]
            if len(owner_classes) == 1:
                self._add_reference(owner_classes[0], owner_id, EXTENSIONS_KEY, extension, line)
            else:
                message = (
                    f"an Extension is skipped: {quote_excerpt(owner_id)} is not the ID of exactly one entity in this"
                    " source; name the owner with its class, as in ServiceID"
                )
                self.note("dangling-link", message, line, private=True)
