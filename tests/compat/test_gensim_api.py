import gzip
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastw2v
from fastw2v import Corpus, Word2Vec
from fastw2v.compat import from_gensim, to_gensim
from fastw2v.text.sources import text_files

models = pytest.importorskip("gensim.models")

TINY_CORPUS = [["a", "b", "c", "a"], ["b", "a", "d"]] * 5


@pytest.fixture(scope="module")
def sentences(topic_walks):
    return [[f"w{word}" for word in row] for row in topic_walks[:2000].tolist()]


@pytest.mark.parametrize("name", ["LineSentence", "PathLineSentences", "Text8Corpus"])
@given(text=st.text("ab \n\r\u00a0\u2003é", max_size=40), max_length=st.integers(1, 4))
def test_readers_match_gensim(tmp_path, monkeypatch, name, text, max_length):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 5)
    path = str(tmp_path / "text.gz")
    with gzip.open(path, "wb") as file:
        file.write(f"{text} z ".encode())
    actual = getattr(fastw2v, name)(path, max_length)
    reference = getattr(models.word2vec, name)(path, max_length)
    assert list(actual) == list(Corpus(actual)) == list(Corpus(reference)) == list(reference)


def test_line_sentence_accepts_limit_and_open_file(tmp_path):
    (tmp_path / "t").write_text("a b\n\nc\nd\n")
    with open(tmp_path / "t", "rb") as file:
        lines = fastw2v.LineSentence(file, limit=3)
        assert list(lines) == list(Corpus(lines)) == [["a", "b"], ["c"]]


@pytest.mark.parametrize("settings", [{}, {"max_final_vocab": 1}, {"null_word": 1}])
def test_vocabulary_methods_match_gensim(settings):
    def apply_trim_rule(word, count, min_count):
        return {"b": 1, "d": 2}.get(word, 0)

    def get_counts(model):
        return {key: model.wv.get_vecattr(key, "count") for key in model.wv.index_to_key}

    results = []
    for model_class in (Word2Vec, models.Word2Vec):
        model, from_frequencies, reset = (model_class(min_count=6, **settings) for _ in range(3))
        model.build_vocab(TINY_CORPUS, keep_raw_vocab=True, trim_rule=apply_trim_rule)
        from_frequencies.build_vocab_from_freq(dict(model.raw_vocab), corpus_count=9)
        reset.reset_from(from_frequencies)
        results.append(
            (
                get_counts(model),
                get_counts(from_frequencies),
                get_counts(reset),
                model.effective_min_count,
            )
        )
        results[-1] += (reset.corpus_count, dict(model.raw_vocab))
    assert results[0] == results[1]


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("trainer", [Word2Vec, models.Word2Vec])
def test_converted_models_predict_equally_and_continue_training(
    sentences, topic_purity, trainer, sg
):
    model = trainer(sentences, vector_size=20, sg=sg, hs=1, window=2, epochs=2, alpha=0.01)
    if trainer is Word2Vec:
        model.build_vocab([["new", "w1"]] * 5, update=True)  # The tree is no longer Huffman's.
    actual = model if trainer is Word2Vec else from_gensim(model)
    reference = to_gensim(model) if trainer is Word2Vec else model
    text = [*sentences[:20], ["unknown", "w1", "w2"], []]
    # gensim's sigmoid table is accurate to about 2%.
    np.testing.assert_allclose(actual.score(text), reference.score(text), rtol=0.03)
    predicted = dict(actual.predict_output_word(["w1", "w2", "?"]))
    expected = dict(reference.predict_output_word(["w1", "w2", "?"]))
    assert predicted == pytest.approx(expected, rel=1e-4)
    for candidate in (actual, reference):
        candidate.train(sentences, total_examples=len(sentences), epochs=5, start_alpha=0.025)
    for vectors in (actual.wv, from_gensim(reference.wv)):
        assert topic_purity(vectors.vectors_for_all(f"w{i}" for i in range(200))) > 0.9


def test_score_sums_pair_log_likelihoods(sentences):
    model = Word2Vec(sentences, vector_size=20, sg=1, hs=1, window=1)
    paths = to_gensim(model).wv
    text = [word for words in sentences[:60] for word in words]
    expected = 0
    for center, context in [*pairwise(text), *pairwise(text[::-1])]:
        logits = model.syn1[paths.get_vecattr(center, "point")] @ model.wv[context]
        expected -= np.logaddexp(0, (2.0 * paths.get_vecattr(center, "code") - 1) * logits).sum()
    assert model.score([text, text], 1).tolist() == [pytest.approx(expected, rel=1e-4)]


def test_converted_vectors_are_copies():
    actual = Word2Vec(TINY_CORPUS, sample=0).wv
    reference = to_gensim(actual)
    assert reference.similarity("a", "b") == pytest.approx(actual.similarity("a", "b"))
    restored = from_gensim(reference)
    reference.vectors[:] = 0
    np.testing.assert_array_equal(restored.vectors, actual.vectors)
    assert actual.vectors.any()
    assert restored.get_vecattr("a", "count") == 15


def test_latest_training_loss_sums_last_call():
    model = Word2Vec(TINY_CORPUS, sample=0, epochs=3)
    assert model.get_latest_training_loss() == pytest.approx(35 * sum(model.loss_history))
    model.train(TINY_CORPUS, epochs=1)
    assert model.get_latest_training_loss() == pytest.approx(35 * model.loss_history[-1])


def test_partial_epoch_decays_learning_rate_proportionally(topic_walks):
    def train(**arguments):
        model = Word2Vec(min_alpha=0.001, epochs=1, workers=1)
        model.build_vocab(topic_walks)
        model.train(**arguments)
        return model.wv.vectors

    np.testing.assert_allclose(train(total_examples=12_000), train(end_alpha=0.013), atol=1e-4)
    with pytest.raises(NotImplementedError, match="word_count"):
        train(word_count=5)
