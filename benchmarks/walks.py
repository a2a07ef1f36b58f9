"""node2vec and item2vec: walks, training, large graphs and event logs."""

import functools
import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import run_program, run_python
from benchmarks.sequence_workloads import TRAINING
from fastw2v import KeyedVectors

COMMUNITIES = 20
WORKLOADS = Path(__file__).with_name("sequence_workloads.py")


def add_arguments(parser):
    parser.add_argument("--nodes", type=int, default=10_000, help="of the training job's graph")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["training"])
    parser.add_argument("--edges", help="for walks and pipeline: lines of 'source target'")
    parser.add_argument("--labels", help="for pipeline: lines of a node and its labels")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="has PecanPy, fastnode2vec and ensmallen"
    )
    parser.add_argument("--passes", type=int, default=10, help="time a fraction of PecanPy's walks")
    parser.add_argument("--edge-count", type=int, default=50_000_000, help="for scale")
    parser.add_argument("--event-count", type=int, default=20_000_000, help="for events")


def _generate_walks(node_count):
    """Ten of 80 steps from each node. Node n is in community n % 20, as are 30% of its edges."""
    from scipy.sparse import coo_array

    random = np.random.default_rng(0)
    starts = np.arange(node_count).repeat(5)
    ends = random.integers(node_count, size=len(starts))
    inside = (ends - ends % COMMUNITIES + starts % COMMUNITIES) % node_count
    ends = np.where(random.random(len(ends)) < 0.3, inside, ends)
    edges = coo_array((np.ones(len(ends)), (starts, ends)))
    graph = (edges + edges.T).tocsr()
    steps, degrees = [random.permutation(node_count * 10) % node_count], np.diff(graph.indptr)
    while len(steps) < 80:
        steps.append(graph.indices[graph.indptr[steps[-1]] + random.integers(degrees[steps[-1]])])
    return np.stack(steps, axis=1)


def _compare_training(options, directory):
    """Training alone, on walks over a graph with planted communities."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    path, output = str(directory / "walks.npy"), str(directory / "vectors")
    np.save(path, _generate_walks(options.nodes))

    def train(library, seed):
        settings = TRAINING | {"workers": options.workers, "seed": seed}
        run = run_python("walks", library=library, path=path, output=output, settings=settings)
        vectors = KeyedVectors.load_word2vec_format(output)
        labels = np.array(vectors.index_to_key, int) % COMMUNITIES
        scores = cross_val_score(LogisticRegression(max_iter=500), vectors.vectors, labels)
        run.accuracy = 100 * scores.mean()
        return run

    names = ("API", "patch", "gensim")
    yield "node2vec", {name: functools.partial(train, name) for name in names}


def _run_workload(function, options, directory, library, path, seed, **arguments):
    python = sys.executable if library in ("API", "pandas") else options.peer_python
    arguments |= {"library": library, "path": str(path), "workers": options.workers, "seed": seed}
    output = directory / "seconds.txt"
    run = run_program([python, "-P", WORKLOADS, function, json.dumps(arguments)], stdout=output)
    run.seconds = float(output.read_text().split()[-1])
    return run


def _bind_libraries(function, options, directory, libraries, path, **arguments):
    run = functools.partial(_run_workload, function, options, directory, **arguments)
    return {library: functools.partial(run, library, path) for library in libraries}


def _compare_walks(options, directory):
    libraries = ["API", "GRAPE", "fastnode2vec", "PecanPy SparseOTF", "PecanPy PreComp"]
    arguments = {"path": options.edges, "passes": options.passes}
    yield "walks", _bind_libraries("walks", options, directory, libraries, **arguments)


def _compute_micro_f1(path, labels_path):
    """DeepWalk's protocol: predict each node's true number of labels. Five 50% splits."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import ShuffleSplit
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    rows = [line.split() for line in Path(labels_path).read_text().splitlines()]
    with np.load(path) as arrays:
        vectors = KeyedVectors.from_arrays(arrays["keys"], arrays["matrix"])
    features = vectors[[row[0] for row in rows]]
    labels = MultiLabelBinarizer().fit_transform([row[1:] for row in rows])
    scores = []
    for train, test in ShuffleSplit(5, test_size=0.5, random_state=0).split(features):
        classifier = OneVsRestClassifier(LogisticRegression(max_iter=500))
        logits = classifier.fit(features[train], labels[train]).decision_function(features[test])
        ranks = (-logits).argsort(axis=1).argsort(axis=1)
        is_predicted = ranks < labels[test].sum(axis=1, keepdims=True)
        scores.append(labels[test][is_predicted].mean())
    return np.mean(scores)


def _compare_pipeline(options, directory):
    output = str(directory / "nodes.npz")

    def embed_nodes(library, seed):
        arguments = {"passes": options.passes, "output": output}
        run = _run_workload(
            "pipeline", options, directory, library, options.edges, seed, **arguments
        )
        if options.labels and (library == "API" or options.passes == 10):
            run.accuracy = 100 * _compute_micro_f1(output, options.labels)
        return run

    names = ("API", "PecanPy SparseOTF")
    yield "edge list to vectors", {name: functools.partial(embed_nodes, name) for name in names}


def _compare_scale(options, directory):
    """Text edge lists with 10 edges for each node. The walks are short, and spill to disk."""
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    path = directory / "edges.txt"
    for edge_count in (options.edge_count // 10, options.edge_count):
        sources, targets = random.random((2, edge_count)) ** [[1], [2]] * (edge_count // 10)
        edges = pa.table({"source": sources.astype(int), "target": targets.astype(int)})
        csv.write_csv(edges, path, csv.WriteOptions(delimiter=" ", include_header=False))
        title = f"{edge_count:,} edges"
        yield title, _bind_libraries("large_graph", options, directory, ["API"], path)


def _compare_events(options, directory):
    """A log in time order with 20 events for each user, and 100,000 items of skewed popularity."""
    import pyarrow as pa
    from pyarrow import parquet

    random = np.random.default_rng(0)
    count = options.event_count
    events = {
        "user": random.integers(count // 20, size=count),
        "item": (100_000 * random.random(count) ** 3).astype(int),
        "time": random.integers(3, size=count).cumsum().astype("M8[s]"),
    }
    path = directory / "events.parquet"
    parquet.write_table(pa.table(events), path)
    libraries = ["API", "pandas"]
    yield f"{count:,} events", _bind_libraries("events", options, directory, libraries, path)


JOBS = {
    "training": _compare_training,
    "walks": _compare_walks,
    "pipeline": _compare_pipeline,
    "scale": _compare_scale,
    "events": _compare_events,
}


def create_comparisons(options, directory):
    for job in options.jobs:
        yield from JOBS[job](options, directory)
