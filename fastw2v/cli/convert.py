"""`fastw2v convert`."""

import argparse
import warnings

import numpy as np

from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_status
from fastw2v.cli.paths import InputPath, get_extension
from fastw2v.cli.vector_files import (
    Savable,
    add_vector_input,
    add_vector_output,
    get_decoding,
    load_vectors,
    resolve_output_format,
    save_vectors,
)
from fastw2v.io.word_lists import read_words
from fastw2v.models.fasttext.model import load_facebook_model
from fastw2v.models.pretrained import load_model
from fastw2v.vectors.subwords.facebook_format import is_facebook_file


def add_commands(commands: Commands) -> None:
    summary = "write vectors in another format, or a subset of them"
    parser = add_command(commands, "convert", summary, _convert_vectors)
    add_vector_input(parser)
    add_vector_output(parser)
    add = parser.add_argument
    add("--words", type=InputPath, metavar="FILE", help="keep only these words, one per line")
    add("--float16", action="store_true", help="halve the size of a native file")


def _convert_vectors(arguments: argparse.Namespace) -> None:
    words = read_words(arguments.words, **get_decoding(arguments)) if arguments.words else None
    vectors = load_vectors(arguments, words)
    if words and (missing := words - set(map(str, vectors.index_to_key))):
        warnings.warn(f"words not found: {len(missing):,}, such as {min(missing)!r}", stacklevel=1)
    if not len(vectors):
        raise ValueError(f"there are no vectors to write from {arguments.vectors}")
    if arguments.float16:
        magnitude = max(vectors.vectors.max(), -vectors.vectors.min())
        if magnitude > (max_magnitude := float(np.finfo(np.float16).max)):
            raise ValueError(
                f"a value of magnitude {magnitude:g} is too large for float16, "
                f"whose maximum is {max_magnitude:g}"
            )
        vectors.vectors = vectors.vectors.astype(np.float16)
    is_whole = not (words or arguments.limit or arguments.float16 or arguments.format == "binary")
    result: Savable = vectors
    if is_whole and vectors.infers_unseen_words and get_extension(arguments.output) == ".bin":
        # That format also holds the settings and the output weights.
        if is_facebook_file(arguments.vectors):
            result = load_facebook_model(arguments.vectors, arguments.encoding)
        result = load_model(arguments.vectors) or result
    description = save_vectors(result, arguments)
    print_status(f"Wrote {description}, as {resolve_output_format(arguments)}.")
