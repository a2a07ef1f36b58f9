"""gensim's file format: a pickle, with large arrays in side files. It needs no gensim."""
