"""Encodes blocks of text, integers or Python tokens as ids."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from cython.view cimport array as cython_array
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset

import os

import numpy as np

from fastw2v._runtime.keys import normalize_key


# Ids do not depend on the hash; the random seed only prevents crafted collisions.
cdef uint64_t HASH_SEED = int.from_bytes(os.urandom(8), "little")

cdef enum:
    # Invalid in UTF-8. It precedes an integer key's digits, and alone it encodes the empty string.
    NON_TEXT_MARKER = 0xFF


cdef int check_status(int error) except -1:
    if error == FW_NO_MEMORY:
        raise MemoryError("out of memory while counting words")
    if error:
        raise ValueError(f"the corpus has more than {INT32_MAX:,} distinct words")
    return 0


cdef bytes encode_key(key):
    if type(key) is str and key:
        return (<str>key).encode("utf-8", "surrogatepass")
    return b"\xff" + str(key).encode()


cdef decode_key(const char *text, int64_t length):
    if length and <uint8_t>text[0] == NON_TEXT_MARKER:
        return int(text[1:length]) if length > 1 else ""
    return PyUnicode_DecodeUTF8(text, length, "surrogatepass")


def pack_keys(list keys not None):
    """Returns the concatenated encodings of the keys, and the length of each."""
    encoded_keys = [encode_key(key) for key in keys]
    return b"".join(encoded_keys), np.fromiter(map(len, encoded_keys), np.int64, len(keys))


def unpack_keys(const uint8_t[::1] text not None, const int64_t[::1] starts not None,
                const int64_t[::1] ids not None):
    """Returns the keys with these ids. Key i is encoded in text[starts[i]:starts[i + 1]]."""
    cdef int64_t i, start, stop
    cdef list keys = []
    for i in range(ids.shape[0]):
        if not 0 <= ids[i] < starts.shape[0] - 1:
            raise IndexError(f"id must be in [0, {starts.shape[0] - 1}), got {ids[i]}")
        start = starts[ids[i]]
        stop = starts[ids[i] + 1]
        if not 0 <= start <= stop <= text.shape[0]:
            raise ValueError(f"key offsets must be in [0, {text.shape[0]}], got {start} and {stop}")
        keys.append(decode_key(<const char *>&text[start], stop - start))
    return keys


cdef class WordTable:
    """Distinct words in order of first appearance, with their counts. Not thread-safe."""

    def __cinit__(self, int64_t max_wide_slots=1 << 21):
        self.table.seed = HASH_SEED
        self.table.max_wide_slots = max_wide_slots

    def __dealloc__(self):
        fw_table_free(&self.table)

    def __len__(self):
        return self.table.word_count

    def take(self, const int64_t[::1] ids not None):
        """Returns the words with these ids."""
        cdef const int64_t *start
        cdef int64_t i, value
        cdef list words = []
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.table.word_count:
                raise IndexError(f"id must be in [0, {self.table.word_count}), got {ids[i]}")
            start = self.table.starts + ids[i]
            if self.has_integer_keys:
                memcpy(&value, self.table.text + start[0], sizeof(value))
                words.append(value)
            else:
                words.append(decode_key(self.table.text + start[0], start[1] - start[0] - 1))
        return words

    def get_text(self):
        """Returns the words' bytes, each followed by a newline."""
        length = self.table.starts[self.table.word_count] if self.table.word_count else 0
        return PyBytes_FromStringAndSize(self.table.text, length)

    def finish(self):
        """Frees the hash slots and transfers ownership of the counts. Only `take` works afterward."""
        fw_table_shrink(&self.table)
        if self.table.word_count < 1 << 12:  # A copy is faster than wrapping the buffer.
            return self.counts()
        if not self.table.counts:
            raise RuntimeError("finish was already called on this table")
        cdef cython_array counts = <int64_t[:self.table.word_count]>self.table.counts
        counts.callback_free_data = free
        self.table.counts = NULL
        self.table.word_capacity = 0
        return np.asarray(counts)

    def counts(self):
        """Returns a copy of the counts."""
        counts = np.empty(self.table.word_count, np.int64)
        cdef int64_t[::1] view = counts
        if self.table.counts:
            memcpy(&view[0], self.table.counts, self.table.word_count * sizeof(int64_t))
        return counts

    def merge_block(self, Block block not None):
        """Adds the block's words and counts, and returns its tokens as this table's ids."""
        ids = np.empty(block.tokens.id_count, np.int32)
        cdef int32_t[::1] view = ids
        cdef int32_t[::1] id_map = np.empty(block.table.word_count + 1, np.int32)
        cdef int error
        cdef Py_ssize_t i
        self.has_integer_keys |= block.has_integer_keys
        with nogil:
            error = fw_table_merge(&self.table, &block.table, &id_map[0])
            for i in range(view.shape[0]):
                view[i] = id_map[block.tokens.ids[i]]
        check_status(error)
        return ids


cdef class Block(WordTable):
    """A segment of a corpus with block-local ids, so that threads share no state."""

    def __cinit__(self):
        self.table.max_wide_slots = 1 << 17  # Enough for a block of natural language.

    def __dealloc__(self):
        free(self.tokens.ids)
        free(self.tokens.line_ends)

    cdef int allocate_tokens(self, int64_t id_count, int64_t line_count) except -1:
        length = max(id_count, line_count)
        if length > MAX_BLOCK_LENGTH:
            raise ValueError(f"block length must be at most {MAX_BLOCK_LENGTH:,}, got {length:,}")
        self.tokens.ids = <int32_t *>malloc((id_count + 1) * sizeof(int32_t))
        self.tokens.line_ends = <int32_t *>malloc((line_count + 1) * sizeof(int32_t))
        return check_status(0 if self.tokens.ids and self.tokens.line_ends else FW_NO_MEMORY)

    def get_line_ends(self):
        """Returns the token offset of each line's end."""
        ends = np.empty(self.tokens.line_count, np.int64)
        cdef int64_t[::1] view = ends
        cdef Py_ssize_t i
        for i in range(view.shape[0]):
            view[i] = self.tokens.line_ends[i]
        return ends


def encode_text(bytes text not None):
    """Returns a block of the text's whitespace-separated tokens."""
    cdef Block block = Block()
    cdef Py_ssize_t length = len(text)
    cdef const char *source = text
    cdef int error
    block.allocate_tokens((length + 1) // 2, length)
    cdef char *padded = <char *>malloc(length + FW_TEXT_PADDING)
    check_status(0 if padded else FW_NO_MEMORY)
    with nogil:
        memcpy(padded, source, length)
        memset(padded + length, c" ", FW_TEXT_PADDING)
        error = fw_tokenize(padded, <int32_t>length, &block.table, &block.tokens)
        free(padded)
        fw_table_shrink(&block.table)
    check_status(error)
    return block


def encode_integers(const int64_t[::1] values not None):
    """Returns a block with one token for each value."""
    cdef Block block = Block()
    cdef int error
    block.has_integer_keys = True
    block.allocate_tokens(values.shape[0], 0)
    with nogil:
        error = fw_table_add_integers(&block.table, &values[0], values.shape[0], block.tokens.ids)
    check_status(error)
    block.tokens.id_count = <int32_t>values.shape[0]
    return block


cdef extern from "Python.h":
    ctypedef PyObject *(*PyCFunction)(PyObject *, PyObject *) noexcept
    enum: METH_NOARGS
    PyObject *Py_True

    PyCFunction PyCFunction_GetFunction(object) except NULL
    int PyCFunction_GetFlags(object) except -1
    PyObject *PyList_GetItem(object, Py_ssize_t) except NULL
    bint PyUnicode_CheckExact(PyObject *)
    const char *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *) except NULL
    Py_ssize_t PyUnicode_GetLength(object) except -1
    uint32_t *PyUnicode_AsUCS4(object, uint32_t *, Py_ssize_t, int) except NULL
    long long PyLong_AsLongLongAndOverflow(object, int *) except? -1

cdef extern from "platform.h":
    void fw_prefetch_read(const void *)

cdef enum:
    MAX_SHORT_TOKEN_LENGTH = 64
    PREFETCH_BATCH_SIZE = 32
    UCS4_FLAG = MAX_BLOCK_LENGTH  # Set in the length prefix of a token that is stored as UCS-4.

# PyUnicode_AsUTF8AndSize is free for ASCII, but caches a copy inside any other string. The limited
# API has no PyUnicode_IS_ASCII, so this calls the C function of str.isascii. It returns immortal
# objects, which need no decref. NULL disables the fast path.
cdef PyCFunction STR_ISASCII = NULL
if PyCFunction_GetFlags(getattr("", "isascii")) == METH_NOARGS:
    STR_ISASCII = PyCFunction_GetFunction(getattr("", "isascii"))


cdef inline void copy_ascii(char *output, const char *text, Py_ssize_t length) noexcept:
    """Copies a nonempty, NUL-terminated string."""
    cdef Py_ssize_t i
    if length > 12:
        memcpy(output, text, length)
        return
    # Branchless: word lengths are unpredictable. Pairs past the end reread the last byte and NUL.
    for i in range(6):
        memcpy(output + 2 * i, text + min(2 * i, length - 1), 2)


cdef inline char *write_utf8(char *output, uint32_t code_point) noexcept nogil:
    """Encodes surrogates like any other code point."""
    cdef uint32_t is_ascii = code_point < 0x80
    if code_point < 0x800:  # Branchless: accented Latin text mixes both lengths unpredictably.
        output[0] = (is_ascii * code_point) | ((1 - is_ascii) * (0xC0 | code_point >> 6))
        output[1] = 0x80 | (code_point & 0x3F)
        return output + 2 - is_ascii
    cdef int continuation_count = 2 + (code_point >= 0x10000)
    cdef int i
    output[0] = (0xFF80 >> continuation_count) | (code_point >> 6 * continuation_count)
    for i in range(1, continuation_count + 1):
        output[i] = 0x80 | ((code_point >> 6 * (continuation_count - i)) & 0x3F)
    return output + continuation_count + 1


cdef inline uint32_t *align_code_points(char *address) noexcept nogil:
    return <uint32_t *>(address + (-<uintptr_t>address & 3))


cdef inline char *read_token(char *cursor, fw_word *word) noexcept nogil:
    """Reads a length-prefixed token, converting UCS-4 to UTF-8 in place. Returns its end."""
    cdef char *start = cursor + sizeof(uint32_t)
    cdef char *output = start
    cdef uint32_t *code_point
    cdef uint32_t prefix
    memcpy(&prefix, cursor, sizeof(prefix))
    cdef char *end = start + (prefix & (UCS4_FLAG - 1))
    word.bytes = start
    word.length = prefix
    if prefix & UCS4_FLAG:
        code_point = align_code_points(start)
        while <char *>code_point < end:
            output = write_utf8(output, code_point[0])
            code_point += 1
        word.length = output - start
    return end


cdef inline char *write_digits(char *output, uint64_t number) noexcept:
    if number >= 10:
        output = write_digits(output, number // 10)
    output[0] = c"0" + number % 10
    return output + 1


cdef class TokenBuffer:
    """Python tokens as length-prefixed bytes, which can be encoded without the GIL."""

    cdef char *data
    cdef int64_t size, capacity, token_count
    cdef readonly list document_ends

    def __dealloc__(self):
        free(self.data)

    cdef inline char *reserve_token(self, int64_t max_length) except NULL:
        """Returns the address for the next token's bytes."""
        cdef int64_t required = self.size + sizeof(uint32_t) + max_length + FW_TEXT_PADDING
        cdef char *data
        if required > self.capacity:
            data = <char *>realloc(self.data, 2 * required)
            check_status(0 if data else FW_NO_MEMORY)
            self.data = data
            self.capacity = 2 * required
        return self.data + self.size + sizeof(uint32_t)

    cdef inline void commit_token(self, uint32_t length, uint32_t flags) noexcept:
        cdef uint32_t prefix = length | flags
        memcpy(self.data + self.size, &prefix, sizeof(prefix))
        self.size += sizeof(prefix) + length
        self.token_count += 1

    cdef inline int append_key(self, key) except -1:
        """Appends an exact str or int."""
        cdef uint32_t *code_points
        cdef uint32_t flags = 0
        cdef char *start
        cdef char *end
        cdef Py_ssize_t length = PyUnicode_GetLength(key) if type(key) is str else 0
        cdef int overflow = 0
        cdef long long number = -1
        if type(key) is int:
            number = PyLong_AsLongLongAndOverflow(key, &overflow)
        if 0 < length <= MAX_SHORT_TOKEN_LENGTH:
            start = self.reserve_token(4 * length + 3)
            code_points = align_code_points(start)
            PyUnicode_AsUCS4(key, code_points, length, 0)
            end = <char *>(code_points + length)
            flags = UCS4_FLAG  # The conversion to UTF-8 does not need the GIL.
        elif number >= 0:
            start = self.reserve_token(20)
            start[0] = <char>NON_TEXT_MARKER
            end = write_digits(start + 1, number)
        else:
            encoded = encode_key(key)
            length = len(encoded)
            if length >= MAX_BLOCK_LENGTH:
                raise ValueError(f"a token must be under {MAX_BLOCK_LENGTH:,} bytes, got {length:,}")
            start = self.reserve_token(length)
            memcpy(start, <const char *>encoded, length)
            end = start + length
        self.commit_token(end - start, flags)
        return 0

    cdef inline int append_sentence(self, list sentence) except -1:
        cdef PyObject *tokens[PREFETCH_BATCH_SIZE]  # Borrowed references.
        cdef PyObject *true_object = Py_True  # A function call in the limited API.
        cdef const char *text
        cdef Py_ssize_t i, length, batch_size
        cdef Py_ssize_t index = 0
        while index < len(sentence):
            batch_size = min(PREFETCH_BATCH_SIZE, len(sentence) - index)
            for i in range(batch_size):
                tokens[i] = PyList_GetItem(sentence, index + i)
                fw_prefetch_read(tokens[i])
            for i in range(batch_size):
                index += 1
                if (PyUnicode_CheckExact(tokens[i]) and STR_ISASCII
                        and STR_ISASCII(tokens[i], NULL) == true_object):
                    text = PyUnicode_AsUTF8AndSize(tokens[i], &length)
                    if 0 < length < MAX_BLOCK_LENGTH:
                        copy_ascii(self.reserve_token(length), text, length)
                        self.commit_token(length, 0)
                        continue
                token = <object>tokens[i]
                if type(token) is str or type(token) is int:
                    self.append_key(token)
                elif isinstance(token, str):
                    self.append_key(str.__str__(token))
                else:
                    self.append_key(normalize_key(token))
                    break  # Python code has run, which may invalidate the borrowed references.
        return 0

    def read_sentences(self, sentences, convert_sentence, int64_t max_size):
        """Replaces the contents with sentences from an iterator, and returns whether it has ended.

        Stops once tokens and sentences total `max_size`. `convert_sentence` converts a sentence
        of any other type to a list.
        """
        self.size = 0
        self.token_count = 0
        self.document_ends = []
        for sentence in sentences:
            self.append_sentence(sentence if type(sentence) is list else convert_sentence(sentence))
            self.document_ends.append(self.token_count)
            if self.token_count + len(self.document_ends) >= max_size:
                return False
        return True

    def encode_tokens(self, WordTable table not None, on_start=None):
        """Adds the tokens to `table` and returns their ids. Call it once per `read_sentences`.

        `on_start` is called before the GIL is released.
        """
        if on_start is not None:
            on_start()
        ids = np.empty(self.token_count, np.int32)
        cdef int32_t[::1] view = ids
        cdef fw_word words[FW_WORD_BATCH]
        cdef char *cursor = self.data
        cdef int64_t start = 0
        cdef int i, batch_size
        cdef int error = 0
        with nogil:
            while start < self.token_count and not error:
                batch_size = min(FW_WORD_BATCH, self.token_count - start)
                for i in range(batch_size):
                    cursor = read_token(cursor, &words[i])
                error = fw_table_add(&table.table, words, batch_size, NULL, &view[start])
                start += batch_size
        check_status(error)
        return ids
