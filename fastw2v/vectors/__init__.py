"""Storing and querying vectors."""
