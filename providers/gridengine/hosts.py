"""Read the execution hosts: their hardware and load from qhost, and their supplies from their configuration."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple
lazy import html

from .._batch.commands import CommandRunner
from .access import AccessRule
from .configuration import GLOBAL_HOST, Configuration
from .documents import parse_outline
from .quotas import list_patterns
from .resources import Complexes, Requests, Supply
from .syntax import Settings, parse_assignments
from .usage import Allocation

HOST_COUNTER = "host"
_STATIC_LOAD_VALUES = frozendict(
    arch="arch_string",
    **{name: name for name in ("num_proc", "m_socket", "m_core", "m_thread", "mem_total", "swap_total")},
    # What is free on an empty host.
    mem_free="mem_total",
)
"""The hostvalue of qhost from which each resource is taken."""
_HOST_VALUE = re.compile(r"""<hostvalue name=['"]([^'"]*)['"]>([^<]*)""")
_RESOURCE_VALUE = re.compile(r"""<resourcevalue name=['"]([^'"]*)['"](?: dominance=['"](\w*))?[^>]*>([^<]*)""")


class HostType(NamedTuple):
    """All that the scheduler knows of a host, apart from its name and its current load."""

    access_rule: AccessRule
    supplies: tuple[Supply, ...]
    load_names: frozenset[str]
    """The resources that the host reports or has from the global host. Their values may change."""
    quota_patterns: frozenset[str]
    """The patterns in the `hosts` filters of quotas that match the host."""


class Host(NamedTuple):
    host_type: HostType
    values: Settings
    """What qhost reports."""


class _HostReport(NamedTuple):
    summary: Settings = frozendict()
    """The columns of qhost. Their sizes are rounded, so that similar hosts are of one type."""
    values: Settings = frozendict()
    sources: tuple[tuple[str, str], ...] = ()
    """The name and the dominance of each resource, such as hl for a load value of the host."""


def _read_reports(runner: CommandRunner) -> dict[str, _HostReport]:
    reports = {}
    outline = parse_outline(runner.run("nodes", "qhost", "-F", "-xml"), "qhost", "host")
    for host_element in outline.root.iterfind("host"):
        content = outline.get_content(host_element)
        resources = _RESOURCE_VALUE.findall(content)
        reports[host_element.get("name", "")] = _HostReport(
            dict(_HOST_VALUE.findall(content)),
            {name: html.unescape(text) if "&" in text else text for name, _, text in resources},
            tuple([(name, dominance) for name, dominance, _ in resources]),
        )
    return reports


@cache
def _select_names(sources: Iterable[tuple[str, str]], *dominances: str) -> frozenset[str]:
    return frozenset(name for name, dominance in sources if dominance.lower() in dominances)


def _infer_complex_values(report: _HostReport, allocations: Iterable[Allocation], complexes: Complexes) -> Requests:
    """Return the complex_values of a host whose configuration is unknown, from what `allocations` leave of them."""
    names = sorted(_select_names(report.sources, "hf", "hc"))
    values = dict(complexes.parse_requests(tuple((name, report.values[name]) for name in names)))
    for allocation in allocations:
        for name, value in values.items():
            resource = complexes.resources[name]
            if resource.is_consumable and not isinstance(value, str):
                values[name] = value + allocation.get_consumption(resource)
    return frozendict(values)


def read_hosts(
    runner: CommandRunner, configuration: Configuration, allocations: Sequence[Allocation]
) -> Mapping[str, Host]:
    """Return the hosts that have a queue instance, and the global host, by name."""
    complexes = configuration.complexes
    reports = _read_reports(runner)
    quota_patterns = frozenset(list_patterns(configuration.quota_sets, "hosts"))
    patterns_by_host = configuration.index_patterns_by_host(quota_patterns)
    allocations_by_host = defaultdict(list)
    if not configuration.hosts:
        for allocation in allocations:
            allocations_by_host[allocation.host_name].append(allocation)

    @cache
    def build_supplies(complex_values: Requests, load_values: Requests, is_global: bool) -> tuple[Supply, ...]:
        counter = GLOBAL_HOST if is_global else HOST_COUNTER
        unconfigured_values = {name: value for name, value in load_values.items() if name not in complex_values}
        return (
            *complexes.build_supplies(complex_values, counter, is_per_host=not is_global),
            *complexes.build_supplies(unconfigured_values),
        )

    @cache
    def parse_complex_values(text: str | None) -> Requests:
        return complexes.parse_requests(tuple(parse_assignments(text)))

    @cache
    def parse_load_values(*texts: str | None) -> Requests:
        load_texts = zip(_STATIC_LOAD_VALUES, texts)
        return complexes.parse_requests(tuple((name, text) for name, text in load_texts if text not in (None, "-")))

    hosts = {}
    for name in (GLOBAL_HOST, *configuration.host_names):
        report = reports.get(name, _HostReport())
        settings = configuration.hosts.get(name, {})
        if settings:
            complex_values = parse_complex_values(settings.get("complex_values"))
        else:
            complex_values = _infer_complex_values(report, allocations_by_host[name], complexes)
        load_values = parse_load_values(*map(report.summary.get, _STATIC_LOAD_VALUES.values()))
        host_type = HostType(
            AccessRule.from_settings(settings),
            build_supplies(complex_values, load_values, name == GLOBAL_HOST),
            _select_names(report.sources, "hl", "gl", "gf", "gc"),
            patterns_by_host.get(name, frozenset()),
        )
        hosts[name] = Host(host_type, {**report.summary, **report.values})
    return hosts
