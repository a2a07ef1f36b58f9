#include "graph/adjacency.h"

#include <float.h>

void fw_merge_arcs(fw_graph *graph) {
    int64_t source = 0;
    int64_t arc = 0;
    for (int32_t node = 0; node < graph->node_count; node++) {
        const int64_t stop = graph->offsets[node + 1];
        double row_sum = 0;
        for (; source < stop; arc++) {
            const int32_t neighbor = graph->neighbors[source];
            double weight = 0;
            for (; source < stop && graph->neighbors[source] == neighbor; source++)
                if (graph->weights) weight += graph->weights[source];
            graph->neighbors[arc] = neighbor;
            if (!graph->weights) continue;
            if (arc % FW_ARCS_PER_SUM == 0) graph->sums[arc / FW_ARCS_PER_SUM] = row_sum;
            graph->weights[arc] = (float)FW_MIN(weight, FLT_MAX);
            row_sum += graph->weights[arc];
        }
        graph->offsets[node + 1] = arc;
    }
}
