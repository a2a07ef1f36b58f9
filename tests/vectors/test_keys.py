"""Integer ids, containers as arguments, and edits that must survive storage."""

import datetime
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import Corpus, KeyedVectors, TextSettings, TfIdf, Word2Vec

WORDS = ["oak", "elm", "fir", "yew"]
VALUES = np.float32([[3, 1, 0], [2, 2, 1], [0, 1, 4], [1, 0, 2]])


def create_vectors(keys=WORDS):
    return KeyedVectors.from_arrays(keys, VALUES.copy())


def export_and_load(vectors, path, **options):
    vectors.save_word2vec_format(path)
    return KeyedVectors.load_word2vec_format(path, **options)


@given(st.lists(st.integers(-3, 8), min_size=4, max_size=4, unique=True), st.booleans())
def test_id_finds_its_own_vector_after_text_export(tmp_path, ids, is_integer):
    original = create_vectors(ids)
    loaded = export_and_load(original, tmp_path / "v", key_type=int if is_integer else str)
    assert loaded.index_to_key == (ids if is_integer else list(map(str, ids)))
    for number in range(-3, 9):
        assert (number in loaded) == (number in ids)
        if number in ids:
            np.testing.assert_array_equal(loaded[number], original[number])
            assert loaded.rank(number, ids[0]) == original.rank(number, ids[0])
        else:
            with pytest.raises(KeyError):
                loaded.similarity(number, ids[0])


def test_integer_is_row_index_only_for_words():
    np.testing.assert_array_equal(create_vectors(["oak", "elm", "fir", "1"])[1], VALUES[1])
    assert 1 not in create_vectors([7, "elm", "fir", "yew"])
    assert 1 not in create_vectors(["</s>", "7", "8", "9"])


def test_assigning_to_id_replaces_its_digit_key():
    vectors = create_vectors(["3", "2", "1", "0"])
    vectors[3] = [9, 9, 9]
    assert (len(vectors), vectors["3"].tolist()) == (4, [9, 9, 9])


def test_key_type_int_rejects_lossy_keys(tmp_path):
    with pytest.raises(ValueError, match="'007' is not a plain integer"):
        export_and_load(create_vectors(["7", "007", "8", "9"]), tmp_path / "v", key_type=int)
    vectors = create_vectors(["</s>", "7", "8", "9"])
    loaded = export_and_load(vectors, tmp_path / "v", key_type=int, words=["</s>", 9])
    assert loaded.index_to_key == ["</s>", 9]


def test_intersect_matches_integers_to_digits(tmp_path):
    create_vectors([5, 6, 7, 8]).save_word2vec_format(tmp_path / "v")
    vectors = KeyedVectors.from_arrays([8, 1], np.zeros((2, 3)))
    vectors.intersect_word2vec_format(tmp_path / "v")
    assert vectors.vectors.tolist() == [VALUES[3].tolist(), [0, 0, 0]]


@pytest.mark.parametrize("keys", [WORDS, [12, 11, 10, 13]], ids=["words", "ids"])
@pytest.mark.parametrize(
    "wrap", [np.array, tuple, iter, pd.Index, lambda keys: pd.Series(keys, [9, 0, 1]), pd.DataFrame]
)
def test_key_containers_match_lists(keys, wrap):
    vectors = create_vectors(keys)
    query = keys[:3]  # As many keys as dimensions.
    for call in [
        vectors.__getitem__,
        vectors.get_mean_vector,
        vectors.most_similar,
        vectors.most_similar_cosmul,
        vectors.most_similar_batch,
        vectors.doesnt_match,
        lambda keys: vectors.most_similar_to_given(vectors.index_to_key[3], keys),
        lambda keys: vectors.distances(vectors.index_to_key[3], keys),
        lambda keys: vectors.n_similarity(keys, vectors.index_to_key),
        lambda keys: vectors.vectors_for_all(keys).index_to_key,
    ]:
        np.testing.assert_equal(call(wrap(query)), call(query))


def test_nested_id_array_is_not_a_vector():
    vectors = create_vectors([12, 11, 10, 13])
    with pytest.raises(TypeError, match="array of keys"):
        vectors.most_similar([np.array([10, 11, 12])])
    assert vectors.similar_by_vector(np.array([0, 1, 4]), 1)[0][0] == 10


@pytest.mark.parametrize(
    "call",
    [
        lambda vectors: vectors.get_mean_vector("oak elm"),
        lambda vectors: vectors.n_similarity(["oak"], "elm"),
        lambda vectors: vectors.doesnt_match("oak elm fir"),
        lambda vectors: vectors.distances("oak", "elm"),
        lambda vectors: vectors.most_similar_to_given("oak", "elm"),
        lambda vectors: vectors.most_similar_batch(["oak"], "e"),
        lambda vectors: vectors.most_similar({"oak": 2.0}),
        lambda vectors: vectors.vectors_for_all("oak"),
        lambda vectors: vectors.from_arrays("abcd", VALUES),
        lambda vectors: vectors.from_arrays(set(WORDS), VALUES),
    ],
)
def test_ambiguous_container_raises_type_error(call):
    with pytest.raises(TypeError):
        call(create_vectors())


def test_from_arrays_converts_containers():
    index = {"yew": 3, "oak": 0, "fir": 2, "elm": 1}
    vectors = KeyedVectors.from_arrays(index, pd.DataFrame(VALUES.astype(int)))
    assert vectors.index_to_key == WORDS
    np.testing.assert_array_equal(vectors.vectors, VALUES, strict=True)
    with pytest.raises(ValueError, match="must be the columns"):
        create_vectors({word: row + 1 for word, row in index.items()})
    with pytest.raises(ValueError, match=r"'oak'.*occur once"):
        create_vectors(["oak", "elm", "oak", "yew"])


EDITS = {
    "attribute": lambda vectors: setattr(vectors, "source", {1: datetime.date(2020, 1, 2)}),
    "locks": lambda vectors: setattr(vectors, "vectors_lockf", np.float32([0, 1, 0.5, 1])),
    "alias": lambda vectors: vectors.key_to_index.update(quercus=0),
    "hide": lambda vectors: vectors.key_to_index.pop("elm", None),
    "tag": lambda vectors: vectors.set_vecattr("fir", "a/tag", ("tree", 1)),
    "count": lambda vectors: vectors.set_vecattr("yew", "count", 5),
    "assign": lambda vectors: vectors.add_vectors("ash", [1, 1, 1], replace=True),
    "event": lambda vectors: vectors.add_lifecycle_event("edited", 0),
}


@given(st.lists(st.sampled_from(sorted(EDITS)), max_size=4))
def test_edits_survive_save_and_pickle(tmp_path, names):
    def get_state(vectors):
        names = [
            "index_to_key",
            "key_to_index",
            "vectors",
            "vectors_lockf",
            "source",
            "lifecycle_events",
        ]
        expandos = {name: column.tolist() for name, column in vectors.expandos.items()}
        return [expandos, *(getattr(vectors, name, None) for name in names)]

    vectors = create_vectors()
    for name in names:
        EDITS[name](vectors)
    vectors.save(tmp_path / "v")
    for loaded in (KeyedVectors.load(tmp_path / "v", "r"), pickle.loads(pickle.dumps(vectors))):
        np.testing.assert_equal(get_state(loaded), get_state(vectors))


def test_unsupported_attribute_raises_unless_ignored_or_pickled(tmp_path):
    model = Word2Vec([WORDS], min_count=1, sample=0, vector_size=3)
    model.wv.ratio = 1j
    for owner in (model, model.wv):
        with pytest.raises(TypeError, match="'ratio' cannot be saved"):
            owner.save(tmp_path / "v")
        owner.save(tmp_path / "v", ignore=["ratio"])
    assert pickle.loads(pickle.dumps(model)).wv.ratio == 1j


def test_copy_on_write_edits_are_saved(tmp_path):
    KeyedVectors.from_arrays(range(5000), np.ones((5000, 500), np.float32)).save(tmp_path / "old")
    vectors = KeyedVectors.load(tmp_path / "old", mmap="c")
    vectors.vectors *= 2
    vectors.vectors.flags.writeable = False
    vectors.save(tmp_path / "new")
    assert (KeyedVectors.load(tmp_path / "new").vectors == 2).all()


def test_overwritten_mapped_file_keeps_old_vectors(tmp_path):
    create_vectors().save(tmp_path / "v")
    KeyedVectors(3).save(tmp_path / "other")
    vectors = KeyedVectors.load(tmp_path / "v", mmap="r")
    shutil.copyfile(tmp_path / "other", tmp_path / "v")
    np.testing.assert_array_equal(vectors[WORDS], VALUES)


def test_sort_moves_locks_and_aliases_with_keys():
    vectors = create_vectors()
    vectors.vectors_lockf = np.float32([0, 1, 1, 1])
    vectors.add_vectors("ash", [1, 1, 1], {"count": [3]})
    vectors.key_to_index["quercus"] = 0
    vectors.sort_by_descending_frequency()
    assert vectors.get_index("quercus") == vectors.get_index("oak") == 1
    assert vectors.vectors_lockf.tolist() == [1, 0, 1, 1, 1]
    with vectors.lock_keys(), pytest.raises(RuntimeError, match="trained"):
        vectors.sort_by_descending_frequency()


def test_removed_gensim_attribute_names_replacement():
    with pytest.raises(AttributeError, match="use index_to_key"):
        _ = create_vectors().index2word


def test_documents_fall_back_to_lower_case_without_text_settings():
    vectors = create_vectors(["oak", "elm", "Elm", "yew"])
    np.testing.assert_array_equal(vectors.document_vectors(["OAK", "Elm"]), VALUES[[0, 2]])
    assert vectors.document_vectors(Corpus.from_texts(["OAK"])).any()
    tfidf = TfIdf().fit([["oak", "yew"], ["oak"], ["elm"]])
    cased, lower = vectors.document_vectors(["Oak Yew", "oak yew"], tfidf)
    np.testing.assert_array_equal(cased, lower)
    assert vectors.embedding_matrix().encode(["Yew"]).tolist() == [[5]]
    vectors.text_settings = TextSettings(tokenize=True)
    with pytest.warns(UserWarning, match="only 1 of the documents' 3 tokens .* 'OAK'"):
        assert not vectors.document_vectors(["OAK OAK", "Elm"])[0].any()
