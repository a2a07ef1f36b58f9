"""Reads small text files with one item per line: words, word pairs and word counts."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastw2v._runtime.keys import Key
from fastw2v.io import tables
from fastw2v.io.files import Path, open_atomic_output, read_text

WORD_COLUMN_NAME = re.compile(r"(word|term|token)[ _]?[12ab]", re.IGNORECASE)

_WORD_AND_COUNT = re.compile(r"(.+?)[ \t]+(\d{1,18})")
_COMMENT = re.compile(r"# +\w.*|sep=.?")
_EMPTY_ROW = re.compile(r"[,;\s]+")
# "1,000", "&amp;" and ";)" are single words.
_DIGIT_COMMA = re.compile(r"(?<=\d),(?=\d)")
_DELIMITING_SEMICOLON = re.compile(r'[\w"] *; *[\w"]')


class _Line(str):
    """A line of a table. Unlike a JSON string, it may hold several words."""


def read_numbered_lines(
    path: Path, encoding: str = "utf-8", errors: str = "strict", strip_characters: str = " \t"
) -> Iterator[tuple[str, str]]:
    """Yields (location for error messages, stripped line) for each line that is not empty."""
    name = os.fspath(path)
    text = read_text(path, encoding, errors).replace("\r\n", "\n").replace("\r", "\n")
    for line_number, line in enumerate(text.split("\n"), 1):
        if line := line.strip(strip_characters):
            yield f"{name}, line {line_number}", line


def _require_items[Item](items: list[Item], path: Path) -> list[Item]:
    if not items:
        raise ValueError(f"{os.fspath(path)} has no words")
    return items


def read_words(path: Path, encoding: str = "utf-8", errors: str = "strict") -> set[str]:
    """Reads one key per line, verbatim."""
    lines = [line for _, line in read_numbered_lines(path, encoding, errors)]
    return set(_require_items(lines, path))


def _read_items(path: Path, encoding: str, errors: str) -> list[tuple[str, Any]]:
    """Returns (location, item) for each element of a JSON list, or each row of a table."""
    name = os.fspath(path)
    lines = _require_items(list(read_numbered_lines(path, encoding, errors)), path)
    text = "\n".join(line for _, line in lines)
    if not (name.lower().endswith(".json") or re.match(r'\[\s*["\[]|\{\s*"', text)):
        return _require_items(_select_data_rows(lines), path)
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        location = lines[error.lineno - 1][0] if isinstance(error, json.JSONDecodeError) else name
        raise ValueError(f"{location}: not valid JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(items, list) or not items:
        raise ValueError(f"{name} must hold a JSON list of words or pairs, got {items!r:.60}")
    return [(f"{name}, item {number}", item) for number, item in enumerate(items, 1)]


def _select_data_rows(lines: list[tuple[str, str]]) -> list[tuple[str, Any]]:
    """Removes comments, and a table's empty rows, title and header."""
    rows = [(location, _Line(line)) for location, line in lines if not _COMMENT.fullmatch(line)]
    for index, (_, line) in enumerate(rows[:3]):
        names = _split_pair(line)
        if names and all(map(WORD_COLUMN_NAME.fullmatch, names)):
            if all(len(_split_words(title)) == 1 for _, title in rows[:index]):
                rows = rows[index + 1 :]
            break
    nonempty_rows = [row for row in rows if not _EMPTY_ROW.fullmatch(row[1])]
    # In a list with one word per line, a comma is a word.
    is_table = nonempty_rows and all(len(_split_words(line)) > 1 for _, line in nonempty_rows)
    return nonempty_rows if is_table else rows


def _split_words(line: str) -> list[str]:
    masked_line = _DIGIT_COMMA.sub("\0", line)
    delimiter = tables.detect_delimiter([masked_line])
    if delimiter not in "\t;" or (delimiter == ";" and not _DELIMITING_SEMICOLON.search(line)):
        delimiter = ","
    fields = (field.strip(" \t") for field in tables.split_row(masked_line, delimiter))
    return [field.replace("\0", ",") for field in fields if field] or [line]


def _split_pair(line: str) -> list[str] | None:
    if len(words := _split_words(line)) == 2:
        return words
    for delimiter in (",", ";", "|", tables.WHITESPACE):
        words = [field.strip() for field in tables.split_row(line, delimiter)]
        if len(words) == 2 and all(words):
            return words
    return None


def read_word_list(path: Path, encoding: str = "utf-8", errors: str = "strict") -> list[Key]:
    """Reads words from lines, delimited fields or a JSON list. Numbers in JSON rows are skipped."""
    words: list[Key] = []
    for location, item in _read_items(path, encoding, errors):
        if isinstance(item, _Line):
            words += _split_words(item)
        elif isinstance(item, list) and item and isinstance(item[0], str):
            words += [word for word in item if isinstance(word, str)]
        elif isinstance(item, str | int):
            words.append(item)
        else:
            raise ValueError(f"{location}: not a word: {item!r:.60}")
    return words


def read_pairs(
    path: Path, encoding: str = "utf-8", errors: str = "strict"
) -> list[tuple[Key, Key]]:
    """Reads two delimited words per line, or a JSON list of pairs."""
    items = _read_items(path, encoding, errors)
    is_delimited = [
        isinstance(item, _Line) and bool(re.search("[\t,;]", item)) for _, item in items
    ]
    if len(items) > 2 and not is_delimited[0] and all(is_delimited[1:]):
        raise ValueError(
            f"{items[0][0]}: the delimiter of the other lines is missing; "
            f"if it is a title, delete it: {items[0][1]!r:.60}"
        )
    pairs = []
    for location, item in items:
        match _split_pair(item) if isinstance(item, str) else item:
            case [str() | int() as first, str() | int() as second]:
                pairs.append((first, second))
            case _:
                raise ValueError(f"{location}: not two words: {item!r:.60}")
    return pairs


def read_word_counts(
    path: Path, encoding: str = "utf-8", errors: str = "strict"
) -> list[tuple[str, int]]:
    """Reads a vocabulary file of word2vec.c, Stanford GloVe or gensim."""
    counts = []
    for location, line in read_numbered_lines(path, encoding, errors):
        if not (match := _WORD_AND_COUNT.fullmatch(line)):
            raise ValueError(f"{location}: not a word and its count: {line!r:.80}")
        counts.append((match[1], int(match[2])))
    return counts


def write_word_counts(
    path: Path, counts: Iterable[tuple[object, object]], append: bool = False
) -> None:
    """Writes the format that `read_word_counts` reads."""
    with open_atomic_output(path, append) as file:
        file.write("".join(f"{word} {count}\n" for word, count in counts).encode())
