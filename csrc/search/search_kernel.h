/* Exact nearest-neighbor search over rows that are neither aligned nor padded. */

#define COSINE_ROWS 4
#define COSINE_STEP 16 /* The floats in a cache line. */
#define COSINE_PREFETCH_BYTES 1024
#define SCAN_VECTORS 4

/* The floats of a row that fill no whole vector, with zeros in the other lanes. */
FW_INLINE vec load_tail(const float *row, int64_t size) {
    if (size >= LANES) return v_keep(~0u << (LANES - size % LANES), v_load(row + size - LANES));
    float lanes[LANES] = {0};
    memcpy(lanes, row, (size_t)size * sizeof(float));
    return v_load(lanes);
}

FW_INLINE void accumulate_products(const float *const *row, const float *unit, int64_t offset,
                                   vec *dots, vec *squares) {
    FW_UNROLL
    for (int r = 0; r < COSINE_ROWS; r++) {
        vec x = v_load(row[r] + offset);
        FW_IN_REGISTER(x);
        dots[r] = v_fma(x, v_load(unit + offset), dots[r]);
        squares[r] = v_fma(x, x, squares[r]);
    }
}

/* Each row's cosine with the unit vector, or 0 for a zero row. The norms are taken in the same
 * pass over memory, so they need no cache that could go stale. */
static void cosines(const float *rows, int64_t row_count, int64_t size, int64_t stride,
                    const float *unit, float *result) {
    /* Distant rows are separate prefetch streams, which raises memory throughput. */
    const int64_t stream_length = (row_count + COSINE_ROWS - 1) / COSINE_ROWS;
    const vec unit_tail = load_tail(unit, size);
    for (int64_t first = 0; first < stream_length; first++) {
        const float *row[COSINE_ROWS];
        vec dots[COSINE_ROWS], squares[COSINE_ROWS];
        FW_UNROLL
        for (int r = 0; r < COSINE_ROWS; r++) {
            row[r] = rows + FW_MIN(first + r * stream_length, row_count - 1) * stride;
            vec x = load_tail(row[r], size);
            dots[r] = v_mul(x, unit_tail);
            squares[r] = v_mul(x, x);
        }
        int64_t offset = 0;
        for (; offset + COSINE_STEP <= size; offset += COSINE_STEP) {
            FW_UNROLL
            for (int r = 0; r < COSINE_ROWS; r++)
                fw_prefetch_read((void *)((uintptr_t)(row[r] + offset) + COSINE_PREFETCH_BYTES));
            FW_UNROLL
            for (int lane = 0; lane < COSINE_STEP; lane += LANES)
                accumulate_products(row, unit, offset + lane, dots, squares);
        }
        for (; offset + LANES <= size; offset += LANES)
            accumulate_products(row, unit, offset, dots, squares);
        v_sum_each(dots, COSINE_ROWS);
        v_sum_each(squares, COSINE_ROWS);
        float lanes[LANES];
        v_store(lanes, v_div(dots[0], v_sqrt(v_max(v_splat(1e-37f), squares[0]))));
        FW_UNROLL
        for (int r = 0; r < COSINE_ROWS; r++)
            result[FW_MIN(first + r * stream_length, row_count - 1)] = lanes[r];
    }
}

FW_INLINE int is_worse(fw_match a, fw_match b) {
    return a.score < b.score || (a.score == b.score && a.index > b.index);
}

static void replace_worst(fw_match *heap, int64_t size, fw_match match) {
    int64_t offset = 0;
    for (int64_t child = 1; child < size; offset = child, child = 2 * child + 1) {
        if (child + 1 < size && is_worse(heap[child + 1], heap[child])) child++;
        if (!is_worse(heap[child], match)) break;
        heap[offset] = heap[child];
    }
    heap[offset] = match;
}

/* Keeps the best scores in a heap whose root is the worst of them. Few scores beat the root,
 * so several vectors of them are rejected with one test. */
static void offer_scores(const float *scores, int64_t count, int64_t first_index, fw_match *heap,
                         int64_t heap_size) {
    for (int64_t offset = 0; offset < count; offset += SCAN_VECTORS * LANES) {
        const int64_t end = FW_MIN(offset + SCAN_VECTORS * LANES, count);
        if (end - offset == SCAN_VECTORS * LANES) {
            const vec worst = v_splat(heap[0].score);
            int any = 0;
            FW_UNROLL
            for (int i = 0; i < SCAN_VECTORS; i++)
                any |= v_any_above(v_load(scores + offset + i * LANES), worst);
            if (!any) continue;
        }
        for (int64_t i = offset; i < end; i++)
            if (scores[i] > heap[0].score)
                replace_worst(heap, heap_size, (fw_match){(int32_t)(first_index + i), scores[i]});
    }
}
