"""Reads word2vec text and binary files, fastText .vec files, GloVe files and tables."""

import contextlib
import itertools
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.validation import validate_optional_integer
from fastw2v.io.files import Path, get_uncompressed_size, open_input, resolve_local_path
from fastw2v.io.word_lists import read_word_counts
from fastw2v.text.columnar.batches import is_columnar_file
from fastw2v.vectors.formats import arrow, npy
from fastw2v.vectors.formats.delimited import unescape_field
from fastw2v.vectors.formats.layout import Layout, ReadOptions, read_layout
from fastw2v.vectors.formats.parsers import (
    KeyedBlock,
    TruncatedFileError,
    convert_values,
    parse_blocks,
)
from fastw2v.vectors.selection import match_digits
from fastw2v.vectors.table import (
    Key,
    VectorTable,
    convert_keys,
    get_row_locks,
    get_writable_vectors,
)

_BLOCK_VALUES = 1 << 20
_INTEGER = re.compile(r"(?:0|-?[1-9][0-9]{0,99})(?:\.0+)?")  # pandas writes 7 as 7.0 beside a null.
# word2vec.c and Stanford GloVe add these to any vocabulary.
_SPECIAL_KEYS = ("</s>", "<unk>")


def read_vectors(
    path: Path,
    options: ReadOptions,
    datatype: DTypeLike = np.float32,
    words: Iterable[Key] | Callable[[Any], bool] | None = None,
    key_type: type[str] | type[int] = str,
) -> tuple[dict[Any, int], NDArray[Any]]:
    """Returns each key's row, and the matrix. See `KeyedVectors.load_word2vec_format`."""
    dtype = np.dtype(datatype)
    if dtype.kind != "f":
        raise ValueError(f"datatype must be a float type, got {dtype}")
    if key_type not in (str, int):
        raise ValueError(f"key_type must be str or int, got {key_type!r}")
    limit = validate_optional_integer("limit", options.limit, 1)
    name = resolve_local_path(path)
    spellings = None if words is None or callable(words) else convert_keys("words", words)
    spelling_set = set(map(str, spellings or ()))
    with contextlib.ExitStack() as stack:
        expected_count = 0
        if not (npy.is_npy_path(name) or is_columnar_file(name)):
            file = stack.enter_context(open_input(path, options.member))
            layout = read_layout(file, name, options)
            file_size = get_uncompressed_size(path)
            expected_count = _get_expected_count(layout, name, limit, file_size)
            blocks: Iterator[KeyedBlock] = parse_blocks(
                file, name, layout, options, dtype, file_size or 0
            )
            vector_size = layout.vector_size
            if layout.columns and layout.columns.has_escaped_keys:
                blocks = _restore_csv_keys(blocks, not layout.buffered.startswith(b'"'))
        else:
            vector_size, blocks = _read_typed_blocks(name, dtype, limit)
        builder = _MatrixBuilder(vector_size, dtype, expected_count if words is None else 0)
        keys: list[Any]
        for keys, values in blocks:
            if key_type is int:
                keys = [_parse_integer_key(str(key), name) for key in keys]
            if words is not None:
                if callable(words):
                    is_selected = list(map(bool, map(words, keys)))
                else:
                    is_selected = list(map(spelling_set.__contains__, map(str, keys)))
                keys = list(itertools.compress(keys, is_selected))
                values = values[is_selected]
            builder.append_rows(keys, values)
    if builder.duplicate_count:
        warnings.warn(
            f"{name}: {builder.duplicate_count:,} rows repeat an earlier word, such as "
            f"{builder.duplicate_key!r}; the first vector of each is kept",
            stacklevel=3,
        )
    return builder.index, builder.trim_matrix()


def _get_expected_count(layout: Layout, name: str, limit: int | None, file_size: int | None) -> int:
    """Returns the header's row count, if the file's size confirms it, and otherwise 0."""
    if layout.row_count is None or file_size is None:
        return 0
    expected_count = min(layout.row_count, limit or layout.row_count)
    if expected_count * (4 if layout.is_binary else 2) * layout.vector_size > file_size:
        raise TruncatedFileError(
            f"{name}, line 1: the header states {layout.row_count:,} rows of "
            f"{layout.vector_size:,} numbers, more than {file_size:,} bytes can hold"
        )
    return expected_count


def _restore_csv_keys(blocks: Iterator[KeyedBlock], may_be_integers: bool) -> Iterator[KeyedBlock]:
    """Inverts `save_csv`, which quotes all keys unless all are integers."""
    if may_be_integers:  # A spreadsheet drops the quotes, so only all the keys can tell.
        pending = deque(blocks)
        may_be_integers = all(all(map(_INTEGER.fullmatch, keys)) for keys, _ in pending)
        blocks = (pending.popleft() for _ in range(len(pending)))
    for keys, values in blocks:
        yield list(map(_convert_integer if may_be_integers else unescape_field, keys)), values


def _read_typed_blocks(
    name: str, dtype: np.dtype[Any], limit: int | None
) -> tuple[int, Iterator[KeyedBlock]]:
    """Returns the vector size and the rows of a NumPy, Parquet or Arrow file."""
    blocks: Iterator[KeyedBlock]
    if npy.is_npy_path(name):
        all_keys, matrix = npy.read_npy(name)
        step = _BLOCK_VALUES // matrix.shape[1] + 1
        slices = (slice(start, start + step) for start in range(0, len(matrix), step))
        blocks = ((all_keys[rows], matrix[rows]) for rows in slices)
    else:
        blocks = (rows[:2] for rows in arrow.iterate_rows(name, None, None))
    if (first := next(blocks, None)) is None:
        raise ValueError(f"{name} is empty")

    def convert_blocks() -> Iterator[KeyedBlock]:
        row_count = 0
        for keys, source in itertools.chain([first], blocks):
            keys = keys[: limit and limit - row_count]
            values, problem = convert_values(source[: len(keys)], dtype)
            if problem:
                raise ValueError(f"{name}, row {row_count + len(values) + 1}: {problem}")
            yield keys, values
            row_count += len(keys)
            if row_count == limit:
                return

    return first[1].shape[1], convert_blocks()


def read_counts(path: Path | None, index: dict[Any, int], options: ReadOptions) -> NDArray[Any]:
    """Returns each key's count in a "word count" file, or without one, gensim's placeholders."""
    if path is None:
        return np.arange(len(index), 0, -1)
    counts = dict(reversed(read_word_counts(path, options.encoding, options.errors)))
    return np.array([counts.get(str(key), 0) for key in index])


def intersect_word2vec_format(
    self: VectorTable,
    fname: Path,
    lockf: float = 0.0,
    binary: bool | None = None,
    encoding: str = "utf8",
    unicode_errors: str = "strict",
) -> None:
    """Copies a file's vectors for the known keys, and adds no key. An integer matches its digits.

    Args:
        fname: A file that `load_word2vec_format` reads.
        lockf: The `vectors_lockf` of the copied rows. 0 freezes them, and 1 trains them further.
        binary, encoding, unicode_errors: As for `load_word2vec_format`.
    """
    index = self.key_to_index
    options = ReadOptions(binary, None, encoding, unicode_errors)
    found, vectors = read_vectors(fname, options, words=list(map(str, index)))
    if vectors.shape[1] != self.vector_size:
        raise ValueError(f"{fname} has {vectors.shape[1]} dimensions; expected {self.vector_size}")
    rows = [index[match_digits(key, index)] for key in found]
    get_writable_vectors(self)[rows] = vectors
    self.vectors_lockf = get_row_locks(self)
    self.vectors_lockf[rows] = lockf


def _parse_integer_key(key: str, name: str) -> int | str:
    if key in _SPECIAL_KEYS:
        return key
    if not _INTEGER.fullmatch(key):  # "007" and "7" would be one key.
        raise ValueError(f"{name}: the key {key!r:.60} is not a plain integer; omit key_type=int")
    return _convert_integer(key)


def _convert_integer(key: str) -> int:
    return int(key.partition(".")[0])


class _MatrixBuilder:
    """Collects rows in one matrix that grows in place. A repeated key keeps its first row."""

    def __init__(self, vector_size: int, dtype: np.dtype[Any], capacity: int) -> None:
        self.index: dict[Any, int] = {}
        self.duplicate_count = 0
        self.duplicate_key: object = None
        self._row_bytes = vector_size * dtype.itemsize
        self._require_memory(capacity)
        self._matrix = np.empty((capacity, vector_size), dtype)

    def _require_memory(self, row_count: int) -> None:
        require_memory(
            row_count * self._row_bytes,
            f"a matrix of {row_count:,} vectors",
            "load fewer with limit or words, or use float16",
        )

    def append_rows(self, keys: list[Any], values: NDArray[Any]) -> None:
        start = len(self.index)
        rows = list(map(self.index.setdefault, keys, itertools.count(start)))
        if len(self.index) < start + len(keys):
            is_new = np.array(rows) == np.arange(start, start + len(keys))
            self.duplicate_count += len(keys) - int(is_new.sum())
            self.duplicate_key = keys[is_new.argmin()]
            self.index.update(zip(itertools.compress(keys, is_new), itertools.count(start)))
            values = values[is_new]
        end = start + len(values)
        if end > len(self._matrix):
            self._require_memory(end)
            self._matrix.resize((end + end // 32, self._matrix.shape[1]), refcheck=False)
        self._matrix[start:end] = values

    def trim_matrix(self) -> NDArray[Any]:
        self._matrix.resize((len(self.index), self._matrix.shape[1]), refcheck=False)
        return self._matrix
