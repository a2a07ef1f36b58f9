"""The built-in scores as gensim's functions, for `scoring=` and for scorers that build on them."""

import math

from fastw2v.text.phrases.scoring import compute_default_score, compute_npmi


def original_scorer(
    worda_count: int,
    wordb_count: int,
    bigram_count: int,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> float:
    """Returns (n_ab - min_count) / (n_a * n_b) * len_vocab. `scoring="default"` is faster."""
    if not worda_count or not wordb_count:
        return -math.inf
    return float(
        compute_default_score(worda_count, wordb_count, bigram_count, len_vocab, min_count)
    )


def npmi_scorer(
    worda_count: int,
    wordb_count: int,
    bigram_count: int,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> float:
    """Returns the normalized PMI, or -inf below `min_count`. `scoring="npmi"` is faster."""
    if bigram_count < min_count:
        return -math.inf
    return float(compute_npmi(worda_count, wordb_count, bigram_count, corpus_word_count))
