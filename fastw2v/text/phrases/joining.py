"""Finds and joins known phrases in a whole corpus, on token ids."""

import itertools
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.phrases import find_spans
from fastw2v._native.spans import SpanTable, find_phrase_candidates
from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v.text.mapping import MappedWords
from fastw2v.text.phrases.table import PhraseTable
from fastw2v.text.sources.encoding import EncodedBlock


class BlockSource(Protocol):
    """The part of `Corpus` that phrase matching reads."""

    @property
    def total_words(self) -> int: ...
    def __iter__(self) -> Iterator[list[Key]]: ...
    def decode_all(self) -> list[Key]: ...
    def iterate_blocks(self) -> Iterator[EncodedBlock]: ...


class PhraseMatcher:
    """The phrases of a table, as spans of one corpus's ids. `phrases` has each span's text."""

    def __init__(self, keys: list[Key], table: PhraseTable) -> None:
        key_to_id = dict(zip(keys, range(len(keys)), strict=True))
        connector_ids = {key_to_id[word] for word in table.connector_words if word in key_to_id}
        self._key_count = len(keys)
        self._shards = np.zeros(len(keys), np.int8)
        self._shards[list(connector_ids)] = -1
        self.phrases: list[str] = []
        spans = []
        for phrase in table.phrasegrams:
            for span in find_spans(phrase, table.delimiter, key_to_id.get, connector_ids):
                self.phrases.append(phrase)
                spans.append(span)
        offsets = np.cumsum([0, *map(len, spans)], dtype=np.int64)
        ids = np.fromiter(itertools.chain.from_iterable(spans), np.int32)
        self._spans = SpanTable()
        self._spans.index_spans(ids, offsets[:-1], offsets[1:], add=True)

    def match_block(
        self, block: EncodedBlock
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]:
        """Returns the start, the stop and the index in `phrases` of each match."""
        starts, stops = find_phrase_candidates(block.ids, block.ends, self._shards, 0)
        indices = self._spans.index_spans(block.ids, starts, stops, add=False)
        matches = np.flatnonzero(indices >= 0)
        matches = matches[_select_leftmost(starts[matches], stops[matches])]
        return starts[matches], stops[matches], indices[matches]

    def join_block(self, block: EncodedBlock) -> EncodedBlock:
        """Replaces each match with the id `len(keys) + its index in phrases`."""
        starts, stops, indices = self.match_block(block)
        ids = block.ids.copy()
        ids[starts] = self._key_count + indices
        # A difference array whose prefix sum is 1 on the tokens to drop.
        differences = np.zeros(len(ids) + 1, np.int8)
        differences[starts + 1] = 1
        differences[stops] = -1
        kept = np.flatnonzero(differences[:-1].cumsum(dtype=np.int8) == 0)
        return EncodedBlock(ids[kept], np.searchsorted(kept, block.ends))


def find_phrases(corpus: BlockSource, table: PhraseTable) -> dict[str, float]:
    """Returns the score of each phrase that joining would create, in order of first match."""
    matcher = PhraseMatcher(corpus.decode_all(), table)
    matches = map_ordered(matcher.match_block, corpus.iterate_blocks(), get_usable_core_count())
    indices = dict.fromkeys(itertools.chain.from_iterable(match[2].tolist() for match in matches))
    phrases = (matcher.phrases[index] for index in indices)
    return {phrase: table.phrasegrams[phrase] for phrase in phrases}


def join_phrases(
    corpus: BlockSource, table: PhraseTable
) -> tuple[MappedWords, Iterator[EncodedBlock]]:
    """Returns the keys and the blocks of the joined corpus."""
    if corpus.total_words < len(table.phrasegrams):  # Indexing every phrase would cost more.
        table = table.select_found(corpus)
    keys = corpus.decode_all()
    matcher = PhraseMatcher(keys, table)
    keys = [*keys, *matcher.phrases]
    new_to_old: list[int] = []
    old_to_new = np.full(len(keys), -1, np.int32)

    def renumber_by_first_appearance(block: EncodedBlock) -> EncodedBlock:
        unseen_ids = block.ids[old_to_new.take(block.ids) < 0]
        unseen_ids, first_indices = np.unique(unseen_ids, return_index=True)
        unseen_ids = unseen_ids[first_indices.argsort()]
        old_to_new[unseen_ids] = len(new_to_old) + np.arange(len(unseen_ids))
        new_to_old.extend(unseen_ids.tolist())
        return EncodedBlock(old_to_new.take(block.ids), block.ends)

    words = MappedWords(lambda ids: [keys[new_to_old[new_id]] for new_id in ids.tolist()])
    blocks = map_ordered(matcher.join_block, corpus.iterate_blocks(), get_usable_core_count())
    return words, words.encode(map(renumber_by_first_appearance, blocks))


def _select_leftmost(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Selects the spans at even positions within each run of overlapping spans."""
    indices = np.arange(len(starts))
    overlaps_previous = np.concatenate([[False], starts[1:] < stops[:-1]])[: len(starts)]
    run_starts = np.maximum.accumulate(indices * ~overlaps_previous)
    return np.asarray((indices - run_starts) % 2 == 0)
