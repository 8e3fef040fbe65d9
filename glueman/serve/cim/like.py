"""LIKE patterns. Clients supply them, so they are matched in a single pass that never backtracks."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, override

from glueman.model.classes import Field
from glueman.snapshot.filters import Equals, Filter, Like, Predicate, make_values_getter
from glueman.snapshot.snapshot import Snapshot

MAX_PATTERN_CHARACTERS = 1000


class Atom(NamedTuple):
    """A character class that matches one character, or any number of characters if `is_repeated` is true."""

    ranges: tuple[tuple[str, str], ...]
    """The first and last character of each range, inclusive."""
    is_negated: bool = False
    is_repeated: bool = False

    def matches(self, character: str) -> bool:
        return any(low <= character <= high for low, high in self.ranges) != self.is_negated

    @property
    def literal(self) -> str | None:
        """The character, if this atom matches exactly one occurrence of one character."""
        if self.is_negated or self.is_repeated or len(self.ranges) != 1:
            return None
        low, high = self.ranges[0]
        return low if low == high else None


_ANY_CHARACTER = Atom((), is_negated=True)
_ANY_STRING = Atom((), is_negated=True, is_repeated=True)


def _create_literal_atom(character: str) -> Atom:
    return Atom(((character, character),))


def parse_wql_pattern(pattern: str) -> list[Atom]:
    """Parse `pattern`, which may contain % and _, and the sets [abc], [a-c] and [^a-c]. Raise ValueError."""
    atoms = []
    for caret, set_members, character in re.findall(r"(?s)\[(\^?)([^\]]+)\]|(.)", pattern):
        if set_members:
            ranges = tuple((low, high or low) for low, high in re.findall(r"(?s)(.)(?:-(.))?", set_members))
            atoms.append(Atom(ranges, is_negated=bool(caret)))
        elif character == "[":
            raise ValueError("unterminated [ in the pattern; write [[] for a literal [")
        elif character == "%":
            atoms.append(_ANY_STRING)
        elif character == "_":
            atoms.append(_ANY_CHARACTER)
        else:
            atoms.append(_create_literal_atom(character))
    return atoms


def parse_cql_pattern(pattern: str) -> list[Atom]:
    """Parse `pattern`, which may contain . and *, backslash escapes, and also SQL's %. Raise ValueError."""
    atoms: list[Atom] = []
    for escaped_character, character in re.findall(r"(?s)\\(.)|(.)", pattern):
        if character == "\\" or (character == "*" and not atoms):
            raise ValueError(
                "invalid pattern: * repeats the preceding character, and \\ escapes the next; .* matches any text"
            )
        if character == "*":
            atoms[-1] = atoms[-1]._replace(is_repeated=True)
        elif character == "%":
            atoms.append(_ANY_STRING)
        elif character == ".":
            atoms.append(_ANY_CHARACTER)
        else:
            atoms.append(_create_literal_atom(escaped_character or character))
    return atoms


def build_like_filter(field: Field, atoms: list[Atom]) -> Filter:
    """Build a filter that matches `field` against `atoms`. Use `Equals` or `Like`, which are faster, if possible."""
    substrings = [""]
    for atom in atoms:
        if atom == _ANY_STRING:
            substrings.append("")
        elif atom.literal is not None:
            substrings[-1] += atom.literal
        else:
            return MatchesPattern(field, tuple(atoms))
    if len(substrings) == 1:
        return Equals(field, substrings[0])
    return Like(field, tuple(substrings))


@dataclass(frozen=True)
class MatchesPattern(Filter):
    """Matches a value of `field` against `atoms` by simulating an NFA whose state set is the bits of an integer.

    Bit n of the state is set while atom n may follow the text read so far. The bit after the last atom accepts.
    """

    field: Field
    atoms: tuple[Atom, ...]

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_values = make_values_getter(snapshot, self.field)
        atoms = self.atoms
        repeated_mask = sum(1 << index for index, atom in enumerate(atoms) if atom.is_repeated)

        @cache
        def get_character_mask(character: str) -> int:
            return sum(1 << index for index, atom in enumerate(atoms) if atom.matches(character))

        def add_empty_matches(state: int) -> int:
            # The carry of the addition propagates through each run of repeated atoms, any of which may match nothing.
            return state | (((state & repeated_mask) + repeated_mask) ^ repeated_mask)

        def matches_text(text: str) -> bool:
            state = add_empty_matches(1)
            for character in text:
                matched = state & get_character_mask(character)
                if not matched:
                    return False
                # A repeated atom remains active after a match. Any other atom activates its successor.
                state = add_empty_matches(((matched & ~repeated_mask) << 1) | (matched & repeated_mask))
            return bool(state >> len(atoms))

        return lambda entity: any(map(matches_text, get_values(entity)))
