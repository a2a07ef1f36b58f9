"""Loading files that gensim saved, with fastw2v and with gensim. It needs gensim."""

import time

import numpy as np

import fastw2v
from benchmarks.measure import add_corpus


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--shape", nargs=2, type=int, default=[500_000, 100], metavar=("N", "SIZE"))


def _create_models(options):
    """Yields each title, class name and object. Untrained weights load as fast as trained ones."""
    from gensim import models

    vectors = models.KeyedVectors(options.shape[1])
    keys = [f"word{row}" for row in range(options.shape[0])]
    vectors.add_vectors(keys, np.ones(options.shape, np.float32))
    yield "KeyedVectors", vectors
    sentences = list(models.word2vec.LineSentence(options.corpus))
    documents = [models.doc2vec.TaggedDocument(words, [n]) for n, words in enumerate(sentences)]
    for title, model, corpus in (
        ("Word2Vec", models.Word2Vec(), sentences),
        ("Word2Vec, hs=1", models.Word2Vec(hs=1, negative=0), sentences),
        ("FastText", models.FastText(bucket=500_000), sentences),
        ("Doc2Vec", models.Doc2Vec(), documents),
    ):
        model.build_vocab(corpus)
        yield title, model
    phrases = models.Phrases(sentences)
    yield "Phrases", phrases
    yield "FrozenPhrases", phrases.freeze()


def _time_load(cls, path, options):
    start = time.perf_counter()
    loaded = cls.load(path, **options)
    seconds = time.perf_counter() - start
    del loaded
    return seconds


def run(options, directory):
    path = str(directory / "model")
    print("| File | gensim | fastw2v | Speedup |\n|---|---|---|---|")
    for title, model in _create_models(options):
        model.save(path)
        classes = type(model), getattr(fastw2v, type(model).__name__)
        for arguments in [{}, {"mmap": "r"}] if title in ("KeyedVectors", "FastText") else [{}]:
            times = [
                [_time_load(cls, path, arguments) for cls in classes]
                for _ in range(options.repeats)
            ]
            peer, own = np.min(times, axis=0)
            name = f"{title}, mapped" if arguments else title
            print(f"| {name} | {peer:.3f} s | {own:.3f} s | {peer / own:.2f}× |")  # noqa: RUF001
