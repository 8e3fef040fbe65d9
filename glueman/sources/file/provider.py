"""The provider that reads the files that match a pattern, and polls them for changes."""

import glob
import math
import os
import time
from functools import partial
from typing import NamedTuple, override

from glueman.formats.registry import detect_file_format
from glueman.model.errors import SourceError
from glueman.runtime.files import FileSignature
from glueman.snapshot.source_data import SourceData
from glueman.sources.config import SourcesConfig, expand_user
from glueman.sources.file.config import FileConfig
from glueman.sources.file_io import HUNG_SIGNATURE, WatchedFiles
from glueman.sources.listing import Listing, create_listing_error, list_files
from glueman.sources.provider import FILE_POLL_SECONDS, Provider, ProviderContext
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import RunResult
from glueman.sources.run import RunOutput
from glueman.sources.store.file import FileStore
from glueman.sources.store.record import compute_settings_digest

_RESCAN_THRESHOLD = 8
"""If more files than this have changed, others were probably being written meanwhile, so all are checked again."""
_MAX_PASS_SECONDS = 5


class _CompletedPass(NamedTuple):
    """When a `refresh` ended, and the data at that time."""

    end_time: float
    sources: list[SourceData] | None


def _collect_reserved_names(config: SourcesConfig) -> set[str]:
    """Return the names that the other kinds of provider in `config` use for their sources."""
    return {provider.name for provider in config.providers if not provider.IS_FILE_PATTERN}


class FileProvider(Provider[FileConfig]):
    """Has one source for each matching file. Polling files is cheap, so a change is read at once, whatever `ttl` is."""

    def __init__(self, config: FileConfig, context: ProviderContext) -> None:
        super().__init__(config)
        self._store = FileStore(config)
        self._files = WatchedFiles(config, self.stopping)
        self._pattern = expand_user(config.file)
        self._reserved_names = _collect_reserved_names(context.config)
        self._listing_failures: dict[str, RunOutput] = {}
        """By source name, for the sources in a directory that the last pass could not list."""
        self._last_pruned_proxies: tuple[ProviderProxy, ...] | None = None
        self._last_pass = _CompletedPass(-math.inf, None)

    @override
    def handle_reload(self, config: SourcesConfig) -> None:
        self._reserved_names = _collect_reserved_names(config)

    @override
    def restore(self) -> None:
        self.refresh()

    @override
    def refresh(self, force: bool = False) -> float:
        if self._read_changed_files(force) > _RESCAN_THRESHOLD:
            self._read_changed_files(force=False)
        self._last_pass = _CompletedPass(time.monotonic(), super().get_source_data())
        self._store.mark_used()
        return FILE_POLL_SECONDS

    @override
    def run_checks(self) -> list[RunResult]:
        return [self._create_proxy(name).run() for name in self._files.prefetch(self._find_sources())]

    @override
    def get_source_data(self) -> list[SourceData] | None:
        """While many files are being read, return the data of the last full pass, so that it is built only once."""
        end_time, sources = self._last_pass
        if sources and time.monotonic() - end_time < _MAX_PASS_SECONDS:
            return sources
        return super().get_source_data()

    def _read_changed_files(self, force: bool) -> int:
        """Update `proxies` and refresh those that are due, or all with `force`. Return how many were refreshed."""
        old_proxies = {proxy.name: proxy for proxy in self.proxies or ()}
        signatures = self._find_sources()
        proxies_by_name = {name: old_proxies.get(name) or self._create_proxy(name) for name in signatures}
        due_signatures = {
            name: signature
            for name, signature in signatures.items()
            if force or proxies_by_name[name].is_due(signature)
        }
        for name in self._files.prefetch(due_signatures):
            proxies_by_name[name].refresh_if_changed(due_signatures[name], force=True)
        proxies = tuple(proxies_by_name.values())
        self._prune_store(proxies)
        self.proxies = proxies
        return len(due_signatures)

    def _prune_store(self, proxies: tuple[ProviderProxy, ...]) -> None:
        """Remove the stored output of the files that no longer match."""
        if proxies != self._last_pruned_proxies:
            self._store.retain_only([proxy.name for proxy in proxies])
            self._last_pruned_proxies = proxies

    def _find_sources(self) -> dict[str, FileSignature]:
        """Return the signatures by source name, which is the path, with "./" if another provider has that name."""
        return {
            f"./{path}" if path in self._reserved_names else path: signature
            for path, signature in self._find_files().items()
        }

    def _find_files(self) -> dict[str, FileSignature]:
        """Return the signatures of the matching files by path. If none matches, return the paths that must fail."""
        if not glob.has_magic(self._pattern):
            return self._files.get_signatures([self._pattern])
        listing = self._files.watchdog.call(self._expand_pattern, self._pattern)
        self._listing_failures = self._collect_listing_failures(listing)
        paths = listing.paths if listing else []
        if not paths and not self._listing_failures and not self.config.allow_empty:
            # When all files disappear at once, a lost mount is more likely than an intent to publish nothing.
            paths = self._list_previous_names() or [self._pattern]
        signatures = self._files.get_signatures(paths) | dict.fromkeys(self._listing_failures, HUNG_SIGNATURE)
        return dict(sorted(signatures.items()))

    def _expand_pattern(self, pattern: str) -> Listing:
        # The name of an existing file is taken literally, even if it contains wildcards.
        if os.path.isfile(self.config.directory / pattern):  # noqa: PTH113 - this function never raises an exception
            return Listing([pattern], {})
        return list_files(self.config.directory, pattern)

    def _collect_listing_failures(self, listing: Listing | None) -> dict[str, RunOutput]:
        """Return a failure for each known file in a directory that was not listed. `listing` is None after a timeout.

        If no file is known there, the directory fails under its own name.
        """
        if listing is None:
            names = self._list_previous_names() or [self._pattern]
            return {name: self._files.create_timeout_output(name) for name in names}
        failures = {}
        suspected_errors = dict.fromkeys(listing.unmounted_directories, "it is missing, and its parent is empty")
        for directory, reason in (suspected_errors | listing.errors).items():
            error = create_listing_error(directory or "./", reason)
            names = [name for name in self._list_previous_names() if name.startswith(directory)]
            if not names and directory in listing.errors:
                names = [error.source]
            for name in names:
                failures[name] = RunOutput(failure=SourceError(error.code, name, error.message))
        return failures

    def _list_previous_names(self) -> list[str]:
        """Return the names of the files that matched in the last pass, or before a restart."""
        if self.proxies:
            names = [proxy.name for proxy in self.proxies]
        else:
            settings_digest = compute_settings_digest(self.config)
            records = self._store.iter_records()
            names = [record.source for record in records if record.settings_digest == settings_digest]
        return sorted({name for name in names if name != self._pattern and not name.endswith("/")})

    def _create_proxy(self, name: str) -> ProviderProxy:
        format_name = self.config.format or detect_file_format(name)
        return ProviderProxy(name, self.config, self._store, partial(self._read_source, name), format_name)

    def _read_source(self, name: str) -> RunOutput:
        if name in self._listing_failures:
            return self._listing_failures[name]
        if glob.has_magic(name) and self._files.get_signature(name) is None:
            message = "no file matches; if that is normal, set allow_empty"
            return RunOutput(failure=SourceError("source-failed", name, message))
        run = self._files.read(name)
        return run if self.config.allow_empty else run.reject_blank(name, "; if that is normal, set allow_empty")
