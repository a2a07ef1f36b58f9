"""The `fastw2v` command."""

import argparse
import contextlib
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

import fastw2v
from fastw2v._runtime.logger import STAGE_LOGGER
from fastw2v.cli import (
    c_tools,
    convert,
    debias,
    demo,
    documents,
    evaluate,
    phrases,
    plot,
    query,
    reports,
    train,
)
from fastw2v.cli.commands import CommandParser, Commands
from fastw2v.cli.messages import USER_ERRORS, MessageFormatter, print_message
from fastw2v.cli.mpi import join_job
from fastw2v.cli.paths import check_paths, list_paths

_TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP")


def create_parser() -> argparse.ArgumentParser:
    """Returns the parser of every command."""
    parser = argparse.ArgumentParser(prog="fastw2v", description="Train and use word vectors.")
    parser.add_argument("--version", action="version", version=f"fastw2v {fastw2v.__version__}")
    commands: Commands = parser.add_subparsers(
        title="commands", required=True, metavar="COMMAND", parser_class=CommandParser
    )
    modules = demo, train, documents, query, reports, evaluate, convert, phrases, plot, debias
    for module in (*modules, c_tools):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status. Process globals are restored afterward."""
    arguments = create_parser().parse_args(argv)
    formatter = MessageFormatter(arguments.get_flags(arguments), list_paths(arguments))
    try:
        with (
            _exit_on_signals(),
            join_job(arguments, formatter.print_error),
            _print_diagnostics(arguments, formatter),
        ):
            check_paths([*list_paths(arguments), *arguments.derive_paths(arguments)])
            arguments.run(arguments)
        print(end="", flush=True)
    except KeyboardInterrupt as error:
        formatter.print_error(error)
        return 130
    except BrokenPipeError as error:
        if hasattr(error, "__notes__"):
            formatter.print_error(error)
        if argv is None:  # The interpreter's final flush would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except USER_ERRORS as error:
        formatter.print_error(error)
        return 1
    return 0


@contextlib.contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Turns termination into SystemExit, so that temporary files are removed."""
    with contextlib.ExitStack() as stack:
        is_main_thread = threading.current_thread() is threading.main_thread()
        for name in _TERMINATION_SIGNALS:
            number = getattr(signal, name, None)
            # An ignored signal stays ignored, as nohup requires.
            if is_main_thread and number and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextlib.contextmanager
def _print_diagnostics(
    arguments: argparse.Namespace, formatter: MessageFormatter
) -> Iterator[None]:
    """Sends the library's log and warnings to standard error. Only rank 0 prints them."""
    logger = logging.getLogger("fastw2v")
    with contextlib.ExitStack() as stack, warnings.catch_warnings():
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
        stage_logger = logging.getLogger(STAGE_LOGGER)
        stack.callback(stage_logger.setLevel, stage_logger.level)
        stage_logger.setLevel(logging.WARNING)
        if not logger.hasHandlers():
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("fastw2v: %(message)s"))
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        warnings.simplefilter("always" if arguments.is_root else "ignore", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print_message(
            f"warning: {formatter.translate_options(str(message))}"
        )
        yield
