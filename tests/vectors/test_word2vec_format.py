import contextlib
import gzip
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import KeyedVectors
from fastw2v._native.io.formats import Rows, format_rows

KEYS = ["the", "žluť\u00a0\u0085", "1999"]
VALUES = np.array([[0.5, -1.25, 3e-7], [1, 2, 3], [-0.1, 1e10, 0]], np.float32)
ROWS = f"the 0.5 -1.25 3e-7\n{KEYS[1]} 1 +2. 3\n1999 -.1 1E+10 0\n"
TEXT = "3 3\n" + ROWS


def encode_binary(end=b"\n", values=VALUES):
    rows = (
        key.encode() + b" " + row.tobytes() + end for key, row in zip(KEYS, values, strict=True)
    )
    return b"3 3\n" + b"".join(rows)


@pytest.fixture
def load_bytes(tmp_path):
    def load_bytes(data, name="v.vec", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return KeyedVectors.load_word2vec_format(tmp_path / name, **options)

    return load_bytes


@pytest.fixture(scope="module")
def large():
    values = np.random.default_rng(0).normal(size=(9000, 50)).astype(np.float32)
    return KeyedVectors.from_arrays([f"é{i}" for i in range(9000)], values)


def assert_contents(vectors, keys, values):
    assert vectors.index_to_key == keys
    assert vectors.key_to_index == {key: row for row, key in enumerate(keys)}
    np.testing.assert_array_equal(vectors.vectors, values, strict=True)


@pytest.mark.parametrize("text", [TEXT, ROWS], ids=["header", "no header"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "  ").replace("\n", " \n "),
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: text[:-1],
    ],
)
def test_text_whitespace_variants_load(load_bytes, text, change):
    assert_contents(load_bytes(change(text)), KEYS, VALUES)


@pytest.mark.parametrize("data", [encode_binary(), encode_binary(b""), TEXT.encode()], ids=range(3))
def test_compressed_and_zipped_files_load(load_bytes, tmp_path, data):
    assert_contents(load_bytes(data), KEYS, VALUES)
    assert_contents(load_bytes(gzip.compress(data), "v.gz"), KEYS, VALUES)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("directory/v", data)
        archive.writestr("__MACOSX/._v", "junk")
    assert_contents(load_bytes((tmp_path / "a.zip").read_bytes(), "v.zip"), KEYS, VALUES)


def test_spaced_keys_and_uncounted_unk_row_load(load_bytes):
    vectors = load_bytes("3 2\nroute 66 1.5 2\n. . . 3 4\nat a@b.c 5 6\n<unk> 7 8\n")
    assert vectors.index_to_key == ["route 66", ". . .", "at a@b.c", "<unk>"]
    assert vectors.vectors[:, 1].tolist() == [2, 4, 6, 8]


def test_duplicate_key_keeps_first_row(load_bytes):
    with pytest.warns(UserWarning, match="2 rows repeat an earlier word, such as 'a'"):
        vectors = load_bytes("5 1\na 1\nb 2\na 3\nc 4\nb 5\n")
    assert_contents(vectors, ["a", "b", "c"], np.float32([[1], [2], [4]]))


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz", "v.bin.gz", "v.glove"])
def test_files_of_many_blocks_round_trip(large, tmp_path, name):
    path, keys = tmp_path / name, large.index_to_key
    options = {"binary": "bin" in name, "no_header": "glove" in name}
    large.save_word2vec_format(path, binary=options["binary"], write_header="glove" not in name)
    assert_contents(KeyedVectors.load_word2vec_format(path), keys, large.vectors)
    part = KeyedVectors.load_word2vec_format(path, limit=7001, datatype=np.float16, **options)
    assert part.index_to_key == keys[:7001]
    np.testing.assert_allclose(part.vectors, large.vectors[:7001], rtol=1e-3, atol=1e-7)
    assert part.vectors.dtype == np.float16
    for words in (["é8999", "é3", "absent"], lambda word: word in ("é3", "é8999")):
        selected = KeyedVectors.load_word2vec_format(path, words=words)
        assert_contents(selected, ["é3", "é8999"], large.vectors[[3, 8999]])


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz", "v.bin.gz"])
def test_gensim_reads_written_files(gensim_models, large, tmp_path, name):
    large.save_word2vec_format(tmp_path / name, binary="bin" in name)
    reference = gensim_models.KeyedVectors.load_word2vec_format(
        tmp_path / name, binary="bin" in name
    )
    assert_contents(reference, large.index_to_key, large.vectors)


@pytest.mark.parametrize("is_binary", [False, True])
def test_gensim_files_and_counts_load(gensim_models, tmp_path, is_binary):
    reference, paths = (
        gensim_models.KeyedVectors(3),
        (str(tmp_path / "v"), str(tmp_path / "counts")),
    )
    reference.add_vectors(KEYS, VALUES)
    for key, count in zip(KEYS, (9, 5, 2), strict=True):
        reference.set_vecattr(key, "count", count)
    reference.save_word2vec_format(*paths, binary=is_binary)
    vectors = KeyedVectors.load_word2vec_format(*paths)
    assert_contents(vectors, KEYS, VALUES)
    vectors.set_vecattr("1999", "count", 7)
    vectors.save_word2vec_format(*paths, prefix="*")
    assert (tmp_path / "counts").read_text("utf-8") == f"*the 9\n*1999 7\n*{KEYS[1]} 5\n"


def test_truncated_last_number_warns(load_bytes):
    with pytest.warns(UserWarning, match="may be truncated"):
        load_bytes("a 0.125 0.125 0.125 0.125 0.1")


def test_control_character_keys_are_detected_as_text(load_bytes):
    keys = [chr(code) for code in range(14, 32)]
    assert load_bytes("18 1\n" + "".join(f"{key} 0.5\n" for key in keys)).index_to_key == keys


def test_intersect_copies_only_known_keys(load_bytes, tmp_path):
    load_bytes(TEXT)
    vectors = KeyedVectors.from_arrays(["other", "the"], np.zeros((2, 3), np.float32))
    vectors.intersect_word2vec_format(tmp_path / "v.vec")
    assert_contents(vectors, ["other", "the"], np.float32([[0, 0, 0], VALUES[0]]))
    assert vectors.vectors_lockf.tolist() == [1, 0]


def test_append_is_atomic(tmp_path):
    path, vectors = tmp_path / "v.txt", KeyedVectors.from_arrays(KEYS, VALUES.copy())
    vectors.save_word2vec_format(path, total_vec=6)
    vectors.save_word2vec_format(path, write_header=False, prefix="x", append=True)
    vectors.vectors[2] = np.nan
    with pytest.raises(ValueError, match="'1999' is not a finite"):
        vectors.save_word2vec_format(path, append=True)
    assert len(KeyedVectors.load_word2vec_format(path)) == 6


def test_float32_round_trips_through_text():
    bits = np.random.default_rng(0).integers(2**32, size=300_000, dtype=np.uint32)
    edges = np.float32([*10.0 ** np.arange(-45, 39), *2.0 ** np.arange(-149, 128), 0, -0.0]).view(
        np.uint32
    )
    values = np.concatenate([bits, edges, edges + 1, edges - 1]).view(np.float32)
    values = values[np.isfinite(values)][:, None]
    text = bytes(format_rows(b"w\n" * len(values), values, False, ord(" ")))
    assert Rows(text, 1, False).values.astype(np.float32).tobytes() == values.tobytes()
    assert np.array(text.split()[1::2], float).astype(np.float32).tobytes() == values.tobytes()
    short = np.float32([[0.1, -2, 1e-5, 123.456, 0.00025, 1e20]])
    assert (
        bytes(format_rows(None, short, False, 32)) == b"0.1 -2.0 1.0e-05 123.456 0.00025 1.0e+20\n"
    )


@given(
    st.from_regex(
        r"[-+]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]{1,25})([eE][-+]?[0-9]{1,2})?", fullmatch=True
    )
)
def test_number_parser_matches_float(number):
    parsed = Rows(f"w {number}\n".encode(), 1, False).values[0, 0]
    assert parsed == pytest.approx(float(number), rel=1e-15, abs=0)


@given(st.text(" \t\r\n\0a1.e-\u00a0\ufeff\ud800", max_size=6), st.booleans(), st.booleans())
def test_key_round_trips_or_raises(tmp_path, key, is_binary, has_header):
    path, keys = tmp_path / "v", [key, "other"]
    path.write_text("old")
    try:
        vectors = KeyedVectors.from_arrays(keys, VALUES[:2])
        vectors.save_word2vec_format(path, binary=is_binary, write_header=has_header or is_binary)
    except ValueError:
        assert path.read_text() == "old"
    else:
        assert_contents(KeyedVectors.load_word2vec_format(path), keys, VALUES[:2])
    assert os.listdir(tmp_path) == ["v"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("just some prose\nand more of it\n", "not a file of vectors"),
        (TEXT.replace("3 3", "4 3"), "line 5: the file is truncated, after 3 of"),
        (TEXT.replace("3 3", "2 3"), "line 4: more rows than the header's 2"),
        (TEXT.replace("3 3", "3000000000 3"), "line 1: the header states"),
        (TEXT.replace("3 3", "3 0"), "line 1: the size"),
        (TEXT.replace(" +2.", ""), "line 3: expected a word and 3 numbers, got 2"),
        (ROWS.replace(" -1.25", ""), "line 1: expected a word and 3 numbers, got 2"),
        (TEXT.replace("+2.", "2 2"), "line 3: expected a word and 3 numbers, got 4"),
        (TEXT.replace("0.5", "nan"), "line 2: 'nan' is not a finite number"),
        (TEXT.replace("0.5", "0,5"), "line 2: '0,5' is not a number"),
        (TEXT.replace("1E+10", "1e99"), r"line 4: 1e\+99 is not a finite float32"),
        (TEXT.encode().replace(b"1999", b"\xe9"), "line 4: the word is not valid"),
        (TEXT.encode("utf-16"), "UTF-16"),
        ("a 0.1 0.2\nb 0.1 0.2c 0.5 0.6\nd 1.0 2.0\n", "line 2: '0.2c' is not a number"),
        ("a 0.1, 0.2, 0.3\n", "line 1: '0.1,' is not a number"),
        ("1 2\nb nan 0.5 0.6\n", "line 2: 'nan' is not a finite"),
        (b"2 3\na 0.1 0.2\n\xe9 0.5 0.6 0.7\n", "line 2: expected a word and 3 numbers"),
        ("0.1\t0.2\n0.3\t0.4\n", "numbers but no words"),
        ("0,1\n0.5,1.5\n2.5,3.5\n", "numbers but no words"),
        (TEXT.replace("\n", "\r"), "line 1: a carriage return"),
        (encode_binary()[:-3], "row 3: the file is truncated"),
        (
            encode_binary(values=VALUES * np.float32([[1], [np.inf], [1]])),
            "row 2: inf is not a finite",
        ),
        (pickle.dumps(KEYS), "a pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_invalid_file_error_has_location(load_bytes, data, message):
    with pytest.raises(ValueError, match=message):
        load_bytes(data)


def test_error_in_later_block_has_line_number(large, load_bytes, tmp_path):
    large.save_word2vec_format(tmp_path / "v")
    with pytest.raises(ValueError, match="line 8503: "):
        load_bytes((tmp_path / "v").read_text("utf-8").replace("é8500 ", "\né8500 0.5 "))


def test_oversized_compressed_header_allocates_nothing(load_bytes):
    data = gzip.compress(TEXT.replace("3 3", "300000000 3").encode())
    tracemalloc.start()
    with pytest.raises(ValueError, match="truncated"):
        load_bytes(data, "v.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


def test_format_options_are_validated_and_applied(load_bytes):
    with pytest.raises(ValueError, match="is binary"):
        load_bytes(encode_binary(), binary=False)
    with pytest.raises(ValueError, match="is text"):
        load_bytes(TEXT, binary=True)
    assert load_bytes("1 2\n3 4\n", no_header=True).index_to_key == ["1", "3"]
    assert load_bytes(b"1 1\ncaf\xe9 1\n", encoding="latin-1").index_to_key == ["café"]
    assert load_bytes(b"1 1\ncaf\xe9 1\n", unicode_errors="ignore").index_to_key == ["caf"]


@pytest.mark.filterwarnings("ignore:.*rows repeat", "ignore:.*skipped as column labels")
@pytest.mark.filterwarnings("ignore:the file may be truncated")
def test_mutated_files_load_or_raise_value_error(load_bytes):
    random, loaded_count = np.random.default_rng(0), 0
    run_count = int(os.environ.get("FASTW2V_FUZZ_RUNS", 1500))
    for run in range(run_count):
        data = bytearray([TEXT.encode(), ROWS.encode(), encode_binary()][run % 3])
        for _ in range(random.integers(1, 4)):
            offset = random.integers(len(data) + 1)
            inserted = random.choice(list(b" \t\r\n\0.-+e019a\xff"), random.integers(3))
            data[offset : offset + random.integers(4)] = bytes(inserted.tolist()) * random.choice(
                [1, 1, 40]
            )
        with contextlib.suppress(ValueError):
            vectors = load_bytes(bytes(data))
            assert vectors.vectors.shape == (len(vectors), vectors.vector_size)
            assert np.isfinite(vectors.vectors).all()
            loaded_count += 1
    assert 0 < loaded_count < run_count


def test_projector_files_have_one_line_per_key(tmp_path):
    paths = tmp_path / "v.tsv", tmp_path / "m.tsv"
    KeyedVectors.from_arrays(["<b>é", "a\tb\n", " "], VALUES).save_projector(*paths)
    np.testing.assert_array_equal(np.loadtxt(paths[0], np.float32, delimiter="\t"), VALUES)
    assert paths[1].read_text("utf-8").split("\n") == ["<b>é", r"'a\tb\n'", "' '", ""]


def test_projector_labels_keep_joiners(tmp_path):
    keys = ["a\u200cb", "\U0001f469\u200d\U0001f52c", "10\u00a0km"]
    KeyedVectors.from_arrays(keys, VALUES).save_projector(tmp_path / "v", tmp_path / "m")
    assert (tmp_path / "m").read_text("utf-8").splitlines() == keys
    with pytest.raises(ValueError, match="same"):
        KeyedVectors.from_arrays(keys, VALUES).save_projector(tmp_path / "new", tmp_path / "new")


@given(
    keys=st.lists(
        st.text('ab ,;"\t\n1', min_size=1, max_size=4), min_size=3, max_size=3, unique=True
    ),
    options=st.fixed_dictionaries(
        {
            "sep": st.sampled_from([",", ";", "\t", " "]),
            "index_label": st.sampled_from([None, False, "word"]),
            "header": st.sampled_from([True, ["x", "y", "z"]]),
        }
    ),
)
def test_pandas_table_round_trips(load_bytes, keys, options):
    text = pd.DataFrame(VALUES, keys).to_csv(**options)
    assert_contents(load_bytes(text), keys, VALUES)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("2 2 40\na 0.5 1.5\nb 2.5 3.5\n", ["a", "b"]),
        ("2 2\na 0.5 1.5\n 2.5 3.5\n", ["a", ""]),
        ('"V1" "V2"\n"a" 0.5 1.5\n"b" 2.5 3.5\n', ["a", "b"]),
        ("\t0\t1\na\t0.5\t1.5\nb\t2.5\t3.5\n", ["a", "b"]),
        ("sep=;\r\nMy vectors\r\n\r\nword;x;y\r\na;0,5;1,5\r\n;;\r\nb;2,5;3,5", ["a", "b"]),
        ("word,x,y,\na,0.5,1.5,\r\nb,2.5,3.5,", ["a", "b"]),
        ("7,0.5,1.5\n8,2.5,3.5\n", ["7", "8"]),
    ],
)
def test_header_variants_load(load_bytes, text, keys):
    assert_contents(load_bytes(text), keys, np.float32([[0.5, 1.5], [2.5, 3.5]]))


def test_integer_rows_are_not_a_header(load_bytes):
    assert load_bytes("5 2 7\n6 1.5 1\n").index_to_key == ["5", "6"]
    assert load_bytes("a 0 1\nb 0.5 1\n").index_to_key == ["a", "b"]
    with pytest.warns(UserWarning, match="'sku'.* skipped as column labels"):
        assert load_bytes("sku 0 1 2\nb 0.5 1 2\n").index_to_key == ["b"]


@pytest.mark.parametrize("row", ["b,1.5,", "b,1.5", "b,nan,2", "b,x,2"])
@pytest.mark.parametrize("template", ["word,x,y\n{}\na,1,2\nc,3,4\n", "a,1,2\nc,3,4\n{}\n"])
def test_malformed_table_row_raises(load_bytes, template, row):
    with pytest.raises(ValueError, match="'b"):
        load_bytes(template.format(row))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (",key,dim_0,dim_1\n0,10,0.5,1\n1,20,2,3\n", [10, 20]),
        ("key,dim_1,dim_0,count,note\n10,1,0.5,7,a\n20,3,2,5,\n", [10, 20]),
        ("Export\n\nKEY ; DIM 0 ; DIM 1;\n10.0;0,5;1;\n20.0;2;3;\n", [10, 20]),
        (",id,0,1\n0,10,0.5,1\n1,20,2,3\n", ["10", "20"]),
        ("x,y,word\r\n0.5,1,a\r\n2,3,b\r\n", ["a", "b"]),
        (",name,index\na,0.5,1\nb,2,3\n", ["a", "b"]),
        ("word,name,index\na,0.5,1\nb,2,3\n", ["a", "b"]),
        ("word,0.5,1\nid,2,3\n", ["word", "id"]),
    ],
)
def test_column_names_select_key_and_dimensions(load_bytes, text, keys):
    vectors = load_bytes(text)
    assert vectors.index_to_key == keys
    assert vectors.vectors.tolist() == [[0.5, 1], [2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,x\na,1\nb,none\n", "row of 'b' .* got 'none' in column 2"),
        ("word,x,y\ra,1,2\rb,3,4\r", "line 1: a carriage return"),
        ("word,x,y,note\na,1,2,new\n", "row of 'a' .* got 'new' in column 4"),
    ],
)
def test_table_error_names_cause(load_bytes, text, message):
    with pytest.raises(ValueError, match=message):
        load_bytes(text)
