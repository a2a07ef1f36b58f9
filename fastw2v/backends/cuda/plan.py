"""Chooses word2vec's number of warps, its units of work, and the damping of frequent rows.

A warp holds a copy of a row while it trains it, and then adds its delta to the matrix. If many
copies of one row exist at once, their deltas all correct the same error, and the sum overshoots.
So a row's deltas are scaled by min(1, max_copies / expected number of copies). That lowers the
learning rate of the most frequent rows only, because the number of warps is limited so that a
typical row needs no damping.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.word2vec import InputRows
from fastw2v.backends.cpu.plan import count_outputs, plan_minibatch
from fastw2v.backends.cuda.device import (
    MAX_WARPS_PER_MULTIPROCESSOR,
    Device,
    compute_row_width,
    count_streams,
)
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.sampling import compute_noise_distribution, compute_row_writes
from fastw2v.parameters.word2vec_weights import list_outputs

type Frequencies = NDArray[np.float64]

# Bounds on the learning rate summed over all updates of all copies of a row. At gensim's defaults
# they allow 32 copies of an input and 8 of an output.
_MAX_INPUT_SUMMED_RATE = 4.8
_MAX_OUTPUT_SUMMED_RATE = 1.2
# The median token's rows have at most this fraction of the allowed copies.
_TYPICAL_COPY_FRACTION = 0.5
_OUTPUTS_PER_WARP = 6
_MAX_GROUP_SIZE = 16
_DEFAULT_CONTEXT_SIZE = 6

# A larger ring buffer lives in global memory, since few warps would fit on a multiprocessor.
_MAX_SHARED_RING_BYTES = 2**15
_RESERVED_SHARED_BYTES = 2**10  # The driver's part of each block's shared memory.
_TOKEN_BYTES = 16

# Multiply-adds of one warp in a batch. A task is sized to last some tens of milliseconds, and to
# suit the CPU too, which can resume the run.
_BATCH_WORK = 2**22
_MAX_BATCH_LENGTH = 256
_BATCHES_PER_WARP = 4
_MAX_CHUNK_TOKENS = 2**19


class Plan(NamedTuple):
    """Attributes:
    max_radius: The largest distance of a context word.
    group_size: The number of skip-gram contexts that share a set of negatives.
    ring_bytes: The size of a warp's ring buffer.
    max_input_copies, max_output_copies: The copies of a row above which it is damped.
    """

    stream_count: int
    warps_per_stream: int
    batch_length: int
    batches_per_chunk: int
    max_radius: int
    group_size: int
    ring_bytes: int
    max_input_copies: float
    max_output_copies: float

    @property
    def has_shared_ring(self) -> bool:
        return self.ring_bytes <= _MAX_SHARED_RING_BYTES


def compute_max_radius(job: Word2VecJob) -> int:
    return max(1, min(job.config.window, job.corpus.max_document_length))


def _compute_ring_bytes(job: Word2VecJob) -> int:
    return (2 * compute_max_radius(job) + 1) * 2 * 16 * compute_row_width(job.config.vector_size)


def estimate_warp_bytes(job: Word2VecJob) -> int:
    """Returns a bound on the global memory that one warp needs."""
    token_count = _MAX_BATCH_LENGTH + 2 * compute_max_radius(job)
    return _compute_ring_bytes(job) + _TOKEN_BYTES * token_count


def compute_word_frequencies(job: Word2VecJob) -> Frequencies:
    """Returns each word's fraction of the kept tokens. The vocabulary may come from other text."""
    word_rows = job.input_map.word_rows
    is_known = word_rows >= 0
    counts = np.bincount(word_rows[is_known], job.corpus.counts[is_known], len(job.tables.counts))
    kept_counts = counts * job.tables.keep_probabilities
    frequencies: Frequencies = kept_counts / max(kept_counts.sum(), 1e-30)
    return frequencies


def _compute_input_frequencies(job: Word2VecJob) -> Frequencies:
    """Returns for each input row the fraction of the kept tokens that use it."""
    frequencies = compute_word_frequencies(job)
    return compute_row_writes(frequencies, job.input_map.input_rows, len(job.weights.inputs))


def _compute_median_frequency(frequencies: Frequencies) -> float:
    """Returns the frequency of the row that the median write goes to."""
    ordered = np.sort(frequencies)
    totals = ordered.cumsum()
    return max(float(ordered[np.searchsorted(totals, totals[-1] / 2)]), 1e-30)


def plan_run(job: Word2VecJob, device: Device, context_size: int, available_bytes: int) -> Plan:
    """`available_bytes` is the GPU memory for the warps' own buffers."""
    config = job.config
    max_radius = compute_max_radius(job)
    ring_bytes = _compute_ring_bytes(job)
    minibatch = plan_minibatch(job)
    group_size = _MAX_GROUP_SIZE
    if config.negative:
        group_size = min(group_size, minibatch.max_block_size * minibatch.blocks_per_draw)

    rate = max(job.schedule.get_rate(0), 1e-30)
    # A CBOW update counts as several, since context vectors are more alike than word vectors.
    output_updates = _DEFAULT_CONTEXT_SIZE * (1 if config.cbow_mean else context_size)
    if config.sg:
        output_updates = max(_DEFAULT_CONTEXT_SIZE, min(group_size, context_size))
    max_input_copies = max(1, _MAX_INPUT_SUMMED_RATE / (rate * context_size))
    max_output_copies = max(1, _MAX_OUTPUT_SUMMED_RATE / (rate * output_updates))

    output_count = count_outputs(config, job.tables)
    dot_count = context_size * output_count if config.sg else output_count + 2 * context_size
    work_per_token = dot_count * (max(config.vector_size, 128) + 32)
    batch_length = int(np.clip(_BATCH_WORK / work_per_token, 1, _MAX_BATCH_LENGTH))

    warps_per_multiprocessor = MAX_WARPS_PER_MULTIPROCESSOR // (1 + (config.vector_size > 128))
    if ring_bytes <= _MAX_SHARED_RING_BYTES:
        capacity = device.shared_bytes_per_multiprocessor // (ring_bytes + _RESERVED_SHARED_BYTES)
        warps_per_multiprocessor = min(warps_per_multiprocessor, capacity)
    input_frequency = _compute_median_frequency(_compute_input_frequencies(job))
    output_frequency = _compute_median_frequency(compute_word_frequencies(job))
    warp_limits = (
        warps_per_multiprocessor * device.multiprocessor_count,
        _TYPICAL_COPY_FRACTION * max_input_copies / (input_frequency * (2 * max_radius + 1)),
        _TYPICAL_COPY_FRACTION * max_output_copies / (output_frequency * _OUTPUTS_PER_WARP),
        job.corpus.total_words // (batch_length * _BATCHES_PER_WARP),
        available_bytes // 2 // estimate_warp_bytes(job),
    )
    warp_count = max(1, int(min(warp_limits)))
    stream_count = count_streams(warp_count)
    warps_per_stream = warp_count // stream_count
    return Plan(
        stream_count,
        warps_per_stream,
        batch_length,
        min(_BATCHES_PER_WARP * warps_per_stream, _MAX_CHUNK_TOKENS // batch_length),
        max_radius,
        group_size,
        ring_bytes,
        max_input_copies,
        max_output_copies,
    )


def _compute_damping(copies_per_warp: Frequencies, plan: Plan, max_copies: float) -> Floats:
    copies = copies_per_warp * plan.stream_count * plan.warps_per_stream
    return (max_copies / np.maximum(copies, max_copies)).astype(np.float32)


def compute_input_damping(job: Word2VecJob, plan: Plan) -> Floats:
    """Returns the factor on the deltas of each row of the input matrix."""
    frequencies = _compute_input_frequencies(job)
    return _compute_damping(frequencies * (2 * plan.max_radius + 1), plan, plan.max_input_copies)


def compute_output_damping(job: Word2VecJob, plan: Plan) -> Floats:
    """Returns the factor on the deltas of each row of the concatenated output matrices."""
    tables = job.tables
    frequencies = compute_word_frequencies(job)
    noise = compute_noise_distribution(tables.counts, job.config.ns_exponent)
    writes = {"syn1neg": frequencies + job.config.negative * noise, "syn1": 0 * frequencies}
    if tables.tree:
        paths = InputRows(np.asarray(tables.tree.offsets), np.asarray(tables.tree.paths) // 2)
        writes["syn1"] = compute_row_writes(frequencies, paths, len(frequencies))
    writes_per_center = np.concatenate([writes[name] for name in list_outputs(job.config)])
    block_count = max(1, writes_per_center.sum() / _OUTPUTS_PER_WARP)
    return _compute_damping(writes_per_center / block_count, plan, plan.max_output_copies)
