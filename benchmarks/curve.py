"""Plots quality against wall time. Each point is a whole run of some number of epochs."""

import argparse
import collections

from benchmarks import glove, word2vec
from benchmarks.measure import INTERFACES, add_corpus


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--plot", default="quality.svg", metavar="FILE")
    parser.add_argument("--epochs", nargs="+", type=int, default=[1, 2, 5, 15])
    parser.add_argument("--peer-epochs", type=int, default=15, help="the most that a peer trains")


def _generate_runs(options, directory):
    for epochs in options.epochs:
        overrides = {"modes": ["skipgram", "cbow"], "jobs": ["glove"]}
        overrides = argparse.Namespace(
            **vars(options) | overrides | {"set": [*options.set, ("epochs", epochs)]}
        )
        for suite in (word2vec, glove):
            for model, implementations in suite.create_comparisons(overrides, directory):
                for name, implementation in implementations.items():
                    is_peer = name not in INTERFACES and name not in options.skip
                    if name == "API" or (is_peer and epochs <= options.peer_epochs):
                        yield model, "fastw2v" if name == "API" else name, epochs, implementation(1)


def run(options, directory):
    from matplotlib.figure import Figure

    if not options.analogies:
        raise SystemExit("the plot needs --analogies")
    panels = collections.defaultdict(lambda: collections.defaultdict(list))
    for model, name, epochs, completed in _generate_runs(options, directory):
        print(
            f"{model}, {name}, {epochs}: {completed.seconds:.3g} s, {completed.accuracy:.1f}%",
            flush=True,
        )
        panels[model][name].append((completed.seconds, completed.accuracy, epochs))

    figure, colors = Figure((11, 3.6), layout="constrained"), {}
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (model, curves) in zip(all_axes, panels.items(), strict=True):
        for name, points in curves.items():
            color = colors.setdefault(name, f"C{len(colors)}")
            axes.plot(*list(zip(*points, strict=True))[:2], "o-", color=color, label=name)
            for *point, epochs in points:
                axes.annotate(epochs, point, (-4, 4), textcoords="offset points", ha="right")
        axes.set(title=model, xscale="log", xlabel="seconds from the file; labels are epochs")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.1)
        axes.grid(alpha=0.3)
        axes.legend()
    all_axes[0].set_ylabel("analogy accuracy, %")
    figure.savefig(options.plot)
