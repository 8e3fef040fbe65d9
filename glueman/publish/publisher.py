"""Choose a target by its URL, and apply the rules that are common to all kinds of target."""

import re
from contextlib import suppress

from glueman.config import PublishConfig
from glueman.model.errors import GluemanError
from glueman.model.urls import reject_password_in_url
from glueman.publish.base import FullSyncRequiredError, SyncRun, Target
from glueman.publish.owners import Owner
from glueman.publish.retention import RetentionPolicy
from glueman.snapshot.identity import get_anonymous_identity
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.snapshot.views import get_update_view
lazy from glueman.publish.ldap.target import LdapTarget
lazy from glueman.publish.sql.target import SqlTarget

_LDAP_SCHEMES = ("ldap", "ldaps")
_SQL_SCHEMES = ("sqlite", "postgresql", "mysql", "mariadb")
_LDAP_ONLY_SETTINGS = ("bind_dn", "starttls", "ca_file")


class Publisher:
    """Performs the sync runs against one target, incrementally where possible."""

    def __init__(self, settings: PublishConfig, owner_suffix: str = "") -> None:
        """Validate `settings` without connecting, or raise GluemanError. See `compute_owner_suffix`."""
        reject_password_in_url(settings.url, "put it in a file or an environment variable instead")
        if settings.password_file and settings.password_env:
            raise GluemanError("expected password_file or password_env, not both")
        self.settings = settings
        self.identity = get_anonymous_identity(settings.activities)
        """The identity of the target's readers."""
        self._target = _create_target(settings, Owner.from_settings(settings, owner_suffix))
        self._synced_snapshot: Snapshot | None = None
        """The snapshot of the previous run, if that run left the target fully synchronized."""

    def publish(self, update: SnapshotUpdate, run: SyncRun) -> None:
        """Synchronize the target with `update.after`, and store the results in `run`. Raise TargetError."""
        update = get_update_view(update, self.identity)
        snapshot = update.after
        retention = RetentionPolicy(snapshot, self.settings.allow_empty)
        if retention.reason:
            run.add_finding("publish-held", retention.reason)

        previous = self._synced_snapshot
        self._synced_snapshot = None
        needs_full_sync = run.verify or run.is_dry_run or retention.reason
        if previous and not needs_full_sync and _has_same_sources(previous, snapshot):
            with suppress(FullSyncRequiredError):
                self._target.sync_update(update.rebase(previous), retention, run)
                run.is_incremental = True
        if not run.is_incremental:
            self._target.sync_snapshot(snapshot, retention, run)

        has_target_findings = any(finding.source == run.target_name for finding in run.report)
        if not run.is_dry_run and not has_target_findings:
            self._synced_snapshot = snapshot


def _has_same_sources(before: Snapshot, after: Snapshot) -> bool:
    """Return whether an unchanged entity has the same source tags in both snapshots."""
    return before.site == after.site and _list_source_names(before) == _list_source_names(after)


def _list_source_names(snapshot: Snapshot) -> list[tuple[str, str]]:
    return [(data.source, data.provider) for data in snapshot.sources]


def _create_target(settings: PublishConfig, owner: Owner) -> Target:
    match = re.match(r"(\w+)(\+\w+)?://", settings.url)
    scheme = match[1].lower() if match else ""
    if scheme in _LDAP_SCHEMES:
        return LdapTarget(settings, owner)
    if scheme not in _SQL_SCHEMES:
        raise GluemanError(
            "the URL must start with ldap://, ldaps://, sqlite://, postgresql://, mysql:// or mariadb://"
        )
    for name in _LDAP_ONLY_SETTINGS:
        if getattr(settings, name):
            raise GluemanError(f"{name} requires an LDAP URL; a database takes such options in its URL")
    return SqlTarget(settings, owner)
