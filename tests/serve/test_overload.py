"""A full executor rejects requests with 503, in a form that each protocol's clients understand."""

import threading
from contextlib import contextmanager, suppress

import pytest
import pywbem
from lxml import etree

from glueman.runtime.executor import Client, OverloadedError
from tests.cim.support import build_cim_headers, build_envelope
from tests.serve.support import BES_REQUEST, serve_in_process
from tests.support.data import ENDPOINT, SERVICE, SHARE


@pytest.fixture
def server(site, monkeypatch):
    # Filling and draining queues of the real size takes seconds, and on a slow machine triggers load shedding.
    monkeypatch.setattr("glueman.serve.executors._MAX_TASKS", 64)
    site.write("a.ini", SERVICE + ENDPOINT + SHARE)
    site.configure("providers.a.file = 'a.ini'")
    with serve_in_process(site) as server:
        yield server


@contextmanager
def fill_executors(server, *executors):
    """Submit blocked tasks to `executors` until they accept no more. On exit, wait until all have finished."""
    release = threading.Event()
    futures = []

    async def submit_tasks():
        for executor in executors:
            with suppress(OverloadedError):
                while True:
                    futures.append(executor.submit(Client(), release.wait))

    async def wait_for_tasks():
        for future in futures:
            await future

    try:
        server.run_coroutine(submit_tasks())
        yield
    finally:
        release.set()
        server.run_coroutine(wait_for_tasks())


def assert_overloaded(response):
    assert response.status == 503
    assert response.headers["Retry-After"] == "5"


@pytest.mark.parametrize(
    ("executor_name", "method", "path", "body", "expected_text"),
    [
        ("matching", "POST", "/match", "&(memory=1)", "too many matching requests are waiting\n"),
        ("xpath", "GET", "/glue2?xpath=count(//ID)", None, "too many XPath requests are waiting\n"),
        ("documents", "GET", "/glue2", None, "too many document requests are waiting\n"),
        ("general", "GET", "/status", None, "too many HTTP requests are waiting\n"),
    ],
    ids=["match", "xpath", "glue2", "status"],
)
def test_full_executor_gives_503_in_plain_text(server, executor_name, method, path, body, expected_text):
    with fill_executors(server, getattr(server.service.executors, executor_name)):
        response = server.request(method, path, body)
    assert_overloaded(response)
    assert response.headers.get_content_type() == "text/plain"
    assert response.text == expected_text
    assert server.request(method, path, body).status == 200


def test_full_cim_executor_gives_503_without_cim_response(server):
    connection = pywbem.WBEMConnection(f"http://127.0.0.1:{server.port}", default_namespace="root/glue2")
    connection.session.trust_env = False
    body = build_envelope("EnumerateClassNames")
    with fill_executors(server, server.service.executors.cim):
        response = server.request("POST", "/cimom", body, build_cim_headers("EnumerateClassNames"))
        with pytest.raises(pywbem.HTTPError) as error_info:
            connection.EnumerateInstanceNames("GLUE2_Service")
    assert_overloaded(response)
    assert "CIMOperation" not in response.headers
    assert response.text == "too many CIM requests are waiting\n"
    assert error_info.value.status == 503
    assert len(connection.EnumerateInstanceNames("GLUE2_Service")) == 1


@pytest.mark.parametrize(
    ("executor_name", "padding_length"), [("documents", 0), ("general", 4096)], ids=["rendering", "parsing"]
)
def test_full_executor_gives_503_with_soap_fault_on_bes(server, executor_name, padding_length):
    body = BES_REQUEST + " " * padding_length
    with fill_executors(server, getattr(server.service.executors, executor_name)):
        response = server.request("POST", "/bes", body)
    assert_overloaded(response)
    assert response.headers.get_all("Content-Type") == ["text/xml; charset=utf-8"]
    soap_fault = etree.XML(response.body).find(".//{http://schemas.xmlsoap.org/soap/envelope/}Fault")
    assert soap_fault.findtext("faultcode").endswith(":Server")
    assert "requests are waiting" in soap_fault.findtext("faultstring")
    assert server.request("POST", "/bes", body).status == 200


def test_healthz_cached_documents_and_index_lookups_need_no_executor(server):
    cached_body = server.get("/glue2").body
    with fill_executors(server, *vars(server.service.executors).values()):
        assert server.get("/healthz").status == 200
        assert server.get("/glue2").body == cached_body
        assert server.get("/glue2?class=Share&where=ID=urn:ce/share").headers["X-Total-Count"] == "1"
