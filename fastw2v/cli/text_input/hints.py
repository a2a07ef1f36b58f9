"""Recognizes input that is not one document of text on each line, and names the flag for it."""

import contextlib
import itertools
import os
import re
import shlex
import statistics
import warnings

from fastw2v.io import archive, tables
from fastw2v.text.columnar import batches
from fastw2v.text.corpus import Corpus
from fastw2v.text.graphs.edges import is_known_header
from fastw2v.text.sources import columns, text_files

_SAMPLE_LINES = 2000
_MIN_LINES = 10
_MIN_FRACTION = 0.95
_GROUP_NAME = re.compile("user|customer|session|visitor|client|basket|invoice|playlist", re.I)
_ITEM_NAME = re.compile("item|product|sku|stock|movie|song|track|article|page", re.I)
_TIME_NAME = re.compile(r"time|date|(\b|_)(ts|at)$", re.I)
_TIME_VALUE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}|1\d{9}(\d{3})?$|9\d{8}$")
_SENTENCE_END = re.compile(r"[^\W\d_] ?[.!?]\W*( |$)")
_EVENT_FLAGS = "--group-by USER --column ITEM --order-by TIME"


def warn_about_file(path: str, encoding: str) -> bool:
    """Warns if a file's start suggests another flag. Returns False for a stream, unread."""
    if not os.path.isfile(path):
        return False
    hint = None
    with contextlib.suppress(ValueError):  # The reader reports the problem, with its location.
        if batches.is_columnar_file(path):
            hint = _describe_header(list(batches.describe_columnar_file(path)["columns"]))
        elif not archive.is_archive(path):
            with contextlib.closing(
                text_files.read_file_blocks(path, encoding, "replace")
            ) as blocks:
                text = next(blocks, b"").decode(errors="replace")
            hint = _describe_lines(text.splitlines()[:_SAMPLE_LINES])
    if hint:
        warnings.warn(hint, stacklevel=1)
    return True


def warn_about_documents(corpus: Corpus) -> None:
    """Like `warn_about_file`, for text that has been read from a stream."""
    count = int(corpus.offsets[1 : _SAMPLE_LINES + 1].searchsorted(50 * _SAMPLE_LINES))
    if hint := _describe_lines([" ".join(map(str, document)) for document in corpus[:count]]):
        warnings.warn(hint, stacklevel=1)


def warn_if_single_tokens(corpus: Corpus, column: str) -> None:
    if corpus.total_words >= _MIN_LINES and corpus.max_document_length == 1:
        warnings.warn(
            f"each row has one token in {column!r}, so this looks like an event log; "
            "add --group-by with the column of users or sessions",
            stacklevel=1,
        )


def _describe_header(names: list[str]) -> str | None:
    if is_known_header(names):
        return "this looks like an edge list; add --graph"
    patterns = {"--group-by": _GROUP_NAME, "--column": _ITEM_NAME, "--order-by": _TIME_NAME}
    flags: dict[str, str] = {}
    for flag, pattern in patterns.items():
        matches = (name for name in names if pattern.search(name) and name not in flags.values())
        if name := next(matches, None):
            flags[flag] = name
    if not flags.keys() >= {"--group-by", "--column"}:
        return None
    words = itertools.chain.from_iterable(flags.items())
    return f"this looks like an event log; add {shlex.join(words)}"


def _describe_lines(lines: list[str]) -> str | None:
    data_lines = [line for line in lines if line.strip() and not line.startswith(("#", "%"))]
    if len(data_lines) < _MIN_LINES:
        return None
    if columns.JSON_START.match(data_lines[0]):
        return _describe_header(re.findall(r'"([^"]*)"\s*:', data_lines[0]))
    return _describe_rows(data_lines[:200]) or _describe_prose(lines)


def _describe_rows(lines: list[str]) -> str | None:
    lines = [line[:1000].removesuffix(" {}") for line in lines]
    delimiter = tables.detect_delimiter(lines)
    header, *rows = (
        [field.strip() for field in tables.split_row(line, delimiter)] for line in lines
    )
    field_count = statistics.mode(map(len, rows))
    regular_rows = [row for row in rows if len(row) == field_count]
    if len(regular_rows) < _MIN_FRACTION * len(rows) or field_count < 2:
        return None
    is_short = delimiter != tables.WHITESPACE or field_count <= 6
    if is_short and len(header) == field_count and (hint := _describe_header(header)):
        return hint
    fields = list(zip(*regular_rows, strict=True))
    if field_count > 2 and any(all(map(_TIME_VALUE.match, values)) for values in fields):
        return f"this looks like an event log; with a row of column names, add {_EVENT_FLAGS}"
    has_ids = not any(" " in value for values in fields[:2] for value in values)
    has_weights = field_count == 3 and None not in map(tables.parse_number, fields[2])
    if has_ids and (field_count == 2 or has_weights):
        return (
            f"this looks like an edge list, with rows such as {lines[1]!r:.60}; add --graph, "
            "or for an event log --group-by"
        )
    return None


def _describe_prose(lines: list[str]) -> str | None:
    """Wrapped lines have similar lengths, and break inside sentences."""
    pairs = [pair for pair in itertools.pairwise(map(str.strip, lines)) if all(pair)]
    if len(pairs) < _MIN_LINES:
        return None
    lengths = sorted(len(line) for line, _ in pairs)
    width = lengths[len(lengths) * 9 // 10]
    wrapped_count = sum(
        0.75 * width <= len(line) <= 1.1 * width
        and line[-1] not in ".!?"
        and following[0].islower()
        for line, following in pairs
    )
    sentence_count = sum(bool(_SENTENCE_END.search(line[:200])) for line, _ in pairs)
    if (
        not 35 <= width <= 135
        or 5 * wrapped_count < 2 * len(pairs)
        or 10 * sentence_count < len(pairs)
    ):
        return None
    split = "paragraphs" if any(not line.strip() for line in lines) else "sentences"
    return (
        f"this looks like prose that is wrapped at about {width} characters, and no context "
        f"crosses a line break; add --split {split}"
    )
