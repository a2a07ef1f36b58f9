"""The interface that all phrase models share, and the model without counts."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self, overload

from fastw2v._native.phrases import segment_sentence
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable
from fastw2v.text.corpus import Corpus
from fastw2v.text.phrases.counts import count_plain_tokens
from fastw2v.text.phrases.joining import find_phrases
from fastw2v.text.phrases.table import PhraseTable, ScoredTokens
from fastw2v.text.sources.containers import unwrap_column

# Below this size, per-sentence lookups cost less than indexing a model's phrases.
_MIN_INDEXED_TOKENS = 2**12


class PhraseModel(Storable):
    """Applies phrases to sentences and corpora. Subclasses supply the scores."""

    threshold: float
    min_count: int
    delimiter: str
    connector_words: frozenset[str]

    @abstractmethod
    def export_phrases(self) -> dict[str, float]:
        """Returns a new dict of the phrases that score above `threshold`, with their scores."""

    @abstractmethod
    def _get_score_lookup(self) -> Callable[[str], float | None]:
        """Returns a function from a phrase to its score, or to None."""

    def analyze_sentence(self, sentence: Iterable[Any]) -> ScoredTokens:
        """Joins the phrases of one sentence.

        Args:
            sentence: A sequence of tokens.

        Returns:
            An iterator of (token, score), where the score is None unless the token was joined.
        """
        return zip(*self._segment_sentence(unwrap_column("sentence", sentence)), strict=True)

    def _segment_sentence(self, sentence: Iterable[Any]) -> tuple[list[Any], list[float | None]]:
        return segment_sentence(
            sentence, self._get_score_lookup(), self.threshold, self.delimiter, self.connector_words
        )

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """Returns the score of each phrase that is joined in `sentences`, in order of appearance.

        Args:
            sentences: A `Corpus`, or an iterable of token lists.
        """
        source: Any = sentences
        if count_plain_tokens(source) is None:
            source = source if isinstance(source, Corpus) else Corpus(source)
            if source.total_words >= _MIN_INDEXED_TOKENS:
                return find_phrases(source, self._create_table(self.export_phrases()))
        return {
            token: score
            for sentence in source
            for token, score in self.analyze_sentence(sentence)
            if score is not None
        }

    def freeze(self) -> "FrozenPhrases":
        """Returns a copy of the phrases without the counts: smaller, but not trainable."""
        return FrozenPhrases(self)

    @overload
    def __getitem__(self, text: Corpus) -> Corpus: ...
    @overload
    def __getitem__(self, text: Iterable[str]) -> list[str]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, text: Iterable[Iterable[str]]) -> Corpus: ...
    def __getitem__(self, text: Iterable[Any]) -> list[str] | Corpus:
        """Joins phrases. Returns a list for one sentence, and a `Corpus` for several."""
        if type(text) is list and text and type(text[0]) is str:
            return self._segment_sentence(text)[0]
        if not isinstance(text, Corpus):
            text = unwrap_column("text", text)
            iterator = iter(text)
            head = list(itertools.islice(iterator, 1))
            items = itertools.chain(head, iterator)
            if not head or isinstance(head[0], str) or not isinstance(head[0], Iterable):
                return self._segment_sentence(items)[0]
            text = Corpus(items if iterator is text else text)
        return text.apply_phrases(self._create_table(self.export_phrases()))

    def save(self, fname: Path, *, ignore: Iterable[str] = ()) -> None:
        """Writes the model atomically, in the native format.

        Args:
            fname: The output path.
            ignore: The names of user attributes to omit.
        """
        self._save(fname, ignore)

    @classmethod
    def load(cls, fname: Path, mmap: str | None = None) -> Self:
        """Returns the model that `save` or gensim wrote.

        Args:
            fname: The path.
            mmap: Ignored. Accepted for compatibility with gensim.
        """
        return cls._load(fname)

    def _create_table(self, phrasegrams: dict[str, float]) -> PhraseTable:
        connector_words = frozenset(self.connector_words)
        return PhraseTable(
            self.threshold, self.min_count, self.delimiter, phrasegrams, connector_words
        )


class FrozenPhrases(PhraseModel):
    """The phrases that a `Phrases` has found, without its counts.

    Args:
        phrases_model: The model whose phrases and settings are copied.

    Attributes:
        phrasegrams: The score of each phrase. Delete an entry to suppress a phrase, or add one
            with an infinite score to force it.
    """

    _KIND = "FrozenPhrases"
    _SCHEMA_ATTRIBUTES = frozenset(
        {"threshold", "min_count", "delimiter", "connector_words", "phrasegrams"}
    )

    def __init__(self, phrases_model: PhraseModel) -> None:
        self._assign(phrases_model, phrases_model.export_phrases())

    def export_phrases(self) -> dict[str, float]:
        """Returns a new dict of the phrases that score above `threshold`, with their scores."""
        threshold = self.threshold
        return {phrase: score for phrase, score in self.phrasegrams.items() if score > threshold}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenPhrases) and all(
            getattr(self, name) == getattr(other, name) for name in self._SCHEMA_ATTRIBUTES
        )

    def __hash__(self) -> int:
        return hash(self.delimiter)

    def __repr__(self) -> str:
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, threshold={self.threshold}>"

    def _get_score_lookup(self) -> Callable[[str], float | None]:
        return self.phrasegrams.get

    def _assign(self, settings: PhraseModel | PhraseTable, phrasegrams: dict[str, float]) -> None:
        self.threshold = settings.threshold
        self.min_count = settings.min_count
        self.delimiter = settings.delimiter
        self.connector_words = frozenset(settings.connector_words)
        self.phrasegrams = phrasegrams

    def _export_arrays(self) -> archive.Contents:
        for phrase in self.phrasegrams:
            if not isinstance(phrase, str):  # JSON would convert it to a string.
                raise TypeError(f"the keys of phrasegrams must be strings, got {phrase!r:.60}")
        return {"phrases": archive.encode_json(self._create_table(self.phrasegrams).to_dict())}

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        table = PhraseTable.from_dict(archive.decode_json(arrays["phrases"]))
        self._assign(table, table.phrasegrams)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # Version 1 had the same public attributes, and no others.
