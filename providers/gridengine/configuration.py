"""Read the configuration with qconf. One command shows all objects of a kind, because qconf takes repeated options."""

import fnmatch
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from .._batch.commands import CommandRunner
from .._batch.quantities import parse_integer
from .quotas import QuotaSet, parse_quota_sets
from .resources import Complexes
from .syntax import Settings, parse_names, parse_objects, parse_settings

GLOBAL_HOST = "global"


@dataclass
class Configuration:
    """The objects of a cluster, by name. Those that could not be read are missing."""

    settings: Settings
    """The global configuration and that of the scheduler."""
    complexes: Complexes
    quota_sets: Sequence[QuotaSet]
    queues: Mapping[str, Settings]
    hosts: Mapping[str, Settings]
    host_groups: Mapping[str, Settings]
    parallel_environments: Mapping[str, Settings]
    access_lists: Mapping[str, Settings]
    projects: Mapping[str, Settings]
    users: Mapping[str, Settings]
    host_names: Sequence[str]
    """The hosts that have a queue instance."""

    def __post_init__(self) -> None:
        # Many queues have overrides for the same host groups.
        self.index_patterns_by_host = cache(self._index_patterns_by_host_uncached)

    def get_limit(self, key: str) -> int | None:
        """Return the setting `key`, in which 0 means unlimited."""
        return parse_integer(self.settings.get(key)) or None

    @cached_property
    def _hosts_by_alias(self) -> dict[str, str]:
        short_names = {name.partition(".")[0].lower(): name for name in self.host_names}
        return short_names | {name.lower(): name for name in self.host_names}

    def expand_hosts(self, pattern: str) -> set[str]:
        """Return the hosts that match `pattern`, or that are in the host groups that match it."""
        if not pattern.startswith("@"):
            alias = pattern.lower()
            aliases = [alias] if set(alias).isdisjoint("*?[") else fnmatch.filter(self._hosts_by_alias, alias)
            return {self._hosts_by_alias[alias] for alias in aliases if alias in self._hosts_by_alias}
        host_names: set[str] = set()
        # The qmaster refuses groups that contain themselves.
        for group_name in fnmatch.filter(self.host_groups, pattern):
            for member in parse_names(self.host_groups[group_name].get("hostlist")):
                host_names |= self.expand_hosts(member)
        return host_names

    def _index_patterns_by_host_uncached(self, patterns: frozenset[str]) -> Mapping[str, frozenset[str]]:
        """Return those of `patterns` that match each host. A host that matches none is omitted."""
        patterns_by_host: dict[str, set[str]] = {}
        for pattern in patterns:
            for host_name in self.expand_hosts(pattern):
                patterns_by_host.setdefault(host_name, set()).add(pattern)
        return {host_name: frozenset(matches) for host_name, matches in patterns_by_host.items()}


def _list_names(runner: CommandRunner, topic: str, option: str) -> list[str]:
    description = f"the {topic.replace('-', ' ')}"
    return runner.run_optional(topic, "qconf", option, description=description, empty_message=" defined").split()


def _read_objects(
    runner: CommandRunner, topic: str, option: str, names: Collection[str], name_key: str = "name"
) -> dict[str, Settings]:
    if not names:
        return {}
    arguments = [*(option, name) for name in names]
    description = f"the {topic.replace('-', ' ')}"
    return parse_objects(runner.run_optional(topic, "qconf", *arguments, description=description), name_key)


def read_configuration(runner: CommandRunner, host_names: Sequence[str]) -> Configuration:
    queues = parse_objects(runner.run("queues", "qconf", "-sq", "*"), "qname")
    complexes = Complexes(runner.run_optional("complexes", "qconf", "-sc", description="the complexes"))
    settings_output = runner.run_optional("config", "qconf", "-sconf", "-ssconf", description="the configuration")
    quota_output = runner.run_optional(
        "quotas", "qconf", "-srqs", description="the resource quota sets", empty_message="No resource quota set"
    )
    group_names = _list_names(runner, "host-group-names", "-shgrpl")
    environment_names = _list_names(runner, "parallel-environment-names", "-spl")
    list_names = _list_names(runner, "access-list-names", "-sul")
    project_names = _list_names(runner, "project-names", "-sprjl")
    user_names = _list_names(runner, "user-names", "-suserl")
    return Configuration(
        parse_settings(settings_output),
        complexes,
        parse_quota_sets(quota_output, complexes),
        queues,
        hosts=_read_objects(runner, "hosts", "-se", [GLOBAL_HOST, *host_names], "hostname"),
        host_groups=_read_objects(runner, "host-groups", "-shgrp", group_names, "group_name"),
        parallel_environments=_read_objects(runner, "parallel-environments", "-sp", environment_names, "pe_name"),
        access_lists=_read_objects(runner, "access-lists", "-su", list_names),
        projects=_read_objects(runner, "project-definitions", "-sprj", project_names),
        users=_read_objects(runner, "users", "-suser", user_names),
        host_names=host_names,
    )
