"""No route shows private data to a client without a credential."""

from urllib.parse import quote

import pytest

from glueman.formats.registry import BUILT_IN
from tests.serve.support import BES_REQUEST, TOKEN, TOKEN_HEADERS
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE


@pytest.mark.parametrize(
    "path",
    [
        *(f"/glue2?format={name}" for name in (*BUILT_IN, "csv", "table") if name not in ("srr", "crr")),
        "/glue2?class=Activity",
        "/glue2?class=UserDomain&where=ID=urn:vo",
        "/glue2?class=Share&where=ID=urn:ce/share",
        "/glue2?class=Share&attributes=ActivityID,Activity.Owner&format=csv",
        "/glue2?xpath=//Owner",
        "/arex/rest/1.0/info",
        "/bes",
    ],
)
def test_route_hides_private_data_with_cold_and_warm_cache(server, path):
    def send_request(headers):
        return server.request("POST", path, BES_REQUEST, headers) if path == "/bes" else server.get(path, headers)

    for _ in range(2):
        authenticated = send_request(TOKEN_HEADERS)
        anonymous = send_request({})
        assert "secret" in authenticated.text
        assert "private" in authenticated.headers["Cache-Control"]
        assert anonymous.status == 200
        assert "secret" not in anonymous.text
    assert send_request({"If-None-Match": authenticated.headers["ETag"]}).status == 200


@pytest.mark.parametrize(
    ("class_name", "condition"),
    [
        ("Entity", "ID=urn:ce/secret-job"),
        ("Activity", "ShareID=urn:ce/share"),
        ("Share", "ActivityID=urn:ce/secret-job"),
        ("Share", "ActivityID=*"),
        ("Service", "Share.Activity.Owner=/CN=secret-owner"),
        ("UserDomain", "Member=/CN=secret-member"),
        ("Entity", "Extension.Note=*"),
    ],
)
def test_total_count_excludes_private_matches(server, class_name, condition):
    path = f"/glue2?class={class_name}&where={quote(condition)}&limit=0"
    for _ in range(2):
        assert server.get(path).headers["X-Total-Count"] == "0"
        assert server.get(path, TOKEN_HEADERS).headers["X-Total-Count"] == "1"


def test_private_counts_diagnostics_and_refresh_require_credential(server):
    anonymous = server.get("/status").json()
    authenticated = server.get("/status", TOKEN_HEADERS).json()
    assert authenticated["entities"] == anonymous["entities"] + 1
    assert authenticated["sources"][0]["entities"] == anonymous["sources"][0]["entities"] + 1
    assert authenticated["sources"][0]["file"] == "grid/*.ini"
    assert "file" not in anonymous["sources"][0]
    assert server.request("POST", "/refresh/grid").status == 401


def test_public_activities_grants_jobs_but_neither_diagnostics_nor_refresh(site):
    site.write("a.ini", SERVICE + SHARE + ENDPOINT + PRIVATE)
    site.write("tokens", TOKEN)
    site.configure("public_activities = true\nhttp.token_file = 'tokens'\nproviders.a.file = 'a.ini'")
    with site.serve() as server:
        assert "secret-job" in server.get("/glue2?class=Activity").text
        assert "a.ini" not in server.get("/status").text
        assert server.request("POST", "/refresh/a").status == 401

        assert "a.ini" in server.get("/status", TOKEN_HEADERS).text
        assert server.request("POST", "/refresh/a", headers=TOKEN_HEADERS).status == 200
