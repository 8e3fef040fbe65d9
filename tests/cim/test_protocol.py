"""The wire protocol: HTTP headers, invalid requests, and the validity of responses against the DTD."""

from contextlib import closing
from http.client import HTTPConnection

import pytest
from lxml import etree

from tests.cim.support import (
    CONFIG,
    build_cim_headers,
    build_envelope,
    build_parameter,
    build_path,
    create_connection,
    raises_cim_error,
)
from tests.support.data import SERVICE
from tests.support.system import require_shared

METHOD = "EnumerateClassNames"
VALID_BODY = build_envelope(METHOD)
SHARE_NAME_PARAMETER = build_parameter(
    "InstanceName", '<INSTANCENAME CLASSNAME="GLUE2_Share"><KEYVALUE>urn:ce/share</KEYVALUE></INSTANCENAME>'
)
# Each entity expands to ten copies of the previous one.
NESTED_ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))


def post_request(server, body, method=METHOD, **header_overrides):
    """POST `body` with the CIM headers for `method`. An override of None removes that header."""
    headers = build_cim_headers(method) | header_overrides
    headers = {name: value for name, value in headers.items() if value is not None}
    return server.request("POST", "/cimom", body.encode(), headers)


def call_method(server, method, parameters):
    """Return the parsed response to `method`, given the XML of its `parameters`."""
    return etree.fromstring(post_request(server, build_envelope(method, parameters), method).body)


def build_body_with_doctype(declarations, text):
    body = VALID_BODY.replace("<CIM ", f"<!DOCTYPE CIM [{declarations}]><CIM ")
    return body.replace("</CIM>", f"{text}</CIM>")


def test_response_has_cim_headers_and_echoes_message_id(server):
    response = post_request(server, VALID_BODY.replace('ID="1"', 'ID="&quot;&lt;&#10;é"'))
    assert response.headers["CIMOperation"] == "MethodResponse"
    assert response.headers["Content-Type"] == 'application/xml; charset="utf-8"'
    assert etree.fromstring(response.body)[0].get("ID") == '"<\né'
    assert post_request(server, VALID_BODY, Accept="text/xml").headers["Content-Type"].startswith("text/xml")
    assert post_request(server, VALID_BODY, Accept="text/html").status == 406


@pytest.mark.parametrize("is_reused", [False, True], ids=["new connection", "reused connection"])
def test_m_post_returns_501_so_that_clients_fall_back_to_post(server, is_reused):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        if is_reused:
            connection.request("POST", "/cimom", VALID_BODY, build_cim_headers(METHOD))
            connection.getresponse().read()
        # No body, because the server may respond and close the connection before one is sent.
        connection.request("M-POST", "/cimom", headers={"Man": "http://www.dmtf.org/cim/mapping/http/v1.0;ns=73"})
        response = connection.getresponse()
    assert response.status == 501
    # SBLIM's Java client treats either header as a rejection of the operation itself.
    assert "CIMError" not in response.headers
    assert "CIMProtocolVersion" not in response.headers


def test_malformed_http_method_returns_400(server):
    assert server.request("<CIM>", "/cimom").status == 400


# The values are: body, header overrides, expected HTTP status, expected CIMError header.
INVALID_REQUESTS = {
    "missing CIMOperation": (VALID_BODY, {"CIMOperation": None}, 400, "unsupported-operation"),
    "missing CIMMethod": (VALID_BODY, {"CIMMethod": None}, 400, "header-mismatch"),
    "method mismatch": (VALID_BODY, {"CIMMethod": "GetClass"}, 400, "header-mismatch"),
    "namespace mismatch": (VALID_BODY, {"CIMObject": "interop"}, 400, "header-mismatch"),
    "protocol 2.0": (VALID_BODY, {"CIMProtocolVersion": "2.0"}, 501, "unsupported-protocol-version"),
    "protocol mismatch": (VALID_BODY, {"CIMProtocolVersion": "1.1"}, 400, "unsupported-protocol-version"),
    "CIM 1.0": (VALID_BODY.replace('CIMVERSION="2.0"', 'CIMVERSION="1.0"'), {}, 501, "unsupported-cim-version"),
    "DTD 1.0": (VALID_BODY.replace('DTDVERSION="2.0"', 'DTDVERSION="1.0"'), {}, 501, "unsupported-dtd-version"),
    "batch": (VALID_BODY.replace("SIMPLEREQ", "MULTIREQ"), {}, 501, "multiple-requests-unsupported"),
    "empty": ("", {}, 400, "request-not-well-formed"),
    "truncated": (VALID_BODY[:-9], {}, 400, "request-not-well-formed"),
    "wrong root element": ("<html/>", {}, 400, "request-not-valid"),
    "missing message ID": (VALID_BODY.replace(' ID="1"', ""), {}, 400, "request-not-valid"),
    "value outside IPARAMVALUE": (build_envelope(METHOD, "<VALUE/>"), {}, 400, "request-not-valid"),
    "entity declaration": (build_body_with_doctype('<!ENTITY e "x">', "&e;"), {}, 400, "request-not-valid"),
    "60 nested elements": (
        build_envelope(METHOD, build_parameter("ClassName", "<a>" * 60 + "</a>" * 60)),
        {},
        400,
        "request-not-valid",
    ),
    "9000 nested elements": (build_envelope(METHOD, "<a>" * 9000 + "</a>" * 9000), {}, 400, "request-not-valid"),
    "too many tags": (
        build_envelope(METHOD, build_parameter("ClassName", "<a/>" * 100_000)),
        {},
        400,
        "request-not-valid",
    ),
}


@pytest.mark.parametrize("case", INVALID_REQUESTS)
def test_invalid_request_returns_http_error_with_cim_error_header(server, case):
    body, header_overrides, expected_status, expected_reason = INVALID_REQUESTS[case]
    response = post_request(server, body, **header_overrides)
    assert response.status == expected_status
    assert response.headers["CIMError"] == expected_reason


def test_xml_entities_are_neither_expanded_nor_fetched(server, tmp_path):
    path = tmp_path / "file"
    path.write_text("confidential")
    external_entity_body = build_body_with_doctype(f'<!ENTITY e SYSTEM "{path.as_uri()}">', "&e;")
    nested_entities_body = build_body_with_doctype(f'<!ENTITY e0 "confidential">{NESTED_ENTITIES}', "&e9;")
    for body in (external_entity_body, nested_entities_body):
        response = post_request(server, body)
        assert response.status == 400
        assert "confidential" not in response.text


def test_oversized_request_is_rejected_before_body_is_read(server):
    assert post_request(server, "", **{"Content-Length": str(2**24 + 1)}).status == 413


@pytest.mark.parametrize(
    "parameters",
    [
        pytest.param("", id="missing"),
        pytest.param(SHARE_NAME_PARAMETER * 2, id="duplicate"),
        pytest.param(SHARE_NAME_PARAMETER + build_parameter("Colour", "<VALUE>red</VALUE>"), id="unknown"),
        pytest.param(
            SHARE_NAME_PARAMETER + build_parameter("IncludeClassOrigin", "<VALUE>perhaps</VALUE>"), id="not a boolean"
        ),
        pytest.param(SHARE_NAME_PARAMETER + build_parameter("PropertyList", "<VALUE>ID</VALUE>"), id="not an array"),
        pytest.param(SHARE_NAME_PARAMETER.replace("KEYVALUE", "KEYBINDING"), id="key without value"),
    ],
)
def test_get_instance_rejects_invalid_parameters(server, parameters):
    assert call_method(server, "GetInstance", parameters).xpath("//ERROR/@CODE") == ["4"]


@pytest.mark.parametrize(
    ("name", "expected_values", "expected_error_codes"),
    [("freeslots", ["120"], []), ("Tag", ["gpu", "eu"], []), ("Validity", [], []), ("X", [], ["12"])],
)
def test_get_property_returns_values_or_error(server, name, expected_values, expected_error_codes):
    parameters = SHARE_NAME_PARAMETER + build_parameter("PropertyName", f"<VALUE>{name}</VALUE>")
    response = call_method(server, "GetProperty", parameters)
    assert response.xpath("//VALUE/text()") == expected_values
    assert response.xpath("//ERROR/@CODE") == expected_error_codes


@pytest.mark.parametrize("method", ["Associators", "AssociatorNames", "References", "ReferenceNames"])
def test_instance_name_without_keys_is_treated_as_class_name(server, method):
    def get_result_class_names(object_name):
        response = call_method(server, method, build_parameter("ObjectName", object_name))
        return response.xpath("//CLASSPATH/CLASSNAME/@NAME")

    expected = get_result_class_names('<CLASSNAME NAME="GLUE2_Share"/>')
    assert expected
    assert get_result_class_names('<INSTANCENAME CLASSNAME="GLUE2_Share"/>') == expected


def test_enumeration_count_returns_remaining_instances(server, client):
    context = client.OpenEnumerateInstancePaths("GLUE2_Share", MaxObjectCount=1).context
    token, _ = context
    response = call_method(server, "EnumerationCount", build_parameter("EnumerationContext", f"<VALUE>{token}</VALUE>"))
    assert response.xpath("//IRETURNVALUE/VALUE/text()") == ["2"]
    client.CloseEnumeration(context)


def test_get_instance_streams_large_instance(site):
    values = [f"{index}{'x' * 50_000}" for index in range(9)]
    site.write("site.ini", SERVICE + "".join(f"OtherInfo = {value}\n" for value in values))
    site.configure(CONFIG)
    domain_name_parameter = SHARE_NAME_PARAMETER.replace("Share", "Domain").replace("urn:ce/share", "SITE")
    with site.serve() as server, create_connection(server) as client:
        assert client.GetInstance(build_path("AdminDomain", "SITE"))["OtherInfo"] == values
        response = post_request(server, build_envelope("GetInstance", domain_name_parameter), "GetInstance")
        assert response.headers["Transfer-Encoding"] == "chunked"


def test_responses_are_valid_against_dtd(full_client):
    client = full_client
    dtd = etree.DTD(require_shared("standards/cim/DSP0203_2.4.0.dtd"))

    def validate_last_response():
        assert dtd.validate(etree.fromstring(client.last_raw_reply)), dtd.error_log

    def call_and_validate(operation, *args, **kwargs):
        result = operation(*args, **kwargs)
        validate_last_response()
        return result

    share_path = build_path("ComputingShare", "urn:ComputingShare/1")
    call_and_validate(client.EnumerateClasses, DeepInheritance=True, IncludeClassOrigin=True)
    call_and_validate(client.GetClass, "GLUE2_Service", LocalOnly=False)
    call_and_validate(client.EnumerateClassNames)
    call_and_validate(client.EnumerateQualifiers)
    call_and_validate(client.GetInstance, share_path, IncludeClassOrigin=True)
    for class_name in ("GLUE2_Entity", "GLUE2_Entity_Extension"):
        call_and_validate(client.EnumerateInstances, class_name)
        call_and_validate(client.EnumerateInstanceNames, class_name)
    for operation in (client.Associators, client.AssociatorNames, client.References, client.ReferenceNames):
        call_and_validate(operation, share_path)
        call_and_validate(operation, share_path.classname)
    call_and_validate(client.ExecQuery, "WQL", "SELECT * FROM GLUE2_Share")

    batch = call_and_validate(client.OpenReferenceInstances, share_path, MaxObjectCount=1)
    call_and_validate(client.PullInstancesWithPath, batch.context, 99)
    batch = call_and_validate(client.OpenAssociatorInstancePaths, share_path, MaxObjectCount=1)
    call_and_validate(client.CloseEnumeration, batch.context)
    call_and_validate(
        client.OpenQueryInstances, "WQL", "SELECT ID FROM GLUE2_Share", ReturnQueryResultClass=True, MaxObjectCount=9
    )

    with raises_cim_error("NOT_FOUND"):
        client.GetInstance(build_path("Share", '"<&>'))
    validate_last_response()
    with raises_cim_error("NOT_SUPPORTED"):
        client.InvokeMethod("Drain", share_path)
    validate_last_response()
