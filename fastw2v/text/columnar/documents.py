"""Reads a table's column of texts or of token lists, with one document for each row."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fastw2v.text.columnar.batches import Column, ColumnSelector, flatten_lists, import_arrow
from fastw2v.text.columnar.ids import IdEncoder, get_string_buffers
from fastw2v.text.sources.encoding import EncodedBlock
from fastw2v.text.sources.text_files import BLOCK_BYTES


def select_document_column(column: str | None) -> ColumnSelector:
    """Returns a selector of `column`, or by default of a table's only column."""

    def select(table_name: str, names: list[str]) -> Sequence[str]:
        if column is None and len(names) != 1:
            raise ValueError(
                f"{table_name} is a table with the columns {names!r:.300}; "
                "select its text with column=..."
            )
        return names if column is None else [column]

    return select


def has_lists(column: Column) -> bool:
    return hasattr(column.values, "value_lengths")


def encode_lists(columns: Iterable[Column], encoder: IdEncoder) -> Iterator[EncodedBlock]:
    """Yields the token lists of each batch."""
    for column in columns:
        if not has_lists(column):
            raise column.create_error(0, f"has {column.values.type}, but earlier rows have lists")
        column.require_values()
        ends = np.cumsum(column.values.value_lengths().to_numpy(), dtype=np.int64)
        tokens = flatten_lists(column)._replace(row_ends=ends)
        yield EncodedBlock(encoder.encode_column(tokens, allows_empty=True), ends)


def _require_texts(column: Column) -> None:
    column.require_values()
    if column.values.type != import_arrow().large_string():
        raise ValueError(
            f"{column.table_name}: the column {column.name!r} must have text or lists of tokens, "
            f"got {column.values.type}; if each row is an event, use Corpus.from_events with "
            "group_by=..."
        )


def iterate_texts(columns: Iterable[Column]) -> Iterator[str]:
    for column in columns:
        _require_texts(column)
        yield from column.values.to_pylist()


def join_lines(columns: Iterable[Column]) -> Iterator[bytes]:
    """Yields UTF-8 blocks with one line for each text."""
    spaces = bytes.maketrans(b"\r\n\0", b"   ")
    for column in columns:
        _require_texts(column)
        text, offsets = get_string_buffers(column.values)
        start = 0
        while start < len(offsets) - 1:
            stop = min(int(offsets.searchsorted(offsets[start] + BLOCK_BYTES)), len(offsets) - 1)
            block = text[offsets[start] : offsets[stop]].tobytes().translate(spaces)
            ends = offsets[start + 1 : stop + 1] - offsets[start]
            yield np.insert(np.frombuffer(block, np.uint8), ends, ord("\n")).tobytes()
            start = stop
