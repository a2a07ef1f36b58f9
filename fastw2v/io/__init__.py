"""Atomic and compressed files, the native archive, the stored schema and delimited tables."""
