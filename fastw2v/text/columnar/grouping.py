"""A counting sort by group, followed by a sort within each group."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.tables import sort_segments
from fastw2v._runtime.threads import run_tasks

_TASK_VALUES = 1 << 18


def compute_offsets(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns the start of each group, and then the total."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def split_offsets(offsets: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Returns slices of `offsets` that overlap by one element and span similar lengths."""
    bounds = offsets.searchsorted(np.arange(0, offsets[-1], _TASK_VALUES))
    bounds = np.unique(np.append(bounds, len(offsets) - 1))
    return [offsets[start : stop + 1] for start, stop in itertools.pairwise(bounds)]


def sort_groups(
    offsets: NDArray[np.int64], keys: NDArray[Any], values: NDArray[np.int32] | None, workers: int
) -> None:
    """Stably sorts each group's keys in place. `values` move with their keys."""
    run_tasks(lambda _, part: sort_segments(part, keys, values), split_offsets(offsets), workers)
