"""Loads vectors from any file, model or dict, and matches them to a model's words."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastw2v._runtime.keys import Key
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import get_class, is_pickle, load_pickled_object
from fastw2v.parameters.arrays import Floats, Indices
from fastw2v.training.session import MAX_WEIGHT, check_weight_range
from fastw2v.vectors.hub.names import is_hub_name
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.loading import get_stored_vectors, load_stored_object
from fastw2v.vectors.selection import match_digits


def load_model(path: Path, mmap: str | None = None) -> Any:
    """Returns the model in a saved file or a checkpoint, or None for any other file."""
    if is_pickle(path):
        return model if hasattr(model := load_pickled_object(path, mmap), "wv") else None
    stored_class: Any = get_class(archive.read_kind(path)) if archive.is_archive(path) else None
    return stored_class.load(path, mmap) if hasattr(stored_class, "wv") else None


def load_stored_vectors(path: Path, documents: bool = False, **options: Any) -> KeyedVectors | None:
    """Like `load_vectors_file`, but returns None for a file that can be read in part."""
    filename = options.get("filename")
    member = options.get("member")
    encoding = options.get("encoding", "utf-8")
    stored: Any = None
    if isinstance(path, str) and is_hub_name(path):
        from fastw2v.vectors.hub.loading import fetch_pretrained  # Its imports are slow.

        errors = options.get("unicode_errors")
        errors = None if errors == "strict" else errors
        cached_path = fetch_pretrained(path, filename, member, None, encoding, errors)
        stored = KeyedVectors.load(cached_path, "c")
    elif filename is not None:
        raise ValueError(f"filename={filename!r} needs a hub repository, got {os.fspath(path)}")
    elif member is None:
        stored = load_stored_object(path, encoding)
    if documents and not hasattr(stored, "dv"):
        raise ValueError(f"{os.fspath(path)} is not a doc2vec model; omit documents=True")
    if not documents and hasattr(stored, "dv") and stored.dbow and not stored.dbow_words:
        warnings.warn(
            f"{os.fspath(path)} is a DBOW model, whose word vectors are untrained; "
            "its documents' vectors are in dv, which commands select with --documents",
            stacklevel=2,
        )
    return None if stored is None else get_stored_vectors(stored, path, "dv" if documents else "wv")


def load_vectors_file(
    path: Path,
    words: set[str] | None = None,
    limit: int | None = None,
    documents: bool = False,
    **options: Any,
) -> KeyedVectors:
    """Returns the vectors in any file or hub repository, or if `documents`, a Doc2Vec's tags'.

    With subwords, the `words` that are unseen get vectors too. `options` go to
    `load_word2vec_format`, except `filename`, which selects a repository's file.
    """
    vectors = load_stored_vectors(path, documents, **options)
    if vectors is None:
        options.pop("filename", None)
        return KeyedVectors.load_word2vec_format(path, limit=limit, words=words, **options)
    if words is None:
        return vectors if limit is None else vectors.select_first_keys(limit)
    selected = [key for key in vectors.index_to_key[:limit] if str(key) in words]
    if vectors.infers_unseen_words:
        selected += sorted(words.difference(map(str, selected)))
    return vectors.vectors_for_all(selected, copy_vecattrs=True)


def match_pretrained_vectors(source: Any, wv: KeyedVectors) -> tuple[Indices, Floats]:
    """Returns the rows of `wv` that have a vector in `source`, and those vectors.

    An integer and its digits match, since a text file holds the digits. With subwords, every word
    has a vector.
    """
    keys = wv.index_to_key
    if isinstance(source, str | os.PathLike):
        source = load_vectors_file(source, set(map(str, keys)))
    source = getattr(source, "wv", source)
    source_keys = getattr(source, "key_to_index", source)
    if not isinstance(source_keys, Mapping):
        raise TypeError(f"pretrained vectors are a file, a model or a dict, got {source!r:.60}")
    infers_unseen_words = getattr(source, "infers_unseen_words", False)
    matches: dict[int, Key] = {}
    for row, key in enumerate(keys):
        if (match := match_digits(key, source_keys)) in source_keys:
            matches[row] = match
        elif infers_unseen_words:
            matches[row] = str(key)
    if not matches:
        raise ValueError(f"none of the model's words, such as {keys[0]!r}, has a pretrained vector")
    if source_keys is source:
        vectors = np.array([source[key] for key in matches.values()], np.float32)
    else:
        vectors = np.asarray(source[list(matches.values())], np.float32)
    if vectors.ndim != 2:
        raise ValueError(
            f"each pretrained word must have one vector, got shape {vectors.shape[1:]}"
        )
    if vectors.shape[1] != wv.vector_size:
        raise ValueError(
            f"the pretrained vectors have {vectors.shape[1]} dimensions, and the model has "
            f"{wv.vector_size}; set vector_size to match"
        )
    if not check_weight_range([vectors]):
        raise ValueError(f"pretrained values must be finite and below {MAX_WEIGHT:g} in magnitude")
    return np.array(list(matches)), vectors
