"""Lists the input rows of each word, so that the kernel touches as few as possible."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.word2vec import InputRows
from fastw2v.parameters.arrays import Floats, Indices
from fastw2v.vectors.subwords.ngrams import Ragged

_BLOCK_ROWS = 4096


class SubwordRows(NamedTuple):
    """N-grams of the same set of words get the same deltas, so rows that start equal stay equal.

    Only one row of each such group is trained, which halves the memory traffic.

    Attributes:
        input_rows: Each word's own row and its n-grams' rows, sorted so that repeats are adjacent.
        copies: The n-gram rows that are not trained.
        originals: The trained row that each of `copies` equals.
    """

    input_rows: InputRows
    copies: Indices
    originals: Indices

    def update_copies(self, ngram_vectors: Floats) -> None:
        for start in range(0, len(self.copies), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            ngram_vectors[self.copies[block]] = ngram_vectors[self.originals[block]]


def compute_row_checksums(matrix: NDArray[Any]) -> NDArray[np.uint32]:
    """Returns each row's bits, summed with odd weights, which detects any change of one value."""
    bits = np.ascontiguousarray(matrix, np.float32).view(np.uint32)
    weights = np.arange(bits.shape[1], dtype=np.uint32) * np.uint32(0x9E3779B8) + np.uint32(1)
    checksums: NDArray[np.uint32] = np.einsum("ij,j->i", bits, weights)
    return checksums


def list_subword_rows(ngrams: Ragged[np.int32], ngram_vectors: Floats | None) -> SubwordRows:
    """Numbers the rows of a matrix that has the words' own rows first, and then the n-grams'.

    Args:
        ngrams: The rows of each word's n-grams.
        ngram_vectors: The values of those rows, or None to train every one of them.
    """
    offsets, rows = ngrams
    word_count = len(offsets) - 1
    copies = originals = np.zeros(0, np.intp)
    if ngram_vectors is not None:
        # A sum of random numbers identifies each row's set of words.
        word_hashes = np.random.default_rng(0).integers(2**64, size=word_count, dtype=np.uint64)
        signatures = compute_row_checksums(ngram_vectors).astype(np.uint64)
        np.add.at(signatures, rows, word_hashes.repeat(np.diff(offsets)))
        _, first_rows, groups = np.unique(signatures, return_index=True, return_inverse=True)
        trained_rows = first_rows[groups]
        is_used = np.bincount(rows, minlength=len(trained_rows)) > 0
        copies = np.flatnonzero(is_used & (trained_rows != np.arange(len(trained_rows))))
        originals = trained_rows[copies]
        rows = trained_rows.astype(np.int32).take(rows)
    words = np.arange(word_count, dtype=np.int64)
    pairs = np.repeat(words << 32, np.diff(offsets) + 1)  # The word, and then the row.
    pairs += np.insert(rows + np.int32(word_count), offsets[:-1], words)
    pairs.sort()
    input_rows = InputRows(offsets + np.arange(word_count + 1), pairs.astype(np.int32))
    return SubwordRows(input_rows, copies, originals)
