"""Reads graphs, and generates random walks over them."""
