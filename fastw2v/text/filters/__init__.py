"""gensim's text helpers, which work on one string at a time. `Corpus` is faster for whole texts."""
