"""Detect the LDAP entries that name a job or a person, for the code that reads, edits or publishes entries."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from glueman.formats.ldif.syntax import split_line
from glueman.ldap.dn import PARSED_DNS, get_digest_class, get_rdn_class, normalize_dn
from glueman.ldap.mapping import MAPPING
from glueman.model.classes import TOP_CLASSES

_PRIVATE_CLASSES = frozenset(map(str.lower, MAPPING["private_classes"]))
_PRIVATE_DN_WORDS = (*_PRIVATE_CLASSES, *(top.name.lower() for top in TOP_CLASSES if top.is_private))
_PRIVATE_CLASS_PATTERN = "|".join(map(re.escape, _PRIVATE_CLASSES))
_PRIVATE_RDN_ATTRIBUTE = re.compile(rf"(?:^|[,+])\s*+(?:{_PRIVATE_CLASS_PATTERN})[\w-]++\s*+=", re.IGNORECASE)
_PRIVATE_WORD_IN_DN = re.compile(rf"activity|userdomain|{_PRIVATE_CLASS_PATTERN}", re.IGNORECASE)
_PRIVATE_WORD_IN_LINE = re.compile(rf"userdomain|{_PRIVATE_CLASS_PATTERN}", re.IGNORECASE)
_MAX_SEARCHED_LINES = 20


class PrivateSubtrees:
    """The DNs at or below the entry of a job or a user.

    Such an entry is recognized by its object classes in `classes_by_dn`, or by its RDN even if it is not listed there.
    """

    def __init__(self, classes_by_dn: Iterable[tuple[str, Iterable[str]]]) -> None:
        self._private_dns = {
            normalize_dn(dn)
            for dn, class_names in classes_by_dn
            if any(name.strip().lower() in _PRIVATE_CLASSES for name in class_names)
        }
        self._results_by_dn = {"": False}

    def contains(self, dn: str) -> bool:
        # A substring test comes first, because parsing every DN would add a tenth to the time to read a site.
        may_be_private = self._private_dns or "\\" in dn or any(map(dn.lower().__contains__, _PRIVATE_DN_WORDS))
        if not may_be_private:
            return False
        if dn not in self._results_by_dn:
            self._results_by_dn[dn] = self._is_private_entry(dn) or self.contains(PARSED_DNS[dn].parent_dn)
        return self._results_by_dn[dn]

    def _is_private_entry(self, dn: str) -> bool:
        """Return whether the entry `dn` itself is a job or a user, regardless of its ancestors."""
        parsed_dn = PARSED_DNS[dn]
        top = get_rdn_class(parsed_dn) or get_digest_class(parsed_dn)
        if top and top.is_private:
            return True
        if _PRIVATE_RDN_ATTRIBUTE.search(dn.removesuffix(parsed_dn.parent_dn)):
            return True
        return bool(self._private_dns) and normalize_dn(dn) in self._private_dns


def may_contain_private_data(dn_line: str, lines: Sequence[str]) -> bool:
    """Return whether a finding that quotes the record with `dn_line` and `lines` must be private.

    The record may be malformed, so a suspicious word is enough.
    """
    dn = dn_line
    with suppress(ValueError):
        _, dn, _ = split_line(dn_line)
    if _PRIVATE_WORD_IN_DN.search(dn):
        return True
    return any(map(_PRIVATE_WORD_IN_LINE.search, lines[:_MAX_SEARCHED_LINES]))
