"""LDAP matching rules (RFC 4517), as OpenLDAP applies them."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from glueman.ldap.dn import PARSED_DNS, normalize_dn, normalize_exact

_SYNTAX_OID_PREFIX = "1.3.6.1.4.1.1466.115.121.1"
_GENERALIZED_TIME = re.compile(r"([0-9]{8})((?:[0-9]{2}){1,3})(?:[.,]([0-9]+))?(Z|[+-](?:[0-9]{2}){1,2})")
_LAST_UNIT_SECONDS = frozendict({len("HH"): 3600, len("HHMM"): 60, len("HHMMSS"): 1})


class MatchingRule(NamedTuple):
    definition: str
    """The EQUALITY, ORDERING, SUBSTR and SYNTAX clauses of an attribute type description."""
    normalize: Callable[[str], Any]
    """Returns the value to compare. Raises ValueError if the text violates the syntax."""
    has_substrings: bool = False
    has_ordering: bool = False


def _normalize_case_exact(text: str) -> str:
    if not text:
        raise ValueError("expected a non-empty string")
    return normalize_exact(text) or " "


def _normalize_case_ignore(text: str) -> str:
    return _normalize_case_exact(text).lower()


def _normalize_ia5(text: str) -> str:
    if not text.isascii():
        raise ValueError("expected only ASCII characters")
    return _normalize_case_ignore(text) if text else ""


def _parse_integer(text: str) -> int:
    if not re.fullmatch("-?[1-9][0-9]{0,999}|0", text):
        raise ValueError("expected an integer")
    return int(text)


def _check_boolean(text: str) -> str:
    if text not in ("TRUE", "FALSE"):
        raise ValueError("expected TRUE or FALSE")
    return text


def _parse_generalized_time(text: str) -> datetime:
    match = _GENERALIZED_TIME.fullmatch(text)
    if not match:
        raise ValueError("expected a time such as 20270131080000Z")
    date, time, fraction, zone = match.groups()
    if time[4:] == "60":  # datetime has no leap seconds.
        time = f"{time[:4]}59"
        fraction = "999999"
    timestamp = datetime.fromisoformat(f"{date}T{time}{zone}")
    if not fraction:
        return timestamp
    # The fraction applies to the last unit, which may be the hour or the minute.
    return timestamp + timedelta(seconds=float(f".{fraction[:6]}") * _LAST_UNIT_SECONDS[len(time)])


def _normalize_dn_value(text: str) -> str:
    return normalize_dn(PARSED_DNS[text].dn)


def _create_rule(
    name: str, syntax_arc: int, normalize: Callable[[str], Any], has_substrings: bool = False, has_order: bool = False
) -> MatchingRule:
    """Return the family of rules `name`, such as caseExact, for the syntax whose OID ends in `syntax_arc`."""
    clauses = [f"EQUALITY {name}Match"]
    if has_order:
        clauses.append(f"ORDERING {name}OrderingMatch")
    if has_substrings:
        clauses.append(f"SUBSTR {name}SubstringsMatch")
    clauses.append(f"SYNTAX {_SYNTAX_OID_PREFIX}.{syntax_arc}")
    return MatchingRule(" ".join(clauses), normalize, has_substrings, has_order)


MATCHING_RULES = frozendict(
    {
        "exact": _create_rule("caseExact", 15, _normalize_case_exact, has_substrings=True),
        "text": _create_rule("caseIgnore", 15, _normalize_case_ignore, has_substrings=True),
        "ia5": _create_rule("caseIgnoreIA5", 26, _normalize_ia5, has_substrings=True),
        "integer": _create_rule("integer", 27, _parse_integer, has_order=True),
        "boolean": _create_rule("boolean", 7, _check_boolean),
        "time": _create_rule("generalizedTime", 24, _parse_generalized_time, has_order=True),
        "dn": _create_rule("distinguishedName", 12, _normalize_dn_value),
        "class": _create_rule("objectIdentifier", 38, str.lower),
    }
)
"""By the names that realizations/ldap/other-names.toml uses."""
