"""The EGI profile: the rules of schema/profiles/egi.toml, and checks that ARC and DIRAC can use each queue.

A grid has hundreds of thousands of entities, but few distinct sets of attributes. So the entities are first
partitioned into `EntityGroup`s, and each check runs once per group. A check yields `Violation`s, which are cheap to
count; only those that are listed become findings. The findings of the default profile are added under their EGI codes.
"""

from collections.abc import Collection, Iterator

from glueman.checks import sort_findings
from glueman.checks.egi.arc import check_arc_shares
from glueman.checks.egi.dirac import check_dirac_shares
from glueman.checks.egi.groups import group_entities
from glueman.checks.egi.presence import check_companion_classes, check_foreign_entries, check_presence
from glueman.checks.egi.renaming import rename_default_findings
from glueman.checks.egi.rules import check_rules
from glueman.checks.egi.violations import Violation, create_findings
from glueman.model.classes import CLASSES
from glueman.model.findings import Finding
from glueman.snapshot.snapshot import Snapshot


def collect_egi_findings(
    snapshot: Snapshot, now: float, silenced_codes: Collection[str], list_all: bool
) -> list[Finding]:
    """Return the sorted findings for `snapshot` at the Unix time `now`, except those with `silenced_codes`.

    Frequent findings are summarized unless `list_all` is true.
    """
    violations = list(_find_violations(snapshot, now))
    other_findings = (*rename_default_findings(snapshot, violations), *check_foreign_entries(snapshot))
    findings = [finding for finding in other_findings if finding.code not in silenced_codes]
    reported_violations = (violation for violation in violations if violation.code not in silenced_codes)
    findings.extend(create_findings(reported_violations, list_all))
    return sort_findings(snapshot, findings)


def _find_violations(snapshot: Snapshot, now: float) -> Iterator[Violation]:
    groups = group_entities(snapshot)
    yield from check_companion_classes(groups)
    for group in groups:
        yield from check_presence(group)
        yield from check_rules(group, now)
        if group.cls is CLASSES["ComputingShare"] and not group.is_withheld:
            yield from check_arc_shares(snapshot, group)
            yield from check_dirac_shares(snapshot, group)
