"""Who is making a request, and what they are permitted to do."""

from enum import Enum, auto
from typing import NamedTuple


class Permission(Enum):
    READ_PRIVATE_DATA = auto()
    """Read jobs and the members of user domains."""
    READ_DIAGNOSTICS = auto()
    """Read the commands, paths, URLs, standard error and failure messages of sources and targets."""
    REFRESH = auto()
    """Run a provider on demand."""


class Identity(NamedTuple):
    subject: str | None = None
    """The name of the authenticated principal, or None for an anonymous client."""
    permissions: frozenset[Permission] = frozenset()

    def has_permission(self, permission: Permission) -> bool:
        return permission in self.permissions


ANONYMOUS = Identity()
OPERATOR = Identity("operator", permissions=frozenset(Permission))
"""Any user who can read state_dir, and therefore the token in server.json."""

_ANONYMOUS_WITH_PRIVATE_DATA = Identity(permissions=frozenset([Permission.READ_PRIVATE_DATA]))


def get_anonymous_identity(include_activities: bool) -> Identity:
    """Return the identity of a client without credentials, under a setting such as `public_activities`."""
    return _ANONYMOUS_WITH_PRIVATE_DATA if include_activities else ANONYMOUS


def create_reader_identity(subject: str) -> Identity:
    """Return the identity for a credential that is listed in `token_file` or `subjects`."""
    permissions = frozenset([Permission.READ_PRIVATE_DATA, Permission.READ_DIAGNOSTICS, Permission.REFRESH])
    return Identity(subject, permissions=permissions)
