"""Sessions that run the training kernels."""
