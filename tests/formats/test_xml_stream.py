"""Parsing a document in chunks must give the same result as parsing it in one call."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.formats.registry import read_source
from glueman.model.errors import SourceError
from tests.support.data import ENDPOINT, SERVICE, SHARE, make_snapshot
from tests.support.system import require_shared

SNAPSHOT = make_snapshot(f'{SERVICE}Name = " é "\nExtension.K = v\n{ENDPOINT}{SHARE}')
FLAT_XML = glueman.render(SNAPSHOT, "xml").encode()
DOCUMENTS = [
    FLAT_XML,
    glueman.render(SNAPSHOT, "xml-nested").encode(),
    glueman.render(SNAPSHOT, "xml-arc").encode(),
    b"<a><b/><Location><Name>n</Name><ID>l</ID></Location><Share/>" + FLAT_XML.partition(b"\n")[2] + b"</a>",
]
TRUNCATE = b""
INSERTIONS = [
    TRUNCATE,
    b"text",
    b"\n\n",
    b"<",
    b"</a>",
    b"<a/>",
    b"<x:a/>",
    b"<?note x?>",
    b"<!-- c -->",
    b"<![CDATA[ d ]]>",
    b"&nbsp;",
    b"&amp;",
    b"\xff",
    b"\0",
    b"<!DOCTYPE a>",
    b"<a>" * 70 + b"</a>" * 70,
    b"<Entities/>",
]
UNCHUNKED = 2**30
"""A chunk size that exceeds every document here."""


def read_in_chunks(document, chunk_bytes):
    """Return the fragments and findings of `document`, or the error message up to its first colon."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("glueman.formats.xml.stream.CHUNK_BYTES", chunk_bytes)
        try:
            source_data = read_source(document, "x", "xml")
        except SourceError as error:
            return error.message.partition(":")[0]
    fragments = [(fragment.cls, fragment.values, fragment.line, fragment.lines) for fragment in source_data.fragments]
    return fragments, source_data.findings


@settings(max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.sampled_from(INSERTIONS), st.data())
def test_stream_matches_unchunked_parse_of_corrupted_document(document, insertion, data):
    tag_end_offsets = [index + 1 for index, byte in enumerate(document) if byte == ord(">")]
    offset = data.draw(st.sampled_from([0, *tag_end_offsets]) | st.integers(0, len(document)))
    corrupted = document[:offset] if insertion == TRUNCATE else document[:offset] + insertion + document[offset:]
    chunk_bytes = data.draw(st.sampled_from([1, 7, 300]))
    assert read_in_chunks(corrupted, chunk_bytes) == read_in_chunks(corrupted, UNCHUNKED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_stream_reads_other_encodings(encoding):
    text = FLAT_XML.decode().replace("UTF-8", encoding.removesuffix("-sig"))
    assert read_in_chunks(text.encode(encoding), 7) == read_in_chunks(FLAT_XML, UNCHUNKED)


def test_stream_reports_name_and_line_of_undefined_entity():
    document = b"<GLUE2>" + b"<Location><ID>a</ID></Location>\n" * 5000 + b"&nbsp;<Location/>\n" * 9000 + b"</GLUE2>"
    with pytest.raises(SourceError, match=r"x:5001: .* 'nbsp' not defined"):
        read_source(document, "x", "xml")


def test_stream_matches_unchunked_parse_beyond_16_bit_line_numbers():
    # libxml2 stores an element's line number in 16 bits.
    document = FLAT_XML.replace(b"  <ComputingService", b"\n" * 70_000 + b"<ComputingService")
    assert read_in_chunks(document, 300) == read_in_chunks(document, UNCHUNKED)


def test_stream_matches_unchunked_parse_of_real_samples():
    for path in require_shared("samples/glue2-xml").glob("*.xml"):
        document = path.read_bytes()
        assert read_in_chunks(document, 61) == read_in_chunks(document, UNCHUNKED), path.name
