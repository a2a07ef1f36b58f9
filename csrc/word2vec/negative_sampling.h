/* Forms the blocks of negative sampling: each input has its own target, and all share negatives. */

/* The alias table's entry for a negative is prefetched this many draws ahead. */
#define DRAW_LOOKAHEAD 16
/* Skip-gram centers whose pairs are interleaved. */
#define GROUP_LENGTH 32

static void draw_negatives(thread_state *state, int32_t *negatives) {
    const fw_word2vec *model = state->model;
    const fw_alias *table = model->noise;
    const int32_t word_count = model->word_count;
    const int32_t count = model->negative;
    for (int32_t k = 0; k < count; k++) {
        const uint64_t index = state->draw_count + (uint64_t)k;
        const uint64_t later_bits = fw_random(state->draw_seed, index + DRAW_LOOKAHEAD);
        fw_prefetch_read(table + fw_get_alias_slot(later_bits, word_count));
        negatives[k] = fw_draw_alias(table, word_count, fw_random(state->draw_seed, index));
    }
    state->draw_count += (uint64_t)count;
    state->queue.tail = enqueue_rows(&state->queue, state->queue.tail, state->word_outputs,
                                     negatives, count);
}

/* Replaces every set of negatives, from the start of the random stream of `seed`. */
static void restart_negatives(thread_state *state, uint64_t seed) {
    state->draw_seed = seed;
    state->draw_count = 0;
    state->negative_set = 0;
    state->predictions_until_redraw = state->minibatch.min_predictions_per_draw;
    for (int set = 0; set < FW_NEGATIVE_SET_COUNT; set++)
        draw_negatives(state, state->workspace.negatives + set * state->model->negative);
}

/* Returns whether two negatives are equal, or one equals any of words[0:FW_MAX_BLOCK_SIZE]. */
FW_INLINE int has_repeated_word(const int32_t *negatives, int negative_count,
                                const int32_t *words) {
    int32_t padded[MAX_SHARED_OUTPUTS];
    int32_t matches = 0;
    FW_UNROLL
    for (int k = 0; k < MAX_SHARED_OUTPUTS; k++) {
        padded[k] = k < negative_count ? negatives[k] : -2 - k;
        FW_UNROLL
        for (int j = 0; j < k; j++) matches |= padded[j] == padded[k];
    }
    FW_VECTORIZE
    for (int c = 0; c < FW_MAX_BLOCK_SIZE; c++) {
        FW_UNROLL
        for (int k = 0; k < MAX_SHARED_OUTPUTS; k++) matches |= -(words[c] == padded[k]);
    }
    return matches != 0;
}

/* Scores predictions [start, start + count) against their words and the next set of negatives. */
static void score_predictions(thread_state *state, int start, int count) {
    const fw_word2vec *model = state->model;
    const fw_minibatch *minibatch = &state->minibatch;
    const int32_t *words = state->predictions.words + start;
    int32_t *negatives = state->workspace.negatives + state->negative_set * model->negative;
    state->step_input_count += count;
    for (int32_t first = 0; first < model->negative; first += MAX_SHARED_OUTPUTS) {
        if (first > 0 && state->step_input_count >= state->step_size) apply_step(&state->step);
        step_block *block = append_block(&state->step);
        block->input_count = count;
        block->output_count = FW_MIN(MAX_SHARED_OUTPUTS, model->negative - first);
        block->has_targets = first == 0;
        memcpy(block->inputs, state->predictions.inputs + start, sizeof block->inputs);
        memcpy(block->targets, state->predictions.targets + start, sizeof block->targets);
        for (int k = 0; k < block->output_count; k++)
            block->outputs[k] = get_row(&state->word_outputs, negatives[first + k]);
        float *logits = score_block(&state->step, block, 0);
        /* A false positive from the entries past `count` only selects the slower update. */
        block->has_repeated_output =
            has_repeated_word(negatives + first, block->output_count, words);
        /* A negative that equals a prediction's word is skipped for that prediction. */
        for (int c = 0; block->has_repeated_output && c < count; c++)
            for (int k = 0; k < block->output_count; k++)
                if (words[c] == negatives[first + k])
                    logits[c * (block->output_count + block->has_targets) + k] = -MAX_LOGIT;
    }
    /* The set count is prime, so every set is redrawn equally often. */
    state->negative_set = (state->negative_set + 1) % FW_NEGATIVE_SET_COUNT;
    state->predictions_until_redraw -= count;
    if (state->predictions_until_redraw <= 0) {
        draw_negatives(state, negatives);
        state->predictions_until_redraw += FW_MAX(minibatch->min_predictions_per_draw,
                                                  minibatch->blocks_per_draw * state->block_size);
    }
    if (state->step_input_count >= state->step_size) finish_step(state);
}

/* Moves the predictions that do not fill a block to the start of the list. Returns their count. */
static int score_full_blocks(thread_state *state, int count) {
    prediction_list *list = &state->predictions;
    int start = 0;
    for (; start + state->block_size <= count; start += state->block_size)
        score_predictions(state, start, state->block_size);
    memmove(list->inputs, list->inputs + start, FW_MAX_BLOCK_SIZE * sizeof *list->inputs);
    memmove(list->targets, list->targets + start, FW_MAX_BLOCK_SIZE * sizeof *list->targets);
    memmove(list->words, list->words + start, FW_MAX_BLOCK_SIZE * sizeof *list->words);
    return count - start;
}

/* Pairs are ordered by their distance within a group of centers. The pairs of a block then have
 * different inputs and different centers, and each input gets different negatives for each pair. */
static void train_window_negatives(thread_state *state, fw_span centers) {
    const int32_t *words = state->workspace.batch.words;
    const fw_span *windows = state->workspace.batch.windows;
    float *const *token_rows = state->workspace.token_rows;
    prediction_list *predictions = &state->predictions;
    int count = 0;
    for (int32_t first = centers.first; first <= centers.last; first += GROUP_LENGTH) {
        const int32_t length = FW_MIN(GROUP_LENGTH, centers.last + 1 - first);
        float *targets[GROUP_LENGTH];
        int32_t extents[2][GROUP_LENGTH]; /* to the left and to the right of each center */
        int32_t radius = 0;
        for (int32_t i = 0; i < length; i++) {
            targets[i] = get_row(&state->word_outputs, words[first + i]);
            extents[0][i] = first + i - windows[first + i].first;
            extents[1][i] = windows[first + i].last - (first + i);
            radius = FW_MAX(radius, FW_MAX(extents[0][i], extents[1][i]));
        }
        prefetch_next_tile(state, first + length);
        for (int32_t distance = -radius; distance <= radius; distance += distance == -1 ? 2 : 1) {
            const int32_t *extent = extents[distance > 0];
            const int32_t min_extent = distance > 0 ? distance : -distance;
            /* Branchless: an entry is overwritten unless the window reaches that far. */
            for (int64_t i = 0; i < length; i++) {
                predictions->inputs[count] = token_rows[first + i + distance];
                predictions->targets[count] = targets[i];
                predictions->words[count] = words[first + i];
                count += extent[i] >= min_extent;
            }
            if (count + GROUP_LENGTH + FW_MAX_BLOCK_SIZE > PREDICTION_CAPACITY)
                count = score_full_blocks(state, count);
        }
        count = score_full_blocks(state, count);
    }
    if (count) score_predictions(state, 0, count);
}

/* The centers of a block are evenly spaced over the tile, which decorrelates their contexts. */
static void train_center_negatives(thread_state *state, fw_span centers) {
    const int32_t block_size = state->block_size;
    const int32_t block_count = (centers.last - centers.first) / block_size + 1;
    for (int32_t block = 0; block < block_count; block++) {
        prefetch_next_tile(state, centers.first + (block + 1) * block_size);
        int count = 0;
        for (int32_t i = centers.first + block; i <= centers.last; i += block_count, count++) {
            const int32_t word = state->workspace.batch.words[i];
            state->predictions.inputs[count] = state->workspace.center_inputs[i];
            state->predictions.targets[count] = get_row(&state->word_outputs, word);
            state->predictions.words[count] = word;
        }
        score_predictions(state, 0, count);
    }
}
