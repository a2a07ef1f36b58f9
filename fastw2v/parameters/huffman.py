"""Builds hierarchical softmax trees, and edits them so that each remaining node keeps its meaning.

`links` has an entry for each leaf and then for each inner node: 2 * parent + branch. Inner node 0
is the root, and a parent precedes its children.
"""

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree
from fastw2v.parameters.arrays import Indices

type Links = NDArray[np.int64]


def build_shuffled_tree(counts: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Returns the links of a Huffman tree in which words of equal count are in random order."""
    order = np.random.default_rng(0).permutation(len(counts))
    links = HuffmanTree(counts[order].clip(1)).links
    links[order] = links[: len(order)].copy()
    return links


def realign_huffman_tree(
    links: NDArray[np.uint32], source_rows: Indices, counts: NDArray[np.int64]
) -> tuple[NDArray[np.uint32], Indices]:
    """Adapts a tree to a vocabulary whose words were reordered, removed or added.

    Args:
        links: The tree of the old vocabulary.
        source_rows: The old row of each of at least two words, or -1 for a new word.
        counts: The count of each word.

    Returns:
        The new links, and the old index of each inner node, or -1 for a new node.
    """
    is_old = source_rows >= 0
    if np.count_nonzero(is_old) < 2:
        return HuffmanTree(counts).links, np.full(len(counts) - 1, -1)
    # Build the tree with the old words first, and move the leaves to their rows at the end.
    order = np.argsort(~is_old, kind="stable")
    new_links, source_nodes = _select_leaves(links.astype(np.int64), source_rows[is_old])
    if not is_old.all():
        new_links, node_order = _graft_leaves(new_links, counts[order])
        source_nodes = np.pad(
            source_nodes, (0, len(counts) - 1 - len(source_nodes)), constant_values=-1
        )
        source_nodes = source_nodes[node_order]
    # Descending weight puts the hot rows first.
    node_order = np.argsort(-HuffmanTree(counts[order], new_links).node_weights, kind="stable")
    new_links = _reorder_nodes(new_links, node_order)
    new_links[order] = new_links[: len(order)].copy()
    return HuffmanTree(counts, new_links).links, source_nodes[node_order]


def _select_leaves(links: Links, leaves: Indices) -> tuple[Links, Indices]:
    """Keeps `leaves` in this order, and the inner nodes that still have two subtrees."""
    leaf_count = (len(links) + 1) // 2
    leaf_links = links[leaves]
    node_links = links[leaf_count:]
    if len(leaves) == leaf_count:
        return np.concatenate([leaf_links, node_links]), np.arange(leaf_count - 1)
    parents = (node_links // 2).tolist()
    child_counts = np.bincount(leaf_links // 2, minlength=len(parents)).tolist()
    for node in range(len(parents) - 1, 0, -1):
        child_counts[parents[node]] += child_counts[node] > 0
    is_kept = np.array(child_counts) == 2
    # A child of a removed node inherits that node's link. The new root ends up linked to node 0.
    resolved = node_links.tolist()
    for node in range(1, len(parents)):
        if not is_kept[parents[node]]:
            resolved[node] = resolved[parents[node]]
    node_links = np.array(resolved)
    leaf_links = np.where(is_kept[leaf_links // 2], leaf_links, node_links[leaf_links // 2])
    links = np.concatenate([leaf_links, node_links[is_kept]])
    new_indices = np.maximum(np.cumsum(is_kept) - 1, 0)
    return 2 * new_indices[links // 2] + links % 2, np.flatnonzero(is_kept)


def _graft_leaves(links: Links, counts: NDArray[np.int64]) -> tuple[Links, Indices]:
    """Attaches a Huffman tree of the new words at one joint node.

    Returns the links, and the order of the nodes, which were: old nodes, joint, new nodes.
    """
    old_count = (len(links) + 1) // 2
    new_count = len(counts) - old_count
    tree = HuffmanTree(counts[:old_count], links)
    # The sibling minimizes the added path length. It has about the weight of the new subtree,
    # so the joint's zero vector, which predicts 1/2, is about right.
    weights = np.concatenate([counts[:old_count], tree.node_weights]).astype(float)
    sibling = int(np.argmin(weights + float(counts[old_count:].sum()) * tree.depths))
    joint = old_count - 1
    old_links = tree.links.astype(np.int64)
    joint_link = old_links[sibling]
    old_links[sibling] = 2 * joint
    new_links = np.zeros(1, np.int64)
    if new_count > 1:
        new_links = HuffmanTree(counts[old_count:]).links.astype(np.int64) + 2 * (joint + 1)
    new_links[new_count if new_count > 1 else 0] = 2 * joint + 1  # Its root, or its only leaf.
    leaf_links = np.concatenate([old_links[:old_count], new_links[:new_count]])
    node_links = np.concatenate([old_links[old_count:], [joint_link], new_links[new_count:]])

    joint_index = sibling - old_count if sibling >= old_count else joint  # Before its children.
    node_order = np.insert(np.delete(np.arange(len(node_links)), joint), joint_index, joint)
    return _reorder_nodes(np.concatenate([leaf_links, node_links]), node_order), node_order


def _reorder_nodes(links: Links, node_order: Indices) -> Links:
    leaf_count = len(node_order) + 1
    links = 2 * np.argsort(node_order)[links // 2] + links % 2
    return np.concatenate([links[:leaf_count], links[leaf_count:][node_order]])
