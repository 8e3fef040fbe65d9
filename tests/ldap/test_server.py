"""The LDAP server of `glueman serve`, as its clients see it."""

import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import ldap3
import pytest

import glueman
from benchmarks.grid import write_grid
from glueman.formats.ldif.schema import AttributeType, get_definitions
from glueman.ldap import ber
from glueman.ldap.messages import ResultCode
from glueman.ldap.protocol import ABANDON, ENTRY, PAGED_RESULTS_OID, SEARCH_DONE
from tests.support.arc import ArcClient
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, dump_contents
from tests.support.ldap import (
    LDAP_CONFIG,
    MATCH_ALL_FILTER,
    RawLdapClient,
    encode_assertion,
    encode_search,
    encode_sequence,
    get_ldap_port,
    parse_ldif_entries,
    run_ldapsearch,
)
from tests.support.sites import Site
from tests.support.slapd import SCHEMAS, Slapd, parse_schema_definitions
from tests.support.system import EXAMPLE, require_shared, require_system_file, run_glueman, wait_until

FILE_PROVIDER = "[providers.data]\nfile = 'data/*'\n"
FREE_SLOTS = "GLUE2ComputingShareFreeSlots"
OR_TAG = 0xA1
NOT_TAG = 0xA2
EQUALITY_TAG = 0xA3


@pytest.fixture(scope="module")
def grid_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("ldap"))
    write_grid(site.directory / "data", 40)
    site.write("data/private.ini", SERVICE + ENDPOINT + SHARE + PRIVATE)
    site.configure(LDAP_CONFIG + FILE_PROVIDER)
    return site


@pytest.fixture(scope="module")
def port(grid_site):
    with grid_site.serve() as server:
        yield get_ldap_port(server)


@pytest.fixture(scope="module")
def short_timeout_server(tmp_path_factory):
    """Only for the tests of `client_timeout`, because a stalled machine would trigger the timeout in any other."""
    site = Site(tmp_path_factory.mktemp("short-timeout"))
    write_grid(site.directory / "data", 40)
    site.write("data/own.ini", SERVICE)
    site.configure(f"{LDAP_CONFIG}client_timeout = 2\n{FILE_PROVIDER}")
    with site.serve() as server:
        yield server


def count_entries(port, base, *arguments):
    return run_ldapsearch(port, base, *arguments).stdout.count("dn: ")


def list_open_files(process):
    targets = set()
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.add(link.readlink())
    return targets


def test_search_returns_rendered_ldif_without_private_data(grid_site, port):
    assert "secret" not in run_ldapsearch(port, "o=glue", "*", "+").stdout

    rendered_entries = parse_ldif_entries(grid_site.run("render", "-f", "ldif").stdout)
    assert parse_ldif_entries(run_ldapsearch(port, "o=glue").stdout) == rendered_entries

    private_filter = "(|(GLUE2UserDomainMember=*)(GLUE2ActivityID=*)(GLUE2ExtensionValue=secret*))"
    assert run_ldapsearch(port, "o=glue", private_filter).stdout == ""


def test_root_dse_and_subschema_are_usable_by_ldap3(port):
    server = ldap3.Server("127.0.0.1", port, get_info=ldap3.ALL)
    with ldap3.Connection(server) as connection:
        assert server.info.naming_contexts == ["o=glue", "o=infosys"]
        assert server.schema.object_classes["GLUE2ComputingShare"].superior == ["GLUE2Share"]
        connection.search("o=glue", f"({FREE_SLOTS}>=490)", attributes=[FREE_SLOTS, "modifyTimestamp"])
        attributes = connection.response[0]["attributes"]
    assert 490 <= attributes[FREE_SLOTS] < 500
    assert attributes["modifyTimestamp"] <= datetime.now(UTC)


def test_glue1_definitions_equal_deployed_schema(tmp_path):
    expected = {}
    for name in "CORE", "MDS", "CE", "CESEBind", "SE":
        expected |= parse_schema_definitions(require_system_file(SCHEMAS / f"Glue-{name}.schema"))
    assert len(expected) > 300

    lines = []
    for definition in get_definitions():
        keyword = "attributetype" if isinstance(definition, AttributeType) else "objectclass"
        lines.append(f"{keyword} {' '.join(definition.format_definition())}\n")
    schema_path = tmp_path / "glueman.schema"
    schema_path.write_text("".join(lines).replace(" SUP top STRUCTURAL MAY ( Mds", " STRUCTURAL MAY ( Mds"))
    actual = parse_schema_definitions(schema_path)
    assert {oid: definition for oid, definition in actual.items() if oid in expected} == expected


def test_infosys_has_current_statistics(port):
    probe_filter = "(|(objectClass=UpdateStats)(objectClass=InfoSystemStats))"
    ldif = run_ldapsearch(port, "o=infosys", probe_filter, "*", "modifyTimestamp").stdout
    statistics = dict(line.split(": ") for line in ldif.strip().split("\n"))
    modified_at = datetime.strptime(statistics["modifyTimestamp"], "%Y%m%d%H%M%S%z").timestamp()

    assert int(statistics["TotalEntries"]) == count_entries(port, "o=glue", "1.1")
    assert time.time() - modified_at < 60
    assert run_ldapsearch(port, "o=glue", "(modifyTimestamp>=29990101000000Z)").stdout == ""
    assert run_ldapsearch(port, "o=glue", "-s", "base", "(modifyTimestamp>=2000010100+01)").stdout


def test_abandon_and_next_search_are_processed_during_long_response(port):
    with RawLdapClient(port, receive_buffer=4096) as client:
        long_search_id = client.send(encode_search())
        message_id, _, _ = client.receive()
        assert message_id == long_search_id

        client.send(ber.encode_integer(long_search_id, ABANDON))
        short_search_id = client.send(encode_search(scope=0))
        entry_message_ids = []
        message_id, tag, _ = client.receive()
        while tag != SEARCH_DONE:
            entry_message_ids.append(message_id)
            message_id, tag, _ = client.receive()
        assert entry_message_ids[-1] == short_search_id
        assert len(entry_message_ids) < 9000

        _, _, entries = client.request(encode_search(scope=0))
        assert entries.keys() == {"o=glue"}


def test_time_limit_ends_response_that_is_read_slowly(port):
    with RawLdapClient(port, receive_buffer=4096) as client:
        client.send(encode_search(seconds=1))
        # The limit counts from the start of the search, which is only certain once a message has arrived.
        _, tag, elements = client.receive()
        time.sleep(1.2)
        while tag == ENTRY:
            _, tag, elements = client.receive()
    assert elements[0] == bytes([ResultCode.TIME_LIMIT_EXCEEDED])


def test_listener_serves_others_and_drops_clients_that_stop_reading(short_timeout_server):
    port = get_ldap_port(short_timeout_server)
    initial_files = list_open_files(short_timeout_server.process)
    requests = b"".join(encode_sequence(ber.encode_integer(number), encode_search()) for number in range(1, 200))
    clients = [RawLdapClient(port, receive_buffer=4096) for _ in range(20)]
    for client in clients:
        client.socket.sendall(requests)

    assert run_ldapsearch(port, "o=glue", "(GLUE2DomainID=SITE)", "1.1").stdout == "dn: GLUE2DomainID=SITE,o=glue\n\n"
    wait_until(lambda: list_open_files(short_timeout_server.process) <= initial_files)
    for client in clients:
        with client, suppress(ConnectionError):
            message_count = sum(1 for _ in iter(client.receive, None))
            assert message_count < 10_000


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        pytest.param(b"GET / HTTP/1.1\r\n\r\n", b"not LDAP", id="http"),
        pytest.param(b"\x30\x84\x01\x00\x00\x01", b"16 MB", id="too_large"),
        pytest.param(b"\x30\x80\x02\x01\x01", b"indefinite", id="indefinite_length"),
        pytest.param(encode_sequence(ber.encode_integer(1), b"\x63\x02\x04\x05"), b"longer than", id="overrun"),
        pytest.param(encode_sequence(ber.encode_integer(1), b"\x65\x00"), b"unknown LDAP request tag 0x65", id="tag"),
    ],
)
def test_listener_disconnects_with_notice_after_malformed_request(port, data, expected_message):
    with RawLdapClient(port) as client:
        client.socket.sendall(data)
        _, _, (_, _, diagnostic_message, *_) = client.receive()
        assert expected_message in diagnostic_message
        with suppress(ConnectionError):
            assert client.receive() is None


def test_listener_disconnects_after_incomplete_request_times_out(short_timeout_server):
    with RawLdapClient(get_ldap_port(short_timeout_server)) as client:
        client.socket.sendall(b"\x30\x20\x02")
        with suppress(ConnectionError):
            assert client.receive() is None


def test_search_ignores_unknown_trailing_elements(port):
    extension = ber.encode_string("later", 0x9E)
    extended_filter = encode_sequence(
        ber.encode_string("GLUE2DomainID"), ber.encode_string("SITE-0001"), extension, tag=EQUALITY_TAG
    )
    ((tag, content),) = ber.decode_elements(encode_search(condition=extended_filter))
    extended_search = encode_sequence(content, extension, tag=tag)
    with RawLdapClient(port) as client:
        expected = client.request(encode_search(condition=encode_assertion("GLUE2DomainID", "SITE-0001")))
        assert client.request(extended_search + extension) == expected
    _, _, entries = expected
    assert len(entries) == 1


@pytest.mark.parametrize(
    "control_value",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"abc", id="not_ber"),
        pytest.param(encode_sequence(ber.encode_integer(1)), id="no_cookie"),
        pytest.param(encode_sequence(b"\x02\x01\xff", ber.encode_string("")), id="negative_size"),
    ],
)
def test_invalid_paging_control_fails_only_its_search(port, control_value):
    control = encode_sequence(ber.encode_string(PAGED_RESULTS_OID), ber.encode_element(ber.STRING, control_value))
    with RawLdapClient(port) as client:
        result_code, _, _ = client.request(encode_search() + encode_sequence(control, tag=ber.CONTROLS))
        assert result_code == ResultCode.PROTOCOL_ERROR
        result_code, _, _ = client.request(encode_search(scope=0))
        assert result_code == ResultCode.SUCCESS


def test_search_rejects_deep_filter_and_accepts_wide_filter(port):
    deep_filter = MATCH_ALL_FILTER
    for _ in range(5000):
        deep_filter = encode_sequence(deep_filter, tag=NOT_TAG)
    assertions = [encode_assertion("GLUE2DomainID", f"SITE-{number:04}") for number in range(50_000)]
    wide_filter = encode_sequence(*assertions, tag=OR_TAG)

    with RawLdapClient(port) as client:
        result_code, _, _ = client.request(encode_search(condition=deep_filter))
        assert result_code == ResultCode.PROTOCOL_ERROR
        _, _, entries = client.request(encode_search(condition=wide_filter))
        assert len(entries) == 40


def test_paged_search_stays_on_its_snapshot_after_refresh(site):
    def write_shares(free_slots):
        shares = [SHARE.replace("share", f"{free_slots}/{index}") + f"FreeSlots = {free_slots}\n" for index in range(9)]
        site.write("data/a.ini", "".join(shares))

    write_shares(free_slots=1)
    site.configure(LDAP_CONFIG + FILE_PROVIDER)
    with site.serve() as server, ldap3.Connection(ldap3.Server("127.0.0.1", get_ldap_port(server))) as connection:
        entries = connection.extend.standard.paged_search(
            "o=glue", "(objectClass=GLUE2Share)", attributes="*", paged_size=2
        )
        first_entry = next(entries)
        write_shares(free_slots=2)
        site.run("refresh", "data")

        assert count_entries(get_ldap_port(server), "o=glue", f"({FREE_SLOTS}=2)") == 9
        assert [entry["attributes"][FREE_SLOTS] for entry in (first_entry, *entries)] == [1] * 9

        connection.search("o=glue", "(objectClass=*)", paged_size=2, paged_cookie=b"old")
        assert connection.result["result"] == ResultCode.UNWILLING_TO_PERFORM


def test_server_is_unavailable_until_sources_are_ready_and_applies_reloads(site):
    site.write_script("p.sh", f"until [ -e go ]; do sleep 0.02; done; printf '{SERVICE}{PRIVATE}'")
    provider = "[providers.p]\ncommand = ['./p.sh']\n"
    site.configure(f"public_activities = true\n{LDAP_CONFIG}{provider}")
    with site.serve(ready=False) as server:
        port = get_ldap_port(server)
        run_ldapsearch(port, "o=glue", status=ResultCode.UNAVAILABLE)
        site.write("go", "")
        wait_until(lambda: server.get("/healthz").status == 200)
        assert "secret-job" in run_ldapsearch(port, "o=glue").stdout

        site.configure(f"{LDAP_CONFIG}level = 'top'\n{provider}")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in server.log)
        assert "urn:ce" in run_ldapsearch(port, "GLUE2GroupID=grid,o=glue").stdout
        assert "secret" not in run_ldapsearch(port, "o=glue").stdout

        site.configure(provider)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.log.count("reloaded") == 2)
        run_ldapsearch(port, "o=glue", status=255)  # The connection is refused.


def test_services_and_resource_groups_are_aliases(site):
    site.write("data/arc.ldif", require_shared("samples/glue2-ldif/arc-6.17-generated.ldif").read_text())
    site.write("data/other.ini", SERVICE)
    site.configure(f"{LDAP_CONFIG}level = 'resource'\n{FILE_PROVIDER}")
    service_ids = ("urn:ce", "urn:ogf:ComputingService:ce.example.org:arex")
    with site.serve() as server:
        port = get_ldap_port(server)
        for base_rdn, group_id in ("GLUE2GroupID=resource", "resource"), ("GLUE2GroupName=services", "services"):
            ldif = run_ldapsearch(port, f"{base_rdn},o=glue", "(objectClass=GLUE2Service)", "1.1").stdout
            expected = {f"dn: GLUE2ServiceID={service_id},GLUE2GroupID={group_id},o=glue" for service_id in service_ids}
            assert parse_ldif_entries(ldif).keys() == expected
        assert count_entries(port, "GLUE2ServiceID=urn:ce,GLUE2GroupID=services,o=glue") == 1
        assert count_entries(port, "o=glue", "(objectClass=GLUE2Service)") == 2


def test_arc_client_lists_queue_and_brokers_job(site):
    example = EXAMPLE.read_text(encoding="utf-8")
    site.write("data/a.ini", example.partition("[ComputingEndpoint]")[0])
    site.configure(LDAP_CONFIG + FILE_PROVIDER)
    arc_client = ArcClient(site.directory / "arc")
    with site.serve() as server:
        # The client contacts the endpoints, so they must point to the test's own server.
        site.write("data/a.ini", example.replace("https://ce.example.org:443", server.url))
        site.run("refresh", "data")
        url = f"ldap://127.0.0.1:{get_ldap_port(server)}"
        info = arc_client.get_info(url)
        assert "Name: long" in info
        assert "Max wall-time: 48 hours" in info
        assert "Free slots: 120" in info
        assert arc_client.can_submit(url, '&(executable=/bin/true)(walltime="60")')
        assert not arc_client.can_submit(url, '&(executable=/bin/true)(walltime="6000")')


def test_ldap_url_is_accepted_as_input(tmp_path):
    snapshot = glueman.load(write_grid(tmp_path / "grid", 3))
    with Slapd(tmp_path).add(glueman.render(snapshot, "ldif")).start() as slapd:
        assert dump_contents(glueman.load(slapd.url)) == dump_contents(snapshot)
        site_url = f"{slapd.url}/GLUE2DomainID=SITE-0001,o=glue"
        assert "259 entities, 0 errors" in run_glueman("validate", "--profile", "egi", site_url).stdout
        assert "noSuchObject" in run_glueman("render", f"{slapd.url}/o=grid", status=2).stderr
    assert "cannot search the LDAP server" in run_glueman("validate", slapd.url, status=2).stdout
