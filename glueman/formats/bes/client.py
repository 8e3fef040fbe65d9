"""The client side of GetFactoryAttributesDocument: builds the request, and converts plain BES attributes to GLUE."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lxml import etree

from glueman.formats.bes.namespaces import ATTRIBUTES_TAG, BES_NS, JSDL_NS, SOAP_NS, bes, soap, wsa
from glueman.formats.bes.soap import CONTENT_TYPE
from glueman.formats.items import Item, make_note_item, parse_named_item
from glueman.formats.jsdl_names import get_glue_platform, get_os_family
from glueman.formats.reading import SourceDataBuilder
from glueman.formats.xml.names import is_glue_namespace, split_tag
from glueman.formats.xml.parsing import parse_xml
from glueman.formats.xml.stream import XmlStream
from glueman.model.classes import CLASSES
from glueman.model.errors import SourceError
from glueman.model.values import PLACEHOLDER_LINK_ID

_ACTION = f"{BES_NS}/BESFactoryPortType/GetFactoryAttributesDocument"
_MAX_FAULT_BYTES = 2**16
_JOB_EXECUTION = "executionmanagement.jobexecution"

_ASSUMED_VALUES: Mapping[str, Mapping[str, str]] = frozendict(
    {
        "ComputingService": {"QualityLevel": "production"},
        "ComputingEndpoint": {"QualityLevel": "production"},
        "ComputingManager": {"ProductName": PLACEHOLDER_LINK_ID},
        "ExecutionEnvironment": {
            "Platform": PLACEHOLDER_LINK_ID,
            "OSFamily": PLACEHOLDER_LINK_ID,
            "MainMemorySize": "999999999999999999",
            "ConnectivityIn": "undefined",
            "ConnectivityOut": "undefined",
        },
    }
)
"""Defaults for the attributes that GLUE requires and BES may omit: the standard placeholder, where there is one."""

_NUMERIC_ATTRIBUTES = frozendict(
    {
        "LogicalCPUs": ("CPUCount", 1),
        "CPUClockSpeed": ("CPUSpeed", 10**6),
        "MainMemorySize": ("PhysicalMemory", 10**6),
        "VirtualMemorySize": ("VirtualMemory", 10**6),
    }
)
"""For each GLUE attribute: the BES element, and the divisor that converts its unit."""

type _NodeType = tuple[tuple[str, str], ...]
"""The GLUE attributes of a node as (name, value) pairs."""


def build_attributes_request(url: str) -> tuple[dict[str, str], bytes]:
    """Return the HTTP headers and body of a request to `url`.

    The request has no MessageID, so the response changes only when the attributes do.
    """
    headers = {"Content-Type": CONTENT_TYPE, "SOAPAction": f'"{_ACTION}"', "Accept": "text/xml"}
    envelope = soap.Envelope(
        soap.Header(wsa.Action(_ACTION), wsa.To(url)),
        soap.Body(bes.GetFactoryAttributesDocument()),
    )
    return headers, etree.tostring(envelope)


def extract_fault(body: bytes) -> bytes:
    """Return the faultstring if the response `body` is a SOAP fault, and otherwise `body` itself."""
    try:
        root = parse_xml(body[:_MAX_FAULT_BYTES], "")
    except SourceError:
        return body
    reason = root.findtext(f".//{{{SOAP_NS}}}Fault/faultstring")
    return reason.encode() if reason else body


def parse_plain_attributes(body: bytes, source: str) -> etree._Element | None:
    """Return the attributes document in the response `body`, or None if `body` embeds GLUE.

    Raise SourceError if `body` contains neither.
    """
    stream = XmlStream(body, source)
    for element in stream.iter_elements():
        namespace, _ = split_tag(element.tag)
        if is_glue_namespace(namespace):
            return None
    stream.close()
    document: etree._Element | None = next(stream.root.iter(ATTRIBUTES_TAG), None)
    if document is None:
        raise SourceError("unreadable", source, "the response contains no FactoryResourceAttributesDocument")
    return document


def read_attributes(document: etree._Element, url: str, builder: SourceDataBuilder) -> None:
    """Add `document` to `builder` as a service with one endpoint, one manager and one share.

    Each type of node becomes an execution environment. All IDs start with `url`.
    """
    line = document.sourceline
    endpoint_id = f"{url}#endpoint"
    manager_id = f"{url}#manager"
    job_count = _find_text(document, "bes:TotalNumberOfActivities")
    is_accepting_jobs = _find_text(document, "bes:IsAcceptingNewActivities") in ("true", "1")
    serving_state = "production" if is_accepting_jobs else "draining"
    cluster = document.find(f"{{{BES_NS}}}BasicResourceAttributesDocument")
    cluster_values = {} if cluster is None else _read_resource(cluster)

    service = {
        "ID": url,
        "Name": _find_text(document, "bes:CommonName"),
        "OtherInfo": _find_text(document, "bes:LongDescription"),
        "Type": "org.ogf.bes",
        "Capability": _JOB_EXECUTION,
        "TotalJobs": job_count,
    }
    _add_entity(builder, "ComputingService", service, line)

    endpoint = {
        "ID": endpoint_id,
        "URL": url,
        "InterfaceName": "org.ogf.bes",
        "Technology": "webservice",
        "Capability": _JOB_EXECUTION,
        "HealthState": "ok",
        "ServingState": serving_state,
        "ServiceID": url,
    }
    _add_entity(builder, "ComputingEndpoint", endpoint, line)

    manager = {
        "ID": manager_id,
        "ProductName": _find_text(document, "bes:LocalResourceManagerType"),
        "TotalLogicalCPUs": cluster_values.get("LogicalCPUs"),
        "ServiceID": url,
    }
    _add_entity(builder, "ComputingManager", manager, line)

    environment_ids = []
    for number, (node_type, node_count) in enumerate(_count_node_types(document, cluster_values).items(), 1):
        environment_id = f"{url}#nodes-{number}"
        environment = {"ID": environment_id, **dict(node_type), "TotalInstances": node_count, "ManagerID": manager_id}
        _add_entity(builder, "ExecutionEnvironment", environment, line)
        environment_ids.append(environment_id)

    share = {
        "ID": f"{url}#share",
        "ServingState": serving_state,
        "TotalJobs": job_count,
        "ServiceID": url,
        "EndpointID": endpoint_id,
        "ResourceID": environment_ids,
    }
    _add_entity(builder, "ComputingShare", share, line)


def _add_entity(builder: SourceDataBuilder, class_name: str, fields: Mapping[str, object], line: Any) -> None:
    """Add an instance of `class_name` to `builder`. A value in `fields` is a scalar, a list, or None if unknown."""
    cls = CLASSES[class_name]
    fields = dict(fields)
    items: list[Item] = []
    for name, default in _ASSUMED_VALUES.get(class_name, {}).items():
        if fields.get(name) is None:
            fields[name] = default
            if default != "undefined":
                items.append(make_note_item("assumed-value", f"BES gives no {name}, so {default} is assumed", name))
    for name, value in fields.items():
        if isinstance(value, list):
            items.extend(parse_named_item(cls, name, element) for element in value)
        elif value is not None:
            items.append(parse_named_item(cls, name, str(value)))
    builder.add(cls, items, line, [line] * len(items))


def _count_node_types(document: etree._Element, cluster_values: Mapping[str, str]) -> Mapping[_NodeType, int | None]:
    """Count the nodes of each type in `document`. If it lists none, derive one type, uncounted, from the cluster."""
    node_counts = Counter[_NodeType]()
    for node in document.iterfind(f"{{{BES_NS}}}ContainedResource"):
        node_type = tuple(_read_resource(node).items())
        if node_type:
            node_counts[node_type] += 1
    if node_counts:
        return node_counts
    # The numbers in `cluster_values` may be totals, which say nothing about a single node.
    node_type = tuple((name, value) for name, value in cluster_values.items() if name not in _NUMERIC_ATTRIBUTES)
    return {node_type: None} if node_type else {}


def _read_resource(resource: etree._Element) -> dict[str, str]:
    """Convert `resource`, a BasicResourceAttributesDocumentType, to the attributes of an ExecutionEnvironment."""
    architecture = _find_text(resource, "bes:CPUArchitecture/jsdl:CPUArchitectureName")
    os_name = _find_text(resource, "bes:OperatingSystem/jsdl:OperatingSystemType/jsdl:OperatingSystemName")
    values = {
        "Platform": get_glue_platform(architecture),
        "OSFamily": get_os_family(os_name),
        "OSVersion": _find_text(resource, "bes:OperatingSystem/jsdl:OperatingSystemVersion"),
    }
    for name, (tag, divisor) in _NUMERIC_ATTRIBUTES.items():
        text = _find_text(resource, f"bes:{tag}")
        if text:
            # Text that is not a number is passed on unchanged, so that the builder reports it as a bad value.
            with suppress(ValueError, OverflowError):
                text = str(math.floor(float(text) / divisor))
            values[name] = text
    return {name: value for name, value in values.items() if value}


def _find_text(element: etree._Element, path: str) -> str | None:
    """Return the stripped text at `path` below `element`, or None if it is missing or empty."""
    return element.findtext(path, "", {"bes": BES_NS, "jsdl": JSDL_NS}).strip() or None
