"""The epoch loop of every model: threads, callbacks, checkpoints, divergence and signals."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized

import numpy as np

from fastw2v._runtime.signals import defer_signals
from fastw2v._runtime.threads import run_tasks
from fastw2v.training.callbacks import CallbackDispatcher, Progress
from fastw2v.training.checkpoint import Checkpointer, CheckpointError
from fastw2v.training.session import ControlFlags, Session
from fastw2v.training.state import TrainingState


class DivergenceError(ArithmeticError):
    """Training diverged. The message names the setting to change."""


class _StopRequest(Exception):
    """Stops the threads, so that a deferred signal can be handled."""


class Trainer[Task]:
    """Takes `state.run` from its position to its end.

    Args:
        prepare_epoch: Applies what callbacks have changed in the model, before each epoch.
    """

    def __init__(
        self,
        session: Session[Task],
        state: TrainingState,
        callbacks: CallbackDispatcher,
        checkpointer: Checkpointer | None,
        prepare_epoch: Callable[[], None],
    ) -> None:
        assert state.run is not None
        self._session = session
        self._state = state
        self._run = state.run
        self._callbacks = callbacks
        self._checkpointer = checkpointer
        self._prepare_epoch = prepare_epoch
        self._epochs: int = self._run.settings["epochs"]
        self._record_lock = threading.Lock()
        self._initial_unit_count = self._count_units()

    def train(self) -> None:
        self._callbacks.dispatch("on_train_begin")
        while not self._run.is_finished:
            self._callbacks.dispatch("on_epoch_begin")
            epoch = self._run.epoch
            while self._run.epoch == epoch:  # A signal handler may return, and the epoch resumes.
                with defer_signals(self._checkpointer is not None) as signals:
                    self._train_and_checkpoint(signals)
            self._callbacks.dispatch("on_epoch_end")
        self._callbacks.dispatch("on_train_end")

    def _train_and_checkpoint(self, signals: Sized) -> None:
        with self._state.lock.write_lock():
            self._prepare_epoch()
        try:
            self._train_epoch(signals)
            self._finish_epoch()
        except DivergenceError:
            self._state.has_diverged = True
            for weights in self._session.get_weight_arrays():  # A model never holds NaN.
                np.nan_to_num(weights, copy=False, posinf=0, neginf=0)
            raise
        except _StopRequest:
            self._checkpoint_if_finite(will_retry=False)
        except CheckpointError:
            raise
        except Exception:
            if self._session.is_consistent_between_tasks:
                self._checkpoint_if_finite(will_retry=False)
            raise
        else:
            if self._checkpointer:
                self._checkpointer.write(will_retry=not self._run.is_finished)

    def _train_epoch(self, signals: Sized) -> None:
        session = self._session
        self._epoch_loss = float(np.nansum(self._run.task_losses)) if self._run.task_losses else 0.0
        with self._state.lock.write_lock():
            tasks = session.create_tasks(self._run.epoch)
            self._state.active_session = session
        try:
            run_tasks(
                self._run_task,
                self._skip_completed(tasks),
                session.thread_count,
                lambda: self._handle_requests(bool(signals)),
                lambda indexed_task: session.is_ready(indexed_task[1]),
            )
            self._report_progress()
        finally:
            with self._state.lock.write_lock():
                self._state.active_session = None
                session.sync_weights()

    def _skip_completed(self, tasks: Iterable[Task]) -> Iterator[tuple[int, Task]]:
        for task_index, task in enumerate(tasks):
            if self._run.is_done(task_index):
                self._session.mark_done(task)
            else:
                yield task_index, task

    def _run_task(self, thread_index: int, indexed_task: tuple[int, Task]) -> None:
        task_index, task = indexed_task
        with self._state.lock.read_lock():
            result = self._session.run_task(thread_index, task)
            if not result.loss <= self._session.divergence_threshold * result.term_count + 1:
                raise self._create_divergence_error()
            with self._record_lock:
                self._run.record_task(task_index, result)
                self._epoch_loss += result.loss
        self._session.mark_done(task)

    def _handle_requests(self, has_signal: bool) -> None:
        """Runs on the calling thread after each of its tasks."""
        self._report_progress()
        is_due = self._checkpointer is not None and self._checkpointer.is_due()
        flags = self._session.reduce_control_flags(ControlFlags(has_signal, is_due))
        if any(flags):
            self._session.make_consistent()
        if flags.stop:
            raise _StopRequest
        if flags.checkpoint:
            self._checkpoint_if_finite(will_retry=True)

    def _finish_epoch(self) -> None:
        if not self._session.check_finite():
            raise self._create_divergence_error()
        with self._state.lock.write_lock():
            total_loss, mean_loss = self._run.finish_epoch()
            self._state.running_training_loss += total_loss
            self._state.loss_history.append(mean_loss)
            losses = self._state.loss_history[-self._run.epoch :]
            is_last = self._run.epoch >= self._epochs or self._session.has_converged(losses)
            self._run.is_finished = is_last
        if is_last and self._session.has_regressed(losses):
            raise DivergenceError(
                f"training diverged: the final loss is {mean_loss:.4g}, and the best was "
                f"{min(losses):.4g}; {self._session.error_hint}"
            )

    def _checkpoint_if_finite(self, will_retry: bool) -> None:
        """A diverging run never replaces a good checkpoint."""
        if self._checkpointer:
            with self._state.lock.write_lock():
                if self._state.active_session:
                    self._session.sync_weights()
                if self._session.check_finite():
                    self._checkpointer.write(will_retry)

    def _create_divergence_error(self) -> DivergenceError:
        epoch = self._run.epoch + 1
        return DivergenceError(f"training diverged in epoch {epoch}; {self._session.error_hint}")

    def _count_units(self) -> int:
        return self._run.epoch * self._session.units_per_epoch + self._run.unit_count

    def _report_progress(self) -> None:
        if self._callbacks.callbacks:
            progress = Progress(
                epoch=self._run.epoch + 1,
                epochs=self._epochs,
                done=self._count_units(),
                total=self._epochs * self._session.units_per_epoch,
                unit=self._session.unit,
                loss=self._epoch_loss / max(1, self._run.term_count),
                resumed_at=self._initial_unit_count,
            )
            self._callbacks.dispatch("on_progress", progress)
