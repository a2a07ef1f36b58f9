"""The only module of the command that knows of MPI."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator

from fastw2v._runtime.communicator import Communicator, get_launched_rank_count, import_mpi
from fastw2v.cli.messages import USER_ERRORS


def add_mpi_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mpi",
        action=argparse.BooleanOptionalAction,
        help="the ranks that mpiexec or srun has started train together, or independently",
    )


@contextlib.contextmanager
def join_job(
    arguments: argparse.Namespace, print_error: Callable[[BaseException], None]
) -> Iterator[None]:
    """Runs a command on all ranks, so that an error on any rank ends the job.

    Sets `arguments.comm` and `arguments.is_root`, and resolves `arguments.workers`.
    """
    arguments.comm = None
    arguments.is_root = True
    if "mpi" not in arguments:
        yield
        return
    communicator = arguments.comm = _create_communicator(arguments.mpi)
    arguments.is_root = communicator.rank == 0
    arguments.quiet |= not arguments.is_root
    try:
        with communicator.guard(print_error):
            arguments.workers = communicator.resolve_workers(arguments.workers)
            communicator.require_equal({"--model": arguments.model})
            if arguments.model == "svd" and communicator.size > 1:
                raise ValueError(
                    f"--model svd is for one machine, got {communicator.size} ranks; omit --mpi"
                )
            yield
            communicator.barrier()
    except (*USER_ERRORS, KeyboardInterrupt):
        if communicator.is_duplicate_error:
            sys.exit(1)
        raise


def sum_over_ranks(arguments: argparse.Namespace, count: int) -> int:
    return Communicator.wrap(arguments.comm).all_reduce_sum(count)


def wait_for_all_ranks(arguments: argparse.Namespace) -> None:
    Communicator.wrap(arguments.comm).barrier()


def _create_communicator(use_mpi: bool | None) -> Communicator:
    communicator = Communicator.wrap(import_mpi().COMM_WORLD if use_mpi else None)
    rank_count = get_launched_rank_count()
    if use_mpi is None and rank_count > 1:
        raise ValueError(
            f"{rank_count} ranks were started, and each would overwrite the output; "
            "add --mpi to train together, or --no-mpi if each has a separate output"
        )
    if use_mpi and rank_count > 1 and communicator.size == 1:
        raise ValueError(
            f"{rank_count} ranks were started, but MPI sees only this one; "
            "use the launcher that belongs to the MPI library that mpi4py loads"
        )
    return communicator
