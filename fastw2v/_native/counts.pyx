"""Builds tiles of counts from a corpus, from sparse rows, or from other tiles."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t, uint64_t

import contextlib
import mmap

import numpy as np

from fastw2v._native.checks cimport require


cdef extern from "counts/section.h" nogil:
    ctypedef struct fw_record:
        pass

    ctypedef struct fw_row_builder:
        int32_t column_count
        int band_bits, keeps_residuals
        double *sums
        uint64_t *marks
        uint64_t *mark_summary
        int32_t *touched
        fw_record *records
        uint16_t *bands
        int64_t record_count

    ctypedef struct fw_token_range:
        const int32_t *ids
        const int64_t *offsets
        const int32_t *rows
        int32_t id_count
        int64_t start, stop

    ctypedef struct fw_section:
        int32_t word_count
        int32_t *words
        int32_t *multiplicities
        int32_t *starts
        int32_t *positions

    void fw_finish_row(fw_row_builder *, uint16_t)
    void fw_move_to_tiles(fw_row_builder *, fw_record *, int64_t *)
    int fw_add_entries(fw_row_builder *, const int32_t *, const double *, int64_t)
    int fw_sum_tiles(fw_row_builder *, const fw_record *, int64_t *, const int64_t *, int)
    void fw_section_build(fw_section *, const fw_token_range *, int32_t)
    int64_t fw_count_row(
        const fw_section *, int32_t, const double *, int32_t, int, fw_row_builder *)


# Additions after which a call returns, so that Ctrl-C is handled.
cdef int64_t MAX_ADDITIONS_PER_CALL = 1 << 26


cdef void *allocate_zeros(list owner, int64_t count, dtype) except NULL:
    # Mapped pages return to the system when freed; the heap would retain them beyond the budget.
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    cdef unsigned char[::1] view = memory
    owner.append(view)
    return &view[0]


cdef class Rows:
    """A source of matrix rows. Any number of threads may read one."""

    cdef list arrays
    cdef int32_t row_count, column_count

    cdef int64_t add_row(self, int32_t row, fw_row_builder *builder) noexcept nogil:
        """Returns the number of additions, or -1 for a column out of range."""
        return 0


cdef class Section(Rows):
    """The co-occurrences of tokens start..stop-1. Without `weights`, of whole documents."""

    cdef fw_section section
    cdef const double[::1] weights
    cdef int32_t window
    cdef bint symmetric

    def __cinit__(self, const int32_t[::1] ids not None, offsets, const int32_t[::1] rows not None,
                  int32_t word_count, int64_t start, int64_t stop, weights, bint symmetric):
        require(0 <= start < stop <= ids.shape[0], "tokens inside the corpus")
        require(0 < rows.shape[0] <= INT32_MAX and np.max(rows) < word_count, "a word for each id")
        first = np.searchsorted(offsets, start, "right") - 1
        last = np.searchsorted(offsets, stop)
        cdef const int64_t[::1] edges = offsets[first:last + 1]
        cdef int64_t i
        cdef int64_t document_count = 0
        require(edges.shape[0] > 1 and 0 <= edges[0] <= start, "offsets from the first token")
        require(stop <= edges[edges.shape[0] - 1] <= ids.shape[0], "offsets to the last token")
        for i in range(1, edges.shape[0]):
            require(edges[i - 1] <= edges[i] and edges[i] >= start, "ascending offsets")
            document_count += edges[i - 1] < edges[i]

        self.weights = np.array([1.0] if weights is None else weights, np.float64)
        require(self.weights.shape[0] > 0 and np.min(self.weights) > 0, "positive weights")
        self.window = 0 if weights is None else self.weights.shape[0]
        cdef int64_t length = stop - start + document_count + 2 * <int64_t>self.window + 2
        require(length + self.window < INT32_MAX - 64, "a document of fewer than 2**31 tokens")
        self.arrays = []
        self.symmetric = symmetric
        self.row_count = word_count
        self.column_count = word_count
        self.section.word_count = word_count
        self.section.words = <int32_t *>allocate_zeros(self.arrays, length, np.int32)
        self.section.positions = <int32_t *>allocate_zeros(self.arrays, stop - start, np.int32)
        self.section.starts = <int32_t *>allocate_zeros(
            self.arrays, <int64_t>word_count + 2, np.int32)
        if weights is None:
            self.section.multiplicities = <int32_t *>allocate_zeros(self.arrays, length, np.int32)
        cdef fw_token_range text = fw_token_range(
            &ids[0], &edges[0], &rows[0], rows.shape[0], start, stop)
        with nogil:
            fw_section_build(&self.section, &text, self.window)

    cdef int64_t add_row(self, int32_t row, fw_row_builder *builder) noexcept nogil:
        return fw_count_row(
            &self.section, row, &self.weights[0], self.window, self.symmetric, builder)


cdef class SparseRows(Rows):
    """The arrays of a CSR matrix, whose columns may be unsorted or repeated."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const double[::1] values

    def __cinit__(self, starts, columns, values, int32_t column_count):
        starts = np.array(starts, np.int64)
        require(starts[0] == 0 and (np.diff(starts) >= 0).all(), "ascending offsets")
        require(starts[len(starts) - 1] <= len(columns) == len(values), "offsets within entries")
        self.starts = starts
        self.columns = columns
        self.values = values
        self.row_count = len(starts) - 1
        self.column_count = column_count

    cdef int64_t add_row(self, int32_t row, fw_row_builder *builder) noexcept nogil:
        cdef int64_t first = self.starts[row]
        cdef int64_t count = self.starts[row + 1] - first
        if fw_add_entries(builder, &self.columns[first], &self.values[first], count):
            return -1
        return count


cdef class TileBuilder:
    """One thread's buffers for summing rows. Records are returned as 64-bit integers."""

    cdef fw_row_builder builder
    cdef list arrays
    cdef int64_t capacity

    def __cinit__(self, int32_t column_count, int band_bits, bint keeps_residuals,
                  int64_t capacity):
        require(0 <= band_bits < 16 and 0 < column_count <= <int64_t>1 << 16 + band_bits,
                "column_count <= 2**(16 + band_bits)")
        self.arrays = []
        self.capacity = max(1, capacity)
        cdef int64_t length = self.capacity + 2 * <int64_t>column_count + 1
        self.builder = fw_row_builder(
            column_count, band_bits, keeps_residuals,
            <double *>allocate_zeros(self.arrays, column_count, np.float64),
            <uint64_t *>allocate_zeros(self.arrays, column_count // 64 + 1, np.uint64),
            <uint64_t *>allocate_zeros(self.arrays, column_count // 4096 + 1, np.uint64),
            <int32_t *>allocate_zeros(self.arrays, <int64_t>column_count + 1, np.int32),
            <fw_record *>allocate_zeros(self.arrays, length, np.uint64),
            <uint16_t *>allocate_zeros(self.arrays, length, np.uint16),
            0,
        )

    def sum_band(self, Rows source not None, int64_t row):
        """Sums rows of one band from `row` on, until about `capacity` records are built.

        Returns the records by tile, the tiles' offsets, and the next row.
        """
        cdef int bits = self.builder.band_bits
        cdef int64_t total_additions = 0
        cdef int64_t row_additions = 0
        require(source.column_count == self.builder.column_count and row >= 0,
                "rows with the builder's column_count")
        require(source.row_count <= <int64_t>1 << 16 + bits, "row_count <= 2**(16 + band_bits)")
        with nogil:
            while (row < source.row_count and row_additions >= 0
                   and total_additions < MAX_ADDITIONS_PER_CALL
                   and self.builder.record_count < self.capacity):
                row_additions = source.add_row(<int32_t>row, &self.builder)
                fw_finish_row(&self.builder, <uint16_t>(row >> bits))
                total_additions += row_additions
                row += 1 << bits
        records, offsets = self.move_records()
        require(row_additions >= 0, "columns inside the matrix")
        return records, offsets, row

    def sum_tiles(self, list tiles not None):
        """Returns the sum of corresponding tiles of several matrices. Needs band_bits=0."""
        lengths = np.array([len(tile) for tile in tiles], np.int64)
        cdef int64_t[::1] ends = np.cumsum(lengths)
        cdef int64_t[::1] starts = np.asarray(ends) - lengths
        cdef const uint64_t[::1] records = np.concatenate(tiles)
        cdef int has_invalid_column
        require(self.builder.band_bits == 0 and records.shape[0] <= self.capacity,
                "at most `capacity` records")
        with nogil:
            has_invalid_column = fw_sum_tiles(
                &self.builder, <const fw_record *>&records[0], &starts[0], &ends[0], ends.shape[0])
        summed, _ = self.move_records()
        require(not has_invalid_column, "columns inside the matrix")
        return summed

    cdef tuple move_records(self):
        records = np.empty(self.builder.record_count, np.uint64)
        offsets = np.empty((1 << self.builder.band_bits) + 1, np.int64)
        cdef uint64_t[::1] record_view = records
        cdef int64_t[::1] offset_view = offsets
        with nogil:
            fw_move_to_tiles(&self.builder, <fw_record *>&record_view[0], &offset_view[0])
        return records, offsets
