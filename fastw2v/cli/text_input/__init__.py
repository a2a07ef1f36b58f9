"""The flags and functions by which every command reads a corpus."""

import argparse
import re
import warnings
from collections.abc import Iterable

import numpy as np

from fastw2v.cli.mpi import sum_over_ranks
from fastw2v.cli.paths import InputPath
from fastw2v.cli.vector_files import add_encoding_flags, get_decoding
from fastw2v.io.word_lists import read_word_list
from fastw2v.text.columnar.batches import list_table_files
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.english import ENGLISH_STOP_WORDS
from fastw2v.text.sources.splitting import SPLITS

_CORPUS_PARAMETERS = (
    *("encoding", "errors", "workers", "comm", "column", "split"),
    *("tokenize", "lowercase", "punctuation", "stem", "lemmatize", "unknown_below"),
)
_INSPECTED_WORD_COUNT = 2000
_TRAILING_PUNCTUATION = re.compile(r"[^\W\d_]\S[,.;:!?\u0964\u060c\u3002]$")


def add_text_input(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "corpus",
        nargs="+",
        type=InputPath,
        help="plain or compressed files, directories, - for standard input, or a saved corpus",
    )
    add_encoding_flags(parser)
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group("raw text").add_argument
    add("--column", metavar="NAME", help="read this column of CSV, TSV, JSON Lines or Parquet")
    add("--split", choices=SPLITS, default="lines", help="what a document is (default: lines)")
    add("--tokenize", action="store_true", help="split off punctuation, and normalize Unicode")
    add("--lowercase", action="store_true", help="convert every word to lower case")
    add(
        "--no-punctuation",
        dest="punctuation",
        action="store_false",
        help="drop tokens with no letter or digit",
    )
    add("--stop-words", type=parse_word_source, metavar="english|FILE", help="drop these words")
    add("--lemmatize", metavar="CODE", help="replace words by their lemmas: en, de, ...")
    add("--stem", metavar="NAME", help="replace words by their stems: porter, english, german, ...")
    add("--unknown-below", type=int, default=0, metavar="N", help="replace rarer words by <unk>")


def parse_word_source(text: str) -> str:
    """The type of a flag that takes `english` or a file."""
    return text if text == "english" else InputPath(text)


def read_word_source(
    source: str | None, english_words: Iterable[str], arguments: argparse.Namespace
) -> Iterable[str]:
    """Returns the words of a flag whose type is `parse_word_source`."""
    if not isinstance(source, InputPath):
        return english_words if source else ()
    items = read_word_list(source, **get_decoding(arguments))
    return {word for item in items for word in str(item).split()}


def read_corpus(arguments: argparse.Namespace, memory: int = DEFAULT_MEMORY) -> Corpus:
    """Reads the corpus that `add_text_input`'s arguments describe."""
    corpus = Corpus(
        list_table_files(arguments.corpus),
        memory=memory,
        stop_words=read_word_source(arguments.stop_words, ENGLISH_STOP_WORDS, arguments),
        **{name: getattr(arguments, name) for name in _CORPUS_PARAMETERS},
    )
    # Corpus checks this too, but only in a single process.
    if arguments.column is not None and not sum_over_ranks(arguments, corpus.total_words):
        raise ValueError(f"the column {arguments.column!r} has no words; choose another --column")
    if not corpus.text_settings.tokenize:
        _warn_if_untokenized(corpus)
    return corpus


def _warn_if_untokenized(corpus: Corpus) -> None:
    """Warns if at least 3% of the first distinct words end in punctuation."""
    ids = np.arange(min(_INSPECTED_WORD_COUNT, len(corpus.counts)))
    words = list(map(str, corpus.decode(ids)))
    punctuated = list(filter(_TRAILING_PUNCTUATION.search, words))
    if len(punctuated) >= max(3, 0.03 * len(words)):
        examples = ", ".join(repr(word[-28:]) for word in punctuated[:3])
        flags = "--tokenize" + " --lowercase" * any(word != word.lower() for word in words)
        message = f"this looks like prose: {examples} count as distinct words; add {flags}"
        warnings.warn(message, stacklevel=1)
