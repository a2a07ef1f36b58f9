"""Writes CSV whose keys keep their types, and stay text in a spreadsheet."""

import re
from typing import Any

import numpy as np

from fastw2v.io.files import Path, open_atomic_output
from fastw2v.vectors.formats.writer import convert_to_texts, format_value_blocks
from fastw2v.vectors.table import VectorTable, get_filled_rows

# A spreadsheet evaluates a field that starts with one of these, or with their full-width forms.
# Such a field gets a leading apostrophe, and so does one that would otherwise appear to have it.
_FORMULA = r"'*[-=+@\s\uff0b\uff0d\uff1d\uff20]"
_NEEDS_ESCAPE = re.compile(_FORMULA)
_IS_ESCAPED = re.compile(f"'{_FORMULA}")


def format_field(key: Any) -> str:
    """Returns an integer's digits, or a string in quotes."""
    if not isinstance(key, str):
        return str(key)
    text = key.replace('"', '""')
    return f'"\'{text}"' if _NEEDS_ESCAPE.match(key) else f'"{text}"'


def unescape_field(field: str) -> str:
    """Inverts `format_field`, for a field whose quotes have been removed."""
    return field[1:] if _IS_ESCAPED.match(field) else field


def save_csv(table: VectorTable, path: Path) -> None:
    """Writes the columns `key`, `dim_0`, `dim_1` and so on, atomically."""
    vectors = get_filled_rows(table)
    keys = table.index_to_key[: len(vectors)]
    texts = convert_to_texts(keys)
    if any(isinstance(key, str) for key in keys):
        keys = texts
    header = ["key", *(f"dim_{index}" for index in range(table.vector_size))]
    fields = (format_field(key).encode() for key in keys)
    with open_atomic_output(path) as file:
        file.write(",".join(header).encode() + b"\n")
        for block in format_value_blocks(texts, vectors, np.arange(len(keys)), False, ",", False):
            lines = bytes(block).splitlines(keepends=True)
            file.write(b"".join([next(fields) + b"," + line for line in lines]))
