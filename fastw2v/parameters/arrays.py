"""Allocation and row selection for weight matrices."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Indices = NDArray[np.intp]

MEMORY_HINT = "lower the vector size, or raise the minimum count"

_CACHE_LINE_BYTES = 64


def allocate_aligned(*shape: int, is_zeroed: bool = True) -> Floats:
    """Returns a C-contiguous array that starts on a cache line.

    The result is a view, so `ndarray.resize` cannot free it while a kernel runs.
    """
    byte_count = 4 * math.prod(shape)
    # np.empty requests huge pages, which saves a TLB miss for every row.
    memory = np.empty(byte_count + _CACHE_LINE_BYTES, np.uint8)
    if is_zeroed:
        memory.fill(0)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + byte_count].view(np.float32).reshape(shape)


def select_rows(array: NDArray[Any], source_rows: Indices, fill_value: float) -> NDArray[Any]:
    """Returns `array[source_rows]`, with `fill_value` where a source row is -1."""
    selected = np.array(array[source_rows])
    selected[source_rows < 0] = fill_value
    return selected
