"""Doc2Vec: training on a document per line, and inference of the first 10,000."""

import functools

from benchmarks.measure import add_corpus, run_python

MODES = {
    "dbow": {"dm": 0},
    "dm": {"dm": 1},
    "dbow-words": {"dm": 0, "dbow_words": 1},
    "dbow-words-hs": {"dm": 0, "dbow_words": 1, "hs": 1, "negative": 0},
    "dm-concat": {"dm": 1, "dm_concat": 1},
}


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--inference", action="store_true", help="time inference, not training")


def create_comparisons(options, directory):
    for mode in options.modes:
        settings = {**MODES[mode], "workers": options.workers, **dict(options.set)}

        def run_library(library, from_lists, seed, settings=settings):
            arguments = {"corpus": options.corpus, "settings": settings | {"seed": seed}}
            if options.inference:
                return run_python("inference", library=library, **arguments)
            return run_python("doc2vec", library=library, from_lists=from_lists, **arguments)

        implementations = {
            name: functools.partial(run_library, library, False)
            for name, library in (("API", "API"), ("gensim", "gensim"))
        }
        if not options.inference:
            implementations["lists"] = functools.partial(run_library, "API", True)
            implementations["gensim-lists"] = functools.partial(run_library, "gensim", True)
        yield mode, implementations
