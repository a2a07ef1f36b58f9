"""gensim's three text readers. `Corpus` reads their files natively instead of iterating them."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from fastw2v._runtime.validation import validate_integer, validate_optional_integer
from fastw2v.io.files import Path
from fastw2v.text.sources import columns, text_files
from fastw2v.text.sources.encoding import EncodedBlock

# The separators of `str.split` that the native tokenizer lacks, and CR, since only LF ends a line.
_EXTRA_SEPARATORS = [
    separator.encode()
    for separator in "\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    + "".join(map(chr, range(0x2000, 0x200B)))
]


class LineSentence:
    """A restartable iterable with a token list for each nonblank line of a UTF-8 file.

    Args:
        source: A path, or a seekable open file.
        max_sentence_length: Longer lines are split into sentences of this many tokens.
        limit: The maximum number of lines to read.
    """

    def __init__(
        self, source: Path | IO[Any], max_sentence_length: int = 10_000, limit: int | None = None
    ) -> None:
        self.source = source
        self.limit = validate_optional_integer("limit", limit, 0)
        self.max_sentence_length = validate_integer("max_sentence_length", max_sentence_length, 1)

    def __iter__(self) -> Iterator[list[str]]:
        return LineSource([self.source], self.max_sentence_length).iterate_sentences(self.limit)


class PathLineSentences(LineSentence):
    """Like `LineSentence`, for all files under a directory, in name order.

    Args:
        source: A directory or a file.
        max_sentence_length: Longer lines are split into sentences of this many tokens.
        limit: The maximum number of lines to read from each file.
    """

    def __init__(
        self, source: Path, max_sentence_length: int = 10_000, limit: int | None = None
    ) -> None:
        super().__init__(source, max_sentence_length, limit)
        self.input_files = text_files.list_files([source])

    def __iter__(self) -> Iterator[list[str]]:
        return LineSource(self.input_files, self.max_sentence_length).iterate_sentences(self.limit)


class Text8Corpus(LineSentence):
    """A file's tokens in sentences of equal length, ignoring line breaks.

    Args:
        fname: A path.
        max_sentence_length: The number of tokens in each sentence except the last.
    """

    def __init__(self, fname: Path, max_sentence_length: int = 10_000) -> None:
        super().__init__(fname, max_sentence_length)
        self.fname = fname

    def __iter__(self) -> Iterator[list[str]]:
        source = LineSource([self.fname], self.max_sentence_length, ignores_lines=True)
        return source.iterate_sentences(self.limit)


class LineSource(NamedTuple):
    """The inputs and splitting rules of one of the readers above."""

    inputs: list[Any]  # Paths or open files.
    max_sentence_length: int
    ignores_lines: bool = False

    @classmethod
    def from_reader(cls, reader: Any) -> "LineSource | None":
        """Returns None unless `reader` is fastw2v's or gensim's, and reads whole local files."""
        if type(reader).__module__ not in (__name__, "gensim.models.word2vec"):
            return None
        match type(reader).__name__:
            case "LineSentence":
                source = cls([reader.source], reader.max_sentence_length)
            case "PathLineSentences":
                source = cls(reader.input_files, reader.max_sentence_length)
            case "Text8Corpus":
                source = cls([reader.fname], reader.max_sentence_length, ignores_lines=True)
            case _:
                return None
        is_remote = any("://" in path for path in source.inputs if isinstance(path, str))
        return source if getattr(reader, "limit", None) is None and not is_remote else None

    def read_inputs(self) -> Iterator[text_files.NamedBlocks]:
        for source in self.inputs:
            if isinstance(source, str | os.PathLike):
                path = os.fspath(source)
                yield path, text_files.read_file_blocks(path, "utf-8", "strict")
            else:
                source.seek(0)
                yield "the stream", text_files.read_stream_blocks(source, "utf-8", "strict")

    def normalize_separators(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Replaces the separators of `str.split` by spaces, and terminates the last line."""
        separators = [b"\n", *_EXTRA_SEPARATORS] if self.ignores_lines else _EXTRA_SEPARATORS
        is_line_ended = True
        for block in blocks:
            for separator in separators:
                if separator[:1] in block:
                    block = block.replace(separator, b" ")
            is_line_ended = block.endswith(b"\n")
            yield block
        if not is_line_ended:
            yield b"\n"

    def iterate_sentences(self, limit: int | None) -> Iterator[list[str]]:
        for name, blocks in self.read_inputs():
            lines = columns.read_lines(name, self.normalize_separators(blocks), "strict")
            for line in itertools.islice(lines, limit):
                words = line.split()
                for start in range(0, len(words), self.max_sentence_length):
                    yield words[start : start + self.max_sentence_length]

    def split_documents(self, blocks: Iterable[EncodedBlock]) -> Iterator[EncodedBlock]:
        """Drops empty documents and splits long ones, which may span blocks."""
        max_length = self.max_sentence_length
        carried_length = 0
        for ids, ends in blocks:
            bounds = np.concatenate([[-carried_length], ends, [len(ids)]])
            lengths = np.diff(bounds)
            split_counts = lengths // max_length
            first_splits = (split_counts.cumsum() - split_counts).repeat(split_counts)
            split_numbers = np.arange(split_counts.sum()) - first_splits + 1
            splits = bounds[:-1].repeat(split_counts) + split_numbers * max_length
            partial_ends = ends[lengths[:-1] % max_length > 0]
            yield EncodedBlock(ids, np.sort(np.concatenate([splits, partial_ends])))
            carried_length = lengths[-1] % max_length
