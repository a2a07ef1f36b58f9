"""Schedules GloVe's tiles on threads.

Tiles that share neither a row band nor a column band touch no common parameter. An epoch is a
sequence of rounds of such tiles, which a native queue splits into blocks and hands to threads.
Each parameter receives its updates in an order that only the counts and the seed determine, so
the result does not depend on the thread count.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.glove import GloVeKernel, TileQueue
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v.backends.jobs import GloVeJob
from fastw2v.counts.tiles import MAX_BAND_LENGTH, Entries
from fastw2v.io.mapping import evict_pages, is_mapped
from fastw2v.parameters.arrays import Floats
from fastw2v.training.session import MAX_WEIGHT, Session, TaskResult

# A task takes some 40 ms, against some 0.1 ms under the GIL.
_TASK_FLOATS = 80_000_000
_MIN_TASKS = 16
# A thread is started only for this many records.
_MIN_TASK_RECORDS = 20_000
# Bands are split into sub-bands as long as an average block keeps this many records.
_MIN_BLOCK_RECORDS = 400
_MAX_SPLIT_COUNT = 4
# Each sub-band costs one more scan of the records, which shorter vectors do not amortize.
_DIMENSIONS_PER_SPLIT = 24
# The number of consecutive updates that a row may receive from one band of columns.
_MAX_RUN_LENGTH = 16
_SAMPLE_SIZE = 4096
# Records in a mapped file are evicted after this many visits, each of which can map huge pages.
_VISITS_PER_EVICTION = 8


class TileTask(NamedTuple):
    """Trains the next `claim_count` claims of a queue, whichever those are when it runs."""

    queue: TileQueue
    claim_count: int
    claims_per_visit: int = 1


def choose_pass_count(shape: tuple[int, int], band_count: int, record_count: int) -> int:
    """Returns how often an epoch visits each tile, training that fraction of it.

    If the counts depend on the ids modulo `band_count`, as those of k-mers do, a bias follows each
    tile's mean during a long run of updates, and the vectors do not learn that structure. Passes
    cost cache locality, so longer bands than 512 do not add any.
    """
    density = record_count / math.prod(shape)
    run_length = density * min(512, max(shape) / band_count)
    return 1 if band_count == 1 else math.ceil(run_length / _MAX_RUN_LENGTH)


def choose_split_count(mean_visit_records: float, vector_size: int) -> int:
    """Returns the number of sub-bands of a band, which multiplies the available parallelism."""
    record_limit = math.isqrt(int(mean_visit_records / _MIN_BLOCK_RECORDS))
    return max(1, min(_MAX_SPLIT_COUNT, record_limit, vector_size // _DIMENSIONS_PER_SPLIT))


def create_visits(
    band_count: int, pass_count: int, random: "np.random.Generator"
) -> NDArray[np.int64]:
    """Returns (pass_count * band_count**2, 3): the row band, column band and pass of each visit.

    Each round shifts the column bands by one, so a visit depends on no visit that is fewer than
    band_count - 1 positions before it.
    """
    positions = np.arange(band_count)
    visits = np.empty((pass_count, band_count, band_count, 3), np.int64)
    for pass_index, rounds in enumerate(visits):
        rounds[..., 0] = random.permutation(band_count)
        rounds[..., 1] = random.permutation(band_count).take(
            np.add.outer(positions, positions), mode="wrap"
        )
        rounds[..., 2] = pass_index
    return visits.reshape(-1, 3)


class GloVeSession(Session[TileTask]):
    """Trains the tiles of one process.

    Attributes:
        initial_loss: An estimate of the mean loss at the starting weights.
        split_count, pass_count: As `choose_split_count` and `choose_pass_count` return them.
    """

    unit = "pairs"
    # With counts of 1e12, the loss passes 1e4 in the first epoch and then converges.
    divergence_threshold = 1e6

    def __init__(self, job: GloVeJob) -> None:
        self.job = job
        self.units_per_epoch = len(job.tiles.records)
        self.error_hint = f"lower learning_rate from {job.config.learning_rate:g}"
        band_count = job.tiles.band_count
        self.pass_count = 1
        if job.shard_count == 1:
            self.pass_count = choose_pass_count(job.tiles.shape, band_count, self.units_per_epoch)
        visit_count = self.pass_count * band_count**2 / job.shard_count
        self.split_count = choose_split_count(
            self.units_per_epoch / visit_count, job.weights.vector_size
        )
        self._max_thread_count = min(
            job.config.workers,
            math.ceil(band_count / job.shard_count) * self.split_count,
            max(1, self.units_per_epoch // _MIN_TASK_RECORDS),
        )
        self.thread_count = self._max_thread_count
        self._checked_queue: TileQueue | None = None

        sample = job.tiles.sample_entries(_SAMPLE_SIZE)
        self._split_edges = [self._compute_split_edges(ids) for ids in sample[:2]]
        self.initial_loss, mean_weight = self._estimate_loss(sample)
        # Multiples of the quantum add exactly in float64, up to the cost of a diverged epoch.
        max_cost = self.divergence_threshold * mean_weight * max(1, self.units_per_epoch)
        self._cost_quantum = math.ulp(max_cost)

    def _compute_split_edges(self, ids: NDArray[np.int32]) -> NDArray[np.int64]:
        """Returns the boundaries that give the sub-bands equally many records."""
        indices = np.sort(np.pad(ids // self.job.tiles.band_count, (1, 0)))
        quantiles = indices[np.arange(self.split_count) * len(indices) // self.split_count]
        return np.array([*quantiles, MAX_BAND_LENGTH], np.int64)

    def _estimate_loss(self, sample: Entries) -> tuple[float, float]:
        """Returns the sample's mean loss and mean weight f(x)."""
        if not len(sample.values):
            return 0, 1
        config = self.job.config
        predictions = self.job.weights.predict_log_counts(sample.rows, sample.columns)
        log_counts = np.log(sample.values)
        weights = np.exp(np.clip(config.alpha * (log_counts - math.log(config.x_max)), -30, 0))
        return float(np.mean(weights * (predictions - log_counts) ** 2 / 2)), float(weights.mean())

    def create_random(self, epoch: int) -> "np.random.Generator":
        return np.random.default_rng([self.job.config.seed, 1 + self.job.earlier_epochs + epoch])

    def create_kernel(self) -> GloVeKernel:
        """Binds the current weights and locks."""
        config = self.job.config
        weights = self.job.weights
        words, contexts = (
            (part.rows, part.biases, None if locks is None else part.arrange_by_band(locks), edges)
            for part, locks, edges in zip(
                (weights.words, weights.contexts), weights.locks, self._split_edges, strict=True
            )
        )
        return GloVeKernel(
            isa=instruction_set(),
            words=words,
            contexts=contexts,
            records=self.job.tiles.records,
            piece_offsets=self.job.tiles.piece_offsets,
            first_pieces=self.job.tiles.first_pieces,
            size=weights.vector_size,
            learning_rate=config.learning_rate,
            x_max=config.x_max,
            exponent=config.alpha,
            clip=config.grad_clip,
            cost_quantum=self._cost_quantum,
        )

    def create_tasks(self, epoch: int) -> Iterable[TileTask]:
        run = self.job.run
        random = self.create_random(epoch)
        completed_tasks = int(np.count_nonzero(~np.isnan(run.task_losses)))
        if completed_tasks and not run.task_layout:
            self.thread_count = 1
            return self._create_version_1_tasks(random)
        self.thread_count = self._max_thread_count
        visits = create_visits(self.job.tiles.band_count, self.pass_count, random)
        if not completed_tasks:
            run.task_layout[:] = self._choose_task_layout(len(visits))
        claims_per_task, claims_per_visit = run.task_layout
        queue = TileQueue(
            self.create_kernel(),
            visits,
            seed=int(random.integers(2**63)),
            pass_count=self.pass_count,
            interleaved_visits=self.job.tiles.band_count if claims_per_visit > 1 else 0,
            # Between tasks, the trained claims are a prefix, whichever tasks trained them.
            completed_claims=completed_tasks * claims_per_task,
            max_weight=MAX_WEIGHT,
        )
        self._checked_queue = None if completed_tasks else queue
        task_count = math.ceil(len(visits) * claims_per_visit / claims_per_task)
        return itertools.repeat(TileTask(queue, claims_per_task, claims_per_visit), task_count)

    def _choose_task_layout(self, visit_count: int) -> tuple[int, int]:
        """Returns the claims per task and per visit. Few threads claim whole visits."""
        claims_per_visit = 1
        if self.thread_count > max(2, self.job.tiles.band_count // 2):
            claims_per_visit = self.split_count**2
        # A record costs about 30 floats more than its vectors.
        work = self.units_per_epoch * (self.job.weights.vector_size + 30)
        task_count = max(_MIN_TASKS, work // _TASK_FLOATS)
        task_count = math.ceil(task_count / self.thread_count) * self.thread_count
        return math.ceil(visit_count * claims_per_visit / task_count), claims_per_visit

    def _create_version_1_tasks(self, random: "np.random.Generator") -> Iterator[TileTask]:
        """Yields the tasks of an epoch that format version 1 began: squares of tiles."""
        band_count = self.job.tiles.band_count
        width = 1
        while width < min(8, band_count // 16) and (
            self.units_per_epoch * width**2 < 40_000 * band_count**2
        ):
            width *= 2
        row_groups = random.permutation(band_count).reshape(-1, width)
        column_groups = random.permutation(band_count).reshape(-1, width)
        kernel = self.create_kernel()
        for shift in random.permutation(band_count // width):
            for rows, columns in zip(row_groups, np.roll(column_groups, -shift, 0), strict=True):
                visits = np.array(list(itertools.product(rows, columns, [0])), np.int64)
                queue = TileQueue(kernel, visits, seed=int(random.integers(2**63)))
                yield TileTask(queue, len(visits))

    def run_task(self, thread_index: int, task: TileTask) -> TaskResult:
        records = self.job.tiles.records
        step = task.claim_count
        if is_mapped(records):
            step = _VISITS_PER_EVICTION * task.claims_per_visit
        results = []
        for start in range(0, task.claim_count, step):
            results.append(task.queue.train(min(step, task.claim_count - start)))
            evict_pages(records)
        record_count, cost = map(sum, zip(*results, strict=True))
        return TaskResult(record_count, cost, record_count)

    def sync_weights(self) -> None:
        self.job.weights.version += 1

    def get_weight_arrays(self) -> list[Floats]:
        components = self.job.weights.words, self.job.weights.contexts
        return [array[:, :, 0] for part in components for array in (part.rows, part.biases)]

    def check_finite(self) -> bool:
        """A queue that trained a whole epoch has checked each band while it was in the cache."""
        if self._checked_queue and self._checked_queue.is_exhausted:
            return not self._checked_queue.has_invalid_weight
        return super().check_finite()

    def has_converged(self, losses: list[float]) -> bool:
        """Three slow epochs, the last no faster: the loss plateaus briefly before vectors form."""
        tolerance = self.job.config.tolerance
        recent = np.array(losses[-4:])
        if tolerance is None or len(recent) < 4:
            return False
        improvements = -np.diff(recent) / np.maximum(recent[:-1], 1e-30)
        return bool(improvements.max() < tolerance and improvements[-1] <= max(0, improvements[-2]))

    def has_regressed(self, losses: list[float]) -> bool:
        """The offsets ignore fluctuation around a near-perfect fit, and sampling error."""
        return losses[-1] > min(2 * min(losses) + 0.01, 2 * self.initial_loss + 1)
