"""Detects the layout of a vector file from its first bytes."""

import codecs
import re
import warnings
from collections import Counter
from typing import IO, NamedTuple

from fastw2v.io import tables
from fastw2v.io.archive import has_archive_signature
from fastw2v.io.files import reject_known_formats
from fastw2v.vectors.formats.columns import KEY_COLUMN_NAME, TableColumns, find_named_columns

MAX_VECTOR_SIZE = 100_000
MAX_ROW_BYTES = 1 << 24

_SAMPLE_LINES = 40
_CARRIAGE_RETURN_PROBLEM = "a carriage return inside the line; end lines with LF or CRLF"
# The row count, the vector size and, from Deeplearning4j, a document count.
_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})([ \t]+\d{1,18})?[ \t\r]*(?:\n|\Z)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_NOT_FINITE = re.compile(rb"[-+]?(?:nan|inf|infinity)", re.IGNORECASE)
_DECIMAL_KEY = re.compile(rb"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?(?:[,;]|$)")


class ReadOptions(NamedTuple):
    """The arguments of `KeyedVectors.load_word2vec_format` that describe the file."""

    binary: bool | None
    no_header: bool | None
    encoding: str
    errors: str
    limit: int | None = None
    member: str | None = None


class Layout(NamedTuple):
    is_binary: bool
    vector_size: int
    row_count: int | None  # None if no header states it.
    header_line_count: int
    buffered: bytes  # The bytes after the header that have been read.
    columns: TableColumns | None = None  # Set for a table, whose fields may be quoted.


def read_layout(file: IO[bytes], name: str, options: ReadOptions) -> Layout:
    start = file.read(1 << 16)
    reject_known_formats(start, name)
    if has_archive_signature(start):
        raise ValueError(
            f"{name} is in the native format; use KeyedVectors.load, on an uncompressed file"
        )
    start = (start + file.readline(MAX_ROW_BYTES)).removeprefix(codecs.BOM_UTF8)
    header = None if options.no_header else _HEADER.match(start)
    if header is None or not _is_count_header(header, start[header.end() :], options):
        if options.binary or options.no_header is False:
            raise ValueError(
                f"{name}, line 1: expected a header with the row count and the vector size, "
                f"got {start[:60]!r}"
            )
        return _detect_headerless_layout(start, name, options)

    size = int(header[2])
    if not 0 < size <= MAX_VECTOR_SIZE:
        raise ValueError(f"{name}, line 1: the size must be 1 to {MAX_VECTOR_SIZE:,}, got {size:,}")
    rows = start[header.end() :]
    is_binary = _detect_binary(rows, options.encoding)
    if options.binary is not None and not options.binary and is_binary:
        raise ValueError(f"{name} is binary; omit binary=False")
    if options.binary and _has_text_rows(rows):
        raise ValueError(f"{name} is text; omit binary=True")
    is_binary = is_binary or bool(options.binary)
    return Layout(is_binary, size, int(header[1]), header[0].count(b"\n"), rows)


def _is_count_header(header: re.Match[bytes], rows: bytes, options: ReadOptions) -> bool:
    """Tells a header from a first row of integers, and from the column labels "0 1"."""
    if not header[3]:
        return (header[1], header[2]) != (b"0", b"1") or not rows.strip()
    lines = _split_lines(rows)
    size = _detect_vector_size(lines)
    # With two dimensions and integer keys, three integers are a row.
    is_text_header = size == int(header[2]) and not (size == 2 and lines[0][0].isdigit())
    return is_text_header or _detect_binary(rows, options.encoding)


def _detect_headerless_layout(start: bytes, name: str, options: ReadOptions) -> Layout:
    lines = _split_lines(start)
    if not lines:
        raise ValueError(f"{name} is empty")
    if b"\n" not in start.rstrip() and b"\r" in start.strip():
        raise ValueError(f"{name}, line 1: {_CARRIAGE_RETURN_PROBLEM}")
    raw_lines = start.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    text_lines = [line.decode(options.encoding, "replace") for line in raw_lines]

    def create_table_layout(skipped_count: int, columns: TableColumns) -> Layout:
        offset = sum(len(line) + 1 for line in raw_lines[:skipped_count])
        return Layout(
            False, len(columns.value_indices), None, skipped_count, start[offset:], columns
        )

    if not options.no_header and (table := find_named_columns(text_lines)):
        return create_table_layout(*table)
    data_lines = lines[1:] if len(lines) > 2 else lines  # The first may be a table's header.
    if not options.no_header and all(_DECIMAL_KEY.match(line[0]) for line in data_lines):
        raise ValueError(
            f"{name} has numbers but no words, as a projector file does; "
            "export the vectors with their keys in the first column"
        )
    size = _detect_vector_size(lines)
    layout = Layout(False, size, None, 0, start)
    # The usual GloVe file starts with a complete row of decimals.
    is_glove = _count_trailing_numbers(lines[0]) == size > 1 and b"." in lines[0][-1]
    if not is_glove and (table := _detect_table(text_lines, size, options)):
        layout = create_table_layout(*table)
    if not 0 < layout.vector_size <= MAX_VECTOR_SIZE:
        excerpt = b" ".join(lines[0][:4]).decode(errors="replace")
        raise ValueError(
            f"{name} is not a file of vectors: each line must be a word and then 1 to "
            f"{MAX_VECTOR_SIZE:,} numbers, but it starts with {excerpt!r:.80}"
        )
    return layout


def _detect_table(
    lines: list[str], spaced_size: int, options: ReadOptions
) -> tuple[int, TableColumns] | None:
    """Like `find_named_columns`, for other column names or a delimiter other than whitespace."""
    lines = [line.rstrip(",;\r") for line in lines]
    delimiter = max(
        [tables.WHITESPACE, *tables.DELIMITERS],
        key=lambda delimiter: sum(
            _count_values(tables.split_row(line, delimiter)) for line in lines if delimiter in line
        ),
    )
    rows = [tables.split_row(line, delimiter) for line in lines]
    sizes = Counter(filter(None, map(_count_values, rows)))
    if not sizes:
        return None
    size = sizes.most_common(1)[0][0]
    # Titles and column names have no number. An open quote starts a key with a line break.
    skipped_count = next(
        index
        for index, row in enumerate(rows)
        if any(map(_is_value, row[1:])) or lines[index].count('"') % 2
    )
    if re.search(r"\s-?\d*\.\d+$", rows[skipped_count][0]):  # As in "word 0.1, 0.2, 0.3".
        return None
    if _are_column_labels(rows[skipped_count], size) and sizes.total() > 1:
        skipped_count += 1
    skipped_count = 0 if options.no_header else skipped_count
    for row in rows[:skipped_count]:
        if len(row) > size and all(row) and not KEY_COLUMN_NAME.fullmatch(row[0]):
            warnings.warn(
                f"the row {row!r:.60} was skipped as column labels; "
                "if it is a vector, pass no_header=True",
                stacklevel=6,
            )
    is_spaced = size <= spaced_size or delimiter in (tables.WHITESPACE, "\t")
    if is_spaced and not any(line.strip() for line in lines[:skipped_count]):
        return None
    return skipped_count, TableColumns(delimiter, size + 1, 0, list(range(1, size + 1)))


def _count_values(row: list[str]) -> int:
    """Counts the numbers at the end of a row, after its key."""
    return [False, *map(_is_value, row[1:])][::-1].index(False)


def _is_value(field: str) -> bool:
    return _is_number(field.strip().encode(errors="replace")) or bool(
        "," in field and tables.parse_number(field) is not None
    )


def _are_column_labels(row: list[str], size: int) -> bool:
    labels = [field.strip() for field in row[-size:]]
    is_from_0 = labels == list(map(str, range(size)))
    if len(row) == size or KEY_COLUMN_NAME.fullmatch(row[0]):
        return is_from_0 or labels == list(map(str, range(1, size + 1)))
    return is_from_0 and size > 2


def _has_text_rows(start: bytes) -> bool:
    """Returns whether most of the first lines end in a number, whatever bytes their keys have."""
    lines = [
        fields for line in start.split(b"\n", 20)[:20] if (fields := _split_fields(line[-100:]))
    ]
    numeric_count = sum(len(fields) > 1 and bool(_NUMBER.fullmatch(fields[-1])) for fields in lines)
    return 2 * numeric_count >= max(1, len(lines))


def _detect_binary(start: bytes, encoding: str) -> bool:
    if _has_text_rows(start):
        return False
    sample = start[:8192].partition(b" ")[2]
    try:
        codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeError:
        return True
    return bool(_CONTROL.search(sample))


def _split_lines(start: bytes) -> list[list[bytes]]:
    lines = start.lstrip(b" \t\r\n").split(b"\n", 20)[:20]
    return list(filter(None, map(_split_fields, lines)))


def _split_fields(line: bytes) -> list[bytes]:
    return [field for field in line.replace(b"\t", b" ").replace(b"\r", b" ").split(b" ") if field]


def _is_number(field: bytes) -> bool:
    return bool(_NUMBER.fullmatch(field) or _NOT_FINITE.fullmatch(field))


def _count_trailing_numbers(fields: list[bytes]) -> int:
    return [False, *map(_is_number, fields[1:])][::-1].index(False)


def _detect_vector_size(lines: list[list[bytes]]) -> int:
    """Returns the most frequent count of trailing numbers. A tie prefers a positive count."""
    sizes = Counter(map(_count_trailing_numbers, lines))
    return max(sizes, key=lambda size: (sizes[size], size > 0), default=0)


def describe_bad_row(line: bytes, size: int) -> str:
    """Returns the reason why the parser rejected a line."""
    fields = _split_fields(line)
    if b"\r" in line.rstrip():
        return _CARRIAGE_RETURN_PROBLEM
    decimals = [field for field in fields[1:] if re.match(rb"-?\d+\.|-?nan$", field)]
    for field in fields[1:][-size:] + decimals:
        if not _NUMBER.fullmatch(field):
            kind = "a finite number" if _NOT_FINITE.fullmatch(field) else "a number"
            return f"{field.decode(errors='replace')!r:.60} is not {kind}"
    return f"expected a word and {size} numbers, got {_count_trailing_numbers(fields)}"


def may_be_truncated(line: bytes) -> bool:
    """Returns whether an unterminated last line ends in an unusually short number."""
    *other_lengths, last_length = map(len, _split_fields(line)[1:] or [b""])
    return len(other_lengths) >= 4 and last_length < min(other_lengths) - 1
