import io
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fastw2v import KeyedVectors, cooccurrence
from fastw2v.cli import main
from fastw2v.counts.stanford import RECORD


@pytest.fixture
def run_tool(tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)

    def run_command(command, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(command.split()) == status
        return capfdbinary.readouterr()[status]

    return run_command


def test_word2vec_writes_vocabulary_vectors_and_classes(run_tool, topic_file, topic_purity):
    run_tool(f"word2vec -train {topic_file} -save-vocab vocab")
    lines = Path("vocab").read_text().splitlines()
    assert (lines[0], len(lines)) == ("</s> 6000", 201)
    Path("vocab").write_text("\n".join(lines[:-1]))
    run_tool(f"word2vec -train {topic_file} -output v -read-vocab vocab -size 20 -binary 1 -cbow 0")
    vectors = KeyedVectors.load_word2vec_format("v", binary=True)
    assert vectors.index_to_key == [line.split()[0] for line in lines[:-1]]
    assert topic_purity(vectors.vectors_for_all(vectors.index_to_key[1:])) > 0.95

    run_tool(f"word2vec -train {topic_file} -output classes -size 20 -classes 30 -debug 0")
    rows = [line.split() for line in Path("classes").read_text().splitlines()[1:]]
    topic_counts = Counter(group for group, _ in {(group, int(w[1:]) // 20) for w, group in rows})
    assert np.mean(list(topic_counts.values())) < 1.2


@pytest.mark.parametrize(("threshold", "expected"), [(3.4, "0 new_york 0"), (3.5, "0 new york 0")])
def test_word2phrase_scores_by_the_number_of_tokens(run_tool, threshold, expected):
    Path("t").write_text("".join(f"{i} new york {-i}\n" for i in range(36)))  # 31 / 36² * 144
    run_tool(f"word2phrase -train t -output out -threshold {threshold}")
    assert Path("out").read_text().splitlines()[0] == expected


def test_vocab_count_breaks_ties_by_signed_bytes(run_tool):
    output = run_tool("vocab_count -min-count 2", "ab a é aé c c rare\nab a é aé c".encode())
    assert output.decode() == "c 3\né 2\naé 2\na 2\nab 2\n"
    assert run_tool("vocab_count -max-vocab 1", b"a b b") == b"b 2\n"


def test_cooccur_skips_unknown_words_before_distances(run_tool):
    Path("vocab.txt").write_text("b 2\na 1\n")
    records = run_tool("cooccur -symmetric 0 -window-size 2 -overflow-file x", b"a rare b b")
    assert np.frombuffer(records, RECORD).tolist() == [(1, 1, 1), (2, 1, 1.5)]


@pytest.mark.parametrize(
    ("record_count", "capacity"),
    [(0, 1024), (1000, 1024), (1024, 1024), (5000, 1024), (600_000, 10**6)],
)
def test_shuffle_permutes_across_chunks(run_tool, record_count, capacity):
    records = np.random.default_rng(0).integers(2**64, size=(record_count, 2), dtype=np.uint64)
    records[:, 0] = np.arange(record_count)
    records[::2, 1] = 0x7FF0000000000001  # A signaling NaN.
    shuffled = np.frombuffer(
        run_tool(f"shuffle -array-size {capacity} -seed 1", records.tobytes()), np.uint64
    )
    shuffled = shuffled.reshape(-1, 2)
    np.testing.assert_array_equal(shuffled[shuffled[:, 0].argsort()], records)
    assert not record_count or abs(np.corrcoef(shuffled[:, 0], records[:, 0])[0, 1]) < 0.1
    assert b"truncated" in run_tool("shuffle", records.tobytes() + b"x", status=1)


def test_glove_writes_and_reloads_stanford_files(run_tool, topic_file, topic_purity):
    cooccurrence(topic_file).save_stanford("cooccurrence.shuf.bin", "vocab.txt")
    flags = "glove -vector-size 12 -x-max 10 -seed 1"
    run_tool(f"{flags} -iter 15 -binary 2 -checkpoint-every 10 -save-gradsq 1 -save-init-param 1")
    vectors = KeyedVectors.load_word2vec_format("vectors.txt")
    parameters = np.fromfile("vectors.bin").reshape(2, 200, 13)
    np.testing.assert_allclose(vectors.vectors[:200], parameters[:, :, :12].sum(axis=0), atol=1e-6)
    np.testing.assert_allclose(vectors["<unk>"], vectors.vectors[100:200].mean(axis=0), atol=1e-6)
    assert topic_purity(vectors.vectors_for_all(vectors.index_to_key[:200])) > 0.95
    assert (np.fromfile("gradsq.000.bin") == 1).all()
    assert (np.fromfile("gradsq.bin") > np.fromfile("gradsq.010.bin")).all()

    reload_command = (
        f"{flags} -iter 0 -load-init-param 1 -init-param-file vectors.bin -save-file copy"
    )
    for model, rows in {
        0: np.hstack(parameters),
        1: parameters[0, :, :12],
        3: np.hstack(parameters[:, :, :12]),
    }.items():
        run_tool(f"{reload_command} -model {model} -write-header 1")
        np.testing.assert_array_equal(
            KeyedVectors.load_word2vec_format("copy.txt").vectors[:200], rows
        )
    assert b"expected 2 * 200 rows of 6" in run_tool(f"{reload_command} -vector-size 5", status=1)


@pytest.mark.parametrize(
    "command",
    [
        "word2vec -train t -output v -thread 2",
        "word2vec -size ten",
        "word2vec -size",
        "word2phrase -threshold nan",
        "vocab_count -min-count 5x",
        "vocab_count file.txt",
        "cooccur -symmetric 2",
        "shuffle -memory -1",
        "glove -model 4",
    ],
)
def test_invalid_flag_is_usage_error(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert "error: " in capsys.readouterr().err


@pytest.mark.parametrize("sample", ["1", "50"])
def test_word2vec_sample_of_one_or_more_disables_subsampling(run_tool, topic_file, sample):
    command = f"word2vec -train {topic_file} -output - -size 4 -iter 1 -threads 1 -debug 0"
    assert run_tool(f"{command} -sample {sample}") == run_tool(f"{command} -sample 0")


def test_errors_name_flags_of_c_program(run_tool):
    Path("t").write_text("a b\n")
    assert b"-size must be" in run_tool("word2vec -train t -output v -size 0", status=1)
    assert b"-min-count 5" in run_tool("word2vec -train t -output v", status=1)
