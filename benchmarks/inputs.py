"""Texts of unusual shapes, made from a corpus."""

import itertools
from pathlib import Path

import numpy as np

_SMALL = 500_000
_MEDIUM = 6_000_000
_CYRILLIC = {ord("a") + i: 0x430 + i for i in range(26)}


def _read_first_lines(corpus, token_count):
    with open(corpus, encoding="utf-8") as file:
        for line in file:
            yield line.rstrip("\n")
            if (token_count := token_count - len(line.split())) <= 0:
                return


def _read_words(corpus):
    return (word for line in _read_first_lines(corpus, _MEDIUM) for word in line.split())


def _generate_million_words(_corpus):
    """Each occurs five times, and as many tokens again follow Zipf's law."""
    random, word_count = np.random.default_rng(0), 1_000_000
    common = (word_count ** random.random(5 * word_count)).astype(int)
    tokens = random.permutation(np.concatenate([np.arange(word_count).repeat(5), common]))
    return (" ".join(f"w{word}" for word in line.tolist()) for line in tokens.reshape(-1, 50))


LINES = {
    "small": lambda corpus: _read_first_lines(corpus, _SMALL),
    "medium": lambda corpus: _read_first_lines(corpus, _MEDIUM),
    "one-line": lambda corpus: [" ".join(_read_words(corpus))],
    "short-lines": lambda corpus: map(
        " ".join, itertools.batched(_read_words(corpus), 3, strict=False)
    ),
    "million-words": _generate_million_words,
    "cyrillic": lambda corpus: (
        item.translate(_CYRILLIC) for item in _read_first_lines(corpus, _MEDIUM)
    ),
}


def text_file(name, corpus, directory):
    if name == "large":
        return corpus
    path = Path(directory, f"{name}.txt")
    if not path.exists():
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in LINES[name](corpus))
    return str(path)
