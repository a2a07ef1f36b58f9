cdef inline int require(bint condition, str expected) except -1:
    """Raises ValueError unless `condition`. `expected` completes "the kernel requires"."""
    if not condition:
        raise ValueError(f"the kernel requires {expected}")
    return 0
