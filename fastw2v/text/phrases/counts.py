"""Counts of words and of adjacent word pairs."""

import functools
import itertools
from collections.abc import Collection, ItemsView, Iterator, Mapping, ValuesView
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.phrases import count_sentences, find_pairs, find_word_ids
from fastw2v._native.spans import SpanTable, TokenDecoder, find_phrase_candidates
from fastw2v._native.text import WordTable
from fastw2v._runtime.keys import Key
from fastw2v._runtime.logger import log_info
from fastw2v._runtime.threads import run_tasks
from fastw2v.io import archive
from fastw2v.text.corpus import Corpus
from fastw2v.text.sources.encoding import EncodedBlock, intern_words

_MAX_SHARD_COUNT = 16  # Each shard's thread scans every token.
_MIN_PARALLEL_TOKENS = 2**16
_BLOCKS_PER_BATCH = 8
# Above this size, encoding a `Corpus` is faster than handling one token at a time.
_MAX_PLAIN_TOKENS = 1000


def count_plain_tokens(sentences: Any) -> int | None:
    """Returns the token count of a small list of lists of strings, and None for other input."""
    if type(sentences) is not list or len(sentences) > _MAX_PLAIN_TOKENS:
        return None
    if set(map(type, sentences)) != {list} or sum(map(len, sentences)) > _MAX_PLAIN_TOKENS:
        return None
    token_types = list(map(type, itertools.chain.from_iterable(sentences)))
    return len(token_types) if set(token_types) == {str} else None


class Pairs(NamedTuple):
    """Pair `i` is `ids[offsets[i]:offsets[i + 1]]`: a word, any connectors, and a word."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]
    counts: NDArray[np.int64]

    @property
    def first_ids(self) -> NDArray[np.int32]:
        return self.ids[self.offsets[:-1]]

    @property
    def last_ids(self) -> NDArray[np.int32]:
        return self.ids[self.offsets[1:] - 1]

    def select(self, mask: NDArray[np.bool_]) -> "Pairs":
        if mask.all():
            return self
        lengths = np.diff(self.offsets)
        offsets = np.append(0, lengths[mask].cumsum())
        return Pairs(self.ids[mask.repeat(lengths)], offsets, self.counts[mask])


class PhraseCounts:
    """Word counts, and pair counts sharded by the first word's id, one shard per thread.

    Attributes:
        word_counts: Indexed by word id, with spare capacity at the end. Connectors count as 0.
        token_count: The number of tokens counted, connectors included.
        unknown_id: The id of the unknown-word token, or -1.
    """

    def __init__(self, worker_count: int) -> None:
        self.word_counts = np.zeros(0, np.int64)
        self.token_count = 0
        self.unknown_id = -1
        self._words = WordTable()
        self._counted_word_count = 0
        self._connector_ids: set[int] = set()
        self._latest_connectors: tuple[frozenset[str], list[int]] = frozenset(), []
        self._prune_threshold = 1
        self._shards = [SpanTable() for _ in range(min(worker_count, _MAX_SHARD_COUNT))]

    def __len__(self) -> int:
        return self._counted_word_count + sum(map(len, self._shards))

    def add_corpus(self, corpus: Corpus, connectors: Collection[str], max_pair_count: int) -> None:
        """Counts a corpus, and prunes the rarest pairs while there are over `max_pair_count`."""
        connector_ids = self._intern_connectors(connectors)
        word_ids = intern_words(corpus.decode_all(), self._words)  # Indexed by corpus id.
        if (unknown_word := corpus.text_settings.unknown_word) is not None:
            self.unknown_id = int(intern_words([unknown_word], self._words)[0])
        word_shards = (word_ids % len(self._shards)).astype(np.int8)
        word_shards[np.isin(word_ids, connector_ids)] = -1
        self._add_word_counts(word_ids, corpus.counts * (word_shards >= 0))
        self.token_count += corpus.total_words

        def count_pairs(blocks: tuple[EncodedBlock, ...], _thread: int, shard: int) -> None:
            for block in blocks:
                starts, stops = find_phrase_candidates(block.ids, block.ends, word_shards, shard)
                self._shards[shard].index_spans(word_ids.take(block.ids), starts, stops, add=True)

        thread_count = len(self._shards) if corpus.total_words > _MIN_PARALLEL_TOKENS else 1
        for blocks in itertools.batched(corpus.iterate_blocks(), _BLOCKS_PER_BATCH, strict=False):
            task = functools.partial(count_pairs, blocks)
            run_tasks(task, range(len(self._shards)), thread_count)
            self._prune_pairs(max_pair_count)

    def add_sentences(
        self,
        sentences: list[list[str]],
        token_count: int,
        connectors: Collection[str],
        max_pair_count: int,
    ) -> None:
        """Like `add_corpus`, for input that `count_plain_tokens` accepts."""
        self._intern_connectors(connectors)
        self._reserve_words(len(self._words) + token_count)
        self.token_count += token_count
        self._counted_word_count += count_sentences(
            sentences, connectors, self._words, self._shards, self.word_counts
        )
        self._prune_pairs(max_pair_count)

    def count_word(self, text: str) -> int:
        """Returns the summed count of the words that format as `text`."""
        return sum(map(self.word_counts.item, find_word_ids(text, self._words)))

    def find_pairs(self, phrase: str, delimiter: str, min_count: int) -> list[tuple[int, int, int]]:
        """Returns (first id, last id, count) for each counted pair that joins into `phrase`."""
        return find_pairs(
            phrase, delimiter, self._words, self._connector_ids, self._shards, min_count
        )

    def export_words(self) -> tuple[list[Key], NDArray[np.int64]]:
        """Returns the words in id order, and their counts."""
        word_count = len(self._words)
        return self._words.take(np.arange(word_count)), self.word_counts[:word_count].copy()

    def export_pairs(self, min_count: int) -> Pairs:
        """Returns the pairs that occurred at least `min_count` times."""
        parts = []
        for shard in self._shards:
            counts = shard.counts()
            indices = np.flatnonzero(counts >= min_count)
            ids, offsets = shard.get_spans(indices)
            parts.append((ids, np.diff(offsets), counts[indices]))
        ids, lengths, counts = map(np.concatenate, zip(*parts, strict=True))
        return Pairs(ids, np.append(0, lengths.cumsum()), counts)

    def decode_pairs(self, pairs: Pairs, delimiter: str) -> list[str]:
        """Returns the joined text of each pair."""
        word_ids, local_ids = np.unique(pairs.ids, return_inverse=True)
        decoder = TokenDecoder(self._words.take(word_ids.astype(np.int64)))
        return decoder.join(local_ids.astype(np.int32), pairs.offsets, delimiter)

    def to_arrays(self) -> archive.Arrays:
        words, word_counts = self.export_words()
        pairs = self.export_pairs(1)
        totals = [self.token_count, self._prune_threshold, self.unknown_id]
        return {
            "totals": np.array(totals, np.int64),
            "keys": archive.encode_json(words),
            "word_counts": word_counts,
            "pair_ids": pairs.ids,
            "pair_offsets": pairs.offsets,
            "pair_counts": pairs.counts,
        }

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays, worker_count: int) -> Self:
        counts = cls(worker_count)
        counts.token_count, counts._prune_threshold, counts.unknown_id = arrays["totals"].tolist()
        word_ids = intern_words(archive.decode_json(arrays["keys"]), counts._words)
        word_count = len(counts._words)
        word_counts = arrays["word_counts"]
        pairs = Pairs(arrays["pair_ids"], arrays["pair_offsets"], arrays["pair_counts"])
        if word_counts.shape != (word_count,):
            raise ValueError(f"word_counts has shape {word_counts.shape}; expected ({word_count},)")
        if pairs.ids.min(initial=0) < 0 or pairs.ids.max(initial=-1) >= word_count:
            raise ValueError(f"pair_ids has a value outside [0, {word_count})")
        counts._add_word_counts(word_ids, word_counts)
        counts._add_pairs(pairs)
        is_connector = np.ones(len(pairs.ids), bool)
        is_connector[pairs.offsets[:-1]] = False
        is_connector[pairs.offsets[1:] - 1] = False
        counts._connector_ids = set(np.flatnonzero(np.bincount(pairs.ids[is_connector])).tolist())
        return counts

    def _intern_connectors(self, connectors: Collection[str]) -> list[int]:
        if connectors is not self._latest_connectors[0]:
            ids = intern_words(sorted(connectors, key=str), self._words).tolist()
            self._connector_ids.update(ids)
            self._latest_connectors = frozenset(connectors), ids
        return self._latest_connectors[1]

    def _reserve_words(self, word_count: int) -> None:
        if word_count > len(self.word_counts):
            # Geometric growth keeps a small update's amortized cost constant.
            capacity = word_count * 5 // 4
            self.word_counts = np.pad(self.word_counts, (0, capacity - len(self.word_counts)))

    def _add_word_counts(self, word_ids: NDArray[np.int32], counts: NDArray[np.int64]) -> None:
        self._reserve_words(len(self._words))
        old_counts = self.word_counts[word_ids]
        self._counted_word_count += int(np.count_nonzero(counts[old_counts == 0]))
        self.word_counts[word_ids] = old_counts + counts

    def _add_pairs(self, pairs: Pairs) -> None:
        pair_shards = pairs.first_ids % len(self._shards)
        for index, shard in enumerate(self._shards):
            mask = pair_shards == index
            starts = pairs.offsets[:-1][mask]
            stops = pairs.offsets[1:][mask]
            shard.index_spans(pairs.ids, starts, stops, pairs.counts[mask], add=True)

    def _prune_pairs(self, max_pair_count: int) -> None:
        while sum(map(len, self._shards)) > max_pair_count:
            self._prune_threshold += 1
            log_info(f"max_vocab_size exceeded: pruning pairs with count < {self._prune_threshold}")
            pairs = self.export_pairs(self._prune_threshold)
            self._shards = [SpanTable() for _ in self._shards]
            self._add_pairs(pairs)


class CountsView(Mapping[str, int]):
    """A live, read-only mapping from each word and joined pair to its count.

    A lookup takes constant time. Iteration decodes every entry, once per view.
    """

    def __init__(self, counts: PhraseCounts, delimiter: str) -> None:
        self._counts = counts
        self._delimiter = delimiter
        self._snapshot: dict[str, int] = {}
        self._snapshot_token_count = 0

    def __getitem__(self, key: str) -> int:
        counts = self._counts
        if self._snapshot_token_count == counts.token_count:
            return self._snapshot[key]
        if not isinstance(key, str):
            raise KeyError(key)
        count = counts.count_word(key)
        if self._delimiter in key:
            count += sum(pair[2] for pair in counts.find_pairs(key, self._delimiter, 1))
        if not count:
            raise KeyError(key)
        return count

    def __iter__(self) -> Iterator[str]:
        return iter(self._get_snapshot())

    def __len__(self) -> int:
        counts = self._counts
        if self._snapshot_token_count != counts.token_count and len(self._delimiter) == 1:
            words = counts.export_words()[0]
            # Two entries can have the same text only through an integer or a delimiter in a word.
            if set(map(type, words)) == {str} and self._delimiter not in "".join(map(str, words)):
                return len(counts)
        return len(self._get_snapshot())

    def __bool__(self) -> bool:
        return bool(self._counts)

    def __repr__(self) -> str:
        return repr(self._get_snapshot())

    def __reduce__(self) -> tuple[type, tuple[dict[str, int]]]:
        return dict, (self._get_snapshot(),)

    def items(self) -> ItemsView[str, int]:
        return self._get_snapshot().items()

    def values(self) -> ValuesView[int]:
        return self._get_snapshot().values()

    def copy(self) -> dict[str, int]:
        return self._get_snapshot().copy()

    def _get_snapshot(self) -> dict[str, int]:
        counts = self._counts
        if self._snapshot_token_count != counts.token_count:
            words, word_counts = counts.export_words()
            pairs = counts.export_pairs(1)
            keys = [*map(str, words), *counts.decode_pairs(pairs, self._delimiter)]
            snapshot: dict[str, int] = {}
            for key, count in zip(keys, np.append(word_counts, pairs.counts).tolist(), strict=True):
                if count:
                    snapshot[key] = snapshot.get(key, 0) + count
            self._snapshot = snapshot
            self._snapshot_token_count = counts.token_count
        return self._snapshot
