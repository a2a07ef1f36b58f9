import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastw2v
from fastw2v import Callback, FastText, FastTextKeyedVectors, KeyedVectors, ft_ngram_hashes
from fastw2v.sklearn import DocumentVectorizer

STEMS = ["walk", "jump", "sing", "größ", "読む書く", "cook"]
ENDINGS = ["", "s", "ed", "ing", "er"]
SMALL = {"vector_size": 12, "min_count": 1, "sample": 0, "workers": 1, "bucket": 50_000}


@pytest.fixture(scope="module")
def sentences():
    """The words of a sentence share a stem."""
    random = np.random.default_rng(0)
    return [[stem + ending for ending in random.choice(ENDINGS, 8)] for stem in STEMS * 100]


@pytest.fixture
def model(sentences):
    return FastText(sentences, **SMALL)


def list_reference_buckets(word, min_n, max_n, bucket_count):
    text = f"<{word}>"
    buckets = []
    for start in range(len(text)):
        for stop in range(start + max(1, min_n), min(len(text), start + max_n) + 1):
            if stop - start == 1 and start in (0, len(text) - 1):
                continue
            value = 2166136261
            for byte in np.frombuffer(text[start:stop].encode(), np.int8).tolist():
                value = (value ^ byte) * 16777619 % 2**32
            buckets.append(value % bucket_count)
    return buckets


def compose_reference(wv, word):
    buckets = list_reference_buckets(word, wv.min_n, wv.max_n, wv.bucket)
    rows = list(wv.ngrams.make_dense().rows[buckets])
    if word in wv.key_to_index:
        rows.append(wv.vectors_vocab[wv.key_to_index[word]])
    return np.mean(rows, axis=0, dtype=float)


@given(st.text(st.characters(codec="utf-8"), max_size=12), st.integers(0, 5), st.integers(0, 7))
def test_hashes_match_reference(word, min_n, max_n):
    expected = list_reference_buckets(word, min_n, max_n, 2_000_000)
    assert ft_ngram_hashes(word, min_n, max_n, 2_000_000) == expected


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("loss", [{}, {"hs": 1, "negative": 0}])
@pytest.mark.parametrize("sg", [0, 1])
def test_unseen_words_are_near_their_stem(sentences, small_tasks, sg, loss, workers):
    wv = FastText(sentences * 8, sg=sg, **SMALL | loss | {"workers": workers}).wv
    for stem in STEMS:
        assert stem + "ly" not in wv.key_to_index
        assert all(key.startswith(stem) for key, _ in wv.most_similar(stem + "ly", topn=4))


def test_vectors_are_means_of_their_rows(model):
    words = [*model.wv.index_to_key, "walking stick", "größte", "x"]
    expected = [compose_reference(model.wv, word) for word in words]
    np.testing.assert_allclose(model.wv[words], expected, atol=1e-6)
    np.testing.assert_allclose([model.wv[word] for word in words], expected, atol=1e-6)


@pytest.mark.parametrize("sg", [0, 1])
def test_training_one_row_of_each_group_equals_training_all(sentences, sg):
    models = [FastText(sg=sg, **SMALL) for _ in range(2)]
    for instance in models:
        instance.build_vocab(sentences)
    assert models[1].wv.vectors_ngrams.shape == (50_000, 12)  # A dense table has no groups.
    for instance in models:
        instance.train(epochs=1)
    words = ["walkers", "singing", "größ"]
    np.testing.assert_allclose(models[0].wv[words], models[1].wv[words], atol=1e-4)


def test_only_used_buckets_are_stored(sentences, tmp_path):
    model = FastText(sentences, **SMALL | {"bucket": 2_000_000})
    assert len(model.wv.ngrams.rows) == len(np.unique(np.concatenate(model.wv.buckets_word)))
    expected = model.wv["walkers"]
    for _ in range(2):
        model.save(tmp_path / "model")
        assert (tmp_path / "model").stat().st_size < 50_000
        np.testing.assert_array_equal(FastText.load(tmp_path / "model").wv["walkers"], expected)
        assert len(model.wv.vectors_ngrams) == 2_000_000


@pytest.mark.parametrize("mmap", [None, "r"])
def test_saved_vectors_keep_their_class(model, tmp_path, mmap):
    model.wv.save(tmp_path / "wv")
    for loaded in KeyedVectors.load(tmp_path / "wv", mmap), pickle.loads(pickle.dumps(model.wv)):
        assert type(loaded) is FastTextKeyedVectors
        np.testing.assert_array_equal(loaded[["walk", "walkers"]], model.wv[["walk", "walkers"]])


def test_unseen_words_work_in_every_query(model):
    wv = model.wv
    plain = wv.vectors_for_all([*wv.index_to_key, "walkers", "cooky"])
    for query in (
        lambda table: table.similarity("walkers", "cooky"),
        lambda table: table.n_similarity(["walkers"], ["cooky", "sing"]),
        lambda table: table.distances("walkers", ["cooky", "sing"]),
        lambda table: table.get_mean_vector(["walkers", "sing"]),
        lambda table: table.document_vectors([["walkers", "sing"], ["cooky"], []]),
        lambda table: table.document_vectors([["walkers", "sing"], ["sing"]], "tfidf"),
        lambda table: table.embedding_matrix(["sing", "walkers"]).matrix,
    ):
        np.testing.assert_allclose(query(wv), query(plain), atol=1e-6)
    assert wv.doesnt_match(["walkers", "walk", "cooky"]) == "cooky"
    for method in wv.most_similar, wv.most_similar_cosmul, wv.most_similar_euclidean:
        assert method("walkers")[0][0].startswith("walk")
    assert [row[0][0][:4] for row in wv.most_similar_batch(["cooky", "walk"])] == ["cook", "walk"]
    assert wv.vectors_for_all(["walkers", "walk"], allow_inference=False).index_to_key == ["walk"]


def test_transformer_uses_subwords(sentences):
    vectorizer = DocumentVectorizer(subwords=True, vector_size=12, epochs=3, normalize=True)
    unseen, same, other = vectorizer.fit(sentences).transform(["walkers", "walk", "cook"])
    assert unseen @ same > max(0.8, unseen @ other)


def test_words_without_ngrams_and_long_words(sentences):
    long_word = "a" * 2**20
    model = FastText([*sentences, [long_word, "-" * 80, "walk"]], min_n=4, **SMALL)
    assert not model.wv["x"].any()
    assert not model.wv.get_vector("", norm=True).any()
    assert 0 < np.abs(model.wv[long_word + "a"]).max() < 10
    assert np.abs(model.wv.vectors).max() < 10


@pytest.mark.parametrize("bucket", [1, 5])
@pytest.mark.parametrize("sg", [0, 1])
def test_few_buckets_do_not_diverge(topic_walks, sg, bucket):
    assert FastText(topic_walks, sg=sg, **SMALL | {"bucket": bucket}).loss_history[-1] < 3


def test_without_ngrams_unseen_word_raises_key_error(sentences):
    model = FastText(sentences, max_n=0, **SMALL)
    assert (model.bucket, "walkers" in model.wv) == (0, False)
    with pytest.raises(KeyError, match="walkers"):
        model.wv["walkers"]


def test_update_keeps_old_vectors_and_starts_new_words_from_ngrams(model):
    old_vectors = model.wv.vectors.copy()
    unseen = model.wv["walkers"]
    model.build_vocab([["walkers", "quux"]], update=True)
    np.testing.assert_array_equal(model.wv.vectors[: len(old_vectors)], old_vectors)
    np.testing.assert_allclose(model.wv["walkers"], unseen, atol=1 / 12)
    model.train(epochs=20)
    assert model.wv.similarity("quuxes", "quux") > 0.3


def test_pretrained_and_frozen_vectors(sentences):
    model = FastText(**SMALL)
    model.build_vocab(sentences)
    vector = np.linspace(-1, 1, 12, dtype=np.float32)
    model.start_from({"walked": vector}, freeze=True)
    model.train()
    np.testing.assert_array_equal(model.wv["walked"], vector)
    np.testing.assert_allclose(compose_reference(model.wv, "walked"), vector, atol=1e-5)
    assert model.wv.similarity("walked", "walks") > 0.5


def test_pretrained_subwords_cover_unseen_words(model):
    plain = fastw2v.Word2Vec(vector_size=12, min_count=1)
    plain.build_vocab([["walkers", "walk"]])
    assert plain.start_from(model) == plain.wv.index_to_key
    np.testing.assert_array_equal(plain.wv["walkers"], model.wv["walkers"])


def test_pretrained_ngrams_are_copied_if_their_settings_match(model):
    expected = model.wv[["walk", "cooked", "singers"]]
    other = FastText(**SMALL)
    other.build_vocab([["walk", "quux"]])
    other.start_from(model)
    np.testing.assert_array_equal(other.wv[["walk", "singers"]], expected[[0, 2]])
    np.testing.assert_allclose(compose_reference(other.wv, "walk"), expected[0], atol=1e-6)
    other.train()
    np.testing.assert_array_equal(model.wv[["walk", "cooked", "singers"]], expected)
    other = FastText(min_n=2, **SMALL)
    other.build_vocab([["walk", "quux"]])
    with pytest.warns(UserWarning, match="only word vectors are copied"):
        other.start_from(model)


def test_plot_shows_unseen_words(model):
    pytest.importorskip("matplotlib")
    figure = fastw2v.plot_words(model.wv, words=["walkers", "walk", "cook"], method="pca")
    assert "walkers" in [text.get_text() for text in figure.axes[0].texts]


def test_component_locks_and_edits(model, sentences):
    wv = model.wv
    wv.vectors_ngrams[:] = 0
    wv.vectors_ngrams_lockf = np.zeros(wv.bucket, np.float32)
    own_rows = wv.vectors_vocab.copy()
    model.train(sentences)
    assert not wv.vectors_ngrams.any()
    assert (wv.vectors_vocab != own_rows).any()
    wv.vectors_vocab[0] = 0
    wv.adjust_vectors()
    assert not wv.vectors[0].any()


def test_callbacks_see_each_epochs_vectors(sentences):
    class Recorder(Callback):
        def on_epoch_end(self, model):
            assert not model.wv.vectors_ngrams.flags.writeable
            seen.append((model.wv["walk"], compose_reference(model.wv, "walk")))

    seen = []
    FastText(sentences, epochs=2, callbacks=[Recorder()], **SMALL)
    assert (seen[0][0] != seen[1][0]).any()
    np.testing.assert_allclose(*zip(*seen, strict=True), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"word_ngrams": 2}, NotImplementedError, "word_ngrams must be 1"),
        ({"bucket": -1}, ValueError, "bucket must be at least 0"),
        ({"max_n": 1000}, ValueError, "max_n must be at most 100"),
        ({"softmax": True}, ValueError, "exact softmax"),
        ({"minn": 2}, TypeError, "minn"),
    ],
)
def test_invalid_settings_are_named(settings, error, message):
    with pytest.raises(error, match=message):
        FastText(**settings)


def test_transformer_rejects_subwords_that_its_vectors_lack(model, sentences):
    vectorizer = DocumentVectorizer(model.wv.vectors_for_all(["walk"]), subwords=True)
    with pytest.raises(ValueError, match="needs vectors with n-grams"):
        vectorizer.fit(sentences)
