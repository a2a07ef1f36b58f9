"""What runs in a process of the `walks` suite. Prints the seconds that count.

It imports nothing else from this checkout, since the graph peers need an environment with NumPy 1.
Compilation by Numba is outside the timing, except that of PreComp's preprocessing. PecanPy makes
`passes` of the 10 walks from each node, and its time is scaled.
"""

import json
import os
import sys
import time

import numpy as np

P = 0.25
Q = 4
WALK_LENGTH = 80
WALKS_PER_NODE = 10
TRAINING = {"sg": 1, "vector_size": 128, "window": 10, "min_count": 1, "epochs": 1}


def measure_seconds(function):
    start = time.perf_counter()
    _kept = function()
    return time.perf_counter() - start


def read_pecanpy_graph(mode, path, workers, seed):
    from pecanpy import pecanpy

    graph = getattr(pecanpy, mode)(p=P, q=Q, workers=workers, random_state=seed)
    graph.read_edg(path, weighted=False, directed=False, delimiter=" ")
    return graph


def compile_pecanpy_walks(graph):
    """Returns the seconds that each later call takes to compile its step function again."""
    graph.simulate_walks(1, 1)
    return measure_seconds(lambda: graph.simulate_walks(1, 1))


def time_walks(library, path, workers, seed, passes):
    """Ours includes reading the file. The peers' times exclude it."""
    if library == "API":
        from fastw2v import generate_walks

        return measure_seconds(
            lambda: generate_walks(path, WALK_LENGTH, WALKS_PER_NODE, P, Q, workers=workers)
        )
    if library.startswith("PecanPy"):
        graph = read_pecanpy_graph(library.split()[1], path, workers, seed)
        preprocessing_seconds = measure_seconds(graph._preprocess_transition_probs)
        compilation_seconds = compile_pecanpy_walks(graph)
        seconds = measure_seconds(lambda: graph.simulate_walks(passes, WALK_LENGTH - 1))
        return preprocessing_seconds + (seconds - compilation_seconds) * WALKS_PER_NODE / passes
    if library == "fastnode2vec":
        return time_fastnode2vec(path, workers)
    import ensmallen

    graph = ensmallen.Graph.from_csv(
        edge_path=path,
        edge_list_separator=" ",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        directed=False,
        verbose=False,
    )
    settings = {"return_weight": 1 / P, "explore_weight": 1 / Q, "iterations": WALKS_PER_NODE}
    return measure_seconds(lambda: graph.complete_walks(walk_length=WALK_LENGTH, **settings))


def time_fastnode2vec(path, workers):
    from concurrent.futures import ThreadPoolExecutor

    from fastnode2vec import Graph

    with open(path) as file:
        graph = Graph([line.split() for line in file], False, False, verbose=False)
    graph.generate_random_walk(WALK_LENGTH, P, Q, 0)

    def sample_walks(_pass_index):
        nodes = range(len(graph.node_names))
        return [graph.generate_random_walk(WALK_LENGTH, P, Q, node) for node in nodes]

    with ThreadPoolExecutor(workers) as pool:
        return measure_seconds(lambda: list(pool.map(sample_walks, range(WALKS_PER_NODE))))


def time_pipeline(library, path, workers, seed, passes, output):
    """From the edge list to vectors, with PecanPy's defaults."""
    if library == "API":
        from fastw2v import Word2Vec, generate_walks

        start = time.perf_counter()
        # PecanPy's walk length counts steps, and ours counts nodes.
        walks = generate_walks(path, WALK_LENGTH + 1, p=P, q=Q, seed=seed, workers=workers)
        vectors = Word2Vec(walks, workers=workers, seed=seed, **TRAINING).wv
        keys = vectors.index_to_key
        matrix = vectors.vectors
        seconds = time.perf_counter() - start
    else:
        import pecanpy  # noqa: F401

        start = time.perf_counter()
        graph = read_pecanpy_graph(library.split()[1], path, workers, seed)
        seconds = time.perf_counter() - start
        start = compile_pecanpy_walks(graph) + time.perf_counter()
        matrix = graph.embed(num_walks=passes)
        seconds += (time.perf_counter() - start) * WALKS_PER_NODE / passes
        keys = graph.nodes
    np.savez(output, keys=list(map(str, keys)), matrix=matrix)
    return seconds


def time_large_graph(library, path, workers, seed):
    from fastw2v import generate_walks

    options = {"seed": seed, "workers": workers, "memory": 0}
    return measure_seconds(lambda: generate_walks(path, 10, 1, P, Q, **options))


def time_events(library, path, workers, seed):
    import pandas as pd
    import pyarrow.parquet

    from fastw2v import Corpus

    pyarrow.set_cpu_count(workers)

    def group_with_pandas():
        events = pd.read_parquet(path).sort_values("time", kind="stable")
        return Corpus(events.groupby("user", sort=False)["item"].agg(list), workers=workers)

    if library == "pandas":
        return measure_seconds(group_with_pandas)
    return measure_seconds(lambda: Corpus.from_events(path, workers=workers))


if __name__ == "__main__":
    arguments = json.loads(sys.argv[2])
    for name in ("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(arguments["workers"])
    print(globals()[f"time_{sys.argv[1]}"](**arguments))
