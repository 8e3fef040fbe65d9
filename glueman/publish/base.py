"""The interface of a target, and the options and results of one sync run."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from glueman.model.errors import GluemanError
from glueman.model.findings import Finding, Report
from glueman.publish.retention import RetentionPolicy
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate

_ACTIONS = ("added", "changed", "deleted")


class TargetError(GluemanError):
    """The target as a whole is unusable, so the sync run failed."""


class FullSyncRequiredError(Exception):
    """The cached state of the target is out of date, or is insufficient for this change."""


class SyncRun:
    """The options and the results of one run against a target."""

    def __init__(
        self,
        target_name: str,
        adopt: bool = False,
        dry_run_output: Callable[[str], object] | None = None,
        verify: bool = True,
    ) -> None:
        self.target_name = target_name
        self.adopt = adopt
        """Whether to take ownership of existing data that has a desired DN or ID."""
        self.dry_run_output = dry_run_output
        """If set, this receives each change as text, and nothing is written to the target."""
        self.verify = verify
        """If false, the run may assume that the target is as the previous run left it."""
        self.is_incremental = False
        """Whether only the changes since the previous run were handled, so that its findings still apply."""
        self.counts: Counter[str] = Counter()
        """The number of entries or rows, by action."""
        self.report = Report()

    @property
    def is_dry_run(self) -> bool:
        return self.dry_run_output is not None

    @property
    def summary(self) -> str:
        return ", ".join(f"{self.counts[action]} {action}" for action in _ACTIONS)

    def add_finding(self, code: str, message: str) -> None:
        self.report.add(Finding(code, message, self.target_name))

    def report_foreign(self, subject: str) -> None:
        """Report that the entry or entity `subject` differs from the desired one, and has another owner."""
        self.add_finding(
            "publish-foreign",
            f"{subject} is not updated, because this publisher did not write it; `publish --adopt` takes ownership",
        )


class Target(Protocol):
    """An LDAP server or an SQL database. Both methods raise TargetError."""

    def sync_snapshot(self, snapshot: Snapshot, retention: RetentionPolicy, run: SyncRun) -> None:
        """Synchronize the target with all of `snapshot`."""

    def sync_update(self, update: SnapshotUpdate, retention: RetentionPolicy, run: SyncRun) -> None:
        """Synchronize only what `update` changed since the previous run, or raise FullSyncRequiredError."""
