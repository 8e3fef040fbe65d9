"""Keep the directory current, and route each DN to the directory that serves it."""

import threading
import time

from glueman.ldap.messages import ResultCode, ResultError
from glueman.serve.ldap.directory import Directory
from glueman.serve.ldap.encoding import precompute_encodings
from glueman.serve.ldap.entries import SUBSCHEMA_DN
from glueman.serve.ldap.server_entries import INFOSYS_DN, build_infosys, build_root_dse, build_subschema
from glueman.serve.ldap.updating import format_generalized_time, update_directory
from glueman.serve.service import Service
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.snapshot.views import get_update_view

_ENCODING_BATCH_SIZE = 50
_SUBSCHEMA_KEY = SUBSCHEMA_DN.lower()


class DirectoryManager:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._update_lock = threading.Lock()
        self._directory: Directory | None = None
        """None while LDAP is disabled, and before the first snapshot."""
        self._latest_snapshot: Snapshot | None = None
        self._updated_at = time.time()
        self._update_duration_seconds = 0.0
        self._subschema: Directory | None = None

    def apply_update(self, update: SnapshotUpdate | None = None) -> None:
        """Update the directory for a new snapshot or, without `update`, for a reloaded configuration.

        This is too slow for the event loop, so call it in another thread.
        """
        with self._update_lock:
            config = self._service.config
            start_time = time.monotonic()
            if update:
                self._latest_snapshot = update.after
            elif self._latest_snapshot is not None:
                update = SnapshotUpdate.from_snapshot(self._latest_snapshot)
            if not config.ldap or update is None:
                self._directory = None
                return
            # LDAP clients have no credential.
            visible_update = get_update_view(update, config.anonymous_identity)
            self._directory = update_directory(self._directory, visible_update, config.ldap_level, time.time())
            self._updated_at = time.time()
            self._update_duration_seconds = time.monotonic() - start_time

    def encode_batch(self) -> bool:
        """Encode a few of the new entries in advance. Return whether there were any."""
        directory = self._directory
        if not directory or not directory.unencoded_entries:
            return False
        precompute_encodings(directory.snapshot, directory.unencoded_entries[-_ENCODING_BATCH_SIZE:])
        del directory.unencoded_entries[-_ENCODING_BATCH_SIZE:]
        return True

    def get_directory(self, key: str) -> Directory:
        """Return the directory that serves the DN `key`. For data, raise ResultError until the sources are ready."""
        directory = self._directory
        if not key:
            return build_root_dse(format_generalized_time(self._updated_at), directory)
        if key == _SUBSCHEMA_KEY:
            if self._subschema is None:
                self._subschema = build_subschema(format_generalized_time(self._updated_at))
            return self._subschema
        # After a reload disables `public_activities`, the directory has private data until its next update.
        if not directory or not (directory.snapshot.is_public or self._service.config.public_activities):
            raise ResultError(ResultCode.UNAVAILABLE, "the sources are not all ready yet")
        return self._build_infosys(directory) if key.endswith(INFOSYS_DN) else directory

    def _build_infosys(self, directory: Directory) -> Directory:
        proxies = [*(provider.proxies or ()) for provider in self._service.scheduler.providers]
        records = [proxy.state.record for proxy in proxies]
        # Unchanged data is still fresh. Only if every source fails do monitoring probes see it age.
        if any(not record.failure_code for record in records):
            refreshed_at = time.time()
        else:
            refreshed_at = max((record.succeeded_at or 0 for record in records), default=0)
        providers_seconds = max((record.duration_seconds for record in records), default=0)
        timestamp = format_generalized_time(refreshed_at)
        return build_infosys(timestamp, directory, providers_seconds, self._update_duration_seconds)
