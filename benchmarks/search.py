"""Approximate search: recall, latency and throughput, beside exact search and faiss alone."""

import time
from pathlib import Path

import numpy as np

from fastw2v import ApproximateIndex, Corpus, KeyedVectors, Word2Vec
from fastw2v.cli.output import print_table
from fastw2v.io.archive import decode_json, open_archive
from fastw2v.vectors.approximate.inverted_file import InvertedFile

_DOCUMENT_LENGTH = 1000
_SINGLE_QUERY_COUNT = 2000
_EXACT_QUERY_COUNT = 20
_BATCH_QUERY_COUNT = 10_000


def add_arguments(parser):
    parser.add_argument("corpus", help="text, whose words and word pairs become the keys")
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--cache", type=Path, help="a directory that keeps the vectors and index")


def _train_vectors(path, key_count, workers):
    """Each word is followed by its pair with the next word, which multiplies the vocabulary."""
    ids = np.concatenate([block.ids for block in Corpus(path).iterate_blocks()]).astype(np.int64)
    pairs = (ids[:-1] + 1) * (ids.max() + 1) + ids[1:]
    tokens = np.stack([ids[:-1], pairs], axis=1).ravel()
    documents = tokens[: len(tokens) - len(tokens) % _DOCUMENT_LENGTH].reshape(-1, _DOCUMENT_LENGTH)
    settings = {"min_count": 1, "max_final_vocab": 3 * key_count // 2, "sample": 1e-4}
    wv = Word2Vec(documents, sg=1, epochs=3, workers=workers, **settings).wv
    keys = [f"w{key}" for key in wv.index_to_key[:key_count]]
    return KeyedVectors.from_arrays(keys, wv.vectors[:key_count])


def _create_faiss_search(path, vectors, workers):
    """Returns faiss's own search of the same lists, with its own exact rescoring."""
    import faiss

    faiss.omp_set_num_threads(workers)
    with open_archive(path, "ApproximateIndex") as arrays:
        inverted_file = InvertedFile(arrays["faiss_index"], arrays["faiss_lists"].view(np.uint8))
        probe_count, shortlist_length = decode_json(arrays["settings"])["row_effort"]
    inverted_file.index.nprobe = probe_count
    inverted_file.index.ntotal = len(vectors)  # IndexRefine compares the two counts.
    flat = faiss.IndexFlatL2(vectors.vector_size)
    flat.add(vectors.get_normed_vectors())
    refined = faiss.IndexRefine(inverted_file.index, flat)
    refined.k_factor = shortlist_length / 11
    refined.referenced_objects.append(inverted_file)  # It owns the lists' memory.
    return lambda units: refined.search(units, 11)


def _measure_recall(vectors, index, queries, **options):
    exact = vectors.most_similar_batch(queries, **options)
    found = vectors.most_similar_batch(queries, indexer=index, **options)
    pairs = zip(map(dict, exact), map(dict, found), strict=True)
    return np.mean([len(a.keys() & b.keys()) / len(a) for a, b in pairs])


def run(options, directory):
    directory = options.cache or directory
    vectors_path = directory / "vectors.fw2v"
    index_path = directory / "index.fw2v"
    if not vectors_path.exists():
        _train_vectors(options.corpus, options.keys, options.workers).save(vectors_path)
    vectors = KeyedVectors.load(vectors_path)
    if not index_path.exists():
        start = time.perf_counter()
        ApproximateIndex(vectors, workers=options.workers).save(index_path)
        print(f"built in {time.perf_counter() - start:.1f} s")
    index = ApproximateIndex.load(index_path, vectors, workers=options.workers)
    print(f"{index}, {index_path.stat().st_size / 1e6:.0f} MB\n")

    random = np.random.default_rng(2)
    rows = random.choice(len(vectors), _BATCH_QUERY_COUNT)
    keys = [vectors.index_to_key[row] for row in rows]
    frequent = random.choice(vectors.index_to_key[:30_000], (500, 3)).tolist()
    analogies = [[a, b, (c, -1)] for a, b, c in frequent]
    recalls = {
        "random keys": (keys[:1000], {}),
        "frequent keys": ([key for key, _, _ in frequent], {}),
        "a + b - c": (analogies, {}),
        "random keys, topn=100": (keys[:500], {"topn": 100}),
        "half are candidates": (keys[:500], {"candidates": random.random(len(vectors)) < 0.5}),
    }
    print_table(
        ["queries", "recall"],
        [
            (name, f"{_measure_recall(vectors, index, queries, **arguments):.3f}")
            for name, (queries, arguments) in recalls.items()
        ],
    )

    def query_each(count, indexer):
        return [vectors.most_similar(key, indexer=indexer) for key in keys[:count]]

    search_faiss = _create_faiss_search(index_path, vectors, options.workers)
    units = vectors.get_normed_vectors()[rows]
    jobs = {
        "one exact query": lambda: query_each(_EXACT_QUERY_COUNT, None),
        "one approximate query": lambda: query_each(_SINGLE_QUERY_COUNT, index),
        "exact batch": lambda: vectors.most_similar_batch(keys[:500]),
        "approximate batch": lambda: vectors.most_similar_batch(keys, indexer=index),
        "faiss batch": lambda: search_faiss(units)[1],
    }
    seconds = dict.fromkeys(jobs, float("inf"))
    for _ in range(options.repeats):
        for name, job in jobs.items():
            time.sleep(0.2)  # Lets the BLAS and OpenMP threads stop spinning.
            start = time.perf_counter()
            query_count = len(job())
            seconds[name] = min(seconds[name], (time.perf_counter() - start) / query_count)
    print()
    print_table(["job", "µs per query"], [(name, f"{1e6 * seconds[name]:.0f}") for name in jobs])
