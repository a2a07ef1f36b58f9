"""Edits of a model, of its `wv` and of its settings: before, during and after training."""

import pickle
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastw2v import Callback, Doc2Vec, FastText, GloVe, LanguageModel, Word2Vec
from fastw2v._native.sampling import HuffmanTree
from fastw2v.parameters.huffman import realign_huffman_tree

WALKS = np.random.default_rng(0).zipf(1.3, (60, 12)) % 30
MODELS = {
    "word2vec": lambda: Word2Vec(WALKS, vector_size=4, hs=1, min_count=1, sample=0, epochs=1),
    "fasttext": lambda: FastText(WALKS, vector_size=4, hs=1, min_count=1, sample=0, epochs=1),
    "doc2vec": lambda: Doc2Vec(WALKS, vector_size=4, min_count=1, sample=0, epochs=1),
    "glove": lambda: GloVe(WALKS, vector_size=4, min_count=1, epochs=1),
    "language-model": lambda: LanguageModel(WALKS, vector_size=4, min_count=1, epochs=1),
}


def assign_keys(wv, keys):
    """Edits `wv` as alignment scripts do, without moving its attributes."""
    wv.vectors = wv[keys]
    wv.index_to_key = keys
    wv.key_to_index = {key: row for row, key in enumerate(keys)}


def rename_first_key(wv):
    new_key = f"{wv.index_to_key[0]}!"
    wv.key_to_index[new_key] = wv.key_to_index.pop(wv.index_to_key[0])
    wv.index_to_key[0] = new_key


def sort_last_key_first(wv):
    wv.set_vecattr(wv.index_to_key[-1], "count", 10**6)
    wv.sort_by_descending_frequency()


EDITS = {
    "set vector": lambda model: model.wv.add_vectors(
        model.wv.index_to_key[1], np.arange(4), replace=True
    ),
    "add key": lambda model: model.wv.add_vector("<pad>", np.ones(4)),
    "normalize": lambda model: model.wv.unit_normalize_all(),
    "replace matrix": lambda model: setattr(model.wv, "vectors", model.wv.vectors[:, ::-1] * 2),
    "trim": lambda model: assign_keys(model.wv, model.wv.index_to_key[:-4]),
    "reverse": lambda model: assign_keys(model.wv, model.wv.index_to_key[::-1]),
    "rename": lambda model: rename_first_key(model.wv),
    "sort": lambda model: sort_last_key_first(model.wv),
    "freeze": lambda model: model.freeze(model.wv.index_to_key[:2]),
    "key attribute": lambda model: model.wv.set_vecattr(model.wv.index_to_key[0], "tag", "noun"),
    "wv attribute": lambda model: setattr(model.wv, "language", ("nl", 1)),
    "model attribute": lambda model: setattr(model, "labels", {1: {"a"}, "b": None}),
    "shadowed component": lambda model: setattr(model, "config", {"project": 7}),
    "setting": lambda model: setattr(model, "epochs", 2),
    "train": lambda model: model.train(WALKS),
}


def observe_model(model):
    wv = model.wv
    return {
        "keys": wv.index_to_key,
        "vectors": wv.vectors.tolist(),
        "expandos": {name: column.tolist() for name, column in wv.expandos.items()},
        "locks": np.broadcast_to(wv.vectors_lockf, len(wv)).tolist(),
        "attributes": [getattr(wv, "language", None), getattr(model, "labels", None), model.config],
        "outputs": [getattr(model, name, np.zeros(0)).tolist() for name in ("syn1", "syn1neg")],
        "losses": model.loss_history,
    }


@pytest.mark.parametrize("model_name", MODELS)
@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=4))
def test_any_edit_survives_save_and_pickle(tmp_path, model_name, edit_names):
    model = MODELS[model_name]()
    for name in edit_names:
        EDITS[name](model)
    keys = list(model.wv.index_to_key)
    vectors = model.wv.vectors.tolist()
    model.save(tmp_path / "model")
    copies = [type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for loaded in copies:
        assert (loaded.wv.index_to_key, loaded.wv.vectors.tolist()) == (keys, vectors)
        assert observe_model(loaded) == observe_model(model)
    for instance in (model, *copies):
        instance.train(WALKS)
    assert observe_model(copies[0]) == observe_model(copies[1]) == observe_model(model)


@pytest.mark.parametrize("edit_name", ["reverse", "sort", "trim", "add key"])
def test_rows_and_counts_stay_with_their_keys(edit_name):
    model = MODELS["word2vec"]()
    keys = model.wv.index_to_key[:5]
    model.freeze(keys[:1])
    outputs = model.syn1neg[:5].copy()
    counts = model.wv.expandos["count"][:5].tolist()
    EDITS[edit_name](model)
    rows = [model.wv.key_to_index[key] for key in keys]
    np.testing.assert_array_equal(model.syn1neg[rows], outputs)
    assert model.wv.expandos["count"][rows].tolist() == counts
    assert np.flatnonzero(model.wv.vectors_lockf == 0).tolist() == rows[:1]


def test_reordering_keeps_hierarchical_scores():
    model = MODELS["word2vec"]()
    expected = model.score(WALKS[:5].tolist())
    EDITS["reverse"](model)
    np.testing.assert_allclose(model.score(WALKS[:5].tolist()), expected, rtol=1e-5)


@given(st.lists(st.integers(1, 99), min_size=2, max_size=12), st.randoms(), st.integers(0, 4))
def test_realigned_tree_keeps_decisions_between_remaining_words(counts, random, new_count):
    old = HuffmanTree(counts)
    source_rows = (
        random.sample(range(len(counts)), random.randint(2, len(counts))) + [-1] * new_count
    )
    random.shuffle(source_rows)
    new_counts = np.array([counts[row] for row in source_rows])
    links, source_nodes = realign_huffman_tree(old.links, np.array(source_rows), new_counts)
    new = HuffmanTree(new_counts, links)
    assert sum(2.0 ** -len(new.path(row)[0]) for row in range(len(source_rows))) == 1
    for row, old_row in enumerate(source_rows):
        if old_row >= 0:
            nodes, branches = new.path(row)
            decisions = set(zip(source_nodes[nodes].tolist(), branches.tolist(), strict=True))
            old_decisions = set(zip(*(part.tolist() for part in old.path(old_row)), strict=True))
            assert {pair for pair in decisions if pair[0] >= 0} <= old_decisions


def test_small_call_notices_in_place_key_swap():
    model = Word2Vec(vector_size=4, min_count=1, sample=0, epochs=1)
    model.build_vocab(np.arange(1000).reshape(-1, 2))
    model.syn1neg[0] = 5
    wv = model.wv
    wv.index_to_key[:2] = 1, 0
    wv.key_to_index.update({1: 0, 0: 1})
    model.train([[0, 7]])
    assert model.syn1neg[:2, 0].round().tolist() == [0, 5]


def run_edit_in_callback(model, event, edit):
    callback = Callback()
    setattr(callback, event, lambda model, *_: edit(model))
    model.build_vocab(WALKS)
    model.freeze([1])
    thread_count = threading.active_count()
    try:
        model.train(callbacks=[callback])
    finally:
        assert threading.active_count() == thread_count


@pytest.mark.parametrize("event", ["on_progress", "on_epoch_end"])
@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda model: setattr(model.wv, "vectors", np.zeros((3, 2))), ValueError, "shape"),
        (lambda model: model.wv.vectors.resize((1, 1), refcheck=False), ValueError, "resize"),
        (lambda model: model.wv.vectors_lockf.resize(0, refcheck=False), ValueError, "lockf"),
        (EDITS["add key"], RuntimeError, "train"),
        (EDITS["sort"], RuntimeError, "train"),
        (EDITS["trim"], RuntimeError, "train"),
        (EDITS["train"], RuntimeError, "being trained"),
        (lambda model: model.build_vocab(WALKS), RuntimeError, "being trained"),
        (lambda model: setattr(model, "window", 2), RuntimeError, "window was 5, and is now 2"),
        (lambda model: setattr(model, "epochs", 9), RuntimeError, "epochs was 3"),
        (lambda model: setattr(model, "wv", None), AttributeError, "index_to_key"),
    ],
)
def test_invalid_edit_during_training_raises(event, edit, error, message):
    model = Word2Vec(vector_size=4, min_count=1, epochs=3, sample=0)
    with pytest.raises(error, match=message):
        run_edit_in_callback(model, event, edit)
    assert len(model.loss_history) <= 1


@pytest.mark.parametrize("event", ["on_progress", "on_epoch_end"])
def test_freed_outputs_restart_from_zero(event):
    model = Word2Vec(vector_size=4, min_count=1, epochs=3, sample=0)
    run_edit_in_callback(model, event, lambda model: setattr(model, "syn1neg", None))
    assert not hasattr(model, "syn1neg")
    model.train(WALKS, start_alpha=1e-9, end_alpha=0, epochs=1)
    assert model.loss_history[-1] == pytest.approx(6 * np.log(2), rel=0.15)
    assert np.abs(model.syn1neg).max() < 1e-6


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: vars(model.config).update(alpha=1e-12, min_alpha=0),
        lambda model: setattr(model.wv, "vectors_lockf", np.zeros(1, np.float32)),
    ],
    ids=["alpha", "vectors_lockf"],
)
def test_callback_can_stop_updates(edit):
    model = Word2Vec(vector_size=4, min_count=1, epochs=3, sample=0)
    snapshots = []
    run_edit_in_callback(
        model,
        "on_epoch_end",
        lambda model: (snapshots.append(model.wv.vectors.copy()), edit(model)),
    )
    np.testing.assert_allclose(snapshots[2], snapshots[0], atol=1e-8)


def test_alpha_below_min_alpha_trains_at_min_alpha():
    with pytest.warns(UserWarning, match="alpha=1e-05 is below min_alpha=0.02"):
        actual = Word2Vec(WALKS, vector_size=4, alpha=1e-5, min_alpha=0.02)
    expected = Word2Vec(WALKS, vector_size=4, alpha=0.02, min_alpha=0.02)
    np.testing.assert_array_equal(actual.wv.vectors, expected.wv.vectors)


def test_build_vocab_stores_settings_unless_dry_run():
    model = Word2Vec()
    model.build_vocab(WALKS, min_count=2, sample=0.5, dry_run=True)
    assert (len(model.wv), model.min_count, model.corpus_count) == (0, 5, len(WALKS))
    model.build_vocab(WALKS, min_count=2, sample=0.5)
    model.build_vocab([["new", "new"]], update=True)
    assert (model.min_count, model.sample, "new" in model.wv) == (2, 0.5, True)


def test_model_with_out_of_range_setting_saves_and_loads(tmp_path):
    model = MODELS["word2vec"]()
    model.alpha -= 1
    model.save(tmp_path / "model")
    assert Word2Vec.load(tmp_path / "model").alpha == model.alpha


def test_reset_from_leaves_held_vectors_unchanged():
    model = MODELS["word2vec"]()
    held = model.wv
    expected = held.vectors.copy()
    model.reset_from(Word2Vec([["a", "b"]] * 9, sample=0))
    np.testing.assert_array_equal(held.vectors, expected)
    assert model.wv.index_to_key == ["a", "b"]


def test_predict_output_word_rejects_unsplit_string():
    with pytest.raises(TypeError, match="context_words_list"):
        MODELS["word2vec"]().predict_output_word("1 2")
