"""Converts vectors, trainable models and phrases to and from gensim's classes."""

from typing import Any

import numpy as np

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.compat.convert.exporting import export_record
from fastw2v.compat.convert.importing import Importer
from fastw2v.compat.pickles.records import MODULE_BY_KIND, GlobalName, Record, get_kind
from fastw2v.io import schema


def get_gensim_class(kind: str) -> Any:
    """Returns gensim's original class, even under the patch."""
    module = import_extra(MODULE_BY_KIND[kind], "gensim", "working with gensim's objects")
    if issubclass(original := vars(module)[kind], schema.Storable):
        raise ModuleNotFoundError(
            f"gensim's own {kind} needs gensim; pip install 'fastw2v[gensim]'", name="gensim"
        )
    return original


def to_gensim(model: Any) -> Any:
    """Copies a model, vectors or phrases into gensim's class of the same name.

    Args:
        model: A `Word2Vec`, a `FastText`, a `Doc2Vec`, a `KeyedVectors` or phrases.

    Returns:
        gensim's object. A model can be trained further.
    """
    return _instantiate(export_record(model))


def _instantiate(value: Any) -> Any:
    if isinstance(value, GlobalName):
        return getattr(import_extra(value.module, "gensim", "to_gensim"), value.name)
    if not isinstance(value, Record):
        return np.array(value) if isinstance(value, np.ndarray) else value
    instance = object.__new__(get_gensim_class(get_kind(value)))
    vars(instance).update({name: _instantiate(item) for name, item in vars(value).items()})
    if get_kind(value) == "FastTextKeyedVectors":
        instance.recalc_char_ngram_buckets()
    if getattr(instance, "negative", 0) and len(instance.wv):
        instance.make_cum_table()
    return instance


def from_gensim(model: Any, copy: bool = True) -> Any:
    """Converts gensim's model, vectors or phrases to fastw2v's class of the same name.

    Args:
        model: gensim's `Word2Vec`, `FastText`, `Doc2Vec`, `KeyedVectors` or phrases, or an
            instance of a subclass.
        copy: False shares the arrays, so that memory-mapped ones stay mapped.

    Returns:
        fastw2v's object. A model can be trained further.
    """
    if not isinstance(model, schema.Storable):
        for base in type(model).__mro__:
            if MODULE_BY_KIND.get(base.__name__) == base.__module__:
                return Importer(schema.get_class, copy).create_instance(base.__name__, model)
    raise TypeError(f"model must be gensim's {' or '.join(MODULE_BY_KIND)}, got {type(model)}")
