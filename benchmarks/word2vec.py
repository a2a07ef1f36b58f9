"""From a text file to a trained word2vec model."""

import functools

from benchmarks.measure import (
    COMMAND,
    add_corpus,
    add_quality,
    format_c_flags,
    format_command_flags,
    run_program,
    run_python,
)

MODES = {
    "skipgram": {"sg": 1, "hs": 0, "negative": 5},
    "cbow": {"sg": 0, "hs": 0, "negative": 5},
    "skipgram-hs": {"sg": 1, "hs": 1, "negative": 0},
    "cbow-hs": {"sg": 0, "hs": 1, "negative": 0},
}
DEFAULTS = {
    "vector_size": 100,
    "window": 5,
    "epochs": 5,
    "min_count": 5,
    "sample": 1e-3,
    "alpha": 0.025,
}
C_FLAGS = {"vector_size": "size", "epochs": "iter", "min_count": "min-count", "workers": "threads"}
FASTTEXT_FLAGS = {
    "vector_size": "dim",
    "window": "ws",
    "epochs": "epoch",
    "min_count": "minCount",
    "sample": "t",
    "alpha": "lr",
    "negative": "neg",
    "workers": "thread",
}


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))


def create_comparisons(options, directory):
    for mode in options.modes:
        settings = {**DEFAULTS, **MODES[mode], "workers": options.workers, **dict(options.set)}
        yield mode, _create_implementations(options, settings, str(directory / "vectors"))


def _create_implementations(options, settings, output):
    corpus, model = options.corpus, "skipgram" if settings["sg"] else "cbow"

    def run_library(name, from_lists, seed):
        arguments = {"corpus": corpus, "output": output, "settings": {**settings, "seed": seed}}
        run = run_python("word2vec", library=name, from_lists=from_lists, **arguments)
        return add_quality(run, output, options)

    def run_command(seed):
        flags = format_command_flags({k: v for k, v in settings.items() if k not in ("sg", "hs")})
        flags += ["--hs"] * settings["hs"] + ["--model", model, f"--seed={seed}"]
        run = run_program([*COMMAND, "train", corpus, *flags, "--format=binary", "-o", output])
        return add_quality(run, output, options)

    def run_c_tool(program, _seed):
        flags = {C_FLAGS.get(k, k): v for k, v in settings.items() if k != "sg"}
        flags |= {"cbow": 1 - settings["sg"], "binary": 1, "debug": 0}
        run = run_program([*program, "-train", corpus, "-output", output, *format_c_flags(flags)])
        return add_quality(run, output, options)

    def run_fasttext(seed):
        flags = {flag: settings[k] for k, flag in FASTTEXT_FLAGS.items()}
        flags |= {"loss": "hs" if settings["hs"] else "ns", "maxn": 0, "seed": seed}
        flags |= {"input": corpus, "output": output}
        run = run_program([options.fasttext, model, *format_c_flags(flags)])
        return add_quality(run, f"{output}.vec", options)

    implementations = {
        "API": functools.partial(run_library, "API", False),
        "lists": functools.partial(run_library, "API", True),
        "command": run_command,
        "patch": functools.partial(run_library, "patch", False),
        "C flags": functools.partial(run_c_tool, [*COMMAND, "word2vec"]),
        "gensim": functools.partial(run_library, "gensim", False),
        "gensim-lists": functools.partial(run_library, "gensim", True),
    }
    if options.baseline:
        implementations["baseline"] = functools.partial(run_library, "baseline", False)
    if options.word2vec:
        implementations["word2vec.c"] = functools.partial(
            run_c_tool, [options.word2vec / "word2vec"]
        )
    if options.pword2vec and settings["sg"] and not settings["hs"]:
        implementations["pWord2Vec"] = functools.partial(run_c_tool, [options.pword2vec])
    if options.fasttext:
        implementations["fastText"] = run_fasttext
    return implementations
