"""The modules that stand for gensim's when it is not installed."""
