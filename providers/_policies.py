"""Convert VOs and FQANs to policy rules, and print policies."""

from collections.abc import Sequence

from ._ini import print_section
from ._values import format_timestamp


def is_valid_vo(vo: str) -> bool:
    """Return whether `vo` can be the name of a VO or an FQAN."""
    return bool(vo) and vo.count("=") == vo.count("/Role=") + vo.count("/Capability=")


def format_rule(vo: str) -> str:
    return f"fqan:/{vo.lstrip('/')}" if "/" in vo else f"vo:{vo}"


def print_policy(class_name: str, link_name: str, owner_id: str, rules: Sequence[str]) -> None:
    """Print a policy with `rules`, if there are any. `link_name` is its link to the entity `owner_id`."""
    if not rules:
        return
    print_section(
        class_name,
        f"{owner_id}/policy",
        None,
        CreationTime=format_timestamp(),
        Scheme="basic" if all(rule.startswith("vo:") for rule in rules) else "org.glite.standard",
        Rule=list(dict.fromkeys(rules)),
        **{link_name: owner_id},
    )
