"""Converts the attributes that gensim 3 or 4 stored to one layout, which is gensim 4's."""

import operator
from typing import Any

import numpy as np

from fastw2v.compat.pickles.records import (
    GlobalName,
    PickledArray,
    concatenate_arrays,
    create_record,
    materialize,
)
from fastw2v.text.phrases import scorers

type Attributes = dict[str, Any]

# These have an entry per word and hold no arrays, so `materialize` need not visit them.
_BULK_NAMES = {"index_to_key", "key_to_index", "raw_vocab", "phrasegrams", "vocab", "expandos"}
_PATH_NAMES = ("code", "point")
_VECTORS_RENAMES = {
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "syn0": "vectors",
    "syn0_vocab": "vectors_vocab",
    "syn0_ngrams": "vectors_ngrams",
    "doctag_syn0": "vectors",
    "vectors_docs": "vectors",
}
FUNCTION_BY_SCORING = {"default": "original_scorer", "npmi": "npmi_scorer"}


def _materialize_attributes(attributes: Attributes) -> Attributes:
    memo: dict[int, Any] = {}
    return {
        name: value if name in _BULK_NAMES else materialize(value, memo)
        for name, value in attributes.items()
    }


def upgrade_vectors(stored: Attributes) -> Attributes:
    """Returns the attributes of a `KeyedVectors`. Each word's `code` and `point` are ragged."""
    # In gensim 4's layout, an attribute with one of gensim 3's names is the user's.
    renames = {} if "key_to_index" in stored else _VECTORS_RENAMES
    attributes = {name: value for name, value in stored.items() if name not in renames}
    attributes |= {new: stored[old] for old, new in renames.items() if old in stored}
    if "key_to_index" in attributes:
        columns = dict(attributes.get("expandos", {}))
    elif "doctags" in attributes:
        columns = _upgrade_tags(attributes)
    else:
        columns = _upgrade_vocab(attributes)
    attributes = _materialize_attributes(attributes)
    attributes["expandos"] = {
        name: concatenate_arrays(column[4] if isinstance(column, PickledArray) else column)
        if name in _PATH_NAMES
        else materialize(column)
        for name, column in columns.items()
    }
    if isinstance(attributes.get("vectors"), list):  # gensim 3, without a vocabulary.
        attributes["vectors"] = np.zeros((0, attributes.get("vector_size") or 0), np.float32)
    return attributes


def _upgrade_vocab(attributes: Attributes) -> Attributes:
    """Returns a column for each attribute of gensim 3's object per word."""
    vocab = attributes.pop("vocab")
    keys = attributes["index_to_key"]
    entries = list(map(vars, vocab.values() if list(vocab) == keys else map(vocab.get, keys)))
    columns: Attributes = {}
    for name in entries[0].keys() - {"index", "sample_int"} if entries else ():
        values = list(map(operator.methodcaller("get", name, 0), entries))
        if name not in _PATH_NAMES:
            columns[name] = np.array(materialize(values) if name != "count" else values)
        else:
            columns[name] = values
    if "count" in columns and columns["count"].dtype.kind not in "iuf":
        del columns["count"]  # None for words that a vocabulary file lacked.
    return columns


def _upgrade_tags(attributes: Attributes) -> Attributes:
    """Lists the tags of gensim 3's document vectors: the integers, and then the strings."""
    tags = attributes.pop("doctags")
    integer_count = attributes.pop("max_rawint") + 1
    strings = attributes.pop("offset2doctag")
    attributes["vectors"] = materialize(attributes["vectors"])
    if integer_count > len(attributes["vectors"]):
        raise ValueError(f"it has {integer_count:,} integer tags but fewer document vectors")
    attributes["index_to_key"] = [*range(integer_count), *strings]
    attributes.pop("count", None)
    attributes.pop("vocab", None)
    return {
        name: np.array([0] * integer_count + [tags[tag][field] for tag in strings], np.int64)
        for field, name in ((1, "word_count"), (2, "doc_count"))
    }


def upgrade_model(stored: Attributes) -> Attributes:
    """Returns the attributes of a `Word2Vec`, a `FastText` or a `Doc2Vec`."""
    attributes = dict(stored)
    for part in ("vocabulary", "trainables"):
        if type(attributes.get(part)).__name__.endswith(("Vocab", "Trainables")):
            attributes |= vars(attributes.pop(part))
    for old, new in (("iter", "epochs"), ("docvecs", "dv")):
        if new not in attributes and old in attributes:
            attributes[new] = attributes.pop(old)
    if "wv" not in attributes:  # Before gensim 1.0, the model held the vectors itself.
        names = ("vocab", "index2word", "syn0")
        attributes["wv"] = create_record("KeyedVectors", {n: attributes.pop(n) for n in names})
    return _materialize_attributes(attributes)


def normalize_scoring(scoring: Any) -> Any:
    """Returns the name of a built-in scoring function, and any other value as it is."""
    scoring_by_function = {function: name for name, function in FUNCTION_BY_SCORING.items()}
    if isinstance(scoring, GlobalName):
        return scoring_by_function[scoring.name]
    if getattr(scoring, "__module__", "") in ("gensim.models.phrases", scorers.__name__):
        return scoring_by_function[scoring.__name__]
    return scoring


def upgrade_phrases(stored: Attributes) -> Attributes:
    """Returns the attributes of a `Phrases` or a `FrozenPhrases`, with text as `str`."""
    attributes = _materialize_attributes(stored)
    attributes["scoring"] = normalize_scoring(attributes.get("scoring", "default"))
    if "connector_words" in attributes:
        return attributes
    delimiter = attributes["delimiter"] = _decode_text(attributes["delimiter"])
    attributes["connector_words"] = frozenset(map(_decode_text, attributes.pop("common_terms", ())))
    if "vocab" in attributes:
        vocab = attributes["vocab"]
        attributes["vocab"] = dict(zip(map(_decode_text, vocab), vocab.values(), strict=True))
    if "phrasegrams" in attributes:
        attributes["phrasegrams"] = {
            delimiter.join(map(_decode_text, words)): score[1] if type(score) is tuple else score
            for words, score in attributes["phrasegrams"].items()
        }
    return attributes


def _decode_text(text: bytes | str) -> str:
    """Decodes gensim 3's UTF-8. The unpickler has decoded Python 2's bytes as Latin-1."""
    return (text.encode("latin1") if isinstance(text, str) else text).decode()
