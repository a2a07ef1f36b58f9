from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable

class SpanTable(WordTable):
    def index_spans(
        self,
        ids: NDArray[np.int32],
        starts: NDArray[np.int64],
        stops: NDArray[np.int64],
        counts: NDArray[np.int64] | None = None,
        *,
        add: bool,
    ) -> NDArray[np.int32]: ...
    def get_spans(
        self, indices: NDArray[np.int64]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...

class TokenDecoder:
    def __init__(self, words: Iterable[object]) -> None: ...
    def encode_lines(
        self, ids: NDArray[np.int32], offsets: NDArray[np.int64], separator: bytes
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...
    def join(
        self, ids: NDArray[np.int32], offsets: NDArray[np.int64], separator: str
    ) -> list[str]: ...

def find_phrase_candidates(
    ids: NDArray[np.int32], ends: NDArray[np.int64], shards: NDArray[np.int8], shard: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
