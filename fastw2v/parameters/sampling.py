"""The distributions that word2vec derives from the word counts."""

import functools

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree, Sampler
from fastw2v._native.word2vec import InputRows
from fastw2v.parameters.word2vec_config import Word2VecConfig


def compute_keep_probabilities(counts: NDArray[np.int64], sample: float) -> NDArray[np.float64]:
    """Returns min(1, sqrt(t/f) + t/f). As in gensim, a `sample` of 1 or more is a count."""
    if not sample:
        return np.ones(len(counts))
    threshold = sample * counts.sum() if sample < 1 else sample * (3 + 5**0.5) / 2
    ratio = threshold / counts
    return np.minimum(1, np.sqrt(ratio) + ratio)


def compute_noise_distribution(counts: NDArray[np.int64], exponent: float) -> NDArray[np.float64]:
    """Returns probabilities in proportion to count ** exponent."""
    log_weights = exponent * np.log(counts)
    weights: NDArray[np.float64] = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def compute_row_writes(
    word_writes: NDArray[np.float64], input_rows: InputRows | None, row_count: int
) -> NDArray[np.float64]:
    """Returns for each input row the summed writes of the words that have it."""
    if input_rows is None:
        return word_writes
    weights = word_writes.repeat(np.diff(input_rows.offsets))
    is_repeat = np.append(False, input_rows.rows[1:] == input_rows.rows[:-1])
    is_repeat[input_rows.offsets[:-1]] = False
    weights[is_repeat] = 0
    return np.bincount(input_rows.rows, weights, row_count).astype(float, copy=False)


class SamplingTables:
    """Tables that take O(vocabulary) to build, so that small runs reuse them.

    Attributes:
        keep_probabilities: For each word, the probability that subsampling keeps a token.
        noise_collision_probability: The probability that two negatives are the same word.
        noise_sampler: Draws negatives, or None without negative sampling.
        tree: The hierarchical softmax tree, or None.
    """

    def __init__(
        self,
        config: Word2VecConfig,
        counts: NDArray[np.int64],
        tree_links: NDArray[np.uint32] | None,
    ) -> None:
        self._source_counts = counts
        self._settings = self._get_settings(config)
        self._negative = config.negative
        self._ns_exponent = config.ns_exponent
        self.counts = counts.clip(1)  # A word that the user has added has no count.
        self.keep_probabilities = compute_keep_probabilities(self.counts, config.sample)
        noise = self._compute_noise()
        self.noise_collision_probability = float(np.square(noise).sum())
        self.noise_sampler = Sampler(noise) if config.negative else None
        has_tree = config.hs and tree_links is not None
        self.tree = HuffmanTree(self.counts, tree_links) if has_tree else None

    @staticmethod
    def _get_settings(config: Word2VecConfig) -> tuple[float, ...]:
        return config.sample, config.negative, config.ns_exponent, config.hs

    def _compute_noise(self) -> NDArray[np.float64]:
        return compute_noise_distribution(self.counts, self._ns_exponent)

    def is_current(self, config: Word2VecConfig, counts: NDArray[np.int64]) -> bool:
        return counts is self._source_counts and self._get_settings(config) == self._settings

    @functools.cached_property
    def writes_per_token(self) -> dict[str, NDArray[np.float64]]:
        """The expected number of updates of each row of each matrix, per corpus token."""
        total_count = self.counts.sum()
        frequencies = self.keep_probabilities * self.counts / total_count
        node_frequencies = self.tree.node_weights / total_count if self.tree else np.zeros(0)
        return {
            "vectors": frequencies,
            "syn1neg": frequencies + self._negative * self._compute_noise(),
            "syn1": np.pad(node_frequencies, (0, len(frequencies) - len(node_frequencies))),
        }
