"""The `KeyedVectors` methods that compare given keys. A zero vector has cosine 0 with all."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.vectors.search import compute_cosines, normalize_rows
from fastw2v.vectors.table import (
    Key,
    Scores,
    Term,
    Vector,
    VectorTable,
    convert_keys,
    get_filled_rows,
    is_key,
    resolve_vector,
)


def get_mean_vector(
    self: VectorTable,
    keys: Sequence[Term] | NDArray[Any],
    weights: ArrayLike | None = None,
    pre_normalize: bool = True,
    post_normalize: bool = False,
    ignore_missing: bool = True,
) -> Vector:
    """Computes the weighted sum of vectors, divided by the sum of the absolute weights.

    Args:
        keys: Keys, or vectors, which are never normalized.
        weights: A weight for each of `keys`. The default is 1.
        pre_normalize, post_normalize: Scale the keys' vectors, or the result, to unit length.
        ignore_missing: Skips an unknown key, which otherwise raises KeyError.

    Returns:
        A float32 array of shape (vector_size,).
    """
    terms = convert_keys("keys", keys)
    if not terms:
        raise ValueError("cannot compute mean with no input")
    factors = np.asarray(np.ones(len(terms)) if weights is None else weights, np.float32)
    if factors.shape != (len(terms),):
        raise ValueError(f"weights has shape {factors.shape}; expected ({len(terms)},)")
    is_used = [not (ignore_missing and is_key(term)) or term in self for term in terms]
    terms = [term for term, used in zip(terms, is_used, strict=True) if used]
    if all(map(is_key, terms)):
        rows = normalize_rows(self[terms]) if pre_normalize else self[terms].astype(np.float32)
    else:
        rows = np.array([resolve_vector(self, term, pre_normalize) for term in terms], np.float32)
    factors = factors[is_used]
    mean: Vector = factors @ rows
    return normalize_rows(mean) if post_normalize else mean / (np.abs(factors).sum() or 1)


def most_similar_to_given(self: VectorTable, key1: Key, keys_list: Iterable[Key]) -> Any:
    """Returns the key in `keys_list` that is most similar to `key1`."""
    keys = convert_keys("keys_list", keys_list)
    return keys[int(compute_cosines(self[keys], self[key1]).argmax())]


def similarity(self: VectorTable, w1: Key, w2: Key) -> np.float32:
    """Returns the cosine between two keys."""
    return _compute_cosine(self.get_vector(w1), self.get_vector(w2))


def distance(self: VectorTable, w1: Key, w2: Key) -> np.float32:
    """Returns one minus `similarity`."""
    return np.float32(1) - similarity(self, w1, w2)


def distances(self: VectorTable, word_or_vector: Term, other_words: Iterable[Key] = ()) -> Scores:
    """Returns the cosine distance to each of `other_words`, or by default to every key."""
    keys = convert_keys("other_words", other_words)
    rows = self[keys] if keys else get_filled_rows(self)
    return 1 - compute_cosines(rows, resolve_vector(self, word_or_vector))


def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> Scores:
    """Returns the cosine between a vector and each row of a matrix."""
    return compute_cosines(np.asarray(vectors_all), vector_1)


def n_similarity(self: VectorTable, ws1: Sequence[Key], ws2: Sequence[Key]) -> np.float32:
    """Returns the cosine between the means of two lists of keys. Unknown keys are skipped."""
    key_lists = convert_keys("ws1", ws1), convert_keys("ws2", ws2)
    if not all(key_lists):
        raise ZeroDivisionError("ws1 and ws2 must not be empty")  # The type that gensim raises.
    return _compute_cosine(*(get_mean_vector(self, keys, None, False) for keys in key_lists))


def rank_by_centrality(
    self: VectorTable, words: Iterable[Key], use_norm: bool = True
) -> list[tuple[float, Any]]:
    """Returns (similarity to the words' mean, word) for each known word, in descending order."""
    keys = [word for word in convert_keys("words", words) if word in self]
    if not keys:
        raise ValueError("cannot select a word from a list with no known word")
    rows = normalize_rows(self[keys]) if use_norm else self[keys].astype(np.float32)
    scores = rows @ normalize_rows(rows.mean(axis=0))
    return sorted(zip(scores.tolist(), keys, strict=True), key=lambda pair: -pair[0])


def doesnt_match(self: VectorTable, words: Iterable[Key]) -> Any:
    """Returns the word that is least similar to the words' mean."""
    return rank_by_centrality(self, words)[-1][1]


def wmdistance(
    self: VectorTable, document1: Iterable[Key], document2: Iterable[Key], norm: bool = True
) -> float:
    """Returns the Word Mover's Distance (Kusner et al. 2015) of two token lists. Needs POT.

    Unknown words are skipped. The distance is infinite if a document has no known word.
    """
    documents = convert_keys("document1", document1), convert_keys("document2", document2)
    transport = import_extra("ot", "wmd", "wmdistance")
    from scipy.spatial.distance import cdist

    bags = [Counter(word for word in words if word in self) for words in documents]
    if not all(bags):
        return math.inf
    first, second = (normalize_rows(self[bag]) if norm else self[bag] for bag in bags)
    frequencies = [np.array(list(bag.values())) / bag.total() for bag in bags]
    return float(transport.emd2(*frequencies, cdist(first, second)))


def _compute_cosine(first: Vector, second: Vector) -> np.float32:
    """Uses float64, so that a vector's cosine with itself is exactly 1."""
    a = first.astype(float)
    b = second.astype(float)
    cosine: float = a.dot(b) / (math.sqrt(a.dot(a) * b.dot(b)) or 1)
    return np.float32(cosine)
