from typing import Any

import numpy as np
from numpy.typing import NDArray

class Rows: ...

class Section(Rows):
    def __init__(
        self,
        ids: NDArray[np.int32],
        offsets: NDArray[np.int64],
        rows: NDArray[np.int32],
        word_count: int,
        start: int,
        stop: int,
        weights: NDArray[np.float32] | None,
        symmetric: bool,
    ) -> None: ...

class SparseRows(Rows):
    def __init__(
        self,
        starts: NDArray[np.integer[Any]],
        columns: NDArray[np.int32],
        values: NDArray[np.float64],
        column_count: int,
    ) -> None: ...

class TileBuilder:
    def __init__(
        self, column_count: int, band_bits: int, keeps_residuals: bool, capacity: int
    ) -> None: ...
    def sum_band(
        self, source: Rows, row: int
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64], int]: ...
    def sum_tiles(self, tiles: list[NDArray[np.uint64]]) -> NDArray[np.uint64]: ...
