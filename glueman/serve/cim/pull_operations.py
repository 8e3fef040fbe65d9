"""The handlers of the pull operations, which return a result in batches.

An Open operation runs the search, returns the first batch, and registers the rest as an enumeration context. Each
Open operation has one matching Pull operation, `pull_method`, which determines how the instances are written.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from glueman.formats.cim.xml import format_class
from glueman.model.entity import Entity
from glueman.serve.cim import results, searches
from glueman.serve.cim.call import Call
from glueman.serve.cim.contexts import DEFAULT_IDLE_SECONDS, MAX_IDLE_SECONDS, Enumeration
from glueman.serve.cim.errors import CimError, InvalidParameterError, Status
from glueman.serve.cim.query import parse_filter
from glueman.serve.cim.searches import SearchResult

PULL_INSTANCES_WITH_PATH = "PullInstancesWithPath"
PULL_INSTANCE_PATHS = "PullInstancePaths"
PULL_INSTANCES = "PullInstances"

_RENDERERS: Mapping[str, results.InstanceRenderer] = frozendict(
    {
        PULL_INSTANCES_WITH_PATH: results.render_instance_with_path,
        PULL_INSTANCE_PATHS: results.render_instance_path,
        PULL_INSTANCES: results.render_bare_instance,
    }
)


def open_instances(pull_method: str, call: Call) -> Iterable[str]:
    result = searches.find_instances(call)
    return _open_enumeration(call, _apply_filter_query(call, result), pull_method)


def open_associators(pull_method: str, call: Call) -> Iterable[str]:
    result = searches.find_associators(call, call.get_instance(Status.INVALID_PARAMETER))
    return _open_enumeration(call, _apply_filter_query(call, result), pull_method)


def open_references(pull_method: str, call: Call) -> Iterable[str]:
    result = searches.find_references(call, call.get_instance(Status.INVALID_PARAMETER))
    return _open_enumeration(call, _apply_filter_query(call, result), pull_method)


def open_query(call: Call) -> Iterable[str]:
    language_name = call.parameters.get_string("FilterQueryLanguage")
    result = searches.run_query(call, language_name, call.parameters.get_string("FilterQuery"))
    output_parameters = []
    if call.parameters.get_boolean("ReturnQueryResultClass") and result.cls:
        class_element = format_class(result.cls, result.view)
        output_parameters.append(f'<PARAMVALUE NAME="QueryResultClass">{class_element}</PARAMVALUE>')
    return chain(_open_enumeration(call, result, PULL_INSTANCES), output_parameters)


def pull_batch(pull_method: str, call: Call) -> Iterable[str]:
    token, enumeration = _get_context(call)
    if pull_method != enumeration.pull_method:
        raise CimError(
            Status.INVALID_ENUMERATION_CONTEXT,
            f"{pull_method} cannot read this enumeration; use {enumeration.pull_method}",
        )
    batch, is_exhausted = call.contexts.read_batch(token, enumeration, call.parameters.get_uint32("MaxObjectCount"))
    return _render_batch(call, enumeration, batch, None if is_exhausted else token)


def close_enumeration(call: Call) -> Iterable[str]:
    token, _ = _get_context(call)
    call.contexts.close(token)
    return ()


def count_remaining(call: Call) -> Iterable[str]:
    _, enumeration = _get_context(call)
    return results.render_return_value([f"<VALUE>{enumeration.remaining_count}</VALUE>"])


def _get_context(call: Call) -> tuple[str, Enumeration]:
    """Return the token in the parameter EnumerationContext, and its enumeration."""
    token = call.parameters.get_string("EnumerationContext")
    return token, call.contexts.get_enumeration(token, call.namespace, call.snapshot.is_public)


def _apply_filter_query(call: Call, result: SearchResult) -> SearchResult:
    has_query = "FilterQuery" in call.parameters
    has_language = "FilterQueryLanguage" in call.parameters
    if has_query != has_language:
        raise InvalidParameterError("expected both FilterQuery and FilterQueryLanguage, or neither")
    if not has_query:
        return result
    if result.cls is None:
        raise CimError(Status.FILTERED_ENUMERATION_NOT_SUPPORTED, "a FilterQuery on references requires ResultClass")
    language_name = call.parameters.get_string("FilterQueryLanguage")
    condition = parse_filter(call.namespace, result.cls, language_name, call.parameters.get_string("FilterQuery"))
    return result._replace(instances=searches.filter_instances(call, result.instances, condition))


def _open_enumeration(call: Call, result: SearchResult, pull_method: str) -> Iterable[str]:
    """Return the first batch of `result`, and register a context if any instances remain."""
    if call.parameters.get_boolean("ContinueOnError"):
        raise CimError(Status.CONTINUATION_ON_ERROR_NOT_SUPPORTED, "ContinueOnError is not supported; omit it")
    timeout_seconds = call.parameters.get_uint32("OperationTimeout", default=DEFAULT_IDLE_SECONDS)
    if not 0 < timeout_seconds <= MAX_IDLE_SECONDS:
        raise CimError(
            Status.INVALID_OPERATION_TIMEOUT,
            f"invalid OperationTimeout {timeout_seconds}; expected 1 to {MAX_IDLE_SECONDS} seconds",
        )
    enumeration = Enumeration(
        result.instances, result.view, pull_method, call.namespace, call.snapshot.is_public, timeout_seconds
    )
    batch = enumeration.read_batch(call.parameters.get_uint32("MaxObjectCount", default=0))
    token = call.contexts.open(enumeration) if enumeration.remaining_count else None
    return _render_batch(call, enumeration, batch, token)


def _render_batch(call: Call, enumeration: Enumeration, batch: Sequence[Entity], token: str | None) -> Iterable[str]:
    """Return the chunks of `batch` and of the output parameters. `token` is None for the last batch."""
    renderer = _RENDERERS[enumeration.pull_method]
    output_parameters = (
        results.format_output_parameter("EnumerationContext", "string", token),
        results.format_output_parameter("EndOfSequence", "boolean", "FALSE" if token else "TRUE"),
    )
    return chain(results.render_instances(batch, renderer, enumeration.view, call.namespace_path), output_parameters)
