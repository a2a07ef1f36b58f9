"""Reads and writes blocks of rows of word2vec files."""

from libc.stdint cimport int64_t, uint8_t

import numpy as np


cdef extern from "formats/rows.h" nogil:
    enum: FW_FLOAT_BUFFER_BYTES, FW_MAX_FLOAT_LENGTH

    ctypedef struct fw_rows:
        int64_t size, max_rows
        char *keys
        void *values
        int64_t *lines
        int64_t row_count, key_bytes, line_count, consumed_bytes

    int fw_parse_text_rows(const char *, int64_t, fw_rows *)
    int fw_parse_binary_rows(const char *, int64_t, fw_rows *)
    char *fw_format_rows(const char *, const float *, int64_t, int64_t, int, char, char *)


cdef class Rows:
    """The rows of a block, up to the first bad one. Text must end in a newline."""

    cdef readonly bytes keys
    cdef readonly object values, lines
    cdef readonly int64_t line_count, consumed_bytes
    cdef readonly bint has_bad_row

    def __cinit__(self, const uint8_t[::1] block not None, int64_t size, bint binary):
        cdef int64_t length = block.shape[0]
        if not 0 < size < 1 << 30 or not (binary or (length and block[length - 1] == c"\n")):
            raise ValueError(f"expected size in [1, 2**30) and complete lines, got size={size}")
        cdef int64_t min_row_bytes = 4 * size + 1 if binary else 2 * size + 2
        cdef fw_rows rows = fw_rows(size, length // min_row_bytes + 1, NULL, NULL, NULL, 0, 0, 0, 0)
        # Only the pages that are written take memory.
        values = np.empty((rows.max_rows, size), np.float32 if binary else np.float64)
        lines = np.empty(rows.max_rows, np.int64)
        cdef uint8_t[::1] keys = np.empty(length + 1, np.uint8)
        cdef uint8_t[:, ::1] value_bytes = values.view(np.uint8)
        cdef int64_t[::1] line_view = lines
        rows.keys, rows.values, rows.lines = <char *>&keys[0], &value_bytes[0, 0], &line_view[0]
        with nogil:
            if binary:
                self.has_bad_row = fw_parse_binary_rows(<const char *>&block[0], length, &rows)
            else:
                self.has_bad_row = fw_parse_text_rows(<const char *>&block[0], length, &rows)
        self.keys = rows.keys[:rows.key_bytes]
        self.values = values[:rows.row_count]
        self.lines = None if binary else lines[:rows.row_count]
        self.line_count, self.consumed_bytes = rows.line_count, rows.consumed_bytes


def format_rows(bytes keys, const float[:, ::1] values not None, bint binary, char separator):
    """Returns the rows in the file format. `keys` has a line for each, or is None."""
    cdef int64_t row_count = values.shape[0], size = values.shape[1]
    if not size or not np.isfinite(values).all() or (keys is not None and keys.count(b"\n") != row_count):
        raise ValueError(f"expected finite values and {row_count} keys")
    cdef const char *key_text = NULL
    if keys is not None:
        key_text = keys
    cdef int64_t row_bytes = size * (4 if binary else FW_MAX_FLOAT_LENGTH + 1) + 1
    output = np.empty(len(keys or b"") + row_count * row_bytes + FW_FLOAT_BUFFER_BYTES, np.uint8)
    cdef uint8_t[::1] view = output
    cdef char *start = <char *>&view[0]
    cdef char *end
    with nogil:
        end = fw_format_rows(key_text, &values[0, 0], row_count, size, binary, separator, start)
    return output[:end - start].data
