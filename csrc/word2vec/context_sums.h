/* CBOW's context vectors for a tile, and the return of their gradients to the input rows.
 *
 *     hidden_i = (sum of x over the window of center i - x_i) / (context_size if cbow_mean else 1)
 *
 * The windows of a tile have one radius, so a running sum gains one row and loses one for each
 * center. The backward pass is the transpose: a running sum of the gradients of the windows that
 * contain a token. Neither cost depends on the window, and the sums stay in registers.
 */

/* A tile's rows exceed the L1 cache, so each is prefetched from L2 this many tokens ahead. */
#define ROW_LOOKAHEAD 4

/* If one block makes all of a center's predictions, its gradient can overwrite its context vector.
 * Otherwise the gradient accumulates in the next row. Returns the offset between them in floats. */
FW_INLINE int64_t get_gradient_offset(const fw_word2vec *model) {
    const int has_one_block = model->negative > 0 && model->negative <= MAX_SHARED_OUTPUTS;
    return has_one_block && !model->paths ? 0 : model->padded_size;
}

FW_INLINE void sum_context_strip(const fw_word2vec *model, const fw_workspace *workspace,
                                 const strip columns) {
    const fw_span centers = workspace->tile.centers;
    const fw_span *windows = workspace->batch.windows;
    float *const *token_rows = workspace->token_rows;
    const float *context_scales = workspace->context_scales;
    const int64_t gradient_offset = get_gradient_offset(model);
    const int64_t hidden_stride = model->padded_size + gradient_offset;
    const int64_t last_token = workspace->tile.tokens.last;
    const int cbow_mean = model->cbow_mean;
    float *hidden = workspace->hidden + columns.offset;
    vec sums[STRIP_VECTORS]; /* of the tokens in [start, stop) */
    int32_t start = windows[centers.first].first;
    int32_t stop = start;
    clear_strip(sums, columns);
    for (int64_t i = centers.first; i <= centers.last; i++, hidden += hidden_stride) {
        const fw_span window = windows[i];
        prefetch_strip(token_rows[FW_MIN(window.last + ROW_LOOKAHEAD, last_token)], columns, 1);
        if (window.first == stop) { /* A new sentence. */
            clear_strip(sums, columns);
            start = stop;
        }
        for (; stop <= window.last; stop++) add_strip(sums, token_rows[stop], columns);
        for (; start < window.first; start++) subtract_strip(sums, token_rows[start], columns);
        const float *center = get_strip(token_rows[i], columns);
        const vec scale = v_splat(cbow_mean ? context_scales[i] : 1.0f);
        FOR_EACH_STRIP_VECTOR(columns, {
            const vec context = v_sub(sums[j], v_load_first(center + j * LANES, lane_count));
            v_store(hidden + j * LANES, v_mul(context, scale));
        })
        if (gradient_offset)
            FOR_EACH_STRIP_VECTOR(columns, v_store(hidden + gradient_offset + j * LANES, v_zero());)
    }
}

/* Adds token_scales[i] * (the sum of the gradients of the windows that contain token i) to each
 * token's row. */
FW_INLINE void scatter_gradient_strip(const fw_word2vec *model, const fw_workspace *workspace,
                                      const strip columns) {
    static const float zeros[STRIP_VECTORS * LANES] = {0};
    const fw_span tokens = workspace->tile.tokens;
    const fw_span centers = workspace->tile.centers;
    const fw_span *windows = workspace->batch.windows + centers.first;
    float *const *token_rows = workspace->token_rows;
    const float *token_scales = workspace->token_scales;
    const int64_t center_count = centers.last + 1 - centers.first;
    const int64_t stride = model->padded_size + get_gradient_offset(model);
    float *gradients = workspace->hidden + get_gradient_offset(model);
    const strip padded = {columns.offset, columns.vector_count, LANES};
    vec sums[STRIP_VECTORS]; /* of the gradients in [start, stop) */
    int64_t start = 0;
    int64_t stop = 0;
    clear_strip(sums, columns);
    for (int64_t i = tokens.first; i <= tokens.last; i++) {
        prefetch_strip(token_rows[FW_MIN(i + ROW_LOOKAHEAD, tokens.last)], columns, 1);
        for (; stop < center_count && windows[stop].first <= i; stop++)
            add_strip(sums, gradients + stop * stride, padded);
        for (; windows[start].last < i; start++)
            subtract_strip(sums, gradients + start * stride, padded);
        /* A center is in its own window, but not in its own context. */
        const int is_center = i >= centers.first && i <= centers.last;
        const float *excluded =
            is_center ? get_strip(gradients + (i - centers.first) * stride, columns) : zeros;
        const vec scale = v_splat(token_scales[i]);
        float *row = get_strip(token_rows[i], columns);
        FOR_EACH_STRIP_VECTOR(columns, {
            const vec delta = v_sub(sums[j], v_load(excluded + j * LANES));
            const vec value = v_load_first(row + j * LANES, lane_count);
            v_store_first(row + j * LANES, v_fma(scale, delta, value), lane_count);
        })
    }
}

/* Writes each center's context vector to workspace->hidden, and zeroes its gradient. */
FW_NO_INLINE void sum_context_rows(const fw_word2vec *model, const fw_workspace *workspace) {
    FOR_EACH_STRIP(model->vector_size, sum_context_strip(model, workspace, columns))
}

/* All gradients of a tile are computed from the same input rows. A row that gets many of them
 * would diverge, as a frequent word does in a wide window. Returns how many it may get in full:
 * their learning rates sum to max_summed_rate. */
FW_INLINE float get_max_update_count(const fw_word2vec *model, float learning_rate) {
    return model->minibatch.max_summed_rate / learning_rate;
}

/* A word's delta is never scaled below that of one occurrence. */
static void compute_token_scales(const fw_word2vec *model, const fw_workspace *workspace,
                                 float learning_rate) {
    const fw_tile *tile = &workspace->tile;
    const float updates_per_token =
        (float)FW_MAX(1, tile->pair_count) / (float)(tile->tokens.last + 1 - tile->tokens.first);
    const float max_occurrences =
        FW_MAX(1.0f, get_max_update_count(model, learning_rate) / updates_per_token);
    for (int32_t i = tile->tokens.first; i <= tile->tokens.last; i++) {
        const float occurrence_count = (float)tile->words.occurrence_counts[tile->words.slots[i]];
        workspace->token_scales[i] = FW_MIN(1.0f, max_occurrences / occurrence_count);
    }
}

static void compute_context_scales(const fw_word2vec *model, const fw_workspace *workspace) {
    const fw_batch *batch = &workspace->batch;
    const int has_documents = model->documents.mode != FW_NO_DOCUMENTS;
    for (int32_t i = workspace->tile.centers.first; i <= workspace->tile.centers.last; i++) {
        int32_t input_count = batch->windows[i].last - batch->windows[i].first;
        if (has_documents) input_count += batch->tag_spans[i].last + 1 - batch->tag_spans[i].first;
        workspace->context_scales[i] = 1.0f / (float)FW_MAX(1, input_count);
    }
}

/* As in word2vec.c, an input gets the undivided gradient of a mean, but an equal fraction of the
 * gradient of a sum. */
static void divide_gradients(const fw_word2vec *model, const fw_workspace *workspace) {
    const int64_t stride = model->padded_size + get_gradient_offset(model);
    float *gradient = workspace->hidden + get_gradient_offset(model);
    for (int32_t i = workspace->tile.centers.first; i <= workspace->tile.centers.last; i++) {
        const vec scale = v_splat(workspace->context_scales[i]);
        for (int64_t offset = 0; offset < model->vector_size; offset += LANES)
            v_store(gradient + offset, v_mul(v_load(gradient + offset), scale));
        gradient += stride;
    }
}

FW_NO_INLINE void scatter_add_gradients(const fw_word2vec *model, const fw_workspace *workspace) {
    FOR_EACH_STRIP(model->vector_size, scatter_gradient_strip(model, workspace, columns))
}
