"""Reads tables through Arrow: their columns of ids, documents and events."""
