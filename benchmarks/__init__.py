"""Timings: `python -m benchmarks` beside the peers, `pytest benchmarks` alone."""
