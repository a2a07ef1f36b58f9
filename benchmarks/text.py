"""Tokenization, phrases, term matrices and document vectors."""

import functools

from benchmarks.measure import COMMAND, add_corpus, run_program, run_python

PEERS = {
    "tokenize": "re",
    "bigram-matrix": "scikit-learn",
    "phrases-file": "gensim",
    "phrases-lists": "gensim",
    "document-vectors": "gensim",
}


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--jobs", nargs="+", choices=PEERS, default=list(PEERS))


def create_comparisons(options, _directory):
    def time_job(library, job, _seed):
        arguments = {"corpus": options.corpus, "workers": options.workers}
        return run_python("text", library=library, job=job, **arguments)

    def phrases(_seed):
        return run_program([*COMMAND, "phrases", options.corpus, f"--workers={options.workers}"])

    for job in options.jobs:
        implementations = {
            name: functools.partial(time_job, name, job) for name in ("API", PEERS[job])
        }
        yield job, implementations | ({"command": phrases} if job == "phrases-file" else {})
