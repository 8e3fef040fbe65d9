"""Evaluate the user, group and host access lists of the server and of a queue, as PBS's `acl_check` does."""

import ipaddress
import re
import socket
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property

from .._batch.cluster import Principals, Submitter
from .._batch.commands import CommandRunner
from .._batch.diagnostics import add_warning
from .records import NAME_KEY, Record, get_boolean, get_list


def _check_list(entries: Iterable[str], is_match: Callable[[str], bool]) -> bool:
    """Return whether the first of `entries` that matches allows access. If none does, only a lone `+` allows it."""
    is_allowed = False
    for entry in entries:
        if entry in ("+", "-"):
            is_allowed = entry == "+"
        elif is_match(entry.lstrip("+-")):
            return not entry.startswith("-")
    return is_allowed


def _resolve_host(name: str) -> str:
    """Return the canonical name and the address of the host `name`, or else of this machine."""
    for candidate in filter(None, (name, socket.gethostname())):
        with suppress(OSError, UnicodeError):
            return f"{socket.getfqdn(candidate)} {socket.gethostbyname(candidate)}"
    return ""


def _is_torque_host_match(pattern: str, host: str) -> bool:
    """Return whether `host` matches `pattern`, in which `*` and ranges such as `[1-20]` may be anywhere."""
    range_pattern = re.compile(r"\[(\d+)-(\d+)\]")
    literals = range_pattern.split(pattern)[::3]
    expression = r"(\d+)".join(".*?".join(map(re.escape, literal.split("*"))) for literal in literals)
    match = re.fullmatch(expression, host)
    if not match:
        return False
    bounds = range_pattern.findall(pattern)
    return all(int(first) <= int(number) <= int(last) for (first, last), number in zip(bounds, match.groups()))


class AccessControl:
    """Decides who may submit to the queues of `server`. `node_names` are the names of its execution hosts."""

    def __init__(self, runner: CommandRunner, server: Record, node_names: Collection[str], *, is_torque: bool) -> None:
        self._runner = runner
        self._server = server
        self._node_names = node_names
        self._is_torque = is_torque

    @cached_property
    def _submit_host(self) -> tuple[str, str]:
        """The name and the address of the host from which jobs come. Each is "" if it is unknown."""
        result = self._runner.measure("submit-host", lambda: _resolve_host(self._runner.submit_host))
        name, _, address = (result or self._runner.submit_host).strip().lower().partition(" ")
        if not name:
            add_warning(
                "the hosts in access lists are ignored, because the submit host is unknown; set the option name"
            )
        return name, address

    def _is_host_match(self, pattern: str) -> bool:
        host = self._submit_host[0]
        pattern = pattern.lower()
        if self._is_torque:
            return _is_torque_host_match(pattern, host)
        return host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern

    def _is_subnet_match(self, pattern: str) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self._submit_host[1]) in ipaddress.ip_network(pattern, strict=False)
        return False

    def _is_server_host(self) -> bool:
        return self._submit_host[0] == self._server.get("server_host", self._server.get(NAME_KEY, "")).lower()

    def _check_server_hosts(self) -> bool:
        host = self._submit_host[0]
        admits_nodes = self._is_torque or get_boolean(self._server, "acl_host_moms_enable")
        entries = get_list(self._server, "acl_hosts")
        return (
            self._is_server_host()
            or (admits_nodes and any(name.lower() in (host, host.partition(".")[0]) for name in self._node_names))
            or _check_list(entries, self._is_host_match)
            or (not self._is_torque and _check_list(entries, self._is_subnet_match))
        )

    def admits_host(self, record: Record) -> bool:
        """Return whether the server or queue `record` accepts jobs from the submit host, and warn if it does not."""
        if not (get_boolean(record, "acl_host_enable") and self._submit_host[0]):
            return True
        entries = get_list(record, "acl_hosts")
        if record is self._server:
            is_admitted = self._check_server_hosts()
        else:
            is_admitted = _check_list(entries, self._is_host_match) if entries else self._is_server_host()
        if not is_admitted:
            add_warning(f"acl_hosts of {record[NAME_KEY]} denies the submit host {self._submit_host[0]}")
        return is_admitted

    def _check_users(self, record: Record, key: str, submitter: Submitter) -> bool:
        def is_match(entry: str) -> bool:
            # The user part has no wildcards.
            user, _, host_pattern = entry.partition("@")
            if not user or user != submitter.user:
                return False
            return not host_pattern or not self._submit_host[0] or self._is_host_match(host_pattern)

        return _check_list(get_list(record, key), is_match)

    def _check_groups(self, queue: Record, submitter: Submitter) -> bool:
        entries = get_list(queue, "acl_groups")
        if not self._is_torque:
            return _check_list(entries, submitter.groups.__contains__)
        if _check_list(entries, lambda group: group == submitter.primary_group):
            return True
        return self._get_option(queue, "acl_group_sloppy") and not submitter.groups.isdisjoint(entries)

    def _get_option(self, queue: Record, key: str) -> bool:
        return get_boolean(queue, key, default=get_boolean(self._server, key))

    def is_admitted_by_server(self, submitter: Submitter) -> bool:
        if not get_boolean(self._server, "acl_user_enable"):
            return True
        return any(self._check_users(self._server, key, submitter) for key in self._server_user_keys)

    def is_admitted_by_queue(self, queue: Record, submitter: Submitter, *, is_routing: bool) -> bool:
        results = []
        if get_boolean(queue, "acl_user_enable"):
            results.append(self._check_users(queue, "acl_users", submitter))
        if get_boolean(queue, "acl_group_enable") and not (self._is_torque and is_routing):
            results.append(self._check_groups(queue, submitter))
        return all(results) or (any(results) and self._get_option(queue, "acl_logic_or"))

    @property
    def _server_user_keys(self) -> tuple[str, ...]:
        return ("acl_users",) if self._is_torque else ("acl_users", "managers", "operators")

    def add_principals(self, principals: Principals, queues: Iterable[Record]) -> None:
        """Add the names in the enabled lists of the server and of `queues` to `principals`."""

        def list_names(record: Record, *keys: str) -> set[str]:
            return {entry.lstrip("+-").partition("@")[0] for key in keys for entry in get_list(record, key)} - {""}

        if get_boolean(self._server, "acl_user_enable"):
            principals.users |= list_names(self._server, *self._server_user_keys)
        for queue in queues:
            if get_boolean(queue, "acl_user_enable"):
                principals.users |= list_names(queue, "acl_users")
            if get_boolean(queue, "acl_group_enable"):
                principals.groups |= list_names(queue, "acl_groups")
