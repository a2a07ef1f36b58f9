"""Decides when a run saves itself, and what a failed save means."""

import errno
import time
import warnings
from collections.abc import Callable
from typing import Any

DEFAULT_CHECKPOINT_SECONDS = 600

# Errors that can clear up, such as a full disk or a network file system's outage.
_TRANSIENT_ERRORS = ("ENOSPC", "EDQUOT", "EIO", "ESTALE", "ETIMEDOUT", "EAGAIN", "EBUSY", "EMFILE")
_MAX_CONSECUTIVE_FAILURES = 3


class CheckpointError(OSError):
    """A checkpoint could not be written. The previous one is intact.

    Attributes:
        model: The model, with everything that it has learned. Save it elsewhere, or resume it.
    """

    model: Any = None


class Checkpointer:
    """Calls `save` on request, and tracks when the next periodic checkpoint is due."""

    def __init__(self, path: str, interval_seconds: float, save: Callable[[str], None]) -> None:
        self._path = path
        self._interval_seconds = interval_seconds
        self._save = save
        self._due_time = time.monotonic() + interval_seconds
        self._failure_count = 0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_time

    def write(self, will_retry: bool) -> None:
        """Saves the model. `will_retry` says whether a later checkpoint will follow.

        Raises:
            CheckpointError: The failure is permanent or repeated, or nothing will retry.
        """
        try:
            self._save(self._path)
            self._failure_count = 0
        except (OSError, TypeError, ValueError) as error:
            self._failure_count += 1
            cause = getattr(error, "strerror", None) or error
            message = f"cannot write the checkpoint {self._path}: {cause}"
            is_transient = errno.errorcode.get(getattr(error, "errno", 0)) in _TRANSIENT_ERRORS
            if not (
                will_retry and is_transient and self._failure_count < _MAX_CONSECUTIVE_FAILURES
            ):
                raise CheckpointError(message) from error
            warnings.warn(f"{message}; training continues, and will retry", stacklevel=1)
        self._due_time = time.monotonic() + self._interval_seconds
