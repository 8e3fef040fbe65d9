"""The BES attributes that are derived from a snapshot."""

import pytest

import glueman
from glueman.formats.bes.factory import PLAIN_REQUEST
from glueman.model.findings import Report
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.views import get_view
from tests.bes.data import build_endpoint, build_environment, build_manager, build_section, build_service, build_share
from tests.bes.schemas import validate_document
from tests.support.data import PRIVATE, build_full_site, dump_contents, get_codes, make_snapshot, round_trip
from tests.support.system import require_shared

UINT32_PLACEHOLDER = 999999999
UINT64_PLACEHOLDER = 999999999999999999
AT_LEAST_ATTRIBUTE = "{urn:glueman:bes:1}atLeast"


def render_response(snapshot):
    return "".join(PLAIN_REQUEST.render_response(snapshot, Report()))


def render_attributes(snapshot):
    """Return the validated attributes document in the response for `snapshot`."""
    return validate_document(render_response(snapshot)).find(".//{*}FactoryResourceAttributesDocument")


def render_sections(*sections):
    """Return the attributes document for the INI `sections`, which must load without findings."""
    snapshot = make_snapshot("".join(sections))
    assert not get_codes(snapshot)
    return render_attributes(snapshot)


def get_leaf_texts(document, child_name):
    """Return the text of each leaf element below the children `child_name` of `document`, by local name."""
    descendants = document.iterfind(f"{{*}}{child_name}//*")
    return {element.tag.partition("}")[2]: element.text for element in descendants if len(element) == 0}


def test_contained_resource_uses_bytes_and_hertz():
    environment = build_environment(
        LogicalCPUs=8, CPUClockSpeed=2400, VirtualMemorySize=20000, OSName="debian", OSVersion="12"
    )
    document = render_sections(build_service(), build_manager(), environment)
    assert get_leaf_texts(document, "ContainedResource") == {
        "ResourceName": "urn:ce/nodes",
        "OperatingSystemName": "LINUX",
        "OperatingSystemVersion": "12",
        "Description": "debian",
        "CPUArchitectureName": "x86_64",
        "CPUCount": "8",
        "CPUSpeed": "2400000000",
        "PhysicalMemory": "16000000000",
        "VirtualMemory": "20000000000",
    }


def test_attributes_omit_placeholders():
    environment = build_environment(
        LogicalCPUs=UINT32_PLACEHOLDER,
        TotalInstances=2,
        Platform="UNDEFINEDVALUE",
        OSFamily="UNDEFINEDVALUE",
        MainMemorySize=UINT64_PLACEHOLDER,
    )
    manager = build_manager(TotalLogicalCPUs=UINT32_PLACEHOLDER, ProductName="UNDEFINEDVALUE")
    document = render_sections(build_service(), manager, environment)
    assert get_leaf_texts(document, "ContainedResource") == {"ResourceName": "urn:ce/nodes"}
    assert document.find("{*}BasicResourceAttributesDocument") is None
    assert document.findtext("{*}LocalResourceManagerType") == "urn:glueman:lrms:unknown"


def test_contained_resource_maps_names_unknown_to_jsdl_to_other():
    document = render_sections(build_environment(Platform="riscv64", OSFamily="windows"))
    resource = get_leaf_texts(document, "ContainedResource")
    assert resource["CPUArchitectureName"] == "other"
    assert resource["OperatingSystemName"] == "other"
    assert resource["Description"] == "windows"


SMALL_NODES = build_environment("urn:small", TotalInstances=10, LogicalCPUs=4)
LARGE_NODES = build_environment("urn:large", TotalInstances=2, LogicalCPUs=30, MainMemorySize=100000)


@pytest.mark.parametrize(
    ("sections", "expected_cpu_count", "expected_memory"),
    [
        pytest.param([build_manager(), SMALL_NODES, LARGE_NODES], "100", "360000000000", id="no manager total"),
        pytest.param(
            [build_manager(TotalLogicalCPUs=100), SMALL_NODES, LARGE_NODES],
            "100",
            "360000000000",
            id="matching manager total",
        ),
        pytest.param(
            [build_manager(TotalLogicalCPUs=40), SMALL_NODES, SMALL_NODES.replace("urn:small", "urn:again")],
            "40",
            None,
            id="nodes described twice",
        ),
        pytest.param(
            [build_manager(), SMALL_NODES, build_environment(TotalInstances=UINT32_PLACEHOLDER, LogicalCPUs=4)],
            None,
            None,
            id="unknown node count",
        ),
        pytest.param(
            [build_manager(TotalLogicalCPUs=40), build_manager("urn:other", TotalLogicalCPUs=40), SMALL_NODES],
            None,
            None,
            id="two managers",
        ),
    ],
)
def test_cluster_totals_count_each_node_once(sections, expected_cpu_count, expected_memory):
    totals = get_leaf_texts(render_sections(build_service(), *sections), "BasicResourceAttributesDocument")
    assert totals.get("CPUCount") == expected_cpu_count
    assert totals.get("PhysicalMemory") == expected_memory


def test_cluster_description_has_only_values_common_to_all_nodes():
    document = render_sections(build_environment(), build_environment("urn:arm", Platform="aarch64"))
    assert get_leaf_texts(document, "BasicResourceAttributesDocument") == {"OperatingSystemName": "LINUX"}
    assert document.findtext("{*}TotalNumberOfContainedResources") == "2"


@pytest.mark.parametrize(
    ("sections", "expected_count", "is_exact"),
    [
        pytest.param(
            [build_service(TotalJobs=7), build_endpoint(TotalJobs=7), build_share(TotalJobs=7)],
            7,
            True,
            id="service total",
        ),
        pytest.param(
            [build_service(TotalJobs=7), build_service("urn:second", TotalJobs=3)], 10, True, id="two services"
        ),
        pytest.param(
            [build_service(RunningJobs=1, WaitingJobs=2, StagingJobs=3, SuspendedJobs=4, PreLRMSWaitingJobs=5)],
            15,
            True,
            id="all counts by state",
        ),
        pytest.param(
            [build_service(TotalJobs=UINT32_PLACEHOLDER, RunningJobs=4, WaitingJobs=444444)],
            4,
            False,
            id="placeholders",
        ),
        pytest.param(
            [build_service(), build_endpoint(TotalJobs=6), build_endpoint("urn:e", TotalJobs=6)],
            6,
            False,
            id="two endpoints",
        ),
        pytest.param(
            [build_service(), build_share(TotalJobs=9, LocalRunningJobs=2), build_share("urn:s", RunningJobs=1)],
            8,
            False,
            id="two queues with local jobs",
        ),
        pytest.param(
            [
                build_service(),
                build_share(TotalJobs=9, MappingQueue="q"),
                build_share("urn:s", TotalJobs=4, MappingQueue="q"),
            ],
            9,
            False,
            id="two shares of one queue",
        ),
        pytest.param([build_service()], 0, False, id="no counts"),
    ],
)
def test_activity_total_counts_each_job_once(sections, expected_count, is_exact):
    document = render_sections(*sections)
    assert document.findtext("{*}TotalNumberOfActivities") == str(expected_count)
    assert document.get(AT_LEAST_ATTRIBUTE) == (None if is_exact else "TotalNumberOfActivities")


def test_activity_total_and_references_include_only_visible_active_jobs():
    finished_job = build_section("ComputingActivity", "urn:done", State="bes:finished", Owner="CONFIDENTIAL")
    public_ini = build_service() + build_endpoint() + build_share() + build_section("UserDomain", "urn:vo")
    snapshot = make_snapshot(public_ini + PRIVATE + finished_job)
    document = render_attributes(snapshot)
    assert document.findtext("{*}TotalNumberOfActivities") == "1"
    assert get_leaf_texts(document, "ActivityReference") == {"Address": "urn:ce/secret-job"}
    assert render_response(get_view(snapshot, ANONYMOUS)) == render_response(make_snapshot(public_ini))


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        pytest.param([build_endpoint(), build_share()], "true", id="endpoint and share"),
        pytest.param([build_endpoint(ServingState="queueing", HealthState="warning")], "true", id="only endpoint"),
        pytest.param([build_share()], "true", id="only share"),
        pytest.param([build_endpoint(), build_share(ServingState="draining")], "false", id="draining share"),
        pytest.param([build_endpoint(HealthState="unknown"), build_share()], "false", id="unhealthy endpoint"),
        pytest.param(
            [
                build_endpoint(ServingState="draining"),
                build_endpoint("urn:info", Capability="information.discovery.resource"),
            ],
            "false",
            id="only information endpoint open",
        ),
        pytest.param([], "false", id="no endpoint or share"),
    ],
)
def test_is_accepting_new_activities_requires_open_endpoint_and_share(sections, expected):
    assert render_sections(build_service(), *sections).findtext("{*}IsAcceptingNewActivities") == expected


def test_common_name_comes_from_only_service_or_else_common_domain():
    domain = build_section("AdminDomain", "SITE", Description="<b>&")
    assert render_sections(domain, build_service(Name="a & <b>")).findtext("{*}CommonName") == "a & <b>"

    document = render_sections(domain, build_service(), build_service("urn:second"))
    assert document.findtext("{*}CommonName") == "SITE"
    assert document.findtext("{*}LongDescription") == "<b>&"

    document = render_sections(domain, build_service(), build_service("urn:second", AdminDomainID="ELSEWHERE"))
    assert document.find("{*}CommonName") is None


def test_manager_type_percent_encodes_product_names():
    document = render_sections(build_manager(ProductName="Grid Engine #8"), build_manager("urn:other"))
    assert document.findtext("{*}LocalResourceManagerType") == "urn:glueman:lrms:grid%20engine%20%238,slurm"


@pytest.mark.parametrize("ini_text", [build_full_site(), ""], ids=["every attribute", "empty"])
def test_response_is_valid_and_round_trips_like_flat_xml(ini_text):
    snapshot = make_snapshot(ini_text)
    response = render_response(snapshot)
    validate_document(response)
    expected_snapshot = round_trip(snapshot, "xml")[0]
    assert dump_contents(make_snapshot(response.encode())) == dump_contents(expected_snapshot)


def test_cluster_totals_do_not_sum_arc_per_queue_environments():
    snapshot = glueman.load(require_shared("samples/glue2-xml/arc-6.17-generated-info.xml"))
    [manager] = glueman.query(snapshot, "ComputingManager")
    [service] = glueman.query(snapshot, "ComputingService")
    document = render_attributes(snapshot)
    totals = get_leaf_texts(document, "BasicResourceAttributesDocument")
    assert int(totals["CPUCount"]) == manager["TotalLogicalCPUs"]
    assert totals.get("PhysicalMemory") is None
    assert int(document.findtext("{*}TotalNumberOfActivities")) == service["TotalJobs"]
