"""Divides a corpus into shuffled chunks of batches, and gives the kernel its token rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v.backends.jobs import Word2VecJob
from fastw2v.io.mapping import evict_pages

# Batches are shuffled within sections of this many tokens, so that a corpus on disk is still read
# sequentially. Unshuffled text trains one topic at a time, and scores lower.
_SECTION_TOKENS = 2**22
# The learning rate is linear from epoch to epoch, and within one follows the epoch's completed
# fraction to this power. Its mean then equals that of gensim's `corpus_file` mode on two workers,
# each of which covers only half of an epoch's decay. With 1, short runs score lower than that.
_EPOCH_DECAY_EXPONENT = 3


class Chunk(NamedTuple):
    """One task.

    Attributes:
        batch_starts: The corpus position of each batch's first token.
        tokens_before: The number of tokens in the epoch's earlier chunks.
        seed: The epoch's seed for the kernel.
    """

    batch_starts: NDArray[np.int64]
    tokens_before: int
    epoch: int
    seed: int


def generate_chunks(job: Word2VecJob, epoch: int) -> Iterator[Chunk]:
    """Yields the chunks of `job.task_layout`, in an order that the seed and the epoch fix."""
    batch_length, batches_per_chunk = job.task_layout
    seeds = np.random.SeedSequence([job.config.seed, job.earlier_epochs + epoch, job.shard_index])
    kernel_seed = int(seeds.generate_state(1, np.uint64)[0])
    random = np.random.default_rng(seeds)
    token_count = job.corpus.total_words
    batch_count = -(-token_count // batch_length)
    section_count = -(-token_count // _SECTION_TOKENS)
    tokens_before = 0
    for section in random.permutation(section_count).tolist():
        first = batch_count * section // section_count
        stop = batch_count * (section + 1) // section_count
        starts = random.permutation(np.arange(first, stop, dtype=np.int64)) * batch_length
        # Only the corpus's last batch can be short.
        last_batch_offset = int(starts.argmax()) if stop == batch_count else -1
        for offset in range(0, len(starts), batches_per_chunk):
            batch_starts = starts[offset : offset + batches_per_chunk]
            yield Chunk(batch_starts, tokens_before, epoch, kernel_seed)
            tokens_before += len(batch_starts) * batch_length
            if offset <= last_batch_offset < offset + batches_per_chunk:
                tokens_before -= batch_count * batch_length - token_count
        evict_pages(job.corpus.ids)
        evict_pages(job.corpus.offsets)


def compute_learning_rate(job: Word2VecJob, chunk: Chunk) -> tuple[float, float]:
    """Returns the learning rate at the chunk's start, and its change per token until the end."""
    token_count = job.corpus.total_words
    chunk_tokens = min(
        len(chunk.batch_starts) * job.task_layout[0], token_count - chunk.tokens_before
    )
    first_rate, last_rate = (
        job.schedule.get_rate(chunk.epoch, (position / token_count) ** _EPOCH_DECAY_EXPONENT)
        for position in (chunk.tokens_before, chunk.tokens_before + chunk_tokens)
    )
    return first_rate, (last_rate - first_rate) / chunk_tokens


def build_token_rules(
    word_rows: NDArray[np.int32], keep_probabilities: NDArray[np.float64]
) -> NDArray[np.uint32]:
    """Returns (id_count, 2): each token id's row, and its keep probability times 2**31."""
    is_known = word_rows >= 0
    rules = np.zeros((len(word_rows), 2), np.uint32)
    rules[is_known, 0] = word_rows[is_known]
    rules[is_known, 1] = keep_probabilities[word_rows[is_known]] * 2**31
    return rules


def format_error_hint(job: Word2VecJob) -> str:
    name = "alpha" if job.config.alpha >= job.config.min_alpha else "min_alpha"
    return f"lower {name} from {getattr(job.config, name):g}"
