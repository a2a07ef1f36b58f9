"""Finds the key and the dimensions of a delimited table of vectors, by its column names."""

import re
from typing import NamedTuple

from fastw2v.io import tables

KEY_COLUMN_NAME = re.compile(r"|word|token|term|key|id|index|item|node|name|label", re.IGNORECASE)

# What pandas calls its index, when it writes it and when it reads it back.
_INDEX_NAME = re.compile(r"|index|unnamed: \d+")
_DIMENSION_NAME = re.compile(r"dim[_ ]?(\d{1,9})")


class TableColumns(NamedTuple):
    delimiter: str
    field_count: int
    key_index: int
    value_indices: list[int]
    has_escaped_keys: bool = False  # Whether the names are those that `save_csv` writes.


def find_named_columns(lines: list[str]) -> tuple[int, TableColumns] | None:
    """Returns the number of lines up to the end of a header with a key column, and the columns."""
    lines = [line.rstrip("\r") for line in lines]
    for index, line in enumerate(lines[: tables.MAX_TITLE_LINES]):
        delimiter = tables.detect_delimiter([line])
        if delimiter == tables.WHITESPACE:
            continue
        fields = tables.split_row(line, delimiter)
        row = tables.split_row(next(filter(None, lines[index + 1 :]), ""), delimiter)
        if columns := _select_columns([field.strip().lower() for field in fields], row, delimiter):
            return index + 1, columns
        if len(fields) == len(row) and any(map(_is_number, fields)) and any(map(_is_number, row)):
            break  # The rows of data have begun.
    return None


def _is_number(field: str) -> bool:
    return tables.parse_number(field) is not None


def _select_columns(names: list[str], row: list[str], delimiter: str) -> TableColumns | None:
    """Returns None unless `names` is the header of `row`, and identifies its key."""
    matches = {index: _DIMENSION_NAME.fullmatch(name) for index, name in enumerate(names)}
    dimensions = [index for _, index in sorted((int(m[1]), i) for i, m in matches.items() if m)]
    if dimensions and "key" in names:
        return TableColumns(delimiter, len(names), names.index("key"), dimensions, True)
    indices = [index for index, name in enumerate(names) if not _INDEX_NAME.fullmatch(name)]
    key_index = next((index for index in indices if KEY_COLUMN_NAME.fullmatch(names[index])), None)
    if key_index is None or len(row) != len(names):
        return None
    # The first column holds the keys, unless it has pandas' row numbers or a dimension.
    is_displaced = row[0].strip().isdecimal() if indices[0] else re.search("[.,]", row[0])
    if key_index and not (is_displaced and _is_number(row[0]) and indices[0] in (0, key_index)):
        return None
    stop = max(index for index, name in enumerate(names) if name) + 1
    value_indices = [index for index in range(indices[0], stop) if index != key_index]
    labels = [names[index] for index in value_indices]
    positions = list(map(str, range(len(labels) + 1)))
    is_header = not any(map(_is_number, labels)) or labels in (positions[:-1], positions[1:])
    if not is_header or not any(_is_number(row[index]) for index in value_indices):
        return None
    return TableColumns(delimiter, len(names), key_index, value_indices)
