"""word2vec on several ranks. Each trains a replica of the model on its shard of the text.

While a rank trains one step, a second thread exchanges the changes of the rows that are due.
"""

import contextlib
import itertools

import numpy as np

from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.threads import run_tasks
from fastw2v.backends.cpu.chunks import Chunk
from fastw2v.backends.cpu.word2vec import Word2VecSession
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.distributed.curvature import RowSampler
from fastw2v.distributed.row_exchange import RowExchange
from fastw2v.distributed.session import DistributedSession, run_local_tasks
from fastw2v.io.mapping import evict_pages
from fastw2v.parameters.sampling import compute_row_writes
from fastw2v.parameters.word2vec_weights import list_outputs
from fastw2v.text.corpus import Corpus
from fastw2v.training.session import TaskResult

# Steps in a run on many ranks. Few ranks need fewer, since each sees more of the updates itself.
# With skip-gram's number, CBOW loses over a point on analogies.
_SKIP_GRAM_STEPS = 800
_CBOW_STEPS = 1800
_MIN_STEP_TOKENS = 1024  # On one rank.
_MAX_STEP_TOKENS = 2**23  # On all ranks.
# A row with this many writes per token is due in every step, and a rarer one less often.
_EVERY_STEP_FREQUENCY = 1.8e-4
# A row with this many writes between exchanges has converged in every direction.
_CONVERGED_WRITES = 800
_WARMUP_TOKENS = 2**17
_WARMUP_STEPS = 16


def create_word2vec_session(job: Word2VecJob, communicator: Communicator) -> DistributedSession:
    token_count = communicator.all_reduce_sum(job.corpus.total_words)
    run_steps = _SKIP_GRAM_STEPS if job.config.sg else _CBOW_STEPS
    epoch_steps = run_steps * (1 - 1 / communicator.size) ** 2 / job.schedule.epochs
    epoch_steps = min(epoch_steps, token_count / communicator.size / _MIN_STEP_TOKENS)
    step_count = max(1, round(epoch_steps), token_count // _MAX_STEP_TOKENS)
    if not job.corpus.total_words:  # A rank with an empty shard only merges.
        input_map = job.input_map._replace(word_rows=np.full(1, -1, np.int32))
        job = job._replace(corpus=Corpus([[0]]), input_map=input_map)
    local = Word2VecSession(
        job._replace(task_layout=[], shard_index=communicator.rank, steps_per_epoch=step_count)
    )
    return DistributedSession(
        local, communicator, Word2VecReplica(local, communicator, token_count)
    )


class Word2VecReplica:
    """A row is due every 1, 2, 4, ... steps, by how often it is written, and at an epoch's end."""

    def __init__(
        self, local: Word2VecSession, communicator: Communicator, token_count: int
    ) -> None:
        job = local.job
        self._local = local
        self._communicator = communicator
        self._resources = contextlib.ExitStack()
        self._exchange: RowExchange | None = None
        self.step_count = job.steps_per_epoch
        self.units_per_epoch = token_count

        names = ["vectors", *list_outputs(job.config)]
        writes_by_name = {name: job.tables.writes_per_token[name] for name in names}
        input_rows = job.input_map.input_rows
        self._row_sampler = RowSampler(
            writes_by_name, local.context_size, bool(job.config.sg), input_rows
        )
        writes_by_name["vectors"] = compute_row_writes(
            writes_by_name["vectors"], input_rows, len(job.weights.inputs)
        )
        writes = np.concatenate(list(writes_by_name.values()))
        # A negative moves its row less than a center word does.
        scales = [
            min(1, 2 / (1 + job.config.negative)) if name == "syn1neg" else 1 for name in names
        ]
        movement = writes * np.repeat(scales, list(map(len, writes_by_name.values())))
        periods = (_EVERY_STEP_FREQUENCY / movement.clip(1e-30)).clip(1, self.step_count)
        periods = 2 ** np.ceil(np.log2(periods)).astype(int)
        self._all_rows = np.arange(len(periods), dtype=np.int64)
        self._rows_by_period = {
            period: self._all_rows[periods == period]
            for period in np.unique(periods).tolist()
            if period < self.step_count
        }
        period_tokens = np.minimum(periods, self.step_count) * token_count / self.step_count
        self._period_writes = (writes * period_tokens).astype(np.float32)
        merge_strengths = (movement * period_tokens / _CONVERGED_WRITES).clip(0, 1)
        self._merge_strengths = merge_strengths.astype(np.float32)

    def begin_epoch(self, epoch: int) -> None:
        chunks = list(self._local.create_tasks(epoch))
        self._first_chunk = chunks[0]
        self._batch_starts = np.concatenate([chunk.batch_starts for chunk in chunks])
        self._is_first_epoch = self._local.job.earlier_epochs + epoch == 0
        matrices = self._local.get_weight_arrays()
        if self._exchange is None:
            # The BLAS's threads would spin on the cores that train.
            threadpoolctl = import_extra("threadpoolctl", "mpi", "MPI")
            self._resources.enter_context(threadpoolctl.threadpool_limits(1, "blas"))
            self._exchange = RowExchange(
                self._communicator, matrices, self._period_writes, self._merge_strengths
            )
        self._exchange.replica.reset_base(matrices)
        for _ in range(3):
            self._update_curvature()

    def _update_curvature(self) -> None:
        assert self._exchange
        output_samples, input_samples = self._row_sampler.sample_rows(self._local.matrices)
        self._exchange.input_curvature.update_subspace(output_samples)
        self._exchange.output_curvature.update_subspace(input_samples)

    def _create_chunk(self, first_batch: int, stop_batch: int) -> Chunk:
        return self._first_chunk._replace(
            batch_starts=self._batch_starts[first_batch:stop_batch],
            tokens_before=first_batch * self._local.job.task_layout[0],
        )

    def _train_batches(self, first_batch: int, stop_batch: int) -> list[TaskResult]:
        chunk_count = -(-(stop_batch - first_batch) // self._local.job.task_layout[1])
        edges = np.linspace(first_batch, stop_batch, chunk_count + 1).round().astype(int).tolist()
        chunks = list(itertools.starmap(self._create_chunk, itertools.pairwise(edges)))
        return run_local_tasks(self._local, chunks)

    def run_step(self, step: int) -> list[TaskResult]:
        first_batch = len(self._batch_starts) * step // self.step_count
        stop_batch = len(self._batch_starts) * (step + 1) // self.step_count
        results: list[TaskResult] = []
        if self._is_first_epoch and step == 0:
            first_batch = self._warm_up(stop_batch, results)
        if step % 4 == 0 or (self._is_first_epoch and step < _WARMUP_STEPS):
            self._update_curvature()
        due_rows = [rows[step % period :: period] for period, rows in self._rows_by_period.items()]
        actions = [
            lambda: results.extend(self._train_batches(first_batch, stop_batch)),
            lambda: self._exchange_rows(
                np.sort(np.concatenate([self._all_rows[:0], *due_rows])), step
            ),
        ]
        run_tasks(lambda _, action: action(), actions, 2)
        evict_pages(self._local.job.corpus.ids)
        evict_pages(self._local.job.corpus.offsets)
        return results

    def _warm_up(self, max_batches: int, results: list[TaskResult]) -> int:
        """Trains rank after rank, because a new model picks its mean direction at random.

        Returns the number of batches that this rank has trained.
        """
        size = self._communicator.size
        batch_count = min(max_batches, -(-_WARMUP_TOKENS // size // self._local.job.task_layout[0]))
        for rank in range(size):
            results += self._train_batches(0, batch_count if rank == self._communicator.rank else 0)
            self.synchronize_weights(0)
        return batch_count

    def _exchange_rows(self, rows: np.typing.NDArray[np.int64], step: int) -> None:
        assert self._exchange
        rate = self._local.job.schedule.get_rate(self._first_chunk.epoch, step / self.step_count)
        self._exchange.exchange_rows(rows, rate)

    def synchronize_weights(self, step: int) -> None:
        self._exchange_rows(self._all_rows, step)

    def close(self) -> None:
        self._resources.close()
