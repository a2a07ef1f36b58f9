"""Bias measures and hard debiasing (Bolukbasi et al. 2016)."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.validation import validate_integer
from fastw2v.text.sources.containers import is_data_frame, unwrap_column
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import compute_norms, normalize_rows
from fastw2v.vectors.selection import resolve_pairs, resolve_rows

type Pairs = Iterable[Sequence[Key]]
type Floats = NDArray[np.float32]

_BLOCK_ROWS = 2**14
_MAX_TRAINING_ROWS = 100_000


def bias_subspace(vectors: KeyedVectors, pairs: Pairs, dimensions: int = 1) -> Floats:
    """Computes the principal components of the pairs, each centered on its own mean.

    Args:
        vectors: The word vectors.
        pairs: Words that differ only in the attribute, such as ("she", "he").
        dimensions: The number of components.

    Returns:
        Orthonormal rows of shape (dimensions, vector_size), oriented toward the first words.
    """
    pair_rows = resolve_pairs(vectors, _convert_pairs("pairs", pairs), "pairs")
    return _compute_subspace(vectors, pair_rows, dimensions)


def specific_words(vectors: KeyedVectors, seed_words: Iterable[Key]) -> list[Key]:
    """Extends a list of attribute-specific words with a linear SVM.

    Args:
        vectors: The word vectors. A sample across all rows supplies the negative examples.
        seed_words: The positive examples. They are upweighted, because they are few.

    Returns:
        The seed words, then the other words classified as positive, by descending score.
    """
    svm = import_extra("sklearn.svm", "sklearn", "finding specific words")
    seed_rows = _resolve_words(vectors, seed_words, "seed_words")
    stride = -(-len(vectors) // _MAX_TRAINING_ROWS)
    rows = np.union1d(np.arange(0, len(vectors), stride), seed_rows)
    if len(rows) == len(seed_rows):
        raise ValueError(f"seed_words has all {len(rows):,} words; expected some other words")
    weight = ((len(rows) - len(seed_rows)) / len(seed_rows)) ** 0.5
    classifier = svm.LinearSVC(class_weight={True: weight}, dual=False)
    classifier.fit(normalize_rows(vectors.vectors[rows]), np.isin(rows, seed_rows))
    coefficients = classifier.coef_[0].astype(np.float32)
    scores = normalize_rows(vectors.vectors) @ coefficients + classifier.intercept_
    positive_rows = np.argsort(-scores)[: np.count_nonzero(scores > 0)].tolist()
    return [vectors.index_to_key[row] for row in dict.fromkeys([*seed_rows, *positive_rows])]


def debias(
    vectors: KeyedVectors,
    pairs: Pairs,
    equalize: Pairs = (),
    specific: Iterable[Key] = (),
    dimensions: int = 1,
) -> KeyedVectors:
    """Removes the bias subspace from every neutral word, and preserves its norm.

    Args:
        vectors: The word vectors, which are not modified.
        pairs: Words that differ only in the attribute, such as ("woman", "man").
        equalize: Pairs whose words become equidistant from every neutral word. Both get the
            mean of their norms.
        specific: Words that have the attribute by definition, such as "aunt". All words are
            neutral except these, the words of the pairs, and their case variants.
        dimensions: The dimension of the subspace.

    Returns:
        New vectors with the same keys.
    """
    defining_pairs, equalized_pairs, is_neutral = partition_words(
        vectors, pairs, equalize, specific
    )
    keys = vectors.index_to_key
    subspace = _compute_subspace(vectors, defining_pairs, dimensions)
    values = np.array(vectors.vectors, np.float32)
    for start in range(0, len(values), _BLOCK_ROWS):
        rows = start + np.flatnonzero(is_neutral[start : start + _BLOCK_ROWS])
        block = values[rows]
        directions = normalize_rows(_remove_projection(block, subspace))
        values[rows] = directions * compute_norms(block)[:, None]
    pair_counts = Counter(row for pair in set(map(frozenset, equalized_pairs)) for row in pair)
    if repeated_keys := [keys[row] for row, count in pair_counts.items() if count > 1]:
        warnings.warn(f"only the last pair is equalized for {repeated_keys!r:.200}", stacklevel=2)
    for pair in map(list, equalized_pairs):
        values[pair] = _equalize_pair(np.asarray(vectors.vectors[pair], np.float32), subspace)
    attributes = {name: np.array(column) for name, column in vectors.expandos.items()}
    result = KeyedVectors.from_arrays(keys, values, attributes)
    result.text_settings = vectors.text_settings
    return result


def partition_words(
    vectors: KeyedVectors, pairs: Pairs, equalize: Pairs, specific: Iterable[Key]
) -> tuple[list[tuple[int, int]], list[tuple[int, int]], NDArray[np.bool_]]:
    """Returns the rows of `pairs`, the rows of `equalize`, and a mask of the neutral rows."""
    keys = vectors.index_to_key
    key_to_row = vectors.key_to_index
    defining_pairs = resolve_pairs(vectors, _convert_pairs("pairs", pairs), "pairs")
    equalize = _convert_pairs("equalize", equalize)
    equalized_pairs = resolve_pairs(vectors, equalize, "equalize") if equalize else []
    for convert_case in (str.lower, str.title, str.upper):
        for pair in list(equalized_pairs):
            first, second = (keys[row] for row in pair)
            if isinstance(first, str) and isinstance(second, str):
                first_row = key_to_row.get(convert_case(first))
                second_row = key_to_row.get(convert_case(second))
                if first_row is not None and second_row is not None:
                    equalized_pairs.append((first_row, second_row))
    equalized_pairs = list(dict.fromkeys(equalized_pairs))
    specific = list(unwrap_column("specific", specific, is_ordered=False))
    specific_rows = resolve_rows(vectors, specific, "specific") if specific else []
    specific_rows += [row for pair in defining_pairs + equalized_pairs for row in pair]
    specific_keys = {_fold_case(keys[row]) for row in specific_rows}
    is_neutral = np.array([_fold_case(key) not in specific_keys for key in keys])
    return defining_pairs, equalized_pairs, is_neutral


def direct_bias(vectors: KeyedVectors, words: Iterable[Key], subspace: NDArray[Any]) -> float:
    """Returns the mean norm of the normalized word vectors' projections onto a subspace.

    Args:
        vectors: The word vectors.
        words: The words to measure.
        subspace: Orthogonal rows of shape (dimensions, vector_size), or one direction, for
            which the result is the mean absolute cosine.
    """
    rows = normalize_rows(vectors.vectors[_resolve_words(vectors, words, "words")])
    return float(compute_norms(rows @ normalize_rows(np.atleast_2d(subspace)).T).mean())


def weat(
    vectors: KeyedVectors,
    targets_x: Iterable[Key],
    targets_y: Iterable[Key],
    attributes_a: Iterable[Key],
    attributes_b: Iterable[Key],
) -> float:
    """Computes the effect size of the word embedding association test (Caliskan et al. 2017).

    With s(w) = mean cos(w, A) - mean cos(w, B), it is (mean s(X) - mean s(Y)) / std s(X + Y).

    Args:
        vectors: The word vectors.
        targets_x: The target words X.
        targets_y: The target words Y.
        attributes_a: The attribute words A.
        attributes_b: The attribute words B.

    Returns:
        About 2 if X is associated with A and Y with B, -2 for the reverse, and 0 for neither.
    """
    word_lists = {
        "targets_x": targets_x,
        "targets_y": targets_y,
        "attributes_a": attributes_a,
        "attributes_b": attributes_b,
    }
    x, y, a, b = (
        normalize_rows(vectors.vectors[_resolve_words(vectors, words, name)])
        for name, words in word_lists.items()
    )
    associations = np.concatenate([x, y]) @ (a.mean(axis=0) - b.mean(axis=0))
    deviation = float(associations.std(ddof=1))
    difference = float(associations[: len(x)].mean() - associations[len(x) :].mean())
    return difference / deviation if deviation > 1e-6 else 0.0  # Smaller is rounding error.


def _convert_pairs(name: str, pairs: Any) -> list[Any]:
    if is_data_frame(pairs):
        return list(np.asarray(pairs, object))
    return list(unwrap_column(name, pairs, is_ordered=False))


def _resolve_words(vectors: KeyedVectors, words: Iterable[Key], name: str) -> list[int]:
    return resolve_rows(vectors, unwrap_column(name, words, is_ordered=False), name)


def _fold_case(key: Key) -> Key:
    return key.casefold() if isinstance(key, str) else key


def _compute_subspace(
    vectors: KeyedVectors, pair_rows: list[tuple[int, int]], dimensions: int
) -> Floats:
    dimensions = validate_integer("dimensions", dimensions, 1)
    first, second = normalize_rows(vectors.vectors[np.transpose(pair_rows)])
    differences = first - second
    _, singular_values, components = np.linalg.svd(differences, full_matrices=False)
    if (rank := np.count_nonzero(singular_values > 1e-5)) < dimensions:
        raise ValueError(f"the known pairs span only {rank} of {dimensions} dimensions")
    components = components[:dimensions]
    signs = np.copysign(1, components @ differences.sum(axis=0))
    return np.asarray(components * signs[:, None], np.float32)


def _remove_projection(rows: Floats, subspace: Floats) -> Floats:
    return np.asarray(rows - rows @ subspace.T @ subspace)


def _equalize_pair(pair: Floats, subspace: Floats) -> Floats:
    """Returns center ± sqrt(1 - |center|²) * direction, with center orthogonal to the subspace."""
    first, second = normalize_rows(pair)
    center = _remove_projection((first + second) / 2, subspace)
    direction = normalize_rows((first - second) @ subspace.T @ subspace)
    offset = direction * np.sqrt(abs(1 - center @ center))
    equalized = normalize_rows([center + offset, center - offset])
    return np.asarray(equalized * compute_norms(pair).mean())
