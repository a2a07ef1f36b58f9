"""Keeps a model's vocabulary and weights aligned with its `wv`, which users may edit."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastw2v.io import archive
from fastw2v.parameters.arrays import Floats, Indices, select_rows
from fastw2v.text.vocabulary import NO_RARE_WORDS, RareWords, Vocabulary
from fastw2v.vectors.keyed_vectors import KeyedVectors


class VectorBinding(Protocol):
    """One model's `wv`, vocabulary and weights. Callers hold the model's write lock."""

    vocabulary: Vocabulary

    @property
    def wv(self) -> KeyedVectors: ...

    def apply_edits(self) -> None:
        """Updates the vocabulary and the weights from what the user has changed in `wv`."""

    def prepare_weights(self) -> Floats | None:
        """Makes the weights trainable, before an epoch. Returns the lock factors in effect."""

    def export_arrays(self) -> archive.Contents: ...

    def import_arrays(self, arrays: archive.Arrays) -> None: ...


def validate_locks(
    vectors_lockf: ArrayLike, row_count: int, name: str = "vectors_lockf"
) -> Floats | None:
    """Returns a new array of each row's gradient factor, or None if all are 1."""
    locks = np.asarray(vectors_lockf, np.float32)
    if locks.size != 1 and locks.shape != (row_count,):
        raise ValueError(f"{name} must have 1 or {row_count:,} values, got {locks.shape}")
    low, high = (float(locks.flat[0]),) * 2 if locks.size == 1 else (locks.min(), locks.max())
    if not 0 <= low <= high < np.inf:
        raise ValueError(f"{name} must be finite and not negative, got {low} to {high}")
    return None if low == high == 1 else np.array(np.broadcast_to(locks.ravel(), row_count))


def realign_attributes(wv: KeyedVectors, old: Vocabulary, source_rows: Indices) -> None:
    """Moves the per-key arrays that an edit of the keys has left in the old row order.

    `wv`'s own methods move them. A script that assigns `index_to_key` and `vectors` does not.
    """
    counts = wv.expandos.get("count")
    is_old_order = (
        old.counts is not None and counts is not None and np.array_equal(counts, old.counts)
    )
    for name, column in list(wv.expandos.items()):
        if len(column) == len(old) and (is_old_order or len(old) != len(wv)):
            wv.expandos[name] = select_rows(column, source_rows, 0)
    if np.shape(wv.vectors_lockf) == (len(old),) != (1,) and (is_old_order or len(old) != len(wv)):
        wv.vectors_lockf = select_rows(np.asarray(wv.vectors_lockf, np.float32), source_rows, 1)


def read_vocabulary(wv: KeyedVectors, old: Vocabulary) -> tuple[Vocabulary, Indices | None]:
    """Returns the vocabulary that `wv` has now, and if its keys changed, each key's old row."""
    wv.check_consistency()
    keys = old.keys
    source_rows = None
    if wv.index_to_key != keys:
        keys = list(wv.index_to_key)
        source_rows = old.match_rows(keys)
        if len(old):
            realign_attributes(wv, old, source_rows)
    if not keys:
        return Vocabulary(), source_rows
    wv.allocate_vecattrs(["count"], [np.int64])
    counts = wv.expandos["count"].astype(np.int64)
    if source_rows is None and old.counts is not None and np.array_equal(counts, old.counts):
        return old, None
    return Vocabulary(keys, counts, old.rare_words), source_rows


def export_rare_words(vocabulary: Vocabulary) -> archive.Arrays:
    encoded_keys, counts = vocabulary.rare_words
    return {"rare_keys": encoded_keys, "rare_counts": counts} if len(counts) else {}


def import_rare_words(arrays: archive.Arrays) -> RareWords:
    if "rare_keys" not in arrays:
        return NO_RARE_WORDS
    return RareWords(np.array(arrays["rare_keys"]), np.array(arrays["rare_counts"]))
