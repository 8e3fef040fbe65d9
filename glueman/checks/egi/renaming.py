"""Translation of the default profile's findings to EGI codes, so that each problem is reported only once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from glueman.checks import iter_structural_findings
from glueman.checks.egi.profile import PROFILE
from glueman.checks.egi.violations import Violation
from glueman.model.classes import CLASSES, EXTENSION, GlueClass
from glueman.model.findings import Finding, Report
from glueman.snapshot.snapshot import Snapshot

# A finding with one of these codes is redundant if the profile reports a violation on the same attribute.
_SUPERSEDED_CODES = ("placeholder", "missing-link", "link-from-dn")

type _FieldKey = tuple[GlueClass | None, str | None, str | None]
"""Identifies a field of an entity by top class, entity ID and field name."""
type _RenameRule = Mapping[str, Any]
"""One of the profile's `renames` tables."""


def rename_default_findings(snapshot: Snapshot, violations: Sequence[Violation]) -> Iterator[Finding]:
    """Yield the findings from reading and merging `snapshot` under EGI codes, unless `violations` supersede them."""
    reader_findings = [*_remove_follow_up_errors(source_data.findings) for source_data in snapshot.sources]
    structural_findings = list(iter_structural_findings(snapshot))
    violated_fields = _find_violated_fields(violations, (*reader_findings, *structural_findings))
    missing_fields = {_get_field_key(finding) for finding in structural_findings if finding.code == "missing-attribute"}
    dropped_fields: set[_FieldKey] = set()

    for finding in reader_findings:
        field_key = _get_field_key(finding)
        if finding.code in _SUPERSEDED_CODES and field_key in violated_fields:
            continue
        rule = _find_rename_rule(finding, snapshot)
        if rule.get("drops"):
            # Most of the EGI codes are only warnings, so the message must say that data was lost.
            dropped_fields.add(field_key)
            outcome = _describe_outcome(finding, is_withheld=field_key in missing_fields)
            finding = finding._replace(message=f"{outcome}: {finding.message}")
        yield finding._replace(code=rule["to"]) if rule else finding

    report = Report()
    for finding in structural_findings:
        if finding.code == "missing-attribute":
            # If the attribute is missing because its value was dropped, that has been reported above.
            if _get_field_key(finding) not in dropped_fields:
                report.add(finding._replace(code=_find_rename_rule(finding, snapshot)["to"]))
        elif finding.code not in _SUPERSEDED_CODES or _get_field_key(finding) not in violated_fields:
            report.add(finding)
    yield from report


def _get_field_key(finding: Finding) -> _FieldKey:
    top_class = CLASSES[finding.class_name].top if finding.class_name else None
    return top_class, finding.id, finding.attribute


def _find_violated_fields(violations: Iterable[Violation], findings: Iterable[Finding]) -> set[_FieldKey]:
    """Return the fields that have `violations`, but only for attributes on which one of `findings` may be redundant."""
    attribute_names = {finding.attribute for finding in findings if finding.code in _SUPERSEDED_CODES}
    return {
        (entity.cls.top, entity.id, violation.attribute)
        for violation in violations
        if violation.attribute in attribute_names
        for entity in violation.entities
    }


def _describe_outcome(finding: Finding, *, is_withheld: bool) -> str:
    if _is_section_skipped(finding):
        return "skipped"
    return "withheld" if is_withheld else "dropped"


def _is_section_skipped(finding: Finding) -> bool:
    """Return whether `finding` reports an invalid value that made the reader skip an entire entity or extension."""
    required_names = ("Key", "Value") if finding.class_name == EXTENSION.name else ("ID",)
    return finding.code == "bad-value" and finding.attribute in required_names and not finding.id


def _remove_follow_up_errors(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield `findings`, except where a value is reported as missing after it was reported as invalid."""
    expects_follow_up = False
    for finding in findings:
        if expects_follow_up and finding.code in ("missing-id", "missing-attribute"):
            expects_follow_up = False
        else:
            expects_follow_up |= _is_section_skipped(finding)
            yield finding


def _find_rename_rule(finding: Finding, snapshot: Snapshot) -> _RenameRule:
    """Return the first rule that applies to `finding`, or an empty mapping."""
    rules: list[_RenameRule] = PROFILE["renames"]
    for rule in rules:
        if rule["from"] == finding.code and _matches_filters(rule, finding, snapshot):
            return rule
    return {}


def _matches_filters(rule: _RenameRule, finding: Finding, snapshot: Snapshot) -> bool:
    """Return whether `finding` passes the filters `message_contains`, `of` and `unless` of `rule`."""
    if rule.get("message_contains", "") not in finding.message:
        return False
    if "of" not in rule:
        return True
    cls = CLASSES.get(finding.class_name or "")
    if not cls or not any(f"{base.name}.{finding.attribute}" in rule["of"] for base in cls.lineage):
        return False
    entity = snapshot.find_any(cls.top, finding.id or "")
    values = entity.values if entity else {}
    exemptions = rule.get("unless", {})
    return all(set(exempt_values).isdisjoint(values.get(name, ())) for name, exempt_values in exemptions.items())
