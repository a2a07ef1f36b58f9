"""Detects a table that would be read as plain text, with its header and delimiters as tokens."""

import os
import re

from fastw2v.io.files import open_input, strip_compression_extension

_SAMPLE_BYTES = 1 << 16
_DELIMITERS_BY_EXTENSION = {".csv": ",;\t|", ".tsv": "\t"}
_JSON_LINES_EXTENSIONS = (".jsonl", ".ndjson")


def _get_extension(path: str) -> str:
    return os.path.splitext(strip_compression_extension(path.lower().removesuffix(".zip")))[1]


def is_json_lines(path: str) -> bool:
    """Returns whether the file has an extension of JSON Lines."""
    return _get_extension(path) in _JSON_LINES_EXTENSIONS


def reject_table(path: str, encoding: str) -> None:
    """Raises ValueError if the file has the extension of a table and several columns."""
    extension = _get_extension(path)
    is_json = is_json_lines(path)
    # Sampling a pipe would consume its data.
    if not (is_json or extension in _DELIMITERS_BY_EXTENSION) or not os.path.isfile(path):
        return
    with open_input(path) as file:
        sample = file.read(_SAMPLE_BYTES).decode(encoding, "replace").lstrip("\ufeff \r\n")
    if not sample or "\0" in sample:  # The reader reports the wrong encoding.
        return
    if sample.startswith("{") if is_json else _has_several_columns(sample, extension):
        raise ValueError(
            f"{path} is a table that starts with {sample.splitlines()[0]!r:.100}; "
            "select its text with column=..."
        )


def _has_several_columns(sample: str, extension: str) -> bool:
    """Tests the first row, and the majority of rows in case a title precedes the header."""
    without_quoted_fields = re.sub(r'"[^"]*(?:"|\Z)', "_", sample)
    rows = [row for row in without_quoted_fields.splitlines() if row.strip()]
    return any(
        delimiter in rows[0] or 2 * sum(delimiter in row for row in rows) > len(rows)
        for delimiter in _DELIMITERS_BY_EXTENSION[extension]
        if rows
    )
