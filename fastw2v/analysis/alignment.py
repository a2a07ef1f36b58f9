"""Compares vectors from separate runs: aligns their spaces, and ranks the words that moved."""

import itertools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v._runtime.validation import validate_integer, validate_optional_integer
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.table import convert_keys, get_filled_rows

type Matrix = NDArray[np.float32]

# Cosine distances below this are rounding errors.
_MIN_NOISE = 1e-5


class WordChange(NamedTuple):
    """How far a word moved between two sets of runs.

    Attributes:
        word: The key.
        score: `distance`, or given several seeds, its excess over `noise`, relative to the noise.
        distance: The mean cosine distance between a source run and a target run.
        noise: The mean cosine distance between runs of one side, or None without several seeds.
    """

    word: Key
    score: float
    distance: float
    noise: float | None


def align_vectors(source: Any, target: Any, keys: Iterable[Key] | None = None) -> KeyedVectors:
    """Rotates `source` into the space of `target`, by orthogonal Procrustes on unit vectors.

    Args:
        source, target: Vectors or models of one size.
        keys: The keys to fit the rotation on, such as words known to be stable. The default is
            every key that both have.

    Returns:
        A new table with every key of `source`. Lengths and cosines within it are unchanged.
    """
    source = _get_vectors("source", source)
    target = _get_vectors("target", target)
    shared_keys = _find_shared_keys([source, target], keys)
    rotation = _fit_rotation(_load_units(source, shared_keys), _load_units(target, shared_keys))
    rows = get_filled_rows(source)
    attributes = {name: np.array(column[: len(rows)]) for name, column in source.expandos.items()}
    aligned = KeyedVectors.from_arrays(
        source.index_to_key[: len(rows)], rows @ rotation, attributes
    )
    aligned.text_settings = source.text_settings
    return aligned


def rank_changed_words(
    source: Any, target: Any, topn: int | None = None, *, min_count: int = 0
) -> list[WordChange]:
    """Ranks the words that all runs share by how far they moved, most changed first.

    Rare words move between any two runs. To discount that, pass several seeds of each corpus.

    Args:
        source, target: Vectors or a model, or a list of them that differ only in their seed.
        topn: The number of words to return. The default is all.
        min_count: Omits words whose attribute "count" is lower in any run.
    """
    topn = validate_optional_integer("topn", topn, 0)
    min_count = validate_integer("min_count", min_count, 0)
    sides = [_list_runs("source", source), _list_runs("target", target)]
    runs = [*sides[0], *sides[1]]
    keys = _find_shared_keys(runs, None)
    first, second = ([_center_units(_load_units(run, keys)) for run in side] for side in sides)
    distances = _compute_mean_distances(list(itertools.product(first, second)))
    side_noises = [
        _compute_mean_distances(list(itertools.combinations(side, 2)))
        for side in (first, second)
        if len(side) > 1
    ]
    scores = distances
    noises: list[Any] = [None] * len(keys)
    if side_noises:
        noise = np.mean(side_noises, axis=0)
        # The median keeps a word with an accidentally low noise estimate from ranking first.
        scores = (distances - noise) / np.maximum(noise + np.median(noise), _MIN_NOISE)
        noises = noise.tolist()
    order = np.argsort(-scores, kind="stable")
    for run in runs if min_count else ():
        counts = _get_counts(run)[[run.key_to_index[key] for key in keys]]
        order = order[counts[order] >= min_count]
    return [
        WordChange(keys[index], float(scores[index]), float(distances[index]), noises[index])
        for index in order[:topn].tolist()
    ]


def _get_vectors(name: str, value: Any) -> KeyedVectors:
    vectors = getattr(value, "wv", value)
    if not isinstance(vectors, KeyedVectors):
        raise TypeError(f"{name} must be a KeyedVectors or a model, got {type(value).__name__}")
    return vectors


def _get_counts(run: KeyedVectors) -> NDArray[Any]:
    counts = run.expandos.get("count")
    # As in gensim, a file without counts gets the placeholders n, n - 1, ..., 1.
    if counts is None or np.array_equal(counts, np.arange(len(run), 0, -1)):
        raise ValueError(
            f"min_count needs the attribute 'count', which {run} lacks; "
            "word2vec and GloVe files have none, so save the runs in the native format"
        )
    return counts


def _list_runs(name: str, value: Any) -> list[KeyedVectors]:
    is_single = isinstance(value, KeyedVectors | str) or not isinstance(value, Iterable)
    runs = [_get_vectors(name, run) for run in ([value] if is_single else value)]
    if not runs:
        raise ValueError(f"{name} must have at least one run, got none")
    return runs


def _find_shared_keys(tables: Sequence[KeyedVectors], keys: Iterable[Key] | None) -> list[Key]:
    sizes = list(dict.fromkeys(table.vector_size for table in tables))
    if len(sizes) > 1:
        raise ValueError(f"vector_size must be equal in all runs, got {sizes[0]} and {sizes[1]}")
    shared: list[Key] = list(
        tables[0].key_to_index if keys is None else dict.fromkeys(convert_keys("keys", keys))
    )
    for table in tables:
        shared = list(filter(table.key_to_index.__contains__, shared))
    if not shared:
        examples = " and ".join(
            f"{table.index_to_key[:3]!r:.60}" for table in (tables[0], tables[-1])
        )
        among = "" if keys is None else " among keys"
        raise ValueError(f"the vectors have no key in common{among}; they start with {examples}")
    if len(shared) < sizes[0]:
        warnings.warn(
            f"{len(shared):,} shared keys do not determine a rotation of {sizes[0]} dimensions",
            stacklevel=3,
        )
    return shared


def _load_units(table: KeyedVectors, keys: list[Key]) -> Matrix:
    rows = get_filled_rows(table)[[table.key_to_index[key] for key in keys]]
    if not (is_finite := np.isfinite(rows).all(axis=1)).all():
        raise ValueError(f"the vector of {keys[is_finite.argmin()]!r:.60} is not finite")
    return normalize_rows(rows)


def _center_units(units: Matrix) -> Matrix:
    """Removes the direction that all vectors share, whose weight depends on the corpus's size."""
    return normalize_rows(units - units.mean(axis=0))


def _fit_rotation(source: Matrix, target: Matrix) -> Matrix:
    from scipy.linalg import orthogonal_procrustes

    return np.asarray(orthogonal_procrustes(source, target, check_finite=False)[0], np.float32)


def _compute_mean_distances(pairs: list[tuple[Matrix, Matrix]]) -> NDArray[np.float64]:
    """Returns each row's cosine distance after alignment, averaged over pairs of runs."""
    cosines = [np.vecdot(first @ _fit_rotation(first, second), second) for first, second in pairs]
    return np.asarray(np.maximum(0, 1 - np.mean(cosines, axis=0, dtype=float)))
