"""The sorted IDs of each class, with a substring search over IDs and names.

A search with few or no results cannot stop at a full page, so it would have to test the text of every entity. The
index avoids that by splitting the sorted IDs into blocks, and rejecting a whole block with one substring test:

1. Every token of the search words must occur in the block's distinct tokens. IDs repeat most of their tokens, so this
   string is much shorter than the block's text.
2. Every word must occur in the block's text, which joins the texts of its entities.
3. Only in the remaining blocks is each entity's own text tested.

The index is immutable. An update rebuilds only the blocks in which an ID or a Name changed, and shares the others.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from glueman.model.classes import GlueClass
from glueman.model.entity import Entity
from glueman.snapshot.difference import IdsByClass
from glueman.snapshot.snapshot import Snapshot

type SearchIndexes = Mapping[GlueClass, SearchIndex]
"""By concrete class."""

_MAX_BLOCK_SIZE = 128
_SAMPLE_SIZE = 100
_TEXT_SEPARATOR = "\0"
"""The model rejects this character in every value."""
_TOKEN_SEPARATORS = (_TEXT_SEPARATOR, ":", "/", ".")


def get_search_text(entity: Entity) -> str:
    return " ".join((entity.id, *entity.values.get("Name", ()))).casefold()


def contains_words(text: str, words: Sequence[str]) -> bool:
    # This runs for each entity, and `map` runs no Python code for each word.
    return all(map(text.__contains__, words))


class _Block(NamedTuple):
    ids: tuple[str, ...]
    text: str
    """The search texts of `ids`, joined by `_TEXT_SEPARATOR`."""
    tokens: str
    """The distinct tokens of `text`, joined by spaces."""

    def iter_items(self) -> Iterator[tuple[str, str]]:
        """Return an iterator over the pairs of an ID and its search text."""
        return zip(self.ids, self.text.split(_TEXT_SEPARATOR))


class SearchIndex:
    """The IDs and search texts of one concrete class."""

    def __init__(self, blocks: Sequence[_Block] = ()) -> None:
        self._blocks = blocks
        self.size = sum(len(block.ids) for block in blocks)

    def iter_ids(self, words: Sequence[str] = ()) -> Iterator[str]:
        """Return, in order, the IDs whose search text contains all of `words`, which must be case-folded."""
        if not words:
            return chain.from_iterable(block.ids for block in self._blocks)
        blocks = self._blocks
        for token in _split_tokens(" ".join(words)):
            blocks = [block for block in blocks if token in block.tokens]
        # Testing the longest word inline rejects most texts without a function call.
        longest_word = max(words, key=len)
        return (
            entity_id
            for block in blocks
            if contains_words(block.text, words)
            for entity_id, text in block.iter_items()
            if longest_word in text and contains_words(text, words)
        )

    def iter_ids_reversed(self) -> Iterator[str]:
        return chain.from_iterable(reversed(block.ids) for block in reversed(self._blocks))

    def sample_ids(self) -> list[str]:
        """Return one ID from each of fewer than 2 * `_SAMPLE_SIZE` evenly spaced blocks."""
        step = max(1, len(self._blocks) // _SAMPLE_SIZE)
        return [block.ids[index % len(block.ids)] for index, block in enumerate(self._blocks[::step])]

    def apply_changes(self, texts_by_id: Mapping[str, str | None]) -> SearchIndex:
        """Return an index with the new search texts in `texts_by_id`, in which None removes an ID."""
        blocks = list(self._blocks) or [_Block((), "", "")]
        boundary_ids = [block.ids[0] for block in blocks[1:]]
        changes_by_block: dict[int, dict[str, str | None]] = defaultdict(dict)
        for entity_id, text in texts_by_id.items():
            changes_by_block[bisect_right(boundary_ids, entity_id)][entity_id] = text
        # A block may be split or removed, which shifts the later ones, so the last is replaced first.
        for index in sorted(changes_by_block, reverse=True):
            block_texts = dict(blocks[index].iter_items()) | changes_by_block[index]
            blocks[index : index + 1] = _build_blocks(block_texts)
        return SearchIndex(blocks)


def update_search_indexes(
    indexes: SearchIndexes, before: Snapshot, after: Snapshot, affected_ids: IdsByClass
) -> SearchIndexes:
    """Return the indexes of `after`, given the `indexes` of `before`."""
    changes_by_class: dict[GlueClass, dict[str, str | None]] = defaultdict(dict)
    for top, ids in affected_ids.items():
        old_entities = before.published[top]
        new_entities = after.published[top]
        for entity_id in ids:
            old = old_entities.get(entity_id)
            new = new_entities.get(entity_id)
            if old and new and old.cls is new.cls and old.values.get("Name") == new.values.get("Name"):
                continue
            if old:
                changes_by_class[old.cls][entity_id] = None
            if new:
                changes_by_class[new.cls][entity_id] = get_search_text(new)

    new_indexes = dict(indexes)
    for cls, changes in changes_by_class.items():
        new_indexes[cls] = indexes.get(cls, SearchIndex()).apply_changes(changes)
    return new_indexes


def _build_blocks(texts_by_id: Mapping[str, str | None]) -> Iterator[_Block]:
    ids = sorted(entity_id for entity_id, text in texts_by_id.items() if text)
    # The blocks are of equal size. Otherwise each addition to a full block would leave a block of one ID.
    block_count = math.ceil(len(ids) / _MAX_BLOCK_SIZE)
    for index in range(block_count):
        start = index * len(ids) // block_count
        end = (index + 1) * len(ids) // block_count
        block_ids = tuple(ids[start:end])
        text = _TEXT_SEPARATOR.join(filter(None, map(texts_by_id.get, block_ids)))
        yield _Block(block_ids, text, " ".join(_split_tokens(text)))


def _split_tokens(text: str) -> set[str]:
    for separator in _TOKEN_SEPARATORS:
        text = text.replace(separator, " ")
    return set(text.split())
