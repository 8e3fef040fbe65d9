"""The sites of one remote provider. This module hides the difference between a `url` and a list of `sites`."""

import threading
from functools import partial
from typing import NamedTuple

from glueman.sources.config import expand_user
from glueman.sources.file_io import WatchedFiles
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import RunResult
from glueman.sources.remote.config import SiteListConfig, UrlConfig
from glueman.sources.remote.proxy import RemoteProxy
from glueman.sources.remote.site_list import SiteAddress, append_previous_lines, assign_labels, parse_site_list
from glueman.sources.run import RunOutput
from glueman.sources.store.base import Store
from glueman.sources.store.file import FileStore


class SiteChanges(NamedTuple):
    """A site whose URL has changed has its new proxy in `added`, and its old one in `removed`."""

    added: list[RemoteProxy]
    removed: list[RemoteProxy]


class SiteSet:
    """Maintains one proxy for a provider's `url`, or one for each line of its site list."""

    def __init__(self, config: UrlConfig | SiteListConfig, store: Store, stopping: threading.Event) -> None:
        self.by_name: dict[str, RemoteProxy] = {}
        """The proxies by source name, in the order of the list. Empty until the first `refresh`."""
        self.list_proxy: ProviderProxy | None = None
        """The site list is a local source of its own, so its last successful output stays in use if it is lost."""
        self._config = config
        self._store = store
        self._files = WatchedFiles(config, stopping)
        self._fixed_addresses: tuple[SiteAddress, ...] = ()
        self._current_addresses: tuple[SiteAddress, ...] | None = None
        if isinstance(config, SiteListConfig):
            self.list_proxy = self._create_list_proxy(expand_user(config.sites))
        else:
            self._fixed_addresses = (SiteAddress(config.name, config.url),)

    @property
    def is_known(self) -> bool:
        """False if the site list has never been read, so that `by_name` is empty only for lack of information."""
        return not self.list_proxy or self.list_proxy.state.last_success is not None

    def get_all_proxies(self) -> tuple[ProviderProxy, ...]:
        """Return the proxies of the site list and of the sites."""
        if self.list_proxy:
            return (self.list_proxy, *self.by_name.values())
        return tuple(self.by_name.values())

    def refresh(self, force: bool) -> SiteChanges | None:
        """Read the site list if it has changed, or with `force`, and update `by_name`. Return None for no change."""
        addresses = self._read_addresses(force)
        # The identity test avoids comparing every line of an unchanged list at each poll.
        if addresses is self._current_addresses or addresses == self._current_addresses:
            return None
        self._current_addresses = addresses

        old_sites = self.by_name
        old_labels = {name.removeprefix(f"{self._config.name}/"): site.address for name, site in old_sites.items()}
        self.by_name = {}
        added_sites = []
        for label, address in assign_labels(addresses, old_labels).items():
            name = self._get_source_name(label)
            old_site = old_sites.get(name)
            if old_site and old_site.address == address:
                site = old_sites.pop(name)
            else:
                site = RemoteProxy(name, address, self._config, self._store)
                site.predecessor = old_site
                added_sites.append(site)
            self.by_name[name] = site
        return SiteChanges(added_sites, list(old_sites.values()))

    def read_for_check(self) -> tuple[RunResult | None, list[RemoteProxy]]:
        """Return the result of reading the site list now, if there is one, and new proxies. Store nothing."""
        list_result = None
        addresses = self._fixed_addresses
        if self.list_proxy:
            list_result = self.list_proxy.run()
            addresses = list_result.parsed.document if list_result.parsed else ()
        sites = [
            RemoteProxy(self._get_source_name(label), address, self._config, self._store)
            for label, address in assign_labels(addresses, {}).items()
        ]
        return list_result, sites

    def _create_list_proxy(self, path: str) -> ProviderProxy:
        # Source names must be unique, and no provider's name contains a slash.
        name = path if "/" in path else f"./{path}"
        store = FileStore(self._config, "list")
        return ProviderProxy(name, self._config, store, partial(self._read_list, name), parser=parse_site_list)

    def _read_list(self, name: str) -> RunOutput:
        assert self.list_proxy
        run = self._files.read(name)
        self.list_proxy.restore()
        last_success = self.list_proxy.state.last_success
        if run.failure or not last_success:
            return run
        return run._replace(output=append_previous_lines(name, run.output, last_success.document))

    def _read_addresses(self, force: bool) -> tuple[SiteAddress, ...]:
        if not self.list_proxy:
            return self._fixed_addresses
        self.list_proxy.refresh_if_changed(self._files.get_signature(self.list_proxy.name), force)
        last_success = self.list_proxy.state.last_success
        return last_success.document if last_success else ()

    def _get_source_name(self, label: str) -> str:
        return f"{self._config.name}/{label}" if self.list_proxy else self._config.name
