"""Dispatches a parsed request to the handler of its operation, and wraps the result in a response message."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from glueman.formats.cim.classes import NAMESPACES
from glueman.formats.cim.xml import quote_attribute
from glueman.model.errors import QueryTimeoutError, quote_excerpt
from glueman.serve.cim import direct_operations as direct
from glueman.serve.cim import pull_operations as pull
from glueman.serve.cim.call import Call
from glueman.serve.cim.contexts import EnumerationContexts
from glueman.serve.cim.errors import CimError, Status
from glueman.serve.cim.parameters import Parameters
from glueman.serve.cim.pull_operations import PULL_INSTANCE_PATHS, PULL_INSTANCES, PULL_INSTANCES_WITH_PATH
from glueman.serve.cim.request import Request
from glueman.snapshot.snapshot import Snapshot


class _Operation:
    """An intrinsic method of DSP0200. `parameter_names` lists the parameters that it accepts, separated by spaces."""

    def __init__(self, name: str, handler: Callable[[Call], Iterable[str]], parameter_names: str) -> None:
        self.name = name
        self.handler = handler
        self.accepted_names = frozendict((parameter.lower(), parameter) for parameter in parameter_names.split())


_INCLUDE_PARAMETERS = "IncludeQualifiers IncludeClassOrigin"
_VIEW_PARAMETERS = f"{_INCLUDE_PARAMETERS} PropertyList"
_REFERENCE_PARAMETERS = "ResultClass Role"
_ASSOCIATOR_PARAMETERS = f"AssocClass {_REFERENCE_PARAMETERS} ResultRole"
_OPEN_PARAMETERS = "FilterQueryLanguage FilterQuery OperationTimeout ContinueOnError MaxObjectCount"
_OPEN_VIEW_PARAMETERS = f"{_OPEN_PARAMETERS} IncludeClassOrigin PropertyList"
_PULL_PARAMETERS = "EnumerationContext MaxObjectCount"

_OPERATIONS = (
    _Operation("GetClass", direct.get_class, f"ClassName LocalOnly {_VIEW_PARAMETERS}"),
    _Operation(
        "EnumerateClasses", direct.enumerate_classes, f"ClassName DeepInheritance LocalOnly {_INCLUDE_PARAMETERS}"
    ),
    _Operation("EnumerateClassNames", direct.enumerate_class_names, "ClassName DeepInheritance"),
    _Operation("GetQualifier", direct.get_qualifier, "QualifierName"),
    _Operation("EnumerateQualifiers", direct.enumerate_qualifiers, ""),
    _Operation("GetInstance", direct.get_instance, f"InstanceName LocalOnly {_VIEW_PARAMETERS}"),
    _Operation("GetProperty", direct.get_property, "InstanceName PropertyName"),
    _Operation(
        "EnumerateInstances", direct.enumerate_instances, f"ClassName DeepInheritance LocalOnly {_VIEW_PARAMETERS}"
    ),
    _Operation("EnumerateInstanceNames", direct.enumerate_instance_names, "ClassName"),
    _Operation("Associators", direct.list_associators, f"ObjectName {_ASSOCIATOR_PARAMETERS} {_VIEW_PARAMETERS}"),
    _Operation(
        "AssociatorNames", partial(direct.list_associators, names_only=True), f"ObjectName {_ASSOCIATOR_PARAMETERS}"
    ),
    _Operation("References", direct.list_references, f"ObjectName {_REFERENCE_PARAMETERS} {_VIEW_PARAMETERS}"),
    _Operation(
        "ReferenceNames", partial(direct.list_references, names_only=True), f"ObjectName {_REFERENCE_PARAMETERS}"
    ),
    _Operation("ExecQuery", direct.exec_query, "QueryLanguage Query"),
    _Operation(
        "OpenEnumerateInstances",
        partial(pull.open_instances, PULL_INSTANCES_WITH_PATH),
        f"ClassName DeepInheritance {_OPEN_VIEW_PARAMETERS}",
    ),
    _Operation(
        "OpenEnumerateInstancePaths",
        partial(pull.open_instances, PULL_INSTANCE_PATHS),
        f"ClassName {_OPEN_PARAMETERS}",
    ),
    _Operation(
        "OpenAssociatorInstances",
        partial(pull.open_associators, PULL_INSTANCES_WITH_PATH),
        f"InstanceName {_ASSOCIATOR_PARAMETERS} {_OPEN_VIEW_PARAMETERS}",
    ),
    _Operation(
        "OpenAssociatorInstancePaths",
        partial(pull.open_associators, PULL_INSTANCE_PATHS),
        f"InstanceName {_ASSOCIATOR_PARAMETERS} {_OPEN_PARAMETERS}",
    ),
    _Operation(
        "OpenReferenceInstances",
        partial(pull.open_references, PULL_INSTANCES_WITH_PATH),
        f"InstanceName {_REFERENCE_PARAMETERS} {_OPEN_VIEW_PARAMETERS}",
    ),
    _Operation(
        "OpenReferenceInstancePaths",
        partial(pull.open_references, PULL_INSTANCE_PATHS),
        f"InstanceName {_REFERENCE_PARAMETERS} {_OPEN_PARAMETERS}",
    ),
    _Operation("OpenQueryInstances", pull.open_query, f"ReturnQueryResultClass {_OPEN_PARAMETERS}"),
    _Operation(PULL_INSTANCES_WITH_PATH, partial(pull.pull_batch, PULL_INSTANCES_WITH_PATH), _PULL_PARAMETERS),
    _Operation(PULL_INSTANCE_PATHS, partial(pull.pull_batch, PULL_INSTANCE_PATHS), _PULL_PARAMETERS),
    _Operation(PULL_INSTANCES, partial(pull.pull_batch, PULL_INSTANCES), _PULL_PARAMETERS),
    _Operation("CloseEnumeration", pull.close_enumeration, "EnumerationContext"),
    _Operation("EnumerationCount", pull.count_remaining, "EnumerationContext"),
)
_OPERATIONS_BY_NAME = frozendict((operation.name.lower(), operation) for operation in _OPERATIONS)
_WRITE_PREFIXES = ("create", "modify", "delete", "set")


def is_key_lookup(request: Request) -> bool:
    """Return whether `request` looks up one instance by a single key. Any other request may have to scan or sort."""
    if request.method.lower() not in ("getinstance", "getproperty"):
        return False
    for parameter in request.parameters:
        for value in parameter:
            if value.tag == "INSTANCENAME" and len(value) > 1:
                return False
    return True


def execute_request(request: Request, snapshot: Snapshot, contexts: EnumerationContexts, host: str) -> Iterator[str]:
    """Run `request` on `snapshot` and return the chunks of the response. `host` appears in object paths.

    The search runs during this call. The result is rendered as the chunks are consumed.
    """
    try:
        content = _run_operation(request, snapshot, contexts, host)
    except CimError as error:
        content = [_format_error(error.status, str(error))]
    except QueryTimeoutError as error:
        content = [_format_error(Status.SERVER_LIMITS_EXCEEDED, str(error))]
    tag = "IMETHODRESPONSE" if request.is_intrinsic else "METHODRESPONSE"
    header = (
        '<?xml version="1.0" encoding="utf-8"?>\n<CIM CIMVERSION="2.0" DTDVERSION="2.0">\n'
        f'<MESSAGE ID={quote_attribute(request.message_id)} PROTOCOLVERSION="1.0">\n'
        f"<SIMPLERSP>\n<{tag} NAME={quote_attribute(request.method)}>\n"
    )
    footer = f"</{tag}>\n</SIMPLERSP>\n</MESSAGE>\n</CIM>\n"
    return chain((header,), content, (footer,))


def _run_operation(request: Request, snapshot: Snapshot, contexts: EnumerationContexts, host: str) -> Iterable[str]:
    if not request.is_intrinsic:
        raise CimError(Status.NOT_SUPPORTED, "the classes have no methods")
    operation = _OPERATIONS_BY_NAME.get(request.method.lower())
    if operation is None:
        raise CimError(Status.NOT_SUPPORTED, _format_unsupported_operation(request.method))
    namespace = NAMESPACES.get(request.namespace.lower())
    if namespace is None:
        raise CimError(
            Status.INVALID_NAMESPACE,
            f"unknown namespace {quote_excerpt(request.namespace)}; expected {' or '.join(NAMESPACES)}",
        )
    parameters = Parameters(request.parameters, operation.accepted_names)
    return operation.handler(Call(parameters, namespace, snapshot, contexts, host))


def _format_unsupported_operation(method: str) -> str:
    if method.lower().startswith(_WRITE_PREFIXES):
        return f"{quote_excerpt(method)} is not supported: the data is read-only; change it at its provider"
    return f"unknown operation {quote_excerpt(method)}"


def _format_error(status: Status, description: str) -> str:
    return f'<ERROR CODE="{status:d}" DESCRIPTION={quote_attribute(description)}/>\n'
