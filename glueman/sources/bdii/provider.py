"""The provider for a bdii.conf. It watches the three directories, and has one proxy for each file in them."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, override

from glueman.runtime.errors import StoppedError
from glueman.runtime.files import FileSignature
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.bdii_conf import DIRECTORY_KEYS, LDIF, PLUGIN, PROVIDER, BdiiSettings, parse_settings
from glueman.sources.bdii.changes import read_changes
from glueman.sources.bdii.composition import SourceComposer
from glueman.sources.bdii.config import BdiiConfig
from glueman.sources.bdii.directories import list_directory, read_listing
from glueman.sources.bdii.script_output import read_script_output
from glueman.sources.command.config import CommandConfig
from glueman.sources.command.provider import CommandProvider
from glueman.sources.config import expand_user
from glueman.sources.file_io import HUNG_SIGNATURE, WatchedFiles
from glueman.sources.provider import FILE_POLL_SECONDS, Provider, ProviderContext, run_concurrently
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import OutputParser, ParsedOutput, RunResult, SourceStatus
from glueman.sources.run import create_pending_finding
from glueman.sources.store.file import FileStore

type _SourceLoader = Callable[[ProviderProxy, object], ParsedOutput | None]
"""Takes the proxy of a watched file or directory, and its current signature. Returns the output to use, if any."""


class _ScriptProvider(CommandProvider):
    """One provider script or plugin, with a schedule of its own."""

    def __init__(
        self, config: CommandConfig, context: ProviderContext, store: FileStore, kind: str, signature: FileSignature
    ) -> None:
        super().__init__(config, context, store, read_changes if kind == PLUGIN else read_script_output)
        self.kind = kind
        self.signature = signature
        self._is_due = False

    def inherit_state(self, predecessor: _ScriptProvider) -> None:
        """Serve the data of `predecessor`, and run at the next refresh.

        The immediate run also corrects one that `predecessor` made while the script was still being copied.
        """
        self.proxy.state = predecessor.proxy.state
        self.proxy.failure_count = predecessor.proxy.failure_count
        self._is_due = True

    @override
    def refresh(self, force: bool = False) -> float:
        was_due = self._is_due
        self._is_due = False
        return super().refresh(force or was_due)

    @override
    def _prune_store(self) -> None:
        """Do nothing. A directory's scripts share a store, which `BdiiProvider` prunes when the listing changes."""


class _Sources(NamedTuple):
    metadata: tuple[ProviderProxy, ...] = ()
    """bdii.conf and the directory listings."""
    static_files: tuple[ProviderProxy, ...] = ()
    scripts: tuple[_ScriptProvider, ...] = ()
    """The provider scripts, followed by the plugins."""


class BdiiProvider(Provider[BdiiConfig]):
    def __init__(self, config: BdiiConfig, context: ProviderContext) -> None:
        super().__init__(config)
        self._context = context
        self._conf_store = FileStore(config)
        self._stores_by_kind = {kind: FileStore(config, kind) for kind in DIRECTORY_KEYS}
        self._watched_files = WatchedFiles(config, self.stopping)
        self._conf_proxy = self._create_file_proxy(expand_user(config.bdii), self._conf_store, _read_conf)
        self._listing_proxies: dict[str, ProviderProxy] = {}
        """By kind."""
        self._sources = _Sources()
        """Replaced in one assignment, because other threads read it."""
        self._composer = SourceComposer()
        self._has_served = False

    @override
    def restore(self) -> None:
        self.refresh()
        for script in self.children:
            script.restore()

    @override
    def refresh(self, force: bool = False) -> float:
        def load_if_changed(proxy: ProviderProxy, signature: object) -> ParsedOutput | None:
            proxy.refresh_if_changed(signature, force)
            return proxy.state.last_success

        metadata, static_files, scripts = self._discover_sources(load_if_changed)
        proxies = (*metadata, *static_files, *(script.proxy for script in scripts))
        # Without every listing, a stored output may belong to a file that still exists.
        if proxies != self.proxies and all(proxy.state.last_success for proxy in metadata):
            names = [proxy.name for proxy in proxies]
            for store in self._conf_store, *self._stores_by_kind.values():
                store.retain_only(names)
        self.modifier_sources = frozenset(script.name for script in scripts if script.kind == PLUGIN)
        self.proxies = proxies
        return FILE_POLL_SECONDS

    @override
    def run_checks(self) -> list[RunResult]:
        results_by_proxy: dict[ProviderProxy, RunResult] = {}

        def run_check(proxy: ProviderProxy, _signature: object) -> ParsedOutput | None:
            return results_by_proxy.setdefault(proxy, proxy.run()).parsed

        metadata, static_files, scripts = self._discover_sources(run_check)
        base_results = [results_by_proxy[proxy] for proxy in static_files]
        plugin_results = []
        for script, (result,) in zip(scripts, run_concurrently(scripts, lambda script: script.run_checks())):
            if script.kind == PROVIDER:
                base_results.append(result)
            elif result.parsed:
                plugin_results.append(result._replace(summary=f"change records: {len(result.parsed.document)}"))
            else:
                plugin_results.append(result)

        composed_data = self._composer.compose_sources(
            [result.status for result in base_results], [result.status for result in plugin_results]
        )
        metadata_results = [results_by_proxy[proxy] for proxy in metadata]
        return [
            *(result._replace(summary="some files skipped") for result in metadata_results if result.data.findings),
            *(result._replace(data=data) for result, data in zip(base_results + plugin_results, composed_data)),
        ]

    @override
    def _collect_source_data(self) -> list[SourceData] | None:
        if self.proxies is None:
            return None
        metadata, static_files, scripts = self._sources
        base_statuses = [status for proxy in static_files if (status := proxy.get_status())]
        plugin_statuses: list[SourceStatus] = []
        for script in scripts:
            status = script.proxy.get_status()
            if status is None:
                if not self._has_served:
                    return None
                # A script that is added while the others are served must not delay them.
                status = SourceStatus(script.name, None, (create_pending_finding(script.name),))
            statuses = plugin_statuses if script.kind == PLUGIN else base_statuses
            statuses.append(status)
        self._has_served = True

        composed_data = self._composer.compose_sources(base_statuses, plugin_statuses)
        metadata_data = [data for proxy in metadata if (data := proxy.get_source_data())]
        return metadata_data + composed_data

    def _discover_sources(self, load_source: _SourceLoader) -> _Sources:
        """Load bdii.conf, the listings and the static files with `load_source`. Find the scripts, but run none."""
        conf = load_source(self._conf_proxy, self._watched_files.get_signature(self._conf_proxy.name))
        paths_by_kind = {
            kind: self._list_paths(kind, conf.document, load_source) if conf else [] for kind in DIRECTORY_KEYS
        }
        signatures = self._watched_files.get_signatures([*paths for paths in paths_by_kind.values()])

        old_proxies = {proxy.name: proxy for proxy in self._sources.static_files}
        static_files = []
        for path in paths_by_kind[LDIF]:
            proxy = old_proxies.get(path) or self._create_file_proxy(
                path, self._stores_by_kind[LDIF], read_script_output
            )
            load_source(proxy, signatures[path])
            static_files.append(proxy)

        old_scripts = {(script.kind, script.name): script for script in self._sources.scripts}
        scripts = []
        if conf:
            for kind in PROVIDER, PLUGIN:
                for path in paths_by_kind[kind]:
                    old_script = old_scripts.get((kind, path))
                    scripts.append(self._get_or_create_script(kind, path, signatures[path], conf.document, old_script))

        metadata = (self._conf_proxy, *self._listing_proxies.values())
        sources = _Sources(metadata, tuple(static_files), tuple(scripts))
        self._sources = sources
        self.children = sources.scripts
        # A concurrent `stop` may have missed the new children.
        if self.stopping.is_set():
            raise StoppedError
        return sources

    def _create_file_proxy(self, path: str, store: FileStore, parser: OutputParser) -> ProviderProxy:
        return ProviderProxy(path, self.config, store, partial(self._watched_files.read, path), parser=parser)

    def _list_paths(self, kind: str, settings: BdiiSettings, load_source: _SourceLoader) -> list[str]:
        directory = f"{settings.directories[kind]}/"
        fetch = partial(
            self._watched_files.fetch_with_timeout, partial(list_directory, self.config.directory, kind=kind), directory
        )
        proxy = self._listing_proxies.get(kind)
        if proxy is None or proxy.name != directory:
            proxy = ProviderProxy(directory, self.config, self._stores_by_kind[kind], fetch, parser=read_listing)
            self._listing_proxies[kind] = proxy
        # The listing itself serves as the signature of the directory.
        listing = load_source(proxy, fetch().output)
        return listing.document if listing else []

    def _get_or_create_script(
        self, kind: str, path: str, signature: FileSignature, settings: BdiiSettings, old_script: _ScriptProvider | None
    ) -> _ScriptProvider:
        """Return `old_script` if neither its file nor its settings have changed, and otherwise a replacement."""
        # The shell runs a script that has no #! line itself. The path is an argument, so it is never shell code.
        command = ["/bin/sh", "-c", 'exec "$0"', os.path.join(".", path)]  # noqa: PTH118 - Path would drop the ./
        config = self.config.create_script_config(path, command, settings.ttl, settings.timeout)
        if old_script and old_script.config == config and signature in (old_script.signature, HUNG_SIGNATURE):
            return old_script
        script = _ScriptProvider(config, self._context, self._stores_by_kind[kind], kind, signature)
        if old_script:
            script.inherit_state(old_script)
        return script


def _read_conf(source: str, output: bytes) -> ParsedOutput:
    return ParsedOutput(SourceData(source), True, parse_settings(source, output))
