"""Turns the columns of event logs and edge lists into sequences of ids: groups and walks."""

from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastw2v._native.checks cimport require
from fastw2v._native.text cimport (
    FW_WORD_BATCH, MAX_BLOCK_LENGTH, WordTable, check_status, fw_table_add,
    fw_table_add_integers, fw_word,
)

import numpy as np


cdef extern from "tables/segments.h" nogil:
    int fw_sort_segments(const int64_t *, int64_t, void *, int, int32_t *)
    void fw_prefetch(const void *)

cdef extern from "tables/fields.h" nogil:
    int64_t fw_split_line(char *, int64_t *, char, int64_t, int64_t *)

cdef extern from "formats/numbers.h" nogil:
    const char *fw_parse_number(const char *, double *)

cdef extern from "graph/walks.h" nogil:
    enum: FW_ARCS_PER_SUM

    ctypedef struct fw_graph:
        int32_t node_count
        int is_directed
        int64_t *offsets
        int32_t *neighbors
        float *weights
        double *sums

    ctypedef struct fw_walk_settings:
        double return_bias, outward_bias
        int64_t walk_length, min_trials
        uint64_t seed

    void fw_merge_arcs(fw_graph *)
    void fw_sample_walks(const fw_graph *, const fw_walk_settings *, const int32_t *, int64_t,
                         int64_t, int32_t *, int64_t *)

ctypedef fused integer:
    int32_t
    int64_t

cdef enum:
    READ_WIDTH = 8  # fw_table_add reads this many bytes of any word.
    PREFETCH_DISTANCE = 24
    CACHE_SIZE = 1 << 23
    MIN_CACHED_BATCH = 1 << 14


cdef int require_spans(starts, stops, int64_t length) except -1:
    require(len(starts) == len(stops), "one stop for each start")
    lengths = np.subtract(stops, starts)
    return require(
        np.min(starts, initial=0) >= 0 and np.max(stops, initial=0) <= length
        and 0 <= lengths.min(initial=0) and lengths.max(initial=0) < MAX_BLOCK_LENGTH,
        "spans inside the text, each shorter than 1 GiB",
    )


cdef class KeyTable(WordTable):
    """A word table that is filled from columns of either integers or strings."""

    # cached_ids[value] is 1 + a small integer's id, or 0. It is much denser than the hash slots.
    cdef int32_t[::1] cached_ids
    cdef int64_t cache_size

    def add_integers(self, const int64_t[::1] values not None):
        """Adds the values, and returns their ids."""
        require(self.has_integer_keys or not self.table.word_count, "a table of integers")
        self.has_integer_keys = True
        ids = np.empty(values.shape[0], np.int32)
        cdef int32_t[::1] view = ids
        cdef int64_t new_values[FW_WORD_BATCH]
        cdef int64_t new_indices[FW_WORD_BATCH]
        cdef int32_t new_ids[FW_WORD_BATCH]
        cdef int64_t i, j
        cdef int64_t last = values.shape[0] - 1
        cdef int new_count = 0
        cdef int error = 0
        if not self.cache_size and values.shape[0] >= MIN_CACHED_BATCH:
            self.cached_ids = np.zeros(CACHE_SIZE, np.int32)
            self.cache_size = CACHE_SIZE
        cdef uint64_t cache_size = self.cache_size
        cdef int32_t *cached_ids = &self.cached_ids[0] if cache_size else NULL
        with nogil:
            for i in range(last + 1):
                if <uint64_t>values[min(i + PREFETCH_DISTANCE, last)] < cache_size:
                    fw_prefetch(cached_ids + values[min(i + PREFETCH_DISTANCE, last)])
                view[i] = cached_ids[values[i]] - 1 if <uint64_t>values[i] < cache_size else -1
            for i in range(last + 1):
                if view[min(i + PREFETCH_DISTANCE, last)] >= 0:
                    fw_prefetch(self.table.counts + view[min(i + PREFETCH_DISTANCE, last)])
                if view[i] >= 0:
                    self.table.counts[view[i]] += 1
                else:
                    new_values[new_count] = values[i]
                    new_indices[new_count] = i
                    new_count += 1
                if new_count == FW_WORD_BATCH or i == last:
                    error = fw_table_add_integers(&self.table, new_values, new_count, new_ids)
                    if error:
                        break
                    for j in range(new_count):
                        view[new_indices[j]] = new_ids[j]
                        if <uint64_t>new_values[j] < cache_size:
                            cached_ids[new_values[j]] = new_ids[j] + 1
                    new_count = 0
        check_status(error)
        return ids

    def finish(self):
        self.cached_ids = None
        self.cache_size = 0
        return WordTable.finish(self)

    def set_counts(self, const int64_t[::1] counts not None):
        """Replaces the count of each key."""
        require(counts.shape[0] == self.table.word_count, "one count for each key")
        if self.table.counts:
            memcpy(self.table.counts, &counts[0], counts.shape[0] * sizeof(int64_t))

    def add_strings(self, const uint8_t[::1] text not None, const int64_t[:] starts not None,
                    const int64_t[:] stops not None):
        """Adds each `text[start:stop]`, and returns their ids."""
        require(not self.has_integer_keys, "a table of strings")
        require_spans(starts, stops, text.shape[0])
        ids = np.empty(starts.shape[0], np.int32)
        cdef int32_t[::1] view = ids
        cdef fw_word words[FW_WORD_BATCH]
        cdef const char *empty_key = b"\xff\0\0\0\0\0\0\0"
        # Words that start in the last bytes are read from a padded copy.
        cdef char tail[2 * READ_WIDTH]
        cdef int64_t tail_start = max(0, text.shape[0] - READ_WIDTH)
        cdef int64_t start
        cdef int64_t first = 0
        cdef int i, batch_size
        cdef int error = 0
        if text.shape[0]:
            memcpy(tail, &text[tail_start], text.shape[0] - tail_start)
        with nogil:
            while first < view.shape[0] and not error:
                batch_size = min(FW_WORD_BATCH, view.shape[0] - first)
                for i in range(batch_size):
                    start = starts[first + i]
                    words[i].bytes = <const char *>&text[start]
                    words[i].length = stops[first + i] - start
                    if not words[i].length:
                        words[i].bytes = empty_key
                        words[i].length = 1
                    elif start >= tail_start:
                        words[i].bytes = tail + (start - tail_start)
                error = fw_table_add(&self.table, words, batch_size, NULL, &view[first])
                first += batch_size
        check_status(error)
        return ids


cdef class Renumbering:
    """Assigns new ids in order of first appearance, and counts them. Not thread-safe."""

    cdef int32_t[::1] new_ids
    cdef int32_t[::1] old_ids
    cdef int64_t[::1] counts
    cdef int32_t id_count

    def __cinit__(self, int32_t old_id_count):
        self.new_ids = np.full(old_id_count, -1, np.int32)
        self.old_ids = np.empty(old_id_count, np.int32)
        self.counts = np.zeros(old_id_count, np.int64)

    def renumber(self, int32_t[::1] ids not None):
        """Replaces each id by its new id."""
        cdef int32_t *new_ids = &self.new_ids[0]
        cdef int64_t *counts = &self.counts[0]
        cdef int64_t i
        cdef int64_t last = ids.shape[0] - 1
        require(last < 0 or np.asarray(ids).view(np.uint32).max() < self.new_ids.shape[0],
                "ids in [0, old_id_count)")
        with nogil:
            for i in range(last + 1):
                fw_prefetch(new_ids + ids[min(i + PREFETCH_DISTANCE, last)])
                if new_ids[ids[i]] < 0:
                    new_ids[ids[i]] = self.id_count
                    self.old_ids[self.id_count] = ids[i]
                    self.id_count += 1
                ids[i] = new_ids[ids[i]]
            for i in range(last + 1):
                fw_prefetch(counts + ids[min(i + PREFETCH_DISTANCE, last)])
                counts[ids[i]] += 1

    def finish(self):
        """Returns the old id and the count of each new id."""
        return np.asarray(self.old_ids)[:self.id_count], np.asarray(self.counts)[:self.id_count]


def scatter_values(const int32_t[::1] groups not None, int64_t[::1] cursors not None,
                   const integer[::1] values not None, integer[::1] output not None):
    """Writes each value to `output` at its group's cursor, which then advances."""
    cdef int64_t i, index
    cdef int64_t last = groups.shape[0] - 1
    cdef bint is_in_range = True
    require(values.shape[0] == groups.shape[0], "one group for each value")
    require(last < 0 or np.asarray(groups).view(np.uint32).max() < cursors.shape[0],
            "groups in [0, len(cursors))")
    with nogil:
        for i in range(last + 1):
            fw_prefetch(&cursors[groups[min(i + 2 * PREFETCH_DISTANCE, last)]])
            fw_prefetch(&output[cursors[groups[min(i + PREFETCH_DISTANCE, last)]]])
            index = cursors[groups[i]]
            is_in_range = 0 <= index < output.shape[0]
            if not is_in_range:
                break
            output[index] = values[i]
            cursors[groups[i]] = index + 1
    require(is_in_range, "cursors in [0, len(output))")


def sort_segments(const int64_t[::1] offsets not None, integer[::1] keys not None,
                  int32_t[::1] values):
    """Stably sorts each `keys[offsets[i]:offsets[i + 1]]`. `values` move with their keys."""
    bounds = np.concatenate([[0], offsets, [keys.shape[0]]])
    require(offsets.shape[0] > 0 and np.diff(bounds).min() >= 0, "ascending offsets into keys")
    cdef int32_t *value_data = NULL
    cdef int error
    if values is not None:
        require(values.shape[0] == keys.shape[0], "one value for each key")
        value_data = &values[0]
    with nogil:
        error = fw_sort_segments(&offsets[0], offsets.shape[0] - 1, &keys[0], sizeof(integer),
                                 value_data)
    if error:
        raise MemoryError("out of memory while sorting")


def split_lines(bytes lines not None, char delimiter, int64_t field_count):
    """Splits LF-terminated lines into fields, up to the first that has another field count.

    Returns:
        The unescaped text; the start and stop of each field, shape (rows, field_count, 2); the
        line index of each row; and the malformed line's index and field count, or None. That
        count is -1 for a malformed quoted field. Blank lines have no row.
    """
    require(lines.endswith(b"\n") and field_count > 0, "complete lines and field_count > 0")
    require(delimiter not in b'"\n', "a delimiter other than a quote or LF")
    cdef int64_t length = len(lines)
    cdef int64_t max_rows = min(lines.count(b"\n"), length // field_count + 1)
    text = np.frombuffer(bytearray(lines), np.uint8)
    spans = np.empty((max_rows + 1, field_count, 2), np.int64)
    line_indices = np.empty(max_rows, np.int64)
    cdef uint8_t[::1] text_view = text
    cdef int64_t[:, :, ::1] span_view = spans
    cdef int64_t[::1] line_view = line_indices
    cdef int64_t offset = 0
    cdef int64_t line = 0
    cdef int64_t row_count = 0
    cdef int64_t count = 0
    with nogil:
        while offset < length:
            count = fw_split_line(<char *>&text_view[0], &offset, delimiter, field_count,
                                  &span_view[row_count, 0, 0])
            if count == field_count:
                line_view[row_count] = line
                row_count += 1
            elif count:
                break
            line += 1
    problem = None if count in (0, field_count) else (line, count)
    return text, spans[:row_count], line_indices[:row_count], problem


def parse_integers(const uint8_t[::1] text not None, const int64_t[:] starts not None,
                   const int64_t[:] stops not None):
    """Returns each `text[start:stop]` as an integer, or None unless all are 1 to 18 plain digits."""
    require_spans(starts, stops, text.shape[0])
    numbers = np.empty(starts.shape[0], np.int64)
    cdef int64_t[::1] view = numbers
    cdef int64_t i, j, length, number
    cdef uint8_t digit
    cdef bint is_plain = True
    with nogil:
        for i in range(view.shape[0]):
            length = stops[i] - starts[i]
            is_plain = length == 1 or (1 < length <= 18 and text[starts[i]] != c"0")
            number = 0
            for j in range(starts[i], starts[i] + is_plain * length):
                digit = text[j] - c"0"
                is_plain &= digit < 10
                number = 10 * number + min(digit, 9)
            if not is_plain:
                break
            view[i] = number
    return numbers if is_plain else None


def parse_numbers(const uint8_t[::1] text not None, const int64_t[:] starts not None,
                  const int64_t[:] stops not None, bint has_decimal_comma):
    """Returns the number in each `text[start:stop]`, or NaN if it is anything else."""
    require_spans(starts, stops, text.shape[0])
    numbers = np.empty(starts.shape[0])
    cdef double[::1] view = numbers
    cdef char field[128]
    cdef int64_t i, j, length
    with nogil:
        for i in range(view.shape[0]):
            length = min(stops[i] - starts[i], <int64_t>sizeof(field) - 1)
            for j in range(length):
                field[j] = text[starts[i] + j]
                if has_decimal_comma and field[j] == c",":
                    field[j] = c"."
            field[length] = 0
            if fw_parse_number(field, &view[i]) != field + length or starts[i] + length < stops[i]:
                view[i] = NAN
    return numbers


cdef int require_nodes(nodes, int64_t node_count) except -1:
    return require(np.asarray(nodes).view(np.uint32).max(initial=0) < max(1, node_count),
                   "nodes in [0, node_count)")


cdef class Adjacency:
    """Takes ownership of compressed sparse rows, each sorted, and merges their repeated arcs.

    Unless `is_directed`, the rows must be symmetric.
    """

    cdef fw_graph graph
    cdef object arrays

    def __cinit__(self, int64_t[::1] offsets not None, int32_t[::1] neighbors not None,
                  float[::1] weights, bint is_directed):
        cdef int64_t node_count = offsets.shape[0] - 1
        cdef int64_t arc_count = neighbors.shape[0]
        cdef double[::1] sums = None
        require(0 < node_count <= INT32_MAX, "node_count in [1, 2**31)")
        require(offsets[0] == 0 and offsets[node_count] == arc_count
                and np.less_equal(offsets[:node_count], offsets[1:]).all(),
                "offsets that ascend from 0 to len(neighbors)")
        require_nodes(neighbors, node_count)
        self.graph = fw_graph(node_count, is_directed, &offsets[0], &neighbors[0], NULL, NULL)
        if weights is not None:
            require(weights.shape[0] == arc_count, "one weight for each neighbor")
            sums = np.empty(arc_count // FW_ARCS_PER_SUM + 1)
            self.graph.weights = &weights[0]
            self.graph.sums = &sums[0]
        self.arrays = (offsets, neighbors, weights, sums)
        with nogil:
            fw_merge_arcs(&self.graph)

    @property
    def node_count(self):
        return self.graph.node_count

    def sample_walks(self, const int32_t[::1] starts not None, int64_t first_walk,
                     int64_t walk_length, double p, double q, uint64_t seed, int64_t min_trials=8):
        """Returns the nodes of a walk from each start, and each walk's end offset."""
        cdef int64_t walk_count = starts.shape[0]
        require(walk_count > 0 and walk_length > 0, "at least one start and walk_length > 0")
        require(1e-200 <= p <= 1e200 and 1e-200 <= q <= 1e200, "p and q in [1e-200, 1e200]")
        require_nodes(starts, self.graph.node_count)
        cdef fw_walk_settings settings = fw_walk_settings(1 / p, 1 / q, walk_length, min_trials, seed)
        nodes = np.empty((walk_count, walk_length), np.int32).ravel()
        ends = np.empty(walk_count, np.int64)
        cdef int32_t[::1] node_view = nodes
        cdef int64_t[::1] end_view = ends
        with nogil:
            fw_sample_walks(&self.graph, &settings, &starts[0], first_walk, walk_count,
                            &node_view[0], &end_view[0])
        return nodes[:end_view[walk_count - 1]], ends
