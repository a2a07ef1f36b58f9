"""The settings of the language model."""

import dataclasses
from typing import Literal, get_args

from fastw2v._runtime.validation import validate_float, validate_integer, validate_positive
from fastw2v.parameters.config import (
    ModelConfig,
    define_epochs,
    define_max_final_vocab,
    define_setting,
    define_window,
    validate_option,
)
from fastw2v.vectors.formats.layout import MAX_VECTOR_SIZE

Context = Literal["left", "both", "nearby"]


@dataclasses.dataclass(kw_only=True)
class LanguageModelConfig(ModelConfig):
    """`LanguageModel` documents each setting."""

    epochs: int = define_epochs(2)
    window: int = define_window(4, 1000)
    max_final_vocab: int = define_max_final_vocab(10_000)
    context: Context = define_setting("left", validate_option, get_args(Context))
    hidden_size: int = define_setting(128, validate_integer, 1, MAX_VECTOR_SIZE)
    learning_rate: float = define_setting(0.1, validate_positive)
    held_out: float = define_setting(0.05, validate_float, 0, 0.5)

    @property
    def context_size(self) -> int:
        """The number of words in the network's input."""
        return {"left": self.window, "both": 2 * self.window, "nearby": 1}[self.context]
