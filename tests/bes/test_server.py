"""POST /bes on a running server, with a zeep client for the official WSDL and with raw requests."""

import pytest
import zeep
from lxml import etree

from glueman.model.limits import MAX_REQUEST_BYTES
from tests.bes.data import build_endpoint, build_environment, build_manager, build_section, build_service, build_share
from tests.bes.schemas import BES_NS, SOAP_NS, WSA_NS, create_zeep_client, validate_document
from tests.support.data import PRIVATE, dump_contents, make_snapshot
from tests.support.sites import Site
from tests.support.system import run_glueman

SITE_INI = (
    build_section("AdminDomain", "SITE")
    + build_service(Name="Łódź <CE>", TotalJobs=12)
    + build_endpoint()
    + build_manager()
    + build_environment(LogicalCPUs=8, TotalInstances=3)
    + build_environment("urn:ce/big", LogicalCPUs=64, TotalInstances=1)
    + build_share(FreeSlots=5)
    + build_share("urn:ce/free", FreeSlots=50)
    + build_section("MappingPolicy", "urn:ce/policy", Scheme="basic", Rule="vo:atlas", ShareID="urn:ce/share")
    + PRIVATE
)
CONFIG = '[providers.static]\nfile = "site.ini"\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("bes"))
    site.configure(CONFIG)
    site.write("site.ini", SITE_INI)
    with site.serve() as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    return create_zeep_client(f"{server.url}/bes")


def build_query(class_name, *conditions):
    element = etree.Element("{urn:glueman:bes:1}Query", {"class": class_name})
    for condition in conditions:
        etree.SubElement(element, "{urn:glueman:bes:1}Where").text = condition
    return element


def build_message(content="", header="", operation="GetFactoryAttributesDocument"):
    """Return a SOAP message whose `operation` element contains `content`, which is XML text or an element."""
    if not isinstance(content, str):
        content = etree.tostring(content, encoding="unicode")
    body = f'<s:Body><b:{operation} xmlns:b="{BES_NS}">{content}</b:{operation}></s:Body>'
    return f'<s:Envelope xmlns:s="{SOAP_NS}" xmlns:a="{WSA_NS}"><s:Header>{header}</s:Header>{body}</s:Envelope>'


def post_message(server, message, **headers):
    body = message.encode() if isinstance(message, str) else message
    response = server.request("POST", "/bes", body, {"Content-Type": "text/xml"} | headers)
    assert response.headers["Content-Type"] == "text/xml; charset=utf-8"
    return response


def fetch_attributes(client, *queries):
    return client.GetFactoryAttributesDocument(_value_1=list(queries)).FactoryResourceAttributesDocument


def get_glue_ids(document):
    """Return the IDs of the GLUE entities that are embedded in zeep's attributes `document`."""
    [glue] = document._value_1
    return [element.text for element in glue.iterfind("*/{*}ID")]


def parse_fault(response):
    return validate_document(response.body).find("{*}Body/{*}Fault")


def test_zeep_client_reads_typed_attributes_and_glue(client):
    document = fetch_attributes(client)
    assert document.IsAcceptingNewActivities is True
    assert document.CommonName == "Łódź <CE>"
    assert document.TotalNumberOfActivities == 12
    assert document.ActivityReference == []
    assert document.BasicResourceAttributesDocument.CPUCount == 88
    resources = [(node.ResourceName, node.CPUCount, node.PhysicalMemory) for node in document.ContainedResource]
    assert resources == [("urn:ce/big", 64, 16e9), ("urn:ce/nodes", 8, 16e9)]
    assert document.LocalResourceManagerType == "urn:glueman:lrms:slurm"
    assert {"SITE", "urn:ce", "urn:ce/free"} < set(get_glue_ids(document))


@pytest.mark.parametrize(
    ("queries", "expected_ids"),
    [
        ([("ComputingShare", "FreeSlots>=10")], ["urn:ce/free"]),
        ([("share", "FreeSlots<10", "MappingPolicy.Rule=vo:atlas")], ["urn:ce/share"]),
        (
            [("Endpoint",), ("ComputingShare", "ID=*free"), ("Share", "FreeSlots=50")],
            ["urn:ce/endpoint", "urn:ce/free"],
        ),
        ([("ComputingShare", "FreeSlots>50")], []),
        ([("ComputingActivity",)], []),
        ([("ComputingShare", "ComputingActivity.Owner=*"), ("Share", "ActivityID=*"), ("UserDomain", "Member=*")], []),
    ],
)
def test_queries_select_matching_entities(client, queries, expected_ids):
    document = fetch_attributes(client, *(build_query(*query) for query in queries))
    assert get_glue_ids(document) == expected_ids
    assert document.ContainedResource == []


def test_query_filters_resources_but_not_totals(client):
    document = fetch_attributes(client, build_query("ExecutionEnvironment", "LogicalCPUs>8"))
    assert get_glue_ids(document) == ["urn:ce/big"]
    assert [node.ResourceName for node in document.ContainedResource] == ["urn:ce/big"]
    assert document.TotalNumberOfContainedResources == 2
    assert document.TotalNumberOfActivities == 12


@pytest.mark.parametrize(
    "content",
    [build_query("Entity"), build_query("Share"), build_query("DataStore"), '<x xmlns="urn:other"/>'],
    ids=["all entities", "shares", "no match", "unknown extension"],
)
def test_response_is_valid_and_omits_private_data(server, content):
    response = post_message(server, build_message(content))
    validate_document(response.body)
    assert response.status == 200
    assert "secret" not in response.text


def test_render_command_reads_response(server):
    response = post_message(server, build_message())
    rendered_ini = run_glueman("render", "-", "-f", "ini", input=response.text).stdout
    served_ini = server.get("/glue2?format=ini").body
    assert dump_contents(make_snapshot(rendered_ini)) == dump_contents(make_snapshot(served_ini))


def test_public_activities_setting_lists_jobs(site):
    site.configure("public_activities = true\n" + CONFIG)
    site.write("site.ini", SITE_INI.replace("TotalJobs = 12", ""))
    with site.serve() as server:
        document = fetch_attributes(create_zeep_client(f"{server.url}/bes"))
    assert [reference.Address._value_1 for reference in document.ActivityReference] == ["urn:ce/secret-job"]
    assert "urn:ce/secret-job" in get_glue_ids(document)
    assert document.TotalNumberOfActivities == 1
    assert dict(document._attr_1) == {"{urn:glueman:bes:1}atLeast": "TotalNumberOfActivities"}


@pytest.mark.parametrize(
    ("operation", "arguments", "expected_detail"),
    [
        ("CreateActivity", {"ActivityDocument": {"JobDefinition": {"JobDescription": {}}}}, "UnsupportedFeatureFault"),
        ("GetActivityStatuses", {}, "InvalidRequestMessageFault"),
        ("GetActivityDocuments", {}, "InvalidRequestMessageFault"),
        ("TerminateActivities", {}, "InvalidRequestMessageFault"),
    ],
)
def test_unsupported_operation_returns_fault_declared_in_wsdl(client, operation, arguments, expected_detail):
    with pytest.raises(zeep.exceptions.Fault, match=f"{operation}.* is not supported") as exc_info:
        client[operation](**arguments)
    assert exc_info.value.code == "soap:Client"
    assert exc_info.value.detail[0].tag == f"{{{BES_NS}}}{expected_detail}"


# Each entity expands to ten copies of the previous one.
NESTED_ENTITIES = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))

# The values are: message, expected faultcode, expected part of the faultstring.
INVALID_REQUESTS = {
    "empty": ("", "Client", "not well-formed"),
    "truncated": (build_message()[:-5], "Client", "not well-formed"),
    "binary": (b"\xff\x00<\x01", "Client", "not well-formed"),
    "no envelope": (f'<GetFactoryAttributesDocument xmlns="{BES_NS}"/>', "Client", "not a SOAP envelope"),
    "SOAP 1.2": (
        build_message().replace(SOAP_NS, "http://www.w3.org/2003/05/soap-envelope"),
        "VersionMismatch",
        "SOAP 1.1",
    ),
    "no body": (f'<Envelope xmlns="{SOAP_NS}"/>', "Client", "0 elements"),
    "two operations": (build_message().replace("</s:Body>", "<x/></s:Body>"), "Client", "2 elements"),
    "CreateActivity": (build_message(operation="CreateActivity"), "Client", "not supported"),
    "wrong namespace": (build_message().replace(BES_NS, "urn:other"), "Client", "not supported"),
    "mandatory header": (build_message(header='<h xmlns="urn:h" s:mustUnderstand="1"/>'), "MustUnderstand", "urn:h"),
    "non-anonymous ReplyTo": (
        build_message(header="<a:ReplyTo><a:Address>urn:x</a:Address></a:ReplyTo>"),
        "Client",
        "anonymous",
    ),
    "62 nested elements": (build_message("<x>" * 62 + "</x>" * 62), "Client", "more than 64 deep"),
    "20000 nested elements": (build_message("<x>" * 20_000 + "</x>" * 20_000), "Client", "cannot parse the request"),
    "too many tags": (build_message("<x/>" * 200_000), "Client", "more than 100000 tags"),
    "nested entities": (
        f"<!DOCTYPE x [{NESTED_ENTITIES}]>" + build_message("&e10;"),
        "Client",
        "cannot parse the request",
    ),
    "unknown class": (build_message(build_query("ComputingShar")), "Client", "did you mean ComputingShare"),
    "invalid condition": (build_message(build_query("Share", "FreeSlots><b>&")), "Client", '"<b>&"'),
    "condition too long": (build_message(build_query("Share", "Name=" + "*" * 5000)), "Client", "longer than 4096"),
    "too many conditions": (build_message(build_query("Share", *["Name=*"] * 65)), "Client", "64 conditions"),
    "query without class": (build_message('<Query xmlns="urn:glueman:bes:1"/>'), "Client", "expected <Query"),
    "query without namespace": (build_message('<Query class="Share"/>'), "Client", "expected <Query"),
    "condition outside Where": (
        build_message('<Query xmlns="urn:glueman:bes:1" class="Share">Name=a</Query>'),
        "Client",
        "Where",
    ),
    "misspelt Where": (
        build_message('<Query xmlns="urn:glueman:bes:1" class="Share"><where/></Query>'),
        "Client",
        "only Where",
    ),
}


@pytest.mark.parametrize("case", INVALID_REQUESTS)
def test_invalid_request_returns_valid_fault_with_cause(server, case):
    message, expected_code, expected_reason = INVALID_REQUESTS[case]
    response = post_message(server, message)
    fault = parse_fault(response)
    assert response.status == 500
    assert fault.findtext("faultcode") == f"soap:{expected_code}"
    assert expected_reason in fault.findtext("faultstring")


def test_external_entity_is_not_resolved(server, tmp_path):
    path = tmp_path / "file"
    path.write_text("contents")
    response = post_message(server, f'<!DOCTYPE x [<!ENTITY e SYSTEM "{path.as_uri()}">]>' + build_message("&e;"))
    assert "DOCTYPE" in parse_fault(response).findtext("faultstring")
    assert "contents" not in response.text


def test_oversized_request_is_rejected_before_body_is_read(server):
    response = post_message(server, b"", **{"Content-Length": str(MAX_REQUEST_BYTES + 1)})
    assert response.status == 413
    assert parse_fault(response).findtext("faultcode") == "soap:Client"


def test_server_returns_503_fault_with_retry_after_until_ready(site):
    site.configure('[providers.slow]\ncommand = ["sleep", "20"]\n')
    with site.serve(ready=False) as server:
        for message in (build_message(), build_message(build_query("Share"))):
            response = post_message(server, message)
            assert response.status == 503
            assert parse_fault(response).findtext("faultcode") == "soap:Server"
            assert response.headers["Retry-After"]


@pytest.mark.parametrize(
    ("content", "expected_action"),
    [("", "GetFactoryAttributesDocumentResponse"), (build_query("Nothing"), "Fault")],
    ids=["response", "fault"],
)
def test_message_id_is_echoed_in_addressing_headers(server, content, expected_action):
    message_id_header = '<a:MessageID s:mustUnderstand="1">urn:a&amp;b</a:MessageID>'
    other_actor_header = '<h xmlns="urn:h" s:mustUnderstand="1" s:actor="urn:someone-else"/>'
    response = post_message(server, build_message(content, message_id_header + other_actor_header))
    headers = validate_document(response.body).find("{*}Header")
    assert [header.text for header in headers] == [f"{BES_NS}/BESFactoryPortType/{expected_action}", "urn:a&b"]
