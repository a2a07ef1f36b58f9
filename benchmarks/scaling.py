"""Training throughput from one thread to all, for each model, beside gensim."""

import functools
import importlib.util

from benchmarks.measure import add_corpus, get_fastest, run_alternating, run_python
from benchmarks.word2vec import DEFAULTS, MODES
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v.cli.output import print_table

MODELS = {name: DEFAULTS | mode for name, mode in MODES.items()} | {"glove": {"x_max": 10}}


def add_arguments(parser):
    add_corpus(parser)
    core_count = get_usable_core_count()
    powers = [2**exponent for exponent in range((core_count - 1).bit_length())]
    parser.add_argument("--threads", nargs="+", type=int, default=[*powers, core_count])
    parser.add_argument("--modes", nargs="+", choices=MODELS, default=list(MODELS))


def _measure_throughputs(options, mode, thread_count):
    """Returns each library's millions of words, or of pairs, per second."""

    def time_library(library, seed):
        settings = MODELS[mode] | {"epochs": 2, "workers": thread_count, "seed": seed}
        settings |= dict(options.set)
        return run_python("epochs", library=library, corpus=options.corpus, settings=settings)

    libraries = ["API"] + ["baseline"] * bool(options.baseline)
    if mode != "glove" and importlib.util.find_spec("gensim"):
        libraries.append("gensim")
    implementations = {name: functools.partial(time_library, name) for name in libraries}
    runs = {
        name: get_fastest(runs) for name, runs in run_alternating(implementations, options).items()
    }
    return {name: int(run.log.split()[-1]) / run.seconds / 1e6 for name, run in runs.items()}


def run(options, _directory):
    for mode in options.modes:
        results = {count: _measure_throughputs(options, mode, count) for count in options.threads}
        first = results[options.threads[0]]
        header = [f"{mode}, threads"]
        for name in first:
            header += [f"{name} M/s", "speedup"]
        rows = [
            [count]
            + [
                cell
                for name, throughput in throughputs.items()
                for cell in (f"{throughput:.2f}", f"{throughput / first[name]:.1f}")
            ]
            for count, throughputs in results.items()
        ]
        print_table(header, rows)
        print(flush=True)
