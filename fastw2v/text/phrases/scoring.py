"""Scores counted pairs, either all at once or on demand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.validation import validate_choice
from fastw2v.text.phrases.counts import PhraseCounts

type Scoring = str | Callable[..., float]

SCORING_NAMES = ("default", "npmi")
SCORING_ARGUMENTS = (
    "worda_count",
    "wordb_count",
    "bigram_count",
    "len_vocab",
    "min_count",
    "corpus_word_count",
)

# Scoring one phrase on demand costs about as much as scoring this many entries in bulk.
_ENTRIES_PER_LOOKUP = 40
_MIN_LOOKUP_BUDGET = 100


def compute_default_score(
    first_counts: Any, last_counts: Any, pair_counts: Any, entry_count: int, min_count: int
) -> Any:
    """Returns (n_ab - min_count) / (n_a * n_b) * entry_count, for arrays or for numbers."""
    return (pair_counts - min_count) / (first_counts * (1.0 * last_counts)) * entry_count


def compute_npmi(first_counts: Any, last_counts: Any, pair_counts: Any, token_count: int) -> Any:
    """Returns ln(p_ab / (p_a * p_b)) / -ln(p_ab), for arrays or for numbers."""
    joint = pair_counts / token_count
    independent = (first_counts / token_count) * (last_counts / token_count)
    return np.log(joint / independent) / -np.log(joint)


class ScoringConfig(NamedTuple):
    """Everything that a score depends on. `token_count` identifies the state of the counts."""

    scoring: Scoring
    threshold: float
    min_count: int
    delimiter: str
    token_count: int


class PhraseScorer:
    """The scores of one state of the counts.

    Lookups are computed on demand until they have cost as much as scoring every pair, so their
    amortized cost is independent of the model's size.
    """

    def __init__(self, counts: PhraseCounts, config: ScoringConfig) -> None:
        if not callable(config.scoring):
            validate_choice("scoring", config.scoring, SCORING_NAMES)
        self.config = config
        self._counts = counts
        self._min_pair_count = 1 if callable(config.scoring) else config.min_count
        self._entry_count = len(counts)
        self._lookup_budget = _MIN_LOOKUP_BUDGET + self._entry_count // _ENTRIES_PER_LOOKUP
        self._scores: dict[str, float] | None = None

    def get_lookup(self) -> Callable[[str], float | None]:
        """Returns a function from a phrase to its score, or to None if it is below threshold."""
        return self._score_phrase if self._scores is None else self._scores.get

    def score_all(self) -> dict[str, float]:
        """Returns the phrases above the threshold, in descending order of score."""
        if self._scores is None:
            pairs = self._counts.export_pairs(self._min_pair_count)
            scores = self._score_pairs(pairs.first_ids, pairs.last_ids, pairs.counts)
            is_phrase = scores > self.config.threshold
            pairs = pairs.select(is_phrase)
            scores = scores[is_phrase]
            phrases = self._counts.decode_pairs(pairs, self.config.delimiter)
            # Ties are ordered by word id, so that the order is independent of the sharding.
            order = np.lexsort((pairs.last_ids, pairs.first_ids, -scores))
            phrase_scores: dict[str, float] = {}
            for index, score in zip(order.tolist(), scores[order].tolist(), strict=True):
                phrase_scores.setdefault(phrases[index], score)  # Of equal texts, the maximum.
            self._scores = phrase_scores
        return self._scores

    def _score_phrase(self, phrase: str) -> float | None:
        self._lookup_budget -= 1
        if self._lookup_budget < 0:
            return self.score_all().get(phrase)
        best_score = None
        for pair in self._counts.find_pairs(phrase, self.config.delimiter, self._min_pair_count):
            if callable(self.config.scoring):
                score = self._score_pairs(*np.array(pair, np.int64)[:, None]).item()
            elif self._counts.unknown_id in pair[:2]:
                continue
            else:
                get_count = self._counts.word_counts.item
                score = float(self._apply_formula(get_count(pair[0]), get_count(pair[1]), pair[2]))
            if score > (self.config.threshold if best_score is None else best_score):
                best_score = score
        return best_score

    def _apply_formula(self, first_counts: Any, last_counts: Any, pair_counts: Any) -> Any:
        """Computes a named score, of arrays or of numbers."""
        scoring, _, min_count, _, token_count = self.config
        counts = first_counts, last_counts, pair_counts
        if scoring == "npmi":
            return np.minimum(compute_npmi(*counts, token_count), 1)  # Rounding can exceed 1.
        return compute_default_score(*counts, self._entry_count, min_count)

    def _score_pairs(
        self, first_ids: NDArray[Any], last_ids: NDArray[Any], pair_counts: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        counts = self._counts
        scoring, _, min_count, _, token_count = self.config
        first_counts = counts.word_counts[first_ids]
        last_counts = counts.word_counts[last_ids]
        scores: NDArray[np.float64]
        if callable(scoring):
            totals = (self._entry_count, min_count, token_count)
            rows = zip(
                first_counts.tolist(), last_counts.tolist(), pair_counts.tolist(), strict=True
            )
            calls = (dict(zip(SCORING_ARGUMENTS, row + totals, strict=True)) for row in rows)
            # The generator turns a StopIteration from `scoring` into a RuntimeError.
            scores = np.fromiter((scoring(**arguments) for arguments in calls), float)
        else:
            scores = self._apply_formula(first_counts, last_counts, pair_counts)
        # The unknown-word token represents many words, so it forms no phrase.
        scores[(first_ids == counts.unknown_id) | (last_ids == counts.unknown_id)] = -np.inf
        return scores
