"""The data that the pages derive from a snapshot, updated incrementally so that no page has to scan the snapshot."""

import asyncio
import time
from concurrent.futures import Future
from typing import NamedTuple

from glueman.checks import collect_findings
from glueman.serve.console.change_log import IGNORED_ATTRIBUTES, ChangeLog, redact_differences
from glueman.serve.console.findings import FindingIndex
from glueman.serve.console.search_index import SearchIndexes, update_search_indexes
from glueman.serve.console.source_labels import SourceLabels
from glueman.serve.console.usage import UsageTotals
from glueman.snapshot.difference import diff_snapshots
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.sources.builder import SnapshotBuilder

_UPDATE_TIMEOUT_SECONDS = 10


class ConsoleState(NamedTuple):
    """An immutable state for one snapshot. It includes private data, so pages read it through a `ConsoleView`."""

    snapshot: Snapshot
    search_indexes: SearchIndexes = frozendict()
    totals: UsageTotals = UsageTotals()
    source_labels: SourceLabels = SourceLabels()
    full_findings: FindingIndex = FindingIndex([])
    public_findings: FindingIndex = FindingIndex([])
    full_change_log: ChangeLog = ChangeLog()
    public_change_log: ChangeLog = ChangeLog()
    start_time: float | None = None
    """When the first snapshot arrived, or None until then."""

    def apply_update(self, update: SnapshotUpdate) -> ConsoleState:
        """Return the state for `update.after`. It shares with this state whatever `update` does not affect."""
        before = self.snapshot
        after = update.after
        now = time.time()
        affected_ids = update.rebase(before).get_affected_ids()
        # The entities of the first snapshot are not changes.
        differences = list(diff_snapshots(before, after, IGNORED_ATTRIBUTES, affected_ids)) if self.start_time else []

        full_findings = self.full_findings.replace_findings(collect_findings(after))
        public_only = [finding for finding in full_findings.findings if not finding.private]
        if len(public_only) == len(full_findings.findings):
            public_findings = full_findings
        else:
            public_findings = self.public_findings.replace_findings(public_only)

        return ConsoleState(
            snapshot=after,
            search_indexes=update_search_indexes(self.search_indexes, before, after, affected_ids),
            totals=self.totals.apply_update(before, after, affected_ids),
            source_labels=self.source_labels.apply_update(before, after),
            full_findings=full_findings,
            public_findings=public_findings,
            full_change_log=self.full_change_log.add_refresh(differences, before, after, now),
            public_change_log=self.public_change_log.add_refresh(redact_differences(differences), before, after, now),
            start_time=self.start_time or now,
        )


class StateTracker:
    """Holds the latest state. It is updated after a snapshot is served, so no other client waits for the console."""

    def __init__(self, builder: SnapshotBuilder) -> None:
        self._builder = builder
        self._next_update: Future[None] = Future()
        self.state = ConsoleState(Snapshot())
        builder.subscribe(self._handle_update)

    async def wait_until_current(self) -> None:
        """Wait for the state of the snapshot that is served now, or of a later one."""
        # The future is read first, so that an update which completes after the comparison still resolves it.
        next_update = self._next_update
        served_snapshot = self._builder.snapshot
        if served_snapshot is not None and served_snapshot is not self.state.snapshot:
            await asyncio.wait([asyncio.wrap_future(next_update)], timeout=_UPDATE_TIMEOUT_SECONDS)

    def _handle_update(self, update: SnapshotUpdate) -> None:
        self.state = self.state.apply_update(update)
        completed_update = self._next_update
        self._next_update = Future()
        completed_update.set_result(None)
