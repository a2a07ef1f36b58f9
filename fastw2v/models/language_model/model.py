"""A feed-forward neural language model, which also learns word vectors."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.validation import validate_integer
from fastw2v.backends.cpu.language_model import Examples, LanguageModelSession
from fastw2v.io.files import Path
from fastw2v.models.base import EmbeddingModel
from fastw2v.models.delegation import Component
from fastw2v.models.language_model.binding import LanguageModelBinding
from fastw2v.parameters.language_model_config import Context, LanguageModelConfig
from fastw2v.parameters.network import BOUNDARY_ROW, UNKNOWN_ROW, LanguageModelWeights, Network
from fastw2v.parameters.softmax import validate_softmax_size
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import Documents, read_documents, resolve_corpus
from fastw2v.text.sources.reader import Files, Sentences
from fastw2v.text.vocabulary import Counts, SelectionRule, Vocabulary, map_ids_to_rows
from fastw2v.training.callbacks import Callback
from fastw2v.training.checkpoint import DEFAULT_CHECKPOINT_SECONDS
from fastw2v.vectors.selection import resolve_keys

_GAP = re.compile("_{3,}")


@dataclasses.dataclass
class Perplexities:
    held_out_perplexity: float = math.nan
    unigram_perplexity: float = math.nan


class LanguageModel(EmbeddingModel[LanguageModelConfig, LanguageModelBinding]):
    """Predicts a word from its context's concatenated vectors, by a hidden layer and a softmax.

    Given a corpus, it trains at once, on the threads of NumPy's BLAS.

    Args:
        sentences: As for `Word2Vec`, as are `corpus_file`, `epochs`, `seed`, `callbacks`,
            `checkpoint`, `checkpoint_every`, `resume` and `progress`.
        device: Only "cpu".
        context: "left" is the last `window` words, "both" is that many on each side, and
            "nearby" is one word drawn from those.
        window: The number of context words on a side.
        vector_size: The number of dimensions of a word.
        hidden_size: The width of the hidden layer.
        min_count: Less frequent words are never predicted, and share one vector in a context.
        max_final_vocab: Likewise for all but this many of the most frequent words.
        learning_rate: AdaGrad's learning rate, which also decays linearly to 0.
        held_out: The fraction of the tokens, at the corpus's end, that is scored and not trained.

    Attributes:
        held_out_perplexity: On the held-out tokens after the last run. NaN if there were none.
        unigram_perplexity: The same for the training counts alone.
    """

    _KIND = "LanguageModel"
    _CONFIG_CLASS = LanguageModelConfig
    _STATISTICS_CLASS = Perplexities

    weights = Component[LanguageModelWeights]("_binding.weights", "The network and accumulators.")

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: Files | None = None,
        *,
        context: Context = "left",
        window: int = 4,
        vector_size: int = 100,
        hidden_size: int = 128,
        min_count: int = 5,
        max_final_vocab: int = 10_000,
        epochs: int = 2,
        learning_rate: float = 0.1,
        held_out: float = 0.05,
        seed: int = 1,
        device: str = "cpu",
        callbacks: Iterable[Callback] = (),
        checkpoint: Path | None = None,
        checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS,
        resume: bool = False,
        progress: bool | None = None,
    ) -> None:
        super().__init__(locals())
        if sentences is not None or corpus_file is not None:
            self.build_vocab(sentences, corpus_file)
            self.train()

    def _create_binding(self) -> LanguageModelBinding:
        return LanguageModelBinding(self._config)

    def build_vocab(
        self, sentences: Sentences | None = None, corpus_file: Files | None = None
    ) -> None:
        """Reads a corpus, selects the words, and reinitializes every weight."""
        with self._reserve():
            self._validate_config()
            corpus = resolve_corpus(sentences, corpus_file, get_usable_core_count())
            rule = SelectionRule(self._config.min_count, self._config.max_final_vocab)
            vocabulary, rows = Vocabulary.select(corpus, rule)
            validate_softmax_size(len(vocabulary))
            training_counts = np.zeros(len(vocabulary), np.int64)
            training_counts[rows[rows >= 0]] = self._count_training_tokens(corpus)[rows >= 0]
            with self._state.lock.write_lock():
                self._binding.initialize(vocabulary, training_counts)
                self.wv.text_settings = corpus.text_settings
                self._state.reset()
            self._corpus_cache.store(corpus_file if sentences is None else sentences, corpus)

    def _get_held_out_start(self, corpus: Corpus) -> int:
        return corpus.total_words - int(self._config.held_out * corpus.total_words)

    def _count_training_tokens(self, corpus: Corpus) -> Counts:
        held_out = corpus.ids[self._get_held_out_start(corpus) :]
        return corpus.counts - np.bincount(held_out, minlength=len(corpus.counts))

    def _prepare_network(self) -> Network:
        with self._state.lock.write_lock():
            self._binding.prepare_weights()
        return self._binding.weights.network

    def _create_examples(self, corpus: Corpus) -> Examples:
        rows = map_ids_to_rows(corpus, self.wv.key_to_index)
        if rows.max(initial=-1) < 0:
            raise ValueError("this text has none of the model's words")
        return Examples(corpus, rows, self._config.context, self._config.window)

    def train(
        self,
        sentences: Sentences | None = None,
        corpus_file: Files | None = None,
        *,
        epochs: int | None = None,
        callbacks: Iterable[Callback] = (),
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
        progress: bool | None = None,
    ) -> None:
        """Trains on a corpus, by default what `build_vocab` has just read, as `Word2Vec.train`."""
        with self._open_run(
            callbacks, checkpoint, checkpoint_every, resume, progress=progress
        ) as launcher:
            epochs = self._resolve_epochs(epochs)
            self._prepare_network()
            corpus = self._corpus_cache.get_or_read(
                corpus_file if sentences is None else sentences,
                lambda: resolve_corpus(
                    sentences, corpus_file, get_usable_core_count(), self.wv.text_settings
                ),
            )
            examples = self._create_examples(corpus)
            run = launcher.select_run(
                {"epochs": epochs},
                lambda: {"corpus": corpus.compute_fingerprint(examples.word_rows)},
            )
            weights = self._binding.weights
            held_out_start = self._get_held_out_start(corpus)
            earlier_epochs = launcher.count_earlier_epochs(run)
            session = LanguageModelSession(
                self._config, weights, examples, held_out_start, epochs, earlier_epochs
            )
            with self.wv.lock_keys():
                launcher.train(session, run)
            self.held_out_perplexity = examples.compute_perplexity(weights.network, held_out_start)
            self.unigram_perplexity = self._compute_unigram_perplexity(examples)

    def _compute_unigram_perplexity(self, examples: Examples) -> float:
        is_known = examples.word_rows >= 0
        rows = examples.word_rows[is_known]
        training_counts = self._count_training_tokens(examples.corpus)[is_known]
        trained = np.bincount(rows, training_counts).clip(1)
        held_out = np.bincount(rows, examples.corpus.counts[is_known] - training_counts)
        if not held_out.any():
            return math.nan
        return math.exp(-(held_out @ np.log(trained / trained.sum())) / held_out.sum())

    def perplexity(self, documents: Documents) -> float:
        """Returns exp of the mean loss of the known words of texts, token lists or a `Corpus`."""
        network = self._prepare_network()
        corpus = read_documents(documents, self.wv.text_settings)
        return self._create_examples(corpus).compute_perplexity(network)

    def predict(self, sentence: str | Sequence[Key], topn: int = 10) -> list[tuple[Key, float]]:
        """Predicts the word for the gap in "I live in ___", or without a gap the next word.

        Args:
            sentence: A text or a token list.
            topn: The number of words to return.

        Returns:
            (word, probability) pairs, most probable first.
        """
        network = self._prepare_network()
        config = self._config
        left, right = self._split_at_gap(sentence)
        left = left[-config.window :]
        right = [] if config.context == "left" else right[: config.window]
        keys = resolve_keys(self.wv, left + right, "the context") if left + right else {}
        left_rows, right_rows = (
            [self.wv.get_index(keys[word]) if word in keys else UNKNOWN_ROW for word in words]
            for words in (left, right)
        )
        if config.context == "nearby":
            contexts = np.array(left_rows + right_rows or [BOUNDARY_ROW])[:, None]
        else:
            padding = [BOUNDARY_ROW] * config.window
            contexts = np.array([[*(padding + left_rows)[-config.window :], *right_rows, *padding]])
        probabilities = network.compute_probabilities(contexts[:, : config.context_size]).mean(
            axis=0
        )
        rows = np.argsort(-probabilities)[: validate_integer("topn", topn, 0)]
        return [(self.wv.index_to_key[row], float(probabilities[row])) for row in rows]

    def _split_at_gap(self, sentence: str | Sequence[Key]) -> tuple[list[Key], list[Key]]:
        parts: list[str] | list[list[Key]]
        if isinstance(sentence, str):
            parts = [*_GAP.split(sentence), ""]
        else:
            gaps = [index for index, word in enumerate(sentence) if _GAP.fullmatch(str(word))]
            bounds = zip([-1, *gaps], [*gaps, len(sentence)], strict=True)
            parts = [*(list(sentence[gap + 1 : stop]) for gap, stop in bounds), []]
        if len(parts) > 3:
            raise ValueError(f"a sentence can have only one gap, got {len(parts) - 2}")
        left, right = read_documents(parts[:2], self.wv.text_settings)
        return left, right
