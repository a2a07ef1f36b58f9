"""Alternates fastw2v with its peers, and prints speed, peak memory and quality."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import (
    cluster,
    curve,
    documents,
    gensim_files,
    glove,
    gpu,
    kernels,
    queries,
    scaling,
    search,
    subwords,
    table,
    text,
    tools,
    vectors,
    walks,
    word2vec,
)
from benchmarks.measure import print_runs, run_alternating
from fastw2v import instruction_set
from fastw2v.io.files import get_uncompressed_size, open_input

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
suites = parser.add_subparsers(required=True)
for module in (
    table,
    curve,
    kernels,
    queries,
    scaling,
    word2vec,
    subwords,
    documents,
    glove,
    gpu,
    vectors,
    gensim_files,
    search,
    text,
    tools,
    walks,
    cluster,
):
    suite = suites.add_parser(module.__name__.split(".")[1], help=module.__doc__)
    suite.add_argument("--analogies", help="questions, scored among the 30,000 most frequent words")
    suite.add_argument("--pairs", help="rated word pairs")
    suite.add_argument("--workers", type=int, default=2)
    suite.add_argument("--repeats", type=int, default=3, help="runs of each, with seeds from 1")
    suite.add_argument("--skip", nargs="+", default=[], metavar="IMPLEMENTATION")
    peers = suite.add_argument_group("peers that are timed if given")
    peers.add_argument("--baseline", metavar="DIRECTORY", help="another built fastw2v checkout")
    peers.add_argument("--word2vec", type=Path, metavar="DIRECTORY", help="has its two programs")
    peers.add_argument("--stanford", type=Path, metavar="DIRECTORY", help="has its four programs")
    peers.add_argument("--pword2vec", metavar="EXECUTABLE")
    peers.add_argument("--fasttext", metavar="EXECUTABLE")
    suite.set_defaults(module=module)
    module.add_arguments(suite)
options = parser.parse_args()
os.environ["FASTW2V_BASELINE"] = options.baseline or ""

with tempfile.TemporaryDirectory() as directory:
    if "corpus" in options and get_uncompressed_size(options.corpus) is None:
        with (
            open_input(options.corpus) as compressed,
            open(Path(directory, "corpus.txt"), "wb") as plain,
        ):
            shutil.copyfileobj(compressed, plain)
        options.corpus = plain.name
    print(f"{options.workers} threads, {instruction_set()}\n")
    if hasattr(options.module, "create_comparisons"):
        for title, implementations in options.module.create_comparisons(options, Path(directory)):
            print_runs(title, run_alternating(implementations, options))
    else:
        options.module.run(options, Path(directory))
