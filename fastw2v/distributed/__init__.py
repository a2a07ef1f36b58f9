"""Sessions that train across MPI ranks."""
