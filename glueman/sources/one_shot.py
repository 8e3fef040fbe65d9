"""Run the configured providers once, for a command that does not keep serving."""

from collections.abc import Callable
from contextlib import closing

from glueman.snapshot.source_data import SourceData
from glueman.sources.combiner import SourceCombiner
from glueman.sources.config import SourcesConfig
from glueman.sources.provider import Provider, ProviderContext, run_concurrently
from glueman.sources.registry import create_provider
from glueman.sources.resources import SharedResources


def map_providers[T](config: SourcesConfig, function: Callable[[Provider], T]) -> list[T]:
    """Create the providers of `config`, call `function` for all of them concurrently, and return the results."""
    with closing(SharedResources(config)) as resources:
        context = ProviderContext(config, resources, is_one_shot=True)
        providers = [create_provider(provider_config, context) for provider_config in config.providers]
        return run_concurrently(providers, function)


def load_source_data(config: SourcesConfig) -> tuple[SourceData, ...]:
    """Run the providers whose stored output is not fresh, and return the data of all sources."""
    return SourceCombiner().combine(map_providers(config, _refresh_provider), config.layout)


def _refresh_provider(provider: Provider) -> list[SourceData]:
    provider.refresh_and_wait()
    return provider.get_source_data() or []
