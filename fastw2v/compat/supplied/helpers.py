"""The helpers that only the supplied modules export."""

import contextlib
import html
import importlib
import io
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np

from fastw2v._runtime.resources import get_usable_core_count
from fastw2v.io.files import Path, resolve_local_path
from fastw2v.text.filters.tokens import RULE_DISCARD, RULE_KEEP

# The titles of Deerwester et al. (1990), which the examples in gensim's documentation use.
_COMMON_TEXTS = """human interface computer
survey user computer system response time
eps user interface system
system human system eps
user response time
trees
graph trees
graph minors trees
graph minors survey"""
COMMON_TEXTS = [line.split() for line in _COMMON_TEXTS.splitlines()]

_MODULE_BY_EXTENSION = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def open_file(uri: Path, mode: str = "r", **options: Any) -> IO[Any]:
    """Like the built-in `open`, with compression selected by the extension."""
    name = resolve_local_path(uri)
    module_name = _MODULE_BY_EXTENSION.get(os.path.splitext(name)[1], io.__name__)
    mode += "" if {"b", "t"} & set(mode) else "t"
    file: IO[Any] = importlib.import_module(module_name).open(name, mode, **options)
    return file


def keep_vocab_item(
    word: str, count: int, min_count: int, trim_rule: Callable[..., int] | None = None
) -> bool:
    """Returns whether `trim_rule`, or else `min_count`, keeps a word."""
    rule = trim_rule(word, count, min_count) if trim_rule else None
    return rule == RULE_KEEP or (rule != RULE_DISCARD and count >= min_count)


def chunkize_serial(
    iterable: Iterable[Any], chunksize: int, as_numpy: bool = False, dtype: Any = np.float32
) -> Iterator[list[Any]]:
    """Yields lists of `chunksize` items, each converted to an array if `as_numpy`."""
    for chunk in itertools.batched(iterable, int(chunksize), strict=False):
        yield [np.array(item, dtype) for item in chunk] if as_numpy else list(chunk)


def decode_htmlentities(text: str) -> str:
    """Replaces HTML character references by their characters."""
    return html.unescape(text)


def effective_n_jobs(n_jobs: int | None) -> int:
    """Returns a number of workers. None is 1, -1 is every core, and -2 is all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be positive, negative or None, got 0")
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(1, get_usable_core_count() + 1 + n_jobs)


def call_on_class_only(*_arguments: object, **_options: object) -> None:
    """gensim's pickles store this as each model's `load`."""
    raise AttributeError("load must be called on the class, not on an instance")


def get_data_path(fname: Path) -> str:
    """Returns an absolute path as it is. Another names a sample file, which needs gensim."""
    path = os.path.join(sys.modules["gensim"].__path__[0], "test", "test_data", fname)
    if not os.path.isabs(fname) and not os.path.exists(path):
        raise ImportError(f"the sample file {fname!r} needs gensim itself; pass an absolute path")
    return path


def get_tmpfile(suffix: str) -> str:
    """Returns a path named `suffix` in a new temporary directory."""
    return os.path.join(tempfile.mkdtemp(), suffix)


@contextlib.contextmanager
def temporary_file(name: str = "") -> Iterator[str]:
    """Yields a path in a temporary directory, which is deleted afterward."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        yield os.path.join(directory, name)
