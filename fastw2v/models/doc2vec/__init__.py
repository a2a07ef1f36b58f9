"""The Doc2Vec model."""
