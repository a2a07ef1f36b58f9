import itertools
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from fastw2v import KeyedVectors, Word2Vec, plot_loss, plot_words
from fastw2v.cli import main

MARKUP_WORDS = ["$x$", r"$\oops{$", "<b>", "a&b", "_hidden"]


@pytest.fixture
def vectors():
    random = np.random.default_rng(0)
    values = random.normal(size=(3, 10)).repeat(20, axis=0) + random.normal(0, 0.3, (60, 10))
    return KeyedVectors.from_arrays(
        [*MARKUP_WORDS, "bell\a", *(f"word{i}" for i in range(54))], values
    )


def read_svg_texts(path):
    return {
        element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    }


@pytest.mark.parametrize("method", ["tsne", "pca"])
def test_labels_are_literal_text_and_do_not_overlap(vectors, tmp_path, method):
    [axes] = plot_words(vectors, tmp_path / "map.svg", method=method).axes
    assert read_svg_texts(tmp_path / "map.svg") == {"bell\\x07", *vectors.index_to_key} - {"bell\a"}
    boxes = [text.get_window_extent().padded(-1) for text in axes.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    points = np.asarray(axes.collections[0].get_offsets())
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort()[:, 1]
    assert (nearest // 20 == np.arange(60) // 20).all()


def test_missing_glyphs_warn_once_except_for_svg(tmp_path):
    vectors = KeyedVectors.from_arrays(["東京", "大阪"], np.eye(2))
    plot_words(vectors, tmp_path / "map.svg")
    with pytest.warns(UserWarning, match="write SVG") as caught:
        plot_words(vectors, tmp_path / "map.png")
    assert len(caught) == 1


def test_arrow_connects_each_known_pair(vectors):
    with pytest.warns(UserWarning, match="'absent'"):
        [axes] = plot_words(vectors, pairs=[("word1", "word30"), ("absent", "word2")]).axes
    arrow, *labels = axes.texts
    assert [label.get_text() for label in labels] == ["word1", "word30"]
    np.testing.assert_array_equal([arrow.xyann, arrow.xy], axes.collections[0].get_offsets())


def test_loss_curves(tmp_path, topic_walks):
    model = Word2Vec(topic_walks, vector_size=4, epochs=3)
    [axes] = plot_loss(dict.fromkeys(MARKUP_WORDS, model), tmp_path / "loss.svg").axes
    assert list(axes.lines[0].get_ydata()) == model.loss_history
    assert read_svg_texts(tmp_path / "loss.svg") >= set(MARKUP_WORDS)
    model.save(tmp_path / "m")
    assert main(["plot", str(tmp_path / "m"), "--loss", "-o", str(tmp_path / "loss.png")]) == 0
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_command_writes_plot_and_reports_errors(vectors, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors.save("v")
    (tmp_path / "words").write_text("$x$\r\nword1\r\n\r\nword40")
    (tmp_path / "absent").write_text("absent")
    assert main(["plot", "v", "--words", "words", "-o", "map.svg"]) == 0
    assert read_svg_texts("map.svg") == {"$x$", "word1", "word40"}
    for flags, message in [
        (["-o", "map.jpg"], ".png or .svg"),
        (["-o", "map.png", "--loss"], "has no loss"),
        (["-o", "map.png", "--words", "absent"], "'absent'"),
    ]:
        assert main(["plot", "v", *flags]) == 1
        assert message in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["plot", "v", "-o", "map.png"]) == 1
    assert "pip install" in capsys.readouterr().err


def test_each_data_frame_column_is_a_loss_curve():
    [axes] = plot_loss(pd.DataFrame({"a": [3.0, 2.0], "b": [5.0, 4.0]}, index=[1, 2])).axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[3, 2], [5, 4]]


@pytest.mark.parametrize(
    "arguments",
    [
        {"groups": {"$a$": ["word1", "word2"], "_b": ("word40",)}},
        {"groups": {"word1": "$a$", "word2": "$a$", "word40": "_b"}},
        {"groups": pd.Series({"word1": "$a$", "word2": "$a$", "word40": "_b"})},
        {"words": ["word1", "word2", "word40"], "groups": np.array(["$a$", "$a$", "_b"])},
        {"words": ["word1", "word2", "word40"], "groups": pd.Series(["$a$", "$a$", "_b"])},
    ],
)
def test_each_group_has_color_and_literal_label(vectors, tmp_path, arguments):
    [axes] = plot_words(vectors, tmp_path / "map.svg", **arguments).axes
    assert read_svg_texts(tmp_path / "map.svg") == {"word1", "word2", "word40", "$a$", "_b"}
    assert [len(points.get_offsets()) for points in axes.collections] == [2, 1]
    assert len({tuple(points.get_facecolor()[0]) for points in axes.collections}) == 2


def test_command_colors_groups(vectors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors.save("v")
    (tmp_path / "groups").write_text("word1,first\nword40,second\n")
    assert main(["plot", "v", "--groups", "groups", "-o", "map.svg"]) == 0
    assert read_svg_texts("map.svg") == {"word1", "word40", "first", "second"}
    with pytest.raises(ValueError, match="each of the 2 words, got 3 labels"):
        plot_words(vectors, words=["word1", "word2"], groups=[1, 2, 3])


def test_plots_draw_on_given_axes(vectors):
    figure = Figure(figsize=(9, 4))
    left, right = figure.subplots(1, 2)
    assert plot_words(vectors, top=12, method="pca", ax=left) is left
    assert plot_loss({"run": [3, 2]}, ax=right) is right
    assert (len(left.texts), len(right.lines)) == (12, 1)
    assert figure.get_size_inches().tolist() == [9, 4]
