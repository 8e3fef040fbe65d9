"""Selection of a validation profile, and silencing of finding codes. The EGI profile is imported only on use."""

import time
from collections.abc import Iterable

from glueman.checks import collect_findings
from glueman.model.errors import GluemanError, format_suggestion
from glueman.model.findings import Finding, get_finding_codes
from glueman.snapshot.snapshot import Snapshot
lazy from glueman.checks.egi import collect_egi_findings
lazy from glueman.checks.egi.explanations import EGI_CODES

PROFILES = ("glue2", "egi")


def collect_profile_findings(
    snapshot: Snapshot, profile: str, silence: Iterable[str] = (), list_all: bool = False, now: float | None = None
) -> list[Finding]:
    """Return the findings of `profile` for `snapshot` at the Unix time `now`, except for the codes in `silence`.

    The EGI profile summarizes frequent findings unless `list_all` is true.
    """
    if profile not in PROFILES:
        raise GluemanError(f"unknown profile {profile}; expected one of {', '.join(PROFILES)}")
    silenced_codes = parse_finding_codes(silence)
    if now is None:
        now = time.time()
    if profile == "egi":
        return collect_egi_findings(snapshot, now, silenced_codes, list_all)
    return [finding for finding in collect_findings(snapshot, now) if finding.code not in silenced_codes]


def parse_finding_codes(names: Iterable[str]) -> set[str]:
    """Return the finding codes in `names`, ignoring case. Raise `GluemanError` if a code is in neither profile.

    `names` is one string or several, and each may contain several codes separated by commas or whitespace.
    """
    text = names if isinstance(names, str) else ",".join(names)
    return {_parse_finding_code(name) for name in text.replace(",", " ").split()}


def _parse_finding_code(name: str) -> str:
    if name.lower() in get_finding_codes():
        return name.lower()
    if name.upper() in EGI_CODES:
        return name.upper()
    # "E2" is equally similar to E012 and E002, but means E002.
    padded_name = f"{name[0]}{name[1:]:0>3}" if name[1:].isdigit() else name
    all_codes = [*get_finding_codes(), *EGI_CODES]
    suggestion = format_suggestion(padded_name, all_codes, "; `glueman explain` lists the codes")
    raise GluemanError(f"{name} is not a finding code{suggestion}")
