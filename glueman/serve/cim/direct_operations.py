"""The handlers of the operations that return their full result in one response.

A handler validates and searches when it is called, so any CimError is raised before the response starts. It returns
chunks that are rendered lazily.
"""

from collections.abc import Callable, Iterable

from glueman.formats.cim import xml
from glueman.formats.cim.classes import CLASSES_BY_MODEL, QUALIFIER_TYPES, CimClass
from glueman.model.entity import Entity
from glueman.model.errors import quote_excerpt
from glueman.serve.cim import results, searches
from glueman.serve.cim.call import Call, format_unknown_property, require_class
from glueman.serve.cim.errors import CimError, Status
from glueman.serve.cim.results import InstanceRenderer, render_return_value, wrap_in_element
from glueman.serve.cim.searches import SearchResult


def get_class(call: Call) -> Iterable[str]:
    cls = call.get_class(unknown_class_status=Status.NOT_FOUND)
    return render_return_value([xml.format_class(cls, _get_class_view(call))])


def enumerate_classes(call: Call) -> Iterable[str]:
    view = _get_class_view(call)
    return render_return_value(xml.format_class(cls, view) for cls in _list_subclasses(call))


def enumerate_class_names(call: Call) -> Iterable[str]:
    return render_return_value(map(xml.format_class_name, _list_subclasses(call)))


def get_qualifier(call: Call) -> Iterable[str]:
    name = call.parameters.get_string("QualifierName")
    for qualifier in QUALIFIER_TYPES.values():
        if qualifier.name.lower() == name.lower():
            return render_return_value([xml.format_qualifier_declaration(qualifier)])
    raise CimError(Status.NOT_FOUND, f"unknown qualifier {quote_excerpt(name)}")


def enumerate_qualifiers(_call: Call) -> Iterable[str]:
    return render_return_value(map(xml.format_qualifier_declaration, QUALIFIER_TYPES.values()))


def get_instance(call: Call) -> Iterable[str]:
    return render_return_value(xml.render_instance(call.get_instance(), call.get_view()))


def get_property(call: Call) -> Iterable[str]:
    name = call.parameters.get_string("PropertyName")
    instance = call.get_instance()
    cls = CLASSES_BY_MODEL[instance.cls]
    prop = cls.find_property(name)
    if prop is None:
        raise CimError(Status.NO_SUCH_PROPERTY, format_unknown_property(cls, name))
    return render_return_value(xml.render_property_value(prop, instance))


def enumerate_instances(call: Call) -> Iterable[str]:
    return _render_result(call, searches.find_instances(call), results.render_named_instance)


def enumerate_instance_names(call: Call) -> Iterable[str]:
    return _render_result(call, searches.find_instances(call), results.render_instance_name)


def exec_query(call: Call) -> Iterable[str]:
    language_name = call.parameters.get_string("QueryLanguage")
    result = searches.run_query(call, language_name, call.parameters.get_string("Query"))
    return _render_result(call, result, results.render_object_with_path)


def list_associators(call: Call, *, names_only: bool = False) -> Iterable[str]:
    return _traverse_associations(call, searches.find_associators, searches.find_associated_classes, names_only)


def list_references(call: Call, *, names_only: bool = False) -> Iterable[str]:
    return _traverse_associations(call, searches.find_references, searches.find_referencing_classes, names_only)


def _traverse_associations(
    call: Call,
    find_instances: Callable[[Call, Entity | None], SearchResult],
    find_classes: Callable[[Call, CimClass], list[CimClass]],
    names_only: bool,
) -> Iterable[str]:
    """Search from ObjectName: with `find_instances` if it names an instance, or with `find_classes` if a class."""
    source_name = call.parameters.get_object_name("ObjectName")
    # SBLIM's Java client names a class by an INSTANCENAME without keys. Every instance here has keys.
    if source_name.keys:
        # An instance that does not exist is not an error; it has no associations.
        result = find_instances(call, call.find_instance(source_name, Status.INVALID_PARAMETER))
        renderer = results.render_object_path if names_only else results.render_object_with_path
        return _render_result(call, result, renderer)

    view = call.get_view()._replace(include_qualifiers=call.parameters.get_boolean("IncludeQualifiers"))
    source_class = require_class(call.namespace, source_name.class_name, Status.INVALID_PARAMETER)
    chunks: list[str] = []
    for cls in find_classes(call, source_class):
        class_path = wrap_in_element("CLASSPATH", (call.namespace_path, xml.format_class_name(cls)))
        if names_only:
            chunks.extend(wrap_in_element("OBJECTPATH", class_path))
        else:
            chunks.extend(wrap_in_element("VALUE.OBJECTWITHPATH", class_path, [xml.format_class(cls, view)]))
    return render_return_value(chunks)


def _get_class_view(call: Call) -> xml.View:
    return call.get_view()._replace(
        include_qualifiers=call.parameters.get_boolean("IncludeQualifiers", default=True),
        is_local_only=call.parameters.get_boolean("LocalOnly", default=True),
    )


def _list_subclasses(call: Call) -> list[CimClass]:
    """Return the children of ClassName (by default, the root classes), and with DeepInheritance their descendants."""
    base = call.get_class() if "ClassName" in call.parameters else None
    if call.parameters.get_boolean("DeepInheritance"):
        return [cls for cls in call.namespace.classes if base is None or (cls.is_a(base) and cls is not base)]
    return [cls for cls in call.namespace.classes if cls.parent is base]


def _render_result(call: Call, result: SearchResult, renderer: InstanceRenderer) -> Iterable[str]:
    return results.render_instances(result.instances, renderer, result.view, call.namespace_path)
