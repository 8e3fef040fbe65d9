"""Convert one entity to the members of an SRR object."""

from typing import Any

from glueman.formats.facts import known
from glueman.formats.wlcg.converters import BYTES_PER_GB, CONVERTERS
from glueman.formats.wlcg.loss_tracker import LossTracker
from glueman.formats.wlcg.mapping import (
    ASSUMED_EXTENSION_KEY,
    EXTENSION_PREFIX,
    MEMBER_SPECS,
    RESERVATION_SIZE_KEY,
    Members,
    MemberSpec,
    decode_extension_value,
)
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.values import InvalidValueError, is_placeholder

_SIZE_NAMES = ("TotalSize", "UsedSize", "ReservedSize", "FreeSize")
_ROUNDING_TOLERANCE_GB = 2
"""The maximum difference between a total and the sum of its three components, if all are rounded down."""
_UNWRITABLE_SIZE_SPEC = MemberSpec("unwritablesize", CONVERTERS["bytes"])
"""An extension with the exact ReservedSize, if no user can write to that space. SRR has no such member."""


def build_members(tracker: LossTracker, entity: Entity) -> Members:
    """Return the members that have a known value in `entity`. Values that the reader assumed are omitted."""
    assumed_names = _use_assumed_attributes(tracker, entity)
    if "FreeSize" in entity.values and _is_free_size_derivable(entity):
        tracker.mark_used(entity, "FreeSize", entity.values["FreeSize"])
    members = {}
    for spec in MEMBER_SPECS[entity.cls.name]:
        if spec.attribute_name not in assumed_names:
            value = _use_member_value(tracker, entity, spec)
            if value is not None:
                members[spec.key] = value
    return members


def build_complete_members(tracker: LossTracker, entity: Entity) -> Members | None:
    """Return the members for `entity`. If a required member is unknown, drop the entity and return None."""
    members = build_members(tracker, entity)
    missing_names = [
        spec.attribute_name or f"{EXTENSIONS_KEY}.{EXTENSION_PREFIX}{spec.key}"
        for spec in MEMBER_SPECS[entity.cls.name]
        if spec.is_required and spec.key not in members
    ]
    if missing_names:
        tracker.drop_entity(entity, f"SRR requires a known {', '.join(missing_names)}")
        return None
    return members


def build_sizes(tracker: LossTracker, capacity: Entity) -> Members | None:
    """Like `build_complete_members`, but `totalsize` excludes the reserved space that users cannot write.

    Rucio and DIRAC compute the free size as `totalsize` minus `usedsize`. For a service, SRR has `reservedsize`, which
    is for the space reservations of users. So its reserved space is excluded only if an extension marks it unwritable.
    """
    sizes = build_complete_members(tracker, capacity)
    if sizes and RESERVATION_SIZE_KEY in sizes:
        sizes.setdefault("reservedsize", sizes.pop(RESERVATION_SIZE_KEY))
    reserved_size = known(capacity, "ReservedSize")
    if not sizes or reserved_size is None or not _is_sum_of_parts(capacity):
        return sizes
    unwritable_bytes = use_preserved_value(tracker, capacity, _UNWRITABLE_SIZE_SPEC)
    if unwritable_bytes is None or unwritable_bytes // BYTES_PER_GB != reserved_size:
        if "reservedsize" in sizes:
            return sizes
        unwritable_bytes = reserved_size * BYTES_PER_GB
    tracker.use_value(capacity, "ReservedSize")
    sizes.pop("reservedsize", None)
    sizes["totalsize"] = max(sizes["usedsize"], sizes["totalsize"] - unwritable_bytes)
    return sizes


def _is_sum_of_parts(capacity: Entity) -> bool:
    """Return whether TotalSize is the sum of the other sizes. Some providers count used space as reserved too."""
    total, *parts = (known(capacity, name) for name in _SIZE_NAMES)
    return None not in (total, *parts) and abs(total - sum(parts)) <= _ROUNDING_TOLERANCE_GB


def use_preserved_value(tracker: LossTracker, entity: Entity, spec: MemberSpec) -> Any:
    """Return the original value of the member `spec` from an extension of `entity`, or None."""
    for extension in entity.extensions:
        if extension.key != EXTENSION_PREFIX + spec.key:
            continue
        # Any source can publish such an extension, so the value must be validated.
        try:
            value = spec.converter.parse(decode_extension_value(extension.value))
        except InvalidValueError:
            continue
        tracker.mark_used(entity, EXTENSIONS_KEY, [extension])
        return value
    return None


def _use_assumed_attributes(tracker: LossTracker, entity: Entity) -> set[str]:
    """Return the names of the attributes of `entity` that still have the value that the reader assumed."""
    extensions = [extension for extension in entity.extensions if extension.key == ASSUMED_EXTENSION_KEY]
    tracker.mark_used(entity, EXTENSIONS_KEY, extensions)
    assumed_names = set()
    for extension in extensions:
        name, _, value = extension.value.partition("=")
        if entity.values.get(name) == (value,):
            tracker.use_value(entity, name)
            assumed_names.add(name)
    return assumed_names


def _use_member_value(tracker: LossTracker, entity: Entity, spec: MemberSpec) -> Any:
    """Return the value of the member `spec` for `entity`, or None if it is unknown."""
    preserved_value = use_preserved_value(tracker, entity, spec)
    if not spec.attribute_name:
        return preserved_value
    converter = spec.converter
    glue_values = entity.values.get(spec.attribute_name, ())
    # The preserved value is out of date if another source has changed the attribute.
    if preserved_value is not None and converter.to_glue(preserved_value) == glue_values:
        tracker.mark_used(entity, spec.attribute_name, glue_values)
        return preserved_value
    known_values = tuple(value for value in glue_values if not is_placeholder(value))
    if not known_values or not spec.is_standard:
        return None
    value = converter.from_glue(known_values)
    if value is not None:
        tracker.mark_used(entity, spec.attribute_name, converter.to_glue(value))
    return value


def _is_free_size_derivable(capacity: Entity) -> bool:
    """Return whether the FreeSize of `capacity` follows from its other sizes, so that omitting it is not a loss."""
    sizes = {name: capacity.values[name][0] for name in _SIZE_NAMES if name in capacity.values}
    if not {"TotalSize", "UsedSize", "FreeSize"} <= sizes.keys():
        return False
    derived_size = max(0, sizes["TotalSize"] - sizes["UsedSize"] - sizes.get("ReservedSize", 0))
    return bool(abs(derived_size - sizes["FreeSize"]) <= _ROUNDING_TOLERANCE_GB)
