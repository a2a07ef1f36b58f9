"""Partitions input files among MPI ranks, and sums word counts across ranks."""

import codecs
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable
from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.keys import Key
from fastw2v.io.files import get_uncompressed_size, open_raw_input
from fastw2v.text.sources import text_files
from fastw2v.text.sources.encoding import EncodedBlock, intern_words

_MAX_UNSPLIT_LINE_BYTES = 1 << 20
_LINE_END = re.compile(rb"\n|\r(?=[^\n])")
_WHITESPACE = re.compile(rb"[ \t\n]")
_UNSEEKABLE_ENCODINGS = ("utf-16", "utf-32", "utf-7", "iso2022")
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples modulo 1 are a low-discrepancy sequence.


class FileShard:
    """One rank's equal byte range of the concatenated input files.

    A compressed file or a table cannot be read from an offset. Each rank whose range overlaps it
    reads all of it, and keeps a proportional fraction of its lines or records.

    Attributes:
        is_used: Whether the source consisted of files, and so was partitioned.
        starts_inside_line: Whether the range starts inside a line of the previous rank.
    """

    def __init__(self, communicator: Communicator, has_records: bool) -> None:
        self._communicator = communicator
        self._has_records = has_records
        self._intervals: dict[str, tuple[float, float]] = {}  # Subintervals of [0, 1), by path.
        self._batch_count = 0
        self.is_used = False
        self.starts_inside_line = False

    def read_files(
        self, paths: list[str], encoding: str, errors: str
    ) -> Iterator[text_files.NamedBlocks]:
        """Yields the name and blocks of each file segment in this rank's range."""
        for path in paths:
            if not os.path.isfile(path):
                raise ValueError(f"{path} is a stream, which ranks cannot share; pass a file")
        communicator = self._communicator
        sizes = list(map(os.path.getsize, paths))
        listing = list(zip(map(os.path.basename, paths), sizes, strict=True))
        checksum = zlib.crc32(ascii(listing).encode())
        communicator.require_equal(
            {"the input": f"{len(paths)} files of {sum(sizes):,} bytes ({checksum:08x})"}
        )
        self.is_used = True
        start = sum(sizes) * communicator.rank // communicator.size
        stop = sum(sizes) * (communicator.rank + 1) // communicator.size
        for path, size in zip(paths, sizes, strict=True):
            if max(0, start) < min(size, stop):
                yield self._read_segment(
                    path, size, max(0, start), min(size, stop), encoding, errors
                )
            start -= size
            stop -= size

    def select_records(self, path: str, records: Iterable[str]) -> Iterator[str]:
        """Yields this rank's fraction of a file's records."""
        return (text for index, text in enumerate(records) if self._is_selected(path, index))

    def select_rows(self, row_count: int) -> slice:
        """Returns this rank's part of some rows that every rank has."""
        self.is_used = True
        communicator = self._communicator
        # The parts rotate, so that batches of one row are distributed too.
        part = (communicator.rank + self._batch_count) % communicator.size
        self._batch_count += 1
        return slice(*(row_count * index // communicator.size for index in (part, part + 1)))

    def select_documents(self, blocks: Iterable[EncodedBlock]) -> Iterator[EncodedBlock]:
        """Yields this rank's part of each block of whole documents."""
        for ids, ends in blocks:
            rows = self.select_rows(len(ends))
            offsets = np.append(0, ends)[rows.start : rows.stop + 1]
            yield EncodedBlock(ids[offsets[0] : offsets[-1]], offsets[1:] - offsets[0])

    def _read_segment(
        self, path: str, size: int, start: int, stop: int, encoding: str, errors: str
    ) -> text_files.NamedBlocks:
        self._intervals[path] = (start / size, stop / size)
        if stop - start == size or self._has_records:
            return path, text_files.read_file_blocks(path, encoding, errors)
        is_unseekable = codecs.lookup(encoding).name.startswith(_UNSEEKABLE_ENCODINGS)
        if is_unseekable or not get_uncompressed_size(path):
            blocks = self.select_lines(path, text_files.read_file_blocks(path, encoding, errors))
            return f"rank {self._communicator.rank}'s part of {path}", blocks
        with open_raw_input(path) as file:
            start, is_inside_line = _find_boundary(file, start, size)
            stop, _ = _find_boundary(file, stop, size)
        self.starts_inside_line |= is_inside_line
        name = f"{path} from byte {start:,}" if start else path
        return name, _read_byte_range(path, start, stop, encoding, errors)

    def _is_selected(self, path: str, index: int) -> bool:
        low, high = self._intervals[path]
        return low <= index * _GOLDEN_RATIO % 1 < high

    def select_lines(self, path: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Selects groups of whole lines. A group ends at the last line break of a block."""
        group_index = 0
        for block in blocks:
            end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if end and self._is_selected(path, group_index):
                yield block[:end]
            group_index += bool(end)
            if end < len(block) and self._is_selected(path, group_index):
                yield block[end:]


def _find_boundary(file: IO[bytes], offset: int, size: int) -> tuple[int, bool]:
    """Returns the next line start and False, or in a very long line a token start and True."""
    if offset in (0, size):
        return offset, False
    file.seek(offset - 1)
    text = file.read(_MAX_UNSPLIT_LINE_BYTES)
    match = _LINE_END.search(text)
    if not match and len(text) == _MAX_UNSPLIT_LINE_BYTES:
        match = _WHITESPACE.search(text)
        match = match or _WHITESPACE.search(text + file.read(text_files.MAX_TOKEN_BYTES))
    return (offset - 1 + match.end(), match[0] in b" \t") if match else (size, False)


class _RangeReader(io.RawIOBase):
    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file = file
        self._remaining = max(0, length)

    def read(self, size: int = -1, /) -> bytes:
        size = min(size, self._remaining)
        data = self._file.read(size)
        if len(data) < size:
            raise ValueError(f"{self._file.name} was truncated while it was being read")
        self._remaining -= size
        return data


def _read_byte_range(
    path: str, start: int, stop: int, encoding: str, errors: str
) -> Iterator[bytes]:
    with open_raw_input(path) as file:
        file.seek(start)
        reader: Any = _RangeReader(file, stop - start)
        yield from text_files.read_stream_blocks(reader, encoding, errors)


class CountedWords(Protocol):
    """The part of `Corpus` that word counting needs."""

    @property
    def counts(self) -> NDArray[np.int64]: ...

    def decode(self, ids: NDArray[np.integer[Any]]) -> list[Key]: ...


def gather_word_counts(
    corpus: CountedWords, communicator: Communicator, min_count: int, max_rare_count: int = 0
) -> tuple[list[Key], NDArray[np.int64]]:
    """Returns words and their counts over all ranks, in order of first appearance.

    Args:
        corpus: This rank's shard.
        communicator: The ranks. Each must call this function.
        min_count: Every word with at least this count is returned.
        max_rare_count: So are up to this many of the most frequent remaining words.
    """
    if communicator.size == 1:
        ids = _select_ids(corpus.counts, min_count, max_rare_count)
        return corpus.decode(ids), corpus.counts[ids]

    # Each word is summed by the rank that its hash selects, so no rank holds all rare words.
    keys = corpus.decode(np.arange(len(corpus.counts)))
    encoded_keys = (str(key).encode("utf-8", "surrogatepass") for key in keys)
    owner_ranks = np.fromiter(map(zlib.crc32, encoded_keys), np.int64) % communicator.size
    words = np.array(keys, object)
    partitions = [np.flatnonzero(owner_ranks == rank) for rank in range(communicator.size)]
    received = communicator.all_to_all(
        [(words[ids], corpus.counts[ids], ids + (communicator.rank << 32)) for ids in partitions]
    )
    words, counts, sort_keys = map(np.concatenate, zip(*received, strict=True))
    word_ids = intern_words(words.tolist(), WordTable())
    first_indices = np.unique(word_ids, return_index=True)[1]
    totals = np.zeros(len(first_indices), np.int64)
    np.add.at(totals, word_ids, counts)

    # The most frequent rare words overall are among those of each partition.
    ids = _select_ids(totals, min_count, max_rare_count)
    indices = first_indices[ids]
    gathered = communicator.all_gather((words[indices], totals[ids], sort_keys[indices]))
    words, counts, sort_keys = map(np.concatenate, zip(*gathered, strict=True))
    order = sort_keys.argsort()
    order = order[_select_ids(counts[order], min_count, max_rare_count)]
    return words[order].tolist(), counts[order]


def _select_ids(counts: NDArray[np.int64], min_count: int, max_rare_count: int) -> NDArray[np.intp]:
    """Returns the selected ids in ascending order. Among tied rare words, lower ids win."""
    is_selected = counts >= min_count
    if max_rare_count:
        rare_ids = np.flatnonzero(~is_selected)
        is_selected[rare_ids[np.argsort(-counts[rare_ids], kind="stable")[:max_rare_count]]] = True
    return np.flatnonzero(is_selected)
