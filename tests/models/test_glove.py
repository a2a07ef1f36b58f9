import numpy as np
import pytest
from scipy import sparse

from fastw2v import Callback, DivergenceError, GloVe, cooccurrence


def test_planted_topics_are_recovered(topic_file, topic_purity):
    model = GloVe(corpus_file=topic_file, vector_size=12, x_max=10)
    assert topic_purity(model.wv) > 0.95
    assert model.loss_history[-1] < model.loss_history[0] / 2
    assert model.wv.get_vecattr(model.wv.index_to_key[0], "count") > 600


def test_low_rank_matrix_is_fitted():
    random = np.random.default_rng(0)
    logs = random.normal(size=(600, 2)) @ random.normal(size=(2, 30)) / 2 + random.normal(size=30)
    model = GloVe(sparse.csr_array(np.exp(logs)), vector_size=4, x_max=1e-3, epochs=60)
    fit = model.wv.vectors @ model.keyed_vectors("context").vectors.T
    assert np.abs(fit + model.word_biases[:, None] + model.context_biases - logs).mean() < 0.02
    with pytest.raises(ValueError, match="square"):
        model.keyed_vectors("sum")


def test_combine_modes(topic_walks):
    model = GloVe(topic_walks[:200], vector_size=3, epochs=1, combine="mean")
    word, context = (model.keyed_vectors(name).vectors for name in ("word", "context"))
    np.testing.assert_array_equal(model.keyed_vectors().vectors, word + context)
    np.testing.assert_array_equal(model.wv.vectors, (word + context) / 2)
    np.testing.assert_array_equal(model.keyed_vectors("concat").vectors, np.hstack([word, context]))


def test_training_in_two_calls_equals_one(topic_walks):
    counts = cooccurrence(topic_walks[:500])
    model = GloVe(counts, vector_size=8, epochs=2)
    early = model.wv.vectors
    model.train(topic_walks[:500], epochs=1)
    np.testing.assert_array_equal(model.wv.vectors, GloVe(counts, None, 8, epochs=3).wv.vectors)
    assert not np.array_equal(early, model.wv.vectors)
    with pytest.raises(ValueError, match="other words"):
        model.train(cooccurrence(topic_walks[:100]))


def test_tolerance_stops_early_and_callbacks_see_each_epoch(topic_walks):
    snapshots = []

    class Recorder(Callback):
        def on_epoch_end(self, model):
            snapshots.append((model.loss_history[-1], model.wv.vectors))

    model = GloVe(topic_walks, vector_size=8, epochs=500, tolerance=0.02, callbacks=[Recorder()])
    improvements = -np.diff(model.loss_history) / model.loss_history[:-1]
    assert improvements[-3:].max() < 0.02
    assert 4 <= len(model.loss_history) < 100
    assert [loss for loss, _ in snapshots] == model.loss_history
    np.testing.assert_array_equal(snapshots[-1][1], model.wv.vectors)


@pytest.mark.parametrize("rate", [5, 100, 1e6, 1e30])
def test_divergence_error_names_learning_rate(topic_walks, isa, rate):
    model = GloVe(learning_rate=rate, x_max=10)
    with pytest.raises(DivergenceError, match="lower learning_rate"):
        model.train(topic_walks)
    assert np.isfinite(model.wv.vectors).all()
    model.learning_rate = 0.05
    with pytest.raises(RuntimeError, match="build_vocab"):
        model.train(topic_walks)
    model.build_vocab(topic_walks)
    model.train(topic_walks, epochs=2)
    assert model.loss_history[-1] < 0.5


@pytest.mark.parametrize("counts", [sparse.csr_array((5, 5)), [["alone"]] * 9])
def test_empty_counts_raise(counts):
    with pytest.raises(ValueError, match="counts are empty"):
        GloVe(counts)


@pytest.mark.parametrize(
    "settings",
    [{"x_max": 0}, {"alpha": -1}, {"learning_rate": 0}, {"combine": "both"}, {"window": 0}],
    ids=str,
)
def test_invalid_setting_raises_before_reading(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        GloVe(corpus_file="never-opened.txt", **settings)


def test_ambiguous_input_raises(topic_walks):
    with pytest.raises(TypeError, match="read as walks"):
        GloVe(np.array([[0, 7], [7, 0]]))
    with pytest.raises(ValueError, match="cannot change precomputed counts"):
        GloVe(cooccurrence(topic_walks), window=2)


def test_biases_follow_reordered_keys(topic_walks):
    model = GloVe(topic_walks[:200], vector_size=4, epochs=1)
    key = model.wv.index_to_key[7]
    expected = model.word_biases[7], model.context_biases[7]
    model.wv.set_vecattr(key, "count", 10**6)
    model.wv.sort_by_descending_frequency()
    assert (model.word_biases[0], model.context_biases[0]) == expected
