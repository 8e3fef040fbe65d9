"""Generate random searches from the names and values in an LDIF document."""

import random
from typing import NamedTuple

from glueman.formats.ldif.syntax import split_line
from glueman.ldap import ber
from tests.support.ldap import encode_assertion, encode_search, encode_sequence

# The tags of RFC 4511, section 4.5.1.
_AND = 0xA0
_OR = 0xA1
_NOT = 0xA2
_EQUALITY = 0xA3
_SUBSTRINGS = 0xA4
_GREATER_OR_EQUAL = 0xA5
_LESS_OR_EQUAL = 0xA6
_PRESENT = 0x87
_EXTENSIBLE = 0xA9
_INITIAL = 0x80
_ANY = 0x81
_FINAL = 0x82
_MATCHING_RULE = 0x81
_ATTRIBUTE_TYPE = 0x82
_MATCH_VALUE = 0x83
_DN_ATTRIBUTES = 0x84

# In the lists that are sampled, repetition is a weight.
_MUTATIONS = [
    *[str] * 4,
    str.upper,
    str.lower,
    lambda text: f" {text} ",
    lambda text: text.replace(" ", "  "),
    lambda text: text[:-1],
    lambda text: f"0{text}",
]
"""Changes that some matching rules ignore and others do not."""
_ASSERTION_KINDS = ["equality", "equality", "ordering", "present", "substrings", "substrings", "dn", "rule"]
_RULE_NAMES = [
    "caseIgnoreMatch",
    "caseExactMatch",
    "caseExactIA5Match",
    "2.5.13.15",
    "integerBitAndMatch",
    "noSuchRule",
]
_OTHER_ATTRIBUTES = ["noSuchAttribute", "GLUE2EntityName", "GLUE2ComputingShareFreeSlots"]
_SCOPES = [0, 1, 2, 2, 2, 2, 3]


class _Entry(NamedTuple):
    dn: str
    attributes: list[tuple[str, str]]


def _parse_entry(record):
    (_, dn), *attributes = [split_line(line)[:2] for line in record.split("\n")]
    return _Entry(dn, attributes)


class SearchGenerator:
    def __init__(self, ldif, seed):
        self._rng = random.Random(seed)
        self._entries = [_parse_entry(record) for record in ldif.strip().split("\n\n")]
        self._edge_case_entries = [
            entry for entry in self._entries if "ID=urn:glue2:" not in entry.dn and "urn:ogf" not in entry.dn
        ]

    def generate_search(self):
        """Return an encoded SearchRequest whose base and filter derive from one random entry."""
        choice = self._rng.choice
        entry = choice(choice([self._entries, self._edge_case_entries]))
        base = self._generate_base(entry)
        entry_attributes = [name.upper() for name, _ in entry.attributes[:3]]
        attributes = choice([[], ["1.1"], ["1.1"], ["1.1"], ["*", "foo"], entry_attributes])
        search_filter = self._generate_filter(entry, max_depth=3)
        return encode_search(base, search_filter, choice(_SCOPES), attributes, types_only=choice([0] * 9 + [1]))

    def _generate_base(self, entry):
        rdns = entry.dn.split(",")
        ancestor = ",".join(rdns[self._rng.randrange(len(rdns)) :])
        base = self._rng.choice([ancestor] * 15 + [ancestor.lower(), f"GLUE2ShareID=none,{ancestor}"])
        # BDII gets the alias between these two groups from an overlay, which the tests' slapd lacks.
        return "o=glue" if base.endswith(("=resource,o=glue", "=services,o=glue")) else base

    def _generate_filter(self, entry, max_depth):
        tag = self._rng.choice([_AND, _OR, _NOT, None, None]) if max_depth else None
        if not tag:
            return self._generate_assertion(entry)
        operand_count = 1 if tag == _NOT else self._rng.randrange(4)
        operands = [self._generate_filter(entry, max_depth - 1) for _ in range(operand_count)]
        return encode_sequence(*operands, tag=tag)

    def _generate_assertion(self, entry):
        choice = self._rng.choice
        name, value = choice(choice([entry, entry, choice(self._entries)]).attributes)
        name = choice([name] * 20 + [name.lower(), *_OTHER_ATTRIBUTES])
        substrings = self._generate_substrings(value)
        kind = choice(_ASSERTION_KINDS)
        if kind == "substrings" and substrings:
            return encode_sequence(ber.encode_string(name), encode_sequence(*substrings), tag=_SUBSTRINGS)
        if kind == "present":
            return ber.encode_string(name, _PRESENT)
        if kind == "dn":
            name, _, value = choice(entry.dn.split(",")).partition("=")
            return encode_sequence(
                ber.encode_string(name, _ATTRIBUTE_TYPE),
                ber.encode_string(self._mutate_text(value), _MATCH_VALUE),
                ber.encode_integer(1, _DN_ATTRIBUTES),
                tag=_EXTENSIBLE,
            )
        if kind == "rule" and name.lower() != "objectclass":
            return encode_sequence(
                ber.encode_string(choice(_RULE_NAMES), _MATCHING_RULE),
                ber.encode_string(name, _ATTRIBUTE_TYPE),
                ber.encode_string(self._mutate_text(value), _MATCH_VALUE),
                tag=_EXTENSIBLE,
            )
        value = self._mutate_text(value)
        tag = choice((_GREATER_OR_EQUAL, _LESS_OR_EQUAL)) if kind == "ordering" else _EQUALITY
        return encode_assertion(name, value, tag)

    def _generate_substrings(self, value):
        """Return up to three encoded substrings of `value`."""
        offsets = sorted(self._rng.randrange(len(value) + 1) for _ in range(4))
        texts_by_tag = {
            _INITIAL: value[: offsets[0]],
            _ANY: value[offsets[1] : offsets[2]],
            _FINAL: value[offsets[3] :],
        }
        return [
            ber.encode_string(self._mutate_text(text) or "a", tag)
            for tag, text in texts_by_tag.items()
            if text and self._rng.choice((False, True))
        ]

    def _mutate_text(self, text):
        return self._rng.choice(_MUTATIONS)(text)
