"""The word2vec, GloVe and projector file formats."""
