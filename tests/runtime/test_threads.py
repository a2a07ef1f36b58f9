import threading
import time

import pytest

from fastw2v._runtime.threads import map_ordered, run_tasks


@pytest.mark.parametrize("threads", [1, 4])
def test_stop_iteration_is_an_error(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(map_ordered(next, map(iter, ["a", "", "b"]), threads))
    with pytest.raises(RuntimeError, match="StopIteration"):
        run_tasks(lambda _, text: next(iter(text)), ["a", "", "b"], threads)


def test_single_task_starts_no_thread():
    calls = []
    run_tasks(lambda index, _: calls.append((index, threading.active_count())), iter("a"), 128)
    assert calls == [(0, threading.active_count())]


@pytest.mark.parametrize("threads", [1, 3, 128])
def test_tasks_wait_for_dependencies(threads):
    finished = set()

    def is_ready(task):
        return task < 5 or task - 5 in finished

    def run_task(_, task):
        assert is_ready(task)
        time.sleep(0.0001)
        finished.add(task)

    run_tasks(run_task, range(500), threads, is_ready=is_ready)
    assert finished == set(range(500))


def test_error_releases_waiting_threads():
    def raise_error(_, task):
        time.sleep(0.02)
        raise ValueError(f"task {task}")

    with pytest.raises(ValueError, match="task 0"):
        run_tasks(raise_error, range(50), 8, is_ready=lambda task: task == 0)
