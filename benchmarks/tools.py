"""Each C tool beside the command of the same name and flags."""

import functools
import os

from benchmarks.measure import COMMAND, add_corpus, run_program


def add_arguments(parser):
    add_corpus(parser)


def create_comparisons(options, directory):
    corpus, null_device = options.corpus, os.devnull
    vocabulary, records, shuffled, output = (directory / name for name in ("v", "r", "s", "out"))
    text, words = ["-train", corpus, "-output", output], ["-vocab-file", vocabulary]
    single_epoch_flags = ["-iter", 1, "-threads", options.workers]
    stages = [
        ("word2phrase", text, null_device, null_device),
        ("vocab_count", ["-min-count", 5], corpus, vocabulary),
        ("cooccur", [*words, "-overflow-file", directory / "o"], corpus, records),
        ("shuffle", ["-temp-file", directory / "t"], records, shuffled),
        (
            "glove",
            [*words, *single_epoch_flags, "-input-file", shuffled, "-save-file", output],
            null_device,
            null_device,
        ),
    ]

    def time_stage(program, flags, pipes, _seed):
        return run_program([*program, *flags], *pipes)

    for name, flags, *pipes in stages:
        programs = {"C flags": [*COMMAND, name]}
        if program_directory := options.word2vec if name == "word2phrase" else options.stanford:
            programs[f"{name}.c"] = [program_directory / name]
        timed = {
            implementation: functools.partial(time_stage, item, flags, pipes)
            for implementation, item in programs.items()
        }
        yield f"{name} program", timed
