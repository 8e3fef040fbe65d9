"""The endurance benchmark at a small size, and regression tests for memory growth and overload."""

import asyncio
import gc
import threading
import tracemalloc
import weakref
from contextlib import closing

import pytest
from aiohttp import web

from benchmarks.endurance import InvalidResponseError, LoadProfile, parse_generations, run_load_test
from glueman.ldap import ber
from glueman.model.errors import SourceError
from glueman.runtime.executor import BoundedExecutor, LoadShedding
from glueman.serve.documents import DocumentCache, build_document
from glueman.serve.executors import Executors
from glueman.serve.gc_monitor import GcMonitor
from glueman.serve.ldap.encoding import parse_attribute_selection
from tests.support.data import SERVICE, make_snapshot


def test_server_under_load_responds_from_one_snapshot_and_leaks_no_descriptors(tmp_path):
    phases = run_load_test(tmp_path, LoadProfile(12, 40, 1200, 32, 600), seed=1)
    refresh_phase, query_phase, concurrent_phase = phases.values()
    assert refresh_phase.errors == {}
    assert query_phase.errors == {}
    assert concurrent_phase.errors == {}
    assert {"XPath", "console", "match", "CIM", "BES", "LDAP in pages"} <= query_phase.request_counts.keys()
    assert concurrent_phase.snapshot_count > 1
    assert concurrent_phase.request_counts["failed refreshes"] > 0
    # The margin and the minimum allow for connections that are closing, and for the pipes of the XPath process.
    initial_descriptor_count = refresh_phase.usage[0].descriptor_count
    assert min(sample.descriptor_count for sample in concurrent_phase.usage) < initial_descriptor_count + 12


@pytest.mark.parametrize(
    "invalid_markers", ["0-5 0-4 1-4 2-4", "0-4 0-4 1-5 2-4", "0-6 0-6 1-5 2-4", "0-4 1-4 2-4", "0-4 " * 4]
)
def test_benchmark_detects_mixed_or_partial_response(invalid_markers):
    def build_response(markers):
        return "".join(f"Name = mark-{marker}-\n" for marker in markers.split()).encode()

    assert parse_generations(build_response("0-5 0-5 1-5 2-4"), 4) == (5, 5, 4)
    with pytest.raises(InvalidResponseError):
        parse_generations(build_response(invalid_markers), 4)


def test_document_cache_memory_is_bounded_for_distinct_queries():
    snapshot = make_snapshot(SERVICE)

    async def measure_after_queries(cache, keys):
        for key in keys:
            await cache.get_or_render(snapshot, key, lambda: build_document(["x" * 2000]))
        current_bytes, _ = tracemalloc.get_traced_memory()
        return current_bytes

    tracemalloc.start()
    try:
        with closing(Executors()) as executors:
            cache = DocumentCache(executors.documents)
            first_bytes = asyncio.run(measure_after_queries(cache, range(1500)))
            second_bytes = asyncio.run(measure_after_queries(cache, range(1500, 3000)))
    finally:
        tracemalloc.stop()
    assert second_bytes < 1.3 * first_bytes


@pytest.mark.parametrize(("wait_seconds", "expected_refused"), [(300, []), (0, list(range(1, 300)))])
def test_document_cache_sheds_long_queue_only_if_it_is_slow(wait_seconds, expected_refused):
    """One request runs while 499 queue behind it. Shedding refuses the oldest, until only 200 are pending."""
    snapshot = make_snapshot(SERVICE)
    document = build_document(["x"])
    first_started = threading.Event()
    all_queued = threading.Event()

    def render_document():
        first_started.set()
        all_queued.wait()
        return document

    async def request_documents(cache):
        requests = []
        for index in range(500):
            requests.append(asyncio.create_task(cache.get_or_render(snapshot, index, render_document)))
            await asyncio.sleep(0)
            assert first_started.wait(30)
        all_queued.set()
        return await asyncio.gather(*requests, return_exceptions=True)

    load_shedding = LoadShedding(task_count=200, wait_seconds=wait_seconds)
    with closing(BoundedExecutor("test", thread_count=1, max_tasks=500, load_shedding=load_shedding)) as executor:
        results = asyncio.run(request_documents(DocumentCache(executor)))
    refused = [index for index, result in enumerate(results) if isinstance(result, web.HTTPServiceUnavailable)]
    assert refused == expected_refused
    assert results.count(document) == 500 - len(expected_refused)


@pytest.fixture
def no_automatic_gc():
    thresholds = gc.get_threshold()
    gc.collect()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


def test_ldap_attribute_selection_leaves_no_reference_cycle(no_automatic_gc):
    selection_ref = weakref.ref(parse_attribute_selection(ber.encode_string("x" * 5000), False))
    assert selection_ref() is None


def test_failed_run_leaves_no_reference_cycle(mixed_site, no_automatic_gc):
    def count_source_errors():
        return sum(type(instance) is SourceError for instance in gc.get_objects())

    mixed_site.load()
    mixed_site.break_sources()
    mixed_site.site.write("out/command", "no entities")
    initial_count = count_source_errors()
    assert {"unreadable", "source-failed", "source-empty"} <= mixed_site.load().finding_codes
    assert count_source_errors() == initial_count


def test_gc_monitor_collects_old_cycles_only_after_sustained_growth(no_automatic_gc, monkeypatch):
    class Cycle:
        def __init__(self):
            self.reference = self

    def take_samples(block_count, sample_count):
        monkeypatch.setattr("sys.getallocatedblocks", lambda: block_count)
        for _ in range(sample_count):
            monitor.sample()

    monkeypatch.setattr(gc, "isenabled", lambda: True)
    monitor = GcMonitor()
    cycle_ref = weakref.ref(Cycle())
    take_samples(block_count=1000, sample_count=100)
    assert cycle_ref() is not None
    take_samples(block_count=5000, sample_count=10)
    assert cycle_ref() is not None
    take_samples(block_count=1100, sample_count=100)
    assert cycle_ref() is not None
    take_samples(block_count=1300, sample_count=100)
    assert cycle_ref() is None
