"""Vectors that compose unseen words from character n-grams."""
