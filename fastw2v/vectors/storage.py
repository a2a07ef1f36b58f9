"""Grows the arrays of a vector table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v.vectors.table import VectorTable


class RowBuffers:
    """Keeps spare capacity behind arrays, so that appending rows takes amortized linear time."""

    def __init__(self) -> None:
        # Name -> (the view that was returned last, its buffer).
        self._buffers: dict[str | None, tuple[NDArray[Any], NDArray[Any]]] = {}

    def extend_rows(self, name: str | None, array: NDArray[Any], row_count: int) -> NDArray[Any]:
        """Returns `array` with zero rows appended up to `row_count`."""
        view, buffer = self._buffers.get(name, (None, array))
        if view is not array or len(buffer) < row_count:
            capacity = max(row_count, len(array) + len(array) // 8 + 8)
            buffer = np.zeros((capacity, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        view = buffer[:row_count]
        self._buffers[name] = view, buffer
        return view


def allocate_attribute(table: VectorTable, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Returns `expandos[name]`: writable, one value per key, and wide enough for `dtype`."""
    dtype = dtype if dtype.kind in "biuf" else np.dtype(object)
    column = np.asarray(table.expandos.get(name, np.zeros(0, dtype)))
    dtype = np.result_type(column.dtype, dtype)
    if len(column) != len(table) or column.dtype != dtype or not column.flags.writeable:
        values = column[: len(table)]
        column = np.zeros(len(table), dtype)
        column[: len(values)] = values
    table.expandos[name] = column
    return column
