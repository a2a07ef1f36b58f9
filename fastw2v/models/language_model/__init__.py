"""A feed-forward neural language model."""
