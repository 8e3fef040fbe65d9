"""The kinds of source, by the key that selects each in a [providers.NAME] table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from glueman.model.errors import GluemanError
from glueman.runtime.lazy import defer_import
from glueman.sources.bdii.config import BdiiConfig
from glueman.sources.command.config import BuiltinConfig, CommandConfig
from glueman.sources.config import ProviderConfig, SourcesConfig
from glueman.sources.file.config import FileConfig
from glueman.sources.remote.config import SiteListConfig, UrlConfig
lazy from glueman.sources.bdii.provider import BdiiProvider
lazy from glueman.sources.command.provider import CommandProvider
lazy from glueman.sources.file.provider import FileProvider
lazy from glueman.sources.provider import Provider, ProviderContext
lazy from glueman.sources.remote.provider import RemoteProvider

type _ProviderFactory = Callable[[Any, ProviderContext], Provider]
"""An alias, because `NamedTuple` evaluates its annotations, which would import `Provider`."""


class SourceKind(NamedTuple):
    config_type: type[ProviderConfig]
    create_provider: _ProviderFactory
    """Takes an instance of `config_type`."""


SOURCE_KINDS = frozendict(
    command=SourceKind(CommandConfig, defer_import(lambda: CommandProvider)),
    builtin=SourceKind(BuiltinConfig, defer_import(lambda: CommandProvider)),
    file=SourceKind(FileConfig, defer_import(lambda: FileProvider)),
    url=SourceKind(UrlConfig, defer_import(lambda: RemoteProvider)),
    sites=SourceKind(SiteListConfig, defer_import(lambda: RemoteProvider)),
    bdii=SourceKind(BdiiConfig, defer_import(lambda: BdiiProvider)),
)


def list_kind_keys() -> list[str]:
    """Return every key that selects a kind, or that only some kinds accept."""
    return [*SOURCE_KINDS, *[*kind.config_type.OPTIONAL_KEYS for kind in SOURCE_KINDS.values()]]


def parse_provider_table(name: str, table: Mapping[str, Any], parent: SourcesConfig) -> ProviderConfig:
    """Convert a [providers.NAME] table to the configuration type of its kind. Raise GluemanError if it is invalid."""
    kind_names = [kind_name for kind_name in SOURCE_KINDS if kind_name in table]
    if len(kind_names) != 1:
        raise GluemanError(f"expected exactly one of {', '.join(SOURCE_KINDS)}")
    (kind_name,) = kind_names
    for key in table:
        accepting_kinds = [other for other, kind in SOURCE_KINDS.items() if key in kind.config_type.OPTIONAL_KEYS]
        if accepting_kinds and kind_name not in accepting_kinds:
            raise GluemanError(f"{key} is valid only with {' or '.join(accepting_kinds)}")
    return SOURCE_KINDS[kind_name].config_type.from_table(name, table, parent)


def create_provider(config: ProviderConfig, context: ProviderContext) -> Provider:
    kind = next(kind for kind in SOURCE_KINDS.values() if kind.config_type is type(config))
    return kind.create_provider(config, context)
