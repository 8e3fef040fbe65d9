"""Apply a plugin's change record to the entries with its DN."""

from collections import Counter
from typing import NamedTuple

from glueman.ldap.dn import normalize_dn
from glueman.model.findings import Finding
from glueman.sources.bdii.changes import (
    ADD,
    DELETE,
    MAX_ATTRIBUTE_NAME_LENGTH,
    MODIFY,
    PLAIN,
    REPLACE,
    ChangeRecord,
    Modification,
)
from glueman.sources.bdii.entries import LdifEntry, LdifLine, PluginEdit, normalize_attribute

_IGNORED = "plugin-ignored"
_DIFFERS = "plugin-differs"


class _Notice(NamedTuple):
    """The finding for one modification. `text` follows the name of the attribute in the message."""

    code: str
    text: str


_RDN_UNCHANGED = _Notice(_IGNORED, "is not changed, because it is the RDN attribute of the entry")
_NOTHING_TO_DELETE = _Notice(_IGNORED, "has no such value to delete")
_NOTHING_TO_ADD = _Notice(_IGNORED, "has no value to add")
_ATTRIBUTE_ABSENT = _Notice(_IGNORED, "is ignored, because the entry lacks it; add it there, or use changetype: modify")
_SET_BY_REPLACE = _Notice(_DIFFERS, "is set, whereas BDII ignored this replace")
_REMOVED_BY_REPLACE = _Notice(_DIFFERS, "is removed, whereas BDII ignored this replace")
_VALUES_NOT_POOLED = _Notice(_DIFFERS, "has each operation applied with its own values, whereas BDII pooled the values")


def apply_change(change: ChangeRecord, entries: list[LdifEntry]) -> tuple[list[LdifEntry], list[Finding]]:
    """Apply `change` to `entries`, which have its DN in any letter case. Return the new entries and the findings."""
    if change.change_type not in (PLAIN, MODIFY, DELETE, ADD):
        message = "the record is ignored; expected changetype modify, add or delete"
        return entries, [change.create_finding(_IGNORED, message)]
    if change.change_type == ADD:
        return _add_entry(change, entries)
    if not entries:
        message = "the record is ignored, because no file or provider supplies this entry"
        return entries, [change.create_finding(_IGNORED, message)]

    # Of GLUE 2.0 entries whose IDs differ only in case, an exact match is preferred.
    exact_key = normalize_dn(change.parsed_dn.dn)
    targets = [entry for entry in entries if normalize_dn(entry.dn) == exact_key] or entries
    if change.change_type == DELETE:
        remaining_entries = [entry for entry in entries if entry not in targets]
        return remaining_entries, [change.create_finding(_DIFFERS, "the entry is deleted, whereas BDII kept it")]

    modified_entries = {}
    finding_lists = []
    for entry in targets:
        modified_entries[entry], findings = _modify_entry(entry, change)
        finding_lists.append(findings)
    # Entries with the same DN are merged later, so a finding is only valid if it applies to all of them.
    first_findings, *other_lists = finding_lists
    common_findings = [finding for finding in first_findings if all(finding in others for others in other_lists)]
    return [modified_entries.get(entry, entry) for entry in entries], common_findings


def _add_entry(change: ChangeRecord, entries: list[LdifEntry]) -> tuple[list[LdifEntry], list[Finding]]:
    if entries:
        message = "the entry is not added, because it already exists; use changetype: modify"
        return entries, [change.create_finding(_IGNORED, message)]
    entry = LdifEntry(change.parsed_dn.dn, change.source, change.line_number, change.lines)
    message = "the entry is added permanently, whereas BDII served it every other cycle"
    return [entry], [change.create_finding(_DIFFERS, message)]


def _modify_entry(entry: LdifEntry, change: ChangeRecord) -> tuple[LdifEntry, list[Finding]]:
    # The lines after a blank line are not part of the entry. They are retained for the LDIF reader to report.
    end = next((index for index, line in enumerate(entry.lines) if not line.text.strip()), len(entry.lines))
    lines = list(entry.lines[:end])
    trailing_lines = entry.lines[end:]

    rdn_attribute = normalize_attribute(change.parsed_dn.attribute)
    distinct_operations = {(modification.attribute, modification.operation) for modification in change.modifications}
    operation_counts = Counter(attribute for attribute, _ in distinct_operations)
    findings = []
    changed_attributes = set()
    for modification in change.modifications:
        attribute = modification.attribute
        old_lines = [line for line in lines if line.attribute == attribute]
        if attribute == rdn_attribute:
            new_lines = old_lines
            notice = None if _repeats_value(modification, change.parsed_dn.value) else _RDN_UNCHANGED
        else:
            new_lines, notice = _apply_modification(modification, old_lines)
        # `pop`, so that this is reported once for each attribute.
        if not notice and operation_counts.pop(attribute, 0) > 1:
            notice = _VALUES_NOT_POOLED
        if notice:
            message = f"{modification.raw_attribute[:MAX_ATTRIBUTE_NAME_LENGTH]} {notice.text}"
            findings.append(change.create_finding(notice.code, message, modification))
        if new_lines != old_lines:
            lines = [line for line in lines if line.attribute != attribute] + new_lines
            changed_attributes.add(attribute)

    edit = PluginEdit(change.source, change.line_number, frozenset(changed_attributes))
    return entry._replace(lines=(*lines, *trailing_lines), edits=(*entry.edits, edit)), findings


def _repeats_value(modification: Modification, value: str) -> bool:
    """Return whether `modification` only sets or adds `value`, ignoring case."""
    values = {line.value.lower() for line in modification.value_lines}
    return modification.operation != DELETE and values == {value.lower()}


def _apply_modification(modification: Modification, old_lines: list[LdifLine]) -> tuple[list[LdifLine], _Notice | None]:
    """Return the new lines of the attribute that has `old_lines`, and a notice if the plugin's author needs one."""
    lines_by_value: dict[str, LdifLine] = {}
    for line in modification.value_lines:
        lines_by_value.setdefault(line.value, line)
    value_lines = list(lines_by_value.values())

    if modification.operation == DELETE:
        # A delete without values removes the attribute.
        remaining_lines = [line for line in old_lines if line.value not in lines_by_value] if value_lines else []
        return remaining_lines, _NOTHING_TO_DELETE if remaining_lines == old_lines else None
    if modification.operation == ADD:
        old_values = {line.value for line in old_lines}
        added_lines = [line for line in value_lines if line.value not in old_values]
        return old_lines + added_lines, None if value_lines else _NOTHING_TO_ADD
    if value_lines and not old_lines:
        if modification.operation == REPLACE:
            return value_lines, _SET_BY_REPLACE
        return old_lines, _ATTRIBUTE_ABSENT
    if modification.operation == REPLACE and old_lines and not value_lines:
        return value_lines, _REMOVED_BY_REPLACE
    return value_lines, None
