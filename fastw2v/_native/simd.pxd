cdef extern from "simd/kernels.h" nogil:
    ctypedef struct fw_kernels:
        pass


cdef const fw_kernels *get_kernels(str instruction_set) except NULL
