"""Reads delimited tables: CSV, TSV with or without quoting, and spreadsheet exports."""

import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fastw2v._runtime.logger import log_info

DELIMITERS = "\t;,|"
WHITESPACE = " "  # As a delimiter, it stands for any run of spaces and tabs.
MAX_TITLE_LINES = 20

_NO_DELIMITER = "\0"  # For a table of one column. Readers reject text that contains NUL.
_MAX_FIELD_LENGTH = 2**30
_LOOKAHEAD_LINES = 10_000
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=([\t !#-~])"?[,;\t]*\s*', re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)


class Header(NamedTuple):
    """A table's column names."""

    fields: list[str]
    delimiter: str
    line_number: int
    data_line_number: int


class _Record(NamedTuple):
    """A row, and the lines that it spans."""

    fields: list[str]
    lines: list[str]


@functools.cache
def _load_csv_module() -> Any:
    """Returns a private instance of `_csv`, whose field size limit is not the process's."""
    import importlib.util

    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_FIELD_LENGTH)
    return module


def _parse_record(lines: Iterable[str], delimiter: str, skip_spaces: bool) -> _Record | None:
    """Parses the first record, or returns None if one of its quoted fields is malformed."""
    csv = _load_csv_module()
    parsed_lines, source_lines = itertools.tee(lines)
    reader = csv.reader(
        parsed_lines, delimiter=delimiter, strict=True, skipinitialspace=skip_spaces
    )
    try:
        fields = next(reader)
    except csv.Error:
        return None
    return _Record(fields, list(itertools.islice(source_lines, reader.line_num)))


def _is_well_quoted(fields: list[str], lines: list[str]) -> bool:
    """Returns whether every field that contains a quote is quoted, as RFC 4180 requires."""
    text = "".join(lines)
    offset = 0
    for field in fields:
        if text.startswith('"', offset):
            offset += field.count('"') + 2
        elif '"' in field:
            return False
        offset += len(field) + 1
    return True


def _split_literally(line: str, delimiter: str) -> list[str]:
    """Splits at every delimiter. A quote that does not enclose a whole field is text."""
    fields = line.rstrip("\r\n").split(delimiter)
    for index, field in enumerate(fields):
        if field.lstrip(" ").startswith('"') and (
            record := _parse_record([field], _NO_DELIMITER, skip_spaces=True)
        ):
            fields[index] = record.fields[0]
    return fields


def split_row(line: str, delimiter: str | None = None) -> list[str]:
    """Returns the unquoted fields of one line. The default delimiter is detected."""
    delimiter = delimiter or detect_delimiter([line])
    if delimiter == WHITESPACE:
        line = line.strip(" \t\r\n")
        if '"' not in line:
            return re.split("[ \t]+", line)
    if '"' in line and len(delimiter) == 1:
        record = _parse_record([line], delimiter, skip_spaces=False)
        if delimiter == WHITESPACE or not (record and _is_well_quoted(*record)):
            record = _parse_record([line], delimiter, skip_spaces=True)
        if record:
            return record.fields
    return _split_literally(line, delimiter)


def count_record_lines(lines: Sequence[str], delimiter: str) -> int:
    """Returns how many of these unterminated lines the first record spans."""
    record = _parse_record((line + "\n" for line in lines), delimiter[0], skip_spaces=False)
    return len(record.lines) if record and _is_well_quoted(*record) else 1


def detect_delimiter(lines: Sequence[str], min_field_count: int = 2) -> str:
    """Returns the first delimiter that splits a majority of the lines, or else WHITESPACE."""
    unquoted_lines = [
        re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])', "", line) for line in lines
    ]
    for delimiter in DELIMITERS:
        match_count = sum(line.count(delimiter) >= min_field_count - 1 for line in unquoted_lines)
        if 2 * match_count > len(lines):
            return delimiter
    return WHITESPACE


def parse_delimiter_directive(line: str) -> str | None:
    """Returns the delimiter that Excel's first line `sep=;` declares."""
    match = _DELIMITER_DIRECTIVE.fullmatch(line)
    return match[1] if match else None


def parse_number(field: str) -> float | None:
    """Returns the finite number in a field, written with a decimal point or a decimal comma."""
    field = unicodedata.normalize("NFKC", field).strip().replace("\N{MINUS SIGN}", "-")
    return float(field.replace(",", ".")) if _NUMBER.fullmatch(field) else None


def _has_stray_quote(lines: Iterator[str], delimiter: str, field_count: int) -> bool:
    """Returns whether the next lines have a quote that no CSV writer would have written."""
    for line in itertools.islice(lines, _LOOKAHEAD_LINES):
        if '"' in line:
            record = _parse_record(itertools.chain([line], lines), delimiter, skip_spaces=False)
            if not (record and len(record.fields) == field_count and _is_well_quoted(*record)):
                return True
    return False


def read_rows(
    name: str, lines: Iterable[str], delimiter: str, field_count: int, line_number: int = 1
) -> Iterator[list[str]]:
    """Yields each row of `lines`, which keep their line terminators. Blank lines are skipped.

    Many tab-separated files quote nothing. Where lines are valid both as one quoted record and
    as separate rows, they are separate rows only if the file has a stray quote elsewhere.

    Raises:
        ValueError: A row does not have `field_count` fields, or has a malformed quoted field.
    """
    may_be_unquoted = delimiter in ("\t", _NO_DELIMITER)
    is_unquoted = False
    checked_line_number = 0
    remaining = iter(lines)

    # Most records are one line. For those, one reader is reused, and fed a line at a time.
    csv = _load_csv_module()
    pending: list[str] = []
    spaced_quote = f'{delimiter} "'
    line_reader = csv.reader(iter(pending.pop, None), delimiter=delimiter, strict=True)

    def parse_single_line(line: str) -> list[str] | None:
        pending.append(line)
        try:
            fields: list[str] = next(line_reader)
        except (csv.Error, IndexError):  # IndexError: the record continues on the next line.
            return None
        if len(fields) != field_count:
            return None
        # Outside unquoted TSV, only a space before an opening quote permits another parse.
        is_ambiguous = may_be_unquoted or line[0] == " " or spaced_quote in line
        return None if is_ambiguous and not _is_well_quoted(fields, [line]) else fields

    def peek_lines(first_line: str) -> Iterator[str]:
        nonlocal remaining
        remaining, lookahead = itertools.tee(remaining)
        return itertools.chain([first_line], lookahead)

    def is_whole_row(line: str) -> bool:
        return line.count(delimiter) == field_count - 1

    def read_quoted_record(line: str) -> _Record | None:
        nonlocal is_unquoted, checked_line_number
        record = _parse_record(peek_lines(line), delimiter, skip_spaces=False)
        is_valid = record and len(record.fields) == field_count and _is_well_quoted(*record)
        if not (may_be_unquoted and is_whole_row(line)):
            if is_valid:
                return record
            return _parse_record(peek_lines(line), delimiter, skip_spaces=True)
        if not (record and is_valid):
            is_unquoted = True
        elif len(record.lines) == 1 or not all(map(is_whole_row, record.lines)):
            return record
        elif not is_unquoted and line_number > checked_line_number:
            is_unquoted = _has_stray_quote(peek_lines(line), delimiter, field_count)
            checked_line_number = line_number + _LOOKAHEAD_LINES // 2
        return _Record(_split_literally(line, delimiter), [line]) if is_unquoted else record

    while (line := next(remaining, None)) is not None:
        line_count = 1
        if '"' not in line:
            fields = line.rstrip("\r\n").split(delimiter)
        elif parsed_fields := parse_single_line(line):
            fields = parsed_fields
        elif record := read_quoted_record(line):
            fields = record.fields
            line_count = len(record.lines)
            for _ in range(line_count - 1):
                next(remaining)
        else:
            raise ValueError(
                f"{name}, line {line_number}: a malformed row: a quoted field has no closing "
                f"quote before a delimiter: {line!r:.80}"
            )
        if len(fields) == field_count and line.strip("\r\n"):
            yield fields
        elif line.strip().strip(delimiter):
            raise ValueError(
                f"{name}, line {line_number}: a malformed row: {len(fields)} fields, "
                f"expected {field_count} as in the header: {line!r:.80}"
            )
        line_number += line_count


def _find_column(header: list[str], column: str) -> list[int]:
    """Returns the indices of the exact name, or else of the name with surrounding spaces."""
    names = header if column in header else [field.strip() for field in header]
    return [index for index, field in enumerate(names) if field == column]


def _is_title(line: str, delimiter: str, header: list[str]) -> bool:
    fields = split_row(line, delimiter)
    if line.startswith("#") or not any(map(str.strip, fields)):
        return True
    return bool(fields[0]) and sum(map(bool, fields)) < sum(map(bool, header))


def find_header(
    name: str, lines: Iterable[str], column: str
) -> tuple[Header | None, Iterator[str]]:
    """Returns the header that has `column`, or None for a blank file, and the lines after it.

    The header may follow a `sep=` line and titles.
    """
    remaining = iter(lines)
    delimiters = ",\t;|"
    titles: list[str] = []
    candidates: list[Header] = []
    for line_number in itertools.count(1):
        remaining, lookahead = itertools.tee(remaining)
        first_lines = list(itertools.islice(lookahead, MAX_TITLE_LINES))
        del lookahead  # It would buffer the whole file.
        if not first_lines or len(titles) > MAX_TITLE_LINES:
            break
        line = next(remaining)
        if not titles and (declared := parse_delimiter_directive(line)):
            delimiters = declared
            continue
        if not line.strip():
            continue
        headers = {}
        for delimiter in delimiters:
            record = _parse_record(first_lines, delimiter, skip_spaces=False)
            is_valid = record and _is_well_quoted(*record)
            headers[delimiter] = (
                record if record and is_valid else _Record(split_row(line, delimiter), [line])
            )
        delimiter, (header, header_lines) = max(
            headers.items(),
            key=lambda item: (bool(_find_column(item[1].fields, column)), len(item[1].fields)),
        )
        candidate = Header(header, delimiter, line_number, line_number + len(header_lines))
        indices = _find_column(header, column)
        if indices and all(_is_title(title, delimiter, header) for title in titles):
            if len(indices) > 1:
                raise ValueError(f"{name}, line {line_number}: there are two columns {column!r}")
            if titles:
                log_info(f"{name}: skipped the title above the header: {titles!r:.200}")
            return candidate, itertools.islice(remaining, len(header_lines) - 1, None)
        titles.append(line)
        candidates.append(candidate)
    if candidates:
        row = next((row for row in candidates if any(row.fields[1:])), candidates[0])
        raise create_column_error(f"{name}, line {row.line_number}", column, row.fields)
    return None, remaining


def read_column(name: str, lines: Iterable[str], column: str) -> Iterator[str]:
    """Yields one column of a table with a header."""
    header, remaining = find_header(name, lines, column)
    if header:
        field_count = len(header.fields)
        delimiter = header.delimiter if field_count > 1 else _NO_DELIMITER
        rows = read_rows(name, remaining, delimiter, field_count, header.data_line_number)
        yield from map(operator.itemgetter(_find_column(header.fields, column)[0]), rows)


def create_column_error(location: str, column: object, names: Iterable[str]) -> ValueError:
    return ValueError(f"{location}: there is no column {column!r}, only {list(names)!r:.300}")
