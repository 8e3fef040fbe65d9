"""Building snapshots: synthesized entities, incremental builds, and the caches that a build inherits."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

import glueman
from glueman.checks.links import prepare_incremental_check
from glueman.model.classes import CLASSES
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.views import get_view
from tests.support.data import (
    ENDPOINT,
    PRIVATE,
    SERVICE,
    SHARE,
    dump_contents,
    get_entity,
    make_snapshot,
    make_update,
    parse_source,
)
from tests.support.strategies import sites

# The link check is incremental only if the changed entities are a small part of the snapshot.
FILLER_SOURCE = parse_source("".join(f"[Location]\nID = filler-{number}\n" for number in range(200)), "filler")
SOURCE_STATES = st.sampled_from(["ok", "failing", "withdrawn", "removed"])


def test_site_setting_applies_only_to_services_without_domain():
    with_domain = make_snapshot(SERVICE, site="HOME")
    assert [domain.id for domain in glueman.query(with_domain, "Domain")] == ["SITE"]
    without_domain = make_snapshot("[Service]\nID = a\nType = t\nQualityLevel = testing", site="HOME")
    assert dump_contents(without_domain)["AdminDomain", "HOME"]["ServiceID"] == ("a",)


def test_build_update_shares_unchanged_tables_and_undoes_synthesis():
    """Follow the example in the docstring of glueman.snapshot.build."""
    template = "[Share]\nID = urn:ce/share\nDescription = {} slots are free\n[Share]\nID = debug"
    static = parse_source(SERVICE + ENDPOINT + SHARE, "static")
    first = make_update(None, [static, parse_source(template.format(12), "queues")]).after
    endpoint = get_entity(first, "Endpoint", "urn:ce/endpoint")
    assert endpoint in static.fragments
    assert list(first.withheld[CLASSES["Share"]]) == ["debug"]

    queues = parse_source(template.format(11), "queues").reuse_fragments(first.sources[1])
    update = make_update(first, [static, queues])
    assert update.changed_keys == {(CLASSES["Share"], "urn:ce/share")}
    assert update.after.published[CLASSES["Endpoint"]] is first.published[CLASSES["Endpoint"]]

    failing = make_update(update.after, [static, queues._replace(is_failing=True)]).after
    assert get_entity(failing, "Endpoint", endpoint.id)["HealthState"] == "unknown"
    recovered = make_update(failing, [static, queues]).after
    assert get_entity(recovered, "Endpoint", endpoint.id) is endpoint


@given(st.lists(st.tuples(st.sampled_from("abc"), sites, SOURCE_STATES), max_size=6))
def test_build_update_equals_full_build(steps):
    sources = {"filler": FILLER_SOURCE}
    snapshot = build_snapshot([], "a")
    for name, text, state in steps:
        old_contents = dump_contents(snapshot)
        with suppress(SourceError):
            data = parse_source(text, name, "ini")
            sources[name] = data._replace(is_failing=state != "ok", is_withdrawn=state == "withdrawn")
        if state == "removed":
            sources.pop(name, None)
        update = make_update(snapshot, sources.values(), "a")
        prepare_incremental_check(update)
        expected = build_snapshot(sources.values(), "a")
        assert dump_contents(update.after) == dump_contents(expected)
        assert glueman.validate(update.after) == glueman.validate(expected)
        assert dump_contents(snapshot) == old_contents
        snapshot = update.after


def test_count_entities_follows_source_changes_and_visibility():
    static = parse_source(SERVICE + PRIVATE, "static")
    old_data = parse_source(SHARE, "changing")
    before = build_snapshot([static, old_data])
    static_counts = before.count_entities(static)
    assert static_counts.total == len(build_snapshot([static]))
    assert static_counts.public == len(get_view(build_snapshot([static]), ANONYMOUS))
    assert static_counts.public < static_counts.total
    assert before.count_entities(old_data) == (1, 1)

    new_data = parse_source(SHARE + ENDPOINT, "changing")
    after = make_update(before, [static, new_data]).after
    assert set(after.entity_counts) == {"static"}
    assert after.count_entities(static) == static_counts
    assert after.count_entities(new_data) == (2, 2)
    assert before.count_entities(old_data) == (1, 1)
    assert after.count_entities(static._replace(is_withdrawn=True)) == (0, 0)
