"""Reads selected columns of table files and of Arrow-compatible objects as record batches."""

import contextlib
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.io import tables
from fastw2v.io.files import open_raw_input
from fastw2v.text.sources import columns, text_files

# Receives a table's name and its column names, and returns the names to read.
type ColumnSelector = Callable[[str, list[str]], Sequence[str]]

BATCH_ROWS = 1 << 18

_PARQUET_SIGNATURE = b"PAR1\x15"
_FEATHER_SIGNATURE = b"ARROW1\0\0"
_TEXT_BLOCK_BYTES = 1 << 24
# Either a run without quotes, a quoted field, or a quote inside an unquoted field.
_WELL_QUOTED = rb'(?:[^"]++|(?<![^%b\r\n])"(?:[^"]++|"")*+"(?=[%b\r\n])|(?<=[^%b\r\n])")*+'


class Column(NamedTuple):
    """Consecutive values of one column, and their location for error messages."""

    values: Any  # A pyarrow.Array.
    name: str
    table_name: str
    first_row: int
    is_untyped: bool  # From a delimited file, in which every value is a string.
    row_ends: NDArray[np.int64] | None = None  # Set if the values are the elements of lists.

    def create_error(self, index: int, problem: str) -> ValueError:
        if self.row_ends is not None:
            index = int(self.row_ends.searchsorted(index, side="right"))
        return ValueError(
            f"{self.table_name}, row {self.first_row + index + 1}: "
            f"the column {self.name!r} {problem}"
        )

    def select_rows(self, rows: slice) -> "Column":
        return self._replace(values=self.values[rows], first_row=self.first_row + rows.start)

    def require_values(self) -> None:
        """Raises ValueError for the first null."""
        if self.values.null_count:
            index = self.values.is_null().index(True).as_py()
            raise self.create_error(index, "has a null; drop or fill such rows")


def import_arrow(module: str = "") -> Any:
    """Returns `pyarrow`, or one of its modules."""
    return import_extra(f"pyarrow.{module}".rstrip("."), "tables", "reading or writing this table")


def is_arrow_object(source: object) -> bool:
    """Returns whether `source` exports its data by the Arrow PyCapsule interface."""
    return any(hasattr(type(source), f"__arrow_c_{kind}__") for kind in ("stream", "array"))


def is_pandas_frame(source: object) -> bool:
    return hasattr(type(source), "iloc") and hasattr(type(source), "columns")


def _read_signature(path: str) -> bytes:
    if not os.path.isfile(path):  # Reading a pipe would consume its data.
        return b""
    with open_raw_input(path) as file:
        return file.read(len(_FEATHER_SIGNATURE))


def is_columnar_file(path: str) -> bool:
    """Returns whether a file is in the Parquet or the Arrow IPC format."""
    return _read_signature(path).startswith((_PARQUET_SIGNATURE, _FEATHER_SIGNATURE))


def list_table_files(paths: Sequence[Any]) -> list[str]:
    """Like `list_files`, without the markers that Spark and Dask put in a directory."""
    markers = ("_SUCCESS", "_metadata", "_common_metadata")
    return [path for path in text_files.list_files(paths) if os.path.basename(path) not in markers]


def select_columns(selected: Sequence[str]) -> ColumnSelector:
    """Returns a selector of fixed names."""
    return lambda _table_name, _names: selected


def read_batches(
    source: Any,
    select: ColumnSelector,
    encoding: str = "utf-8",
    errors: str = "strict",
    workers: int = 1,
) -> Iterator[list[Column]]:
    """Yields the selected columns of consecutive rows.

    Args:
        source: Parquet, Arrow IPC, CSV or JSON Lines files, an object with the Arrow interface,
            or a dict of columns.
        select: Selects the columns of each file, or of the object. For a delimited file, it is
            first called without names, and its first result locates the header.
        encoding, errors: How to decode text files.
        workers: With 1, Arrow uses no threads.
    """
    if paths := text_files.get_paths(source):
        for path in list_table_files(paths):
            with _translate_errors(path):
                if is_columnar_file(path):
                    yield from _read_columnar_file(path, select, workers)
                else:
                    yield from _read_text_file(path, select, encoding, errors)
    else:
        name = f"the {type(source).__name__}"
        with _translate_errors(name):
            yield from _read_object(name, source, select)


@contextlib.contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    arrow = import_arrow()
    try:
        yield
    except arrow.ArrowMemoryError:
        raise
    except arrow.ArrowException as error:
        raise ValueError(f"cannot read {name}: {', '.join(map(str, error.args)):.300}") from None


def _resolve_columns(name: str, names: list[str], select: ColumnSelector) -> list[str]:
    selected = list(select(name, names))
    for column in selected:
        if column not in names:
            raise tables.create_column_error(name, column, names)
        if names.count(column) > 1:
            raise ValueError(f"{name}: there are two columns {column!r}")
    return selected


def _split_batches(
    name: str, batches: Any, selected: list[str], is_untyped: bool = False
) -> Iterator[list[Column]]:
    first_row = 0
    for batch in batches:
        for start in range(0, len(batch), BATCH_ROWS):
            rows = batch.slice(start, BATCH_ROWS)
            yield [
                Column(_convert_layout(rows[column]), column, name, first_row, is_untyped)
                for column in selected
            ]
            first_row += len(rows)


def _convert_layout(values: Any) -> Any:
    """Decodes dictionaries, and gives all strings one layout."""
    arrow = import_arrow()
    if arrow.types.is_dictionary(values.type):
        return _convert_layout(values.dictionary).take(values.indices)
    if values.type == arrow.uuid():
        return arrow.array([value and str(value) for value in values.to_pylist()], "large_string")
    is_string = values.type in (arrow.string(), arrow.string_view(), arrow.binary())
    return values.cast(arrow.large_string()) if is_string else values


def flatten_lists(column: Column) -> Column:
    """Returns the elements of a column of lists."""
    return column._replace(values=_convert_layout(column.values.flatten()))


def _read_object(name: str, source: Any, select: ColumnSelector) -> Iterator[list[Column]]:
    arrow = import_arrow()
    if not (isinstance(source, Mapping) or is_arrow_object(source)):
        raise TypeError(
            "a table is a path, a dict of columns, or an object with the Arrow interface, such as "
            f"a pandas or Polars DataFrame; got {type(source).__name__} {source!r:.60}"
        )
    if isinstance(source, Mapping) or is_pandas_frame(source):
        # Columns that are not selected are not converted, since they may hold any object.
        selected = _resolve_columns(name, list(map(str, source)), select)
        arrays = {
            str(label): _convert_values(name, label, source[label])
            for label in source
            if str(label) in selected
        }
        batches = arrow.table(arrays).to_batches()
    elif hasattr(type(source), "dtype") or isinstance(source, arrow.Array | arrow.ChunkedArray):
        selected = _resolve_columns(name, ["values"], select)
        batches = arrow.table({"values": source}).to_batches()
    else:
        is_stream = hasattr(type(source), "__arrow_c_stream__")
        batches = arrow.RecordBatchReader.from_stream(source if is_stream else arrow.table(source))
        selected = _resolve_columns(name, batches.schema.names, select)
    return _split_batches(name, batches, selected)


def _convert_values(name: str, label: object, values: Any) -> Any:
    arrow = import_arrow()
    if isinstance(values, arrow.ChunkedArray):
        return values
    try:
        return arrow.array(values, from_pandas=True)
    except (arrow.ArrowInvalid, TypeError, OverflowError) as error:
        raise ValueError(f"{name}: the column {label!r} must have one type: {error}") from None


def _read_columnar_file(path: str, select: ColumnSelector, workers: int) -> Iterator[list[Column]]:
    with import_arrow().OSFile(path) as file:
        if _read_signature(path) == _FEATHER_SIGNATURE:
            reader = import_arrow("ipc").open_file(file)
            selected = _resolve_columns(path, reader.schema.names, select)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = import_arrow("parquet").ParquetFile(
                file, pre_buffer=False, page_checksum_verification=True
            )
            selected = _resolve_columns(path, reader.schema_arrow.names, select)
            distinct = list(dict.fromkeys(selected))
            batches = reader.iter_batches(BATCH_ROWS, columns=distinct, use_threads=workers > 1)
        try:
            yield from _split_batches(path, batches, selected)
        except OSError as error:
            if error.errno:
                raise
            raise ValueError(f"{path} is corrupt: {error!s:.200}") from None


def describe_columnar_file(path: str) -> dict[str, Any]:
    """Returns the format, the row count and the column types in a file's metadata."""
    with _translate_errors(path), import_arrow().OSFile(path) as file:
        if _read_signature(path) == _FEATHER_SIGNATURE:
            reader = import_arrow("ipc").open_file(file)
            schema = reader.schema
            batches = map(reader.get_batch, range(reader.num_record_batches))
            description = {"format": "Arrow IPC", "rows": sum(map(len, batches))}
        else:
            reader = import_arrow("parquet").ParquetFile(file)
            schema = reader.schema_arrow
            description = {"format": "Parquet", "format_version": reader.metadata.format_version}
            description["rows"] = reader.metadata.num_rows
    return description | {"columns": {field.name: str(field.type) for field in schema}}


def _read_text_file(
    path: str, select: ColumnSelector, encoding: str, errors: str
) -> Iterator[list[Column]]:
    with io.BytesIO() as buffer:
        buffer.writelines(text_files.read_valid_blocks(path, encoding, errors))
        data = buffer.getvalue()
    first_line = re.search(rb"\S[^\r\n]*", data)
    if first_line is None:
        return iter(())
    if columns.JSON_START.match(first_line[0].decode()):
        return _read_json_lines(path, data, first_line[0], select)
    return _read_delimited(path, data, select)


def _read_json_lines(
    path: str, data: bytes, first_line: bytes, select: ColumnSelector
) -> Iterator[list[Column]]:
    """The first record fixes the types, so that a string is never taken for a timestamp."""
    arrow = import_arrow()
    reader = import_arrow("json")
    try:
        record = dict(json.loads(first_line).items())
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(f"{path}, row 1: not one whole JSON object: {first_line!r:.60}") from None
    selected = _resolve_columns(path, list(record), select)
    fields = {column: _infer_json_type(column, data) for column in selected}
    # Arrow counts rows from the start of a block, so a file of up to 1 GiB is one block.
    options = reader.ReadOptions(use_threads=False, block_size=min(len(data) + 1, 1 << 30))

    def parse_records() -> Any:
        parsing = reader.ParseOptions(arrow.schema(fields), unexpected_field_behavior="ignore")
        return reader.read_json(arrow.BufferReader(data), options, parsing)

    while True:
        try:
            return _split_batches(path, parse_records().to_batches(), selected)
        except arrow.ArrowInvalid as error:
            # An integer column has a float, such as 7.0.
            column = _find_float_column(fields, data) if "to int64" in str(error) else None
            if column is None:
                reason, _, row = str(error).partition(" in row ")
                location = f"{path}, row {int(row) + 1}" if row.isdecimal() else path
                raise ValueError(f"{location}: {reason:.200}") from None
            is_list = arrow.types.is_list(fields[column])
            fields[column] = arrow.list_(arrow.float64()) if is_list else arrow.float64()


def _iterate_json_values(column: str, data: bytes) -> Iterator[Any]:
    for line in io.BytesIO(data):
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            yield json.loads(line)[column]


def _infer_json_type(column: str, data: bytes) -> Any:
    values = (value for value in _iterate_json_values(column, data) if value not in (None, []))
    return import_arrow().infer_type([next(values, "")])


def _find_float_column(fields: dict[str, Any], data: bytes) -> str | None:
    for column, field_type in fields.items():
        if getattr(field_type, "value_type", field_type) == import_arrow().int64():
            values = _iterate_json_values(column, data)
            lists = (value if isinstance(value, list) else [value] for value in values)
            if float in map(type, itertools.chain.from_iterable(lists)):
                return column
    return None


def _read_delimited(path: str, data: bytes, select: ColumnSelector) -> Iterator[list[Column]]:
    arrow = import_arrow()
    csv = import_arrow("csv")
    compute = import_arrow("compute")
    lines = (line[0].decode() for line in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)", data))
    header, _ = tables.find_header(path, lines, select(path, [])[0])
    if header is None:
        return
    names = [field.strip() for field in header.fields]
    selected = _resolve_columns(path, names, select)
    skipped = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n)){%d}" % (header.data_line_number - 1), data)
    start = skipped.end() if skipped else len(data)
    if start == len(data):
        return
    delimiter = header.delimiter if len(names) > 1 else "\x1f"
    _check_quotes(path, data, start, delimiter)
    problems = []

    def handle_ragged_row(row: Any) -> str:
        if not row.text.strip().strip(delimiter) or row.text.startswith("#"):
            return "skip"
        problems.append(
            f"{path}, row {row.number}: a malformed row: {row.actual_columns} fields, "
            f"expected {len(names)} as in the header: {row.text!r:.80}"
        )
        return "error"

    labels = [name if name in selected else f"\0{index}" for index, name in enumerate(names)]
    try:
        table = csv.read_csv(
            arrow.BufferReader(arrow.py_buffer(data).slice(start)),
            csv.ReadOptions(use_threads=False, block_size=_TEXT_BLOCK_BYTES, column_names=labels),
            csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=handle_ragged_row
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(labels, arrow.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except arrow.ArrowInvalid:
        if problems:
            raise ValueError(problems[0]) from None
        raise
    del data, lines, skipped
    is_kept = compute.invert(compute.starts_with(table[0], "# "))
    for values in table.columns[1:] if is_kept.null_count else ():
        is_kept = compute.coalesce(is_kept, compute.if_else(values.is_valid(), True, None))
    if not compute.all(is_kept, skip_nulls=False).as_py():  # Drops comments and empty rows.
        table = table.filter(is_kept)
    for batch in _split_batches(path, table.to_batches(), selected, is_untyped=True):
        yield [column._replace(values=compute.ascii_trim(column.values, " ")) for column in batch]


def _check_quotes(path: str, data: bytes, start: int, delimiter: str) -> None:
    """Arrow would read all rows after an unclosed quote as one field."""
    pattern = re.compile(_WELL_QUOTED % ((re.escape(delimiter.encode()),) * 3))
    match = pattern.match(data, start) if b'"' in data else None
    if match and match.end() < len(data):
        raise ValueError(
            f"{path}, line {text_files.count_lines(data[: match.end()]) + 1}: a malformed row: "
            "a quoted field has no closing quote before a delimiter"
        )
