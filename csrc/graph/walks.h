/* DeepWalk's and node2vec's random walks (Perozzi et al. 2014; Grover and Leskovec 2016).
 *
 * After a step from t to v, the next node x has a probability proportional to w(v, x) times
 *     1 / p  if x is t,
 *     1      if there is an arc from t to x, so that x is a common neighbor,
 *     1 / q  otherwise. */
#ifndef FW_WALKS_H
#define FW_WALKS_H

#include "graph/adjacency.h"

typedef struct {
    double return_bias;  /* 1 / p */
    double outward_bias; /* 1 / q */
    int64_t walk_length;
    int64_t min_trials; /* rejections before the exact method, beyond the smaller degree */
    uint64_t seed;
} fw_walk_settings;

/* Writes a walk from each of `starts` (walk_count) to `nodes` (walk_count * walk_length), without
 * gaps, and its end offset to `ends` (walk_count). A walk stops at a node that has no arc.
 * Walk i is a function of its start, the seed and first_walk + i. */
void fw_sample_walks(const fw_graph *graph, const fw_walk_settings *settings, const int32_t *starts,
                     int64_t first_walk, int64_t walk_count, int32_t *nodes, int64_t *ends);

#endif
