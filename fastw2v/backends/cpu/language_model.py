"""Trains the language model in minibatches on NumPy's BLAS."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v.parameters.arrays import Floats, Indices
from fastw2v.parameters.language_model_config import Context, LanguageModelConfig
from fastw2v.parameters.network import BOUNDARY_ROW, UNKNOWN_ROW, LanguageModelWeights, Network
from fastw2v.text.corpus import Corpus
from fastw2v.training.session import Session, TaskResult

_MAX_MINIBATCH_TOKENS = 512


class Examples(NamedTuple):
    """A corpus as contexts and targets. `word_rows` has each token id's row, or -1."""

    corpus: Corpus
    word_rows: NDArray[np.int32]
    context: Context
    window: int

    def build_minibatch(self, positions: Indices, seed: int) -> tuple[Indices, Indices]:
        """Returns the contexts (n, context_size) and targets (n,) of the known words."""
        ids = self.corpus.ids
        offsets = self.corpus.offsets
        positions = positions[self.word_rows[ids[positions]] >= 0, None]
        next_documents = np.searchsorted(offsets, positions, "right")
        first = offsets[next_documents - 1]
        last = offsets[next_documents] - 1
        if self.context == "nearby":
            low = np.maximum(first, positions - self.window)
            high = np.minimum(last, positions + self.window)
            neighbors = np.random.default_rng(seed).integers(low, np.maximum(high, low + 1))
            neighbors += neighbors >= positions
        else:
            left = np.arange(-self.window, 0)
            neighbors = positions + (
                left if self.context == "left" else np.append(left, -left[::-1])
            )
        contexts = self.word_rows[ids.take(neighbors, mode="clip")].astype(np.intp)
        contexts[contexts < 0] = UNKNOWN_ROW
        contexts[(neighbors < first) | (neighbors > last)] = BOUNDARY_ROW
        return contexts, self.word_rows[ids[positions[:, 0]]].astype(np.intp)

    def compute_perplexity(self, network: Network, start: int = 0) -> float:
        """Scores the known words from position `start` on. Returns NaN if there are none."""
        loss = 0.0
        term_count = 0
        for first in range(start, self.corpus.total_words, _MAX_MINIBATCH_TOKENS):
            stop = min(self.corpus.total_words, first + _MAX_MINIBATCH_TOKENS)
            contexts, targets = self.build_minibatch(np.arange(first, stop), first)
            if len(targets):
                loss += network.compute_loss(contexts, targets)
                term_count += len(targets)
        return math.exp(min(loss / term_count, 700)) if term_count else math.nan


class Minibatch(NamedTuple):
    """One task: every nth token from `first_position`, so that it samples the whole corpus."""

    first_position: int
    seed: int
    learning_rate: float


class LanguageModelSession(Session[Minibatch]):
    """Trains on the first `token_count` tokens."""

    thread_count = 1
    unit = "words"
    divergence_threshold = 100

    def __init__(
        self,
        config: LanguageModelConfig,
        weights: LanguageModelWeights,
        examples: Examples,
        token_count: int,
        epochs: int,
        earlier_epochs: int,
    ) -> None:
        self._config = config
        self._weights = weights
        self._examples = examples
        self._epochs = epochs
        self._earlier_epochs = earlier_epochs
        minibatch_tokens = int(np.clip(token_count // 64, 8, _MAX_MINIBATCH_TOKENS))
        self._minibatch_count = -(-token_count // minibatch_tokens)
        self.units_per_epoch = token_count
        self.error_hint = f"lower learning_rate from {config.learning_rate:g}"

    def create_tasks(self, epoch: int) -> Iterable[Minibatch]:
        count = self._minibatch_count
        random = np.random.default_rng([self._config.seed, self._earlier_epochs, epoch])
        first_positions = random.permutation(count).tolist()
        seeds = random.integers(2**63, size=count).tolist()
        rates = self._config.learning_rate * (1 - (epoch + np.arange(count) / count) / self._epochs)
        return map(Minibatch, first_positions, seeds, rates.tolist())

    def run_task(self, thread_index: int, task: Minibatch) -> TaskResult:
        positions = np.arange(task.first_position, self.units_per_epoch, self._minibatch_count)
        contexts, targets = self._examples.build_minibatch(positions, task.seed)
        if not len(targets):
            return TaskResult(len(positions), 0.0, 0)
        loss = self._weights.train_minibatch(contexts, targets, task.learning_rate)
        return TaskResult(len(positions), loss, len(targets))

    def get_weight_arrays(self) -> list[Floats]:
        return list(self._weights.network)
