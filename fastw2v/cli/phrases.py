"""`fastw2v phrases`."""

import argparse
import heapq

from fastw2v._runtime.keys import escape_control_characters
from fastw2v._runtime.logger import log_info
from fastw2v._runtime.validation import validate_integer
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_json, print_table
from fastw2v.cli.paths import NATIVE_EXTENSIONS, NativeOutputPath, get_extension
from fastw2v.cli.text_input import add_text_input, parse_word_source, read_corpus, read_word_source
from fastw2v.text.english import ENGLISH_CONNECTOR_WORDS
from fastw2v.text.phrases.model import Phrases

_DEFAULT_THRESHOLDS = {"default": 10, "npmi": 0.5}


def add_commands(commands: Commands) -> None:
    summary = "find phrases, and list them or rewrite the text: 'new york' becomes new_york"
    parser = add_command(commands, "phrases", summary, _find_phrases, allow_abbrev=False)
    add_text_input(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=NativeOutputPath,
        help="write the text here, or to - ; a .fw2v file is a saved corpus, which keeps the "
        "settings and phrases for a model trained on it (default: list the phrases)",
    )
    add("--min-count", type=int, default=5, metavar="N", help="ignore rarer pairs (default: 5)")
    add("--scoring", choices=_DEFAULT_THRESHOLDS, default="default", help="the scoring formula")
    add("--threshold", type=float, metavar="X", help="the score to exceed (default: 10; npmi: 0.5)")
    add(
        "--connector-words",
        type=parse_word_source,
        metavar="english|FILE",
        help="words that may occur inside a phrase",
    )
    add("--delimiter", default="_", help="joins the words (default: _)")
    add("--passes", type=int, default=1, metavar="N", help="each finds longer phrases (default: 1)")
    add("--top", type=int, default=50, metavar="N", help="list the N most frequent (default: 50)")
    add("--json", action="store_true", help="list them as JSON")


def _find_phrases(arguments: argparse.Namespace) -> None:
    if arguments.json and arguments.output:
        raise ValueError("--json lists the phrases, and -o writes the text instead; omit one")
    names = ("min_count", "scoring", "threshold", "delimiter", "workers")
    settings = {name: getattr(arguments, name) for name in names}
    if arguments.threshold is None:
        settings["threshold"] = _DEFAULT_THRESHOLDS[arguments.scoring]
    settings["connector_words"] = read_word_source(
        arguments.connector_words, ENGLISH_CONNECTOR_WORDS, arguments
    )
    Phrases(**settings)  # Validates the settings before the corpus is read.
    pass_count = validate_integer("--passes", arguments.passes, 1, 100)
    row_count = validate_integer("--top", arguments.top, 1)

    corpus = read_corpus(arguments)
    scores: dict[str, float] = {}
    for _ in range(pass_count):
        phrases = Phrases(corpus, **settings)
        corpus = phrases[corpus]
        scores = phrases.export_phrases() | scores
    word_counts = zip(map(str, corpus.index_to_key), corpus.counts.tolist(), strict=True)
    counts = {word: count for word, count in word_counts if word in scores}

    if arguments.output:
        is_native = get_extension(arguments.output) in NATIVE_EXTENSIONS
        (corpus.save if is_native else corpus.save_text)(arguments.output)
        output = escape_control_characters(arguments.output)
        log_info(f"wrote {output}, with {len(counts):,} distinct phrases")
        return
    header = ["phrase", "count", "score"]
    most_frequent = heapq.nlargest(row_count, counts, counts.__getitem__)
    rows = [(phrase, counts[phrase], scores[phrase]) for phrase in most_frequent]
    if arguments.json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        print_table(header, [(name, f"{count:,}", f"{score:.2f}") for name, count, score in rows])
