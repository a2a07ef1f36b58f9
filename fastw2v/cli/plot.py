"""`fastw2v plot`."""

import argparse

from fastw2v.analysis.plots import plot_loss, plot_words
from fastw2v.cli.commands import LIST_FORMAT_HELP, Commands, add_command
from fastw2v.cli.paths import ImagePath, InputPath
from fastw2v.cli.vector_files import add_vector_input, get_decoding, load_vectors
from fastw2v.io.word_lists import read_pairs, read_word_list
from fastw2v.models.pretrained import load_model


def add_commands(commands: Commands) -> None:
    summary = "plot a 2-D projection of words, or a saved model's loss"
    parser = add_command(commands, "plot", summary, _draw_plot, epilog=LIST_FORMAT_HELP)
    add_vector_input(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, type=ImagePath, help="a .png or .svg file")
    add("--pairs", type=InputPath, metavar="FILE", help="draw an arrow for each of these pairs")
    add("--groups", type=InputPath, metavar="FILE", help="color by these (word, group) pairs")
    add("--method", choices=["tsne", "pca"], help="(default: tsne, or pca with --pairs)")
    add("--seed", type=int, default=1, metavar="N", help="for t-SNE (default: 1)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--words", type=InputPath, metavar="FILE", help="plot these words")
    add("--top", type=int, default=200, metavar="N", help="or the first N (default: 200)")
    add("--loss", action="store_true", help="plot the loss of a saved model or a checkpoint")


def _draw_plot(arguments: argparse.Namespace) -> None:
    if arguments.loss:
        if arguments.pairs or arguments.groups or arguments.method:
            raise ValueError("--loss plots no words; omit --pairs, --groups and --method")
        if (model := load_model(arguments.vectors)) is None:
            raise ValueError(
                f"{arguments.vectors} has no loss history; train with --checkpoint, and plot that"
            )
        plot_loss(model, arguments.output)
        return
    decoding = get_decoding(arguments)
    words = read_word_list(arguments.words, **decoding) if arguments.words else None
    pairs = read_pairs(arguments.pairs, **decoding) if arguments.pairs else None
    options = {name: getattr(arguments, name) for name in ("top", "method", "seed")}
    if arguments.groups:
        options["groups"] = dict(read_pairs(arguments.groups, **decoding))
    plot_words(load_vectors(arguments), arguments.output, words, pairs=pairs, **options)
