"""Translate the attributes of ARC's xRSL into resource requests."""

import math
from collections.abc import Callable, Collection
from datetime import datetime
from itertools import product

from glueman.matching.quantities import parse_count, parse_duration, parse_memory, parse_size
from glueman.matching.ranges import RangeSet
from glueman.matching.resources import (
    MAX_REQUESTS,
    MAX_VALUE_LENGTH,
    Job,
    JobError,
    ResourceRequest,
    ResourceType,
    make_unsupported_request,
    truncate_text,
)
from glueman.matching.rsl import Group, Relation, Value, parse_rsl
from glueman.matching.topology import parse_host
from glueman.matching.versions import split_version
from glueman.model.classes import ENDPOINT
from glueman.model.data import load_package_toml
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.model.values import InvalidValueError

MAX_ALTERNATIVES = 64

_IGNORED_ATTRIBUTES = frozenset(load_package_toml("matching", "xrsl.toml")["ignored"])
_AMOUNT_ATTRIBUTES: frozendict[str, tuple[ResourceType, Callable[[str], float]]] = frozendict(
    {
        "walltime": (ResourceType.WALL_TIME, parse_duration),
        "cputime": (ResourceType.TOTAL_CPU_TIME, parse_duration),
        "lifetime": (ResourceType.LIFETIME, parse_duration),
        "memory": (ResourceType.SLOT_MEMORY, parse_memory),
        "disk": (ResourceType.DISK, parse_size),
        "count": (ResourceType.SLOT_COUNT, parse_count),
        "countpernode": (ResourceType.SLOTS_PER_NODE, parse_count),
    }
)
_VERSIONED_ATTRIBUTES = frozendict(
    {
        "runtimeenvironment": ResourceType.APPLICATION,
        "opsys": ResourceType.OPERATING_SYSTEM,
        "middleware": ResourceType.MIDDLEWARE,
    }
)
_NAME_ATTRIBUTES = frozendict({"queue": ResourceType.QUEUE, "architecture": ResourceType.PLATFORM})
_SUPPORTED_ATTRIBUTES = (
    *_AMOUNT_ATTRIBUTES,
    *_VERSIONED_ATTRIBUTES,
    *_NAME_ATTRIBUTES,
    "cluster",
    "nodeaccess",
    "exclusiveexecution",
    "starttime",
)
_SCALED_TIME_ATTRIBUTES = ("gridtime", "benchmarks")
# The values after the first of a runtimeenvironment are its arguments.
_MULTI_VALUED_ATTRIBUTES = ("runtimeenvironment", "nodeaccess", "cluster")
_CONNECTIVITY_ATTRIBUTES = frozendict({"inbound": "ConnectivityIn", "outbound": "ConnectivityOut"})
_BOOLEANS = frozendict({"yes": True, "no": False, "true": True, "false": False})


def read_xrsl(text: str) -> Job:
    """Parse `text`, which must describe exactly one job. Raise JobError if `text` is invalid."""
    tree = parse_rsl(text)
    if isinstance(tree, Group) and tree.operator == "+":
        if len(tree.members) > 1:
            raise JobError(tree.line, f"+ joins {len(tree.members)} jobs; match them one at a time")
        tree = tree.members[0]
    return _expand_alternatives(tree)


def _expand_alternatives(tree: Group | Relation) -> Job:
    """Return `tree` in disjunctive normal form. For example, `&(a)(|(b)(c))` becomes `[[a, b], [a, c]]`."""
    if isinstance(tree, Relation):
        return [_translate_relation(tree)]
    if tree.operator == "+":
        raise JobError(tree.line, "+ is allowed only at the start of the job; quote a value that contains +")

    is_disjunction = tree.operator == "|"
    alternatives: Job = [] if is_disjunction else [[]]
    for member in tree.members:
        member_alternatives = _expand_alternatives(member)
        if is_disjunction:
            alternatives += member_alternatives
        elif member_alternatives == [[]]:
            continue
        else:
            alternatives = [left + right for left, right in product(alternatives, member_alternatives)]
        # Choices that request nothing, such as those between executables, would only multiply the alternatives.
        if not any(alternatives):
            alternatives = [[]]
        if len(alternatives) > MAX_ALTERNATIVES:
            raise JobError(member.line, f"the choices with | combine to more than {MAX_ALTERNATIVES} alternatives")
        if sum(map(len, alternatives)) > MAX_REQUESTS:
            raise JobError(member.line, f"the job has more than {MAX_REQUESTS} requirements, over all its alternatives")
    return alternatives


def _translate_relation(relation: Relation) -> list[ResourceRequest]:
    attribute, operator, values, line = relation
    if attribute in _IGNORED_ATTRIBUTES:
        return []
    formatted_values = _format_values(values)
    label = f"({truncate_text(attribute)}{operator}{truncate_text(formatted_values)})"
    if attribute in _SCALED_TIME_ATTRIBUTES:
        return [make_unsupported_request(label, "times are not scaled by the speed of nodes; use walltime or cputime")]
    if attribute not in _SUPPORTED_ATTRIBUTES:
        suggestion = format_suggestion(attribute, (*_SUPPORTED_ATTRIBUTES, *_IGNORED_ATTRIBUTES))
        return [make_unsupported_request(label, f"unknown xRSL attribute{suggestion}")]
    try:
        return _build_requests(attribute, operator, _validate_values(attribute, values), label)
    except ValueError as error:
        raise JobError(line, f"invalid {attribute} {quote_excerpt(formatted_values)}; {error}") from None


def _format_values(values: tuple[Value, ...]) -> str:
    return " ".join(value if isinstance(value, str) else f"({_format_values(value)})" for value in values)


def _validate_values(attribute: str, values: tuple[Value, ...]) -> list[str]:
    """Return `values` as stripped strings. Raise ValueError with a hint if `attribute` does not accept them."""
    texts = [value.strip() for value in values if isinstance(value, str)]
    if len(texts) < len(values):
        raise ValueError("expected a value without brackets; is a ) missing?")
    if not texts or not texts[0]:
        raise ValueError("expected a value")
    if len(texts) > 1 and attribute not in _MULTI_VALUED_ATTRIBUTES:
        raise ValueError("expected one value, in quotes if it contains spaces")
    if len(texts[0]) > MAX_VALUE_LENGTH:
        raise ValueError(f"expected at most {MAX_VALUE_LENGTH} characters")
    return texts


def _build_requests(attribute: str, operator: str, texts: list[str], label: str) -> list[ResourceRequest]:
    """Return the requests for a supported `attribute`. Raise ValueError with a hint for a bad `operator` or value."""
    if attribute in _VERSIONED_ATTRIBUTES:
        return [ResourceRequest(_VERSIONED_ATTRIBUTES[attribute], split_version(texts[0]), label, operator)]
    if attribute in _AMOUNT_ATTRIBUTES:
        _validate_operator(operator, ("=", ">=", ">", "<=", "<"))
        resource_type, parse_number = _AMOUNT_ATTRIBUTES[attribute]
        amount = _build_range_set(operator, parse_number(texts[0]), is_integer=parse_number is parse_count)
        return [ResourceRequest(resource_type, amount, label)]
    if attribute in _NAME_ATTRIBUTES:
        _validate_operator(operator, ("=", "!="))
        return [ResourceRequest(_NAME_ATTRIBUTES[attribute], texts[0], label, operator)]
    if attribute == "cluster":
        _validate_operator(operator, ("=", "!="))
        return [ResourceRequest(ResourceType.HOSTS, frozenset(map(parse_host, texts)), label, operator)]

    _validate_operator(operator, ("=",))
    if attribute == "starttime":
        return [ResourceRequest(ResourceType.START_TIME, _parse_timestamp(texts[0]), label)]
    if attribute == "nodeaccess":
        glue_names = {_parse_choice(text, _CONNECTIVITY_ATTRIBUTES) for text in texts}
        return [ResourceRequest(ResourceType.CONNECTIVITY, name, label) for name in sorted(glue_names)]
    assert attribute == "exclusiveexecution"
    is_exclusive = _parse_choice(texts[0], _BOOLEANS)
    return [make_unsupported_request(label)] if is_exclusive else []


def _build_range_set(operator: str, number: float, *, is_integer: bool) -> RangeSet:
    if operator == ">":
        return RangeSet.from_bounds(number + 1 if is_integer else math.nextafter(number, math.inf))
    if operator == ">=":
        return RangeSet.from_bounds(number)
    # With < and <=, a job states how much it may use, so a share must allow that much, as with =.
    return RangeSet.from_bounds(number, number)


def _validate_operator(operator: str, allowed_operators: Collection[str]) -> None:
    if operator not in allowed_operators:
        raise ValueError(f"the operator {operator} is not supported, only {' '.join(allowed_operators)}")


def _parse_choice[T](text: str, choices: frozendict[str, T]) -> T:
    if text.lower() not in choices:
        raise ValueError(f"expected {' or '.join(choices)}")
    return choices[text.lower()]


def _parse_timestamp(text: str) -> datetime:
    """Parse `text` by the rules for a published time. Raise ValueError with a hint if `text` is invalid."""
    attribute = ENDPOINT.attributes["DowntimeStart"]
    try:
        timestamp = attribute.type.parse(text, attribute.unit)
    except InvalidValueError as error:
        if error.value is None:
            raise ValueError(error.hint) from None
        timestamp = error.value
    return datetime.fromisoformat(str(timestamp))
