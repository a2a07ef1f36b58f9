from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "text/tokenizer.h" nogil:
    enum: FW_NO_MEMORY, FW_TEXT_PADDING, FW_WORD_BATCH

    ctypedef struct fw_word:
        const char *bytes
        uint32_t length

    ctypedef struct fw_word_table:
        uint64_t seed
        int64_t max_wide_slots, word_capacity
        int32_t word_count
        char *text
        int64_t *starts
        int64_t *counts

    ctypedef struct fw_tokens:
        int32_t *ids
        int32_t *line_ends
        int32_t id_count, line_count

    void fw_table_free(fw_word_table *)
    void fw_table_shrink(fw_word_table *)
    int fw_table_add(fw_word_table *, const fw_word *, int, const int64_t *, int32_t *)
    void fw_table_find(const fw_word_table *, const fw_word *, int, int32_t *)
    int fw_table_merge(fw_word_table *, const fw_word_table *, int32_t *)
    int fw_table_add_integers(fw_word_table *, const int64_t *, int64_t, int32_t *)
    int fw_tokenize(const char *, int32_t, fw_word_table *, fw_tokens *)


cdef enum:
    MAX_BLOCK_LENGTH = 1 << 30


cdef int check_status(int error) except -1


cdef class WordTable:
    cdef fw_word_table table
    cdef bint has_integer_keys


cdef class Block(WordTable):
    cdef fw_tokens tokens

    cdef int allocate_tokens(self, int64_t id_count, int64_t line_count) except -1
