"""The GloVe kernel, and the queue that runs it on threads. See csrc/glove/schedule.h."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from fastw2v._native.checks cimport require
from fastw2v._native.matrix cimport padded_size
from fastw2v._native.simd cimport get_kernels

import numpy as np


cdef extern from "glove/schedule.h" nogil:
    enum:
        FW_COUNTER_STRIDE
        FW_GLOVE_OK
        FW_GLOVE_NO_MEMORY

    ctypedef struct fw_record:
        pass

    ctypedef struct fw_band:
        float *rows
        float *biases
        const float *locks
        int32_t row_count

    ctypedef struct fw_glove:
        int64_t size, stride
        float learning_rate, log_x_max, exponent, clip

    ctypedef struct fw_glove_axis:
        fw_band first_band
        const int64_t *split_edges
        int64_t *progress
        const int64_t *visit_counts

    ctypedef struct fw_visit:
        int64_t bands[2]
        int64_t pass_index "pass"
        int64_t earlier_visits[2]

    ctypedef struct fw_schedule:
        const void *kernels
        fw_glove model
        fw_glove_axis axes[2]
        const fw_record *records
        const int64_t *piece_offsets
        const int64_t *first_pieces
        int64_t band_count
        const fw_visit *visits
        int64_t visit_count, split_count, pass_count, interleaved_visits
        uint64_t seed
        double cost_quantum
        float max_weight
        int64_t *next_claim
        int64_t *invalid_range_count

    ctypedef struct fw_schedule_result:
        int64_t record_count
        double cost
        int status

    void fw_skip_claims(const fw_schedule *, int64_t)
    fw_schedule_result fw_train_claims(const fw_schedule *, int64_t)


cdef int64_t *copy_integers(list owner, values) except NULL:
    """Returns a private copy, which stays valid as long as `owner`."""
    cdef int64_t[::1] view = np.array(values, np.int64).ravel()
    owner.append(view)
    return &view[0]


cdef class GloVeKernel:
    """Binds the weights, the counts and the settings.

    Args:
        words, contexts: Each is (rows, biases, locks, split_edges), of shapes
            (band_count, band_length, 2, stride), (band_count, band_length, 2),
            (band_count, band_length) or None, and (split_count + 1,).
        records, piece_offsets, first_pieces: As in `Tiles`.
    """

    cdef fw_schedule template
    cdef list arrays

    def __cinit__(self, *, str isa not None, words, contexts, const uint64_t[::1] records not None,
                  piece_offsets, first_pieces, int64_t size, float learning_rate, double x_max,
                  float exponent, float clip, double cost_quantum):
        band_count = len(first_pieces) - 1
        require(size > 0 and band_count > 0 and cost_quantum > 0, "positive sizes and cost_quantum")
        require(
            piece_offsets.shape == (first_pieces[band_count], band_count + 1)
            and first_pieces[0] == 0 and (np.diff(first_pieces) >= 0).all()
            and (np.diff(piece_offsets, prepend=0, append=len(records)) >= 0).all(),
            "ascending piece_offsets within the records",
        )
        self.arrays = [records]
        self.template.kernels = get_kernels(isa)
        self.template.model = fw_glove(
            size, padded_size(size), learning_rate, np.log(x_max), exponent, clip)
        self.template.records = <const fw_record *>&records[0]
        self.template.piece_offsets = copy_integers(self.arrays, piece_offsets)
        self.template.first_pieces = copy_integers(self.arrays, first_pieces)
        self.template.band_count = band_count
        self.template.split_count = len(words[3]) - 1
        self.template.cost_quantum = cost_quantum
        self.bind_axis(&self.template.axes[0], words)
        self.bind_axis(&self.template.axes[1], contexts)

    cdef int bind_axis(self, fw_glove_axis *axis, arrays) except -1:
        rows, biases, locks, split_edges = arrays
        shape = self.template.band_count, rows.shape[1]
        require(
            rows.size and rows.shape == (*shape, 2, self.template.model.stride)
            and biases.shape == (*shape, 2) and (locks is None or locks.shape == shape),
            "padded rows, biases and locks of matching shapes",
        )
        require(
            len(split_edges) == self.template.split_count + 1 > 1 and split_edges[0] == 0
            and split_edges[self.template.split_count] == 2**16
            and (np.diff(split_edges) >= 0).all(),
            "ascending split_edges from 0 to 2**16, equally many for both axes",
        )
        cdef float[:, :, :, ::1] row_view = rows
        cdef float[:, :, ::1] bias_view = biases
        cdef const float[:, ::1] lock_view = locks
        self.arrays += [row_view, bias_view, lock_view]
        axis.first_band = fw_band(&row_view[0, 0, 0, 0], &bias_view[0, 0, 0], NULL, shape[1])
        if locks is not None:
            axis.first_band.locks = &lock_view[0, 0]
        axis.split_edges = copy_integers(self.arrays, split_edges)
        return 0


cdef class TileQueue:
    """Visits to tiles, which threads train with the result of training them in order.

    Args:
        visits: (visit_count, 3): the row band, the column band and the pass of each visit.
        interleaved_visits: 0, or the length of the groups of visits that share no band.
        completed_claims: The claims that an interrupted run has already trained.
        max_weight: If positive, each band is checked against it after its last visit.
    """

    cdef fw_schedule schedule
    cdef list arrays

    def __cinit__(self, GloVeKernel kernel not None, const int64_t[:, :] visits not None, *,
                  uint64_t seed, int pass_count=1, int64_t interleaved_visits=0,
                  int64_t completed_claims=0, float max_weight=0):
        cdef int64_t visit_count = visits.shape[0]
        cdef int64_t band_count = kernel.template.band_count
        cdef int64_t group_size = max(1, interleaved_visits)
        cdef int64_t index, band
        cdef int axis
        require(visits.shape[1] == 3 and visit_count % group_size == 0, "whole groups of visits")
        require(interleaved_visits >= 0 and completed_claims >= 0, "non-negative counts")
        self.arrays = [kernel]
        self.schedule = kernel.template
        cdef fw_visit *ordered = <fw_visit *>copy_integers(self.arrays, np.zeros((visit_count, 5)))
        cdef int64_t *visit_counts
        cdef int64_t *last_groups
        for axis in range(2):
            visit_counts = copy_integers(self.arrays, np.zeros(band_count))
            last_groups = copy_integers(self.arrays, np.full(band_count, -1))
            for index in range(visit_count):
                band = visits[index, axis]
                require(
                    0 <= band < band_count and 0 <= visits[index, 2] < pass_count
                    and last_groups[band] < index // group_size,
                    "bands and passes in range, and no band twice in a group of visits",
                )
                last_groups[band] = index // group_size
                ordered[index].bands[axis] = band
                ordered[index].pass_index = visits[index, 2]
                ordered[index].earlier_visits[axis] = visit_counts[band]
                visit_counts[band] += 1
            self.schedule.axes[axis].visit_counts = visit_counts
            self.schedule.axes[axis].progress = self.create_counters(
                band_count * self.schedule.split_count)
        self.schedule.visits = ordered
        self.schedule.visit_count = visit_count
        self.schedule.pass_count = pass_count
        self.schedule.interleaved_visits = interleaved_visits
        self.schedule.seed = seed
        self.schedule.max_weight = max_weight
        self.schedule.next_claim = self.create_counters(1)
        self.schedule.invalid_range_count = self.create_counters(1)
        fw_skip_claims(&self.schedule, completed_claims)

    cdef int64_t *create_counters(self, int64_t count) except NULL:
        return copy_integers(self.arrays, np.zeros((count, FW_COUNTER_STRIDE)))

    def train(self, int64_t claim_count):
        """Trains up to `claim_count` claims. Returns their record count and summed cost."""
        cdef fw_schedule_result result
        with nogil:
            result = fw_train_claims(&self.schedule, claim_count)
        if result.status == FW_GLOVE_NO_MEMORY:
            raise MemoryError("cannot allocate the buffer for a tile's records")
        require(result.status == FW_GLOVE_OK, "records inside their bands")
        return result.record_count, result.cost

    @property
    def has_invalid_weight(self):
        """Whether a finished band has a weight that is NaN or reaches `max_weight`."""
        return self.schedule.invalid_range_count[0] > 0

    @property
    def is_exhausted(self):
        """Whether everything is claimed. Valid only while no thread is training."""
        blocks = self.schedule.split_count**2 if self.schedule.interleaved_visits else 1
        return self.schedule.next_claim[0] >= self.schedule.visit_count * blocks
