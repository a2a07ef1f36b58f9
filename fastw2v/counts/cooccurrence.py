"""The co-occurrence matrix, and the function that counts one."""

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.keys import Key, MissingKeyError
from fastw2v._runtime.logger import log_stage
from fastw2v._runtime.validation import validate_integer, validate_optional_integer
from fastw2v.counts import stanford
from fastw2v.counts.conversion import convert_matrix, convert_to_csr, index_rows, validate_rows
from fastw2v.counts.counting import Weighting, Window
from fastw2v.counts.sharding import count_shard, select_shard_vocabulary
from fastw2v.counts.summing import MemoryBudget, merge_tiles, sum_entries
from fastw2v.counts.tiles import Entries, Tiles, TileWriter
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.documents import coerce_corpus, validate_shards
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.sources.reader import Files, Sentences
from fastw2v.text.vocabulary import (
    EMPTY_CORPUS_MESSAGE,
    SelectionRule,
    build_key_index,
    map_ids_to_rows,
    sum_counts_by_row,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class Ratio(NamedTuple):
    """P(word | first), P(word | second), and their quotient."""

    word: Key
    given_first: float
    given_second: float
    ratio: float


def cooccurrence(
    corpus: Corpus | Sentences | Files,
    window: int = 15,
    min_count: int = 5,
    symmetric: bool = True,
    *,
    weighting: Weighting = "distance",
    max_final_vocab: int | None = None,
    vocabulary: Iterable[Key] | None = None,
    memory: int = DEFAULT_MEMORY,
    workers: int | None = None,
    comm: Any = None,
) -> "Cooccurrence":
    """Counts how often words occur near each other. Distances skip dropped words.

    Args:
        corpus: A `Corpus`, or any source that one reads.
        window: The maximum distance between two words.
        min_count: Less frequent words are dropped.
        symmetric: False counts a pair once, with the earlier word as the row.
        weighting: A pair adds 1/distance ("distance") or 1 ("flat"). With "document", every
            two tokens of a document add 1, regardless of `window`.
        max_final_vocab: Keeps at most this many of the most frequent words.
        vocabulary: Counts exactly these words, in this order, regardless of `min_count`. A dict
            may give each word's row, from 0.
        memory: The budget in bytes. Counts that exceed it move to temporary files, with
            identical results.
        workers: The maximum number of threads. The default is every usable core.
        comm: An mpi4py communicator, as for `Word2Vec`. Each rank gets a shard of the rows, for
            `GloVe` with the same `comm`, or for `own_rows`.

    Returns:
        A square matrix. Unless `vocabulary` is given, its words are in descending frequency.
    """
    communicator = Communicator.wrap(comm)
    pair_window = Window.create(window, symmetric, weighting)
    budget = MemoryBudget.create(memory, communicator.resolve_workers(workers))
    rule = SelectionRule(
        validate_integer("min_count", min_count, 0),
        validate_optional_integer("max_final_vocab", max_final_vocab, 1),
    )
    if vocabulary is not None and max_final_vocab is not None:
        raise ValueError("vocabulary fixes the words; omit max_final_vocab=")
    key_to_index = None if vocabulary is None else index_rows(vocabulary, "vocabulary")
    with communicator.guard():
        communicator.require_equal(
            {"window": pair_window, "min_count": min_count, "max_final_vocab": max_final_vocab}
        )
        corpus = coerce_corpus(corpus, PLAIN_TEXT, budget.workers, budget.corpus, communicator)
        corpus = validate_shards(corpus, communicator)
        if key_to_index is None:
            selected, rows = select_shard_vocabulary(corpus, rule, communicator)
            keys = selected.keys
        else:
            keys = list(key_to_index)
            rows = map_ids_to_rows(corpus, key_to_index)
            communicator.require_equal({"vocabulary": keys})
        return count_pairs(corpus, keys, rows, pair_window, budget, communicator)


def count_pairs(
    corpus: Corpus,
    keys: list[Key],
    rows: NDArray[np.int32],
    window: Window,
    budget: MemoryBudget,
    comm: Communicator,
) -> "Cooccurrence":
    """Counts selected words. `rows` maps each token id to its index in `keys`, or to -1."""
    if not comm.all_reduce_sum(corpus.total_words):
        raise ValueError(EMPTY_CORPUS_MESSAGE)
    word_counts = np.sum(comm.all_gather(sum_counts_by_row(corpus, rows, len(keys))), axis=0)
    tiles = count_shard(corpus, rows, len(keys), window, budget, comm)
    counts = Cooccurrence(tiles, keys, budget, word_counts, window, corpus.text_settings, comm.size)
    log_stage("counted {!r}", counts)
    return counts


class Cooccurrence(Storable):
    """A sparse matrix of counts, created by `cooccurrence` or by one of the class methods.

    Attributes:
        index_to_key: The word of each row, and in a square matrix of each column.
        word_counts: The int64 frequency of each word, or None if unknown.
        window: The size, symmetry and weighting of the window, or None if unknown.
        text_settings: Those of the corpus.
    """

    _KIND = "Cooccurrence"
    _SCHEMA_ATTRIBUTES = frozenset(
        {"tiles", "index_to_key", "key_to_index", "word_counts", "window", "text_settings"}
        | {"_budget", "_shard_count"}
    )

    def __init__(
        self,
        tiles: Tiles,
        keys: list[Key],
        budget: MemoryBudget,
        word_counts: NDArray[np.int64] | None = None,
        window: Window | None = None,
        text_settings: TextSettings = PLAIN_TEXT,
        shard_count: int = 1,
    ) -> None:
        self.tiles = tiles
        self.index_to_key = list(keys)
        self.word_counts = None if word_counts is None else np.array(word_counts)
        self.window = window
        self.text_settings = text_settings
        self._budget = budget
        self._shard_count = shard_count

    @functools.cached_property
    def key_to_index(self) -> dict[Key, int]:
        """The row of each word."""
        return dict(zip(self.index_to_key, range(self.shape[0]), strict=True))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.tiles.shape

    @property
    def nnz(self) -> int:
        """The number of nonzero counts."""
        return len(self.tiles.records)

    def __repr__(self) -> str:
        return f"<Cooccurrence of {self.shape[0]:,} by {self.shape[1]:,} words, {self.nnz:,} pairs>"

    def __contains__(self, key: object) -> bool:
        return key in self.key_to_index

    def __getitem__(self, pair: tuple[Key, Key]) -> float:
        """Returns the count of two words, as in `counts["ice", "solid"]`."""
        self._require_square("looking up a pair")
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"expected two words, as in counts['ice', 'solid'], got {pair!r}")
        return self.tiles.get_value(*map(self._get_index, pair))

    def _get_index(self, key: Key) -> int:
        self.require_complete()
        if key not in self.key_to_index:
            raise MissingKeyError(key, self.key_to_index)
        return self.key_to_index[key]

    def probability_ratios(self, first: Key, second: Key, words: Iterable[Key]) -> list[Ratio]:
        """Compares two words by their contexts, as in the GloVe paper's table for ice and steam.

        Args:
            first: The word of the numerator.
            second: The word of the denominator.
            words: The context words.

        Returns:
            A `Ratio` for each context word. Its `ratio` is infinite for a word that occurs only
            with `first`, and NaN for one that occurs with neither.
        """
        self._require_square("probability_ratios")
        words = list(build_key_index(words, "words"))
        columns = list(map(self._get_index, words))
        given_first, given_second = (
            np.array([self.tiles.get_value(row, column) for column in columns])
            / (self.tiles.compute_row_sum(row) or 1)
            for row in map(self._get_index, (first, second))
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = given_first / given_second
        return list(map(Ratio, words, given_first.tolist(), given_second.tolist(), ratios.tolist()))

    def add(self, corpus: Corpus | Sentences | Files) -> None:
        """Adds the counts of more text, for the same words and window.

        To include new words, add two objects: `counts + cooccurrence(text)`.

        Args:
            corpus: A `Corpus`, or any source that one reads.
        """
        if self.window is None:
            raise ValueError("these counts' window is unknown; use counts + cooccurrence(text)")
        budget = self._budget
        total = self + cooccurrence(
            coerce_corpus(corpus, self.text_settings, budget.workers, budget.corpus),
            self.window.size,
            symmetric=self.window.symmetric,
            weighting=self.window.weighting,
            vocabulary=self.index_to_key,
            memory=budget.memory,
            workers=budget.workers,
        )
        self.tiles = total.tiles
        self.word_counts = total.word_counts

    def __add__(self, other: "Cooccurrence") -> "Cooccurrence":
        """Returns the sum, matched by word. Words that only `other` has come last."""
        if not isinstance(other, Cooccurrence):
            return NotImplemented
        if self.window and other.window and self.window != other.window:
            raise ValueError(f"cannot add counts made with {self.window} and with {other.window}")
        self.text_settings.require_same(other.text_settings)
        self.require_complete()
        other.require_complete()
        if not set(map(type, self.index_to_key)) & set(map(type, other.index_to_key)):
            raise TypeError("cannot add counts with integer keys to counts with string keys")
        keys = self.index_to_key
        new_rows = [np.arange(len(keys), dtype=np.int32)] * 2
        if (self.shape, keys) == (other.shape, other.index_to_key):
            tiles = merge_tiles([self.tiles, other.tiles], self._budget)
        else:
            self._require_square("adding by word")
            other._require_square("adding by word")
            index = dict(zip(keys, range(len(keys)), strict=True))
            other_rows = [index.setdefault(key, len(index)) for key in other.index_to_key]
            new_rows[1] = np.array(other_rows, np.int32)
            keys = list(index)
            blocks = (
                Entries(rows[block.rows], rows[block.columns], block.values)
                for operand, rows in zip((self, other), new_rows, strict=True)
                for block in operand.tiles.iterate_entries()
            )
            tiles = sum_entries(blocks, (len(keys), len(keys)), self._budget)
        word_counts = None
        if self.word_counts is not None and other.word_counts is not None:
            word_counts = np.zeros(len(keys), np.int64)
            word_counts[new_rows[0]] = self.word_counts
            word_counts[new_rows[1]] += other.word_counts
        settings = self.text_settings or other.text_settings
        window = self.window and other.window
        return Cooccurrence(tiles, keys, self._budget, word_counts, window, settings)

    def own_rows(self) -> Self:
        """Returns this rank's shard as ordinary counts, whose other rows are empty."""
        metadata = self.word_counts, self.window, self.text_settings
        shard = type(self)(self.tiles, self.index_to_key, self._budget, *metadata)
        vars(shard).update(self._get_user_attributes())
        return shard

    def require_complete(self, rank_count: int = 1) -> None:
        """Raises ValueError for a shard, unless it is one of `rank_count`."""
        if self._shard_count not in (1, rank_count):
            raise ValueError(
                f"these counts are one of {self._shard_count} ranks' shards; "
                "pass them to GloVe with the same comm, or call own_rows()"
            )

    def _require_square(self, operation: str) -> None:
        if self.shape[0] != self.shape[1]:
            raise ValueError(f"{operation} needs a square matrix, got shape {self.shape}")

    def compute_fingerprint(self) -> str:
        """Returns the size and checksum of the counts, as checkpoints store them."""
        tiles = self.tiles
        checksum = archive.compute_checksum(tiles.iterate_tiles(), tiles.get_tile_lengths())
        return f"{self.nnz:,} pairs with {checksum}"

    def iterate_sorted_blocks(self) -> Iterator[Entries]:
        """Yields blocks of (rows, columns, values), sorted by row and then column."""
        self.require_complete()
        return self.tiles.iterate_sorted_blocks(min(2**23, self._budget.max_entries))

    def to_scipy(self) -> "csr_matrix[np.float32]":
        """Returns the counts as a float32 CSR matrix with sorted column indices."""
        return convert_to_csr(self.tiles, self.iterate_sorted_blocks())

    @classmethod
    def from_scipy(
        cls,
        matrix: Any,
        keys: Iterable[Key] | None = None,
        *,
        memory: int = DEFAULT_MEMORY,
        workers: int | None = None,
    ) -> Self:
        """Copies a matrix of non-negative counts.

        Args:
            matrix: A SciPy sparse matrix, a 2-D array, or a pandas DataFrame. If a DataFrame's
                columns have the labels of its index, they are matched by label.
            keys: The word of each row, or a dict from word to row. The default is a DataFrame's
                index, or else the row numbers.
            memory: As for `cooccurrence`.
            workers: As for `cooccurrence`.
        """
        budget = MemoryBudget.create(memory, workers)
        return cls(*convert_matrix(matrix, keys, budget), budget)

    def save_stanford(self, records: Path, vocabulary: Path) -> None:
        """Writes the files of Stanford GloVe's programs.

        Args:
            records: The path for the output of `cooccur`.
            vocabulary: The path for the output of `vocab_count`.
        """
        self._require_square("Stanford's format")
        self._validate_edits()
        blocks = self.iterate_sorted_blocks()
        stanford.write_files(records, vocabulary, self.index_to_key, self.word_counts, blocks)

    @classmethod
    def load_stanford(
        cls,
        records: Path,
        vocabulary: Path,
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        memory: int = DEFAULT_MEMORY,
        workers: int | None = None,
    ) -> Self:
        """Reads the files of Stanford GloVe's programs.

        Args:
            records: The output of `cooccur` or of `shuffle`.
            vocabulary: The output of `vocab_count`.
            encoding: The vocabulary's text encoding.
            errors: As for `bytes.decode`.
            memory: As for `cooccurrence`.
            workers: As for `cooccurrence`.
        """
        budget = MemoryBudget.create(memory, workers)
        tiles, keys, word_counts = stanford.read_files(
            records, vocabulary, encoding, errors, budget
        )
        return cls(tiles, keys, budget, word_counts)

    def save(self, path: Path) -> None:
        """Writes one native file, with your own attributes. An old file survives any failure.

        Raises:
            TypeError: An attribute would not load equal.
            ValueError: Edits have left the words inconsistent with the matrix.
        """
        self.require_complete()
        self._save(path)

    @classmethod
    def load(cls, path: Path, *, memory: int = DEFAULT_MEMORY, workers: int | None = None) -> Self:
        """Reads what `save` wrote. The result does not depend on the file afterward.

        Args:
            path: The file.
            memory: As for `cooccurrence`.
            workers: As for `cooccurrence`.
        """
        budget = MemoryBudget.create(memory, workers)
        counts = cls._load(path, "r", verify=True)
        writer = TileWriter(counts.shape, budget.result)
        writer.add_tiles(counts.tiles.iterate_tiles())
        counts.tiles = writer.finish()
        counts._budget = budget
        return counts

    def _validate_edits(self) -> None:
        key_to_index = vars(self).get("key_to_index")
        validate_rows(self.shape[0], self.index_to_key, key_to_index, self.word_counts)

    def _export_arrays(self) -> archive.Contents:
        self._validate_edits()
        settings = {
            "shape": self.shape,
            "window": self.window,
            "memory": self._budget.memory,
            "shard_count": self._shard_count,
        }
        records = archive.ChunkedArray(np.dtype(np.uint64), (self.nnz,), self.tiles.iterate_tiles())
        return {
            "records": records,
            "tile_lengths": self.tiles.get_tile_lengths(),
            "keys": archive.encode_json(self.index_to_key),
            "settings": archive.encode_json(settings),
            **self.text_settings.to_arrays(),
            **({} if self.word_counts is None else {"word_counts": np.asarray(self.word_counts)}),
        }

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        # Version 1 lacks these two keys.
        settings = {"memory": DEFAULT_MEMORY, "shard_count": 1}
        stored = settings | archive.decode_json(arrays["settings"])
        row_count, column_count = stored["shape"]
        Cooccurrence.__init__(
            self,
            Tiles.from_records(
                (row_count, column_count), arrays["records"], arrays["tile_lengths"]
            ),
            archive.decode_json(arrays["keys"]),
            MemoryBudget.create(stored["memory"], None),
            arrays.get("word_counts"),
            stored["window"] and Window.create(*stored["window"]),
            TextSettings.from_arrays(arrays),
            validate_integer("shard_count", stored["shard_count"], 1),
        )
        self._validate_edits()

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.tiles = vars(self).pop("_tiles")
        self._shard_count = vars(self).pop("_n_shares", 1)
