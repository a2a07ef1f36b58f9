import argparse
import errno
import os
from pathlib import Path

import numpy as np
import pytest

from fastw2v import Corpus, KeyedVectors, Word2Vec
from fastw2v.cli import create_parser, main
from fastw2v.cli.paths import InputPath, OutputPath

TRAIN = "train corpus.txt --size 2 --epochs 1 --min-count 1 --sample 0 -q"


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("a b c a b c\n" * 20)
    Path("v.txt").write_text("3 2\na 1 0\nb 0 1\nc 1 1\n")
    for name in ("list.txt", "list.svg", "list.bin", "list.002.txt", "list_metadata.tsv"):
        Path(name).write_text("a b\n")
    os.link("list.txt", "link.txt")


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *(
            (command, "also an input")
            for command in [
                f"{TRAIN} --stop-words list.txt -o list.txt",
                f"{TRAIN} --stop-words link.txt -o ./list.txt",
                f"{TRAIN} --freeze-words list.txt -o new.txt --checkpoint list.txt",
                f"{TRAIN} --pretrained v.txt -o v.txt",
                "phrases corpus.txt --connector-words list.txt -o list.txt",
                "phrases corpus.txt --stop-words list.txt -o list.txt",
                "convert v.txt --words list.txt -o list.txt",
                "convert v.txt --words list_metadata.tsv -o list.tsv",
                "debias v.txt --pairs v.txt --targets v.txt list.txt -o list.txt",
                "plot v.txt --pairs list.svg -o list.svg",
                "word2vec -train corpus.txt -read-vocab list.txt -save-vocab list.txt",
                "word2phrase -train corpus.txt -output corpus.txt",
                "glove -input-file v.txt -vocab-file v.txt -binary 1 -save-file list "
                "-load-init-param 1 -init-param-file list.bin",
                "glove -input-file v.txt -vocab-file list.002.txt -save-file list "
                "-checkpoint-every 2",
            ]
        ),
        *(
            (command, "a file each")
            for command in [
                f"{TRAIN} -o new.fw2v --checkpoint ./new.fw2v",
                f"{TRAIN} -o new.tsv --checkpoint new_metadata.tsv",
                "word2vec -train corpus.txt -output new -save-vocab new",
                "glove -input-file v.txt -vocab-file v.txt -save-file new -gradsq-file new",
            ]
        ),
        *(
            (f"{command} new{extension}", "extension")
            for command in (f"{TRAIN} -o", "convert v.txt -o", "word2vec -train v.txt -output")
            for extension in (".npz", ".XLSX", ".json.gz", ".pkl")
        ),
        ("word2vec -train v.txt -output new.npy", "extension"),
        ("convert v.txt -o new.parquet.gz", "cannot be compressed"),
        (f"{TRAIN} -o new.model", "gensim pickle"),
        ("phrases corpus.txt -o new.fw2v.gz", "cannot be compressed"),
        ("plot v.txt -o new.txt", ".png or .svg"),
        ("convert v.txt -o new.bin --format text", "contradicts"),
        ("convert v.txt -o new.txt --format native", "contradicts"),
        ("convert v.txt -o - --format projector", "two files"),
    ],
)
def test_invalid_output_is_rejected_before_any_write(command, message, capsys):
    expected = read_directory()
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert read_directory() == expected


def test_every_free_text_argument_is_a_declared_path_or_not_a_path():
    non_paths = {"filename", "member", "tag_column"}
    non_paths |= {"encoding", "column", "lemmatize", "stem", "delimiter", "words", "a", "b", "c"}
    non_paths |= {"group_by", "order_by", "max_gap", "time_format", "source", "target", "weight"}
    derived_paths = {"save_file", "gradsq_file", "init_param_file", "init_gradsq_file"}
    never_opened = {"overflow_file", "temp_file"}
    [commands] = [
        action
        for action in create_parser()._actions
        if isinstance(action, argparse._SubParsersAction)
    ]
    actions = [action for parser in commands.choices.values() for action in parser._actions]
    untyped = [action for action in actions if action.type in (None, str) and action.nargs != 0]
    assert {action.dest for action in untyped if not action.choices} == (
        non_paths | derived_paths | never_opened
    )
    file_types = {action.type for action in actions if action.metavar == "FILE"}
    assert all(issubclass(path_type, InputPath | OutputPath) for path_type in file_types)


def test_dash_writes_to_standard_output(capfdbinary):
    assert main(["convert", "v.txt", "-o", "-", "--format", "glove", "--limit", "1"]) == 0
    assert capfdbinary.readouterr().out.split()[0] == b"a"
    assert not Path("-").exists()


def get_recovery_path(capsys):
    [path] = Path().glob("recovered-*.fw2v")
    assert str(path.resolve()) in capsys.readouterr().err
    return path


@pytest.mark.parametrize(
    "command", [f"{TRAIN} -o new.txt", "word2vec -train corpus.txt -output new.txt -sample 0"]
)
def test_vectors_are_recovered_if_output_fails(command, monkeypatch, capsys):
    def fail_write(*_arguments, **_options):
        raise OSError(errno.EIO, "I/O error")

    monkeypatch.setattr(KeyedVectors, "save_word2vec_format", fail_write)
    assert main(command.split()) == 1
    assert set(KeyedVectors.load(get_recovery_path(capsys)).index_to_key) >= {"a", "b", "c"}


def test_vectors_are_recovered_if_format_rejects_key(capsys):
    Corpus([["new york", "b"]] * 5).save("corpus.fw2v")
    assert main(["train", "corpus.fw2v", "-o", "new.bin", "--sample", "0"]) == 1
    assert "new york" in KeyedVectors.load(get_recovery_path(capsys))


def test_model_is_recovered_if_checkpoint_fails(monkeypatch, capsys):
    def fail_write(*_arguments):
        raise OSError(errno.EROFS, "read-only file system")

    assert main(f"{TRAIN} --workers 1 -o expected.fw2v".split()) == 0
    monkeypatch.setattr(Word2Vec, "_write_checkpoint", fail_write)
    assert main(f"{TRAIN} --workers 1 -o new.txt --checkpoint run.fw2v".split()) == 1
    recovered = Word2Vec.load(get_recovery_path(capsys))
    np.testing.assert_array_equal(recovered.wv.vectors, KeyedVectors.load("expected.fw2v").vectors)
