"""The flags that read the input as a graph or as an event log."""

import argparse
import re
from typing import Any

from fastw2v.cli.commands import CommandParser
from fastw2v.cli.paths import InputPath
from fastw2v.cli.vector_files import get_decoding
from fastw2v.io.word_lists import read_numbered_lines
from fastw2v.text.corpus import Corpus
from fastw2v.text.graphs.walks import generate_walks

_GRAPH_PARAMETERS = (
    *("walk_length", "walks_per_node", "p", "q", "directed", "source", "target"),
    *("weight", "weighted", "nodes", "header", "comments"),
)
_EVENT_PARAMETERS = ("order_by", "max_gap", "time_format")
_TEXT_DEFAULTS = {
    **dict.fromkeys(["stop_words", "lemmatize", "stem"]),
    **{"split": "lines", "tokenize": False, "lowercase": False, "punctuation": True},
    "unknown_below": 0,
}
_Q_FLAG = "--in-out-parameter"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def add_sequence_flags(parser: CommandParser) -> None:
    add = parser.add_argument_group("event logs").add_argument
    add(
        "--group-by",
        action="append",
        metavar="NAME",
        help="each row is an event: the --column values of rows with the same NAME form a sequence",
    )
    add("--order-by", metavar="NAME", help="the column of times (default: the order of the rows)")
    add("--max-gap", metavar="GAP", help="split a sequence at a longer gap: 30min, 7d or a number")
    add("--time-format", metavar="FORMAT", help="strptime's format of times that are not ISO 8601")

    description = "Implies --min-count 1 --window 10 --epochs 1 --alpha 0.025."
    add = parser.add_argument_group("graphs", description).add_argument
    switch: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    add("--graph", action="store_true", help="the input is an edge list: train on random walks")
    add("--walk-length", type=int, metavar="N", help="nodes in a walk (default: 80)")
    add("--walks-per-node", type=int, metavar="N", help="walks from each node (default: 10)")
    add("-p", "--return-parameter", dest="p", type=float, help="node2vec's p (default: 1)")
    add(_Q_FLAG, dest="q", type=float, help="node2vec's q, or -q Q for short (default: 1)")
    add("--directed", action="store_true", default=None, help="follow edges in one direction")
    add("--source", metavar="NAME", help="the column of sources (default: the first)")
    add("--target", metavar="NAME", help="the column of targets (default: the second)")
    add("--weight", metavar="NAME", help="the column of weights (default: weight, or field 3)")
    add("--weighted", help="require weights, or ignore them", **switch)
    add("--nodes", type=InputPath, metavar="FILE", help="further nodes, one per line")
    add("--header", help="whether the first row names the columns (default: detected)", **switch)
    add("--comments", help="whether lines that start with # or %% are skipped", **switch)
    parser.rewrite_arguments = _rewrite_q_flag


def get_graph_defaults(is_word2vec: bool) -> dict[str, Any]:
    """Returns node2vec's settings."""
    return {"min_count": 1} | ({"window": 10, "epochs": 1, "alpha": 0.025} if is_word2vec else {})


def _rewrite_q_flag(words: list[str]) -> list[str]:
    """With --graph, `-q 2`, `-q2` and `-q=2` are node2vec's q. Any other `-q` is --quiet."""
    if "--graph" not in words:
        return words
    words = [re.sub(rf"^-q=?(?={_NUMBER.pattern}$)", f"{_Q_FLAG}=", word) for word in words]
    return [
        _Q_FLAG if word == "-q" and _NUMBER.fullmatch(following) else word
        for word, following in zip(words, [*words[1:], ""], strict=True)
    ]


def _reject_flags(arguments: argparse.Namespace, defaults: dict[str, Any], reason: str) -> None:
    for name, default in defaults.items():
        if getattr(arguments, name) != default:
            spellings = arguments.get_flags(arguments)[name].option_strings
            raise ValueError(f"{max(spellings[:2], key=lambda flag: flag[1] == '-')} {reason}")


def read_sequences(arguments: argparse.Namespace, memory: int, seed: int) -> Corpus | None:
    """Returns the walks or the sequences of events, or None if the input is text."""
    if not arguments.graph:
        _reject_flags(arguments, dict.fromkeys(_GRAPH_PARAMETERS), "needs --graph")
    if not arguments.group_by:
        _reject_flags(arguments, dict.fromkeys(_EVENT_PARAMETERS), "needs --group-by")
    if not (arguments.graph or arguments.group_by):
        return None
    mode = "--graph" if arguments.graph else "--group-by"
    _reject_flags(arguments, _TEXT_DEFAULTS, f"is for text, and does not apply with {mode}")
    options = get_decoding(arguments)
    options.update(memory=memory, workers=arguments.workers, comm=arguments.comm)
    if arguments.group_by and not arguments.graph:
        if arguments.column is None:
            raise ValueError("--group-by needs --column, the column of the items")
        options |= {name: getattr(arguments, name) for name in _EVENT_PARAMETERS}
        return Corpus.from_events(arguments.corpus, arguments.group_by, arguments.column, **options)
    _reject_flags(arguments, dict.fromkeys(["group_by", "column"]), "does not apply with --graph")
    for name in _GRAPH_PARAMETERS:
        if (value := getattr(arguments, name)) is not None:
            options[name] = value
    if arguments.nodes:
        lines = read_numbered_lines(arguments.nodes, **get_decoding(arguments))
        options["nodes"] = [
            int(line) if re.fullmatch("0|-?[1-9][0-9]{0,18}", line) else line for _, line in lines
        ]
    return generate_walks(arguments.corpus, seed=seed, **options)
