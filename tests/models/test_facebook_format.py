import gzip
import os
import struct
import tracemalloc
from unittest import mock

import numpy as np
import pytest

from fastw2v import (
    FastText,
    KeyedVectors,
    load_facebook_model,
    load_facebook_vectors,
    save_facebook_model,
)
from fastw2v.cli import main

WORDS = ["walk", "walks", "größe", "größer", "北海道", "a", "🙂ok", "cook", "cooks"]
UNSEEN = ["walker", "größte", "北海", "b", "🙂"]
SMALL = {"vector_size": 6, "min_count": 1, "sample": 0, "workers": 1, "bucket": 300}
MODEL_OFFSET = 36
DICTIONARY_OFFSET = 64


@pytest.fixture(scope="module")
def sentences():
    return np.random.default_rng(0).choice(WORDS, (200, 7)).tolist()


@pytest.fixture
def path(sentences, tmp_path):
    save_facebook_model(FastText(sentences, **SMALL), tmp_path / "model.bin")
    return tmp_path / "model.bin"


@pytest.fixture
def text_path(sentences, tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in sentences), "utf-8")
    return path


def compute_reference_vectors(path, words):
    """fastText's own lookup. This build's `get_word_vector` would normalize the result."""
    reference = pytest.importorskip("fasttext").load_model(str(path))
    matrix = reference.get_input_matrix()
    return [matrix[reference.get_subwords(word)[1]].mean(axis=0) for word in words]


@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_reads_fasttexts_files(text_path, tmp_path, loss):
    reference = pytest.importorskip("fasttext").train_unsupervised(
        str(text_path), dim=6, bucket=300, minn=1, t=1, loss=loss, thread=10, verbose=0
    )
    reference.save_model(str(tmp_path / "own.bin"))
    words = [*WORDS, "</s>", *UNSEEN]
    expected = compute_reference_vectors(tmp_path / "own.bin", words)
    wv = load_facebook_vectors(tmp_path / "own.bin")
    np.testing.assert_allclose(wv[words], expected, atol=1e-6)
    assert "vectors" not in vars(wv)
    assert wv.index_to_key == reference.words
    model = load_facebook_model(tmp_path / "own.bin")
    np.testing.assert_allclose(model.wv[words], expected, atol=1e-6)
    assert (model.sg, model.hs, model.min_n) == (1, loss == "hs", 1)


def test_hierarchical_outputs_of_fasttext_fit_the_tree(topic_file, tmp_path):
    reference = pytest.importorskip("fasttext").train_unsupervised(
        str(topic_file), dim=12, maxn=0, t=1, loss="hs", epoch=2, thread=1, verbose=0
    )
    reference.save_model(str(tmp_path / "own.bin"))
    model = load_facebook_model(tmp_path / "own.bin")
    model.train(corpus_file=topic_file, epochs=1, start_alpha=1e-9, end_alpha=0)
    assert model.loss_history[0] < 0.9 * np.log(200)


@pytest.mark.parametrize("settings", [{}, {"sg": 1, "hs": 1, "negative": 0}, {"max_n": 0}])
def test_fasttext_reads_our_files(sentences, tmp_path, settings):
    model = FastText(sentences, **SMALL | settings)
    model.wv["walk"] = np.arange(6)
    save_facebook_model(model, tmp_path / "model.bin")
    words = WORDS + UNSEEN * bool(model.bucket)
    expected = compute_reference_vectors(tmp_path / "model.bin", words)
    np.testing.assert_allclose(model.wv[words], expected, atol=1e-5)
    loaded = load_facebook_model(tmp_path / "model.bin")
    name = "syn1" if model.hs else "syn1neg"
    np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    loaded.build_vocab([["new", "walk"]], update=True)
    assert loaded.train(sentences)[0] > 0


def test_undecodable_words_keep_their_bytes(path, tmp_path):
    data = path.read_bytes().replace("größe\0".encode(), b"gr\xf6\xdfe\0")
    path.write_bytes(data)
    latin = load_facebook_vectors(path, "latin-1")
    np.testing.assert_array_equal(load_facebook_vectors(path)["gr\\xf6\\xdfe"], latin["größe"])
    load_facebook_model(path).save(tmp_path / "native")
    save_facebook_model(FastText.load(tmp_path / "native"), tmp_path / "copy.bin")
    assert (tmp_path / "copy.bin").read_bytes() == data
    with pytest.raises(ValueError, match="were hashed in utf-8"):
        save_facebook_model(load_facebook_model(path), tmp_path / "copy.bin", "latin-1")


def test_commands_open_and_convert_files(path, tmp_path, capsys):
    expected = load_facebook_vectors(path)[WORDS + UNSEEN]
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert main(["convert", f"{path}.gz", "-o", f"{tmp_path}/native.fw2v"]) == 0
    assert main(["convert", f"{tmp_path}/native.fw2v", "-o", f"{tmp_path}/copy.bin"]) == 0
    for wv in (
        KeyedVectors.load(tmp_path / "native.fw2v"),
        load_facebook_vectors(tmp_path / "copy.bin"),
    ):
        np.testing.assert_array_equal(wv[WORDS + UNSEEN], expected)
    for arguments in [str(path)], [f"{tmp_path}/native.fw2v", "--limit", "5"]:
        assert main(["similar", *arguments, "walker"]) == 0
        assert "near walker" in capsys.readouterr().out
    (tmp_path / "words.txt").write_text("walker\nwalk\n")
    flags = ["--words", f"{tmp_path}/words.txt", "-o", f"{tmp_path}/subset.txt"]
    assert main(["convert", str(path), *flags]) == 0
    assert KeyedVectors.load_word2vec_format(flags[-1]).index_to_key == ["walk", "walker"]


def test_conversion_keeps_edits_settings_and_outputs(sentences, tmp_path, capsys):
    model = FastText(sentences, window=2, **SMALL | {"bucket": 50_000})
    model.wv["walk"] = np.ones(6)
    model.wv.save(tmp_path / "edited.fw2v")
    assert main(["convert", f"{tmp_path}/edited.fw2v", "-o", f"{tmp_path}/edited.bin"]) == 0
    np.testing.assert_allclose(load_facebook_vectors(tmp_path / "edited.bin")["walk"], 1, atol=1e-5)
    save_facebook_model(model, tmp_path / "model.bin.gz")
    assert main(["convert", f"{tmp_path}/model.bin.gz", "-o", f"{tmp_path}/copy.bin"]) == 0
    expected = gzip.decompress((tmp_path / "model.bin.gz").read_bytes())
    assert (tmp_path / "copy.bin").read_bytes() == expected
    assert main(["similar", f"{tmp_path}/copy.bin", "qqqq"]) == 1
    assert "none of its n-grams" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["v.bin", "v.fw2v"])
def test_train_command_keeps_subwords(text_path, tmp_path, name):
    flags = "--subwords --bucket 300 --size 6 --workers 1 --alpha 0.025 --sample 0"
    assert main(["train", str(text_path), "-o", f"{tmp_path}/{name}", *flags.split()]) == 0
    load = load_facebook_vectors if name == "v.bin" else KeyedVectors.load
    expected = FastText(corpus_file=text_path, sg=1, **SMALL).wv[UNSEEN]
    np.testing.assert_array_equal(load(tmp_path / name)[UNSEEN], expected)


@pytest.mark.parametrize("mode", ["skipgram", "cbow"])
def test_fasttext_command_has_that_programs_defaults(text_path, tmp_path, mode):
    flags = f"-input {text_path} -output {tmp_path}/m -saveOutput -dim 6 -bucket 300 -thread 1"
    assert main(["fasttext", mode, *flags.split()]) == 0
    defaults = {"alpha": 0.05, "min_alpha": 0, "sample": 1e-4, "ns_exponent": 0.5, "seed": 0}
    expected = FastText(corpus_file=text_path, sg=mode == "skipgram", **SMALL | defaults)
    np.testing.assert_allclose(
        load_facebook_vectors(tmp_path / "m.bin")[UNSEEN], expected.wv[UNSEEN]
    )
    for name, matrix in ("m.vec", expected.wv.vectors), ("m.output", expected.syn1neg):
        np.testing.assert_array_equal(
            KeyedVectors.load_word2vec_format(tmp_path / name).vectors, matrix
        )


def test_fasttext_command_adds_pretrained_words_and_drops_labels(text_path, tmp_path):
    text_path.write_bytes(text_path.read_bytes().replace(b"\n", b" __label__x\n"))
    (tmp_path / "start.vec").write_text("1 2\nextra 0.5 -0.5\n")
    flags = f"-input {text_path} -output {tmp_path}/m -pretrainedVectors {tmp_path}/start.vec"
    assert main(["fasttext", "cbow", *flags.split(), "-dim", "2", "-maxn", "0", "-t", "1"]) == 0
    wv = load_facebook_vectors(tmp_path / "m.bin")
    assert set(wv.index_to_key) == {*WORDS, "extra"}
    assert wv["extra"].tolist() == [0.5, -0.5]


def replace_bytes(data, offset, layout, *values):
    packed = struct.pack(layout, *values)
    return data[:offset] + packed + data[offset + len(packed) :]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: replace_bytes(data, MODEL_OFFSET, "<i", 3), "a supervised model"),
        (lambda data: data[:52] + struct.pack("<2i", 2, 1) + data[52:], "a floret model"),
        (lambda data: replace_bytes(data, DICTIONARY_OFFSET + 20, "<q", 5), "quantized"),
        (lambda data: replace_bytes(data, 4, "<i", 13), "version 13"),
        (lambda data: replace_bytes(data, DICTIONARY_OFFSET, "<2i", 2**30, 2**30), "truncated"),
        (lambda data: replace_bytes(data, 40, "<i", 2**30), "input matrix has shape"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: b"2 3\n" + data, "use load_word2vec_format"),
    ],
)
def test_unsupported_and_corrupt_files_are_named(path, edit, message):
    path.write_bytes(edit(path.read_bytes()))
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        load_facebook_model(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**24


def test_file_without_magic_number_opens(path):
    data = path.read_bytes()
    expected = load_facebook_vectors(path)[UNSEEN]
    output_start = len(data) - 4 * 6 * len(WORDS) - 17
    input_start = output_start - 4 * 6 * (len(WORDS) + 300) - 17
    dictionary = data[DICTIONARY_OFFSET + 28 : input_start]
    matrices = data[input_start + 1 : output_start] + data[output_start + 1 :]
    path.write_bytes(data[8 : DICTIONARY_OFFSET + 20] + dictionary + matrices)
    np.testing.assert_array_equal(load_facebook_vectors(path)[UNSEEN], expected)


@np.errstate(all="ignore")  # A mutation can make a weight NaN or huge.
def test_mutated_files_load_or_raise_value_error(path, tmp_path):
    random = np.random.default_rng(0)
    original = path.read_bytes()
    outcomes = set()
    for _ in range(int(os.environ.get("FASTW2V_FUZZ_RUNS", 1500)) // 3):
        data = bytearray(original)
        for offset in random.integers(280, size=random.integers(1, 4)):
            data[offset] = random.choice([0, 1, 127, 128, 255, random.integers(256)])
        length = random.integers(len(data)) if random.random() < 0.2 else None
        mutated_path = tmp_path / "mutated.bin"
        mutated_path.unlink(missing_ok=True)
        mutated_path.write_bytes(data[:length])
        try:
            wv = load_facebook_vectors(mutated_path)
        except ValueError:
            outcomes.add("rejected")
            continue
        assert wv.vectors.shape == (len(WORDS), 6)
        assert wv[UNSEEN * wv.infers_unseen_words].shape[1] == 6
        outcomes.add("loaded")
    assert outcomes == {"rejected", "loaded"}


def test_train_command_reads_pretrained_ngrams_once(sentences, text_path, tmp_path, monkeypatch):
    source = FastText(sentences, min_n=2, max_n=4, **SMALL)
    save_facebook_model(source, tmp_path / "source.bin")
    spy = mock.Mock(wraps=load_facebook_vectors)
    monkeypatch.setattr("fastw2v.vectors.loading.load_facebook_vectors", spy)
    flags = ["--subwords", "--freeze", "--pretrained", f"{tmp_path}/source.bin"]
    assert main(["train", str(text_path), *flags, "-o", f"{tmp_path}/v.fw2v"]) == 0
    assert spy.call_count == 1
    np.testing.assert_array_equal(KeyedVectors.load(tmp_path / "v.fw2v")[UNSEEN], source.wv[UNSEEN])


@pytest.mark.parametrize("is_composed", [False, True])
def test_first_keys_keep_ngrams_and_attributes(path, is_composed):
    vectors = load_facebook_vectors(path)
    vectors.set_vecattr(vectors.index_to_key[1], "rank", 5)
    if is_composed:
        vectors.unit_normalize_all()
    words = vectors.index_to_key[:2] + UNSEEN
    subset = vectors.select_first_keys(2)
    np.testing.assert_array_equal(subset[words], vectors[words])
    assert subset.expandos["rank"].tolist() == [0, 5]
    assert (len(subset), len(vectors)) == (2, len(WORDS))


def test_compressed_text_is_rejected_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("fastw2v.vectors.subwords.facebook_format._BLOCK_BYTES", 256)
    # Reading this file to its end would raise another error, since it is truncated.
    (tmp_path / "v.vec.gz").write_bytes(gzip.compress(b"9 2\n" + b"word 1 2\n" * 10**6)[:-20])
    with pytest.raises(ValueError, match=r"for a \.vec file"):
        load_facebook_vectors(tmp_path / "v.vec.gz")
