"""The settings of word2vec."""

import dataclasses

from fastw2v._runtime.validation import (
    validate_boolean,
    validate_float,
    validate_integer,
    validate_positive,
)
from fastw2v.parameters.config import (
    ModelConfig,
    define_max_final_vocab,
    define_setting,
    define_window,
    define_workers,
    validate_flag,
)

MAX_NEGATIVES = 10_000


@dataclasses.dataclass(kw_only=True)
class Word2VecConfig(ModelConfig):
    """`Word2Vec` documents each setting."""

    window: int = define_window(5, 2**31 - 1)
    max_final_vocab: int | None = define_max_final_vocab(None)
    max_vocab_size: int | None = define_setting(None, validate_integer, 1)
    sorted_vocab: int = define_setting(1, validate_boolean)
    null_word: int = define_setting(0, validate_boolean, is_resume_parameter=False)
    workers: int = define_workers()
    sg: int = define_setting(0, validate_boolean)
    # A callback may change the learning rates, so the run records its own initial values.
    alpha: float = define_setting(
        0.025,
        validate_positive,
        flags="--alpha",
        help="the initial learning rate",
        is_resume_parameter=False,
    )
    min_alpha: float = define_setting(
        0.0001,
        validate_float,
        0,
        flags="--min-alpha",
        help="the final learning rate",
        is_resume_parameter=False,
    )
    sample: float = define_setting(
        1e-3, validate_float, 0, flags="--sample", help="subsample words more frequent than this"
    )
    negative: int = define_setting(
        5, validate_integer, 0, MAX_NEGATIVES, flags="--negative", help="negatives per prediction"
    )
    ns_exponent: float = define_setting(
        0.75,
        validate_float,
        -100,
        100,
        flags="--ns-exponent",
        help="draw negatives in proportion to count to this power",
    )
    hs: int = define_setting(
        0,
        validate_boolean,
        flags="--hs",
        help="add hierarchical softmax; for it alone, add --negative 0",
        flag_value=1,
    )
    softmax: bool = define_setting(
        False,
        validate_flag,
        flags="--softmax",
        help="use the exact softmax instead, for a small vocabulary",
        flag_value=True,
    )
    cbow_mean: int = define_setting(
        1, validate_boolean, flags="--cbow-sum", help="sum the context's vectors", flag_value=0
    )
    shrink_windows: bool = define_setting(
        True, validate_flag, flags="--fixed-window", help="use the full window", flag_value=False
    )
    shared_negatives: bool = define_setting(
        True,
        validate_flag,
        flags="--fresh-negatives",
        help="draw new negatives for each prediction",
        flag_value=False,
    )

    @property
    def document_mode(self) -> str | None:
        """The kernel's name for how tags are trained, or None without them."""
        return None

    @property
    def layer_size(self) -> int:
        """The number of dimensions of an output row."""
        return self.vector_size

    def validate(self) -> None:
        """Also checks that the losses are compatible."""
        self.sample = self.sample or 0  # gensim accepts None.
        super().validate()
        if self.softmax and (self.hs or self.negative not in (0, Word2VecConfig.negative)):
            raise ValueError(
                f"the exact softmax replaces the other losses, got hs={self.hs} and "
                f"negative={self.negative}; omit both"
            )
        if not (self.hs or self.negative or self.softmax):
            raise ValueError("hs=0 with negative=0 has no loss to train; enable one of them")
