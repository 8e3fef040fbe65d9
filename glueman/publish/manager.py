"""Keep the configured targets synchronized under `serve`, with one thread for each."""

import logging
import threading
import time
from typing import Any, NamedTuple, override

from glueman.config import Config
from glueman.model.errors import GluemanError, escape_unprintable
from glueman.model.findings import Finding, count_by_severity, format_findings
from glueman.publish.base import SyncRun, TargetError
from glueman.publish.owners import compute_owner_suffix
from glueman.publish.publisher import Publisher
from glueman.runtime.retry import RetryPolicy
from glueman.runtime.worker import Worker, stop_workers
from glueman.snapshot.identity import Identity, Permission
from glueman.snapshot.update import SnapshotUpdate
from glueman.sources.builder import SnapshotBuilder
from glueman.sources.scheduler import ProviderScheduler

log = logging.getLogger("glueman")
_RETRY_POLICY = RetryPolicy(initial_seconds=1, max_seconds=60)


class _WorkerState(NamedTuple):
    """The results of a worker's runs. It is replaced as a whole, so other threads read it without a lock."""

    succeeded_at: float | None = None
    """The monotonic time of the last successful run, which `duration_seconds` and `findings` also describe."""
    duration_seconds: float = 0
    findings: tuple[Finding, ...] = ()
    failure_count: int = 0
    error_message: str | None = None
    """Set if the latest run failed."""


class _PublishWorker(Worker):
    """Runs one publisher after each snapshot update, and verifies its target every `interval` seconds."""

    def __init__(
        self,
        publisher: Publisher,
        scheduler: ProviderScheduler[Config],
        builder: SnapshotBuilder,
        predecessor: threading.Thread | None,
    ) -> None:
        super().__init__(f"publish.{publisher.settings.name}")
        self.settings = publisher.settings
        self._publisher = publisher
        self._scheduler = scheduler
        self._builder = builder
        self._predecessor = predecessor
        """The worker that had the previous settings. It must end before this one publishes."""
        self._state = _WorkerState()
        self._lock = threading.Lock()
        self._pending_update: SnapshotUpdate | None = None
        """All updates since the last sync run began, merged."""
        self._next_verification_time = 0.0
        self._failure_seconds = _RETRY_POLICY.initial_seconds

    def add_update(self, update: SnapshotUpdate) -> None:
        with self._lock:
            self._pending_update = self._pending_update.merge(update) if self._pending_update else update
        self.wake.set()

    def _take_update(self) -> SnapshotUpdate | None:
        """Return an update that ends at the served snapshot, or None if there is nothing to publish yet."""
        with self._lock:
            update = self._pending_update
            self._pending_update = None
        snapshot = self._builder.snapshot
        # After a reload, the snapshot may briefly be that of another site, and so of another owner.
        if snapshot is None or snapshot.site != self._scheduler.config.site:
            return None
        # The builder serves a snapshot before it notifies its subscribers.
        return update if update and update.after is snapshot else SnapshotUpdate.from_snapshot(snapshot)

    @override
    def run(self) -> None:
        if self._predecessor:
            self._predecessor.join()
            self._predecessor = None
        super().run()

    @override
    def run_once(self) -> float:
        update = self._take_update()
        if update is None:
            return self.settings.interval
        start_time = time.monotonic()
        run = SyncRun(self.name, verify=start_time >= self._next_verification_time)
        try:
            self._publisher.publish(update, run)
        except Exception as error:
            self._record_failure(error)
        else:
            self._record_success(run, time.monotonic() - start_time)
        if self._state.error_message is not None:
            self._wait_after_failure()
            return 0
        self._failure_seconds = _RETRY_POLICY.initial_seconds
        if run.verify:
            self._next_verification_time = time.monotonic() + self.settings.interval
        return self._next_verification_time - time.monotonic()

    def _wait_after_failure(self) -> None:
        """Wait for the retry delay. New snapshots do not shorten it."""
        delay_seconds = _RETRY_POLICY.get_delay(self._failure_seconds)
        self._failure_seconds += delay_seconds
        self._next_verification_time = 0
        self.stopping.wait(min(delay_seconds, self.settings.interval))

    def _record_failure(self, error: Exception) -> None:
        """Update the state, and log `error` unless the previous run failed in the same way."""
        previous = self._state
        is_internal = not isinstance(error, TargetError)
        message = f"internal error ({type(error).__name__})" if is_internal else str(error)
        if message != previous.error_message:
            log.error("%s: %s; retrying", self.name, escape_unprintable(message), exc_info=is_internal)
        self._state = previous._replace(failure_count=previous.failure_count + 1, error_message=message)

    def _record_success(self, run: SyncRun, duration_seconds: float) -> None:
        """Update the state, and log the summary of `run` and its new findings."""
        previous = self._state
        if previous.error_message:
            log.info("%s has recovered: %s", self.name, run.summary)
        else:
            level = logging.DEBUG if previous.succeeded_at else logging.INFO
            log.log(level, "%s is published: %s", self.name, run.summary)

        findings = tuple(dict.fromkeys(run.report))
        previous_findings = set(previous.findings)
        new_problems = [
            finding for finding in findings if finding not in previous_findings and finding.severity != "info"
        ]
        for line in format_findings(new_problems):
            log.warning("%s", line)
        if run.is_incremental:
            findings = tuple(previous_findings.union(findings))
        self._state = _WorkerState(time.monotonic(), duration_seconds, findings, previous.failure_count)

    def get_status(self, identity: Identity) -> dict[str, Any]:
        """Return the target's object in /status, with the details that `identity` may read."""
        state = self._state
        target_findings = [finding for finding in state.findings if finding.source == self.name]
        if state.error_message:
            state_name = "failed"
        elif not state.succeeded_at:
            state_name = "starting"
        else:
            state_name = "partial" if target_findings else "ok"
        status: dict[str, Any] = {
            "name": self.settings.name,
            "state": state_name,
            "age": round(time.monotonic() - state.succeeded_at, 3) if state.succeeded_at else None,
            "duration": round(state.duration_seconds, 3),
            "failures": state.failure_count,
            "findings": count_by_severity(target_findings),
        }
        if identity.has_permission(Permission.READ_DIAGNOSTICS):
            status["url"] = self.settings.url
            status["problems"] = [state.error_message] if state.error_message else [*format_findings(target_findings)]
        return status


def create_publishers(config: Config) -> list[Publisher]:
    """Return a publisher for each [publish.NAME] table of `config`, without starting any. Raise GluemanError."""
    publishers = []
    names_by_url_and_owner: dict[tuple[str, str], str] = {}
    for settings in config.publish:
        try:
            publishers.append(Publisher(settings, compute_owner_suffix(config.path)))
            first_name = names_by_url_and_owner.setdefault((settings.url, settings.owner), settings.name)
            if first_name != settings.name:
                raise GluemanError(f"publish.{first_name} has the same url and owner, so each would undo the other")
        except GluemanError as error:
            raise GluemanError(f"{config.path}: publish.{settings.name}: {error}") from None
    return publishers


class PublisherManager:
    """Starts, replaces and stops the workers, and passes snapshot updates to them."""

    def __init__(self, scheduler: ProviderScheduler[Config], builder: SnapshotBuilder) -> None:
        self._scheduler = scheduler
        self._builder = builder
        self._workers: dict[str, _PublishWorker] = {}

    def handle_update(self, update: SnapshotUpdate) -> None:
        for worker in self._workers.values():
            worker.add_update(update)

    def stop_obsolete_workers(self, new_publishers: list[Publisher]) -> None:
        """Ask each worker to stop unless one of `new_publishers` has its settings.

        Call this before the sources change, so that new data is never published with old settings.
        """
        new_settings = [publisher.settings for publisher in new_publishers]
        for worker in self._workers.values():
            if worker.settings not in new_settings:
                worker.request_stop()

    def configure(self, publishers: list[Publisher]) -> None:
        """Run `publishers`. A worker with unchanged settings continues, and a removed target keeps its data."""
        self.stop_obsolete_workers(publishers)
        workers = {}
        for publisher in publishers:
            name = publisher.settings.name
            previous = self._workers.get(name)
            if previous and previous.settings == publisher.settings:
                workers[name] = previous
            else:
                workers[name] = _PublishWorker(publisher, self._scheduler, self._builder, previous)
        self._workers = workers
        for worker in workers.values():
            if worker.ident is None:
                worker.start()

    def stop(self) -> None:
        """Stop the workers. The exit interrupts a run that exceeds the timeout, and the next start completes it."""
        stop_workers(self._workers.values())

    def get_status(self, identity: Identity) -> list[dict[str, Any]]:
        return [worker.get_status(identity) for worker in self._workers.values()]
