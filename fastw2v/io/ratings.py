"""Reads word pairs with human similarity ratings, such as SimLex-999 and WordSim-353."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from fastw2v._runtime.logger import log_info
from fastw2v.io import tables
from fastw2v.io.files import Path
from fastw2v.io.word_lists import WORD_COLUMN_NAME, read_numbered_lines

type RatedPair = tuple[str, str, float]

_SAMPLE_SIZE = 200
_RATING_NAME = re.compile(
    r"(?!.*(sd|std|dev|var))(.*(rating|score|similarity|relatedness|mean|average)"
    r"|(sim|avg|gold|human|simlex|simverb)(?![a-z]))",
    re.IGNORECASE,
)
_MISSING_VALUES = ("na", "n/a", "nan", "inf", "null", "none")


def report_malformed_lines(problems: Sequence[str], path: Path, valid_count: int) -> None:
    """Warns of a few malformed lines, which gensim skips too. Raises if they are the majority."""
    if len(problems) >= valid_count:
        raise ValueError(problems[0] if problems else f"{os.fspath(path)} is empty")
    if problems:
        warnings.warn(
            f"{problems[0]}; such lines were skipped: {len(problems)}",
            skip_file_prefixes=(os.path.dirname(os.path.dirname(__file__)) + os.sep,),
            stacklevel=2,
        )


def read_ratings(
    path: Path,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    rating_column: str | int | None = None,
    errors: str = "strict",
) -> list[RatedPair]:
    """Reads rows of two words and a rating, skipping `#` comments, titles and the header.

    Args:
        path: A delimited table, which may have further columns.
        delimiter: The field delimiter. By default it is detected.
        encoding: The file's text encoding.
        rating_column: The header name or zero-based index of the ratings. It is required only
            if several columns are numeric and neither a name nor a mean identifies one.
        errors: The decoding error handler.

    Returns:
        (first word, second word, rating) for each row.
    """
    lines = list(read_numbered_lines(path, encoding, errors, strip_characters=""))
    if lines and (declared := tables.parse_delimiter_directive(lines[0][1])):
        delimiter = delimiter or declared
        del lines[0]
    # "#tag" may be a word, so such a line is kept until it is parsed.
    lines = [item for item in lines if not re.fullmatch(r'\s*"?#(\W.*)?|[\s,;|"]*', item[1])]
    texts = [line for _, line in lines[:_SAMPLE_SIZE]]
    file_delimiter = delimiter or tables.detect_delimiter(texts, 3)
    lines = list(_join_multiline_records(lines, file_delimiter))
    rows = _split_rows([line for _, line in lines], file_delimiter, is_detected=not delimiter)
    sample = [row for row in rows if len(row) > 2 and _has_number(row)][:_SAMPLE_SIZE] or [
        ["", "", "0"]
    ]
    header_index = _find_header(rows, sample)
    header = rows[header_index] if header_index >= 0 else []
    width = _find_mode(map(len, sample))
    if width > len(header) or (len(header) > width and "1" in header[:2]):
        header = []  # Its names do not align with the columns.
    width = max(width, len(header))
    columns = _select_columns(os.fspath(path), header, sample, width, rating_column)
    if header_index > 0:
        log_info(f"{os.fspath(path)}: skipped the title above the header: {lines[0][1]!r:.80}")

    pairs = []
    problems = []
    for (location, line), row in list(zip(lines, rows, strict=True))[header_index + 1 :]:
        first, second, field = (row[index] if index < len(row) else "" for index in columns)
        rating = tables.parse_number(field)
        # An extra number may be the fraction after an unquoted decimal comma.
        if first and second and rating is not None and not _has_number(row[width:]):
            if line.startswith("#") and not header:
                log_info(f"{location}: skipped a comment: {line!r:.80}")
            else:
                pairs.append((first, second, rating))
        elif not line.lstrip().startswith("#"):
            problems.append(f"{location}: not two words and a number: {line!r:.80}")
    report_malformed_lines(problems, path, len(pairs))
    return pairs


def _find_mode(values: Iterable[int]) -> int:
    """`statistics.mode`, whose module would slow the package's import."""
    return Counter(values).most_common(1)[0][0]


def _has_number(fields: list[str]) -> bool:
    return any(tables.parse_number(field) is not None for field in fields)


def _join_multiline_records(
    lines: list[tuple[str, str]], delimiter: str
) -> Iterator[tuple[str, str]]:
    """Joins the lines of a quoted field, unless each is a complete unquoted row."""
    index = 0
    while index < len(lines):
        location, line = lines[index]
        line_count = 1
        if line.count('"') % 2:
            texts = [text for _, text in lines[index : index + _SAMPLE_SIZE]]
            texts = texts[: tables.count_record_lines(texts, delimiter)]
            if not all(_has_number(text.split(delimiter)[2:]) for text in texts):
                line = "\n".join(texts)
                line_count = len(texts)
        yield location, line
        index += line_count


def _split_rows(lines: list[str], delimiter: str, is_detected: bool) -> list[list[str]]:
    """Returns the stripped fields of each line, without empty fields that only align columns."""
    rows = []
    has_table_started = False
    for line in lines:
        fields = tables.split_row(line, delimiter)
        has_table_started |= len(fields) > 2
        if len(fields) < 3 and is_detected:
            other_fields = tables.split_row(line, tables.detect_delimiter([line], 3))
            # A title such as "Results of 2024" is not a row.
            if has_table_started or not _has_number(other_fields):
                fields = other_fields
        row = [field.strip() for field in fields]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    if rows and _find_mode(sum(map(bool, row)) for row in rows) == 3:
        return [list(filter(None, row)) for row in rows]
    return rows


def _find_header(rows: list[list[str]], sample: list[list[str]]) -> int:
    """Returns the index of the header, or -1. A malformed data row is not a header."""
    words = {word for row in sample for word in row[:2]}
    header_index = -1
    for index, row in enumerate(rows):
        names = [field for field in row[2:] if field.lower() not in _MISSING_VALUES]
        is_rating_named = any(map(_RATING_NAME.match, names))
        are_words_named = sum(bool(WORD_COLUMN_NAME.fullmatch(field)) for field in row) == 2
        if len(row) > 2 and _has_number(row):
            # Annotator columns and pandas' default labels are numbered.
            labels = list(filter(None, row))
            is_numbered = labels == list(map(str, range(len(labels))))
            return index if is_rating_named or is_numbered else header_index
        are_names = names and all(name[:1].isalpha() for name in names[-1:])
        is_unknown_header = are_names and len(row) >= len(sample[0]) and words.isdisjoint(row[:2])
        if is_rating_named or are_words_named or (is_unknown_header and header_index < 0):
            header_index = index
    return header_index


def _select_columns(
    name: str, header: list[str], sample: list[list[str]], width: int, column: str | int | None
) -> tuple[int, int, int]:
    """Returns the indices of the two words and of the rating."""
    numeric = [
        index
        for index in range(width)
        if 2 * sum(_has_number(row[index : index + 1]) for row in sample) > len(sample)
    ]
    textual = [
        index
        for index in range(width)
        if index not in numeric and any(row[index : index + 1] not in ([], [""]) for row in sample)
    ]
    named = [index for index, field in enumerate(header) if WORD_COLUMN_NAME.fullmatch(field)]
    positional = [1, 2] if header[:1] == [""] else [0, 1]
    first, second, *_ = next(found for found in (named, textual, positional) if len(found) > 1)
    if column in header:
        return first, second, header.index(str(column))
    if column is not None:
        if not str(column).isdecimal() or int(column) >= width:
            raise tables.create_column_error(name, column, header or map(str, range(width)))
        return first, second, int(column)

    numeric = [index for index in numeric if index not in (first, second)]
    candidates = [index for index in numeric if index > second] or numeric or [width - 1]
    rated = [index for index in candidates if header and _RATING_NAME.match(header[index])]
    if len(rated) == 1:
        return first, second, rated[0]
    if len(candidates) == 1 or all(_starts_with_mean(row, candidates) for row in sample):
        return first, second, candidates[0]
    labels = [header[index] if header else index for index in candidates]
    raise ValueError(
        f"{name}: each of the columns {labels!r:.200} could be the rating; "
        f"pass rating_column={labels[0]!r} or another"
    )


def _starts_with_mean(row: list[str], indices: list[int]) -> bool:
    """Returns whether the first of these columns is the rounded mean of the others."""
    mean, *values = (tables.parse_number("".join(row[index : index + 1])) for index in indices)
    ratings = [value for value in values if value is not None]
    return mean is not None and len(ratings) > 1 and abs(sum(ratings) / len(ratings) - mean) < 0.051
