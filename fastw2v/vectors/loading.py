"""Opens the files that hold a whole object: native files, gensim's pickles and fastText's .bin."""

import os
from typing import Any

from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import get_class, is_pickle, load_pickled_object
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.subwords.facebook_format import is_facebook_file, load_facebook_vectors


def load_stored_object(
    path: Path,
    encoding: str = "utf-8",
    pickle_mmap: str | None = None,
    subword_mmap: str | None = "r",
) -> Any:
    """Returns a file's vectors or model, or None if it is for `load_word2vec_format` to read.

    Args:
        pickle_mmap: The `mmap` mode of a pickle's side files.
        subword_mmap: That of native vectors with subwords, of which a lookup needs few rows.
    """
    if is_pickle(path):
        return load_pickled_object(path, pickle_mmap)
    if archive.is_archive(path):
        kind = archive.read_kind(path)
        stored_class: Any = get_class(kind)
        if hasattr(stored_class, "wv"):
            return stored_class.load(path)
        return KeyedVectors.load(path, subword_mmap if kind == "FastTextKeyedVectors" else None)
    return load_facebook_vectors(path, encoding) if is_facebook_file(path) else None


def get_stored_vectors(stored: object, path: Path, attribute: str = "wv") -> KeyedVectors:
    """Returns a model's `attribute`, or `stored` itself. `path` is for the error message."""
    vectors = getattr(stored, attribute, stored)
    if not isinstance(vectors, KeyedVectors):
        raise ValueError(f"{os.fspath(path)} holds {type(stored).__name__}, which has no vectors")
    return vectors
