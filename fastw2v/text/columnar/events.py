"""Groups and orders the rows of an event log into sequences of items."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.tables import KeyTable, scatter_values, sort_segments
from fastw2v._runtime.threads import map_ordered, run_tasks
from fastw2v.text.columnar import grouping, times
from fastw2v.text.columnar.batches import Column, import_arrow, read_batches, select_columns
from fastw2v.text.columnar.ids import DistinctKeys, IdEncoder
from fastw2v.text.sources.encoding import EncodedBlock

type IdBlocks = list[NDArray[np.int32]]


class EventColumns(NamedTuple):
    """The arguments of `Corpus.from_events` that describe the table."""

    group_by: str | Sequence[str]
    item: str
    order_by: str | None
    max_gap: times.Gap | None
    time_format: str | None

    def list_names(self) -> list[str]:
        """Validates the arguments, and returns the group, item and order columns, in that order."""
        groups = list(self.group_by) if isinstance(self.group_by, list | tuple) else [self.group_by]
        names = [*groups, self.item, *([] if self.order_by is None else [self.order_by])]
        if not groups or not all(isinstance(name, str) for name in names):
            raise TypeError(f"group_by, item and order_by must be column names, got {names!r:.100}")
        if self.item in groups:
            raise ValueError(f"the column {self.item!r} is both the item and in group_by")
        for name in ("max_gap", "time_format"):
            if getattr(self, name) is not None and self.order_by is None:
                raise ValueError(f"{name} requires a column of times; pass order_by=...")
        return list(map(str, names))


class _IdColumn:
    """The encoded batches of one column."""

    def __init__(self) -> None:
        self._encoder = IdEncoder()
        self._blocks: IdBlocks = []
        self._locations: list[Column] = []

    def append(self, column: Column) -> None:
        self._blocks.append(self._encoder.encode_column(column))
        self._locations.append(column._replace(values=None))

    def append_group(self, column: Column) -> None:
        """A group's values never become keys, so they may also be dates, times or booleans."""
        arrow = import_arrow()
        value_type = column.values.type
        if arrow.types.is_temporal(value_type) or arrow.types.is_boolean(value_type):
            column = column._replace(values=column.values.cast(arrow.large_string()))
        self.append(column)

    def _locate_id(self, encoded_id: int) -> str:
        ids, column = next(
            pair
            for pair in zip(self._blocks, self._locations, strict=True)
            if encoded_id in pair[0]
        )
        row = column.first_row + (ids == encoded_id).argmax() + 1
        return f"{column.table_name}, row {row}, column {column.name!r}"

    def finish(self) -> tuple[DistinctKeys, IdBlocks]:
        distinct = self._encoder.resolve_keys(self._locate_id)
        blocks = list(map(distinct.convert_ids, self._blocks))
        self._blocks.clear()
        return distinct, blocks


def _combine_groups(columns: list[_IdColumn]) -> tuple[NDArray[np.int64], IdBlocks]:
    """Returns each group's size, and each row's group."""
    distinct, blocks = columns[0].finish()
    counts = distinct.counts
    for column in columns[1:]:
        table = KeyTable()
        pairs = zip(blocks, column.finish()[1], strict=True)
        blocks = [table.add_integers(high.astype(np.int64) << 32 | low) for high, low in pairs]
        counts = table.finish()
    return counts, blocks


def read_events(
    source: Any, columns: EventColumns, encoding: str, errors: str, workers: int
) -> tuple[DistinctKeys, Iterator[EncodedBlock]]:
    """Returns the items, and a document for each group or session."""
    names = columns.list_names()
    gap = None if columns.max_gap is None else times.parse_gap(columns.max_gap)
    id_columns = [_IdColumn() for _ in range(len(names) - (columns.order_by is not None))]
    time_batches: list[Column] = []

    def append_times(column: Column) -> None:
        time_batches.append(times.parse_times(column, columns.time_format))

    appenders = [
        *(column.append_group for column in id_columns[:-1]),
        id_columns[-1].append,
        append_times,
    ]
    for batch in read_batches(source, select_columns(names), encoding, errors, workers):
        tasks = zip(appenders, batch, strict=False)
        list(map_ordered(lambda task: task[0](task[1]), tasks, workers))
    items, item_blocks = id_columns.pop().finish()
    group_sizes, group_blocks = _combine_groups(id_columns)
    offsets = grouping.compute_offsets(group_sizes)
    ids = np.empty(offsets[-1], np.int32)
    scatters: list[tuple[Any, NDArray[Any]]] = [(item_blocks, ids)]
    if time_batches:
        time_type = times.find_common_type(time_batches)
        max_gap = gap and times.convert_gap(gap, time_type, names[-1])
        sort_keys = np.empty(len(ids), np.int64)
        convert = functools.partial(times.convert_to_sort_keys, time_type=time_type)
        scatters.append((map(convert, time_batches), sort_keys))

    def scatter_column(_thread_index: int, task: tuple[Any, NDArray[Any]]) -> None:
        cursors = offsets[:-1].copy()
        for groups, values in zip(group_blocks, task[0], strict=True):
            scatter_values(groups, cursors, values, task[1])

    run_tasks(scatter_column, scatters, workers)
    is_ordered = bool(time_batches)
    for blocks in (item_blocks, group_blocks, time_batches):
        blocks.clear()

    def create_block(bounds: NDArray[np.int64]) -> EncodedBlock:
        rows = slice(bounds[0], bounds[-1])
        ends = bounds[1:] - bounds[0]
        if is_ordered:
            sort_segments(bounds, sort_keys, ids)
        if is_ordered and max_gap is not None:
            is_last = np.append(times.find_gaps(sort_keys[rows], time_type, max_gap), True)
            is_last[ends - 1] = True
            ends = np.flatnonzero(is_last) + 1
        return EncodedBlock(ids[rows], ends)

    return items, map_ordered(create_block, grouping.split_offsets(offsets), workers)
