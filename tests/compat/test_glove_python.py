import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from fastw2v.compat import glove_python

VERSION_1_DIRECTORY = Path(__file__).parent / "version_1"


def test_corpus_counts_upper_triangle(tmp_path):
    corpus = glove_python.Corpus()
    corpus.fit([["a", "b", "a", "c"]], window=2)
    assert corpus.matrix.toarray().tolist() == [[0, 2, 1], [0, 0, 0.5], [0, 0, 0]]
    corpus.save(tmp_path / "c")
    loaded = glove_python.Corpus.load(tmp_path / "c")
    assert (loaded.dictionary, loaded.matrix.format) == ({"a": 0, "b": 1, "c": 2}, "coo")
    restricted = glove_python.Corpus({"c": 0, "a": 1})
    with pytest.raises(KeyError, match="'b'"):
        restricted.fit([["a", "b", "c"]])
    restricted.fit([["a", "b", "c"]], ignore_missing=True)
    assert restricted.matrix.toarray().tolist() == [[0, 0.5], [0, 0]]


def test_model_trains_saves_and_queries(topic_walks, tmp_path):
    corpus = glove_python.Corpus()
    model = glove_python.Glove(12, random_state=1)
    corpus.fit(topic_walks.tolist())
    model.fit(corpus.matrix, epochs=30)
    model.add_dictionary(corpus.dictionary)
    model.save(tmp_path / "m")
    neighbors = glove_python.Glove.load(tmp_path / "m").most_similar(45, number=6)
    assert [word // 20 for word, _ in neighbors] == [2] * 5
    (tmp_path / "v").write_text("a 1 0\nb 1 1\nc -1 0\n")
    neighbors = glove_python.Glove.load_stanford(tmp_path / "v").most_similar("a", 2)
    assert neighbors == [("b", pytest.approx(0.5**0.5))]


def test_both_entries_of_asymmetric_pair_are_trained():
    def train_vectors(lower_count):
        model = glove_python.Glove(2, random_state=1)
        model.fit(sparse.coo_matrix([[0, 9.0], [lower_count, 0]]))
        return model.word_vectors

    np.testing.assert_array_equal(train_vectors(0), train_vectors(9))
    assert not np.array_equal(train_vectors(2), train_vectors(9))


def test_attributes_and_random_state_survive_save_and_pickle(tmp_path):
    model = glove_python.Glove(3, random_state=np.random.RandomState(4))
    model.source = "wiki"
    model.save(tmp_path / "m")
    for loaded in (glove_python.Glove.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (loaded.source, loaded.no_components, loaded.word_vectors) == ("wiki", 3, None)
        assert loaded.random_state.rand() == np.random.RandomState(4).rand()


def test_version_1_file_and_pickle_load():
    unpickled = pickle.loads((VERSION_1_DIRECTORY / "glove.pickle").read_bytes())
    for model in (glove_python.Glove.load(VERSION_1_DIRECTORY / "glove.fw2v"), unpickled):
        assert (model.max_count, model.inverse_dictionary) == (7, {0: "a", 1: "b"})
        assert model.word_vectors.tolist() == [[1, 0], [1, 1]]
