/* A graph in compressed sparse rows. An arc is one direction of an edge. */
#ifndef FW_ADJACENCY_H
#define FW_ADJACENCY_H

#include "platform.h"

/* One prefix sum is stored for this many arcs: a double for each would double the memory. */
#define FW_ARCS_PER_SUM 8

typedef struct {
    int32_t node_count;
    int is_directed;
    int64_t *offsets;   /* (node_count + 1): node v has the arcs offsets[v] .. offsets[v + 1] - 1 */
    int32_t *neighbors; /* (arc_count), ascending within a row */
    float *weights;     /* (arc_count), positive; NULL if all are 1 */
    double *sums; /* sums[i]: the weight that precedes arc i * FW_ARCS_PER_SUM in its row */
} fw_graph;

/* Merges each sorted row's repeated arcs in place, summing their weights, and fills `sums`. */
void fw_merge_arcs(fw_graph *graph);

/* The weight of the arcs in [row_start, arc), which are in one row. */
FW_INLINE double fw_sum_weights(const fw_graph *graph, int64_t row_start, int64_t arc) {
    if (!graph->weights || arc == row_start) return (double)(arc - row_start);
    const int64_t block = (arc - 1) / FW_ARCS_PER_SUM;
    int64_t index = FW_MAX(row_start, block * FW_ARCS_PER_SUM);
    double sum = index > row_start ? graph->sums[block] : 0;
    while (index < arc) sum += graph->weights[index++];
    return sum;
}

/* Inverts fw_sum_weights: the arc of the nonempty range [first, stop) that covers `target`. */
FW_INLINE int64_t fw_find_arc_by_weight(const fw_graph *graph, int64_t row_start, int64_t first,
                                        int64_t stop, double target) {
    if (!graph->weights) return FW_MIN(row_start + (int64_t)target, stop - 1);
    int64_t block = first / FW_ARCS_PER_SUM;
    for (int64_t count = (stop - 1) / FW_ARCS_PER_SUM - block + 1; count > 1; count -= count / 2)
        block += graph->sums[block + count / 2] <= target ? count / 2 : 0;
    int64_t arc = FW_MAX(first, block * FW_ARCS_PER_SUM);
    double sum = arc > first ? graph->sums[block] : fw_sum_weights(graph, row_start, first);
    while (arc < stop - 1 && (sum += graph->weights[arc]) <= target) arc++;
    return arc;
}

/* The first arc of [first, stop) whose neighbor is at least `node`, or else `stop`. */
FW_INLINE int64_t fw_find_lower_bound(const fw_graph *graph, int64_t first, int64_t stop,
                                      int32_t node) {
    if (first == stop) return stop;
    /* Branchless: the comparisons are unpredictable. */
    for (int64_t count = stop - first; count > 1; count -= count / 2)
        first += -(int64_t)(graph->neighbors[first + count / 2 - 1] < node) & (count / 2);
    return first + (graph->neighbors[first] < node);
}

/* The arc of [first, stop) that leads to `node`, or else -1. */
FW_INLINE int64_t fw_find_arc(const fw_graph *graph, int64_t first, int64_t stop, int32_t node) {
    const int64_t arc = fw_find_lower_bound(graph, first, stop, node);
    return arc < stop && graph->neighbors[arc] == node ? arc : -1;
}

#endif
