"""DeepWalk's and node2vec's random walks, as a corpus."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v._runtime.resources import resolve_worker_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import (
    validate_boolean,
    validate_float,
    validate_integer,
    validate_positive,
)
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.graphs.edges import EdgeColumns
from fastw2v.text.graphs.inputs import GraphReader
from fastw2v.text.sources.encoding import EncodedBlock
from fastw2v.text.sources.text_files import validate_decoding

MAX_WALK_LENGTH = 1_000_000

_MAX_BIAS = 1e200  # Its product with any sum of weights is finite.
_TASK_STEPS = 1 << 17


def generate_walks(
    graph: Any,
    walk_length: int = 80,
    walks_per_node: int = 10,
    p: float = 1,
    q: float = 1,
    directed: bool | None = None,
    seed: int = 1,
    *,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    weighted: bool | None = None,
    nodes: Iterable[Key] | None = None,
    header: bool | None = None,
    comments: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    memory: int = DEFAULT_MEMORY,
    workers: int | None = None,
    comm: Any = None,
) -> Corpus:
    """Returns node2vec's random walks over a graph. With `p` and `q` of 1 they are DeepWalk's.

    Repeated edges are one edge, with the sum of their weights. A walk ends early at a node that
    has no outgoing edge, so the walks of an isolated node hold only that node.

    Args:
        graph: An edge-list file, a table as for `Corpus.from_events`, an array or an iterable of
            (source, target) or (source, target, weight) rows, a SciPy sparse adjacency matrix,
            or a NetworkX graph.
        walk_length: The number of nodes in a walk, including the first.
        walks_per_node: The number of walks that start at each node.
        p: The weight of returning to the previous node is divided by this.
        q: The weight of moving to a node that the previous one has no edge to is divided by this.
        directed: Whether an edge leads only from its source to its target. The default is False,
            except for a directed NetworkX graph.
        seed: Determines the walks, for any number of workers.
        source: The column of the sources. The default has a usual name, or is the first.
        target: The column of the targets. The default has a usual name, or is the second.
        weight: The column or the NetworkX attribute of the weights. The default is "weight", or
            the third field of rows that have no header.
        weighted: False ignores any weights, and True requires them.
        nodes: Nodes to include even if they have no edge. For a matrix, the key of each row.
        header: Whether a file's first row names its columns. Detected unless given.
        comments: Whether a file's lines that start with # or % are skipped. By default they are,
            but one that also reads as an edge between words is an error.
        encoding: The encoding of text files.
        errors: The handler for undecodable bytes, as in `bytes.decode`.
        memory: The size in bytes above which the walks spill to temporary files.
        workers: The number of threads. The default is the number of usable cores.
        comm: An mpi4py communicator. All ranks pass the same graph, and each keeps one shard.

    Returns:
        A corpus with a document for each walk. Each pass over the nodes has its own random order.
    """
    walk_length = validate_integer("walk_length", walk_length, 1, MAX_WALK_LENGTH)
    walks_per_node = validate_integer("walks_per_node", walks_per_node, 1, 2**31)
    p = validate_float("p", validate_positive("p", p), 1 / _MAX_BIAS, _MAX_BIAS)
    q = validate_float("q", validate_positive("q", q), 1 / _MAX_BIAS, _MAX_BIAS)
    seed = validate_integer("seed", seed, 0, 2**64 - 1)
    memory = validate_integer("memory", memory, 0)
    workers = resolve_worker_count(workers)
    validate_decoding(encoding, errors)
    for name, value in {"source": source, "target": target, "weight": weight}.items():
        if not isinstance(value, str | None):
            raise TypeError(f"{name} must be the name of a column, got {value!r:.60}")
    weighted = _validate_switch("weighted", weighted)
    if weight is not None and weighted is False:
        raise ValueError("weight=... contradicts weighted=False")
    columns = EdgeColumns(
        source,
        target,
        weight,
        weighted,
        _validate_switch("header", header),
        _validate_switch("comments", comments),
    )
    directed = _validate_switch("directed", directed)
    keys, adjacency = GraphReader(directed, columns, nodes, encoding, errors, workers).read(graph)
    node_count = adjacency.node_count
    task_walks = max(1, _TASK_STEPS // walk_length)

    def iterate_starts() -> Iterator[NDArray[np.int32]]:
        random = np.random.default_rng(seed)
        passes_per_task = max(1, task_walks // node_count)
        for first_pass in range(0, walks_per_node, passes_per_task):
            pass_count = min(passes_per_task, walks_per_node - first_pass)
            passes = np.tile(np.arange(node_count, dtype=np.int32), (pass_count, 1))
            starts = random.permuted(passes, axis=1, out=passes).ravel()
            for start in range(0, len(starts), task_walks):
                yield starts[start : start + task_walks]

    def sample_block(task: tuple[int, NDArray[np.int32]]) -> EncodedBlock:
        return EncodedBlock(*adjacency.sample_walks(task[1], task[0], walk_length, p, q, seed))

    tasks = zip(itertools.count(0, task_walks), iterate_starts())
    blocks = map_ordered(sample_block, tasks, workers)
    return Corpus.from_blocks(keys, node_count, blocks, memory=memory, comm=comm)


def _validate_switch(name: str, value: object) -> bool | None:
    return None if value is None else bool(validate_boolean(name, value))
