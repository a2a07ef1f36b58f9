"""Phrase detection and joining."""
