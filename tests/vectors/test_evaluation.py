import json

import numpy as np
import pytest

from fastw2v import KeyedVectors
from fastw2v.cli import main


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    """Word xi is thing i plus offset x, with noise. A capital form shadows some words."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    grid = random.normal(size=(40, 1, 8)) + random.normal(size=(3, 8))
    keys = [f"{kind}{i}" for i in range(40) for kind in "abc"] + [f"A{i}" for i in range(40)]
    values = np.vstack([grid.reshape(-1, 8), grid[:, 0]]) + 0.4 * random.normal(size=(160, 8))
    KeyedVectors.from_arrays(keys, values.astype(np.float32)).save_word2vec_format("v.txt")
    lines = []
    for kind in "bc":
        lines += [f": {kind} to a"]
        lines += [f"{kind}{i} a{i} {kind}{j} a{j}" for i, j in random.integers(44, size=(150, 2))]
    (tmp_path / "questions.txt").write_text("\n".join(lines))
    pairs = [f"a{i}\tB{j}\t{(i == j) + random.random():.2f}" for i in range(45) for j in (i, i + 1)]
    (tmp_path / "pairs.txt").write_text("# comment\n" + "\n".join(pairs))
    return KeyedVectors.load_word2vec_format("v.txt")


@pytest.fixture
def implementations(vectors, gensim_models):
    return vectors, gensim_models.KeyedVectors.load_word2vec_format("v.txt")


@pytest.mark.parametrize(
    "options",
    [{}, {"restrict_vocab": 60}, {"dummy4unknown": True}, {"case_insensitive": False}],
    ids=str,
)
def test_analogy_scores_match_gensim(implementations, options):
    (score, sections), expected = (
        v.evaluate_word_analogies("questions.txt", **options) for v in implementations
    )
    assert 0.1 < score == expected[0] < 1
    assert [{k: s[k] for k in ("section", "correct", "incorrect")} for s in sections] == expected[1]
    assert sections[-1]["unknown"]


@pytest.mark.parametrize("options", [{}, {"restrict_vocab": 60}, {"dummy4unknown": True}], ids=str)
def test_pair_scores_match_gensim(implementations, options):
    vectors, reference = (
        np.hstack(v.evaluate_word_pairs("pairs.txt", **options)) for v in implementations
    )
    np.testing.assert_allclose(vectors, reference, atol=1e-6)


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", " ", ", "])
def test_pairs_accept_spreadsheet_variants(vectors, tmp_path, delimiter):
    text = (tmp_path / "pairs.txt").read_text().replace("# comment", "Word 1\tWord 2\tHuman (mean)")
    (tmp_path / "p.csv").write_bytes(
        text.replace("\t", delimiter).replace("\n", "\r\n\r\n").encode("utf-8-sig")
    )
    assert vectors.evaluate_word_pairs("p.csv") == vectors.evaluate_word_pairs("pairs.txt")


def test_malformed_line_error_has_line_number(vectors, tmp_path):
    (tmp_path / "bad.txt").write_text("a1 a2 3\n\na1 a2\n")
    with pytest.raises(ValueError, match=r"bad\.txt, line 3: not two words and a number"):
        vectors.evaluate_word_pairs("bad.txt")
    with pytest.raises(ValueError, match=r"bad\.txt, line 1: not four words"):
        vectors.evaluate_word_analogies("bad.txt")


def test_malformed_line_is_skipped_with_warning(vectors, tmp_path):
    (tmp_path / "q.txt").write_text((tmp_path / "questions.txt").read_text() + "\nnew york a b c")
    with pytest.warns(UserWarning, match="line 303: not four words"):
        actual = vectors.evaluate_word_analogies("q.txt")
    assert actual == vectors.evaluate_word_analogies("questions.txt")


def run_command(capsys, command):
    assert main(command.split()) == 0
    output = capsys.readouterr().out
    return json.loads(output) if "--json" in command else output


@pytest.mark.parametrize("method", ["cosine", "cosmul", "euclidean"])
def test_evaluate_command_reports_scores(vectors, capsys, method):
    command = f"evaluate v.txt --analogies questions.txt --pairs pairs.txt --method {method}"
    report = run_command(capsys, command + " --json")
    total = report["analogies"]["questions.txt"][-1]
    assert total["questions"] == 300 > total["answered"] > total["correct"] > 30
    assert report["pairs"]["pairs.txt"]["coverage"] == pytest.approx(79 / 90)
    assert (
        f"{100 * total['accuracy']:.1f}%" in run_command(capsys, command).split("Total accuracy")[1]
    )


def test_query_commands_match_api(vectors, capsys):
    actual = run_command(capsys, "similar v.txt a1 b2 -n 3 --json")
    assert [hit["word"] for hit in actual["b2"]] == [
        w for w, _ in vectors.most_similar("b2", topn=3)
    ]
    [(word, cosine)] = vectors.most_similar(["a1", "b2"], ["b1"], 1)
    assert run_command(capsys, "analogy v.txt b1 a1 b2 -n 1").split()[-2:] == [
        word,
        f"{cosine:.3f}",
    ]
    assert main(["similar", "v.txt", "a1x"]) == 1
    assert "did you mean" in capsys.readouterr().err


def test_output_escapes_control_characters(tmp_path, capsys):
    KeyedVectors.from_arrays([5, "\x1b[2J語"], np.ones((2, 2), np.float32)).save(tmp_path / "v")
    assert (
        run_command(capsys, f"similar {tmp_path / 'v'} 5")
        == "near 5     cosine\n\\x1b[2J語   1.000\n"
    )


def test_convert_command_round_trips(vectors, capsys, tmp_path):
    for step in ("v.txt -o v.bin.gz", "v.bin.gz -o v.fw2v", "v.fw2v -o g.txt --format glove"):
        run_command(capsys, f"convert {step}")
    assert "160 8\n" + (tmp_path / "g.txt").read_text() == (tmp_path / "v.txt").read_text()
    (tmp_path / "words").write_text("c0\r\na0\r\nc39\r\n")
    for source in ("v.txt", "v.fw2v"):
        run_command(capsys, f"convert {source} -o small.fw2v --words words --limit 9 --float16")
        small = KeyedVectors.load("small.fw2v")
        assert (small.index_to_key, small.vectors.dtype) == (["a0", "c0"], np.float16)
    run_command(capsys, "convert small.fw2v -o p.tsv")
    assert (tmp_path / "p_metadata.tsv").read_text() == "a0\nc0\n"
