"""Reading and rendering SRR, and rendering CRR."""

import copy
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.model.errors import GluemanError
from tests.support.data import build_full_site, get_codes, make_snapshot, parse_source, round_trip
from tests.support.system import EXAMPLE, ROOT, require_shared, run_glueman

SITE_PATH = ROOT / "realizations/wlcg/example.ini"
SITE_INI = SITE_PATH.read_text()
SCHEMA_PATHS = {"srr": "standards/wlcg/srrschema_4.2.json", "crr": "standards/wlcg/crrschema_1.5.json"}
SE_ID = "urn:glue2:se.example.org/storage"
CE_ID = "urn:glue2:ce.example.org"
DATA_SHARE_ID = f"{SE_ID}/share/data"
SRR_SERVICE = {
    "name": "se.example.org",
    "implementation": "dCache",
    "implementationversion": "10.2",
    "message": "null",
    "latestupdate": 1800000000.5,
    "storagecapacity": {
        "online": {"totalsize": 2**63 + 1, "usedsize": 999, "reservedsize": 1},
        "nearline": {"totalsize": 444444 * 10**9, "usedsize": 0},
    },
    "storageendpoints": [
        {
            "name": "dav",
            "endpointurl": "https://[2001:db8::1]:2880",
            "interfacetype": "https",
            "assignedshares": ["all"],
        },
        {"name": "root", "id": "x7", "endpointurl": "root://se/", "interfacetype": "xroot", "assignedshares": ["tape"]},
    ],
    "storageshares": [
        {
            "name": "data",
            "timestamp": 1800000000,
            "totalsize": 100_000_000_001,
            "usedsize": 33_999_999_999,
            "vos": ["atlas", "/cms", "atlas/Role=production"],
            "path": ["/b", "/a"],
            "numberoffiles": 0,
        },
        {
            "name": "tape",
            "timestamp": 1800000000,
            "totalsize": 5 * 10**15,
            "usedsize": 6 * 10**15,
            "vos": [],
            "accesslatency": "nearline",
            "servingstate": "draining",
            "retentionpolicy": "custodial",
            "accessmode": ["read", "write"],
            "policyrules": ["a\nb"],
            "lifetime": {"default": "P1DT1H", "maximum": "P1Y", "expiration": "warn"},
            "assignedendpoints": ["all"],
        },
    ],
    "datastores": [
        {
            "name": "library",
            "datastoretype": "tape",
            "accesslatency": "nearline",
            "totalsize": 12345,
            "vendor": "Łódź",
            "bandwith": {"network": "100", "disk": "1 GB/s", "etc": "none"},
        }
    ],
}


def build_srr(service=SRR_SERVICE, **share_overrides):
    """Return the SRR document for `service`, with `share_overrides` applied to its first share."""
    service = copy.deepcopy(service)
    service["storageshares"][0].update(share_overrides)
    return json.dumps({"storageservice": service})


def render_report(format_name, *source_texts):
    """Return the value of the report's only top-level member, and its losses as one string."""
    losses = []
    document = json.loads(glueman.render(make_snapshot(*source_texts), format_name, losses=losses))
    assert {loss.code for loss in losses} <= {"format-loss"}
    (content,) = document.values()
    return content, "\n".join(str(loss) for loss in losses)


def render_crr_resource(*source_texts):
    """Return the only CRR resource for `SITE_INI` merged with `source_texts`, and the losses."""
    resources, losses = render_report("crr", SITE_INI, *source_texts)
    (resource,) = resources.values()
    return resource, losses


def validate_report(format_name, document):
    schema = json.loads(require_shared(SCHEMA_PATHS[format_name]).read_text())
    jsonschema.validate(document, schema)


def normalize_service(service):
    """Return `service` without the differences that a round trip may introduce."""
    normalized = {"datastores": [], "latestupdate": service.get("lastupdated"), **service}
    for key in ("storageshares", "storageendpoints"):
        if key in service:
            normalized[key] = sorted(service[key], key=lambda members: json.dumps(members, sort_keys=True))
    return normalized


def test_srr_reader_converts_valid_report_without_warnings():
    snapshot = make_snapshot(build_srr(), site="SITE")
    assert get_codes(snapshot, "error", "warning") == []

    (capacity,) = glueman.query(snapshot, "StorageShareCapacity", "Share.Name=data")
    assert capacity["TotalSize"] == 100
    assert capacity["UsedSize"] == 33
    assert capacity["FreeSize"] == 66

    (policy,) = glueman.query(snapshot, "MappingPolicy")
    assert policy["Rule"] == ("vo:atlas", "vo:cms", "fqan:/atlas/Role=production")

    (tape_share,) = glueman.query(snapshot, "StorageShare", "Endpoint.Name=root")
    assert tape_share["DefaultLifeTime"] == 90000
    assert tape_share["MaximumLifeTime"] is None
    assert tape_share["ExpirationMode"] == ("warnwhenexpired",)

    assert {endpoint["HealthState"] for endpoint in glueman.query(snapshot, "Endpoint")} == {"unknown"}
    assumed_names = {finding.attribute for finding in glueman.validate(snapshot) if finding.code == "assumed-value"}
    assert assumed_names == {"Type", "QualityLevel", "ServingState", "AccessLatency", "SharingID"}


@pytest.mark.parametrize("intermediate_format", [None, "ini", "xml", "ldif", "json"])
def test_srr_round_trip_is_lossless(intermediate_format):
    source_text = build_srr()
    if intermediate_format:
        source_text = glueman.render(make_snapshot(source_text), intermediate_format).encode()
    service, losses = render_report("srr", source_text)
    assert service == SRR_SERVICE
    assert losses == ""


@settings(max_examples=40)
@given(st.integers(0, 2**70), st.integers(0, 2**70), st.text(st.characters(categories=["L", "N", "P"]), min_size=1))
def test_srr_round_trip_through_ini_preserves_any_size_and_name(total_bytes, used_bytes, name):
    overrides = {"totalsize": total_bytes, "usedsize": used_bytes, "name": name, "message": name}
    snapshot, _ = round_trip(make_snapshot(build_srr(**overrides)), "ini")
    shares = json.loads(glueman.render(snapshot, "srr"))["storageservice"]["storageshares"]
    assert overrides in [{key: share.get(key) for key in overrides} for share in shares]


@pytest.mark.parametrize("file_name", ["desy_dcache.json", "lancaster_dpm_v4.1.json"])
def test_srr_round_trip_of_real_report_is_lossless_and_valid(file_name):
    path = require_shared(f"samples/srr/{file_name}")
    snapshot = glueman.load(path)
    assert get_codes(snapshot) == []
    service, losses = render_report("srr", glueman.render(snapshot, "ini"))
    assert normalize_service(service) == normalize_service(json.loads(path.read_text())["storageservice"])
    assert losses == ""
    validate_report("srr", {"storageservice": service})


@pytest.mark.parametrize("format_name", SCHEMA_PATHS)
@pytest.mark.parametrize(
    "source_text",
    [SITE_INI, EXAMPLE.read_text(), build_srr(), build_full_site().replace("ProductName = ", "ProductName = slurm ")],
    ids=["example", "sparse", "report", "full"],
)
def test_rendered_report_matches_official_schema(format_name, source_text):
    validate_report(format_name, json.loads(glueman.render(make_snapshot(source_text), format_name)))


@pytest.mark.parametrize("format_name", SCHEMA_PATHS)
def test_query_with_selected_attributes_renders_valid_report(format_name):
    result = run_glueman("query", "Entity", "--from", SITE_PATH, "--attributes", "Name", "-f", format_name)
    validate_report(format_name, json.loads(result.stdout))


def test_srr_writer_prefers_overriding_source_to_preserved_values():
    overrides = f"""
        [StorageShareCapacity]
        ID = {DATA_SHARE_ID}/capacity
        TotalSize = 200
        [StorageShare]
        ID = {DATA_SHARE_ID}
        Path = /c
        ServingState = closed
        EndpointID = {SE_ID}/endpoint/x7
        [MappingPolicy]
        ID = {DATA_SHARE_ID}/policy
        Rule = vo:lhcb
        Rule = dn:/CN=someone
        """
    service, losses = render_report("srr", build_srr(), overrides)
    share = service["storageshares"][0]
    assert share["totalsize"] == 200 * 10**9
    assert share["usedsize"] == 33_999_999_999
    assert share["path"] == ["/c"]
    assert share["servingstate"] == "closed"
    assert share["vos"] == ["lhcb"]
    assert service["storageendpoints"][0]["assignedshares"] == ["all"]
    assert 'Rule "dn:/CN=someone" is left out' in losses


@pytest.mark.parametrize("size", [None, 1.5, "1,5", "12 TB", True, [1], {"a": 1}, float("nan"), 1e99])
def test_srr_reader_confines_invalid_size_to_its_attribute(size):
    source_text = build_srr(totalsize=size)
    snapshot = make_snapshot(source_text)
    (error,) = [finding for finding in glueman.validate(snapshot) if finding.severity == "error"]
    assert error.code == "bad-value"
    assert error.id == f"{DATA_SHARE_ID}/capacity"
    assert error.attribute == "TotalSize"

    (capacity,) = glueman.query(snapshot, "StorageShareCapacity", "Share.Name=data")
    assert capacity["TotalSize"] is None
    assert capacity["UsedSize"] == 33
    assert capacity["FreeSize"] is None

    service, losses = render_report("srr", source_text)
    assert [share["name"] for share in service["storageshares"]] == ["tape"]
    (share_loss,) = [line for line in losses.splitlines() if f"{DATA_SHARE_ID}: " in line]
    assert share_loss.endswith("is left out: SRR requires a capacity with a known TotalSize and UsedSize")


@pytest.mark.parametrize(
    ("share_overrides", "expected_code", "expected_message"),
    [
        (
            {"timestamp": 1800000000000},
            "bad-value",
            'storageshares[0].timestamp is "1800000000000"; the value looks like milliseconds',
        ),
        ({"servingstate": "ajar"}, "bad-value", "expected one of open, closed, draining"),
        ({"vos": [["atlas"]]}, "bad-value", "storageshares[0].vos"),
        ({"totalsise": 1}, "not-in-model", "did you mean totalsize?"),
        ({"assignedendpoints": ["gone"]}, "dangling-link", 'refers to "gone"'),
        ({"lifetime": "long"}, "syntax", "storageshares[0].lifetime"),
        ({"Name": "other"}, "conflict", "is a duplicate key"),
    ],
)
def test_srr_reader_reports_path_and_cause(share_overrides, expected_code, expected_message):
    findings = parse_source(build_srr(**share_overrides)).findings
    assert [finding.code for finding in findings if expected_message in finding.message] == [expected_code]


def test_srr_reader_accepts_alternative_notations():
    text = build_srr(totalsize=" 100000000001 ", timestamp="2027-01-15T08:00:00Z")
    text = text.replace('"draining"', '"Draining"')
    text = text.replace('"usedsize"', '"usedSize"')
    text = text.replace("5000000000000000", "5e15")
    service, _ = render_report("srr", text.encode("utf-8-sig"))
    assert service == SRR_SERVICE


def test_srr_reader_separates_duplicate_ids_within_and_between_reports():
    share = {"name": "a", "id": "1", "timestamp": 1, "totalsize": 1, "usedsize": 1, "vos": []}
    service = SRR_SERVICE | {"storageshares": [share, share]}
    snapshot = make_snapshot(build_srr(service), build_srr(service | {"name": "other"}))
    assert len(glueman.query(snapshot, "StorageShare")) == 4
    assert get_codes(snapshot, "warning").count("repeated-id") == 2


def test_srr_detection_ignores_glue_json_with_storageservice_key():
    glue_json = json.dumps({"storageservice": {"ID": "urn:se", "Type": "x", "QualityLevel": "testing"}})
    assert [entity.id for entity in make_snapshot(glue_json)] == ["urn:se"]
    with pytest.raises(GluemanError, match="the document is not SRR"):
        parse_source(glue_json, format_name="srr")


def test_srr_writer_treats_placeholder_size_as_unknown():
    capacity = f"[StorageShareCapacity]\nID = {SE_ID}/share/ATLASDATADISK/capacity\nTotalSize = 999999999"
    service, losses = render_report("srr", SITE_INI, capacity)
    assert service["storageshares"] == []
    assert "SRR requires a known TotalSize" in losses


def test_crr_writer_converts_units_and_sums_over_nodes():
    resource, _ = render_crr_resource()
    assert resource["number_logical_cpus"] == 6400
    assert resource["capacity_hs06"] == 80000
    assert resource["max_walltime_minutes"] == 2880
    assert resource["max_memory_gb"] == 4
    assert resource["assigned_vos"] == ["atlas"]
    assert resource["publication_time"] == 1801382400
    assert resource["os"] == "almalinux 9.5"
    assert "comment" not in resource


def test_crr_writer_weights_environments_and_prefers_manager_cpu_total():
    environment = SITE_INI[SITE_INI.index("[ExecutionEnvironment]") : SITE_INI.index("[ComputingShare]")]
    second_environment = environment.replace("/nodes", "/fast")
    fast_environment = second_environment.replace("12.5", "25").replace("= 100", "= 300")
    fast_environment = fast_environment.replace("9.5", "10\nExtension.GPUs = 4")
    resource, _ = render_crr_resource(fast_environment)
    assert resource["number_logical_cpus"] == 25600
    assert resource["capacity_hs06"] == 80000 + 19200 * 25
    assert resource["os"] == "almalinux 10, almalinux 9.5"
    assert resource["coprocessor"] == "GPU"

    manager_total = f"[ComputingManager]\nID = {CE_ID}/manager\nTotalLogicalCPUs = 6400"
    resource, _ = render_crr_resource(second_environment, manager_total)
    assert resource["number_logical_cpus"] == 6400
    assert resource["capacity_hs06"] == 80000


def test_crr_writer_merges_ces_only_if_they_describe_same_cluster():
    second_ce = SITE_INI.replace("ce.example", "ce2.example")
    resource, losses = render_crr_resource(second_ce.replace("vo:atlas", "vo:cms"))
    assert resource["number_logical_cpus"] == 6400
    assert list(resource["accesspoints"]) == ["ce.example.org", "ce2.example.org"]
    assert resource["shares"]["long"]["assigned_vos"] == ["atlas", "cms"]
    assert "the same cluster" in losses

    resources, _ = render_report("crr", SITE_INI, second_ce.replace("= 64", "= 32"))
    assert len(resources) == 2


def test_crr_writer_reports_unknown_numbers_and_unsupported_batch_system():
    share = f"[ComputingShare]\nID = {CE_ID}/share/long\nMaxWallTime = 999999999\n"
    environment = f"[ExecutionEnvironment]\nID = {CE_ID}/nodes\nTotalInstances = 444444"
    resource, losses = render_crr_resource(share + environment)
    unknown_keys = ["number_logical_cpus", "capacity_hs06", "max_walltime_minutes"]
    assert resource["comment"].endswith(", ".join(unknown_keys))
    for key in unknown_keys:
        assert resource[key] == 0
        assert f"{key} is written as 0" in losses

    resources, losses = render_report("crr", SITE_INI.replace("slurm", "fork"))
    assert resources == {}
    assert "CRR supports only" in losses


def test_srr_route_and_commands_handle_zero_one_and_several_services(site):
    site.write("sources/computing.ini", SITE_INI[SITE_INI.index("[ComputingService]") :])
    site.write("tokens", "test-refresh-token\n")
    site.configure("[http]\ntoken_file = 'tokens'\n[providers.files]\nfile = 'sources/*'")
    second_service = SRR_SERVICE | {"name": "two"}

    def add_source(server, file_name, text):
        site.write(f"sources/{file_name}", text)
        assert (
            server.request("POST", "/refresh/files", headers={"Authorization": "Bearer test-refresh-token"}).status
            == 200
        )

    assert "none is published" in site.run("render", "-f", "srr", status=2).stderr
    with site.serve() as server:
        assert server.get("/srr.json").status == 404
        expected_resources, _ = render_report("crr", SITE_INI)
        assert server.get("/crr.json").json()["computingresources"] == expected_resources

        add_source(server, "one.json", build_srr())
        assert server.get("/srr.json").json() == {"storageservice": SRR_SERVICE}

        add_source(server, "two.json", build_srr(second_service))
        response = server.get("/srr.json")
        assert response.status == 300
        names = [server.get(path).json()["storageservice"]["name"] for path in response.text.splitlines()[1:]]
        assert names == ["se.example.org", "two"]
        assert server.get("/srr.json?service=two").status == 200
        assert server.get("/srr.json?service=three").status == 404

    render_result = site.run("render", "-f", "srr")
    assert json.loads(render_result.stdout)["storageservice"] == SRR_SERVICE
    assert "one storage service" in render_result.stderr
    query_result = site.run("query", "Entity", "ID=urn:glue2:two/*", "-f", "srr")
    assert json.loads(query_result.stdout)["storageservice"] == second_service
