"""Keeps fastText's word and n-gram rows aligned with `wv`."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree
from fastw2v._native.subwords import add_listed_rows
from fastw2v._native.word2vec import InputRows
from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.threads import run_tasks
from fastw2v.io import archive
from fastw2v.models.binding import validate_locks
from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.parameters.arrays import Floats, allocate_aligned
from fastw2v.parameters.subword_rows import SubwordRows, compute_row_checksums, list_subword_rows
from fastw2v.parameters.variant_configs import FastTextConfig
from fastw2v.parameters.word2vec_weights import InputMap
from fastw2v.text.vocabulary import Rows, Vocabulary
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors
from fastw2v.vectors.subwords.ngrams import NgramTable

_BLOCK_WORDS = 4096


def build_facebook_tree(counts: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Returns the links of fastText's Huffman tree, which on a tie takes a node before a leaf.

    Scaled like this, a subtree of k leaves weighs k - 1 less than a leaf of the same count.
    """
    counts = counts.clip(1)
    scale = min(len(counts) + 1, 2**61 // max(1, int(counts.sum(dtype=float))))
    return HuffmanTree(counts * scale - 1 if scale > 1 else counts).links


class SubwordBinding(Word2VecBinding):
    """The input matrix is `wv.vectors_vocab` followed by the n-gram rows.

    `wv.vectors` is recomputed from them after each epoch. If the user edits a word's vector or its
    key, the word's own row absorbs the difference.

    Attributes:
        rows: Each word's rows of the input matrix, after `prepare_weights`.
    """

    wv: FastTextKeyedVectors
    _config: FastTextConfig
    _keys: list[Key]  # As of the last `_record_vectors`, as is `_checksums`.

    def __init__(self, config: FastTextConfig, wv: FastTextKeyedVectors) -> None:
        super().__init__(config, wv)
        self._views: tuple[Floats, Floats] | None = None
        self.rows: SubwordRows | None = None
        self._record_vectors()

    def initialize(self, vocabulary: Vocabulary) -> None:
        config = self._config
        self.wv.ngrams = NgramTable.create_empty(
            config.vector_size, config.min_n, config.max_n, config.bucket
        )
        self._keys = []
        super().initialize(vocabulary)
        self._select_tree(build_facebook_tree)

    def extend(self, vocabulary: Vocabulary) -> None:
        """A new word starts at the vector that it had as an unseen word."""
        old_count = len(self.vocabulary)
        new_words = vocabulary.keys[old_count:]
        sums, counts = self.wv.ngrams.sum_rows(new_words)
        super().extend(vocabulary)
        self.wv.vectors[old_count:] += sums / counts.clip(1)
        self.prepare_weights()

    def replace_ngrams(self, ngrams: NgramTable) -> None:
        """Takes a copy of another model's n-gram rows. Each word keeps its vector."""
        self.wv.ngrams = dataclasses.replace(ngrams)
        self._keys = []
        self.prepare_weights()

    def _record_vectors(self) -> None:
        self._keys = list(self.wv.index_to_key)
        self._checksums = compute_row_checksums(self.wv.vectors)

    def apply_edits(self) -> None:
        super().apply_edits()
        self._apply_vector_edits()

    def _apply_vector_edits(self) -> None:
        wv = self.wv
        is_edited = np.ones(len(wv), bool)
        count = min(len(wv), len(self._keys))
        is_edited[:count] = compute_row_checksums(wv.vectors[:count]) != self._checksums[:count]
        if wv.index_to_key != self._keys:
            self.rows = None
            pairs = zip(wv.index_to_key, self._keys, strict=False)
            is_edited[:count] |= np.array([key != old_key for key, old_key in pairs], bool)
        elif not is_edited.any():
            return
        wv.solve_word_rows(np.flatnonzero(is_edited))
        self._record_vectors()

    def _link_inputs(self, locks: Floats | None) -> Floats | None:
        wv = self.wv
        config = self._config
        if not isinstance(wv, FastTextKeyedVectors):
            raise TypeError(f"wv must be a FastTextKeyedVectors, got {wv!r:.60}; use start_from")
        settings = config.min_n, config.max_n, config.bucket
        if settings != (expected := (wv.min_n, wv.max_n, wv.bucket)):
            raise ValueError(
                f"(min_n, max_n, bucket) is {settings}, but the n-grams were built with "
                f"{expected}; call build_vocab to start again"
            )
        self._apply_vector_edits()
        if wv.vectors_vocab.shape != wv.vectors.shape:
            raise ValueError(
                f"wv.vectors_vocab has shape {wv.vectors_vocab.shape}; expected {wv.vectors.shape}"
            )
        if not wv.vectors.flags.writeable or wv.vectors.dtype != np.float32:
            wv.vectors = np.array(wv.vectors, np.float32)
        # The user can edit the rows of a dense table, and lock any bucket.
        is_editable = wv.ngrams.buckets is None or np.size(wv.vectors_ngrams_lockf) > 1
        if (
            self.rows is None
            or not self._are_views_current()
            or (is_editable and self.rows.copies.size)
        ):
            ngrams = wv.ngrams.allocate_rows(wv.index_to_key)
            self.rows = list_subword_rows(ngrams, None if is_editable else wv.ngrams.rows)
        if not self._are_views_current():
            self._allocate_inputs()
        self._is_frozen = np.zeros(len(wv), bool) if locks is None else locks == 0
        self.weights.update_vectors = self._update_vectors
        return self._combine_locks(locks, self.rows.input_rows)

    def _are_views_current(self) -> bool:
        """The arrays may instead be mapped, or be the user's backups."""
        views = self._views
        return (
            views is not None
            and views[0] is self.wv.vectors_vocab
            and views[1] is self.wv.ngrams.rows
            and views[0].base is self.weights.inputs.base
        )

    def _allocate_inputs(self) -> None:
        wv = self.wv
        row_count = len(wv) + len(wv.ngrams.rows)
        require_memory(
            4 * row_count * wv.vector_size,
            f"a model of {row_count:,} words and n-grams by {wv.vector_size:,} dimensions",
            "lower the vector size or bucket=",
        )
        inputs = allocate_aligned(row_count, wv.vector_size, is_zeroed=False)
        np.concatenate([wv.vectors_vocab, wv.ngrams.rows], out=inputs)
        self.weights.inputs = inputs
        self._views = inputs[: len(wv)], inputs[len(wv) :]
        wv.vectors_vocab, wv.ngrams.rows = self._views

    def _combine_locks(self, word_locks: Floats | None, input_rows: InputRows) -> Floats | None:
        """A word's factor applies to each of its rows. A shared row takes the lowest."""
        wv = self.wv
        own_locks = validate_locks(wv.vectors_vocab_lockf, len(wv), "vectors_vocab_lockf")
        bucket_locks = validate_locks(wv.vectors_ngrams_lockf, wv.bucket, "vectors_ngrams_lockf")
        if word_locks is None and own_locks is None and bucket_locks is None:
            return None
        locks = np.ones(len(self.weights.inputs), np.float32)
        if word_locks is not None:
            locks[input_rows.rows] = np.inf
            np.minimum.at(locks, input_rows.rows, word_locks.repeat(np.diff(input_rows.offsets)))
        if own_locks is not None:
            locks[: len(wv)] *= own_locks
        if bucket_locks is not None:
            buckets = wv.ngrams.buckets
            locks[len(wv) :] *= bucket_locks if buckets is None else bucket_locks[buckets]
        return locks

    def create_input_map(self, rows: Rows) -> InputMap:
        assert self.rows is not None
        return InputMap(rows, self.rows.input_rows)

    def _update_vectors(self) -> None:
        """Recomputes `wv.vectors` in place. A frozen word's keeps its bits."""
        assert self.rows is not None
        self.rows.update_copies(self.weights.inputs[len(self.wv) :])
        input_rows = self.rows.input_rows
        vectors = self.wv.vectors

        def update_block(_thread_index: int, start: int) -> None:
            block = slice(start, start + _BLOCK_WORDS)
            offsets = input_rows.offsets[start : start + _BLOCK_WORDS + 1]
            means = np.zeros(vectors[block].shape, np.float32)
            add_listed_rows(self.weights.inputs, offsets, input_rows.rows, means)
            means /= np.diff(offsets).astype(np.float32)[:, None]
            means[~np.isfinite(means)] = 0  # After divergence.
            np.copyto(vectors[block], means, where=~self._is_frozen[block, None])

        starts = range(0, len(vectors), _BLOCK_WORDS)
        run_tasks(update_block, starts, min(len(starts), self._config.workers))
        self._checksums = compute_row_checksums(vectors)

    def import_arrays(self, arrays: archive.Arrays) -> None:
        super().import_arrays(arrays)
        self.rows = None
        self._record_vectors()
