"""Cython wrappers: they check shapes and ids, release the GIL and call csrc."""
