"""The settings of the `url` and `sites` providers. Every command imports this module, so it must stay cheap."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, override

from glueman.model.errors import GluemanError
from glueman.model.urls import find_source_url_error, redact_secrets
from glueman.sources.config import FORMAT_KEYS, ProviderConfig, SourcesConfig, TreeLayout, resolve_path

_CREDENTIAL_KEYS = ("token_file", "certificate", "key", "ca_file")


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class RemoteConfig(ProviderConfig):
    """A base class. Each subclass generates its own methods, and generating these too would slow every command."""

    OPTIONAL_KEYS = (*_CREDENTIAL_KEYS, *FORMAT_KEYS)

    layout: TreeLayout
    listen_address: tuple[str, int] | None = None
    """The host and the port of this server's own LDAP listener."""
    token_file: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    ca_file: Path | None = None

    @classmethod
    @override
    def from_table(cls, name: str, table: Mapping[str, Any], parent: SourcesConfig) -> Self:
        paths = {key: resolve_path(parent.path.parent, table[key]) for key in _CREDENTIAL_KEYS if key in table}
        server_settings = {"layout": parent.layout, "listen_address": parent.get_ldap_address()}
        return super().from_table(name, {**table, **paths, **server_settings}, parent)

    def with_url(self, url: str) -> UrlConfig:
        """Return the settings for fetching one of this provider's sites."""
        return UrlConfig(url=url, **{field.name: getattr(self, field.name) for field in fields(RemoteConfig)})


@dataclass(frozen=True, kw_only=True)
class UrlConfig(RemoteConfig):
    url: str

    @classmethod
    @override
    def from_table(cls, name: str, table: Mapping[str, Any], parent: SourcesConfig) -> Self:
        error = find_source_url_error(table["url"])
        if error:
            raise GluemanError(f"url: {error}")
        return super().from_table(name, table, parent)

    @override
    def get_output_settings(self) -> dict[str, object]:
        # Paths and credentials are omitted, since they differ between instances that share a database.
        return {"url": self.url, "format": self.format, "default_class": self.default_class}

    @override
    def describe_location(self) -> dict[str, Any]:
        return {"url": redact_secrets(self.url)}


@dataclass(frozen=True, kw_only=True)
class SiteListConfig(RemoteConfig):
    sites: str
    """The path of the site list."""

    @override
    def get_output_settings(self) -> dict[str, object]:
        return super().get_output_settings() | {"sites": self.sites}

    @override
    def describe_location(self) -> dict[str, Any]:
        return {"file": self.sites}
