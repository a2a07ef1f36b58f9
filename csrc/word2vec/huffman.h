/* The Huffman tree of hierarchical softmax.
 *
 * Inner nodes are numbered by descending weight, so the root is 0 and the hot rows come first.
 * A link is 2 * parent + branch.
 */
#ifndef FW_HUFFMAN_H
#define FW_HUFFMAN_H

#include "platform.h"

/* `counts` (leaf_count >= 2) is in descending order. Writes leaf_links (leaf_count), and node_links
 * and node_weights (leaf_count - 1). The root has no link. */
void fw_build_huffman_tree(const int64_t *counts, int32_t leaf_count, uint32_t *leaf_links,
                           uint32_t *node_links, int64_t *node_weights);

/* Concatenates the leaves' paths: each is the links from the leaf up to the root. */
void fw_write_huffman_paths(const uint32_t *leaf_links, const uint32_t *node_links,
                            int32_t leaf_count, uint32_t *paths);

#endif
