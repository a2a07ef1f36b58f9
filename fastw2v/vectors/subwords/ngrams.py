"""The vectors of hashed character n-grams."""

import codecs
import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.subwords import add_listed_rows, bracket_words, hash_ngrams
from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import run_tasks
from fastw2v._runtime.validation import validate_integer
from fastw2v.io import archive
from fastw2v.io.mapping import check_mapping

MAX_BUCKETS = 10**8
MAX_NGRAM_LENGTH = 100

_BLOCK_WORDS = 4096

# CSR: word i has the entries in [offsets[i], offsets[i + 1]).
type Ragged[Scalar: np.generic] = tuple[NDArray[np.int64], NDArray[Scalar]]


def ft_ngram_hashes(word: str, minn: int, maxn: int, num_buckets: int) -> list[int]:
    """Returns the bucket of each of a word's character n-grams, as fastText computes them."""
    bucket_count = validate_integer("num_buckets", num_buckets, 1)
    buckets: list[int] = hash_ngrams([f"<{word}>".encode()], minn, maxn, bucket_count)[1].tolist()
    return buckets


@dataclasses.dataclass(eq=False)
class NgramTable:
    """Holds a row for each bucket in use. Any other bucket's vector is zero.

    Attributes:
        rows: (row_count, vector_size) float32. If mapped, it may be unaligned.
        buckets: The bucket of each row, or None if row b is bucket b.
        encoding: N-grams are hashed as bytes in this encoding.
        spellings: The bytes of the words that a fastText file has in no valid encoding.
    """

    min_n: int
    max_n: int
    bucket_count: int
    rows: NDArray[np.float32]
    buckets: NDArray[np.int32] | None
    encoding: str = "utf-8"
    spellings: dict[Any, bytes] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.min_n = validate_integer("min_n", self.min_n, 0, MAX_NGRAM_LENGTH)
        self.max_n = validate_integer("max_n", self.max_n, 0, MAX_NGRAM_LENGTH)
        self.bucket_count = validate_integer("bucket", self.bucket_count, 0, MAX_BUCKETS)
        self.encoding = codecs.lookup(self.encoding).name
        row_count = self.bucket_count if self.buckets is None else len(self.buckets)
        if self.rows.ndim != 2 or len(self.rows) != row_count:
            raise ValueError(
                f"the n-gram matrix has shape {self.rows.shape}; expected {row_count} rows"
            )

    @classmethod
    def create_empty(cls, vector_size: int, min_n: int, max_n: int, bucket_count: int) -> Self:
        rows = np.zeros((0, vector_size), np.float32)
        return cls(min_n, max_n, bucket_count, rows, np.zeros(0, np.int32))

    @cached_property
    def _row_numbers(self) -> NDArray[np.int32]:
        """For each bucket, 1 + its row, or 0. Pages of unused buckets are never allocated."""
        assert self.buckets is not None
        numbers = np.zeros(self.bucket_count, np.int32)
        numbers[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return numbers

    def encode_word(self, word: Key) -> bytes:
        return self.spellings.get(word) or str(word).encode(self.encoding, "backslashreplace")

    def hash_words(self, words: Sequence[Key]) -> Ragged[np.uint32]:
        """Returns the buckets of each word's n-grams."""
        encoded = bracket_words(list(words), self.encoding, self.spellings)
        max_n = self.max_n if self.bucket_count else 0
        return hash_ngrams(encoded, self.min_n, max_n, max(1, self.bucket_count))

    def find_rows(self, words: Sequence[Key]) -> Ragged[np.int32]:
        """Returns the row of each of each word's n-grams, or -1 if its bucket is unused."""
        offsets, buckets = self.hash_words(words)
        if self.buckets is None:
            return offsets, buckets.view(np.int32)
        return offsets, self._row_numbers.take(buckets) - 1

    def allocate_rows(self, words: Sequence[Key]) -> Ragged[np.int32]:
        """Like `find_rows`, after appending a zero row for each of their unused buckets.

        Rows follow the order of first use, so a word's own n-grams are adjacent in memory.
        """
        offsets, buckets = self.hash_words(words)
        if self.buckets is None:
            return offsets, buckets.view(np.int32)
        numbers = self._row_numbers
        unused = buckets[numbers.take(buckets) == 0].view(np.int32)
        if len(unused):
            positions = np.arange(len(unused), dtype=np.int32)
            numbers[unused[::-1]] = positions[::-1]  # The last assignment, of the first use, stays.
            self.buckets = np.append(self.buckets, unused[numbers.take(unused) == positions])
            del self._row_numbers
            rows = np.zeros((len(self.buckets), self.rows.shape[1]), np.float32)
            rows[: len(self.rows)] = self.rows
            self.rows = rows
        return offsets, self._row_numbers.take(buckets) - 1

    def sum_rows(
        self, words: Sequence[Key], is_averaged: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Returns each word's sum or mean of n-gram vectors, and their number as a column."""
        check_mapping(self.rows)
        sums = np.zeros((len(words), self.rows.shape[1]), np.float32)
        counts = np.empty((len(words), 1), np.float32)

        def sum_block(_thread_index: int, start: int) -> None:
            block = slice(start, start + _BLOCK_WORDS)
            offsets, rows = self.find_rows(words[block])
            add_listed_rows(self.rows, offsets, rows, sums[block])
            counts[block, 0] = offsets[1:] - offsets[:-1]
            if is_averaged:  # While the block is in this thread's cache.
                sums[block] /= np.maximum(counts[block], 1)

        if len(words) <= _BLOCK_WORDS:  # Counting the cores would cost more than one lookup.
            sum_block(0, 0)
        else:
            run_tasks(sum_block, range(0, len(words), _BLOCK_WORDS), get_usable_core_count())
        return sums, counts

    def average_rows(self, words: Sequence[Key]) -> NDArray[np.float32]:
        """Returns each word's mean n-gram vector, which is zero if it has no n-gram."""
        return self.sum_rows(words, is_averaged=True)[0]

    def iterate_dense_blocks(self, block_length: int = 2**13) -> Iterator[NDArray[np.float32]]:
        """Yields the vectors of all buckets in order, a block at a time."""
        if self.buckets is None:
            yield from archive.iterate_blocks(self.rows)
            return
        for start in range(0, self.bucket_count, block_length):
            numbers = self._row_numbers[start : start + block_length]
            block = np.zeros((len(numbers), self.rows.shape[1]), np.float32)
            block[numbers > 0] = self.rows[numbers[numbers > 0] - 1]
            yield block

    def make_dense(self) -> Self:
        """Returns a table with a row for every bucket: this one, if it is such a table."""
        if self.buckets is None:
            return self
        rows = np.zeros((self.bucket_count, self.rows.shape[1]), np.float32)
        rows[self.buckets] = self.rows
        return dataclasses.replace(self, rows=rows, buckets=None)

    def export_arrays(self) -> archive.Contents:
        """A dense table is stored without its zero rows."""
        settings = {
            "min_n": self.min_n,
            "max_n": self.max_n,
            "bucket": self.bucket_count,
            "encoding": self.encoding,
            "spellings": {word: data.hex() for word, data in self.spellings.items()},
        }
        rows: Any = self.rows
        buckets = self.buckets
        if buckets is None:
            is_used = [block.any(axis=1) for block in archive.iterate_blocks(rows)]
            buckets = np.flatnonzero(np.concatenate([[], *is_used])).astype(np.int32)
            blocks = map(np.compress, is_used, archive.iterate_blocks(rows), [0] * len(is_used))
            rows = archive.ChunkedArray(rows.dtype, (len(buckets), rows.shape[1]), blocks)
        return {
            "ngram_settings": archive.encode_json(settings),
            "ngram_buckets": buckets,
            "ngram_vectors": rows,
        }

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> Self:
        settings = archive.decode_json(arrays["ngram_settings"])
        buckets = np.asarray(arrays["ngram_buckets"], np.int32)
        if not 0 <= buckets.min(initial=0) <= buckets.max(initial=0) < max(1, settings["bucket"]):
            raise ValueError(f"ngram_buckets must be in [0, {settings['bucket']})")
        return cls(
            settings["min_n"],
            settings["max_n"],
            settings["bucket"],
            arrays["ngram_vectors"].astype(np.float32, copy=False),
            buckets,
            settings["encoding"],
            {word: bytes.fromhex(text) for word, text in settings["spellings"].items()},
        )
