"""Ranks of one thread on this machine beside one rank, and what their traffic predicts."""

import functools
import json
import sys
from pathlib import Path

from benchmarks.measure import add_corpus, add_quality, print_runs, run_alternating, run_python
from benchmarks.word2vec import MODES
from fastw2v.cli.output import print_table

MACHINES, GIGABITS = (2, 4, 8, 16, 32), (10, 100)
MAX_GLOVE_THREADS = 256


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument(
        "--modes", nargs="+", choices=[*MODES, "glove"], default=["skipgram", "glove"]
    )
    parser.add_argument("--ranks", nargs="+", type=int, default=[2, 1])
    parser.add_argument("--scale", type=float, default=60, help="predict for this much more work")
    parser.add_argument("--threads", type=int, default=16, help="of each predicted machine")


def run(options, directory):
    output, mpiexec = str(directory / "vectors"), Path(sys.executable).with_name("mpiexec")

    def train(settings, costs, rank_count, seed):
        arguments = {
            "corpus": options.corpus,
            "output": output,
            "settings": settings | {"seed": seed},
        }
        run = run_python("cluster", launcher=[mpiexec, "-n", rank_count], **arguments)
        costs[rank_count] = json.loads(run.log.splitlines()[-1])
        return add_quality(run, output, options)

    for mode in options.modes:
        settings, costs = MODES.get(mode, {"x_max": 10, "epochs": 15}) | dict(options.set), {}
        timed = {f"{n} ranks": functools.partial(train, settings, costs, n) for n in options.ranks}
        print_runs(mode, run_alternating(timed, options))
        for rank_count, cost in costs.items():
            print(
                f"{rank_count} ranks, each:", {name: round(item, 2) for name, item in cost.items()}
            )
        if 1 in costs and len(costs) > 1:
            _print_prediction(mode == "glove", costs[1]["training s"], costs[max(costs)], options)


def _print_prediction(is_glove, single_rank_seconds, cost, options):
    """docs/clusters.md states the model."""

    def seconds(machines, gigabits):
        threads = machines * options.threads
        training = (
            options.scale
            * single_rank_seconds
            / (min(threads, MAX_GLOVE_THREADS) if is_glove else threads)
        )
        traffic = cost["received GB"] * 8 / gigabits
        return training + traffic if is_glove else max(training, traffic + cost["merging s"])

    single_machine_seconds = options.scale * single_rank_seconds / options.threads
    rows = [
        (f"{g} Gbit/s", *(f"{single_machine_seconds / seconds(n, g):.1f}" for n in MACHINES))
        for g in GIGABITS
    ]
    print_table(["predicted speedup, machines:", *map(str, MACHINES)], rows)
    print()
