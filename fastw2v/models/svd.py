"""Word vectors from the truncated SVD of a reweighted count matrix."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.validation import (
    validate_choice,
    validate_float,
    validate_integer,
    validate_positive,
)
from fastw2v.counts.cooccurrence import Cooccurrence
from fastw2v.vectors.keyed_vectors import KeyedVectors

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

type Sparse = csr_matrix[np.float32]

_BLOCK_ENTRIES = 1 << 20
# Small matrices often have a low rank, where the sparse solver restarts without the seed.
_MAX_DENSE_ENTRIES = 1 << 20


def _convert_counts(counts: Cooccurrence) -> Sparse:
    if not isinstance(counts, Cooccurrence):
        raise TypeError(
            f"counts must be a Cooccurrence, got {type(counts).__name__}; "
            "call cooccurrence() or Cooccurrence.from_scipy()"
        )
    return counts.to_scipy()


def _iterate_blocks(
    matrix: Sparse,
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.float32]]]:
    """Yields the rows, columns and a view of the values, in blocks that keep temporaries small."""
    for start in range(0, matrix.nnz, _BLOCK_ENTRIES):
        stop = min(start + _BLOCK_ENTRIES, matrix.nnz)
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr.clip(start, stop)))
        yield rows, matrix.indices[start:stop], matrix.data[start:stop]


def _compute_totals(matrix: Sparse) -> NDArray[np.float64]:
    """Returns (3, max(shape)): the row sums, the column sums and the column nonzero counts."""
    totals = np.zeros((3, max(matrix.shape)))
    for rows, columns, values in _iterate_blocks(matrix):
        totals[0] += np.bincount(rows, values, totals.shape[1])
        totals[1] += np.bincount(columns, values, totals.shape[1])
        totals[2] += np.bincount(columns, None, totals.shape[1])
    return totals


def ppmi(counts: Cooccurrence, smoothing: float = 0.75, shift: float = 1) -> Sparse:
    """Computes the shifted positive pointwise mutual information (Levy et al. 2015).

    Args:
        counts: The co-occurrence counts.
        smoothing: P(c) is proportional to the column sum of c to this power.
        shift: The k of the shift by log(k).

    Returns:
        A float32 CSR matrix of max(0, log(P(c | w) / P(c)) - log(shift)), shaped as `counts`.
    """
    check_svd_settings(smoothing=smoothing, shift=shift)
    matrix = _convert_counts(counts)
    row_totals, column_totals, _ = _compute_totals(matrix)
    expected = np.where(column_totals > 0, column_totals**smoothing, 0)
    expected *= shift / (expected.sum() or 1)
    for rows, columns, values in _iterate_blocks(matrix):
        values[:] = np.log(np.maximum(1, values / (row_totals[rows] * expected[columns])))
    matrix.eliminate_zeros()
    return matrix


def tfidf(counts: Cooccurrence) -> Sparse:
    """Computes TF-IDF weights, with rows as documents and columns as terms.

    Args:
        counts: The co-occurrence counts.

    Returns:
        A float32 CSR matrix, shaped as `counts`, of each count's fraction of its row times
        log(number of rows / number of rows in which its column is nonzero).
    """
    matrix = _convert_counts(counts)
    row_totals, _, document_frequencies = _compute_totals(matrix)
    idf = np.log(matrix.shape[0] / np.maximum(1, document_frequencies))
    for rows, columns, values in _iterate_blocks(matrix):
        values[:] = values / row_totals[rows] * idf[columns]
    matrix.eliminate_zeros()
    return matrix


def check_svd_settings(
    vector_size: int = 100,
    reweight: str = "ppmi",
    smoothing: float = 0.75,
    shift: float = 1,
    power: float = 0.5,
    seed: int = 1,
) -> None:
    """Validates the arguments of `svd_vectors`, so that a caller can fail before counting."""
    validate_integer("vector_size", vector_size, 1)
    validate_choice("reweight", reweight, ("ppmi", "tfidf"))
    validate_float("smoothing", smoothing, 0, 1)
    validate_positive("shift", shift)
    validate_float("power", power, 0, 2)
    validate_integer("seed", seed, 0)


def svd_vectors(
    counts: Cooccurrence,
    vector_size: int = 100,
    *,
    reweight: Literal["ppmi", "tfidf"] = "ppmi",
    smoothing: float = 0.75,
    shift: float = 1,
    power: float = 0.5,
    seed: int = 1,
) -> KeyedVectors:
    """Computes word vectors as the rows of U * S ** power, from a truncated SVD.

    Args:
        counts: The co-occurrence counts. The whole matrix is loaded into memory.
        vector_size: The number of singular values to keep. It must be below min(counts.shape).
        reweight: Decomposes the result of `ppmi` or of `tfidf`.
        smoothing: As for `ppmi`.
        shift: As for `ppmi`.
        power: The exponent of the singular values.
        seed: Seeds the iterative solver's starting vector.

    Returns:
        A vector for each row of `counts`.
    """
    from scipy.sparse.linalg import svds

    check_svd_settings(vector_size, reweight, smoothing, shift, power, seed)
    size = int(vector_size)
    matrix = ppmi(counts, smoothing, shift) if reweight == "ppmi" else tfidf(counts)
    if size >= min(counts.shape):
        raise ValueError(f"vector_size must be below {min(counts.shape):,}, got {size}")
    if not matrix.nnz:
        option = "shift" if reweight == "ppmi" else "window"
        raise ValueError(f"every count is zero after {reweight}; add text, or lower {option}=")
    left: NDArray[Any]
    values: NDArray[Any]
    if matrix.shape[0] * matrix.shape[1] <= _MAX_DENSE_ENTRIES:
        left, values, _ = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        start = np.random.default_rng(int(seed)).standard_normal(min(matrix.shape), np.float32)
        left, values, _ = svds(matrix, size, v0=start, tol=1e-3)
    order = np.argsort(-values, kind="stable")[:size]
    vectors = np.ascontiguousarray(left[:, order] * values[order] ** power, np.float32)
    attributes = {} if counts.word_counts is None else {"count": counts.word_counts.copy()}
    wv = KeyedVectors.from_arrays(counts.index_to_key, vectors, attributes)
    wv.text_settings = counts.text_settings
    return wv
