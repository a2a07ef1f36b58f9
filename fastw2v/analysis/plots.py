"""Word maps and loss curves, as matplotlib figures."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key, escape_control_characters
from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.validation import validate_choice, validate_integer
from fastw2v.io.files import Path, check_writable, open_atomic_output
from fastw2v.text.sources.containers import is_data_frame, is_iterable, unwrap_column
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.selection import (
    find_keys,
    resolve_keys,
    resolve_pairs,
    resolve_rows,
    resolve_spelling,
)
from fastw2v.vectors.table import convert_keys, is_key

MAX_WORD_COUNT = 2000

_MAX_LABEL_LENGTH = 40
_POINT_COLOR = "#1f6fb4"
_UNGROUPED_COLOR = "0.6"
_GROUP_COLOR_COUNT = 10
_GROUP_MARKERS = "osD^vPX*"
_LEGEND_ROWS = 25
_ARROW_STYLE = {"arrowstyle": "->", "color": "#d1495b", "alpha": 0.6}
_LITERAL_TEXT = {"parse_math": False, "usetex": False}  # "$x$" is a word, not a formula.


def plot_words(
    vectors: KeyedVectors,
    path: Path | None = None,
    words: Iterable[Key] | None = None,
    *,
    pairs: Iterable[Sequence[Key]] | None = None,
    groups: Any = None,
    top: int = 200,
    method: Literal["tsne", "pca"] | None = None,
    seed: int = 1,
    ax: Any = None,
) -> Any:
    """Plots a two-dimensional projection of normalized word vectors.

    Args:
        vectors: The word vectors.
        path: A .png or .svg file to write.
        words: The words to plot.
        pairs: Word pairs, each plotted as an arrow from its first word to its second.
        groups: Colors the points: a dict from each group's label to its words, a dict from each
            word to its label, or a list with a label for each of `words`. Without `words`, the
            groups' words are plotted.
        top: Without `words`, `pairs` and `groups`, the number of words, from the first row.
        method: The default is "tsne", which preserves neighborhoods. With `pairs` it is "pca",
            which keeps parallel arrows parallel.
        seed: The random seed of t-SNE.
        ax: The matplotlib axes to draw on, instead of a new figure.

    Returns:
        The new matplotlib figure, or `ax`.
    """
    _check_output(path)
    vectors = getattr(vectors, "wv", vectors)
    method = method or ("tsne" if pairs is None else "pca")
    validate_choice("method", method, ("tsne", "pca"))
    words = None if words is None else convert_keys("words", words)
    pairs = None if pairs is None else list(pairs)
    if vectors.infers_unseen_words and (words or pairs):  # Gives each of them a row.
        named = [*(words or ()), *(word for pair in pairs or () for word in pair)]
        keys = [resolve_spelling(vectors, word) for word in named]
        keys += vectors.index_to_key if groups is not None and not words else []
        vectors = vectors.vectors_for_all(keys)
    arrows = [] if pairs is None else resolve_pairs(vectors, pairs, "pairs")
    rows = [] if words is None else resolve_rows(vectors, words, "words")
    label_by_row = {} if groups is None else _resolve_groups(vectors, groups, words)
    rows = rows or list(label_by_row)
    rows = list(dict.fromkeys(rows + [row for arrow in arrows for row in arrow]))
    rows = rows or list(range(min(len(vectors), validate_integer("top", top, 2))))
    if not 2 <= len(rows) <= MAX_WORD_COUNT:
        raise ValueError(f"a plot requires 2 to {MAX_WORD_COUNT:,} words, got {len(rows):,}")
    points = _project_rows(normalize_rows(vectors.vectors[rows]), method, seed)

    axes = ax
    if axes is None:
        figure = _create_figure(path)
        height = max(5, 0.62 * len(rows) ** 0.5)  # Inches, for a constant area per label.
        figure.set_size_inches(1.35 * height, height)
        axes = figure.add_axes((0.01, 0.01, 0.98, 0.98), frame_on=False)
    else:
        height = max(1, axes.bbox.height / axes.figure.dpi)
    axes.set(xticks=[], yticks=[])
    _draw_points(axes, points, [label_by_row.get(row) for row in rows])
    axes.margins(min(0.2, 0.9 / height))
    for arrow in arrows:
        start, end = (points[rows.index(row)] for row in arrow)
        axes.annotate("", end, start, arrowprops=dict(_ARROW_STYLE), zorder=1)
    keys = [vectors.index_to_key[row] for row in rows]
    with _merge_glyph_warnings(path):
        _add_labels(axes, points, keys, height)
        _save_figure(axes, path)
    return axes.figure if ax is None else ax


def plot_loss(models: Any, path: Path | None = None, *, ax: Any = None) -> Any:
    """Plots the mean loss of each epoch.

    Args:
        models: A trained model, its `loss_history`, or a dict from legend labels to either.
        path: A .png or .svg file to write.
        ax: The matplotlib axes to draw on, instead of a new figure.

    Returns:
        The new matplotlib figure, or `ax`.
    """
    _check_output(path)
    has_legend = isinstance(models, Mapping) or is_data_frame(models)
    curves = dict(models.items()) if has_legend else {None: models}
    histories = list(map(_get_losses, curves.values()))
    axes = ax
    if axes is None:
        axes = _create_figure(path).add_subplot()
        axes.figure.set_layout_engine("constrained")
    axes.set(xlabel="epoch", ylabel="mean loss")
    lines = [
        axes.plot(range(1, len(losses) + 1), losses, marker="o", markersize=4)[0]
        for losses in histories
    ]
    if has_legend:
        _add_legend(axes, dict(zip(curves, lines, strict=True)))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    _save_figure(axes, path)
    return axes.figure if ax is None else ax


def _resolve_groups(vectors: KeyedVectors, groups: Any, words: list[Key] | None) -> dict[int, str]:
    """Returns the label of each row that is in a group."""
    is_series = hasattr(groups, "items") and not isinstance(groups, Mapping)
    if isinstance(groups, Mapping) or (is_series and words is None):
        items = list(groups.items())
    elif is_series and set(words or ()) <= set(groups.keys()):
        items = [(word, groups[word]) for word in words or ()]
    else:
        labels = list(unwrap_column("groups", groups))
        if words is None or len(labels) != len(words):
            raise ValueError(
                f"groups must be a dict, or have a label for each of the {len(words or ()):,} "
                f"words, got {len(labels):,} labels"
            )
        items = list(zip(words, labels, strict=True))
    if any(is_iterable(value) and not is_key(value) for _, value in items):
        items = [
            (word, label) for label, members in items for word in convert_keys("groups", members)
        ]
    label_by_word = {word: str(label) for word, label in items if label is not None}
    if words is None:
        keys = resolve_keys(vectors, label_by_word, "groups")
    else:  # Missing words have been reported.
        keys = find_keys(vectors, label_by_word, "groups")[0]
    return {vectors.key_to_index[key]: label_by_word[word] for word, key in keys.items()}


def _draw_points(axes: Any, points: NDArray[Any], labels: list[str | None]) -> None:
    """Gives each label a color and, once the colors repeat, another marker."""
    distinct_labels = [label for label in dict.fromkeys(labels) if label is not None]
    label_array = np.array(labels, object)
    if None in labels:
        color = _UNGROUPED_COLOR if distinct_labels else _POINT_COLOR
        axes.scatter(*points[[label is None for label in labels]].T, s=10, color=color, zorder=3)
    handles = {}
    for index, label in enumerate(distinct_labels):
        cycle, color_index = divmod(index, _GROUP_COLOR_COUNT)
        style = {"color": f"C{color_index}", "marker": _GROUP_MARKERS[cycle % len(_GROUP_MARKERS)]}
        handles[label] = axes.scatter(*points[label_array == label].T, s=24, zorder=3, **style)
    if 0 < len(handles) <= _GROUP_COLOR_COUNT * len(_GROUP_MARKERS):
        column_count = -(-len(handles) // _LEGEND_ROWS)
        _add_legend(axes, handles, loc="upper left", bbox_to_anchor=(1, 1), ncols=column_count)


def _add_legend(axes: Any, handle_by_label: dict[Any, Any], **options: Any) -> None:
    labels = list(map(escape_control_characters, handle_by_label))
    for text in axes.legend(list(handle_by_label.values()), labels, **options).get_texts():
        text.set(**_LITERAL_TEXT)


def _get_losses(model: Any) -> list[float]:
    if isinstance(model, KeyedVectors):
        raise ValueError("KeyedVectors has no loss history; expected a trained model")
    losses = list(unwrap_column("models", getattr(model, "loss_history", model)))
    if not losses:
        raise ValueError("the model has no loss history; expected at least one trained epoch")
    if hasattr(losses[0], "loss_history"):
        raise TypeError("models is a list of models; expected a dict from labels to models")
    return losses


def _project_rows(rows: NDArray[np.float32], method: str, seed: int) -> NDArray[Any]:
    left_vectors, singular_values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    components = np.pad(left_vectors * singular_values, ((0, 0), (0, 1)))
    # t-SNE is undefined for very few or identical points.
    if method == "pca" or len(rows) < 5 or singular_values[0] < 1e-6:
        return components[:, :2]
    manifold = import_extra("sklearn.manifold", "plot", "t-SNE")
    tsne = manifold.TSNE(perplexity=min(30, max(2, len(rows) / 8)), random_state=seed)
    return np.asarray(tsne.fit_transform(components))


def _add_labels(axes: Any, points: NDArray[Any], keys: list[Key], height: float) -> None:
    """Positions each label so that it overlaps no other label or point, where possible."""
    x, y = points.T.astype(float)
    # textalloc's distances are fractions of the axes, so inches are divided by `height`.
    import_extra("textalloc", "plot", "plotting").allocate(
        axes,
        x,
        y,
        [escape_control_characters(key)[:_MAX_LABEL_LENGTH] for key in keys],
        x_scatter=x,
        y_scatter=y,
        textsize=9,
        margin=0.02 / height,
        min_distance=0.04 / height,
        max_distance=1.5 / height,
        nbr_candidates=400,
        linecolor="0.6",
        linewidth=0.5,
        **_LITERAL_TEXT,
    )


@contextlib.contextmanager
def _merge_glyph_warnings(path: Path | None) -> Iterator[None]:
    """Replaces matplotlib's warning per character with one. SVG uses the viewer's fonts."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    has_missing_glyphs = any("Glyph" in str(warning.message) for warning in caught)
    if has_missing_glyphs and (path is None or _get_image_format(path) != "svg"):
        message = "the font lacks some glyphs; write SVG, or set font.family in matplotlibrc"
        warnings.warn(message, stacklevel=4)


def _get_image_format(path: Path) -> str:
    extension = os.path.splitext(path)[1][1:].lower()
    if extension not in ("png", "svg"):
        raise ValueError(f"the path of a plot must end in .png or .svg, got {os.fspath(path)!r}")
    return extension


def _check_output(path: Path | None) -> None:
    """Fails before the slow projection."""
    if path is not None:
        _get_image_format(path)
        check_writable(path)
    import_extra("matplotlib.figure", "plot", "plotting")


def _create_figure(path: Path | None) -> Any:
    from fastw2v.analysis.figure import create_figure

    return create_figure(is_saved=path is not None)


def _save_figure(axes: Any, path: Path | None) -> None:
    if path is not None:
        matplotlib = import_extra("matplotlib", "plot", "plotting")
        figure = axes.get_figure(root=True)
        with matplotlib.rc_context({"svg.fonttype": "none"}), open_atomic_output(path) as file:
            figure.savefig(file, format=_get_image_format(path), bbox_inches="tight")
