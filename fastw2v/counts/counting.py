"""Divides a corpus into sections, whose co-occurrences are counted one at a time."""

import functools
import itertools
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.counts import Rows, Section
from fastw2v._runtime.validation import validate_boolean, validate_choice, validate_integer
from fastw2v.counts.summing import MemoryBudget, RowsFactory
from fastw2v.io.mapping import check_mapping, evict_pages
from fastw2v.text.corpus import Corpus

Weighting = Literal["distance", "flat", "document"]

MAX_WINDOW = 1_000_000
_MAX_SECTION_TOKENS = 2**27


class Window(NamedTuple):
    """The definition of a co-occurrence."""

    size: int
    symmetric: bool
    weighting: Weighting

    @classmethod
    def create(cls, size: int, symmetric: bool, weighting: Weighting) -> Self:
        validate_choice("weighting", weighting, get_args(Weighting))
        if weighting == "document" and not symmetric:
            raise ValueError("weighting='document' ignores word order; pass symmetric=True")
        size = validate_integer("window", size, 1, MAX_WINDOW)
        size = MAX_WINDOW if weighting == "document" else size
        return cls(size, bool(validate_boolean("symmetric", symmetric)), weighting)

    def compute_weights(self) -> NDArray[np.float32] | None:
        """Returns the weight of each distance from 1, or None for whole documents.

        Float64 sums of these float32 values are exact, and so independent of their order.
        """
        if self.weighting == "document":
            return None
        distances = np.arange(1, self.size + 1, dtype=np.float32)
        return np.reciprocal(distances) if self.weighting == "distance" else np.ones_like(distances)


def split_corpus(
    corpus: Corpus, rows: NDArray[np.int32], word_count: int, window: Window, budget: MemoryBudget
) -> list[RowsFactory]:
    """Returns sections that each fit the budget. `rows` maps token ids to words, or to -1."""
    token_count = corpus.total_words
    weights = window.compute_weights()

    def create_section(start: int, stop: int) -> Rows:
        check_mapping(corpus.ids)
        section = Section(
            corpus.ids, corpus.offsets, rows, word_count, start, stop, weights, window.symmetric
        )
        evict_pages(corpus.ids)
        evict_pages(corpus.offsets)
        return section

    # A token's id, word, position and multiplicity, and a document's offset and boundary marker.
    byte_count = token_count * (16 if weights is None else 12) + 12 * len(corpus)
    section_count = max(-(-byte_count // budget.input), -(-token_count // _MAX_SECTION_TOKENS))
    section_length = -(-token_count // max(1, section_count))
    edges = np.minimum(np.arange(section_count + 1) * section_length, token_count)
    if weights is None:
        edges = corpus.offsets[np.searchsorted(corpus.offsets, edges)]
    ranges = itertools.pairwise(sorted(set(edges.tolist())))
    return [functools.partial(create_section, start, stop) for start, stop in ranges]
