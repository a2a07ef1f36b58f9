import json
import logging
import signal
import threading
import warnings
from pathlib import Path

import pytest

from fastw2v import KeyedVectors
from fastw2v.cli import create_parser, main
from fastw2v.cli.messages import MessageFormatter
from fastw2v.cli.output import print_table


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("model", "message", "expected"),
    [
        (
            "cbow",
            "bad byte; pass encoding=..., or unicode_errors='replace'",
            "bad byte; pass --encoding, or --errors replace",
        ),
        ("cbow", "no keys; pass no_header=True", "no keys"),
        ("cbow", "bad; pass binary=True, or encoding=...", "bad; pass --encoding"),
        ("cbow", "bad; delete it, or pass binary=True", "bad; delete it"),
        ("cbow", "bad; delete it, or pass resume=True", "bad; delete it, or pass --resume"),
        ("cbow", "the key 'a; min_count=1' isn't valid", "the key 'a; min_count=1' isn't valid"),
        ("cbow", "seed=1/t is empty; lower min_count", "seed=1/t is empty; lower --min-count"),
        ("cbow", "hs=0 with negative=0 fails", "no --hs with --negative 0 fails"),
        ("cbow", "bad; pass shrink_windows=False", "bad; pass --fixed-window"),
        ("glove", "bad; pass symmetric=True", "bad; omit --left-only"),
        ("cbow", "alpha must be positive", "--alpha must be positive"),
        ("glove", "alpha must be positive", "--weight-exponent must be positive"),
    ],
)
def test_parameters_are_translated_to_flags(model, message, expected):
    arguments = create_parser().parse_args(["train", "t", "-o", "v", "--model", model])
    formatter = MessageFormatter(arguments.get_flags(arguments), ["seed=1/t"])
    assert formatter.translate_options(message) == expected


@pytest.mark.parametrize(
    ("name", "row"), [("t.csv", "1,a b"), ("t.TSV", "1\ta b"), ("t.jsonl", '{"a": 1}')]
)
@pytest.mark.parametrize("command", ["train", "phrases"])
def test_table_without_column_is_an_error(command, name, row, capsys):
    Path("first.txt").write_text("a b\n")
    Path(name).write_text(f"{row}\n" * 3)
    assert main([command, "first.txt", name, "-o", "out.txt"]) == 1
    assert "--column" in capsys.readouterr().err


def test_empty_column_is_named(capsys):
    Path("t.csv").write_text("id,note\n1,\n2,\n")
    assert main(["train", "t.csv", "--column", "note", "-o", "v.txt"]) == 1
    assert "'note'" in capsys.readouterr().err


def test_encoding_applies_to_word_lists_and_pretrained_vectors():
    Path("t.txt").write_text("é ü ñ\n" * 9, "latin-1")
    Path("stop.txt").write_text("ñ\n", "latin-1")
    Path("v.txt").write_text("é 1 2\nñ 3 4\n", "latin-1")
    flags = "--stop-words stop.txt --pretrained v.txt --freeze --sample 0 --encoding latin-1"
    assert main(f"train t.txt -o out.fw2v {flags}".split()) == 0
    vectors = KeyedVectors.load("out.fw2v")
    assert (vectors.index_to_key, vectors["é"].tolist()) == (["é", "ü"], [1, 2])


def test_encoding_and_rating_column_apply_to_test_sets(capsys):
    Path("v.txt").write_text("é 1 0\nb 4 3\nc 0 1\nd -1 1\n", "latin-1")
    Path("p.csv").write_text("w1,w2,low,high\né,b,1,9\né,c,2,5\né,d,3,1\n", "latin-1")
    Path("a.txt").write_text(": all\né b c d\n", "latin-1")
    command = "evaluate v.txt --pairs p.csv --analogies a.txt --encoding latin-1 --json"
    for column, expected in {"low": -1, "high": 1, "3": 1}.items():
        assert main([*command.split(), "--rating-column", column]) == 0
        results = json.loads(capsys.readouterr().out)
        assert results["pairs"]["p.csv"]["spearman"] == pytest.approx(expected)
        assert results["analogies"]["a.txt"][0]["correct"] == 1


def test_key_type_int_restores_integer_keys():
    Path("v.txt").write_text("2 2\n50 1 0\n0 0 1\n")
    assert main(["convert", "v.txt", "-o", "v.fw2v", "--key-type", "int"]) == 0
    assert KeyedVectors.load("v.fw2v").index_to_key == [50, 0]


def test_query_in_another_case_finds_lower_case_word(capsys):
    Path("t.txt").write_text("Paris France\n" * 9)
    assert main(["train", "t.txt", "-o", "v.txt", "--lowercase", "--sample", "0"]) == 0
    assert main(["similar", "v.txt", "Paris", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["Paris"][0]["word"] == "france"


def test_main_restores_globals_and_runs_in_any_thread(monkeypatch):
    def get_globals():
        loggers = logging.getLogger(), logging.getLogger("fastw2v")
        logging_state = [(logger.level, list(logger.handlers)) for logger in loggers]
        warning_state = warnings.showwarning, list(warnings.filters)
        return logging_state, warning_state, signal.getsignal(signal.SIGTERM)

    monkeypatch.setattr(logging.getLogger("fastw2v"), "propagate", False)
    Path("v.txt").write_text("a 1 0\nb 0 1\n")
    expected = get_globals()
    statuses = [main(["similar", "v.txt", "a"]), main(["similar", "missing.txt", "a"])]
    thread = threading.Thread(target=lambda: statuses.append(main(["similar", "v.txt", "a"])))
    thread.start()
    thread.join()
    assert statuses == [0, 1, 0]
    assert get_globals() == expected


def test_table_aligns_wide_and_combining_characters(capsys):
    print_table(["word", "n"], [("東京", 1), ("e\u0301", 22)])
    assert capsys.readouterr().out == "word   n\n東京   1\ne\u0301     22\n"
