"""Expand access lists, and decide who may use the cluster, a project, a host, a queue or a parallel environment."""

import grp
import pwd
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple, Self

from .._batch.cluster import Association, Principals, Submitter
from .._batch.vos import get_primary_group
from .configuration import Configuration
from .quotas import list_patterns
from .syntax import Settings, parse_names


class Owner(NamedTuple):
    """The owner of a job, as far as access lists and quotas distinguish owners."""

    project: str = ""
    access_lists: frozenset[str] = frozenset()
    quota_patterns: frozenset[str] = frozenset()
    """The patterns in the `users` filters of quotas that match the owner."""
    is_exempt: bool = False
    """Passes every `AccessRule`. It stands for all users of a queue that is closed to ordinary users."""


class AccessRule(NamedTuple):
    """The attributes user_lists, xuser_lists, projects and xprojects of an object."""

    allowed_lists: tuple[str, ...] = ()
    denied_lists: tuple[str, ...] = ()
    allowed_projects: tuple[str, ...] = ()
    denied_projects: tuple[str, ...] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(*map(parse_names, map(settings.get, ("user_lists", "xuser_lists", "projects", "xprojects"))))

    def admits(self, owner: Owner) -> bool:
        return owner.is_exempt or (
            _is_admitted(owner.access_lists, self.allowed_lists, self.denied_lists)
            and _is_admitted({owner.project}, self.allowed_projects, self.denied_projects)
        )


def _is_admitted(names: Collection[str], allowed_names: Collection[str], denied_names: Collection[str]) -> bool:
    is_allowed = not allowed_names or any(name in names for name in allowed_names)
    return is_allowed and not any(name in names for name in denied_names)


@cache
def _is_unix_group(name: str) -> bool:
    with suppress(KeyError, ValueError):
        return bool(grp.getgrnam(name))
    return False


class AccessControl:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._members_by_list = {
            name: parse_names(settings.get("entries")) for name, settings in configuration.access_lists.items()
        }
        self._lists_by_member: dict[str, set[str]] = {}
        for name, members in self._members_by_list.items():
            for member in members:
                self._lists_by_member.setdefault(member, set()).add(name)
        self._quota_patterns = list_patterns(configuration.quota_sets, "users")
        self._enforces_users = configuration.settings.get("enforce_user", "").lower() == "true"
        self.find_job_owner = cache(self._find_job_owner_uncached)
        self._has_group_members = any(member.startswith("@") for member in self._lists_by_member)
        self.find_owner = cache(self._find_owner_uncached)

    def _build_owner(self, user: str, primary_group: str, project: str) -> Owner:
        # Grid Engine ignores a user's other Unix groups.
        access_lists = {*self._lists_by_member.get(member, ()) for member in (user, f"@{primary_group}")}
        # A VO that is known only by the name of an access list has that name as its group.
        if primary_group and not (primary_group in self._members_by_list and _is_unix_group(primary_group)):
            access_lists.add(primary_group)
        names = [user, *(f"@{name}" for name in access_lists if name in self._members_by_list)]
        patterns = [pattern for pattern in self._quota_patterns if any(fnmatchcase(name, pattern) for name in names)]
        return Owner(project, frozenset(access_lists), frozenset(patterns))

    def _find_job_owner_uncached(self, user: str, project: str) -> Owner:
        return self._build_owner(user, get_primary_group(user), project)

    def has_unknown_lists(self, user: str) -> bool:
        """Return whether `user` may be in more access lists than `find_job_owner` finds."""
        return not self._members_by_list or (self._has_group_members and not get_primary_group(user))

    def _get_default_project(self, user: str) -> str:
        settings = self._configuration.settings
        text = settings.get("auto_user_default_project") if settings.get("enforce_user") == "auto" else None
        if user in self._configuration.users:
            text = self._configuration.users[user].get("default_project")
        return next(iter(parse_names(text)), "")

    def _find_owner_uncached(self, submitter: Submitter) -> Owner | None:
        """Return the owner of the jobs of `submitter`, or None if the cluster refuses them all."""
        project = submitter.account or self._get_default_project(submitter.user)
        owner = self._build_owner(submitter.user, submitter.primary_group, project)
        settings = self._configuration.settings
        if not AccessRule.from_settings(settings).admits(owner):
            return None
        if not project and settings.get("enforce_project", "").lower() == "true":
            return None
        # Whoever is known only by a project has been admitted to it.
        if submitter.account and not (submitter.user or submitter.primary_group):
            return owner
        if self._enforces_users and submitter.user not in self._configuration.users:
            return None
        project_settings = self._configuration.projects.get(project, {})
        project_rule = AccessRule(parse_names(project_settings.get("acl")), parse_names(project_settings.get("xacl")))
        return owner if project_rule.admits(owner) else None

    def _list_quota_users(self, known_users: Iterable[str]) -> set[str]:
        patterns = {pattern for pattern in self._quota_patterns if not pattern.startswith("@")} - {"*"}
        users = {pattern for pattern in patterns if set(pattern).isdisjoint("*?[")}
        wildcard_patterns = patterns - users
        if wildcard_patterns:
            candidates = {*known_users, *(entry.pw_name for entry in pwd.getpwall())}
            users.update(user for user in candidates for pattern in wildcard_patterns if fnmatchcase(user, pattern))
        return users

    def list_principals(
        self, rules: Iterable[AccessRule], job_users: Collection[str], *, has_user_limits: bool
    ) -> Principals:
        """Return the names that the configuration and `rules` mention, and the `job_users` whom they distinguish."""
        configured_users = self._configuration.users
        projects_by_user = {user: self._get_default_project(user) for user in configured_users}
        principals = Principals(
            accounts=set(self._configuration.projects),
            users={member for member in self._lists_by_member if not member.startswith("@")},
            associations=[Association(project, user, False) for user, project in projects_by_user.items() if project],
            group_members=self._members_by_list,
        )
        usual_project = self._get_default_project("")
        principals.users.update(
            (user for user, project in projects_by_user.items() if self._enforces_users or project != usual_project),
            self._list_quota_users([*configured_users, *job_users]),
            job_users if has_user_limits else (),
        )
        for rule in rules:
            principals.groups.update(rule.allowed_lists, rule.denied_lists)
            principals.accounts.update(rule.allowed_projects, rule.denied_projects)
        return principals
