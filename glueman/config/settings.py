"""The settings from glueman.toml. A field has the name of its key, and durations are in seconds."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, override

from glueman.snapshot.identity import Identity, get_anonymous_identity
from glueman.sources.config import SourcesConfig


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class TlsConfig:
    """The [http.tls] table."""

    certificate: Path
    key: Path
    ca_dir: Path | None
    subjects: tuple[str, ...]


@dataclass(frozen=True)
class HttpConfig:
    """The [http] table."""

    listen: Address
    tls: TlsConfig | None
    token_file: Path | None
    xpath_timeout: float
    client_timeout: float


@dataclass(frozen=True)
class LdapConfig:
    """The [ldap] table, except for `level`, which also applies without a listener."""

    listen: Address
    client_timeout: float


@dataclass(frozen=True)
class PublishConfig:
    """One [publish.NAME] table."""

    name: str
    directory: Path
    """The directory against which relative paths are resolved."""
    url: str
    state_dir: Path
    owner: str = "default"
    has_default_owner: bool = False
    """True if `owner` was not set, so that other publishers may have the same one."""
    level: str = "site"
    activities: bool = False
    public_activities: bool = False
    allow_empty: bool = False
    bind_dn: str | None = None
    password_file: Path | None = None
    password_env: str | None = None
    starttls: bool | None = None
    """If None, StartTLS is used when a password would otherwise be sent to another host in clear text."""
    ca_file: Path | None = None
    interval: float = 60
    timeout: float = 30


@dataclass(frozen=True, kw_only=True)
class Config(SourcesConfig):
    """All of glueman.toml."""

    public_activities: bool
    http: HttpConfig
    ldap: LdapConfig | None
    """None if there is no LDAP listener."""
    publish: tuple[PublishConfig, ...] = ()

    @property
    def anonymous_identity(self) -> Identity:
        return get_anonymous_identity(self.public_activities)

    @override
    def get_ldap_address(self) -> Address | None:
        return self.ldap.listen if self.ldap else None
