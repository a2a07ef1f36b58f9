"""Reads a delimited text file with an edge on each line."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.tables import parse_integers, parse_numbers, split_lines
from fastw2v._runtime.threads import map_ordered
from fastw2v.io import tables
from fastw2v.text.graphs.edges import EdgeCollector, EdgeColumns, is_known_header, validate_weights
from fastw2v.text.sources import text_files

_SAMPLE_LINES = 200
_MAX_USUAL_FIELDS = 4
_MAX_THREADS = 3  # One thread encodes all nodes, and is the bottleneck beyond this.
_MAX_LINE_BYTES = 1 << 20
_COMMENT = re.compile(rb"^[ \t]*[#%].*", re.MULTILINE)
_HASHTAG = re.compile(r"\s*[#%][^\W\d]")
# The attributes that networkx.write_edgelist appends.
_ATTRIBUTES = re.compile(rb"\{(?:'.*?)??(?:'weight': (?:np\.\w+\()?([^,)}]+).*)?\}$", re.MULTILINE)
_DECIMAL_COMMA_ROW = re.compile(r"[^\s,]+ +[^\s,]+ +\d+(,\d+)?")


class _Layout(NamedTuple):
    delimiter: str
    field_count: int
    indices: list[int]  # The fields of the source, the target and, if there is one, the weight.
    skipped_line_count: int
    has_header: bool
    has_attributes: bool


class _ParsedBlock(NamedTuple):
    text: NDArray[np.uint8]
    spans: NDArray[np.int64]  # (2 * edge_count, 2): each source and then its target.
    integers: NDArray[np.int64] | None  # Their values, if all are integers, which encode faster.
    weights: NDArray[np.float32] | None


def _read_line_blocks(path: str, encoding: str, errors: str) -> Iterator[tuple[int, bytes]]:
    """Yields blocks of whole LF-terminated lines, each with the number of its first line."""
    line_number = 1
    remainder = b""
    for block in text_files.read_valid_blocks(path, encoding, errors):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = remainder + block
        end = block.rfind(b"\n") + 1
        remainder = block[end:]
        if len(remainder) > _MAX_LINE_BYTES:
            line_number += block.count(b"\n")
            raise ValueError(f"{path}, line {line_number}: over 1 MiB; expected one edge")
        if end:
            yield line_number, block[:end]
            line_number += block.count(b"\n")


def _replace_attributes(lines: bytes) -> bytes:
    return _ATTRIBUTES.sub(lambda match: match[1] or b"1", lines)


def _is_number(field: str) -> bool:
    return tables.parse_number(field) is not None


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """Returns whether the commas are decimal, or tabs and spaces both separate numbers."""
    if delimiter == ",":
        return all(map(_DECIMAL_COMMA_ROW.fullmatch, lines))
    text = "\n".join(lines)
    is_mixed = delimiter == "\t" and re.search(r"\d +[-\d]", text)
    return bool(is_mixed) and all(map(_is_number, text.split()))


def _detect_layout(
    path: str, first_line_number: int, block: bytes, columns: EdgeColumns
) -> _Layout | None:
    """Returns None if the block has no row."""
    if block.startswith(b"%%MatrixMarket"):
        raise ValueError(f"{path} is a Matrix Market file; read it with scipy.io.mmread")
    numbered_lines = (
        (number, line)
        for number, line in enumerate(block.split(b"\n"), first_line_number)
        if line.strip(b" \t,;") and (columns.comments is False or not _COMMENT.match(line))
    )
    sample = list(itertools.islice(numbered_lines, _SAMPLE_LINES))
    if not sample:
        return None
    has_attributes = bool(_ATTRIBUTES.search(sample[-1][1]))
    lines = [
        (_replace_attributes(line) if has_attributes else line).decode("utf-8", "surrogatepass")
        for _, line in sample
    ]
    declared = tables.parse_delimiter_directive(lines[0])
    delimiter = declared or tables.detect_delimiter(lines)
    if _is_spaced(lines[-20:], delimiter):
        delimiter = tables.WHITESPACE
    rows = [[field.strip() for field in tables.split_row(line, delimiter)] for line in lines]

    # A title may precede a header that is known by its names.
    names = {columns.source, columns.target, columns.weight} - {None}
    known_headers = (
        index
        for index, row in enumerate(rows[: tables.MAX_TITLE_LINES])
        if names & set(row) or is_known_header(row)
        if all(_is_title(title, row) for title in rows[:index])
    )
    first = bool(declared) if len(rows) > 1 else 0
    has_header = columns.header
    if has_header is not False and (index := next(known_headers, None)) is not None:
        first = index
        has_header = True
    header, *data_rows = rows[first:]
    location = f"{path}, line {sample[first][0]}"
    if has_header is None:
        has_header = bool(names) or _has_label_above_numbers(header, data_rows)
    if len(header) < 2:
        raise ValueError(f"{location}: expected a source and a target, got {lines[first]!r:.80}")
    if has_header:
        selected = columns.select_names(location, header)
        if missing := [name for name in selected if name not in header]:
            raise tables.create_column_error(location, missing[0], header)
        indices = list(map(header.index, selected))
    elif names:
        raise ValueError(f"{path}: columns are selected by name, which requires a header")
    else:
        has_weights = any("".join(row[2:3]) for row in rows[first:])
        if columns.weighted and not has_weights:
            raise ValueError(f"{location}: there is no third field for the weight")
        indices = [0, 1, 2] if has_weights and columns.weighted is not False else [0, 1]
    skipped_line_count = sample[first][0] - 1 + has_header
    return _Layout(delimiter, len(header), indices, skipped_line_count, has_header, has_attributes)


def _is_title(row: list[str], header: list[str]) -> bool:
    return sum(map(bool, row)) != sum(map(bool, header)) and not all(map(_is_number, row))


def _has_label_above_numbers(first_row: list[str], rows: list[list[str]]) -> bool:
    if not rows or any(map(_is_number, first_row)):
        return False
    return any(all(map(_is_number, column)) for column in zip(*rows, strict=False))


class _BlockParser(NamedTuple):
    path: str
    layout: _Layout
    comments: bool | None

    def _remove_comments(self, line_number: int, lines: bytes) -> bytes:
        def remove_comment(match: re.Match[bytes]) -> bytes:
            comment = match[0].decode("utf-8", "surrogatepass")
            is_ambiguous = self.comments is None and _HASHTAG.match(comment)
            layout = self.layout
            if (
                is_ambiguous
                and len(tables.split_row(comment, layout.delimiter)) == layout.field_count
            ):
                number = line_number + lines.count(b"\n", 0, match.start())
                raise _create_comment_error(self.path, number, comment)
            return b""

        has_marker = b"#" in lines or b"%" in lines
        return _COMMENT.sub(remove_comment, lines) if has_marker else lines

    def parse_block(self, block: tuple[int, bytes]) -> _ParsedBlock:
        line_number, lines = block
        layout = self.layout
        if (skipped_count := layout.skipped_line_count - line_number + 1) > 0:
            lines = lines.split(b"\n", skipped_count)[-1] + b"\n"
            line_number += skipped_count
        if self.comments is not False:
            lines = self._remove_comments(line_number, lines)
        if layout.has_attributes:
            lines = _replace_attributes(lines)

        def create_error(line_index: int, problem: str) -> ValueError:
            line = lines.split(b"\n")[line_index].decode(errors="replace")
            return ValueError(
                f"{self.path}, line {line_number + line_index}: {line!r:.80} {problem}"
            )

        text, spans, line_indices, problem = split_lines(
            lines, ord(layout.delimiter), layout.field_count
        )
        if problem and problem[1] < 0:
            raise create_error(problem[0], "has a quoted field with no closing quote on its line")
        if problem:
            reason = f"has {problem[1]} fields; expected {layout.field_count} as in the first row"
            if max(problem[1], layout.field_count) > _MAX_USUAL_FIELDS:
                reason += "; if this is an adjacency list, read it with networkx.read_adjlist"
            raise create_error(problem[0], reason)
        nodes = spans.take(layout.indices[:2], axis=1).reshape(-1, 2)
        if (is_empty := nodes[:, 0] == nodes[:, 1]).any():
            raise create_error(line_indices[is_empty.argmax() // 2], "has an empty node")
        integers = parse_integers(text, nodes[:, 0], nodes[:, 1])
        if len(layout.indices) == 2:
            return _ParsedBlock(text, nodes, integers, None)
        starts, stops = spans[:, layout.indices[2]].T
        numbers = parse_numbers(text, starts, stops, layout.delimiter != ",")
        weights = validate_weights(numbers, lambda row, text: create_error(line_indices[row], text))
        return _ParsedBlock(text, nodes, integers, weights)


def read_edge_list(
    path: str, columns: EdgeColumns, edges: EdgeCollector, encoding: str, errors: str, workers: int
) -> None:
    """Adds the file's edges to `edges`."""
    blocks = _read_line_blocks(path, encoding, errors)
    for first_block in blocks:
        if layout := _detect_layout(path, *first_block, columns):
            break
        _reject_hashtag_rows(path, first_block, columns)
    else:
        return
    _reject_hashtag_rows(path, first_block, columns, layout.skipped_line_count)
    parser = _BlockParser(path, layout, columns.comments)
    edges.start_table(path, may_have_header=columns.header is None and not layout.has_header)
    all_blocks = itertools.chain([first_block], blocks)
    parsed_blocks = map_ordered(parser.parse_block, all_blocks, min(workers, _MAX_THREADS))
    for text, spans, integers, weights in parsed_blocks:
        if integers is None or edges.encoder.has_strings:
            ids = edges.encoder.encode_spans(text, spans[:, 0], spans[:, 1])
        else:
            ids = edges.encoder.encode_integers(integers)
        edges.append(ids[0::2], ids[1::2], weights)


def _reject_hashtag_rows(
    path: str, block: tuple[int, bytes], columns: EdgeColumns, line_count: int | None = None
) -> None:
    """Raises ValueError if the leading comments may be edges between nodes such as "#python"."""
    lines = block[1].decode("utf-8", "surrogatepass").split("\n")[:line_count]
    pattern = re.compile(rf'{_HASHTAG.pattern}\w*[ \t,;|]+"?[#%]\w')
    for number, line in enumerate(lines if columns.comments is None else (), block[0]):
        if pattern.match(line):
            raise _create_comment_error(path, number, line)


def _create_comment_error(path: str, line_number: int, line: str) -> ValueError:
    return ValueError(
        f"{path}, line {line_number}: {line!r:.80} is either a comment or an edge; "
        "pass comments=True to skip such lines, or comments=False to read them"
    )
