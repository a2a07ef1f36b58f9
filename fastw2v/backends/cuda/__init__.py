"""Training on an NVIDIA GPU, with kernels that CuPy compiles at run time."""
