"""Converts users' matrices and word lists to tiles and keys, and tiles to SciPy."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import require_memory
from fastw2v.counts.summing import MemoryBudget, sum_entries, validate_values
from fastw2v.counts.tiles import Entries, Tiles, compute_band_count
from fastw2v.text.vocabulary import build_key_index

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def index_rows(words: Iterable[Key], name: str) -> dict[Key, int]:
    """Returns each word's row. Raises for a dict of indices that are not 0 to n - 1."""
    if isinstance(words, Mapping) and not isinstance(words, Counter):
        indices = sorted({int(index) for index in words.values() if isinstance(index, Integral)})
        if len(indices) == len(words) > 0:
            has_gaps = indices[-1] - indices[0] >= len(words)
            if (indices[0], has_gaps) in ((0, True), (1, False)):
                raise ValueError(
                    f"{name} has indices from {indices[0]} to {indices[-1]}, but rows are numbered "
                    f"0 to {len(words) - 1}; renumber them, or pass a list of words"
                )
    return build_key_index(words, name)


def validate_rows(
    row_count: int, keys: list[Key], key_to_index: dict[Key, int] | None, word_counts: Sized | None
) -> None:
    """Raises unless the attributes that users can edit still describe the matrix's rows."""
    if not set(map(type, keys)) <= {str, int} or len(set(keys)) != len(keys):
        build_key_index(keys, "index_to_key")  # Slower, but names the invalid key.
    for name, values in ("index_to_key", keys), ("word_counts", word_counts):
        if values is not None and len(values) != row_count:
            raise ValueError(f"{name} has {len(values):,} items; expected {row_count:,}")
    if key_to_index is not None and (
        len(key_to_index) != row_count or list(map(key_to_index.get, keys)) != [*range(row_count)]
    ):
        raise ValueError("key_to_index is not the inverse of index_to_key; edit both alike")


def convert_matrix(
    matrix: Any, keys: Iterable[Key] | None, budget: MemoryBudget
) -> tuple[Tiles, list[Key]]:
    """Returns the tiles and the row keys of a sparse matrix, an array or a DataFrame."""
    from scipy.sparse import coo_matrix

    if isinstance(keys, set | frozenset):
        raise TypeError("keys must be in row order, got a set; pass a list")
    if hasattr(matrix, "columns") and hasattr(matrix, "loc"):
        if set(matrix.columns) == set(matrix.index):
            matrix = matrix.loc[:, matrix.index]
        keys = matrix.index if keys is None else keys
    matrix = coo_matrix(matrix)
    compute_band_count(matrix.shape)  # Validates the shape.
    row_count = matrix.shape[0]
    keys = list(range(row_count) if keys is None else index_rows(keys, "keys"))
    if len(keys) != row_count:
        raise ValueError(f"keys has {len(keys):,} words; expected {row_count:,}, one for each row")
    if matrix.dtype.kind == "c":
        raise TypeError(f"counts must be real numbers, got {matrix.dtype}")
    block_length = budget.max_entries // 4

    def convert_block(start: int) -> Entries:
        block = slice(start, start + block_length)
        rows = matrix.row[block].astype(np.int32)
        columns = matrix.col[block].astype(np.int32)
        entries = Entries(rows, columns, matrix.data[block].astype(np.float64))
        return validate_values(entries, lambda i: f"row {rows[i]}, column {columns[i]}")

    blocks = map(convert_block, range(0, len(matrix.data), block_length))
    return sum_entries(blocks, matrix.shape, budget), keys


def convert_to_csr(tiles: Tiles, sorted_blocks: Iterable[Entries]) -> "csr_matrix[np.float32]":
    from scipy.sparse import csr_matrix

    record_count = len(tiles.records)
    require_memory(8 * record_count, f"a matrix of {record_count:,} counts", "count fewer words")
    columns = np.empty(record_count, np.int32)
    values = np.empty(record_count, np.float32)
    row_lengths = np.zeros(tiles.shape[0], np.int64)
    start = 0
    for block in sorted_blocks:
        end = start + len(block.rows)
        columns[start:end] = block.columns
        values[start:end] = block.values
        row_lengths += np.bincount(block.rows, minlength=tiles.shape[0])
        start = end
    row_starts = np.pad(row_lengths.cumsum(), (1, 0))
    return csr_matrix((values, columns, row_starts), shape=tiles.shape, dtype=np.float32)
