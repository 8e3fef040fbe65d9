"""The context of one operation, and the lookup of the classes and instances that its parameters name."""

from dataclasses import dataclass

from glueman.formats.cim.classes import CLASSES_BY_MODEL, EXTENSION_CLASS, CimClass, Namespace, Reference
from glueman.formats.cim.instances import (
    create_association_instance,
    create_extension_instance,
    find_entity,
    find_extension_owner,
    iter_associated,
    iter_instances,
)
from glueman.formats.cim.xml import View, format_namespace_path
from glueman.model.entity import Entity
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.serve.cim.contexts import EnumerationContexts
from glueman.serve.cim.errors import CimError, InvalidParameterError, Status
from glueman.serve.cim.parameters import ObjectName, Parameters
from glueman.snapshot.snapshot import Snapshot

_PROPERTY_NAMES = frozenset(prop.name.lower() for cls in CLASSES_BY_MODEL.values() for prop in cls.properties)


def require_class(namespace: Namespace, name: str, unknown_class_status: Status) -> CimClass:
    """Return the class `name` of `namespace`, or raise CimError with `unknown_class_status`."""
    cls = namespace.find_class(name)
    if cls is None:
        hint = format_suggestion(name, (candidate.name for candidate in namespace.classes))
        raise CimError(unknown_class_status, f"{namespace.name} has no class {quote_excerpt(name)}{hint}")
    return cls


def format_unknown_property(cls: CimClass, name: str) -> str:
    """Return the error message for a property `name` that `cls` does not have."""
    hint = format_suggestion(name, (prop.name for prop in cls.properties))
    return f"{cls.name} has no property {quote_excerpt(name)}{hint}"


@dataclass(slots=True)
class Call:
    """The argument of every operation handler."""

    parameters: Parameters
    namespace: Namespace
    snapshot: Snapshot
    """Contains only the data that the client may see."""
    contexts: EnumerationContexts
    host: str

    @property
    def namespace_path(self) -> str:
        """The NAMESPACEPATH element for the object paths in the response."""
        return format_namespace_path(self.host, self.namespace)

    def get_class(
        self, parameter_name: str = "ClassName", unknown_class_status: Status = Status.INVALID_CLASS
    ) -> CimClass:
        """Return the class that the parameter `parameter_name` names."""
        return require_class(self.namespace, self.parameters.get_class_name(parameter_name), unknown_class_status)

    def get_view(self) -> View:
        """Return the view that PropertyList and IncludeClassOrigin select.

        For instances, DSP0200 deprecates LocalOnly and IncludeQualifiers, and lets a server treat them as false.
        """
        property_names = None
        if "PropertyList" in self.parameters:
            requested_names = self.parameters.get_string_array("PropertyList")
            # Views are cache keys, so they must not contain arbitrary strings from a client.
            property_names = _PROPERTY_NAMES.intersection(map(str.lower, requested_names))
        return View(property_names, self.parameters.get_boolean("IncludeClassOrigin"))

    def get_instance(self, unknown_class_status: Status = Status.INVALID_CLASS) -> Entity:
        """Return the instance that the parameter InstanceName names, or raise CimError."""
        name = self.parameters.get_instance_name("InstanceName")
        instance = self.find_instance(name, unknown_class_status)
        if instance is None:
            raise _create_not_found_error(name)
        return instance

    def find_instance(self, name: ObjectName, unknown_class_status: Status) -> Entity | None:
        """Return the instance that `name` identifies, or None. `name` may use a superclass of the instance's class."""
        cls = require_class(self.namespace, name.class_name, unknown_class_status)
        key_values = _get_key_values(cls, name)
        if cls.references:
            return self._find_association(cls, [value for value in key_values if isinstance(value, ObjectName)])
        key_strings = [value for value in key_values if isinstance(value, str)]
        if cls.is_entity_class:
            return find_entity(self.snapshot, cls, key_strings[0])
        if cls is EXTENSION_CLASS:
            return self._find_extension(*key_strings)
        for instance in iter_instances(self.snapshot, cls):
            if [instance[key.name] for key in cls.keys] == key_strings:
                return instance
        return None

    def _find_extension(self, class_name: str, entity_id: str, local_id: str) -> Entity | None:
        owner = find_extension_owner(self.snapshot, class_name, entity_id)
        if owner is None:
            return None
        for extension in owner.extensions:
            if extension.local_id == local_id:
                return create_extension_instance(owner, extension)
        return None

    def _find_association(self, association: CimClass, end_names: list[ObjectName]) -> Entity | None:
        owner, target = (self.find_instance(name, Status.INVALID_PARAMETER) for name in end_names)
        owner_role = association.references[0]
        if owner is None or target is None or not owner.cls.is_a(owner_role.target.model):
            return None
        for candidate in iter_associated(self.snapshot, association, owner_role, owner):
            if candidate.id == target.id and candidate.cls is target.cls:
                return create_association_instance(association, owner_role, owner, target)
        return None


def _get_key_values(cls: CimClass, name: ObjectName) -> list[str | ObjectName]:
    """Return the key values of `name` in the order of `cls.keys`. Raise InvalidParameterError if they do not match."""
    bindings = name.keys or {}
    unnamed_value = bindings.get("") if len(cls.keys) == 1 else None
    values = []
    for key in cls.keys:
        value = bindings.get(key.name.lower(), unnamed_value)
        if value is None or len(bindings) != len(cls.keys):
            key_names = " and ".join(prop.name for prop in cls.keys)
            raise InvalidParameterError(f"invalid keys for an instance of {cls.name}; expected exactly {key_names}")
        if isinstance(value, ObjectName) != isinstance(key, Reference):
            expected_type = "reference" if isinstance(key, Reference) else "string"
            raise InvalidParameterError(f"the key {key.name} must be a {expected_type}")
        values.append(value)
    return values


def _create_not_found_error(name: ObjectName) -> CimError:
    description = f"no such instance of {name.class_name}"
    key_strings = [quote_excerpt(value, 200) for value in (name.keys or {}).values() if isinstance(value, str)]
    if key_strings:
        description += f": {', '.join(key_strings)}"
    return CimError(Status.NOT_FOUND, description)
