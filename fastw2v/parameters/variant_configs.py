"""The settings that FastText and Doc2Vec add to word2vec's."""

import dataclasses

from fastw2v._runtime.validation import validate_boolean, validate_integer
from fastw2v.parameters.config import define_epochs, define_setting, define_window
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.vectors.formats.layout import MAX_VECTOR_SIZE
from fastw2v.vectors.subwords.ngrams import MAX_BUCKETS, MAX_NGRAM_LENGTH


@dataclasses.dataclass(kw_only=True)
class FastTextConfig(Word2VecConfig):
    """`FastText` documents each setting."""

    min_n: int = define_setting(
        3, validate_integer, 0, MAX_NGRAM_LENGTH, flags="--min-n", help="the shortest n-gram"
    )
    max_n: int = define_setting(
        6, validate_integer, 0, MAX_NGRAM_LENGTH, flags="--max-n", help="the longest n-gram"
    )
    bucket: int = define_setting(
        2_000_000, validate_integer, 0, MAX_BUCKETS, flags="--bucket", help="n-gram hash buckets"
    )
    word_ngrams: int = define_setting(1, validate_integer, 0)

    def validate(self) -> None:
        """Also sets `bucket` to 0 if no n-gram length is in range."""
        super().validate()
        _reject_softmax(self)
        if self.word_ngrams != 1:
            raise NotImplementedError(
                f"word_ngrams must be 1, got {self.word_ngrams}; word n-grams are for classifiers"
            )
        if self.max_n < max(1, self.min_n):
            self.bucket = 0


@dataclasses.dataclass(kw_only=True)
class Doc2VecConfig(Word2VecConfig):
    """`Doc2Vec` documents each setting. As in gensim, `sg=1` means DBOW."""

    epochs: int = define_epochs(10)
    window: int = define_window(5, 2**31 - 1, min_window=0)
    dbow_words: int = define_setting(
        0, validate_boolean, flags="--dbow-words", help="with --dbow, train words too", flag_value=1
    )
    dm_concat: int = define_setting(
        0, validate_boolean, flags="--dm-concat", help="concatenate the inputs", flag_value=1
    )
    dm_tag_count: int = define_setting(1, validate_integer, 1)

    @property
    def document_mode(self) -> str:
        if self.sg:
            return "dbow_words" if self.dbow_words else "dbow"
        return "dm_concat" if self.dm_concat else "dm"

    @property
    def layer_size(self) -> int:
        input_count = self.dm_tag_count + 2 * self.window
        return self.vector_size * (input_count if self.document_mode == "dm_concat" else 1)

    def validate(self) -> None:
        """Also adds the null word, if concatenation needs it as padding."""
        super().validate()
        _reject_softmax(self)
        if self.document_mode != "dbow":  # DBOW has no window, so Graph2Vec passes 0.
            validate_integer("window", self.window, 1)
        self.null_word |= self.document_mode == "dm_concat"
        if self.layer_size > MAX_VECTOR_SIZE:
            raise ValueError(
                f"(dm_tag_count + 2 * window) * vector_size must be at most {MAX_VECTOR_SIZE:,} "
                f"with dm_concat=1, got {self.layer_size:,}"
            )


def _reject_softmax(config: Word2VecConfig) -> None:
    if config.softmax:
        raise ValueError("the exact softmax is only for plain word2vec; omit softmax=True")
