from libc.stdint cimport int64_t


cdef extern from "platform.h":
    enum: FW_LINE


cpdef int64_t padded_size(int64_t size)
