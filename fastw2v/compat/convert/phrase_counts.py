"""Converts gensim's phrase vocabulary, in which one dict holds both words and joined pairs."""

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.phrases import split_keys
from fastw2v._native.text import WordTable
from fastw2v.io import archive
from fastw2v.text.phrases.counts import Pairs
from fastw2v.text.sources.encoding import intern_words


def split_vocabulary(
    vocab: dict[str, int], keys: WordTable, delimiter: str, connector_words: list[str]
) -> archive.Arrays:
    """Returns the stored arrays of a `Phrases`, except its settings and totals.

    Each key becomes either a word or a pair, so the vocabulary size in the scores is gensim's.

    Args:
        vocab: Some of the keys, with their counts.
        keys: The other keys, with their counts. All keys and connectors are added to it.
        delimiter: The string that joins the words of a pair.
        connector_words: The words that may occur inside a pair.
    """
    counts = keys.counts()
    vocab_ids = intern_words(list(vocab), keys)
    connector_ids = intern_words(connector_words, keys)
    counts = np.pad(counts, (0, len(keys) - len(counts)))
    counts[vocab_ids] = np.fromiter(vocab.values(), np.int64, len(vocab))
    is_connector = np.zeros(len(keys), bool)
    is_connector[connector_ids] = True

    separator = delimiter.encode(errors="surrogatepass")
    ids, offsets, key_ids, has_delimiter = split_keys(keys, counts, is_connector, separator)
    pairs = Pairs(ids, offsets, counts[key_ids])
    is_selected = _select_splits(pairs, key_ids, counts, has_delimiter)

    is_word = np.ones(len(keys), bool)
    is_word[key_ids] = False
    # A key that is a part of another is a word, such as a phrase of an earlier pass.
    is_word[pairs.select(is_selected).ids] = True
    is_word[connector_ids] = True
    pairs = pairs.select(is_selected & ~is_word[key_ids])
    word_ids = is_word.cumsum(dtype=np.int32) - 1
    return {
        "keys": archive.encode_json(keys.take(np.flatnonzero(is_word))),
        "word_counts": counts[is_word],
        "pair_ids": word_ids[pairs.ids],
        "pair_offsets": pairs.offsets,
        "pair_counts": pairs.counts,
    }


def prune_counts(arrays: archive.Arrays, max_count: int) -> archive.Arrays:
    """Returns a `Phrases`'s stored arrays with at most `max_count` words and pairs."""
    word_counts = arrays["word_counts"]
    pairs = Pairs(arrays["pair_ids"], arrays["pair_offsets"], arrays["pair_counts"])
    counts = np.append(word_counts, pairs.counts)
    max_pruned_count = np.partition(counts, -max_count - 1)[-max_count - 1]
    pairs = pairs.select(pairs.counts > max_pruned_count)
    return arrays | {
        "word_counts": np.where(word_counts > max_pruned_count, word_counts, 0),
        "pair_ids": pairs.ids,
        "pair_offsets": pairs.offsets,
        "pair_counts": pairs.counts,
    }


def _select_splits(
    splits: Pairs,
    key_ids: NDArray[np.int32],
    counts: NDArray[np.int64],
    has_delimiter: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """Returns a mask of the most plausible split of each key. `key_ids` is sorted.

    That is one whose parts are known to be words, and then one whose rarer end is most frequent.
    """
    is_selected: NDArray[np.bool_] = np.bincount(key_ids)[key_ids] == 1
    if is_selected.all():
        return is_selected
    is_known = ~has_delimiter
    is_known[splits.select(is_selected).ids] = True
    rows = np.flatnonzero(~is_selected)
    ambiguous = splits.select(~is_selected)
    has_known_parts = np.logical_and.reduceat(is_known[ambiguous.ids], ambiguous.offsets[:-1])
    end_counts = np.minimum(counts[ambiguous.first_ids], counts[ambiguous.last_ids])
    rows = rows[np.lexsort((-end_counts, ~has_known_parts))]
    is_selected[rows[np.unique(key_ids[rows], return_index=True)[1]]] = True
    return is_selected
