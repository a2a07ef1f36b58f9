"""Embedding quality on planted clusters, with the production values of backends/cpu/plan.py."""

import numpy as np
import pytest

from fastw2v import Corpus, Word2Vec
from fastw2v.backends.cpu import word2vec
from fastw2v.backends.cpu.plan import count_hot_rows

CLUSTER_COUNT = 40


def generate_sessions(session_count, session_length=20, signal=0.5):
    """Returns Zipf-distributed items. Item i is in cluster i % CLUSTER_COUNT."""
    random = np.random.default_rng(0)
    shape = session_count, session_length
    clusters = np.where(
        random.random(shape) < signal,
        random.integers(CLUSTER_COUNT, size=(session_count, 1)),
        random.integers(CLUSTER_COUNT, size=shape),
    )
    weights = 1 / np.arange(1, 51)
    return random.choice(50, shape, p=weights / weights.sum()) * CLUSTER_COUNT + clusters


def compute_precision(model):
    """Returns the fraction of the items' 10 nearest neighbors that are in the same cluster."""
    clusters = np.array(model.wv.index_to_key) % CLUSTER_COUNT
    vectors = model.wv.get_normed_vectors()
    similarities = vectors @ vectors.T - 2 * np.eye(len(vectors))
    neighbors = np.argpartition(-similarities, 10)[:, :10]
    return np.mean(clusters[neighbors] == clusters[:, None])


@pytest.mark.parametrize("settings", [{}, {"sg": 1}, {"hs": 1, "negative": 0}], ids=str)
def test_threads_with_hot_rows_match_single_thread(monkeypatch, settings):
    hot_row_counts = []

    def record_hot_rows(*arguments):
        hot_row_counts.append(count_hot_rows(*arguments))
        return hot_row_counts[-1]

    monkeypatch.setattr(word2vec, "count_hot_rows", record_hot_rows)
    corpus = Corpus(generate_sessions(100_000, signal=0.3))
    settings = {"vector_size": 16, "epochs": 3, "sample": 0, **settings}
    expected = Word2Vec(corpus, workers=1, **settings)
    assert compute_precision(expected) > 0.8
    for workers in (2, 8):
        hot_row_counts.clear()
        actual = Word2Vec(corpus, workers=workers, **settings)
        assert max(hot_row_counts) > 0
        assert compute_precision(actual) > compute_precision(expected) - 0.04
        assert actual.loss_history[-1] < 1.01 * expected.loss_history[-1]


@pytest.mark.parametrize(
    "settings",
    [{"sg": 1, "alpha": 0.25}, {"alpha": 0.2}, {"window": 50, "alpha": 0.05}],
    ids=str,
)
def test_shared_negatives_match_unshared_at_high_learning_rate(settings):
    sessions = generate_sessions(3000, 60, signal=0.4)
    shared, unshared = (
        Word2Vec(sessions, vector_size=32, epochs=3, workers=1, shared_negatives=flag, **settings)
        for flag in (True, False)
    )
    assert compute_precision(unshared) > 0.7
    assert compute_precision(shared) > compute_precision(unshared) - 0.03


def test_cbow_without_outputs_leaves_single_word_unchanged():
    model = Word2Vec(hs=1, negative=0, sample=0)
    model.build_vocab([["a"] * 50])
    initial_vectors = model.wv.vectors.copy()
    with pytest.warns(UserWarning, match="nothing was trained"):
        model.train()
    np.testing.assert_array_equal(model.wv.vectors, initial_vectors)
