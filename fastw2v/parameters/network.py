"""The language model's network (Bengio et al. 2003), and its AdaGrad step.

hidden = tanh([vectors[c1], ..., vectors[cn], 1] @ layer)      logits = [hidden, 1] @ outputs.T
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v.parameters.arrays import Floats, Indices
from fastw2v.parameters.softmax import (
    compute_softmax,
    convert_to_expected_counts,
    convert_to_gradient,
)

# The last two rows of `vectors`: an unknown word, and a position beyond the document's boundary.
UNKNOWN_ROW = -2
BOUNDARY_ROW = -1
# With zeros, AdaGrad's first steps would all have the same size.
INITIAL_ACCUMULATOR = 0.1


class Network(NamedTuple):
    """The weights, or one array of the same shape for each.

    Attributes:
        vectors: (word_count + 2, vector_size).
        layer: (context_size * vector_size + 1, hidden_size), with the biases as the last row.
        outputs: (word_count, hidden_size + 1), with the biases as the last column.
    """

    vectors: Floats
    layer: Floats
    outputs: Floats

    @classmethod
    def create(
        cls,
        counts: NDArray[np.int64],
        vector_size: int,
        context_size: int,
        hidden_size: int,
        seed: int,
    ) -> Self:
        """Returns a network that predicts the unigram distribution."""
        random = np.random.default_rng(seed)
        vectors = random.standard_normal((len(counts) + 2, vector_size), np.float32)
        vectors /= 20
        layer = random.standard_normal((context_size * vector_size + 1, hidden_size), np.float32)
        layer *= len(layer) ** -0.5
        layer[-1] = 0
        outputs = np.zeros((len(counts), hidden_size + 1), np.float32)
        outputs[:, -1] = np.log(counts / counts.sum())
        return cls(vectors, layer, outputs)

    def _run_forward(self, contexts: Indices) -> tuple[Floats, Floats, Floats]:
        inputs = _append_ones(self.vectors[contexts].reshape(len(contexts), -1))
        hidden = _append_ones(np.tanh(inputs @ self.layer))
        return inputs, hidden, hidden @ self.outputs.T

    def compute_probabilities(self, contexts: Indices) -> Floats:
        """Maps (batch_size, context_size) to (batch_size, word_count)."""
        return compute_softmax(self._run_forward(contexts)[2])

    def compute_loss(self, contexts: Indices, targets: Indices) -> float:
        logits = self._run_forward(contexts)[2]
        return convert_to_expected_counts(logits, np.arange(len(targets)), targets)

    def compute_gradient(
        self, contexts: Indices, targets: Indices
    ) -> tuple[float, Indices, "Network"]:
        """Returns the summed loss, the rows of `vectors` that it depends on, and its gradient."""
        inputs, hidden, logits = self._run_forward(contexts)
        rows = np.arange(len(targets))
        loss = convert_to_expected_counts(logits, rows, targets)
        logit_gradient = convert_to_gradient(logits, rows, targets)
        hidden_gradient = (logit_gradient @ self.outputs[:, :-1]) * (1 - hidden[:, :-1] ** 2)
        input_gradient = (hidden_gradient @ self.layer[:-1].T).reshape(contexts.size, -1)
        order = np.argsort(contexts, axis=None)
        words, starts = np.unique(contexts.ravel()[order], return_index=True)
        vector_gradient = np.add.reduceat(input_gradient[order], starts)
        gradient = Network(vector_gradient, inputs.T @ hidden_gradient, logit_gradient.T @ hidden)
        return loss, words, gradient


@dataclasses.dataclass
class LanguageModelWeights:
    """A network, its AdaGrad accumulators, and a factor on each word's gradient or None."""

    network: Network
    accumulators: Network
    locks: Floats | None = None

    def train_minibatch(self, contexts: Indices, targets: Indices, learning_rate: float) -> float:
        """Takes one AdaGrad step, and returns the summed loss."""
        vectors, layer, outputs = self.network
        loss, words, gradient = self.network.compute_gradient(contexts, targets)
        factors: Floats = np.ones(len(words), np.float32)
        if self.locks is not None:
            factors[words >= 0] = self.locks[words[words >= 0]]
        is_trained = factors > 0
        words = words[is_trained]
        accumulators = self.accumulators.vectors[words]
        step = _convert_to_step(gradient.vectors[is_trained], accumulators, learning_rate)
        vectors[words] -= step * factors[is_trained, None]
        self.accumulators.vectors[words] = accumulators
        # A hidden unit sums the steps of all its weights, so the rate scales with 1/sqrt(fan-in).
        layer_rate = learning_rate * 4 / len(layer) ** 0.5
        layer -= _convert_to_step(gradient.layer, self.accumulators.layer, layer_rate)
        outputs -= _convert_to_step(gradient.outputs, self.accumulators.outputs, learning_rate)
        return loss


def _append_ones(rows: Floats) -> Floats:
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)])


def _convert_to_step(gradient: Floats, accumulators: Floats, learning_rate: float) -> Floats:
    """Updates the accumulators, and replaces the gradient by the AdaGrad step."""
    accumulators += np.square(gradient)
    gradient /= np.sqrt(accumulators)
    gradient *= learning_rate
    return gradient
