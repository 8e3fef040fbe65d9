"""Load glueman.toml, validate it, and fill in its defaults. docs/configuration.md describes the keys."""

from glueman.config.loading import DEFAULT_FILE, build_publish_config, load_config, parse_address
from glueman.config.settings import Address, Config, HttpConfig, PublishConfig, TlsConfig

__all__ = [
    "DEFAULT_FILE",
    "Address",
    "Config",
    "HttpConfig",
    "PublishConfig",
    "TlsConfig",
    "build_publish_config",
    "load_config",
    "parse_address",
]
