"""Limits how often a remote provider passes new data to the snapshot builder, so that the builder can keep up."""

import math
import time

from glueman.snapshot.source_data import SourceData
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.remote.proxy import RemoteProxy

_STARTUP_QUIET_SECONDS = 1
"""At a first start, clients wait until no site has responded for this long."""
_MIN_INTERVAL_SECONDS_PER_SOURCE = 0.001


class UpdateThrottle:
    """Collects the data of one provider's sources as it changes, and releases it in batches."""

    def __init__(self, provider_name: str) -> None:
        self.released_data: list[SourceData] | None = None
        """The data that the builder sees. Each release is a new list. None before the first."""
        self._provider_name = provider_name
        self._latest_data: dict[ProviderProxy, SourceData | None] = {}
        self._has_changes = True
        self._last_change_time = -math.inf
        self._last_release_time = -math.inf
        self._startup_deadline = -math.inf
        self._next_withdrawal_time = math.inf

    def set_proxies(self, proxies: tuple[ProviderProxy, ...]) -> None:
        """Release the data of `proxies` from now on, in that order."""
        self._latest_data = {proxy: self._latest_data.get(proxy) for proxy in proxies}
        self._has_changes = True

    def delay_first_release(self, timeout_seconds: float) -> None:
        """Delay the first release while sites keep responding, for `timeout_seconds` at most."""
        self._last_change_time = time.monotonic()
        self._startup_deadline = self._last_change_time + timeout_seconds

    def collect(self, proxy: ProviderProxy) -> None:
        """Take the current data of `proxy` for the next release."""
        # The deadline is read before the data, so that a withdrawal between the two is not missed.
        if isinstance(proxy, RemoteProxy):
            withdrawal_time = proxy.get_seconds_until_withdrawal() + time.monotonic()
            self._next_withdrawal_time = min(self._next_withdrawal_time, withdrawal_time)
        data = proxy.get_source_data() or SourceData(proxy.name)
        data = data._replace(provider=self._provider_name)
        if data != self._latest_data.get(proxy):
            self._latest_data[proxy] = data
            self._has_changes = True
            self._last_change_time = time.monotonic()

    def release_if_due(self, *, force: bool, is_fetching: bool) -> float:
        """Release the changes if that is due, or with `force`. Return the seconds until this should be called again."""
        if self._next_withdrawal_time <= time.monotonic():
            self._next_withdrawal_time = math.inf
            for proxy in self._latest_data:
                self.collect(proxy)

        now = time.monotonic()
        release_time = self._get_release_time(now, is_fetching)
        if self._has_changes and (force or release_time <= now):
            self.released_data = [data for data in self._latest_data.values() if data is not None]
            self._has_changes = False
            self._last_release_time = now
        if self._has_changes:
            return min(release_time, self._next_withdrawal_time) - now
        return self._next_withdrawal_time - now

    def _get_release_time(self, now: float, is_fetching: bool) -> float:
        if self.released_data is not None:
            return self._last_release_time + len(self._latest_data) * _MIN_INTERVAL_SECONDS_PER_SOURCE
        # The last sites are fetched last, so in reverse order `all` stops soonest.
        if is_fetching or not all(proxy.state.record.attempted_at for proxy in reversed(self._latest_data)):
            return min(self._last_change_time + _STARTUP_QUIET_SECONDS, self._startup_deadline)
        return now
