"""Selects the encoder for each kind of source."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable
from fastw2v._runtime.keys import Key
from fastw2v.io.files import Path
from fastw2v.text.columnar import batches, documents
from fastw2v.text.columnar.ids import IdEncoder
from fastw2v.text.settings import TextSettings, apply_function
from fastw2v.text.sharding import FileShard
from fastw2v.text.sources import columns, containers, splitting, text_files
from fastw2v.text.sources.encoding import (
    CountedKeys,
    EncodedBlock,
    encode_array,
    encode_sentences,
    encode_texts,
)
from fastw2v.text.sources.line_sentences import LineSource
from fastw2v.text.sources.table_detection import reject_table
from fastw2v.text.sources.text_files import NamedBlocks, get_paths

type Sentences = Iterable[Iterable[Key]] | NDArray[np.integer[Any]]
type Files = Path | Sequence[Path] | IO[bytes] | IO[str]


class Texts(NamedTuple):
    """Marks strings as documents rather than paths."""

    texts: Iterable[str]


def is_stream(source: object) -> bool:
    """Returns True for files and file wrappers, but not for a corpus class that defines `read`."""
    return hasattr(source, "read") and hasattr(source, "readline")


def _is_native_arrow(source: object) -> bool:
    """Unlike those of pandas and Polars, these libraries' objects do not iterate as rows."""
    library = type(source).__module__.partition(".")[0]
    return batches.is_arrow_object(source) and library not in ("pandas", "polars")


class Reader(NamedTuple):
    """Reads a source into id blocks. Of the settings, it applies only `tokenize`."""

    encoding: str
    errors: str
    column: str | None
    settings: TextSettings
    workers: int
    shard: FileShard | None = None
    split: str = "lines"

    def read_any(self, source: Any) -> tuple[CountedKeys, Iterator[EncodedBlock]]:
        """Like `read`, and also for the tables that Arrow reads."""
        table = source.texts if isinstance(source, Texts) else source
        if not self._is_arrow_table(table, may_be_paths=table is source):
            return self.read(source)
        select = documents.select_document_column(self.column)
        rows = batches.read_batches(table, select, self.encoding, self.errors, self.workers)
        parts: Iterator[batches.Column] = (column for [column] in rows)
        if self.shard and get_paths(source):
            select_rows = self.shard.select_rows
            parts = (part.select_rows(select_rows(len(part.values))) for part in parts)
        first = list(itertools.islice(parts, 1))
        parts = itertools.chain(first, parts)
        if first and documents.has_lists(first[0]):
            self._require_unsplit("token lists")
            encoder = IdEncoder()
            return encoder, documents.encode_lists(parts, encoder)
        words = WordTable()
        tokenize = self.settings.tokenize
        if callable(tokenize) or self.split != "lines":
            return words, self._encode_texts(documents.iterate_texts(parts), words)
        lines = [("the table", documents.join_lines(parts))]
        return words, encode_texts(lines, words, True, tokenize, self.workers)

    def _is_arrow_table(self, source: Any, may_be_paths: bool) -> bool:
        paths = get_paths(source) if may_be_paths else None
        if not paths:
            is_table = batches.is_arrow_object(source) or isinstance(source, dict)
            return is_table if self.column is not None else _is_native_arrow(source)
        if not os.path.exists(os.path.expanduser(paths[0])):
            return False
        return any(
            batches.is_columnar_file(path)
            or (
                self.column is not None
                and columns.starts_with_json_list(path, self.column, self.encoding, self.errors)
            )
            for path in batches.list_table_files(paths[:1])[:1]
        )

    def _require_unsplit(self, kind: str) -> None:
        if self.split != "lines":
            raise ValueError(f"split={self.split!r} does not apply to {kind}")

    def read(self, source: Sentences | Files | Texts) -> tuple[WordTable, Iterator[EncodedBlock]]:
        """Returns an empty word table, and the blocks whose iteration fills it."""
        table = WordTable()
        return table, self._encode_source(source, table)

    def _encode_source(self, source: Any, table: WordTable) -> Iterator[EncodedBlock]:
        if self.column is None and (line_source := LineSource.from_reader(source)):
            self._require_unsplit(f"a {type(source).__name__}")
            return self._encode_line_source(line_source, table)
        if is_stream(source):
            blocks = text_files.read_stream_blocks(source, self.encoding, self.errors)
            return self._encode_files([(str(getattr(source, "name", "the stream")), blocks)], table)
        if not isinstance(source, Texts) and (paths := get_paths(source)):
            return self._encode_files(self._read_paths(paths, paths is source), table)
        if self.column is not None:
            raise TypeError(f"column={self.column!r} requires a table, got {type(source).__name__}")
        if isinstance(source, Texts):
            return self._encode_texts(containers.validate_texts(source.texts), table)
        if not containers.is_iterable(source):
            raise TypeError(f"a corpus is files or an iterable of token lists, got {source!r:.60}")
        self._require_unsplit("token lists")
        is_unmasked_array = isinstance(source, np.ndarray) and not hasattr(source, "mask")
        if is_unmasked_array and source.ndim == 2 and source.dtype.kind in "iu":
            return encode_array(source, table, self.workers)
        return encode_sentences(containers.unwrap_column("a corpus", source), table, self.workers)

    def _encode_line_source(self, source: LineSource, table: WordTable) -> Iterator[EncodedBlock]:
        if self.shard and get_paths(source.inputs):
            files = self.shard.read_files(text_files.list_files(source.inputs), "utf-8", "strict")
        else:
            files = source.read_inputs()
        files = ((name, source.normalize_separators(blocks)) for name, blocks in files)
        reader = self._replace(encoding="utf-8", errors="strict")
        return source.split_documents(reader._encode_files(files, table))

    def _read_paths(self, paths: Sequence[Path], may_be_texts: bool) -> Iterator[NamedBlocks]:
        first = os.fspath(paths[0])
        resembles_text = " " in first and not os.path.splitext(first)[1][1:].isalnum()
        if may_be_texts and resembles_text and not os.path.exists(first):
            raise TypeError(f"no such file, and {containers.UNSPLIT_MESSAGE.format(first)}")
        files = text_files.list_files(paths)
        if self.column is None:
            for path in files:
                reject_table(path, self.encoding)
        if self.shard:
            return self.shard.read_files(files, self.encoding, self.errors)
        return (
            (path, text_files.read_file_blocks(path, self.encoding, self.errors)) for path in files
        )

    def _encode_files(
        self, files: Iterable[NamedBlocks], table: WordTable
    ) -> Iterator[EncodedBlock]:
        check_utf8 = text_files.is_strict_utf8(self.encoding, self.errors)
        if self.column is None and self.split != "lines":
            files = self._split_files(files, check_utf8)
            check_utf8 = False
        if self.column is None and not callable(self.settings.tokenize):
            return encode_texts(
                files, table, check_utf8, bool(self.settings.tokenize), self.workers
            )
        errors = "strict" if check_utf8 else "surrogatepass"
        if self.column is not None:
            return self._encode_texts(self._read_column(files, self.column, errors), table)
        lines = (
            line for name, blocks in files for line in columns.read_lines(name, blocks, errors)
        )
        texts = (line.rstrip("\r\n") for line in lines)
        return self._replace(split="lines")._encode_texts(texts, table)

    def _split_files(self, files: Iterable[NamedBlocks], check_utf8: bool) -> Iterator[NamedBlocks]:
        for name, blocks in files:
            blocks = text_files.validate_blocks(name, blocks, check_utf8)
            blocks = splitting.split_documents(blocks, self.split)
            if self.shard and self.shard.is_used:
                blocks = self.shard.select_lines(name, blocks)
            yield name, blocks

    def _read_column(self, files: Iterable[NamedBlocks], column: str, errors: str) -> Iterator[str]:
        row_count = 0
        has_text = False
        for name, blocks in files:
            texts = columns.read_column_texts(
                name, columns.read_lines(name, blocks, errors), column
            )
            for text in self.shard.select_records(name, texts) if self.shard else texts:
                row_count += 1
                has_text = has_text or bool(text.strip())
                yield text
        # One rank's shard may be empty when the others are not.
        if row_count and not has_text and not self.shard:
            raise ValueError(
                f"{name}: the column {column!r} is empty in all {row_count:,} rows; "
                "select another with column=..."
            )

    def _encode_texts(self, texts: Iterable[str], table: WordTable) -> Iterator[EncodedBlock]:
        tokenize = self.settings.tokenize
        if self.split == "files":
            self._require_unsplit("texts or to a table's column")
        if self.split != "lines":
            texts = (part for text in texts for part in splitting.split_text(text, self.split))
        if callable(tokenize):
            return encode_sentences(
                apply_function("tokenize", tokenize, texts), table, self.workers
            )
        return encode_texts(
            [("the texts", _join_texts(texts))], table, False, tokenize, self.workers
        )


def _join_texts(texts: Iterable[str]) -> Iterator[bytes]:
    """Yields UTF-8 blocks with one line for each text."""
    block = bytearray()
    for text in texts:
        line = text.encode("utf-8", "surrogatepass")
        block += line.replace(b"\n", b" ").replace(b"\r", b" ").replace(b"\0", b" ")
        block += b"\n"
        if len(block) >= text_files.BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)
