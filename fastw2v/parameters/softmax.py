"""The exact softmax over a whole vocabulary, in minibatches on NumPy's BLAS.

p = softmax(logits)      loss = -log p[target]      d loss / d logits = p - one_hot(target)
"""

import numpy as np

from fastw2v.parameters.arrays import Floats, Indices

MAX_SOFTMAX_WORDS = 50_000


def validate_softmax_size(word_count: int) -> None:
    if word_count > MAX_SOFTMAX_WORDS:
        raise ValueError(
            f"the exact softmax supports at most {MAX_SOFTMAX_WORDS:,} words, got {word_count:,}; "
            f"pass max_final_vocab={MAX_SOFTMAX_WORDS}, or use negative sampling or hs=1"
        )


def compute_softmax(logits: Floats) -> Floats:
    """Converts each row to probabilities, in place."""
    convert_to_expected_counts(logits, np.arange(len(logits)), np.zeros(len(logits), np.intp))
    return logits


def convert_to_expected_counts(logits: Floats, rows: Indices, targets: Indices) -> float:
    """Replaces each row of logits by its probabilities times its number of targets.

    Returns the summed loss of predicting `targets[i]` from row `rows[i]`.
    """
    logits -= logits.max(axis=1, keepdims=True)
    target_logits = logits[rows, targets]
    # Subnormal probabilities would slow the matrix products a hundredfold.
    np.exp(np.maximum(logits, -50, out=logits), out=logits)
    totals = logits @ np.ones(logits.shape[1], np.float32)
    logits *= (np.bincount(rows, minlength=len(logits)).astype(np.float32) / totals)[:, None]
    return float((np.log(totals[rows]) - target_logits).sum(dtype=float))


def convert_to_gradient(expected_counts: Floats, rows: Indices, targets: Indices) -> Floats:
    """Replaces expected counts by d loss / d logits."""
    np.subtract.at(expected_counts, (rows, targets), np.float32(1))
    return expected_counts
