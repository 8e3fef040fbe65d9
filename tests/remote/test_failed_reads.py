"""Whatever a remote source, a site list or a BDII's directory fails to deliver, the last successful data stays."""

import errno
import shutil
from email.utils import formatdate
from pathlib import Path

import pytest

import glueman
from glueman.runtime.retry import parse_retry_after
from tests.bdii.support import GLUE1_ENTRY, SERVICE_ENTRY, BdiiSite
from tests.remote.support import SITE_INI, configure_url_provider, make_raw_page
from tests.support.system import wait_until
from tests.support.web import build_site_ini


def load_services(site):
    """Return the service IDs that a one-shot command publishes, and whether it reports an error."""
    snapshot = glueman.load(config=site.config, activities=True)
    has_error = any(finding.severity == "error" for finding in glueman.validate(snapshot))
    return {service.id for service in glueman.query(snapshot, "Service")}, has_error


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(GLUE1_ENTRY, id="only GLUE 1.3"),
        pytest.param("dn: o=glue\nobjectClass: organization\no: glue\n", id="only the root"),
        pytest.param(make_raw_page(b"HTTP/1.0 204 No Content\r\n\r\n"), id="204"),
        pytest.param(make_raw_page(b"HTTP/1.0 404 Not Found\r\n\r\n"), id="404"),
        pytest.param(make_raw_page(b"HTTP/1.0 302 Found\r\n\r\n"), id="redirect without a target"),
        pytest.param(make_raw_page(), id="no response"),
    ],
)
def test_remote_source_keeps_last_output_in_later_command(site, web, page):
    web.pages["/a"] = SITE_INI
    configure_url_provider(site, f"{web.url}/a")
    assert load_services(site) == ({"urn:a"}, False)
    web.pages["/a"] = page
    for _ in range(2):
        assert load_services(site) == ({"urn:a"}, True)
    site.run("check", status=1)


@pytest.mark.parametrize(
    "broken_list",
    ["", "# Comment\n", "\0\0\0", "{a}B\n", "{a}B htp:/{url}\n", "{a}B http://127.0.0.1:x/b\n", "{a}B{url}/b\n", None],
)
def test_site_list_keeps_site_whose_line_cannot_be_read(site, web, broken_list):
    web.pages |= {"/a": build_site_ini("A"), "/b": build_site_ini("B")}
    line_a = f"A {web.url}/a\n"
    path = site.write("sites.conf", f"{line_a}B {web.url}/b\n")
    site.configure("[providers.grid]\nsites = 'sites.conf'\nttl = 0")
    assert load_services(site) == ({"urn:a", "urn:b"}, False)
    if broken_list is None:
        path.unlink()
    else:
        site.write("sites.conf", broken_list.format(a=line_a, url=web.url))
    for _ in range(2):
        assert load_services(site) == ({"urn:a", "urn:b"}, True)
    site.write("sites.conf", line_a)
    assert load_services(site) == ({"urn:a"}, False)


@pytest.mark.parametrize("name", ["bdii.conf", "ldif", "provider", "plugin"])
@pytest.mark.parametrize("fault", ["removed", "dangling link", "not permitted"])
def test_bdii_provider_keeps_last_output_if_path_is_inaccessible(site, monkeypatch, name, fault):
    bdii = BdiiSite(site, "ttl = 0")
    bdii.write_static_file("a", SERVICE_ENTRY + SERVICE_ENTRY.replace("=ce", "=old").replace(": ce", ": old"))
    bdii.write_script("provider/b", SERVICE_ENTRY.replace("=ce", "=se").replace(": ce", ": se"))
    bdii.write_script("plugin/c", "dn: GLUE2ServiceID=old,GLUE2GroupID=resource,o=glue\nchangetype: delete\n")
    assert load_services(site) == ({"ce", "se"}, False)

    path = site.directory / name
    if fault == "not permitted":
        # File modes do not restrict root.
        for method_name in "iterdir", "open":
            monkeypatch.setattr(Path, method_name, deny_access(getattr(Path, method_name), path))
    else:
        shutil.move(path, site.directory / "moved")
        if fault == "dangling link":
            path.symlink_to("absent")
    for _ in range(2):
        assert load_services(site) == ({"ce", "se"}, True)


def deny_access(method, denied_path):
    def call_unless_denied(path, *arguments, **options):
        if path.absolute() == denied_path:
            raise PermissionError(errno.EACCES, "Permission denied")
        return method(path, *arguments, **options)

    return call_unless_denied


@pytest.mark.parametrize(
    ("value", "expected_seconds"),
    [
        ("120", 120),
        (formatdate(1090, usegmt=True), 90),
        ("Thursday, 01-Jan-70 00:18:10 GMT", 90),
        (formatdate(10, usegmt=True), 0),
        ("9" * 5000, 3600),
        ("Fri, 31 Dec 99999999999 23:59:59 GMT", 0),
        *[(invalid_value, 0) for invalid_value in ("", "-5", "nan", "soon")],
    ],
    ids=lambda value: str(value)[:30],
)
def test_parse_retry_after_reads_seconds_and_dates(value, expected_seconds):
    assert parse_retry_after({"Retry-After": value, "Date": formatdate(1000, usegmt=True)}) == expected_seconds


def test_remote_source_honours_retry_after_in_server_and_later_commands(site, web):
    web.pages["/busy"] = make_raw_page(b"HTTP/1.0 429 Too Many Requests\r\nRetry-After: 3000\r\n\r\n")
    site.write("sites.conf", f"BUSY {web.url}/busy\nBROKEN {web.url}/broken\n")
    site.configure("[providers.grid]\nsites = 'sites.conf'\nttl = 0")
    for _ in range(2):
        with site.serve():
            request_count = web.count("/broken") + 3
            wait_until(lambda request_count=request_count: web.count("/broken") >= request_count)
    assert "429" in site.run("render", status=None).stderr
    assert web.count("/busy") == 1
    site.run("check", status=None)
    assert web.count("/busy") == 2
