"""`ApproximateIndex`: shortlists rows with faiss, and rescores them exactly."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastw2v._native.search import filter_shortlists, normalize_queries
from fastw2v._runtime.logger import log_stage
from fastw2v._runtime.resources import resolve_worker_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import validate_float, validate_integer
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable
from fastw2v.vectors import queries, search
from fastw2v.vectors.approximate.inverted_file import Effort, InvertedFile, import_faiss
from fastw2v.vectors.approximate.signature import TableSignature
from fastw2v.vectors.approximate.tuning import (
    TUNED_COUNT,
    estimate_cost,
    sample_queries,
    tune_effort,
)
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.table import VectorTable, get_filled_rows

# An exact query of fewer rows is about as fast as an approximate one.
_MIN_INDEXED_ROWS = 20_000
_MAX_BLOCK_QUERIES = 2048
_MIN_BLOCK_QUERIES = 16
_MAX_BLOCK_SHORTLIST_ROWS = 1 << 20
# The cost of one exactly scored row, in scanned codes: alone, and shared by a matrix product.
_GATHERED_ROW_COST = 6
_MULTIPLIED_ROW_COST = 0.5


class ApproximateIndex(Storable):
    """Speeds up `most_similar` and `most_similar_batch`, as their `indexer`. Needs faiss.

    Results may miss a neighbor, but their scores are exact. A table of under 20,000 rows is
    searched exactly. A query raises ValueError if the vectors have changed since the index was
    built. To make that check cheap, an indexed `vectors.vectors` is read-only until the index is
    deleted. Training and `add_vectors` still work, on a copy.

    Args:
        vectors: The table to index.
        recall: The fraction of its 10 nearest neighbors that a query must find, on average.
            The search effort is tuned for it on samples of keys and of analogies.
        workers: The maximum number of threads. The default is every usable core.

    Attributes:
        vectors: The indexed table.
        measured_recall: The recall on the sample of keys.
    """

    _KIND = "ApproximateIndex"
    # `vectors` is not listed, so that a pickle includes it.
    _SCHEMA_ATTRIBUTES = frozenset(
        {
            "measured_recall",
            "_signature",
            "_inverted_file",
            "_row_effort",
            "_sum_effort",
            "_workers",
        }
    )

    def __init__(
        self, vectors: KeyedVectors, recall: float = 0.95, *, workers: int | None = None
    ) -> None:
        self.vectors = _validate_vectors(vectors)
        recall = validate_float("recall", recall, 0, 1)
        self._workers = workers
        worker_count = resolve_worker_count(workers)
        import_faiss()  # Also for a small table, so that a missing extra shows before it grows.
        matrix = get_filled_rows(vectors)
        self._signature = TableSignature.compute(matrix)
        self._inverted_file: InvertedFile | None = None
        # None selects exact search. A sum of keys is far from every row, and needs more effort.
        self._row_effort: Effort | None = None
        self._sum_effort: Effort | None = None
        self.measured_recall = 1.0
        norms = search.compute_norms(matrix)
        rows = np.flatnonzero((norms > 0) & np.isfinite(norms)).astype(np.int64)
        if len(rows) >= _MIN_INDEXED_ROWS and recall < 1:
            inverted_file = InvertedFile.build(matrix, rows, worker_count)
            if tuned := tune_effort(
                inverted_file, matrix, sample_queries(matrix, rows, [1]), recall
            ):
                self._inverted_file = inverted_file
                self._row_effort, self.measured_recall = tuned
                analogies = sample_queries(matrix, rows, [1, 1, -1])
                if tuned := tune_effort(inverted_file, matrix, analogies, recall, self._row_effort):
                    self._sum_effort = tuned[0]
        self._verify_rows(vectors)
        log_stage("built {!r}", self)

    def __repr__(self) -> str:
        method = "exact"
        if self._inverted_file and self._row_effort:
            method = (
                f"probes {self._row_effort.probe_count} of {self._inverted_file.list_count:,} "
                f"lists, recall {self.measured_recall:.3f}"
            )
        return f"ApproximateIndex<{len(self._signature.cosines):,} keys, {method}>"

    def most_similar(self, vector: ArrayLike, num_neighbors: int = 10) -> queries.Neighbors:
        """Returns the (key, cosine) pairs nearest to a vector, as gensim's indexers do."""
        terms = [np.asarray(vector, np.float32)]
        return queries.most_similar(self.vectors, terms, topn=num_neighbors, indexer=self)

    def find_nearest(
        self,
        table: VectorTable,
        vectors: NDArray[np.float32],
        count: int,
        rows: search.RowIndices | None = None,
        are_rows: bool = False,
    ) -> search.Matches:
        """Searches by row, for `most_similar` and `most_similar_batch`.

        Args:
            table: The indexed table, or an equal one.
            vectors: The queries, of shape (query count, vector_size).
            count: The number of results for each query.
            rows: The distinct rows that may be returned. The default is all.
            are_rows: Whether each query is a row of the table, which needs less effort.

        Returns:
            Rows and cosines of shape (query count, at most `count`). Unused entries have row -1.
        """
        matrix = self._verify_rows(table)
        row_count = len(matrix if rows is None else rows)
        inverted_file = self._inverted_file
        effort = self._row_effort if are_rows else self._sum_effort
        if inverted_file is None or effort is None or not 0 < count < row_count:
            return search.find_nearest(matrix, vectors, count, rows)
        # Among a fraction of the rows, `count` results rank like `count / fraction` among all.
        fraction = row_count / len(matrix)
        scale = max(1, count / TUNED_COUNT)
        effort = Effort(
            math.ceil(effort.probe_count * (scale / fraction) ** 0.5),
            math.ceil(max(3 * count, effort.shortlist_length * scale**0.7) / fraction),
        )
        row_cost = _MULTIPLIED_ROW_COST + _GATHERED_ROW_COST / len(vectors)
        if row_cost * row_count < estimate_cost(inverted_file, effort):
            return search.find_nearest(matrix, vectors, count, rows)
        mask = None
        min_length = count
        if rows is not None:
            mask = np.zeros(len(matrix), np.uint8)
            mask[rows] = 1
            # From half to all of a shortlist's rows are distinct.
            min_length = max(count, int(0.4 * fraction * effort.shortlist_length))
        units = normalize_queries(np.ascontiguousarray(vectors, np.float32))

        def search_block(block: NDArray[np.float32]) -> search.Matches:
            shortlists = inverted_file.find_shortlists(block, effort)
            short = filter_shortlists(shortlists, mask, min_length)
            best_rows, scores = search.rescore_rows(matrix, block, shortlists, count)
            if short:  # Few of these queries' neighbors qualify, so the best may be in any list.
                best_rows[short], scores[short] = search.find_nearest(
                    matrix, block[short], count, rows
                )
            return best_rows, scores

        return self._map_blocks(search_block, units, effort)

    def _verify_rows(self, table: VectorTable) -> NDArray[Any]:
        is_large = len(self._signature.cosines) >= _MIN_INDEXED_ROWS
        return self._signature.verify_rows(table, is_guarded=is_large)

    def _map_blocks(
        self,
        search_block: Callable[[NDArray[np.float32]], search.Matches],
        units: NDArray[np.float32],
        effort: Effort,
    ) -> search.Matches:
        """Searches blocks of queries on threads, with bounded memory for their shortlists."""
        if len(units) <= _MIN_BLOCK_QUERIES:
            return search_block(units)
        worker_count = min(resolve_worker_count(self._workers), len(units) // _MIN_BLOCK_QUERIES)
        block_length = min(_MAX_BLOCK_QUERIES, _MAX_BLOCK_SHORTLIST_ROWS // effort.shortlist_length)
        block_count = worker_count * -(-len(units) // (worker_count * max(1, block_length)))
        blocks = np.array_split(units, min(block_count, len(units)))
        best_rows, scores = zip(*map_ordered(search_block, blocks, worker_count), strict=True)
        return np.concatenate(best_rows), np.concatenate(scores)

    def save(self, fname: Path) -> None:
        """Writes the index atomically, in the native format, without the vectors."""
        self._save(fname, ignore=["vectors"])

    @classmethod
    def load(
        cls,
        fname: Path,
        vectors: KeyedVectors,
        mmap: str | None = None,
        *,
        workers: int | None = None,
    ) -> Self:
        """Reads an index that `save` wrote. The checksum is always verified.

        Args:
            fname: The file.
            vectors: The table that was indexed, or an equal one, which may be mapped too.
            mmap: "r" maps the file, so that processes share it.
            workers: The maximum number of threads. The default is every usable core.

        Raises:
            ValueError: The index was built on other vectors.
        """
        resolve_worker_count(workers)
        index = cls._load(fname, mmap, verify=True)
        index.vectors = _validate_vectors(vectors)
        index._workers = workers
        index._verify_rows(vectors)
        return index

    def _export_arrays(self) -> archive.Contents:
        settings = {
            "row_effort": self._row_effort,
            "sum_effort": self._sum_effort,
            "measured_recall": self.measured_recall,
        }
        arrays: archive.Arrays = {
            "settings": archive.encode_json(settings),
            "direction": self._signature.direction,
            "cosines": self._signature.cosines,
        }
        if self._inverted_file is not None:
            arrays["faiss_index"] = self._inverted_file.index_data
            # The widest type comes first in the file, where it is aligned for faiss.
            arrays["faiss_lists"] = self._inverted_file.list_data.view(np.int64)
        return arrays

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        settings = archive.decode_json(arrays["settings"])
        self._row_effort = _parse_effort(settings["row_effort"])
        self._sum_effort = _parse_effort(settings["sum_effort"])
        self.measured_recall = float(settings["measured_recall"])
        self._signature = TableSignature(arrays["direction"], arrays["cosines"])
        self._workers = None
        self._inverted_file = None
        if "faiss_index" in arrays:
            list_data = arrays["faiss_lists"].view(np.uint8)
            self._inverted_file = InvertedFile(arrays["faiss_index"], list_data)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        raise ValueError("format version 1 has no ApproximateIndex")


def _parse_effort(values: list[object] | None) -> Effort | None:
    if values is None:
        return None
    fields = zip(Effort._fields, values, strict=True)
    return Effort(*(validate_integer(name, value, 1, 2**31) for name, value in fields))


def _validate_vectors(vectors: object) -> KeyedVectors:
    if not isinstance(vectors, KeyedVectors):
        raise TypeError(
            f"vectors must be a KeyedVectors, such as a model's wv, got {type(vectors).__name__}"
        )
    return vectors
