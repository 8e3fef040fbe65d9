"""Summarize the state of sources and providers, for /status, the metrics and the console."""

from collections import Counter
from typing import Any

from glueman.checks import collect_findings
from glueman.model.findings import SEVERITIES, get_finding_codes
from glueman.snapshot.snapshot import Snapshot
from glueman.sources.provider import Provider
from glueman.sources.proxy.proxy import ProviderProxy

STATES = ("failed", "withdrawn", "stale", "starting", "ok")
"""Worst first."""


def get_source_state(proxy: ProviderProxy) -> str:
    """Return one of `STATES`."""
    state = proxy.state
    if not state.last_success:
        return "failed" if state.record.failure_code else "starting"
    if state.record.failure_code:
        return "withdrawn" if proxy.is_withdrawn() else "stale"
    return "stale" if proxy.has_stale_data() else "ok"


def get_provider_state(provider: Provider) -> str:
    """Return the state of the worst source of `provider`."""
    if provider.proxies is None:
        return "starting"
    return min((get_source_state(proxy) for proxy in provider.proxies), key=STATES.index, default="ok")


def get_provider_status(provider: Provider, snapshot: Snapshot | None) -> dict[str, Any]:
    """Return the fields of /status that any client may see. They contain no command, path, message or stderr."""
    proxies = provider.proxies or ()
    counts: Counter[tuple[str, str]] = Counter()
    if snapshot is not None:
        counts = snapshot.memoize(_count_by_source, lambda: _count_by_source(snapshot))
    entity_count = sum(
        counts[proxy.name, "entities"] for proxy in proxies if proxy.name not in provider.modifier_sources
    )
    return {
        "name": provider.name,
        "state": get_provider_state(provider),
        "age": _get_age_seconds(provider),
        "duration": round(provider.get_duration_seconds(), 3),
        "failures": sum(proxy.failure_count for proxy in proxies),
        "failure": _describe_first_failure(proxies),
        "sources": len(proxies),
        "states": Counter(get_source_state(proxy) for proxy in proxies),
        "entities": entity_count,
        "findings": {severity: sum(counts[proxy.name, severity] for proxy in proxies) for severity in SEVERITIES},
    }


def get_provider_details(provider: Provider) -> dict[str, Any]:
    """Return the fields of /status that require a credential."""
    states = [proxy.state for proxy in provider.proxies or ()]
    failed_records = [state.record for state in states if state.record.failure_code]
    return {
        **provider.config.describe_location(),
        "problems": [f"{record.source}: {record.failure_message}" for record in failed_records],
        "stderr": "".join(state.stderr for state in states),
    }


def _count_by_source(snapshot: Snapshot) -> Counter[tuple[str, str]]:
    """Count the entities under the key (source, "entities"), and the findings under (source, severity)."""
    counts: Counter[tuple[str, str]] = Counter()
    for data in snapshot.sources:
        counts[data.source, "entities"] = snapshot.count_entities(data).get_visible(snapshot.is_public)
    for finding in collect_findings(snapshot):
        counts[finding.source, finding.severity] += finding.repeats
    return counts


def _get_age_seconds(provider: Provider) -> float | None:
    """Return the age of the oldest successful output of `provider`, or None if it has none."""
    records = [proxy.state.record for proxy in provider.get_timed_proxies()]
    ages = [record.get_seconds_since(record.succeeded_at) for record in records if record.succeeded_at]
    return round(max(0, *ages), 3) if ages else None


def _describe_first_failure(proxies: tuple[ProviderProxy, ...]) -> dict[str, str] | None:
    for proxy in proxies:
        code = proxy.state.record.failure_code
        if code:
            return {"code": code, "about": get_finding_codes()[code]["about"]}
    return None
