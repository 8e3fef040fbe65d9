"""Check whether the mapping policies of a share and the access policies of an endpoint admit a VO.

A VO or an FQAN is compared as a group path: `/atlas/Role=production` is `["atlas", "role=production"]`. A rule covers
every path that starts with its own. `ALL` has the empty path, so it covers everybody.
"""

import re
from functools import cache

from glueman.formats.facts import parse_vo
from glueman.matching.queues import index_queues
from glueman.matching.requirements import Check, Mismatch, Requirement, make_refusal, make_unjudged, make_unpublished
from glueman.matching.resources import truncate_text
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError, quote_excerpt
from glueman.model.values import is_placeholder
from glueman.snapshot.snapshot import Snapshot

_POLICY = CLASSES["Policy"]
_IS_QUEUE_SHARE = make_refusal("the share is for local jobs; a VO needs a share of its own in this queue")
_DENY_PREFIX = "deny:"
_UNRESTRICTIVE_COMPONENTS = ("", "*", "role=null", "capability=null")


def parse_vo_option(vo: str) -> list[str]:
    """Return the group path of `vo`, which is a VO name or an FQAN. Raise GluemanError if `vo` is neither."""
    group_path = _parse_group_path(vo.strip())
    if not group_path:
        raise GluemanError(f"invalid VO {quote_excerpt(vo)}; expected a name such as atlas, or an FQAN")
    return group_path


def build_vo_requirement(snapshot: Snapshot, vo: str) -> Requirement:
    """Return a requirement that the policies admit `vo`. If a share has no policy, that of its endpoint decides."""
    group_path = parse_vo_option(vo)
    check_policy = _build_policy_check(snapshot, group_path, "MappingPolicy", "ShareID")
    queue_shares = index_queues(snapshot).queue_shares

    def check_share(share: Entity) -> Mismatch | None:
        return _IS_QUEUE_SHARE if share in queue_shares else check_policy(share)

    return Requirement(
        truncate_text(f"VO {vo}"),
        check_share=check_share,
        check_endpoint=_build_policy_check(snapshot, group_path, "AccessPolicy", "EndpointID"),
    )


def _build_policy_check(snapshot: Snapshot, group_path: list[str], class_name: str, link_name: str) -> Check[Entity]:
    """Return a check that the policies whose link `link_name` refers to an entity admit `group_path`."""
    policies = snapshot.published[_POLICY]
    policy_ids_by_entity = snapshot.get_index(_POLICY, link_name)
    ids_with_withheld_policy = {*policy.values.get(link_name, ()) for policy in snapshot.withheld[_POLICY].values()}

    @cache
    def check_rules(rules: tuple[str, ...]) -> Mismatch | None:
        return _evaluate_rules(rules, group_path, class_name)

    def check_entity(entity: Entity) -> Mismatch | None:
        policy_ids = policy_ids_by_entity.get(entity.id, ())
        rules = [*policies[policy_id].values["Rule"] for policy_id in policy_ids if policy_id in policies]
        if not rules and entity.id in ids_with_withheld_policy:
            return make_unjudged(f"the {class_name} is withheld because of an error")
        return check_rules(tuple(rules))

    return check_entity


def _evaluate_rules(rules: tuple[str, ...], group_path: list[str], class_name: str) -> Mismatch | None:
    """Check that `rules` admit `group_path`. A deny rule overrides all others. `class_name` is for messages."""
    known_rules = [rule for rule in dict.fromkeys(rules) if not is_placeholder(rule)]
    if not known_rules:
        return make_unpublished(class_name)

    allow_rules = []
    deny_rules = []
    for rule in known_rules:
        if rule.lower().startswith(_DENY_PREFIX):
            deny_rules.append(rule[len(_DENY_PREFIX) :].strip())
        else:
            allow_rules.append(rule)

    rule_list = truncate_text(", ".join(known_rules))
    if not any(_covers_group(rule, group_path) for rule in deny_rules):
        is_allowed = any(_covers_group(rule, group_path) for rule in allow_rules)
        # An unsupported rule matters only if it could reverse the result.
        opposing_rules = deny_rules if is_allowed else allow_rules
        if any(map(_is_unsupported_rule, opposing_rules)):
            return make_unjudged(f"the {class_name} has rules that are not understood: {rule_list}")
        if is_allowed:
            return None
    return make_refusal(f"the {class_name} has {rule_list}")


def _parse_group_path(rule: str) -> list[str] | None:
    """Return the group path that `rule` names, or None if `rule` does not name a group."""
    name = parse_vo(rule.upper())
    if not name:
        # Older sites publish a VO or an FQAN without a prefix.
        if not re.fullmatch(r"/?[\w.-]+(/\S*)?", rule):
            return None
        name = rule
    return [component for component in name.lower().split("/") if component not in _UNRESTRICTIVE_COMPONENTS]


def _is_unsupported_rule(rule: str) -> bool:
    """Return whether `rule` has an unknown syntax, or a wildcard inside a name."""
    rule_path = _parse_group_path(rule)
    if rule_path is None:
        # A dn: rule is supported: it names one person, so it never applies to a whole VO.
        return not rule.lower().startswith("dn:")
    return any("*" in component for component in rule_path)


def _covers_group(rule: str, group_path: list[str]) -> bool:
    rule_path = _parse_group_path(rule)
    return rule_path is not None and group_path[: len(rule_path)] == rule_path
