"""The settings of GloVe."""

import dataclasses
from typing import Literal, get_args

from fastw2v._runtime.validation import (
    validate_float,
    validate_integer,
    validate_positive,
)
from fastw2v.counts.counting import Weighting, Window
from fastw2v.counts.summing import MemoryBudget
from fastw2v.parameters.config import (
    ModelConfig,
    define_epochs,
    define_max_final_vocab,
    define_setting,
    define_window,
    define_workers,
    validate_flag,
    validate_option,
)
from fastw2v.text.corpus import DEFAULT_MEMORY

Combine = Literal["sum", "mean", "word", "context", "concat"]

# The settings that `cooccurrence` takes too.
COUNTING_SETTINGS = ("window", "min_count", "symmetric", "weighting", "max_final_vocab")


@dataclasses.dataclass(kw_only=True)
class GloVeConfig(ModelConfig):
    """`GloVe` documents each setting."""

    epochs: int = define_epochs(25)
    window: int = define_window(15, 1_000_000)
    max_final_vocab: int | None = define_max_final_vocab(None)
    workers: int = define_workers()
    memory: int = define_setting(DEFAULT_MEMORY, validate_integer, 0, is_resume_parameter=False)
    weighting: Weighting = define_setting(
        "distance",
        validate_option,
        ("distance", "flat", "document"),
        flags="--weighting",
        help="the weight of a pair",
    )
    symmetric: bool = define_setting(
        True,
        validate_flag,
        flags="--left-only",
        help="count each pair once, in text order",
        flag_value=False,
    )
    learning_rate: float = define_setting(
        0.05, validate_positive, flags="--learning-rate", help="AdaGrad's learning rate"
    )
    x_max: float = define_setting(
        100, validate_positive, flags="--x-max", help="the count that gets full weight"
    )
    alpha: float = define_setting(
        0.75,
        validate_float,
        0,
        100,
        flags="--weight-exponent",
        help="the exponent of the weight of smaller counts",
    )
    grad_clip: float = define_setting(
        100, validate_positive, flags="--grad-clip", help="the bound on each gradient component"
    )
    tolerance: float | None = define_setting(
        None,
        validate_float,
        0,
        1,
        flags="--tolerance",
        help="stop once epochs lower the loss by less than this fraction",
    )
    combine: Combine | None = define_setting(
        None,
        validate_option,
        get_args(Combine),
        flags="--combine",
        help="how to combine a word's two vectors (default: sum)",
        is_resume_parameter=False,
    )

    def validate(self) -> None:
        """Also checks the memory budget and the combination of counting settings."""
        super().validate()
        MemoryBudget.create(self.memory, self.workers)
        Window.create(self.window, self.symmetric, self.weighting)
