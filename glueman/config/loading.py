"""Convert a validated configuration table to settings: defaults, paths, and the rules that the schema omits."""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from glueman.config.manager_link import link_managers
from glueman.config.settings import Address, Config, HttpConfig, LdapConfig, PublishConfig, TlsConfig
from glueman.config.validation import read_config_table
from glueman.model.errors import GluemanError, quote_excerpt
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.model.urls import get_scheme, reject_password_in_url
from glueman.model.values import parse_site_id
from glueman.sources.config import ProviderConfig, resolve_path
from glueman.sources.registry import parse_provider_table

DEFAULT_FILE = "glueman.toml"
_ADDRESS = re.compile(r"(?:\[(?P<ipv6_host>[^\]]+)\]|(?P<host>[^:\s]+)):(?P<port>[0-9]{1,5})")
_MAX_PORT = 65535
_POSTGRESQL_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
_PUBLISH_PATH_KEYS: tuple[str, ...] = ("password_file", "ca_file")


def load_config(path: str | Path | None = None) -> Config:
    """Load the file `path`, or `DEFAULT_FILE`. Raise `GluemanError` if it is unreadable or invalid."""
    path = Path(path or DEFAULT_FILE)
    table = read_config_table(path)
    try:
        return _build_config(path.absolute(), table)
    except GluemanError as error:
        raise GluemanError(f"{path}: {error}") from None


def build_publish_config(name: str, directory: Path, table: dict[str, Any], config: Config) -> PublishConfig:
    """Convert the [publish.NAME] `table`, with paths relative to `directory` and defaults from `config`."""
    defaults = {
        "owner": config.site or PublishConfig.owner,
        "has_default_owner": "owner" not in table,
        "level": config.ldap_level,
        "public_activities": config.public_activities,
        "activities": config.public_activities,
    }
    paths = {key: resolve_path(directory, table[key]) for key in _PUBLISH_PATH_KEYS if key in table}
    fields: dict[str, Any] = {**defaults, **table, **paths}
    return PublishConfig(name, directory, state_dir=config.state_dir, **fields)


def parse_address(text: str, setting: str) -> Address:
    """Parse `text` as HOST:PORT. Raise `GluemanError`, with `setting` as its prefix, if it is invalid."""
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"]) > _MAX_PORT:
        hint = "expected HOST:PORT, for example 127.0.0.1:5988 or [::1]:5988"
        raise GluemanError(f"{setting}: invalid address {quote_excerpt(text)}; {hint}")
    return Address(match["ipv6_host"] or match["host"], int(match["port"]))


def _build_config(path: Path, table: dict[str, Any]) -> Config:
    if not table.get("providers"):
        raise GluemanError("no source is configured; add a [providers.NAME] table")
    directory = path.parent
    config = Config(
        path=path,
        site=parse_site_id(table.get("site")),
        state_dir=resolve_path(directory, table.get("state_dir", "state")),
        state_url=_parse_state_url(table["state_url"]) if "state_url" in table else None,
        max_parallel=int(table.get("max_parallel", 32)),
        max_connections=int(table.get("max_connections", 512)),
        public_activities=table.get("public_activities", False),
        http=_build_http_config(directory, table.get("http", {})),
        ldap=_build_ldap_config(table["ldap"]) if "ldap" in table else None,
        ldap_level=table.get("ldap", {}).get("level", "site"),
    )
    # Providers and targets inherit settings from `config`, so they are added afterwards.
    providers = tuple(
        _build_provider_config(name, provider_table, config) for name, provider_table in table["providers"].items()
    )
    targets = tuple(
        build_publish_config(name, directory, target_table, config)
        for name, target_table in table.get("publish", {}).items()
    )
    return replace(config, providers=link_managers(providers), publish=targets)


def _build_provider_config(name: str, table: dict[str, Any], config: Config) -> ProviderConfig:
    try:
        return parse_provider_table(name, table, config)
    except GluemanError as error:
        raise GluemanError(f"providers.{name}: {error}") from None


def _parse_state_url(url: str) -> str:
    reject_password_in_url(url, "for state_url, put it in ~/.pgpass, or name such a file with ?passfile=PATH")
    if get_scheme(url) not in _POSTGRESQL_SCHEMES:
        raise GluemanError("state_url: expected postgresql://USER@HOST[:PORT]/DATABASE")
    if not find_spec("psycopg"):
        raise GluemanError("state_url requires the package psycopg; install it with: pip install 'glueman[postgresql]'")
    return url


def _build_http_config(directory: Path, table: dict[str, Any]) -> HttpConfig:
    return HttpConfig(
        listen=parse_address(table.get("listen", "127.0.0.1:5988"), "http.listen"),
        tls=_build_tls_config(directory, table["tls"]) if "tls" in table else None,
        token_file=resolve_path(directory, table["token_file"]) if "token_file" in table else None,
        xpath_timeout=table.get("xpath_timeout", MAX_QUERY_SECONDS),
        client_timeout=table.get("client_timeout", 30),
    )


def _build_tls_config(directory: Path, table: dict[str, Any]) -> TlsConfig:
    return TlsConfig(
        certificate=resolve_path(directory, table["certificate"]),
        key=resolve_path(directory, table["key"]),
        ca_dir=resolve_path(directory, table["ca_dir"]) if "ca_dir" in table else None,
        subjects=tuple(table.get("subjects", ())),
    )


def _build_ldap_config(table: dict[str, Any]) -> LdapConfig:
    return LdapConfig(
        listen=parse_address(table.get("listen", "127.0.0.1:2170"), "ldap.listen"),
        client_timeout=table.get("client_timeout", 120),
    )
