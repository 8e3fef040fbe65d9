"""The interface of a store, which keeps each source's last successful output and the record of its last run."""

from collections.abc import Callable, Collection, Sequence

from glueman.sources.store.record import RunRecord, StateError

type ChangeCallback = Callable[[str | None], None]
"""Takes the name of a source that another instance has saved, or None if any source may have changed."""


class Store:
    """The stored sources of one provider. The methods raise StateError if the storage is unusable."""

    def load_record(self, source: str, settings_digest: str) -> RunRecord | None:
        """Return the record of the last run of `source` with `settings_digest`, or None if there is none."""
        raise NotImplementedError

    def find_superseded_record(self, source: str, settings_digest: str) -> RunRecord | None:
        """Return the record of successful output that `source` produced with other settings than `settings_digest`."""
        return None

    def load_output(self, record: RunRecord) -> bytes:
        """Return the output that has the digest in `record`."""
        raise NotImplementedError

    def has_output(self, record: RunRecord) -> bool:
        """Return whether the output of `record` is stored and undamaged."""
        try:
            self.load_output(record)
        except StateError:
            return False
        return True

    def save(self, record: RunRecord, output: bytes) -> None:
        """Save a successful run together with its `output`."""
        raise NotImplementedError

    def save_record(self, record: RunRecord) -> bool:
        """Save a run that produced no new output. Return False if the stored output is not that of `record`."""
        raise NotImplementedError

    def retain_only(self, sources: Collection[str]) -> None:
        """Remove what is stored for all sources other than `sources`. Errors are ignored."""
        raise NotImplementedError

    def acquire_leases(self, records: Sequence[RunRecord], lease_seconds: float) -> Collection[str]:
        """Return the sources of `records` that this instance may run within `lease_seconds`.

        A shared store excludes those that another instance is running, or has run since their record.
        """
        return {record.source for record in records}

    def watch(self, on_change: ChangeCallback | None) -> None:
        """Call `on_change`, from another thread, whenever another instance saves a source. None stops the calls."""
