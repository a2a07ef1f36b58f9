"""The fastText model."""
