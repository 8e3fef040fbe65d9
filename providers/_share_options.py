"""The options of `host` and `storage` for the facts about a share that cannot be measured."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from ._policies import format_rule, is_valid_vo

_RETENTION_POLICIES = ("replica", "output", "custodial")
_EXPIRATION_MODES = ("neverexpire", "releasewhenexpired", "warnwhenexpired")


class ShareSettings(NamedTuple):
    rules: list[str]
    retention_policy: str | None
    expiration_mode: str | None


def add_share_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vos", action="append", default=[], metavar="VO[=SHARE]", help="a VO or FQAN that may use one share, or all"
    )
    for name, attribute, values in (
        ("retention", "RetentionPolicy", _RETENTION_POLICIES),
        ("expiration", "ExpirationMode", _EXPIRATION_MODES),
    ):
        help_text = f"the {attribute} of one share, or of all: {', '.join(values)}"
        parser.add_argument(f"--{name}", action="append", default=[], metavar="[SHARE=]VALUE", help=help_text)


def parse_share_settings(options: argparse.Namespace, share_names: Sequence[str]) -> dict[str, ShareSettings]:
    """Return the settings of each share by name, or raise `ValueError`."""
    rules = _parse_rules(options.vos, share_names)
    retention_policies = _parse_values("retention", options.retention, _RETENTION_POLICIES, share_names)
    expiration_modes = _parse_values("expiration", options.expiration, _EXPIRATION_MODES, share_names)
    return {name: ShareSettings(rules[name], retention_policies[name], expiration_modes[name]) for name in share_names}


def _parse_rules(vo_arguments: Sequence[str], share_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the policy rules of each share by name. Each of `vo_arguments` has the format `VO[=SHARE]`."""
    rules_by_share: dict[str, list[str]] = {name: [] for name in share_names}
    for argument in vo_arguments:
        # An FQAN also contains "=", so the share is matched as a suffix.
        share_name = next((name for name in (*share_names, "*") if argument.endswith(f"={name}")), None)
        vo = argument.removesuffix(f"={share_name}") if share_name else argument
        if not is_valid_vo(vo):
            raise ValueError(
                f"vos: {argument} names no share; expected VO=SHARE, where SHARE is one of {', '.join(share_names)}"
            )
        target_names = [share_name] if share_name in rules_by_share else share_names
        for name in target_names:
            rules_by_share[name].append(format_rule(vo))
    return rules_by_share


def _parse_values(
    option_name: str, arguments: Sequence[str], choices: Sequence[str], share_names: Sequence[str]
) -> dict[str, str | None]:
    """Return the value for each share by name. Each of `arguments` has the format `[SHARE=]VALUE`."""
    values: dict[str, str] = {}
    for argument in arguments:
        share_name, _, value = argument.rpartition("=")
        if value not in choices:
            raise ValueError(f"{option_name}: invalid value {value!r}; expected one of {', '.join(choices)}")
        if share_name not in ("", "*", *share_names):
            raise ValueError(f"{option_name}: unknown share {share_name!r}; expected one of {', '.join(share_names)}")
        if values.setdefault(share_name or "*", value) != value:
            raise ValueError(f"{option_name}: several values for {share_name or '*'}; expected one")
    return {name: values.get(name, values.get("*")) for name in share_names}
