import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from fastw2v._native.sampling import HuffmanTree, Sampler
from fastw2v.parameters.huffman import realign_huffman_tree
from fastw2v.parameters.sampling import compute_keep_probabilities, compute_noise_distribution


def extend_tree(tree, counts):
    """Returns a tree for all of `counts`, and each old inner node's index in it."""
    source_rows = np.pad(np.arange(tree.size), (0, len(counts) - tree.size), constant_values=-1)
    links, source_nodes = realign_huffman_tree(tree.links, source_rows, counts)
    return HuffmanTree(counts, links), np.argsort(source_nodes)[len(counts) - tree.size :]


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.75, 1])
def test_noise_is_proportional_to_power_of_counts(exponent):
    counts = np.random.default_rng(0).permutation(10_000 // np.arange(1, 501))
    draws = Sampler(compute_noise_distribution(counts, exponent)).draw_indices(1, 1_000_000)
    expected = counts**exponent / (counts**exponent).sum() * len(draws)
    assert chisquare(np.bincount(draws, minlength=500), expected).pvalue > 0.001


@given(st.lists(st.integers(0, 20), min_size=1, max_size=12).filter(any))
def test_any_weights_are_drawn_in_proportion(weights):
    frequencies = (
        np.bincount(Sampler(weights).draw_indices(1, 100_000), minlength=len(weights)) / 100_000
    )
    np.testing.assert_allclose(frequencies, np.array(weights) / sum(weights), atol=0.006)
    assert not frequencies[np.array(weights) == 0].any()


@given(st.lists(st.integers(1, 2**40) | st.integers(1, 4), min_size=2, max_size=60))
def test_tree_is_optimal_prefix_code(counts):
    tree = HuffmanTree(counts)
    paths = [tree.path(leaf) for leaf in range(len(counts))]
    codes = ["".join(map(str, branches[::-1])) for _, branches in paths]

    heap = sorted(counts)
    min_cost = 0
    while len(heap) > 1:
        weight = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, weight)
        min_cost += weight
    assert sum(count * len(code) for count, code in zip(counts, codes, strict=True)) == min_cost
    assert all(sum(other.startswith(code) for other in codes) == 1 for code in codes)

    # Each prefix is one inner node, and nodes are in descending order of weight.
    nodes = {
        (code[:depth], node)
        for code, (path, _) in zip(codes, paths, strict=True)
        for depth, node in enumerate(path[::-1])
    }
    assert sorted(node for _, node in nodes) == list(range(len(counts) - 1))
    assert (np.diff(tree.node_weights) <= 0).all()


@given(
    *[st.lists(st.integers(1, 10**6) | st.integers(1, 4), min_size=n, max_size=30) for n in (2, 1)]
)
def test_extended_tree_keeps_every_old_decision(old_counts, new_counts):
    old = HuffmanTree(old_counts)
    counts = np.array(old_counts + new_counts)
    new, node_indices = extend_tree(old, counts)
    paths = [list(zip(*new.path(leaf), strict=True)) for leaf in range(len(counts))]
    assert len({tuple(path) for path in paths}) == len(counts)
    assert sum(0.5 ** len(path) for path in paths) == 1
    assert (np.diff(new.node_weights) <= 0).all()
    for leaf, path in enumerate(paths[: old.size]):
        nodes, branches = old.path(leaf)
        old_decisions = [decision for decision in path if decision[0] in node_indices]
        assert old_decisions == list(zip(node_indices[nodes], branches, strict=True))
        assert len(path) <= len(old_decisions) + 1


@pytest.mark.parametrize("growth", [1, 1.02])
def test_tree_depth_stays_bounded_after_many_updates(growth):
    counts = np.array([5, 5])
    tree = HuffmanTree(counts)
    for update in range(500):
        counts = np.append(counts, [int(5 * growth**update)] * 2)
        tree, _ = extend_tree(tree, counts)
    assert counts @ tree.depths[:1002] < 1.25 * counts @ HuffmanTree(counts).depths[:1002]
    assert tree.depth < 40


def test_subsampling_keeps_words_by_formula():
    counts = np.array([9000, 990, 10])
    np.testing.assert_allclose(
        compute_keep_probabilities(counts, 0.009), [0.11, 0.3924, 1], atol=1e-4
    )
    np.testing.assert_array_equal(compute_keep_probabilities(counts, 0), 1)
