import numpy as np
import pytest

from fastw2v import Corpus, GloVe, KeyedVectors, Phrases, Word2Vec, cooccurrence
from fastw2v.cli import main


def mask_late_words(walks):
    """Masks two words of each topic."""
    return np.ma.masked_where(walks % 10 == 0, walks)


def test_update_keeps_weights_and_learns_new_words(make_model, topic_walks, topic_purity):
    first = mask_late_words(topic_walks[1000:])
    model = make_model(first)
    keys, vectors = list(model.wv.index_to_key), model.wv.vectors.copy()
    model.build_vocab(topic_walks, update=True)
    assert (model.wv.index_to_key[:180], len(model.wv)) == (keys, 200)
    np.testing.assert_array_equal(model.wv.vectors[:180], vectors)
    counts = np.bincount(topic_walks.ravel()) + np.bincount(first.compressed())
    np.testing.assert_array_equal(model.wv.expandos["count"], counts[model.wv.index_to_key])
    model.train(topic_walks)
    assert topic_purity(model.wv) > 0.95


def test_update_keeps_meaning_of_tree_nodes(topic_walks):
    def measure_loss():
        model.train(topic_walks, epochs=1, start_alpha=1e-9, end_alpha=0)
        return model.loss_history[-1]

    model = Word2Vec(topic_walks, vector_size=20, sg=1, hs=1, negative=0, sample=0)
    before = measure_loss()
    model.build_vocab([[*range(150, 230)]] * 900, update=True)  # Reorders the counts too.
    assert before <= measure_loss() * 1.01 < before + 0.25 < np.log(200)


def test_update_without_new_words_only_adds_counts():
    model = Word2Vec([["a", "a"]] * 3, hs=1, sample=0)
    model.build_vocab([["a", "rare"]], update=True)
    assert (model.wv.index_to_key, model.wv.get_vecattr("a", "count")) == (["a"], 7)
    model.build_vocab([["a", "b", "c"]] * 5, update=True)
    model.train()
    assert model.syn1[:2].any(axis=1).all()
    with pytest.raises(RuntimeError, match="no vocabulary yet"):
        Word2Vec().build_vocab([["a"]], update=True)


def test_words_added_to_wv_are_trained(topic_walks):
    model = Word2Vec(topic_walks, hs=1, epochs=1)
    model.wv["new"] = np.zeros(100)
    model.train([["new", 1, 2]] * 500)
    assert model.wv["new"].any()


def test_glove_update_from_summed_counts_changes_band_count():
    walks = np.random.default_rng(0).integers(1500, size=(300, 20))
    old, new = (cooccurrence(part, min_count=1) for part in (walks % 400, walks))
    model = GloVe(old, vector_size=4, epochs=1)
    vectors, biases = model.wv.vectors, model.context_biases
    with pytest.raises(ValueError, match="pass the total"):
        model.build_vocab(new, update=True)
    model.build_vocab(old + new, update=True)
    np.testing.assert_array_equal(model.wv.vectors[:400], vectors)
    np.testing.assert_array_equal(model.context_biases[:400], biases)
    assert model.wv.expandos["count"].sum() == 2 * walks.size
    model.train()
    assert len(model.loss_history) == 2


@pytest.mark.parametrize("workers", [1, 4])
def test_frozen_rows_are_bitwise_unchanged(make_model, topic_walks, topic_purity, isa, workers):
    pretrained = make_model(mask_late_words(topic_walks), seed=2).wv
    pretrained = pretrained.vectors_for_all(pretrained.index_to_key)  # Without subwords.
    pretrained.vectors[:, :2] = -0.0, 1e-45
    model = make_model(workers=workers)
    model.build_vocab(topic_walks)
    found = model.start_from(pretrained, freeze=True)
    assert sorted(found) == sorted(pretrained.index_to_key)
    model.unfreeze([1])
    model.train()
    is_same = [model.wv[key].tobytes() == pretrained[key].tobytes() for key in found]
    assert is_same == [key != 1 for key in found]
    assert topic_purity(model.wv) > 0.95


@pytest.mark.parametrize("combine", ["sum", "mean", "word", "context", "concat"])
def test_glove_freezes_components_of_combined_vectors(topic_walks, combine):
    model = GloVe(vector_size=4, epochs=1, combine=combine)
    model.build_vocab(topic_walks)
    vector = np.random.default_rng(0).random(model.wv.vector_size, np.float32)
    model.start_from({"7": vector, 8: vector})
    model.wv.vectors_lockf = np.array([key != 7 for key in model.wv.index_to_key])
    model.train()
    model.train(topic_walks)
    np.testing.assert_array_equal(model.wv[7], vector)
    assert not np.array_equal(model.wv[8], vector)


def test_words_added_after_freeze_are_trained(make_model, topic_walks):
    model = make_model(mask_late_words(topic_walks), epochs=1)
    model.freeze()
    model.build_vocab(topic_walks, update=True)
    before = model.wv.vectors.copy()
    model.train()
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False] * 180 + [True] * 20


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda m: m.start_from({1: [1, 2]}), ValueError, "2 dimensions"),
        (lambda m: m.start_from({"x": np.ones(20)}), ValueError, "none of the model's words"),
        (lambda m: m.start_from({1: np.full(20, np.nan)}), ValueError, "finite"),
        (lambda m: m.start_from(np.ones((200, 20))), TypeError, "a file, a model or a dict"),
        (lambda m: m.freeze([1, "absent"]), KeyError, "absent"),
        (lambda m: m.freeze("word"), TypeError, "list of words"),
        (lambda m: setattr(m.wv, "vectors_lockf", [1, 0]) or m.train(), ValueError, "1 or 200"),
        (lambda m: setattr(m.wv, "vectors_lockf", [-1]) or m.train(), ValueError, "negative"),
    ],
)
def test_invalid_argument_raises_and_changes_nothing(
    make_model, topic_walks, action, error, message
):
    model = make_model()
    model.build_vocab(topic_walks)
    before = model.wv.vectors.copy()
    with pytest.raises(error, match=message):
        action(model)
    np.testing.assert_array_equal(model.wv.vectors, before)


@pytest.mark.parametrize("model", ["cbow", "glove"])
@pytest.mark.parametrize("freeze", ["--freeze", "--freeze-words words"])
def test_command_fine_tunes_pretrained_vectors(topic_file, tmp_path, monkeypatch, model, freeze):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").write_text("w1 0.5 0.25 -1\nother 1 1 1\nw2 0.1 0.2 0.3\n")
    (tmp_path / "words").write_text("w1\nunknown\n")
    assert main(f"train {topic_file} -o v --model {model} --pretrained old {freeze}".split()) == 0
    old, new = map(KeyedVectors.load_word2vec_format, ("old", "v"))
    assert new["w1"].tolist() == [0.5, 0.25, -1]
    assert np.array_equal(new["w2"], old["w2"]) == (freeze == "--freeze")


def test_glove_trains_from_edited_vectors(topic_file, tmp_path):
    model = GloVe(vector_size=4, epochs=2)
    model.build_vocab(corpus_file=topic_file)
    (tmp_path / "v.txt").write_text("w1 1 2 3 4\n")
    model.wv.intersect_word2vec_format(tmp_path / "v.txt")
    model.train()
    assert model.wv["w1"].tolist() == [1, 2, 3, 4]


def test_glove_adopts_window_of_precomputed_counts(topic_file):
    model = GloVe(cooccurrence(topic_file, window=2, symmetric=False), vector_size=4, epochs=1)
    assert (model.window, model.symmetric) == (2, False)


def test_checkpoint_never_replaces_pretrained_file(topic_file, tmp_path, capsys):
    path = str(tmp_path / "old.fw2v")
    Word2Vec(corpus_file=topic_file, vector_size=4, epochs=1, checkpoint=path)
    flags = ["--pretrained", path, "--checkpoint", path, "-o", str(tmp_path / "v")]
    assert main(["train", str(topic_file), *flags]) == 1
    assert "also an input" in capsys.readouterr().err


def test_counts_below_min_count_carry_over_updates(make_model):
    model = make_model()
    model.build_vocab([["a", "b", "late"]] * 2 + [["a", "b"]] * 9)
    for expected in (False, False, True):
        model.build_vocab([["late", "a"]], update=True)
        assert ("late" in model.wv.key_to_index) == expected


def test_carried_counts_are_saved_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("fastw2v.text.vocabulary.MAX_RARE_WORDS", 2)
    model = Word2Vec(trim_rule=lambda word, *_: 1 if word == "secret" else None)
    model.build_vocab([["a"] * 5, ["x"] * 4, [7] * 3, ["z"], ["secret"] * 4])
    model.save(tmp_path / "model")
    loaded = Word2Vec.load(tmp_path / "model")
    assert loaded.vocabulary.rare_words.to_dict() == {"x": 4, 7: 3}
    loaded.build_vocab([["x", 7, "z"]], update=True)
    assert loaded.wv.index_to_key == ["a", "x"]
    assert loaded.wv.get_vecattr("x", "count") == 5
    assert loaded.vocabulary.rare_words.to_dict() == {7: 4, "z": 1}


def test_update_accepts_updated_phrases(topic_file):
    sentences = list(Corpus(topic_file))[:500]
    phrases = Phrases(sentences, threshold=1)
    model = Word2Vec(phrases[sentences], vector_size=4, epochs=1)
    new_sentences = [["new", "york", "w1"]] * 40
    phrases.add_vocab(new_sentences)
    model.build_vocab(phrases[new_sentences], update=True)
    assert "new_york" in model.wv
    assert model.wv.text_settings.tokens("new york") == ["new_york"]


def test_start_from_matches_digit_strings_to_integer_keys():
    model = Word2Vec(vector_size=2, min_count=1)
    model.build_vocab([["1", "0"]])
    assert model.start_from(KeyedVectors.from_arrays([0, 1], np.eye(2))) == ["1", "0"]
    assert model.wv["1"].tolist() == [0, 1]
