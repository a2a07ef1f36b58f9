"""The events that a trainer reports."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Progress(NamedTuple):
    """The position of a run.

    Attributes:
        epoch: The current epoch, from 1.
        epochs: The number of epochs in the run.
        done: The units trained so far, over all epochs.
        total: The units in the whole run.
        unit: "words" or "pairs".
        loss: The mean loss of the current epoch so far.
        resumed_at: The value of `done` when this call of `train` began.
    """

    epoch: int
    epochs: int
    done: int
    total: int
    unit: str
    loss: float
    resumed_at: int = 0


class Callback:
    """Receives training events. Override any method. gensim's `CallbackAny2Vec` works too.

    Every method runs on the thread that called `train`. An exception stops the run.
    """

    def on_train_begin(self, model: Any) -> None:
        """Runs before the first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Runs before each epoch."""

    def on_progress(self, model: Any, progress: Progress) -> None:
        """Runs many times a second, while other threads continue to train."""

    def on_epoch_end(self, model: Any) -> None:
        """Runs after each epoch, whose loss is `model.loss_history[-1]`."""

    def on_train_end(self, model: Any) -> None:
        """Runs after the last epoch."""


_EVENTS = [name for name in vars(Callback) if name.startswith("on_")]


def validate_callbacks(callbacks: Iterable[Callback] | None) -> list[Callback]:
    if hasattr(callbacks, "on_epoch_end") or callable(callbacks):
        raise TypeError(f"callbacks must be a list of Callback objects, got {callbacks!r}")
    validated = list(callbacks or ())
    for callback in validated:
        if isinstance(callback, type) or not any(hasattr(callback, name) for name in _EVENTS):
            raise TypeError(
                f"a callback must be an object with {' or '.join(_EVENTS)}, got {callback!r}"
            )
    return validated


class CallbackDispatcher(NamedTuple):
    """Callbacks, and the model that they receive."""

    callbacks: list[Callback]
    model: object

    def dispatch(self, event: str, *arguments: object) -> None:
        for callback in self.callbacks:
            if handler := getattr(callback, event, None):
                handler(self.model, *arguments)
