"""The word2vec model (Mikolov et al. 2013), with gensim's interface."""

import dataclasses
import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from fastw2v._runtime.gensim_names import MODEL_REPLACEMENTS, explain_gensim_3_names
from fastw2v._runtime.keys import Key
from fastw2v._runtime.lifecycle import LifecycleEvents
from fastw2v._runtime.validation import (
    NoVocabularyError,
    reject_string,
    validate_integer,
)
from fastw2v.io.files import Path
from fastw2v.models.base import EmbeddingModel
from fastw2v.models.delegation import Component, Delegate, OutputMatrix
from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.models.word2vec.run import Word2VecRun
from fastw2v.models.word2vec.scoring import (
    compute_log_likelihoods,
    predict_center_words,
    reject_concatenation,
)
from fastw2v.models.word2vec.vocabulary_builder import VocabularyBuilder, add_null_word
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import Word2VecWeights, estimate_matrix_bytes
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import read_documents, validate_shards
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.sources.reader import Files, Sentences
from fastw2v.text.vocabulary import (
    EMPTY_CORPUS_MESSAGE,
    CountedTokens,
    FrequencyTable,
    Rows,
    TrimRule,
    Vocabulary,
)
from fastw2v.training.callbacks import Callback
from fastw2v.training.checkpoint import DEFAULT_CHECKPOINT_SECONDS
from fastw2v.vectors.keyed_vectors import KeyedVectors


@dataclasses.dataclass
class Word2VecStatistics:
    """gensim's attributes that describe the corpus and the training so far."""

    corpus_count: int = 0
    corpus_total_words: int = 0
    effective_min_count: int = 0
    raw_vocab: dict[Key, int] = dataclasses.field(default_factory=dict)
    train_count: int = 0
    total_train_time: float = 0.0
    min_alpha_yet_reached: float = 0.0


@explain_gensim_3_names(**MODEL_REPLACEMENTS)
class Word2Vec(EmbeddingModel[Word2VecConfig, Word2VecBinding]):
    """Learns word vectors by skip-gram or CBOW. Given a corpus, it trains at once.

    Args:
        sentences: A `Corpus`, any iterable of token lists, or a 2-D integer array.
        corpus_file: Instead of `sentences`: a file, a directory, a list of them, or "-".
        vector_size: The number of dimensions.
        alpha: The initial learning rate, which decays linearly over all epochs.
        min_alpha: The final learning rate, and a lower bound on it.
        window: The maximum distance between a context word and its center word.
        min_count: Less frequent words are dropped.
        max_vocab_size: Like `max_final_vocab`. Counting is exact whatever its value.
        sample: Words more frequent than this are subsampled. 0 keeps all.
        seed: With one worker, makes the result bitwise reproducible. None draws a seed.
        workers: The maximum number of threads. The default is every usable core.
        sg: 1 for skip-gram, 0 for CBOW.
        hs: 1 adds the hierarchical softmax loss.
        negative: The number of negatives for each prediction. 0 disables negative sampling.
        ns_exponent: Negatives are drawn in proportion to count to this power.
        cbow_mean: 1 averages the context's vectors, and 0 sums them.
        epochs: The number of passes over the corpus.
        null_word: 1 adds the word "\\0", which some programs use for padding.
        trim_rule: A function of a word, its count and `min_count`, which returns 1 to discard the
            word, 2 to keep it, or anything else to apply `min_count`. It is not saved.
        sorted_vocab: 1 orders words by descending count, and 0 by first appearance.
        callbacks: `Callback` objects, for the first run.
        comment: Any value to keep with the model.
        max_final_vocab: Raises `min_count` until at most this many words remain.
        shrink_windows: Draws each center word's window radius from 1..`window`.
        shared_negatives: Lets nearby predictions use the same negatives, which is much faster.
        softmax: Trains the exact softmax instead of the other losses, in minibatches on NumPy's
            BLAS. It is slow, and supports at most 50,000 words.
        device: "cpu", or "cuda" for an NVIDIA GPU, where results are not bitwise reproducible.
        checkpoint: A file that the first run saves itself to: after each epoch, periodically
            within one, and when it is interrupted.
        checkpoint_every: The seconds between checkpoints within an epoch.
        resume: Continues from the checkpoint, if it exists.
        progress: By default, a run that lasts 1.5 seconds shows a bar on a terminal or in a
            notebook. True always shows progress, and False never does. It is not saved.
        comm: An mpi4py communicator, whose ranks train together. Each names the same files, or
            passes its own shard of the sentences. All end with the same model.
        hashfxn: Accepted from gensim code, and unused.
        batch_words: Accepted from gensim code, and unused.
        compute_loss: Accepted from gensim code. The loss is always computed.

    Attributes:
        syn1neg: With negative sampling or the exact softmax, each word's output vector, as a
            (len(wv), vector_size) array with padded rows.
        syn1: With hierarchical softmax, each inner node's vector, in the same layout.
    """

    _KIND = "Word2Vec"
    _CONFIG_CLASS = Word2VecConfig
    _HAS_CUDA_KERNEL = True
    _STATISTICS_CLASS = Word2VecStatistics
    _VECTORS: ClassVar[type[KeyedVectors]] = KeyedVectors
    _SCHEMA_ATTRIBUTES = EmbeddingModel._SCHEMA_ATTRIBUTES | {"_trim_rule"}

    _trim_rule: TrimRule | None = None

    wv = Delegate[KeyedVectors]("_binding.wv", "The word vectors, which are trained in place.")
    weights = Component[Word2VecWeights]("_binding.weights", "The input and output matrices.")
    layer1_size = Component[int]("_config.layer_size", "The number of dimensions of an output.")
    syn1neg = OutputMatrix()
    syn1 = OutputMatrix()
    lifecycle_events = LifecycleEvents.lifecycle_events
    add_lifecycle_event = LifecycleEvents.add_lifecycle_event

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: Files | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: object = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Iterable[Callback] = (),
        comment: object = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        shared_negatives: bool = True,
        *,
        softmax: bool = False,
        device: str = "cpu",
        checkpoint: Path | None = None,
        checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS,
        resume: bool = False,
        progress: bool | None = None,
        comm: Any = None,
    ) -> None:
        self._initialize(locals())

    def _initialize(self, arguments: Mapping[str, Any]) -> None:
        """Takes the constructor's arguments by name, and trains if they include a corpus."""
        super().__init__(arguments)
        sentences = arguments["sentences"]
        corpus_file = arguments["corpus_file"]
        trim_rule = arguments["trim_rule"]
        if not (trim_rule is None or callable(trim_rule)):
            raise TypeError(f"trim_rule must be a function, got {trim_rule!r}")
        self._trim_rule = trim_rule
        self.comment = arguments["comment"]
        self.compute_loss = arguments["compute_loss"]
        self.batch_words = arguments["batch_words"]
        self.effective_min_count = self.min_count
        self.min_alpha_yet_reached = self.alpha
        if sentences is not None or corpus_file is not None:
            # With gensim's arguments, for subclasses that override these methods.
            self.build_vocab(
                corpus_iterable=sentences, corpus_file=corpus_file, trim_rule=trim_rule
            )
            corpus = self._corpus_cache.data
            self.train(
                corpus_iterable=sentences if corpus is None else corpus,
                corpus_file=corpus_file if corpus is None else None,
                total_examples=self.corpus_count,
                total_words=self.corpus_total_words,
                epochs=self.epochs,
                start_alpha=self.alpha,
                end_alpha=self.min_alpha,
                compute_loss=self.compute_loss,
                callbacks=self._first_run.callbacks,
            )

    def _create_binding(self) -> Word2VecBinding:
        return Word2VecBinding(self._config, self._VECTORS(self._config.vector_size))

    def _validate_config(self) -> None:
        super()._validate_config()
        if self._config.softmax and self._cluster.size > 1:
            raise ValueError(
                f"the exact softmax is for one machine, got {self._cluster.size} ranks"
            )

    def get_weights(self) -> Word2VecWeights:
        """Returns the weights, after moving the outputs to the current order of `wv`'s keys."""
        if self._binding.has_key_edits():
            with self._state.lock.write_lock():
                self._binding.apply_edits()
        return self._binding.weights

    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: Files | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        *,
        sample: float | None = None,
        dry_run: bool = False,
        comm: Any = None,
    ) -> None:
        """Reads a corpus, selects the words, and reinitializes every weight.

        Args:
            corpus_iterable: As `sentences` for the constructor.
            corpus_file: As for the constructor.
            update: Known words keep their rows and weights, their counts grow, and new words are
                appended. Counts below `min_count` carry over from earlier calls.
            progress_per: Accepted from gensim code, and unused.
            keep_raw_vocab: Stores every word's count in `raw_vocab`.
            trim_rule: Replaces the constructor's for this call.
            min_count: Replaces the model's setting.
            sample: Replaces the model's setting.
            dry_run: Reads and counts, but changes no word, weight or setting.
            comm: Replaces the constructor's.
        """
        with self._reserve_on_all_ranks(comm):
            builder = self._create_builder(update, trim_rule, min_count, sample)
            settings = self.wv.text_settings if update else PLAIN_TEXT
            corpus = self._read_corpus(corpus_iterable, corpus_file, settings)
            needs_all_words = update or keep_raw_vocab or builder.trim_rule
            tokens = self._cluster.count_words(
                corpus, 1 if needs_all_words else builder.config.min_count
            )
            if not dry_run:
                self._apply_vocabulary(builder, tokens)
                source = corpus_file if corpus_iterable is None else corpus_iterable
                self._corpus_cache.store(source, corpus)
            self.raw_vocab = _convert_to_dict(tokens) if keep_raw_vocab else {}
            self.corpus_count = self._cluster.compute_sum(len(corpus))
            self.corpus_total_words = self._cluster.compute_sum(corpus.total_words)

    def _create_builder(
        self, update: bool, trim_rule: TrimRule | None, min_count: int | None, sample: float | None
    ) -> VocabularyBuilder:
        if update:
            self._require_vocabulary()
        config = dataclasses.replace(self._config)
        config.min_count = config.min_count if min_count is None else min_count
        config.sample = config.sample if sample is None else sample
        config.validate()
        trim_rule = trim_rule or self._trim_rule
        return VocabularyBuilder(config, self._binding, self._state, update, trim_rule)

    def _apply_vocabulary(self, builder: VocabularyBuilder, tokens: CountedTokens) -> None:
        builder.build(tokens)
        self._config.min_count = builder.config.min_count
        self._config.sample = builder.config.sample
        self.effective_min_count = builder.create_rule().compute_min_count(tokens.counts)
        self._corpus_cache.clear()

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """Like `build_vocab`, from a mapping of each word to its count."""
        self.raw_vocab = dict(word_freq)
        self.prepare_vocab(update, keep_raw_vocab, trim_rule)
        self.corpus_count = corpus_count or 0

    def scan_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: Files | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Counts a corpus into `raw_vocab`, and returns its numbers of tokens and documents."""
        corpus = self._read_corpus(corpus_iterable, corpus_file, PLAIN_TEXT)
        self.raw_vocab = _convert_to_dict(corpus)
        return corpus.total_words, len(corpus)

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Like `build_vocab`, from `raw_vocab`. Returns gensim's report of the selection."""
        with self._reserve():
            self._validate_config()
            builder = self._create_builder(update, trim_rule, min_count, sample)
            tokens = FrequencyTable.from_mapping(self.raw_vocab)
            if not dry_run:
                self._apply_vocabulary(builder, tokens)
                self.raw_vocab = self.raw_vocab if keep_raw_vocab else {}
            return builder.summarize_selection(tokens)

    def prepare_weights(self, update: bool = False) -> None:
        """Accepted from gensim code. Words get their weights when they are selected."""
        self._require_vocabulary()

    def reset_from(self, other_model: "Word2Vec") -> None:
        """Takes another model's words and counts, in a new `wv` with reinitialized weights."""
        with self._reserve(), self._state.lock.write_lock():
            self._validate_config()
            other = other_model.wv
            if not len(other):
                raise NoVocabularyError("other_model has no vocabulary yet")
            binding = self._create_binding()
            counts = other.expandos["count"].astype(np.int64)
            vocabulary = Vocabulary(list(other.index_to_key), counts)
            binding.initialize(add_null_word(vocabulary) if self.null_word else vocabulary)
            binding.wv.text_settings = getattr(other, "text_settings", PLAIN_TEXT)
            self._binding = binding
            self._state.reset()
            self._corpus_cache.clear()
            self.corpus_count = other_model.corpus_count
            self.corpus_total_words = other_model.corpus_total_words

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Returns the bytes of each part of a model with `vocab_size` words, and their total."""
        word_count = vocab_size or len(self.wv)
        report = report or {}
        report |= {"vocab": 150 * word_count, **estimate_matrix_bytes(self._config, word_count)}
        return report | {"total": sum(report.values())}

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: Files | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool = False,
        callbacks: Iterable[Callback] = (),
        *,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
        progress: bool | None = None,
        comm: Any = None,
    ) -> tuple[int, int]:
        """Trains on a corpus, by default the one that `build_vocab` has just read.

        Args:
            corpus_iterable: As `sentences` for the constructor. Unknown words are skipped.
            corpus_file: As for the constructor.
            total_examples: Optional. If the corpus has fewer documents, the learning rate decays
                by only that fraction of an epoch.
            total_words: Likewise, in tokens.
            epochs: Replaces the model's setting.
            start_alpha: Replaces `alpha`.
            end_alpha: Replaces `min_alpha`.
            progress: Overrides the constructor's value for this run.
            word_count: Not supported; use `resume`.
            queue_factor: Accepted from gensim code, and unused, as are `report_delay` and
                `compute_loss`.
            callbacks: `Callback` objects. The first run defaults to the constructor's.
            checkpoint: As for the constructor, as is `checkpoint_every`.
            resume: Continues from the checkpoint, or without one from the position where this
                model was interrupted or saved.
            comm: Replaces the constructor's, as a loaded model needs.

        Returns:
            The approximate number of tokens trained after subsampling, and the number read.
        """
        if word_count:
            raise NotImplementedError(f"word_count={word_count} is not supported; use resume")
        with self._open_run(
            callbacks, checkpoint, checkpoint_every, resume, comm, progress
        ) as launcher:
            self._require_vocabulary()
            run = Word2VecRun(self._config, self._binding, launcher)
            settings = run.resolve_rates(start_alpha, end_alpha)
            settings["epochs"] = epochs = self._resolve_epochs(epochs)
            corpus, rows = self._get_training_data(corpus_iterable, corpus_file)
            token_count = self._cluster.compute_sum(corpus.total_words)
            if not token_count:  # An empty batch of a stream.
                return 0, 0
            settings["epoch_fraction"] = run.compute_epoch_fraction(
                corpus, token_count, total_examples, total_words
            )
            summary = run.train(self._create_backend(), corpus, rows, settings)
            self.train_count += 1
            self.total_train_time += summary.seconds
            self.min_alpha_yet_reached = summary.final_rate
        if not any(self.loss_history[-epochs:]):
            message = "nothing was trained: after subsampling, no window held two known words"
            warnings.warn(message, stacklevel=3)
        return summary.kept_token_count * epochs, token_count * epochs

    def _read_corpus(
        self, sentences: Sentences | None, corpus_file: Files | None, settings: TextSettings
    ) -> Corpus:
        return self._binding.read_corpus(sentences, corpus_file, settings, self._cluster)

    def _get_training_data(
        self, sentences: Sentences | None, corpus_file: Files | None
    ) -> tuple[Corpus, Rows]:
        """Returns the corpus, and each token id's row, after applying the user's edits of `wv`."""
        source = corpus_file if sentences is None else sentences

        def read_corpus() -> Corpus:
            corpus = self._read_corpus(sentences, corpus_file, self.wv.text_settings)
            is_empty = not self._cluster.compute_sum(corpus.total_words)
            if is_empty and (isinstance(source, Iterator) or not self.loss_history):
                raise ValueError(EMPTY_CORPUS_MESSAGE)
            return corpus

        corpus = self._corpus_cache.get_or_read(source, read_corpus)
        validate_shards(corpus, self._cluster.communicator)
        with self._state.lock.write_lock():
            rows = self._binding.map_training_corpus(corpus)
        self._require_vocabulary()
        return corpus, rows

    def score(
        self,
        sentences: Sentences,
        total_sentences: int | None = None,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> Floats:
        """Computes each sentence's log likelihood under hierarchical softmax, with the full window.

        Args:
            sentences: Token lists or a `Corpus`.
            total_sentences: Scores only this many.
            chunksize: Accepted from gensim code, and unused, as are the other arguments.

        Returns:
            A float32 array with a value for each sentence.
        """
        self._require_vocabulary()
        reject_concatenation("score", self._config)
        if "syn1" not in self.get_weights().outputs:
            raise RuntimeError("score needs hierarchical softmax; train with hs=1")
        if total_sentences is not None and not isinstance(sentences, Corpus):
            sentences = itertools.islice(sentences, total_sentences)
        corpus = read_documents(sentences, self.wv.text_settings)
        with self._state.lock.write_lock():
            return compute_log_likelihoods(self._config, self._binding, corpus)[:total_sentences]

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Key, float]] | None:
        """Predicts the center word of a context.

        Args:
            context_words_list: The context. Unknown words are skipped.
            topn: The number of words to return.

        Returns:
            (word, probability) pairs, most probable first, or None if no word is known.
        """
        reject_string("context_words_list", context_words_list)
        reject_concatenation("predict_output_word", self._config)
        outputs = self.get_weights().outputs.get("syn1neg")
        if outputs is None:
            raise RuntimeError("predict_output_word needs a model trained with negative sampling")
        topn = validate_integer("topn", topn, 0)
        wv = self.wv
        context = [word for word in context_words_list if word in wv]
        if not context:
            return None
        return predict_center_words(wv, outputs, context, bool(self._config.cbow_mean), topn)

    def __getitem__(self, key: Any) -> Any:
        raise TypeError("gensim 4 removed model[key] and `key in model`; use model.wv[key]")

    def get_latest_training_loss(self) -> float:
        """Returns the summed loss of the latest call of `train`, up to its last whole epoch."""
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        """gensim's older name for `wv.unit_normalize_all`, if `replace`."""
        self.wv.init_sims(replace)


def complete_arguments(arguments: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a subclass constructor's arguments, with `options` and defaults for `Word2Vec`'s."""
    bound = inspect.signature(Word2Vec).bind(**options)
    bound.apply_defaults()
    return {**bound.arguments, **arguments}


def _convert_to_dict(tokens: CountedTokens) -> dict[Key, int]:
    keys = tokens.decode(np.arange(len(tokens.counts)))
    return dict(zip(keys, tokens.counts.tolist(), strict=True))
