"""Exact cosine search. Nothing is cached, so every search sees the current vectors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastw2v._native.search import (
    TopKHeaps,
    normalize_queries,
    rescore_shortlists,
    scan_cosine_products,
    scan_cosines,
)
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import run_tasks

# Scanning fewer values takes less time than starting a thread.
_MIN_VALUES_PER_THREAD = 1 << 21
# A scan is bound by memory bandwidth beyond this.
_MAX_THREADS = 16
# The shape of one matrix product, whose scores stay in the cache.
_BLOCK_QUERIES = 1024
_BLOCK_ROWS = 4096

# Row indices and scores, each of shape (query count, k), best first. Unused entries have row -1.
type Matches = tuple[NDArray[np.int32], NDArray[np.float32]]
type RowIndices = NDArray[np.int64]


def compute_norms(vectors: NDArray[Any]) -> NDArray[np.float32]:
    squares = np.einsum("...i,...i->...", vectors, vectors, dtype=np.float32, casting="same_kind")
    norms: NDArray[np.float32] = np.sqrt(squares)
    return norms


def normalize_rows(vectors: ArrayLike) -> NDArray[np.float32]:
    """Returns each vector scaled to unit length. A zero vector stays zero."""
    values = np.asarray(vectors, np.float32)
    if values.ndim == 1:
        return values / np.float32(max(math.sqrt(values.dot(values)), 1e-30))
    return np.asarray(values / np.maximum(compute_norms(values), 1e-30)[..., None], np.float32)


def normalize_matrix(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Like `normalize_rows`, on threads, in blocks that stay in the cache between its passes."""
    units = np.empty(vectors.shape, np.float32)

    def normalize_block(_thread_index: int, start: int) -> None:
        block = vectors[start : start + _BLOCK_ROWS]
        norms = np.maximum(compute_norms(block), 1e-30)[:, None]
        np.divide(block, norms, out=units[start : start + _BLOCK_ROWS], casting="same_kind")

    thread_count = min(_MAX_THREADS, get_usable_core_count(), 1 + len(vectors) // _BLOCK_ROWS // 4)
    run_tasks(normalize_block, range(0, len(vectors), _BLOCK_ROWS), thread_count)
    return units


def _has_native_layout(vectors: NDArray[Any]) -> bool:
    return bool(vectors.dtype == np.float32 and vectors.strides[1] == 4 and vectors.flags.aligned)


def _scan_rows(
    scan: Callable[..., None], vectors: NDArray[Any], *arguments: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Returns the score of each row from `scan(isa, rows, *arguments, scores)`, run on threads."""
    scores = np.empty(len(vectors), np.float32)
    isa = instruction_set()
    is_native = _has_native_layout(vectors)
    if is_native and vectors.size < 2 * _MIN_VALUES_PER_THREAD:
        scan(isa, vectors, *arguments, scores)
        return scores

    def scan_block(_thread_index: int, block: slice) -> None:
        rows = vectors[block] if is_native else np.array(vectors[block], np.float32, order="C")
        scan(isa, rows, *arguments, scores[block])

    thread_count = max(1, vectors.size // _MIN_VALUES_PER_THREAD)
    thread_count = min(thread_count, _MAX_THREADS, get_usable_core_count())
    step = -(-len(vectors) // thread_count) if is_native else _BLOCK_ROWS
    blocks = (slice(start, start + step) for start in range(0, len(vectors), step))
    run_tasks(scan_block, blocks, thread_count)
    return scores


def compute_cosines(vectors: NDArray[Any], query: ArrayLike) -> NDArray[np.float32]:
    """Returns each row's cosine with `query`: (rows, size), (size,) -> (rows,)."""
    vector = np.array(query, np.float32)
    if vector.shape != vectors.shape[1:]:
        raise ValueError(f"the query has shape {vector.shape}; expected {vectors.shape[1:]}")
    return _scan_rows(scan_cosines, vectors, vector)


def compute_cosine_products(
    vectors: NDArray[Any], terms: ArrayLike, weights: ArrayLike
) -> NDArray[np.float32]:
    """Returns each row's 3CosMul score: (rows, size), (terms, size), (terms,) -> (rows,)."""
    units = normalize_queries(np.array(terms, np.float32))
    return _scan_rows(scan_cosine_products, vectors, units, np.array(weights, np.float32))


def select_top_k(scores: NDArray[np.float32], count: int) -> Matches:
    """Returns each query's `count` highest scores."""
    heaps = TopKHeaps(instruction_set(), len(scores), max(1, min(count, scores.shape[1])))
    heaps.push_scores(scores, 0)
    return heaps.get_matches()


def rescore_rows(
    vectors: NDArray[Any], queries: NDArray[np.float32], rows: RowIndices, count: int
) -> Matches:
    """Returns each query's `count` best among its own `rows`: (queries, n > 0), padded with -1."""
    count = max(1, min(count, rows.shape[1]))
    if _has_native_layout(vectors):
        return rescore_shortlists(instruction_set(), vectors, queries, rows, count)
    cosines = np.full(rows.shape, -np.inf, np.float32)
    for query, indices, result in zip(queries, rows, cosines, strict=True):
        is_valid = (indices >= 0) & (indices < len(vectors))
        result[is_valid] = compute_cosines(vectors[indices[is_valid]], query)
    columns, scores = select_top_k(cosines, count)
    best_rows = np.where(columns < 0, -1, np.take_along_axis(rows, columns, axis=1))
    return best_rows.astype(np.int32), scores


def find_nearest(
    vectors: NDArray[Any], queries: NDArray[np.float32], count: int, rows: RowIndices | None = None
) -> Matches:
    """Returns each query's `count` rows of highest cosine, among `rows` if they are given."""
    if rows is not None and not len(rows):
        return find_nearest(vectors[:0], queries, count)
    if len(queries) == 1:
        if rows is not None:
            return rescore_rows(vectors, np.array(queries, np.float32), rows[None], count)
        return select_top_k(compute_cosines(vectors, queries[0])[None], count)
    row_count = len(vectors if rows is None else rows)
    count = max(1, min(count, row_count))
    queries = normalize_queries(np.ascontiguousarray(queries, np.float32))
    groups = np.array_split(queries, -(-len(queries) // _BLOCK_QUERIES))
    group_heaps = [TopKHeaps(instruction_set(), len(group), count) for group in groups]
    scores = np.empty(len(groups[0]) * _BLOCK_ROWS, np.float32)
    for start in range(0, row_count, _BLOCK_ROWS):
        span = slice(start, start + _BLOCK_ROWS)
        units = normalize_rows(vectors[span] if rows is None else vectors[rows[span]])
        for group, heaps in zip(groups, group_heaps, strict=True):
            block = scores[: len(group) * len(units)].reshape(len(group), len(units))
            heaps.push_scores(np.matmul(group, units.T, out=block), start)
    indices, values = zip(*(heaps.get_matches() for heaps in group_heaps), strict=True)
    best_rows = np.concatenate(indices)
    if rows is not None:
        best_rows = np.where(best_rows < 0, -1, rows[best_rows]).astype(np.int32)
    return best_rows, np.concatenate(values)


def compute_squared_distances(
    vectors: NDArray[Any], point: NDArray[np.float32]
) -> NDArray[np.float32]:
    distances = np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), _BLOCK_ROWS):
        differences = vectors[start : start + _BLOCK_ROWS] - point
        distances[start : start + _BLOCK_ROWS] = np.einsum("ij,ij->i", differences, differences)
    return distances
