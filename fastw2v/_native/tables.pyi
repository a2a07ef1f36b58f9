from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable

class KeyTable(WordTable):
    def add_integers(self, values: NDArray[np.int64]) -> NDArray[np.int32]: ...
    def set_counts(self, counts: NDArray[np.int64]) -> None: ...
    def add_strings(
        self, text: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]
    ) -> NDArray[np.int32]: ...

class Renumbering:
    def __init__(self, old_id_count: int) -> None: ...
    def renumber(self, ids: NDArray[np.int32]) -> None: ...
    def finish(self) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...

class Adjacency:
    def __init__(
        self,
        offsets: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        weights: NDArray[np.float32] | None,
        is_directed: bool,
    ) -> None: ...
    @property
    def node_count(self) -> int: ...
    def sample_walks(
        self,
        starts: NDArray[np.int32],
        first_walk: int,
        walk_length: int,
        p: float,
        q: float,
        seed: int,
        min_trials: int = ...,
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...

def scatter_values(
    groups: NDArray[np.int32],
    cursors: NDArray[np.int64],
    values: NDArray[Any],
    output: NDArray[Any],
) -> None: ...
def sort_segments(
    offsets: NDArray[np.int64], keys: NDArray[Any], values: NDArray[np.int32] | None
) -> None: ...
def split_lines(
    lines: bytes, delimiter: int, field_count: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64], tuple[int, int] | None]: ...
def parse_integers(
    text: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> NDArray[np.int64] | None: ...
def parse_numbers(
    text: NDArray[np.uint8],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    has_decimal_comma: bool,
) -> NDArray[np.float64]: ...
