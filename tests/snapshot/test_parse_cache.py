"""Reusing the fragments of a source's previous output, on which incremental builds depend."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

import glueman
from glueman.formats.reading import ParseCache
from glueman.formats.registry import read_source
from glueman.model.errors import SourceError
from tests.support.data import ENDPOINT, SERVICE, SHARE, make_snapshot
from tests.support.strategies import sites


@given(st.lists(st.tuples(st.integers(0, 2), sites), min_size=1, max_size=5), st.sampled_from(["ini", "ldif"]))
def test_read_source_with_cache_equals_full_parse(steps, format_name):
    chunks = [SERVICE + SHARE + ENDPOINT] * 3
    cache = None
    for index, text in steps:
        with suppress(SourceError):
            chunks[index] = text if format_name == "ini" else glueman.render(make_snapshot(text), "ldif")
            output = "\n".join(chunks).encode()
            expected = read_source(output, "a", format_name)
            cache = ParseCache(cache)
            actual = read_source(output, "a", format_name, None, cache)
            assert actual.findings == expected.findings
            assert actual.entries == expected.entries
            for fragment, expected_fragment in zip(actual.fragments, expected.fragments, strict=True):
                assert fragment.is_identical_to(expected_fragment)


def test_read_source_moves_cached_entry_from_parent_that_becomes_private():
    prefix = "dn: GLUE2LocationID=a,cn=secret,o=glue\nobjectClass: GLUE2Location\n\ndn: cn=secret,o=glue\n"
    public_output = f"{prefix}objectClass: device\n".encode()
    private_output = f"{prefix}objectClass: nordugrid-job\n".encode()
    first_cache = ParseCache()
    (first,) = read_source(public_output, "a", None, None, first_cache).fragments
    second_cache = ParseCache(first_cache)
    (second,) = read_source(private_output, "a", None, None, second_cache).fragments
    (third,) = read_source(public_output, "a", None, None, ParseCache(second_cache)).fragments
    assert first.parent_dn == "cn=secret,o=glue"
    assert second.parent_dn is None
    assert third is first
