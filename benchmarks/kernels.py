"""How near each kernel comes to the machine's arithmetic peak and its memory bandwidth."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import add_corpus
from benchmarks.word2vec import DEFAULTS, MODES
from benchmarks.workloads import EpochTimer
from fastw2v import Corpus, GloVe, KeyedVectors, Word2Vec, cooccurrence
from fastw2v._native.sampling import HuffmanTree
from fastw2v.cli.output import print_table
from fastw2v.parameters.sampling import compute_keep_probabilities

SIZE = DEFAULTS["vector_size"]
CACHED_WORDS = 300


def add_arguments(parser):
    add_corpus(parser)


def _measure_fastest(call):
    return min(timeit.repeat(call, number=1, repeat=10))


def _measure_peak_flops(workers):
    """A large matrix product in the BLAS is nearly all fused multiply-adds."""
    square = np.ones((3072, 3072), np.float32)
    with threadpool_limits(workers):
        return 2 * 3072**3 / _measure_fastest(lambda: square @ square)


def _measure_read_bandwidth(workers):
    """The BLAS's product of a vector with a matrix that no cache holds."""
    matrix = np.ones((2**18, 2**10), np.float32)
    with threadpool_limits(workers):
        return matrix.nbytes / _measure_fastest(lambda: matrix @ matrix[0])


def _measure_word2vec(corpus, mode, options):
    """Operations in a second: 6 for each number of an input and an output that meet."""
    settings, timer = DEFAULTS | MODES[mode] | {"epochs": 1}, EpochTimer()
    model = Word2Vec(corpus, **settings, workers=options.workers, callbacks=[timer])
    counts = model.vocabulary.counts
    centers = counts * compute_keep_probabilities(counts, model.sample)
    output_count, context_size = 1 + model.negative, model.window + 1
    if model.hs:
        output_count = np.average(HuffmanTree(counts).depths[: len(counts)], weights=centers)
    flops_per_center = (
        6 * context_size * output_count if model.sg else 6 * output_count + 2 * context_size
    )
    return flops_per_center * SIZE * centers.sum() / timer.seconds


def _measure_glove(counts, options):
    """2 for each number of the product, and 6 for each number of either row's AdaGrad step."""
    GloVe(counts, epochs=1, workers=options.workers, callbacks=[timer := EpochTimer()])
    return 14 * SIZE * counts.nnz / timer.seconds


def run(options, _directory):
    peak, bandwidth = _measure_peak_flops(options.workers), _measure_read_bandwidth(options.workers)
    print(f"The peak is {peak / 1e9:.0f} GFLOP/s, and memory reads {bandwidth / 1e9:.0f} GB/s.")
    corpus = Corpus(options.corpus)
    cached = Corpus(
        corpus.ids[: corpus.total_words // 1000 * 1000].reshape(-1, 1000) % CACHED_WORDS
    )

    def measure_best(kernel, *arguments):
        return max(kernel(*arguments, options) for _ in range(options.repeats))

    rates = {
        mode: [measure_best(_measure_word2vec, item, mode) for item in (corpus, cached)]
        for mode in MODES
    }
    rates["glove"] = [measure_best(_measure_glove, cooccurrence(corpus))]
    rows = [
        (name, f"{real / 1e9:.0f}", f"{real / peak:.0%}", f"{small[0] / peak:.0%}" if small else "")
        for name, (real, *small) in rates.items()
    ]
    print_table(["kernel", "GFLOP/s", "of the peak", f"with {CACHED_WORDS} words"], rows)

    table = KeyedVectors.from_arrays(list(range(10**6)), np.ones((10**6, 300), np.float32))
    rate = table.vectors.nbytes / _measure_fastest(lambda: table.most_similar(0))
    print(f"One query reads {rate / 1e9:.0f} GB/s.")
