"""Selects the words that a model learns, and maps a corpus's token ids onto their rows."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key, normalize_key
from fastw2v._runtime.logger import log_info, log_stage
from fastw2v._runtime.validation import NoVocabularyError, reject_string, validate_integer
from fastw2v.io import archive
from fastw2v.text.settings import PLAIN_TEXT, TextSettings

EMPTY_CORPUS_MESSAGE = "the corpus is empty, or is a stream that has already been consumed"
# The number of words below min_count whose counts carry over to a vocabulary update.
MAX_RARE_WORDS = 1_000_000
# gensim's return values of a trim rule. Any other value applies min_count.
RULE_DISCARD = 1
RULE_KEEP = 2

# Tokens are decoded in blocks, since most distinct tokens never need a Python object for long.
_DECODE_BLOCK_LENGTH = 1 << 16

type TrimRule = Callable[[Any, int, int], int | None]
type Counts = NDArray[np.int64]
type Rows = NDArray[np.int32]


class CountedTokens(Protocol):
    """Distinct tokens by id, with their counts: a `Corpus` or a `FrequencyTable`."""

    @property
    def counts(self) -> Counts: ...

    @property
    def text_settings(self) -> TextSettings: ...

    def decode(self, ids: NDArray[np.integer[Any]]) -> list[Key]: ...


@dataclasses.dataclass
class FrequencyTable:
    """Token counts without the text."""

    keys: list[Key]
    counts: Counts
    text_settings: TextSettings = PLAIN_TEXT

    @classmethod
    def from_mapping(cls, frequencies: Mapping[Key, int]) -> Self:
        counts = [
            validate_integer(f"the count of {key!r}", count, 0)
            for key, count in frequencies.items()
        ]
        return cls(list(map(normalize_key, frequencies)), np.array(counts, np.int64))

    def decode(self, ids: NDArray[np.integer[Any]]) -> list[Key]:
        return list(map(self.keys.__getitem__, ids.tolist()))


class SelectionRule(NamedTuple):
    """Decides which tokens enter a vocabulary.

    Attributes:
        min_count: Less frequent tokens are dropped.
        max_size: The maximum number of tokens to select.
        splits_ties: Fills `max_size` exactly, by first appearance. Otherwise `min_count` is
            raised until the tokens fit, as in gensim.
        trim_rule: Overrides the decision for single tokens.
        sorts_by_count: Orders the tokens by descending count, not by first appearance.
    """

    min_count: int
    max_size: int | None = None
    splits_ties: bool = True
    trim_rule: TrimRule | None = None
    sorts_by_count: bool = True

    def compute_min_count(self, counts: Counts) -> int:
        """Returns the effective minimum count."""
        if self.splits_ties or self.max_size is None:
            return self.min_count
        frequent = counts[counts >= self.min_count]
        if len(frequent) <= self.max_size:
            return self.min_count
        return int(-np.partition(-frequent, self.max_size)[self.max_size]) + 1

    def select_ids(
        self, tokens: CountedTokens, counts: Counts
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Returns the selected ids in row order, and a mask of ids that only lack the count."""
        min_count = self.compute_min_count(counts)
        is_selected = counts >= min_count
        if min_count > self.min_count:
            log_info(
                f"the vocabulary limit of {self.max_size} raises min_count to {min_count}, which "
                f"keeps {np.count_nonzero(is_selected)} of "
                f"{np.count_nonzero(counts >= self.min_count)} words"
            )
        is_allowed = np.ones(len(counts), bool)
        if self.trim_rule is not None:
            pairs = zip(tokens.decode(np.arange(len(counts))), counts.tolist(), strict=True)
            decisions = np.array([self.trim_rule(*pair, min_count) for pair in pairs], object)
            is_allowed = decisions != RULE_DISCARD
            is_selected = (is_selected | (decisions == RULE_KEEP)) & is_allowed
        ids = np.flatnonzero(is_selected)
        ids = ids[np.argsort(-counts[ids], kind="stable")]
        ids = ids[: self.max_size if self.splits_ties else None]
        is_allowed[ids] = False
        log_stage("vocabulary: {:,} of {:,} words, min_count={}", len(ids), len(counts), min_count)
        return ids if self.sorts_by_count else np.sort(ids), is_allowed

    def explain_empty_selection(self, counts: Counts) -> str:
        if not len(counts):
            return EMPTY_CORPUS_MESSAGE
        reason = "trim_rule discards every word"
        if counts.max() < self.min_count:
            reason = (
                f"no word occurs min_count={self.min_count} times (the highest count is "
                f"{counts.max()}); lower min_count, or add text"
            )
        elif self.compute_min_count(counts) > counts.max():
            reason = f"more than {self.max_size} words have the highest count; raise the limit"
        return f"the vocabulary is empty: {reason}"


class RareWords(NamedTuple):
    """Counts of unselected words. The keys stay encoded as JSON, at a few bytes each."""

    encoded_keys: NDArray[np.uint8]
    counts: Counts

    @classmethod
    def collect(cls, tokens: CountedTokens, ids: NDArray[np.intp], counts: Counts) -> Self:
        """Keeps the `MAX_RARE_WORDS` most frequent of `ids`; ties keep the lowest ids."""
        if len(ids) > MAX_RARE_WORDS:
            ids = ids[np.argsort(-counts[ids], kind="stable")[:MAX_RARE_WORDS]]
        blocks = np.split(ids, range(_DECODE_BLOCK_LENGTH, len(ids), _DECODE_BLOCK_LENGTH))
        items = (archive.encode_json(tokens.decode(block))[1:-1].tobytes() for block in blocks)
        return cls(np.frombuffer(b"[%b]" % b",".join(items), np.uint8), counts[ids])

    def to_dict(self) -> dict[Key, int]:
        return dict(zip(archive.decode_json(self.encoded_keys), self.counts.tolist(), strict=True))


NO_RARE_WORDS = RareWords(archive.encode_json([]), np.zeros(0, np.int64))


@dataclasses.dataclass(eq=False)
class Vocabulary:
    """The keys of a model's rows.

    Attributes:
        keys: The key of each row.
        counts: The number of occurrences of each key, or None if unknown.
        rare_words: Counts below the threshold, which carry over to `extend`.
    """

    keys: list[Key] = dataclasses.field(default_factory=list, repr=False)
    counts: Counts | None = None
    rare_words: RareWords = dataclasses.field(default=NO_RARE_WORDS, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def key_to_index(self) -> dict[Key, int]:
        """The row of each key."""
        return dict(zip(self.keys, range(len(self)), strict=True))

    @classmethod
    def select(
        cls, tokens: CountedTokens, rule: SelectionRule, keep_rare_words: bool = False
    ) -> tuple[Self, Rows]:
        """Returns the vocabulary, and the row of each token id, or -1.

        Raises:
            NoVocabularyError: The rule selects no token.
        """
        ids, is_rare = rule.select_ids(tokens, tokens.counts)
        if not len(ids):
            raise NoVocabularyError(rule.explain_empty_selection(tokens.counts))
        rows = np.full(len(tokens.counts), -1, np.int32)
        rows[ids] = np.arange(len(ids))
        vocabulary = cls(tokens.decode(ids), tokens.counts[ids])
        if keep_rare_words:
            vocabulary.rare_words = RareWords.collect(tokens, is_rare.nonzero()[0], tokens.counts)
        return vocabulary, rows

    def extend(self, tokens: CountedTokens, rule: SelectionRule) -> tuple[Self, Rows]:
        """Returns a vocabulary with the new words appended, and the row of each token id, or -1.

        A new word's count is its count in `tokens` plus its count in `rare_words`.
        """
        keys = tokens.decode(np.arange(len(tokens.counts)))
        earlier_counts = self.rare_words.to_dict()
        carried = np.fromiter(map(earlier_counts.pop, keys, repeat(0)), np.int64)
        total_counts = tokens.counts + carried
        ids, is_rare = rule.select_ids(tokens, total_counts)

        rows = np.fromiter(map(self.key_to_index.get, keys, repeat(-1)), np.int32)
        new_ids = ids[rows[ids] < 0]
        rare_ids = np.flatnonzero(is_rare & (rows < 0))
        rows[rows < 0] = _get_unknown_row(tokens, self.key_to_index)
        rows[new_ids] = len(self) + np.arange(len(new_ids))
        counts = sum_counts_by_row(tokens, rows, len(self) + len(new_ids))
        counts[: len(self)] += 0 if self.counts is None else self.counts
        counts[len(self) :] += carried[new_ids]

        # Recent words come first, so that a full table evicts the stale ones among equal counts.
        rare = FrequencyTable(
            [*tokens.decode(rare_ids), *earlier_counts],
            np.append(total_counts[rare_ids], np.fromiter(earlier_counts.values(), np.int64)),
        )
        rare_words = RareWords.collect(rare, np.arange(len(rare.keys)), rare.counts)
        return type(self)(self.keys + tokens.decode(new_ids), counts, rare_words), rows

    def match_rows(self, keys: Sequence[Key]) -> NDArray[np.intp]:
        """Returns the row that each of an edited list of keys had here, or -1 for a new key.

        A new key at the index of a key that has disappeared is a rename, and keeps that row.
        """
        if keys == self.keys:
            return np.arange(len(keys))
        rows = np.fromiter(map(self.key_to_index.get, keys, repeat(-1)), np.intp)
        is_unused = np.ones(len(self), bool)
        is_unused[rows[rows >= 0]] = False
        new_indices = np.flatnonzero(rows[: len(self)] < 0)
        renamed = new_indices[is_unused[new_indices]]
        rows[renamed] = renamed
        return rows


def sum_counts_by_row(tokens: CountedTokens, rows: Rows, row_count: int) -> Counts:
    """Returns the total count of the token ids that map to each row."""
    counts = np.zeros(row_count, np.int64)
    np.add.at(counts, rows[rows >= 0], tokens.counts[rows >= 0])
    return counts


def map_ids_to_rows(tokens: CountedTokens, key_to_index: Mapping[Key, int]) -> Rows:
    """Returns each token id's row in `key_to_index`, or the row of "<unk>", or -1."""
    unknown_row = _get_unknown_row(tokens, key_to_index)
    rows = np.empty(len(tokens.counts), np.int32)
    for start in range(0, len(rows), _DECODE_BLOCK_LENGTH):
        ids = np.arange(start, min(start + _DECODE_BLOCK_LENGTH, len(rows)))
        found = map(key_to_index.get, tokens.decode(ids), repeat(unknown_row))
        rows[ids] = np.fromiter(found, np.int32)
    return rows


def _get_unknown_row(tokens: CountedTokens, key_to_index: Mapping[Key, int]) -> int:
    unknown_word = tokens.text_settings.unknown_word
    return -1 if unknown_word is None else key_to_index.get(unknown_word, -1)


def build_key_index(
    words: Iterable[Key] | Mapping[Key, int], name: str = "vocabulary"
) -> dict[Key, int]:
    """Returns each word's index, in index order. A dict whose values are 0..n-1 gives them."""
    reject_string(name, words)
    if hasattr(words, "columns"):
        raise TypeError(f"{name} must be a list of words or one column, got a DataFrame")
    if isinstance(words, Mapping) and set(words.values()) == set(range(len(words))):
        words = sorted(words, key=words.__getitem__)
    key_to_index: dict[Key, int] = {}
    for index, key in enumerate(map(normalize_key, words)):
        if key_to_index.setdefault(key, index) != index:
            raise ValueError(f"{name} has {key!r} twice; expected distinct words")
    if not key_to_index:
        raise ValueError(f"{name} is empty; expected at least one word")
    return key_to_index
