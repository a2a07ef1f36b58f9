"""The methods of `KeyedVectors` that add or reorder keys, and that set their attributes."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastw2v._runtime.keys import normalize_keys
from fastw2v.io import archive
from fastw2v.vectors import schema
from fastw2v.vectors.selection import match_digits
from fastw2v.vectors.storage import RowBuffers, allocate_attribute
from fastw2v.vectors.table import (
    Key,
    VectorTable,
    convert_keys,
    get_row_locks,
    get_writable_vectors,
    is_key,
)


class EditableTable(VectorTable, Protocol):
    """The further state of a `KeyedVectors` that its edits need."""

    next_index: int
    _is_in_training: bool

    @property
    def has_digit_keys(self) -> bool: ...

    def add_vectors(self, keys: Key | Sequence[Key], weights: ArrayLike) -> None: ...

    def set_arrays(
        self, keys: list[Any], vectors: NDArray[Any], attributes: dict[str, NDArray[Any]]
    ) -> None: ...


@contextlib.contextmanager
def lock_keys(self: EditableTable) -> Iterator[None]:
    """Makes adding or reordering keys raise RuntimeError. A model holds it while it trains."""
    was_in_training = self._is_in_training
    self._is_in_training = True
    try:
        yield
    finally:
        self._is_in_training = was_in_training


def require_unlocked(self: EditableTable) -> None:
    if self._is_in_training:
        raise RuntimeError("keys cannot be added or reordered while the vectors are trained")


def add_vector(self: EditableTable, key: Key, vector: ArrayLike) -> int:
    """Adds a key unless it is known, and returns its row."""
    self.add_vectors(key, vector)
    return self.get_index(key)


def add_vectors(
    self: EditableTable,
    keys: Key | Sequence[Key],
    weights: ArrayLike,
    extras: Mapping[str, ArrayLike] | None = None,
    replace: bool = False,
) -> None:
    """Adds keys with their vectors. A repeated key gets its last vector.

    Args:
        keys: One key or several.
        weights: The vectors, of shape (len(keys), vector_size).
        extras: Attribute values of shape (len(keys),), by name.
        replace: Whether known keys get the new values too.
    """
    values = np.asarray(weights, self.vectors.dtype)
    values = values.reshape(1, -1) if is_key(keys) else values
    key_list = [keys] if is_key(keys) else convert_keys("keys", keys, is_ordered=True)
    key_list = normalize_keys(key_list)
    if key_list and values.shape != (expected_shape := (len(key_list), self.vector_size)):
        raise ValueError(f"weights has shape {values.shape}; expected {expected_shape}")
    columns = convert_columns(extras, len(key_list))
    index = self.key_to_index
    if int in set(map(type, key_list)) and self.has_digit_keys:
        key_list = [match_digits(key, index) if type(key) is int else key for key in key_list]
    sources = {key: row for row, key in enumerate(key_list) if replace or key not in index}
    if not sources:
        return
    _append_keys(self, [key for key in sources if key not in index])
    rows = [index[key] for key in sources]
    source_rows = list(sources.values())
    get_writable_vectors(self)[rows] = values[source_rows]
    for name, column in columns.items():
        allocate_attribute(self, name, column.dtype)[rows] = column[source_rows]


def _append_keys(self: EditableTable, keys: list[Key]) -> None:
    if keys:
        require_unlocked(self)
    start = min(self.next_index, len(self))  # The user may have trimmed the arrays.
    while start < len(self) and self.index_to_key[start] is not None:
        start += 1
    end = start + len(keys)
    if end > len(self.vectors):
        buffers = vars(self).setdefault("_buffers", RowBuffers())
        self.vectors = buffers.extend_rows(None, self.vectors, end)
        for name, column in self.expandos.items():
            self.expandos[name] = buffers.extend_rows(name, column, end)
    self.index_to_key[start:end] = keys
    self.key_to_index.update(zip(keys, range(start, end), strict=True))
    self.next_index = end


def resize_vectors(self: EditableTable, seed: int = 0) -> None:
    """Matches the arrays' length to `index_to_key`. New keys get small random vectors."""
    require_unlocked(self)
    shape = max(0, len(self) - len(self.vectors)), self.vector_size
    added = np.random.default_rng(seed).uniform(-1, 1, shape) / self.vector_size
    self.vectors = np.concatenate([self.vectors[: len(self)], added], dtype=self.vectors.dtype)
    allocate_vecattrs(self)


def sort_by_descending_frequency(self: EditableTable) -> None:
    """Reorders the keys, with their vectors, attributes and locks, by the attribute "count"."""
    require_unlocked(self)
    if len(self):
        allocate_vecattrs(self)
        order = np.argsort(-self.expandos["count"].astype(float), kind="stable")
        if np.size(self.vectors_lockf) > 1:
            self.vectors_lockf = get_row_locks(self)[order]
        attributes = {name: column[order] for name, column in self.expandos.items()}
        keys = [self.index_to_key[row] for row in order.tolist()]
        edited_index = self.key_to_index if schema.is_index_edited(self) else None
        self.set_arrays(keys, self.vectors[order], attributes)
        if edited_index is not None:
            new_rows = np.argsort(order).tolist()
            self.key_to_index.clear()
            self.key_to_index.update((key, new_rows[row]) for key, row in edited_index.items())


def allocate_vecattrs(
    self: EditableTable,
    attrs: Iterable[str] | None = None,
    types: Iterable[DTypeLike] | None = None,
) -> None:
    """Gives each of `attrs`, by default each existing attribute, one value per key."""
    names = convert_keys("attrs", self.expandos if attrs is None else attrs)
    dtypes = types or [self.expandos[name].dtype for name in names]
    for name, dtype in zip(names, dtypes, strict=True):
        allocate_attribute(self, name, np.dtype(dtype))


def set_vecattr(self: EditableTable, key: Key, attr: str, val: object) -> None:
    """Sets one key's attribute. If the attribute is new, the other keys get 0."""
    index = self.get_index(key)
    dtype = np.asarray(val).dtype if np.isscalar(val) else np.dtype(object)
    allocate_attribute(self, attr, dtype)[index] = val


def convert_columns(columns: Mapping[str, ArrayLike] | None, length: int) -> archive.Arrays:
    arrays = {name: np.asarray(columns[name]) for name in columns} if columns is not None else {}
    for name, array in arrays.items():
        if array.shape != (length,):
            raise ValueError(f"attribute {name!r} has shape {array.shape}; expected ({length},)")
    return arrays
