import bz2
import gzip
import io
import lzma
import mmap
import pickle
import sys
import tempfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import Corpus
from fastw2v._native.text import WordTable
from fastw2v._runtime.communicator import SINGLE_PROCESS
from fastw2v.text.sharding import gather_word_counts
from fastw2v.text.sources import encoding, text_files

TEXT = "the cät sat\n\non the <unk> mat\u00a0x\u0085y\n"
DOCUMENTS = [["the", "cät", "sat"], [], ["on", "the", "<unk>", "mat\u00a0x\u0085y"]]


def write_file(path, data):
    path.write_bytes(data)
    return path


def assert_corpus_equals(corpus, documents):
    counts = Counter(token for document in documents for token in document)
    assert list(corpus) == documents
    assert corpus.index_to_key == list(counts)
    assert corpus.counts.tolist() == list(counts.values())
    assert corpus.offsets.dtype == corpus.counts.dtype == np.int64


FRAGMENTS = [
    "a",
    "b",
    "é",
    "語",
    "\x01",
    "abcdefgh",
    "x" * 70,
    " ",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\f",
]


@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=200),
    st.sampled_from([1, 7, 64, 4096]),
    st.sampled_from([1, 3]),
    st.sampled_from([0, 100, 2**20]),
)
def test_tokens_and_lines_match_bytes_split(monkeypatch, fragments, block_bytes, workers, memory):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", block_bytes)
    text = "".join(fragments).encode()
    expected = [[token.decode() for token in line.split()] for line in text.splitlines()]
    assert_corpus_equals(Corpus(io.BytesIO(text), workers=workers, memory=memory), expected)


def test_many_distinct_words_across_blocks(monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 50_000)
    numbers = np.random.default_rng(0).zipf(1.1, (500, 200))
    documents = [[f"prefix{number}" for number in row] for row in numbers]
    text = "\n".join(map(" ".join, documents))
    assert_corpus_equals(Corpus(io.StringIO(text), workers=4), documents)


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("plain.txt", TEXT.encode(), {}),
        ("bom.txt", TEXT.encode("utf-8-sig"), {}),
        ("crlf.txt", TEXT.replace("\n", "\r\n").encode(), {}),
        ("cr.txt", TEXT.replace("\n", "\r").encode(), {}),
        ("tabs.txt", TEXT.replace(" ", " \t").encode(), {}),
        ("unterminated.txt", TEXT[:-1].encode(), {}),
        ("latin.txt", TEXT.encode("latin-1"), {"encoding": "latin-1"}),
        ("wide.txt", TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        ("stray.txt", b"\xff" + TEXT.encode(), {"errors": "ignore"}),
        ("a.gz", gzip.compress(TEXT.encode()), {}),
        ("a.bz2", bz2.compress(TEXT.encode()), {}),
        ("a.xz", lzma.compress(TEXT.encode()), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_encodings_line_endings_and_compression(tmp_path, name, data, options):
    assert_corpus_equals(Corpus(write_file(tmp_path / name, data), **options), DOCUMENTS)


def test_directories_lists_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "b").mkdir()
    second = write_file(tmp_path / "b" / "inner.gz", gzip.compress(b"\xef\xbb\xbfthree"))
    first = write_file(tmp_path / "a.txt", b"one two")
    write_file(tmp_path / ".DS_Store", b"\0\xff")
    assert list(Corpus(tmp_path)) == [["one", "two"], ["three"]]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"piped\n")))
    assert list(Corpus([str(second), "-", first])) == [["three"], ["piped"], ["one", "two"]]


def test_generator_of_mixed_tokens_is_read_once():
    documents = [["a b", 7, "7"], [], [-1, "a b", ""]] * 2000
    corpus = Corpus(iter(document) for document in documents)
    assert_corpus_equals(corpus, documents)
    assert corpus[-1] == documents[-1]


def test_string_subclasses_masks_and_file_wrappers():
    class CustomString(str):
        def __str__(self):
            return "!"

    assert_corpus_equals(Corpus([[CustomString("a"), CustomString("b"), "a"]]), [["a", "b", "a"]])
    assert_corpus_equals(Corpus(np.ma.masked_less([[1, 2], [3, -1]], 0)), [[1, 2], [3]])
    with tempfile.NamedTemporaryFile() as file:
        file.write(TEXT.encode())
        file.seek(0)
        assert_corpus_equals(Corpus(file), DOCUMENTS)


def test_reused_list_is_copied_at_each_yield():
    def sentences():
        sentence = []
        for word in "abc":
            sentence[:] = [word]
            yield sentence

    assert list(Corpus(sentences())) == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
@pytest.mark.parametrize("shape", [(30, 4), (3, 25), (2, 0), (0, 3)])
def test_integer_arrays(monkeypatch, dtype, shape):
    monkeypatch.setattr(encoding, "BLOCK_TOKENS", 10)
    walks = np.random.default_rng(0).integers(-9, 12, shape[::-1]).astype(dtype).T
    assert_corpus_equals(Corpus(walks), walks.tolist())
    assert {type(key) for key in Corpus(list(walks)).index_to_key} <= {int}


def test_long_tokens_are_not_truncated():
    token = "é" * 3_000_000
    assert list(Corpus(io.BytesIO(f"a {token} b".encode()))) == [["a", token, "b"]]


def test_ids_spill_to_unlinked_file_past_memory_budget(topic_file, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mapped = Corpus(topic_file, memory=1000)
    assert isinstance(mapped.ids.base, mmap.mmap)
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(mapped.ids, Corpus(topic_file).ids)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"ok\r\n" * 50 + b"caf\xe9\n", {}, "line 51: not valid UTF-8"),
        (b"ok\n" * 50 + b"caf\xe9\n", {"encoding": "ascii"}, "line 51: not valid ascii"),
        ("a b".encode("utf-16"), {}, "line 1: not valid UTF-8.*UTF-16.*encoding='utf-16'"),
        ("語".encode("utf-16"), {"errors": "replace"}, "line 1: .*UTF-16 byte order mark"),
        ("a b".encode("utf-32"), {}, "line 1: .*encoding='utf-32'"),
        (b"\x28\xb5\x2f\xfd\x04", {"encoding": "latin-1"}, "line 1: .*compressed.*\\.zst"),
        ("a b".encode("utf-16-le"), {}, "line 1: a NUL byte"),
        (gzip.compress(b"a b"), {}, "line 1: this is compressed"),
        (b"a\n" + b"x" * 2000, {}, "line 2: no whitespace"),
    ],
    ids=range(9),
)
def test_invalid_text_error_names_file_and_line(tmp_path, monkeypatch, data, options, message):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 64)
    monkeypatch.setattr(text_files, "MAX_TOKEN_BYTES", 1000)
    files = [write_file(tmp_path / "good.txt", b"a\nb\n"), write_file(tmp_path / "bad.txt", data)]
    with pytest.raises(ValueError, match=f"bad.txt, {message}"):
        Corpus(files, **options)


@pytest.mark.parametrize("data", [gzip.compress(b"a b c" * 999)[:-9], b"not gzip"], ids=range(2))
def test_corrupt_compressed_file_raises(tmp_path, data):
    with pytest.raises(ValueError, match=r"a\.gz is corrupt"):
        Corpus(write_file(tmp_path / "a.gz", data))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("missing.txt", FileNotFoundError, "missing.txt"),
        (["the cat sat", "on the mat"], TypeError, r"line\.split\(\)"),
        ([["fine"], "the cat"], TypeError, r"line\.split\(\)"),
        ([1, 2, 3], TypeError, "list of tokens"),
        ([[["nested"]]], TypeError, "list"),
        (np.ones((2, 2)), TypeError, "float"),
        (None, TypeError, "a corpus is"),
    ],
)
def test_invalid_source_raises(source, error, message):
    with pytest.raises(error, match=message):
        Corpus(source)


@pytest.mark.parametrize("max_wide_slots", [0, 2048])
def test_narrow_and_wide_slots_assign_the_same_ids(max_wide_slots):
    numbers = np.random.default_rng(0).integers(30_000, size=(3, 40_000)).tolist()
    table = WordTable(max_wide_slots)
    expected = {}
    for words in ([f"{number}" * (1 + number % 4) for number in row] for row in numbers):
        ids = [expected.setdefault(word, len(expected)) for word in words]
        assert encoding.intern_words(words, table).tolist() == ids


TOKENS = st.text(max_size=70) | st.text("ab\0", max_size=20) | st.integers() | st.just("\ud800")


@given(st.lists(st.lists(TOKENS, max_size=40), max_size=8), st.sampled_from([1, 2]))
def test_token_lists_survive_encoding_and_pickling(monkeypatch, documents, workers):
    monkeypatch.setattr(encoding, "BLOCK_TOKENS", 10)
    corpus = Corpus(documents, workers=workers)
    assert_corpus_equals(corpus, documents)
    assert_corpus_equals(pickle.loads(pickle.dumps(corpus)), documents)


def test_reading_caches_no_utf8_copy_in_tokens():
    token = "é" * len(TEXT)
    size = sys.getsizeof(token)
    Corpus([[token]])
    assert sys.getsizeof(token) == size


def test_error_in_later_block_of_token_lists_propagates(monkeypatch):
    monkeypatch.setattr(encoding, "BLOCK_TOKENS", 10)
    with pytest.raises(TypeError, match="None"):
        Corpus([["a", "b"]] * 50 + [[None]], workers=2)


def test_indexing_matches_a_list():
    corpus = Corpus(DOCUMENTS)
    for index in [
        -1,
        -3,
        np.int64(2),
        slice(2),
        slice(-2, None),
        slice(None, None, -1),
        slice(5, 9),
    ]:
        assert corpus[index] == DOCUMENTS[index]
    for indices in [[0, -1], np.array([0, 2]), [True, False, True]]:
        assert corpus[indices] == DOCUMENTS[::2]
    with pytest.raises(IndexError, match="got -4"):
        corpus[-4]


def test_save_keeps_settings_and_user_attributes(tmp_path):
    corpus = Corpus([["A", 7, ""], []], stop_words=["x"], lowercase=True)
    corpus.name = "reviews"
    assert (corpus.index_to_key, corpus.max_document_length) == (["a", 7], 2)
    corpus.save(tmp_path / "corpus")
    for loaded in (Corpus.load(tmp_path / "corpus"), pickle.loads(pickle.dumps(corpus))):
        assert_corpus_equals(loaded, [["a", 7], []])
        assert (loaded.text_settings, loaded.name) == (corpus.text_settings, "reviews")


@pytest.mark.parametrize("token", ["", "a b", "a\n"])
def test_save_text_rejects_token_that_would_not_read_back(tmp_path, token):
    with pytest.raises(ValueError, match="would not read back"):
        Corpus([["a\u00a0b", token]]).save_text(tmp_path / "corpus.txt")


def test_gather_word_counts_adds_most_frequent_rare_words():
    corpus = Corpus([list("abbcccddddee")])
    for max_rare_count, expected in [(0, "cd"), (1, "bcd"), (2, "bcde"), (9, "abcde")]:
        keys, counts = gather_word_counts(corpus, SINGLE_PROCESS, 3, max_rare_count)
        assert keys == list(expected)
        assert counts.tolist() == list(map(corpus[0].count, expected))


def test_git_lfs_pointer_error_names_lfs(tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\nsize 9\n"
    for source in (write_file(tmp_path / "corpus.txt", pointer), io.BytesIO(pointer)):
        with pytest.raises(ValueError, match="Git LFS"):
            Corpus(source)


@pytest.mark.parametrize(
    "read_corpus",
    [
        list,
        pickle.dumps,
        Corpus.term_matrix,
        lambda corpus: corpus[0],
        lambda corpus: corpus.ids,
        lambda corpus: corpus.index_to_key,
        lambda corpus: corpus.max_document_length,
    ],
    ids=range(7),
)
def test_overwritten_mapped_corpus_raises(tmp_path, monkeypatch, read_corpus):
    # Disables the two mechanisms that copy the file instead.
    monkeypatch.setattr("fastw2v._native.io.lease.acquire", lambda *_: -1)
    monkeypatch.setattr("fastw2v.io.mapping._MAX_COPY_BYTES", 0)
    Corpus(DOCUMENTS * 1000).save(tmp_path / "saved.fw2v")
    corpus = Corpus.load(tmp_path / "saved.fw2v")
    write_file(tmp_path / "saved.fw2v", b"")
    with pytest.raises(OSError, match=r"overwritten.*saved\.fw2v"):
        read_corpus(corpus)
