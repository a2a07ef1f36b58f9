"""The vector helpers of `gensim.matutils`. A bag of words is a list of (index, value) pairs."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastw2v._runtime.validation import validate_choice

type BagOfWords = Iterable[tuple[int, float]]

_ORDER_BY_NORM = {"l1": 1, "l2": 2, "unique": 0}


def unitvec(vec: Any, norm: str = "l2", return_norm: bool = False) -> Any:
    """Scales a vector to unit length. A zero vector is returned as it is, with length 1.

    Args:
        vec: An array, a scipy.sparse matrix or a bag of words. The result has the same type.
        norm: "l2", "l1", or "unique", which is the number of nonzero values.
        return_norm: Returns (the vector, its original length).
    """
    validate_choice("norm", norm, tuple(_ORDER_BY_NORM))
    if isinstance(vec, np.ndarray):
        values = vec.ravel()
    elif hasattr(vec, "tocsr"):
        vec = vec.tocsr()
        values = vec.data
    else:
        vec = list(vec)
        if vec and np.shape(vec[0]) != (2,):
            raise ValueError(f"vec must be an array or (index, value) pairs, got {vec!r:.60}")
        values = np.array([value for _, value in vec])
    length = float(np.linalg.norm(values.astype(float), _ORDER_BY_NORM[norm]))
    if length > 0 and isinstance(vec, list):
        vec = [(index, value / length) for index, value in vec]
    elif length > 0:
        vec = vec / length
    return (vec, length or 1.0) if return_norm else vec


def argsort(x: ArrayLike, topn: int | None = None, reverse: bool = False) -> NDArray[np.intp]:
    """Returns the indices of the `topn` smallest values in order, or the largest if `reverse`."""
    values = np.asarray(x)
    if reverse:
        values = -values if values.dtype.kind == "f" else ~values
    if topn is None or topn >= values.size:
        return np.argsort(values)[:topn]
    indices = np.argpartition(values, max(topn, 0))[: max(topn, 0)]
    return np.asarray(indices[np.argsort(values[indices])])


def cossim(vec1: BagOfWords, vec2: BagOfWords) -> float:
    """Returns the cosine similarity of two bags of words, or 0 if either is empty."""
    first = dict(vec1)
    second = dict(vec2)
    product = sum(first[index] * second[index] for index in first.keys() & second.keys())
    return product / (math.hypot(*first.values()) * math.hypot(*second.values()) or 1)


def sparse2full(doc: BagOfWords, length: int) -> NDArray[np.float32]:
    """Returns a bag of words as an array of shape (length,)."""
    dense = np.zeros(length, np.float32)
    for index, value in doc:
        dense[int(index)] = value
    return dense


def full2sparse(vec: ArrayLike, eps: float = 1e-9) -> list[tuple[int, float]]:
    """Returns the bag of words of the values whose magnitude exceeds `eps`."""
    values = np.asarray(vec, float)
    indices = np.flatnonzero(np.abs(values) > eps)
    return list(zip(indices.tolist(), values[indices].tolist(), strict=True))


def corpus2dense(
    corpus: Iterable[BagOfWords],
    num_terms: int,
    num_docs: int | None = None,
    dtype: DTypeLike = np.float32,
) -> NDArray[Any]:
    """Returns an array of shape (num_terms, document count). `num_docs` is not needed."""
    rows = [sparse2full(document, num_terms) for document in corpus]
    return np.array(rows, dtype).reshape(len(rows), num_terms).T


def zeros_aligned(shape: Any, dtype: DTypeLike, order: Any = "C", align: int = 128) -> NDArray[Any]:
    """Returns zeros whose address is a multiple of `align`."""
    buffer = np.zeros(int(np.prod(shape)) * np.dtype(dtype).itemsize + align, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % align, order=order)
