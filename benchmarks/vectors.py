"""Loading, saving and querying synthetic vectors."""

import functools
from pathlib import Path

import numpy as np

from benchmarks.measure import COMMAND, run_program, run_python
from fastw2v import KeyedVectors

JOBS = [
    "load-text",
    "load-binary",
    "open-native",
    "save-text",
    "convert",
    "100-queries",
    "batch-1000",
    "analogies",
]


def add_arguments(parser):
    parser.add_argument(
        "--shape", nargs=2, type=int, default=[70_000, 100], metavar=("WORDS", "SIZE")
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)


def _write_vectors(options, directory):
    word_count, size = options.shape
    question_words = (
        Path(options.analogies).read_text("utf-8").lower().split() if options.analogies else []
    )
    keys = list(dict.fromkeys([*question_words, *(f"w{i}" for i in range(word_count))]))[
        :word_count
    ]
    values = np.random.default_rng(0).standard_normal((word_count, size), np.float32) / 4
    vectors = KeyedVectors.from_arrays(keys, values)
    vectors.save_word2vec_format(directory / "v.txt")
    vectors.save_word2vec_format(directory / "v.bin", binary=True)
    vectors.save(directory / "fastw2v.model")
    if "gensim" not in options.skip:
        from gensim import models

        gensim_vectors = models.KeyedVectors(size)
        gensim_vectors.add_vectors(keys, values)
        gensim_vectors.save(str(directory / "gensim.model"))


def create_comparisons(options, directory):
    _write_vectors(options, directory)

    def time_job(library, job, _seed):
        paths = {"directory": str(directory), "analogies": options.analogies}
        return run_python("vectors", library=library, job=job, **paths)

    def convert(_seed):
        return run_program(
            [*COMMAND, "convert", directory / "v.txt", "-o", directory / "saved.bin"]
        )

    for job in options.jobs:
        if job != "analogies" or options.analogies:
            names = ("API", "patch", "gensim")
            implementations = {name: functools.partial(time_job, name, job) for name in names}
            yield job, implementations | ({"command": convert} if job == "convert" else {})
