"""Sums rows from any source into tiles, within a memory budget.

Input that exceeds the budget is summed in parts, which are merged tile by tile. A part keeps the
residual of rounding to float32, so the result does not depend on the parts' boundaries.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from fastw2v._native.counts import Rows, SparseRows, TileBuilder
from fastw2v._runtime.resources import resolve_worker_count
from fastw2v._runtime.threads import map_ordered, run_tasks
from fastw2v._runtime.validation import validate_integer
from fastw2v.counts.tiles import Entries, Records, Shape, Tiles, TileWriter
from fastw2v.io.mapping import is_mapped

MIN_MEMORY = 2**16
MAX_COUNT = 1e30
MAX_PIECE_RECORDS = 2**21

_MAX_PARTS = 16
_BYTES_PER_ENTRY = 96

# Creates a part's rows when they are needed, so that only one part is in memory.
type RowsFactory = Callable[[], Rows]


class MemoryBudget(NamedTuple):
    """Divides `memory` bytes into eighths: corpus 1, input 3, result 3, and thread buffers 1."""

    memory: int
    workers: int

    @classmethod
    def create(cls, memory: int, workers: int | None) -> Self:
        return cls(validate_integer("memory", memory, MIN_MEMORY), resolve_worker_count(workers))

    @property
    def corpus(self) -> int:
        return self.memory // 8

    @property
    def input(self) -> int:
        return self.memory * 3 // 8

    @property
    def result(self) -> int:
        return self.memory * 3 // 8

    @property
    def max_entries(self) -> int:
        """The number of entries that can be sorted at once."""
        return max(4, self.input // _BYTES_PER_ENTRY)


def create_writer(
    shape: Shape, budget: MemoryBudget, is_final: bool, used_bytes: int = 0
) -> TileWriter:
    return TileWriter(shape, budget.result // (1 if is_final else _MAX_PARTS) - used_bytes)


def _sum_rows(rows: Rows, shape: Shape, budget: MemoryBudget, is_final: bool) -> Tiles:
    writer = create_writer(shape, budget, is_final)
    band_count = writer.band_count
    # A builder takes 32 bytes for each column, and 18 for each record of a piece.
    thread_count = max(1, min(budget.workers, band_count, budget.memory // 16 // (32 * shape[1])))
    capacity = min(MAX_PIECE_RECORDS, max(budget.memory // 16 // thread_count // 18, shape[1]))
    builders = [
        TileBuilder(shape[1], band_count.bit_length() - 1, not is_final, capacity)
        for _ in range(thread_count)
    ]
    next_rows = list(range(band_count))

    def add_piece(thread_index: int, band: int) -> None:
        records, offsets, next_rows[band] = builders[thread_index].sum_band(rows, next_rows[band])
        writer.add_piece(band, records, offsets)

    while unfinished := [band for band, row in enumerate(next_rows) if row < shape[0]]:
        run_tasks(add_piece, unfinished, thread_count)
    return writer.finish()


def sum_parts(
    parts: Iterable[tuple[RowsFactory, bool]],
    shape: Shape,
    budget: MemoryBudget,
    sum_rows: Callable[[Rows, Shape, MemoryBudget, bool], Tiles] = _sum_rows,
) -> Tiles:
    """Returns the sum of the parts. Each comes with whether it is the last."""
    partial_sums: list[Tiles] = []
    for create_rows, is_last in parts:
        if is_last and not partial_sums:
            return sum_rows(create_rows(), shape, budget, True)
        partial_sums.append(sum_rows(create_rows(), shape, budget, False))
        if len(partial_sums) == _MAX_PARTS and not is_last:
            partial_sums = [merge_tiles(partial_sums, budget, is_final=False)]
    return merge_tiles(partial_sums, budget) if partial_sums else TileWriter(shape, 0).finish()


def mark_last[Item](items: list[Item]) -> Iterator[tuple[Item, bool]]:
    return ((item, number == len(items)) for number, item in enumerate(items, 1))


def merge_tiles(parts: list[Tiles], budget: MemoryBudget, is_final: bool = True) -> Tiles:
    """Returns the sum of matrices of one shape."""
    shape = parts[0].shape
    band_length = -(-shape[1] // parts[0].band_count)
    max_tile_length = int(np.sum([part.get_tile_lengths() for part in parts], axis=0).max())
    thread_count = max(1, min(budget.workers, budget.input // (128 * max_tile_length + 1)))
    thread_state = threading.local()

    def sum_tile(bands: tuple[int, int]) -> Records:
        if not hasattr(thread_state, "builder"):
            thread_state.builder = TileBuilder(band_length, 0, not is_final, max_tile_length)
        builder: TileBuilder = thread_state.builder
        return builder.sum_tiles([part.get_tile(*bands) for part in parts])

    resident_bytes = sum(part.records.nbytes for part in parts if not is_mapped(part.records))
    writer = create_writer(shape, budget, is_final, max(0, resident_bytes - budget.input // 2))
    writer.add_tiles(map_ordered(sum_tile, parts[0].iterate_indices(), thread_count))
    return writer.finish()


def group_by_row(batch: list[Entries], shape: Shape) -> Rows:
    """Converts entries to CSR. Empties `batch`, to free its memory."""
    rows, columns, values = Entries.concatenate(batch)
    batch.clear()
    # Sorting packed integers is several times faster than a stable argsort.
    order = rows.astype(np.int64) << 32
    order |= np.arange(len(rows))
    order.sort()
    order &= 2**32 - 1
    starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
    return SparseRows(starts, columns[order], values[order], shape[1])


def sum_entries(blocks: Iterable[Entries], shape: Shape, budget: MemoryBudget) -> Tiles:
    """Sums entries that lie inside `shape` and have passed `validate_values`."""

    def iterate_batches() -> Iterator[tuple[RowsFactory, bool]]:
        batch: list[Entries] = []
        entry_count = 0
        for block in blocks:
            if batch and entry_count + len(block.rows) > min(budget.max_entries, 2**31):
                yield functools.partial(group_by_row, batch, shape), False
                batch = []
                entry_count = 0
            batch.append(block)
            entry_count += len(block.rows)
        if batch:
            yield functools.partial(group_by_row, batch, shape), True

    return sum_parts(iterate_batches(), shape, budget)


def validate_values(entries: Entries, describe_entry: Callable[[int], str]) -> Entries:
    """Returns `entries`. `describe_entry(i)` names the origin of entry i in an error."""
    values = entries.values
    if len(values) and not (values.min() >= 0 and values.max() <= MAX_COUNT):
        index = int(np.argmin((values >= 0) & (values <= MAX_COUNT)))
        raise ValueError(
            f"{describe_entry(index)}: a count must be in [0, {MAX_COUNT:g}], got {values[index]}"
        )
    return entries
