from typing import Any

import numpy as np
from numpy.typing import NDArray

def bracket_words(words: list[Any], encoding: str, spellings: dict[Any, bytes]) -> list[bytes]: ...
def hash_ngrams(
    words: list[bytes], min_n: int, max_n: int, bucket_count: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]: ...
def add_listed_rows(
    matrix: NDArray[np.float32],
    offsets: NDArray[np.int64],
    rows: NDArray[np.int32],
    sums: NDArray[np.float32],
) -> None: ...
def parse_dictionary(
    data: NDArray[np.uint8], offset: int, entry_count: int, encoding: str
) -> tuple[list[str], NDArray[np.int64], dict[str, bytes], int]: ...
