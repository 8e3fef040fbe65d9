"""The matching rules that an extensible match can name (RFC 4511, section 4.5.1.7.7)."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from glueman.ldap.dn import PARSED_DNS
from glueman.ldap.matching_rules import MATCHING_RULES, MatchingRule
from glueman.serve.ldap.entries import Entry, make_values_getter
from glueman.serve.ldap.indexes import get_matching_rule
from glueman.snapshot.snapshot import Snapshot

_EXACT = MATCHING_RULES["exact"]
_TEXT = MATCHING_RULES["text"]
_IA5 = MATCHING_RULES["ia5"]
_INTEGER = MATCHING_RULES["integer"]
_BOOLEAN = MATCHING_RULES["boolean"]
_TIME = MATCHING_RULES["time"]
_DN = MATCHING_RULES["dn"]


class ExtensibleRule(NamedTuple):
    name: str
    oid: str
    value_rule: MatchingRule
    """Normalizes both the attribute value and the assertion value."""
    attribute_rules: tuple[MatchingRule, ...]
    """The rule applies to the attributes whose own matching rule is one of these."""
    compare: Callable[[Any, Any], bool]
    """Takes the attribute value and the assertion value."""


def _has_all_bits(value: int, mask: int) -> bool:
    return value & mask == mask


def _has_any_bit(value: int, mask: int) -> bool:
    return value & mask != 0


_RULES = (
    ExtensibleRule("caseExactMatch", "2.5.13.5", _EXACT, (_EXACT, _TEXT, _IA5), operator.eq),
    ExtensibleRule("caseIgnoreMatch", "2.5.13.2", _TEXT, (_EXACT, _TEXT, _IA5), operator.eq),
    ExtensibleRule("caseExactOrderingMatch", "2.5.13.6", _EXACT, (_EXACT, _TEXT), operator.lt),
    ExtensibleRule("caseIgnoreOrderingMatch", "2.5.13.3", _TEXT, (_EXACT, _TEXT), operator.lt),
    ExtensibleRule("caseExactIA5Match", "1.3.6.1.4.1.1466.109.114.1", _EXACT, (_IA5,), operator.eq),
    ExtensibleRule("caseIgnoreIA5Match", "1.3.6.1.4.1.1466.109.114.2", _IA5, (_IA5,), operator.eq),
    ExtensibleRule("integerMatch", "2.5.13.14", _INTEGER, (_INTEGER,), operator.eq),
    ExtensibleRule("integerOrderingMatch", "2.5.13.15", _INTEGER, (_INTEGER,), operator.lt),
    ExtensibleRule("integerBitAndMatch", "1.2.840.113556.1.4.803", _INTEGER, (_INTEGER,), _has_all_bits),
    ExtensibleRule("integerBitOrMatch", "1.2.840.113556.1.4.804", _INTEGER, (_INTEGER,), _has_any_bit),
    ExtensibleRule("booleanMatch", "2.5.13.13", _BOOLEAN, (_BOOLEAN,), operator.eq),
    ExtensibleRule("generalizedTimeMatch", "2.5.13.27", _TIME, (_TIME,), operator.eq),
    ExtensibleRule("generalizedTimeOrderingMatch", "2.5.13.28", _TIME, (_TIME,), operator.lt),
    ExtensibleRule("distinguishedNameMatch", "2.5.13.1", _DN, (_DN,), operator.eq),
)
EXTENSIBLE_RULES = frozendict({identifier: rule for rule in _RULES for identifier in (rule.name.lower(), rule.oid)})
"""By name in lower case, and by OID."""


def build_rule_predicate(
    snapshot: Snapshot, rule: ExtensibleRule, attribute: str | None, assertion_value: object, includes_dn: bool
) -> Callable[[Entry], bool]:
    """Return a predicate that compares an entry's values of `attribute` with the normalized `assertion_value`.

    Without `attribute`, it compares every attribute that `rule` applies to. With `includes_dn`, it also compares the
    RDNs of the entry's DN. Raise ValueError if `rule` does not apply to `attribute`.
    """
    if attribute and get_matching_rule(attribute) not in rule.attribute_rules:
        raise ValueError(f"{rule.name} does not apply to {attribute}")
    get_values = make_values_getter(snapshot, attribute) if attribute else None
    normalize = rule.value_rule.normalize

    def matches_value(name: str, value: str) -> bool:
        if attribute:
            is_applicable = name.lower() == attribute.lower()
        else:
            is_applicable = get_matching_rule(name) in rule.attribute_rules
        try:
            return is_applicable and rule.compare(normalize(value), assertion_value)
        except ValueError:
            return False

    def matches_entry(entry: Entry) -> bool:
        if attribute and get_values:
            pairs = [(attribute, value) for value in get_values(entry)]
        else:
            pairs = entry.list_user_attributes(snapshot)
        dn = entry.node.dn if includes_dn else ""
        while dn:
            parsed_dn = PARSED_DNS[dn]
            pairs.append((parsed_dn.attribute, parsed_dn.value))
            dn = parsed_dn.parent_dn
        return any(matches_value(name, value) for name, value in pairs)

    return matches_entry
