#include "word2vec/huffman.h"

/* Nodes are created in order of ascending weight, so the subtree of minimum weight is always the
 * last leaf or the last node without a parent, and no heap is needed. */
void fw_build_huffman_tree(const int64_t *counts, int32_t leaf_count, uint32_t *leaf_links,
                           uint32_t *node_links, int64_t *node_weights) {
    int32_t leaf = leaf_count - 1;
    int32_t node = leaf_count - 2;
    for (int32_t parent = leaf_count - 2; parent >= 0; parent--) {
        node_weights[parent] = 0;
        for (uint32_t branch = 0; branch < 2; branch++) {
            uint32_t link = 2 * (uint32_t)parent + branch;
            if (leaf >= 0 && (node == parent || counts[leaf] <= node_weights[node])) {
                node_weights[parent] += counts[leaf];
                leaf_links[leaf--] = link;
            } else {
                node_weights[parent] += node_weights[node];
                node_links[node--] = link;
            }
        }
    }
}

void fw_write_huffman_paths(const uint32_t *leaf_links, const uint32_t *node_links,
                            int32_t leaf_count, uint32_t *paths) {
    for (int32_t leaf = 0; leaf < leaf_count; leaf++)
        for (uint32_t link = leaf_links[leaf];; link = node_links[link / 2]) {
            *paths++ = link;
            if (link / 2 == 0) break;
        }
}
