"""Converts the hierarchical softmax tree, which gensim stores as a path for each word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree
from fastw2v.compat.pickles.records import RaggedArray


def export_tree(counts: NDArray[np.int64], links: NDArray[np.uint32] | None) -> dict[str, Any]:
    """Returns each word's inner nodes and branch bits, from the root down."""
    points = np.empty(len(counts), object)
    codes = np.empty(len(counts), object)
    tree = None if links is None else HuffmanTree(counts, links)
    for row in range(len(counts)):
        nodes, branches = tree.path(row) if tree else np.zeros((2, 0), np.uint32)
        points[row] = nodes[::-1].copy()
        codes[row] = branches[::-1].astype(np.uint8)
    return {"point": points, "code": codes}


def import_tree(
    points: RaggedArray, codes: RaggedArray
) -> tuple[NDArray[np.uint32], NDArray[np.intp]] | None:
    """Returns the tree's links and gensim's index of each inner node, or None if there is no tree.

    A word without a path was added after gensim had built the tree.
    """
    word_count = len(points.lengths)
    if word_count < 2 or not points.lengths.all():
        return None
    nodes = points.values.astype(np.intp)
    if not 0 <= nodes.min() <= nodes.max() < word_count - 1:
        raise ValueError(f"a word's point has a node outside [0, {word_count - 1})")
    # A parent is on more paths than its children, so this is a topological order.
    source_nodes = np.argsort(-np.bincount(nodes, minlength=word_count - 1), kind="stable")
    parents = np.argsort(source_nodes).astype(np.uint32)[nodes]
    children = np.empty(len(nodes), np.intp)
    np.add(parents[1:], word_count, out=children[:-1])
    children[points.lengths.cumsum() - 1] = np.arange(word_count)
    links = np.zeros(2 * word_count - 1, np.uint32)
    links[children] = 2 * parents + codes.values
    return HuffmanTree(np.ones(word_count, np.int64), links).links, source_nodes
