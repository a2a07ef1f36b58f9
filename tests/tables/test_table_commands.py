"""Vectors as tables, and the commands that read and write tables."""

import csv
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastw2v import Corpus, GloVe, KeyedVectors, Word2Vec
from fastw2v.cli import main
from fastw2v.vectors.approximate.index import ApproximateIndex

WORDS = ["=1+1", "'=x", "-2", "@a", "\t=", "it's", "7", "007", 'a,"b"', "1,\n", "\r", "", " é "]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_vectors(keys):
    matrix = np.random.default_rng(0).normal(size=(len(keys), 4)).astype(np.float32)
    vectors = KeyedVectors.from_arrays(keys, matrix, {"count": np.arange(len(keys)) + 5})
    vectors.save("v.fw2v")
    return vectors


def run_command(command):
    assert main(command.split()) == 0


def assert_equal_vectors(actual, expected):
    assert actual.index_to_key == expected.index_to_key
    np.testing.assert_array_equal(actual.vectors, expected.vectors, strict=True)


@pytest.mark.parametrize("keys", [WORDS, [7, -1, 2**62], ["7", "8"], [2**63, 0]])
@pytest.mark.parametrize("name", ["v.parquet", "v.csv", "v.csv.gz", "v.npy"])
def test_table_formats_read_back_unchanged(name, keys):
    expected = create_vectors(keys)
    run_command(f"convert v.fw2v -o {name}")
    run_command(f"convert {name} -o copy.fw2v")
    assert_equal_vectors(KeyedVectors.load("copy.fw2v"), expected)
    if name == "v.parquet":
        assert KeyedVectors.load("copy.fw2v").get_vecattr(keys[1], "count") == 6
    subset = KeyedVectors.load_word2vec_format(name, limit=2, words=keys[1:])
    assert_equal_vectors(subset, expected.vectors_for_all(keys[1:2]))


def test_no_csv_field_is_a_formula():
    create_vectors(WORDS)
    run_command("convert v.fw2v -o v.csv")
    run_command("neighbors v.fw2v -o n.csv")
    for name, index in [("v.csv", 0), ("n.csv", 0), ("n.csv", 2)]:
        with open(name, newline="", encoding="utf-8") as file:
            fields = [row[index] for row in csv.reader(file)]
        assert "'=1+1" in fields
        assert not any(field.startswith(tuple("=+-@\t\r")) for field in fields)


@pytest.mark.parametrize("convert", [pa.table, pl.DataFrame, duckdb.from_arrow, pa.Table.to_pandas])
@pytest.mark.parametrize("keys", [WORDS, [7, -1]])
def test_arrow_round_trip_keeps_keys_and_attributes(convert, keys):
    expected = create_vectors(keys)
    actual = KeyedVectors.from_arrow(convert(expected.to_arrow()))
    assert_equal_vectors(actual, expected)
    assert actual.get_vecattr(keys[1], "count") == 6
    actual.unit_normalize_all()


def test_wide_frame_has_keys_in_index_or_column():
    expected = create_vectors([7, 3])
    frame = pd.DataFrame(expected.vectors, pd.Index([7, 3]))
    for table in (frame, frame.assign(id=[7.0, 3.0])):
        assert_equal_vectors(KeyedVectors.from_arrow(table), expected)


@pytest.mark.parametrize(
    ("keys", "rows", "message"),
    [
        (["a", None], [[1], [2]], "row 2: the column 'key' has a null"),
        (["a", "b"], [[1, 2], [2]], "row 2: .* has 1 numbers; expected 2"),
        (["a", "b"], [[1, 2], [2, None]], "row 2: .* null"),
        (["a", "b"], [[1, 2], [2, np.inf]], "row 2: .* finite"),
        (["a", "a"], [[1], [2]], "each key must occur once"),
    ],
)
def test_bad_vector_table_raises(keys, rows, message):
    with pytest.raises(ValueError, match=message):
        KeyedVectors.from_arrow(pa.table({"key": keys, "vector": rows}))


def test_npy_without_matching_keys_raises():
    np.save("v.npy", np.ones((2, 2)))
    with pytest.raises(ValueError, match=r"v_keys\.json must exist"):
        KeyedVectors.load_word2vec_format("v.npy")
    Path("v_keys.json").write_text('["a"]')
    with pytest.raises(ValueError, match=r"2 rows .* got 1 values"):
        KeyedVectors.load_word2vec_format("v.npy")


@pytest.mark.parametrize("name", ["n.parquet", "n.csv", "n.tsv", "n.jsonl"])
def test_neighbors_table_equals_queries(name, monkeypatch):
    monkeypatch.setattr("fastw2v.cli.reports.neighbors._MAX_BATCH_QUERIES", 7)
    vectors = create_vectors(range(100, 130))
    run_command(f"neighbors v.fw2v --topn 3 -o {name}")
    actual = duckdb.sql(f"from '{name}'").fetchall()
    expected = [
        (key, rank, neighbor, pytest.approx(cosine, abs=1e-5))
        for key in vectors.index_to_key
        for rank, (neighbor, cosine) in enumerate(vectors.most_similar(key, topn=3), 1)
    ]
    assert actual == expected


def test_neighbors_of_some_keys_among_candidates(capfd):
    create_vectors(range(10))
    Path("keys.txt").write_text("5\n99\n2.0\n")
    Path("stock.txt").write_text("2\n")
    command = "neighbors v.fw2v --words keys.txt --candidates stock.txt"
    assert main(command.split()) == 1
    assert "keys.txt, line 2: Key '99' not present" in capfd.readouterr().err
    run_command(f"{command} --missing skip")
    output, errors = capfd.readouterr()
    assert [line.split(",")[:3] for line in output.splitlines()[1:]] == [["5", "1", "2"]]
    assert "'99'" in errors


def test_similar_accepts_float_id(capfd):
    create_vectors(range(10))
    outputs = []
    for key in ("2", "2.0"):
        run_command(f"similar v.fw2v {key}")
        outputs.append(capfd.readouterr().out.split()[3:])  # After the header.
    assert outputs[0] == outputs[1] != []


def test_neighbors_use_saved_index(capfd):
    ApproximateIndex(create_vectors(range(50))).save("index.fw2v")
    outputs = set()
    for flags in ("", "--approximate", "--index index.fw2v"):
        run_command(f"neighbors v.fw2v -n 2 {flags}")
        outputs.add(tuple(line.rpartition(",")[0] for line in capfd.readouterr().out.split()))
    assert len(outputs) == 1
    assert main(["neighbors", "v.fw2v", "--index", "index.fw2v", "--limit", "9"]) == 1


def test_info_describes_each_kind(capsys):
    corpus = Corpus([["a", "b", "c"]] * 9, lowercase=True)
    corpus.save("corpus.fw2v")
    Word2Vec(corpus, vector_size=4, window=3, sample=0).save("model.fw2v")
    GloVe(corpus, vector_size=4, epochs=1).save("glove.fw2v")
    expected = {
        "corpus.fw2v": {"kind": "Corpus", "documents": 9, "tokens": 27},
        "model.fw2v": {"kind": "Word2Vec", "shape": [3, 4], "format_version": 2},
        "glove.fw2v": {"kind": "GloVe", "format": "native"},
        "v.parquet": {"format": "Parquet", "rows": 3},
        **{name: {"shape": [3, 4]} for name in ("v.bin", "v.csv", "v.npy")},
    }
    for name, entries in expected.items():
        if name.startswith("v."):
            run_command(f"convert model.fw2v -o {name}")
        run_command(f"info {name} --json")
        assert json.loads(capsys.readouterr().out).items() >= entries.items()
    run_command("info model.fw2v")
    assert {"  window: 3", "  lowercase: true"} <= set(capsys.readouterr().out.splitlines())


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("stored/*.fw2v")), ids=str)
def test_info_reads_version_1(path, capsys):
    assert main(["info", str(path)]) == 0
    assert "format_version: 1" in capsys.readouterr().out


def test_train_on_graph(topic_walks, topic_purity, capsys):
    np.savetxt("edges.txt", topic_walks[:3000, :2], "%d")
    Path("nodes.txt").write_text("500\n")
    run_command("train edges.txt --graph -p 0.5 -q 2 --size 16 --nodes nodes.txt -q -o v.parquet")
    assert not capsys.readouterr().err
    vectors = KeyedVectors.from_arrow("v.parquet")
    assert set(vectors.index_to_key) == {*range(200), 500}
    assert topic_purity(vectors) > 0.9


def test_flags_override_graph_defaults():
    Path("edges.txt").write_text("1 2\n")
    run_command("train edges.txt --graph --window 3 --sample 0 --checkpoint m.fw2v -o v.txt")
    model = Word2Vec.load("m.fw2v")
    assert (model.window, model.epochs, model.min_count, model.alpha) == (3, 1, 1, 0.025)


def test_train_on_events(topic_walks, topic_purity):
    users = np.arange(len(topic_walks)).repeat(20)
    frame = pd.DataFrame({"user": users, "item": topic_walks.ravel(), "time": 0})
    frame.sample(frac=1, random_state=0).to_parquet("events.parquet")
    run_command("train events.parquet --group-by user --column item --order-by time -o v.csv")
    assert topic_purity(KeyedVectors.load_word2vec_format("v.csv")) > 0.95


PROSE = """It was late. The road went on over the hills and
down to the sea, where the boats lay still and
"""


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("# nodes\n" + "1\t2\n" * 20, "", "edge list"),
        ("source,target,kind\n" + "a,b,c\n" * 20, "", "edge list; add --graph"),
        ("user_id,ts,sku\n" + "1,2,3\n" * 20, "", "--group-by user_id --column sku --order-by ts"),
        ("1 7 5 1700000000\n" * 20, "", "event log"),
        ("user,item\n" + "1,2\n" * 20, "--column item", "add --group-by"),
        ((PROSE * 4 + "\n") * 4, "--tokenize", "add --split paragraphs"),
        ((PROSE * 4 + "\n") * 4, "--tokenize --split paragraphs", None),
        ("one plain sentence on each line of the file , which is long .\n" * 20, "", None),
    ],
)
def test_train_names_flag_that_fits(text, flags, expected, capsys):
    Path("input.txt").write_text(text)
    main(f"train input.txt {flags} --sample 0 --size 2 -q -o v.txt".split())
    errors = capsys.readouterr().err
    assert expected in errors if expected else not errors


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-p 2", "--return-parameter needs --graph"),
        ("--graph --no-header -q 0", "--in-out-parameter must be greater than 0"),
        ("--graph --lowercase", "--lowercase is for text"),
        ("--graph --column a", "--column does not apply"),
        ("--group-by a", "needs --column"),
        ("--max-gap 1h", "--max-gap needs --group-by"),
        ("--group-by a --column b --max-gap 1h", "pass --order-by"),
        ("--format npy", "contradicts"),
    ],
)
def test_conflicting_train_flags_are_errors(flags, message, capsys):
    Path("input.txt").write_text("a,b\n1,2\n")
    assert main(f"train input.txt {flags} -o v.txt".split()) == 1
    assert message in capsys.readouterr().err


def test_limit_keeps_attributes_of_parquet_file():
    create_vectors(list("abcd"))
    run_command("convert v.fw2v -o v.parquet")
    run_command("convert v.parquet --limit 2 -o copy.fw2v")
    assert KeyedVectors.load("copy.fw2v").expandos["count"].tolist() == [5, 6]


def test_from_arrow_names_repeated_key_and_csv_reader():
    with pytest.raises(ValueError, match="the key 7 is in rows 1 and 3"):
        KeyedVectors.from_arrow({"key": [7, 8, 7], "vector": [[1.0]] * 3})
    Path("v.csv").write_text("word,x\na,1\n")
    with pytest.raises(ValueError, match="load_word2vec_format"):
        KeyedVectors.from_arrow("v.csv")


def test_info_rejects_edge_list(capsys):
    Path("edges.txt").write_text("3 4\n" + "4 5\n" * 20)
    assert main(["info", "edges.txt"]) != 0
    assert "line 2: expected a word and 4 numbers" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["-q0", "-q=0"])
def test_attached_q_is_node2vec_parameter(flag, capsys):
    Path("edges.txt").write_text("1 2\n")
    assert main(["train", "edges.txt", "--graph", flag, "-o", "v.txt"]) != 0
    assert "got 0" in capsys.readouterr().err
