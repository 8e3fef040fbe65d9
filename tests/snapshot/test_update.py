"""SnapshotUpdate: the changed keys that the builder reports, and merging them."""

from contextlib import suppress
from functools import reduce

from hypothesis import given, settings
from hypothesis import strategies as st

from glueman.model.classes import CLASSES
from glueman.model.errors import SourceError
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.update import SnapshotUpdate, find_changed_keys
from glueman.snapshot.views import get_update_view
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, make_update, parse_source
from tests.support.strategies import sites

SHARE_KEY = CLASSES["Share"], "urn:ce/share"


def test_build_update_reports_only_changed_entity():
    static = parse_source(SERVICE + ENDPOINT, "static")
    first = make_update(None, [static, parse_source(SHARE + "FreeSlots = 1", "live")])
    second = make_update(first.after, [static, parse_source(SHARE + "FreeSlots = 2", "live")])
    assert len(first.changed_keys) == 4
    assert second.changed_keys == {SHARE_KEY}


def test_rebase_falls_back_to_full_diff_after_missed_update():
    static = parse_source(SERVICE, "static")
    live = parse_source(SHARE, "live")
    first = make_update(None, [static])
    missed = make_update(first.after, [static, live])
    latest = make_update(missed.after, [static, live])
    assert latest.changed_keys == set()
    assert latest.rebase(missed.after) is latest
    assert latest.rebase(first.after).changed_keys == {SHARE_KEY}


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.just(PRIVATE) | sites, st.booleans(), st.sampled_from([None, "a"])),
        min_size=1,
        max_size=4,
    )
)
def test_changed_keys_cover_full_diff_for_single_merged_and_public_updates(steps):
    sources = {}
    updates = []
    for name, text, is_failing, site in steps:
        with suppress(SourceError):
            # Moving the source to the end also changes the order of the sources.
            sources.pop(name, None)
            sources[name] = parse_source(text, name, "ini")._replace(is_failing=is_failing)
        updates.append(make_update(updates[-1].after if updates else None, sources.values(), site))
    merged = reduce(SnapshotUpdate.merge, updates[1:] or updates)
    assert merged.after is updates[-1].after
    for update in *updates, merged:
        for view in update, get_update_view(update, ANONYMOUS):
            assert find_changed_keys(view.before, view.after) <= view.changed_keys
