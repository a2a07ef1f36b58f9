"""`fastw2v similar` and `fastw2v analogy`."""

import argparse

from fastw2v._runtime.keys import Key
from fastw2v._runtime.validation import validate_integer
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_json, print_table
from fastw2v.cli.vector_files import add_vector_input, load_vectors
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.queries import SIMILARITY_METHODS, Neighbors
from fastw2v.vectors.selection import resolve_spelling


def add_commands(commands: Commands) -> None:
    similar = add_command(commands, "similar", "show the nearest neighbors of words", _find_similar)
    add_vector_input(similar)
    similar.add_argument("words", nargs="+", metavar="word", help="the words to query")

    analogy = add_command(commands, "analogy", "a is to b as c is to what?", _solve_analogy)
    add_vector_input(analogy)
    for name, example in zip("abc", ("man", "king", "woman"), strict=True):
        analogy.add_argument(name, help=f"such as {example}")
    analogy.add_argument(
        "--method", choices=SIMILARITY_METHODS, default="cosine", help="(default: cosine)"
    )

    for parser in (similar, analogy):
        add = parser.add_argument
        add("-n", "--topn", type=int, default=10, help="the number of results (default: 10)")
        add("--json", action="store_true", help="print JSON")


def _convert_to_records(neighbors: Neighbors, measure: str) -> list[dict[str, object]]:
    return [{"word": key, measure: round(score, 6)} for key, score in neighbors]


def _print_neighbors(title: str, neighbors: Neighbors, measure: str) -> None:
    print_table([title, measure], [(key, f"{score:.3f}") for key, score in neighbors])


def _resolve_word(vectors: KeyedVectors, word: str) -> Key:
    key = resolve_spelling(vectors, word)
    if key in vectors and not vectors.has_index_for(key) and not vectors[key].any():
        raise ValueError(f"{word!r} is not in the vocabulary, and none of its n-grams was trained")
    return key


def _find_similar(arguments: argparse.Namespace) -> None:
    topn = validate_integer("--topn", arguments.topn, 1)
    vectors = load_vectors(arguments)
    keys = [_resolve_word(vectors, word) for word in arguments.words]
    results = dict(zip(arguments.words, vectors.most_similar_batch(keys, topn=topn), strict=True))
    if arguments.json:
        print_json({word: _convert_to_records(results[word], "cosine") for word in results})
        return
    for index, (word, neighbors) in enumerate(results.items()):
        print(end="\n" if index else "")
        _print_neighbors(f"near {word}", neighbors, "cosine")


def _solve_analogy(arguments: argparse.Namespace) -> None:
    topn = validate_integer("--topn", arguments.topn, 1)
    vectors = load_vectors(arguments)
    a, b, c = (_resolve_word(vectors, word) for word in (arguments.a, arguments.b, arguments.c))
    neighbors = getattr(vectors, SIMILARITY_METHODS[arguments.method])([b, c], [a], topn)
    if arguments.json:
        print_json(_convert_to_records(neighbors, arguments.method))
    else:
        _print_neighbors(f"{a} : {b} :: {c} : ?", neighbors, arguments.method)
