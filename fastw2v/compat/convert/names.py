"""Tells gensim's own attributes from those that a user has added."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from fastw2v.models.word2vec.model import Word2VecStatistics

# The attributes, besides the config and the weights, that a model keeps in a conversion.
MODEL_ATTRIBUTES = (
    *(field.name for field in dataclasses.fields(Word2VecStatistics)),
    *("loss_history", "running_training_loss", "comment", "compute_loss", "batch_words"),
)

_VECTORS_NAMES = """
    vector_size index_to_key key_to_index next_index expandos mapfile_path norms
    vectors vectors_lockf vectors_norm syn0norm doctag_syn0norm doctag_syn0_lockf vectors_docs_norm
    min_n max_n bucket compatible_hash buckets_word hash2index num_ngram_vectors ngrams ngrams_word
    vectors_vocab vectors_vocab_lockf vectors_vocab_norm syn0_vocab_norm
    vectors_ngrams vectors_ngrams_lockf vectors_ngrams_norm syn0_ngrams_norm
"""
_MODEL_NAMES = """
    wv dv syn1 syn1neg random hashfxn cum_table table layer1_size load load_fasttext_format
    load_word2vec_format
    callbacks model_trimmed_post_training neg_labels syn0norm syn0_lockf vectors_lockf
    min_n max_n bucket word_ngrams compatible_hash num_ngram_vectors syn0_vocab_lockf
    syn0_ngrams_lockf vectors_vocab_lockf vectors_ngrams_lockf vectors_docs_lockf
"""
_PHRASES_NAMES = """
    min_count threshold max_vocab_size delimiter scoring connector_words vocab phrasegrams
    min_reduce progress_per corpus_word_count
"""
VECTORS_NAMES = frozenset(_VECTORS_NAMES.split())
MODEL_NAMES = frozenset([*_MODEL_NAMES.split(), *MODEL_ATTRIBUTES])
PHRASES_NAMES = frozenset(_PHRASES_NAMES.split())


def select_user_attributes(
    attributes: Mapping[str, Any], library_names: Iterable[str]
) -> dict[str, Any]:
    """Returns the entries outside `library_names`. gensim's bookkeeping starts with "__"."""
    excluded = set(library_names)
    return {
        name: value
        for name, value in attributes.items()
        if name not in excluded and not name.startswith("__")
    }
