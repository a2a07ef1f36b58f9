"""Counts a corpus that is sharded over MPI ranks. Row band b belongs to rank b % size."""

import functools
import threading

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.counts import Rows, TileBuilder
from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.threads import map_ordered
from fastw2v.counts.counting import Window, split_corpus
from fastw2v.counts.summing import (
    MAX_PIECE_RECORDS,
    MemoryBudget,
    create_writer,
    group_by_row,
    mark_last,
    sum_parts,
)
from fastw2v.counts.tiles import Entries, Offsets, Records, Shape, Tiles
from fastw2v.io.archive import iterate_blocks
from fastw2v.text.corpus import Corpus
from fastw2v.text.sharding import gather_word_counts
from fastw2v.text.vocabulary import (
    MAX_RARE_WORDS,
    FrequencyTable,
    SelectionRule,
    Vocabulary,
    map_ids_to_rows,
)

_MAX_BOUNDARY_WINDOW = 1000


def select_shard_vocabulary(
    corpus: Corpus, rule: SelectionRule, communicator: Communicator, keep_rare_words: bool = False
) -> tuple[Vocabulary, NDArray[np.int32]]:
    """Returns the vocabulary of all shards, and the row of each of this shard's token ids."""
    if communicator.size == 1:
        return Vocabulary.select(corpus, rule, keep_rare_words)
    # One rare word lets the error for an empty vocabulary state the highest count.
    max_rare_count = MAX_RARE_WORDS if keep_rare_words else 1
    tokens = FrequencyTable(
        *gather_word_counts(corpus, communicator, rule.min_count, max_rare_count)
    )
    vocabulary = Vocabulary.select(tokens, rule, keep_rare_words)[0]
    return vocabulary, map_ids_to_rows(corpus, vocabulary.key_to_index)


def count_shard(
    corpus: Corpus,
    rows: NDArray[np.int32],
    word_count: int,
    window: Window,
    budget: MemoryBudget,
    communicator: Communicator,
) -> Tiles:
    """Returns this rank's row bands of the counts of all shards. One process gets all bands."""
    shape = word_count, word_count
    parts = split_corpus(corpus, rows, word_count, window, budget)
    if communicator.size == 1:
        return sum_parts(mark_last(parts), shape, budget)
    if boundary_pairs := _count_boundary_pairs(corpus, rows, window, communicator):
        parts.append(functools.partial(group_by_row, [boundary_pairs], shape))
    # Summing a part is a collective operation, so every rank needs equally many.
    padding = max(communicator.all_gather(len(parts))) - len(parts)
    parts += [functools.partial(group_by_row, [], shape)] * padding
    return sum_parts(mark_last(parts), shape, budget, functools.partial(_reduce_rows, communicator))


def _reduce_rows(
    communicator: Communicator, rows: Rows, shape: Shape, budget: MemoryBudget, is_final: bool
) -> Tiles:
    """A reduce-scatter. Each band is sent once it is counted, so no rank holds a whole matrix."""
    writer = create_writer(shape, budget, is_final)
    band_count = writer.band_count
    thread_state = threading.local()

    def count_band(row: int) -> list[tuple[Records, Offsets]]:
        if not hasattr(thread_state, "builder"):
            band_bits = band_count.bit_length() - 1
            thread_state.builder = TileBuilder(shape[1], band_bits, True, MAX_PIECE_RECORDS // 2)
        pieces = []
        while row < shape[0]:
            records, offsets, row = thread_state.builder.sum_band(rows, row)
            pieces.append((records, offsets))
        return pieces

    local_bands = map_ordered(count_band, range(band_count), budget.workers)
    for band in range(communicator.rank, communicator.rank + band_count, communicator.size):
        received = communicator.all_to_all(
            [next(local_bands, []) for _ in range(communicator.size)]
        )
        if pieces := [piece for rank_pieces in received for piece in rank_pieces]:
            max_tile_length = int(np.diff(sum(offsets for _, offsets in pieces)).max())
            builder = TileBuilder(-(-shape[1] // band_count), 0, not is_final, max_tile_length)
            tiles = [
                builder.sum_tiles([records[edges[i] : edges[i + 1]] for records, edges in pieces])
                for i in range(band_count)
            ]
            writer.add_piece(band, np.concatenate(tiles), np.cumsum([0, *map(len, tiles)]))
    return writer.finish()


def _count_boundary_pairs(
    corpus: Corpus, rows: NDArray[np.int32], window: Window, communicator: Communicator
) -> Entries | None:
    """If this shard starts inside a line, returns the pairs that begin in earlier shards."""
    starts_inside_line = communicator.all_gather(corpus.starts_inside_line)
    if not any(starts_inside_line):
        return None
    weights = window.compute_weights()
    if weights is None or window.size > _MAX_BOUNDARY_WINDOW:
        raise ValueError(
            "a line of over a megabyte is split between ranks, which needs a window of at most "
            f"{_MAX_BOUNDARY_WINDOW:,}, got {window}; use shorter lines, or lower window="
        )
    offsets = corpus.offsets
    first_line = corpus.ids[: offsets[min(1, len(corpus))]]
    last_line = corpus.ids[offsets[max(0, len(corpus) - 1)] :]
    following = _take_known_words(first_line, rows, window.size)
    tails = communicator.all_gather(_take_known_words(last_line[::-1], rows, window.size))
    line_counts = communicator.all_gather(len(corpus))
    preceding = following[:0]  # Nearest first.
    for rank in range(communicator.rank, 0, -1):
        if not starts_inside_line[rank] or (rank < communicator.rank and line_counts[rank] > 1):
            break
        preceding = np.concatenate([preceding, tails[rank - 1]])[: window.size]
    gaps = np.add.outer(np.arange(len(preceding)), np.arange(len(following)))
    left, right = np.nonzero(gaps < window.size)
    pairs = Entries(preceding[left], following[right], weights[left + right].astype(np.float64))
    if window.symmetric:
        return Entries.concatenate([pairs, Entries(pairs.columns, pairs.rows, pairs.values)])
    return pairs


def _take_known_words(
    ids: NDArray[np.int32], rows: NDArray[np.int32], count: int
) -> NDArray[np.int32]:
    words = rows[:0]
    for block in iterate_blocks(ids):
        words = np.concatenate([words, rows[block][rows[block] >= 0][:count]])
        if len(words) >= count:
            break
    return words[:count]
