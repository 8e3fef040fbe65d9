"""Attribute paths, such as FreeSlots, Extension.Owner and Service.AdminDomain.ID: links to follow, then a field."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from glueman.model.classes import Field, GlueClass, Link, find_class
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError, format_suggestion, quote_excerpt
from glueman.model.limits import MAX_NESTING_DEPTH
from glueman.snapshot.filters import ExtensionKey, Hop, Route, Step, make_step_getter, make_values_getter
from glueman.snapshot.snapshot import Snapshot

_EXTENSION_PREFIX = "extension."


class AttributePath(NamedTuple):
    name: str
    """The path in the model's spelling."""
    steps: tuple[Step, ...]
    fields: tuple[Field | ExtensionKey, ...]
    """There are several if subclasses define the same name, or if the name matches several links."""

    def make_getter(self, snapshot: Snapshot) -> Callable[[Entity], list[Any]]:
        """Return a function that gets the values to which this path leads from an entity of `snapshot`."""
        step_getters = [make_step_getter(snapshot, step) for step in self.steps]
        value_getters = [make_values_getter(snapshot, field) for field in self.fields]
        if not step_getters and len(value_getters) == 1:
            (get_own_values,) = value_getters
            return lambda entity: list(get_own_values(entity))

        def get_path_values(start: Entity) -> list[Any]:
            entities = [start]
            for get_targets in step_getters:
                targets = [*get_targets(entity) for entity in entities]
                entities = list(dict.fromkeys(targets))
            return [*get_values(entity) for entity in entities for get_values in value_getters]

        return get_path_values


@lru_cache(maxsize=512)
def parse_path(cls: GlueClass, text: str) -> AttributePath:
    """Parse `text` as a path that starts at `cls`, ignoring case. Raise `GluemanError` if it is invalid."""
    steps: list[Step] = []
    names = []
    while "." in text and not text.lower().startswith(_EXTENSION_PREFIX):
        name, _, text = text.partition(".")
        step = _find_step(cls, name)
        steps.append(step)
        if len(steps) >= MAX_NESTING_DEPTH:
            raise GluemanError(f"a path may have {MAX_NESTING_DEPTH} steps at most")
        names.append(_spell_step_name(cls, name))
        cls = step.target
    fields = resolve_fields(cls, text)
    names.append(_spell_field_name(cls, text, fields))
    return AttributePath(".".join(names), tuple(steps), tuple(fields))


def resolve_fields(cls: GlueClass, name: str) -> list[Field | ExtensionKey]:
    """Return the fields that `name` refers to in `cls` and its subclasses. Raise `GluemanError` if there is none."""
    if name.lower().startswith(_EXTENSION_PREFIX):
        return [ExtensionKey(name.partition(".")[2])]
    fields = _find_fields(cls, name)
    if not fields:
        field_names = dict.fromkeys([*concrete_class.fields for concrete_class in cls.concrete_classes])
        raise GluemanError(f"{cls.name} has no attribute {quote_excerpt(name)}{format_suggestion(name, field_names)}")
    return [*fields]


def _find_fields(cls: GlueClass, name: str) -> list[Field]:
    fields = [*concrete_class.find_fields(name) for concrete_class in cls.concrete_classes]
    return list(dict.fromkeys(fields))


@lru_cache(maxsize=512)
def _find_step(cls: GlueClass, name: str) -> Step:
    """Return the step that `name` stands for in each subclass of `cls`. Raise `GluemanError` if none has it."""
    routes_by_class = {
        concrete_class: routes
        for concrete_class in cls.concrete_classes
        if (routes := _find_routes(concrete_class, name))
    }
    if not routes_by_class:
        raise _create_unknown_link_error(cls, name)
    target, *other_targets = {route[-1].target for routes in routes_by_class.values() for route in routes}
    return Step(frozendict(routes_by_class), target.top if other_targets else target)


def _find_routes(cls: GlueClass, name: str) -> tuple[Route, ...]:
    """Return the routes that `name` stands for from an entity whose class is exactly `cls`.

    `name` is that of a link without "ID", or else the class of an ancestor, such as the AdminDomain of a share.
    """
    named_class = find_class(name)
    links = [field for field in cls.find_fields(f"{name}ID") if isinstance(field, Link)]
    if links:
        return tuple((Hop(link, named_class or link.target),) for link in links)
    return tuple(_iter_ancestor_routes(cls, named_class)) if named_class and named_class.parent else ()


def _iter_ancestor_routes(cls: GlueClass, ancestor_class: GlueClass) -> Iterator[Route]:
    """Yield a route through each parent of `cls`, because an entity may name any of them."""
    for link_name in cls.parent_link_names:
        link = cls.links[link_name]
        if cls.get_link_target(link).is_related_to(ancestor_class):
            yield (Hop(link, ancestor_class),)
        else:
            for route in _iter_ancestor_routes(link.target, ancestor_class):
                yield (Hop(link, link.target), *route)


def _spell_step_name(cls: GlueClass, name: str) -> str:
    named_class = find_class(name)
    return named_class.name if named_class else _get_step_name(_find_fields(cls, f"{name}ID")[0])


def _spell_field_name(cls: GlueClass, name: str, fields: list[Field | ExtensionKey]) -> str:
    """Return a name in the model's spelling that refers to the same `fields` of `cls` as `name` does."""
    field = fields[0]
    if isinstance(field, ExtensionKey):
        return f"Extension.{field.key}"
    if _find_fields(cls, field.name) == fields:
        return field.name
    return f"{_spell_step_name(cls, name[: -len('ID')])}ID"


def _get_step_name(link: Field) -> str:
    return link.name.removesuffix("ID")


def _create_unknown_link_error(cls: GlueClass, name: str) -> GluemanError:
    links = [*concrete_class.links.values() for concrete_class in cls.concrete_classes]
    suggestion = format_suggestion(name, sorted(set(map(_get_step_name, links))))
    return GluemanError(f"{cls.name} has no link to {quote_excerpt(name)}{suggestion}")
