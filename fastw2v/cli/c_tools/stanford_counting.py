"""Stanford GloVe's `vocab_count`, `cooccur` and `shuffle`, from standard input to output."""

import argparse
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import NoVocabularyError
from fastw2v.cli.c_tools.flags import (
    BOOLEAN,
    DECODING_FLAGS,
    UNUSED_HELP,
    Flag,
    Tool,
    parse_count,
    parse_number,
    read_text,
)
from fastw2v.cli.paths import STANDARD_STREAM, InputPath, OutputPath
from fastw2v.cli.vector_files import get_decoding
from fastw2v.counts import stanford
from fastw2v.counts.cooccurrence import cooccurrence
from fastw2v.counts.summing import MemoryBudget
from fastw2v.io.word_lists import read_word_counts
from fastw2v.text.settings import PLAIN_TEXT
from fastw2v.text.sources.reader import Reader
from fastw2v.text.vocabulary import FrequencyTable, SelectionRule

# Maps bytes so that their unsigned order is the order of C's signed char.
_SIGNED_ORDER = bytes(byte ^ 0x80 for byte in range(256))
# An opaque 16 bytes. NumPy shuffles a scalar dtype faster than a structured one.
_RECORD = np.dtype(np.complex128)
_BUCKET_RECORDS = 2**18
_MAX_BUCKETS = 512
_MIN_BUFFER_RECORDS = 1024

type _Records = NDArray[np.complex128]


def _run_vocab_count(arguments: argparse.Namespace) -> None:
    reader = Reader(arguments.encoding, arguments.errors, None, PLAIN_TEXT, get_usable_core_count())
    table, blocks = reader.read(STANDARD_STREAM)
    for _ in blocks:  # Reading fills the table. The token ids are not needed.
        pass
    counts = table.finish()
    rule = SelectionRule(arguments.min_count, arguments.max_vocab or None)
    ids = rule.select_ids(FrequencyTable([], counts), counts)[0]
    if not len(ids):
        raise NoVocabularyError(rule.explain_empty_selection(counts))
    words = [str(word).encode(arguments.encoding, arguments.errors) for word in table.take(ids)]
    rows = sorted(
        zip(words, counts[ids].tolist(), strict=True),
        key=lambda row: (-row[1], (row[0] + b"\0").translate(_SIGNED_ORDER)),
    )
    sys.stdout.buffer.write(b"".join(b"%s %d\n" % row for row in rows))


def _run_cooccur(arguments: argparse.Namespace) -> None:
    word_counts = read_word_counts(arguments.vocab_file, **get_decoding(arguments))
    budget = MemoryBudget.create(int(arguments.memory * 2**30), None)
    counts = cooccurrence(
        read_text(STANDARD_STREAM, arguments, budget.corpus),
        arguments.window,
        symmetric=arguments.symmetric,
        weighting="distance" if arguments.distance_weighting else "flat",
        vocabulary=[word for word, _ in word_counts],
        memory=budget.memory,
    )
    stanford.write_records(sys.stdout.buffer, counts.iterate_sorted_blocks())


def _run_shuffle(arguments: argparse.Namespace) -> None:
    """Input that exceeds the buffer is shuffled in chunks, then merged a slice of each at once."""
    import tempfile

    random = np.random.default_rng(arguments.seed or None)
    capacity = arguments.array_size or int(arguments.memory * 2**30) // _RECORD.itemsize
    capacity = max(_MIN_BUFFER_RECORDS, capacity)
    chunks = _read_chunks(sys.stdin.buffer, capacity)
    first_chunk = next(chunks, np.empty(0, _RECORD))
    if len(first_chunk) < capacity:
        _write_shuffled(sys.stdout.buffer, first_chunk, random)
        return
    directory = os.path.dirname(os.path.abspath(arguments.temp_file))
    with tempfile.TemporaryFile(dir=directory) as file:
        chunks = itertools.chain([first_chunk], chunks)
        lengths = [_write_shuffled(file, chunk, random) for chunk in chunks]
        del first_chunk, chunks
        buffer = np.empty(capacity + len(lengths), _RECORD)
        for round_index in range(len(lengths)):
            offset = 0
            for chunk_index, length in enumerate(lengths):
                start = length * round_index // len(lengths)
                record_count = length * (round_index + 1) // len(lengths) - start
                file.seek((chunk_index * capacity + start) * _RECORD.itemsize)
                file.readinto(buffer[offset : offset + record_count].data)
                offset += record_count
            _write_shuffled(sys.stdout.buffer, buffer[:offset], random)


def _read_chunks(source: IO[bytes], capacity: int) -> Iterator[_Records]:
    """Yields views of one reused buffer."""
    buffer = np.empty(capacity, _RECORD)
    while byte_count := source.readinto(buffer.data):  # type: ignore[attr-defined]
        record_count, remainder = divmod(byte_count, _RECORD.itemsize)
        if remainder:
            raise ValueError(
                f"the input is truncated: its last record has {remainder} bytes; "
                f"expected {_RECORD.itemsize}"
            )
        yield buffer[:record_count]


def _write_shuffled(file: IO[bytes], records: _Records, random: "np.random.Generator") -> int:
    """Writes a uniform permutation, and returns the number of records.

    Records are scattered to random buckets, which fit in the cache, and each bucket is shuffled.
    """
    bucket_count = min(1 + len(records) // _BUCKET_RECORDS, _MAX_BUCKETS)
    segments = np.array_split(records, bucket_count)
    # sizes[s, b] records of segment s go to bucket b.
    sizes = random.multinomial(list(map(len, segments)), np.full(bucket_count, 1 / bucket_count))
    offsets = np.pad(sizes.cumsum(axis=1), ((0, 0), (1, 0))).tolist()

    def shuffle_array(task: tuple[_Records, "np.random.Generator"]) -> _Records:
        array, generator = task
        generator.shuffle(array)
        return array

    def shuffle_arrays(arrays: Iterable[_Records]) -> Iterator[_Records]:
        tasks = zip(arrays, random.spawn(bucket_count), strict=True)
        return map_ordered(shuffle_array, tasks, get_usable_core_count())

    shuffled = list(zip(shuffle_arrays(segments), offsets, strict=True))
    buckets = (
        np.concatenate([segment[starts[index] : starts[index + 1]] for segment, starts in shuffled])
        for index in range(bucket_count)
    )
    file.writelines(bucket.data for bucket in shuffle_arrays(buckets))
    return len(records)


def _list_standard_streams(_arguments: argparse.Namespace) -> list[str]:
    return [InputPath(STANDARD_STREAM), OutputPath(STANDARD_STREAM)]


_VERBOSE_FLAG = {"verbose": Flag(parse_count, 2, UNUSED_HELP)}
_VOCAB_COUNT_FLAGS = {
    "min-count": Flag(parse_count, 1, "drop less frequent words"),
    "max-vocab": Flag(parse_count, 0, "keep at most this many words; 0 keeps all"),
}
_COOCCUR_FLAGS = {
    "vocab-file": Flag(InputPath, "vocab.txt", "the output of vocab_count"),
    "window-size": Flag(parse_count, 15, "the maximum distance of a pair", "window"),
    "symmetric": Flag(BOOLEAN, 1, "0 counts a pair once, with the earlier word first"),
    "distance-weighting": Flag(BOOLEAN, 1, "0 adds 1 for a pair, not 1/distance"),
    "memory": Flag(parse_number, 3, "GiB to use before the counts spill to TMPDIR"),
    "max-product": Flag(parse_count, None, UNUSED_HELP),
    "overflow-length": Flag(parse_count, None, UNUSED_HELP),
    "overflow-file": Flag(str, None, UNUSED_HELP),
}
_SHUFFLE_FLAGS = {
    "memory": Flag(parse_number, 2, "GiB to use before the records spill to a temporary file"),
    "array-size": Flag(parse_count, None, "the same limit, in records"),
    "temp-file": Flag(str, "temp_shuffle", "an unnamed file is created in this path's directory"),
    "seed": Flag(parse_count, 0, "0 draws a seed"),
}

TOOLS = [
    Tool(
        "vocab_count",
        "Stanford GloVe's program: text to words and counts",
        _run_vocab_count,
        _VOCAB_COUNT_FLAGS | _VERBOSE_FLAG | DECODING_FLAGS,
        _list_standard_streams,
    ),
    Tool(
        "cooccur",
        "Stanford GloVe's program: text to co-occurrence records",
        _run_cooccur,
        _COOCCUR_FLAGS | _VERBOSE_FLAG | DECODING_FLAGS,
        _list_standard_streams,
    ),
    Tool(
        "shuffle",
        "Stanford GloVe's program: shuffles records, which fastw2v glove does not need",
        _run_shuffle,
        _SHUFFLE_FLAGS | _VERBOSE_FLAG,
        _list_standard_streams,
    ),
]
