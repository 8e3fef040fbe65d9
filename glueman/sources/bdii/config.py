"""The settings of the `bdii` kind of source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, override

from glueman.sources.command.config import ENVIRONMENT_KEYS, CommandConfig, EnvironmentConfig
from glueman.sources.config import SourcesConfig


@dataclass(frozen=True, kw_only=True)
class BdiiConfig(EnvironmentConfig):
    OPTIONAL_KEYS = ENVIRONMENT_KEYS

    bdii: str
    """The path of bdii.conf."""
    has_ttl: bool
    has_timeout: bool
    """If glueman.toml omits `ttl` or `timeout`, the scripts take it from bdii.conf."""

    @classmethod
    @override
    def from_table(cls, name: str, table: Mapping[str, Any], parent: SourcesConfig) -> Self:
        return super().from_table(name, {**table, "has_ttl": "ttl" in table, "has_timeout": "timeout" in table}, parent)

    @override
    def get_output_settings(self) -> dict[str, object]:
        return super().get_output_settings() | {"bdii": self.bdii}

    @override
    def describe_location(self) -> dict[str, Any]:
        return {"file": self.bdii}

    def create_script_config(
        self, path: str, command: list[str], default_ttl: int, default_timeout: int
    ) -> CommandConfig:
        """Return the settings of the script at `path`. The defaults, in seconds, are those of bdii.conf."""
        return CommandConfig(
            name=path,
            directory=self.directory,
            state_dir=self.state_dir,
            command=command,
            env=self.env,
            pass_env=self.pass_env,
            ttl=self.ttl if self.has_ttl else default_ttl,
            timeout=self.timeout if self.has_timeout else default_timeout,
            max_stale=self.max_stale,
            max_bytes=self.max_bytes,
            allow_empty=self.allow_empty,
        )
