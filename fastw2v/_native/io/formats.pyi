from typing import Any

import numpy as np
from numpy.typing import NDArray

class Rows:
    keys: bytes
    values: NDArray[np.floating[Any]]
    lines: NDArray[np.int64] | None
    line_count: int
    consumed_bytes: int
    has_bad_row: bool
    def __init__(self, block: bytes | memoryview, size: int, binary: bool) -> None: ...

def format_rows(
    keys: bytes | None, values: NDArray[np.float32], binary: bool, separator: int
) -> memoryview: ...
