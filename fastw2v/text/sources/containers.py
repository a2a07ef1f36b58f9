"""Converts Python containers to token lists and columns, and rejects ambiguous ones."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

UNSPLIT_MESSAGE = (
    "each sentence must be a list of tokens, got the string {!r:.60}; "
    "pass [line.split() for line in lines] or Corpus.from_texts(lines), "
    "or name a file with corpus_file="
)
# Iteration yields only the keys of a mapping, and a set's order changes between processes.
_UNORDERED_TYPES = (Mapping, set, frozenset)


def is_data_frame(value: object) -> bool:
    """Returns whether `value` is a table of pandas, Polars or Arrow, without importing them."""
    return hasattr(value, "columns") and len(getattr(value, "shape", ())) == 2


def is_iterable(value: object) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0


def unwrap_column(name: str, value: Any, is_ordered: bool = True) -> Any:
    """Returns the only column of a data frame, or any other iterable unchanged.

    Raises:
        TypeError: `value` is a string, a frame with several columns or not iterable, or it is a
            mapping or a set although `is_ordered`.
    """
    if type(value) is list:
        return value
    type_name = type(value).__name__
    if is_data_frame(value):
        if value.shape[1] != 1:
            raise TypeError(
                f"{name} must be a list or one column, got a {type_name} with "
                f"{value.shape[1]} columns; select a column, or pass rows of tokens as an array"
            )
        return np.asarray(value, object)[:, 0]
    is_ambiguous = is_ordered and isinstance(value, _UNORDERED_TYPES)
    if is_ambiguous or isinstance(value, str | bytes | bytearray) or not is_iterable(value):
        raise TypeError(f"{name} must be a list or one column, got {type_name} {value!r:.60}")
    return value


def unwrap_text_column(name: str, value: Any) -> Any:
    """Like `unwrap_column`, and also for an (n, 1) array, as a ColumnTransformer passes."""
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,) and value.dtype.kind in "OUT":
        return value[:, 0]
    return unwrap_column(name, value)


def validate_texts(texts: object) -> Iterator[str]:
    """Yields the items of `texts`, which must all be strings."""
    for index, text in enumerate(unwrap_text_column("texts", texts)):
        if not isinstance(text, str):
            raise TypeError(f"text {index} is not a string: got {type(text).__name__} {text!r:.60}")
        yield text


def convert_sentence(sentence: Any) -> list[Any]:
    """Returns a sentence's tokens as a list. A set, such as a basket of items, is valid."""
    if type(sentence) is tuple:
        return list(sentence)
    if isinstance(sentence, str | bytes | bytearray):
        raise TypeError(UNSPLIT_MESSAGE.format(sentence))
    if isinstance(sentence, np.ndarray) and sentence.ndim:
        return list(
            (sentence.compressed() if hasattr(sentence, "compressed") else sentence).tolist()
        )
    is_ambiguous = isinstance(sentence, Mapping | io.IOBase) or is_data_frame(sentence)
    if is_ambiguous or not is_iterable(sentence):
        type_name = type(sentence).__name__
        raise TypeError(f"each sentence must be a list of tokens, got {type_name} {sentence!r:.60}")
    return list(sentence)
