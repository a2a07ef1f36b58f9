"""Small queries and phrase calls, alternated with gensim's in one process."""

import functools
import itertools
import timeit
from pathlib import Path

import numpy as np

import fastw2v
from fastw2v.cli.output import print_table

_CALL_COUNT = 50
_PHRASE_TOKEN_COUNT = 400_000


def add_arguments(parser):
    parser.add_argument("corpus", help="text for the phrase models")


def _create_calls(library, sentences):
    calls = {}
    for word_count in (1000, 20_000):
        vectors = library.KeyedVectors(100)
        values = np.random.default_rng(0).standard_normal((word_count, 100), np.float32)
        vectors.add_vectors([f"w{row}" for row in range(word_count)], values)
        for name, call in {
            "most_similar": functools.partial(vectors.most_similar, "w1"),
            "analogy": functools.partial(vectors.most_similar, ["w1", "w2"], ["w3"]),
            "cosmul": functools.partial(vectors.most_similar_cosmul, ["w1", "w2"], ["w3"]),
        }.items():
            calls[f"{name}, {word_count:,} words"] = call
    phrases = library.Phrases(sentences)
    frozen = phrases.freeze()
    updated = library.Phrases(sentences)
    sentence = sentences[len(sentences) // 2]
    return calls | {
        "phrases[sentence]": lambda: phrases[sentence],
        "frozen[sentence]": lambda: frozen[sentence],
        "frozen[two sentences]": lambda: list(frozen[[sentence, sentence]]),
        "find_phrases([sentence])": lambda: phrases.find_phrases([sentence]),
        "add_vocab([sentence])": lambda: updated.add_vocab([sentence]),
        "add_vocab, then [sentence]": lambda: (updated.add_vocab([sentence]), updated[sentence]),
    }


def run(options, _directory):
    from gensim import models

    words = Path(options.corpus).read_text("utf-8").split(maxsplit=_PHRASE_TOKEN_COUNT)[:-1]
    sentences = list(map(list, itertools.batched(words, 20, strict=False)))
    ours, theirs = (_create_calls(library, sentences) for library in (fastw2v, models))
    rows = []
    for name in ours:
        rounds = [
            [timeit.timeit(calls[name], number=_CALL_COUNT) for calls in (ours, theirs)]
            for _ in range(5 * options.repeats)
        ]
        own_time, peer_time = 1e6 * np.min(rounds, axis=0) / _CALL_COUNT
        rows.append((name, f"{own_time:.0f}", f"{peer_time:.0f}", f"{peer_time / own_time:.2f}"))
    print_table(["call", "µs", "gensim µs", "speedup"], rows)
