"""Converts the text arguments of models to a `Corpus` with the model's text settings."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastw2v._runtime.communicator import SINGLE_PROCESS, Communicator
from fastw2v.io import archive
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.sources.containers import UNSPLIT_MESSAGE, unwrap_text_column
from fastw2v.text.sources.reader import Files, Sentences, Texts, is_stream
from fastw2v.text.sources.text_files import get_paths

type Documents = Corpus | Iterable[str] | Sentences


def coerce_corpus(
    source: Any,
    settings: TextSettings,
    workers: int | None = None,
    memory: int = DEFAULT_MEMORY,
    communicator: Communicator = SINGLE_PROCESS,
) -> Corpus:
    """Reads `source` with `settings`. A `Corpus` is only checked against them."""
    if isinstance(source, Corpus):
        corpus = source
    else:
        corpus = Corpus(
            source, text_settings=settings, memory=memory, workers=workers, comm=communicator
        )
    settings.require_same(corpus.text_settings)
    return corpus


def validate_shards(corpus: Corpus, communicator: Communicator) -> Corpus:
    """Returns `corpus` after checking that the ranks' corpora partition one text."""
    if corpus.shard_count not in (1, communicator.size):
        raise ValueError(
            f"this corpus is one of {corpus.shard_count} ranks' shards, but there are "
            f"{communicator.size} ranks; pass the comm= that it was read with"
        )
    if communicator.size == 1:
        return corpus
    communicator.require_equal(corpus.text_settings.to_dict())

    # This checksum does not depend on the order of the documents.
    counts = np.sort(corpus.counts)
    min_top_count = counts[-100:].min(initial=2**62)
    top_words = sorted(map(str, corpus.decode(np.flatnonzero(corpus.counts >= min_top_count))))
    checksums = communicator.all_gather(
        archive.compute_checksum(counts, archive.encode_json(top_words))
    )
    if len(set(checksums)) == 1 and corpus.shard_count == 1 and corpus.total_words:
        raise ValueError(
            "every rank has the same text; pass each a shard, such as sentences[rank::size], "
            "or partition files with corpus_file= or Corpus(files, comm=comm)"
        )
    sizes = communicator.all_gather(corpus.total_words)
    if communicator.rank == 0 and max(sizes) > 1.5 * np.mean(sizes) + 10**6:
        warnings.warn(
            f"rank {np.argmax(sizes)} has {max(sizes) / sum(sizes):.0%} of the text, so the other "
            "ranks will be idle; balance the shards, and decompress files with very long lines",
            stacklevel=1,
        )
    return corpus


def read_documents(documents: Any, settings: TextSettings, split_prose: bool = False) -> Corpus:
    """Reads texts, token lists or a `Corpus`. Strings are documents here, never paths.

    `split_prose` turns on `tokenize` for texts if `settings` are the defaults.
    """
    documents = unwrap_text_column("documents", documents)
    if isinstance(documents, Corpus) or getattr(documents, "ndim", 1) > 1:
        return coerce_corpus(documents, settings)
    # A generator, because some iterators rewind on every call of __iter__.
    remaining = (document for document in documents)
    first = list(itertools.islice(remaining, 1))
    documents = itertools.chain(first, remaining)
    if first and isinstance(first[0], str):
        return coerce_corpus(Texts(documents), settings or TextSettings(tokenize=split_prose))
    return coerce_corpus(documents, settings)


def resolve_corpus(
    sentences: Sentences | None,
    corpus_file: Files | None,
    workers: int,
    settings: TextSettings = PLAIN_TEXT,
    memory: int = DEFAULT_MEMORY,
    communicator: Communicator = SINGLE_PROCESS,
) -> Corpus:
    """Returns the corpus for `sentences` or `corpus_file`, exactly one of which must be given."""
    if (sentences is None) == (corpus_file is None):
        raise TypeError("pass either a corpus or corpus_file, and other arguments by keyword")
    if corpus_file is not None and not is_stream(corpus_file) and get_paths(corpus_file) is None:
        raise TypeError(f"corpus_file must be a path or a list of paths, got {corpus_file!r:.60}")
    if paths := get_paths(sentences):
        raise TypeError(UNSPLIT_MESSAGE.format(os.fspath(paths[0])))
    source = corpus_file if sentences is None else sentences
    corpus = coerce_corpus(source, settings, workers, memory, communicator)
    return validate_shards(corpus, communicator)


def is_cached_source(source: object, cached_source: object) -> bool:
    """Returns whether to reuse the corpus read from `cached_source`.

    Lists and regular files are read again, since they may have changed.
    """
    if source is not cached_source:
        return source is None
    if isinstance(source, str | os.PathLike):
        return not os.path.isfile(source) and not os.path.isdir(source)
    return isinstance(source, Iterator | Corpus | None)
