"""Defers SIGINT and SIGTERM until the current work is in a consistent state."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

# Launchers often forward one signal twice, so a second SIGINT counts only after this interval.
_DEBOUNCE_SECONDS = 1


@contextlib.contextmanager
def defer_signals(fatal_too: bool) -> Iterator[dict[int, float]]:
    """Yields {signal number: arrival time}, and raises those signals again on exit.

    A signal whose default action terminates the process is deferred only if `fatal_too`.
    """
    caught: dict[int, float] = {}

    def record_signal(number: int, _frame: object) -> None:
        elapsed = time.monotonic() - caught.setdefault(number, time.monotonic())
        if number == signal.SIGINT and elapsed > _DEBOUNCE_SECONDS:
            raise KeyboardInterrupt

    previous = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handler = signal.getsignal(number)
                if callable(handler) or (fatal_too and handler == signal.SIG_DFL):
                    previous[number] = signal.signal(number, record_signal)
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for caught_number in caught:
            signal.raise_signal(caught_number)
