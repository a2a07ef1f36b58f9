"""Reads a file as one string per document: its lines, or a column of CSV or JSON Lines."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator

from fastw2v.io import tables
from fastw2v.text.sources.text_files import (
    NUL_MESSAGE,
    TextError,
    describe_decoding_error,
    read_file_blocks,
)

JSON_START = re.compile(r'\s*(\{\s*(["\'}]|$)|\[\s*([]{["]|$))')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # Left where a text was cut inside an emoji.


def read_lines(name: str, blocks: Iterable[bytes], errors: str) -> Iterator[str]:
    """Yields lines with their terminators. `errors` is "surrogatepass" for transcoded text."""
    line_number = 1
    fragments: list[bytes] = []
    try:
        for block in blocks:
            for fragment in block.splitlines(keepends=True):
                fragments.append(fragment)
                if fragment.endswith((b"\n", b"\r")):
                    line = b"".join(fragments).decode("utf-8", errors)
                    if "\0" in line:
                        raise TextError(0, NUL_MESSAGE)
                    yield line
                    line_number += 1
                    fragments.clear()
    except UnicodeDecodeError as error:
        reason = describe_decoding_error(error, "UTF-8")
        raise ValueError(f"{name}, line {line_number}: {reason}") from None
    except TextError as error:
        raise ValueError(f"{name}, line {line_number + error.line}: {error}") from None


def read_column_texts(name: str, lines: Iterator[str], column: str) -> Iterator[str]:
    """Yields a column of JSON Lines or of a delimited table, detected from the first line."""
    for blank_count, first_line in enumerate(lines):
        if first_line.strip():
            read_column = _read_json_column if JSON_START.match(first_line) else tables.read_column
            all_lines = itertools.chain(itertools.repeat("\n", blank_count), [first_line], lines)
            yield from read_column(name, all_lines, column)
            return


def starts_with_json_list(path: str, column: str, encoding: str, errors: str) -> bool:
    """Returns whether a regular file is JSON Lines whose first record has a list in `column`."""
    if not os.path.isfile(path):
        return False
    with contextlib.closing(read_file_blocks(path, encoding, errors)) as blocks:
        lines = filter(str.strip, read_lines(path, blocks, "replace"))
        line = next(lines, "")
    try:
        return isinstance(json.loads(line)[column], list)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _read_json_column(name: str, lines: Iterable[str], column: str) -> Iterator[str]:
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise ValueError(f"{name}, line {line_number}: not one whole JSON object: {line!r:.60}")
        if column not in record:
            raise tables.create_column_error(f"{name}, line {line_number}", column, record)
        if not isinstance(text := record[column], str | None):
            raise ValueError(f"{name}, line {line_number}: {column!r} is not text: {text!r:.60}")
        yield _LONE_SURROGATE.sub("\ufffd", text) if text and not text.isascii() else text or ""
