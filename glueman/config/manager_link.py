"""Resolve the option `manager_from` of the builtin `modules` against the other configured providers.

The ID of a ComputingManager depends on the options of its provider and on the CE that the provider detects. So
`modules` runs that provider to read the ID, and needs the same options and environment variables to get the same one.
"""

from collections.abc import Sequence
from dataclasses import replace

from glueman.model.errors import GluemanError, quote_excerpt
from glueman.sources.command.config import BuiltinConfig, format_options
from glueman.sources.config import ProviderConfig

_UNSHARED_OPTIONS = ("record", "jobs")
"""These do not affect the ID. A second run must not overwrite the recording, and need not print each job."""


def link_managers(providers: Sequence[ProviderConfig]) -> tuple[ProviderConfig, ...]:
    """Return `providers`, where each one with `manager_from` has the settings of the provider that it names."""
    return tuple(_link_manager(provider, providers) for provider in providers)


def _link_manager(provider: ProviderConfig, providers: Sequence[ProviderConfig]) -> ProviderConfig:
    if not isinstance(provider, BuiltinConfig) or provider.builtin != "modules":
        return provider
    if "manager_from" not in provider.options:
        return provider
    target = _find_target(provider, providers)
    if target is None:
        return provider

    options = {**provider.options, "manager_from": target.builtin}
    shared_options = {key: value for key, value in target.options.items() if key not in _UNSHARED_OPTIONS}
    if shared_options:
        options["manager_arguments"] = list(format_options(shared_options))
    return replace(
        provider,
        options=options,
        env={**provider.env, **target.env},
        pass_env=list(dict.fromkeys([*provider.pass_env, *target.pass_env])),
    )


def _find_target(provider: BuiltinConfig, providers: Sequence[ProviderConfig]) -> BuiltinConfig | None:
    """Return the builtin provider whose name is `manager_from`, or else the one that runs the builtin of that name."""
    name = provider.options["manager_from"]
    builtins = [other for other in providers if isinstance(other, BuiltinConfig) and other.builtin != "modules"]
    targets = [other for other in builtins if other.name == name]
    targets = targets or [other for other in builtins if other.builtin == name]
    if len(targets) > 1:
        names = ", ".join(target.name for target in targets)
        message = f"several providers run the builtin {quote_excerpt(name)}; expected one of their names: {names}"
        raise GluemanError(f"providers.{provider.name}: options.manager_from: {message}")
    return targets[0] if targets else None
