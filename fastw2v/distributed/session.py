"""Wraps a local session in steps that all ranks take together."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.threads import run_tasks
from fastw2v.parameters.arrays import Floats
from fastw2v.training.session import ControlFlags, Session, TaskResult

# A step's all-reduce is awaited this many steps later, so that no rank waits for it.
_REDUCTION_LAG = 2


class StepStrategy(Protocol):
    """How one model divides an epoch among the ranks."""

    step_count: int
    units_per_epoch: int  # On all ranks together.

    def begin_epoch(self, epoch: int) -> None: ...

    def run_step(self, step: int) -> list[TaskResult]:
        """Trains this rank's part of a step."""

    def synchronize_weights(self, step: int) -> None:
        """Gives every rank the same weights, after `step`."""

    def close(self) -> None: ...


def run_local_tasks[Task](session: Session[Task], tasks: list[Task]) -> list[TaskResult]:
    """Runs independent tasks on the session's threads."""
    results: list[TaskResult] = []
    run_tasks(
        lambda thread_index, task: results.append(session.run_task(thread_index, task)),
        tasks,
        max(1, min(session.thread_count, len(tasks))),
    )
    return results


class DistributedSession(Session[int]):
    """All-reduces the losses and the control flags, so that every rank's trainer decides alike."""

    thread_count = 1
    is_consistent_between_tasks = False

    def __init__(
        self, local: Session[Any], communicator: Communicator, strategy: StepStrategy
    ) -> None:
        self._local = local
        self._communicator = communicator
        self._strategy = strategy
        self.unit = local.unit
        self.units_per_epoch = strategy.units_per_epoch
        self.divergence_threshold = local.divergence_threshold
        self.error_hint = local.error_hint
        self._local_flags = ControlFlags(False, False)
        self._reduced = np.zeros(5)  # A TaskResult, then the number of ranks with each flag.
        checksums = [
            int(weights.view(np.uint32).sum(dtype=np.uint32))
            for weights in local.get_weight_arrays()
        ]
        communicator.require_equal({"the checksum of the starting weights": checksums})

    def create_tasks(self, epoch: int) -> Iterable[int]:
        self._strategy.begin_epoch(epoch)
        return range(self._strategy.step_count)

    def run_task(self, thread_index: int, step: int) -> TaskResult:
        local_result = np.sum([(0, 0, 0), *self._strategy.run_step(step)], axis=0)
        contribution = np.array([*local_result, *self._local_flags], float)
        total = np.empty(5)
        request = self._communicator.comm.Iallreduce(contribution, total)
        self._communicator.pending_requests.append((request, total))
        self._step = step
        if step == self._strategy.step_count - 1:
            self.make_consistent()
        self._await_reductions(_REDUCTION_LAG)
        unit_count, loss, term_count = self._reduced[:3].tolist()
        self._reduced[:3] = 0
        return TaskResult(int(unit_count), loss, int(term_count))

    def _await_reductions(self, max_pending: int) -> None:
        pending = self._communicator.pending_requests
        while len(pending) > max_pending:
            self._communicator.wait(pending[0][0])
            self._reduced += pending.pop(0)[1]

    def reduce_control_flags(self, flags: ControlFlags) -> ControlFlags:
        """Returns the stop and checkpoint flags, OR-reduced across ranks."""
        self._local_flags = flags
        return ControlFlags(bool(self._reduced[3]), bool(self._reduced[4]))

    def make_consistent(self) -> None:
        self._await_reductions(0)
        self._local_flags = ControlFlags(False, False)
        self._reduced[3:] = 0
        self._strategy.synchronize_weights(self._step)

    def sync_weights(self) -> None:
        self._local.sync_weights()

    def get_weight_arrays(self) -> list[Floats]:
        return self._local.get_weight_arrays()

    def has_converged(self, losses: list[float]) -> bool:
        return self._local.has_converged(losses)

    def has_regressed(self, losses: list[float]) -> bool:
        return self._local.has_regressed(losses)

    def close(self) -> None:
        self._strategy.close()
        self._local.close()
