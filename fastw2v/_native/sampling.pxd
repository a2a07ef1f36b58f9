from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "word2vec/sampler.h" nogil:
    ctypedef struct fw_alias:
        pass

    void fw_build_alias_table(double *, int32_t, fw_alias *)
    int32_t fw_draw_alias(const fw_alias *, int32_t, uint64_t)
    uint64_t fw_random(uint64_t, uint64_t)


cdef extern from "word2vec/huffman.h" nogil:
    void fw_build_huffman_tree(const int64_t *, int32_t, uint32_t *, uint32_t *, int64_t *)
    void fw_write_huffman_paths(const uint32_t *, const uint32_t *, int32_t, uint32_t *)


cdef class Sampler:
    cdef readonly uint32_t[:, ::1] table
    cdef readonly int32_t size


cdef class HuffmanTree:
    cdef readonly int64_t[::1] offsets
    cdef readonly uint32_t[::1] paths
    cdef readonly int32_t size, depth
    cdef readonly object links, depths, node_weights
