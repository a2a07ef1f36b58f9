"""`KeyedVectors` with a vector for every string."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastw2v.io import archive
from fastw2v.io.mapping import check_mapping
from fastw2v.vectors.edits import require_unlocked
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.subwords.ngrams import NgramTable
from fastw2v.vectors.table import Key, Vector, convert_keys, is_key

# Below this many keys, `get_index` scans a large file's keys, which is faster than indexing them.
_MIN_INDEXED_KEY_COUNT = 8


class FastTextKeyedVectors(KeyedVectors):
    """Word vectors that also compose a vector for any other string, from its character n-grams.

    `key in vectors` is true for every string, unless `bucket` is 0. `key in vectors.key_to_index`
    tests for the vocabulary. An unseen word without n-grams has the zero vector.

    Args:
        vector_size: The number of dimensions.
        min_n: The minimum length of an n-gram, in characters.
        max_n: The maximum length of an n-gram.
        bucket: The number of buckets that n-grams are hashed to.
        count: As for `KeyedVectors`, as is `dtype`.

    Attributes:
        vectors_vocab: Each word's own row, of shape (len(self), vector_size).
        ngrams: The rows of the buckets that are in use.
        vectors_vocab_lockf: Like `vectors_lockf`, for `vectors_vocab` alone.
        vectors_ngrams_lockf: Like `vectors_lockf`, with a factor for each bucket or one for all.
    """

    _KIND = "FastTextKeyedVectors"
    _SCHEMA_ATTRIBUTES = KeyedVectors._SCHEMA_ATTRIBUTES | {
        *("vectors_vocab", "ngrams", "vectors_vocab_lockf", "vectors_ngrams_lockf")
    }

    compatible_hash = True  # gensim's name for hashing as fastText does.

    def __init__(
        self,
        vector_size: int,
        min_n: int = 3,
        max_n: int = 6,
        bucket: int = 0,
        count: int = 0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(vector_size, count, dtype)
        self.vectors_vocab: NDArray[Any] = np.zeros((count, self.vector_size), np.float32)
        self.ngrams = NgramTable.create_empty(self.vector_size, min_n, max_n, bucket)
        self.vectors_vocab_lockf = np.ones(1, np.float32)
        self.vectors_ngrams_lockf = np.ones(1, np.float32)

    def set_components(
        self,
        keys: list[Any],
        counts: NDArray[np.int64],
        word_rows: NDArray[Any],
        ngrams: NgramTable,
    ) -> None:
        """Replaces the keys, `vectors_vocab` and `ngrams`, without copying or validation."""
        self.set_arrays(keys, word_rows, {"count": counts})
        self.vectors_vocab = word_rows
        self.ngrams = ngrams
        del self.vectors

    def _compose_vocabulary(self) -> NDArray[Any]:
        """The mean of each word's own row and its n-grams' rows. A lookup does not need it."""
        return self._compose_words(self.index_to_key, slice(None))

    vectors: NDArray[Any] = cached_property(_compose_vocabulary)  # type: ignore[assignment]

    @property
    def infers_unseen_words(self) -> bool:
        """Whether a string that is not a key has a vector."""
        return self.bucket > 0

    @property
    def min_n(self) -> int:
        """The minimum length of an n-gram."""
        return self.ngrams.min_n

    @property
    def max_n(self) -> int:
        """The maximum length of an n-gram."""
        return self.ngrams.max_n

    @property
    def bucket(self) -> int:
        """The number of buckets."""
        return self.ngrams.bucket_count

    @property
    def vectors_ngrams(self) -> NDArray[np.float32]:
        """Every bucket's row, of shape (bucket, vector_size). Using it allocates the unused ones.

        During training it is a read-only copy.
        """
        dense = self.ngrams.make_dense()
        if self._is_in_training and dense is not self.ngrams:
            dense.rows.setflags(write=False)
        else:
            self.ngrams = dense
        return dense.rows

    @vectors_ngrams.setter
    def vectors_ngrams(self, matrix: ArrayLike) -> None:
        require_unlocked(self)
        rows = np.ascontiguousarray(matrix, np.float32)
        self.ngrams = dataclasses.replace(self.ngrams, rows=rows, buckets=None)

    @property
    def buckets_word(self) -> list[NDArray[np.uint32]]:
        """The buckets of each word's n-grams. It is computed on every access."""
        offsets, buckets = self.ngrams.hash_words(self.index_to_key)
        return np.split(buckets, offsets[1:])[:-1]

    def recalc_char_ngram_buckets(self) -> None:
        """Does nothing, since `buckets_word` is never cached."""

    def adjust_vectors(self) -> None:
        """Recomputes `vectors`, after an edit of `vectors_vocab` or `vectors_ngrams`."""
        self.solve_word_rows()
        self.vectors = self._compose_vocabulary()

    def solve_word_rows(self, rows: NDArray[np.intp] | None = None) -> None:
        """Sets rows of `vectors_vocab` so that their words compose to their `vectors`.

        The default is the rows of the keys that were added without one.
        """
        old_rows = self.vectors_vocab
        rows = np.arange(len(old_rows), len(self)) if rows is None else rows
        if old_rows.shape != (len(self), self.vector_size) or (
            len(rows) and not old_rows.flags.writeable
        ):
            self.vectors_vocab = np.zeros((len(self), self.vector_size), np.float32)
            if old_rows.size:
                self.vectors_vocab[: len(old_rows)] = old_rows[: len(self)]
        if len(rows):
            sums, counts = self.ngrams.sum_rows([self.index_to_key[row] for row in rows.tolist()])
            if not self.bucket:
                sums = np.zeros_like(counts)
            self.vectors_vocab[rows] = (counts + 1) * self.vectors[rows] - sums

    def absorb_vector_edits(self) -> None:
        """Solves the own row of each word whose `vectors` row is no longer its rows' mean."""
        self.solve_word_rows()
        if "vectors" in vars(self):
            is_equal = np.isclose(self.vectors, self._compose_vocabulary(), atol=1e-6)
            self.solve_word_rows(np.flatnonzero(~is_equal.all(axis=1)))

    def _compose_words(self, words: Sequence[Any], rows: Any) -> NDArray[np.float32]:
        check_mapping(self.vectors_vocab)
        if not self.bucket:
            return np.array(self.vectors_vocab[rows], np.float32)
        vectors, counts = self.ngrams.sum_rows(words)
        vectors += self.vectors_vocab[rows]
        vectors /= counts + 1
        return vectors

    def __contains__(self, key: object) -> bool:
        return (self.infers_unseen_words and isinstance(key, str)) or super().__contains__(key)

    def has_index_for(self, key: Key) -> bool:
        """Returns whether `key` is in the vocabulary."""
        return super().__contains__(key)

    def get_vector(self, word: Key, norm: bool = False) -> Vector:
        """Returns a read-only copy of any word's vector, scaled to unit length if `norm`."""
        if isinstance(word, str) and self.get_index(word, -1) < 0 and self.infers_unseen_words:
            vector = self.ngrams.average_rows([word])[0]
        elif "vectors" in vars(self):
            return super().get_vector(word, norm)
        else:
            vector = self[[word]][0]
        vector = normalize_rows(vector) if norm else vector
        vector.setflags(write=False)
        return vector

    word_vec = get_vector  # type: ignore[assignment]

    def __getitem__(self, key_or_keys: Key | Iterable[Key]) -> Vector:
        """Returns one word's vector, or a matrix of shape (len(words), vector_size)."""
        if is_key(key_or_keys):
            return self.get_vector(key_or_keys)
        words = convert_keys("keys", key_or_keys)
        rows = self._find_rows(words)
        known_rows = rows[rows >= 0]
        if "vectors" in vars(self):
            check_mapping(self.vectors)
            known = np.asarray(self.vectors[known_rows])
        else:
            known_words = [self.index_to_key[row] for row in known_rows.tolist()]
            known = self._compose_words(known_words, known_rows)
        if len(known) == len(words):
            return known
        unseen = self.ngrams.average_rows(list(itertools.compress(words, (rows < 0).tolist())))
        if not len(known):
            return unseen
        vectors = np.empty((len(words), self.vector_size), np.float32)
        vectors[rows >= 0] = known
        vectors[rows < 0] = unseen
        return vectors

    def _find_rows(self, words: list[Key]) -> NDArray[np.intp]:
        """Returns each word's row, or -1 if it is composed from n-grams alone."""
        is_inferred = self.infers_unseen_words
        if is_inferred and len(words) >= _MIN_INDEXED_KEY_COUNT and set(map(type, words)) == {str}:
            return np.fromiter(map(self.key_to_index.get, words, itertools.repeat(-1)), np.intp)
        defaults = (-1 if is_inferred and isinstance(word, str) else None for word in words)
        return np.fromiter(map(self.get_index, words, defaults), np.intp)

    def get_sentence_vector(self, sentence: Sequence[Key]) -> Vector:
        """Returns the mean of the words' vectors, each scaled to unit length."""
        return self.get_mean_vector(sentence)

    def vectors_for_all(  # type: ignore[override]
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> KeyedVectors:
        """Returns a plain table of `keys`, which has unseen words only if `allow_inference`."""
        return self._select_keys(keys, allow_inference, copy_vecattrs, KeyedVectors)

    def select_first_keys(self, count: int) -> Self:
        """Returns a new table of the first `count` keys, which shares these rows and n-grams."""
        self.solve_word_rows()
        subset = type(self)(0)
        attributes = {name: column[:count] for name, column in self.expandos.items()}
        word_rows = self.vectors_vocab[:count]
        subset.set_arrays(self.index_to_key[:count], word_rows, attributes)
        subset.vectors_vocab = word_rows
        subset.ngrams = dataclasses.replace(self.ngrams)
        subset.text_settings = self.text_settings
        if "vectors" in vars(self):  # They may have been edited since they were composed.
            subset.vectors = self.vectors[:count]
        else:
            del subset.vectors
        return subset

    def sort_by_descending_frequency(self) -> None:
        """Reorders the keys, with their vectors, attributes and locks, by the attribute "count"."""
        super().sort_by_descending_frequency()
        self.solve_word_rows(np.arange(len(self)))

    def export_arrays(self) -> archive.Contents:
        """Returns the stored arrays, for a model that embeds them in its own file."""
        return {**super().export_arrays(), **self._export_subwords()}

    def _export_arrays(self) -> archive.Contents:
        return {**super()._export_arrays(), **self._export_subwords()}

    def _export_subwords(self) -> archive.Contents:
        self.solve_word_rows()
        return {
            "vectors_vocab": self.vectors_vocab,
            "vocab_locks": np.array(self.vectors_vocab_lockf, np.float32, ndmin=1),
            "ngram_locks": np.array(self.vectors_ngrams_lockf, np.float32, ndmin=1),
            **self.ngrams.export_arrays(),
        }

    def import_arrays(self, arrays: archive.Arrays) -> None:
        """Inverts `export_arrays`. Raises KeyError or ValueError if the arrays are inconsistent."""
        super().import_arrays(arrays)
        self.vectors_vocab = arrays["vectors_vocab"]
        self.vectors_vocab_lockf = np.array(arrays["vocab_locks"], np.float32)
        self.vectors_ngrams_lockf = np.array(arrays["ngram_locks"], np.float32)
        self.ngrams = NgramTable.from_arrays(arrays)
        if self.vectors_vocab.shape != self.vectors.shape:
            raise ValueError(
                f"vectors_vocab has shape {self.vectors_vocab.shape}; expected {self.vectors.shape}"
            )
