"""Describes fastw2v's objects as records with the attributes of gensim 4's."""

import copy
from typing import Any

import numpy as np

from fastw2v.compat.convert import names
from fastw2v.compat.convert.trees import export_tree
from fastw2v.compat.pickles.records import GlobalName, Record, create_record
from fastw2v.compat.pickles.upgrade import FUNCTION_BY_SCORING, Attributes, normalize_scoring
from fastw2v.io.mapping import check_mapping
from fastw2v.io.schema import Storable, get_kind, get_user_attributes
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.parameters.sampling import compute_keep_probabilities
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.text.phrases.frozen import FrozenPhrases, PhraseModel
from fastw2v.text.phrases.model import Phrases
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.schema import check_row_count
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors


def export_record(instance: object) -> Record:
    """Returns the record of a model, vectors or phrases. It may share arrays with `instance`."""
    match instance:
        case Word2Vec():
            # The copy takes the write lock, so it is consistent during training.
            return create_record(get_kind(type(instance)), _export_model(copy.copy(instance)))
        case FastTextKeyedVectors():
            return create_record("FastTextKeyedVectors", _export_subwords(instance))
        case KeyedVectors():
            return create_record("KeyedVectors", _export_vectors(instance))
        case Phrases():
            return create_record("Phrases", _export_phrases(instance))
        case FrozenPhrases():
            attributes = _export_phrase_settings(instance, vars(instance).get("scoring", "default"))
            attributes["phrasegrams"] = dict(instance.phrasegrams)
            return create_record("FrozenPhrases", attributes)
    raise TypeError(
        "model must be a Word2Vec, a FastText, a Doc2Vec, a KeyedVectors or phrases, "
        f"got {instance!r:.60}; convert its wv"
    )


def _export_user_attributes(instance: Storable, library_names: frozenset[str]) -> Attributes:
    attributes = names.select_user_attributes(get_user_attributes(instance), library_names)
    exported_classes = Word2Vec | KeyedVectors | PhraseModel
    return {
        name: export_record(value) if isinstance(value, exported_classes) else value
        for name, value in attributes.items()
    }


def _export_vectors(vectors: KeyedVectors) -> Attributes:
    check_row_count(vectors)
    check_mapping(vectors.vectors)
    return {
        "vector_size": vectors.vector_size,
        "index_to_key": list(vectors.index_to_key),
        "next_index": vectors.next_index,
        "key_to_index": dict(vectors.key_to_index),
        "vectors": np.ascontiguousarray(vectors.vectors),
        "norms": None,
        "expandos": {name: np.array(column) for name, column in vectors.expandos.items()},
        "mapfile_path": None,
        "vectors_lockf": np.array(vectors.vectors_lockf, np.float32),
        **_export_user_attributes(vectors, names.VECTORS_NAMES),
    }


def _export_subwords(vectors: FastTextKeyedVectors) -> Attributes:
    check_mapping(vectors.vectors_vocab)
    check_mapping(vectors.ngrams.rows)
    vectors.solve_word_rows(np.arange(len(vectors.vectors_vocab), len(vectors)))  # Added keys.
    return _export_vectors(vectors) | {
        "min_n": vectors.min_n,
        "max_n": vectors.max_n,
        "bucket": vectors.bucket,
        "compatible_hash": True,
        "buckets_word": None,
        "vectors_vocab": np.ascontiguousarray(vectors.vectors_vocab),
        "vectors_ngrams": np.asarray(vectors.ngrams.make_dense().rows),
        "vectors_vocab_lockf": np.array(vectors.vectors_vocab_lockf, np.float32),
        "vectors_ngrams_lockf": np.array(vectors.vectors_ngrams_lockf, np.float32),
    }


def _export_model(model: Any) -> Attributes:
    """`model` is a copy, which this may change."""
    config = type(model).config.__get__(model, type(model))  # A user attribute may hide it.
    if getattr(config, "softmax", False):  # gensim continues by negative sampling.
        config.negative = Word2VecConfig.negative
    attributes: Attributes = config.to_dict() | {"seed": config.seed % 2**32}
    attributes |= {name: getattr(model, name, None) for name in names.MODEL_ATTRIBUTES}
    attributes |= {
        "random": np.random.RandomState(attributes["seed"]),
        "hashfxn": hash,
        "layer1_size": model.layer1_size,
        "cum_table": None,
    }
    if isinstance(model, Doc2Vec):
        attributes["dv"] = export_record(model.dv)
    if isinstance(model, FastText):  # gensim's vectors hold these.
        del attributes["min_n"], attributes["max_n"], attributes["bucket"]
        attributes["callbacks"] = ()
    vectors = export_record(model.wv)
    if len(model.wv):
        weights = model.get_weights()
        counts = model.wv.expandos["count"].astype(np.int64).clip(1)
        weights.create_outputs(config, counts)
        for name, matrix in weights.outputs.items():
            attributes[name] = np.ascontiguousarray(matrix, np.float32)
        expandos = vars(vectors)["expandos"]
        thresholds = compute_keep_probabilities(counts, model.sample) * (2**32 - 1)
        expandos["sample_int"] = thresholds.astype(np.uint32)
        if model.hs:
            expandos.update(export_tree(counts, weights.tree_links))
    return attributes | {"wv": vectors} | _export_user_attributes(model, names.MODEL_NAMES)


def _export_phrase_settings(phrases: PhraseModel, scoring: Any) -> Attributes:
    if isinstance(scoring := normalize_scoring(scoring), str):
        scoring = GlobalName("gensim.models.phrases", FUNCTION_BY_SCORING[scoring])
    return {
        "threshold": phrases.threshold,
        "min_count": phrases.min_count,
        "delimiter": phrases.delimiter,
        "scoring": scoring,
        "connector_words": frozenset(phrases.connector_words),
        **_export_user_attributes(phrases, names.PHRASES_NAMES),
    }


def _export_phrases(phrases: Phrases) -> Attributes:
    return _export_phrase_settings(phrases, phrases.scoring) | {
        "max_vocab_size": phrases.max_vocab_size,
        "vocab": dict(phrases.vocab.items()),
        "min_reduce": 1,
        "progress_per": 10000,
        "corpus_word_count": phrases.corpus_word_count,
    }
