import numpy as np
import pytest

from fastw2v import KeyedVectors


@pytest.fixture(scope="module")
def vectors():
    values = np.random.default_rng(0).standard_normal((70_000, 100), np.float32)
    return KeyedVectors.from_arrays([f"w{i}" for i in range(len(values))], values)


@pytest.mark.parametrize("binary", [False, True])
def test_saving(benchmark, vectors, tmp_path, binary):
    benchmark(vectors.save_word2vec_format, tmp_path / "v", binary=binary)
    assert (tmp_path / "v").stat().st_size > vectors.vectors.nbytes


@pytest.mark.parametrize("binary", [False, True])
def test_loading(benchmark, vectors, tmp_path, binary):
    vectors.save_word2vec_format(tmp_path / "v", binary=binary)
    assert len(benchmark(KeyedVectors.load_word2vec_format, tmp_path / "v")) == len(vectors)


def test_one_query(benchmark, vectors):
    assert len(benchmark(vectors.most_similar, "w0")) == 10


def test_batch_query(benchmark, vectors):
    assert len(benchmark(vectors.most_similar_batch, vectors.index_to_key[:1000])) == 1000
