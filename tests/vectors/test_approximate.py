import pickle
import sys

import numpy as np
import pytest

from fastw2v import KeyedVectors
from fastw2v._native.search import filter_shortlists
from fastw2v.vectors.approximate import index as index_module
from fastw2v.vectors.approximate.index import ApproximateIndex

ROW_COUNT = 4000
KEYS = [f"w{i}" for i in range(ROW_COUNT)]


def create_vectors(size=16, dtype=np.float32):
    """Returns 40 clusters of 100 consecutive rows."""
    random = np.random.default_rng(0)
    values = random.normal(size=(40, size)).repeat(100, axis=0)
    values += random.normal(0, 0.6, values.shape)
    return KeyedVectors.from_arrays(KEYS, values.astype(dtype))


@pytest.fixture(autouse=True, scope="module")
def _index_small_tables():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index_module, "_MIN_INDEXED_ROWS", 1000)
        patch.setattr(index_module, "_MULTIPLIED_ROW_COST", 1000)
        yield


@pytest.fixture(scope="module")
def index_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("index") / "index.fw2v"
    ApproximateIndex(create_vectors()).save(path)
    return path


@pytest.fixture
def index(index_path):
    return ApproximateIndex.load(index_path, create_vectors())


def measure_recall(index, queries, **options):
    vectors = index.vectors
    exact = vectors.most_similar_batch(queries, **options)
    found = vectors.most_similar_batch(queries, indexer=index, **options)
    assert list(map(len, found)) == list(map(len, exact))
    return np.mean(
        [len(dict(a).keys() & dict(b)) / len(a) for a, b in zip(exact, found, strict=True)]
    )


@pytest.mark.parametrize(("size", "dtype"), [(16, np.float32), (33, np.float16)])
def test_recall_reaches_target_with_exact_scores(size, dtype):
    vectors = create_vectors(size, dtype)
    vectors.vectors[7] = 0
    index = ApproximateIndex(vectors, recall=0.9)
    assert "probes" in repr(index)
    assert 0.9 <= measure_recall(index, KEYS[8::5]) < 1
    neighbors = vectors.most_similar("w1", indexer=index)
    assert "w1" not in dict(neighbors)
    expected = sorted((vectors.similarity("w1", key) for key, _ in neighbors), reverse=True)
    np.testing.assert_allclose([score for _, score in neighbors], expected, atol=1e-5)


def test_single_queries_match_batch(index):
    vectors = index.vectors
    queries = [*KEYS[:40], ["w1", "w2", ("w3", -1)], vectors["w5"]]
    batch = vectors.most_similar_batch(queries, indexer=index)
    single = [vectors.most_similar(query, indexer=index) for query in queries]
    assert np.mean([len(dict(a).keys() & dict(b)) for a, b in zip(batch, single, strict=True)]) > 9
    assert index.most_similar(vectors["w5"], 1) == [("w5", pytest.approx(1))]
    assert vectors.most_similar("w1", topn=0, indexer=index) == []
    assert len(vectors.most_similar("w1", topn=10**9, indexer=index)) == ROW_COUNT - 1
    assert measure_recall(index, KEYS[::40], topn=150) > 0.9
    with pytest.raises(ValueError, match="not finite"):
        vectors.most_similar(vectors["w5"] * np.nan, indexer=index)


@pytest.mark.parametrize("candidates", [KEYS[::2], KEYS[2000:], KEYS[-300:], KEYS[-3:]], ids=len)
def test_candidates_keep_recall(index, candidates):
    assert measure_recall(index, KEYS[:2000:10], candidates=candidates) > 0.9
    neighbors = index.vectors.most_similar("w1", candidates=candidates, indexer=index)
    assert dict(neighbors).keys() <= set(candidates)


def test_restrict_vocab_applies(index):
    neighbors = index.vectors.most_similar("w3999", restrict_vocab=2000, indexer=index)
    assert len(dict(neighbors).keys() & KEYS[:2000]) == 10


def test_pickled_and_mapped_copies_give_equal_results(index, index_path, tmp_path):
    expected = index.vectors.most_similar("w1", indexer=index)
    index.vectors.save(tmp_path / "vectors")
    mapped_vectors = KeyedVectors.load(tmp_path / "vectors", mmap="r")
    mapped = ApproximateIndex.load(index_path, mapped_vectors, mmap="r")
    assert not mapped._inverted_file.list_data.flags.writeable  # It is not a copy.
    for same in (mapped, pickle.loads(pickle.dumps(index))):
        assert same.vectors.most_similar("w1", indexer=same) == expected


def replace_row(vectors):
    vectors["w77"] = vectors["w1"]


def add_key(vectors):
    vectors["new"] = vectors["w1"]


def reorder_keys(vectors):
    vectors.set_vecattr("w77", "count", 5)
    vectors.sort_by_descending_frequency()


def unlock_and_edit(vectors):
    vectors.vectors.flags.writeable = True
    vectors.vectors[77] *= -1


@pytest.mark.parametrize("edit", [replace_row, add_key, reorder_keys, unlock_and_edit])
def test_edited_vectors_are_rejected(index, index_path, edit):
    edit(index.vectors)
    for _ in range(2):
        with pytest.raises(ValueError, match="index does not match the vectors"):
            index.vectors.most_similar("w1", indexer=index)
    with pytest.raises(ValueError, match="index does not match the vectors"):
        ApproximateIndex.load(index_path, index.vectors)


def test_newer_index_does_not_hide_an_edit(index):
    unlock_and_edit(index.vectors)
    newer = ApproximateIndex(index.vectors, recall=1)
    with pytest.raises(ValueError, match="1 of 4,000 rows differ, such as that of 'w77'"):
        index.most_similar(newer.vectors["w1"])


def test_matrix_is_read_only_while_indexed(index_path):
    vectors = create_vectors()
    earlier_view = vectors.vectors[:]
    index = ApproximateIndex.load(index_path, vectors)
    with pytest.raises(ValueError, match="read-only"):
        vectors.vectors[77] = 0
    other = ApproximateIndex.load(index_path, vectors)
    del other
    assert not vectors.vectors.flags.writeable
    earlier_view += 1
    with pytest.raises(ValueError, match="does not match"):
        vectors.most_similar("w1", indexer=index)
    del index
    assert vectors.vectors.flags.writeable


def test_small_table_is_exact_and_stays_writable(tmp_path):
    vectors = KeyedVectors.from_arrays(KEYS[:50], create_vectors().vectors[:50])
    ApproximateIndex(vectors).save(tmp_path / "index")
    index = ApproximateIndex.load(tmp_path / "index", vectors)
    assert vectors.most_similar("w1", indexer=index) == vectors.most_similar("w1")
    vectors.unit_normalize_all()
    assert measure_recall(index, KEYS[:50]) == 1
    vectors.vectors[3] = 1
    with pytest.raises(ValueError, match="'w3'"):
        vectors.most_similar("w1", indexer=index)


def test_invalid_input_is_rejected(index, index_path, tmp_path, monkeypatch):
    data = bytearray(index_path.read_bytes())
    data[-1000] ^= 1
    (tmp_path / "corrupt").write_bytes(data)
    with pytest.raises(ValueError, match="is corrupt"):
        ApproximateIndex.load(tmp_path / "corrupt", index.vectors)
    with pytest.raises(TypeError, match="must be a KeyedVectors"):
        ApproximateIndex(index.vectors.vectors)
    with pytest.raises(ValueError, match="recall must be at most 1"):
        ApproximateIndex(index.vectors, recall=95)
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(ModuleNotFoundError, match=r"fastw2v\[search\]"):
        ApproximateIndex(index.vectors)


def test_recall_holds_for_analogies_and_after_saving(tmp_path):
    vectors = create_vectors(32)
    ApproximateIndex(vectors).save(tmp_path / "index")
    index = ApproximateIndex.load(tmp_path / "index", vectors)
    triples = np.random.default_rng(5).choice(KEYS, (300, 3)).tolist()
    assert 0.95 <= measure_recall(index, [[a, b, (c, -1)] for a, b, c in triples]) < 1


def test_filter_removes_repeated_and_masked_rows():
    random = np.random.default_rng(0)
    shortlists = random.integers(-1, 60, (50, 33))
    mask = random.integers(0, 2, 55, np.uint8)
    expected = [sorted(set(row) & set(np.flatnonzero(mask))) for row in shortlists]
    short = filter_shortlists(shortlists, mask, 10)
    assert [sorted(row[row >= 0]) for row in shortlists] == expected
    assert short == [query for query, row in enumerate(expected) if len(row) < 10]


def test_intersection_edits_a_copy_of_indexed_matrix(index, tmp_path):
    KeyedVectors.from_arrays(["w77"], np.ones((1, 16))).save_word2vec_format(tmp_path / "v.txt")
    index.vectors.intersect_word2vec_format(tmp_path / "v.txt")
    with pytest.raises(ValueError, match="such as that of 'w77'"):
        index.vectors.most_similar("w1", indexer=index)


def test_normalization_edits_a_copy_of_indexed_matrix(index):
    index.vectors.unit_normalize_all()
    np.testing.assert_allclose(index.vectors.norms, 1, rtol=1e-5)


def test_unpickled_copy_of_indexed_table_is_writable(index):
    assert not index.vectors.vectors.flags.writeable
    assert pickle.loads(pickle.dumps(index.vectors, 5)).vectors.flags.writeable
