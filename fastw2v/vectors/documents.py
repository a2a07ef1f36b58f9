"""Document vectors: the weighted mean of each document's word vectors."""

import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import validate_choice
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import Documents, read_documents
from fastw2v.text.sources.encoding import EncodedBlock
from fastw2v.text.tfidf import TfIdf
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.selection import match_corpus_rows
from fastw2v.vectors.table import VectorTable, get_filled_rows

Weighting = Literal["mean", "tfidf"] | TfIdf

_MAX_FLOAT32_SUM_LENGTH = 2**14
_MIN_COVERAGE = 0.5


def document_vectors(
    self: VectorTable,
    documents: Documents,
    weighting: Weighting = "mean",
    *,
    pre_normalize: bool = False,
    post_normalize: bool = False,
) -> NDArray[np.float32]:
    """Averages the vectors of each document's known words.

    If there are no `text_settings`, an unknown word is tried in lower case. It warns if fewer than
    half of the tokens have a vector. With subwords, every word has one.

    Args:
        documents: A `Corpus`, or texts or token lists, which `text_settings` preprocesses.
        weighting: "mean"; "tfidf", which weights each token by its IDF in these documents; or a
            fitted `TfIdf`, for its IDF.
        pre_normalize, post_normalize: Scale the word vectors, or the result, to unit length.

    Returns:
        An array of shape (document count, vector_size). A document without known words is zero.
    """
    from scipy.sparse import csr_matrix

    if isinstance(weighting, TfIdf):
        self.text_settings.require_same(weighting.text_settings)
    else:
        validate_choice("weighting, unless it is a fitted TfIdf,", weighting, ("mean", "tfidf"))
    corpus = read_documents(documents, self.text_settings)
    table = self.vectors_for_all(corpus.decode_all()) if self.infers_unseen_words else self
    rows = match_corpus_rows(corpus, table.key_to_index, self.text_settings)
    _report_coverage(corpus, rows >= 0)
    known_ids = np.flatnonzero(rows >= 0)
    vectors = get_filled_rows(table)
    if vectors.ndim != 2 or rows.max(initial=-1) >= len(vectors):
        raise ValueError(f"vectors has shape {vectors.shape}, but a key has row {rows.max()}")
    if pre_normalize or vectors.dtype != np.float32 or not vectors.flags.c_contiguous:
        vectors = vectors[rows[known_ids]].astype(np.float32, copy=False)
        vectors = normalize_rows(vectors) if pre_normalize else vectors
        rows[known_ids] = np.arange(len(known_ids))
    weights = np.ones(len(rows), np.float32)
    if weighting != "mean" and len(known_ids):
        tfidf = weighting if isinstance(weighting, TfIdf) else TfIdf("sklearn").fit(corpus)
        columns = match_corpus_rows(corpus, tfidf.term_to_column, self.text_settings)
        # An unseen word is at least as rare as any word that was seen.
        weights[:] = np.where(columns >= 0, tfidf.idf[columns], tfidf.idf.max())

    def average_block(block: EncodedBlock) -> NDArray[np.float32]:
        positions = np.flatnonzero(rows.take(block.ids) >= 0)
        ids = block.ids[positions]
        offsets = np.searchsorted(positions, np.append(0, block.ends))
        shape = len(block.ends), len(vectors)
        terms: Any = csr_matrix((weights.take(ids), rows.take(ids), offsets), shape)
        totals = np.diff(np.append(0, terms.data.cumsum(dtype=float))[offsets])
        if np.diff(offsets).max() > _MAX_FLOAT32_SUM_LENGTH:
            used_rows = np.unique(terms.indices)
            sums: NDArray[np.float32] = terms[:, used_rows] @ vectors[used_rows].astype(float)
        else:
            sums = terms @ vectors
        sums /= np.where(totals, totals, 1)[:, None]
        return normalize_rows(sums) if post_normalize else sums

    means = np.zeros((len(corpus), self.vector_size), np.float32)
    start = 0
    for block_means in map_ordered(average_block, corpus.iterate_blocks(), get_usable_core_count()):
        means[start : start + len(block_means)] = block_means
        start += len(block_means)
    return means


def _report_coverage(corpus: Corpus, is_known: NDArray[np.bool_]) -> None:
    missing_counts = np.where(is_known, 0, corpus.counts)
    token_count = int(corpus.counts.sum())
    known_count = token_count - int(missing_counts.sum())
    if known_count < _MIN_COVERAGE * token_count:
        [example] = corpus.decode(missing_counts.argmax()[None])
        warnings.warn(
            f"only {known_count:,} of the documents' {token_count:,} tokens have a vector, and "
            f"{example!r:.40} has none; preprocess the documents like the training text",
            stacklevel=3,
        )
