"""The row stride of matrices that are padded to whole cache lines."""


cpdef int64_t padded_size(int64_t size):
    """Returns `size` floats rounded up to whole cache lines."""
    return (size + FW_LINE - 1) // FW_LINE * FW_LINE
