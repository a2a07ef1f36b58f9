"""`fastw2v debias`."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v._runtime.logger import log_info
from fastw2v.analysis.bias import (
    bias_subspace,
    debias,
    direct_bias,
    partition_words,
    specific_words,
    weat,
)
from fastw2v.cli.commands import LIST_FORMAT_HELP, Commands, add_command
from fastw2v.cli.output import print_json, print_table
from fastw2v.cli.paths import STANDARD_STREAM, InputPath
from fastw2v.cli.vector_files import (
    add_vector_input,
    add_vector_output,
    get_decoding,
    load_vectors,
    save_vectors,
)
from fastw2v.io.word_lists import read_pairs, read_word_list
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.selection import resolve_keys

_MAX_MEASURED_WORDS = 10_000
_MAX_TARGET_WORDS = 50


def add_commands(commands: Commands) -> None:
    summary = "remove a bias that word pairs define, and measure it before and after"
    parser = add_command(commands, "debias", summary, _debias_vectors, epilog=LIST_FORMAT_HELP)
    add_vector_input(parser)
    add_vector_output(parser)
    add = parser.add_argument
    file: dict[str, Any] = {"type": InputPath, "metavar": "FILE"}
    add("--pairs", required=True, help="pairs that define the bias: woman man", **file)
    add("--equalize", help="pairs to make equidistant from every neutral word", **file)
    add("--specific", help="words that have the attribute by definition, and keep it", **file)
    add("--classify", action="store_true", help="find more such words, with those as seeds")
    add("--dimensions", type=int, default=1, metavar="N", help="of the bias subspace (default: 1)")
    add(
        "--neutral",
        help=f"the words to measure (default: the first {_MAX_MEASURED_WORDS} neutral ones)",
        **file,
    )
    add(
        "--targets",
        nargs=2,
        help=f"WEAT's two lists (default: the {_MAX_TARGET_WORDS} measured words at each extreme)",
        **file,
    )
    add("--json", action="store_true", help="print JSON")


def _debias_vectors(arguments: argparse.Namespace) -> None:
    if arguments.classify and not arguments.specific:
        raise ValueError("--classify needs --specific, for its seed words")
    if arguments.output in (STANDARD_STREAM, "/dev/stdout"):
        raise ValueError("the measures go to standard output, so -o needs a file")
    decoding = get_decoding(arguments)
    defining_pairs = read_pairs(arguments.pairs, **decoding)
    equalized_pairs = read_pairs(arguments.equalize, **decoding) if arguments.equalize else []
    specific = read_word_list(arguments.specific, **decoding) if arguments.specific else []
    original = load_vectors(arguments)
    keys = original.index_to_key
    if arguments.classify:
        specific = specific_words(original, specific)

    # Resolved once, so that each unknown word is reported once.
    defining_rows, equalized_rows, is_neutral = partition_words(
        original, defining_pairs, equalized_pairs, specific
    )
    defining_pairs = [(keys[first], keys[second]) for first, second in defining_rows]
    equalized_pairs = [(keys[first], keys[second]) for first, second in equalized_rows]
    specific = [keys[row] for row in np.flatnonzero(~is_neutral)]
    debiased = debias(original, defining_pairs, equalized_pairs, specific, arguments.dimensions)
    measures = _measure_bias(arguments, original, debiased, defining_pairs, is_neutral)

    save_vectors(debiased, arguments)
    log_info(
        f"neutralized {is_neutral.sum():,} of {len(keys):,} words; "
        f"equalized {len(equalized_pairs):,} pairs"
    )
    if arguments.json:
        print_json({name.lower().replace(" ", "_"): values for name, values in measures.items()})
    else:
        rows = [(name, *map("{:.3f}".format, values.values())) for name, values in measures.items()]
        print_table(["", "before", "after"], rows)


def _measure_bias(
    arguments: argparse.Namespace,
    original: KeyedVectors,
    debiased: KeyedVectors,
    pairs: Sequence[tuple[Key, Key]],
    is_neutral: NDArray[np.bool_],
) -> dict[str, dict[str, float]]:
    """Returns each measure before and after debiasing."""

    def read_known_words(path: str) -> list[Key]:
        words = read_word_list(path, **get_decoding(arguments))
        return list(resolve_keys(original, words, path).values())

    if arguments.neutral:
        measured = read_known_words(arguments.neutral)
    else:
        rows = np.flatnonzero(is_neutral)[:_MAX_MEASURED_WORDS]
        measured = [original.index_to_key[row] for row in rows]
    if len(measured) < 2:
        raise ValueError(f"fewer than two words are neutral ({len(measured)}); a measure needs two")
    subspace = bias_subspace(original, pairs, arguments.dimensions)
    if arguments.targets:
        first_targets, second_targets = map(read_known_words, arguments.targets)
    else:
        order = np.argsort(-normalize_rows(original[measured]) @ subspace[0])
        target_count = min(_MAX_TARGET_WORDS, len(measured) // 2)
        first_targets = [measured[index] for index in order[:target_count]]
        second_targets = [measured[index] for index in order[-target_count:]]
    first_attributes, second_attributes = zip(*pairs, strict=True)
    stages = {"before": original, "after": debiased}
    return {
        "direct bias": {
            stage: direct_bias(vectors, measured, subspace) for stage, vectors in stages.items()
        },
        "WEAT effect size": {
            stage: weat(vectors, first_targets, second_targets, first_attributes, second_attributes)
            for stage, vectors in stages.items()
        },
    }
