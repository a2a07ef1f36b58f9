"""Bag of words: a corpus as a sparse matrix of word and n-gram counts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.spans import SpanTable, TokenDecoder
from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import validate_float, validate_integer, validate_optional_integer
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.encoding import EncodedBlock
from fastw2v.text.vocabulary import build_key_index

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

type Matrix = csr_matrix[Any]
type TermVocabulary = Iterable[Key] | Mapping[Key, int]

MAX_NGRAM_SIZE = 32


class TermSource(Protocol):
    """The part of `Corpus` that term counting reads."""

    @property
    def index_to_key(self) -> list[Key]: ...
    @property
    def text_settings(self) -> TextSettings: ...
    def iterate_blocks(self) -> Iterator[EncodedBlock]: ...
    def __len__(self) -> int: ...


def build_term_matrix(
    corpus: TermSource,
    ngram_range: tuple[int, int],
    binary: bool,
    min_df: float,
    max_df: float,
    max_features: int | None,
    vocabulary: TermVocabulary | None,
) -> tuple[Matrix, list[Key]]:
    """Implements `Corpus.term_matrix`, which documents the arguments."""
    sizes = resolve_ngram_sizes(ngram_range)
    limits = f"min_df={min_df}, max_df={max_df} and max_features={max_features}"
    if vocabulary is not None:
        if (min_df, max_df, max_features) != (1, 1.0, None):
            raise ValueError(f"a fixed vocabulary requires the default limits, got {limits}")
        get_column_mapping(vocabulary)  # Validates a dict's columns.
        term_to_column = build_key_index(vocabulary)
        return count_known_terms(corpus, sizes, term_to_column, binary), list(term_to_column)
    min_frequency = _resolve_document_count("min_df", min_df, len(corpus))
    max_frequency = _resolve_document_count("max_df", max_df, len(corpus))
    max_features = validate_optional_integer("max_features", max_features, 1)
    words = corpus.index_to_key
    order = sorted(range(len(words)), key=list(map(str, words)).__getitem__)
    index = _TermIndex(corpus, _invert_permutation(order), [words[i] for i in order], sizes)
    term_columns, term_ids = index.assign_columns()
    matrix = index.build_matrix(term_columns, len(term_ids), binary)
    if min_frequency > 1 or max_frequency < len(corpus) or max_features:
        frequencies = np.bincount(matrix.indices, minlength=len(term_ids))
        kept = np.flatnonzero((frequencies >= min_frequency) & (frequencies <= max_frequency))
        totals = np.bincount(matrix.indices, matrix.data, len(term_ids))[kept]
        kept = np.sort(kept[np.argsort(-totals, kind="stable")[:max_features]])
        if len(term_ids) and not len(kept):
            raise ValueError(f"no term satisfies {limits}; lower min_df=, or raise max_df=")
        matrix = matrix[:, kept]  # type: ignore[index, unused-ignore]
        term_ids = term_ids[kept]
    return matrix, index.decode_terms(term_ids)


def count_known_terms(
    corpus: TermSource, sizes: range, term_to_column: Mapping[Key, int], binary: bool
) -> Matrix:
    """Counts the terms of a fixed vocabulary, in time independent of the vocabulary's size."""
    words = corpus.index_to_key
    unknown_word = corpus.text_settings.unknown_word
    if unknown_word is not None and unknown_word in term_to_column:
        words = [word if word in term_to_column else unknown_word for word in words]
    index = _TermIndex(corpus, np.arange(len(words), dtype=np.int32), words, sizes)
    columns = [term_to_column.get(term, -1) for term in index.decode_terms(np.arange(len(index)))]
    return index.build_matrix(np.array(columns, np.int32), len(term_to_column), binary)


def get_column_mapping(vocabulary: TermVocabulary | None) -> Mapping[Key, int] | None:
    """Returns `vocabulary` if it maps terms to columns, and None if it only lists terms.

    Raises:
        ValueError: The columns are not a permutation of 0 to len(vocabulary) - 1.
    """
    if not isinstance(vocabulary, Mapping) or isinstance(vocabulary, Counter) or not vocabulary:
        return None
    columns = np.array(list(vocabulary.values()))
    is_integer = columns.dtype.kind in "iu"
    if not is_integer or not np.array_equal(np.sort(columns), np.arange(len(columns))):
        raise ValueError(
            f"the values of vocabulary must be the columns 0 to {len(columns) - 1}, each once, "
            f"got {columns[:8].tolist()!r:.60}; pass list(vocabulary) to use the order of its keys"
        )
    return vocabulary


def resolve_ngram_sizes(ngram_range: tuple[int, int]) -> range:
    """Returns the n-gram sizes in the inclusive range `ngram_range`."""
    if np.shape(ngram_range) != (2,):
        raise TypeError(f"ngram_range must be a pair such as (1, 2), got {ngram_range!r}")
    min_size = validate_integer("ngram_range[0]", ngram_range[0], 1, MAX_NGRAM_SIZE)
    max_size = validate_integer("ngram_range[1]", ngram_range[1], min_size, MAX_NGRAM_SIZE)
    return range(min_size, max_size + 1)


def _invert_permutation(order: list[int] | NDArray[np.intp]) -> NDArray[np.int32]:
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order))
    return inverse


def _resolve_document_count(name: str, limit: float, document_count: int) -> float:
    """As in scikit-learn, an integer is a number of documents and a float is a fraction."""
    if isinstance(limit, Integral):
        return validate_integer(name, limit, 0)
    return validate_float(name, limit, 0, 1) * document_count


class _TermIndex:
    """Assigns term ids: first to the unigrams, if `sizes` has 1, then to the longer n-grams.

    `word_ids` maps each corpus id to its index in `words`.
    """

    def __init__(
        self, corpus: TermSource, word_ids: NDArray[np.int32], words: list[Key], sizes: range
    ) -> None:
        self._corpus = corpus
        self._word_ids = word_ids
        self._words = words
        self._sizes = sizes
        self._unigram_count = len(words) if 1 in sizes else 0
        self._ngrams = SpanTable()
        blocks = map_ordered(self._find_ngrams, corpus.iterate_blocks(), get_usable_core_count())
        # For each block and each size above 1: the table index of every occurrence.
        self._ngram_indices = [
            [
                self._ngrams.index_spans(ids, starts, starts + size, add=True)
                for size, starts in runs
            ]
            for ids, runs in blocks
        ]

    def __len__(self) -> int:
        return self._unigram_count + len(self._ngrams)

    def assign_columns(self) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        """Returns the column of each term id, and a term id for each column, in sorted order."""
        if not len(self._ngrams) or not any(" " in str(word) for word in self._words):
            term_ids = self._sort_terms()
            return _invert_permutation(term_ids), term_ids
        # The token "new york" and the bigram of "new" and "york" are one term.
        terms = self.decode_terms(np.arange(len(self)))
        term_to_column = {term: i for i, term in enumerate(sorted(dict.fromkeys(terms), key=str))}
        columns = np.array([term_to_column[term] for term in terms], np.int32)
        return columns, np.unique(columns, return_index=True)[1]

    def decode_terms(self, term_ids: NDArray[np.intp]) -> list[Key]:
        is_unigram = term_ids < self._unigram_count
        terms = np.empty(len(term_ids), object)
        terms[is_unigram] = np.array(self._words, object)[term_ids[is_unigram]]
        if not is_unigram.all():
            spans = self._ngrams.get_spans(term_ids[~is_unigram] - self._unigram_count)
            terms[~is_unigram] = np.fromiter(TokenDecoder(self._words).join(*spans, " "), object)
        return terms.tolist()

    def build_matrix(self, columns: NDArray[np.int32], column_count: int, binary: bool) -> Matrix:
        """Returns the counts. `columns` has the column of each term id, or -1 to omit it."""
        from scipy.sparse import csr_matrix

        unigram_columns = columns.take(self._word_ids) if self._unigram_count else columns
        ngram_columns = columns[self._unigram_count :]

        def count_block(item: tuple[EncodedBlock, list[Any]]) -> tuple[NDArray[Any], ...]:
            (ids, ends), ngram_indices = item
            columns_by_size = [unigram_columns.take(ids)] if 1 in self._sizes else []
            columns_by_size += map(ngram_columns.take, ngram_indices)
            # Sorting (row << 32 | column) orders each row and makes duplicates adjacent.
            row_keys = np.arange(len(ends) + 1, dtype=np.int64) << 32
            lengths = np.diff(ends, prepend=0)
            keys = np.concatenate(
                [
                    row_keys[:-1].repeat(np.maximum(0, lengths - size + 1)) | size_columns
                    for size, size_columns in zip(self._sizes, columns_by_size, strict=True)
                ]
            )
            keys.sort()
            keys = keys[np.searchsorted(keys, 0) :]
            run_starts = np.flatnonzero(np.diff(keys, prepend=-1) != 0)
            counts = np.diff(run_starts, append=len(keys))
            keys = keys[run_starts]
            return counts, keys.astype(np.int32), np.diff(np.searchsorted(keys, row_keys))

        blocks = zip(self._corpus.iterate_blocks(), self._ngram_indices, strict=True)
        empty = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(1, np.int64)
        parts = [empty, *map_ordered(count_block, blocks, get_usable_core_count())]
        counts, indices, lengths = map(np.concatenate, zip(*parts, strict=True))
        if binary:
            counts.fill(1)
        return csr_matrix((counts, indices, lengths.cumsum()), (len(self._corpus), column_count))

    def _find_ngrams(self, block: EncodedBlock) -> tuple[NDArray[np.int32], list[tuple[int, Any]]]:
        """Returns the block's word ids, and (size, start offsets) for each size above 1."""
        remaining = block.ends.repeat(np.diff(block.ends, prepend=0)) - np.arange(len(block.ids))
        runs = [(size, np.flatnonzero(remaining >= size)) for size in self._sizes if size > 1]
        return self._word_ids.take(block.ids), runs

    def _sort_terms(self) -> NDArray[np.intp]:
        """Returns the term ids in lexicographic order, given that `words` is sorted."""
        ids, offsets = self._ngrams.get_spans(np.arange(len(self._ngrams)))
        lengths = np.diff(offsets)
        base = len(self._words) + 1
        keys = np.concatenate([np.arange(self._unigram_count), ids[offsets[:-1]]])
        for position in range(1, self._sizes[-1]):
            if keys.max(initial=0) >= 2**62 // base:  # Compress to ranks before an overflow.
                keys = np.unique(keys, return_inverse=True)[1]
            keys *= base
            digits = ids.take(offsets[:-1] + position, mode="clip") + 1
            keys[self._unigram_count :] += digits * (position < lengths)
        return np.argsort(keys)
