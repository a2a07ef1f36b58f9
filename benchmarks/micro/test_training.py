import numpy as np
import pytest

from benchmarks.word2vec import MODES
from fastw2v import Corpus, GloVe, Word2Vec, cooccurrence


@pytest.mark.parametrize("kind", ["file", "lists", "array"])
def test_reading(benchmark, text_file, corpus, kind):
    source = {"file": text_file, "lists": list(corpus), "array": np.reshape(corpus.ids, (-1, 50))}
    assert benchmark(Corpus, source[kind]).total_words == corpus.total_words


@pytest.mark.parametrize("size", [16, 100, 300])
@pytest.mark.parametrize("mode", MODES)
def test_word2vec_epoch(benchmark, corpus, mode, size):
    settings = {"vector_size": size, "epochs": 1, **MODES[mode]}
    assert benchmark.pedantic(Word2Vec, [corpus], settings, rounds=3).loss_history[0] > 0


def test_counting(benchmark, corpus):
    assert benchmark.pedantic(cooccurrence, [corpus], rounds=3).nnz > 0


@pytest.mark.parametrize("size", [50, 100, 300])
def test_glove_epoch(benchmark, corpus, size):
    counts = cooccurrence(corpus)
    model = GloVe(counts, vector_size=size, epochs=1)
    benchmark.pedantic(model.train, [counts], rounds=3)
    assert model.loss_history[-1] < model.loss_history[0]
