"""Loads files that gensim 3.8 and 4.4 wrote, and rejects invalid ones. None of it needs gensim."""

import collections
import contextlib
import datetime
import gzip
import io
import itertools
import json
import pickle
import random
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from fastw2v import (
    Doc2Vec,
    FastText,
    FastTextKeyedVectors,
    FrozenPhrases,
    KeyedVectors,
    Phrases,
    TaggedDocument,
    Word2Vec,
)
from fastw2v.cli import main
from fastw2v.compat import allow_globals, save_gensim_file
from fastw2v.compat.pickles import side_files, unpickler
from fastw2v.compat.pickles.reader import EXTRACTED_COUNTS, read_record
from fastw2v.compat.pickles.records import create_record
from fastw2v.compat.pickles.writer import write_record

FILES = Path(__file__).parent / "gensim_files"
CALLS = []


def record_call(*arguments):
    CALLS.append(arguments)


class Call:
    """Pickles as a call of `function`, followed by an optional state."""

    def __init__(self, function, *arguments, state=None):
        self.reduced = function, arguments, state

    def __reduce__(self):
        return self.reduced


@pytest.fixture(params=["3", "4"])
def directory(request):
    return FILES / request.param


@pytest.fixture
def expected(directory):
    return json.loads((directory / "expected.json").read_text())


@pytest.fixture
def vectors():
    return KeyedVectors.from_arrays(["a", "b"], np.eye(2, dtype=np.float32), {"count": [2, 1]})


@pytest.fixture
def side_file(vectors, tmp_path):
    save_gensim_file(vectors, tmp_path / "v", separately=["vectors"])
    return tmp_path / "v.vectors.npy"


def test_vectors_load(directory, expected):
    vectors = KeyedVectors.load(directory / "vectors")
    assert vectors["café"].tolist() == expected["vector"]
    assert vectors.get_vecattr("café", "count") == expected["count"]
    assert type(vectors.vectors) is np.ndarray
    vectors["new key"] = np.ones(4)
    vectors.check_consistency()


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_word2vec_loads_with_its_tree_and_trains(directory, expected, mmap, tmp_path):
    model = Word2Vec.load(directory / "word2vec", mmap=mmap)
    assert (
        isinstance(model.wv.vectors, np.memmap)
        == isinstance(model.syn1neg, np.memmap)
        == bool(mmap)
    )
    assert model.wv.vectors.flags.writeable == (mmap != "r")
    assert (model.window, model.hs, model.epochs, model.corpus_count) == (2, 1, 5, 200)
    assert model.wv["café"].tolist() == expected["vector"]
    scores = model.score(expected["sentences"][:5])
    np.testing.assert_allclose(scores, expected["scores"], rtol=0.025)  # gensim's table is 2% off.
    model.train(expected["sentences"] * 10)
    model.save(tmp_path / "native")
    assert Word2Vec.load(tmp_path / "native").wv["café"].tolist() != expected["vector"]


def test_fasttext_composes_as_in_gensim_and_trains(directory, expected, tmp_path):
    model = FastText.load(directory / "fasttext")
    assert (model.min_n, model.max_n, model.bucket) == (2, 4, 30)
    save_gensim_file(model, tmp_path / "m", sep_limit=0)
    mapped = Word2Vec.load(tmp_path / "m", mmap="r")
    assert isinstance(mapped.wv.vectors_ngrams, np.memmap)
    assert isinstance(mapped.wv.vectors_vocab, np.memmap)
    for vectors in (model.wv, mapped.wv, KeyedVectors.load(directory / "subwords")):
        assert type(vectors) is FastTextKeyedVectors
        np.testing.assert_allclose(vectors[["café", "cafés"]], expected["subwords"], atol=1e-6)
    for candidate in (model, mapped):
        candidate.workers = 1
        candidate.train(expected["sentences"] * 10)
    np.testing.assert_array_equal(model.wv["cafés"], mapped.wv["cafés"])
    assert not np.allclose(model.wv["cafés"], expected["subwords"][1])


def test_fasttext_with_old_hash_is_rejected(tmp_path):
    data = (FILES / "3" / "subwords").read_bytes()
    (tmp_path / "v").write_bytes(data.replace(b"compatible_hash", b"some_other_name"))
    with pytest.raises(ValueError, match=r"as gensim did before 3\.7"):
        FastTextKeyedVectors.load(tmp_path / "v")


@pytest.mark.parametrize("name", ["doc2vec", "doc2vec-concat"])
def test_doc2vec_keeps_tags_and_trains(directory, expected, name):
    model = Doc2Vec.load(directory / name)
    assert model.dv.key_to_index == {0: 0, 1: 1, 2: 2, "tag0": 3, "tag1": 4}
    assert (model.dv[[2, "tag1"]].tolist() == expected["tags"]) == (name == "doc2vec")
    assert model.infer_vector(expected["sentences"][0], epochs=50).any()
    model.train([TaggedDocument(words, [0, "new"]) for words in expected["sentences"]])
    assert len(model.dv) == 6


def test_commands_open_gensim_files(directory, tmp_path, capsys):
    for name in ("vectors", "word2vec", "fasttext", "doc2vec"):
        assert not main(["convert", str(directory / name), "-o", str(tmp_path / f"{name}.txt")])
        assert "café" in KeyedVectors.load_word2vec_format(tmp_path / f"{name}.txt")


def test_phrases_join_as_in_gensim(directory, expected):
    first, second = (Phrases.load(directory / name) for name in ("phrases", "phrases-2"))
    for model in (first, FrozenPhrases.load(directory / "frozen")):
        assert list(model[expected["sentences"]]) == expected["phrases"]
    assert list(second[expected["phrases"]]) == expected["phrases-2"]
    assert [first.vocab_size, second.vocab_size] == expected["vocabulary_sizes"]
    count = first.vocab["bank_of_england"]
    first.add_vocab([["bank", "of", "england"]])
    assert first.vocab["bank_of_england"] == count + 1


def test_wrong_class_names_the_right_one(directory):
    with pytest.raises(ValueError, match=r"holds Word2Vec, not KeyedVectors; use Word2Vec\.load"):
        KeyedVectors.load(directory / "word2vec")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("name", ["v", "v.gz"])
def test_user_attributes_survive_saving(vectors, tmp_path, name, protocol):
    vectors.notes = {
        "when": datetime.date(2020, 1, 2),
        "where": Path("corpus"),
        "counts": [collections.Counter("aab"), collections.defaultdict(list, a=[b"", b"\xff"])],
        "scalars": (np.float32(0.5), np.str_("é"), {1}),
    }
    vectors.matrices = [np.arange(6).reshape(2, 3).T, np.array(["x", "yz"]), np.ones(2, ">f4")]
    vectors.phrases = Phrases([["a", "b"]] * 9, threshold=0.1).freeze()
    vectors.set_vecattr("a", "tag", ("noun",))
    save_gensim_file(vectors, tmp_path / name, sep_limit=0, pickle_protocol=protocol)
    loaded = KeyedVectors.load(tmp_path / name)
    assert (loaded.notes, loaded.phrases) == (vectors.notes, vectors.phrases)
    assert loaded.get_vecattr("a", "tag") == ("noun",)
    for actual, original in zip(loaded.matrices, vectors.matrices, strict=True):
        np.testing.assert_array_equal(actual, original)
    np.testing.assert_array_equal(loaded.vectors, vectors.vectors)


def test_open_file_receives_every_array(vectors, tmp_path):
    with open(tmp_path / "v", "wb") as file:
        save_gensim_file(vectors, file, sep_limit=0)
    assert KeyedVectors.load(tmp_path / "v")["b"].tolist() == [0, 1]


def test_failed_save_replaces_no_file(vectors, side_file, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    vectors.vectors = 2 * vectors.vectors
    vectors.unpicklable = lambda: None
    with pytest.raises((pickle.PicklingError, AttributeError)):
        save_gensim_file(vectors, tmp_path / "v", sep_limit=0)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_settings_that_scripts_leave_invalid_still_load(tmp_path):
    model = Word2Vec([["a", "b"]] * 9, sample=0)
    model.alpha = -0.002
    save_gensim_file(model, tmp_path / "m")
    assert Word2Vec.load(tmp_path / "m").alpha == -0.002


def test_disallowed_name_is_reported_and_not_called(vectors, tmp_path, monkeypatch):
    monkeypatch.setattr(unpickler, "_user_globals", {})
    vectors.payload = Call(record_call, 1)
    save_gensim_file(vectors, tmp_path / "v")
    with pytest.raises(ValueError, match=r"names 'test_gensim_files\.record_call'"):
        KeyedVectors.load(tmp_path / "v")
    assert not CALLS
    allow_globals(record_call)
    KeyedVectors.load(tmp_path / "v")
    assert CALLS.pop() == (1,)


@pytest.mark.parametrize("protocol", range(6))
def test_disallowed_name_is_reported_in_every_protocol(tmp_path, protocol):
    (tmp_path / "v").write_bytes(pickle.dumps(Call(record_call, [1]), protocol))
    with pytest.raises(ValueError, match=r"names 'test_gensim_files\.record_call'"):
        Word2Vec.load(tmp_path / "v")


@pytest.mark.parametrize(
    "opcodes",
    [
        b"Nr\xff\xff\xff\x7f",
        b"Np2147483647\n",
        b"\x8e" + (2**40).to_bytes(8, "little"),
        b"\x95" + (2).to_bytes(8, "little") + b"J1234",
        b"}N" + b"\x85" * 200 + b"Ns",
        b"(" * 9 + b"\x86",
    ],
    ids=["memo index", "text memo index", "length", "frame", "nesting", "mark"],
)
def test_opcodes_that_would_exhaust_memory_or_stack_are_rejected(tmp_path, opcodes):
    (tmp_path / "v").write_bytes(b"\x80\x04" + opcodes + b".")
    with pytest.raises(ValueError, match="not a valid gensim file: the opcode at byte"):
        KeyedVectors.load(tmp_path / "v")


@pytest.mark.parametrize(
    "name", ["builtins eval", "builtins getattr", "numpy load", "gensim.utils unpickle"]
)
def test_names_beside_allowed_ones_are_rejected(tmp_path, name):
    (tmp_path / "v").write_bytes(b"\x80\x04c" + name.replace(" ", "\n").encode() + b"\n.")
    with pytest.raises(ValueError, match=f"names '{name.replace(' ', '.')}'"):
        KeyedVectors.load(tmp_path / "v")


def test_pickle_cannot_assign_to_shared_classes():
    for name in (b"collections\nCounter", b"numpy\ndtype", b"gensim.models.word2vec\nWord2Vec"):
        state = pickle.dumps((None, {"marker": 1}), 2)[2:-1]
        with contextlib.suppress(TypeError, pickle.UnpicklingError):
            unpickler.unpickle(io.BytesIO(b"\x80\x02c" + name + b"\n" + state + b"b."), "v", {})
        resolved = unpickler.unpickle(io.BytesIO(b"\x80\x02c" + name + b"\n."), "v", {})
        assert not hasattr(resolved, "marker")
    assert not hasattr(collections.Counter, "marker")


RECONSTRUCT = np.empty(0).__reduce__()[0]


@pytest.mark.parametrize(
    "array",
    [
        Call(np.ndarray, (1,), np.dtype(object), b"12345678"),
        Call(RECONSTRUCT, np.ndarray, (0,), b"b", state=(1, (9,), np.dtype(object), False, [])),
        Call(RECONSTRUCT, np.ndarray, (0,), b"b", state=(1, (2**40,), np.dtype("f4"), False, b"")),
        np.zeros(1, [("field", object)]),
    ],
)
def test_inconsistent_array_is_rejected(vectors, tmp_path, array):
    vectors.payload = array
    save_gensim_file(vectors, tmp_path / "v")
    with pytest.raises(ValueError, match="not a valid gensim file"):
        KeyedVectors.load(tmp_path / "v")


def test_object_side_file_is_rejected_unread(side_file):
    np.save(side_file, np.array([Call(record_call)]), allow_pickle=True)
    for mmap in (None, "r"):
        with pytest.raises(ValueError, match=r"v\.vectors\.npy is invalid: it has dtype object"):
            KeyedVectors.load(side_file.with_name("v"), mmap)
    assert not CALLS


def test_missing_truncated_or_mismatched_side_file_is_named(side_file):
    side_file.write_bytes(side_file.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"v\.vectors\.npy is invalid: it has 143 bytes"):
        KeyedVectors.load(side_file.with_name("v"))
    np.save(side_file, np.eye(3))
    with pytest.raises(ValueError, match=r"vectors has shape \(3, 3\); expected 2 rows"):
        KeyedVectors.load(side_file.with_name("v"))
    side_file.unlink()
    with pytest.raises(FileNotFoundError, match=r"side file.*v\.vectors\.npy"):
        KeyedVectors.load(side_file.with_name("v"))


def test_side_file_name_cannot_leave_directory(tmp_path):
    record = create_record("KeyedVectors", {"__numpys": ["/../other"]})
    write_record(record, tmp_path / "v", None, 0, (), 4)
    with pytest.raises(ValueError, match="must hold attribute names"):
        KeyedVectors.load(tmp_path / "v")


def test_side_file_is_read_in_blocks_in_either_order(tmp_path, monkeypatch):
    monkeypatch.setattr(side_files, "_BLOCK_BYTES", 40)
    for array in (
        np.arange(60.0).reshape(6, 10),
        np.arange(60.0).reshape(6, 10).T,
        np.ones((0, 3)),
    ):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_array_equal(side_files.read_side_file(f"{tmp_path}/a.npy", None), array)


def test_compressed_file_loads_but_cannot_be_mapped(vectors, tmp_path):
    (tmp_path / "old.gz").write_bytes(gzip.compress((FILES / "3" / "vectors").read_bytes()))
    assert "café" in KeyedVectors.load(tmp_path / "old.gz")
    save_gensim_file(vectors, tmp_path / "v.gz", sep_limit=0)
    with pytest.raises(OSError, match="compressed, so it cannot be mapped"):
        KeyedVectors.load(tmp_path / "v.gz", mmap="r")


def test_corrupt_pickle_loads_or_raises_value_error(directory, tmp_path):
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    data = (directory / "word2vec").read_bytes()
    generator = random.Random(0)
    messages = []
    for _ in range(100):
        index = generator.randrange(2, len(data))
        (tmp_path / "word2vec").write_bytes(
            data[:index] + data[index + generator.choice([1, 9999]) :]
        )
        try:
            Word2Vec.load(tmp_path / "word2vec")
        except (ValueError, FileNotFoundError) as error:
            messages.append(str(error))
    assert len(messages) > 50
    assert all("word2vec" in message for message in messages)


def test_user_attribute_with_gensim_3_name_does_not_replace_vectors(vectors, tmp_path):
    vectors.syn0 = np.zeros((2, 2), np.float32)
    save_gensim_file(vectors, tmp_path / "v")
    assert KeyedVectors.load(tmp_path / "v").vectors.tolist() == [[1, 0], [0, 1]]


def dump_as_gensim(state, protocol):
    """Returns the pickle of gensim's `Phrases` with these attributes."""
    cls = type("Phrases", (), {"__module__": "gensim.models.phrases"})
    instance = cls()
    vars(instance).update(state)
    modules = dict.fromkeys(["gensim", "gensim.models", cls.__module__], mock.Mock(Phrases=cls))
    with mock.patch.dict(sys.modules, modules):
        return pickle.dumps(instance, protocol)


def create_phrases_state(delimiter="_"):
    """The keys span several frames, and share objects with the attributes around them."""
    words = ["threshold", delimiter, "", "é" * 200, "\ud800", *(f"w{row}" for row in range(90))]
    vocab = {word: 2**row % (2**40 - 1) + 500 for row, word in enumerate(words)}
    for first, last in itertools.product(words[4:], repeat=2):
        vocab[delimiter.join([first, last])] = len(vocab) % 300 + 1
    vocab[delimiter.join(["w1", "of", "w2"])] = 7
    vocab[delimiter.join(["w1", "w2", "w3"])] = 1
    return {
        "connector_words": frozenset(["of"]),
        "min_count": 1,
        "threshold": 1.0,
        "max_vocab_size": 10**6,
        "vocab": vocab,
        "delimiter": delimiter,
        "notes": {"w7": 3, "words": words},
    }


@pytest.mark.parametrize("delimiter", ["_", "::", "→"])
@pytest.mark.parametrize(("protocol", "name"), [(2, "p"), (4, "p"), (5, "p.gz")])
def test_phrase_counts_load_exactly(tmp_path, delimiter, protocol, name):
    state = create_phrases_state(delimiter)
    data = dump_as_gensim(state, protocol)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    is_extracted = EXTRACTED_COUNTS in vars(read_record(str(tmp_path / name), None, {}))
    assert is_extracted == (protocol >= 4)
    phrases = Phrases.load(tmp_path / name)
    assert phrases.vocab.copy() == state["vocab"]
    assert phrases.vocab_size == len(state["vocab"])
    assert (phrases.delimiter, phrases.notes) == (delimiter, state["notes"])


def test_corrupt_phrases_load_or_raise_value_error(tmp_path):
    state = create_phrases_state()
    state["vocab"] = dict(itertools.islice(state["vocab"].items(), 200))
    data = dump_as_gensim(state, 4)
    generator = random.Random(0)
    error_count = 0
    for _ in range(300):
        index = generator.randrange(2, len(data))
        suffix = data[index + generator.choice([0, 1, 1, 9999]) :]
        (tmp_path / "p").write_bytes(data[:index] + generator.randbytes(1) + suffix)
        try:
            Phrases.load(tmp_path / "p")
        except ValueError:
            error_count += 1
    assert error_count > 100
