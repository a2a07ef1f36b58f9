"""From a text file to trainable counts, and to GloVe vectors."""

import functools
import re

from benchmarks.measure import (
    COMMAND,
    Run,
    add_corpus,
    add_quality,
    format_c_flags,
    format_command_flags,
    run_program,
    run_python,
)

JOBS = ["counts", "glove"]
DEFAULTS = {
    "min_count": 5,
    "window": 15,
    "memory": 2**31,
    "vector_size": 100,
    "x_max": 10,
    "epochs": 15,
}


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)


def create_comparisons(options, directory):
    settings = {**DEFAULTS, **dict(options.set), "workers": options.workers}
    counting = {name: settings.pop(name) for name in ("min_count", "window", "memory")}
    counting["workers"] = options.workers
    corpus = options.corpus
    vocabulary, records, shuffled, output = (str(directory / name) for name in ("w", "r", "s", "v"))

    def add_loss_and_quality(run, path):
        run.loss = float(re.findall(r"(?:cost:|loss) ([\d.]+)", run.log)[-1])
        return add_quality(run, path, options)

    def run_pipeline(is_fastw2v, job, seed):
        window = {"vocab-file": vocabulary, "window-size": counting["window"]}
        stages = [
            ("vocab_count", {"min-count": counting["min_count"]}, corpus, vocabulary),
            ("cooccur", {**window, "overflow-file": directory / "o"}, corpus, records),
            ("shuffle", {"seed": seed, "temp-file": directory / "t"}, records, shuffled),
        ]
        if job == "glove":
            files = {"input-file": shuffled, "vocab-file": vocabulary, "save-file": output}
            model = {"vector-size": settings["vector_size"], "x-max": settings["x_max"]}
            effort = {"iter": settings["epochs"], "threads": options.workers, "seed": seed}
            stages.append(("glove", files | model | effort))
        runs = []
        for name, flags, *pipes in stages:
            program = [*COMMAND, name] if is_fastw2v else [options.stanford / name]
            runs.append(run_program([*program, *format_c_flags(flags)], *pipes))
        seconds, peak = sum(run.seconds for run in runs), max(run.peak_mb for run in runs)
        total = Run(seconds, peak, log=runs[-1].log)
        return add_loss_and_quality(total, f"{output}.txt") if job == "glove" else total

    def run_library(library, job, seed):
        if job == "counts":
            return run_python("counts", library=library, corpus=corpus, settings=counting)
        arguments = {
            "library": library,
            "counting": counting,
            "settings": {**settings, "seed": seed},
        }
        return add_loss_and_quality(
            run_python("glove", corpus=corpus, output=output, **arguments), output
        )

    def run_command(seed):
        overrides = {"seed": seed, "model": "glove", "memory": f"{counting['memory'] // 2**20}M"}
        flags = format_command_flags(settings | counting | overrides)
        return add_loss_and_quality(
            run_program([*COMMAND, "train", corpus, *flags, "-o", output]), output
        )

    for job in options.jobs:
        implementations = {"API": functools.partial(run_library, "API", job)}
        if options.baseline:
            implementations["baseline"] = functools.partial(run_library, "baseline", job)
        if job == "glove":
            implementations |= {
                "command": run_command,
                "C flags": functools.partial(run_pipeline, True, job),
            }
        if options.stanford:
            implementations["Stanford"] = functools.partial(run_pipeline, False, job)
        yield job, implementations
