"""Replaces or drops the words of a corpus, with one lookup for each distinct word."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable
from fastw2v._runtime.keys import Key
from fastw2v.text.sources.encoding import EncodedBlock, intern_words


class MappedWords:
    """The replacement words by id, in order of first appearance.

    Args:
        get_replacements: Returns the new word for each of some source ids, or None to drop it.
    """

    def __init__(self, get_replacements: Callable[[NDArray[np.int64]], list[Any]]) -> None:
        self._get_replacements = get_replacements
        self._table = WordTable()
        self._id_map = np.zeros(0, np.int32)  # Source id -> new id, or -1.
        self._mapped_count = 0
        self._counts = np.zeros(0, np.int64)

    def take(self, ids: NDArray[np.int64], /) -> list[Key]:
        return self._table.take(ids)

    def finish(self) -> NDArray[np.int64]:
        """Releases the source words, and returns the count of each new id."""
        del self._get_replacements, self._id_map
        return self._counts[: len(self._table.finish())].copy()

    def encode(self, blocks: Iterable[EncodedBlock]) -> Iterator[EncodedBlock]:
        """Yields the mapped blocks. Source ids must be in order of first appearance."""
        for source_ids, ends in blocks:
            self._extend_id_map(int(source_ids.max(initial=-1)) + 1)
            ids = self._id_map.take(source_ids)
            if ids.min(initial=0) < 0:
                kept_indices = np.flatnonzero(ids >= 0)
                ids = ids[kept_indices]
                ends = kept_indices.searchsorted(ends)
            np.add.at(self._counts, ids, 1)
            yield EncodedBlock(ids, ends)

    def _extend_id_map(self, id_count: int) -> None:
        if id_count <= self._mapped_count:
            return
        if id_count > len(self._id_map):
            self._id_map = np.concatenate([self._id_map, np.full(id_count, -1, np.int32)])
            self._counts = np.concatenate([self._counts, np.zeros(id_count, np.int64)])
        source_ids = np.arange(self._mapped_count, id_count)
        words = self._get_replacements(source_ids)
        if None in words:
            source_ids = source_ids[[word is not None for word in words]]
            words = [word for word in words if word is not None]
        self._id_map[source_ids] = intern_words(words, self._table)
        self._mapped_count = id_count
