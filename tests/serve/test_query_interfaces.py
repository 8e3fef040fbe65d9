"""Every interface gives the same answer to a query, and reads all lines of a repeated request header."""

import http.client
import re
from contextlib import closing
from urllib.parse import urlencode

import pytest

import glueman
from tests.bes.test_server import build_message, build_query
from tests.cim.support import create_connection
from tests.support.data import ENDPOINT, SERVICE
from tests.support.sites import Site

GPU_COUNTS = frozendict(small=2, large=16, huge=100, negative=-1, unknown="many")
SHARES = "".join(
    f"[ComputingShare]\nID = urn:share/{name}\nServingState = production\nServiceID = urn:ce\n"
    f"EndpointID = urn:ce/endpoint\nExtension.GPUs = {gpu_count}\n"
    for name, gpu_count in GPU_COUNTS.items()
)
CONDITIONS = ("AdminDomain.ID=SITE", "Extension.GPUs>=10")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("interfaces"))
    site.write("site.ini", SERVICE + ENDPOINT + SHARES)
    site.configure("providers.static.file = 'site.ini'")
    return site


@pytest.fixture(scope="module")
def server(site):
    with site.serve() as server:
        yield server


def find_share_names(text):
    return list(dict.fromkeys(re.findall(r"urn:share/(\w+)", text)))


def send_header_lines(server, path, name, values):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.putrequest("GET", path, skip_accept_encoding=True)
        for value in values:
            connection.putheader(name, value)
        connection.endheaders()
        response = connection.getresponse()
        return response.status, response.headers


@pytest.mark.parametrize("class_name", ["Entity", "Share", "ComputingShare"])
def test_query_gives_same_results_in_command_http_console_and_bes(site, server, class_name):
    expected = ["large", "huge"]
    command_result = site.run("query", class_name, *CONDITIONS, "-s", "Extension.GPUs", "--from", "site.ini")
    assert find_share_names(command_result.stdout) == expected
    query_string = urlencode({"class": class_name, "where": CONDITIONS, "sort": "Extension.GPUs"}, doseq=True)
    assert find_share_names(server.get(f"/glue2?{query_string}&format=csv").text) == expected
    assert find_share_names(server.get(f"/browse?{query_string}").text) == expected
    message = build_message(build_query(class_name, *CONDITIONS))
    response = server.request("POST", "/bes", message.encode(), {"Content-Type": "text/xml"})
    assert set(find_share_names(response.text)) == set(expected)


def test_match_compares_extension_numbers(site):
    matches = glueman.match(glueman.load(site.directory / "site.ini"), '&(executable="a")', *CONDITIONS)
    assert {match.share.id for match in matches.ranked} == {"urn:share/large", "urn:share/huge"}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("Value >= 10", {"16", "100"}),
        ("NOT 10 <= Value", {"2", "-1"}),
        ("Value = 2.0", {"2"}),
        ("Value = '2.0'", set()),
    ],
)
def test_cim_query_compares_extension_numbers(server, condition, expected):
    with create_connection(server) as client:
        instances = client.ExecQuery("WQL", f"SELECT * FROM GLUE2_Extension WHERE {condition}")
    assert {instance["Value"] for instance in instances} == expected


def test_csv_leaves_negative_extension_number_unescaped(server):
    response = server.get("/glue2?where=Extension.GPUs%3C0&attributes=Extension.GPUs&format=csv")
    assert response.text.split() == ["Extension.GPUs", "-1"]


@pytest.mark.parametrize("path", ["/glue2", "/arex/rest/1.0/info"])
def test_negotiation_reads_every_header_line(server, path):
    status, headers = send_header_lines(server, path, "Accept", ["image/png", "application/json"])
    assert (status, headers.get_content_type()) == (200, "application/json")
    _, headers = send_header_lines(server, path, "Accept-Encoding", ["br", "gzip"])
    assert headers["Content-Encoding"] == "gzip"
    status, _ = send_header_lines(server, path, "If-None-Match", ['"other"', server.get(path).headers["ETag"]])
    assert status == 304
