"""The output of other GLUE programs is read whole. The inputs are made up, after each program's source."""

import json

import ldap3
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import glueman
from glueman.formats.arc_json import render_arc_json
from glueman.model.errors import SourceError
from glueman.model.findings import Report
from glueman.model.values import escape_id, escape_local_id, is_local_id, is_uri_reference
from tests.support.data import (
    ENDPOINT,
    READABLE_FORMATS,
    SERVICE,
    SHARE,
    build_full_site,
    dump_contents,
    get_codes,
    get_entity,
    make_snapshot,
    parse_source,
    round_trip,
)
from tests.support.validators import XSDS, load_official_json_schema, load_official_xsd

GB = 10**9
SERVICE_DN = "GLUE2ServiceID=urn:ce,GLUE2GroupID=resource,o=glue"
NONSTANDARD_SITE = f"""{SERVICE}
{ENDPOINT.replace("ServingState = production", "ServingState = Unknown")}
[ComputingEndpoint]
ID = https://cloud.example.org:8787_OCCI_1.2
URL = https://cloud.example.org:8787
InterfaceName = OCCI
QualityLevel = production
HealthState = ok
ServingState = production
ServiceID = urn:ce

[AccessPolicy]
ID = 100%?>
Scheme = basic
Rule = ALL
EndpointID = https://cloud.example.org:8787_OCCI_1.2

[StorageService]
ID = se.example.org:1094_[data]
Type = org.dcache.storage
QualityLevel = production
AdminDomainID = SITE

[StorageShare]
ID = urn:se/share
ServingState = production
AccessLatency = UNKNOWNVALUE
SharingID = 0b1c-token/atlas
ServiceID = se.example.org:1094_[data]

[Extension]
LocalID = 12 <a>
Key = Colour
Value = red
StorageShareID = urn:se/share
"""


def build_srr(implementation="DPM", host="se.example.org", share=None, **members):
    service = {
        "name": "NORTH",
        "implementation": implementation,
        "implementationversion": "1",
        "storageendpoints": [
            {"name": "dav", "endpointurl": f"https://{host}:8443/", "interfacetype": "DAV", "assignedshares": ["all"]}
        ],
        "storageshares": [
            {"name": "data", "timestamp": 1, "totalsize": 9 * GB, "usedsize": GB, "vos": ["atlas"]} | (share or {})
        ],
    }
    return json.dumps({"storageservice": service | members})


def get_sizes(snapshot, class_name):
    (capacity,) = glueman.query(snapshot, class_name)
    return tuple(capacity[name] for name in ("TotalSize", "UsedSize", "ReservedSize", "FreeSize"))


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_round_trip_keeps_entities_with_nonstandard_values(format_name):
    snapshot = make_snapshot(NONSTANDARD_SITE)
    assert len(snapshot) == 7
    assert set(get_codes(snapshot, "error", "warning")) == {"doubtful-value"}
    reloaded, losses = round_trip(snapshot, format_name)
    if format_name == "json":
        assert {loss.attribute for loss in losses} == {"ServingState", "AccessLatency", "Extension"}
        assert dump_contents(reloaded).keys() == dump_contents(snapshot).keys()
        assert get_entity(reloaded, "Endpoint", "urn:ce/endpoint")["ServingState"] == "closed"
    else:
        assert losses == []
        assert dump_contents(reloaded) == dump_contents(snapshot)


def test_render_of_nonstandard_values_conforms_to_official_schemas():
    snapshot = make_snapshot(NONSTANDARD_SITE)
    load_official_json_schema().validate(json.loads(glueman.render(snapshot, "json")))
    for format_name in XSDS:
        root = etree.XML(glueman.render(snapshot, format_name).encode())
        load_official_xsd(format_name).assertValid(root)
        states = {
            element.findtext("{*}ID"): element.findtext("{*}ServingState")
            for element in root.iter("{*}ComputingEndpoint")
        }
        assert states == {"urn:ce/endpoint": "closed", "https://cloud.example.org%3A8787_OCCI_1.2": "production"}


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
@pytest.mark.parametrize(("state", "expected_count"), [("production", 1), ("Unknown", 0)])
def test_match_refuses_share_from_bdii_cache(state, expected_count, format_name):
    snapshot, _ = round_trip(make_snapshot(SERVICE + ENDPOINT + SHARE.replace("production", state)), format_name)
    assert len(glueman.query(snapshot, "ComputingShare")) == 1
    assert len(glueman.match(snapshot, "&(executable=run.sh)").ranked) == expected_count


@given(st.text("a1:/%#?[]@_. é", min_size=1))
def test_escape_functions_return_valid_values(text):
    assert is_uri_reference(escape_id(text))
    assert is_local_id(escape_local_id(text))


def test_ldif_reader_reads_records_as_eos_writes_them():
    """EOS prints each entry with ldap3, and takes its version from a command whose output ends with a newline."""
    connection = ldap3.Connection(None, client_strategy=ldap3.LDIF)
    records = [
        connection.add("GLUE2GroupID=resource,o=glue", ["GLUE2Group"], {"GLUE2GroupID": "resource"}),
        *(
            connection.add(
                f"GLUE2ManagerID=eos.example.org/Manager{number},{SERVICE_DN}",
                ["GLUE2StorageManager", "GLUE2Manager"],
                {"GLUE2ManagerProductName": "EOS", "GLUE2ManagerProductVersion": b"5.2.1\n"},
            )
            for number in (1, 2)
        ),
    ]
    text = "\n".join(records) + "\n"
    assert text.count("version: 1\n") == 3
    snapshot = make_snapshot(text.encode())
    assert get_codes(snapshot, "error") == []
    assert [manager["ProductVersion"] for manager in snapshot] == ["5.2.1", "5.2.1"]
    assert [text.split("\n")[manager.origin()[1] - 1][:3] for manager in snapshot] == ["dn:", "dn:"]


def test_ldif_reader_reads_share_as_dpm_writes_it():
    share_dn = "Glue2ShareId=se/atlas/DATA,Glue2ServiceId=se,GLUE2GroupID=resource,o=glue"
    snapshot = make_snapshot(f"""\
        dn: {share_dn}
        objectClass: GLUE2StorageShare
        GLUE2ShareID: se/atlas/DATA
        GLUE2StorageShareSharingID: 2017pool:replica:online
        GLUE2StorageShareAccessLatency: online
        GLUE2StorageShareServingState: production
        GLUE2ShareServiceForeignKey: se

        dn: GLUE2PolicyID=se/atlas/DATA/MP, {share_dn}
        objectClass: GLUE2MappingPolicy
        GLUE2PolicyScheme: org.glite.standard
        GLUE2PolicyRule: VO:atlas
        """)
    assert get_codes(snapshot) == []
    (share,) = glueman.query(snapshot, "StorageShare", "MappingPolicy.Rule=VO:atlas")
    assert share["SharingID"] == "2017pool:replica:online"


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
@pytest.mark.parametrize("big_score", [11.5, 20])
def test_reader_keeps_benchmark_of_each_node_under_one_id(big_score, format_name):
    scores = {"small": 11.5, "big": big_score}
    nodes = [
        f"[ExecutionEnvironment]\nID = {name}\nPlatform = amd64\nMainMemorySize = 1\nOSFamily = linux\n"
        "ConnectivityIn = true\nConnectivityOut = true\nManagerID = urn:manager\n"
        for name in scores
    ]
    entries = [
        f"dn: GLUE2BenchmarkID=score,GLUE2ResourceID={name},{SERVICE_DN}\nobjectClass: GLUE2Benchmark\n"
        f"GLUE2BenchmarkID: score\nGLUE2BenchmarkType: hepscore23\nGLUE2BenchmarkValue: {score}\n"
        f"GLUE2BenchmarkExecutionEnvironmentForeignKey: {name}\n"
        for name, score in scores.items()
    ]
    snapshot = make_snapshot("\n".join(nodes), "\n".join(entries))
    assert get_codes(snapshot) == []
    reloaded, _ = round_trip(snapshot, format_name)
    assert get_codes(reloaded) == []
    for name, score in scores.items():
        benchmarks = glueman.query(reloaded, "Benchmark", f"ExecutionEnvironment.ID={name}")
        assert [benchmark["Value"] for benchmark in benchmarks] == [score]


def test_json_reader_reads_arex_document():
    snapshot = make_snapshot(build_full_site())
    document = "".join(render_arc_json(snapshot, Report()))
    assert dump_contents(make_snapshot(document.encode())) == dump_contents(snapshot)


@pytest.mark.parametrize("domains", [{"not a name": "x"}, {"_attributes": "x"}, {"A": [["x"]]}, {"A": "\0"}])
def test_json_reader_rejects_malformed_arex_document(domains):
    with pytest.raises(SourceError, match="not A-REX's JSON"):
        parse_source(json.dumps({"Domains": domains}))


def test_json_reader_reads_document_as_ipf_writes_it():
    node = {"Platform": "x86_64", "OSFamily": "linux", "ConnectivityIn": None, "ConnectivityOut": None}
    document = {
        "PublisherInfo": [{"IPFVersion": "1.7"}],
        "LoginService": [{"ID": "login", "Type": "org.globus.openssh", "QualityLevel": "production"}],
        "ComputingShare": [{"ID": "long", "ServingState": "queuing", "Associations": {"EnvironmentID": ["nodes"]}}],
        "ExecutionEnvironment": [node | {"ID": "nodes", "MainMemorySize": 1000 / 3, "LogicalCPUs": 48.5}],
        "ApplicationEnvironment": [{"ID": "gcc", "AppName": "gcc", "Keywords": ["compiler", "c"]}],
        "ComputingActivity": [{"ID": "job", "State": ["ipf:running"], "Owner": "x", "ActivityFromEndpoint": "urn:7"}],
    }
    snapshot = make_snapshot(json.dumps(document))
    assert sorted(finding.code for finding in snapshot.sources[0].findings) == ["adjusted-value"] * 2 + ["not-in-model"]
    assert len(snapshot) == 5
    (environment,) = glueman.query(snapshot, "ExecutionEnvironment", "ComputingShare.ServingState=queueing")
    assert (environment["MainMemorySize"], environment["LogicalCPUs"]) == (333, 48)
    assert get_entity(snapshot, "Activity", "job")["IDFromEndpoint"] == "urn:7"
    extensions = get_entity(snapshot, "ApplicationEnvironment", "gcc").extensions
    assert [extension.value for extension in extensions] == ["compiler", "c"]


def test_xml_reader_reads_document_as_ipf_writes_it():
    (fragment,) = parse_source("""\
        <Entities xmlns="http://info.teragrid.org/glue/2009/02/spec_2.0_r02"><ComputingShare>
        <ID>long</ID><Extension Key="K">v</Extension><Service>urn:ce</Service><ServingState>production</ServingState>
        <ComputingService>urn:ce</ComputingService></ComputingShare></Entities>""").fragments
    assert fragment.values["ServiceID"] == ("urn:ce",)
    assert [extension[:2] for extension in fragment.extensions] == [("K", "v")]


def test_json_reader_reads_policy_as_cloud_info_provider_writes_it():
    policy = {
        "ID": "urn:policy",
        "OtherInfo": {"site_name": "NORTH"},
        "Associations": {"Share": ["urn:ce/share"], "PolicyUserDomain": ["ops"]},
        "Rule": ["VO:ops"],
        "Scheme": "org.glite.standard",
    }
    snapshot = make_snapshot(SERVICE + SHARE, json.dumps({"MappingPolicy": [policy]}))
    assert get_codes(snapshot, "error", "warning") == []
    values = get_entity(snapshot, "Policy", "urn:policy").values
    assert values["OtherInfo"] == ("site_name=NORTH",)
    assert values["ShareID"] == ("urn:ce/share",)
    assert values["UserDomainID"] == ("ops",)


@pytest.mark.parametrize("class_name", ["CloudComputingEndpoint", "AcceleratorEnvironment"])
@pytest.mark.parametrize(
    "template",
    [
        "[Location]\nID = a\n[CLASS]\nID = b",
        '{"Location": [{"ID": "a"}], "CLASS": [{"ID": "b"}]}',
        "<GLUE2><Location><ID>a</ID></Location><CLASS><ID>b</ID></CLASS></GLUE2>",
        "dn: GLUE2ResourceID=b,o=glue\nobjectClass: GLUE2Resource\nobjectClass: GLUE2CLASS",
        "dn: GLUE2LocationID=a,o=glue\n\ndn: GLUE2CLASSID=b,o=glue\nobjectClass: GLUE2CLASS\nGLUE2CLASSID: b",
    ],
    ids=["ini", "json", "xml", "ldif subclass", "ldif top class"],
)
def test_reader_names_class_of_glue_21(template, class_name):
    findings = parse_source(template.replace("CLASS", class_name)).findings
    assert any(f'{class_name}" is a class of GLUE 2.1' in finding.message for finding in findings)


@pytest.mark.parametrize("format_name", [None, "json", "srr"])
def test_reader_names_crr(format_name):
    with pytest.raises(SourceError, match=r"compute resource report \(CRR\)"):
        parse_source('{"computingresources": {}}', format_name=format_name)


@pytest.mark.parametrize(
    ("implementation", "reserved_gb", "expected_sizes"),
    [
        ("dCache", 900, (1000, 600, None, 400)),
        ("dCache", 100, (1000, 600, None, 400)),
        ("other", 900, (1000, 600, None, 400)),
        ("other", 100, (1000, 600, 100, 300)),
    ],
)
def test_srr_reader_does_not_count_used_space_as_reserved(implementation, reserved_gb, expected_sizes):
    capacities = {"online": {"totalsize": 1000 * GB, "usedsize": 600 * GB, "reservedsize": reserved_gb * GB}}
    snapshot = make_snapshot(build_srr(implementation, storagecapacity=capacities))
    assert get_sizes(snapshot, "StorageServiceCapacity") == expected_sizes
    assert json.loads(glueman.render(snapshot, "srr"))["storageservice"]["storagecapacity"] == capacities


def test_srr_reader_separates_storm_instances_of_one_site():
    hosts = ["alpha.example.org", "beta.example.org"]
    snapshot = make_snapshot(*(build_srr("storm", host) for host in hosts))
    for host in hosts:
        (share,) = glueman.query(snapshot, "StorageShare", f"Endpoint.URL=*{host}*")
        assert share.values["ServiceID"] == (f"urn:glue2:NORTH/{host}/storage",)


def test_srr_reader_brackets_ipv6_address_of_dcache_door():
    (endpoint,) = glueman.query(make_snapshot(build_srr("dCache", "2001:db8:0:0:0:0:0:1")), "StorageEndpoint")
    assert endpoint["URL"] == "https://[2001:db8:0:0:0:0:0:1]:8443/"


@pytest.mark.parametrize(
    ("implementation", "share", "expected_sizes"),
    [
        ("storm", {}, (9, 1, None, 8)),
        ("DPM", {"usedsize": -5}, (9, None, None, None)),
        ("DPM", {"totalsize": -1, "numberoffiles": -1}, (None, 1, None, None)),
        ("DPM", {"freesize": 8 * GB}, (9, 1, None, 8)),
        ("DPM", {"freesize": 2 * GB + 1}, (9, 1, None, 2)),
    ],
)
def test_srr_round_trip_keeps_what_producers_write(implementation, share, expected_sizes):
    text = build_srr(implementation, share=share)
    snapshot = make_snapshot(text, site="NORTH")
    assert get_codes(snapshot) == []
    assert get_sizes(snapshot, "StorageShareCapacity") == expected_sizes
    for format_name in READABLE_FORMATS:
        reloaded, _ = round_trip(snapshot, format_name)
        assert json.loads(glueman.render(reloaded, "srr")) == json.loads(text), format_name
