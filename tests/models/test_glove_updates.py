"""A GloVe model keeps its edits, its settings and its earlier counts."""

import copy
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from fastw2v import Callback, DivergenceError, GloVe, cooccurrence

OLD_TEXT = np.random.default_rng(0).integers(30, size=(200, 10))
NEW_TEXT = np.random.default_rng(1).integers(20, 40, size=(100, 10))
SETTINGS = {"vector_size": 4, "epochs": 2, "x_max": 10}


def reload_model(model, directory):
    model.save(directory / "model.fw2v")
    return GloVe.load(directory / "model.fw2v")


@pytest.mark.parametrize("combine", ["sum", "mean", "word", "context", "concat"])
def test_edited_and_added_vectors_survive_saving_and_updates(tmp_path, combine):
    model = GloVe(OLD_TEXT, combine=combine, **SETTINGS)
    vector = np.linspace(0.1, 0.7, model.wv.vector_size, dtype=np.float32)
    model.wv[7] = vector
    model.wv.add_vector(99, -vector)
    model.freeze([7])
    loaded = reload_model(model, tmp_path)
    loaded.build_vocab(cooccurrence(OLD_TEXT) + cooccurrence(NEW_TEXT), update=True)
    loaded.train()
    np.testing.assert_array_equal(loaded.wv[[7, 99]], [vector, -vector])
    assert set(loaded.wv.index_to_key) == {*range(40), 99}


def test_resume_with_another_combine_keeps_weights(tmp_path):
    class Interrupter(Callback):
        def on_epoch_begin(self, model):
            if len(model.wv) and model.loss_history:
                raise InterruptedError

    settings = SETTINGS | {"checkpoint": tmp_path / "run.fw2v"}
    with pytest.raises(InterruptedError):
        GloVe(OLD_TEXT, callbacks=[Interrupter()], **settings)
    resumed = GloVe(OLD_TEXT, combine="mean", resume=True, **settings)
    expected = GloVe(OLD_TEXT, combine="mean", **SETTINGS)
    np.testing.assert_array_equal(resumed.wv.vectors, expected.wv.vectors)


@pytest.mark.parametrize(
    "setting", [{"window": 15}, {"symmetric": True}, {"weighting": "distance"}, {"min_count": 5}]
)
def test_explicit_default_that_contradicts_counts_raises(tmp_path, setting):
    counts = cooccurrence([[1, 2, 3]], 2, 1, False, weighting="flat")
    for model in GloVe(**setting), reload_model(GloVe(**setting), tmp_path):
        with pytest.raises(ValueError, match=next(iter(setting))):
            model.train(counts)


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_every_run_on_update_text_fits_total_counts(is_precomputed):
    model = GloVe(OLD_TEXT, **SETTINGS)
    expected = copy.deepcopy(model)
    total = cooccurrence(OLD_TEXT) + cooccurrence(NEW_TEXT)
    expected.build_vocab(total, update=True)
    model.build_vocab(total if is_precomputed else NEW_TEXT, update=True)
    for _ in range(2):
        model.train(NEW_TEXT.tolist())
        expected.train(total)
    np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)


def test_loaded_model_raises_instead_of_forgetting(tmp_path):
    model = GloVe(OLD_TEXT, **SETTINGS)
    with pytest.raises(ValueError, match="total"):
        reload_model(model, tmp_path).build_vocab(NEW_TEXT, update=True)
    with pytest.raises(ValueError, match="total"):
        model.build_vocab(cooccurrence(NEW_TEXT, vocabulary=model.wv.index_to_key), update=True)
    model.build_vocab(NEW_TEXT, update=True)
    with pytest.raises(ValueError, match="total"):
        reload_model(model, tmp_path).train(NEW_TEXT)


def test_rare_word_enters_vocabulary_over_several_updates():
    model = GloVe(OLD_TEXT, **SETTINGS)
    for is_expected in (False, False, True):
        model.build_vocab([[77, 1], [2, 77]], update=True)
        assert (77 in model.wv.key_to_index) == is_expected


def test_final_loss_far_above_best_raises():
    class Perturber(Callback):
        def on_epoch_end(self, model):
            if len(model.loss_history) == 5:
                model.wv.vectors[:] = np.random.default_rng(0).normal(0, 1.5, (30, 4))

    model = GloVe(**SETTINGS)
    with pytest.raises(DivergenceError, match="the best was"):
        model.train(OLD_TEXT, epochs=6, callbacks=[Perturber()])
    assert 2 * min(model.loss_history) < model.loss_history[-1] < 5


def test_version_1_checkpoint_resumes_within_its_epoch(tmp_path):
    """The stored run stopped in its second epoch, after 2 of its 4 tiles."""
    positions = []

    class Recorder(Callback):
        def on_progress(self, model, progress):
            positions.append(progress.done)

    path = shutil.copy(Path(__file__).parents[1] / "stored" / "glove-checkpoint-1.fw2v", tmp_path)
    counts = cooccurrence((np.arange(9000) ** 2 // 7 % 1031)[None], window=2, min_count=1)
    settings = {"vector_size": 1, "epochs": 3, "x_max": 5}
    model = GloVe(counts, checkpoint=path, resume=True, callbacks=[Recorder()], **settings)
    assert positions[0] > 1.3 * counts.nnz
    assert 2 * counts.nnz in positions
    assert model.loss_history == pytest.approx(GloVe(counts, **settings).loss_history, rel=0.1)


def test_update_with_total_text_counts_old_pairs_once(topic_walks):
    old = topic_walks[:300]
    total = np.vstack([old, topic_walks[300:400] + 100])
    models = [GloVe(old, vector_size=4, epochs=1, min_count=1) for _ in range(2)]
    models[1] = pickle.loads(pickle.dumps(models[1]))
    for model, text in zip(models, [total[300:], total], strict=True):
        model.build_vocab(text, update=True)
        model.train()
    np.testing.assert_array_equal(*(model.wv.expandos["count"] for model in models))
    np.testing.assert_allclose(*(model.wv.vectors for model in models), atol=1e-4)
