"""Selects or extends word2vec's vocabulary, by gensim's rules."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.parameters.sampling import compute_keep_probabilities
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.text.corpus import Corpus
from fastw2v.text.vocabulary import CountedTokens, Rows, SelectionRule, TrimRule, Vocabulary
from fastw2v.training.state import TrainingState

NULL_WORD = "\0"


def add_null_word(vocabulary: Vocabulary) -> Vocabulary:
    """Appends `NULL_WORD` in place unless it is a key, and returns `vocabulary`."""
    if NULL_WORD not in vocabulary.keys:
        assert vocabulary.counts is not None
        vocabulary.keys.append(NULL_WORD)
        vocabulary.counts = np.append(vocabulary.counts, 1)
    return vocabulary


class VocabularyBuilder(NamedTuple):
    """Attributes:
    update: Appends to the current vocabulary, instead of replacing it.
    """

    config: Word2VecConfig
    binding: Word2VecBinding
    state: TrainingState
    update: bool
    trim_rule: TrimRule | None

    def create_rule(self) -> SelectionRule:
        config = self.config
        unknown_below = self.binding.wv.text_settings.unknown_below if self.update else 0
        limits = [limit for limit in (config.max_vocab_size, config.max_final_vocab) if limit]
        return SelectionRule(
            min_count=max(config.min_count, unknown_below),
            max_size=min(limits, default=None),
            splits_ties=False,
            trim_rule=self.trim_rule,
            sorts_by_count=bool(config.sorted_vocab or self.update),
        )

    def summarize_selection(self, tokens: CountedTokens) -> dict[str, int]:
        """Returns gensim's report of what the rule keeps of `tokens`, and changes nothing."""
        counts = tokens.counts[self.create_rule().select_ids(tokens, tokens.counts)[0]]
        keep_probabilities = compute_keep_probabilities(counts.clip(1), self.config.sample)
        return {
            "num_retained_words": len(counts),
            "drop_unique": len(tokens.counts) - len(counts),
            "retain_total": int(counts.sum()),
            "downsample_unique": int(np.count_nonzero(keep_probabilities < 1)),
            "downsample_total": int(keep_probabilities @ counts),
        }

    def build(self, tokens: CountedTokens) -> None:
        """Gives the model its words and their weights."""
        with self.state.lock.write_lock():
            if isinstance(tokens, Corpus):
                self.binding.validate_tags(tokens)  # Before any weight is replaced.
            rows = self._extend(tokens) if self.update else self._replace_words(tokens)
            if isinstance(tokens, Corpus):
                self.binding.add_corpus(tokens, rows)

    def _replace_words(self, tokens: CountedTokens) -> Rows:
        vocabulary, rows = Vocabulary.select(tokens, self.create_rule(), keep_rare_words=True)
        self.binding.initialize(add_null_word(vocabulary) if self.config.null_word else vocabulary)
        self.binding.wv.text_settings = tokens.text_settings
        self.state.reset()
        return rows

    def _extend(self, tokens: CountedTokens) -> Rows:
        self.binding.apply_edits()
        vocabulary, rows = self.binding.vocabulary.extend(tokens, self.create_rule())
        self.binding.extend(vocabulary)
        wv = self.binding.wv
        if phrases := tokens.text_settings.phrases:  # They may have learned from the new text.
            wv.text_settings = dataclasses.replace(wv.text_settings, phrases=phrases)
        self.state.run = None
        return rows
