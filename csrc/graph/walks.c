#include "graph/walks.h"

#include "random.h"

/* Walks advance together in groups, so that their cache misses overlap. */
#define GROUP_SIZE 64

typedef struct {
    int64_t start, stop;
} arc_range;

/* See prepare_envelope. */
typedef struct {
    double return_end, base_end, total; /* the cumulative masses of the three parts */
    double row_weight;                  /* excludes skipped_weight */
    double skipped_start, skipped_weight; /* the return arc, if it was located */
    int64_t trials_left;
    int is_swapped; /* whether the excess is proposed from the previous row */
} envelope;

typedef struct {
    uint64_t seed, draw_count;
    int32_t index, previous, current, next;
    arc_range previous_row, row;
    envelope envelope;
    double part; /* the trial's position in the envelope */
    int64_t arc; /* the trial's proposal */
} walker;

typedef struct {
    walker *walk;
    int64_t first;
    int32_t count, node;
} search;

FW_INLINE double draw_uniform(walker *walk) {
    return (double)(int64_t)(fw_random(walk->seed, walk->draw_count++) >> 11) * 0x1p-53;
}

FW_INLINE double get_weight(const fw_graph *graph, int64_t arc) {
    return graph->weights ? graph->weights[arc] : 1;
}

FW_INLINE int64_t count_arcs(arc_range range) { return range.stop - range.start; }

/* Draws by weight from a nonempty range of the current row. */
FW_INLINE int64_t draw_arc(const fw_graph *graph, walker *walk, arc_range range) {
    const double low = fw_sum_weights(graph, walk->row.start, range.start);
    const double high = fw_sum_weights(graph, walk->row.start, range.stop);
    return fw_find_arc_by_weight(graph, walk->row.start, range.start, range.stop,
                                 low + (high - low) * draw_uniform(walk));
}

/* The first arc of the current row from `arc` that leads to a common neighbor, or the row's end.
 * The two rows take turns to skip ahead, so a pass costs O(smaller degree * log(larger degree)). */
static int64_t find_common_arc(const fw_graph *graph, const walker *walk, int64_t arc,
                               int64_t *previous_arc) {
    while (arc < walk->row.stop) {
        const int32_t node = graph->neighbors[arc];
        *previous_arc = fw_find_lower_bound(graph, *previous_arc, walk->previous_row.stop, node);
        if (*previous_arc == walk->previous_row.stop) break;
        if (graph->neighbors[*previous_arc] == node) return arc;
        arc = fw_find_lower_bound(graph, arc + 1, walk->row.stop, graph->neighbors[*previous_arc]);
    }
    return walk->row.stop;
}

/* The exact method. The return arc and the common arcs divide the row into runs of outward arcs,
 * whose weights follow from prefix sums. Reservoir sampling selects one such arc or run. */
FW_NO_INLINE int32_t sample_by_intersection(const fw_graph *graph, const fw_walk_settings *settings,
                                            walker *walk) {
    const arc_range row = walk->row;
    if (count_arcs(row) == 1) return graph->neighbors[row.start];
    const int64_t return_arc = fw_find_arc(graph, row.start, row.stop, walk->previous);
    int64_t previous_arc = walk->previous_row.start;
    int64_t common_arc = -1;
    arc_range selected = row;
    double total = 0;
    for (arc_range range = {row.start, 0}; range.start < row.stop; range.start = range.stop) {
        if (common_arc < range.start)
            common_arc = find_common_arc(graph, walk, range.start, &previous_arc);
        double mass = get_weight(graph, range.start);
        range.stop = range.start + 1;
        if (range.start == return_arc) {
            mass *= settings->return_bias;
        } else if (range.start < common_arc) {
            range.stop = return_arc > range.start ? FW_MIN(return_arc, common_arc) : common_arc;
            mass += fw_sum_weights(graph, row.start, range.stop) -
                    fw_sum_weights(graph, row.start, range.start + 1);
            mass *= settings->outward_bias;
        }
        total += mass;
        if (draw_uniform(walk) * total < mass) selected = range;
    }
    return graph->neighbors[draw_arc(graph, walk, selected)];
}

/* Second-order steps use rejection sampling from an envelope of three parts:
 *     return  the return arc with its exact mass, so that p causes no rejection;
 *     base    every other arc times min(1, 1 / q), accepted without a search;
 *     excess  every other arc times |1 - 1 / q|, accepted if it is of the favored class.
 * In an unweighted graph with q > 1, the excess is proposed from the shorter of the two rows. */
FW_INLINE void prepare_envelope(const fw_graph *graph, const fw_walk_settings *settings,
                                walker *walk) {
    const arc_range row = walk->row;
    envelope *parts = &walk->envelope;
    /* If the return arc is known to exist with weight 1, rejecting it is faster than finding it. */
    double return_weight = 1;
    if (graph->weights || graph->is_directed) {
        const int64_t arc = fw_find_arc(graph, row.start, row.stop, walk->previous);
        return_weight = arc < 0 ? 0 : get_weight(graph, arc);
        parts->skipped_weight = return_weight;
        parts->skipped_start = arc < 0 ? 0 : fw_sum_weights(graph, row.start, arc);
    }
    const int64_t min_degree = FW_MIN(count_arcs(row), count_arcs(walk->previous_row));
    parts->row_weight = fw_sum_weights(graph, row.start, row.stop) - parts->skipped_weight;
    parts->is_swapped = (settings->outward_bias < 1) & !graph->weights & (min_degree < count_arcs(row));
    parts->return_end = return_weight * settings->return_bias;
    parts->base_end = parts->return_end + parts->row_weight * FW_MIN(1, settings->outward_bias);
    const double excess_weights[] = {parts->row_weight, (double)min_degree};
    parts->total =
        parts->base_end + fabs(1 - settings->outward_bias) * excess_weights[parts->is_swapped];
    /* These trials cost about as much as the exact method, which follows them. */
    parts->trials_left = count_arcs(row) > 1 ? min_degree + settings->min_trials : 0;
}

/* Sets `part` and `arc`, and prefetches the arc. */
FW_INLINE void propose_arc(const fw_graph *graph, walker *walk) {
    const envelope *parts = &walk->envelope;
    walk->part = draw_uniform(walk) * parts->total;
    const double fraction = draw_uniform(walk);
    double target = fraction * parts->row_weight;
    if (parts->skipped_weight > 0 && target >= parts->skipped_start) target += parts->skipped_weight;
    const int64_t arcs[] = {
        fw_find_arc_by_weight(graph, walk->row.start, walk->row.start, walk->row.stop, target),
        walk->previous_row.start + (int64_t)(fraction * (double)count_arcs(walk->previous_row)),
    };
    walk->arc = arcs[parts->is_swapped & (walk->part >= parts->base_end)];
    fw_prefetch_read(graph->neighbors + walk->arc);
}

/* Runs binary searches in lockstep. Each ends at its node, if its range has that node. */
FW_INLINE void run_searches(const fw_graph *graph, search *searches, int search_count) {
    search *active[GROUP_SIZE];
    for (int i = 0; i < search_count; i++) active[i] = searches + i;
    while (search_count) {
        int active_count = 0;
        for (int i = 0; i < search_count; i++) {
            search *state = active[i];
            const int32_t half = state->count / 2;
            state->first += -(int64_t)(graph->neighbors[state->first + half] <= state->node) & half;
            state->count -= half;
            fw_prefetch_read(graph->neighbors + state->first + state->count / 2);
            active[active_count] = state;
            active_count += state->count > 1;
        }
        search_count = active_count;
    }
}

/* Runs one trial for each of `pending`, and sets `next` for the accepted ones. Moves the others to
 * the start of `pending`, and returns their count. Branchless: the outcomes are unpredictable. */
FW_INLINE int run_trials(const fw_graph *graph, const fw_walk_settings *settings, walker **pending,
                         int pending_count) {
    search searches[GROUP_SIZE];
    int search_count = 0;
    int rejected_count = 0;
    for (int i = 0; i < pending_count; i++) propose_arc(graph, pending[i]);
    for (int i = 0; i < pending_count; i++) {
        walker *walk = pending[i];
        const envelope *parts = &walk->envelope;
        const int32_t nodes[] = {graph->neighbors[walk->arc], walk->previous};
        const int is_return = walk->part < parts->return_end;
        const int is_proposed = !is_return & (nodes[0] != walk->previous);
        const arc_range *rows[] = {&walk->previous_row, &walk->row};
        const arc_range *row = rows[parts->is_swapped];
        walk->next = nodes[is_return];
        searches[search_count] = (search){walk, row->start, (int32_t)count_arcs(*row), nodes[0]};
        search_count += is_proposed & (walk->part >= parts->base_end);
        pending[rejected_count] = walk;
        rejected_count += !is_return & !is_proposed;
    }
    run_searches(graph, searches, search_count);
    for (int i = 0; i < search_count; i++) {
        const int is_common = graph->neighbors[searches[i].first] == searches[i].node;
        pending[rejected_count] = searches[i].walk;
        rejected_count += is_common != (settings->outward_bias < 1);
    }
    return rejected_count;
}

FW_INLINE void sample_second_order(const fw_graph *graph, const fw_walk_settings *settings,
                                   walker **walks, int walk_count) {
    walker *pending[GROUP_SIZE];
    for (int i = 0; i < walk_count; i++) {
        prepare_envelope(graph, settings, walks[i]);
        pending[i] = walks[i];
    }
    while (walk_count) {
        int pending_count = 0;
        for (int i = 0; i < walk_count; i++) {
            walker *walk = pending[i];
            if (walk->envelope.trials_left-- > 0) pending[pending_count++] = walk;
            else walk->next = sample_by_intersection(graph, settings, walk);
        }
        walk_count = run_trials(graph, settings, pending, pending_count);
    }
}

FW_INLINE void sample_first_order(const fw_graph *graph, walker **walks, int walk_count) {
    for (int i = 0; i < walk_count; i++) {
        walks[i]->arc = draw_arc(graph, walks[i], walks[i]->row);
        fw_prefetch_read(graph->neighbors + walks[i]->arc);
    }
    for (int i = 0; i < walk_count; i++) walks[i]->next = graph->neighbors[walks[i]->arc];
}

/* Writes walk i at nodes[i * walk_length], and its length to lengths[i]. */
static void sample_group(const fw_graph *graph, const fw_walk_settings *settings,
                         const int32_t *starts, int64_t first_walk, int walk_count, int32_t *nodes,
                         int64_t *lengths) {
    const int is_biased = settings->return_bias != 1 || settings->outward_bias != 1;
    walker walks[GROUP_SIZE];
    walker *active[GROUP_SIZE];
    for (int i = 0; i < walk_count; i++) {
        const uint64_t seed = fw_random(settings->seed, (uint64_t)(first_walk + i));
        walks[i] = (walker){.seed = seed, .next = starts[i], .index = i};
        active[i] = walks + i;
    }
    for (int64_t length = 1; walk_count; length++) {
        int active_count = 0;
        for (int i = 0; i < walk_count; i++) fw_prefetch_read(graph->offsets + active[i]->next);
        for (int i = 0; i < walk_count; i++) {
            walker *walk = active[i];
            nodes[walk->index * settings->walk_length + length - 1] = walk->next;
            lengths[walk->index] = length;
            walk->previous = walk->current;
            walk->current = walk->next;
            walk->previous_row = walk->row;
            walk->row = (arc_range){graph->offsets[walk->next], graph->offsets[walk->next + 1]};
            active[active_count] = walk;
            active_count += count_arcs(walk->row) && length < settings->walk_length;
        }
        walk_count = active_count;
        if (is_biased && length > 1) sample_second_order(graph, settings, active, walk_count);
        else sample_first_order(graph, active, walk_count);
    }
}

void fw_sample_walks(const fw_graph *graph, const fw_walk_settings *settings, const int32_t *starts,
                     int64_t first_walk, int64_t walk_count, int32_t *nodes, int64_t *ends) {
    int64_t end = 0;
    for (int64_t first = 0; first < walk_count; first += GROUP_SIZE) {
        const int count = (int)FW_MIN(GROUP_SIZE, walk_count - first);
        int32_t *group_nodes = nodes + end;
        int64_t lengths[GROUP_SIZE];
        sample_group(graph, settings, starts + first, first_walk + first, count, group_nodes, lengths);
        for (int i = 0; i < count; i++) {
            memmove(nodes + end, group_nodes + i * settings->walk_length,
                    (size_t)lengths[i] * sizeof *nodes);
            end += lengths[i];
            ends[first + i] = end;
        }
    }
}
