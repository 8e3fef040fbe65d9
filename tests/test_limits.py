"""Input limits. Each test runs GLUEMan with so little memory and CPU time that an unenforced limit would kill it."""

import gzip
import http.server
import os
import re
import resource
import socket
import subprocess
import threading
import zlib
from contextlib import suppress

import pytest

from benchmarks.measuring import get_cpu_seconds
from glueman.ldap import ber
from glueman.model.limits import MAX_NESTING_DEPTH, MAX_REQUEST_BYTES, MAX_SOURCE_BYTES, MAX_VALUE_BYTES
from tests.cim.support import build_cim_headers, build_envelope, build_parameter
from tests.matching.support import build_jsdl
from tests.support.data import SERVICE
from tests.support.ldap import (
    LDAP_CONFIG,
    MATCH_ALL_FILTER,
    RawLdapClient,
    encode_assertion,
    encode_search,
    encode_sequence,
    get_ldap_port,
)
from tests.support.sites import Site
from tests.support.system import run_glueman

MB = 2**20
MAX_CPU_SECONDS = 8


def limit_resources(pid, memory_bytes):
    """Limit the process `pid` to `memory_bytes` of address space, and to MAX_CPU_SECONDS of further CPU time."""
    used_seconds = int(get_cpu_seconds(pid))
    resource.prlimit(pid, resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    resource.prlimit(pid, resource.RLIMIT_CPU, (used_seconds + MAX_CPU_SECONDS, resource.RLIM_INFINITY))


@pytest.fixture(scope="module", autouse=True)
def single_malloc_arena():
    """Keep glibc from reserving address space for each thread, which RLIMIT_AS would count."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MALLOC_ARENA_MAX", "1")
        yield


def run_with_limits(*arguments, memory_bytes=400 * MB, **options):
    return run_glueman(*arguments, preexec_fn=lambda: limit_resources(os.getpid(), memory_bytes), **options)


def test_render_rejects_oversized_file_without_reading(tmp_path):
    path = tmp_path / "large.ini"
    with path.open("wb") as stream:
        stream.truncate(MAX_SOURCE_BYTES + 1)
    assert "source-too-large" in run_with_limits("render", path, memory_bytes=200 * MB, status=2).stderr


def test_render_rejects_infinite_file_and_stdin():
    assert "source-too-large" in run_with_limits("render", "/dev/zero", status=2).stderr
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as producer:
        assert "source-too-large" in run_with_limits("render", "-", stdin=producer.stdout, status=2).stderr


def test_render_rejects_infinite_provider_output(site):
    site.configure("[providers.p]\ncommand = ['yes']")
    assert "source-too-large" in run_with_limits("render", cwd=site.directory, memory_bytes=600 * MB, status=1).stderr


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_render_rejects_infinite_http_response(encoding):
    class InfiniteBodyHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Encoding", encoding)
            self.end_headers()
            compressor = zlib.compressobj(1, wbits=31)
            with suppress(OSError):
                while True:
                    self.wfile.write(compressor.compress(bytes(MB)) if encoding == "gzip" else bytes(MB))

    with http.server.HTTPServer(("127.0.0.1", 0), InfiniteBodyHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        result = run_with_limits("render", f"http://127.0.0.1:{server.server_port}/x", memory_bytes=600 * MB, status=2)
    assert "source-too-large" in result.stderr


def test_render_rejects_infinite_ldap_response():
    entry = encode_sequence(ber.encode_element(ber.STRING, b"o=glue"), encode_sequence(bytes(MB // 2)), tag=0x64)

    def send_entries_forever(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            ((_, request),) = ber.decode_elements(connection.recv(MB))
            message_id = ber.encode_element(*ber.decode_elements(request)[0])
            message = encode_sequence(message_id, entry)
            while True:
                connection.sendall(message)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_entries_forever, args=(listener,), daemon=True).start()
        url = f"ldap://127.0.0.1:{listener.getsockname()[1]}/o=glue"
        result = run_with_limits("render", url, memory_bytes=600 * MB, status=2)
    assert "source-too-large" in result.stderr


# In each template, a test replaces @ with its own text.
INI_ENTITY = "[UserDomain]\nID = vo\n"
LDIF_ENTITY = "dn: GLUE2DomainID=vo,o=glue\nobjectClass: GLUE2UserDomain\nGLUE2DomainID: vo\n"
XML_TEMPLATE = "<Entities><UserDomain><ID>vo</ID>@</UserDomain></Entities>"
JSON_TEMPLATE = '{"UserDomain": [{"ID": "vo", @}]}'
SRR_TEMPLATE = '{"storageservice": {"name": "se", "implementation": "x", "qualitylevel": "production", @}}'
VALUE_TEMPLATES = {
    "ini": INI_ENTITY + "Name = @",
    "ini extension": INI_ENTITY + "Extension.Key = @",
    "ldif": LDIF_ENTITY + "GLUE2EntityName: @",
    "ldif outside the model": LDIF_ENTITY + "\ndn: cn=x,o=glue\nobjectClass: device\ncn: x\ndescription: @",
    "xml": XML_TEMPLATE.replace("@", "<Name>@</Name>"),
    "json": JSON_TEMPLATE.replace("@", '"Name": "@"'),
    "srr": '{"storageservice": {"name": "se", "implementation": "@", "qualitylevel": "production"}}',
    "dn": LDIF_ENTITY + "\ndn: cn=@,o=glue\nobjectClass: device",
}


@pytest.mark.parametrize("case", VALUE_TEMPLATES)
def test_render_drops_only_the_oversized_value(case):
    document = VALUE_TEMPLATES[case].replace("@", "a" * 10 * MB)
    result = run_with_limits("render", "-", "-f", "ldif", input=document, status=1)
    assert "1 MB at most" in result.stderr
    assert len(result.stdout + result.stderr) < 5000
    if case != "srr":
        assert "ID: vo" in result.stdout


@pytest.mark.parametrize("case", [case for case in VALUE_TEMPLATES if case not in ("srr", "dn")])
def test_value_limit_counts_bytes(case):
    max_value = "é" * (MAX_VALUE_BYTES // 2)
    valid_document = VALUE_TEMPLATES[case].replace("@", max_value)
    assert len(run_with_limits("render", "-", "-f", "ldif", input=valid_document).stdout) > MB
    invalid_document = VALUE_TEMPLATES[case].replace("@", max_value + "a")
    assert "1 MB at most" in run_with_limits("render", "-", input=invalid_document, status=1).stderr


NESTED_DOCUMENT_BUILDERS = {
    "xml around": lambda depth: "<a>" * depth + XML_TEMPLATE.replace("@", "") + "</a>" * depth,
    "xml within": lambda depth: XML_TEMPLATE.replace("@", "<a>" * depth + "</a>" * depth),
    "json": lambda depth: JSON_TEMPLATE.replace("@", '"Name": ' + "[" * depth + "]" * depth),
    "json that is skipped": lambda depth: '{"$schema": ' + "[" * depth + "]" * depth + "}",
    "srr": lambda depth: SRR_TEMPLATE.replace("@", '"more": ' + "[" * depth + "]" * depth),
    "dn": lambda depth: "dn: " + "cn=x," * depth + "o=glue\nobjectClass: device",
}


@pytest.mark.parametrize("depth", [MAX_NESTING_DEPTH, 100_000])
@pytest.mark.parametrize("case", NESTED_DOCUMENT_BUILDERS)
def test_render_rejects_deep_nesting(case, depth):
    stderr = run_with_limits("render", "-", input=NESTED_DOCUMENT_BUILDERS[case](depth), status=2).stderr
    assert ("at most 64 attribute=value pairs" if case == "dn" else "more than 64 deep") in stderr


def test_render_rejects_deep_nesting_with_explicit_srr_format():
    document = NESTED_DOCUMENT_BUILDERS["srr"](64)
    assert "64 deep" in run_with_limits("render", "-", "--input-format", "srr", input=document, status=2).stderr


def test_query_rejects_long_path():
    condition = "Service.Share." * 5000 + "ID=x"
    assert "64 steps" in run_with_limits("query", "Share", condition, "--from", "-", status=2).stderr


@pytest.mark.parametrize(
    ("format_name", "prefix", "invalid_line"),
    [
        ("ini", "", "x\n"),
        ("ini", INI_ENTITY, "x\n"),
        ("ldif", "", "x:\n"),
        ("ldif", LDIF_ENTITY + "\n", "x:\n"),
        ("ldif", "", "dn:\n"),
    ],
)
def test_render_rejects_too_many_invalid_lines(format_name, prefix, invalid_line):
    document = prefix + invalid_line * 5 * MB
    result = run_with_limits("render", "-", "--input-format", format_name, input=document, status=2)
    assert "more than 10000" in result.stderr


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, single_malloc_arena):
    site = Site(tmp_path_factory.mktemp("limits"))
    site.write("site.ini", SERVICE)
    site.configure(f"{LDAP_CONFIG}[providers.p]\nfile = 'site.ini'")
    with site.serve() as server:
        yield server


@pytest.fixture
def server(shared_server):
    """The shared server with a new allowance of CPU time. It must still be healthy after the test."""
    limit_resources(shared_server.process.pid, 600 * MB)
    yield shared_server
    assert shared_server.get("/healthz").status == 200


@pytest.mark.parametrize("path", ["/cimom", "/bes", "/match"])
def test_server_rejects_oversized_plain_chunked_and_compressed_body(server, path):
    headers = build_cim_headers("EnumerateClassNames")
    assert server.request("POST", path, bytes(MAX_REQUEST_BYTES + 1), headers).status == 413
    assert server.request("POST", path, (bytes(MB) for _ in range(17)), headers).status == 413
    compressed_body = gzip.compress(bytes(MB), 1) * 700
    assert server.request("POST", path, compressed_body, headers | {"Content-Encoding": "gzip"}).status in (400, 413)


def compress_zeros(megabytes):
    """Return a single gzip stream of `megabytes` of zeros."""
    compressor = zlib.compressobj(wbits=31)
    first_block = compressor.compress(bytes(MB)) + compressor.flush(zlib.Z_FULL_FLUSH)
    # After a full flush, the same input compresses to the same bytes.
    repeated_block = compressor.compress(bytes(MB)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return first_block + repeated_block * (megabytes - 1)


@pytest.mark.parametrize(("path", "expected_status"), [("/bes", b"413"), ("/match", b"413"), ("/unknown", b"404")])
def test_server_stops_decompressing_rejected_body(server, path, expected_status):
    body = compress_zeros(15_000)
    headers = f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Encoding: gzip\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        # The server responds to the second request only after it has read all of the first.
        client.sendall(headers.encode() + body + b"GET /healthz HTTP/1.0\r\n\r\n")
        assert re.findall(rb"HTTP/1.. (\d+)", client.makefile("rb").read()) == [expected_status, b"200"]


@pytest.mark.parametrize(
    ("encoding", "encode", "expected_status"),
    [("gzip", gzip.compress, 200), ("deflate", zlib.compress, 200), ("gzip", bytes, 400), ("compress", bytes, 415)],
)
def test_server_accepts_only_valid_gzip_or_deflate_body(server, encoding, encode, expected_status):
    response = server.request("POST", "/match", encode(b"&(memory=1)"), {"Content-Encoding": encoding})
    assert response.status == expected_status


DOUBLING_VARIABLES = "".join(f"(v{index + 1} $(v{index})$(v{index}))" for index in range(60))
# The jobs are built on demand, because some take many megabytes.
OVERSIZED_JOBS = {
    "deep choices": (lambda: "&" + "(|" * 100_000, "more than 64 deep"),
    "deep values": (lambda: "&(arguments=" + "(" * 100_000, "more than 64 deep"),
    "many words": (lambda: "&(arguments=" + "a " * 7 * MB, "100000 words"),
    "many requirements": (lambda: "&" + "(memory=1)" * 10_000, "1000 requirements"),
    "many alternatives": (lambda: "&" + "(|(queue=a)(queue=b))" * 60, "64 alternatives"),
    "doubling variables": (lambda: f"&(rsl_substitution=(v0 a){DOUBLING_VARIABLES})", "expand to more than 16 MB"),
    "long value": (lambda: f"&(walltime={'1' * 15 * MB})", "1000 characters"),
    "deep jsdl": (lambda: build_jsdl("<Resources>" * 40_000 + "</Resources>" * 40_000), "64 deep"),
    "wide jsdl": (lambda: build_jsdl("<a/>" * 3 * MB), "100000 tags"),
    "long jsdl value": (lambda: build_jsdl(f"<TotalCPUCount>{'1' * 9 * MB}</TotalCPUCount>"), "1000 characters"),
}


@pytest.mark.parametrize(("build_job", "expected_message"), OVERSIZED_JOBS.values(), ids=OVERSIZED_JOBS)
def test_match_route_and_command_reject_job_over_limit(server, build_job, expected_message):
    job = build_job()
    response = server.request("POST", "/match", job)
    assert response.status == 400
    assert expected_message in response.text
    assert len(response.text) < 500
    assert expected_message in run_with_limits("match", "-", "--from", os.devnull, input=job, status=2).stderr


def test_match_command_rejects_infinite_job():
    assert "larger than 16 MB" in run_with_limits("match", "/dev/zero", "--from", os.devnull, status=2).stderr


@pytest.mark.parametrize("path", ["/cimom", "/bes"])
@pytest.mark.parametrize(
    ("body", "expected_message"),
    [("<a>" * 65 + "</a>" * 65, "64 deep"), ("<a>" * 50_000, "64 deep"), ("<a>" + "<a/>" * 3 * MB, "100000 tags")],
    ids=["deep", "very deep", "wide"],
)
def test_server_rejects_deep_or_wide_xml_request(server, path, body, expected_message):
    headers = build_cim_headers("EnumerateClassNames") | {"Content-Type": "text/xml"}
    response = server.request("POST", path, body, headers)
    assert response.status >= 400
    assert expected_message in response.text + str(response.headers).replace("%20", " ")


@pytest.mark.parametrize("nesting_token", ["(", "NOT "])
def test_cim_server_rejects_deep_query(server, nesting_token):
    query = f"SELECT * FROM GLUE2_Service WHERE {nesting_token * 100_000}"
    language_parameter = build_parameter("QueryLanguage", "<VALUE>WQL</VALUE>")
    query_parameter = build_parameter("Query", f"<VALUE>{query}</VALUE>")
    body = build_envelope("ExecQuery", language_parameter + query_parameter)
    assert "64 levels" in server.request("POST", "/cimom", body, build_cim_headers("ExecQuery")).text


def receive_diagnostic_message(client):
    _, _, result_fields = client.receive()
    return result_fields[2]


def test_ldap_server_rejects_oversized_request_by_its_header(server):
    with RawLdapClient(get_ldap_port(server)) as client:
        client.socket.sendall(ber.encode_header(ber.SEQUENCE, MAX_REQUEST_BYTES))
        assert b"16 MB" in receive_diagnostic_message(client)
        assert client.receive() is None


def test_ldap_server_rejects_deep_and_large_filter(server):
    condition = encode_assertion("o", "a" * 15 * MB)
    for _ in range(MAX_NESTING_DEPTH + 1):
        condition = encode_sequence(condition, tag=0xA0)
    with RawLdapClient(get_ldap_port(server)) as client:
        client.send(encode_search(condition=condition))
        assert b"expected 64 levels at most" in receive_diagnostic_message(client)


EMPTY_OR_FILTER = encode_sequence(tag=0xA1)
WIDE_REQUEST_BUILDERS = {
    "message": lambda: EMPTY_OR_FILTER * 7 * MB,
    "operation": lambda: encode_sequence(EMPTY_OR_FILTER * 7 * MB, tag=0x63),
    "controls": lambda: encode_search() + encode_sequence(encode_sequence() * 7 * MB, tag=0xA0),
    "attributes": lambda: encode_search(attributes=[""] * MB),
    "filter": lambda: encode_search(condition=encode_sequence(EMPTY_OR_FILTER * 7 * MB, tag=0xA1)),
    "filters in a filter": lambda: encode_search(
        condition=encode_sequence(encode_sequence(EMPTY_OR_FILTER * 99_000, tag=0xA1) * 70, tag=0xA1)
    ),
}


@pytest.mark.parametrize("build_request", WIDE_REQUEST_BUILDERS.values(), ids=WIDE_REQUEST_BUILDERS)
def test_ldap_server_rejects_too_many_elements(server, build_request):
    with RawLdapClient(get_ldap_port(server)) as client:
        client.send(build_request())
        assert b"too many elements" in receive_diagnostic_message(client)
        assert client.receive() is None


def test_ldap_server_rejects_long_base_dn(server):
    base_dn = f"cn={'a' * 15 * MB}," + "cn=x," * 60 + "o=glue"
    with RawLdapClient(get_ldap_port(server)) as client:
        result_code = client.request(encode_search(base_dn, MATCH_ALL_FILTER))[0]
    assert result_code == 34  # invalidDNSyntax
