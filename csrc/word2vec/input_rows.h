/* Moves word inputs between the unpadded input matrix and the workspace.
 *
 * Each distinct word of a tile gets one aligned, zero-padded vector: the mean of its rows. The tile
 * trains that vector, and its whole delta is then added to each of the rows, as in fastText.
 *
 * With an input map, the hot rows are those means for the leading words. A frequent word's many
 * rows are then read and written once in a round, not once in a tile.
 */

/* Words between the prefetch of a hot word's rows and their use. */
#define HOT_WORD_LOOKAHEAD 2

typedef struct {
    float *matrix; /* (row_count, vector_size) */
    const int32_t *rows;
    int64_t count;
} row_list;

FW_INLINE row_list get_mapped_rows(const fw_word2vec *model, int32_t word) {
    const int64_t *offsets = model->input_map.offsets + word;
    const int32_t *rows = model->input_map.rows + offsets[0];
    return (row_list){model->inputs.rows, rows, offsets[1] - offsets[0]};
}

FW_INLINE row_list list_single_row(float *row) {
    static const int32_t first_row = 0;
    return (row_list){row, &first_row, 1};
}

FW_INLINE int has_mapped_rows(const fw_word2vec *model, int32_t word) {
    return model->input_map.offsets && word >= model->inputs.hot_row_count;
}

/* Writes the mean of the rows to `current` and to `initial`, with zero padding. */
FW_INLINE void average_strip(row_list list, int64_t size, float *current, float *initial,
                             const strip columns) {
    const vec scale = v_splat(1.0f / (float)list.count);
    vec sums[STRIP_VECTORS];
    clear_strip(sums, columns);
    for (int64_t i = 0; i < list.count; i++)
        add_strip(sums, list.matrix + list.rows[i] * size, columns);
    current = get_strip(current, columns);
    initial = get_strip(initial, columns);
    FOR_EACH_STRIP_VECTOR(columns, {
        const vec mean = list.count == 1 ? sums[j] : v_mul(sums[j], scale);
        v_store(current + j * LANES, mean);
        v_store(initial + j * LANES, mean);
    })
}

/* Adds current - initial to each of the rows, so that their mean moves by that much. A row that is
 * listed repeatedly, as in "aaaaaa", gets it once. One whose lock factor is 0 is never written. */
FW_INLINE void scatter_delta_strip(row_list list, int64_t size, const float *lock_factors,
                                   float *current, float *initial, const strip columns) {
    vec deltas[STRIP_VECTORS];
    current = get_strip(current, columns);
    initial = get_strip(initial, columns);
    FOR_EACH_STRIP_VECTOR(
        columns, deltas[j] = v_sub(v_load(current + j * LANES), v_load(initial + j * LANES));)
    for (int64_t i = 0; i < list.count; i++) {
        const float lock_factor = lock_factors ? lock_factors[list.rows[i]] : 1;
        if (lock_factor == 0 || (i > 0 && list.rows[i] == list.rows[i - 1])) continue;
        const vec scale = v_splat(lock_factor);
        float *row = get_strip(list.matrix + list.rows[i] * size, columns);
        FOR_EACH_STRIP_VECTOR(columns, {
            const vec value = v_load_first(row + j * LANES, lane_count);
            v_store_first(row + j * LANES, v_fma(scale, deltas[j], value), lane_count);
        })
    }
}

FW_NO_INLINE void average_rows(row_list list, int64_t size, float *current, float *initial) {
    FOR_EACH_STRIP(size, average_strip(list, size, current, initial, columns))
}

FW_NO_INLINE void scatter_delta(row_list list, int64_t size, const float *lock_factors,
                                float *current, float *initial) {
    FOR_EACH_STRIP(size, scatter_delta_strip(list, size, lock_factors, current, initial, columns))
}

/* CBOW reads and writes each token's vector once, so it can use the matrix row itself. */
FW_INLINE int uses_rows_directly(const fw_word2vec *model) {
    return !model->skip_gram && !model->input_map.offsets && !model->lock_factors;
}

/* The specializations for one row have no loop over rows, and one dispatch on the size. */
FW_INLINE void load_word_strips(const fw_word2vec *model, const fw_workspace *workspace,
                                const matrix_view *inputs, const strip columns) {
    const fw_key_set *words = &workspace->tile.words;
    const int64_t padded_size = model->padded_size;
    float *current = workspace->word_inputs;
    for (int32_t slot = 0; slot < words->count; slot++, current += 2 * padded_size)
        if (!has_mapped_rows(model, words->keys[slot]))
            average_strip(list_single_row(get_row(inputs, words->keys[slot])), 0, current,
                          current + padded_size, columns);
}

FW_INLINE void store_word_strips(const fw_word2vec *model, const fw_workspace *workspace,
                                 const matrix_view *inputs, const strip columns) {
    const fw_key_set *words = &workspace->tile.words;
    const int64_t padded_size = model->padded_size;
    float *current = workspace->word_inputs;
    for (int32_t slot = 0; slot < words->count; slot++, current += 2 * padded_size) {
        const int32_t word = words->keys[slot];
        if (!has_mapped_rows(model, word))
            scatter_delta_strip(list_single_row(get_row(inputs, word)), 0,
                                model->lock_factors ? model->lock_factors + word : NULL, current,
                                current + padded_size, columns);
    }
}

/* Points workspace->token_rows at the input vectors of the tile's tokens. */
FW_NO_INLINE void load_tile_inputs(const fw_word2vec *model, const fw_workspace *workspace,
                                   const matrix_view *inputs) {
    const fw_tile *tile = &workspace->tile;
    const int64_t padded_size = model->padded_size;
    if (uses_rows_directly(model)) {
        for (int32_t i = tile->tokens.first; i <= tile->tokens.last; i++)
            workspace->token_rows[i] = get_row(inputs, workspace->batch.words[i]);
        return;
    }
    FOR_EACH_STRIP(model->vector_size, load_word_strips(model, workspace, inputs, columns))
    for (int32_t slot = 0; model->input_map.offsets && slot < tile->words.count; slot++) {
        float *current = workspace->word_inputs + slot * 2 * padded_size;
        if (has_mapped_rows(model, tile->words.keys[slot]))
            average_rows(get_mapped_rows(model, tile->words.keys[slot]), model->vector_size,
                         current, current + padded_size);
    }
    for (int32_t i = tile->tokens.first; i <= tile->tokens.last; i++)
        workspace->token_rows[i] = workspace->word_inputs + tile->words.slots[i] * 2 * padded_size;
}

FW_NO_INLINE void store_tile_inputs(const fw_word2vec *model, const fw_workspace *workspace,
                                    const matrix_view *inputs) {
    const fw_key_set *words = &workspace->tile.words;
    if (uses_rows_directly(model)) return;
    FOR_EACH_STRIP(model->vector_size, store_word_strips(model, workspace, inputs, columns))
    for (int32_t slot = 0; model->input_map.offsets && slot < words->count; slot++) {
        float *current = workspace->word_inputs + slot * 2 * model->padded_size;
        if (has_mapped_rows(model, words->keys[slot]))
            scatter_delta(get_mapped_rows(model, words->keys[slot]), model->vector_size,
                          model->lock_factors, current, current + model->padded_size);
    }
}

static void prefetch_hot_word(const fw_word2vec *model, int32_t word) {
    const row_list list = get_mapped_rows(model, FW_MAX(word, 0));
    for (int64_t i = 0; i < list.count; i++)
        prefetch_row(list.matrix + list.rows[i] * model->vector_size,
                     model->vector_size + FW_LINE - 1); /* The row is unaligned. */
}

/* Like copy_hot_rows, with an input map. The view is valid only for the hot words. */
static matrix_view copy_hot_words(const fw_word2vec *model, float *storage) {
    const int32_t count = model->inputs.hot_row_count;
    const int64_t stride = model->padded_size;
    const matrix_view view = {{storage, storage}, storage + count * stride, stride, count,
                              count_cached_rows(stride)};
    for (int32_t word = count - 1; word >= 0; word--) {
        prefetch_hot_word(model, word - HOT_WORD_LOOKAHEAD);
        average_rows(get_mapped_rows(model, word), model->vector_size, storage + word * stride,
                     view.initial_rows + word * stride);
    }
    return view;
}

/* Ends a round, and leaves the merged vectors as the next one's copies. Other words have moved a
 * hot word's shared rows meanwhile, as other threads have, and merge_row treats both alike. The
 * most frequent words come last, so their copies are current. `scratch` is two padded rows. */
static void merge_hot_words(const fw_word2vec *model, const matrix_view *view, float *scratch) {
    const int64_t size = model->vector_size;
    for (int32_t word = view->hot_row_count - 1; word >= 0; word--) {
        const row_list list = get_mapped_rows(model, word);
        float *initial = view->initial_rows + word * view->stride;
        prefetch_hot_word(model, word - HOT_WORD_LOOKAHEAD);
        average_rows(list, size, scratch, scratch + view->stride);
        /* A rarer word is further from convergence, so more of its delta is new progress. */
        const float strength = model->minibatch.converged_word_count / (float)(word + 1);
        merge_row(scratch, get_row(view, word), initial, size, FW_MIN(1.0f, strength));
        scatter_delta(list, size, NULL, scratch, scratch + view->stride);
        memcpy(get_row(view, word), scratch, (size_t)size * sizeof(float));
        memcpy(initial, scratch, (size_t)size * sizeof(float));
    }
}
