from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.spans import SpanTable
from fastw2v._native.text import WordTable

type _Words = WordTable | Callable[[str | int], int | None]

def find_word_ids(text: str, words: _Words) -> list[int]: ...
def find_spans(
    phrase: str, delimiter: str, words: _Words, connector_ids: Container[int]
) -> list[list[int]]: ...
def find_pairs(
    phrase: str,
    delimiter: str,
    words: WordTable,
    connector_ids: Container[int],
    shards: list[SpanTable],
    min_count: int,
) -> list[tuple[int, int, int]]: ...
def split_keys(
    keys: WordTable, counts: NDArray[np.int64], is_connector: NDArray[np.bool_], delimiter: bytes
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int32], NDArray[np.bool_]]: ...
def count_sentences(
    sentences: list[list[str]],
    connectors: Container[str],
    words: WordTable,
    shards: list[SpanTable],
    word_counts: NDArray[np.int64],
) -> int: ...
def segment_sentence(
    sentence: Iterable[Any],
    get_score: Callable[[str], float | None],
    threshold: float,
    delimiter: str,
    connector_words: Container[str],
) -> tuple[list[Any], list[float | None]]: ...
