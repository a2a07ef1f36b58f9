"""Merges the replicas of word2vec's matrices across MPI ranks."""

from libc.stdint cimport int64_t, uint8_t

from fastw2v._native.checks cimport require
from fastw2v._native.matrix cimport FW_LINE
from fastw2v._native.simd cimport get_kernels

import numpy as np


cdef extern from "platform.h" nogil:
    void fw_prefetch(const void *)

cdef extern from "simd/kernels.h" nogil:
    ctypedef struct replica_kernels "fw_kernels":
        void (*merge_row)(float *, const float *, const float *, int64_t, float) noexcept nogil
        int (*collect_delta)(const float *, const float *, float *, int64_t) noexcept nogil
        void (*apply_delta)(float *, float *, const float *, const float *, int64_t) noexcept nogil


cdef enum:
    MAX_MATRIX_COUNT = 3
    PREFETCH_DISTANCE = 4


cdef class Replica:
    """One rank's matrices, and their base: the rows as of the last exchange, equal on all ranks.

    Each matrix is (row_count, vector_size) with contiguous rows, at any row stride. Rows are
    numbered consecutively through the matrices. Training may run concurrently.
    """

    cdef const replica_kernels *kernels
    cdef list matrices
    cdef char *pointers[MAX_MATRIX_COUNT]
    cdef int64_t byte_strides[MAX_MATRIX_COUNT]
    cdef int64_t row_counts[MAX_MATRIX_COUNT]
    cdef float[:, ::1] base
    cdef float[::1] zeros
    cdef readonly int64_t vector_size

    def __cinit__(self, str instruction_set not None, list matrices not None):
        self.kernels = <const replica_kernels *>get_kernels(instruction_set)
        self.base = np.concatenate(matrices)
        self.vector_size = self.base.shape[1]
        self.zeros = np.zeros(self.vector_size, np.float32)
        self.reset_base(matrices)

    def reset_base(self, list matrices not None):
        """Tracks these matrices from now on, and copies them into the base."""
        cdef float[:, :] matrix
        require(len(matrices) <= MAX_MATRIX_COUNT, f"at most 3 matrices, got {len(matrices)}")
        np.concatenate(matrices, out=np.asarray(self.base))
        self.matrices = list(matrices)
        for i, matrix in enumerate(matrices):
            require(self.vector_size == 1 or matrix.strides[1] == sizeof(float), "contiguous rows")
            self.pointers[i] = <char *>&matrix[0, 0]
            self.byte_strides[i] = matrix.strides[0]
            self.row_counts[i] = matrix.shape[0]

    cdef validate_buffer(self, const int64_t[::1] rows, const float[:, ::1] deltas):
        require(rows.shape[0] <= deltas.shape[0] and deltas.shape[1] == self.vector_size,
                f"a buffer of at least {rows.shape[0]} rows of {self.vector_size} floats")
        require(np.asarray(rows).view(np.uint64).max(initial=0) < self.base.shape[0],
                f"rows in [0, {self.base.shape[0]})")

    cdef inline float *get_row(self, int64_t row) noexcept nogil:
        cdef int i = 0
        while row >= self.row_counts[i]:
            row -= self.row_counts[i]
            i += 1
        return <float *>(self.pointers[i] + row * self.byte_strides[i])

    cdef inline void prefetch_row(self, int64_t row) noexcept nogil:
        cdef float *values = self.get_row(row)
        cdef int64_t line
        for line in range((self.vector_size + FW_LINE - 1) // FW_LINE):
            fw_prefetch(values + line * FW_LINE)
            fw_prefetch(&self.base[row, line * FW_LINE])

    def collect_deltas(self, const int64_t[::1] rows not None, float[:, ::1] deltas not None):
        """Writes the nonzero deltas from the base consecutively. Returns which rows have one."""
        self.validate_buffer(rows, deltas)
        flags = np.empty(rows.shape[0], np.uint8)
        cdef uint8_t[::1] is_changed = flags
        cdef int64_t i
        cdef int64_t count = 0
        with nogil:
            for i in range(rows.shape[0]):
                self.prefetch_row(rows[min(i + PREFETCH_DISTANCE, rows.shape[0] - 1)])
                is_changed[i] = self.kernels.collect_delta(
                    self.get_row(rows[i]), &self.base[rows[i], 0], &deltas[count, 0],
                    self.vector_size)
                count += is_changed[i]
        return flags.view(bool)

    def merge_deltas(self, float[:, ::1] merged not None, list deltas not None, is_changed,
                     const float[::1] strengths not None):
        """Fills `merged` (row_count, vector_size) by the rule with which threads merge hot rows.

        `deltas[rank]` has a row for each true value of `is_changed[rank]`.
        """
        cdef const uint8_t[:, ::1] flags = is_changed.view(np.uint8)
        cdef const float[:, ::1] rank_deltas
        cdef int64_t rank, i, count
        cdef int64_t row_count = merged.shape[0]
        require(is_changed.shape == (len(deltas), row_count),
                f"is_changed of shape {(len(deltas), row_count)}, got {is_changed.shape}")
        require(merged.shape[1] == self.vector_size and strengths.shape[0] == row_count,
                f"{self.vector_size} floats and a strength for each merged row")
        np.asarray(merged).fill(0)
        for rank in range(len(deltas)):
            shape = np.count_nonzero(is_changed[rank]), self.vector_size
            require(deltas[rank].shape == shape, f"deltas of shape {shape} from rank {rank}")
            rank_deltas = deltas[rank]
            count = 0
            with nogil:
                for i in range(row_count):
                    if flags[rank, i]:
                        self.kernels.merge_row(&merged[i, 0], &rank_deltas[count, 0],
                                               &self.zeros[0], self.vector_size, strengths[i])
                        count += 1

    def apply_deltas(self, const int64_t[::1] rows not None, const float[:, ::1] merged not None,
                     was_sent, const float[:, ::1] sent not None):
        """Adds each row's merged delta. `sent` is the output of `collect_deltas`."""
        cdef const uint8_t[::1] flags = was_sent.view(np.uint8)
        self.validate_buffer(rows, merged)
        self.validate_buffer(rows, sent)
        require(flags.shape[0] == rows.shape[0], f"was_sent of length {rows.shape[0]}")
        cdef int64_t i
        cdef int64_t count = 0
        with nogil:
            for i in range(rows.shape[0]):
                self.prefetch_row(rows[min(i + PREFETCH_DISTANCE, rows.shape[0] - 1)])
                self.kernels.apply_delta(
                    self.get_row(rows[i]), &self.base[rows[i], 0], &merged[i, 0],
                    &sent[count, 0] if flags[i] else &self.zeros[0], self.vector_size)
                count += flags[i] != 0
