import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import KeyedVectors
from fastw2v.vectors import search

KEYS = [f"w{i}" for i in range(300)]
VALUES = np.random.default_rng(0).normal(size=(300, 21)).astype(np.float32)
VECTOR = VALUES[5] + VALUES[6]


@pytest.fixture
def vectors():
    return KeyedVectors.from_arrays(KEYS, VALUES.copy())


def assert_close(actual, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")
@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("__getitem__", ["w3"]),
        ("__getitem__", [3]),
        ("__getitem__", [["w3", 7]]),
        ("__contains__", [299]),
        ("has_index_for", [300]),
        ("get_index", ["absent", -1]),
        ("get_vector", ["w3", True]),
        ("get_normed_vectors", []),
        ("get_mean_vector", [["w1", "absent", "w2"]]),
        ("get_mean_vector", [["w1", VECTOR], [2, -1], False, True]),
        ("get_mean_vector", [["absent"]]),
        ("most_similar", ["w1"]),
        ("most_similar", [VECTOR]),
        ("most_similar", [["w1", "w2"], ["w3"], 400]),
        ("most_similar", [[("w1", 0.3), VECTOR], [("w3", -2)], 3]),
        ("most_similar", [None, "w3", None]),
        ("most_similar", ["w1", None, 0]),
        ("most_similar", ["w15", None, 5, 10, 40]),
        ("most_similar", ["w100", None, 5, 0, None, 50]),
        ("most_similar_cosmul", [["w1", "w2"], ["w3"]]),
        ("most_similar_cosmul", ["w1", None, None]),
        ("similar_by_word", ["w1", 3]),
        ("similar_by_key", ["w1", 3, 20]),
        ("similar_by_vector", [VECTOR]),
        ("most_similar_to_given", ["w1", KEYS[5:20]]),
        ("similarity", ["w1", "w2"]),
        ("distance", ["w1", "w2"]),
        ("distances", ["w1"]),
        ("distances", [VECTOR, ["w4", "w2"]]),
        ("cosine_similarities", [VECTOR, VALUES[:9]]),
        ("n_similarity", [["w1", "w2", "absent"], ["w3"]]),
        ("relative_cosine_similarity", ["w1", "w2"]),
        ("closer_than", ["w1", "w2"]),
        ("rank", ["w1", "w2"]),
        ("rank_by_centrality", [KEYS[:6]]),
        ("rank_by_centrality", [KEYS[:6], False]),
        ("doesnt_match", [[*KEYS[:6], "absent"]]),
        ("wmdistance", [["w1", "w2", "w1", "absent"], ["w2", "w3", "w4"]]),
        ("wmdistance", [["w1", "w2"], ["w3"], False]),
        ("wmdistance", [["w1"], ["absent"]]),
    ],
)
def test_results_match_gensim(gensim_models, vectors, method, arguments):
    reference = gensim_models.KeyedVectors(21)
    reference.add_vectors(KEYS, VALUES)
    assert_close(getattr(vectors, method)(*arguments), getattr(reference, method)(*arguments))


@given(
    row_count=st.integers(1, 300),
    size=st.sampled_from([1, 3, 4, 8, 15, 16, 17, 100]),
    query_count=st.integers(1, 9),
    count=st.integers(1, 40),
    layout=st.sampled_from([np.ascontiguousarray, np.asfortranarray, np.float16, np.flipud]),
)
def test_search_matches_numpy(isa, monkeypatch, row_count, size, query_count, count, layout):
    for name, value in [
        ("_BLOCK_ROWS", 130),
        ("_BLOCK_QUERIES", 4),
        ("_MIN_VALUES_PER_THREAD", 900),
    ]:
        monkeypatch.setattr(search, name, value)
    random = np.random.default_rng(row_count)
    rows = layout(random.normal(size=(row_count, size)).astype(np.float32))
    queries = random.normal(size=(query_count, size)).astype(np.float32)
    first, second = (x / np.linalg.norm(x.astype(float), axis=1)[:, None] for x in (queries, rows))
    exact = first @ second.T
    indices, scores = search.find_nearest(rows, queries, count)
    np.testing.assert_allclose(scores, -np.sort(-exact)[:, :count], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(exact, indices, 1), scores, atol=1e-5)
    assert all(len(set(row)) == len(row) for row in indices)


def test_batch_matches_single_queries(vectors):
    assert_close(
        vectors.most_similar_batch(KEYS, topn=3), [vectors.most_similar(k, topn=3) for k in KEYS]
    )
    queries = [(["w1", "w2"], "w3"), (VECTOR, None), ([("w200", 2)], [])]
    batch = vectors.most_similar_batch(*zip(*queries, strict=True), restrict_vocab=99)
    assert_close(batch, [vectors.most_similar(*query, restrict_vocab=99) for query in queries])
    assert vectors.most_similar_batch([]) == []


def test_euclidean_analogy_uses_raw_vectors(vectors):
    vectors["far"] = 3 * (VALUES[1] + VALUES[2] - VALUES[3])
    vectors["near"] = VALUES[1] + VALUES[2] - VALUES[3] + 0.1
    assert_close(vectors.most_similar_euclidean(["w1", "w2"], ["w3"], 1), [("near", 0.1 * 21**0.5)])


def test_queries_see_edits_in_place(vectors):
    vectors.most_similar("w1")
    vectors.vectors[9] = 50 * vectors.vectors[1]
    vectors.vectors[10] = 0
    assert_close(vectors.most_similar("w1", topn=1), [("w9", 1)])
    assert_close(vectors.most_similar_batch(["w1", "w9"], topn=1), [[("w9", 1)], [("w1", 1)]])
    assert vectors.norms[9] == pytest.approx(50 * vectors.norms[1])
    assert vectors.similarity("w1", "w10") == vectors.most_similar("w1", topn=None)[10] == 0


def test_key_error_suggests_spellings():
    vectors = KeyedVectors.from_arrays(["Paris", "parks", "london"], VALUES[:3])
    with pytest.raises(KeyError, match="'paris' not present; did you mean 'Paris', 'parks'"):
        vectors.most_similar("paris")
    with pytest.raises(KeyError, match=r"'xyz' not present$"):
        vectors["xyz"]


def test_missing_integer_key_is_not_row_index():
    vectors = KeyedVectors.from_arrays([5, 0, 9], VALUES[:3])
    np.testing.assert_array_equal(vectors[np.int32(0)], VALUES[1])
    assert 1 not in vectors


def test_add_vectors_appends_and_replaces():
    vectors = KeyedVectors(2, count=2)
    assert vectors.add_vector("a", [1, 0]) == 0
    assert vectors.most_similar("a") == []
    vectors.add_vectors(["a", "b", "c", "b"], [[9, 9], [0, 1], [1, 1], [8, 8]], {"n": [1, 2, 3, 4]})
    vectors[["c", "d"]] = [[2, 2], [3, 3]]
    vectors.set_vecattr("d", "n", 0.5)
    for same in (vectors, copy.deepcopy(vectors), pickle.loads(pickle.dumps(vectors))):
        assert same.key_to_index == {"a": 0, "b": 1, "c": 2, "d": 3}
        assert same.vectors.tolist() == [[1, 0], [8, 8], [2, 2], [3, 3]]
        assert same.expandos["n"].tolist() == [0, 4, 3, 0.5]
    with pytest.raises(ValueError, match="shape"):
        vectors.add_vectors(["e"], [[1, 2, 3]])
    assert len(vectors) == 4


def test_add_vector_after_trimming(vectors):
    vectors.index_to_key, vectors.vectors, vectors.key_to_index = (
        ["w0"],
        vectors.vectors[:1],
        {"w0": 0},
    )
    assert vectors.add_vector("new", VECTOR) == 1
    assert_close(vectors.most_similar(VECTOR, topn=1), [("new", 1)])
    with pytest.raises(ValueError, match="not finite"):
        vectors.most_similar(VECTOR * np.nan)


def test_repeated_add_vector_reallocates_geometrically():
    vectors, buffers = KeyedVectors(1), []
    for number in range(3000):
        vectors[f"w{number}"] = [number]
        buffers.append(vectors.vectors)
    assert len({buffer.ctypes.data for buffer in buffers}) < 60
    assert vectors.vectors[:, 0].tolist() == list(range(3000))


def test_reordering_and_subsets_keep_attributes(vectors):
    vectors.set_vecattr("w7", "count", 2)
    vectors.set_vecattr("w9", "count", 3)
    vectors.sort_by_descending_frequency()
    assert vectors.index_to_key[:3] == ["w9", "w7", "w0"]
    subset = vectors.vectors_for_all(["w7", "absent", "w1", "w7"], copy_vecattrs=True)
    np.testing.assert_array_equal(subset.vectors, VALUES[[7, 1]])
    assert subset.expandos["count"].tolist() == [2, 0]
    subset.index_to_key.append("new")
    subset.resize_vectors()
    subset.unit_normalize_all()
    assert_close(subset.norms, [1, 1, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_candidates_restrict_single_and_batch_queries(isa, dtype):
    vectors = KeyedVectors.from_arrays(KEYS, VALUES.astype(dtype))
    stock = KEYS[::7]
    mask = np.isin(KEYS, stock)
    expected = [
        [pair for pair in vectors.most_similar(key, topn=300) if pair[0] in stock][:5]
        for key in KEYS[:9]
    ]
    for candidates in (stock, {*stock, "absent"}, stock * 2, np.array(stock), mask, mask.tolist()):
        options = {"topn": 5, "candidates": candidates}
        assert_close(vectors.most_similar_batch(KEYS[:9], **options), expected)
        assert_close([vectors.most_similar(key, **options) for key in KEYS[:9]], expected)
    neighbors = vectors.most_similar("w7", restrict_vocab=20, candidates=stock)
    assert {key for key, _ in neighbors} == {"w0", "w14"}
    assert vectors.most_similar("w1", candidates=[]) == []
    assert vectors.most_similar_batch(["w1", "w2"], candidates=[]) == [[], []]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"candidates": "w2"}, TypeError, "not a string"),
        ({"candidates": ["W2"]}, KeyError, "none of the 1 candidates"),
        ({"candidates": np.ones(7, bool)}, ValueError, "7 booleans; expected 300"),
        ({"candidates": ["w2"], "topn": None}, ValueError, "topn must be an integer"),
        ({"candidates": ["w2"], "indexer": object()}, TypeError, "must be an ApproximateIndex"),
    ],
)
def test_invalid_candidates_are_rejected(vectors, options, error, message):
    with pytest.raises(error, match=message):
        vectors.most_similar("w1", **options)


def test_batch_skips_unknown_keys_with_one_warning(vectors):
    queries = ["x", "w1", ["w2", "y"], "x"]
    with pytest.warns(UserWarning, match="skipped 3 of 4 queries.*: 'x', 'y'$") as warnings:
        results = vectors.most_similar_batch(queries, missing="skip")
    assert len(warnings) == 1
    assert results == [None, vectors.most_similar("w1"), None, None]
    with pytest.raises(KeyError, match="'x' not present"):
        vectors.most_similar_batch(["w1", "x"])


def test_key_without_row_is_resolved_with_get_vector():
    class ComposingVectors(KeyedVectors):
        def __contains__(self, key):
            return True

        def get_vector(self, key, norm=False):
            return super().get_vector(key.rstrip("!"), norm)

    vectors = ComposingVectors.from_arrays(KEYS, VALUES)
    for method in (vectors.most_similar, vectors.most_similar_cosmul):
        assert_close(method("w1!", topn=1), [("w1", 1)])
    batch = vectors.most_similar_batch(["w1!", "w2!"], topn=1, missing="skip")
    assert_close(batch, [[("w1", 1)], [("w2", 1)]])
    assert vectors.most_similar(["w1!", "w2"], topn=1)[0][0] == "w1"
    assert "w1" in vectors.closer_than("w1!", "w2!")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_cosmul_matches_formula(isa, dtype):
    vectors = KeyedVectors.from_arrays(KEYS, VALUES.astype(dtype))
    units = search.normalize_rows(vectors.vectors)
    factors = (1 + units @ units[:3].T) / 2
    scores = vectors.most_similar_cosmul([("w0", 2), "w1"], ["w2"], topn=None)
    assert_close(scores, factors[:, 0] ** 2 * factors[:, 1] / (factors[:, 2] + 1e-6))


def test_float_ids_are_integer_keys():
    vectors = KeyedVectors.from_arrays(list(range(10, 310)), VALUES)
    expected = vectors.most_similar_batch([11, 12], candidates=[20, 21])
    actual = vectors.most_similar_batch(np.array([11.0, 12.0]), candidates=[20.0, 21.0, 999.0])
    assert_close(actual, expected)


def test_indexer_without_search_method_is_rejected(vectors):
    with pytest.raises(TypeError, match="indexer must be an ApproximateIndex, got bool"):
        vectors.most_similar("w1", indexer=True)


def test_key_and_its_unit_vector_give_equal_scores():
    vectors = KeyedVectors.from_arrays(range(40), np.random.default_rng(0).normal(size=(40, 12)))
    for key in vectors.index_to_key:
        unit = vectors.get_vector(key, norm=True)
        assert vectors.most_similar(key) == vectors.most_similar([unit], topn=11)[1:]
