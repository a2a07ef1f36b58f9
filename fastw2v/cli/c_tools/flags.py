"""Declarations of the C programs' flags, and the functions that the programs share."""

import argparse
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fastw2v._runtime.resources import get_usable_core_count
from fastw2v.cli.vector_files import get_decoding
from fastw2v.parameters.config import ModelConfig
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus


class Flag(NamedTuple):
    """One `-flag value`.

    Attributes:
        parse: Converts the value, or is the sequence of valid values.
        parameter: The library's name for the setting, if it is not the flag's name.
    """

    parse: Callable[[str], Any] | Sequence[Any]
    default: Any
    help: str
    parameter: str | None = None


class Tool(NamedTuple):
    """A C program's command line. `add_command` documents `run` and `derive_paths`."""

    name: str
    summary: str
    run: Callable[[argparse.Namespace], None]
    flags: dict[str, Flag]
    derive_paths: Callable[[argparse.Namespace], Iterable[str]] = lambda _: ()


def parse_count(text: str) -> int:
    if not text.removeprefix("+").isdecimal():
        raise argparse.ArgumentTypeError(f"expected a non-negative integer, got {text!r}")
    return int(text)


def parse_number(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a finite non-negative number, got {text!r}")


def parse_thread_count(text: str) -> int:
    """The programs' defaults exceed many machines' cores, and oversubscription is slower."""
    return min(parse_count(text), get_usable_core_count())


BOOLEAN = range(2)
UNUSED_HELP = "accepted, and unused"
DECODING_FLAGS = {
    "encoding": Flag(str, "utf-8", "of the text and the vocabulary; the C program lacks this flag"),
    "errors": Flag(("strict", "replace", "ignore"), "strict", "how to handle invalid bytes"),
}


def get_config_settings(
    config_class: type[ModelConfig], arguments: argparse.Namespace
) -> dict[str, Any]:
    """Returns the arguments that are fields of the config."""
    names = config_class.get_settings()
    return {name: value for name, value in vars(arguments).items() if name in names}


def require_flags(arguments: argparse.Namespace, *names: str) -> None:
    for name in names:
        if getattr(arguments, name) is None:
            raise ValueError(f"-{name} FILE is required")


def read_text(path: str, arguments: argparse.Namespace, memory: int = DEFAULT_MEMORY) -> Corpus:
    return Corpus(path, memory=memory, **get_decoding(arguments))
