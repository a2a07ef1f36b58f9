/* One thread's view of a shared matrix. Rows that all threads write frequently would cause cache
 * line contention, so each thread trains a private copy of them for the length of a round. */

/* The leading rows are the most frequent. This many floats of them stay in the L2 cache, unless
 * other threads write them. */
#define CACHED_FLOATS 65536
#define MERGE_PREFETCH_BYTES 2048

enum { SHARED_ROWS, PRIVATE_ROWS };

typedef struct {
    float *bases[2];     /* indexed by SHARED_ROWS or PRIVATE_ROWS */
    float *initial_rows; /* (hot_row_count, stride): the hot rows at the start of the round */
    int64_t stride;
    int32_t hot_row_count;
    int32_t cached_row_count; /* leading rows that need no prefetching */
} matrix_view;

FW_INLINE int32_t count_cached_rows(int64_t stride) {
    return (int32_t)(CACHED_FLOATS / (stride + FW_LINE));
}

/* `storage` has capacity for (2, hot_row_count, stride). */
static matrix_view copy_hot_rows(fw_matrix matrix, float *storage) {
    const size_t float_count = (size_t)(matrix.hot_row_count * matrix.stride);
    matrix_view view = {{matrix.rows, storage}, storage + float_count, matrix.stride,
                        matrix.hot_row_count, count_cached_rows(matrix.stride)};
    if (float_count) {
        view.cached_row_count = FW_MIN(view.cached_row_count, view.hot_row_count);
        /* The second copy reads the first, because other threads may be writing the matrix. */
        memcpy(storage, matrix.rows, float_count * sizeof(float));
        memcpy(view.initial_rows, storage, float_count * sizeof(float));
    }
    return view;
}

FW_INLINE float *get_row(const matrix_view *view, int32_t row) {
    /* Branchless: row < hot_row_count is unpredictable. */
    return view->bases[row < view->hot_row_count] + row * view->stride;
}

/* Adds this thread's delta to a shared row, minus its overlap with the other threads' delta:
 *
 *     shared += local - clamp(2 * strength * local.remote / remote.remote, 0, 1) * remote
 *
 * where local = copy - initial and remote = shared - initial. Orthogonal deltas add up, as in
 * SGD. If all threads moved a row to the same optimum, it moves there once; a sum would overshoot
 * by the thread count and diverge. The factor 2 is for a row that fluctuates around its optimum:
 * two such deltas share half their variance, and their sum would double the fluctuation.
 *
 * strength=0 gives the plain sum, for a row with too few updates to converge. */
static void merge_row(float *shared, const float *copy, const float *initial, int64_t size,
                      float strength) {
    vec dot_product = v_zero();
    vec squared_norm = v_zero();
    FOR_EACH_VECTOR(size, {
        const vec start = v_load_first(initial + offset, lane_count);
        const vec local = v_sub(v_load_first(copy + offset, lane_count), start);
        const vec remote = v_sub(v_load_first(shared + offset, lane_count), start);
        dot_product = v_fma(local, remote, dot_product);
        squared_norm = v_fma(remote, remote, squared_norm);
    })
    const float overlap = 2.0f * strength * v_sum(dot_product) / (v_sum(squared_norm) + 1e-30f);
    /* Both factors are negated, so that -0.0 in a frozen row keeps its sign. */
    const vec negated_weight = v_splat(FW_MIN(1.0f, FW_MAX(0.0f, overlap)) - 1.0f);
    FOR_EACH_VECTOR(size, {
        const vec negated_remote = v_sub(v_load_first(initial + offset, lane_count),
                                         v_load_first(shared + offset, lane_count));
        const vec merged =
            v_fma(negated_weight, negated_remote, v_load_first(copy + offset, lane_count));
        v_store_first(shared + offset, merged, lane_count);
    })
}

static void merge_hot_rows(const matrix_view *view) {
    for (int64_t start = 0; start < view->hot_row_count * view->stride; start += view->stride) {
        float *shared = view->bases[SHARED_ROWS] + start;
        /* Another core owns these lines. A write prefetch takes them in one transfer, not two. */
        for (int64_t offset = 0; offset < view->stride; offset += FW_LINE)
            fw_prefetch((const void *)((uintptr_t)(shared + offset) + MERGE_PREFETCH_BYTES));
        merge_row(shared, view->bases[PRIVATE_ROWS] + start, view->initial_rows + start,
                  view->stride, 1.0f);
    }
}
