"""Keeps word2vec's weights and sampling tables aligned with `wv`, and maps corpora to them."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree
from fastw2v._native.word2vec import InputRows
from fastw2v._runtime.keys import Key
from fastw2v.distributed.cluster import Cluster
from fastw2v.io import archive
from fastw2v.models.binding import (
    export_rare_words,
    import_rare_words,
    read_vocabulary,
    validate_locks,
)
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.sampling import SamplingTables
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import (
    OUTPUT_NAMES,
    InputMap,
    Word2VecWeights,
    create_inputs,
)
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import resolve_corpus
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.reader import Files
from fastw2v.text.vocabulary import NO_RARE_WORDS, RareWords, Rows, Vocabulary, map_ids_to_rows
from fastw2v.training.state import Fingerprints
from fastw2v.vectors.keyed_vectors import KeyedVectors


class _Selection(NamedTuple):
    """The corpus that `keys` were selected from, and each of its token ids' rows."""

    corpus: weakref.ref[Corpus]
    rows: Rows
    keys: list[Key]


class Word2VecBinding:
    """`wv.vectors` is the input matrix itself. The outputs are in `vocabulary`'s row order."""

    def __init__(self, config: Word2VecConfig, wv: KeyedVectors) -> None:
        self._config = config
        self.wv = wv
        self.vocabulary = Vocabulary()
        self.weights = Word2VecWeights(np.zeros((0, wv.vector_size), np.float32))
        self._tables: SamplingTables | None = None
        self._aligned_keys = wv.index_to_key
        self._selection: _Selection | None = None

    def initialize(self, vocabulary: Vocabulary) -> None:
        """Replaces the words, and reinitializes every weight."""
        no_inputs = np.zeros((0, self._config.vector_size))
        vectors = create_inputs(self._config, len(vocabulary), no_inputs)
        self.weights = Word2VecWeights(vectors)
        if np.size(self.wv.vectors_lockf) != 1:
            self.wv.vectors_lockf = np.ones(1, np.float32)
        self._set_keys(vocabulary, vectors, {})
        self.vocabulary = vocabulary
        self.prepare_weights()
        self.get_tables()

    def extend(self, vocabulary: Vocabulary) -> None:
        """Takes a vocabulary that begins with the current words, which keep their weights."""
        if len(vocabulary) > len(self.vocabulary):
            vectors = create_inputs(self._config, len(vocabulary), self.wv.vectors)
            self.weights.inputs = vectors
        else:
            self.prepare_weights()
            vectors = self.wv.vectors
        self._set_keys(vocabulary, vectors, self.wv.expandos)
        self.apply_edits()
        self.vocabulary.rare_words = vocabulary.rare_words
        self.prepare_weights()
        self.get_tables()

    def _set_keys(
        self, vocabulary: Vocabulary, vectors: Floats, expandos: dict[str, NDArray[Any]]
    ) -> None:
        expandos = expandos | {"count": np.array(vocabulary.counts)}
        self.wv.set_arrays(list(vocabulary.keys), vectors, expandos)
        self._aligned_keys = self.wv.index_to_key

    def apply_edits(self) -> None:
        vocabulary, source_rows = read_vocabulary(self.wv, self.vocabulary)
        if source_rows is not None and vocabulary.counts is not None:
            self._validate_outputs()
            self.weights.realign_outputs(source_rows, vocabulary.counts)
        elif source_rows is not None:
            self.weights = Word2VecWeights(self.wv.vectors)
        self.vocabulary = vocabulary
        self._aligned_keys = self.wv.index_to_key

    def has_key_edits(self) -> bool:
        """Returns whether the list of keys was replaced or resized since `apply_edits`, in O(1)."""
        keys = self.wv.index_to_key
        return keys is not self._aligned_keys or len(keys) != len(self.vocabulary)

    def _are_rows_aligned(self, rows: NDArray[np.int32]) -> bool:
        """Returns whether these rows' keys and counts are unedited, in O(len(rows))."""
        wv_keys = self.wv.index_to_key
        keys = self.vocabulary.keys
        counts = self.wv.expandos.get("count", rows[:0])
        return bool(
            self.vocabulary.counts is not None
            and len(wv_keys) == len(counts) == len(keys) > rows.max(initial=-1)
            and all(wv_keys[row] == keys[row] for row in rows.tolist())
            and np.array_equal(counts[rows], self.vocabulary.counts[rows])
        )

    def prepare_weights(self) -> Floats | None:
        if self.has_key_edits():
            self.apply_edits()
        shape = len(self.vocabulary), self._config.vector_size
        if np.shape(self.wv.vectors) != shape:
            raise ValueError(f"wv.vectors has shape {np.shape(self.wv.vectors)}; expected {shape}")
        self._validate_outputs()
        locks = self._link_inputs(validate_locks(self.wv.vectors_lockf, shape[0]))
        assert self.vocabulary.counts is not None
        self.weights.create_outputs(self._config, self.vocabulary.counts)
        self.weights.locks = locks
        return locks

    def _link_inputs(self, locks: Floats | None) -> Floats | None:
        """Makes `weights.inputs` hold `wv`'s values. Returns its rows' lock factors."""
        if self.wv.vectors is not self.weights.inputs or not self.weights.inputs.flags.writeable:
            # The array may be mapped, or be the user's backup.
            self.weights.inputs = create_inputs(self._config, len(self.wv), self.wv.vectors)
            self.wv.vectors = self.weights.inputs
        return locks

    def _validate_outputs(self) -> None:
        self.weights.validate_outputs((len(self.vocabulary), self._config.layer_size))

    def read_corpus(
        self, source: Any, corpus_file: Files | None, settings: TextSettings, cluster: Cluster
    ) -> Corpus:
        workers = self._config.workers
        return resolve_corpus(
            source, corpus_file, workers, settings, communicator=cluster.communicator
        )

    def validate_tags(self, corpus: Corpus) -> None:
        """Raises ValueError if the model cannot train the tags that were read with `corpus`."""

    def validate_document_length(self, max_length: int) -> None:
        if max_length < 2:
            raise ValueError(
                "no sentence has two tokens, so there is nothing to learn; "
                "a sentence is a list of words, or a line with spaces between them"
            )

    def add_corpus(self, corpus: Corpus, rows: Rows) -> None:
        """Records the corpus that the vocabulary was just built or extended from."""
        self._selection = _Selection(weakref.ref(corpus), rows, self.vocabulary.keys)

    def map_training_corpus(self, corpus: Corpus) -> Rows:
        """Like `map_corpus`, but reuses the rows from `add_corpus` if they are current."""
        selection = self._selection
        self._selection = None
        if selection and selection.corpus() is corpus:
            self.apply_edits()
            if selection.keys is self.vocabulary.keys:
                return selection.rows
        return self.map_corpus(corpus)

    def map_tags(self, corpus: Corpus) -> InputRows | None:
        """Returns `InputMap.tag_rows` for a corpus from `read_corpus`."""
        return None

    def create_input_map(self, rows: Rows) -> InputMap:
        return InputMap(rows)

    def compute_fingerprints(self, corpus: Corpus, rows: Rows) -> Fingerprints:
        return {"corpus": corpus.compute_fingerprint(rows)}

    def lock_keys(self) -> contextlib.AbstractContextManager[None]:
        """Fixes the keys that an input map refers to."""
        return self.wv.lock_keys()

    def map_corpus(self, corpus: Corpus) -> Rows:
        """Returns each token id's row, after applying the user's edits of `wv`."""
        if 16 * corpus.total_words < len(self.wv):  # A small call checks only its own rows.
            rows = map_ids_to_rows(corpus, self.wv.key_to_index)
            if self._are_rows_aligned(rows[rows >= 0]):
                return rows
        self.apply_edits()
        return map_ids_to_rows(corpus, self.wv.key_to_index)

    def get_tables(self) -> SamplingTables:
        counts = self.vocabulary.counts
        assert counts is not None
        if self._tables is None or not self._tables.is_current(self._config, counts):
            self._tables = SamplingTables(self._config, counts, self.weights.tree_links)
        return self._tables

    def _select_tree(self, build_tree: Callable[[NDArray[np.int64]], NDArray[np.uint32]]) -> None:
        """Replaces the untrained tree, if any, with the links that `build_tree` returns."""
        counts = self.vocabulary.counts
        if self._config.hs and counts is not None and len(counts) > 1:
            self.weights.tree_links = build_tree(counts)
            self._tables = None

    def export_arrays(self) -> archive.Contents:
        self._validate_outputs()
        arrays = {**self.weights.outputs, **export_rare_words(self.vocabulary)}
        if self.weights.tree_links is not None:
            arrays["tree_links"] = self.weights.tree_links
        return {**arrays, **self.wv.export_arrays()}

    def import_arrays(self, arrays: archive.Arrays) -> None:
        self.wv.import_arrays(arrays)
        outputs = {name: arrays[name] for name in OUTPUT_NAMES if name in arrays}
        self.adopt_weights(outputs, arrays.get("tree_links"), import_rare_words(arrays))

    def adopt_weights(
        self,
        outputs: dict[str, NDArray[Any]],
        tree_links: NDArray[np.uint32] | None,
        rare_words: RareWords = NO_RARE_WORDS,
    ) -> None:
        """Takes `wv` as it is, with output weights in the order of its keys."""
        self.wv.expandos = {name: np.array(column) for name, column in self.wv.expandos.items()}
        counts = np.zeros(len(self.wv), np.int64)
        counts[:] = self.wv.expandos.get("count", 0)
        self.vocabulary = Vocabulary(list(self.wv.index_to_key), counts, rare_words)
        self._aligned_keys = self.wv.index_to_key
        self.weights = Word2VecWeights(np.zeros((0, self.wv.vector_size), np.float32))
        self.weights.outputs = outputs
        self._validate_outputs()
        if tree_links is not None:
            self.weights.tree_links = HuffmanTree(counts.clip(1), tree_links).links
