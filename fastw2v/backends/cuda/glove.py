"""Trains GloVe on the GPU, visiting the tiles in the order of the CPU."""

import itertools
import math
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v.backends.cpu.glove import GloVeSession, create_visits
from fastw2v.backends.cuda.device import (
    MAX_WARPS_PER_MULTIPROCESSOR,
    Buffer,
    Device,
    build_source,
    count_streams,
    define_arguments,
    read_matrix,
    write_matrix,
)
from fastw2v.backends.jobs import GloVeJob
from fastw2v.io.mapping import evict_pages
from fastw2v.parameters.arrays import Floats
from fastw2v.training.session import Session, TaskResult, check_weight_range

type Integers = NDArray[np.int64]

# `Arguments` of kernels/glove.cu.
_ARGUMENTS = define_arguments(
    pointers="word_rows word_biases word_locks context_rows context_biases context_locks "
    "records ranges cost",
    int64="run_count run_multiplier run_offset",
    int32="range_count run_length record_stride stride",
    float32="learning_rate log_x_max exponent max_step",
)
_RUN_LENGTH = 16
# Concurrent updates of a row correct the same error, so many would overshoot. These limit the
# expected number of warps that hold an average row, and a row that has a count in every column.
_MIN_ROWS_PER_WARP = 32
_MAX_DENSE_ROW_COPIES = 4
# Floats that a warp trains in a task, which then lasts some milliseconds.
_WARP_TASK_FLOATS = 2**19
# Larger counts are streamed. Uploading this much delays Ctrl-C by less than a second.
_MAX_RESIDENT_BYTES = 2**31
_GOLDEN_RATIO = 0.6180339887498949


class Ranges(NamedTuple):
    """Strided ranges of records, each within one tile."""

    starts: Integers
    lengths: Integers
    bands: Integers  # (range_count, 2): of the words and of the contexts


def choose_run_multiplier(run_count: int) -> int:
    """Returns a step that visits every run, and spreads the runs of each row evenly in time."""
    candidates = itertools.count(round(run_count * _GOLDEN_RATIO))
    return next(step for step in candidates if math.gcd(step, run_count) == 1)


class CudaGloVeSession(Session[None]):
    """Trains a copy of the job's weights, which it uploads before each epoch.

    As on the CPU, a task trains the next visits, whichever those are when it runs.

    Attributes:
        warps_per_stream: The number of warps of each of the `thread_count` concurrent kernels.
    """

    unit = "pairs"

    def __init__(self, job: GloVeJob, device: Device) -> None:
        self._job = job
        self._device = device
        self._cpu_session = GloVeSession(job)
        self.units_per_epoch = self._cpu_session.units_per_epoch
        self.divergence_threshold = self._cpu_session.divergence_threshold
        self.error_hint = self._cpu_session.error_hint
        weights = job.weights
        warp_limits = (
            MAX_WARPS_PER_MULTIPROCESSOR * device.multiprocessor_count,
            min(weights.shape) // _MIN_ROWS_PER_WARP,
            _MAX_DENSE_ROW_COPIES * self.units_per_epoch // max(weights.shape),
        )
        warp_count = max(1, min(warp_limits))
        self.thread_count = count_streams(warp_count)
        self.warps_per_stream = warp_count // self.thread_count
        task_records = self.warps_per_stream * _WARP_TASK_FLOATS / (weights.vector_size + 30)
        visit_count = self._cpu_session.pass_count * job.tiles.band_count**2
        self._visits_per_task = math.ceil(visit_count * min(1, task_records / self.units_per_epoch))

        matrices = self._list_matrices()
        task_bytes = job.tiles.records.nbytes * self._visits_per_task // visit_count
        available_bytes = device.require_memory(
            sum(matrix.nbytes for matrix in matrices.values()) + 2 * self.thread_count * task_bytes,
            f"a model of {weights.shape[0]:,} words by {weights.vector_size:,} dimensions",
        )
        self._kernel = device.compile_kernel(build_source("glove", weights.vector_size))
        is_resident = job.tiles.records.nbytes <= min(_MAX_RESIDENT_BYTES, available_bytes // 2)
        with device.use_stream():
            self._arguments: dict[str, Any] = {
                name: device.allocate(matrix.shape) for name, matrix in matrices.items()
            }
            self._records = device.upload(job.tiles.records if is_resident else None)
        evict_pages(job.tiles.records)
        self._lock = threading.Lock()

    def _list_matrices(self) -> dict[str, Floats]:
        """Returns 2-D views of the weights, by argument name."""
        weights = self._job.weights
        return {
            f"{prefix}_{name}": array.reshape(-1, array.shape[-1])
            for prefix, part in (("word", weights.words), ("context", weights.contexts))
            for name, array in (("rows", part.rows), ("biases", part.biases))
        }

    def _upload_weights(self) -> None:
        config = self._job.config
        weights = self._job.weights
        parts = {"word_locks": weights.words, "context_locks": weights.contexts}
        with self._device.use_stream():
            for name, matrix in self._list_matrices().items():
                write_matrix(self._arguments[name], matrix)
            for (name, part), locks in zip(parts.items(), weights.locks, strict=True):
                arranged = None if locks is None else part.arrange_by_band(locks)
                self._arguments[name] = self._device.upload(arranged)
        self._arguments |= {
            "run_length": _RUN_LENGTH,
            "stride": weights.words.rows.shape[-1] // 4,
            "learning_rate": config.learning_rate,
            "log_x_max": math.log(config.x_max),
            "exponent": config.alpha,
            "max_step": min(config.grad_clip * config.learning_rate, 1e30),
        }

    def create_tasks(self, epoch: int) -> Iterable[None]:
        run = self._job.run
        completed_tasks = int(np.count_nonzero(~np.isnan(run.task_losses)))
        if not completed_tasks:
            run.task_layout[:] = self._visits_per_task, 1
        elif not run.task_layout:
            raise ValueError(
                "this checkpoint of format version 1 stops within an epoch, which a GPU cannot "
                "resume; set device='cpu'"
            )
        self._upload_weights()
        random = self._cpu_session.create_random(epoch)
        visits = create_visits(self._job.tiles.band_count, self._cpu_session.pass_count, random)
        claims_per_task, claims_per_visit = run.task_layout
        task_count = math.ceil(len(visits) * claims_per_visit / claims_per_task)
        edges = np.arange(1, task_count) * claims_per_task // claims_per_visit
        tasks = zip(np.split(visits, edges), random.random(task_count).tolist(), strict=True)
        self._remaining_tasks = itertools.islice(tasks, completed_tasks, None)
        return itertools.repeat(None, task_count)

    def _find_ranges(self, visits: Integers) -> Ranges:
        """Pass p of a tile takes the records p, p + pass_count, ... of each of its pieces."""
        tiles = self._job.tiles
        piece_counts = np.diff(tiles.first_pieces)[visits[:, 0]]
        visits = visits.repeat(piece_counts, axis=0)
        ordinals = np.arange(len(visits)) - (piece_counts.cumsum() - piece_counts).repeat(
            piece_counts
        )
        pieces = tiles.first_pieces[visits[:, 0]] + ordinals
        starts = tiles.piece_offsets[pieces, visits[:, 1]] + visits[:, 2]
        stops = tiles.piece_offsets[pieces, visits[:, 1] + 1]
        lengths = -((starts - stops) // self._cpu_session.pass_count)
        is_used = lengths > 0
        return Ranges(starts[is_used], lengths[is_used], visits[is_used, :2])

    def _load_records(self, ranges: Ranges) -> tuple[Buffer, Integers, int]:
        """Returns a buffer that holds the ranges, their starts in it, and their stride."""
        stride = self._cpu_session.pass_count
        if self._records is not None:
            return self._records, ranges.starts, stride
        records = self._job.tiles.records
        bounds = zip(ranges.starts.tolist(), ranges.lengths.tolist(), strict=True)
        gathered = np.concatenate([records[start::stride][:length] for start, length in bounds])
        evict_pages(records)
        return self._device.upload(gathered), ranges.lengths.cumsum() - ranges.lengths, 1

    def run_task(self, thread_index: int, task: None) -> TaskResult:
        with self._lock:
            visits, phase = next(self._remaining_tasks)
        ranges = self._find_ranges(visits)
        record_count = int(ranges.lengths.sum())
        if not record_count:
            return TaskResult(0, 0.0, 0)
        device = self._device
        weights = self._job.weights
        run_counts = -(-ranges.lengths // _RUN_LENGTH)
        run_count = int(run_counts.sum())
        first_runs = run_counts.cumsum() - run_counts
        first_rows = ranges.bands * [weights.words.rows.shape[1], weights.contexts.rows.shape[1]]
        with device.use_stream(thread_index):
            records, starts, stride = self._load_records(ranges)
            table = np.column_stack([first_runs, starts, ranges.lengths, first_rows])
            total_cost = device.upload(np.zeros(1))
            arguments = self._arguments | {
                "records": records,
                "ranges": device.upload(table),
                "cost": total_cost,
                "run_count": run_count,
                "run_multiplier": choose_run_multiplier(run_count),
                "run_offset": int(phase * run_count),
                "range_count": len(table),
                "record_stride": stride,
            }
            warp_count = min(self.warps_per_stream, run_count)
            device.launch(self._kernel, _ARGUMENTS, arguments, warp_count)
        with device.use_stream(thread_index):
            cost = float(total_cost.get()[0])
        return TaskResult(record_count, cost, record_count)

    def sync_weights(self) -> None:
        with self._device.use_stream():
            for name, matrix in self._list_matrices().items():
                read_matrix(self._arguments[name], matrix)
        self._cpu_session.sync_weights()

    def get_weight_arrays(self) -> list[Floats]:
        return self._cpu_session.get_weight_arrays()

    def check_finite(self) -> bool:
        return check_weight_range(self.get_weight_arrays(), self._job.config.workers)

    def has_converged(self, losses: list[float]) -> bool:
        return self._cpu_session.has_converged(losses)

    def has_regressed(self, losses: list[float]) -> bool:
        return self._cpu_session.has_regressed(losses)

    def close(self) -> None:
        self._arguments.clear()
        self._records = None
        self._device.release_memory()
