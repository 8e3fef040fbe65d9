"""Read the user groups and the limits of lsb.users.

In a `NameList` of users, every group has a trailing slash. A user's identity is the set of names that select the user,
such as `{"ann", "physics/"}`.
"""

import grp
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Submitter
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.quantities import parse_integer
from .._batch.records import parse_records
from .._batch.vos import get_primary_group, list_supplementary_members
from .tables import ALL, NameList, Row, parse_decimal, parse_group_table, parse_name_list, parse_table

type Identity = frozenset[str]

DEFAULT_USER = "default"
"""The row of busers that applies to each user who has no row."""


@cache
def _is_unix_group(name: str) -> bool:
    """Return whether `name` is a Unix group, and not also a user, which LSF would prefer."""
    try:
        grp.getgrnam(name)
    except KeyError, ValueError:
        return False
    return not get_primary_group(name)


class UserGroups:
    """LSF's user groups, `by_name`, and the Unix groups that LSF's configuration mentions."""

    def __init__(self, groups: Mapping[str, NameList]) -> None:
        self._names = groups.keys()
        self.unix_groups: set[str] = set()
        # bugroup prints the slash itself, so its members need no lookup.
        self.by_name = {name: self._mark_groups(members, is_marked=True) for name, members in groups.items()}
        self._subgroups = {
            name: [member[:-1] for member in members.included | members.excluded if self._is_lsf_group(member)]
            for name, members in self.by_name.items()
        }
        self.find_identity = cache(self._find_identity_uncached)

    def _is_lsf_group(self, name: str) -> bool:
        return name.endswith("/") and name[:-1] in self._names

    def parse_users(self, text: str) -> NameList:
        return self._mark_groups(parse_name_list(text), is_marked=False)

    def mark_group(self, name: str, *, is_marked: bool) -> str:
        """Return `name`, with a slash if it is a group. If `is_marked`, a Unix group already has the slash."""
        bare_name = name.rstrip("/")
        if bare_name in self._names:
            return f"{bare_name}/"
        if name.endswith("/") or (not is_marked and name != ALL and _is_unix_group(name)):
            self.unix_groups.add(bare_name)
            return f"{bare_name}/"
        return name

    def _mark_groups(self, names: NameList, *, is_marked: bool) -> NameList:
        return NameList(*(frozenset(self.mark_group(name, is_marked=is_marked) for name in part) for part in names))

    def list_members(self) -> dict[str, list[str]]:
        """Return the groups as `Principals.group_members`.

        Each is listed with a slash, by which `find_identity` tells it from a Unix group, and without, for VO patterns.
        """
        members_by_group = {}
        for group, members in self.by_name.items():
            names = members.included - members.excluded - {ALL}
            members_by_group[f"{group}/"] = [self._format_member(name) for name in names]
            members_by_group[group] = [f"@{group}/"]
        return members_by_group

    def _format_member(self, name: str) -> str:
        if not name.endswith("/"):
            return name
        return f"@{name}" if self._is_lsf_group(name) else f"@{name[:-1]}"

    def _find_identity_uncached(self, submitter: Submitter) -> Identity:
        user = submitter.user
        unix_groups = {get_primary_group(user), *submitter.groups}
        unix_groups.update(group for group in self.unix_groups if user in list_supplementary_members(group))
        # An LSF group replaces the Unix group of the same name.
        identity = {user, *(f"{group}/" for group in unix_groups & self.unix_groups)}
        if not user:
            # For a user with a name, who may be excluded from some of these groups, they are evaluated again.
            identity.update(filter(self._is_lsf_group, submitter.groups))
        visited_groups = set()

        def evaluate_group(group: str) -> None:
            visited_groups.add(group)
            for subgroup in self._subgroups[group]:
                if subgroup not in visited_groups:
                    evaluate_group(subgroup)
            members = self.by_name[group]
            if members.matches(identity):
                identity.add(f"{group}/")
            elif not members.excluded.isdisjoint(identity):
                identity.discard(f"{group}/")

        for group in self._names:
            if group not in visited_groups:
                evaluate_group(group)
        return frozenset(identity)


class UserRow(NamedTuple):
    """The limits and the counters of one user or group. None is no limit."""

    name: str
    max_slots: int | None
    slots_per_processor: float | None
    started_slots: int
    free_pending_slots: int | None
    free_pending_jobs: int | None


def _parse_user_row(row: Row, user_groups: UserGroups) -> UserRow:
    def get_count(column: str) -> int:
        return parse_integer(row.get(column)) or 0

    def get_remainder(limit_column: str, count_column: str) -> int | None:
        limit = parse_integer(row.get(limit_column))
        return None if limit is None else limit - get_count(count_column)

    name = row["USER/GROUP"]
    return UserRow(
        name if name == DEFAULT_USER else user_groups.mark_group(name, is_marked=False),
        max_slots=parse_integer(row["MAX"]),
        slots_per_processor=parse_decimal(row["JL/P"]),
        started_slots=get_count("NJOBS") - get_count("PEND"),
        free_pending_slots=get_remainder("MPEND", "PEND"),
        free_pending_jobs=get_remainder("MPJOBS", "PJOBS"),
    )


def read_user_groups(runner: CommandRunner) -> UserGroups:
    command = ("bugroup", "-w", "-r")
    output = runner.run_optional("user-groups", *command, description="the user groups", empty_message="No user group")
    return UserGroups(parse_group_table(output))


def read_user_rows(runner: CommandRunner, user_groups: UserGroups) -> dict[str, UserRow]:
    """Return the rows of busers by name, or none if no row has a limit."""
    output = runner.run_optional("users", "busers", "-w", "all", description="the limits of lsb.users")
    if not output:
        return {}
    try:
        rows = parse_records("user", parse_table(output, "USER/GROUP"), lambda row: _parse_user_row(row, user_groups))
    except ProviderError as error:
        add_warning(f"cannot read the limits of lsb.users: {error}")
        return {}
    unlimited_row = UserRow("", None, None, 0, None, None)
    has_limits = any(row._replace(name="", started_slots=0) != unlimited_row for row in rows)
    return {row.name: row for row in rows} if has_limits else {}
