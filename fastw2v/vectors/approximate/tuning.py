"""Selects the minimum search effort that reaches a recall on a sample of queries."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.search import filter_shortlists
from fastw2v.vectors.approximate.inverted_file import Effort, InvertedFile
from fastw2v.vectors.search import RowIndices, find_nearest, normalize_rows, rescore_rows

# A row is its own nearest neighbor, so recall@10 takes 11 results.
TUNED_COUNT = 11

_QUERIES_PER_GROUP = 500
# The sample's recall is an estimate, so its miss rate is held this far below the permitted one.
_MISS_RATE_FACTOR = 0.85
_SCORE_TOLERANCE = 1e-6
# Costs are in units of one scanned code.
_SHORTLIST_ROW_COST = 40
_EXACT_ROW_COST = 3
_MAX_SHORTLIST_LENGTH = 10_000
_INITIAL_EFFORT = Effort(2, 3 * TUNED_COUNT)


def estimate_cost(inverted_file: InvertedFile, effort: Effort) -> float:
    scanned_fraction = min(1, effort.probe_count / inverted_file.list_count)
    scanned_count = scanned_fraction * inverted_file.code_count
    return scanned_count + _SHORTLIST_ROW_COST * effort.shortlist_length


def sample_queries(
    vectors: NDArray[Any], rows: RowIndices, weights: list[int]
) -> NDArray[np.float32]:
    """Returns weighted sums of random unit rows, of shape (group count, query count, size).

    Queries concentrate on the first rows, which are the frequent keys, and whose neighbors are
    distributed differently. So one group is a uniform sample, and the other a sample of those.
    """
    random = np.random.default_rng(1)
    shape = _QUERIES_PER_GROUP, len(weights)
    groups = np.array([random.choice(part, shape) for part in (rows, rows[: len(rows) // 20])])
    return normalize_rows(np.array(weights, np.float32) @ normalize_rows(vectors[groups]))


def tune_effort(
    inverted_file: InvertedFile,
    vectors: NDArray[Any],
    groups: NDArray[np.float32],
    recall: float,
    effort: Effort = _INITIAL_EFFORT,
) -> tuple[Effort, float] | None:
    """Raises `effort` until each group of queries reaches `recall`.

    Returns:
        The effort and its measured recall, or None if exact search would be as fast.
    """
    queries = np.concatenate(groups)
    # Comparing scores, not rows, counts any of several equal vectors as correct.
    min_scores = find_nearest(vectors, queries, TUNED_COUNT)[1][:, -1:] - _SCORE_TOLERANCE

    def measure_recalls(effort: Effort) -> NDArray[np.float64]:
        shortlists = inverted_file.find_shortlists(queries, effort)
        filter_shortlists(shortlists, None, 0)
        is_correct = rescore_rows(vectors, queries, shortlists, TUNED_COUNT)[1][:, 1:] >= min_scores
        return np.asarray(is_correct.reshape(len(groups), -1).mean(axis=1))

    target = 1 - _MISS_RATE_FACTOR * (1 - recall)
    recalls = measure_recalls(effort)
    while (shortfall := np.maximum(0, target - recalls).sum()) > 0:
        cost = estimate_cost(inverted_file, effort)
        if cost > _EXACT_ROW_COST * len(vectors) or effort.shortlist_length > _MAX_SHORTLIST_LENGTH:
            return None
        growth = 2 if shortfall > 0.15 else 1.3
        steps = [
            effort._replace(probe_count=math.ceil(growth * effort.probe_count)),
            effort._replace(shortlist_length=math.ceil(growth * effort.shortlist_length)),
        ]
        # Greedy: takes the step that gains the most recall for its cost, or else the cheaper one.
        options = []
        for step in steps:
            if (added_cost := estimate_cost(inverted_file, step) - cost) > 0:
                step_recalls = measure_recalls(step)
                gain = max(1e-4, shortfall - np.maximum(0, target - step_recalls).sum())
                options.append((gain / added_cost, step, step_recalls))
        _, effort, recalls = max(options, key=lambda option: option[0])
    while effort.probe_count > 1:  # The last step may have overshot.
        step = effort._replace(probe_count=int(0.93 * effort.probe_count))
        if (step_recalls := measure_recalls(step)).min() < target:
            break
        effort = step
        recalls = step_recalls
    return effort, float(recalls.min())
