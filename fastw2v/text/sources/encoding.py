"""Encodes text, integer arrays and token lists as streams of id blocks."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.prose import separate_punctuation
from fastw2v._native.text import Block, TokenBuffer, WordTable, encode_integers, encode_text
from fastw2v._runtime.keys import Key
from fastw2v._runtime.threads import map_ordered
from fastw2v.text.sources.containers import convert_sentence
from fastw2v.text.sources.text_files import (
    NUL_MESSAGE,
    NamedBlocks,
    TextError,
    count_lines,
    describe_decoding_error,
)

BLOCK_TOKENS = 1 << 18
# One thread merges all blocks, and is the bottleneck beyond this.
_MAX_THREADS = 6


class EncodedBlock(NamedTuple):
    """Consecutive tokens. Those after the last end belong to a document that continues."""

    ids: NDArray[np.int32]
    ends: NDArray[np.int64]  # The offset in `ids` of each document's end.


class Keys(Protocol):
    """The distinct tokens by id."""

    def take(self, ids: NDArray[np.int64], /) -> list[Key]: ...


class CountedKeys(Keys, Protocol):
    """Keys whose counts are available after the last block."""

    def finish(self) -> NDArray[np.int64]: ...


def encode_texts(
    texts: Iterable[NamedBlocks], table: WordTable, check_utf8: bool, tokenize: bool, workers: int
) -> Iterator[EncodedBlock]:
    """Tokenizes the blocks of the texts in parallel, and merges them into `table` in order."""

    def iterate_blocks() -> Iterator[tuple[int, str, bytes | TextError]]:
        for index, (name, blocks) in enumerate(texts):
            try:
                yield from ((index, name, block) for block in blocks)
            except TextError as error:
                yield index, name, error  # Deferred until the preceding lines are counted.
                return

    def encode_block(
        item: tuple[int, str, bytes | TextError],
    ) -> tuple[int, str, Block | TextError]:
        index, name, text = item
        if isinstance(text, TextError):
            return index, name, text
        text = separate_punctuation(text) if tokenize else text
        return index, name, _encode_and_validate(text, check_utf8)

    results = map_ordered(encode_block, iterate_blocks(), min(workers, _MAX_THREADS))
    for (_, name), group in itertools.groupby(results, lambda item: item[:2]):
        line_count = 0
        for _, _, block in group:
            if isinstance(block, TextError):
                raise ValueError(f"{name}, line {line_count + block.line + 1}: {block}")
            ends = block.get_line_ends()
            line_count += len(ends)
            yield EncodedBlock(table.merge_block(block), ends)


def _encode_and_validate(text: bytes, check_utf8: bool) -> Block | TextError:
    """Validates only the distinct words, and scans the text only to locate an error."""
    block = encode_text(text)
    words = block.get_text()
    if check_utf8:
        try:
            words.decode()
        except UnicodeDecodeError:
            try:
                text.decode()
            except UnicodeDecodeError as error:
                line = count_lines(text[: error.start])
                return TextError(line, describe_decoding_error(error, "UTF-8"))
    if b"\0" in words:
        return TextError(count_lines(text[: text.index(b"\0")]), NUL_MESSAGE)
    return block


def encode_array(
    array: NDArray[np.integer[Any]], table: WordTable, workers: int
) -> Iterator[EncodedBlock]:
    """Encodes each row of a 2-D integer array as a document."""
    row_count, column_count = array.shape
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise ValueError(f"integer tokens in an array must be below 2**63, got {array.max()}")
    rows_per_block = max(1, BLOCK_TOKENS // max(1, column_count))

    def encode_tile(origin: tuple[int, int]) -> tuple[Block, NDArray[np.int64]]:
        row, column = origin
        tile = array[row : row + rows_per_block, column : column + BLOCK_TOKENS]
        end_count = len(tile) if column + BLOCK_TOKENS >= column_count else 0
        ends = np.arange(1, end_count + 1, dtype=np.int64) * tile.shape[1]
        return encode_integers(np.ascontiguousarray(tile, np.int64).ravel()), ends

    origins = itertools.product(
        range(0, row_count, rows_per_block), range(0, column_count or 1, BLOCK_TOKENS)
    )
    for block, ends in map_ordered(encode_tile, origins, min(workers, _MAX_THREADS)):
        yield EncodedBlock(table.merge_block(block), ends)


def encode_sentences(
    sentences: Iterable[Any], table: WordTable, workers: int
) -> Iterator[EncodedBlock]:
    """Encodes token lists of strings and integers. Only the calling thread iterates them."""
    # A generator, because some iterators rewind on every call of __iter__.
    remaining = (sentence for sentence in sentences)
    buffer = TokenBuffer()
    is_exhausted = buffer.read_sentences(remaining, convert_sentence, BLOCK_TOKENS)
    if workers > 1 and not is_exhausted:
        from concurrent.futures import ThreadPoolExecutor

        # Double buffering: a second thread hashes one buffer while this thread fills the other.
        # It is idle at each yield, so the consumer may read `table`.
        next_buffer = TokenBuffer()
        started = threading.Semaphore(0)
        with ThreadPoolExecutor(1) as executor:
            while not is_exhausted:
                future = executor.submit(buffer.encode_tokens, table, started.release)
                started.acquire()  # read_sentences holds the GIL, which the thread needs to start.
                is_exhausted = next_buffer.read_sentences(remaining, convert_sentence, BLOCK_TOKENS)
                yield EncodedBlock(future.result(), np.array(buffer.document_ends, np.int64))
                buffer, next_buffer = next_buffer, buffer
    while buffer.document_ends:
        yield EncodedBlock(buffer.encode_tokens(table), np.array(buffer.document_ends, np.int64))
        buffer.read_sentences(remaining, convert_sentence, BLOCK_TOKENS)


def intern_words(words: list[Any], table: WordTable) -> NDArray[np.int32]:
    """Adds the words to `table`, and returns their ids."""
    buffer = TokenBuffer()
    buffer.read_sentences([words], convert_sentence, 0)
    return buffer.encode_tokens(table)
