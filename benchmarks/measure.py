"""Alternates implementations, each in a new process, and prints their time and memory.

A suite's `create_comparisons` yields titles with their implementations, each of which maps a seed
to a Run.
"""

import ast
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from fastw2v import KeyedVectors
from fastw2v.cli.output import print_table

# The names of our own implementations. Any other is a peer.
INTERFACES = ("API", "lists", "command", "patch", "C flags")
PROGRAMS = ("command", "C flags")
COMMAND = (sys.executable, "-m", "fastw2v")


@dataclass
class Run:
    seconds: float
    peak_mb: float
    accuracy: float | None = None  # Percent: of analogies, or of the nodes classified.
    spearman: float | None = None
    loss: float | None = None
    log: str = ""
    setup_seconds: float = (
        0  # The rest of a Python implementation's process: imports, reading and saving.
    )


def add_corpus(parser):
    def setting(text):
        name, value = text.split("=")
        return name, ast.literal_eval(value)

    parser.add_argument("corpus", help="a text file; a compressed one is decompressed first")
    parser.add_argument("--set", nargs="+", type=setting, default=[], metavar="NAME=VALUE")


def run_program(command, stdin=os.devnull, stdout=os.devnull):
    # A child's peak starts at its parent's size, so a small launcher spawns it.
    launcher = (
        "import os, sys, time; start = time.perf_counter();"
        "pid = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ);"
        "_, status, usage = os.wait4(pid, 0);"
        "print(time.perf_counter() - start, usage.ru_maxrss, file=open(sys.argv[1], 'w'));"
        "sys.exit(status != 0)"
    )
    with (
        tempfile.NamedTemporaryFile("r") as report,
        open(stdin, "rb") as source,
        open(stdout, "wb") as sink,
    ):
        command = [sys.executable, "-S", "-c", launcher, report.name, *map(str, command)]
        completed = subprocess.run(command, stdin=source, stdout=sink, stderr=subprocess.PIPE)
        if completed.returncode:
            sys.exit(f"{command[5]} failed:\n{completed.stderr.decode(errors='replace')[-2000:]}")
        seconds, peak = map(float, report.read().split())
    return Run(
        seconds,
        peak / (1e6 if sys.platform == "darwin" else 1e3),
        log=completed.stderr.decode(errors="replace"),
    )


def format_c_flags(settings):
    return [part for name, value in settings.items() for part in (f"-{name}", value)]


def format_command_flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def run_python(function, launcher=(), **arguments):
    """Calls a function of `benchmarks.workloads`, which returns the seconds that count."""
    with tempfile.NamedTemporaryFile("r") as output:
        command = [sys.executable, "-m", "benchmarks.workloads", function, json.dumps(arguments)]
        run = run_program([*launcher, *command], stdout=output.name)
        seconds = float(output.read().split()[-1])
    run.seconds, run.setup_seconds = seconds, run.seconds - seconds
    return run


def add_quality(run, path, options):
    if not (options.analogies or options.pairs):
        return run
    vectors = KeyedVectors.load_word2vec_format(path, unicode_errors="replace")
    if options.analogies:
        run.accuracy = 100 * vectors.evaluate_word_analogies(options.analogies, 30_000)[0]
    if options.pairs:
        run.spearman = vectors.evaluate_word_pairs(options.pairs).spearman[0]
    time.sleep(0.3)  # Lets the BLAS threads stop spinning.
    return run


def run_alternating(implementations, options, max_slowdown=float("inf")):
    """A peer that takes `max_slowdown` times as long as another is not run again."""
    selected = {name: run for name, run in implementations.items() if name not in options.skip}
    runs = {name: [] for name in selected}
    for seed in range(1, options.repeats + 1):
        for name, run in selected.items():
            runs[name].append(run(seed))
        peers = {
            name: get_fastest(runs[name]).seconds for name in selected if name not in INTERFACES
        }
        for name, seconds in peers.items():
            if seconds > max_slowdown * min(peers.values()):
                del selected[name]
    return runs


def get_fastest(runs):
    return min(runs, key=lambda run: run.seconds)


def print_runs(title, runs):
    """Prints each implementation's time as a ratio to the first one's."""

    def mean(values, digits):
        return "" if None in values else f"{statistics.mean(values):.{digits}f}"

    reference_seconds = get_fastest(next(iter(runs.values()))).seconds
    rows = [
        (
            name,
            f"{get_fastest(completed).seconds:.3g}",
            f"{max(run.seconds for run in completed):.3g}",
            f"{get_fastest(completed).seconds / reference_seconds:.1f}",
            f"{max(run.peak_mb for run in completed):.0f}",
            mean([run.accuracy for run in completed], 1),
            mean([run.spearman for run in completed], 3),
            mean([run.loss for run in completed], 5),
        )
        for name, completed in runs.items()
    ]
    header = [title, "best s", "worst s", "ratio", "peak MB", "accuracy %", "pairs", "loss"]
    print_table(header, rows)
    print(flush=True)
