"""Converts between fastw2v's objects and the attributes of gensim's. It needs no gensim."""
