"""Phrase detection (Mikolov et al. 2013), with gensim's interface."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from fastw2v._runtime.gensim_names import explain_gensim_3_names
from fastw2v._runtime.logger import log_stage
from fastw2v._runtime.resources import resolve_worker_count
from fastw2v._runtime.validation import (
    validate_choice,
    validate_float,
    validate_integer,
    validate_positive,
)
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.text.documents import resolve_corpus
from fastw2v.text.phrases.counts import CountsView, PhraseCounts, count_plain_tokens
from fastw2v.text.phrases.frozen import PhraseModel
from fastw2v.text.phrases.scoring import (
    SCORING_ARGUMENTS,
    SCORING_NAMES,
    PhraseScorer,
    Scoring,
    ScoringConfig,
)
from fastw2v.text.sources.containers import unwrap_column
from fastw2v.text.sources.reader import Files, Sentences

# Public attributes, stored in `settings` under their own names.
_SETTINGS = ("min_count", "threshold", "max_vocab_size", "delimiter", "scoring")


@explain_gensim_3_names(common_terms="connector_words")
class Phrases(PhraseModel):
    """Detects collocations: `phrases[["new", "york"]]` is `["new_york"]`.

    Args:
        sentences: A `Corpus`, or an iterable of token lists.
        min_count: The minimum count of a pair that forms a phrase.
        threshold: A pair is a phrase if its score exceeds this.
        max_vocab_size: The maximum number of distinct pairs. Above it, the rarest are pruned.
        delimiter: The string that joins the words of a phrase.
        progress_per: Ignored. Accepted for compatibility with gensim.
        scoring: "default" is (n_ab - min_count) / (n_a * n_b) * vocab_size. "npmi" is
            ln(p_ab / (p_a * p_b)) / -ln(p_ab), in [-1, 1]. A function receives `worda_count`,
            `wordb_count`, `bigram_count`, `len_vocab`, `min_count` and `corpus_word_count`.
        connector_words: Words that may occur inside a phrase but not at its ends, such as
            `ENGLISH_CONNECTOR_WORDS`.
        corpus_file: Instead of `sentences`: a file, a directory, a list of them, or "-".
        workers: The maximum number of threads. The default is every usable core.
    """

    _KIND = "Phrases"
    _SCHEMA_ATTRIBUTES = frozenset({*_SETTINGS, "connector_words", "workers", "_counts", "_scorer"})

    def __init__(
        self,
        sentences: Sentences | None = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40_000_000,
        delimiter: str = "_",
        progress_per: int = 10000,
        scoring: Scoring = "default",
        connector_words: Iterable[str] = frozenset(),
        *,
        corpus_file: Files | None = None,
        workers: int | None = None,
    ) -> None:
        self.min_count = validate_integer("min_count", min_count, 1)
        self.max_vocab_size = validate_integer("max_vocab_size", max_vocab_size, 1)
        self.threshold = _validate_scoring(scoring, threshold)
        self.scoring = scoring
        if not isinstance(delimiter, str):
            raise TypeError(f"delimiter must be a string, got {delimiter!r}")
        self.delimiter = delimiter
        connector_words = unwrap_column("connector_words", connector_words, is_ordered=False)
        self.connector_words = frozenset(connector_words)
        if self.connector_words and not delimiter:
            raise ValueError("delimiter must be non-empty if there are connector_words, got ''")
        self.workers = resolve_worker_count(workers)
        self._counts = PhraseCounts(self.workers)
        self._scorer: PhraseScorer | None = None
        if sentences is not None or corpus_file is not None:
            self.add_vocab(sentences, corpus_file=corpus_file)

    def add_vocab(
        self, sentences: Sentences | None = None, *, corpus_file: Files | None = None
    ) -> None:
        """Adds the counts of more text.

        Args:
            sentences: A `Corpus`, or an iterable of token lists.
            corpus_file: Instead of `sentences`: a file, a directory, a list of them, or "-".
        """
        settings = self.connector_words, self.max_vocab_size
        if corpus_file is None and (token_count := count_plain_tokens(sentences)):
            self._counts.add_sentences(cast("list[list[str]]", sentences), token_count, *settings)
        else:
            self._counts.add_corpus(resolve_corpus(sentences, corpus_file, self.workers), *settings)
            log_stage("counted {!r}", self)

    @property
    def corpus_word_count(self) -> int:
        """The number of tokens counted."""
        return self._counts.token_count

    @property
    def vocab(self) -> Mapping[str, int]:
        """A read-only view of the count of each word and joined pair."""
        return CountsView(self._counts, self.delimiter)

    @property
    def vocab_size(self) -> int:
        """The number of distinct words plus the number of distinct pairs."""
        return len(self._counts)

    def export_phrases(self, sentences: None = None) -> dict[str, float]:
        """Returns a new dict of the phrases above `threshold`, in descending order of score."""
        if sentences is not None:
            raise TypeError("export_phrases got gensim 3's sentences; use find_phrases(sentences)")
        return self._get_scorer().score_all().copy()

    def save(self, fname: Path, *, ignore: Iterable[str] = ()) -> None:
        """Writes the counts and settings atomically. `freeze().save` writes a smaller file.

        Args:
            fname: The output path.
            ignore: The names of user attributes to omit.

        Raises:
            TypeError: `scoring` is a function, which only a pickle can store.
        """
        if callable(self.scoring):
            raise TypeError(
                f"the scoring function {self.scoring!r} cannot be saved; "
                "use freeze().save, or pickle"
            )
        self._save(fname, ignore)

    def __repr__(self) -> str:
        return f"Phrases<{self.vocab_size} vocab, threshold={self.threshold}>"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"scoring": self.scoring}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.scoring = state.get("scoring", self.scoring)

    def _get_scorer(self) -> PhraseScorer:
        # The settings are mutable attributes, so they are compared on each use.
        token_count = self._counts.token_count
        config = self.scoring, self.threshold, self.min_count, self.delimiter, token_count
        if self._scorer is None or self._scorer.config != config:
            self._scorer = PhraseScorer(self._counts, ScoringConfig(*config))
        return self._scorer

    def _get_score_lookup(self) -> Callable[[str], float | None]:
        return self._get_scorer().get_lookup()

    def _export_arrays(self) -> archive.Contents:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        settings["scoring"] = "custom" if callable(self.scoring) else self.scoring
        settings["connector_words"] = sorted(self.connector_words, key=str)
        # The default is resolved again on the machine that loads the model.
        settings["workers"] = None if self.workers == resolve_worker_count(None) else self.workers
        return {"settings": archive.encode_json(settings), **self._counts.to_arrays()}

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        self._restore_state(archive.decode_json(arrays["settings"]), arrays)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        self._restore_state(state["settings"], state)

    def _restore_state(self, settings: dict[str, Any], arrays: archive.Arrays) -> None:
        # Not through the constructor, which rejects valid edits such as threshold=0.
        for name in _SETTINGS:
            setattr(self, name, settings[name])
        self.connector_words = frozenset(settings["connector_words"])
        self.workers = resolve_worker_count(settings.get("workers"))
        self._counts = PhraseCounts.from_arrays(arrays, self.workers)
        self._scorer = None


def _validate_scoring(scoring: Scoring, threshold: float) -> float:
    """Returns `threshold`, checked against the range of the scoring function."""
    if callable(scoring):
        if missing := set(SCORING_ARGUMENTS) - set(inspect.signature(scoring).parameters):
            raise ValueError(f"the scoring function lacks the parameters {sorted(missing)}")
        return validate_float("threshold", threshold)
    validate_choice("scoring", scoring, SCORING_NAMES)
    if scoring == "npmi":
        return validate_float("threshold for npmi scoring", threshold, -1, 1)
    return validate_positive("threshold", threshold)
