"""gensim's helper functions: on known values, and against gensim where it is installed."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import KeyedVectors, Phrases
from fastw2v.text.filters import porter, preprocessing, tokens
from fastw2v.text.phrases.scorers import npmi_scorer, original_scorer
from fastw2v.vectors import matutils
from fastw2v.vectors.glove2word2vec import glove2word2vec

TEXTS = st.lists(
    st.sampled_from([*"<>_ \t\n-İé42", "The", "using"]) | st.text(max_size=3), max_size=12
).map("".join)
SUFFIXES = "s ies ed eed ing y e ll at bl ational bli logi ative ion sion ement ful iz"
WORDS = st.lists(st.sampled_from([*"abcelostwyz", *SUFFIXES.split()]), max_size=6).map("".join)
FILTER_NAMES = """
    remove_stopwords strip_punctuation strip_tags strip_short strip_numeric strip_non_alphanum
    strip_multiple_whitespaces split_alphanum stem_text lower_to_unicode split_on_space
    preprocess_string
"""


def test_tokenizers_on_known_text():
    text = "Él comió 3 piñas, _x a snake_case extraordinarilylong"
    assert tokens.simple_preprocess(text, deacc=True) == ["el", "comio", "pinas", "snake_case"]
    assert list(tokens.tokenize(b"Ab1c")) == ["Ab", "c"]


def test_stemmer_on_porters_examples():
    words = "caresses ponies agreed hopping filing happy relational generalizations controlling as"
    stems = "caress poni agre hop file happi relat gener control as"
    assert preprocessing.stem_text(words) == stems


@given(text=TEXTS)
def test_filters_equal_gensim(text):
    gensim = pytest.importorskip("gensim")
    assert preprocessing.STOPWORDS == gensim.parsing.preprocessing.STOPWORDS
    for name in FILTER_NAMES.split():
        expected = getattr(gensim.parsing.preprocessing, name)(text)
        assert getattr(preprocessing, name)(text) == expected, name
    for deacc in (False, True):
        expected = gensim.utils.simple_preprocess(text, deacc)
        assert tokens.simple_preprocess(text.encode(), deacc) == expected


@given(words=st.lists(WORDS, min_size=30, max_size=30))
def test_stemmer_equals_gensim(words):
    stemmer = pytest.importorskip("gensim.parsing.porter").PorterStemmer()
    assert list(map(porter.stem_word, words)) == list(map(stemmer.stem, words))


def test_unitvec_keeps_each_representation():
    assert matutils.unitvec(np.float32([3, 4])).dtype == np.float32
    np.testing.assert_allclose(matutils.unitvec(np.array([3, 4])), [0.6, 0.8])
    assert matutils.unitvec([(1, 3), (5, 1)], "l1", True) == ([(1, 0.75), (5, 0.25)], 4)
    assert matutils.unitvec(scipy.sparse.csr_matrix([[0, 2]])).toarray().tolist() == [[0, 1]]
    assert matutils.unitvec(np.zeros(2), return_norm=True)[1] == 1
    assert matutils.unitvec([]) == []
    with pytest.raises(ValueError, match="pairs"):
        matutils.unitvec([1.0, 2.0])


def test_array_helpers():
    assert matutils.argsort(np.uint8([0, 9, 4]), 2, reverse=True).tolist() == [1, 2]
    assert matutils.argsort([0.5, 0.1]).tolist() == [1, 0]
    assert matutils.cossim([(0, 3), (1, 4)], [(1, 2)]) == 0.8
    assert matutils.full2sparse(matutils.sparse2full([(2, 0.5)], 4)) == [(2, 0.5)]
    assert matutils.corpus2dense([[(1, 2)], []], 2).tolist() == [[0, 0], [2, 0]]
    assert matutils.zeros_aligned((2, 3), np.float32).ctypes.data % 128 == 0


@pytest.mark.parametrize(("name", "scorer"), [("default", original_scorer), ("npmi", npmi_scorer)])
def test_scorers_equal_built_in_scoring(name, scorer):
    sentences = [["a", "b", "c"], ["c", "a", "b", "d"]] * 9
    expected = Phrases(sentences, threshold=0.01, scoring=name).export_phrases()
    actual = Phrases(sentences, threshold=0.01, scoring=scorer).export_phrases()
    assert expected
    assert actual == pytest.approx(expected)


def test_glove2word2vec_adds_header(tmp_path):
    (tmp_path / "glove.txt").write_text("a 1 2 3\nb 4 5 6\n")
    assert glove2word2vec(tmp_path / "glove.txt", tmp_path / "out.txt") == (2, 3)
    assert (tmp_path / "out.txt").read_text().startswith("2 3\n")
    assert KeyedVectors.load_word2vec_format(tmp_path / "out.txt")["b"].tolist() == [4, 5, 6]
