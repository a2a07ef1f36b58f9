"""Sizes the units of work of a word2vec run, which csrc/word2vec/word2vec.h defines.

A thread merges its copies of the hot rows after each round of batches, and returns to Python after
each chunk of rounds. Long rounds save copying, and short ones bound the copies' staleness.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.matrix import padded_size
from fastw2v._native.word2vec import MAX_BATCH_LENGTH, MAX_BLOCK_SIZE
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.parameters.sampling import SamplingTables, compute_row_writes
from fastw2v.parameters.word2vec_config import Word2VecConfig

# Multiply-adds in a chunk: some tens of milliseconds, which is the latency of Ctrl-C.
_CHUNK_WORK = 2**29
_MAX_CHUNK_TOKENS = 2**19
# Each thread gets this many chunks in an epoch, so that none idles long at its end.
_MIN_CHUNKS_PER_THREAD = 16
# Each chunk holds the GIL for a fixed time. Below this size, a quarter as many are used instead.
_SMALL_CHUNK_TOKENS = 2**16
# With fewer rounds in a run, the threads duplicate each other's progress.
_MIN_ROUNDS = 512
# Tokens that all threads together train in a round. At ten times this, CBOW loses 5 points.
_MAX_UNMERGED_TOKENS = 2**17
# A merge discards some of the progress that threads have in common, so a round bounds how far rows
# move. They slow down as training converges, so the bound grows with the run's predictions.
_ROUND_TOKENS_PER_PREDICTION = 1 / 2048
# In a small vocabulary rows move fast throughout. This bounds a typical row's summed learning rate.
_MAX_ROUND_SUMMED_RATE = 20.0
_MAX_HOT_BYTES = 2**19  # Of each matrix, in each thread.
_MAX_TOTAL_HOT_BYTES = 2**23  # Of each matrix, in all threads.
# With subwords, a word's copy also saves summing its rows, so it pays for itself much earlier.
_HOT_WORD_OCCURRENCES = 1.5
_MAX_TOTAL_HOT_WORD_BYTES = 2**25
# A word with this many occurrences in a round converges within it. Merging rarer ones as if they
# had costs CBOW a point on syntactic analogies.
_CONVERGED_OCCURRENCES = 64
# Predictions that share a set of negatives: one block of CBOW, or several of skip-gram.
_CBOW_SHARING = 8
_SKIP_GRAM_BLOCKS_PER_DRAW = 3
# In a small vocabulary a negative is often a true neighbor, and sharing multiplies the error. With
# 48 predictions per draw in place of 4, node2vec on 2,708 nodes loses a point of accuracy. So a
# block is limited to the squared vocabulary size in these units.
_SHARING_UNIT_WORDS = 1024
# Each block per draw needs this many words. On 10,312 nodes, 3 in place of 1 lose half a point.
_WORDS_PER_BLOCK = 8192
_MIN_SHARING = 4
# The words of a tile add their deltas to the n-gram rows that they share. This bounds the sum of
# the fractions of a word's rows that it shares with each of the others.
_MAX_TILE_OVERLAP = 4


class Plan(NamedTuple):
    thread_count: int
    batch_length: int
    batches_per_round: int
    batches_per_chunk: int
    predictions_per_token: int


class Minibatch(NamedTuple):
    """The fields of the kernel's fw_minibatch."""

    tile_length: int = 64
    max_block_size: int = 1
    blocks_per_draw: int = 1
    min_predictions_per_draw: int = 1
    max_logit_shift: float = 2.0
    max_tree_logit_shift: float = 8.0
    max_summed_rate: float = 1.0
    converged_word_count: float = math.inf


class _Tuning(NamedTuple):
    """The constants that depend on the kind of input.

    Attributes:
        hot_row_writes: A row is hot if each thread writes it this often in a round. At 2, CBOW
            loses 2 points.
        round_factor: Multiplies _ROUND_TOKENS_PER_PREDICTION.
        max_block_size: Predictions that may share a set of negatives.
    """

    hot_row_writes: int = 16
    round_factor: int = 1
    max_tile_length: int = Minibatch().tile_length
    max_block_size: int = MAX_BLOCK_SIZE


def _select_tuning(job: Word2VecJob) -> _Tuning:
    if job.input_map.input_rows:
        # Inputs are more alike, so merges of output rows discard more: at hot_row_writes=16,
        # skip-gram on 16 threads loses 6 points on syntactic analogies. Longer rounds sum the hot
        # words' rows less often.
        return _Tuning(hot_row_writes=100, round_factor=4)
    if job.config.document_mode in ("dm", "dm_concat"):
        # A short document gets few updates, so the noise of shared draws does not average out. With
        # CBOW's values, 3% fewer inferred sentences are nearest to their own trained vector.
        return _Tuning(max_tile_length=16, max_block_size=2)
    return _Tuning()


def count_outputs(config: Word2VecConfig, tables: SamplingTables) -> float:
    """Returns the approximate number of output rows in one prediction."""
    return config.negative + 1 + (math.log2(len(tables.counts)) if tables.tree else 0)


def estimate_token_work(
    config: Word2VecConfig, tables: SamplingTables, predictions: float
) -> float:
    """Returns a token's cost in multiply-adds. Its inputs cost about as much as six outputs."""
    return (predictions * count_outputs(config, tables) + 6) * (config.layer_size + 32)


def _count_round_occurrences(job: Word2VecJob, plan: Plan) -> NDArray[np.float64]:
    """Returns how often one thread is expected to train each word in a round."""
    return job.tables.writes_per_token["vectors"] * (plan.batch_length * plan.batches_per_round)


def _select_tile_length(job: Word2VecJob) -> int:
    tile_length = _select_tuning(job).max_tile_length
    if input_rows := job.input_map.input_rows:
        frequencies = job.tables.writes_per_token["vectors"]
        frequencies = frequencies / frequencies.sum()
        row_frequencies = compute_row_writes(frequencies, input_rows, len(job.weights.inputs))
        row_counts = np.diff(input_rows.offsets)
        sums = np.add.reduceat(row_frequencies[input_rows.rows], input_rows.offsets[:-1])
        overlap = max(1e-9, frequencies @ (sums / row_counts - frequencies))
        tile_length = int(np.clip(_MAX_TILE_OVERLAP / overlap, 1, tile_length))
    return tile_length


def plan_minibatch(job: Word2VecJob, plan: Plan | None = None) -> Minibatch:
    """Loading a random row costs more than training it, so predictions share their negatives."""
    # In a small vocabulary, a word occurs several times among one prediction's negatives.
    multiplicity = 1 + job.config.negative * job.tables.noise_collision_probability
    minibatch = Minibatch(
        _select_tile_length(job), max_logit_shift=Minibatch().max_logit_shift / multiplicity
    )
    if plan and job.input_map.input_rows:
        occurrences = _count_round_occurrences(job, plan)
        count = np.minimum(1, occurrences[occurrences >= 1] / _CONVERGED_OCCURRENCES).sum()
        # A short tile means that words share many rows, and so converge together.
        count *= (Minibatch().tile_length / minibatch.tile_length) ** 2
        minibatch = minibatch._replace(converged_word_count=float(count))
    if not job.config.shared_negatives:
        return minibatch
    word_count = len(job.tables.counts)
    max_sharing = max(_MIN_SHARING, (word_count // _SHARING_UNIT_WORDS) ** 2)
    block_size = min(_select_tuning(job).max_block_size, max_sharing // 2 * 2)
    if not job.config.sg:
        block_size = min(block_size, _CBOW_SHARING)
    max_blocks_per_draw = _SKIP_GRAM_BLOCKS_PER_DRAW if job.config.sg else 1
    return minibatch._replace(
        max_block_size=block_size,
        blocks_per_draw=max(1, min(max_blocks_per_draw, word_count // _WORDS_PER_BLOCK)),
        min_predictions_per_draw=min(_CBOW_SHARING, block_size),
    )


def plan_run(job: Word2VecJob, context_size: int) -> Plan:
    """Uses fewer threads than `workers` only if the run is too short to divide among them."""
    token_count = job.corpus.total_words
    predictions_per_token = context_size if job.config.sg else 1
    if job.config.sg and job.config.document_mode:
        tag_rows = job.input_map.tag_rows
        predictions_per_token *= job.config.document_mode == "dbow_words"
        predictions_per_token += -(-len(tag_rows.rows) // tag_rows.item_count) if tag_rows else 1
    work_per_token = estimate_token_work(job.config, job.tables, predictions_per_token)
    chunk_tokens = int(np.clip(_CHUNK_WORK / work_per_token, 1, _MAX_CHUNK_TOKENS))
    batch_length = min(chunk_tokens, MAX_BATCH_LENGTH)
    run_tokens = token_count * job.schedule.epochs
    parallel_tokens = min(run_tokens // _MIN_ROUNDS, token_count // _MIN_CHUNKS_PER_THREAD)
    thread_count = max(1, min(job.config.workers, parallel_tokens // batch_length))
    if thread_count == 1 and not job.input_map.input_rows:  # No row is hot, so rounds are moot.
        return Plan(1, batch_length, 1, chunk_tokens // batch_length, predictions_per_token)
    balanced_tokens = token_count // (_MIN_CHUNKS_PER_THREAD * thread_count)
    chunk_tokens = min(
        chunk_tokens,
        max(batch_length, balanced_tokens, min(_SMALL_CHUNK_TOKENS, 4 * balanced_tokens)),
        max(batch_length, token_count // job.steps_per_epoch // thread_count),
    )
    writes = job.tables.writes_per_token["vectors"]
    typical_writes = float(np.square(writes).sum() / writes.sum())  # Weighted by frequency.
    summed_rate_per_token = job.schedule.get_rate(0) * context_size * typical_writes
    round_factor = _select_tuning(job).round_factor
    unmerged_tokens = min(
        _MAX_UNMERGED_TOKENS,
        parallel_tokens,
        run_tokens * predictions_per_token * _ROUND_TOKENS_PER_PREDICTION * round_factor,
        _MAX_ROUND_SUMMED_RATE / max(summed_rate_per_token, 1e-30),
    )
    round_tokens = int(min(chunk_tokens, unmerged_tokens / thread_count))
    batches_per_round = max(1, round_tokens // batch_length)
    rounds_per_chunk = chunk_tokens // batch_length // batches_per_round
    batches_per_chunk = rounds_per_chunk * batches_per_round
    return Plan(
        thread_count, batch_length, batches_per_round, batches_per_chunk, predictions_per_token
    )


def count_hot_rows(job: Word2VecJob, plan: Plan, matrix_name: str) -> int:
    """Returns how many leading rows of the matrix each thread trains in a private copy."""
    is_input = matrix_name == "vectors"
    round_tokens = plan.batch_length * plan.batches_per_round
    if is_input and job.input_map.input_rows:
        occurrences = _count_round_occurrences(job, plan)
        capacity = _MAX_TOTAL_HOT_WORD_BYTES // plan.thread_count // (4 * job.config.vector_size)
        is_hot = (occurrences[:capacity] >= _HOT_WORD_OCCURRENCES) & (job.weights.locks is None)
        return int(np.count_nonzero(is_hot))
    if plan.thread_count == 1 or (is_input and job.config.document_mode == "dbow"):
        return 0
    max_bytes = min(_MAX_HOT_BYTES, _MAX_TOTAL_HOT_BYTES // plan.thread_count)
    capacity = max_bytes // (4 * padded_size(job.config.layer_size))
    writes_per_token = job.tables.writes_per_token[matrix_name][:capacity]
    if matrix_name == "syn1neg":  # Skip-gram writes these rows once for each pair.
        writes_per_token = writes_per_token * plan.predictions_per_token
    min_writes = _select_tuning(job).hot_row_writes
    return int(np.count_nonzero(writes_per_token * round_tokens >= min_writes))
