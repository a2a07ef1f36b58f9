"""The interface between the trainer and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from fastw2v._runtime.threads import map_ordered
from fastw2v.parameters.arrays import Floats

# No healthy weight comes near this, and a dot product of such weights still fits in float32.
MAX_WEIGHT = 1e6

_SCAN_BLOCK_FLOATS = 2**19


class TaskResult(NamedTuple):
    """The units that a task trained, its summed loss, and the number of terms in that sum."""

    unit_count: int
    loss: float
    term_count: int


class ControlFlags(NamedTuple):
    """Requests to the trainer, which it handles between tasks."""

    stop: bool
    checkpoint: bool


class Session[Task](ABC):
    """One run of one model on one back end, divided into tasks of some tens of milliseconds.

    Attributes:
        thread_count: The number of threads that call `run_task`.
        unit: What `units_per_epoch` counts.
        divergence_threshold: A mean loss that only a diverged run reaches.
        error_hint: Names the setting to change after divergence.
        is_consistent_between_tasks: If False, the weights can be saved only after
            `make_consistent` or a whole epoch.
    """

    thread_count: int
    unit: str
    units_per_epoch: int
    divergence_threshold: float
    error_hint: str
    is_consistent_between_tasks = True

    @abstractmethod
    def create_tasks(self, epoch: int) -> Iterable[Task]:
        """Reads the model's weights, and returns the epoch's tasks: the same on a resume."""

    @abstractmethod
    def run_task(self, thread_index: int, task: Task, /) -> TaskResult:
        """Trains one task. Threads call it concurrently."""

    @abstractmethod
    def get_weight_arrays(self) -> list[Floats]:
        """Returns views of the model's trained weights, which are valid after `sync_weights`."""

    def sync_weights(self) -> None:
        """Makes the model's weights reflect the completed tasks. No task runs meanwhile."""

    def close(self) -> None:
        """Releases the session's resources."""

    def check_finite(self) -> bool:
        """Returns whether every weight is below `MAX_WEIGHT` in magnitude."""
        return check_weight_range(self.get_weight_arrays(), self.thread_count)

    def is_ready(self, task: Task, /) -> bool:
        """Returns whether the earlier tasks that `task` depends on are done."""
        return True

    def mark_done(self, task: Task, /) -> None:
        """Records a task that was trained, now or before an interruption."""

    def reduce_control_flags(self, flags: ControlFlags) -> ControlFlags:
        """Takes the local requests after a task, and returns those to handle now."""
        return flags

    def make_consistent(self) -> None:
        """Runs before a stop or a checkpoint within an epoch."""

    def has_converged(self, losses: list[float]) -> bool:
        """Returns whether the run ends early, given the mean loss of each of its epochs."""
        return False

    def has_regressed(self, losses: list[float]) -> bool:
        """Returns whether a finished run's last loss is so far above its best that it failed."""
        return False


def check_weight_range(arrays: Iterable[Floats], thread_count: int = 1) -> bool:
    """Returns whether every value is below `MAX_WEIGHT` in magnitude. NaN is not."""
    blocks: list[Floats] = []
    for array in arrays:
        step = max(1, _SCAN_BLOCK_FLOATS // max(1, array[:1].size))
        blocks += [array[start : start + step] for start in range(0, len(array), step)]
    results = map_ordered(_is_in_range, blocks, max(1, min(thread_count, len(blocks) // 4)))
    return all(list(results))


def _is_in_range(block: Floats) -> bool:
    return bool(block.max() < MAX_WEIGHT and block.min() > -MAX_WEIGHT)
