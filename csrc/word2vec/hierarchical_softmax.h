/* Forms the blocks of hierarchical softmax: one center's inputs against the nodes of its path. */

/* Context words that share a path in one block. */
#define TREE_BLOCK_SIZE 10
/* Centers between the prefetch of a path's rows and their use. */
#define CENTER_LOOKAHEAD 4
/* Nodes at a smaller depth are in the cache without prefetching. */
#define CACHED_TREE_DEPTH 8

/* A center past the batch's end gets the last token's path. */
FW_INLINE link_list get_path(const thread_state *state, int32_t center) {
    const fw_word2vec *model = state->model;
    const fw_batch *batch = &state->workspace.batch;
    const int64_t *offsets = model->path_offsets + batch->words[FW_MIN(center, batch->extent.last)];
    return (link_list){model->paths + offsets[0], offsets[1] - offsets[0]};
}

/* Returns the links of a later center that need prefetching. They include the leaf's, if any. */
FW_INLINE link_list get_upcoming_links(const thread_state *state, int32_t center) {
    const link_list path = get_path(state, center + CENTER_LOOKAHEAD);
    return (link_list){path.links, FW_MIN(path.count, FW_MAX(1, path.count - CACHED_TREE_DEPTH))};
}

/* Trains the inputs to predict each branch of the word's Huffman path. */
FW_INLINE void predict_path(thread_state *state, float *const *inputs, int input_count,
                            link_list path) {
    const int depth = (int)path.count;
    const matrix_view nodes = state->tree_outputs;
    /* Blocks of equal size: one with few outputs would be bound by the latency of its sums. */
    const int max_output_count = (depth - 1) / ((depth - 1) / MAX_SHARED_OUTPUTS + 1) + 1;
    for (int first = 0; first < depth; first += max_output_count) {
        step_block *block = append_block(&state->step);
        const int output_count = FW_MIN(max_output_count, depth - first);
        uint32_t branches = 0;
        block->input_count = input_count;
        block->output_count = output_count;
        block->has_targets = 0;
        block->has_repeated_output = 0;
        memcpy(block->inputs, inputs, TREE_BLOCK_SIZE * sizeof *inputs);
        for (int k = output_count - 1; k >= 0; k--) {
            const uint32_t link = path.links[first + k];
            block->outputs[k] = get_row(&nodes, (int32_t)(link / 2));
            branches = 2 * branches + (link & 1);
        }
        score_block(&state->step, block, ~branches);
    }
    state->step_input_count += input_count;
    if (state->step_input_count >= state->step_size) finish_step(state);
}

/* Each context word predicts the center. A wide window is split into several blocks. */
static void predict_path_from_window(thread_state *state, int32_t center) {
    const fw_span window = state->workspace.batch.windows[center];
    const link_list upcoming = get_upcoming_links(state, center);
    for (int64_t i = 0; i < upcoming.count; i++) {
        const float *row = get_row(&state->tree_outputs, (int32_t)(upcoming.links[i] / 2));
        state->queue.tail = enqueue_row(&state->queue, state->queue.tail, row, 1);
    }
    for (int32_t first = window.first; first < window.last; first += state->block_size) {
        float *inputs[TREE_BLOCK_SIZE];
        for (int32_t c = 0; c < TREE_BLOCK_SIZE; c++) {
            const int32_t token = first + c + (first + c >= center);
            inputs[c] = state->workspace.token_rows[FW_MIN(token, window.last)];
        }
        predict_path(state, inputs, FW_MIN(state->block_size, window.last - first),
                     get_path(state, center));
    }
}

FW_INLINE void predict_path_from_center(thread_state *state, int32_t center) {
    const link_list path = get_path(state, center);
    const link_list upcoming = get_upcoming_links(state, center);
    for (int64_t first = 0; first < path.count; first += MAX_PATH_LINKS) {
        const link_list part = {path.links + first, FW_MIN(MAX_PATH_LINKS, path.count - first)};
        score_path(&state->paths, &state->step, &state->tree_outputs,
                   state->workspace.center_inputs[center], part, upcoming);
        if (state->paths.path_count == state->step_size)
            apply_path_step(&state->paths, &state->step, &state->tree_outputs);
    }
}

static void train_tree(thread_state *state, fw_span centers, int is_from_windows) {
    for (int32_t center = centers.first; center <= centers.last; center++) {
        if (center % CENTER_LOOKAHEAD == 0) prefetch_next_tile(state, center + CENTER_LOOKAHEAD);
        fw_prefetch_read(get_path(state, center + 4 * CENTER_LOOKAHEAD).links);
        if (is_from_windows)
            predict_path_from_window(state, center);
        else
            predict_path_from_center(state, center);
    }
    apply_path_step(&state->paths, &state->step, &state->tree_outputs);
}
