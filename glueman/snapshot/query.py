"""Queries: a class and conditions, with a sort order, a limit and a choice of attributes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from glueman.model.classes import ENTITY, get_entity_class
from glueman.model.entity import EXTENSIONS_KEY, Entity, MergedEntity
from glueman.model.errors import GluemanError
from glueman.model.values import is_placeholder
from glueman.snapshot.conditions import get_condition_path, parse_conditions
from glueman.snapshot.filters import Equals, ExtensionKey, TimeLimited, check_deadline, parse_number, select_entities
from glueman.snapshot.paths import AttributePath, parse_path
from glueman.snapshot.selection import Selection
from glueman.snapshot.snapshot import Snapshot

# The limits of `CompiledQuery.is_index_lookup`.
_MAX_LOOKUP_CANDIDATES = 40
_MAX_LOOKUP_PATHS = 40


class Query(NamedTuple):
    """A query as the user wrote it."""

    class_name: str = "Entity"
    conditions: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    sort: tuple[str, ...] = ()
    """Attribute paths. A leading - sorts in descending order."""
    limit: int | None = None


class SortField(NamedTuple):
    path: AttributePath
    is_descending: bool


def split_comma_separated(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the stripped, non-empty items of `texts`, each of which is a comma-separated list."""
    return tuple(item.strip() for text in texts for item in text.split(",") if item.strip())


class CompiledQuery:
    """A parsed `query` that can run on any snapshot. The constructor raises `GluemanError` if `query` is invalid.

    Running it raises `QueryTimeoutError` after `deadline`, a time of the monotonic clock.
    """

    def __init__(self, query: Query, deadline: float | None = None) -> None:
        self.query = query
        self.deadline = deadline
        self.cls = get_entity_class(query.class_name)
        self.condition = parse_conditions(self.cls, query.conditions, deadline)
        self.selected_paths = [parse_path(self.cls, name) for name in query.attributes]
        self.sort_fields = [
            SortField(parse_path(self.cls, name.lstrip("+-")), name.startswith("-")) for name in query.sort
        ]
        if query.limit is not None and query.limit < 0:
            raise GluemanError(f"invalid limit {query.limit}; the limit cannot be negative")

    def get_referenced_paths(self) -> list[AttributePath]:
        """Return the paths of the conditions, then those of the sort order."""
        condition_paths = [parse_path(self.cls, get_condition_path(condition)) for condition in self.query.conditions]
        return condition_paths + [sort_field.path for sort_field in self.sort_fields]

    def is_index_lookup(self, snapshot: Snapshot) -> bool:
        """Return whether the query is cheap: an index of `snapshot` gives few candidates, and no link is followed."""
        query = self.query
        names = (*map(get_condition_path, query.conditions), *query.attributes, *query.sort)
        if self.cls is ENTITY or len(names) > _MAX_LOOKUP_PATHS or "." in "".join(names):
            return False
        for term in self.condition.terms:
            if isinstance(term, Equals):
                candidate_ids = term.find_candidate_ids(snapshot, self.cls.top)
                if candidate_ids is not None and len(candidate_ids) <= _MAX_LOOKUP_CANDIDATES:
                    return True
        return False

    def make_getter(self, snapshot: Snapshot, path: AttributePath) -> Callable[[Entity], list[Any]]:
        """Return the getter of `path` for `snapshot`, with a check of the deadline on each call."""
        get_values = path.make_getter(snapshot)
        deadline = self.deadline
        if not deadline:
            return get_values

        def get_values_before_deadline(entity: Entity) -> list[Any]:
            check_deadline(deadline)
            return get_values(entity)

        return get_values_before_deadline

    def run(self, snapshot: Snapshot) -> tuple[list[Entity], int]:
        """Return the matching entities of `snapshot` up to the limit, and the total number of matches."""
        condition = TimeLimited(self.condition, self.deadline) if self.deadline else self.condition
        matches = select_entities(snapshot, self.cls, condition)
        # Sorting is stable, so the most significant field is applied last.
        for path, is_descending in reversed(self.sort_fields):
            compute_key = _compute_extension_sort_key if isinstance(path.fields[0], ExtensionKey) else _compute_sort_key
            get_sort_key = partial(compute_key, self.make_getter(snapshot, path), is_descending)
            matches.sort(key=get_sort_key, reverse=is_descending)
        return matches[: self.query.limit], len(matches)

    def make_selection(self, snapshot: Snapshot, entities: list[Entity]) -> Selection:
        """Return `entities` for rendering as a document, with only the selected attributes if the query has any."""
        if not self.selected_paths:
            return Selection(snapshot, entities)
        for path in self.selected_paths:
            if path.steps:
                raise GluemanError(f"{path.name} belongs to another entity, so only a table or CSV can show it")
        names = {path.name for path in self.selected_paths}
        fields = [*path.fields for path in self.selected_paths]
        extension_keys = {field.key for field in fields if isinstance(field, ExtensionKey)}
        return Selection(snapshot, map(partial(_project_entity, names, extension_keys), entities))


def _compute_sort_key(
    get_values: Callable[[Entity], list[Any]], is_descending: bool, entity: Entity
) -> tuple[Any, ...]:
    """Return a key that sorts `entity` by its most extreme value, or last in either direction if it has no value."""
    return _compute_values_sort_key(get_values(entity), is_descending)


def _compute_values_sort_key(all_values: Iterable[Any], is_descending: bool) -> tuple[Any, ...]:
    # The flag keeps strings from being compared with numbers. A placeholder counts as no value.
    values = [(isinstance(value, str), value) for value in all_values if not is_placeholder(value)]
    if not values:
        return (not is_descending,)
    return (is_descending, max(values) if is_descending else min(values))


def _compute_extension_sort_key(
    get_texts: Callable[[Entity], list[Any]], is_descending: bool, entity: Entity
) -> tuple[Any, ...]:
    """Like `_compute_sort_key`, but texts that are numbers sort by value, and before all others in either direction."""
    texts = get_texts(entity)
    numbers = [number for number in map(parse_number, texts) if number is not None]
    has_number = not all(map(is_placeholder, numbers))
    return (has_number == is_descending, *_compute_values_sort_key(numbers or texts, is_descending))


def _project_entity(names: set[str], extension_keys: set[str], entity: Entity) -> Entity:
    """Return a copy of `entity` with only `names` and `extension_keys`, besides its links and required attributes."""
    cls = entity.cls
    values = {
        name: field_values
        for name, field_values in entity.values.items()
        if name in names or name in cls.required_attribute_names or name in cls.links
    }
    extensions = tuple(extension for extension in entity.extensions if extension.key in extension_keys)
    if extensions:
        values[EXTENSIONS_KEY] = extensions
    return MergedEntity(cls, entity.id, values, entity.fragments)
