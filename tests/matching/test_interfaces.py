"""The `match` command and the route POST /match."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import jsonschema
import pytest

from glueman.serve.match import PARAMETERS
from tests.matching.support import build_cluster, build_jsdl, build_section, build_xrsl, make_xml
from tests.support.sites import Site
from tests.support.system import wait_until

GRID = (
    build_cluster(
        "a", share={"MaxWallTime": 7200, "EstimatedAverageWaitingTime": 60, "FreeSlots": 9}, mapping={"Rule": "ALL"}
    )
    + build_cluster("b", share={"MaxWallTime": 7200, "EstimatedAverageWaitingTime": 5}, mapping={"Rule": "vo:atlas"})
    + build_cluster("c", share={"MaxWallTime": 60, "MappingQueue": '"q\\nforged"'})
    + build_cluster("d")
)
CONFIG = '[providers.static]\nfile = "grid.ini"\n'
JOB = build_xrsl("(walltime=60)")


@pytest.fixture(scope="module")
def grid_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("match"))
    site.configure(CONFIG)
    # Each cluster describes the domain, and a repeat within one source is a finding.
    domain = build_section("AdminDomain", "SITE", Name="SITE")
    site.write("grid.ini", domain + GRID.replace(domain, ""))
    site.write("job.xrsl", JOB)
    return site


@pytest.fixture(scope="module")
def server(grid_site):
    with grid_site.serve() as server:
        yield server


def test_match_command_prints_table_refusals_and_unjudged_requirements(grid_site):
    result = grid_site.run("match", "job.xrsl", "--explain")
    assert result.stdout.splitlines() == [
        "Rank  Share        Site  URL                         Queue  Wait  Free  Not judged",
        "   1  urn:b/share  SITE  https://b.example.org/arex  long      5",
        "   2  urn:a/share  SITE  https://a.example.org/arex  long     60     9",
        "   3  urn:d/share  SITE  https://d.example.org/arex  long               (walltime=60)",
        "",
        "refused urn:c/share",
        "  (walltime=60): MaxWallTime is 60 s",
    ]
    assert result.stderr == "not judged on 1 share: (walltime=60): MaxWallTime is not published\n"


def test_match_command_reads_stdin_and_writes_json(grid_site):
    job = build_jsdl(application=make_xml("p:POSIXApplication/p:WallTimeLimit", 3600))
    result = grid_site.run("match", "-", "--from", "grid.ini", "--vo", "cms", "-f", "json", input=job)
    entries = json.loads(result.stdout)
    assert [[entry[key] for key in ("share", "endpoint", "site", "rank")] for entry in entries] == [
        ["urn:a/share", "urn:a/endpoint", "SITE", 1],
        ["urn:d/share", "urn:d/endpoint", "SITE", 2],
    ]


def test_match_command_exits_with_1_if_no_share_matches(grid_site):
    result = grid_site.run("match", "-", "-f", "json", input=build_xrsl("(queue=none)(gpus=2)"), status=1)
    assert result.stdout == "[]\n"
    assert "not judged: (gpus=2)" in result.stderr


def test_match_command_exits_with_2_for_invalid_or_missing_file(grid_site):
    grid_site.write("bad.xrsl", "&\n(memory=lots)")
    assert 'bad.xrsl:2: error[unreadable] invalid memory "lots"' in grid_site.run("match", "bad.xrsl", status=2).stderr
    assert "absent.xrsl" in grid_site.run("match", "absent.xrsl", status=2).stderr
    assert "absent.ini" in grid_site.run("match", "job.xrsl", "--from", "absent.ini", status=2).stderr


def test_match_command_escapes_newline_in_published_text(grid_site):
    result = grid_site.run("match", "-", "--explain", input=build_xrsl("(queue=long)"))
    assert "the queue is q\\nforged" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (("--explain", "--vo", "atlas", "Service.ID!=urn:a"), 0),
        (("-f", "json", "-r", "random", "--seed", "3", "--strict", "-n", "1"), 0),
        (("--close-to", "urn:se"), 1),
    ],
)
def test_match_command_prints_same_output_for_server_and_file(grid_site, server, arguments, status):
    file_result = grid_site.run("match", "job.xrsl", "--from", "grid.ini", *arguments, status=status)
    server_result = grid_site.run("match", "job.xrsl", "--from", server.url, *arguments, status=status)
    assert server_result.stdout == file_result.stdout
    assert server_result.stderr == file_result.stderr


def test_match_command_matches_locally_if_url_serves_only_a_document(grid_site):
    grid_site.write("glue2", GRID)
    expected = grid_site.run("match", "job.xrsl").stdout
    handler = partial(SimpleHTTPRequestHandler, directory=grid_site.directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as file_server:
        threading.Thread(target=file_server.serve_forever, args=(0.01,), daemon=True).start()
        base_url = f"http://127.0.0.1:{file_server.server_port}"
        try:
            for url in (base_url, f"{base_url}/grid.ini"):
                assert grid_site.run("match", "job.xrsl", "--from", url).stdout == expected
        finally:
            file_server.shutdown()


def test_match_route_conforms_to_openapi_document(server):
    response = server.request("POST", "/match?explain&limit=2", JOB)
    assert response.status == 200
    assert response.headers.get_content_type() == "application/json"
    assert response.headers["X-Total-Count"] == "3"
    assert [entry["rank"] for entry in response.json()] == [1, 2, None]

    openapi = server.get("/openapi.json").json()
    jsonschema.validate(response.json(), openapi | {"$ref": "#/components/schemas/Matches"})
    assert [parameter["name"] for parameter in openapi["paths"]["/match"]["post"]["parameters"]] == list(PARAMETERS)


def test_match_route_returns_empty_list_if_no_share_matches(server):
    assert server.request("POST", "/match?where=FreeSlots>99", JOB).json() == []


@pytest.mark.parametrize(
    ("query_string", "job", "message"),
    [
        ("", "", "the job is empty"),
        ("", "&\n(count=x)", "job:2: "),
        ("", b"\xff\x00", "not UTF-8"),
        ("rankin=random", JOB, "did you mean ranking"),
        ("vo=a&vo=b", JOB, "only once"),
        ("limit=-1", JOB, "expected a non-negative integer"),
        ("strict=maybe", JOB, "true or false"),
        ("where=Nothing=1", JOB, "has no attribute"),
    ],
)
def test_match_route_rejects_invalid_request_with_cause(server, query_string, job, message):
    response = server.request("POST", f"/match?{query_string}", job)
    assert response.status == 400
    assert message in response.text


def test_match_route_rejects_oversized_job(server):
    assert server.request("POST", "/match", b"", {"Content-Length": str(2**24 + 1)}).status == 413


# The ranking creates the file "started", then blocks for as long as the file "blocked" exists.
RANKING_PLUGIN = """
import pathlib
import time

def rank_in_reverse(share, rng):
    pathlib.Path("started").touch()
    while pathlib.Path("blocked").exists():
        time.sleep(0.01)
    return (-ord(share.id[len("urn:")]),)
"""


def test_match_route_runs_plugin_ranking_without_blocking_other_requests(site, monkeypatch):
    site.configure(CONFIG)
    site.write("grid.ini", GRID)
    site.write("plugins/reverse.py", RANKING_PLUGIN)
    site.write("plugins/reverse-1.dist-info/METADATA", "Name: reverse\nVersion: 1\n")
    site.write(
        "plugins/reverse-1.dist-info/entry_points.txt", "[glueman.rankings]\nreverse = reverse:rank_in_reverse\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(site.directory / "plugins"), prepend=os.pathsep)
    blocking_file = site.write("blocked", "")

    with site.serve() as server, ThreadPoolExecutor(1) as executor:
        future = executor.submit(server.request, "POST", "/match?ranking=reverse", build_xrsl())
        try:
            wait_until((site.directory / "started").exists)
            assert server.get("/healthz").status == 200
            assert not future.done()
        finally:
            blocking_file.unlink()
        response = future.result()
    assert [entry["share"] for entry in response.json()] == ["urn:d/share", "urn:c/share", "urn:b/share", "urn:a/share"]
