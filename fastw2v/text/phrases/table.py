"""Scored phrases and their application to one sentence, with no dependency on `Corpus`."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Self

from fastw2v._native.phrases import segment_sentence

type ScoredTokens = Iterator[tuple[Any, float | None]]


# Pickles of `TextSettings` store these field names.
@dataclasses.dataclass(frozen=True)
class PhraseTable:
    """A snapshot of a phrase model: its settings, and the score of each phrase."""

    threshold: float
    min_count: int
    delimiter: str
    phrasegrams: dict[str, float] = dataclasses.field(hash=False, repr=False)
    connector_words: frozenset[str]

    def analyze_sentence(self, sentence: Iterable[Any]) -> ScoredTokens:
        """Yields each output token, with its score if it is a phrase and None otherwise."""
        tokens, scores = segment_sentence(
            sentence, self.phrasegrams.get, self.threshold, self.delimiter, self.connector_words
        )
        return zip(tokens, scores, strict=True)

    def select_found(self, sentences: Iterable[Iterable[Any]]) -> Self:
        """Returns a table of only the phrases that are joined in `sentences`."""
        pairs = (pair for sentence in sentences for pair in self.analyze_sentence(sentence))
        found = {token: score for token, score in pairs if score is not None}
        return dataclasses.replace(self, phrasegrams=found)

    def to_dict(self) -> dict[str, Any]:
        """Returns the stored form, which JSON can represent."""
        return {
            "threshold": self.threshold,
            "min_count": self.min_count,
            "delimiter": self.delimiter,
            "phrasegrams": self.phrasegrams,
            "connector_words": sorted(self.connector_words, key=str),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Returns the table that `to_dict` serialized."""
        return cls(
            threshold=stored["threshold"],
            min_count=stored["min_count"],
            delimiter=stored["delimiter"],
            phrasegrams=dict(stored["phrasegrams"]),
            connector_words=frozenset(stored["connector_words"]),
        )
