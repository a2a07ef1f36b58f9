"""Trains skip-gram and CBOW on the GPU, in the chunks and at the learning rates of the CPU."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastw2v._native.matrix import padded_size
from fastw2v.backends.cpu.chunks import (
    Chunk,
    build_token_rules,
    compute_learning_rate,
    generate_chunks,
)
from fastw2v.backends.cpu.word2vec import Word2VecSession
from fastw2v.backends.cuda.corpus_spans import CorpusSpans
from fastw2v.backends.cuda.device import (
    Buffer,
    Device,
    build_source,
    compute_row_width,
    define_arguments,
    read_matrix,
    write_matrix,
)
from fastw2v.backends.cuda.plan import (
    compute_input_damping,
    compute_output_damping,
    estimate_warp_bytes,
    plan_run,
)
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.word2vec_weights import list_outputs
from fastw2v.training.session import Session, TaskResult, check_weight_range

# `Arguments` of kernels/sampling.cuh.
_ARGUMENTS = define_arguments(
    pointers="inputs outputs input_scales output_scales input_offsets input_rows rules noise "
    "path_offsets paths ids sentence_offsets batch_starts tokens rings totals",
    int64="span_start span_stop sentence_count seed",
    int32="rule_count word_count first_node_row output_stride batch_count batch_length window "
    "max_radius shrink_windows cbow_mean negative group_size",
    float32="learning_rate learning_rate_slope",
)
# For the spans of the corpus that are in use at once.
_MAX_SPAN_BYTES = 2**27


def _list_tables(job: Word2VecJob) -> dict[str, Any]:
    """Returns the kernel's constant arrays by argument name, with None for unused ones."""
    tables = job.tables
    input_rows = job.input_map.input_rows
    arrays = {
        "rules": build_token_rules(job.input_map.word_rows, tables.keep_probabilities),
        "noise": tables.noise_sampler and tables.noise_sampler.table,
        "path_offsets": tables.tree and tables.tree.offsets,
        "paths": tables.tree and tables.tree.paths,
        "input_offsets": input_rows and input_rows.offsets,
        "input_rows": input_rows and input_rows.rows,
    }
    return {name: None if array is None else np.asarray(array) for name, array in arrays.items()}


class CudaWord2VecSession(Session[Chunk]):
    """Trains a copy of the job's weights, which it uploads before each epoch.

    Attributes:
        plan: The number of warps and the sizes of their work.
    """

    unit = "words"

    def __init__(self, job: Word2VecJob, device: Device) -> None:
        config = job.config
        cpu_session = Word2VecSession(job._replace(task_layout=[]))
        self.units_per_epoch = cpu_session.units_per_epoch
        self.divergence_threshold = cpu_session.divergence_threshold
        self.error_hint = cpu_session.error_hint
        self._job = job
        self._device = device
        word_count = len(job.tables.counts)
        output_names = list_outputs(config)
        self._shapes = {
            "inputs": (len(job.weights.inputs), 4 * compute_row_width(config.vector_size)),
            "outputs": (len(output_names) * word_count, padded_size(config.vector_size)),
        }
        tables = _list_tables(job)
        available_bytes = self._check_memory(tables) + estimate_warp_bytes(job)
        self.plan = plan_run(job, device, cpu_session.context_size, available_bytes)
        self.thread_count = self.plan.stream_count
        self._input_damping = compute_input_damping(job, self.plan)
        tables["output_scales"] = compute_output_damping(job, self.plan)
        self._kernel = device.compile_kernel(
            build_source("word2vec", config.vector_size, bool(config.sg))
        )
        self._spans = CorpusSpans(job.corpus, device, self.plan.max_radius)
        with device.use_stream():
            buffers = {name: device.allocate(shape) for name, shape in self._shapes.items()}
            buffers |= {name: device.upload(array) for name, array in tables.items()}
        self._arguments: dict[str, Any] = buffers | {
            "rule_count": len(job.input_map.word_rows),
            "word_count": word_count,
            "first_node_row": (len(output_names) - 1) * word_count,
            "output_stride": padded_size(config.vector_size) // 4,
            "window": config.window,
            "max_radius": self.plan.max_radius,
            "shrink_windows": config.shrink_windows,
            "cbow_mean": config.cbow_mean,
            "negative": config.negative,
            "group_size": self.plan.group_size,
        }
        self._matrices: list[tuple[Buffer, Floats]] = []
        self._first_epoch: int | None = None

    def _check_memory(self, tables: dict[str, Any]) -> int:
        """Returns the bytes that a run with one warp leaves free."""
        job = self._job
        corpus_bytes = job.corpus.ids.nbytes + job.corpus.offsets.nbytes
        byte_count = (
            sum(4 * row_count * (width + 1) for row_count, width in self._shapes.values())
            + sum(array.nbytes for array in tables.values() if array is not None)
            + min(_MAX_SPAN_BYTES, 2 * corpus_bytes)
            + estimate_warp_bytes(job)
        )
        description = (
            f"a model of {len(job.weights.inputs):,} rows by {job.config.vector_size:,} dimensions"
        )
        return self._device.require_memory(byte_count, description)

    def create_tasks(self, epoch: int) -> Iterable[Chunk]:
        """A resumed run keeps its chunks, which may be the CPU's, until its next epoch."""
        job = self._job
        if self._first_epoch is None:
            self._first_epoch = epoch
        if epoch != self._first_epoch or not job.task_layout:
            job.task_layout[:] = self.plan.batch_length, self.plan.batches_per_chunk

        word_count = len(job.tables.counts)
        self._matrices = [(self._arguments["inputs"], job.weights.inputs)]
        for index, name in enumerate(list_outputs(job.config)):
            rows = self._arguments["outputs"][index * word_count : (index + 1) * word_count]
            self._matrices.append((rows, job.weights.get_padded_output(name)))
        locks = 1 if job.weights.locks is None else job.weights.locks
        with self._device.use_stream():
            self._arguments["input_scales"] = self._device.upload(self._input_damping * locks)
            for buffer, matrix in self._matrices:
                write_matrix(buffer, matrix)
        return generate_chunks(job, epoch)

    def run_task(self, thread_index: int, chunk: Chunk) -> TaskResult:
        device = self._device
        plan = self.plan
        starts = chunk.batch_starts
        batch_length = self._job.task_layout[0]
        stop = int(starts.max()) + batch_length
        span = self._spans.load_span(int(starts.min()), stop, thread_index)
        learning_rate, slope = compute_learning_rate(self._job, chunk)
        warp_count = min(plan.warps_per_stream, len(starts))
        with device.use_stream(thread_index):
            tokens = device.allocate((warp_count, batch_length + 2 * plan.max_radius, 4), np.int32)
            rings = None
            if not plan.has_shared_ring:
                rings = device.allocate((warp_count, plan.ring_bytes), np.uint8)
            totals = device.upload(np.zeros(3, np.int64))
            arguments = self._arguments | span._asdict()
            arguments |= {
                "batch_starts": device.upload(starts),
                "tokens": tokens,
                "rings": rings,
                "totals": totals,
                "seed": np.uint64(chunk.seed).view(np.int64),
                "batch_count": len(starts),
                "batch_length": batch_length,
                "learning_rate": learning_rate,
                "learning_rate_slope": slope * batch_length,
            }
            shared_bytes = plan.ring_bytes if plan.has_shared_ring else 0
            device.launch(self._kernel, _ARGUMENTS, arguments, warp_count, shared_bytes)
        with device.use_stream(thread_index):
            results = totals.get()
        token_count = len(starts) * batch_length - max(0, stop - self.units_per_epoch)
        return TaskResult(token_count, float(results.view(np.float64)[0]), int(results[1]))

    def sync_weights(self) -> None:
        with self._device.use_stream():
            for buffer, matrix in self._matrices:
                read_matrix(buffer, matrix)
        self._job.weights.update_vectors()

    def get_weight_arrays(self) -> list[Floats]:
        return [matrix for _, matrix in self._matrices]

    def check_finite(self) -> bool:
        return check_weight_range(self.get_weight_arrays(), self._job.config.workers)

    def close(self) -> None:
        self._arguments.clear()
        self._matrices.clear()
        del self._spans
        self._device.release_memory()
