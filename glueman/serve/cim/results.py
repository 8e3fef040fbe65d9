"""The CIM-XML elements that wrap the results of operations."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from glueman.formats.cim.xml import View, format_instance_name, render_instance
from glueman.model.entity import Entity

type InstanceRenderer = Callable[[Entity, View, str], Iterable[str]]
"""Returns the chunks for one instance of a result. The third argument is the NAMESPACEPATH element."""


def wrap_in_element(tag: str, *contents: Iterable[str]) -> Iterator[str]:
    """Return the chunks of an element `tag` that contains `contents`, which are consumed lazily."""
    return chain((f"<{tag}>",), *contents, (f"</{tag}>\n",))


def render_return_value(chunks: Iterable[str]) -> Iterator[str]:
    return wrap_in_element("IRETURNVALUE", chunks)


def render_instances(
    instances: Iterable[Entity], renderer: InstanceRenderer, view: View, namespace_path: str
) -> Iterator[str]:
    """Return the chunks of a return value that lists `instances`, each written by `renderer`."""
    # chain flattens in C; a generator would be resumed for every chunk.
    return render_return_value(chain.from_iterable(renderer(instance, view, namespace_path) for instance in instances))


def format_output_parameter(name: str, cim_type: str, value: str | None) -> str:
    """Return a PARAMVALUE element. `value` is not escaped, and None is NULL."""
    content = "" if value is None else f"<VALUE>{value}</VALUE>"
    return f'<PARAMVALUE NAME="{name}" PARAMTYPE="{cim_type}">{content}</PARAMVALUE>\n'


def render_instance_name(instance: Entity, _view: View, _namespace_path: str) -> Iterable[str]:
    return (format_instance_name(instance),)


def render_instance_path(instance: Entity, _view: View, namespace_path: str) -> Iterable[str]:
    return (f"<INSTANCEPATH>{namespace_path}{format_instance_name(instance)}</INSTANCEPATH>\n",)


def render_bare_instance(instance: Entity, view: View, _namespace_path: str) -> Iterable[str]:
    return render_instance(instance, view)


def render_named_instance(instance: Entity, view: View, _namespace_path: str) -> Iterable[str]:
    return wrap_in_element("VALUE.NAMEDINSTANCE", (format_instance_name(instance),), render_instance(instance, view))


def render_instance_with_path(instance: Entity, view: View, namespace_path: str) -> Iterable[str]:
    path = render_instance_path(instance, view, namespace_path)
    return wrap_in_element("VALUE.INSTANCEWITHPATH", path, render_instance(instance, view))


def render_object_with_path(instance: Entity, view: View, namespace_path: str) -> Iterable[str]:
    path = render_instance_path(instance, view, namespace_path)
    return wrap_in_element("VALUE.OBJECTWITHPATH", path, render_instance(instance, view))


def render_object_path(instance: Entity, view: View, namespace_path: str) -> Iterable[str]:
    return wrap_in_element("OBJECTPATH", render_instance_path(instance, view, namespace_path))
