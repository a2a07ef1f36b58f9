"""Every feature through every interface, on many inputs, beside its fastest peer."""

import argparse
import re

from benchmarks import glove, text, tools, vectors, walks, word2vec
from benchmarks.inputs import text_file
from benchmarks.measure import INTERFACES, PROGRAMS, get_fastest, run_alternating

_EPOCHS = {"small": 5, "large": 2}  # And one on the other inputs.
_UNUSUAL = ["one-line", "short-lines", "million-words", "cyrillic"]
_FOR_UNUSUAL = {
    word2vec: ["--modes", "skipgram", "cbow"],
    glove: ["--jobs", "glove"],
    text: ["--jobs", "phrases-file"],
}


def add_arguments(parser):
    parser.add_argument("corpus", help="the large input, from which the others are made")
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches 'job, input'")


def _generate_cases(corpus, directory):
    """Each suite, the name of an input, and the suite's arguments for it."""
    for suite in (word2vec, glove, tools, text):
        for name, epochs in _EPOCHS.items():
            yield suite, name, [text_file(name, corpus, directory), "--set", f"epochs={epochs}"]
        if suite in _FOR_UNUSUAL:
            arguments = [*_FOR_UNUSUAL[suite], "--set", "epochs=1"]
            for name in _UNUSUAL:
                yield suite, name, [text_file(name, corpus, directory), *arguments]
        if suite in (word2vec, glove):
            medium = text_file("medium", corpus, directory)
            yield suite, "size-300", [medium, *arguments, "vector_size=300"]
    yield walks, "small", ["--nodes", "1000"]
    yield walks, "large", ["--nodes", "10000"]
    yield vectors, "small", ["--shape", "20000", "100"]
    yield vectors, "large", ["--shape", "200000", "300"]


def _format_cells(runs):
    fastest = {name: get_fastest(completed) for name, completed in runs.items()}
    cells = {name: f"{run.seconds:.3g} s, {run.peak_mb:.0f} MB" for name, run in fastest.items()}
    interface_cells = [cells.get(name, "") for name in INTERFACES]
    if not (peers := fastest.keys() - INTERFACES):
        return [*interface_cells, "", "", ""]
    peer = min(peers, key=lambda name: fastest[name].seconds)
    # A program is timed from start to exit, so its peer is too.
    whole = min(run.seconds + run.setup_seconds for name in peers for run in runs[name])
    ratios = [
        (whole if name in PROGRAMS else fastest[peer].seconds) / fastest[name].seconds
        for name in fastest.keys() - peers
    ]
    span = dict.fromkeys(f"{ratio:.1f}" for ratio in (min(ratios), max(ratios)))
    return [*interface_cells, peer, cells[peer], " to ".join(span)]


def _print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def run(options, directory):
    header = ["Job, input", *INTERFACES, "Fastest peer", "Its cost", "Speedup"]
    _print_row(header)
    _print_row(["---"] * len(header))
    for suite, name, arguments in _generate_cases(options.corpus, directory):
        parser = argparse.ArgumentParser()
        suite.add_arguments(parser)
        overrides = argparse.Namespace(**vars(options) | vars(parser.parse_args(arguments)))
        if suite is not vectors:  # Quality takes longer to score than most rows take to run.
            overrides.analogies = overrides.pairs = None
        for job, implementations in suite.create_comparisons(overrides, directory):
            if re.search(options.rows, title := f"{job}, {name}"):
                _print_row(
                    [
                        title,
                        *_format_cells(run_alternating(implementations, options, max_slowdown=1.2)),
                    ]
                )
