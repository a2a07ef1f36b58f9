import itertools
import math
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastw2v import Cooccurrence, Corpus, cooccurrence, ppmi, svd_vectors, tfidf
from fastw2v.counts.stanford import RECORD

TEXT = [["ice", "is", "solid", "ice"], ["steam", "is", "gas"], ["ice", "water", "steam"]]


def count_reference(documents, keys, window=15, symmetric=True, weighting="distance"):
    index = {key: i for i, key in enumerate(keys)}
    matrix = np.zeros((len(keys), len(keys)))
    for document in documents:
        known = [index[word] for word in document if word in index]
        for (i, first), (j, second) in itertools.combinations(enumerate(known), 2):
            if j - i <= window or weighting == "document":
                matrix[first, second] += 1 / (j - i) if weighting == "distance" else 1
    return matrix + matrix.T if symmetric else matrix


def assert_identical(first, second):
    assert first.index_to_key == second.index_to_key
    assert first.nnz == second.nnz
    assert (first.to_scipy() != second.to_scipy()).nnz == 0


@pytest.fixture(scope="module")
def zipf():
    return Corpus(np.random.default_rng(0).zipf(1.2, (600, 50)) % 3000)


@given(
    documents=st.lists(st.lists(st.integers(0, 9), max_size=25), max_size=8),
    window=st.integers(1, 30),
    min_count=st.integers(1, 3),
    kind=st.sampled_from(
        [
            (True, "distance"),
            (False, "distance"),
            (True, "flat"),
            (False, "flat"),
            (True, "document"),
        ]
    ),
    memory=st.sampled_from([64, 500, 2**20]),
)
def test_counts_match_reference(monkeypatch, documents, window, min_count, kind, memory):
    monkeypatch.setattr("fastw2v.counts.summing.MIN_MEMORY", 0)
    documents = [*documents, [0, 0, 0]]
    counts = cooccurrence(documents, window, min_count, kind[0], weighting=kind[1], memory=memory)
    frequent = [
        pair for pair in Counter(itertools.chain(*documents)).most_common() if pair[1] >= min_count
    ]
    assert list(zip(counts.index_to_key, counts.word_counts, strict=True)) == frequent
    expected = count_reference(documents, counts.index_to_key, window, *kind)
    np.testing.assert_allclose(counts.to_scipy().toarray(), expected, rtol=1e-6)
    assert counts.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("weighting", ["distance", "document"])
def test_spilled_counts_are_bitwise_equal_and_leave_no_file(zipf, tmp_path, monkeypatch, weighting):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    in_memory = cooccurrence(zipf, min_count=1, weighting=weighting, workers=1)
    spilled = cooccurrence(zipf, min_count=1, weighting=weighting, memory=2**18, workers=3)
    assert in_memory.tiles.band_count > 1
    assert isinstance(spilled.tiles.records.base, mmap.mmap)
    assert not os.listdir(tmp_path)
    assert_identical(in_memory, spilled)
    expected = count_reference(zipf, in_memory.index_to_key, weighting=weighting)
    np.testing.assert_allclose(in_memory.to_scipy().toarray(), expected, rtol=1e-6)


def test_sum_exceeds_float32_integer_range():
    length = 3_000_000
    counts = cooccurrence(np.zeros((1, length), np.int8), window=15)
    assert counts[0, 0] == pytest.approx(
        sum(2 * (length - distance) / distance for distance in range(1, 16)), rel=1e-7
    )
    assert counts[0, 0] > 2**24


def test_vocabulary_and_max_final_vocab_select_words():
    given = cooccurrence(TEXT, vocabulary=["steam", "unseen", "ice"])
    assert given.word_counts.tolist() == [2, 0, 3]
    np.testing.assert_array_equal(given.to_scipy().toarray(), [[0, 0, 1], [0, 0, 0], [1, 0, 2]])
    assert cooccurrence(TEXT, vocabulary={"is": 1, "ice": 0}).index_to_key == ["ice", "is"]
    with pytest.raises(TypeError, match="two words"):
        given["is"]
    with pytest.raises(ValueError, match="corpus is empty"):
        given.add(iter([]))
    assert cooccurrence(TEXT, min_count=1, max_final_vocab=2).index_to_key == ["ice", "is"]


def test_add_equals_counting_concatenated_text(zipf):
    documents = list(zipf)
    counts = cooccurrence(documents[:300], window=3, min_count=2, symmetric=False)
    counts.add(documents[300:])
    expected = count_reference(documents, counts.index_to_key, 3, False)
    np.testing.assert_allclose(counts.to_scipy().toarray(), expected, rtol=1e-6)


def test_sum_of_matrices_has_union_of_words(zipf):
    documents = list(zipf)
    total = cooccurrence(documents[:9], min_count=1) + cooccurrence(documents[9:], min_count=1)
    assert sorted(total.word_counts) == sorted(zipf.counts)
    expected = count_reference(documents, total.index_to_key)
    np.testing.assert_allclose(total.to_scipy().toarray(), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="cannot add"):
        total + cooccurrence(documents, window=2)


def test_probability_ratios():
    counts = cooccurrence(TEXT, window=1, min_count=1)
    solid, water, gas = counts.probability_ratios("ice", "steam", ["solid", "water", "gas"])
    assert solid == ("solid", pytest.approx(1 / 3), 0, math.inf)
    assert water.ratio == pytest.approx((1 / 3) / (1 / 2))
    assert math.isnan(gas.ratio)
    with pytest.raises(KeyError, match="did you mean 'steam'"):
        counts.probability_ratios("ice", "stean", ["gas"])


@pytest.mark.parametrize("memory", [2**17, 2**30])
@pytest.mark.parametrize("shape", [(1, 1), (700, 40), (30, 70_000)])
def test_any_sparse_matrix_round_trips(shape, memory):
    random = np.random.default_rng(0)
    entries = random.integers(4, size=5000), [random.integers(side, size=5000) for side in shape]
    matrix = sparse.coo_array(entries, shape)
    result = Cooccurrence.from_scipy(matrix, memory=memory).to_scipy()
    assert result.shape == shape
    assert result.has_canonical_format
    assert (result != matrix.tocsr()).nnz == 0
    assert result.data.all()


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_invalid_count_error_names_entry(value):
    with pytest.raises(ValueError, match="row 1, column 0: a count must be"):
        Cooccurrence.from_scipy(sparse.csr_array([[1, 0], [value, 2]]))


@pytest.mark.parametrize("memory", [2**18, 2**30])
def test_files_round_trip(zipf, tmp_path, memory):
    words = [[f"w{word}" for word in document] for document in zipf]
    counts = cooccurrence(words, window=4, min_count=1, symmetric=False, memory=memory)
    counts.save(tmp_path / "c.fw2v")
    loaded = Cooccurrence.load(tmp_path / "c.fw2v", memory=memory)
    assert_identical(counts, loaded)
    assert (loaded.window, list(loaded.word_counts)) == (counts.window, list(counts.word_counts))

    paths = tmp_path / "c.bin", tmp_path / "vocab.txt"
    counts.save_stanford(*paths)
    records = np.fromfile(paths[0], RECORD)
    expected = counts.to_scipy().tocoo()
    assert records.tolist() == list(
        zip(expected.row + 1, expected.col + 1, expected.data, strict=True)
    )
    assert paths[1].read_text().startswith(f"w1 {counts.word_counts[0]}\nw2 ")
    np.random.default_rng(0).permutation(records).tofile(paths[0])
    assert_identical(counts, Cooccurrence.load_stanford(*paths, memory=memory))


def test_counts_stored_in_format_version_1_open():
    counts = Cooccurrence.load(Path(__file__).parents[1] / "stored" / "cooccurrence-1.fw2v")
    assert_identical(counts, cooccurrence(TEXT, 2, 1, vocabulary=counts.index_to_key))
    assert counts.shape == (600, 600)
    assert counts.window == (2, True, "distance")


@pytest.mark.parametrize(
    ("records", "byte_count", "message"),
    [
        ([(1, 2, 1.0), (2, 1, 1.0)], 29, "record 2: the file is truncated"),
        ([(1, 2, 1.0), (3, 1, 1.0)], None, r"record 2: the ids \[3, 1\]"),
        ([(0, 1, 1.0)], None, "record 1: the ids"),
        ([(1, 2, -1.0)], None, "record 1: a count must be"),
        ([(1, 2, np.nan)], None, "record 1: a count must be"),
        ([], None, "holds no counts"),
    ],
)
def test_corrupt_stanford_record_is_named(tmp_path, records, byte_count, message):
    (tmp_path / "c.bin").write_bytes(np.array(records, RECORD).tobytes()[:byte_count])
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbfa 3\r\n\r\nb\t2\r\n")
    with pytest.raises(ValueError, match=message):
        Cooccurrence.load_stanford(tmp_path / "c.bin", tmp_path / "vocab.txt")


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_full_disk_error_names_tmpdir_and_leaves_no_file(topic_file, tmp_path):
    import resource

    flags = ["--model", "glove", "--memory", "100K", "-o", tmp_path / "v.txt"]
    process = subprocess.run(
        [sys.executable, "-m", "fastw2v", "train", topic_file, *flags],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)),
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    [line] = process.stderr.splitlines()
    assert "TMPDIR" in line
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 0},
        {"weighting": "harmonic"},
        {"weighting": "document", "symmetric": False},
        {"vocabulary": ["a", "a"]},
        {"vocabulary": []},
        {"memory": 256},
    ],
    ids=str,
)
def test_invalid_argument_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        cooccurrence(TEXT, **settings)


@pytest.mark.parametrize("memory", [2**17, 2**30])
def test_lookups_match_csr_matrix(zipf, memory):
    counts = cooccurrence(zipf, min_count=1, memory=memory)
    matrix = counts.to_scipy().toarray().astype(float)
    keys = counts.index_to_key
    for row, column in np.random.default_rng(0).zipf(1.3, (300, 2)) % len(keys):
        assert counts[keys[row], keys[column]] == matrix[row, column]
    ratios = counts.probability_ratios(keys[0], keys[9], keys[:50])
    np.testing.assert_allclose([r.given_second for r in ratios], matrix[9, :50] / matrix[9].sum())


@pytest.fixture(params=["file", "pickle"])
def reload_counts(request, tmp_path):
    def reload_file(counts):
        counts.save(tmp_path / "counts.fw2v")
        return Cooccurrence.load(tmp_path / "counts.fw2v")

    if request.param == "file":
        return reload_file
    return lambda counts: pickle.loads(pickle.dumps(counts))


def test_edits_and_user_attributes_survive_saving(reload_counts):
    counts = cooccurrence(TEXT, min_count=1)
    counts.index_to_key[0] = "frost"
    counts.word_counts[1] = 99
    counts.language = "en"
    loaded = reload_counts(counts)
    assert_identical(counts, loaded)
    assert (loaded.word_counts[1], loaded.language, "frost" in loaded) == (99, "en", True)


def test_empty_matrix_survives_saving(reload_counts):
    loaded = reload_counts(Cooccurrence.from_scipy(sparse.csr_array((700, 3))))
    assert (loaded.shape, loaded.nnz, loaded.word_counts) == ((700, 3), 0, None)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda counts: counts.key_to_index.update(frost=0), "key_to_index"),
        (lambda counts: counts.index_to_key.pop(), "index_to_key"),
        (lambda counts: counts.index_to_key.__setitem__(1, "ice"), "twice"),
        (lambda counts: setattr(counts, "word_counts", np.ones(2, int)), "word_counts"),
    ],
)
def test_inconsistent_edit_raises_on_save(reload_counts, edit, message):
    counts = cooccurrence(TEXT, min_count=1)
    edit(counts)
    with pytest.raises(ValueError, match=message):
        reload_counts(counts)


def test_loaded_counts_are_independent_of_file(zipf, tmp_path):
    path = tmp_path / "counts.fw2v"
    counts = cooccurrence(zipf)
    counts.weights = np.arange(5)
    counts.save(path)
    loaded = Cooccurrence.load(path, memory=2**16)
    path.write_bytes(b"")
    assert_identical(counts, loaded)
    assert loaded.word_counts.tolist() == counts.word_counts.tolist()
    assert loaded.weights.tolist() == [0, 1, 2, 3, 4]


def test_data_frame_is_matched_by_label():
    frame = pd.DataFrame([[1, 2], [3, 4]], index=[1, 0], columns=[0, 1])
    counts = Cooccurrence.from_scipy(frame)
    assert [counts[row, column] for row in (1, 0) for column in (0, 1)] == [1, 2, 3, 4]


def test_dict_of_keys_gives_rows():
    counts = Cooccurrence.from_scipy(np.array([[1, 2], [3, 4]]), {"b": 1, "a": 0})
    assert counts["a", "b"] == 2


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("ab", TypeError),
        (pd.DataFrame({"a": ["x", "y"], "b": [1, 2]}), TypeError),
        ({"a": 2, "b": 1}, ValueError),
        ({"a": 5, "b": 0}, ValueError),
    ],
)
def test_ambiguous_word_container_raises(words, error):
    with pytest.raises(error, match="keys"):
        Cooccurrence.from_scipy(np.ones((2, 2)), words)
    with pytest.raises(error, match="vocabulary"):
        cooccurrence(TEXT, vocabulary=words)


def test_reweighting_follows_its_formulas():
    dense = np.random.default_rng(0).poisson(0.7, (30, 20)).astype(float)
    counts = Cooccurrence.from_scipy(dense)
    fractions = dense / dense.sum(axis=1, keepdims=True)
    context = dense.sum(axis=0) ** 0.6 / (dense.sum(axis=0) ** 0.6).sum()
    expected = np.log(np.maximum(1, fractions / context / 1.5))
    np.testing.assert_allclose(ppmi(counts, 0.6, 1.5).toarray(), expected, atol=1e-6)
    expected = fractions * np.log(30 / np.count_nonzero(dense, axis=0))
    np.testing.assert_allclose(tfidf(counts).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("reweight", [ppmi, tfidf])
@pytest.mark.parametrize("dense_entries", [0, 10_000])
def test_svd_vectors_match_a_dense_svd(zipf, monkeypatch, reweight, dense_entries):
    monkeypatch.setattr("fastw2v.models.svd._MAX_DENSE_ENTRIES", dense_entries)
    counts = cooccurrence(zipf, window=2, max_final_vocab=60)
    actual = svd_vectors(counts, 5, reweight=reweight.__name__, power=1).vectors
    left, values, _ = np.linalg.svd(reweight(counts).toarray())
    exact = left[:, :5] * values[:5]
    np.testing.assert_allclose(actual @ actual.T, exact @ exact.T, atol=1e-3 * values[0] ** 2)
