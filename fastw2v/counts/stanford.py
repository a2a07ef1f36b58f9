"""Stanford GloVe's files: co-occurrence records, and the vocabulary that numbers their words."""

import os
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v.counts.summing import MemoryBudget, sum_entries, validate_values
from fastw2v.counts.tiles import Entries, Tiles
from fastw2v.io.files import Path, check_distinct_outputs, open_atomic_output, open_input
from fastw2v.io.word_lists import read_word_counts, write_word_counts
from fastw2v.text.vocabulary import build_key_index

RECORD = np.dtype([("first", "<i4"), ("second", "<i4"), ("count", "<f8")])  # Ids start at 1.


def read_records(path: Path, word_count: int, block_records: int) -> Iterator[Entries]:
    """Yields validated entries with ids from 0, `block_records` at a time."""
    record_count = 0

    def describe_record(index: int) -> str:
        return f"{os.fspath(path)}, record {record_count + index + 1}"

    with open_input(path) as file:
        while block := file.read(block_records * RECORD.itemsize):
            records = np.frombuffer(block, RECORD, len(block) // RECORD.itemsize)
            ids = np.array([records["first"], records["second"]])
            is_outside = ((ids < 1) | (ids > word_count)).any(axis=0)
            if is_outside.any():
                index = int(is_outside.argmax())
                raise ValueError(
                    f"{describe_record(index)}: the ids {ids[:, index].tolist()} must be in "
                    f"[1, {word_count:,}]; check that the vocabulary belongs to these records"
                )
            if extra_bytes := len(block) % RECORD.itemsize:
                raise ValueError(
                    f"{describe_record(len(records))}: the file is truncated after {extra_bytes} "
                    f"of the record's {RECORD.itemsize} bytes"
                )
            entries = Entries(ids[0] - 1, ids[1] - 1, records["count"].copy())
            yield validate_values(entries, describe_record)
            record_count += len(records)


def write_records(file: IO[bytes], blocks: Iterable[Entries]) -> None:
    for rows, columns, values in blocks:
        records = np.empty(len(rows), RECORD)
        records["first"] = rows + 1
        records["second"] = columns + 1
        records["count"] = values
        file.write(records.data)


def read_files(
    records: Path, vocabulary: Path, encoding: str, errors: str, budget: MemoryBudget
) -> tuple[Tiles, list[Key], NDArray[np.int64]]:
    """Returns the summed records, the words and their counts."""
    pairs = read_word_counts(vocabulary, encoding, errors)
    keys = list(build_key_index((word for word, _ in pairs), str(vocabulary)))
    blocks = read_records(records, len(keys), min(2**18, budget.max_entries))
    tiles = sum_entries(blocks, (len(keys), len(keys)), budget)
    if not len(tiles.records):
        raise ValueError(f"{records} holds no counts")
    return tiles, keys, np.array([count for _, count in pairs], np.int64)


def write_files(
    records: Path,
    vocabulary: Path,
    keys: list[Key],
    word_counts: NDArray[np.int64] | None,
    blocks: Iterable[Entries],
) -> None:
    """Writes unknown word counts as 0."""
    check_distinct_outputs(records, vocabulary)
    words = list(map(str, keys))
    build_key_index(words, "the vocabulary")  # The keys 1 and "1" would collide.
    for word in words:
        if word.encode().split() != [word.encode()]:
            raise ValueError(f"Stanford's vocabulary cannot hold the word {word!r}")
    counts = np.zeros(len(words), int) if word_counts is None else word_counts
    with open_atomic_output(records) as file:
        write_records(file, blocks)
        file.flush()
        write_word_counts(vocabulary, zip(words, counts, strict=True))
