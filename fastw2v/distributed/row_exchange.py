"""Synchronizes selected rows of the ranks' word2vec replicas, while training continues."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.replica import Replica
from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v.distributed.curvature import CurvatureEstimator
from fastw2v.parameters.arrays import Floats

type Rows = NDArray[np.int64]

_BUFFER_FLOATS = 2**20


class RowExchange:
    """Rows are numbered consecutively through the matrices, of which the inputs are the first.

    Args:
        writes: How often each row is written between its exchanges, on all ranks together.
        strengths: For each row, 1 merges by the threads' rule for hot rows, and 0 sums.
    """

    def __init__(
        self, communicator: Communicator, matrices: list[Floats], writes: Floats, strengths: Floats
    ) -> None:
        self._communicator = communicator
        self._writes = writes
        self._strengths = strengths
        self._input_count = len(matrices[0])
        self.replica = Replica(instruction_set(), matrices)
        vector_size = self.replica.vector_size
        self.input_curvature = CurvatureEstimator(vector_size)
        self.output_curvature = CurvatureEstimator(vector_size)
        capacity = max(communicator.size, _BUFFER_FLOATS // vector_size)
        self._local_deltas = np.empty((capacity, vector_size), np.float32)
        self._remote_deltas = np.empty((capacity + communicator.size, vector_size), np.float32)
        self._merged_deltas = np.empty((capacity, vector_size), np.float32)

    def exchange_rows(self, rows: Rows, learning_rate: float) -> None:
        """`rows` must be ascending."""
        capacity = len(self._local_deltas)
        for start in range(0, len(rows), capacity):
            self._exchange_block(rows[start : start + capacity], learning_rate)

    def _exchange_block(self, rows: Rows, learning_rate: float) -> None:
        """A reduce-scatter, in which each rank merges every nth row, and then an all-gather."""
        rank = self._communicator.rank
        size = self._communicator.size
        shards = [rows[owner::size] for owner in range(size)]
        rows = np.concatenate(shards)
        edges = np.cumsum([0, *map(len, shards)])

        def split_by_owner(buffer: Floats, is_in_buffer: NDArray[np.bool_]) -> list[Floats]:
            offsets = np.append(0, is_in_buffer.cumsum())[edges].tolist()
            return [buffer[start:stop] for start, stop in itertools.pairwise(offsets)]

        is_changed_here = self.replica.collect_deltas(rows, self._local_deltas)
        bitmaps = np.tile(np.packbits(is_changed_here), (size, 1))
        self._exchange_buffers([bitmaps[rank]] * size, bitmaps)
        is_changed = np.unpackbits(bitmaps, axis=1, count=len(rows)).view(bool)  # (size, rows)
        is_changed_anywhere = is_changed.max(axis=0)
        shard_masks = is_changed[:, edges[rank] : edges[rank + 1]]

        outgoing = split_by_owner(self._local_deltas, is_changed_here)
        incoming = np.split(self._remote_deltas, shard_masks.sum(axis=1).cumsum())[:-1]
        incoming[rank] = outgoing[rank]
        self._exchange_buffers(outgoing, incoming)

        merged = split_by_owner(self._merged_deltas, is_changed_anywhere)
        is_merged = shard_masks.max(axis=0, initial=False)
        masks = shard_masks.compress(is_merged, 1)
        self._merge_deltas(shards[rank][is_merged], incoming, masks, merged[rank], learning_rate)
        self._exchange_buffers([merged[rank]] * size, merged)
        self.replica.apply_deltas(
            rows[is_changed_anywhere],
            self._merged_deltas,
            is_changed_here[is_changed_anywhere],
            self._local_deltas,
        )

    def _exchange_buffers(self, outgoing: Iterable[Any], incoming: Iterable[Any]) -> None:
        self._communicator.exchange_buffers(
            [[buffer] for buffer in outgoing], [[buffer] for buffer in incoming]
        )

    def _merge_deltas(
        self,
        rows: Rows,
        deltas: list[Floats],
        masks: NDArray[np.bool_],
        merged: Floats,
        learning_rate: float,
    ) -> None:
        strengths = self._strengths[rows]
        self.replica.merge_deltas(merged, deltas, masks, strengths)
        step_sizes = learning_rate * self._writes[rows]
        # The merge rule has already removed the overlap in proportion to the strength.
        rank_counts = 1 + (masks.sum(axis=0, dtype=np.float32) - 1) * (1 - strengths) ** 4
        split = np.searchsorted(rows, self._input_count)
        self.input_curvature.damp_deltas(merged[:split], step_sizes[:split], rank_counts[:split])
        self.output_curvature.damp_deltas(merged[split:], step_sizes[split:], rank_counts[split:])
