"""`fastw2v demo`: trains on the docstrings and comments of Python's standard library."""

import argparse
import re
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from fastw2v._runtime.keys import escape_control_characters
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_status
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.text.corpus import Corpus

_DEFAULT_WORDS = ["file", "socket", "thread", "error", "integer", "directory", "month", "unicode"]
# Approximates Python's grammar, and is 100 times faster than parsing.
_DOCSTRING_OR_COMMENT = re.compile(r'"""(.*?)"""|(# [^\n]*(?:\n[ \t]*#[^\n]*)*)', re.DOTALL)
_WORD = re.compile(r"[a-z]+")
_EXCLUDED_DIRECTORIES = {
    *("site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "__pycache__")
}


def add_commands(commands: Commands) -> None:
    summary = "train on the docstrings and comments of Python's standard library"
    parser = add_command(commands, "demo", summary, _run_demo)
    parser.add_argument(
        "words", nargs="*", type=str.lower, metavar="word", help="show these words' neighbors"
    )


def _iterate_modules(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.suffix == ".py":
            yield path
        elif path.name not in _EXCLUDED_DIRECTORIES and path.is_dir():
            yield from _iterate_modules(path)


def _iterate_documents(directory: Path) -> Iterator[list[str]]:
    for path in _iterate_modules(directory):
        for docstring, comment in _DOCSTRING_OR_COMMENT.findall(path.read_text("utf-8", "replace")):
            yield _WORD.findall((docstring or comment).lower())


def _run_demo(arguments: argparse.Namespace) -> None:
    directory = Path(sysconfig.get_path("stdlib"))
    corpus = Corpus(_iterate_documents(directory))
    if not corpus.total_words:
        raise ValueError(f"this Python has no source files in {directory}")
    print_status(f"Training on {corpus.total_words:,} words from {directory}")
    start_time = time.perf_counter()
    vectors = Word2Vec(corpus, sg=1, epochs=10, progress=True).wv
    print(f"Learned {len(vectors):,} vectors in {time.perf_counter() - start_time:.1f} s.\n")
    for word in arguments.words or [word for word in _DEFAULT_WORDS if word in vectors]:
        neighbors = vectors.most_similar(word, topn=6) if word in vectors else [("(too rare)", 0)]
        print(f"{escape_control_characters(word):>10}: {', '.join(key for key, _ in neighbors)}")
    print("\nNow try your own text: fastw2v train corpus.txt -o vectors.txt")
