from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def normalize_queries(queries: NDArray[np.float32]) -> NDArray[np.float32]: ...
def filter_shortlists(
    indices: NDArray[np.int64], mask: NDArray[np.uint8] | None, min_length: int
) -> list[int]: ...
def scan_cosines(
    isa: str, rows: NDArray[np.float32], query: NDArray[np.float32], result: NDArray[np.float32]
) -> None: ...
def scan_cosine_products(
    isa: str,
    rows: NDArray[np.float32],
    units: NDArray[np.float32],
    weights: NDArray[np.float32],
    result: NDArray[np.float32],
) -> None: ...
def rescore_shortlists(
    isa: str,
    rows: NDArray[np.float32],
    queries: NDArray[np.float32],
    indices: NDArray[np.int64],
    count: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
def label_matches(
    keys: Sequence[Any],
    rows: NDArray[np.int32],
    scores: NDArray[np.float32],
    excluded_rows: Sequence[Container[int]],
    topn: int,
    first_row: int = 0,
) -> list[list[tuple[Any, float]]]: ...

class TopKHeaps:
    def __init__(self, isa: str, query_count: int, count: int) -> None: ...
    def push_scores(self, scores: NDArray[np.float32], first_index: int) -> None: ...
    def get_matches(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
