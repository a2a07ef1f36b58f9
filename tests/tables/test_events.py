"""`Corpus.from_events`, and columns of documents in Arrow-compatible tables."""

import datetime
import gzip
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from fastw2v import Corpus, KeyedVectors, Word2Vec

KINDS = ["pandas", "polars", "duckdb", "arrow", "parquet", "feather", "jsonl", "csv.gz"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("fastw2v.text.columnar.batches.BATCH_ROWS", 97)
    monkeypatch.setattr("fastw2v.text.columnar.grouping._TASK_VALUES", 50)


def convert_frame(frame, kind, tmp_path):
    table = pa.table(frame)
    path = tmp_path / f"table.{kind}"
    writers = {
        "parquet": lambda: parquet.write_table(table, path, row_group_size=150),
        "feather": lambda: feather.write_feather(table, path),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True, date_format="iso"),
        "csv.gz": lambda: frame.to_csv(path, index=False),
    }
    if kind in writers:
        writers[kind]()
        return path
    convert = {"polars": pl.from_arrow, "duckdb": duckdb.from_arrow, "arrow": pa.table}
    return convert[kind](table) if kind in convert else frame


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("id_type", ["int64", "float64", "string", "category"])
def test_events_equal_stable_pandas_grouping(tmp_path, kind, id_type):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(-5, 25, (600, 3)), columns=["user", "item", "time"])
    if id_type in ("string", "category"):
        frame[["user", "item"]] = "é" + frame[["user", "item"]].astype(str)
        frame["time"] = pd.to_datetime(frame["time"], unit="h")
    groups = frame.sort_values("time", kind="stable").groupby("user")["item"].agg(list)
    expected = Corpus(list(groups[frame["user"].unique()]))
    frame = frame.astype({"user": id_type, "item": id_type})
    actual = Corpus.from_events(convert_frame(frame, kind, tmp_path))
    assert list(actual) == list(expected)
    assert list(map(repr, actual.index_to_key)) == list(map(repr, expected.index_to_key))
    assert np.array_equal(actual.counts, expected.counts)


@pytest.mark.parametrize(
    ("times", "max_gap"),
    [
        ([-60, 0, 61, 5, 62], 60),
        ([-1.5, -0.0, 1.6, 0.0, 1.7], "1.5"),
        (np.array([-60, 0, 61, 5, 62], "M8[m]").astype("M8[ns]"), "1h"),
        (np.array([-60, 0, 61, 5, 62], "M8[s]"), 60),
        (np.array([-60, 0, 61, 5, 62], "M8[D]"), datetime.timedelta(60)),
        (
            [f"2026-01-01T{time}" for time in ("01:00+01", "01:00Z", "02:01Z", "00:00Z", "03:00Z")],
            "60min",
        ),
    ],
)
def test_gap_longer_than_max_gap_splits_group(times, max_gap):
    events = {"user": [1, 1, 1, 2, 1], "item": list("abcde"), "time": times}
    assert list(Corpus.from_events(events, max_gap=max_gap)) == [["a", "b"], ["c", "e"], ["d"]]


def test_large_batches_of_small_and_large_ids(monkeypatch):
    monkeypatch.setattr("fastw2v.text.columnar.batches.BATCH_ROWS", 2**14)
    items = np.random.default_rng(0).integers(-500, 30_000, 60_000) * 400
    corpus = Corpus.from_events({"user": np.arange(60_000) // 9, "item": items}, order_by=None)
    assert np.array_equal(np.array(corpus.index_to_key)[corpus.ids], items)
    assert np.array_equal(corpus.offsets[:-1], np.arange(0, 60_000, 9))


def test_several_group_columns_and_row_order():
    events = {"user": [1, 1, 2, 1], "day": list("xyxx"), "item": [4, 3, 2, 1]}
    assert list(Corpus.from_events(events, ["user", "day"], order_by=None)) == [[4, 1], [3], [2]]


def test_integer_ids_survive_training_and_saving(tmp_path):
    items = [2**62 + 1, -3, 7] * 20
    corpus = Corpus.from_events({"user": [0] * 60, "item": items}, order_by=None)
    Word2Vec(corpus, sample=0).wv.save(tmp_path / "items.fw2v")
    assert set(KeyedVectors.load(tmp_path / "items.fw2v").index_to_key) == set(items)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffuser,item,time\r\nu,8,2\r\n\r\nu,7.0,1\r\n,,\r\nv,7,10",
        'sep=;\nExport;;\n\n"user";"item";"time"\nu;8;2\n# note\nu;7;1\n# a;b;c\nv;7;10\n',
        'time\tnote\tuser\titem\n2\t"a\nb"\tu\t8\n1.0\t5" disk\tu\t7\n1e1\t\tv\t7\n',
        "user, item, time\nu, 8, 2\nu, 7, 1\nv, 7, 10\n",
        '{"user":"u","item":8,"time":2,"x":1}\n\n{"user":"u","item":7.0,"time":1.5,"x":"a"}\n'
        '{"item":7,"user":"v","time":10}\n',
    ],
)
def test_text_variants_give_same_corpus(tmp_path, text):
    (tmp_path / "events").write_bytes(text.encode())
    assert list(Corpus.from_events(tmp_path / "events")) == [[7, 8], [7]]


def test_directory_is_one_table(tmp_path):
    parquet.write_table(pa.table({"user": [1], "item": [7], "time": [3]}), tmp_path / "a.parquet")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"time,item,user\n2.5,7.0,1\n1,8,1.0\n"))
    (tmp_path / "_SUCCESS").write_text("{}")
    assert list(Corpus.from_events(tmp_path)) == [[8, 7, 7]]


def test_time_format_parses_ambiguous_dates(tmp_path):
    (tmp_path / "t.csv").write_text("user,item,time\n1,a,1/2/2026\n1,b,2/1/2026\n")
    with pytest.raises(ValueError, match=r"row 1: .* '1/2/2026'.*time_format="):
        Corpus.from_events(tmp_path / "t.csv")
    assert list(Corpus.from_events(tmp_path / "t.csv", time_format="%d/%m/%Y")) == [["b", "a"]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("column", ["user", "item", "time"])
def test_null_names_row_and_column(tmp_path, kind, column):
    frame = pd.DataFrame(np.ones((300, 3)), columns=["user", "item", "time"])
    frame.loc[200, column] = None
    with pytest.raises(ValueError, match=f"row 201: the column '{column}' has a null"):
        Corpus.from_events(convert_frame(frame, kind, tmp_path))
    with pytest.raises(ValueError, match=r"no column 'x', only \['user', 'item', 'time'\]"):
        Corpus.from_events(convert_frame(frame, kind, tmp_path), item="x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,time\n1,2,3\n1,2\n", "row 2: a malformed row: 2 fields, expected 3"),
        ('user,item,time,note\n1,2,3,"a\n1,2,3,b\n', "line 2: .* no closing quote"),
        ("user,item,time\n1,2,3\n1,NA,3\n", "row 2, column 'item': 'NA' is a null"),
        ("user,item,time\n1,2,3\n1,2,nan\n", "row 2: .* expected a finite number"),
        ("user,item,time\n1,2,3\n1,2,3\n1,2,noon\n", "row 3: .* 'noon'"),
        ('{"user":1,"item":1,"time":1}\n{"user":1,"item":"a","time":1}\n', "row 2: .*item"),
        ('{"user":1,"item":1,"time":1}\n{"user":1,"time":1}\n', "row 2: .* null"),
        ('{"user":1,"item":1.5,"time":1}\n', "row 1: .* exact integer"),
        ('{"user":1,"item":1e17,"time":1}\n', "row 1: .* exact integer"),
        ("PAR1\x15 truncated", "cannot read"),
    ],
)
def test_bad_event_file_names_row(tmp_path, text, message):
    (tmp_path / "events").write_text(text)
    with pytest.raises(ValueError, match=message):
        Corpus.from_events(tmp_path / "events")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_gap": "1h"}, "unit is unknown"),
        ({"max_gap": -1}, "max_gap must"),
        ({"max_gap": 1, "order_by": None}, "requires a column of times"),
        ({"item": "user"}, "both"),
    ],
)
def test_invalid_event_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        Corpus.from_events({"user": [1], "item": [1], "time": [1]}, **options)


def test_missing_pyarrow_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ModuleNotFoundError, match=r"fastw2v\[tables\]"):
        Corpus.from_events({"user": [1], "item": [1], "time": [1]})


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_column_of_texts_or_lists_is_read_by_row(tmp_path, kind):
    columns = {
        "text": ["It's\nraining.", "", "Ünï ab"] * 70,
        "words": [["a b", "", "Ü"], [], ["a b"]] * 70,
        "ids": [[7, -1], [], [2**40]] * 70,
    }
    frame = pd.DataFrame(columns)
    for name, values in columns.items():
        read = Corpus.from_texts if name == "text" else Corpus
        table = convert_frame(frame, kind, tmp_path)
        actual = Corpus(table, column=name, tokenize=True, lowercase=True)
        assert list(actual) == list(read(values, tokenize=True, lowercase=True))


def test_sliced_arrow_arrays_are_read():
    lists = pa.chunked_array([pa.array([["x"], ["a", "b"], ["c"]])[1:], [["a"]]])
    assert list(Corpus(lists)) == [["a", "b"], ["c"], ["a"]]
    assert list(Corpus.from_texts(pa.array(["x", "a, b"])[1:])) == [["a", ",", "b"]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", None], "row 2: .* null"),
        ([[1, 2], None], "row 2: .* null"),
        ([[1, 2], [], [3, None]], "row 3: .* null"),
        ([1, 2], "group_by="),
    ],
)
def test_bad_document_column_raises(values, message):
    with pytest.raises(ValueError, match=message):
        Corpus(pa.table({"x": values, "y": values}), column="x")
    with pytest.raises(ValueError, match=r"columns \['x', 'y'\].*column="):
        Corpus(pa.table({"x": values, "y": values}))


def test_group_column_may_have_dates_or_booleans():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 1, 1)]
    events = {"day": days, "is_member": [True, True, True, False], "item": [5, 6, 7, 8]}
    corpus = Corpus.from_events(events, ["day", "is_member"], order_by=None)
    assert list(corpus) == [[5, 7], [6], [8]]


def test_times_may_end_in_utc():
    times = ["2019-10-01 00:00:01.5 UTC", "2019-10-01 00:00:00 UTC"]
    assert list(Corpus.from_events({"user": [1, 1], "item": [7, 8], "time": times})) == [[8, 7]]
