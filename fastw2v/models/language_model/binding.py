"""Keeps the language model's network aligned with `wv`."""

import numpy as np

from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.validation import NoVocabularyError
from fastw2v.io import archive
from fastw2v.models.binding import read_vocabulary, validate_locks
from fastw2v.parameters.arrays import Floats, Indices, select_rows
from fastw2v.parameters.language_model_config import LanguageModelConfig
from fastw2v.parameters.network import (
    INITIAL_ACCUMULATOR,
    UNKNOWN_ROW,
    LanguageModelWeights,
    Network,
)
from fastw2v.text.vocabulary import Counts, Vocabulary
from fastw2v.vectors.keyed_vectors import KeyedVectors

_ACCUMULATOR_NAMES = ("squares/vectors", "squares/layer", "squares/outputs")


class LanguageModelBinding:
    """`wv.vectors` is a view of the network's word vectors."""

    def __init__(self, config: LanguageModelConfig) -> None:
        self._config = config
        self.wv = KeyedVectors(config.vector_size)
        self.vocabulary = Vocabulary()
        self._weights: LanguageModelWeights | None = None

    @property
    def weights(self) -> LanguageModelWeights:
        if self._weights is None:
            raise NoVocabularyError("there is no vocabulary yet; call build_vocab first")
        return self._weights

    def initialize(self, vocabulary: Vocabulary, training_counts: Counts) -> None:
        """Replaces the words, and reinitializes the network as the unigram model."""
        config = self._config
        weight_count = len(vocabulary) * (config.vector_size + config.hidden_size)
        weight_count += config.context_size * config.vector_size * config.hidden_size
        require_memory(16 * weight_count, "this network", "lower its sizes or its window")
        network = Network.create(
            training_counts.clip(1),
            config.vector_size,
            config.context_size,
            config.hidden_size,
            config.seed,
        )
        accumulators = Network(*(np.full_like(array, INITIAL_ACCUMULATOR) for array in network))
        self._weights = LanguageModelWeights(network, accumulators)
        self.vocabulary = vocabulary
        expandos = {"count": np.array(vocabulary.counts)}
        self.wv = KeyedVectors.from_arrays(vocabulary.keys, network.vectors[:UNKNOWN_ROW], expandos)

    def apply_edits(self) -> None:
        if self._weights is None:
            return
        expected_size = self._weights.network.vectors.shape[1]
        if self.wv.vectors.shape[1:] != (expected_size,):
            raise ValueError(
                f"wv.vectors has shape {self.wv.vectors.shape}; expected {expected_size} columns"
            )
        self.vocabulary, source_rows = read_vocabulary(self.wv, self.vocabulary)
        if source_rows is not None:
            network = _select_words(self._weights.network, source_rows, 0)
            network.outputs[source_rows < 0, -1] = self._weights.network.outputs[:, -1].min()
            accumulators = _select_words(
                self._weights.accumulators, source_rows, INITIAL_ACCUMULATOR
            )
            self._weights = LanguageModelWeights(network, accumulators)
        word_vectors = self._weights.network.vectors[:UNKNOWN_ROW]
        if self.wv.vectors.__array_interface__ != word_vectors.__array_interface__:
            word_vectors[:] = self.wv.vectors
            self.wv.vectors = word_vectors

    def prepare_weights(self) -> Floats | None:
        self.apply_edits()
        config = self._config
        actual = self.weights.network.layer.shape
        expected = config.context_size * config.vector_size + 1, config.hidden_size
        if actual != expected:
            raise ValueError(
                f"the context or a size was changed: the hidden layer has shape {actual}, and the "
                f"settings need {expected}; call build_vocab to reinitialize it"
            )
        self.weights.locks = validate_locks(self.wv.vectors_lockf, len(self.wv))
        return self.weights.locks

    def export_arrays(self) -> archive.Contents:
        if self._weights is None:
            return self.wv.export_arrays()
        network = self._weights.network
        return {
            **self.wv.export_arrays(),
            "other_vectors": network.vectors[UNKNOWN_ROW:],
            "layer": network.layer,
            "outputs": network.outputs,
            **dict(zip(_ACCUMULATOR_NAMES, self._weights.accumulators, strict=True)),
        }

    def import_arrays(self, arrays: archive.Arrays) -> None:
        if "keys" in arrays:
            self.wv.import_arrays(arrays)
        if "layer" not in arrays:
            return
        vectors = np.concatenate([arrays["vectors"], arrays["other_vectors"]])
        network = Network(vectors, np.array(arrays["layer"]), np.array(arrays["outputs"]))
        accumulators = Network(*(np.array(arrays[name]) for name in _ACCUMULATOR_NAMES))
        shapes = [array.shape for array in network]
        if shapes != [array.shape for array in accumulators] or len(network.outputs) != len(
            self.wv
        ):
            raise ValueError(f"the network's shapes {shapes} do not match its other arrays")
        self._weights = LanguageModelWeights(network, accumulators)
        self.vocabulary = Vocabulary(list(self.wv.index_to_key))
        self.apply_edits()


def _select_words(network: Network, source_rows: Indices, fill_value: float) -> Network:
    word_vectors = select_rows(network.vectors[:UNKNOWN_ROW], source_rows, fill_value)
    vectors = np.concatenate([word_vectors, network.vectors[UNKNOWN_ROW:]])
    return Network(vectors, network.layer, select_rows(network.outputs, source_rows, fill_value))
