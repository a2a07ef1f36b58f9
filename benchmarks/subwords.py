"""FastText: training, opening a large .bin file, and the vectors of unseen words."""

import functools

from benchmarks.measure import (
    COMMAND,
    add_corpus,
    add_quality,
    format_command_flags,
    run_program,
    run_python,
)
from benchmarks.word2vec import DEFAULTS, FASTTEXT_FLAGS

JOBS = ("skipgram", "cbow", "open", "unseen")


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)


def create_comparisons(options, directory):
    settings = {**DEFAULTS, "negative": 5, "workers": options.workers, **dict(options.set)}
    for model in [job for job in options.jobs if job in JOBS[:2]]:
        yield model, _create_trainers(options, model, settings, str(directory / "vectors"))
    if queries := [job for job in options.jobs if job in JOBS[2:]]:
        path = str(directory / "model.bin")  # 2 GB, and no bucket is zero.
        run_python("fasttext_file", corpus=options.corpus, path=path, vector_size=250)
    for job in queries:
        word_count = 1 if job == "open" else 100_000

        def run_query(library, _seed, word_count=word_count):
            return run_python("unseen_words", library=library, path=path, word_count=word_count)

        yield job, {name: functools.partial(run_query, name) for name in ("API", "gensim")}


def _create_trainers(options, model, settings, output):
    paths = {"corpus": options.corpus, "output": output}

    def run_library(library, seed):
        arguments = {**settings, "sg": int(model == "skipgram"), "seed": seed}
        run = run_python("fasttext", library=library, settings=arguments, **paths)
        return add_quality(run, output, options)

    def run_command(seed):
        flags = [*format_command_flags(settings), f"--model={model}", f"--seed={seed}"]
        flags += ["--subwords", "--format=binary", "-o", output]
        run = run_program([*COMMAND, "train", options.corpus, *flags])
        return add_quality(run, output, options)

    def run_fasttext(_seed):
        flags = {flag: settings[name] for name, flag in FASTTEXT_FLAGS.items()}
        flags["model"] = model
        run = run_python("facebook_fasttext", settings=flags, **paths)
        return add_quality(run, output, options)

    return {
        "API": functools.partial(run_library, "API"),
        "command": run_command,
        "gensim": functools.partial(run_library, "gensim"),
        "fastText": run_fasttext,
    }
