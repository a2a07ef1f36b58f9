"""Collective operations over MPI or a single process. All ranks must call them in order."""

import atexit
import contextlib
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.resources import get_cpu_quota, get_usable_core_count, resolve_worker_count

# A rank that fails waits this long for the others to fail too, before it ends the job.
_TIMEOUT_SECONDS = 2
_RANK_COUNT_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def import_mpi() -> Any:
    """Returns `mpi4py.MPI`, whose import initializes MPI."""
    try:
        return import_extra("mpi4py.MPI", "mpi", "training on several machines")
    except RuntimeError as error:
        raise OSError(f"{error!s:.60}; install your cluster's MPI, or pip install mpich") from None


def get_launched_rank_count() -> int:
    """Returns the job's rank count from the environment, without initializing MPI."""
    sizes = (os.environ.get(name, "") for name in _RANK_COUNT_VARIABLES)
    return next((int(size) for size in sizes if size.isdecimal()), 1)


@functools.cache
def _get_attribute_key() -> int:
    return int(import_mpi().Comm.Create_keyval())


def _print_traceback(error: BaseException) -> None:
    sys.__excepthook__(type(error), error, error.__traceback__)


def _warn_if_bound(host_rank_count: int) -> None:
    """Warns if the launcher bound this rank to one core and left half of the host's cores idle."""
    bound_count = get_usable_core_count()
    host_count = min(os.cpu_count() or 1, get_cpu_quota())
    # One core may have two hardware threads.
    if bound_count <= 2 and 2 * bound_count * host_rank_count <= host_count:
        warnings.warn(
            f"the launcher bound this rank to {bound_count} of {host_count} CPUs, which limits "
            "its workers; launch with `mpiexec --bind-to none` or `srun --cpus-per-task N`",
            RuntimeWarning,
            stacklevel=3,
        )


class Communicator:
    """Duplicates the user's communicator, so that their messages cannot match each other."""

    def __init__(self, comm: Any = None) -> None:
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        self.is_duplicate_error = False  # Whether a lower rank raises the same error.
        self.pending_requests: list[Any] = []  # Their buffers must outlive any error.
        self._is_guarded = False
        if self.size > 1:
            self.comm = comm.Dup()
            self._failures = comm.Dup()
            cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
            host = import_mpi().Get_processor_name()
            bindings = [other for name, other in self.all_gather((host, cores)) if name == host]
            self._host_rank_count = len(bindings)
            self._colocated_rank_count = bindings.count(cores)
            self._previous_exit = self._failures.Irecv(bytearray(), (self.rank - 1) % self.size)
            atexit.register(self._notify_exit)

    @classmethod
    def wrap(cls, comm: Any) -> "Communicator":
        """Returns the cached wrapper of an mpi4py communicator. None means a single process."""
        if comm is None or isinstance(comm, Communicator):
            return comm or SINGLE_PROCESS
        if not isinstance(comm, import_mpi().Intracomm) or not comm:
            raise TypeError(f"comm must be a communicator such as MPI.COMM_WORLD, got {comm!r:.60}")
        if import_mpi().Query_thread() < import_mpi().THREAD_SERIALIZED:
            raise ValueError("MPI must be initialized with the thread level 'serialized' or higher")
        if comm.Get_attr(_get_attribute_key()) is None:
            comm.Set_attr(_get_attribute_key(), cls(comm))
        communicator: Communicator = comm.Get_attr(_get_attribute_key())
        return communicator

    def resolve_workers(self, workers: int | None) -> int:
        """Validates `workers`. By default, ranks with the same affinity mask divide its cores."""
        if workers not in (None, -1):
            return resolve_worker_count(workers)
        if self.size > 1:
            _warn_if_bound(self._host_rank_count)
            return max(1, get_usable_core_count() // self._colocated_rank_count)
        if (rank_count := os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", "")).isdecimal():
            _warn_if_bound(int(rank_count))
        return get_usable_core_count()

    def wait(self, *requests: Any, timeout: float = float("inf")) -> bool:
        """Returns whether the requests completed. It sleeps, whereas MPI_Wait occupies a core."""
        start_time = time.monotonic()
        test_all = import_mpi().Request.Testall
        exit_time = None
        while not any(test_all(requests) for _ in range(50)):
            if (elapsed := time.monotonic() - start_time) > timeout:
                return False
            if elapsed > _TIMEOUT_SECONDS and self._previous_exit.Test():
                exit_time = exit_time or elapsed
                if elapsed > exit_time + _TIMEOUT_SECONDS:
                    self._abort(f"rank {(self.rank - 1) % self.size} has exited")
            time.sleep(min(elapsed / 8, 0.01))
        return True

    def exchange_buffers(
        self, outgoing: Sequence[Sequence[Any]], incoming: Sequence[Sequence[Any]]
    ) -> None:
        """Sends each other rank its arrays, and receives those from each. Empty ones are skipped.

        MPI's collectives relay data in rounds, and each round would wait for a sleeping rank.
        """
        others = [*range(self.rank + 1, self.size), *range(self.rank)]
        self.wait(
            *(
                self.comm.Irecv(array, rank)
                for rank in others
                for array in incoming[rank]
                if len(array)
            ),
            *(
                self.comm.Isend(array, rank)
                for rank in others
                for array in outgoing[rank]
                if len(array)
            ),
        )

    def barrier(self) -> None:
        if self.size > 1:
            self.wait(self.comm.Ibarrier())

    def _enter_pickle_collective(self) -> Any:
        self.barrier()
        return import_extra("mpi4py.util.pkl5", "mpi", "MPI").Intracomm(self.comm)

    def all_gather[Value](self, value: Value) -> list[Value]:
        """Returns every rank's value."""
        return [value] if self.size == 1 else self._enter_pickle_collective().allgather(value)

    def all_to_all[Value](self, values: Sequence[Value]) -> list[Value]:
        """Sends a value to each rank, and returns those that were sent to this one."""
        return list(values) if self.size == 1 else self._enter_pickle_collective().alltoall(values)

    def all_reduce_sum(self, number: int) -> int:
        """Returns the sum of every rank's number."""
        return sum(self.all_gather(number))

    def require_equal(self, values_by_name: Mapping[str, object]) -> None:
        """Raises on every rank, unless all have the same values."""
        first, *others = self.all_gather(values_by_name)
        for rank, other in enumerate(others, 1):
            for name in dict.fromkeys([*first, *other]):
                if first.get(name) != other.get(name):
                    raise ValueError(
                        f"the ranks differ: {name} is {first.get(name)!s:.200} on rank 0, "
                        f"and {other.get(name)!s:.200} on rank {rank}"
                    )

    @contextlib.contextmanager
    def guard(self, report: Callable[[BaseException], None] = _print_traceback) -> Iterator[None]:
        """An error on all ranks is raised as usual. One on fewer is reported, and ends the job."""
        if self.size == 1 or self._is_guarded:
            yield
            return
        self._is_guarded = True
        try:
            yield
        except BaseException as error:
            self._handle_error(error, report)
            raise
        finally:
            self._is_guarded = False

    def _handle_error(self, error: BaseException, report: Callable[[BaseException], None]) -> None:
        have_all_failed = False
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            have_all_failed = self.wait(self._failures.Ibarrier(), timeout=_TIMEOUT_SECONDS)
        if not have_all_failed:
            report(error)
            self._abort(f"rank {self.rank} has failed")
        self.comm = self._failures.Dup()  # The old one may have unfinished exchanges.
        self._abandoned_requests = self.pending_requests
        self.pending_requests = []
        self.is_duplicate_error = repr(error) in self.all_gather(repr(error))[: self.rank]

    def _notify_exit(self) -> None:
        """Aborts after an uncaught error, because MPI_Finalize would wait for the other ranks.

        Otherwise it notifies the next rank, which aborts if it is still waiting for this one.
        """
        if import_mpi().Is_finalized():
            return
        # Debuggers and test runners set last_exc too, but only an uncaught error reaches the
        # outermost frame.
        traceback = getattr(getattr(sys, "last_exc", None), "__traceback__", None)
        if traceback and traceback.tb_frame.f_back is None and not hasattr(sys, "ps1"):
            self._abort(f"rank {self.rank} has failed")
        self.wait(self._failures.Isend(b"", (self.rank + 1) % self.size), self._previous_exit)

    def _abort(self, reason: str) -> NoReturn:
        print(f"fastw2v: {reason}, so the job ends", file=sys.stderr, flush=True)
        time.sleep(0.3)  # Lets the launcher forward stderr.
        import_mpi().COMM_WORLD.Abort(1)
        os._exit(1)


SINGLE_PROCESS = Communicator()
