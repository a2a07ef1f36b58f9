/* The logistic step for inputs that each have a Huffman path of their own.
 *
 * No output is shared, so the input stays in registers and the path's rows stream past it. One loop
 * over the links costs one mispredicted branch, whatever the path's length.
 */

#define MAX_STEP_PATHS 4
/* A longer path counts as several. */
#define MAX_PATH_LINKS 64
#define MAX_STEP_LINKS (MAX_STEP_PATHS * MAX_PATH_LINKS)
/* An update holds both the input and its delta in registers. */
#define PATH_STRIP_VECTORS 7

static const float BRANCH_SIGNS[2] = {1, -1};

typedef struct {
    const uint32_t *links; /* from the leaf to the root */
    int64_t count;
} link_list;

typedef struct {
    vec products[MAX_STEP_LINKS + LANES]; /* each link's dot product, before the sum of its lanes */
    float *nodes[MAX_STEP_LINKS];
    float *inputs[MAX_STEP_PATHS];
    int link_offsets[MAX_STEP_PATHS + 1];
    link_list upcoming[MAX_STEP_PATHS]; /* for each path, the links that its update prefetches */
    int path_count;
} path_step;

FW_INLINE void score_path_strip(path_step *paths, float *signs, const matrix_view nodes,
                                float *input, link_list path, const strip columns) {
    const int64_t first = paths->link_offsets[paths->path_count];
    vec x[STRIP_VECTORS];
    input = get_strip(input, columns);
    FOR_EACH_STRIP_VECTOR(columns, x[j] = v_load(input + j * LANES);)
    for (int64_t i = 0; i < path.count; i++) {
        float *node = get_row(&nodes, (int32_t)(path.links[i] / 2));
        const float *row = get_strip(node, columns);
        vec sums[2] = {columns.offset ? paths->products[first + i] : v_zero(), v_zero()};
        FOR_EACH_STRIP_VECTOR(columns,
                              sums[j % 2] = v_fma(x[j], v_load(row + j * LANES), sums[j % 2]);)
        paths->products[first + i] = v_add(sums[0], sums[1]);
        paths->nodes[first + i] = node;
        signs[first + i] = BRANCH_SIGNS[path.links[i] % 2];
    }
}

/* The path's own rows are in the L1 cache, so this is the time to prefetch those of a later one. */
FW_INLINE void update_path_strip(const path_step *paths, const logistic_step *step,
                                 const matrix_view tree, int path, const strip columns,
                                 const int is_inference) {
    const int first = paths->link_offsets[path];
    const int64_t link_count = paths->link_offsets[path + 1] - first;
    const link_list upcoming = paths->upcoming[path];
    const float *input = get_strip(paths->inputs[path], columns);
    float *input_delta = get_strip(paths->inputs[path] + step->delta_offset, columns);
    vec x[PATH_STRIP_VECTORS];
    vec deltas[PATH_STRIP_VECTORS];
    FOR_EACH_STRIP_VECTOR(columns, {
        x[j] = v_load(input + j * LANES);
        deltas[j] = v_load(input_delta + j * LANES);
    })
    for (int64_t i = 0; i < link_count; i++) {
        const vec g = v_splat(step->logits[first + i]);
        float *row = get_strip(paths->nodes[first + i], columns);
        const uint32_t upcoming_link = upcoming.links[FW_MIN(i, upcoming.count - 1)];
        prefetch_strip(get_row(&tree, (int32_t)(upcoming_link / 2)), columns, is_inference);
        FOR_EACH_STRIP_VECTOR(columns, {
            vec w = v_load(row + j * LANES);
            FW_IN_REGISTER(w);
            deltas[j] = v_fma(g, w, deltas[j]);
            if (!is_inference) v_store(row + j * LANES, v_fma(g, x[j], w));
        })
    }
    FOR_EACH_STRIP_VECTOR(columns, v_store(input_delta + j * LANES, deltas[j]);)
}

/* Applies the updates of all pending paths. If there are any, `step` has no pending block. */
FW_NO_INLINE void apply_path_step(path_step *paths, logistic_step *step, const matrix_view *tree) {
    if (!paths->path_count) return;
    step->logit_count = paths->link_offsets[paths->path_count];
    for (int i = 0; i < step->logit_count; i += LANES) {
        vec products[LANES];
        FW_UNROLL
        for (int j = 0; j < LANES; j++) products[j] = paths->products[i + j];
        v_sum_each(products, LANES);
        v_store(step->logits + i, products[0]);
    }
    compute_gradient_scales(step);
    for (int path = 0; path < paths->path_count && step->learning_rate != 0; path++) {
        issue_prefetches(step->queue);
        FOR_EACH_STRIP_OF(step->width, PATH_STRIP_VECTORS, {
            if (step->is_inference) update_path_strip(paths, step, *tree, path, columns, 1);
            else update_path_strip(paths, step, *tree, path, columns, 0);
        })
    }
    paths->path_count = 0;
    step->logit_count = 0;
}

/* Appends a path of at most MAX_PATH_LINKS links to fewer than MAX_STEP_PATHS pending ones. */
FW_INLINE void score_path(path_step *paths, logistic_step *step, const matrix_view *nodes,
                          float *input, link_list path, link_list upcoming) {
    issue_prefetches(step->queue);
    FOR_EACH_STRIP(step->width, score_path_strip(paths, step->signs, *nodes, input, path, columns))
    paths->inputs[paths->path_count] = input;
    paths->upcoming[paths->path_count] = upcoming;
    paths->link_offsets[paths->path_count + 1] =
        paths->link_offsets[paths->path_count] + (int)path.count;
    paths->path_count++;
}
