import mmap
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from fastw2v import Cooccurrence, KeyedVectors

STORED = Path(__file__).parents[1] / "stored" / "vectors-1.fw2v"


@pytest.mark.parametrize("mode", [None, "r", "c"])
def test_vectors_stored_in_format_version_1_open(mode):
    vectors = KeyedVectors.load(STORED, mmap=mode)
    assert vectors.index_to_key == ["cat", "new york", "žluť", 7]
    np.testing.assert_array_equal(vectors.vectors, np.arange(12).reshape(4, 3) / 8)
    assert vectors.expandos["count"].tolist() == [9, 7, 5, 3]
    assert vectors.get_vecattr("cat", "tag") == "noun"
    assert vectors.most_similar(7)[0][0] == "žluť"
    assert isinstance(vectors.vectors.base, mmap.mmap) == bool(mode)
    assert vectors.vectors.flags.writeable == (mode != "r")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("key_count", [0, 5])
def test_any_keys_and_type_round_trip(tmp_path, dtype, key_count):
    keys = ["", "a\n\0\ud800", "1", 1, np.int64(2**62)][:key_count]
    values = np.arange(6 * key_count, dtype=dtype).reshape(key_count, 6)[:, ::2]
    KeyedVectors.from_arrays(keys, values, {"odd": np.arange(key_count) % 2 == 1}).save(
        tmp_path / "v"
    )
    for mode in (None, "r"):
        loaded = KeyedVectors.load(tmp_path / "v", mmap=mode)
        assert loaded.index_to_key == keys
        np.testing.assert_array_equal(loaded.vectors, values, strict=True)
        assert loaded.expandos["odd"].tolist() == [False, True, False, True, False][:key_count]
    np.testing.assert_array_equal(load_file(tmp_path / "v")["vectors"], values)


def test_save_over_mapped_file_keeps_mapping_valid(tmp_path):
    path = tmp_path / "v.fw2v"
    KeyedVectors.from_arrays(range(5000), np.ones((5000, 8), np.float32)).save(path)
    mapped = KeyedVectors.load(path, mmap="r")
    mapped.vectors_for_all([0]).save(path)
    assert mapped.vectors.sum() == 40_000
    mapped["new"] = np.zeros(8)
    mapped.save(path)
    assert len(KeyedVectors.load(path)) == 5001


def test_failed_save_keeps_old_file(tmp_path):
    vectors = KeyedVectors.load(STORED)
    vectors.save(tmp_path / "v")
    expected = (tmp_path / "v").read_bytes()
    vectors.set_vecattr("cat", "tag", object())
    with pytest.raises(TypeError, match="cannot be saved"):
        vectors.save(tmp_path / "v")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [expected]


def test_every_truncation_and_bit_flip_is_detected(tmp_path):
    data = STORED.read_bytes()
    path = tmp_path / "v"
    for offset in range(len(data)):
        for corrupt in (
            data[:offset],
            data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :],
        ):
            path.write_bytes(corrupt)
            with pytest.raises(ValueError, match=r"corrupt|not a fastw2v file|holds"):
                KeyedVectors.load(path)


def test_errors_identify_other_formats(tmp_path):
    path = tmp_path / "v"
    for data, message in [
        (STORED.read_bytes().replace(b'"version":"1"', b'"version":"9"'), "upgrade fastw2v"),
        (pickle.dumps({}), "load it with gensim"),
        (b"1 1\na 1\n", "use load_word2vec_format"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            KeyedVectors.load(path)
    with pytest.raises(ValueError, match="holds KeyedVectors, not Cooccurrence"):
        Cooccurrence.load(STORED)
    with pytest.raises(ValueError, match=r"use KeyedVectors\.load"):
        KeyedVectors.load_word2vec_format(STORED)


def test_checksum_covers_written_bytes_if_array_changes_during_save(tmp_path, monkeypatch):
    vectors = KeyedVectors.from_arrays(["a"], np.zeros((1, 4), np.float32))
    compute_crc = zlib.crc32

    def edit_and_compute_crc(*arguments):
        vectors.vectors += 1
        return compute_crc(*arguments)

    monkeypatch.setattr(zlib, "crc32", edit_and_compute_crc)
    vectors.save(tmp_path / "v.fw2v")
    assert KeyedVectors.load(tmp_path / "v.fw2v").index_to_key == ["a"]
