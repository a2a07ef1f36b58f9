import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fastw2v import Corpus, KeyedVectors, TfIdf, one_hot
from fastw2v.sklearn import DocumentVectorizer

WORDS = st.sampled_from(["b", "a", "ab", "é", "B", "a!"])
TEXTS = st.lists(st.lists(WORDS, max_size=8).map(" ".join), min_size=1, max_size=8)
RANGES = st.sampled_from([(1, 1), (1, 2), (2, 2), (1, 3), (2, 4)])
WHITESPACE_TOKENS = {"tokenizer": str.split, "token_pattern": None, "lowercase": False}
LIMITS = st.sampled_from([{}, {"min_df": 2}, {"max_df": 0.7}])


def split_texts(texts):
    return Corpus.from_texts(texts, tokenize=False)


def fit_reference(vectorizer, texts):
    try:
        return vectorizer.fit_transform(texts).toarray()
    except ValueError:  # It has no terms.
        assume(False)


@given(TEXTS, TEXTS, RANGES, st.booleans(), LIMITS)
def test_term_matrix_matches_count_vectorizer(texts, new, ngram_range, binary, limits):
    reference = CountVectorizer(
        ngram_range=ngram_range, binary=binary, **limits, **WHITESPACE_TOKENS
    )
    expected = fit_reference(reference, texts)
    matrix, terms = split_texts(texts).term_matrix(ngram_range, binary, **limits)
    assert terms == reference.get_feature_names_out().tolist()
    assert (matrix.format, matrix.has_canonical_format) == ("csr", True)
    np.testing.assert_array_equal(matrix.toarray(), expected, strict=True)
    new_matrix, _ = split_texts(new).term_matrix(ngram_range, binary, vocabulary=terms)
    np.testing.assert_array_equal(new_matrix.toarray(), reference.transform(new).toarray())


def test_long_ngrams_across_blocks(topic_walks):
    texts = [" ".join(map(str, row)) for row in topic_walks[:, :12]] * 4
    reference = CountVectorizer(ngram_range=(10, 11), **WHITESPACE_TOKENS)
    assert not (split_texts(texts).term_matrix((10, 11))[0] != reference.fit_transform(texts)).nnz


@pytest.mark.parametrize("text", [[], [[]], [["a"], []]])
def test_matrix_without_terms_keeps_row_count(text):
    assert Corpus(text).term_matrix((2, 2))[0].shape == (len(text), 0)


def test_max_features_keeps_most_frequent_integer_terms():
    matrix, terms = Corpus([[3, 1, 3, 2, 2, 2], []]).term_matrix(max_features=2)
    assert (matrix.toarray().tolist(), terms) == ([[3, 2], [0, 0]], [2, 3])


@given(TEXTS, TEXTS, RANGES)
def test_sklearn_form_matches_tfidf_vectorizer(texts, new, ngram_range):
    reference = TfidfVectorizer(ngram_range=ngram_range, **WHITESPACE_TOKENS)
    expected, tfidf = fit_reference(reference, texts), TfIdf("sklearn", ngram_range=ngram_range)
    np.testing.assert_allclose(tfidf.fit_transform(map(str.split, texts)).toarray(), expected)
    np.testing.assert_allclose(tfidf.transform(new).toarray(), reference.transform(new).toarray())


def test_textbook_form_matches_formula():
    tfidf = TfIdf().fit(Corpus.from_texts(["A b", "a c c", "a"], lowercase=True))
    actual = pickle.loads(pickle.dumps(tfidf)).transform(["C, c a", ""]).toarray()
    np.testing.assert_allclose(actual, [[0, 0, 2 / 4 * np.log(3)], [0, 0, 0]])
    with pytest.raises(RuntimeError, match="fit first"):
        TfIdf().transform(["a"])


def test_one_hot_rows():
    assert one_hot(["b", "new", "b"], ["a", "b"]).toarray().tolist() == [[0, 1], [0, 0], [0, 1]]


@pytest.fixture
def vectors():
    values = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    return KeyedVectors.from_arrays(["a", "b", "ab", "é"], values)


@pytest.mark.filterwarnings("ignore:only .* tokens have a vector")
@given(TEXTS, st.booleans(), st.booleans())
def test_document_vectors_are_means(vectors, texts, before, after):
    options = {"pre_normalize": before, "post_normalize": after}
    expected = [vectors.get_mean_vector(text.lower().split() or ["?"], **options) for text in texts]
    for documents in (texts, map(str.split, texts), split_texts(texts)):
        np.testing.assert_allclose(
            vectors.document_vectors(documents, **options), expected, atol=1e-6
        )


def test_weighted_document_vectors(vectors):
    texts = ["a b b", "a", "unknown"]
    weights = TfidfVectorizer(**WHITESPACE_TOKENS).fit_transform(texts).toarray()[0, :2]
    actual = vectors.document_vectors(texts, "tfidf")
    np.testing.assert_allclose(actual[0], weights @ vectors[["a", "b"]] / weights.sum(), atol=1e-6)
    assert not actual[2].any()
    tfidf = TfIdf().fit(texts[:2])  # "a" has weight 0, and "é" is unfitted.
    actual = vectors.document_vectors(["a b é", "a"], tfidf)
    np.testing.assert_allclose(actual, [vectors[["b", "é"]].mean(axis=0), np.zeros(5)], atol=1e-6)


def test_long_document_mean_is_accurate(vectors):
    np.testing.assert_allclose(
        vectors.document_vectors([["a"] * 2_000_000])[0], vectors["a"], rtol=1e-6
    )


def test_vectorizer_in_grid_search(topic_walks):
    texts = [", ".join(f"W{word}" for word in row) for row in topic_walks[:900]]
    topics = np.median(topic_walks[:900], axis=1) // 20
    pipeline = make_pipeline(
        DocumentVectorizer(vector_size=16, normalize=True), LogisticRegression()
    )
    grid = {
        "documentvectorizer__model": ["skipgram", "glove"],
        "documentvectorizer__weighting": ["mean", "tfidf"],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(texts, topics)
    assert search.cv_results_["mean_test_score"].min() > 0.9
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert best.score(np.array(texts), topics) > 0.9
    assert len(best[0].get_feature_names_out()) == 16


def test_vectorizer_with_pretrained_vectors(vectors, tmp_path):
    vectors.save_word2vec_format(tmp_path / "v")
    for source in (vectors, tmp_path / "v"):
        transformer = clone(DocumentVectorizer(source, stop_words=["b"]))
        assert transformer.vectors is source
        with pytest.raises(NotFittedError):
            transformer.transform(["a"])
        actual = transformer.fit(["anything"]).transform(["A, b a", ""])
        np.testing.assert_array_equal(actual, [vectors["a"], np.zeros(5)])


def test_tfidf_tokenizes_list_or_column_of_strings():
    texts = ["Yes, no", "no"]
    for documents in (texts, np.array(texts)[:, None]):
        assert TfIdf().fit(documents).terms == [",", "Yes", "no"]
    settings = Corpus.from_texts(texts, lowercase=True).text_settings
    assert TfIdf(text_settings=settings).fit(texts).terms == [",", "no", "yes"]


def test_token_with_space_and_equal_bigram_share_one_column():
    matrix, terms = Corpus([["new york", "new", "york"]]).term_matrix((1, 2))
    assert terms == ["new", "new york", "new york new", "york"]
    assert matrix.toarray().tolist() == [[1, 2, 1, 1]]


def test_tfidf_reads_vocabulary_iterator_once():
    assert TfIdf(vocabulary=iter(["b", "a"])).fit(["a b"]).terms == ["b", "a"]


def test_tfidf_edits_survive_save_and_pickle(tmp_path):
    tfidf = TfIdf("sklearn", ngram_range=(1, 2), max_df=2).fit(["a, b", "a c", "a"])
    tfidf.idf[0] = 9
    tfidf.source = {"year": 2017}
    tfidf.save(tmp_path / "tfidf")
    for loaded in (TfIdf.load(tmp_path / "tfidf"), pickle.loads(pickle.dumps(tfidf))):
        assert (loaded.source, loaded.ngram_range) == ({"year": 2017}, (1, 2))
        assert not (loaded.transform(["a, c"]) != tfidf.transform(["a, c"])).nnz
        assert loaded.fit([["x"], ["x"], ["x"], ["y"]]).terms == ["y"]
        assert not loaded.text_settings


def test_tfidf_pickle_keeps_tokenizer_and_save_rejects_it(tmp_path):
    settings = Corpus.from_texts(["a"], tokenize=list).text_settings
    tfidf = TfIdf(text_settings=settings).fit(["ab", "c"])
    loaded = pickle.loads(pickle.dumps(tfidf))
    assert loaded.transform(["ca"]).indices.tolist() == [0, 2]
    assert loaded.fit(["xy"]).terms == ["x", "y"]
    with pytest.raises(TypeError, match="use pickle"):
        tfidf.save(tmp_path / "tfidf")


@pytest.mark.parametrize("columns", ["text", ["text"], [0]])
def test_vectorizer_in_column_transformer(vectors, columns):
    frame = pd.DataFrame({"text": ["A", "b b"], "rating": [1, 2]}, index=[5, 3])
    transformer = ColumnTransformer([("text", DocumentVectorizer(vectors), columns)])
    np.testing.assert_array_equal(transformer.fit_transform(frame), vectors[["a", "b"]])
    np.testing.assert_array_equal(transformer.transform(frame[::-1]), vectors[["b", "a"]])


def test_dict_vocabulary_gives_columns_or_raises():
    columns = {"a": 1, "b": 0}
    assert one_hot(["a"], columns).toarray().tolist() == [[0, 1]]
    assert TfIdf(vocabulary=columns).fit(["a"]).terms == ["b", "a"]
    for call in (
        lambda vocabulary: one_hot(["a"], vocabulary),
        lambda vocabulary: TfIdf(vocabulary=vocabulary),
        lambda vocabulary: Corpus([["a"]]).term_matrix(vocabulary=vocabulary),
    ):
        with pytest.raises(ValueError, match="columns 0 to 1"):
            call({"a": 2, "b": 1})


def test_tfidf_repr_has_term_count():
    assert repr(TfIdf().fit([["a", "b"], ["b", "c"]])) == "<TfIdf of 3 terms, form='textbook'>"
