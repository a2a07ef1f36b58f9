"""Detects that a table's vectors differ from those that an index was built on."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v.vectors.search import compute_cosines
from fastw2v.vectors.table import VectorTable, get_filled_rows

# Rounding differs between instruction sets by less than this.
_TOLERANCE = 1e-5
_SAMPLED_ROW_COUNT = 32


class _WriteGuard:
    """Keeps an array read-only while any index refers to this object."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.is_superseded = False
        self._was_writeable = array.flags.writeable
        array.flags.writeable = False

    def protects(self, array: NDArray[Any]) -> bool:
        return array is self.array and not (self.is_superseded or array.flags.writeable)

    def __del__(self) -> None:
        if self._was_writeable and not self.is_superseded:
            self.array.flags.writeable = True


_GUARD_BY_ARRAY_ID: weakref.WeakValueDictionary[int, _WriteGuard] = weakref.WeakValueDictionary()


def _acquire_guard(array: NDArray[Any]) -> _WriteGuard:
    guard = _GUARD_BY_ARRAY_ID.get(id(array))
    if guard is not None and guard.protects(array):
        return guard
    if guard is not None:  # The user has made the array writable, and may have edited it.
        guard.is_superseded = True
    guard = _WriteGuard(array)
    _GUARD_BY_ARRAY_ID[id(array)] = guard
    return guard


class TableSignature:
    """Each row's cosine with one random direction. Like a search, it ignores the rows' lengths.

    A comparison costs as much as an exact query. To skip it, a matrix that has passed is made
    read-only. Methods that edit a table then replace the matrix, which triggers a comparison.
    """

    def __init__(self, direction: NDArray[np.float32], cosines: NDArray[np.float32]) -> None:
        self.direction = direction  # (vector_size,)
        self.cosines = cosines  # (row count,)
        self._verified: tuple[_WriteGuard, bytes] | None = None

    @classmethod
    def compute(cls, rows: NDArray[Any]) -> "TableSignature":
        direction = np.random.default_rng(0).standard_normal((int(rows.shape[1]),), np.float32)
        return cls(direction, compute_cosines(rows, direction))

    def verify_rows(self, table: VectorTable, is_guarded: bool) -> NDArray[Any]:
        """Returns the table's rows, or raises ValueError if they do not match."""
        rows = get_filled_rows(table)
        expected_shape = len(self.cosines), len(self.direction)
        if rows.shape != expected_shape:
            raise _create_mismatch_error(f"they have shape {rows.shape}, not {expected_shape}")
        # A writable view that predates the guard bypasses it, so some rows are always compared.
        sample = rows[:: len(rows) // _SAMPLED_ROW_COUNT + 1].tobytes()
        verified = self._verified
        if verified and verified[0].protects(table.vectors) and verified[1] == sample:
            return rows
        self._verified = None
        cosines = compute_cosines(rows, self.direction)
        is_equal = np.isclose(cosines, self.cosines, rtol=0, atol=_TOLERANCE, equal_nan=True)
        if not is_equal.all():
            key = table.index_to_key[int(is_equal.argmin())]
            changed_count = np.count_nonzero(~is_equal)
            raise _create_mismatch_error(
                f"{changed_count:,} of {len(rows):,} rows differ, such as that of {key!r:.60}"
            )
        if is_guarded:
            self._verified = _acquire_guard(table.vectors), sample
        return rows


def _create_mismatch_error(reason: str) -> ValueError:
    return ValueError(f"the index does not match the vectors: {reason}; build the index again")
