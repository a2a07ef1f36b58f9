"""Hashes character n-grams, sums their rows, and parses a fastText dictionary."""

from cpython.unicode cimport PyUnicode_AsEncodedString, PyUnicode_Decode
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

from fastw2v._native.checks cimport require

import numpy as np


cdef extern from "subwords/ngrams.h" nogil:
    int64_t fw_hash_ngrams(const uint8_t *, int64_t, int32_t, int32_t, uint64_t, uint32_t *)
    void fw_add_listed_rows(
        const uint8_t *, int64_t, const int64_t *, const int32_t *, int64_t, float *)


cdef enum:
    ENTRY_SUFFIX_BYTES = 10  # A NUL, an int64 count and a type byte.


def bracket_words(list words not None, str encoding not None, dict spellings not None):
    """Returns each word's bytes in brackets. `spellings` has those of undecodable words."""
    cdef bytes codec = encoding.encode()
    cdef list encoded = []
    for word in words:
        if word == "</s>":  # fastText gives it no n-grams.
            encoded.append(b"")
        elif spellings and word in spellings:
            encoded.append(b"<" + spellings[word] + b">")
        else:
            encoded.append(PyUnicode_AsEncodedString(f"<{word!s}>", codec, "backslashreplace"))
    return encoded


def hash_ngrams(list words not None, int32_t min_n, int32_t max_n, uint64_t bucket_count):
    """Returns offsets and buckets: word i, in bytes with its brackets, has those in its range."""
    require(bucket_count > 0 and max_n < 1 << 30, "at least one bucket, and max_n < 2**30")
    cdef const uint8_t[::1] text = b"".join(words) + b"\0"
    cdef int64_t[::1] starts = np.zeros(len(words) + 1, np.int64)
    offsets = np.zeros(len(words) + 1, np.int64)
    cdef int64_t[::1] offset_view = offsets
    cdef int64_t word_count = len(words)
    cdef int64_t i
    for i in range(word_count):
        starts[i + 1] = starts[i] + len(<bytes?>words[i])
    with nogil:
        for i in range(word_count):
            offset_view[i + 1] = offset_view[i] + fw_hash_ngrams(
                &text[starts[i]], starts[i + 1] - starts[i], min_n, max_n, bucket_count, NULL)
    buckets = np.empty(offset_view[word_count], np.uint32)
    cdef uint32_t[::1] bucket_view = buckets
    with nogil:
        for i in range(word_count):
            fw_hash_ngrams(&text[starts[i]], starts[i + 1] - starts[i], min_n, max_n,
                           bucket_count, &bucket_view[0] + offset_view[i])
    return offsets, buckets


def add_listed_rows(matrix, const int64_t[::1] offsets not None, const int32_t[::1] rows not None,
                    float[:, ::1] sums not None):
    """Adds the matrix rows `rows[offsets[i]:offsets[i + 1]]` to `sums[i]`. Row -1 is zero."""
    cdef int64_t sum_count = sums.shape[0]
    if matrix.dtype != np.float32 or matrix.shape[1:] != (sums.shape[1],):
        require(False, f"a float32 matrix of {sums.shape[1]} columns, "
                       f"got {matrix.dtype} {matrix.shape}")
    cdef bint is_ordered = offsets.shape[0] == sum_count + 1 and offsets[0] >= 0
    cdef int64_t i
    for i in range(sum_count if is_ordered else 0):
        is_ordered &= offsets[i] <= offsets[i + 1]
    require(is_ordered and offsets[sum_count] <= rows.shape[0],
            "nondecreasing offsets into the rows")
    cdef int32_t max_row = -1
    for i in range(offsets[0], offsets[sum_count]):
        max_row = max(max_row, rows[i])
    require(max_row < len(matrix), f"rows below {len(matrix)}")
    if not matrix.size:
        return
    cdef const uint8_t[:, ::1] data = matrix.view(np.uint8)
    with nogil:
        fw_add_listed_rows(
            &data[0, 0], sums.shape[1], &offsets[0], &rows[0], sums.shape[0], &sums[0, 0])


def parse_dictionary(const uint8_t[::1] data not None, int64_t offset, int64_t entry_count,
                     str encoding not None):
    """Returns the words, their counts, the bytes of each undecodable word, and the end offset.

    Raises EOFError if the data ends first.
    """
    cdef int64_t size = data.shape[0]
    if not (0 <= offset <= size and 0 <= entry_count <= (size - offset) // ENTRY_SUFFIX_BYTES):
        raise EOFError
    cdef bytes codec = encoding.encode()
    cdef const char *start
    cdef const char *end
    cdef int64_t i
    cdef list words = []
    cdef dict spellings = {}
    counts = np.empty(entry_count, np.int64)
    cdef int64_t[::1] count_view = counts
    for i in range(entry_count):
        start = <const char *>&data[0] + offset
        end = <const char *>memchr(start, 0, size - offset)
        if end == NULL or (end - start) + ENTRY_SUFFIX_BYTES > size - offset:
            raise EOFError
        try:
            word = PyUnicode_Decode(start, end - start, codec, NULL)
        except UnicodeDecodeError:
            word = PyUnicode_Decode(start, end - start, codec, "backslashreplace")
            spellings[word] = start[:end - start]
        words.append(word)
        memcpy(&count_view[i], end + 1, sizeof(int64_t))
        offset += (end - start) + ENTRY_SUFFIX_BYTES
    return words, counts, spellings, offset
