"""faiss's inverted file with 4-bit product quantization, which shortlists rows for a query."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.io.mapping import check_mapping
from fastw2v.vectors.search import RowIndices, normalize_rows

_LISTS_PER_SQRT_ROW = 8
_TRAINING_ROWS_PER_LIST = 24
_KMEANS_ITERATIONS = 5
_BLOCK_ROWS = 8192
_CODE_BITS = 4
_CODE_ALIGNMENT = 32
_SPILL_CHOICES = 8
_SPILL_PENALTY = 1.5
# The centroids are quantized too. This many times the requested number are rescored exactly.
_ASSIGNMENT_OVERSAMPLING = 4
_PROBE_OVERSAMPLING = 2


class Effort(NamedTuple):
    """The number of lists that a query scans, and the number of rows that it keeps."""

    probe_count: int
    shortlist_length: int


def import_faiss() -> Any:
    return import_extra("faiss", "search", "ApproximateIndex")


@functools.cache
def _create_parameters(probe_count: int) -> Any:
    return import_faiss().SearchParametersIVF(nprobe=probe_count)


def _cluster_rows(
    faiss: Any, sample: NDArray[np.float32], count: int, run_step: Callable[..., Any]
) -> NDArray[np.float32]:
    centroids = sample[:count]
    kmeans = faiss.Kmeans(sample.shape[1], count, niter=1, min_points_per_centroid=1)
    for _ in range(_KMEANS_ITERATIONS):
        run_step(kmeans.train, sample, init_centroids=centroids)
        centroids = kmeans.centroids
    return centroids


def _assign_lists(
    quantizer: Any, centroids: NDArray[np.float32], units: NDArray[np.float32]
) -> RowIndices:
    """Returns each row's two lists, as an array of shape (2, len(units)).

    A query misses a row's nearest centroid if it points along the row's residual. So the second
    centroid is penalized for a parallel residual (SOAR: Sun et al. 2023).
    """
    squared_distances, choices = quantizer.search(units, _SPILL_CHOICES)
    residuals = units[:, None] - centroids[choices]  # (rows, choices, size)
    projections = np.vecdot(residuals, normalize_rows(residuals[:, 0])[:, None])
    losses = (squared_distances + _SPILL_PENALTY * projections**2)[:, 1:]
    return np.stack([choices[:, 0], choices[np.arange(len(units)), 1 + losses.argmin(axis=1)]])


def _add_rows(
    index: Any, centroids: NDArray[np.float32], units: NDArray[np.float32], rows: RowIndices
) -> None:
    codes = index.pq.compute_codes(units)
    for lists in _assign_lists(index.quantizer, centroids, units):
        # A standalone code starts with its list's number.
        prefixes = lists.astype("<i8")[:, None].view(np.uint8)[:, : index.coarse_code_size()]
        index.add_sa_codes(np.hstack([prefixes, codes]), rows)


def _export_lists(faiss: Any, index: Any) -> NDArray[np.uint8]:
    """Moves the codes out of a fast-scan index, and serializes them as plain lists.

    faiss copies fast-scan lists when it reads them, but uses plain ones in place. The bytes keep
    the fast-scan layout, so each list is padded to whole blocks with row -1.
    """
    blocks = faiss.downcast_InvertedLists(index.invlists)
    lists = faiss.ArrayInvertedLists(index.nlist, blocks.block_size // blocks.n_per_block)
    for number in range(index.nlist):
        if length := blocks.list_size(number):
            rows = np.full(length + -length % blocks.n_per_block, -1, np.int64)
            rows[:length] = faiss.rev_swig_ptr(blocks.get_ids(number), length)
            lists.add_entries(number, len(rows), faiss.swig_ptr(rows), blocks.get_codes(number))
    index.reset()
    writer = faiss.VectorIOWriter()
    faiss.write_InvertedLists(lists, writer)
    del lists
    return np.asarray(faiss.vector_to_array(writer.data))


def _align_end(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns `data` or a copy whose end is aligned, and with it every list's codes."""
    if (data.ctypes.data + data.size) % _CODE_ALIGNMENT == 0:
        return data
    buffer = np.empty(data.size + _CODE_ALIGNMENT, np.uint8)
    aligned = buffer[-(buffer.ctypes.data + data.size) % _CODE_ALIGNMENT :][: data.size]
    aligned[:] = data
    return aligned


class InvertedFile:
    """Unit vectors at 4 bits per dimension, each in the lists of two nearby centroids.

    Args:
        index_data: The serialized index, without its lists.
        list_data: The serialized lists, which are used in place.
    """

    def __init__(self, index_data: NDArray[np.uint8], list_data: NDArray[np.uint8]) -> None:
        faiss = import_faiss()
        self._faiss = faiss
        self.index_data = index_data
        self.list_data = _align_end(list_data)
        try:
            index = faiss.deserialize_index(index_data)
            reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self.list_data), list_data.size)
            lists = faiss.read_InvertedLists(reader)
            if not isinstance(index, faiss.IndexIVFPQFastScan) or lists is None:
                raise ValueError(f"it holds an {type(index).__name__}; expected IndexIVFPQFastScan")
            lists.this.disown()
            index.replace_invlists(lists, True)
        except RuntimeError as error:
            raise ValueError(f"faiss {faiss.__version__} cannot read it: {error}") from None
        index.ntotal = lists.compute_ntotal()
        self.index = index
        self._size: int = index.d
        self.list_count: int = index.nlist
        self.code_count: int = index.ntotal

    @classmethod
    def build(cls, vectors: NDArray[Any], rows: RowIndices, workers: int) -> Self:
        """Indexes `vectors[rows]`, whose norms must be finite and positive."""
        from concurrent.futures import ThreadPoolExecutor

        faiss = import_faiss()
        size = vectors.shape[1]
        list_count = _LISTS_PER_SQRT_ROW * math.isqrt(len(rows))
        quantizer = faiss.index_factory(size, f"PQ{size if size % 2 else size // 2}x4fs,RFlat")
        quantizer.k_factor = _ASSIGNMENT_OVERSAMPLING
        # For unit vectors, Euclidean distance ranks as the cosine does. Its quantization error
        # shrinks with the distance, which matters among the near-duplicate vectors of rare words.
        index = faiss.IndexIVFPQ(quantizer, size, list_count, size, _CODE_BITS, faiss.METRIC_L2)
        index.by_residual = False

        # OpenMP's threads end with the thread that started them. Ctrl-C acts between steps.
        with ThreadPoolExecutor(1, "", faiss.omp_set_num_threads, (workers,)) as pool:

            def run_step(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
                return pool.submit(function, *arguments, **options).result()

            shuffled_rows = np.random.default_rng(0).permutation(rows)
            sample = normalize_rows(vectors[shuffled_rows[: _TRAINING_ROWS_PER_LIST * list_count]])
            centroids = _cluster_rows(faiss, sample, list_count, run_step)
            run_step(quantizer.train, centroids)
            run_step(quantizer.add, centroids)
            run_step(index.train, sample)
            for start in range(0, len(rows), _BLOCK_ROWS):
                block = rows[start : start + _BLOCK_ROWS]
                run_step(_add_rows, index, centroids, normalize_rows(vectors[block]), block)
            quantizer.k_factor = _PROBE_OVERSAMPLING
            index = run_step(faiss.IndexIVFPQFastScan, index)
        list_data = _export_lists(faiss, index)
        index_data = faiss.serialize_index(index)
        del index
        return cls(index_data, list_data)

    def find_shortlists(self, units: NDArray[np.float32], effort: Effort) -> RowIndices:
        """Returns rows of shape (len(units), length), which may repeat and are padded with -1."""
        check_mapping(self.list_data)
        faiss = self._faiss
        if units.shape[1] != self._size:
            raise ValueError(f"the queries have {units.shape[1]} columns; expected {self._size}")
        shape = len(units), effort.shortlist_length
        distances = np.empty(shape, np.float32)
        rows = np.empty(shape, np.int64)
        pointers = faiss.swig_ptr(distances), faiss.swig_ptr(rows)
        parameters = _create_parameters(min(effort.probe_count, self.list_count))
        # OpenMP's threads would outlive the call and hang a forked child. The limit is per thread.
        thread_count = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            self.index.search_c(shape[0], faiss.swig_ptr(units), shape[1], *pointers, parameters)
        finally:
            faiss.omp_set_num_threads(thread_count)
        return rows
