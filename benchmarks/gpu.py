"""Throughput and quality on a GPU, beside the CPU back end and the GPU's measured bandwidth."""

import time

import numpy as np

import fastw2v
from benchmarks.measure import add_corpus
from fastw2v.cli.output import print_table

GLOVE = {"x_max": 10, "epochs": 15}
MODELS = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "cbow": ("Word2Vec", {}),
    "skipgram-hs": ("Word2Vec", {"sg": 1, "hs": 1, "negative": 0}),
    "cbow-hs": ("Word2Vec", {"hs": 1, "negative": 0}),
    "fasttext": ("FastText", {"sg": 1}),
    "glove": ("GloVe", GLOVE),
}
_READ_KERNEL = """
extern "C" __global__ void read_rows(const float4 *data, long long length, int passes, float *sum) {
    float total = 0;
    for (int pass = 0; pass < passes; pass++)
        for (long long i = blockIdx.x * 256 + threadIdx.x; i < length; i += gridDim.x * 256) {
            const float4 x = __ldcg(data + i);
            total += x.x + x.y + x.z + x.w;
        }
    if (total != 0) *sum = total;
}
"""


def add_arguments(parser):
    add_corpus(parser)
    parser.add_argument("--tokens", type=int, default=200_000_000, help="of the repeated corpus")
    parser.add_argument("--modes", nargs="+", choices=MODELS, default=list(MODELS))


class _EpochTimer(fastw2v.Callback):
    def __init__(self):
        self.seconds = []

    def on_epoch_begin(self, model):
        self._start_time = time.perf_counter()

    def on_epoch_end(self, model):
        self.seconds.append(time.perf_counter() - self._start_time)


def _measure_bandwidth(byte_count):
    """Returns the bytes per second of reading one buffer repeatedly, bypassing L1."""
    import cupy
    from cupyx.profiler import benchmark

    pass_count = 2**35 // byte_count
    data = cupy.zeros(byte_count // 4, np.float32)
    arguments = data, np.int64(byte_count // 16), np.int32(pass_count), data
    grid = (8 * cupy.cuda.Device().attributes["MultiProcessorCount"],)
    kernel = cupy.RawKernel(_READ_KERNEL, "read_rows")
    timing = benchmark(kernel, (grid, (256,), arguments), n_repeat=3, n_warmup=1)
    return pass_count * byte_count / timing.gpu_times.min()


def _estimate_bytes_per_unit(model, corpus):
    """Counts one read and one write of each row that a token or a pair needs."""
    row_bytes = 4 * model.vector_size
    if isinstance(model, fastw2v.GloVe):
        return 4 * row_bytes  # The context's vector and sums. A word is shared by its run.
    counts = model.wv.expandos["count"]
    ratios = model.sample * counts.sum() / counts
    kept_counts = counts * np.minimum(1, np.sqrt(ratios) + ratios)
    output_count = model.negative + 1
    if model.hs:  # A Huffman code is within one bit of the entropy.
        output_count = np.average(np.log2(counts.sum() / counts), weights=kept_counts)
    return 2 * row_bytes * (1 + output_count) * kept_counts.sum() / corpus.total_words


def _train(options, mode, data, **settings):
    class_name, defaults = MODELS[mode]
    return getattr(fastw2v, class_name)(data, **defaults | dict(options.set) | settings)


def _measure_throughput(options, mode, corpus, repeat_count):
    """Returns the units per second of the median epoch, transfers included, and their bytes."""
    timer = _EpochTimer()
    settings = {"device": "cuda", "workers": options.workers, "callbacks": [timer], "epochs": 3}
    if mode == "glove":
        counts = fastw2v.cooccurrence(corpus, min_count=5 * repeat_count)
        model = _train(options, mode, counts, **settings)
        unit_count = counts.nnz
    else:
        model = _train(options, mode, corpus, min_count=5 * repeat_count, **settings)
        unit_count = corpus.total_words
    throughput = unit_count / np.median(timer.seconds)
    return throughput, throughput * _estimate_bytes_per_unit(model, corpus)


def _measure_run(options, mode, device, seed):
    """Returns the seconds from file to model, the analogy accuracy and the pair correlation."""
    start_time = time.perf_counter()
    settings = {"device": device, "workers": options.workers, "seed": seed}
    vectors = _train(options, mode, None, corpus_file=options.corpus, **settings).wv
    results = [time.perf_counter() - start_time, np.nan, np.nan]
    if options.analogies:
        results[1] = 100 * vectors.evaluate_word_analogies(options.analogies, 30_000)[0]
    if options.pairs:
        results[2] = vectors.evaluate_word_pairs(options.pairs)[1][0]
    return results


def run(options, _directory):
    import cupy

    l2_bandwidth = _measure_bandwidth(cupy.cuda.Device().attributes["L2CacheSize"] // 4)
    memory_bandwidth = _measure_bandwidth(2**30)
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    print(f"Reads: L2 {l2_bandwidth / 1e9:,.0f} GB/s, memory {memory_bandwidth / 1e9:,.0f} GB/s\n")

    repeat_count = max(1, round(options.tokens / fastw2v.Corpus(options.corpus).total_words))
    corpus = fastw2v.Corpus([options.corpus] * repeat_count, memory=2**33)
    rows = []
    for mode in options.modes:
        throughput, traffic = _measure_throughput(options, mode, corpus, repeat_count)
        fractions = (f"{traffic / limit:.0%}" for limit in (l2_bandwidth, memory_bandwidth))
        rows.append([mode, f"{throughput / 1e6:.0f}", *fractions])
    print_table([f"{corpus.total_words:,} tokens", "M/s", "of L2", "of memory"], rows)

    for mode in options.modes:
        devices = [device for device in ("cuda", "cpu") if device not in options.skip]
        seeds = range(1, options.repeats + 1)
        runs = [[_measure_run(options, mode, device, seed) for device in devices] for seed in seeds]
        rows = [
            [device, f"{seconds:.2f}", f"{accuracy:.1f}", f"{correlation:.3f}"]
            for device, (seconds, accuracy, correlation) in zip(
                devices, np.mean(runs, axis=0), strict=True
            )
        ]
        print(flush=True)
        print_table([mode, "file to model, s", "analogies", "pairs"], rows)
