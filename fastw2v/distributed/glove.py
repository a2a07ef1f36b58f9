"""GloVe on several ranks. Each keeps its bands of words, and context bands rotate in a ring."""

import numpy as np

from fastw2v._native.glove import TileQueue
from fastw2v._runtime.communicator import Communicator
from fastw2v.backends.cpu.glove import GloVeSession, TileTask
from fastw2v.backends.jobs import GloVeJob
from fastw2v.counts.cooccurrence import Cooccurrence
from fastw2v.distributed.session import DistributedSession, run_local_tasks
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.glove_weights import EmbeddingParameters
from fastw2v.training.session import TaskResult


def create_glove_session(
    job: GloVeJob, counts: Cooccurrence, communicator: Communicator
) -> DistributedSession:
    local = GloVeSession(job._replace(shard_count=communicator.size))
    local.initial_loss = max(communicator.all_gather(local.initial_loss))
    ring = GloVeRing(local, communicator)
    if communicator.all_reduce_sum(counts.nnz) != ring.units_per_epoch:
        # These are not shards, so every rank must have the same whole matrix.
        communicator.require_equal({"the matrix of counts": counts.compute_fingerprint()})
    return DistributedSession(local, communicator, ring)


class GloVeRing:
    """After `hop` rotations, rank r holds group (r + hop) % size of the context bands.

    Within a hop, each step pairs the rank's bands with the group's under another shift.
    """

    def __init__(self, local: GloVeSession, communicator: Communicator) -> None:
        self._local = local
        self._communicator = communicator
        self._weights = local.job.weights
        self._band_count = local.job.tiles.band_count
        self._local_bands = self._get_word_bands(communicator.rank)
        self._steps_per_hop = -(-self._band_count // communicator.size)
        self.step_count = communicator.size * self._steps_per_hop
        record_count = int(local.job.tiles.get_tile_lengths()[self._local_bands].sum())
        self.units_per_epoch = communicator.all_reduce_sum(record_count)

    def begin_epoch(self, epoch: int) -> None:
        self._kernel = self._local.create_kernel()
        random = self._local.create_random(epoch)
        size = self._communicator.size
        bands = random.permutation(self._band_count).tolist()
        self._groups: list[list[int]] = [bands[group::size] for group in range(size)]
        self._shifts: list[int] = random.permutation(self._steps_per_hop).tolist()
        self._seed = int(random.integers(2**63))

    def _get_word_bands(self, rank: int) -> list[int]:
        return list(range(rank, self._band_count, self._communicator.size))

    def _get_context_bands(self, rank: int, hop: int) -> list[int]:
        return self._groups[(rank + hop) % self._communicator.size]

    def run_step(self, step: int) -> list[TaskResult]:
        hop, step_in_hop = divmod(step, self._steps_per_hop)
        if hop and not step_in_hop:
            self._rotate_contexts(hop)
        context_bands = self._get_context_bands(self._communicator.rank, hop)
        visits = [
            (band, context_bands[shifted], 0)
            for index, band in enumerate(self._local_bands)
            if (shifted := (index + self._shifts[step_in_hop]) % self._steps_per_hop)
            < len(context_bands)
        ]
        if not visits:
            return []
        thread_count = self._local.thread_count
        is_interleaved = thread_count > max(1, len(visits) // 4)
        queue = TileQueue(
            self._kernel,
            np.array(visits, np.int64),
            seed=self._seed,
            interleaved_visits=len(visits) if is_interleaved else 0,
        )
        # Each thread trains until the queue is exhausted.
        claims_per_visit = self._local.split_count**2 if is_interleaved else 1
        task = TileTask(queue, len(visits) * claims_per_visit, claims_per_visit)
        return run_local_tasks(self._local, [task] * thread_count)

    def _rotate_contexts(self, hop: int) -> None:
        rank = self._communicator.rank
        size = self._communicator.size
        contexts = self._weights.contexts
        outgoing: list[list[Floats]] = [[]] * size
        incoming: list[list[Floats]] = [[]] * size
        outgoing[rank - 1] = _get_buffers(contexts, self._get_context_bands(rank, hop - 1))
        incoming[(rank + 1) % size] = _get_buffers(contexts, self._get_context_bands(rank, hop))
        self._communicator.exchange_buffers(outgoing, incoming)

    def synchronize_weights(self, step: int) -> None:
        hop = step // self._steps_per_hop
        buffers = [
            _get_buffers(self._weights.words, self._get_word_bands(rank))
            + _get_buffers(self._weights.contexts, self._get_context_bands(rank, hop))
            for rank in range(self._communicator.size)
        ]
        outgoing = [buffers[self._communicator.rank]] * len(buffers)
        self._communicator.exchange_buffers(outgoing, buffers)

    def close(self) -> None:
        """The ring holds no resources."""


def _get_buffers(parameters: EmbeddingParameters, bands: list[int]) -> list[Floats]:
    return [array[band] for band in bands for array in (parameters.rows, parameters.biases)]
