import contextlib
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from fastw2v import KeyedVectors, Word2Vec
from fastw2v.cli import main

COMMAND = [sys.executable, "-m", "fastw2v"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz"])
def test_command_output_equals_library_result(topic_file, tmp_path, name):
    flags = "--model cbow --hs --negative 2 --size 12 --epochs 1 --workers 1 --alpha 0.03"
    assert main(["train", str(topic_file), "-o", str(tmp_path / name), *flags.split()]) == 0
    model = Word2Vec(None, topic_file, 12, 0.03, hs=1, negative=2, epochs=1, workers=1)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    assert loaded.index_to_key == model.wv.index_to_key
    np.testing.assert_array_equal(loaded.vectors, model.wv.vectors)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("model", ["skipgram", "cbow", "glove", "svd"])
def test_each_model_learns_with_its_defaults(topic_file, topic_purity, tmp_path, model):
    output = str(tmp_path / "v.fw2v")
    assert main(["train", str(topic_file), "-o", output, "--model", model, "--size", "12"]) == 0
    assert topic_purity(KeyedVectors.load(output)) > 0.95


@posix_only
def test_train_reads_stdin_and_writes_stdout(topic_file):
    result = subprocess.run(
        [*COMMAND, "train", "-", "-o", "-", "--size", "4", "-q"],
        input=topic_file.read_bytes(),
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout.startswith(b"200 4\nw")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.txt -o out.txt", "missing.txt: No such file"),
        ("in.txt -o out.txt --min-count 9999", "vocabulary is empty"),
        ("in.txt -o out.txt --negative 0", "no loss to train"),
        ("in.txt -o out.txt --window 0", "--window must be"),
        ("in.txt -o out.txt --encoding nope", "unknown encoding"),
        ("in.txt -o out.txt --alpha 99", "diverged"),
        ("in.txt -o nowhere/out.txt", "nowhere/out.txt: No such file"),
        ("in.txt -o out.txt --model glove --negative 3", "--negative is for --model skipgram"),
        ("in.txt -o out.txt --model glove --learning-rate 1e4", "diverged"),
        ("in.txt -o out.txt --model svd --shift 0", "--shift must be"),
        ("in.txt -o out.fw2v.gz", "cannot be compressed"),
        (". -o new.txt", "put it outside"),
        ("in.txt -o v.lz4", "only .gz"),
        ("in.txt -o .", "Is a directory"),
        ("out.txt -o out.txt", "also an input"),
    ],
)
def test_failure_prints_one_line_and_preserves_existing_output(
    topic_file, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_bytes(topic_file.read_bytes())
    (tmp_path / "out.txt").write_text("old")
    assert main(["train", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "out.txt").read_text() == "old"
    assert sorted(os.listdir()) == ["in.txt", "out.txt"]


@posix_only
def test_file_size_limit_preserves_existing_output(topic_file, tmp_path):
    import resource

    (tmp_path / "out.txt").write_text("old")
    result = subprocess.run(
        [*COMMAND, "train", topic_file, "-o", tmp_path / "out.txt", "-q"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)},
    )
    assert "out.txt: File too large; the training result could not be saved" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
def test_terminal_shows_progress_and_sigint_exits_with_130(topic_file, tmp_path):
    import pty
    import termios

    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [*COMMAND, "train", topic_file, "-o", tmp_path / "v.txt", "--epochs", "100000"]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        output = b""
        while b"loss" not in output:
            output += os.read(reader, 4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    assert process.returncode == 130
    assert all(part in output for part in (b"words/s", b"left", b"interrupted"))
    assert b"Traceback" not in output
    assert not os.listdir(tmp_path)


def test_demo_finds_related_words(capsys):
    assert main(["demo", "month"]) == 0
    neighbors = capsys.readouterr().out.split("month:")[1].splitlines()[0]
    assert {"day", "year", "week"} & set(neighbors.replace(",", " ").split())
