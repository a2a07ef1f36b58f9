"""The alias sampler for negatives, and the Huffman tree."""

from libc.stdint cimport uint8_t

from fastw2v._native.checks cimport require

import numpy as np


cdef enum:
    MAX_DEPTH = 63  # An optimal tree needs 10**13 tokens to exceed this.


cdef class Sampler:
    """Draws indices in proportion to their weights."""

    def __cinit__(self, weights):
        weights = np.asarray(weights, np.float64)
        require(0 < weights.sum() < np.inf and weights.min() >= 0,
                "nonnegative weights with a finite, positive sum")
        cdef double[::1] normalized_weights = weights / weights.mean()
        self.size = len(normalized_weights)
        self.table = np.empty((self.size, 2), np.uint32)
        fw_build_alias_table(&normalized_weights[0], self.size, <fw_alias *>&self.table[0, 0])

    def draw_indices(self, uint64_t seed, int64_t count):
        """Returns the first `count` draws of the random stream `seed`."""
        indices = np.empty(count, np.int32)
        cdef int32_t[::1] view = indices
        cdef int64_t i
        for i in range(count):
            view[i] = fw_draw_alias(<fw_alias *>&self.table[0, 0], self.size, fw_random(seed, i))
        return indices


cdef class HuffmanTree:
    """A binary prefix code for the counts: the one that `links` gives, or else an optimal one.

    `links` and `depths` list the leaves and then the inner nodes. A link is 2 * parent + branch.
    The root is inner node 0, whose link is unused, and a parent precedes its children.
    """

    def __cinit__(self, counts, links=None):
        counts = np.array(counts, np.int64)
        require(len(counts) >= 2 and counts.min() > 0, "two or more positive counts")
        cdef int64_t i
        cdef int64_t leaf_count = len(counts)
        cdef int64_t link_count = 2 * leaf_count - 1
        self.size = leaf_count
        self.node_weights = np.empty(leaf_count - 1, np.int64)
        self.links = np.array(np.zeros(link_count) if links is None else links, np.uint32)
        require(self.links.shape == (link_count,),
                f"tree links of shape {(link_count,)}, got {self.links.shape}")
        cdef int64_t[::1] leaf_weights = counts
        cdef int64_t[::1] node_weights = self.node_weights
        cdef int64_t[::1] sorted_counts
        cdef uint32_t[::1] leaf_links = self.links[:leaf_count]
        cdef uint32_t[::1] node_links = self.links[leaf_count:]
        if links is None:
            order = np.argsort(-counts, kind="stable")
            sorted_counts = counts[order]
            fw_build_huffman_tree(
                &sorted_counts[0], self.size, &leaf_links[0], &node_links[0], &node_weights[0])
            self.links[order] = self.links[:leaf_count].copy()
        node_links[0] = 0

        self.depths = np.zeros(link_count, np.uint8)
        cdef uint8_t[::1] leaf_depths = self.depths[:leaf_count]
        cdef uint8_t[::1] node_depths = self.depths[leaf_count:]
        node_weights[:] = 0
        for i in range(1, leaf_count - 1):
            require(node_links[i] // 2 < i, "tree links in which a parent precedes its children")
            node_depths[i] = min(node_depths[node_links[i] // 2], MAX_DEPTH) + 1
        for i in range(leaf_count):
            require(leaf_links[i] // 2 < leaf_count - 1, "an inner node as each leaf's parent")
            leaf_depths[i] = node_depths[leaf_links[i] // 2] + 1
            node_weights[leaf_links[i] // 2] += leaf_weights[i]
        for i in range(leaf_count - 2, 0, -1):
            node_weights[node_links[i] // 2] += node_weights[i]
        self.depth = self.depths.max()
        require(self.depth <= MAX_DEPTH, f"a tree depth of at most {MAX_DEPTH}")

        self.offsets = np.concatenate([[0], self.depths[:leaf_count].cumsum(dtype=np.int64)])
        self.paths = np.empty(self.offsets[leaf_count], np.uint32)
        fw_write_huffman_paths(&leaf_links[0], &node_links[0], self.size, &self.paths[0])

    def path(self, int64_t leaf):
        """Returns the inner nodes from the leaf up to the root, and the branch taken at each."""
        if not 0 <= leaf < self.size:
            raise IndexError(f"leaf must be in [0, {self.size}), got {leaf}")
        return np.divmod(self.paths[self.offsets[leaf]:self.offsets[leaf + 1]], 2)
