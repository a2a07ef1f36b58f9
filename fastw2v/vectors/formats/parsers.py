"""Parses the rows of a vector file, a block at a time."""

import io
import itertools
import operator
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.io.formats import Rows
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v.io import tables
from fastw2v.vectors.formats.columns import TableColumns
from fastw2v.vectors.formats.layout import (
    MAX_ROW_BYTES,
    Layout,
    ReadOptions,
    describe_bad_row,
    may_be_truncated,
)

MAX_THREADS = 8

_TRUNCATED_ROW = "the file is truncated inside this row"
_TABLE_BLOCK_VALUES = 1 << 16

# Keys, and their values of shape (len(keys), vector_size).
type KeyedBlock = tuple[list[Any], NDArray[Any]]


class _RawBlock(NamedTuple):
    keys: bytes  # Each is followed by a newline.
    values: NDArray[Any]
    lines: NDArray[np.int64] | None  # For text, each row's line index, and then the next line's.
    problem: str | None  # The defect of the row after these.


class TruncatedFileError(ValueError, EOFError):
    """Programs written for gensim catch EOFError."""


class KeyDecodeError(UnicodeDecodeError):
    """The error that programs written for gensim catch, with the location in its message."""

    def __str__(self) -> str:
        return self.reason


def parse_blocks(
    file: IO[bytes],
    name: str,
    layout: Layout,
    options: ReadOptions,
    dtype: np.dtype[Any],
    file_size: int,
) -> Iterator[KeyedBlock]:
    """Yields the rows after the header, up to `options.limit`."""
    if layout.columns:
        return _parse_table(file, name, layout, layout.columns, options, dtype)
    # The blocks in flight are a small fraction of even a small matrix.
    block_bytes = int(np.clip(file_size >> 9, 1 << 17, 1 << (18 if layout.is_binary else 20)))
    parse_rows = _parse_binary if layout.is_binary else _parse_text
    return _decode_blocks(parse_rows(file, layout, dtype, block_bytes), name, layout, options)


def _decode_blocks(
    blocks: Iterator[_RawBlock], name: str, layout: Layout, options: ReadOptions
) -> Iterator[KeyedBlock]:
    """Decodes the keys, checks the row count, and raises each problem with its location."""
    encoding = options.encoding
    limit = options.limit
    row_count = 0
    line_count = layout.header_line_count

    def create_error(block: _RawBlock, row: int, problem: str) -> ValueError:
        if block.lines is None:
            error_class = TruncatedFileError if problem == _TRUNCATED_ROW else ValueError
            return error_class(f"{name}, row {row_count + row + 1}: {problem}")
        return ValueError(f"{name}, line {line_count + block.lines[row] + 1}: {problem}")

    for block in blocks:
        count = len(block.values) if limit is None else min(len(block.values), limit - row_count)
        text = block.keys
        if count < len(block.values) or block.problem:
            text = b"".join(key + b"\n" for key in text.split(b"\n")[:count])
        try:
            keys = text.decode(encoding, options.errors).split("\n")[:-1]
        except UnicodeDecodeError as error:
            problem = _describe_decode_error(encoding)
            problem = str(create_error(block, text.count(b"\n", 0, error.start), problem))
            raise KeyDecodeError(encoding, text, error.start, error.end, problem) from None
        if len(keys) != count:
            raise ValueError(f"{name} cannot be read as {encoding}")
        if layout.row_count is not None:
            for row in range(max(0, layout.row_count - row_count), count):
                # Stanford GloVe's header does not count its last row.
                if row_count + row > layout.row_count or keys[row] != "<unk>":
                    problem = f"more rows than the header's {layout.row_count:,}"
                    raise create_error(block, row, problem)
        yield keys, block.values[:count]
        if row_count + count == limit:
            return
        if block.problem:
            raise create_error(block, count, block.problem)
        row_count += count
        line_count += 0 if block.lines is None else int(block.lines[-1])
    if layout.row_count is not None and row_count < layout.row_count:
        location = f"row {row_count + 1}" if layout.is_binary else f"line {line_count + 1}"
        raise TruncatedFileError(
            f"{name}, {location}: the file is truncated, "
            f"after {row_count:,} of the header's {layout.row_count:,} rows"
        )


def _describe_decode_error(encoding: str) -> str:
    return f"the word is not valid {encoding}; pass encoding=..., or unicode_errors='replace'"


def convert_values(source: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], str | None]:
    """Returns the rows before the first value that is not finite in `dtype`, and that problem."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = source.astype(dtype, copy=False)
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values, None
    row, column = np.argwhere(~is_finite)[0]
    return values[:row], f"{source[row, column]} is not a finite {dtype}"


def _create_block(rows: Rows, dtype: np.dtype[Any], problem: str | None) -> _RawBlock:
    values, value_problem = convert_values(rows.values, dtype)
    lines = None if rows.lines is None else np.append(rows.lines, rows.line_count)
    return _RawBlock(rows.keys, values, lines, value_problem or problem)


def _parse_text(
    file: IO[bytes], layout: Layout, dtype: np.dtype[Any], block_bytes: int
) -> Iterator[_RawBlock]:
    size = layout.vector_size

    def read_blocks() -> Iterator[bytes]:
        text = layout.buffered
        while text := text + file.read(block_bytes):
            text += b"" if text.endswith(b"\n") else file.readline(MAX_ROW_BYTES)
            if may_be_truncated(text[text.rfind(b"\n") + 1 :]):
                warnings.warn("the file may be truncated inside its last number", stacklevel=2)
            yield text
            text = b""

    def parse_block(text: bytes) -> _RawBlock:
        last_line_start = text.rfind(b"\n") + 1
        is_too_long = len(text) - last_line_start >= MAX_ROW_BYTES
        lines = text[:last_line_start] if is_too_long else text
        rows = Rows(lines if lines.endswith(b"\n") else lines + b"\n", size, False)
        problem = f"a line of more than {MAX_ROW_BYTES >> 20} MiB" if is_too_long else None
        if rows.has_bad_row:
            problem = describe_bad_row(text[rows.consumed_bytes :].partition(b"\n")[0], size)
        return _create_block(rows, dtype, problem)

    return map_ordered(parse_block, read_blocks(), min(get_usable_core_count(), MAX_THREADS))


def _parse_binary(
    file: IO[bytes], layout: Layout, dtype: np.dtype[Any], block_bytes: int
) -> Iterator[_RawBlock]:
    buffer = bytearray(layout.buffered)
    pending_count = len(buffer)
    read_count = 1
    while read_count:
        buffer += bytes(max(0, pending_count + block_bytes - len(buffer)))
        with memoryview(buffer) as view:
            read_count = file.readinto(view[pending_count:])  # type: ignore[attr-defined]
            rows = Rows(view[: pending_count + read_count], layout.vector_size, True)
        pending = buffer[rows.consumed_bytes : pending_count + read_count]
        pending_count = len(pending)
        buffer[:pending_count] = pending
        problem = None
        if rows.has_bad_row or pending_count > MAX_ROW_BYTES:
            problem = f"expected a word, a space and {layout.vector_size} float32 values"
        elif pending.strip() and not read_count:
            problem = _TRUNCATED_ROW
        yield _create_block(rows, dtype, problem)


def _parse_table(
    file: IO[bytes],
    name: str,
    layout: Layout,
    columns: TableColumns,
    options: ReadOptions,
    dtype: np.dtype[Any],
) -> Iterator[KeyedBlock]:
    """Reads a table as pandas, R or a spreadsheet writes it."""
    first_line = layout.header_line_count + 1
    size = layout.vector_size
    delimiter = columns.delimiter
    trailing_delimiter = re.compile(rf"(?<=\d){re.escape(delimiter)}(?=\r?$)")

    def decode_lines() -> Iterator[str]:
        rest = iter(lambda: file.readline(MAX_ROW_BYTES), b"")
        for number, line in enumerate(
            itertools.chain(io.BytesIO(layout.buffered), rest), first_line
        ):
            try:
                text = line.decode(options.encoding, options.errors)
            except UnicodeDecodeError as error:
                problem = f"{name}, line {number}: {_describe_decode_error(options.encoding)}"
                raise KeyDecodeError(
                    error.encoding, line, error.start, error.end, problem
                ) from None
            is_padded = (
                text.count(delimiter) >= columns.field_count and not columns.has_escaped_keys
            )
            yield trailing_delimiter.sub("", text) if is_padded else text

    indices = columns.value_indices
    # With one index, `itemgetter` would return a field instead of a sequence.
    select_values = operator.itemgetter(
        *indices if size > 1 else [slice(indices[0], indices[0] + 1)]
    )
    rows = tables.read_rows(name, decode_lines(), delimiter, columns.field_count, first_line)
    rows = itertools.islice(filter(any, rows), options.limit)
    while block := list(itertools.islice(rows, _TABLE_BLOCK_VALUES // size + 1)):
        keys = [row[columns.key_index] for row in block]
        fields = list(map(select_values, block))
        try:
            source = np.array(fields, float)
        except ValueError:  # A decimal comma, or not a number, which becomes NaN.
            source = np.array([list(map(tables.parse_number, row)) for row in fields], float)
        values, problem = convert_values(source, dtype)
        if problem:
            row = len(values)
            column = len(convert_values(source[row, :, None], dtype)[0])
            raise ValueError(
                f"{name}: the row of {keys[row]!r:.60} must have {size} finite {dtype} numbers, "
                f"got {fields[row][column]!r:.60} in column {indices[column] + 1}"
            )
        yield keys, values
