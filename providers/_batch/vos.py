"""Map jobs to virtual organisations (VOs), and find the submitters that stand for a VO in a batch system's rules.

The option `vos` has patterns, which may match accounts, groups or users. A rule, however, applies to a submitter, who
has all three. With `atlas = "atlas*"`, the associations of the batch system or the users of this machine may show that
the user atlas001 has the group atlas and the account grid. If neither knows a member of the VO, its submitters are all
combinations of the matching names that the rules mention.
"""

import grp
import math
import pwd
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property

from .cluster import Principals, Submitter

LOCAL_VO = ""
"""The VO of a job that matches no pattern."""


@cache
def _get_group_name(group_id: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(group_id).gr_name
    return str(group_id)


@cache
def get_primary_group(user: str) -> str:
    """Return the Unix group of `user`, or "" if this machine does not know the user."""
    with suppress(KeyError, ValueError):
        return _get_group_name(pwd.getpwnam(user).pw_gid)
    return ""


@cache
def list_supplementary_members(group: str) -> list[str]:
    with suppress(KeyError, ValueError):
        return grp.getgrnam(group).gr_mem
    return []


def iter_lineage(account: str, parent_accounts: Mapping[str, str]) -> Iterator[str]:
    """Yield `account` and its ancestors."""
    seen_accounts = {""}
    while account not in seen_accounts:
        yield account
        seen_accounts.add(account)
        account = parent_accounts.get(account, "")


def _get_shortest_match(pattern: str) -> str:
    return pattern.replace("*", "")


class VoMapper:
    """Applies `patterns`, which are pairs of a VO and a glob pattern for its accounts, groups or users."""

    def __init__(self, patterns: Iterable[tuple[str, str]], principals: Principals) -> None:
        self._patterns = list(patterns)
        self._principals = principals
        self.vos = list(dict.fromkeys(vo for vo, _ in self._patterns))
        self.find_vo = cache(self._find_vo_uncached)
        self._match_name = cache(self._match_name_uncached)

    def _match_name_uncached(self, name: str) -> list[str]:
        return [vo for vo, pattern in self._patterns if name and fnmatchcase(name, pattern)]

    def _is_match(self, vo: str, names: Iterable[str]) -> bool:
        return any(vo in self._match_name(name) for name in names)

    def _iter_lineage(self, account: str) -> Iterator[str]:
        return iter_lineage(account, self._principals.parent_accounts)

    def _iter_owner_names(self, account: str, group: str, user: str) -> Iterator[str]:
        """Yield the names that can identify the VO of a job, in order of precedence."""
        yield from self._iter_lineage(account)
        yield group
        yield user
        # Some batch systems report the group only to administrators, or not at all.
        primary_group = get_primary_group(user)
        yield primary_group
        yield from sorted(self._find_scheduler_groups([user, f"@{primary_group}"]))

    def _find_vo_uncached(self, account: str, group: str, user: str) -> str:
        if not self._patterns:
            return LOCAL_VO
        vos = (vo for name in self._iter_owner_names(account, group, user) for vo in self._match_name(name))
        return next(vos, None) or self._vos_by_supplementary_member.get(user, LOCAL_VO)

    @cached_property
    def _vos_by_supplementary_member(self) -> dict[str, str]:
        """The users of the VOs that are Unix groups, but nobody's primary group."""
        pairs = [(user, vo) for vo, pattern in self._patterns for user in list_supplementary_members(pattern)]
        vos = {vo for _, vo in pairs}
        vos = {vo for vo in vos if not any(self._is_member(vo, user) for user in self._unix_users)}
        return {user: vo for user, vo in reversed(pairs) if vo in vos}

    @cached_property
    def _scheduler_groups_by_member(self) -> dict[str, list[str]]:
        groups_by_member = defaultdict(list)
        for group, members in self._principals.group_members.items():
            for member in members:
                groups_by_member[member].append(group)
        return groups_by_member

    def _find_scheduler_groups(self, members: list[str]) -> set[str]:
        """Return the batch system's groups that contain any of `members`, directly or through other groups."""
        groups: set[str] = set()
        pending_members = list(members)
        while pending_members:
            for group in self._scheduler_groups_by_member.get(pending_members.pop(), ()):
                if group not in groups:
                    groups.add(group)
                    pending_members.append(f"@{group}")
        return groups

    @cached_property
    def _listed_groups(self) -> set[str]:
        nested_groups = {member[1:] for member in self._scheduler_groups_by_member if member.startswith("@")}
        return {*self._principals.groups, *self._principals.group_members, *nested_groups}

    @cached_property
    def _listed_users(self) -> set[str]:
        members = {member for member in self._scheduler_groups_by_member if not member.startswith("@")}
        return self._principals.users | members

    @cached_property
    def _unix_users(self) -> list[str]:
        # A directory service may answer for a name without listing it.
        names = {entry.pw_name for entry in pwd.getpwall()}
        names.update(self._listed_users, (pattern for _, pattern in self._patterns))
        return sorted(filter(get_primary_group, names))

    @cached_property
    def _supplementary_groups_by_user(self) -> dict[str, list[str]]:
        groups_by_user = defaultdict(list)
        for group in self._listed_groups:
            for user in list_supplementary_members(group):
                groups_by_user[user].append(group)
        return groups_by_user

    def _create_submitter(self, account: str, user: str, primary_group: str) -> Submitter:
        """Return a submitter without the names that no rule mentions, so that pool accounts are all equal."""
        unix_groups = {primary_group, *self._supplementary_groups_by_user.get(user, ())} & self._listed_groups
        # A batch system may count only the primary group, which it does here for the members of its own groups.
        scheduler_groups = self._find_scheduler_groups([user, f"@{primary_group}"])
        return Submitter(
            account,
            user if user in self._principals.users else "",
            primary_group if primary_group in unix_groups else "",
            frozenset(unix_groups | scheduler_groups),
        )

    def _is_member(self, vo: str, user: str) -> bool:
        return self._is_match(vo, self._iter_owner_names("", "", user))

    def _list_users(self, vo: str) -> list[str]:
        """Return the known users of `vo`, and "" if it may have others."""
        patterns = [pattern for pattern_vo, pattern in self._patterns if pattern_vo == vo]
        unix_users = [user for user in self._unix_users if self._is_member(vo, user)]
        if not unix_users:
            unix_users = sorted({*list_supplementary_members(pattern) for pattern in patterns})
        if unix_users:
            return unix_users
        listed_users = [user for user in sorted(self._listed_users) if self._is_member(vo, user)]
        # The user atlas001 in a rule does not show who else matches atlas*.
        has_unlisted_users = any(
            _get_shortest_match(pattern) not in listed_users
            and any(fnmatchcase(user, pattern) for user in listed_users)
            for pattern in patterns
        )
        return [*listed_users, ""] if has_unlisted_users or not listed_users else listed_users

    def _list_account_user_pairs(self, vo: str) -> list[tuple[str, str]]:
        associations = self._principals.associations
        pairs = [
            (account, user) for account, user, _ in associations if self._is_match(vo, self._iter_lineage(account))
        ]
        if not pairs:
            pairs = [
                (account, user)
                for account, user, is_default in associations
                if is_default and self._is_member(vo, user)
            ]
        if pairs:
            return pairs
        accounts = [name for name in sorted(self._principals.accounts) if self._is_match(vo, self._iter_lineage(name))]
        users = self._list_users(vo)
        return [(account, user) for account in accounts or [""] for user in users]

    def count_submitters(self, vo: str) -> dict[Submitter, float]:
        """Return the distinct submitters of `vo`, each with its number of users, which is infinite if unknown."""
        assumed_groups = [group for group in sorted(self._listed_groups) if self._is_match(vo, [group])] or [""]
        user_counts: dict[Submitter, float] = defaultdict(float)
        for account, user in self._list_account_user_pairs(vo):
            known_group = get_primary_group(user)
            for group in [known_group] if known_group else assumed_groups:
                user_counts[self._create_submitter(account, user, group)._replace(vo=vo)] += 1 if user else math.inf
        return user_counts
