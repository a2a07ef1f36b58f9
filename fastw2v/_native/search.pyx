"""Cosine scans and top-k selection."""

cimport cython
from libc.math cimport INFINITY, fabsf, isfinite, powf, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memcpy, memset

from fastw2v._native.checks cimport require
from fastw2v._native.simd cimport get_kernels

import numpy as np


cdef extern from "simd/kernels.h" nogil:
    ctypedef struct fw_match:
        int32_t index
        float score

    ctypedef struct search_kernels "fw_kernels":
        void (*cosines)(const float *, int64_t, int64_t, int64_t, const float *, float *) noexcept nogil
        void (*offer_scores)(const float *, int64_t, int64_t, fw_match *, int64_t) noexcept nogil

cdef extern from "Python.h":
    bint PyObject_GC_IsTracked(object)
    void PyObject_GC_UnTrack(void *)

cdef extern from "platform.h" nogil:
    void fw_prefetch_read(const void *)

cdef enum:
    GATHERED_ROWS = 16
    FLOATS_PER_CACHE_LINE = 16
    PRODUCT_ROWS = 256  # These stay in the cache from one term to the next.


cdef void *allocate(size_t byte_count) except NULL:
    cdef void *memory = malloc(byte_count + 1)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef int normalize_query(const float *query, int64_t size, float *unit) except -1 nogil:
    """Writes `query` scaled to unit length. A zero vector stays zero."""
    cdef double square = 0
    cdef int64_t i
    for i in range(size):
        square += <double>query[i] * query[i]
    if not isfinite(square):
        with gil:
            raise ValueError("the query vector has values that are not finite")
    cdef double scale = 1 / sqrt(square) if square > 0 else 0
    for i in range(size):
        unit[i] = <float>(query[i] * scale)
    return 0


def normalize_queries(const float[:, ::1] queries not None):
    """Returns each row scaled to unit length. Raises ValueError for a value that is not finite."""
    units = np.empty((queries.shape[0], queries.shape[1]), np.float32)
    cdef float[:, ::1] view = units
    cdef int64_t query
    with nogil:
        for query in range(queries.shape[0]):
            normalize_query(&queries[query, 0], queries.shape[1], &view[query, 0])
    return units


def filter_shortlists(int64_t[:, ::1] indices not None, const uint8_t[::1] mask, int64_t min_length):
    """Writes -1 over each row's repeats, and over the indices that `mask` excludes.

    Returns the numbers of the rows that keep fewer than `min_length` indices.
    """
    cdef list short_rows = []
    cdef int64_t query, i, index, slot, length
    cdef bint has_mask = mask is not None
    cdef int64_t slot_count = 4
    while slot_count < 4 * indices.shape[1]:
        slot_count *= 2
    cdef int64_t *seen = <int64_t *>allocate(slot_count * sizeof(int64_t))  # Linear probing.
    try:
        with nogil:
            for query in range(indices.shape[0]):
                memset(seen, -1, slot_count * sizeof(int64_t))
                length = 0
                for i in range(indices.shape[1]):
                    index = indices[query, i]
                    indices[query, i] = -1
                    if index < 0 or (has_mask and (index >= mask.shape[0] or not mask[index])):
                        continue
                    slot = (<uint64_t>index * 0x9E3779B97F4A7C15ULL >> 32) & (slot_count - 1)
                    while seen[slot] != index and seen[slot] >= 0:
                        slot = (slot + 1) & (slot_count - 1)
                    if seen[slot] < 0:
                        seen[slot] = index
                        indices[query, i] = index
                        length += 1
                if length < min_length:
                    with gil:
                        short_rows.append(query)
    finally:
        free(seen)
    return short_rows


cdef int64_t get_row_stride(const float[:, :] rows, int64_t size) except? -1:
    cdef int64_t item = sizeof(float)
    require(rows.shape[1] == size > 0, "matching shapes")
    require(size == 1 or rows.strides[1] == item, "contiguous rows")
    require(rows.strides[0] % item == 0, "aligned rows")
    return rows.strides[0] // item


def scan_cosines(str isa not None, const float[:, :] rows not None, const float[::1] query not None,
                 float[::1] result not None):
    """Writes each row's cosine with `query`."""
    cdef const search_kernels *kernels = <const search_kernels *>get_kernels(isa)
    cdef int64_t size = query.shape[0]
    cdef int64_t stride = get_row_stride(rows, size)
    require(result.shape[0] == rows.shape[0], "matching shapes")
    cdef float *unit = <float *>allocate(size * sizeof(float))
    try:
        with nogil:
            normalize_query(&query[0], size, unit)
            kernels.cosines(&rows[0, 0], rows.shape[0], size, stride, unit, &result[0])
    finally:
        free(unit)


cdef void multiply_by_cosines(float *products, const float *cosines, int64_t count,
                              float exponent) noexcept nogil:
    cdef int64_t i
    cdef float factor
    for i in range(count):
        factor = (1 + cosines[i]) * <float>0.5
        factor = fabsf(factor)  # Rounding may put a cosine below -1. Unlike max, this vectorizes.
        products[i] *= factor if exponent == 1 else powf(factor, exponent)


@cython.cdivision(True)
def scan_cosine_products(str isa not None, const float[:, :] rows not None,
                         const float[:, ::1] units not None, const float[::1] weights not None,
                         float[::1] result not None):
    """Writes each row's 3CosMul score. The terms of negative weight form the denominator."""
    cdef const search_kernels *kernels = <const search_kernels *>get_kernels(isa)
    cdef int64_t size = units.shape[1]
    cdef int64_t stride = get_row_stride(rows, size)
    require(result.shape[0] == rows.shape[0], "matching shapes")
    require(weights.shape[0] == units.shape[0], "a weight for each term")
    cdef float cosines[PRODUCT_ROWS]
    cdef float products[2][PRODUCT_ROWS]  # The numerator and the denominator.
    cdef int64_t start = 0
    cdef int64_t count, term, i
    with nogil:
        while start < rows.shape[0]:
            count = min(<int64_t>PRODUCT_ROWS, rows.shape[0] - start)
            for i in range(count):
                products[0][i] = 1
                products[1][i] = 1
            for term in range(units.shape[0]):
                kernels.cosines(&rows[start, 0], count, size, stride, &units[term, 0], cosines)
                multiply_by_cosines(products[weights[term] <= 0], cosines, count, fabsf(weights[term]))
            for i in range(count):
                result[start + i] = products[0][i] / (products[1][i] + <float>1e-6)
            start += count


cdef int compare_matches(const void *first, const void *second) noexcept nogil:
    cdef const fw_match *a = <const fw_match *>first
    cdef const fw_match *b = <const fw_match *>second
    if a.score != b.score:
        return -1 if a.score > b.score else 1
    return (a.index > b.index) - (a.index < b.index)


cdef void clear_heap(fw_match *heap, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        heap[i] = fw_match(-1, -INFINITY)


cdef inline void prefetch_row(const float *row, int64_t size) noexcept nogil:
    cdef int64_t line
    for line in range(size // FLOATS_PER_CACHE_LINE + 1):
        fw_prefetch_read(row + line * FLOATS_PER_CACHE_LINE)


def rescore_shortlists(str isa not None, const float[:, :] rows not None,
                       const float[:, ::1] queries not None, const int64_t[:, ::1] indices not None,
                       int64_t count):
    """Returns the `count` best of `rows[indices[q]]` for each query q, as `TopKHeaps` does.

    An index that is out of range is skipped.
    """
    cdef const search_kernels *kernels = <const search_kernels *>get_kernels(isa)
    cdef int64_t size = queries.shape[1]
    get_row_stride(rows, size)
    cdef int64_t row_count = rows.shape[0]
    require(queries.shape[0] == indices.shape[0] and count > 0, "indices for each query and count > 0")
    best_rows = np.empty((queries.shape[0], count), np.int32)
    best_scores = np.empty((queries.shape[0], count), np.float32)
    cdef int32_t[:, ::1] row_view = best_rows
    cdef float[:, ::1] score_view = best_scores
    cdef fw_match *heap = <fw_match *>allocate(
        count * sizeof(fw_match) + (1 + GATHERED_ROWS) * size * sizeof(float)
        + indices.shape[1] * sizeof(int32_t))
    cdef float *unit = <float *>(heap + count)
    cdef float *block = unit + size
    cdef int32_t *selected = <int32_t *>(block + GATHERED_ROWS * size)
    cdef float cosines[GATHERED_ROWS]
    cdef int64_t query, i, length, slot
    try:
        with nogil:
            for query in range(queries.shape[0]):
                length = 0
                for i in range(indices.shape[1]):
                    selected[length] = <int32_t>indices[query, i]
                    length += 0 <= indices[query, i] < row_count
                for i in range(min(<int64_t>GATHERED_ROWS, length)):
                    prefetch_row(&rows[selected[i], 0], size)
                normalize_query(&queries[query, 0], size, unit)
                clear_heap(heap, count)
                for i in range(length):
                    if i + GATHERED_ROWS < length:
                        prefetch_row(&rows[selected[i + GATHERED_ROWS], 0], size)
                    slot = i % GATHERED_ROWS
                    memcpy(block + slot * size, &rows[selected[i], 0], size * sizeof(float))
                    if slot == GATHERED_ROWS - 1 or i == length - 1:
                        kernels.cosines(block, slot + 1, size, size, unit, cosines)
                        kernels.offer_scores(cosines, slot + 1, i - slot, heap, count)
                qsort(heap, count, sizeof(fw_match), compare_matches)
                for i in range(count):
                    row_view[query, i] = -1 if heap[i].index < 0 else selected[heap[i].index]
                    score_view[query, i] = heap[i].score
    finally:
        free(heap)
    return best_rows, best_scores


cdef class TopKHeaps:
    """The `count` highest scores of each query so far. Among equals, the earliest wins."""

    cdef const search_kernels *kernels
    cdef fw_match *heaps  # (query_count, count)
    cdef int64_t query_count
    cdef int64_t count

    def __cinit__(self, str isa not None, int32_t query_count, int32_t count):
        require(query_count > 0 and count > 0, "query_count > 0 and count > 0")
        self.kernels = <const search_kernels *>get_kernels(isa)
        self.query_count = query_count
        self.count = count
        require(self.query_count * count < 2**56, "query_count * count < 2**56")
        self.heaps = <fw_match *>allocate(self.query_count * count * sizeof(fw_match))
        clear_heap(self.heaps, self.query_count * count)

    def __dealloc__(self):
        free(self.heaps)

    def push_scores(self, const float[:, ::1] scores not None, int64_t first_index):
        """Adds scores of shape (query_count, n), for the rows from `first_index`."""
        cdef int64_t query
        require(scores.shape[0] == self.query_count, "scores for each query")
        with nogil:
            for query in range(self.query_count):
                self.kernels.offer_scores(&scores[query, 0], scores.shape[1], first_index,
                                          self.heaps + query * self.count, self.count)

    def get_matches(self):
        """Returns indices and scores, best first. An unused entry has index -1."""
        matches = np.empty((self.query_count, self.count, 2), np.int32)
        cdef int32_t[:, :, ::1] view = matches
        cdef int64_t query
        with nogil:
            memcpy(&view[0, 0, 0], self.heaps, self.query_count * self.count * sizeof(fw_match))
            for query in range(self.query_count):
                qsort(&view[query, 0, 0], self.count, sizeof(fw_match), compare_matches)
        return matches[:, :, 0], matches.view(np.float32)[:, :, 1]


cdef inline tuple create_pair(key, float score):
    """A pair of atomic values is in no cycle, so the garbage collector need not traverse it."""
    pair = key, score
    if not PyObject_GC_IsTracked(key):
        PyObject_GC_UnTrack(<void *>pair)
    return pair


def label_matches(keys, const int32_t[:, :] rows not None, const float[:, :] scores not None,
                  list excluded_rows not None, int64_t topn, int64_t first_row=0):
    """Returns each query's first `topn` (key, score) pairs, without its excluded rows."""
    require(rows.shape[0] == scores.shape[0] == len(excluded_rows), "matches for each query")
    require(rows.shape[1] == scores.shape[1], "a score for each row")
    cdef list results = []
    cdef list labels
    cdef int64_t query, i, length, row
    cdef int64_t *selected = <int64_t *>allocate(rows.shape[1] * sizeof(int64_t))
    try:
        for query, excluded in enumerate(excluded_rows):
            length = 0
            for i in range(rows.shape[1]):
                if rows[query, i] < 0 or length >= topn:
                    break
                row = first_row + rows[query, i]
                selected[length] = i
                length += row not in excluded
            # In a loop of their own, the cache misses on the keys overlap.
            labels = [keys[first_row + rows[query, selected[i]]] for i in range(length)]
            results.append([create_pair(labels[i], scores[query, selected[i]]) for i in range(length)])
    finally:
        free(selected)
    return results
