"""GloVe's visiting order: convergence at any shape, and independence of the thread count."""

import numpy as np
import pytest
from scipy import sparse

from fastw2v import Callback, DivergenceError, GloVe, cooccurrence
from fastw2v.backends.cpu import glove

VECTOR_SIZE = 8


def create_counts(shape, scale, period=4, seed=0):
    """Returns log-normal counts that are 3 times larger where row = column modulo `period`."""
    rows, columns = np.indices(shape)
    noise = np.random.default_rng(seed).lognormal(0, 0.3, shape)
    return scale * noise * np.where((rows - columns) % period, 1, 3)


def compute_loss(counts, words, contexts):
    """The last column of `words` and `contexts` is the bias. Every count exceeds x_max."""
    predictions = words[:, :-1] @ contexts[:, :-1].T + words[:, -1:] + contexts[:, -1]
    return np.mean((predictions[counts > 0] - np.log(counts[counts > 0])) ** 2) / 2


def fit_reference(counts, learning_rate, epochs, seed):
    """Stanford's updates in a shuffled order. A batch has no row or column twice."""
    random = np.random.default_rng(seed)
    values = [(random.random((side, VECTOR_SIZE + 1)) - 0.5) / VECTOR_SIZE for side in counts.shape]
    sums = [np.ones_like(part) for part in values]
    side = max(counts.shape)
    for _ in range(epochs):
        row_order = random.permutation(side)
        column_order = random.permutation(side)
        for shift in random.permutation(side):
            ids = np.array([row_order, np.roll(column_order, shift)])
            ids = ids[:, (ids[0] < counts.shape[0]) & (ids[1] < counts.shape[1])]
            ids = ids[:, counts[*ids] > 0]
            words, contexts = (part[index] for part, index in zip(values, ids, strict=True))
            errors = np.sum(words[:, :-1] * contexts[:, :-1], axis=1) - np.log(counts[*ids])
            errors += words[:, -1] + contexts[:, -1]
            for axis, other in enumerate([contexts, words]):
                steps = learning_rate * np.clip(errors[:, None] * other, -100, 100)
                steps[:, -1] = errors
                values[axis][ids[axis]] -= steps / np.sqrt(sums[axis][ids[axis]])
                sums[axis][ids[axis]] += steps**2
    return compute_loss(counts, *values)


def fit_model(counts, learning_rate, epochs, seed):
    settings = {"learning_rate": learning_rate, "epochs": epochs, "seed": seed}
    model = GloVe(sparse.csr_array(counts), vector_size=VECTOR_SIZE, **settings)
    words = np.column_stack([model.keyed_vectors("word").vectors, model.word_biases])
    contexts = np.column_stack([model.keyed_vectors("context").vectors, model.context_biases])
    return compute_loss(counts, words, contexts)


@pytest.mark.parametrize(
    ("shape", "bandwidth"),
    [
        *[(shape, None) for shape in [(4, 4), (256, 256), (1024, 20), (20, 512), (512, 128)]],
        *[(shape, None) for shape in [(1, 600), (600, 1)]],
        *[(shape, None) for shape in np.random.default_rng(0).integers(2, 400, (3, 2)).tolist()],
        ((512, 512), 0),
        ((512, 512), 8),
    ],
    ids=str,
)
def test_loss_matches_shuffled_reference(shape, bandwidth):
    random = np.random.default_rng(shape)
    counts = create_counts(shape, random.choice([1e4, 1e6]))
    if bandwidth is not None:
        counts = np.triu(np.tril(counts, bandwidth), -bandwidth)
    actual = np.median([fit_model(counts, 0.1, 12, seed) for seed in range(3)])
    assert actual < 1.5 * fit_reference(counts, 0.1, 12, 0) + 0.05


def test_structure_modulo_band_count_is_learned():
    logs = np.random.default_rng(0).normal(10, 2, (4, 4))
    counts = np.exp(np.tile(logs, (64, 256)))
    assert cooccurrence(np.arange(1024)[None], min_count=1).tiles.band_count == 4
    assert fit_model(counts, 0.05, 6, 1) < 1e-3


@pytest.mark.parametrize(
    ("side", "bandwidth", "scale"), [(1024, 8, 1e7), (1024, 32, 1e6), (64, 64, 1e12)]
)
def test_large_counts_converge_for_every_seed(side, bandwidth, scale):
    counts = create_counts((side, side), scale)
    counts = sparse.csr_array(np.triu(np.tril(counts, bandwidth), -bandwidth))
    for seed in range(6):
        model = GloVe(counts, vector_size=32, learning_rate=0.1, epochs=15, seed=seed)
        assert model.loss_history[-1] < 0.1


def test_transient_loss_spike_is_not_divergence():
    counts = sparse.csr_array(create_counts((64, 64), 1e12))
    losses = GloVe(counts, vector_size=32, learning_rate=0.2, epochs=60).loss_history
    assert losses[0] > 1e4
    assert losses[-1] < 1


def test_run_that_ends_above_initial_loss_raises():
    counts = sparse.csr_array(create_counts((64, 64), 1e12))
    with pytest.raises(DivergenceError, match="learning_rate"):
        GloVe(counts, vector_size=32, learning_rate=0.4, epochs=2)


@pytest.fixture(params=[1.1, 1.01], ids=["sparse", "dense"])
def walks(request, monkeypatch):
    monkeypatch.setattr(glove, "_MIN_TASK_RECORDS", 1)
    monkeypatch.setattr(glove, "_MIN_BLOCK_RECORDS", 20)
    monkeypatch.setattr(glove, "_DIMENSIONS_PER_SPLIT", 1)
    word_count = 5000 if request.param == 1.1 else 600
    return np.random.default_rng(0).zipf(request.param, (800, 50)) % word_count


def test_result_is_independent_of_workers_and_memory(walks):
    def train(**settings):
        model = GloVe(walks, vector_size=20, epochs=2, min_count=1, **settings)
        return model.wv.vectors.tobytes(), model.loss_history

    expected = train(workers=1)
    assert all(train(workers=workers) == expected for workers in (2, 3, 64))
    assert train(workers=2, memory=2**19) == expected
    assert train(workers=1, seed=2) != expected


@pytest.mark.parametrize(("first_workers", "second_workers"), [(1, 40), (6, 1)])
def test_resume_within_epoch_with_other_workers(walks, tmp_path, first_workers, second_workers):
    class Interrupter(Callback):
        def on_progress(self, model, progress):
            if progress.epoch > 1:
                raise InterruptedError

    counts = cooccurrence(walks, min_count=1)
    settings = {"vector_size": 20, "epochs": 3, "checkpoint": tmp_path / "run.fw2v"}
    with pytest.raises(InterruptedError):
        GloVe(counts, workers=first_workers, callbacks=[Interrupter()], **settings)
    resumed = GloVe(counts, workers=second_workers, resume=True, **settings)
    expected = GloVe(counts, vector_size=20, epochs=3)
    assert resumed.loss_history == expected.loss_history
    np.testing.assert_array_equal(resumed.wv.vectors, expected.wv.vectors)
