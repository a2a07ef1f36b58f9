import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import Callback, Corpus, KeyedVectors, LanguageModel, Word2Vec
from fastw2v.backends.cpu import exact_softmax
from fastw2v.backends.cpu.language_model import Examples
from fastw2v.cli import main
from fastw2v.parameters.network import BOUNDARY_ROW, UNKNOWN_ROW, Network

SMALL = {"vector_size": 8, "hidden_size": 16, "min_count": 1}


def estimate_gradient(loss, array):
    actual = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        array[index] += 1e-5
        above = loss()
        array[index] -= 2e-5
        actual[index] = (above - loss()) / 2e-5
        array[index] += 1e-5
    return actual


def compute_cross_entropy(scores, target):
    return np.log(np.exp(scores).sum()) - scores[target]


@pytest.mark.parametrize("mode", ["skipgram", "mean", "sum"])
def test_minibatch_step_matches_finite_differences(mode):
    inputs, outputs = np.random.default_rng(0).normal(size=(2, 5, 3))
    centers, contexts = np.array([0, 3, 0]), [[1, 1], [0, 4], [2, 1]]

    def loss():
        groups = list(zip(centers, contexts, strict=True))
        if mode == "skipgram":
            return sum(
                compute_cross_entropy(outputs @ inputs[w], c) for c, ws in groups for w in ws
            )
        return sum(
            compute_cross_entropy(outputs @ getattr(inputs[ws], mode)(0), c) for c, ws in groups
        )

    expected = loss(), estimate_gradient(loss, inputs), estimate_gradient(loss, outputs)
    new, pairs = [inputs.copy(), outputs.copy()], (np.arange(6) // 2, np.ravel(contexts))
    options = {"learning_rate": 1e-3, "skip_gram": mode == "skipgram", "cbow_mean": mode == "mean"}
    actual, _ = exact_softmax.train_minibatch(*new, centers, pairs, **options)
    assert actual == pytest.approx(expected[0])
    scale = {"skipgram": 1, "mean": 2, "sum": 0.5}[mode]  # As word2vec.c and gensim have it.
    np.testing.assert_allclose((inputs - new[0]) / 1e-3, scale * expected[1], atol=1e-6)
    np.testing.assert_allclose((outputs - new[1]) / 1e-3, expected[2], atol=1e-6)


def test_each_window_pair_is_trained_once(monkeypatch):
    sentences, seen = [list(range(100)), [], [100], [101, 102]], []

    def record(_inputs, _outputs, centers, pairs, **_):
        seen.extend(zip(centers[pairs[0]].tolist(), pairs[1].tolist(), strict=True))
        return 1.0, 1

    monkeypatch.setattr(exact_softmax, "train_minibatch", record)
    Word2Vec(sentences, softmax=True, min_count=1, sample=0, window=3, shrink_windows=0, epochs=1)
    assert sorted(seen) == [(a, b) for s in sentences for a in s for b in s if 0 < abs(a - b) <= 3]


@pytest.mark.parametrize("sg", [0, 1])
def test_exact_softmax_recovers_topics_and_keeps_frozen_rows(topic_walks, topic_purity, sg):
    model = Word2Vec(softmax=True, sg=sg, vector_size=20, epochs=2, sample=0)
    model.build_vocab(topic_walks)
    model.freeze([7])
    frozen = model.wv[7]
    model.train()
    assert topic_purity(model.wv) > 0.95
    assert model.loss_history[-1] < math.log(200) - 0.7
    assert (model.wv[7] == frozen).all()
    assert model.predict_output_word([21, 22], 1)[0][0] // 20 == 1


def test_large_vocabulary_error_names_faster_losses(tmp_path, capsys):
    np.savetxt(tmp_path / "t", np.arange(50_002).reshape(-1, 2), "%d")
    flags = ["--softmax", "--min-count", "1", "--size", "2", "-o", str(tmp_path / "v")]
    assert main(["train", str(tmp_path / "t"), *flags]) == 1
    assert "use negative sampling" in capsys.readouterr().err
    with pytest.raises(ValueError, match="at most 50,000 words, got 50,002"):
        LanguageModel(corpus_file=tmp_path / "t", max_final_vocab=10**6, **SMALL)
    with pytest.raises(ValueError, match="got hs=1"):
        Word2Vec(softmax=True, hs=1)


def test_network_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    network = Network(*(random.normal(size=shape) for shape in [(6, 2), (5, 3), (4, 4)]))
    batch = np.array([[0, 0], [BOUNDARY_ROW, 2], [2, UNKNOWN_ROW]]), np.array([1, 1, 3])
    _, words, gradient = network.compute_gradient(*batch)
    expected = [estimate_gradient(lambda: network.compute_loss(*batch), array) for array in network]
    assert not np.delete(expected[0], words, 0).any()
    for actual, expected_gradient in zip(
        gradient, [expected[0][words], *expected[1:]], strict=True
    ):
        np.testing.assert_allclose(actual, expected_gradient, atol=1e-6)


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1), st.integers(1, 3))
def test_contexts_stay_inside_sentence(sentences, window):
    corpus = Corpus([[1], *sentences])
    rows, tokens = np.array(corpus.index_to_key, np.int32) - 1, np.arange(corpus.total_words)
    expected = []
    for sentence in corpus:
        padding = [BOUNDARY_ROW] * window
        words = padding + [word - 1 if word else UNKNOWN_ROW for word in sentence] + padding
        for i in np.flatnonzero(sentence):
            expected.append(words[i : i + window] + words[i + window + 1 : i + 2 * window + 1])
    both, left, nearby = (
        Examples(corpus, rows, kind, window).build_minibatch(tokens, 0)[0].tolist()
        for kind in ("both", "left", "nearby")
    )
    assert (both, left) == (expected, [row[:window] for row in expected])
    for [word], row in zip(nearby, expected, strict=True):
        assert word in (set(row) - {BOUNDARY_ROW} or {BOUNDARY_ROW})


@pytest.fixture(scope="module")
def prose():
    random = np.random.default_rng(0)
    forms = ["I live in {} now", "We eat {} daily", "They said {} twice"]
    words = [["Paris", "Rome"], ["rice", "bread"], ["yes", "no"]]
    texts = [forms[k].format(random.choice(words[k])) for k in random.integers(3, size=1500)]
    return Corpus.from_texts(texts, lowercase=True)


@pytest.mark.parametrize("context", ["left", "both", "nearby"])
def test_language_model_beats_unigram_and_fills_gap(prose, context):
    model = LanguageModel(prose, context=context, window=1 if context == "nearby" else 2, **SMALL)
    assert model.held_out_perplexity < 0.4 * model.unigram_perplexity
    assert model.perplexity(["We eat rice daily"]) < model.perplexity(["We in rice twice"]) / 2
    for sentence in ("I live in ___ now", ["i", "live", "in", "___", "now"]):
        actual = dict(model.predict(sentence, topn=99))
        assert sum(actual.values()) == pytest.approx(1, abs=1e-4)
        assert actual["paris"] + actual["rome"] > 0.6
    assert isinstance(model.wv, KeyedVectors)
    assert model.wv.most_similar("paris", topn=1)[0][0] == "rome"


def test_held_out_tokens_are_not_trained():
    model = LanguageModel([["a", "a", "a", "b"] * 5, ["c", "a"] * 10], held_out=0.5, **SMALL)
    assert model.unigram_perplexity == pytest.approx((21 / 15 * 21 / 1) ** 0.5)
    assert model.predict("c")[-1][0] == "c"


def test_unknown_context_is_reported(prose):
    model = LanguageModel(prose, epochs=1, **SMALL)
    with pytest.warns(UserWarning, match="'zebras'"):
        model.predict("zebras live in")
    for sentence, message in [("zebras ___", "'zebras'"), ("___ in ___", "one gap")]:
        with pytest.raises(ValueError, match=message):
            model.predict(sentence)


def test_language_model_is_saved_resumed_and_frozen(prose, tmp_path):
    class Stop(Callback):
        def on_progress(self, model, progress):
            if progress.done > 0.6 * progress.total:
                raise InterruptedError

    uninterrupted, path = LanguageModel(prose, **SMALL), tmp_path / "run"
    with pytest.raises(InterruptedError):
        LanguageModel(prose, checkpoint=path, callbacks=[Stop()], **SMALL)
    resumed = LanguageModel(prose, checkpoint=path, resume=True, **SMALL)
    for duplicate in (resumed, LanguageModel.load(path), pickle.loads(pickle.dumps(uninterrupted))):
        assert duplicate.predict("We eat") == uninterrupted.predict("We eat")
    assert main(["similar", str(path), "Paris"]) == 0
    resumed.start_from({"rice": np.ones(8)}, freeze=True)
    resumed.train(prose)
    assert (resumed.wv["rice"] == 1).all()
    assert (resumed.wv["bread"] != uninterrupted.wv["bread"]).all()


def test_version_1_language_model_opens_and_trains():
    model = LanguageModel.load(Path(__file__).parents[1] / "stored" / "language-model-1.fw2v")
    assert model.predict("a", 1) == [("b", pytest.approx(0.8626, abs=1e-4))]
    model.train([["a", "b", "c"]] * 50, epochs=1)
    assert model.loss_history[5] < model.loss_history[0]
