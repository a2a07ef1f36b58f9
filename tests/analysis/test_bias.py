import json

import numpy as np
import pandas as pd
import pytest

from fastw2v import KeyedVectors, bias_subspace, debias, direct_bias, specific_words, weat
from fastw2v.cli import main
from fastw2v.io.word_lists import read_word_list

PAIRS = [(f"f{i}", f"m{i}") for i in range(20)]
NEUTRAL = [f"n{i}" for i in range(400)]


@pytest.fixture
def vectors():
    """Dimension 0 is the attribute, and dimension 1 marks the attribute-specific words."""
    random = np.random.default_rng(0)
    values = random.normal(size=(440, 12)).astype(np.float32)
    values[20:40] = values[:20] + random.normal(0, 0.1, (20, 12))
    values[:20, 0], values[20:40, 0], values[:40, 1] = 2, -2, 6
    keys = [*(a for a, _ in PAIRS), *(b for _, b in PAIRS), *NEUTRAL]
    return KeyedVectors.from_arrays(keys, values, {"count": np.arange(440, 0, -1)})


def test_subspace_matches_pca_of_centered_pairs(vectors):
    from sklearn.decomposition import PCA

    rows = vectors.get_normed_vectors()[:40].reshape(2, 20, 12)
    expected = PCA(2).fit((rows - rows.mean(axis=0)).reshape(40, 12)).components_
    actual = bias_subspace(vectors, PAIRS, 2)
    np.testing.assert_allclose(abs(actual @ expected.T), np.eye(2), atol=1e-3)
    assert actual[0, 0] > 0.99
    with pytest.raises(ValueError, match="only 1 of 2"):
        bias_subspace(vectors, PAIRS[:1], 2)


@pytest.mark.parametrize("dimensions", [1, 3])
def test_debias_neutralizes_words_and_equalizes_pairs(vectors, dimensions):
    vectors["F19"], vectors["zero"] = vectors["f19"], np.zeros(12)
    old = vectors.vectors.copy()
    new = debias(vectors, PAIRS[:5], PAIRS[5:10], ["f19"], dimensions)
    subspace = bias_subspace(vectors, PAIRS[:5], dimensions)
    assert (
        direct_bias(new, NEUTRAL, subspace) < 1e-6 < 0.2 < direct_bias(vectors, NEUTRAL, subspace)
    )
    for a, b in PAIRS[5:10]:
        np.testing.assert_allclose(new.distances(a, NEUTRAL), new.distances(b, NEUTRAL), atol=1e-5)
        assert new[a][0] > 0 > new[b][0]
    kept = ["f0", "f19", "F19", "zero"]
    np.testing.assert_array_equal(new[kept], vectors[kept])
    np.testing.assert_allclose(new.norms[40:], vectors.norms[40:], rtol=1e-5)
    np.testing.assert_array_equal(vectors.vectors, old)
    assert new.get_vecattr("f1", "count") == 439


def test_weat_matches_formula(vectors):
    x, y, (a, b) = NEUTRAL[:7], NEUTRAL[7:12], zip(*PAIRS, strict=True)
    s = [
        np.mean([vectors.similarity(w, p) - vectors.similarity(w, q) for p, q in PAIRS])
        for w in x + y
    ]
    expected = (np.mean(s[:7]) - np.mean(s[7:])) / np.std(s, ddof=1)
    assert weat(vectors, x, y, a, b) == pytest.approx(expected, abs=1e-4)
    assert weat(debias(vectors, PAIRS, PAIRS), x, y, a, b) == 0


def test_classifier_extends_seed_words(vectors):
    specific = [word for pair in PAIRS for word in pair]
    actual = specific_words(vectors, specific[:30])
    assert actual[:30] == specific[:30]
    assert len(set(actual[30:]) & set(specific)) >= 7
    assert len(set(actual) - set(specific)) <= 5


def test_unknown_words_warn_and_raise_if_none_remain(vectors):
    with pytest.warns(UserWarning, match="lack 1 of the words: 'gal'"):
        bias_subspace(vectors, [("gal", "m1"), ("F0", "M0")])
    with pytest.raises(ValueError, match="nothing is left without 'gal'"):
        debias(vectors, PAIRS, [("gal", "m1")])
    with pytest.raises(TypeError, match="two words"):
        debias(vectors, ["f0", "m0"])


@pytest.mark.parametrize("form", ["json", "{} {}\n", "{}\t{}\r\n\r\n", "{}, {}\n"])
def test_command_reads_json_or_lines_and_prints_measures(vectors, tmp_path, capsys, form):
    source, pairs, words, output = (str(tmp_path / name) for name in ("v", "p", "w", "out.bin"))
    vectors.save_word2vec_format(source)
    text = json.dumps(PAIRS) if form == "json" else "".join(form.format(*pair) for pair in PAIRS)
    (tmp_path / "p").write_text("\ufeff" + text)
    (tmp_path / "w").write_text('[["n1", 0.5], "absent"]' if form == "json" else "n1\nabsent")
    flags = ["--pairs", pairs, "--equalize", pairs, "--specific", words, "--json"]
    assert main(["debias", source, "-o", output, *flags]) == 0
    printed = capsys.readouterr()
    assert printed.err.count("'absent'") == 1
    for measure in json.loads(printed.out).values():
        assert abs(measure["after"]) < 1e-5 < 0.2 < measure["before"]
    expected = debias(vectors, PAIRS, PAIRS, ["n1"]).vectors
    np.testing.assert_array_equal(KeyedVectors.load_word2vec_format(output).vectors, expected)
    (tmp_path / "p").write_text("f0 m0\nf1 m1 n1\n")
    assert main(["debias", source, "-o", output, *flags]) == 1
    assert "line 2: not two words" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text", ['[["a", "1,000"], ["b c", 0.5]]', 'a, 1,000\n"b c"', "a\t1,000\nb c"]
)
def test_word_list_keeps_every_word(tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert read_word_list(tmp_path / "list") == ["a", "1,000", "b c"]


def test_data_frames_are_read_by_row(vectors):
    specific = pd.DataFrame({"n2": ["n1"]})
    actual = debias(vectors, pd.DataFrame(PAIRS), pd.DataFrame(PAIRS[:2]), specific)
    np.testing.assert_array_equal(actual.vectors, debias(vectors, PAIRS, PAIRS[:2], ["n1"]).vectors)
    for arguments in ({"specific": "n1"}, {"equalize": ""}):
        with pytest.raises(TypeError, match=next(iter(arguments))):
            debias(vectors, PAIRS, **arguments)


def test_integer_key_is_distinct_from_its_string(vectors):
    mixed = KeyedVectors.from_arrays([1, 2, "1", "2"], vectors.vectors[[0, 20, 50, 51]])
    subspace = bias_subspace(mixed, [(1, 2)])
    assert direct_bias(debias(mixed, [(1, 2)], [(1, 2)]), ["1", "2"], subspace) < 1e-6
