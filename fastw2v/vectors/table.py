"""The interface that the vector functions need, and the conversion of their key arguments."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.validation import reject_string, validate_optional_integer
from fastw2v.io.mapping import check_mapping
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.containers import unwrap_column

type Key = str | int | np.integer[Any]
type Vector = NDArray[Any]
type Term = Key | Vector
type Scores = NDArray[np.float32]

_KEY_SAMPLE_SIZE = 64


class VectorTable(Protocol):
    """The state of a `KeyedVectors`. A function that takes it as `self` is one of its methods."""

    vector_size: int
    vectors: NDArray[Any]  # (key count, vector_size)
    index_to_key: list[Any]
    expandos: dict[str, NDArray[Any]]
    vectors_lockf: NDArray[np.float32]
    text_settings: TextSettings

    @property
    def key_to_index(self) -> dict[Any, int]: ...

    @property
    def infers_unseen_words(self) -> bool: ...

    def vectors_for_all(self, keys: Iterable[Key]) -> "VectorTable": ...

    def __len__(self) -> int: ...

    def __contains__(self, key: object) -> bool: ...

    def __getitem__(self, key_or_keys: Key | Iterable[Key]) -> Vector: ...

    def get_index(self, key: object, default: int | None = None) -> int: ...

    def get_vector(self, key: Key, /, norm: bool = False) -> Vector: ...


def is_key(value: object) -> TypeGuard[Key]:
    return isinstance(value, (str, int, np.integer))


def convert_keys(name: str, keys: Any, is_ordered: bool = False) -> list[Any]:
    """Returns a list, a column or another iterable as a list. A string raises TypeError."""
    reject_string(name, keys)
    return list(unwrap_column(name, keys, is_ordered))


def detect_key_kind(keys: list[Any]) -> str:
    """Returns "digits" if most keys spell integers, else "integers" if any is one, else "words".

    It reads an evenly spaced sample, so its cost does not depend on the number of keys.
    """
    sample = [key for key in keys[:: len(keys) // _KEY_SAMPLE_SIZE + 1] if key is not None]
    strings = [key for key in sample if isinstance(key, str)]
    if 2 * sum(key.removeprefix("-").isdecimal() for key in strings) > len(sample):
        return "digits"
    return "words" if len(strings) == len(sample) else "integers"


def get_filled_rows(table: VectorTable, restrict_vocab: int | None = None) -> NDArray[Any]:
    """Returns a view of the rows that have a key, or of the first `restrict_vocab` of them."""
    check_mapping(table.vectors)
    keys = table.index_to_key
    row_count = len(table.key_to_index) if keys[-1:] == [None] else len(keys)
    limit = validate_optional_integer("restrict_vocab", restrict_vocab or None, 1)
    return table.vectors[: min(row_count, limit or row_count)]


def get_writable_vectors(table: VectorTable) -> NDArray[Any]:
    """Returns `table.vectors`, after replacing a mapped or indexed matrix with a copy."""
    table.vectors = np.require(table.vectors, requirements="W")
    return table.vectors


def get_row_locks(table: VectorTable) -> NDArray[np.float32]:
    """Returns a new array of each row's `vectors_lockf`. Rows added since it was set get 1."""
    locks = np.asarray(table.vectors_lockf, np.float32).ravel()
    row_locks = np.full(len(table), locks[0] if locks.size == 1 else 1, np.float32)
    row_locks[: locks.size] = locks[: len(table)]
    return row_locks


def resolve_vector(table: VectorTable, term: Term, norm: bool = False) -> Vector:
    """Returns a key's vector, or `term` itself if it is a vector."""
    if is_key(term):
        return table.get_vector(term, norm)
    vector = np.asarray(term)
    if is_key_array(table, vector):
        raise TypeError(
            f"expected one key or a float vector, got an array of keys: {vector!r:.60}; "
            "pass the keys as a list, or convert the vector with astype(float)"
        )
    if vector.shape != (table.vector_size,):
        raise ValueError(f"a vector must have shape ({table.vector_size},), got {vector.shape}")
    return vector


def is_key_array(table: VectorTable, array: NDArray[Any]) -> bool:
    """Returns whether the values are keys. Integers are, unless the table's keys are words."""
    if array.dtype.kind in "iu":
        return detect_key_kind(table.index_to_key) != "words"
    return array.dtype.kind not in "fb" and all(map(is_key, array.flat))
