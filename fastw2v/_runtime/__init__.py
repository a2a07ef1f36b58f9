"""Threads, signals, resource limits, validation and optional imports."""
