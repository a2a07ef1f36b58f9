"""Selects the table of SIMD kernels for an instruction set."""

cdef extern from "simd/kernels.h" nogil:
    const fw_kernels *fw_find_kernels(const char *)


def list_instruction_sets():
    """Returns the instruction sets that this processor supports, fastest first."""
    names = ["avx512", "avx2", "neon", "baseline"]
    return [name for name in names if fw_find_kernels(name.encode()) != NULL]


cdef const fw_kernels *get_kernels(str instruction_set) except NULL:
    cdef const fw_kernels *kernels = fw_find_kernels(instruction_set.encode())
    if kernels == NULL:
        raise ValueError(
            f"instruction_set must be one of {list_instruction_sets()}, got {instruction_set!r}")
    return kernels
