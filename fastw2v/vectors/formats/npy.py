"""A NumPy matrix, with its keys in a JSON file beside it."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key, normalize_keys
from fastw2v.io.files import Path, open_atomic_output, read_text, resolve_local_path
from fastw2v.vectors.table import VectorTable, get_filled_rows


def is_npy_path(path: Path) -> bool:
    return os.fspath(path).lower().endswith(".npy")


def get_keys_path(path: Path) -> str:
    """Returns `NAME_keys.json` for `NAME.npy`."""
    return f"{os.path.splitext(path)[0]}_keys.json"


def save_npy(table: VectorTable, path: Path) -> None:
    """Writes both files before it replaces either."""
    vectors = get_filled_rows(table)
    keys = normalize_keys(table.index_to_key[: len(vectors)])
    with open_atomic_output(path) as file, open_atomic_output(get_keys_path(path)) as keys_file:
        np.save(file, vectors, allow_pickle=False)
        file.flush()
        keys_file.write(json.dumps(keys).encode() + b"\n")


def read_npy(path: Path) -> tuple[list[Key], NDArray[Any]]:
    """Returns the keys, and the memory-mapped matrix."""
    name = resolve_local_path(path)
    try:
        matrix = np.lib.format.open_memmap(name, "r")
    except (ValueError, SyntaxError, EOFError) as error:
        raise ValueError(f"{name} is not a whole NumPy array of numbers: {error}") from None
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "iuf":
        raise ValueError(
            f"{name} has {matrix.dtype} of shape {matrix.shape}; expected a matrix of numbers"
        )
    keys_path = get_keys_path(name)
    expected = f"a JSON list with a string or an integer for each of the {len(matrix):,} rows"
    if not os.path.exists(keys_path):
        raise ValueError(f"{name} is a NumPy array, so {keys_path} must exist, with {expected}")
    try:
        keys = json.loads(read_text(keys_path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{keys_path} must be {expected} of {name}: {error}") from None
    if type(keys) is not list or len(keys) != len(matrix) or set(map(type, keys)) - {str, int}:
        actual = f"{len(keys):,} values: " * (type(keys) is list) + f"{keys!r:.60}"
        raise ValueError(f"{keys_path} must be {expected} of {name}, got {actual}")
    return keys, matrix
