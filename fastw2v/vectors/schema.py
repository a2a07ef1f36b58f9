"""The stored arrays of a vector table. Models store their `wv` under the same names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import normalize_key
from fastw2v.io import archive
from fastw2v.vectors.storage import allocate_attribute
from fastw2v.vectors.table import VectorTable

_ATTRIBUTE_PREFIX = "attribute/"
_VERSION_1_JSON_PREFIX = "json_attribute/"
_USER_PREFIX = "vectors_attribute/"


def check_row_count(table: VectorTable) -> None:
    if np.ndim(table.vectors) != 2 or len(table.vectors) != len(table):
        raise ValueError(
            f"vectors has shape {np.shape(table.vectors)}; "
            f"expected {len(table):,} rows, one for each key in index_to_key"
        )


def is_index_edited(table: VectorTable) -> bool:
    """Returns whether `key_to_index` differs from the inverse of `index_to_key`."""
    index = vars(table).get("key_to_index")
    if index is None:
        return False
    if list(index) == table.index_to_key:  # Much faster than comparing dicts.
        return not np.array_equal(np.fromiter(index.values(), int), np.arange(len(index)))
    return bool(index != build_index(table.index_to_key))


def build_index(keys: list[Any]) -> dict[Any, int]:
    """Returns each key's row. None marks an unfilled row."""
    index = dict(zip(keys, range(len(keys)), strict=True))
    index.pop(None, None)
    return index


def export_table(table: VectorTable, user_attributes: Mapping[str, object]) -> archive.Arrays:
    check_row_count(table)
    keys = list(table.index_to_key)
    if not set(map(type, keys)) <= {str, int}:
        keys = [key if key is None else normalize_key(key) for key in keys]
    arrays = {"vectors": np.asarray(table.vectors), "keys": archive.encode_json(keys)}
    if is_index_edited(table):
        arrays["key_to_index"] = archive.encode_json(list(table.key_to_index.items()))
    locks = np.array(table.vectors_lockf, np.float32, ndmin=1)
    if locks.shape != (1,) or locks[0] != 1:
        arrays["locks"] = locks
    for name, column in table.expandos.items():
        column = np.asarray(column)
        if len(column) != len(keys) or column.dtype.kind not in "biufO":
            column = allocate_attribute(table, name, column.dtype)
        arrays[_ATTRIBUTE_PREFIX + name] = column
    for name, value in user_attributes.items():
        arrays[_USER_PREFIX + name] = np.fromiter([value], object)
    return arrays | table.text_settings.to_arrays()


def import_expandos(arrays: archive.Arrays) -> dict[str, NDArray[Any]]:
    expandos = select_entries(arrays, _ATTRIBUTE_PREFIX)
    for name, array in select_entries(arrays, _VERSION_1_JSON_PREFIX).items():
        expandos[name] = np.fromiter(archive.decode_json(array), object)
    return expandos


def import_user_attributes(arrays: archive.Arrays) -> dict[str, object]:
    return {name: array[0] for name, array in select_entries(arrays, _USER_PREFIX).items()}


def select_entries(arrays: archive.Arrays, prefix: str) -> archive.Arrays:
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
