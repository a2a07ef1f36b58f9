"""Approximate nearest-neighbor search, on faiss."""
