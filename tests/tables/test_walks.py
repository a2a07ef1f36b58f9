"""The walks' transition probabilities, and their edge cases."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, stats

from fastw2v import Corpus, Word2Vec, generate_walks
from fastw2v._native.tables import Adjacency, sort_segments
from fastw2v.text.sharding import FileShard

NODE_COUNT = 24


def create_matrix(is_weighted, is_directed):
    """Has self-loops, a hub, and rows on both sides of the prefix sums' block length."""
    random = np.random.default_rng(0)
    matrix = random.random((NODE_COUNT, NODE_COUNT)) < np.linspace(0.05, 0.6, NODE_COUNT)[:, None]
    matrix[0] = matrix[:, 0] = True
    matrix = matrix * (random.integers(1, 9, matrix.shape) if is_weighted else 1.0)
    return matrix if is_directed else np.maximum(matrix, matrix.T)


def assert_exact_transitions(walks, matrix, p, q):
    """A chi-squared test of the next node, given each pair of previous and current node."""
    bias = np.where(np.eye(NODE_COUNT), 1 / p, np.where(matrix > 0, 1, 1 / q))
    probabilities = bias[:, None, :] * matrix[None]  # (previous, current, next)
    probabilities /= probabilities.sum(axis=2, keepdims=True)
    actual = np.zeros(probabilities.shape)
    np.add.at(actual, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    expected = probabilities * actual.sum(axis=2, keepdims=True)
    assert not actual[expected < 1e-9].any()
    is_tested = expected >= 10
    variances = expected * (1 - probabilities) + 1e-3
    statistic = ((actual - expected) ** 2 / variances)[is_tested].sum()
    assert is_tested.sum() > 150
    assert statistic < stats.chi2.isf(1e-6, is_tested.sum())


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.5, 1), (1e30, 1e15), (1e9, 1e-20), (1e-20, 1e-20)]
)
def test_transition_frequencies_match_exact_probabilities(is_weighted, is_directed, p, q):
    matrix = create_matrix(is_weighted, is_directed)
    corpus = generate_walks(sparse.csr_array(matrix), 20, 600, p, q, is_directed)
    walks = np.array(corpus.index_to_key)[corpus.ids].reshape(-1, 20)
    assert_exact_transitions(walks, matrix, p, q)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_directed", [False, True])
def test_intersection_method_matches_exact_probabilities(is_weighted, is_directed):
    matrix = create_matrix(is_weighted, is_directed)
    rows = sparse.csr_array(matrix)
    weights = rows.data.astype(np.float32) if is_weighted else None
    graph = Adjacency(rows.indptr.astype(np.int64), rows.indices, weights, is_directed)
    starts = np.tile(np.arange(NODE_COUNT, dtype=np.int32), 600)
    nodes, _ = graph.sample_walks(starts, 0, 20, 0.5, 3, 1, min_trials=-NODE_COUNT)
    assert_exact_transitions(nodes.reshape(-1, 20), matrix, 0.5, 3)


def test_first_step_follows_summed_weights():
    edges = [("a", "b", 1), ("b", "a", 2), ("a", "c", 1), ("a", "a", 4), ("a", "d", 0)]
    corpus = generate_walks(edges, 2, 8000, p=0.01)
    steps = [walk[1] for walk in corpus if walk[0] == "a"]
    frequencies = [steps.count(node) / len(steps) for node in "abcd"]
    assert frequencies == pytest.approx([4 / 8, 3 / 8, 1 / 8, 0], abs=0.02)
    assert ["d"] in list(corpus)


def test_repeated_unweighted_edges_are_one_edge():
    expected = generate_walks([(0, 1), (0, 2), (2, 2)], q=2)
    assert list(generate_walks([(0, 1), (1, 0), (0, 1), (0, 2), (2, 2), (2, 2)], q=2)) == list(
        expected
    )


@pytest.mark.parametrize(("p", "q"), [(1e-12, 1e12), (1e12, 1e12), (1e12, 1e-12), (1, 1e200)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_hub_with_million_neighbors_is_sampled(p, q, is_weighted):
    """Rejection alone, or a scan of the hub's row, would take a million operations a step."""
    leaf_count = 10**6
    offsets = np.append(0, leaf_count + np.arange(leaf_count + 1))
    neighbors = np.append(np.arange(1, leaf_count + 1), np.zeros(leaf_count)).astype(np.int32)
    weights = np.ones(2 * leaf_count, np.float32) if is_weighted else None
    starts = np.arange(1, 5001, dtype=np.int32)
    nodes, _ = Adjacency(offsets, neighbors, weights, False).sample_walks(starts, 0, 41, p, q, 1)
    walks = nodes.reshape(-1, 41)
    assert not walks[:, 1::2].any()
    assert (walks[:, 2::2] == walks[:, :-2:2]).mean() == pytest.approx(float(p < q), abs=1e-3)


def test_seed_determines_walks_for_any_worker_count_and_memory():
    edges = np.random.default_rng(0).integers(500, size=(3000, 2))
    expected = generate_walks(edges, p=0.5, q=2, workers=1)
    for options in ({"workers": 3}, {"memory": 0}):
        actual = generate_walks(edges, p=0.5, q=2, **options)
        assert np.array_equal(actual.ids, expected.ids)
        assert actual.index_to_key == expected.index_to_key
    assert not np.array_equal(generate_walks(edges, p=0.5, q=2, seed=2).ids, expected.ids)


def test_ranks_partition_blocks_of_walks():
    corpus = generate_walks([(1, 2), (2, 3)], walks_per_node=3, directed=True)
    shards = [FileShard(SimpleNamespace(rank=rank, size=4), True) for rank in range(4)]
    blocks = [
        block for shard in shards for block in shard.select_documents(corpus.iterate_blocks())
    ]
    walks = [corpus.decode(walk) for ids, ends in blocks for walk in np.split(ids, ends[:-1])]
    assert walks == list(corpus)


def test_walks_satisfy_corpus_invariants(tmp_path):
    corpus = generate_walks(np.random.default_rng(0).integers(50, size=(80, 2)), directed=True)
    expected = Corpus(list(corpus))
    corpus.save(tmp_path / "walks.fw2v")
    for actual in (corpus, Corpus.load(tmp_path / "walks.fw2v")):
        assert actual.index_to_key == expected.index_to_key
        assert np.array_equal(actual.ids, expected.ids)
        assert np.array_equal(actual.counts, expected.counts)


def test_walk_stops_at_dead_end_and_isolated_node_gets_vector():
    corpus = generate_walks([(1, 2), (2, 3)], q=2, directed=True, nodes=[9])
    assert sorted(corpus) == sorted([[1, 2, 3], [2, 3], [3], [9]] * 10)
    assert set(Word2Vec(corpus, sample=0).wv.index_to_key) == {1, 2, 3, 9}


@pytest.mark.parametrize(
    "options",
    [{"p": 0}, {"q": -1}, {"q": float("nan")}, {"p": 1e-300}, {"walk_length": 0}, {"seed": -1}],
)
def test_invalid_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        generate_walks([(0, 1)], **options)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_segment_sort_is_stable(dtype):
    random = np.random.default_rng(0)
    lengths = np.append(np.arange(70), 1000)
    keys = random.integers(-9, 9, lengths.sum()).astype(dtype)
    expected = np.lexsort([keys, np.arange(len(lengths)).repeat(lengths)])
    values = np.arange(len(keys), dtype=np.int32)
    sorted_keys = keys.copy()
    sort_segments(np.append(0, lengths.cumsum()), sorted_keys, values)
    assert np.array_equal(values, expected)
    assert np.array_equal(sorted_keys, keys[expected])


def test_walks_log_one_stage(caplog):
    with caplog.at_level("INFO", "fastw2v.stages"):
        corpus = generate_walks([(1, 2)])
    assert caplog.messages == [f"collected {corpus!r}"]
