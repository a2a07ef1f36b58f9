"""One-hot encoding of a sentence."""

from collections.abc import Iterable

import numpy as np

from fastw2v._runtime.keys import Key
from fastw2v.text.corpus import Corpus
from fastw2v.text.terms import Matrix, TermVocabulary, get_column_mapping
from fastw2v.text.vocabulary import build_key_index, map_ids_to_rows


def one_hot(sentence: Iterable[Key], vocabulary: TermVocabulary) -> Matrix:
    """Encodes a sentence as one-hot rows.

    Args:
        sentence: A sequence of tokens.
        vocabulary: The words in column order, or a dict from each word to its column.

    Returns:
        A CSR matrix of shape (tokens, words). The row of an unknown token is zero.
    """
    from scipy.sparse import csr_matrix

    corpus = Corpus([sentence])
    word_to_column = get_column_mapping(vocabulary) or build_key_index(vocabulary)
    columns = map_ids_to_rows(corpus, word_to_column)[corpus.ids]
    rows = np.flatnonzero(columns >= 0)
    ones = np.ones(len(rows), np.int64)
    return csr_matrix((ones, (rows, columns[rows])), (len(columns), len(word_to_column)))
