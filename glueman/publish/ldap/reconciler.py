"""Compute the changes that synchronize a server's entries, and send them in a valid order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from glueman.formats.ldif.privacy import PrivateSubtrees
from glueman.ldap.changes import Attributes, Change
from glueman.ldap.mapping import OBJECT_CLASS, get_foreign_keys, get_ldap_name
from glueman.ldap.messages import LdapResult, ResultCode
from glueman.model.classes import ENTITY
from glueman.publish.base import FullSyncRequiredError, SyncRun
from glueman.publish.ldap.entries import (
    ActualEntry,
    DesiredEntry,
    build_stub_attributes,
    collect_names,
    compute_entry_digest,
    diff_attributes,
    get_parent_key,
)
from glueman.publish.ldap.ownership import OwnershipRecord, OwnershipStore
from glueman.publish.retention import RetentionPolicy


def _iter_private_attribute_names() -> Iterator[str]:
    for cls in ENTITY.concrete_classes:
        yield from (get_ldap_name(cls, attribute) for attribute in cls.attributes.values() if attribute.is_private)
        yield from (foreign_key.ldap_name for foreign_key in get_foreign_keys(cls) if foreign_key.link.is_private)


_PRIVATE_ATTRIBUTE_NAMES = frozenset(_iter_private_attribute_names())
_ACTIONS_BY_OPERATION = frozendict(add="added", modify="changed", delete="deleted")
_DRIFT_CODES = (
    ResultCode.NO_SUCH_OBJECT,
    ResultCode.ENTRY_ALREADY_EXISTS,
    ResultCode.NOT_ALLOWED_ON_NON_LEAF,
    ResultCode.ASSERTION_FAILED,
)
"""Results that show that the server's entries differ from the cached ones."""


class Reconciler:
    """Performs one sync run. It updates `actual` and the ownership records with each change that the server accepts.

    `is_cached` means that `actual` is from a previous run. Any sign that it is wrong raises FullSyncRequiredError.
    """

    def __init__(
        self,
        desired: dict[str, DesiredEntry],
        actual: dict[str, ActualEntry],
        store: OwnershipStore,
        retention: RetentionPolicy,
        run: SyncRun,
        send: Callable[[Change], LdapResult],
        is_cached: bool,
    ) -> None:
        self._desired = desired
        self._actual = actual
        self._store = store
        self._records = store.records
        self._retention = retention
        self._run = run
        self._send = send
        self._is_cached = is_cached
        self._pending_findings: list[tuple[str, str]] = []
        """Codes and messages. They are reported at the end, because a full sync would repeat them."""

    def reconcile(self) -> None:
        try:
            self._verify_records()
            if self._run.adopt:
                self._adopt_entries()
            self._modify_entries()
            self._add_entries()
            # Deletions come last, so that an entry that moves is never missing.
            self._delete_entries()
            if self._retention.excludes_private:
                self._remove_private_attributes()
        finally:
            self._store.save()
        self._report_foreign_entries()
        for code, message in self._pending_findings:
            self._run.add_finding(code, message)

    def _verify_records(self) -> None:
        """Drop the records of entries that are missing or were replaced, and complete those that lack a UUID."""
        for key, record in list(self._records.items()):
            entry = self._actual.get(key)
            if not entry or not _is_recorded_entry(entry, record):
                del self._records[key]
            elif record.digest or (entry.uuid and not record.uuid):
                self._records[key] = record._replace(uuid=entry.uuid, digest="")

    def _adopt_entries(self) -> None:
        for key, desired in self._desired.items():
            if key in self._actual and key not in self._records and not desired.is_structural:
                entry = self._actual[key]
                self._records[key] = OwnershipRecord(collect_names(entry.attributes), desired.source_tags, entry.uuid)

    def _report_foreign_entries(self) -> None:
        for key, desired in self._desired.items():
            is_foreign = key in self._actual and key not in self._records and not desired.is_structural
            if is_foreign and diff_attributes(self._actual[key].attributes, desired.attributes):
                self._run.report_foreign(desired.dn)

    def _is_retained(self, key: str) -> bool:
        current_tags = self._desired[key].source_tags if key in self._desired else ""
        if not self._retention.should_retain(self._records[key].source_tags, current_tags):
            return False
        return not (self._retention.excludes_private and self._private_subtrees.contains(self._actual[key].dn))

    @cached_property
    def _private_subtrees(self) -> PrivateSubtrees:
        """Derived from the server's entries, because their source is unavailable."""
        return PrivateSubtrees((entry.dn, entry.attributes.get(OBJECT_CLASS, ())) for entry in self._actual.values())

    @cached_property
    def _child_keys(self) -> dict[str, list[str]]:
        """The keys of each entry's children, at the time of first use.

        Some may have been deleted since. Those added since are below desired entries, which are no longer deleted.
        """
        child_keys = defaultdict(list)
        for key, entry in self._actual.items():
            child_keys[get_parent_key(entry.dn)].append(key)
        return child_keys

    def _apply_change(self, change: Change) -> LdapResult:
        """Send `change`, and count it if the server accepts it."""
        result = self._send(change)
        if self._is_cached and result.code in _DRIFT_CODES:
            raise FullSyncRequiredError
        if result.is_success:
            self._run.counts[_ACTIONS_BY_OPERATION[change.operation]] += 1
        return result

    def _report_refusal(self, change: Change, result: LdapResult, detail: str = "") -> None:
        message = f"the server refused to {change.operation} {change.dn}: {result}"
        self._pending_findings.append(("publish-refused", f"{message}; {detail}" if detail else message))

    def _modify_entries(self) -> None:
        changes = {}
        for key, desired in self._desired.items():
            record = self._records.get(key)
            if not record or self._is_retained(key):
                continue
            entry = self._actual[key]
            replacements = None
            if entry.attributes != desired.attributes:  # Much faster than the diff, and most entries are equal.
                replacements = diff_attributes(entry.attributes, desired.attributes, record.names)
            if replacements:
                changes[key] = Change("modify", entry.dn, replacements, entry.uuid)
                # Until the server has responded, the entry may have either the old or the new attributes.
                names = record.names | collect_names(desired.attributes)
                self._records[key] = OwnershipRecord(names, desired.source_tags, record.uuid)
            elif record.source_tags != desired.source_tags:
                self._records[key] = record._replace(source_tags=desired.source_tags)
        self._store.save()
        for key, change in changes.items():
            if key in self._actual:  # The class change of an ancestor may have deleted the entry.
                self._modify_entry(key, change)

    def _modify_entry(self, key: str, change: Change) -> None:
        if change.is_class_change and not self._run.is_dry_run and not self._probe_class_change(key):
            return
        result = self._apply_change(change)
        if result.is_success:
            entry = self._actual[key]
            attributes = {name: values for name, values in (entry.attributes | change.attributes).items() if values}
            self._actual[key] = entry._replace(attributes=attributes)
            self._records[key] = self._records[key]._replace(names=collect_names(self._desired[key].attributes))
        elif change.is_class_change:
            self._delete_subtree_for_class_change(key, change, result)
        else:
            self._report_refusal(change, result)

    def _probe_class_change(self, key: str) -> bool:
        """Try to add the desired entry at `key`, and return whether to go on with modifying the existing one.

        The Relax Rules control, which a class change needs, also disables the server's constraints. An addition tests
        them, because a server validates the content of a new entry before it checks whether the DN exists.
        """
        desired = self._desired[key]
        probe = Change("add", desired.dn, desired.attributes)
        result = self._send(probe)
        if result.code == ResultCode.ENTRY_ALREADY_EXISTS:
            return True
        if result.is_success:
            self._record_addition(key, probe, result)  # Another writer has just deleted the old entry.
        elif self._is_cached and result.code == ResultCode.NO_SUCH_OBJECT:
            raise FullSyncRequiredError
        else:
            self._report_refusal(probe, result)
        return False

    def _delete_subtree_for_class_change(self, key: str, change: Change, refusal: LdapResult) -> None:
        """Delete the subtree at `key`, whose class cannot be changed in place. `_add_entries` then restores it."""
        if self._is_cached:
            raise FullSyncRequiredError
        subtree_keys = [subtree_key for subtree_key in self._iter_post_order(key) if subtree_key in self._actual]
        if not all(map(self._is_restorable, subtree_keys)):
            self._report_refusal(change, refusal, "replacing the entry would lose retained or other owners' data")
            return
        for subtree_key in subtree_keys:
            if not self._delete_entry(subtree_key):
                return

    def _iter_post_order(self, key: str) -> Iterator[str]:
        for child_key in self._child_keys[key]:
            yield from self._iter_post_order(child_key)
        yield key

    def _is_restorable(self, key: str) -> bool:
        record = self._records.get(key)
        if not record or self._is_retained(key):
            return False
        return self._actual[key].attributes.keys() <= record.names

    def _add_entries(self) -> None:
        missing = {key: entry for key, entry in self._desired.items() if key not in self._actual}
        self._record_pending_additions({key: entry.attributes for key, entry in missing.items()})
        parent_keys = {key: get_parent_key(entry.dn) for key, entry in missing.items()}
        keys_with_children = set(parent_keys.values())
        refusals: dict[str, LdapResult] = {}
        # For each entry that cannot be added, the key of the refused entry: its own, or that of an ancestor.
        blocking_keys: dict[str, str] = {}
        for key, entry in missing.items():
            if parent_keys[key] in blocking_keys:
                blocking_keys[key] = blocking_keys[parent_keys[key]]
            else:
                result = self._add_entry(key, entry.attributes)
                if not result.is_success:
                    refusals[key] = result
                    is_existing = result.code == ResultCode.ENTRY_ALREADY_EXISTS
                    if not is_existing and not (key in keys_with_children and self._add_stub(key)):
                        blocking_keys[key] = key
            if key not in self._actual:
                del self._records[key]

        blocked_counts = Counter(blocking_keys.values())
        for key, result in refusals.items():
            descendant_count = blocked_counts[key] - 1
            detail = f"its descendants ({descendant_count}) are also omitted" if descendant_count > 0 else ""
            self._report_refusal(Change("add", missing[key].dn, {}), result, detail)

    def _record_pending_additions(self, attributes_by_key: dict[str, Attributes]) -> None:
        """Save the records of entries before they are sent, so that a crash leaves no entry without an owner."""
        for key, attributes in attributes_by_key.items():
            names = collect_names(attributes)
            digest = compute_entry_digest(attributes, names)
            self._records[key] = OwnershipRecord(names, self._desired[key].source_tags, digest=digest)
        self._store.save()

    def _add_entry(self, key: str, attributes: Attributes) -> LdapResult:
        change = Change("add", self._desired[key].dn, attributes)
        result = self._apply_change(change)
        if result.is_success:
            self._record_addition(key, change, result)
        return result

    def _record_addition(self, key: str, change: Change, result: LdapResult) -> None:
        self._actual[key] = ActualEntry(change.dn, change.attributes, result.uuid)
        self._records[key] = self._records[key]._replace(uuid=result.uuid, digest="")

    def _add_stub(self, key: str) -> bool:
        """Add a stub as the parent for the children of the refused entry at `key`. Return whether it was added."""
        desired = self._desired[key]
        attributes = build_stub_attributes(desired.dn)
        if attributes == desired.attributes:
            return False
        self._record_pending_additions({key: attributes})
        return self._add_entry(key, attributes).is_success

    def _delete_entries(self) -> None:
        obsolete_keys = [key for key in self._records if key not in self._desired and not self._is_retained(key)]
        # Children come first, because an entry's DN is longer than its parent's.
        for key in sorted(obsolete_keys, key=lambda key: (-len(key), key)):
            child_keys = [child_key for child_key in self._child_keys[key] if child_key in self._actual]
            if not child_keys:
                self._delete_entry(key)
                continue
            foreign_dns = [self._actual[child_key].dn for child_key in child_keys if child_key not in self._records]
            if foreign_dns:
                message = f"{self._actual[key].dn} is not deleted, because another owner wrote {min(foreign_dns)}"
                self._pending_findings.append(("publish-kept", message))

    def _delete_entry(self, key: str) -> bool:
        """Delete the entry at `key`, and return whether the server accepted that."""
        entry = self._actual[key]
        change = Change("delete", entry.dn, {}, entry.uuid)
        result = self._apply_change(change)
        if result.is_success:
            del self._actual[key]
            del self._records[key]
        else:
            self._report_refusal(change, result)
        return result.is_success

    def _remove_private_attributes(self) -> None:
        """Remove the private attributes of the owned entries that were left unchanged, for any reason."""
        for key, record in list(self._records.items()):
            private_names = record.names & _PRIVATE_ATTRIBUTE_NAMES
            if not private_names:
                continue
            entry = self._actual[key]
            removals: Attributes = dict.fromkeys(sorted(private_names & entry.attributes.keys()), ())
            if removals:
                change = Change("modify", entry.dn, removals, entry.uuid)
                result = self._apply_change(change)
                if not result.is_success:
                    self._report_refusal(change, result)
                    continue
            public_attributes = {name: values for name, values in entry.attributes.items() if name not in private_names}
            self._actual[key] = entry._replace(attributes=public_attributes)
            self._records[key] = record._replace(names=record.names - private_names)


def _is_recorded_entry(entry: ActualEntry, record: OwnershipRecord) -> bool:
    """Return whether `entry` is the one that `record` describes, and not a replacement with the same DN."""
    if record.digest:
        return record.digest == compute_entry_digest(entry.attributes, record.names)
    return record.uuid == entry.uuid or not record.uuid or not entry.uuid
