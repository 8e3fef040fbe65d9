"""The incremental update of the console's state."""

import gc
import random
import weakref

from glueman.serve.console.state import ConsoleState
from glueman.snapshot.difference import diff_snapshots
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from tests.console.data import build_state
from tests.support.data import PRIVATE, SERVICE, SHARE, make_snapshot, make_update, parse_source

REPLACEMENTS = (
    ("= ok", "= critical"),
    ("AdminDomainID = SITE-000", "AdminDomainID = X"),
    ("Name = ", "Name = e"),
    ("00", "1"),
)


def summarize_state(state):
    return {
        "search_results": {
            cls: list(index.iter_ids(["e"])) for cls, index in state.search_indexes.items() if index.size
        },
        "totals": [(table.by_id, table.sorted_ids, table.total) for table in state.totals],
        "entity_counts": {source: label.entity_counts for source, label in state.source_labels.by_source.items()},
    }


def mutate_sections(text, rng):
    """Edit a few sections of the INI `text`, and replace a few by comments, which keeps the line numbers."""
    sections = text.split("\n\n")
    for index, section in enumerate(sections):
        if rng.random() < 0.02:
            sections[index] = section.replace(*rng.choice(REPLACEMENTS))
    for index, section in enumerate(sections):
        if rng.random() <= 0.01:
            sections[index] = "#\n" * section.count("\n") + "#"
    return "\n\n".join(sections)


def test_incremental_updates_match_full_rebuild(site_texts):
    rng = random.Random(1)
    state = ConsoleState(Snapshot())
    sources = [parse_source(text, str(index)) for index, text in enumerate(site_texts)]
    for _ in range(30):
        index = rng.randrange(len(site_texts))
        source_data = parse_source(mutate_sections(site_texts[index], rng), str(index)).reuse_fragments(sources[index])
        sources[index] = source_data._replace(is_failing=rng.random() < 0.2, is_withdrawn=rng.random() < 0.1)
        update = make_update(state.snapshot, tuple(sources))

        state = state.apply_update(update)
        rebuilt_state = ConsoleState(Snapshot()).apply_update(make_update(None, tuple(sources)))
        assert summarize_state(state) == summarize_state(rebuilt_state)

        incremental_differences = diff_snapshots(update.before, update.after, among=update.get_affected_ids())
        assert list(incremental_differences) == list(diff_snapshots(update.before, update.after))


def test_state_releases_previous_snapshot():
    state = build_state(SERVICE + SHARE + PRIVATE)
    previous_snapshot = weakref.ref(state.snapshot)
    state = state.apply_update(SnapshotUpdate.from_snapshot(make_snapshot(SERVICE)))
    gc.collect()
    assert previous_snapshot() is None
    assert state.full_change_log.recent
