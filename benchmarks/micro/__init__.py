"""Timings of single calls, for pytest-benchmark."""
