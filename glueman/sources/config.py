"""The settings that all kinds of source share. Each kind adds its own in a subclass of `ProviderConfig`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from glueman.formats.registry import find_format
from glueman.model.classes import GlueClass, get_entity_class
from glueman.model.errors import GluemanError
from glueman.model.limits import MAX_SOURCE_BYTES

FORMAT_KEYS = ("format", "class")


class TreeLayout(NamedTuple):
    """The settings that determine the DNs of entries in the LDAP tree."""

    level: str
    site: str | None


@dataclass(frozen=True, kw_only=True)
class ProviderConfig:
    """One [providers.NAME] table. A field has the name of its key in glueman.toml, unless `from_table` converts it."""

    OPTIONAL_KEYS: ClassVar[tuple[str, ...]] = ()
    """The keys that this kind accepts, besides its own and those that every kind accepts."""
    IS_FILE_PATTERN: ClassVar[bool] = False
    """Whether the sources are watched files, which are named by their paths and have no schedule."""

    name: str
    directory: Path
    """The directory of glueman.toml, against which relative paths are resolved."""
    state_dir: Path
    format: str | None = None
    default_class: GlueClass | None = None
    ttl: float = 60
    timeout: float = 30
    max_stale: float = 3600
    max_bytes: int = MAX_SOURCE_BYTES
    allow_empty: bool = False

    @classmethod
    def from_table(cls, name: str, table: Mapping[str, Any], parent: SourcesConfig) -> Self:
        """Convert `table`, which has passed the JSON Schema. Raise GluemanError for an invalid value."""
        fields = dict(table)
        if "format" in fields and not find_format(fields["format"]).read:
            raise GluemanError(f"the format {fields['format']} can be written, but not read")
        if "class" in fields:
            fields["default_class"] = get_entity_class(fields.pop("class"))
        return cls(name=name, directory=parent.path.parent, state_dir=parent.state_dir, **fields)

    def get_output_settings(self) -> dict[str, object]:
        """Return the settings that determine the output. Stored output is used only while they stay the same.

        The keys and the `repr` of the values are hashed into stored state, so changing either discards that state.
        """
        return {
            "name": self.name,
            # Relative, so that a site can be moved together with its state.
            "folder": os.path.relpath(self.directory, self.state_dir),
            "format": self.format,
            "default_class": self.default_class,
        }

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables of the programs that this kind runs."""
        return {}

    def describe_location(self) -> dict[str, Any]:
        """Return the fields of /status that say where the data comes from."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class SourcesConfig:
    """The part of glueman.toml that running the providers needs."""

    path: Path
    site: str | None
    state_dir: Path
    state_url: str | None
    max_parallel: int
    max_connections: int
    ldap_level: str
    providers: tuple[ProviderConfig, ...] = ()

    @property
    def layout(self) -> TreeLayout:
        return TreeLayout(self.ldap_level, self.site)

    def get_ldap_address(self) -> tuple[str, int] | None:
        """Return the host and the port of this configuration's own LDAP listener, if it has one."""
        return None


def resolve_path(directory: Path, name: str) -> Path:
    """Resolve a path from the configuration, which may start with ~, against `directory`."""
    return directory / expand_user(name)


def expand_user(name: str) -> str:
    return os.path.expanduser(name)  # noqa: PTH111 - Path.expanduser raises for an unknown user
