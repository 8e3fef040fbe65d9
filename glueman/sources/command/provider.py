"""The provider for one program, which is run again when its `ttl` has passed."""

import time
from functools import partial
from typing import override

from glueman.runtime.errors import StoppedError
from glueman.sources import clock
from glueman.sources.command.config import ProgramConfig
from glueman.sources.command.process import run_program
from glueman.sources.provider import Provider, ProviderContext
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.recorder import RunRecorder, format_schedule, get_environment_digest
from glueman.sources.proxy.results import OutputParser, RunResult
from glueman.sources.store.file import FileStore

_MIN_DELAY_SECONDS = 0.1
_LOCK_MARGIN_SECONDS = 10
"""How much longer than the program's `timeout` to wait for another process that is running the same program."""


def _choose_one_shot_store(main_store: FileStore, config: ProgramConfig) -> FileStore:
    """Return `main_store`, unless its last run had another environment. A server uses it in any environment."""
    record = RunRecorder(config.name, config, main_store).load_record()
    stored_digest = get_environment_digest(record.schedule) if record else ""
    current_digest = get_environment_digest(format_schedule(config))
    return main_store if stored_digest in ("", current_digest) else main_store.create_environment_store(current_digest)


class CommandProvider(Provider[ProgramConfig]):
    """Runs one program. Processes that share a `state_dir` take a lock, so that concurrent refreshes share one run.

    `store` replaces the provider's own directory in `state_dir`, and `parser` is passed to `ProviderProxy`.
    """

    def __init__(
        self,
        config: ProgramConfig,
        context: ProviderContext,
        store: FileStore | None = None,
        parser: OutputParser | None = None,
    ) -> None:
        super().__init__(config)
        self._store = store or FileStore(config)
        if context.is_one_shot:
            self._store = _choose_one_shot_store(self._store, config)
        self._process_slots = context.resources.process_slots
        fetch = partial(run_program, config, self.stopping)
        self.proxy = ProviderProxy(config.name, config, self._store, fetch, config.format, parser)
        self.proxies = (self.proxy,)

    @override
    def restore(self) -> None:
        self.proxy.restore()

    @override
    def refresh(self, force: bool = False) -> float:
        request_uptime = clock.get_uptime()
        if force or not self._restore_if_fresh():
            with self._process_slots:
                self._run_unless_run_since(request_uptime)
        delay_seconds = self._get_delay_seconds()
        self.proxy.next_run_at = time.time() + delay_seconds
        return max(delay_seconds, _MIN_DELAY_SECONDS)

    @override
    def run_checks(self) -> list[RunResult]:
        with self._process_slots:
            return [self.proxy.run()]

    def _restore_if_fresh(self) -> bool:
        """Return whether the output is fresh, after loading a stored run that makes it so."""
        if not self.proxy.is_fresh(include_stored=True):
            return False
        self.proxy.restore()
        return self.proxy.is_fresh()

    def _run_unless_run_since(self, request_uptime: float) -> None:
        """Take the source's lock and run the program, unless a run has ended since `request_uptime`."""
        deadline = time.monotonic() + self.config.timeout + _LOCK_MARGIN_SECONDS

        def should_wait() -> bool:
            return time.monotonic() < deadline and not self.stopping.is_set()

        with self._store.lock_source(self.proxy.name, should_wait):
            if self.stopping.is_set():
                raise StoppedError
            # The previous holder of the lock may just have run the program.
            if self.proxy.was_run_since(request_uptime, include_stored=True):
                self.proxy.restore()
            if not self.proxy.was_run_since(request_uptime):
                self.proxy.refresh()
                self._prune_store()

    def _get_delay_seconds(self) -> float:
        """Return the time until the next run is due, which is negative if it is overdue."""
        record = self.proxy.state.record
        if record.failure_code:
            return min(self.config.ttl, self.proxy.get_retry_seconds())
        return self.config.ttl - max(0, record.get_seconds_since(record.attempted_at))

    def _prune_store(self) -> None:
        """Remove the files of all other sources after a run. A subclass that shares its store must override this."""
        self._store.retain_only([self.proxy.name])
