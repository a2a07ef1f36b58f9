"""What a model records about its training, beside the weights."""

import dataclasses
import math
from array import array
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastw2v._runtime.threads import ReadWriteLock
from fastw2v._runtime.validation import validate_integer
from fastw2v.io import archive
from fastw2v.training.session import Session, TaskResult

type Fingerprints = dict[str, str]


@dataclasses.dataclass
class Run:
    """The position of one call of `train`.

    Random numbers and learning rates are functions of the seed and the position, so this and the
    weights are all that resuming needs.

    Attributes:
        settings: The values that a resumed run must repeat.
        get_fingerprints: Returns checksums of the data. It reads all of it, so it is lazy.
        task_layout: The back end's parameters for dividing an epoch, fixed at the first start.
        epoch: The number of completed epochs.
        unit_count, term_count: The totals of the completed tasks of the current epoch.
        task_losses: The loss of each task of the current epoch; NaN or absent if not done.
    """

    settings: dict[str, Any]
    get_fingerprints: Callable[[], Fingerprints]
    task_layout: list[int] = dataclasses.field(default_factory=list)
    epoch: int = 0
    is_finished: bool = False
    unit_count: int = 0
    term_count: int = 0
    task_losses: "array[float]" = dataclasses.field(default_factory=lambda: array("d"))

    def is_done(self, task_index: int) -> bool:
        return task_index < len(self.task_losses) and not math.isnan(self.task_losses[task_index])

    def record_task(self, task_index: int, result: TaskResult) -> None:
        self.task_losses.extend([math.nan] * (task_index + 1 - len(self.task_losses)))
        self.task_losses[task_index] = result.loss
        self.unit_count += result.unit_count
        self.term_count += result.term_count

    def finish_epoch(self) -> tuple[float, float]:
        """Returns the epoch's summed loss and mean loss."""
        total_loss = math.fsum(self.task_losses)  # Exact, so independent of the task order.
        mean_loss = total_loss / max(1, self.term_count)
        self.epoch += 1
        self.unit_count = 0
        self.term_count = 0
        self.task_losses = array("d")
        return total_loss, mean_loss

    def validate_resume(self, requested: "Run") -> None:
        """Raises ValueError with each setting, or else each part of the data, that differs."""
        differences = list_differences(self.settings, requested.settings) or list_differences(
            self.get_fingerprints(), requested.get_fingerprints()
        )
        if differences:
            raise ValueError(f"cannot resume: {'; '.join(differences)}")

    def export_arrays(self) -> archive.Arrays:
        stored = {
            "settings": self.settings,
            "fingerprints": self.get_fingerprints(),
            "task_layout": self.task_layout,
            "epoch": self.epoch,
            "is_finished": self.is_finished,
            "unit_count": self.unit_count,
            "term_count": self.term_count,
        }
        return {"run": archive.encode_json(stored), "run_losses": np.array(self.task_losses)}

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> Self | None:
        """Returns None for a saved model that is not a checkpoint."""
        if "run" not in arrays:
            return None
        stored = archive.decode_json(arrays["run"])
        return cls(
            settings=dict(stored["settings"]),
            get_fingerprints=dict(stored["fingerprints"]).copy,
            task_layout=[
                validate_integer("task_layout", size, 1) for size in stored["task_layout"]
            ],
            epoch=validate_integer("epoch", stored["epoch"], 0),
            is_finished=bool(stored["is_finished"]),
            unit_count=validate_integer("unit_count", stored["unit_count"], 0),
            term_count=validate_integer("term_count", stored["term_count"], 0),
            task_losses=array("d", arrays["run_losses"].tolist()),
        )


def list_differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [
        f"{name} was {value}, and is now {new.get(name)}"
        for name, value in old.items()
        if value != new.get(name)
    ]


class TrainingState:
    """A model's training history, and the lock that orders training against saving.

    Attributes:
        loss_history: The mean loss of each epoch so far.
        running_training_loss: The summed loss of the latest run's completed epochs.
        has_diverged: Whether the weights must be reinitialized before more training.
        pretrained_fingerprint: Identifies the vectors that `start_from` copied.
        run: The unfinished run, or the finished one in a checkpoint, or None.
        lock: Tasks hold it for reading. Whoever needs a snapshot holds it for writing.
        is_busy: Whether a method that changes the model is running.
        active_session: The session whose epoch is in progress, or None.
    """

    def __init__(self) -> None:
        self.lock = ReadWriteLock()
        self.is_busy = False
        self.active_session: Session[Any] | None = None
        self.running_training_loss = 0.0
        self.reset()

    def reset(self) -> None:
        """Forgets the history, for reinitialized weights."""
        self.loss_history: list[float] = []
        self.has_diverged = False
        self.pretrained_fingerprint = "none"
        self.run: Run | None = None

    def export_arrays(self) -> archive.Arrays:
        stored = {
            "loss_history": self.loss_history,
            "running_training_loss": self.running_training_loss,
            "has_diverged": self.has_diverged,
            "pretrained": self.pretrained_fingerprint,
        }
        run_arrays = self.run.export_arrays() if self.run else {}
        return {"state": archive.encode_json(stored), **run_arrays}

    def import_arrays(self, arrays: archive.Arrays) -> None:
        stored = archive.decode_json(arrays["state"])
        self.run = Run.from_arrays(arrays)
        self.loss_history = list(map(float, stored["loss_history"]))
        self.running_training_loss = float(stored["running_training_loss"])
        self.has_diverged = bool(stored["has_diverged"])
        self.pretrained_fingerprint = stored["pretrained"]
