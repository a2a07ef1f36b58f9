"""Counts, finds and decodes spans of token ids."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from fastw2v._native.checks cimport require
from fastw2v._native.text cimport (
    FW_WORD_BATCH, MAX_BLOCK_LENGTH, WordTable, check_status, fw_table_add,
    fw_table_find, fw_word)

import numpy as np

# A span is two or more consecutive ids: an n-gram, or a phrase candidate.


cdef int check_spans(const int64_t[::1] starts, const int64_t[::1] stops, int64_t id_count,
                     int64_t min_length) except -1:
    cdef int64_t i
    cdef bint are_valid = starts.shape[0] == stops.shape[0]
    with nogil:
        for i in range(starts.shape[0] if are_valid else 0):
            are_valid &= 0 <= starts[i] <= stops[i] <= id_count
            are_valid &= stops[i] - starts[i] >= min_length
            are_valid &= min_length == 0 or stops[i] - starts[i] < MAX_BLOCK_LENGTH
    return require(are_valid, "spans within the bounds of ids")


cdef class SpanTable(WordTable):
    """Indexes and counts spans. Each is stored as a word that consists of its ids' bytes."""

    def __cinit__(self):
        self.table.max_wide_slots = 1 << 24  # Probed per token, not per distinct word.

    def index_spans(self, const int32_t[::1] ids not None, const int64_t[::1] starts not None,
                    const int64_t[::1] stops not None, const int64_t[::1] counts=None, *, bint add):
        """Returns each span's index. If not `add`, counts nothing and gives a new span -1."""
        check_spans(starts, stops, ids.shape[0], 2)
        require(counts is None or counts.shape[0] == starts.shape[0], "a count for each span")
        indices = np.empty(starts.shape[0], np.int32)
        cdef int32_t[::1] view = indices
        cdef fw_word words[FW_WORD_BATCH]
        cdef const int64_t *weights = NULL
        cdef int64_t first = 0
        cdef int i, batch_size, error = 0
        if counts is not None:
            weights = &counts[0]
        with nogil:
            while first < view.shape[0] and not error:
                batch_size = min(FW_WORD_BATCH, view.shape[0] - first)
                for i in range(batch_size):
                    words[i].bytes = <const char *>&ids[starts[first + i]]
                    words[i].length = (stops[first + i] - starts[first + i]) * sizeof(int32_t)
                if add:
                    error = fw_table_add(&self.table, words, batch_size,
                                         weights + first if weights else NULL, &view[first])
                else:
                    fw_table_find(&self.table, words, batch_size, &view[first])
                first += batch_size
        check_status(error)
        return indices

    def get_spans(self, const int64_t[::1] indices not None):
        """Returns the concatenated ids of these spans, and offsets of shape (len(indices) + 1,)."""
        offsets = np.zeros(indices.shape[0] + 1, np.int64)
        cdef int64_t[::1] offset_view = offsets
        cdef const int64_t *starts = self.table.starts
        cdef int64_t i
        for i in range(indices.shape[0]):
            require(0 <= indices[i] < self.table.word_count, "span indices in [0, len(table))")
            offset_view[i + 1] = offset_view[i] + (starts[indices[i] + 1] - starts[indices[i]]) // 4
        ids = np.empty(offset_view[indices.shape[0]], np.int32)
        cdef int32_t[::1] view = ids
        for i in range(indices.shape[0]):
            memcpy(&view[offset_view[i]], self.table.text + starts[indices[i]],
                   (offset_view[i + 1] - offset_view[i]) * sizeof(int32_t))
        return ids, offsets


def find_phrase_candidates(const int32_t[::1] ids not None, const int64_t[::1] ends not None,
                           const int8_t[::1] shards not None, int8_t shard):
    """Returns (starts, stops) of the spans of a word, any connectors, and the next word.

    `shards` is indexed by id, and is -1 for a connector. Only spans whose first word is in
    `shard` are returned. No span crosses the end of a document.
    """
    starts = np.empty(ids.shape[0] + 1, np.int64)
    stops = np.empty(ids.shape[0] + 1, np.int64)
    cdef int64_t[::1] start_view = starts, stop_view = stops
    cdef int64_t document, position = 0, previous, candidate_count = 0
    cdef bint is_selected
    with nogil:
        for document in range(ends.shape[0]):
            previous = 0
            is_selected = False
            while position < min(ends[document], ids.shape[0]):
                if 0 <= ids[position] < shards.shape[0] and shards[ids[position]] >= 0:
                    # Branchless: the entry is overwritten unless it is selected.
                    start_view[candidate_count] = previous
                    stop_view[candidate_count] = position + 1
                    candidate_count += is_selected
                    previous = position
                    is_selected = shards[ids[position]] == shard
                position += 1
    return starts[:candidate_count], stops[:candidate_count]


cdef class TokenDecoder:
    """Converts spans of ids to text."""

    cdef bytes text
    cdef int64_t[::1] starts

    def __cinit__(self, words):
        encoded = [str(word).encode("utf-8", "surrogatepass") for word in words]
        self.starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        self.text = b"".join(encoded)

    def encode_lines(self, const int32_t[::1] ids not None, const int64_t[::1] offsets not None,
                     bytes separator not None):
        """Returns one UTF-8 line per span ids[offsets[i]:offsets[i + 1]], and the line offsets."""
        cdef int64_t i, span, position = 0
        cdef int64_t separator_length = len(separator)
        cdef int64_t span_count = offsets.shape[0] - 1
        require(span_count >= 0, "at least one offset")
        check_spans(offsets[:span_count], offsets[1:], ids.shape[0], 0)
        for i in range(ids.shape[0]):
            require(0 <= ids[i] < self.starts.shape[0] - 1, "a word for each id")
            position += self.starts[ids[i] + 1] - self.starts[ids[i]] + separator_length
        lines = np.empty(position + span_count + 1, np.uint8)
        line_offsets = np.zeros(span_count + 1, np.int64)
        cdef uint8_t[::1] output = lines
        cdef int64_t[::1] offset_view = line_offsets
        cdef const char *text = self.text
        cdef const char *separator_text = separator
        cdef const int64_t *start
        with nogil:
            position = 0
            for span in range(span_count):
                for i in range(offsets[span], offsets[span + 1]):
                    if i > offsets[span]:
                        memcpy(&output[position], separator_text, separator_length)
                        position += separator_length
                    start = &self.starts[ids[i]]
                    memcpy(&output[position], text + start[0], start[1] - start[0])
                    position += start[1] - start[0]
                output[position] = c"\n"
                position += 1
                offset_view[span + 1] = position
        return lines[:position], line_offsets

    def join(self, ids, offsets, str separator not None):
        """Returns one string per span ids[offsets[i]:offsets[i + 1]]."""
        cdef const uint8_t[::1] lines
        cdef const int64_t[::1] offset_view
        cdef int64_t i
        lines, offset_view = self.encode_lines(ids, offsets, separator.encode())
        return [
            PyUnicode_DecodeUTF8(<const char *>&lines[offset_view[i]],
                                 offset_view[i + 1] - offset_view[i] - 1, "surrogatepass")
            for i in range(offset_view.shape[0] - 1)
        ]
