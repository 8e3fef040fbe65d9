"""Finds the instances and classes that an operation requests. The direct and the pull operations share these."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glueman.formats.cim.classes import ASSOCIATIONS, ENTITY_CLASS, CimClass, Reference
from glueman.formats.cim.instances import (
    create_association_instance,
    get_opposite_role,
    iter_associated,
    list_instances,
)
from glueman.formats.cim.xml import View
from glueman.model.classes import GlueClass
from glueman.model.entity import Entity
from glueman.serve.cim.call import Call
from glueman.serve.cim.errors import InvalidParameterError, Status
from glueman.serve.cim.query import parse_query
from glueman.snapshot.filters import Filter, select_entities


class SearchResult(NamedTuple):
    instances: Sequence[Entity]
    view: View
    cls: CimClass | None
    """The class whose properties a FilterQuery may use. None if `instances` cannot be filtered."""


def find_instances(call: Call) -> SearchResult:
    """Find the instances of ClassName and its subclasses. DeepInheritance selects properties, not instances."""
    cls = call.get_class()
    view = call.get_view()
    if not call.parameters.get_boolean("DeepInheritance", default=True):
        view = view._replace(property_names=frozenset(prop.name.lower() for prop in view.select_properties(cls)))
    return SearchResult(list_instances(call.snapshot, cls), view, cls)


def run_query(call: Call, language_name: str, text: str) -> SearchResult:
    query = parse_query(call.namespace, language_name, text)
    if query.where is None:
        instances = list_instances(call.snapshot, query.cls)
    elif query.cls.is_entity_class:
        # Only entities have indexes.
        instances = select_entities(call.snapshot, query.cls.model, query.where)
    else:
        instances = filter_instances(call, list_instances(call.snapshot, query.cls), query.where)
    return SearchResult(instances, View(query.property_names), query.cls)


def filter_instances(call: Call, instances: Iterable[Entity], condition: Filter) -> list[Entity]:
    return list(filter(condition.build_predicate(call.snapshot), instances))


def find_associators(call: Call, source: Entity | None) -> SearchResult:
    """Find the instances that are associated with `source`. If `source` is None, only validate the parameters."""
    result_class = _get_optional_class(call, "ResultClass")
    association_class = _get_assoc_class(call)
    targets: list[Entity] = []
    if source is not None:
        for association, role in _select_roles(call, source.cls, association_class):
            targets.extend(iter_associated(call.snapshot, association, role, source))
    if result_class is not None:
        targets = [target for target in targets if target.cls.is_a(result_class.model)]
    return SearchResult(_deduplicate_instances(targets), call.get_view(), result_class or ENTITY_CLASS)


def find_references(call: Call, source: Entity | None) -> SearchResult:
    """Find the association instances that reference `source`. If `source` is None, only validate the parameters."""
    result_class = _get_optional_class(call, "ResultClass")
    instances = []
    if source is not None:
        for association, role in _select_roles(call, source.cls, result_class):
            for target in iter_associated(call.snapshot, association, role, source):
                instances.append(create_association_instance(association, role, source, target))
    return SearchResult(_deduplicate_instances(instances), call.get_view(), result_class)


def find_associated_classes(call: Call, source: CimClass) -> list[CimClass]:
    result_class = _get_optional_class(call, "ResultClass")
    roles = _select_roles(call, source.model, _get_assoc_class(call))
    targets = dict.fromkeys(get_opposite_role(association, role).target for association, role in roles)
    return [target for target in targets if result_class is None or target.is_a(result_class)]


def find_referencing_classes(call: Call, source: CimClass) -> list[CimClass]:
    roles = _select_roles(call, source.model, _get_optional_class(call, "ResultClass"))
    return list(dict.fromkeys(association for association, _ in roles))


def _get_optional_class(call: Call, parameter_name: str) -> CimClass | None:
    if parameter_name not in call.parameters:
        return None
    return call.get_class(parameter_name, Status.INVALID_PARAMETER)


def _get_assoc_class(call: Call) -> CimClass | None:
    cls = _get_optional_class(call, "AssocClass")
    if cls is not None and not cls.references:
        raise InvalidParameterError(f"invalid AssocClass: {cls.name} is not an association")
    return cls


def _select_roles(
    call: Call, source_class: GlueClass, association_class: CimClass | None
) -> list[tuple[CimClass, Reference]]:
    """Return each (association, role) that `source_class` can play and that Role and ResultRole allow.

    `association_class` restricts the result to that association.
    """
    roles = []
    for association in ASSOCIATIONS:
        if association_class is not None and association is not association_class:
            continue
        for role in association.references:
            if (
                source_class.is_a(role.target.model)
                and _matches_role(call, "Role", role)
                and _matches_role(call, "ResultRole", get_opposite_role(association, role))
            ):
                roles.append((association, role))
    return roles


def _matches_role(call: Call, parameter_name: str, role: Reference) -> bool:
    """Return whether the parameter `parameter_name` is absent, empty or the name of `role`."""
    if parameter_name not in call.parameters:
        return True
    return call.parameters.get_string(parameter_name).lower() in ("", role.name.lower())


def _deduplicate_instances(instances: Iterable[Entity]) -> list[Entity]:
    return list({(instance.cls, instance.id): instance for instance in instances}.values())
