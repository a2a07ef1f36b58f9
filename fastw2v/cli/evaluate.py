"""`fastw2v evaluate`."""

import argparse
import math
from typing import Any

from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_json, print_table
from fastw2v.cli.paths import InputPath
from fastw2v.cli.vector_files import add_vector_input, get_decoding, load_vectors
from fastw2v.vectors.queries import SIMILARITY_METHODS


def add_commands(commands: Commands) -> None:
    summary = "score vectors on analogy questions and rated word pairs"
    parser = add_command(commands, "evaluate", summary, _evaluate_vectors)
    add_vector_input(parser)
    add = parser.add_argument
    files: dict[str, Any] = {"type": InputPath, "nargs": "+", "action": "extend", "metavar": "FILE"}
    add("--analogies", default=[], help="lines of 'a b c d' under ': section' lines", **files)
    add("--pairs", default=[], help="lines of 'word word rating'", **files)
    add(
        "--rating-column",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="NAME|INDEX",
        help="the column of --pairs that holds the ratings, by name or by index from 0",
    )
    add(
        "--restrict-vocab",
        type=int,
        default=300_000,
        metavar="N",
        help="use only the first N words (default: 300000)",
    )
    add(
        "--method",
        choices=SIMILARITY_METHODS,
        default="cosine",
        help="for analogies (default: cosine)",
    )
    add(
        "--case-sensitive",
        dest="case_insensitive",
        action="store_false",
        help="distinguish Paris from paris",
    )
    add("--json", action="store_true", help="print JSON")


def _evaluate_vectors(arguments: argparse.Namespace) -> None:
    if not arguments.analogies and not arguments.pairs:
        raise ValueError("there is no test set; give --analogies, --pairs or both")
    if arguments.rating_column is not None and not arguments.pairs:
        raise ValueError("--rating-column needs --pairs")
    vectors = load_vectors(arguments)
    options: dict[str, Any] = {
        "restrict_vocab": arguments.restrict_vocab,
        "case_insensitive": arguments.case_insensitive,
        **get_decoding(arguments),
    }
    analogy_results = {}
    for path in arguments.analogies:
        method = SIMILARITY_METHODS[arguments.method]
        _, sections = vectors.evaluate_word_analogies(path, similarity_function=method, **options)
        analogy_results[path] = list(map(_summarize_section, sections))
    options["rating_column"] = arguments.rating_column
    pair_results = {}
    for path in arguments.pairs:
        pearson, spearman, unknown_percent = vectors.evaluate_word_pairs(path, **options)
        scores = {"spearman": spearman[0], "pearson": pearson[0]}
        scores["coverage"] = 1 - unknown_percent / 100
        pair_results[path] = {
            name: None if math.isnan(score) else float(score) for name, score in scores.items()
        }
    if arguments.json:
        print_json({"analogies": analogy_results, "pairs": pair_results})
        return
    for path, summaries in analogy_results.items():
        header = [path, "accuracy", "correct", "answered", "coverage"]
        print_table(header, list(map(_format_section, summaries)))
        print()
    if pair_results:
        rows = [(path, *_format_pair_scores(scores)) for path, scores in pair_results.items()]
        print_table(["word pairs", "spearman", "pearson", "coverage"], rows)


def _summarize_section(section: dict[str, Any]) -> dict[str, Any]:
    correct_count = len(section["correct"])
    answered_count = correct_count + len(section["incorrect"])
    return {
        "section": section["section"],
        "accuracy": correct_count / answered_count if answered_count else None,
        "correct": correct_count,
        "answered": answered_count,
        "questions": answered_count + len(section["unknown"]),
    }


def _format_percent(numerator: float, denominator: float) -> str:
    return f"{100 * numerator / denominator:.1f}%" if denominator else "-"


def _format_section(summary: dict[str, Any]) -> list[object]:
    accuracy = _format_percent(summary["correct"], summary["answered"])
    coverage = _format_percent(summary["answered"], summary["questions"])
    return [summary["section"], accuracy, summary["correct"], summary["answered"], coverage]


def _format_pair_scores(scores: dict[str, float | None]) -> list[str]:
    correlations = (scores["spearman"], scores["pearson"])
    cells = ["-" if correlation is None else f"{correlation:.3f}" for correlation in correlations]
    return [*cells, _format_percent(scores["coverage"] or 0, 1)]
