"""The GloVe model (Pennington, Socher and Manning 2014), with Stanford's objective and updates."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastw2v.backends.jobs import GloVeJob
from fastw2v.counts.cooccurrence import Cooccurrence, count_pairs
from fastw2v.counts.counting import Weighting, Window
from fastw2v.counts.sharding import select_shard_vocabulary
from fastw2v.counts.summing import MemoryBudget
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.models.base import EmbeddingModel
from fastw2v.models.delegation import Component
from fastw2v.models.glove.binding import GloVeBinding
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.glove_config import COUNTING_SETTINGS, Combine, GloVeConfig
from fastw2v.parameters.glove_weights import GloVeWeights
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.documents import resolve_corpus
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.sources.reader import Files, Sentences
from fastw2v.text.vocabulary import (
    NO_RARE_WORDS,
    Counts,
    RareWords,
    Rows,
    SelectionRule,
    Vocabulary,
    map_ids_to_rows,
)
from fastw2v.training.callbacks import Callback
from fastw2v.training.checkpoint import DEFAULT_CHECKPOINT_SECONDS
from fastw2v.vectors.keyed_vectors import KeyedVectors

type CountsSource = Cooccurrence | Sentences | Any | None

_TOTAL_COUNTS_HINT = "pass the total, as in cooccurrence(old_text) + cooccurrence(new_text)"


class GloVe(EmbeddingModel[GloVeConfig, GloVeBinding]):
    """Fits word and context vectors so that their dot products predict log counts.

    Given counts or a corpus, it trains at once. The result is bitwise independent of `workers`.
    `loss_history` has each epoch's mean of weight * error ** 2 / 2.

    Args:
        counts: A `Cooccurrence`, a non-negative SciPy sparse matrix, a `Corpus`, an iterable
            of token lists, or a 2-D integer array of walks.
        corpus_file: Instead of `counts`: a file, a directory, a list of them, or "-".
        vector_size: The number of dimensions.
        epochs: The number of passes over the counts.
        x_max: A count x has weight min(1, (x / x_max) ** alpha).
        alpha: The exponent of that weight.
        learning_rate: AdaGrad's learning rate for the vectors.
        grad_clip: The bound on each component of a gradient.
        tolerance: Stops once three consecutive epochs each lower the loss by less than this
            fraction.
        combine: How `wv` combines a word's two vectors: "sum", "mean", "word", "context" or
            "concat". The default is "sum", or "word" for a matrix that is not square.
        seed: None draws one.
        workers: The maximum number of threads. The default is every usable core.
        callbacks: `Callback` objects, for the first run.
        window: As for `cooccurrence`, as are `min_count`, `symmetric`, `weighting`,
            `max_final_vocab` and `memory`. None means that function's default, or whatever
            precomputed counts were made with. A value that contradicts them is an error.
        checkpoint: As for `Word2Vec`, as are `checkpoint_every`, `resume`, `progress`, `comm`
            and `device`.
    """

    _KIND = "GloVe"
    _CONFIG_CLASS = GloVeConfig
    _HAS_CUDA_KERNEL = True
    _SCHEMA_ATTRIBUTES = EmbeddingModel._SCHEMA_ATTRIBUTES | {
        "_explicit_settings",
        "_total_counts",
        "_update_word_counts",
    }

    _explicit_settings: frozenset[str] = frozenset()
    # The counts that the vocabulary comes from, which an update adds to. They are not saved.
    _total_counts: Cooccurrence | None = None
    # The word counts of the latest update's text, by which `train` recognizes that text.
    _update_word_counts: Counts | None = None

    weights = Component[GloVeWeights]("_binding.weights", "The vectors, biases and accumulators.")

    def __init__(
        self,
        counts: CountsSource = None,
        corpus_file: Files | None = None,
        vector_size: int = 100,
        *,
        epochs: int = 25,
        x_max: float = 100,
        alpha: float = 0.75,
        learning_rate: float = 0.05,
        grad_clip: float = 100,
        tolerance: float | None = None,
        combine: Combine | None = None,
        seed: int | None = 1,
        workers: int | None = None,
        callbacks: Iterable[Callback] = (),
        window: int | None = None,
        min_count: int | None = None,
        symmetric: bool | None = None,
        weighting: Weighting | None = None,
        max_final_vocab: int | None = None,
        memory: int = DEFAULT_MEMORY,
        device: str = "cpu",
        checkpoint: Path | None = None,
        checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS,
        resume: bool = False,
        progress: bool | None = None,
        comm: Any = None,
    ) -> None:
        arguments = dict(locals())
        explicit = frozenset(name for name in COUNTING_SETTINGS if arguments[name] is not None)
        defaults = {name: getattr(GloVeConfig, name) for name in set(COUNTING_SETTINGS) - explicit}
        super().__init__(arguments | defaults)
        self._explicit_settings = explicit
        if counts is not None or corpus_file is not None:
            self.train(counts, corpus_file)

    def _create_binding(self) -> GloVeBinding:
        return GloVeBinding(self._config)

    @property
    def wv(self) -> KeyedVectors:
        """The word vectors as of the last epoch. Edits and `vectors_lockf` act on the model."""
        with self._state.lock.write_lock():
            return self._binding.wv

    @property
    def word_biases(self) -> Floats:
        """A copy of each word's bias, in the row order of `wv`. An added key has 0."""
        return self._binding.align_biases(self._binding.weights.words.copy_biases())

    @property
    def context_biases(self) -> Floats:
        """Like `word_biases`, for the contexts."""
        return self._binding.align_biases(self._binding.weights.contexts.copy_biases())

    def keyed_vectors(self, combine: Combine | None = None) -> KeyedVectors:
        """Returns new vectors, with each word's two vectors combined as `combine` says."""
        with self._state.lock.write_lock():
            if not self._state.active_session:
                self._binding.apply_edits()
            return self._binding.create_vectors(self._binding.weights.resolve_combine(combine))

    def build_vocab(
        self,
        counts: CountsSource = None,
        corpus_file: Files | None = None,
        update: bool = False,
        *,
        comm: Any = None,
    ) -> None:
        """Takes the words from counts or a corpus, and reinitializes every weight.

        Args:
            counts: As for the constructor.
            corpus_file: As for the constructor.
            update: Known words keep their rows and weights, and new words are appended. New text
                is counted and added to the model's earlier counts, unless it begins with the
                earlier text. Precomputed counts must be the total, `old + new`. A loaded model
                needs a total, since its counts are not saved.
            comm: Replaces the constructor's.
        """
        with self._reserve_on_all_ranks(comm):
            if update:
                self._require_vocabulary()
            total = (self._extend_vocabulary if update else self._initialize)(counts, corpus_file)
            self._corpus_cache.store(corpus_file if counts is None else counts, total)

    def train(
        self,
        counts: CountsSource = None,
        corpus_file: Files | None = None,
        *,
        epochs: int | None = None,
        callbacks: Iterable[Callback] = (),
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
        progress: bool | None = None,
        comm: Any = None,
    ) -> None:
        """Trains on counts or a corpus, by default what `build_vocab` has just read.

        A later call continues from the current weights. The arguments are as for the constructor
        and for `Word2Vec.train`.
        """
        with self._open_run(
            callbacks, checkpoint, checkpoint_every, resume, comm, progress
        ) as launcher:
            settings = {"epochs": self._resolve_epochs(epochs)}
            read = self._recount if len(self._binding.vocabulary) else self._initialize
            source = corpus_file if counts is None else counts
            matrix = self._corpus_cache.get_or_read(source, lambda: read(counts, corpus_file))
            matrix.require_complete(self._cluster.size)
            if not self._cluster.compute_sum(matrix.nnz):
                raise ValueError("the counts are empty: no two words occur together")
            run = launcher.select_run(settings, lambda: {"counts": matrix.compute_fingerprint()})
            earlier_epochs = launcher.count_earlier_epochs(run)
            job = GloVeJob(self._config, self._binding.weights, matrix.tiles, earlier_epochs, run)
            session = self._cluster.create_glove_session(self._create_backend(), job, matrix)
            launcher.train(session, run)

    def _export_arrays(self) -> archive.Contents:
        arrays = dict(super()._export_arrays())
        arrays["explicit_settings"] = archive.encode_json(sorted(self._explicit_settings))
        if self._update_word_counts is not None:
            arrays["update_word_counts"] = self._update_word_counts
        return arrays

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        super()._import_arrays(arrays, version)
        if "explicit_settings" in arrays:
            self._explicit_settings = frozenset(archive.decode_json(arrays["explicit_settings"]))
        if "update_word_counts" in arrays:
            self._update_word_counts = np.array(arrays["update_word_counts"])

    def _initialize(self, source: CountsSource, corpus_file: Files | None) -> Cooccurrence:
        self._total_counts = None  # Frees them before counting.
        counts = self._get_precomputed(source, corpus_file)
        rare_words = NO_RARE_WORDS
        if counts is None:
            corpus = self._read_corpus(source, corpus_file, PLAIN_TEXT)
            rule = SelectionRule(self._config.min_count, self._config.max_final_vocab)
            selected, rows = select_shard_vocabulary(
                corpus, rule, self._cluster.communicator, keep_rare_words=True
            )
            counts = self._count_pairs(corpus, selected, rows)
            rare_words = selected.rare_words
        with self._state.lock.write_lock():
            self._binding.initialize(
                _get_vocabulary(counts, rare_words), counts.shape, counts.text_settings
            )
            self._state.reset()
        if counts.window:  # Later text is counted as these counts were.
            self._config.window, self._config.symmetric, self._config.weighting = counts.window
        self._total_counts = counts
        self._update_word_counts = None
        return counts

    def _extend_vocabulary(self, source: CountsSource, corpus_file: Files | None) -> Cooccurrence:
        old = self._binding.vocabulary
        rare_words = old.rare_words
        counts = self._get_precomputed(source, corpus_file)
        if counts is None:
            settings = self._binding.text_settings
            corpus = self._read_corpus(source, corpus_file, settings)
            is_total = self._cluster.size == 1 and _begins_with_counts(corpus, old)
            earlier_counts = None if is_total else self._get_total_counts()
            min_count = max(self._config.min_count, settings.unknown_below)
            rule = SelectionRule(min_count, self._config.max_final_vocab)
            base = Vocabulary(old.keys, np.zeros(len(old), np.int64)) if is_total else old
            extended, rows = base.extend(corpus, rule)
            counts = self._count_pairs(corpus, extended, rows)
            counts = counts if earlier_counts is None else earlier_counts + counts
            rare_words = extended.rare_words
        else:
            self._require_total(counts)
        with self._state.lock.write_lock():
            self._binding.extend(_get_vocabulary(counts, rare_words), counts.shape)
            self._state.run = None
        self._total_counts = counts
        self._update_word_counts = None
        if old.counts is not None and counts.word_counts is not None:
            added = counts.word_counts - np.pad(old.counts, (0, counts.shape[0] - len(old)))
            self._update_word_counts = added
        return counts

    def _get_total_counts(self) -> Cooccurrence:
        if self._total_counts is None or self._cluster.size > 1:
            raise ValueError(
                "GloVe would forget the earlier text, whose counts a loaded or distributed "
                f"model does not have; {_TOTAL_COUNTS_HINT}"
            )
        return self._total_counts

    def _require_total(self, counts: Cooccurrence) -> None:
        old = self._binding.vocabulary
        column_count = self._binding.weights.shape[1]
        if counts.index_to_key[: len(old)] != old.keys:
            raise ValueError(
                f"these counts do not begin with the model's words; {_TOTAL_COUNTS_HINT}"
            )
        if counts.shape[1] < column_count:
            raise ValueError(
                f"these counts have {counts.shape[1]} columns; expected {column_count}"
            )
        if old.counts is None or counts.word_counts is None:
            return
        if (counts.word_counts[: len(old)] < old.counts).any():
            raise ValueError(f"these counts lack the earlier text; {_TOTAL_COUNTS_HINT}")

    def _recount(self, source: CountsSource, corpus_file: Files | None) -> Cooccurrence:
        """Returns a source's counts for the model's words, or for an update's text, the total."""
        vocabulary = self._binding.vocabulary
        counts = self._get_precomputed(source, corpus_file)
        if counts is None:
            corpus = self._read_corpus(source, corpus_file, self._binding.text_settings)
            rows = map_ids_to_rows(corpus, vocabulary.key_to_index)
            counts = self._count_pairs(corpus, vocabulary, rows)
        if (counts.shape, counts.index_to_key) != (self._binding.weights.shape, vocabulary.keys):
            raise ValueError(
                "these counts are for other words; count with vocabulary=model.vocabulary.keys, "
                "or call build_vocab with update=True"
            )
        added = self._update_word_counts
        word_counts = counts.word_counts
        if added is not None and word_counts is not None and np.array_equal(word_counts, added):
            return self._get_total_counts()
        return counts

    def _read_corpus(
        self, source: Any, corpus_file: Files | None, settings: TextSettings
    ) -> Corpus:
        if isinstance(source, np.ndarray) and (
            source.dtype.kind == "f" or (source.ndim == 2 and np.array_equal(source, source.T))
        ):
            raise TypeError(
                "an array is read as walks; for counts, pass scipy.sparse.csr_array(counts)"
            )
        budget = MemoryBudget.create(self._config.memory, self._config.workers)
        return resolve_corpus(
            source, corpus_file, budget.workers, settings, budget.corpus, self._cluster.communicator
        )

    def _count_pairs(self, corpus: Corpus, vocabulary: Vocabulary, rows: Rows) -> Cooccurrence:
        config = self._config
        window = Window.create(config.window, config.symmetric, config.weighting)
        budget = MemoryBudget.create(config.memory, config.workers)
        communicator = self._cluster.communicator
        return count_pairs(corpus, vocabulary.keys, rows, window, budget, communicator)

    def _get_precomputed(self, source: Any, corpus_file: Files | None) -> Cooccurrence | None:
        """Returns None for text. Raises if a counting setting contradicts the counts."""
        config = self._config
        if corpus_file is None and hasattr(source, "tocoo"):
            source = Cooccurrence.from_scipy(source, memory=config.memory, workers=config.workers)
        if corpus_file is not None or not isinstance(source, Cooccurrence):
            return None
        window = Window.create(config.window, config.symmetric, config.weighting)
        actual: Window | tuple[None, None, None] = source.window or (None, None, None)
        rarest_count = 0 if source.word_counts is None else source.word_counts.min()
        is_consistent = {
            "window": actual[0] in (config.window, window.size),
            "symmetric": actual[1] == config.symmetric,
            "weighting": actual[2] == config.weighting,
            "min_count": config.min_count <= max(1, rarest_count),
            "max_final_vocab": source.shape[0] <= (config.max_final_vocab or source.shape[0]),
        }
        for name in COUNTING_SETTINGS:
            value = getattr(config, name)
            is_requested = name in self._explicit_settings or value != getattr(GloVeConfig, name)
            if is_requested and not is_consistent[name]:
                raise ValueError(
                    f"{name}={value!r} cannot change precomputed counts, which were made "
                    f"otherwise; pass {name} to cooccurrence, or omit it"
                )
        return source


def _begins_with_counts(corpus: Corpus, vocabulary: Vocabulary) -> bool:
    """Returns whether a prefix of the corpus has exactly the vocabulary's word counts."""
    if vocabulary.counts is None:
        return False
    rows = map_ids_to_rows(corpus, vocabulary.key_to_index)
    remaining = vocabulary.counts.copy()
    for block in corpus.iterate_blocks():
        block_rows = rows.take(block.ids)
        np.subtract.at(remaining, block_rows[block_rows >= 0][: remaining.sum()], 1)
        if remaining.min() < 0 or not remaining.any():
            break
    return not remaining.any()


def _get_vocabulary(counts: Cooccurrence, rare_words: RareWords) -> Vocabulary:
    return Vocabulary(list(counts.index_to_key), counts.word_counts, rare_words)
