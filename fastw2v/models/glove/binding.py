"""Derives GloVe's `wv` from its two vectors for each word, and applies edits of it back."""

import copy

import numpy as np

from fastw2v._runtime.keys import normalize_keys
from fastw2v._runtime.validation import NoVocabularyError
from fastw2v.io import archive
from fastw2v.models.binding import (
    export_rare_words,
    import_rare_words,
    realign_attributes,
    validate_locks,
)
from fastw2v.parameters.arrays import Floats, Indices, select_rows
from fastw2v.parameters.glove_config import Combine, GloVeConfig
from fastw2v.parameters.glove_weights import GloVeWeights
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.vocabulary import Vocabulary
from fastw2v.vectors.keyed_vectors import KeyedVectors

_WV_PREFIX = "wv/"


class GloVeBinding:
    """The weights keep the counts' row order. `wv` may be reordered, trimmed or extended.

    `wv` is created on first use, and replaced by an updated copy after more training. A key that
    the user has added keeps its vector.
    """

    def __init__(self, config: GloVeConfig) -> None:
        self._config = config
        self.vocabulary = Vocabulary()
        self._weights: GloVeWeights | None = None
        self._text_settings = PLAIN_TEXT
        self._wv: KeyedVectors | None = None

    @property
    def weights(self) -> GloVeWeights:
        if self._weights is None:
            raise NoVocabularyError("the model has no words yet; call train first")
        return self._weights

    @property
    def text_settings(self) -> TextSettings:
        return self._text_settings if self._wv is None else self._wv.text_settings

    def initialize(
        self, vocabulary: Vocabulary, shape: tuple[int, int], settings: TextSettings
    ) -> None:
        """Replaces the words, and reinitializes every weight."""
        config = self._config
        weights = GloVeWeights(shape, config.vector_size, config.seed, config.workers)
        weights.resolve_combine(self._config.combine)
        self._weights = weights
        self.vocabulary = vocabulary
        self._text_settings = settings
        self._wv = None

    def extend(self, vocabulary: Vocabulary, shape: tuple[int, int]) -> None:
        """Takes a vocabulary that begins with the current words, which keep their weights."""
        self.apply_edits()
        wv = None if self._wv is None else self.wv
        old_count = len(self._get_row_vocabulary(self._get_combine()))
        if shape != self.weights.shape:
            self._weights = self.weights.extend(shape, self._config.seed, self._config.workers)
        self.vocabulary = vocabulary
        if wv is not None:
            extended = self.create_vectors(self._wv_combine)
            wv.add_vectors(extended.index_to_key[old_count:], extended.vectors[old_count:])
            self._wv_version = self.weights.version
            rows = self._match_wv_rows(wv)
            if "count" in extended.expandos:
                wv.allocate_vecattrs(["count"], [np.int64])
                wv.expandos["count"][rows >= 0] = extended.expandos["count"][rows[rows >= 0]]
                self._wv_vocabulary.counts = wv.expandos["count"].copy()

    def _get_combine(self) -> Combine:
        return self.weights.resolve_combine(self._config.combine)

    def _get_row_vocabulary(self, combine: Combine) -> Vocabulary:
        """The columns of a matrix that is not square have only their indices as keys."""
        row_count = self.weights.shape[combine == "context"]
        if row_count == len(self.vocabulary):
            return self.vocabulary
        return Vocabulary(list(range(row_count)))

    def create_vectors(self, combine: Combine) -> KeyedVectors:
        vocabulary = self._get_row_vocabulary(combine)
        expandos = {} if vocabulary.counts is None else {"count": vocabulary.counts.copy()}
        wv = KeyedVectors.from_arrays(
            vocabulary.keys, self.weights.combine_vectors(combine), expandos
        )
        wv.text_settings = self.text_settings
        return wv

    @property
    def wv(self) -> KeyedVectors:
        combine = self._get_combine()
        if self._wv is None:
            self._adopt_vectors(self.create_vectors(combine), combine)
        elif (self._wv_version, self._wv_combine) != (self.weights.version, combine):
            self._adopt_vectors(self._refresh_vectors(self._wv, combine), combine)
        assert self._wv is not None
        return self._wv

    def _adopt_vectors(self, wv: KeyedVectors, combine: Combine) -> None:
        self._wv = wv
        self._wv_combine = combine
        self._wv_version = self.weights.version
        self._record_wv_keys(wv)

    def _record_wv_keys(self, wv: KeyedVectors) -> None:
        counts = wv.expandos.get("count")
        self._wv_vocabulary = Vocabulary(
            list(wv.index_to_key), None if counts is None else np.array(counts)
        )

    def _refresh_vectors(self, old: KeyedVectors, combine: Combine) -> KeyedVectors:
        self.apply_edits()
        if len(self._get_row_vocabulary(combine)) != len(
            self._get_row_vocabulary(self._wv_combine)
        ):
            return self.create_vectors(combine)
        rows = self._match_wv_rows(old)
        vectors = self.weights.combine_vectors(combine)
        if not np.array_equal(rows, np.arange(len(vectors))):
            vectors = vectors[rows]
        if rows.min(initial=0) < 0:
            if vectors.shape != old.vectors.shape:
                raise ValueError(f"combine={combine!r} changes the size of the vectors added to wv")
            vectors[rows < 0] = old.vectors[rows < 0]
        wv = copy.copy(old)
        wv.set_arrays(list(old.index_to_key), vectors, copy.deepcopy(old.expandos))
        return wv

    def _match_wv_rows(self, wv: KeyedVectors) -> Indices:
        """Returns the weights' row of each key of `wv`, or -1."""
        wv.check_consistency()
        if wv.index_to_key != self._wv_vocabulary.keys:
            realign_attributes(
                wv, self._wv_vocabulary, self._wv_vocabulary.match_rows(wv.index_to_key)
            )
            self._record_wv_keys(wv)
        return self._get_row_vocabulary(self._wv_combine).match_rows(wv.index_to_key)

    def align_biases(self, biases: Floats) -> Floats:
        """Returns one side's biases in the row order of `wv`, if its keys belong to that side."""
        if self._wv is None or len(biases) != len(self._get_row_vocabulary(self._wv_combine)):
            return biases
        return select_rows(biases, self._match_wv_rows(self._wv), 0)

    def apply_edits(self) -> None:
        if self._wv is None or self._wv_version != self.weights.version:
            return
        rows = self._match_wv_rows(self._wv)
        combined = self.weights.combine_vectors(self._wv_combine)
        vectors = self._wv.vectors
        if vectors.shape[1] != combined.shape[1]:
            raise ValueError(
                f"wv.vectors has {vectors.shape[1]} columns; expected {combined.shape[1]}"
            )
        if not np.array_equal(rows, np.arange(len(combined))):
            combined = combined[rows]
        edited = np.flatnonzero((rows >= 0) & (vectors != combined).any(axis=1))
        self.weights.set_combined_vectors(
            rows[edited], vectors[edited].astype(np.float32), self._wv_combine
        )

    def prepare_weights(self) -> Floats | None:
        if self._config.vector_size != self.weights.vector_size:
            raise ValueError(
                f"vector_size cannot change after training has begun: it was "
                f"{self.weights.vector_size}, and is now {self._config.vector_size}"
            )
        self.apply_edits()
        combine = self._get_combine()
        locks = None
        if self._wv is not None:
            rows = self._match_wv_rows(self._wv)
            if (wv_locks := validate_locks(self._wv.vectors_lockf, len(rows))) is not None:
                locks = np.ones(len(self._get_row_vocabulary(self._wv_combine)), np.float32)
                locks[rows[rows >= 0]] = wv_locks[rows >= 0]
        self.weights.set_locks(locks, combine)
        return locks

    def export_arrays(self) -> archive.Contents:
        if self._weights is None:
            return {}
        arrays = {
            "keys": archive.encode_json(self.vocabulary.keys),
            **export_rare_words(self.vocabulary),
            **self.text_settings.to_arrays(),
            **self._weights.export_arrays(),
        }
        if self.vocabulary.counts is not None:
            arrays["word_counts"] = self.vocabulary.counts
        if self._wv is not None:
            arrays |= {_WV_PREFIX + name: array for name, array in self.wv.export_arrays().items()}
            arrays["wv_combine"] = archive.encode_json(self._wv_combine)
        return arrays

    def import_arrays(self, arrays: archive.Arrays) -> None:
        if "keys" not in arrays:
            return
        keys = normalize_keys(list(archive.decode_json(arrays["keys"])))
        counts = np.array(arrays["word_counts"]) if "word_counts" in arrays else None
        weights = GloVeWeights.from_arrays(arrays)
        if weights.shape[0] != len(keys) or (counts is not None and counts.shape != (len(keys),)):
            raise ValueError(f"the parameters or word_counts do not have {len(keys):,} rows")
        self._weights = weights
        self.vocabulary = Vocabulary(keys, counts, import_rare_words(arrays))
        self._text_settings = TextSettings.from_arrays(arrays)
        self._wv = None
        wv_arrays = {
            name.removeprefix(_WV_PREFIX): np.array(array)
            for name, array in arrays.items()
            if name.startswith(_WV_PREFIX)
        }
        if wv_arrays:
            wv = KeyedVectors(0)
            wv.import_arrays(wv_arrays)
            # A resumed run may have another `combine` than the one that produced these vectors.
            stored_combine = archive.decode_json(arrays["wv_combine"])
            self._adopt_vectors(wv, weights.resolve_combine(stored_combine))
        elif "locks" in arrays and (arrays["locks"] != 1).any():  # Format version 1.
            self.wv.vectors_lockf = np.array(arrays["locks"])
