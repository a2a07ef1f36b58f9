/* Doc2Vec's tag rows as further inputs (Le and Mikolov 2014).
 *
 * Each distinct tag of a batch gets one padded vector. DBOW predicts each word from it. DM adds it
 * to CBOW's context vector, or concatenates it with the window's rows.
 */

/* Returns the vector of one of the batch's tag occurrences. Its initial value is the next row. */
FW_INLINE float *get_tag_input(const fw_word2vec *model, const fw_workspace *workspace,
                               int32_t occurrence) {
    const int64_t slot = workspace->batch.tags.slots[occurrence];
    return workspace->tag_inputs + slot * 2 * model->padded_size;
}

static void load_tag_inputs(const fw_word2vec *model, const fw_workspace *workspace) {
    const fw_key_set *tags = &workspace->batch.tags;
    const int64_t size = model->vector_size;
    for (int32_t slot = 0; slot < tags->count; slot++)
        prefetch_row(model->documents.tag_rows + tags->keys[slot] * size, size);
    for (int32_t slot = 0; slot < tags->count; slot++) {
        float *current = workspace->tag_inputs + slot * 2 * model->padded_size;
        average_rows(list_single_row(model->documents.tag_rows + tags->keys[slot] * size), size,
                     current, current + model->padded_size);
    }
}

/* A tag that many documents share converges within a batch in every thread, so it is merged. */
static void store_tag_inputs(const fw_word2vec *model, const fw_workspace *workspace) {
    const fw_key_set *tags = &workspace->batch.tags;
    const float *lock_factors = model->documents.lock_factors;
    const int64_t size = model->vector_size;
    for (int32_t slot = 0; slot < tags->count; slot++) {
        const int32_t tag = tags->keys[slot];
        float *row = model->documents.tag_rows + tag * size;
        float *current = workspace->tag_inputs + slot * 2 * model->padded_size;
        float *initial = current + model->padded_size;
        if (lock_factors && lock_factors[tag] != 1)
            scatter_delta(list_single_row(row), size, lock_factors + tag, current, initial);
        else
            merge_row(row, current, initial, size, 1);
    }
}

/* destination += scale * source, for rows without padding. */
FW_INLINE void add_scaled_row(float *destination, float scale, const float *source, int64_t size) {
    FOR_EACH_VECTOR(size, {
        const vec sum = v_fma(v_splat(scale), v_load_first(source + offset, lane_count),
                              v_load_first(destination + offset, lane_count));
        v_store_first(destination + offset, sum, lane_count);
    })
}

FW_INLINE float *get_hidden(const fw_word2vec *model, const fw_workspace *workspace,
                            int32_t center) {
    const int64_t index = center - workspace->tile.centers.first;
    return workspace->hidden + index * (model->padded_size + get_gradient_offset(model));
}

static void add_tags_to_contexts(const fw_word2vec *model, const fw_workspace *workspace) {
    const int64_t width = VECTORS_FOR(model->vector_size) * LANES;
    for (int32_t i = workspace->tile.centers.first; i <= workspace->tile.centers.last; i++) {
        const fw_span tags = workspace->batch.tag_spans[i];
        const float scale = model->cbow_mean ? workspace->context_scales[i] : 1;
        for (int32_t tag = tags.first; tag <= tags.last; tag++)
            add_scaled_row(get_hidden(model, workspace, i), scale,
                           get_tag_input(model, workspace, tag), width);
    }
}

/* A tag gets the gradient of each of its centers. That moves their context vectors by the gradient
 * times the center's context scale, and the sum of those scales is limited as for a word. */
static void scatter_tag_gradients(const fw_word2vec *model, const fw_workspace *workspace,
                                  float learning_rate) {
    const fw_span centers = workspace->tile.centers;
    const fw_span *tag_spans = workspace->batch.tag_spans;
    const int32_t *slots = workspace->batch.tags.slots;
    const int is_concatenated = model->documents.mode == FW_DM_CONCAT;
    const int64_t size = model->vector_size;
    const float max_weight = FW_MAX(1.0f, get_max_update_count(model, learning_rate));
    float *weights = workspace->tag_weights;
    for (int32_t tag = tag_spans[centers.first].first; tag <= tag_spans[centers.last].last; tag++)
        weights[slots[tag]] = 0;
    for (int32_t i = centers.first; i <= centers.last; i++)
        for (int32_t tag = tag_spans[i].first; tag <= tag_spans[i].last; tag++)
            weights[slots[tag]] += is_concatenated ? 1 : workspace->context_scales[i];
    for (int32_t i = centers.first; i <= centers.last; i++) {
        const float *gradient = get_hidden(model, workspace, i) + get_gradient_offset(model);
        for (int32_t tag = tag_spans[i].first; tag <= tag_spans[i].last; tag++) {
            const float scale = FW_MIN(1.0f, max_weight / weights[slots[tag]]);
            add_scaled_row(get_tag_input(model, workspace, tag), scale, gradient,
                           is_concatenated ? size : VECTORS_FOR(size) * LANES);
            if (is_concatenated) gradient += size;
        }
    }
}

/* Returns the token at `position` of a center's 2 * window context positions. */
FW_INLINE int32_t get_context_token(const fw_word2vec *model, int32_t center, int32_t position) {
    return center - model->window + position + (position >= model->window);
}

/* hidden = the tags' rows, then the context's, with `null_row` beyond the document's ends. */
static void concatenate_inputs(const fw_word2vec *model, const fw_workspace *workspace,
                               const float *null_row) {
    const int64_t size = model->vector_size;
    const size_t row_bytes = (size_t)size * sizeof(float);
    const int64_t zero_count = model->padded_size + get_gradient_offset(model) - model->layer_size;
    for (int32_t i = workspace->tile.centers.first; i <= workspace->tile.centers.last; i++) {
        const fw_span tags = workspace->batch.tag_spans[i];
        const fw_span window = workspace->batch.windows[i];
        float *hidden = get_hidden(model, workspace, i);
        for (int32_t tag = tags.first; tag <= tags.last; tag++, hidden += size)
            memcpy(hidden, get_tag_input(model, workspace, tag), row_bytes);
        for (int32_t position = 0; position < 2 * model->window; position++, hidden += size) {
            const int32_t token = get_context_token(model, i, position);
            const int is_inside = token >= window.first && token <= window.last;
            memcpy(hidden, is_inside ? workspace->token_rows[token] : null_row, row_bytes);
        }
        memset(hidden, 0, (size_t)zero_count * sizeof(float));
    }
}

static void scatter_concatenated_gradients(const fw_word2vec *model, const fw_workspace *workspace,
                                           float *null_row, float learning_rate) {
    const fw_tile *tile = &workspace->tile;
    const int64_t size = model->vector_size;
    const int64_t position_count =
        2 * (int64_t)model->window * (tile->centers.last + 1 - tile->centers.first);
    const float null_count = (float)(position_count - tile->pair_count);
    float null_scale = FW_MIN(1.0f, get_max_update_count(model, learning_rate) / (null_count + 1));
    if (model->lock_factors) null_scale *= model->lock_factors[model->documents.null_word];
    for (int32_t i = tile->centers.first; i <= tile->centers.last; i++) {
        const fw_span window = workspace->batch.windows[i];
        const float *gradient = get_hidden(model, workspace, i) + get_gradient_offset(model) +
                                model->documents.max_tag_count * size;
        for (int32_t position = 0; position < 2 * model->window; position++, gradient += size) {
            const int32_t token = get_context_token(model, i, position);
            if (token >= window.first && token <= window.last)
                add_scaled_row(workspace->token_rows[token], workspace->token_scales[token],
                               gradient, size);
            else if (null_scale != 0)
                add_scaled_row(null_row, null_scale, gradient, size);
        }
    }
}

/* Lists DBOW's predictions from each document's tag number `tag_index`, as a batch without windows.
 * They are interleaved, so that each tile samples the whole of `batch`.
 *
 * Returns the effective number of distinct tags. No more predictions may share negatives, since a
 * tag would otherwise be trained against the same ones repeatedly. */
static float list_tag_predictions(const fw_word2vec *model, const fw_workspace *workspace,
                                  const fw_batch *batch, int32_t tag_index, fw_batch *predictions) {
    const int32_t stride = (batch->center_count - 1) / model->minibatch.tile_length + 1;
    float *weights = workspace->tag_weights;
    float squared_count = 0;
    int32_t count = 0;
    memset(weights, 0, (size_t)batch->tags.count * sizeof *weights);
    for (int32_t first = 0; first < stride; first++) {
        for (int32_t i = first; i < batch->center_count; i += stride) {
            const int32_t tag = batch->tag_spans[i].first + tag_index;
            if (tag > batch->tag_spans[i].last) continue;
            squared_count += 2 * weights[batch->tags.slots[tag]]++ + 1;
            workspace->center_inputs[count] = get_tag_input(model, workspace, tag);
            workspace->predicted_words[count++] = batch->words[i];
        }
    }
    predictions->words = workspace->predicted_words;
    predictions->center_count = count;
    predictions->extent = (fw_span){0, count - 1};
    return count ? (float)count * (float)count / squared_count : 0;
}
