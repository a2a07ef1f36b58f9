"""Runs GIL-free work on Python threads. No thread outlives its call, so `fork` stays safe."""

import contextlib
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator


def map_ordered[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, on threads, with at most `threads + 2` items ahead of the consumer.

    A StopIteration from `function` becomes a RuntimeError, as in any generator.
    """
    remaining = iter(items)
    first_two = list(itertools.islice(remaining, 2))
    if threads == 1 or len(first_two) < 2:
        for item in itertools.chain(first_two, remaining):
            yield function(item)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        pending = deque(pool.submit(function, item) for item in first_two)
        del first_two
        for item in remaining:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _TaskQueue[Item]:
    """Assigns tasks in order, and wakes a waiting thread only when its task is ready."""

    def __init__(self, tasks: Iterator[Item], is_ready: Callable[[Item], bool]) -> None:
        self.errors: list[BaseException] = []
        self._tasks = tasks
        self._is_ready = is_ready
        self._lock = threading.Lock()
        self._waiting: dict[threading.Lock, Item] = {}

    def iterate_tasks(self) -> Iterator[Item]:
        """Yields one thread's tasks. Requesting a task marks the previous one as finished."""
        wakeup = threading.Lock()
        wakeup.acquire()
        while True:
            with self._lock:
                if self._waiting:
                    self._wake_threads()
                if self.errors or not (taken := list(itertools.islice(self._tasks, 1))):
                    return
                if must_wait := not self._is_ready(taken[0]):
                    self._waiting[wakeup] = taken[0]
            if must_wait:
                wakeup.acquire()
            if self.errors:
                return
            yield taken[0]

    def cancel(self, error: BaseException) -> None:
        with self._lock:
            self.errors.append(error)
            self._wake_threads()

    def _wake_threads(self) -> None:
        for wakeup, task in list(self._waiting.items()):
            if self.errors or self._is_ready(task):
                # Released first, so that a KeyboardInterrupt here cannot strand the thread.
                if wakeup.locked():
                    wakeup.release()
                del self._waiting[wakeup]


def run_tasks[Item](
    work: Callable[[int, Item], None],
    tasks: Iterable[Item],
    threads: int,
    between: Callable[[], None] = lambda: None,
    is_ready: Callable[[Item], bool] = lambda _: True,
) -> None:
    """Calls `work(thread_index, task)` for each task, on at most one thread per task.

    An error or Ctrl-C stops each thread after its current task, and is raised once all have
    stopped.

    Args:
        work: Runs one task.
        tasks: The tasks, which are assigned in order.
        threads: The maximum thread count, including the caller, whose index is 0.
        between: Called on thread 0 after each of its tasks.
        is_ready: Whether a task may start. It may depend only on earlier tasks having finished.
    """
    remaining = iter(tasks)
    first_tasks = list(itertools.islice(remaining, max(1, threads)))
    thread_count = len(first_tasks)
    queue = _TaskQueue(itertools.chain(iter(first_tasks), remaining), is_ready)
    del first_tasks

    def run_worker(thread_index: int) -> None:
        try:
            for task in queue.iterate_tasks():
                work(thread_index, task)
                if thread_index == 0:
                    between()
        except BaseException as error:
            queue.cancel(error)

    workers = [
        threading.Thread(target=run_worker, args=(index,)) for index in range(1, thread_count)
    ]
    try:
        for worker in workers:
            worker.start()
        run_worker(0)
    except BaseException as error:
        queue.cancel(error)
    for worker in workers:
        while worker.is_alive():
            try:
                worker.join()
            except KeyboardInterrupt as error:
                queue.cancel(error)
    if queue.errors:
        if isinstance(queue.errors[0], StopIteration):  # It would silently end the caller's loop.
            raise RuntimeError("a task raised StopIteration") from queue.errors[0]
        raise queue.errors[0]


class ReadWriteLock:
    """Admits any number of readers, or one writer. A waiting writer blocks new readers."""

    def __init__(self) -> None:
        _LOCKS.add(self)
        self._entry_lock = threading.RLock()
        self._reader_exited = threading.Condition()
        self._reader_ids: set[int] = set()

    @contextlib.contextmanager
    def read_lock(self) -> Iterator[None]:
        try:
            with self._entry_lock:
                self._reader_ids.add(threading.get_ident())
            yield
        finally:
            with self._reader_exited:
                self._reader_ids.discard(threading.get_ident())
                self._reader_exited.notify_all()

    @contextlib.contextmanager
    def write_lock(self) -> Iterator[None]:
        with self._entry_lock:
            with self._reader_exited:
                # A signal handler may run inside a reader, and must not wait for it.
                self._reader_exited.wait_for(lambda: self._reader_ids <= {threading.get_ident()})
            yield


_LOCKS: weakref.WeakSet[ReadWriteLock] = weakref.WeakSet()


def _reset_locks() -> None:
    """Prevents a forked child from waiting for threads that exist only in its parent."""
    for lock in list(_LOCKS):
        ReadWriteLock.__init__(lock)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_locks)
