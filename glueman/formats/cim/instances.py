"""The instances of each CIM class in a snapshot.

GLUE entities are instances as they are. Extensions, associations and namespaces become synthetic entities, created on
demand. The values of an association instance are the two instances that it references.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

from glueman.formats.cim.classes import (
    CLASSES_BY_MODEL,
    EXTENSION_ASSOCIATION,
    EXTENSION_CLASS,
    GLUE_NAMESPACE,
    LINKS_BY_ASSOCIATION,
    MAPPING,
    NAMESPACE_CLASS,
    NAMESPACES,
    CimClass,
    Reference,
)
from glueman.model.classes import ENTITY, TOP_CLASSES
from glueman.model.entity import EXTENSIONS_KEY, Entity, MergedEntity
from glueman.model.extensions import Extension
from glueman.snapshot.snapshot import Snapshot


def list_instances(snapshot: Snapshot, cls: CimClass) -> Sequence[Entity]:
    """Return the instances of `cls` and its subclasses, cached on `snapshot` so that open enumerations share them."""
    return snapshot.memoize(cls, lambda: tuple(iter_instances(snapshot, cls)))


def iter_instances(snapshot: Snapshot, cls: CimClass) -> Iterator[Entity]:
    """Yield the instances of `cls` and its subclasses, without caching them."""
    if cls.is_entity_class:
        yield from snapshot.list_entities(cls.model)
    elif cls is EXTENSION_CLASS:
        for entity in snapshot:
            if EXTENSIONS_KEY in entity.values:
                yield from _iter_extension_instances(entity)
    elif cls is NAMESPACE_CLASS:
        yield from map(_create_namespace_instance, NAMESPACES)
    else:
        owner_role = cls.references[0]
        for owner, target in iter_association_ends(snapshot, cls):
            yield create_association_instance(cls, owner_role, owner, target)


def iter_association_ends(snapshot: Snapshot, association: CimClass) -> Iterator[tuple[Entity, Entity]]:
    """Yield the two ends of each instance of `association`, in the order of its references."""
    owner_role = association.references[0]
    field_name = EXTENSIONS_KEY if association is EXTENSION_ASSOCIATION else LINKS_BY_ASSOCIATION[association].name
    for owner in snapshot.list_entities(owner_role.target.model):
        if field_name in owner.values:
            for target in iter_associated(snapshot, association, owner_role, owner):
                yield owner, target


def iter_associated(snapshot: Snapshot, association: CimClass, role: Reference, source: Entity) -> Iterator[Entity]:
    """Iterate over the published instances that `association` links to `source`, which plays `role`."""
    is_forward = role is association.references[0]
    if association is EXTENSION_ASSOCIATION:
        if is_forward:
            return _iter_extension_instances(source)
        owner = find_extension_owner(snapshot, source["EntityClass"], source["EntityID"])
        return iter([owner] if owner else [])

    link = LINKS_BY_ASSOCIATION[association]
    if is_forward:
        result_class = link.target
        entity_ids = source.values.get(link.name, ())
    else:
        result_class = link.owner
        entity_ids = snapshot.get_index(link.owner.top, link.name).get(source.id, ())
    # Runs for every link of a rendered snapshot, so the loop stays in C. An unpublished ID gives None.
    return filter(None, map(snapshot.get, repeat(result_class), entity_ids))


def get_opposite_role(association: CimClass, role: Reference) -> Reference:
    owner_role, target_role = association.references
    return target_role if role is owner_role else owner_role


def find_entity(snapshot: Snapshot, cls: CimClass, entity_id: str) -> Entity | None:
    """Return the entity of `cls` or a subclass that has `entity_id`, or None."""
    if cls.model is not ENTITY:
        return snapshot.get(cls.model, entity_id)
    for top_class in TOP_CLASSES:
        entity = snapshot.get(top_class, entity_id)
        if entity:
            return entity
    return None


def find_extension_owner(snapshot: Snapshot, class_name: str, entity_id: str) -> Entity | None:
    """Return the entity that an extension's keys EntityClass (`class_name`) and EntityID (`entity_id`) identify."""
    cls = GLUE_NAMESPACE.find_class(class_name)
    if cls is None or not cls.is_entity_class:
        return None
    return find_entity(snapshot, cls, entity_id)


def create_association_instance(association: CimClass, role: Reference, source: Entity, target: Entity) -> Entity:
    """Create the instance of `association` in which `source` plays `role` and `target` plays the opposite role."""
    ends = {role.name: source, get_opposite_role(association, role).name: target}
    instance_id = "\n".join(ends[reference.name].id for reference in association.references)
    return MergedEntity(association.model, instance_id, {name: (end,) for name, end in ends.items()}, ())


def create_extension_instance(owner: Entity, extension: Extension) -> Entity:
    class_name = CLASSES_BY_MODEL[owner.cls].name
    values: dict[str, tuple[str, ...]] = {
        "EntityClass": (class_name,),
        "EntityID": (owner.id,),
        "LocalID": (extension.local_id,),
        "Key": (extension.key,),
        "Value": (extension.value,),
    }
    return MergedEntity(EXTENSION_CLASS.model, f"{class_name}\n{owner.id}\n{extension.local_id}", values, ())


def _iter_extension_instances(owner: Entity) -> Iterator[Entity]:
    return (create_extension_instance(owner, extension) for extension in owner.extensions)


def _create_namespace_instance(namespace_name: str) -> Entity:
    # The mapping has a fixed value for every property except Name.
    rows = MAPPING["namespace_class"]["attributes"]
    values = {name: (row.get("value", namespace_name),) for name, row in rows.items()}
    return MergedEntity(NAMESPACE_CLASS.model, namespace_name, values, ())
