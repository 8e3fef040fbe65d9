"""ARC's REST information resource, as ARC's client and DIRAC read it."""

import json

import pytest
from lxml import etree

import glueman
from glueman.formats.arc_json import render_arc_json
from glueman.model.findings import Report
from tests.support.arc import ArcClient
from tests.support.data import PRIVATE, SERVICE, SHARE, build_full_site, dump_contents, make_snapshot
from tests.support.sites import Site
from tests.support.system import require_shared, require_system_file, wait_until

INFO_PATH = "/arex/rest/1.0/info"
ACCEPT_JSON = {"Accept": "application/json"}
CLUSTER_TEMPLATE = """
[ComputingEndpoint]
ID = urn:ce/endpoint
URL = {url}/arex
InterfaceName = org.nordugrid.arcrest
Capability = executionmanagement.jobcreation
QualityLevel = production
HealthState = ok
ServingState = production
ServiceID = urn:ce

[ComputingManager]
ID = urn:ce/manager
ProductName = slurm
TotalSlots = 64
ServiceID = urn:ce

[ExecutionEnvironment]
ID = urn:ce/nodes
Platform = amd64
MainMemorySize = 4000
OSFamily = linux
ConnectivityIn = false
ConnectivityOut = true
ManagerID = urn:ce/manager

[ComputingShare]
ID = urn:ce/long_atlas
Name = long
ServingState = production
MaxWallTime = 7200
FreeSlots = 12
RunningJobs = 31
WaitingJobs = 5
StagingJobs = 2
PreLRMSWaitingJobs = 1
ServiceID = urn:ce
EndpointID = urn:ce/endpoint
ResourceID = urn:ce/nodes
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("arex"))
    site.configure('[providers.static]\nfile = "site.ini"\nttl = 1\n')
    site.write("site.ini", SERVICE)
    with site.serve() as server:
        # The endpoint's URL is known only after the server has started.
        site.write("site.ini", SERVICE + CLUSTER_TEMPLATE.format(url=server.url) + PRIVATE)
        wait_until(lambda: server.url in server.get(INFO_PATH).text)
        yield server


@pytest.fixture(scope="module")
def arc_client(tmp_path_factory):
    require_system_file("/usr/lib/arc/libaccARCREST.so")
    return ArcClient(tmp_path_factory.mktemp("arc"))


@pytest.mark.parametrize("path", ["/arex", "/arex/", "", "/"])
def test_arcinfo_shows_queue_for_any_base_path(server, arc_client, path):
    output = arc_client.get_info(server.url + path)
    for line in ("Name: long", "Max wall-time: 2 hours", "Free slots: 12", "Total slots: 64"):
        assert line in output


@pytest.mark.parametrize(
    ("requirements", "is_match"),
    [
        ('(walltime="60")(memory=2000)(queue=long)', True),
        ('(walltime="121")', False),
        ("(memory=5000)", False),
        ("(count=65)", False),
        ("(queue=short)", False),
    ],
)
def test_arcsub_enforces_published_limits(server, arc_client, requirements, is_match):
    assert arc_client.can_submit(f"{server.url}/arex", f"&(executable=/bin/true){requirements}") is is_match


def test_info_json_has_job_counts_that_dirac_reads(server):
    response = server.get(f"{INFO_PATH}?schema=glue2", ACCEPT_JSON)
    assert response.headers.get_content_type() == "application/json"
    share = get_computing_shares(response.json())
    assert share["ID"].endswith("long_atlas")
    assert share["RunningJobs"] == "31"
    assert share["WaitingJobs"] == "5"
    assert share["StagingJobs"] == "2"
    assert share["PreLRMSWaitingJobs"] == "1"


@pytest.mark.parametrize(
    "target", [INFO_PATH, f"{INFO_PATH}?schema=glue2", "/arex/rest/1.1/info", "{url}/arex//rest/1.0/info"]
)
def test_info_defaults_to_xml_with_same_content_as_glue2_route(server, target):
    response = server.get(target.format(url=server.url))
    assert response.status == 200
    assert response.headers.get_content_type() == "application/xml"
    assert dump_contents(make_snapshot(response.body)) == dump_contents(make_snapshot(server.get("/glue2").body))


@pytest.mark.parametrize("media_type", ["text/xml", "application/json"])
def test_info_omits_jobs_and_members(server, media_type):
    text = server.get(INFO_PATH, {"Accept": media_type}).text
    assert "urn:vo" in text
    assert "secret" not in text


def test_info_has_separate_etag_per_representation(server):
    conditional_headers = {"If-None-Match": server.get(INFO_PATH, ACCEPT_JSON).headers["ETag"]}
    assert server.get(INFO_PATH, ACCEPT_JSON | conditional_headers).status == 304
    assert server.get(INFO_PATH, conditional_headers).status == 200


def test_arex_routes_reject_unsupported_requests(server):
    assert server.get(f"{INFO_PATH}?schema=crr").status == 501
    assert server.get(INFO_PATH, {"Accept": "image/png"}).status == 406
    assert server.request("POST", INFO_PATH, b"").status == 405
    assert server.get("/arex/rest/1.0/jobs").status == 404


def render_json(snapshot):
    return json.loads("".join(render_arc_json(snapshot, Report())))


def get_computing_shares(document):
    """Return the ComputingShare member of `document`: an object for one share, or a list for several."""
    return document["Domains"]["AdminDomain"]["Services"]["ComputingService"]["ComputingShare"]


def collect_strings(json_value):
    if isinstance(json_value, str):
        return [json_value]
    children = json_value.values() if isinstance(json_value, dict) else json_value
    return [*collect_strings(child) for child in children]


def test_arc_json_uses_arrays_only_for_repeated_elements_and_preserves_text():
    special_name = ' a "b" <c> \\ é\r\n'
    first_share = SHARE + "Tag = a\n"
    second_share = SHARE.replace("urn:ce/share", "urn:ce/two")
    second_share += f"Tag = a\nTag = b\nName = {json.dumps(special_name)}\n"
    document = render_json(make_snapshot(SERVICE + first_share + second_share))
    common_members = {"ServingState": "production", "_attributes": {"BaseType": "Share"}}
    assert get_computing_shares(document) == [
        {"ID": "urn:ce/share", "Tag": "a", **common_members},
        {"ID": "urn:ce/two", "Name": special_name, "Tag": ["a", "b"], **common_members},
    ]


def test_arc_json_renders_empty_snapshot():
    assert render_json(make_snapshot()) == {"Domains": ""}


def test_arc_json_contains_every_value_of_arc_xml():
    snapshot = make_snapshot(build_full_site())
    root = etree.fromstring(glueman.render(snapshot, "xml-arc").encode())
    assert sorted(collect_strings(render_json(snapshot))) == sorted(root.xpath("//*[not(*)]/text() | //@*"))


def test_arc_json_preserves_shares_of_real_arex_document():
    path = require_shared("samples/glue2-xml/arc-6.17-generated-info.xml")
    elements = etree.parse(path).iterfind(".//{*}ComputingShare")
    expected_counts = {element.findtext("{*}ID"): element.findtext("{*}RunningJobs") for element in elements}
    shares = get_computing_shares(render_json(glueman.load(path)))
    assert {share["ID"]: share["RunningJobs"] for share in shares} == expected_counts
