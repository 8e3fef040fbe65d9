"""The base class of the providers. A provider decides which sources it has, and when each is due."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from glueman.runtime.errors import StoppedError
from glueman.runtime.futures import wait_for_result
from glueman.snapshot.source_data import SourceData
from glueman.sources.config import ProviderConfig, SourcesConfig
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import RunResult
from glueman.sources.resources import SharedResources

FILE_POLL_SECONDS = 0.5


class ProviderContext(NamedTuple):
    """What a provider's constructor gets besides its own settings."""

    config: SourcesConfig
    resources: SharedResources
    is_one_shot: bool = False


class Provider[ConfigT: ProviderConfig = ProviderConfig]:
    """One [providers.NAME] table at run time. One thread at a time may modify it, and any thread may read it."""

    def __init__(self, config: ConfigT) -> None:
        self._config = config
        self.name = config.name
        self.proxies: tuple[ProviderProxy, ...] | None = None
        """One for each source. None until the sources are known."""
        self.children: tuple[Provider, ...] = ()
        """The sources that have schedules of their own. `refresh` discovers them, but does not run them."""
        self.modifier_sources: frozenset[str] = frozenset()
        """The names of the sources that only modify the entities of others."""
        self.stopping = threading.Event()
        self.wake = threading.Event()
        """Set to end the delay before the next `refresh`."""
        self.has_changes = True
        """Whether the last `refresh` may have changed the result of `get_source_data`."""

    @property
    def config(self) -> ConfigT:
        return self._config

    def restore(self) -> None:
        """Load the data that is available without running a program."""
        raise NotImplementedError

    def refresh(self, force: bool = False) -> float:
        """Run the sources that are due, or all with `force`. Return the seconds until one may be due again."""
        raise NotImplementedError

    def run_checks(self) -> list[RunResult]:
        """Run every source now, without storing or serving the results."""
        raise NotImplementedError

    def refresh_and_wait(self) -> None:
        """Run the sources that are not fresh, and return when all have finished. For one-shot commands."""
        self.refresh()
        run_concurrently(self.children, lambda child: child.refresh())

    def handle_reload(self, config: SourcesConfig) -> None:
        """Adapt to `config`, in which this provider's own settings are unchanged. Any thread may call this."""

    def stop(self) -> None:
        """Terminate the running programs and refuse further runs. Any thread may call this."""
        self.stopping.set()
        self.wake.set()
        for child in self.children:
            child.stop()

    def get_source_data(self) -> list[SourceData] | None:
        """Return the data of each source, or None until every source has stored output or has finished once."""
        sources = self._collect_source_data()
        if sources is None:
            return None
        return [data._replace(provider=self.name, is_file=self.config.IS_FILE_PATTERN) for data in sources]

    def _collect_source_data(self) -> list[SourceData] | None:
        if self.proxies is None:
            return None
        sources = []
        for proxy in self.proxies:
            data = proxy.get_source_data()
            if data is None:
                return None
            sources.append(data)
        return sources

    def get_timed_proxies(self) -> Sequence[ProviderProxy]:
        """Return the proxies whose oldest successful run is the age of the provider."""
        # A file is as old as its last change, which says nothing about the programs beside it.
        return [*(child.proxies or ()) for child in self.children] or self.proxies or ()

    def get_duration_seconds(self) -> float:
        """Return how long the last runs of the sources took together."""
        return sum(proxy.state.record.duration_seconds for proxy in self.proxies or ())


def run_concurrently[T](providers: Sequence[Provider], function: Callable[[Provider], T]) -> list[T]:
    """Call `function` for each provider in a thread of its own, then stop the providers, also after an interrupt."""
    # The pool would not wait for a thread whose start was interrupted, so none proceeds until all have started.
    all_started = threading.Event()

    def call_after_start(provider: Provider) -> T:
        all_started.wait()
        if provider.stopping.is_set():
            raise StoppedError
        return function(provider)

    with ThreadPoolExecutor(len(providers) or 1) as pool:
        try:
            futures = [pool.submit(call_after_start, provider) for provider in providers]
            all_started.set()
            return [wait_for_result(future) for future in futures]
        finally:
            for provider in providers:
                provider.stop()
            all_started.set()
