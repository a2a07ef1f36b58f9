"""Skip-gram and CBOW under the exact softmax, on the windows that the kernel would train."""

from collections.abc import Iterable

import numpy as np

from fastw2v.backends.cpu.chunks import (
    Chunk,
    build_token_rules,
    compute_learning_rate,
    format_error_hint,
    generate_chunks,
)
from fastw2v.backends.cpu.word2vec import create_kernel
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.parameters.arrays import Floats, Indices
from fastw2v.parameters.softmax import (
    convert_to_expected_counts,
    convert_to_gradient,
    validate_softmax_size,
)
from fastw2v.training.session import Session, TaskResult

_MAX_MINIBATCH_TOKENS = 256


def train_minibatch(
    inputs: Floats,
    outputs: Floats,
    centers: Indices,
    pairs: tuple[Indices, Indices],
    *,
    learning_rate: float,
    skip_gram: bool,
    cbow_mean: bool,
    locks: Floats | None = None,
) -> tuple[float, int]:
    """Takes one SGD step on the summed loss. Returns that loss and its number of terms.

    Pair i is the center `centers[pairs[0][i]]` and its context word `pairs[1][i]`.
    """
    center_indices = pairs[0]
    words, word_indices = np.unique(pairs[1], return_inverse=True)
    if skip_gram:  # One softmax serves all of a word's predictions in the minibatch.
        hidden = inputs[words]
        rows = word_indices
        targets = centers[center_indices]
    else:
        sums = np.zeros((len(centers), len(words)), np.float32)
        np.add.at(sums, (center_indices, word_indices), np.float32(1))
        means = sums / sums.sum(axis=1, keepdims=True)
        # As in the kernel, a word gets the mean's whole gradient, or a fraction of the sum's.
        forward, backward = (means, sums.T) if cbow_mean else (sums, means.T)
        hidden = forward @ inputs[words]
        rows = np.arange(len(centers))
        targets = centers

    logits = hidden @ outputs.T
    loss = convert_to_expected_counts(logits, rows, targets)
    # Bounds on the loss's curvature along each row. A frequent word's summed step would
    # overshoot, so no row's learning rate exceeds 1 / curvature.
    input_curvature = logits @ np.vecdot(outputs, outputs)
    output_curvature = np.vecdot(hidden, hidden) @ logits
    gradient = convert_to_gradient(logits, rows, targets)
    input_step = gradient @ outputs
    output_step = gradient.T @ hidden
    if not skip_gram:
        input_step = backward @ input_step
        input_curvature = backward @ input_curvature
    output_step *= (learning_rate / np.maximum(1, learning_rate * output_curvature))[:, None]
    outputs -= output_step
    rates = learning_rate / np.maximum(1, learning_rate * input_curvature)
    rates *= 1 if locks is None else locks[words]
    is_trained = rates > 0
    inputs[words[is_trained]] -= (rates[:, None] * input_step)[is_trained]
    return loss, len(targets)


class ExactSoftmaxSession(Session[Chunk]):
    """Runs on one Python thread, since the BLAS has threads of its own."""

    thread_count = 1
    unit = "words"
    divergence_threshold = 200.0  # Untrained vectors lose ln(word_count).

    def __init__(self, job: Word2VecJob) -> None:
        validate_softmax_size(len(job.tables.counts))
        self._job = job
        self.units_per_epoch = job.corpus.total_words
        self.error_hint = format_error_hint(job)
        minibatch_tokens = int(np.clip(self.units_per_epoch // 64, 16, _MAX_MINIBATCH_TOKENS))
        job.task_layout[:] = job.task_layout or [minibatch_tokens, 1]
        # The kernel only subsamples and draws the windows.
        rules = build_token_rules(job.input_map.word_rows, job.tables.keep_probabilities)
        self._kernel = create_kernel(job.config, job.corpus, rules, inputs=job.weights.inputs)
        self._workspace = np.empty(self._kernel.workspace_bytes, np.uint8)

    def create_tasks(self, epoch: int) -> Iterable[Chunk]:
        self._job.weights.get_padded_output("syn1neg")
        self._inputs = self._job.weights.inputs
        self._outputs = self._job.weights.outputs["syn1neg"]
        return generate_chunks(self._job, epoch)

    def run_task(self, thread_index: int, chunk: Chunk) -> TaskResult:
        job = self._job
        [start] = chunk.batch_starts.tolist()
        token_count = min(job.task_layout[0], self.units_per_epoch - start)
        words, windows = self._kernel.sample_windows(
            self._workspace, start, token_count, chunk.seed
        )
        first, center, last = windows.T
        if not len(center):
            return TaskResult(token_count, 0.0, 0)
        center_indices = np.arange(len(center)).repeat(last - first)
        positions = (
            np.arange(len(center_indices)) - (np.cumsum(last - first) - last)[center_indices]
        )
        positions += positions >= center[center_indices]
        loss, term_count = train_minibatch(
            self._inputs,
            self._outputs,
            words[center],
            (center_indices, words[positions]),
            learning_rate=compute_learning_rate(job, chunk)[0],
            skip_gram=bool(job.config.sg),
            cbow_mean=bool(job.config.cbow_mean),
            locks=job.weights.locks,
        )
        return TaskResult(token_count, loss, term_count)

    def get_weight_arrays(self) -> list[Floats]:
        return [self._inputs, self._outputs]
