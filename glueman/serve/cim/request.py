"""Parses the envelope of a CIM-XML request, and validates it against the CIM extension headers."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from glueman.formats.xml.parsing import NotWellFormedError, parse_request
from glueman.model.errors import SourceError, quote_excerpt
from glueman.serve.cim.errors import CimRequestError


class Request(NamedTuple):
    message_id: str
    method: str
    is_intrinsic: bool
    """True for an operation that DSP0200 defines, and false for a method of a class."""
    namespace: str
    parameters: list[etree._Element]
    """The IPARAMVALUE elements."""


def read_request(headers: Mapping[str, str], body: bytes) -> Request:
    """Parse `body`, or raise CimRequestError. `headers` must be a case-insensitive mapping."""
    if headers.get("CIMOperation", "").lower() != "methodcall":
        raise CimRequestError("unsupported-operation", "expected the header CIMOperation: MethodCall")
    header_version = headers.get("CIMProtocolVersion")
    if header_version is not None:
        _check_version("protocol", header_version, "1.")

    root = _parse_document(body)
    message = _require_first_child(root, "MESSAGE")
    protocol_version = _require_attribute(message, "PROTOCOLVERSION")
    _check_version("cim", _require_attribute(root, "CIMVERSION"), "2.")
    _check_version("dtd", _require_attribute(root, "DTDVERSION"), "2.")
    _check_version("protocol", protocol_version, "1.")
    if header_version not in (None, protocol_version):
        raise CimRequestError(
            "unsupported-protocol-version", "the header CIMProtocolVersion differs from PROTOCOLVERSION"
        )

    request_element = _require_first_child(message, "SIMPLEREQ", "MULTIREQ")
    if request_element.tag == "MULTIREQ" or "CIMBatch" in headers:
        raise CimRequestError(
            "multiple-requests-unsupported", "batches are not supported; send one operation in each request", 501
        )
    request = _parse_simple_request(_require_attribute(message, "ID"), request_element)
    _check_headers(headers, request)
    return request


def _parse_document(body: bytes) -> etree._Element:
    try:
        root = parse_request(body)
    except SourceError as error:
        reason = "request-not-well-formed" if isinstance(error, NotWellFormedError) else "request-not-valid"
        raise CimRequestError(reason, f"line {error.line or 1} of the request: {error.message[:300]}") from None
    if root.tag != "CIM":
        raise _create_not_valid_error(f"the root element is {quote_excerpt(root.tag)}; expected CIM")
    return root


def _parse_simple_request(message_id: str, request_element: etree._Element) -> Request:
    calls = [child for child in request_element if child.tag != "CORRELATOR"]
    if len(calls) != 1 or calls[0].tag not in ("IMETHODCALL", "METHODCALL"):
        raise _create_not_valid_error("SIMPLEREQ must contain one IMETHODCALL or METHODCALL")
    call = calls[0]
    is_intrinsic = call.tag == "IMETHODCALL"

    target = call if is_intrinsic else _require_first_child(call, "LOCALCLASSPATH", "LOCALINSTANCEPATH")
    namespace_path = _require_first_child(target, "LOCALNAMESPACEPATH")
    namespace = "/".join([_require_attribute(segment, "NAME") for segment in namespace_path])

    parameters = call[1:] if is_intrinsic else []
    for parameter in parameters:
        if parameter.tag != "IPARAMVALUE" or parameter.get("NAME") is None:
            raise _create_not_valid_error("each parameter must be an IPARAMVALUE with a NAME")
    return Request(message_id, _require_attribute(call, "NAME"), is_intrinsic, namespace.strip("/"), parameters)


def _check_headers(headers: Mapping[str, str], request: Request) -> None:
    """Raise CimRequestError unless CIMMethod and CIMObject in `headers` match `request`."""
    if unquote(headers.get("CIMMethod", "")).lower() != request.method.lower():
        raise CimRequestError(
            "header-mismatch", f"the header CIMMethod must be {quote_excerpt(request.method)}, as in the body"
        )
    namespace = unquote(headers.get("CIMObject", ""))
    if not request.is_intrinsic:
        # A colon and the name of a class or instance follow the namespace.
        namespace = namespace.partition(":")[0]
    if namespace.strip("/").lower() != request.namespace.lower():
        raise CimRequestError(
            "header-mismatch", f"the header CIMObject must name {quote_excerpt(request.namespace)}, as in the body"
        )


def _check_version(kind: str, version: str, required_prefix: str) -> None:
    if not version.startswith(required_prefix):
        description = f"unsupported {kind} version {quote_excerpt(version)}; expected {required_prefix}x"
        raise CimRequestError(f"unsupported-{kind}-version", description, 501)


def _require_first_child(element: etree._Element, *allowed_tags: str) -> etree._Element:
    child = element[0] if len(element) else None
    if child is None or child.tag not in allowed_tags:
        raise _create_not_valid_error(f"{element.tag!s} must start with {' or '.join(allowed_tags)}")
    return child


def _require_attribute(element: etree._Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise _create_not_valid_error(f"the element {quote_excerpt(element.tag)} has no {name} attribute")
    return value


def _create_not_valid_error(description: str) -> CimRequestError:
    return CimRequestError("request-not-valid", description)
