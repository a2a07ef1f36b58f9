"""Reports a run's progress: a bar on a terminal or in a notebook, and a log line per epoch."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any, Protocol, Self

from fastw2v._runtime.logger import is_stage_logging_enabled, log_stage
from fastw2v._runtime.notebook import is_in_notebook
from fastw2v.training.callbacks import Callback, Progress

_AUTOMATIC_DELAY_SECONDS = 1.5
_NOTEBOOK_REFRESH_SECONDS = 0.25
_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}{postfix}, {remaining} left"


class _Bar(Protocol):
    def update(self, progress: Progress, seconds: float) -> None: ...

    def hide(self) -> contextlib.AbstractContextManager[None]:
        """Keeps lines that are written meanwhile from mixing with the bar."""

    def close(self) -> None: ...


class ProgressReporter(Callback):
    """As a context manager, it closes the bar before an error prints.

    Args:
        progress: None shows a bar on a terminal or in a notebook, once the run has lasted 1.5
            seconds. True shows it at once, and elsewhere prints a line per epoch to standard
            error. False only logs.
    """

    def __init__(self, progress: bool | None) -> None:
        self._mode = progress
        self._bar: _Bar | None = None
        self._bar_delay = 0.0 if progress else _AUTOMATIC_DELAY_SECONDS
        self._is_bar_pending = progress is not False
        self._latest_progress: Progress | None = None
        self._start_time = time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_train_begin(self, model: Any) -> None:
        log_stage("training {!r}", model)
        self._start_time = time.perf_counter()

    def on_progress(self, model: Any, progress: Progress) -> None:
        self._latest_progress = progress
        seconds = time.perf_counter() - self._start_time
        if self._is_bar_pending and seconds >= self._bar_delay:
            self._is_bar_pending = False
            self._bar = _create_bar(progress)
        if self._bar is not None:
            self._bar.update(progress, seconds)

    def on_epoch_end(self, model: Any) -> None:
        is_printed = self._mode and self._bar is None
        if self._latest_progress and (is_printed or is_stage_logging_enabled()):
            line = _format_status(self._latest_progress, time.perf_counter() - self._start_time)
            with self._bar.hide() if self._bar else contextlib.nullcontext():
                log_stage("{}", line)
            if is_printed and sys.stderr is not None:
                print(line, file=sys.stderr)

    def on_train_end(self, model: Any) -> None:
        self.close()
        if progress := self._latest_progress:
            seconds = time.perf_counter() - self._start_time
            unit_count = progress.done - progress.resumed_at
            log_stage("trained on {:,} {} in {:.1f} s", unit_count, progress.unit, seconds)


@contextlib.contextmanager
def add_reporter(callbacks: list[Callback], progress: bool | None) -> Iterator[list[Callback]]:
    """Yields `callbacks`, preceded by a `ProgressReporter`."""
    with ProgressReporter(progress) as reporter:
        yield [reporter, *callbacks]


def _format_status(progress: Progress, seconds: float) -> str:
    throughput = (progress.done - progress.resumed_at) / max(seconds, 1e-9)
    return (
        f"epoch {progress.epoch}/{progress.epochs}: loss {progress.loss:.4f}, "
        f"{throughput / 1e6:.2f}M {progress.unit}/s"
    )


def _create_bar(progress: Progress) -> _Bar | None:
    if is_in_notebook():
        return _NotebookBar()
    is_terminal = getattr(sys.stderr, "isatty", bool)()
    return _TerminalBar(progress) if is_terminal else None


class _TerminalBar:
    def __init__(self, progress: Progress) -> None:
        from tqdm import tqdm

        # A subclass disables the monitor thread for this bar alone.
        bar_class = type("ProgressBar", (tqdm,), {"monitor_interval": 0})
        self._bar = bar_class(
            desc=f"epoch {progress.epoch}/{progress.epochs}",
            total=progress.total,
            initial=progress.done,
            unit=f" {progress.unit}",
            unit_scale=True,
            dynamic_ncols=True,
            bar_format=_BAR_FORMAT,
        )

    def update(self, progress: Progress, seconds: float) -> None:
        self._bar.set_description_str(f"epoch {progress.epoch}/{progress.epochs}", refresh=False)
        self._bar.set_postfix_str(f"loss {progress.loss:.4f}", refresh=False)
        self._bar.update(progress.done - self._bar.n)

    @contextlib.contextmanager
    def hide(self) -> Iterator[None]:
        self._bar.clear()
        yield
        self._bar.refresh()

    def close(self) -> None:
        self._bar.close()


class _NotebookBar:
    """An HTML element that is updated in place. It needs no widgets, and is saved with the cell."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._latest: tuple[Progress, float] | None = None
        self._next_refresh = 0.0

    def update(self, progress: Progress, seconds: float) -> None:
        self._latest = progress, seconds
        if seconds >= self._next_refresh:
            self._next_refresh = seconds + _NOTEBOOK_REFRESH_SECONDS
            trained = progress.done - progress.resumed_at
            remaining = seconds * (progress.total - progress.done) / max(trained, 1)
            self._render(progress, f"{_format_status(progress, seconds)}, {remaining:.0f} s left")

    def hide(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def close(self) -> None:
        if self._latest:
            progress, seconds = self._latest
            self._render(progress, f"{_format_status(progress, seconds)}, {seconds:.1f} s in all")

    def _render(self, progress: Progress, status: str) -> None:
        element = f'<progress value="{progress.done}" max="{progress.total}"></progress>'
        bundle = {"text/html": f"{element} {status}", "text/plain": status}
        if self._handle is None:
            display = sys.modules["IPython.display"].display  # The kernel has imported it.
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
