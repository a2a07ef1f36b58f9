"""One call of `train`: selects the run to start or resume, and hands it to the trainer."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from fastw2v._runtime.logger import log_info
from fastw2v._runtime.validation import validate_positive
from fastw2v.distributed.cluster import Cluster
from fastw2v.io import archive
from fastw2v.io.files import Path, check_writable, resolve_local_path
from fastw2v.models.binding import VectorBinding
from fastw2v.parameters.config import ModelConfig
from fastw2v.training.callbacks import Callback, CallbackDispatcher, validate_callbacks
from fastw2v.training.checkpoint import Checkpointer, CheckpointError
from fastw2v.training.session import Session
from fastw2v.training.state import Fingerprints, Run, TrainingState, list_differences
from fastw2v.training.trainer import Trainer


@dataclasses.dataclass
class RunOptions:
    """The arguments that the constructor and `train` share."""

    callbacks: list[Callback]
    checkpoint: Path | None
    checkpoint_every: float
    resume: bool

    def __post_init__(self) -> None:
        self.callbacks = validate_callbacks(self.callbacks)
        self.checkpoint_every = validate_positive("checkpoint_every", self.checkpoint_every)


def check_checkpoint_path(path: Path, kind: str, resume: bool) -> None:
    """Raises if the file cannot be written, or holds something that must not be replaced."""
    check_writable(path, compress=False)
    local_path = resolve_local_path(path)
    if not os.path.exists(local_path) or not os.path.getsize(local_path):
        return
    if not archive.is_archive(path):
        raise ValueError(f"{path} is not a checkpoint, and would be replaced by one")
    with archive.open_archive(path, kind, "r") as arrays:
        run = archive.decode_json(arrays["run"]) if "run" in arrays else None
        status = run and ("a finished" if run["is_finished"] else "an unfinished")
    if run is None:
        raise ValueError(f"{path} is a saved model, not a checkpoint; choose another file")
    if not resume:
        raise ValueError(
            f"{path} holds {status} run, which a new run would replace; "
            "delete the file, or pass resume=True"
        )


@dataclasses.dataclass
class RunLauncher:
    """Attributes:
    model: Only passed on, to the callbacks and in a `CheckpointError`.
    read_checkpoint: Returns a checkpoint's arrays in the current format version.
    write_checkpoint: Saves the model.
    """

    model: object
    config: ModelConfig
    state: TrainingState
    binding: VectorBinding
    cluster: Cluster
    options: RunOptions
    read_checkpoint: Callable[[Path], archive.Arrays]
    write_checkpoint: Callable[[Path], None]

    def select_run(
        self, settings: dict[str, Any], get_fingerprints: Callable[[], Fingerprints]
    ) -> Run:
        """Returns a new run, or the one to resume. A checkpoint's weights become the model's.

        Args:
            settings: The run's own arguments, such as `epochs`, which a resume must repeat.
            get_fingerprints: Returns the checksum of this rank's training data.
        """
        settings = (
            self.config.get_resume_parameters() | settings | {"rank_count": self.cluster.size}
        )
        requested = Run(settings, self._defer_fingerprints(get_fingerprints))
        path = self.options.checkpoint
        has_checkpoint = self.options.resume and path is not None and archive.is_archive(path)
        status = {
            "resume": self.options.resume,
            "having a checkpoint": path is not None,
            "finding its file": has_checkpoint,
        }
        self.cluster.require_equal(lambda: settings | requested.get_fingerprints() | status)
        if has_checkpoint and path is not None:
            run = self._restore_checkpoint(path, requested)
        elif self.options.resume and self.state.run:
            run = self.state.run
            run.validate_resume(requested)
        else:
            run = requested
        if run is not requested:
            log_info(f"resuming with {run.epoch} of {settings['epochs']} epochs done")
        elif self.options.resume:
            log_info("there is no checkpoint yet, so training starts from the beginning")
        if self.state.has_diverged:
            raise RuntimeError("this model has diverged; call build_vocab to reinitialize it")
        return run

    def _defer_fingerprints(
        self, get_data: Callable[[], Fingerprints]
    ) -> Callable[[], Fingerprints]:
        """Captures the initial state now, and computes its checksums on first use."""
        keys = self.binding.vocabulary.keys
        with self.state.lock.write_lock():
            locks = self.binding.prepare_weights()
        pretrained = self.state.pretrained_fingerprint
        resumed_epochs = self.state.run.epoch if self.options.resume and self.state.run else 0
        earlier_epochs = len(self.state.loss_history) - resumed_epochs

        @functools.cache
        def get_fingerprints() -> Fingerprints:
            frozen_rows = "none"
            if locks is not None:
                frozen_count = np.count_nonzero(locks != 1)
                frozen_rows = f"{frozen_count:,} words with {archive.compute_checksum(locks)}"
            keys_checksum = archive.compute_checksum(archive.encode_json(keys))
            return self.cluster.combine_fingerprints(get_data()) | {
                "vocabulary": f"{len(keys):,} words with {keys_checksum}",
                "pretrained_vectors": pretrained,
                "frozen_rows": frozen_rows,
                "earlier_training": f"{earlier_epochs} epochs",
            }

        return get_fingerprints

    def _restore_checkpoint(self, path: Path, requested: Run) -> Run:
        arrays = self.read_checkpoint(path)
        stored = Run.from_arrays(arrays)
        if stored is None:
            raise ValueError(f"{os.fspath(path)} is no longer a checkpoint")
        stored.validate_resume(requested)
        with self.state.lock.write_lock():
            self.binding.import_arrays(arrays)
            self.state.import_arrays(arrays)
            self.binding.prepare_weights()
            self.state.run = stored
        return stored

    def count_earlier_epochs(self, run: Run) -> int:
        """Returns the number of epochs that the model was trained for before `run`."""
        return len(self.state.loss_history) - run.epoch

    def train(self, session: Session[Any], run: Run) -> None:
        """Runs the epochs. If that raises, the model keeps the run, for `resume`."""
        fixed_settings = self._get_fixed_settings()
        keys = self.binding.vocabulary.keys

        def prepare_epoch() -> None:
            if changes := list_differences(fixed_settings, self._get_fixed_settings()):
                raise RuntimeError(f"a setting cannot change during training: {'; '.join(changes)}")
            self.binding.prepare_weights()
            if self.binding.vocabulary.keys is not keys:
                raise RuntimeError("the keys of wv cannot change during training")

        if self.state.run is not run:
            self.state.running_training_loss = 0.0
        self.state.run = run
        callbacks = CallbackDispatcher(self.options.callbacks, self.model)
        try:
            Trainer(
                session, self.state, callbacks, self._create_checkpointer(), prepare_epoch
            ).train()
        except CheckpointError as error:
            error.model = self.model
            raise
        finally:
            session.close()
        self.state.run = None

    def _get_fixed_settings(self) -> dict[str, Any]:
        return self.config.get_resume_parameters() | {"epochs": self.config.epochs}

    def _create_checkpointer(self) -> Checkpointer | None:
        if self.options.checkpoint is None:
            return None
        return Checkpointer(
            os.path.abspath(resolve_local_path(self.options.checkpoint)),
            self.options.checkpoint_every,
            lambda path: self.cluster.run_on_root(lambda: self.write_checkpoint(path)),
        )
