"""Queries and XPath on /glue2, and the `query` command, which can send them."""

import csv
import functools
import http.server
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from lxml import etree

import glueman
from glueman.model.errors import QueryTimeoutError
from glueman.snapshot.query import CompiledQuery, Query
from tests.serve.support import serve_in_process
from tests.support.data import SERVICE, get_codes, make_snapshot
from tests.support.system import EXAMPLE, require_program, run_command, run_glueman, wait_until
from tests.support.validators import load_official_xsd

ATLAS_CONDITIONS = ["MappingPolicy.Rule=vo:atlas", "FreeSlots>=100", "Name=long*"]


def send_query(server, class_name=None, **parameters):
    if class_name:
        parameters["class"] = class_name
    return server.get(f"/glue2?{urlencode(parameters, doseq=True)}")


@pytest.fixture(scope="module")
def grid(grid_site):
    return glueman.load(grid_site.directory / "grid")


def test_query_applies_conditions_sort_limit_and_attributes(server, grid):
    shares = [entity for entity in grid if entity.cls.name == "ComputingShare" and entity.id.endswith("/long_atlas")]
    expected_slots = sorted((share["FreeSlots"] for share in shares if share["FreeSlots"] >= 100), reverse=True)
    response = send_query(
        server,
        "ComputingShare",
        where=ATLAS_CONDITIONS,
        sort="-FreeSlots",
        limit=3,
        attributes="freeslots,AdminDomain.ID",
        format="csv",
    )
    header, *rows = csv.reader(io.StringIO(response.text))
    assert header == ["FreeSlots", "AdminDomain.ID"]
    assert [int(free_slots) for free_slots, _ in rows] == expected_slots[:3]
    assert all(domain_id.startswith("SITE-") for _, domain_id in rows)
    assert int(response.headers["X-Total-Count"]) == len(expected_slots) > 3


def test_query_sorts_absent_and_placeholder_values_last():
    def get_sorted_ids(sort):
        return [entity.id for entity in glueman.query(snapshot, "DataStore", sort=sort)]

    size_lines = {"a": "TotalSize = 999999999", "b": "TotalSize = 10", "c": "", "d": "TotalSize = 9"}
    sections = [
        f"[DataStore]\nID = {entity_id}\nType = disk\nLatency = online\n{size_line}\n"
        for entity_id, size_line in size_lines.items()
    ]
    snapshot = make_snapshot("".join(sections))
    assert get_sorted_ids("TotalSize") == ["d", "b", "a", "c"]
    assert get_sorted_ids("-TotalSize,-ID") == ["b", "d", "c", "a"]


@pytest.mark.parametrize("format_name", ["xml", "xml-nested", "ldif", "json", "ini"])
@pytest.mark.parametrize(
    "conditions", [ATLAS_CONDITIONS, ["ID=urn:glue2:ce1.site3.example.org/share/short_cms"]], ids=["scan", "index"]
)
def test_query_result_is_valid_document_with_only_matches(server, grid, format_name, conditions):
    response = send_query(server, "Share", where=conditions, attributes="FreeSlots", format=format_name)
    if format_name.startswith("xml"):
        load_official_xsd(format_name).assertValid(etree.XML(response.body))
    results = make_snapshot(response.body)
    assert get_codes(results) == []
    expected_shares = glueman.query(grid, "Share", *conditions)
    assert len(expected_shares) > 0
    for share, expected_share in zip(results, expected_shares, strict=True):
        assert share.id == expected_share.id
        assert share["FreeSlots"] == expected_share["FreeSlots"]
        assert share["Name"] is None
        assert share.values["ServiceID"] == expected_share.values["ServiceID"]


def test_ldif_result_has_same_dn_as_full_document(server):
    result_lines = send_query(server, where="ID=urn:ce/share", format="ldif").text.split("\n")
    (dn_line,) = (line for line in result_lines if "ShareID=" in line)
    assert f"\n{dn_line}\n" in send_query(server, format="ldif").text


def test_csv_and_table_escape_formulas_and_control_characters(server):
    assert "'=HYPERLINK(1)" in send_query(server, where="ID=urn:ce/share", format="csv").text
    table_lines = send_query(server, where="ID=urn:ce/share", format="table").text.split("\n")
    assert table_lines[1] == "urn:ce/share  =HYPERLINK(1)\\x9b"


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"class": "Shares"}, "did you mean Share?"),
        ({"wher": "a=b"}, "did you mean where?"),
        ({"class": "Share", "where": "FreeSlots>many"}, "expected an integer"),
        ({"class": ["Share", "Service"]}, "only once"),
        ({"limit": "-1"}, "expected a non-negative integer"),
        ({"format": "yaml"}, "unknown format yaml"),
        ({"class": "Share", "attributes": "Service.Name"}, "only a table or CSV"),
        ({"xpath": "//a["}, "xpath: Invalid"),
        ({"xpath": "document('file:///etc/passwd')"}, "xpath: Unregistered function"),
        ({"xpath": "//a", "format": "json"}, "choose from xml"),
    ],
)
def test_invalid_query_gets_400_with_cause(server, parameters, expected_message):
    response = send_query(server, **parameters)
    assert response.status == 400
    assert expected_message in response.text


def test_query_handles_long_path_with_several_links_per_step(server):
    assert send_query(server, "AdminDomain", where="Domain." * 60 + "ID=x").headers["X-Total-Count"] == "0"


def test_query_stops_at_deadline(grid):
    for query in Query("Share", ("Name=*x*",)), Query("Share", sort=("Service.Share.Name",)):
        with pytest.raises(QueryTimeoutError):
            CompiledQuery(query, deadline=1e-9).run(grid)


@pytest.mark.parametrize(
    ("xpath", "expected_text"),
    [
        ("count(//AdminDomain)", "13"),
        ("count(/glue:GLUE2/g:AdminDomain[g:ID != 'g:x'])", "13"),
        ("count(//*[local-name() = 'AdminDomain']) > 12", "true"),
        ("concat('glue:', //Location[1]/Place = //Location[1]/Place)", "glue:true"),
    ],
)
def test_xpath_returns_scalar_as_text(server, xpath, expected_text):
    assert send_query(server, xpath=xpath).text == f"{expected_text}\n"


def test_xpath_applies_to_nested_xml_and_query_results(server):
    xpath = "//AdminDomain[ID='SITE']/ComputingService/ID | //ComputingShare[ID='urn:ce/share']/@BaseType"
    response = send_query(server, xpath=xpath, format="xml-nested")
    namespace = "{http://schemas.ogf.org/glue/2009/03/spec_2.0_r1}"
    assert [(node.tag, node.text) for node in etree.XML(response.body)] == [
        (f"{namespace}ID", "urn:ce"),
        (f"{namespace}Value", "Share"),
    ]
    assert send_query(server, xpath="count(/*/*)", where="ID=SITE").text == "1\n"


@pytest.mark.parametrize(
    ("xpath", "expected_names"),
    [("/", ["GLUE2"]), ("/*/..", ["GLUE2"]), ("/*/*/ID | /", ["GLUE2", "ID"]), ("/*/*/ID/.", ["ID"]), ("/no/..", [])],
)
def test_xpath_returns_document_node_as_root_element(server, xpath, expected_names):
    results = etree.XML(send_query(server, xpath=xpath, where="ID=SITE").body)
    assert [etree.QName(node).localname for node in results] == expected_names


def test_xpath_returns_namespace_node_as_uri(server):
    results = etree.XML(send_query(server, xpath="//namespace::*", where="ID=SITE").body)
    uris = {node.text for node in results}
    assert "http://www.w3.org/XML/1998/namespace" in uris
    assert all(uri.startswith("http") for uri in uris)


def test_xpath_timeout_ends_process_without_blocking_other_requests(short_timeout_server):
    server = short_timeout_server
    with ThreadPoolExecutor() as pool:
        slow_query = pool.submit(send_query, server, xpath="count(//*[count(//*[count(//*) > 1]) > 1])")
        assert server.get("/glue2?where=ID=SITE").status == 200
        assert slow_query.result().status == 422
        assert "timed out" in slow_query.result().text
    assert run_command(require_program("pgrep"), "-P", server.process.pid, status=1).stdout == ""
    assert send_query(server, xpath="1 + 1").text == "2\n"


def test_xpath_process_stops_when_idle_and_restarts_on_demand(site, monkeypatch):
    monkeypatch.setattr("glueman.serve.xpath._IDLE_TIMEOUT_SECONDS", 0.05)
    site.write("a.ini", SERVICE)
    site.configure("providers.a.file = 'a.ini'")
    with serve_in_process(site) as server:
        for _ in range(2):
            assert send_query(server, xpath="1 + 1").text == "2\n"
            wait_until(lambda: server.service.xpath._process is None)


@pytest.mark.parametrize("options", [[], ["-f", "csv", "-s", "-FreeSlots", "-n", "2"], ["-f", "json", "-a", "Name"]])
def test_query_command_prints_same_output_from_files_and_server(server, grid_site, options):
    arguments = ["query", "ComputingShare", *ATLAS_CONDITIONS, *options]
    local_output = grid_site.run(*arguments).stdout
    assert "long_atlas" in local_output
    assert grid_site.run(*arguments, "--from", server.url).stdout == local_output


def test_query_command_sends_query_to_server_and_exits_with_1_without_matches(server):
    assert run_glueman("query", "Share", "Name=no&such+share", "--from", server.url, status=1).stdout == "ID  Name\n"
    (access_log_line,) = wait_until(lambda: [line for line in server.log.split("\n") if "such%2Bshare" in line])
    response_size = int(access_log_line.split()[-2])
    assert response_size < 1000
    run_glueman("query", "Share", "Name=none", "--from", EXAMPLE, status=1)


def test_query_command_shows_columns_of_conditions_and_sort():
    assert run_glueman("query", "Share", "ServingState=production", "-s", "FreeSlots", "--from", EXAMPLE).stdout == (
        "Class           ID                                    Name  ServingState  FreeSlots\n"
        "ComputingShare  urn:glue2:ce.example.org/share/long   long  production          120\n"
        "StorageShare    urn:glue2:se.example.org/share/atlas        production\n"
    )


def test_query_command_evaluates_static_url_locally():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=EXAMPLE.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as file_server:
        threading.Thread(target=file_server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{file_server.server_port}/example.ini"
            assert run_glueman("query", "Location", "-a", "Place", "--from", url).stdout == "Place\nGenève\n"
            assert "answered 404" in run_glueman("render", f"{url}.missing", status=2).stderr
        finally:
            file_server.shutdown()
