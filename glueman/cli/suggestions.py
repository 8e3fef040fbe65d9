"""Tab completion for the values of options and arguments. Completion runs no provider and contacts no server."""

import os
from collections.abc import Callable, Iterable

import click

from glueman.formats.registry import find_format, list_format_names
from glueman.model.classes import CLASSES, ENTITY, ENTITY_CLASSES, GlueClass, find_class
from glueman.model.errors import GluemanError
from glueman.model.findings import get_finding_codes
lazy from glueman.checks.egi.explanations import EGI_CODES
lazy from glueman.config import Config, load_config
lazy from glueman.snapshot.paths import parse_path

type Completer = Callable[[click.Context, click.Parameter, str], list[str]]
"""A `shell_complete` callback of click."""
type _CandidateLister = Callable[[click.Context, str], Iterable[str]]
"""Takes the prefix that the user has typed. May return duplicates, and candidates that lack the prefix."""


def make_choice_completer(list_choices: Callable[[], Iterable[str]]) -> Completer:
    """Return a completer whose candidates do not depend on the rest of the command line."""
    return _make_completer(lambda _context, _prefix: list_choices())


def _make_completer(list_candidates: _CandidateLister) -> Completer:
    def complete_value(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
        try:
            candidates = dict.fromkeys(list_candidates(context, prefix))
        except GluemanError:
            return []
        return [candidate for candidate in candidates if _has_prefix(candidate, prefix)]

    return complete_value


def _make_list_completer(list_candidates: _CandidateLister) -> Completer:
    """Return a completer for the last item of a comma-separated list. An item may start with "-", as in --sort."""

    def list_last_item_candidates(context: click.Context, prefix: str) -> list[str]:
        item_prefix = prefix.rpartition(",")[2].removeprefix("-")
        preceding_text = prefix.removesuffix(item_prefix)
        return [preceding_text + candidate for candidate in list_candidates(context, item_prefix)]

    return _make_completer(list_last_item_candidates)


def _has_prefix(candidate: str, prefix: str) -> bool:
    return candidate.lower().startswith(prefix.lower())


def _list_field_names(cls: GlueClass) -> list[str]:
    return [*concrete_class.fields for concrete_class in cls.concrete_classes]


def _list_paths(context: click.Context, prefix: str) -> list[str]:
    """Return the attribute paths that start with `prefix`. A link step ends with a dot, as in "MappingPolicy.".

    If the only match is a link step, return the paths that continue through that link.
    """
    cls = find_class(context.params.get("class_name") or "") or ENTITY
    completed_steps = prefix[: prefix.rfind(".") + 1]
    if completed_steps:
        steps = parse_path(cls, f"{completed_steps}ID").steps
        if steps:
            cls = steps[-1].target

    link_names = [*concrete_class.links for concrete_class in cls.concrete_classes]
    link_steps = [f"{name.removesuffix('ID')}." for name in link_names]
    candidates = [completed_steps + name for name in dict.fromkeys(_list_field_names(cls) + link_steps)]
    matches = [candidate for candidate in candidates if _has_prefix(candidate, prefix)]
    if len(matches) == 1 and matches[0].endswith("."):
        return _list_paths(context, matches[0])
    return matches


def _list_conditions(context: click.Context, prefix: str) -> list[str]:
    matches = _list_paths(context, prefix)
    if len(matches) == 1:
        # A shell appends a space to a unique candidate, which would end the condition. Two candidates prevent that.
        return [f"{matches[0]}=", f"{matches[0]}!="]
    return matches


def _list_finding_codes(_context: click.Context, _prefix: str) -> list[str]:
    return [*get_finding_codes(), *EGI_CODES]


def _list_explainable_names(context: click.Context, prefix: str) -> list[str]:
    if "." in prefix:
        cls = find_class(prefix.partition(".")[0])
        return [f"{cls.name}.{name}" for name in cls.fields] if cls else []
    field_names = _list_field_names(ENTITY) if prefix else []
    return [*CLASSES, *_list_finding_codes(context, prefix), *field_names]


def _list_provider_names(context: click.Context, _prefix: str) -> list[str]:
    return [provider.name for provider in _load_selected_config(context).providers]


def _list_target_names(context: click.Context, _prefix: str) -> list[str]:
    return [target.name for target in _load_selected_config(context).publish]


def _load_selected_config(context: click.Context) -> Config:
    config_path = context.params.get("config_path")
    # The shell has not expanded "~" yet. Path.expanduser would raise an error for an unknown user.
    return load_config(config_path and os.path.expanduser(config_path))  # noqa: PTH111


classes = make_choice_completer(lambda: [cls.name for cls in (ENTITY, *ENTITY_CLASSES)])
formats = make_choice_completer(list_format_names)
readable_formats = make_choice_completer(lambda: [name for name in list_format_names() if find_format(name).read])
attributes = make_choice_completer(lambda: _list_field_names(ENTITY))
paths = _make_list_completer(_list_paths)
conditions = _make_completer(_list_conditions)
finding_codes = _make_list_completer(_list_finding_codes)
explainable_names = _make_completer(_list_explainable_names)
providers = _make_completer(_list_provider_names)
targets = _make_completer(_list_target_names)
