"""Parse search filters (RFC 4511, section 4.5.1.7) into set operations on the indexes of a directory.

A filter has three truth values, but whether an assertion is Undefined does not depend on the entry. The parser
therefore replaces an Undefined assertion by false or, under an odd number of negations, by true. What remains is
Boolean logic.
"""

import operator
import re
import unicodedata
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

from glueman.formats.ldif.schema import get_attribute_types, get_object_classes
from glueman.ldap import ber, messages
from glueman.ldap.dn import PARSED_DNS
from glueman.ldap.matching_rules import MATCHING_RULES, MatchingRule
from glueman.ldap.messages import ResultCode, ResultError, decode_fields, decode_list
from glueman.model.limits import MAX_FILTER_TERMS, MAX_NESTING_DEPTH
from glueman.serve.ldap.directory import Directory
from glueman.serve.ldap.entries import OBJECT_CLASS, TOP
from glueman.serve.ldap.extensible_rules import EXTENSIBLE_RULES, build_rule_predicate
from glueman.serve.ldap.indexes import EntrySet, Index, get_matching_rule
from glueman.serve.ldap.terms import MATCH_ALL, MATCH_NONE, AndTerm, NotTerm, OrTerm, PredicateTerm, SetTerm, Term
from glueman.snapshot.filters import check_deadline, matches_substrings

# The tags of Filter.
_AND = 0xA0
_OR = 0xA1
_NOT = 0xA2
_EQUALITY = 0xA3
_SUBSTRINGS = 0xA4
_GREATER_OR_EQUAL = 0xA5
_LESS_OR_EQUAL = 0xA6
_PRESENT = 0x87
_APPROXIMATE = 0xA8
_EXTENSIBLE = 0xA9
_BOOLEAN_TAGS = (_AND, _OR, _NOT)
_COMPARISON_TAGS = (_EQUALITY, _SUBSTRINGS, _GREATER_OR_EQUAL, _LESS_OR_EQUAL, _APPROXIMATE)

# The tags in SubstringFilter.
_INITIAL = 0x80
_FINAL = 0x82

# The tags in MatchingRuleAssertion.
_MATCHING_RULE = 0x81
_ATTRIBUTE_TYPE = 0x82
_MATCH_VALUE = 0x83
_DN_ATTRIBUTES = 0x84

_MAX_INLINE_SCAN_SIZE = 10_000
"""The number of values or entries that one assertion may scan on the event loop."""


class WouldBlockError(Exception):
    """A search needs too much work for the event loop, and must be repeated in a worker thread."""


class FilterParser:
    """Parses one filter for `directory`, and looks its assertions up in the indexes.

    With `is_on_event_loop`, the methods raise WouldBlockError instead of doing a long scan, traversing the tree or
    building an index.
    """

    def __init__(self, directory: Directory, deadline: float, is_on_event_loop: bool) -> None:
        self._directory = directory
        self._deadline = deadline
        self._is_on_event_loop = is_on_event_loop
        self._remaining_terms = MAX_FILTER_TERMS

    def parse_filter(self, tag: int, content: bytes | memoryview, is_negated: bool = False, depth: int = 0) -> Term:
        """Return the term for one Filter element. `is_negated` is true under an odd number of negations."""
        if tag not in _BOOLEAN_TAGS:
            try:
                return self._parse_assertion(tag, bytes(content))
            except ValueError, KeyError:
                return MATCH_ALL if is_negated else MATCH_NONE

        if depth >= MAX_NESTING_DEPTH:
            message = f"the filter is nested too deeply; expected {MAX_NESTING_DEPTH} levels at most"
            raise ResultError(ResultCode.PROTOCOL_ERROR, message)
        view = memoryview(content)  # Otherwise each level would hold a copy of the request.
        if tag == _NOT:
            operand_tag, operand = messages.decode_single_element(view)
            self._remaining_terms -= 1
            return NotTerm(self.parse_filter(operand_tag, operand, not is_negated, depth + 1), self._deadline)

        operands = ber.decode_elements(view, self._remaining_terms)
        self._remaining_terms -= len(operands)
        terms = []
        for operand_tag, operand in operands:
            check_deadline(self._deadline)
            terms.append(self.parse_filter(operand_tag, operand, is_negated, depth + 1))
        if len(terms) == 1:
            return terms[0]
        if tag == _OR:
            return OrTerm(terms, self._deadline)
        return AndTerm(terms) if terms else MATCH_ALL

    def get_index(self, description: bytes) -> Index:
        """Return the index of the attribute `description`. Raise KeyError if no schema and no entry has it."""
        name = description.decode()
        index = self._directory.indexes.get(name)
        if index:
            return index
        attribute_type = get_attribute_types().get(name.lower())
        name = attribute_type.names[0] if attribute_type else name.lower()
        if name not in self._directory.indexes:
            self._require_worker_thread()
        index = self._directory.get_index(name)
        if not index.by_value and not attribute_type:
            raise KeyError(name)
        return index

    def find_equal(self, index: Index, text: str) -> EntrySet:
        """Return the entries of `index` that have the value `text`.

        Raise ValueError if `text` has invalid syntax, and KeyError if it is an unknown object class.
        """
        if index.name != OBJECT_CLASS:
            return index.by_value.get(get_matching_rule(index.name).normalize(text), ())
        object_class = get_object_classes().get(text.lower())
        name = (object_class.names[0] if object_class else text).lower()
        if name == TOP:
            self._require_worker_thread()
            return self._directory.all_entries
        return index.by_value.get(name, ()) if object_class else index.by_value[name]

    def _require_worker_thread(self) -> None:
        if self._is_on_event_loop:
            raise WouldBlockError

    def _parse_assertion(self, tag: int, content: bytes) -> Term:
        """Return the term for a leaf of the filter. Raise ValueError or KeyError if the assertion is Undefined."""
        if tag == _PRESENT:
            if content.lower() in (b"objectclass", b"2.5.4.0"):
                return MATCH_ALL
            return SetTerm(self.get_index(content).entries)
        if tag == _EXTENSIBLE:
            return self._parse_extensible_match(dict(decode_list(content)))
        if tag not in _COMPARISON_TAGS:
            raise ValueError(f"unknown filter tag {tag:#04x}")

        (_, description), (_, value) = decode_fields(content, 2)
        index = self.get_index(description)
        rule = get_matching_rule(index.name)
        # An approximate match is equality that ignores case.
        if tag == _EQUALITY or (tag == _APPROXIMATE and rule is not MATCHING_RULES["exact"]):
            return SetTerm(self.find_equal(index, value.decode()))

        if len(index.by_value) > _MAX_INLINE_SCAN_SIZE:
            self._require_worker_thread()
        entry_sets = list(map(index.by_value.__getitem__, _scan_values(index, rule, tag, value)))
        if sum(map(len, entry_sets)) > _MAX_INLINE_SCAN_SIZE:
            self._require_worker_thread()
        return SetTerm(dict.fromkeys(chain.from_iterable(entry_sets)))

    def _parse_extensible_match(self, contents_by_tag: dict[int, bytes]) -> Term:
        self._require_worker_thread()
        rule_name = contents_by_tag.get(_MATCHING_RULE)
        description = contents_by_tag.get(_ATTRIBUTE_TYPE, b"")
        text = contents_by_tag[_MATCH_VALUE].decode()
        includes_dn = any(contents_by_tag.get(_DN_ATTRIBUTES, b""))

        if rule_name:
            rule = EXTENSIBLE_RULES[rule_name.decode().lower()]
            assertion_value = rule.value_rule.normalize(text)
            attribute = self.get_index(description).name if description else None
            predicate = build_rule_predicate(self._directory.snapshot, rule, attribute, assertion_value, includes_dn)
            return PredicateTerm(predicate, self._deadline)

        index = self.get_index(description)
        entries = self.find_equal(index, text)
        if not includes_dn or index.name == OBJECT_CLASS:
            return SetTerm(entries)
        # An entry has the value of its RDN, so the DNs that contain the value are in subtrees of `entries`.
        normalize = get_matching_rule(index.name).normalize
        terms: list[Term] = [SetTerm(entries)]
        for entry in entries:
            parsed_dn = PARSED_DNS[entry.node.dn]
            if parsed_dn.attribute.lower() == index.name.lower() and normalize(parsed_dn.value) == normalize(text):
                terms.append(SetTerm(self._directory.get_subtree(entry.key)))
        return OrTerm(terms, self._deadline)


def _scan_values(index: Index, rule: MatchingRule, tag: int, assertion: bytes) -> Iterable[Any]:
    """Return the values of `index` that match an approximate, substring or ordering `assertion`.

    Raise ValueError if `assertion` has invalid syntax, or `rule` does not support that kind of assertion.
    """
    if tag == _APPROXIMATE:
        lower_text = MATCHING_RULES["text"].normalize(assertion.decode())
        return (value for value in index.by_value if value.lower() == lower_text)
    if tag == _SUBSTRINGS:
        if not rule.has_substrings:
            raise ValueError(f"{index.name} has no substring matching rule")
        substrings = _parse_substrings(rule, decode_list(assertion))
        candidates = index.iter_substring_candidates(max(substrings, key=len))
        return filter(partial(matches_substrings, substrings), candidates)
    if not rule.has_ordering:
        raise ValueError(f"{index.name} has no ordering matching rule")
    # The operators are reversed, because `partial` binds the assertion value as the left operand.
    compare = operator.le if tag == _GREATER_OR_EQUAL else operator.ge
    return filter(partial(compare, rule.normalize(assertion.decode())), index.by_value)


def _parse_substrings(rule: MatchingRule, elements: list[tuple[int, bytes]]) -> tuple[str, ...]:
    """Return the normalized initial, middle and final substrings. An absent initial or final one is empty."""
    tags = [tag for tag, _ in elements]
    if not tags or _INITIAL in tags[1:] or _FINAL in tags[:-1]:
        raise ber.DecodeError("the substrings of a filter are missing or out of order")

    substrings = [] if tags[0] == _INITIAL else [""]
    for tag, content in elements:
        text = content.decode()
        rule.normalize(text)  # Only to check the syntax.
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
        # A space is significant wherever it can be inside a value.
        text = re.sub(" +", " ", text)
        if tag == _INITIAL:
            text = text.lstrip(" ")
        elif tag == _FINAL:
            text = text.rstrip(" ")
        if rule is not MATCHING_RULES["exact"]:
            text = text.lower()
        substrings.append(text or " ")
    if tags[-1] != _FINAL:
        substrings.append("")
    return tuple(substrings)
