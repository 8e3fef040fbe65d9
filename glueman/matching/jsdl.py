"""Translate a JSDL 1.0 job, with its POSIX, HPC profile or SPMD application, into resource requests.

Elements are identified by their local names, because the extensions were published under several namespaces.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice

from lxml import etree
from lxml.etree import _Element as Element

from glueman.formats.xml.parsing import parse_request
from glueman.matching.ranges import RangeSet
from glueman.matching.resources import (
    MAX_REQUESTS,
    MAX_VALUE_LENGTH,
    Job,
    JobError,
    ResourceRequest,
    ResourceType,
    get_max_amount,
    get_min_amount,
    make_unsupported_request,
    truncate_text,
)
from glueman.matching.topology import parse_host
from glueman.matching.versions import VersionedName
from glueman.model.data import load_package_toml
from glueman.model.errors import SourceError, format_suggestion, quote_excerpt

_JSDL_TABLES = load_package_toml("matching", "jsdl.toml")
_CONTAINER_ELEMENTS = tuple(_JSDL_TABLES["containers"])
_IGNORED_ELEMENTS = frozenset(_JSDL_TABLES["ignored"])
_UNSUPPORTED_ELEMENTS = frozenset(_JSDL_TABLES["unsupported"])
_AMOUNT_ELEMENTS = frozendict({name: ResourceType[type_name] for name, type_name in _JSDL_TABLES["amounts"].items()})
_COUNT_TYPES = (ResourceType.SLOT_COUNT, ResourceType.SLOTS_PER_NODE, ResourceType.NODE_COUNT)
_XSD_DOUBLE = re.compile(r"[-+]?(([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?|INF)")
_MAX_RANGES = 64
_MAX_AMOUNT = 1e30
_UNKNOWN_ELEMENT_MESSAGE = "unknown JSDL 1.0 element"


def read_jsdl(data: bytes) -> Job:
    """Parse the XML document `data` into a job with one alternative. Raise JobError if `data` is invalid."""
    try:
        root = parse_request(data)
    except SourceError as error:
        raise JobError(error.line, error.message) from None
    root_name = _get_name(root)
    if root_name != "JobDefinition":
        message = f"the root element is {quote_excerpt(root_name)}; a JSDL job starts with JobDefinition"
        raise JobError(root.sourceline, message)
    if root.find("{*}JobDescription") is None:
        raise JobError(root.sourceline, "JobDefinition has no JobDescription")
    requests = list(islice(_read_container(root), MAX_REQUESTS + 1))
    if len(requests) > MAX_REQUESTS:
        raise JobError(root.sourceline, f"the job has more than {MAX_REQUESTS} requirements")
    return [[*requests, *_infer_slot_requests(requests)]]


def _read_container(container: Element) -> Iterator[ResourceRequest]:
    seen_names = set()
    for element in _iter_children(container):
        name = _get_name(element)
        if name in seen_names:
            raise JobError(element.sourceline, f"{name} is given twice")
        # Only these elements must be unique.
        if name in _AMOUNT_ELEMENTS or name == "ApplicationName":
            seen_names.add(name)

        if name in _CONTAINER_ELEMENTS:
            yield from _read_container(element)
        elif name in _AMOUNT_ELEMENTS:
            yield from _read_amount(element, _AMOUNT_ELEMENTS[name])
        elif name in _ELEMENT_READERS:
            yield from _ELEMENT_READERS[name](element)
        elif name in _UNSUPPORTED_ELEMENTS:
            yield make_unsupported_request(_format_label(element))
        elif name not in _IGNORED_ELEMENTS:
            suggestion = format_suggestion(name, (*_AMOUNT_ELEMENTS, *_ELEMENT_READERS, *_CONTAINER_ELEMENTS))
            yield make_unsupported_request(_format_label(element), _UNKNOWN_ELEMENT_MESSAGE + suggestion)


def _infer_slot_requests(requests: list[ResourceRequest]) -> Iterator[ResourceRequest]:
    """Yield the lower bounds that the counts of CPUs, of nodes and of CPUs per node in `requests` set on each other."""
    slot_count = max(get_min_amount(requests, ResourceType.SLOT_COUNT), 1)
    slots_per_node = max(get_min_amount(requests, ResourceType.SLOTS_PER_NODE), 1)
    min_node_count = max(get_min_amount(requests, ResourceType.NODE_COUNT), 1)
    max_node_count = max(get_max_amount(requests, ResourceType.NODE_COUNT), 1)

    implied_slot_count = slots_per_node * min_node_count
    if implied_slot_count > slot_count:
        label = f"{implied_slot_count:.15g} CPUs on all nodes together"
        yield ResourceRequest(ResourceType.SLOT_COUNT, RangeSet.from_bounds(implied_slot_count), label)

    implied_slots_per_node = slot_count / max_node_count
    if implied_slots_per_node > slots_per_node:
        label = f"{implied_slots_per_node:.15g} CPUs on a node"
        yield ResourceRequest(
            ResourceType.SLOTS_PER_NODE, RangeSet.from_bounds(implied_slots_per_node), label, is_inferred=True
        )


# Amounts


def _read_amount(element: Element, resource_type: ResourceType) -> Iterator[ResourceRequest]:
    """Yield the request of `element`, which contains either ranges or a plain number."""
    name = _get_name(element)
    range_elements = list(_iter_children(element))
    if len(range_elements) > _MAX_RANGES:
        raise JobError(element.sourceline, f"{name} has more than {_MAX_RANGES} ranges")
    if range_elements:
        intervals = [_parse_range(range_element, resource_type) for range_element in range_elements]
    elif _get_text(element):
        number = _parse_number(element)
        intervals = [(number, number)]
    else:
        # An empty SPMD count defers to Resources, and an empty range allows any amount.
        return

    if name in ("NumberOfProcesses", "ProcessesPerHost"):
        thread_count = _read_threads_per_process(element)
        intervals = [(low * thread_count, high * thread_count) for low, high in intervals]
    elif name == "ThreadsPerProcess":
        # This is only a lower bound, because a node may run several processes.
        intervals = [(low, math.inf) for low, _ in intervals]
    if not all(0 <= low < _MAX_AMOUNT for low, _ in intervals):
        raise JobError(element.sourceline, f"{name} must be 0 or more, and below {_MAX_AMOUNT:g}")

    description = " or ".join(map(_format_range, range_elements)) or _get_text(element)
    yield ResourceRequest(resource_type, RangeSet(tuple(intervals)), truncate_text(f"{name} {description}"))


def _read_threads_per_process(sibling: Element) -> float:
    """Return the value of the ThreadsPerProcess beside `sibling`, or 1 if it is absent, empty or lower."""
    element = sibling.find("../{*}ThreadsPerProcess")
    if element is None or not _get_text(element):
        return 1
    return max(_parse_number(element), 1)


def _parse_range(element: Element, resource_type: ResourceType) -> tuple[float, float]:
    """Return the inclusive bounds of the range `element`. A negative lower bound becomes 0."""
    match _get_name(element):
        case "Exact":
            number = _parse_number(element)
            epsilon = _parse_number(element, element.get("epsilon", "0"))
            low = number - epsilon
            high = number + epsilon
        case "LowerBoundedRange":
            low = _parse_bound(element, resource_type, is_lower=True)
            high = math.inf
        case "UpperBoundedRange":
            low = 0
            high = _parse_bound(element, resource_type, is_lower=False)
        case "Range":
            lower_element = element.find("{*}LowerBound")
            upper_element = element.find("{*}UpperBound")
            if lower_element is None or upper_element is None:
                raise JobError(element.sourceline, "Range needs a LowerBound and an UpperBound")
            low = _parse_bound(lower_element, resource_type, is_lower=True)
            high = _parse_bound(upper_element, resource_type, is_lower=False)
        case name:
            hint = "expected Exact, LowerBoundedRange, UpperBoundedRange or Range"
            raise JobError(element.sourceline, f"unknown range type {quote_excerpt(name)}; {hint}")
    low = max(low, 0)
    # Unlike `low > high`, this also rejects the NaN that results from INF minus INF.
    if not low <= high:
        raise JobError(element.sourceline, f"no amount lies in the range {truncate_text(_format_range(element))}")
    return low, high


def _parse_bound(element: Element, resource_type: ResourceType, *, is_lower: bool) -> float:
    """Return the bound in `element`. An exclusive bound is converted to the nearest inclusive one."""
    number = _parse_number(element)
    if not _is_exclusive_bound(element):
        return number
    if resource_type in _COUNT_TYPES and math.isfinite(number):
        # Counts multiply other amounts, so "more than 2" must become 3.
        return float(math.floor(number) + 1 if is_lower else math.ceil(number) - 1)
    return math.nextafter(number, math.inf if is_lower else -math.inf)


def _is_exclusive_bound(element: Element) -> bool:
    return _parse_boolean(element, element.get("exclusiveBound", "false"))


def _format_range(element: Element) -> str:
    """Describe the range or bound `element`, for example as `>= 2 and < 5`."""
    name = _get_name(element)
    if name == "Range":
        return " and ".join(map(_format_range, _iter_children(element)))
    if name.startswith("Lower"):
        operator = ">" if _is_exclusive_bound(element) else ">="
    elif name.startswith("Upper"):
        operator = "<" if _is_exclusive_bound(element) else "<="
    else:
        operator = "="
    return f"{operator} {_get_text(element)}"


# Other requests


def _read_application_name(element: Element) -> Iterator[ResourceRequest]:
    name = _get_text(element)
    if name:
        version = _get_text(element, "../{*}ApplicationVersion")
        label = truncate_text(f"Application {name} {version}".strip())
        yield ResourceRequest(ResourceType.APPLICATION, VersionedName(name, version or None), label)


def _read_runtime_environment(element: Element) -> Iterator[ResourceRequest]:
    """Read the RunTimeEnvironment `element`, which is an extension by ARC."""
    name = _get_text(element, "{*}Name")
    if not name:
        raise JobError(element.sourceline, f"{_get_name(element)} has no Name")
    label = _format_label(element)
    version_range = element.find("{*}Version/{*}*")
    if version_range is not None and _get_name(version_range) != "Exact":
        yield make_unsupported_request(label, "version ranges are supported only in xRSL")
    version = _get_text(element, "{*}Version") or _get_text(element, "{*}Version/{*}Exact")
    yield ResourceRequest(ResourceType.APPLICATION, VersionedName(name, version or None), label)


def _read_operating_system(element: Element) -> Iterator[ResourceRequest]:
    yield from _read_unknown_descendants(
        element, "OperatingSystemType", "OperatingSystemName", "OperatingSystemVersion"
    )
    name = (
        _get_text(element, ".//{*}OperatingSystemName")
        or _get_text(element, "{*}OperatingSystemType")
        or _get_text(element)
    )
    version = _get_text(element, "{*}OperatingSystemVersion")
    label = truncate_text(" ".join(word for word in ("OperatingSystem", name, version) if word))
    if name.lower() in ("other", "unknown", "not_applicable"):
        yield make_unsupported_request(label, "the element names no specific operating system")
    elif name or version:
        yield ResourceRequest(ResourceType.OPERATING_SYSTEM, VersionedName(name, version or None), label)


def _read_cpu_architecture(element: Element) -> Iterator[ResourceRequest]:
    yield from _read_unknown_descendants(element, "CPUArchitectureName")
    name = _get_text(element, "{*}CPUArchitectureName") or _get_text(element)
    if name.lower() in ("other", ""):
        yield make_unsupported_request(_format_label(element), "the element names no specific architecture")
    else:
        yield ResourceRequest(ResourceType.PLATFORM, name, _format_label(element))


def _read_unknown_descendants(element: Element, *known_names: str) -> Iterator[ResourceRequest]:
    """Yield an unsupported request for each descendant of `element` other than `known_names` and Description."""
    for descendant in element.iterdescendants(etree.Element):
        if _get_name(descendant) not in (*known_names, "Description"):
            yield make_unsupported_request(_format_label(descendant), _UNKNOWN_ELEMENT_MESSAGE)


def _read_candidate_hosts(element: Element) -> Iterator[ResourceRequest]:
    addresses = map(_get_text, _iter_children(element))
    hosts = frozenset(parse_host(address) for address in addresses if address)
    if not hosts:
        raise JobError(element.sourceline, "CandidateHosts has no HostName")
    yield ResourceRequest(ResourceType.HOSTS, hosts, _format_label(element))


def _read_exclusive_execution(element: Element) -> Iterator[ResourceRequest]:
    if _parse_boolean(element, _get_text(element)):
        yield make_unsupported_request(_format_label(element))


def _read_spmd_variation(element: Element) -> Iterator[ResourceRequest]:
    # The value is a URI whose last segment names the library.
    name = _get_text(element).rstrip("/").rpartition("/")[2]
    if name:
        yield ResourceRequest(ResourceType.PARALLEL_LIBRARY, name, truncate_text(f"SPMDVariation {name}"))


def _read_file_system(element: Element) -> Iterator[ResourceRequest]:
    name = truncate_text(element.get("name", ""))
    is_working_area = name.upper() in ("SCRATCH", "TMP") or _get_text(element, "{*}FileSystemType") == "temporary"
    is_on_every_node = is_working_area or name.upper() in ("HOME", "ROOT")
    children = [child for child in _iter_children(element) if _get_name(child) not in ("Description", "FileSystemType")]
    if not (children or is_on_every_node):
        yield make_unsupported_request(f"FileSystem {name}", "the element has no MountPoint or MountSource")
    for child in children:
        label = truncate_text(f"FileSystem {name} {_format_label(child)}")
        match _get_name(child):
            case "DiskSpace" if is_working_area:
                for request in _read_amount(child, ResourceType.DISK):
                    yield request._replace(label=label)
            case "MountPoint" if _get_text(child) and not is_on_every_node:
                yield ResourceRequest(ResourceType.MOUNT_POINT, _get_text(child), label)
            case "MountSource" if _get_text(child) and not is_on_every_node:
                # Reduce HOST:/PATH to HOST, but keep a URL.
                storage = re.sub(r":/(?!/).*", "", _get_text(child))
                yield ResourceRequest(ResourceType.CLOSE_STORAGE, storage, label)
            case _:
                yield make_unsupported_request(label)


_ELEMENT_READERS = frozendict(
    {
        "ApplicationName": _read_application_name,
        "RunTimeEnvironment": _read_runtime_environment,
        "RuntimeEnvironment": _read_runtime_environment,
        "OperatingSystem": _read_operating_system,
        "CPUArchitecture": _read_cpu_architecture,
        "CandidateHosts": _read_candidate_hosts,
        "ExclusiveExecution": _read_exclusive_execution,
        "SPMDVariation": _read_spmd_variation,
        "FileSystem": _read_file_system,
    }
)


# Element access


def _get_name(element: Element) -> str:
    return etree.QName(element).localname


def _iter_children(element: Element) -> Iterator[Element]:
    """Iterate over the child elements of `element`, without comments and processing instructions."""
    return element.iterchildren(etree.Element)


def _get_text(element: Element, path: str = ".") -> str:
    """Return the stripped text at `path` from `element`, or "" if there is no such element."""
    target = element.find(path)
    if target is None:
        return ""
    text = (target.text or "").strip()
    if len(text) > MAX_VALUE_LENGTH:
        raise JobError(target.sourceline, f"{_get_name(target)} is longer than {MAX_VALUE_LENGTH} characters")
    return text


def _format_label(element: Element) -> str:
    """Return the name of `element` followed by all text inside it, on one line."""
    words = " ".join(element.itertext())[:MAX_VALUE_LENGTH].split()
    return truncate_text(" ".join([_get_name(element), *words]))


def _parse_number(element: Element, attribute_value: str | None = None) -> float:
    """Parse `attribute_value`, or by default the text of `element`, as an xsd:double."""
    text = _get_text(element) if attribute_value is None else attribute_value.strip()
    if not _XSD_DOUBLE.fullmatch(text):
        hint = "expected a number of 0 or more with no unit; JSDL counts in bytes, seconds and hertz"
        raise JobError(element.sourceline, f"invalid value {quote_excerpt(text)} in {_get_name(element)}; {hint}")
    return float(text)


def _parse_boolean(element: Element, text: str) -> bool:
    """Parse `text`, which is the content or an attribute value of `element`, as an xsd:boolean in any letter case."""
    word = text.strip().lower()
    if word not in ("true", "false", "1", "0"):
        message = f"invalid value {quote_excerpt(text)} in {_get_name(element)}; expected true or false"
        raise JobError(element.sourceline, message)
    return word in ("true", "1")
