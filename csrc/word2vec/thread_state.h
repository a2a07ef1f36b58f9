/* What one thread keeps during a chunk, and the operations that both losses use. */

#define PREDICTION_CAPACITY 256
/* Tokens between the stages of prefetching a word's Huffman path or its list of rows. */
#define PATH_LOOKAHEAD 8

/* Predictions of words[i], whose output row is targets[i], from inputs[i]. */
typedef struct {
    float *inputs[PREDICTION_CAPACITY];
    float *targets[PREDICTION_CAPACITY];
    int32_t words[PREDICTION_CAPACITY];
} prediction_list;

typedef struct {
    logistic_step step;
    path_step paths;
    int step_input_count;
    const fw_word2vec *model;
    fw_minibatch minibatch; /* the model's, except in DBOW */
    fw_workspace workspace;
    fw_loss loss;
    matrix_view inputs;
    matrix_view word_outputs;
    matrix_view tree_outputs;

    prediction_list predictions;
    uint64_t draw_seed;
    uint64_t draw_count;
    int negative_set;
    int predictions_until_redraw;
    int block_size; /* in the current tile, as is step_size */
    int step_size;

    prefetch_queue queue;
    int32_t next_prefetched_token;
    int reads_word_inputs;
} thread_state;

FW_INLINE uint32_t enqueue_rows(prefetch_queue *queue, uint32_t tail, matrix_view matrix,
                                const int32_t *rows, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        tail = enqueue_row(queue, tail, get_row(&matrix, rows[i]),
                           rows[i] >= matrix.cached_row_count);
    return tail;
}

/* Queues the rows of the batch's tokens before `stop` that are not queued yet. */
static void prefetch_tokens(thread_state *state, int32_t stop) {
    const fw_word2vec *model = state->model;
    const int32_t last = state->workspace.batch.extent.last;
    const int32_t *words = state->workspace.batch.words;
    const int32_t first = state->next_prefetched_token;
    prefetch_queue *queue = &state->queue;
    uint32_t tail = queue->tail;
    stop = FW_MIN(stop, last + 1);
    if (model->input_map.offsets) {
        for (int32_t i = first; i < stop; i++) {
            const int64_t *offsets = model->input_map.offsets;
            /* word -> offset -> rows: each lookup is prefetched before the next needs it. */
            fw_prefetch_read(offsets + words[FW_MIN(i + 2 * PATH_LOOKAHEAD, last)]);
            const int64_t *later_offsets = offsets + words[FW_MIN(i + PATH_LOOKAHEAD, last)];
            fw_prefetch_read(model->input_map.rows + later_offsets[0]);
            fw_prefetch_read(model->input_map.rows + (later_offsets[0] + later_offsets[1]) / 2);
            fw_prefetch_read(model->input_map.rows + later_offsets[1]);
            if (!has_mapped_rows(model, words[i])) {
                tail = enqueue_rows(queue, tail, state->inputs, words + i, 1);
                continue;
            }
            const row_list list = get_mapped_rows(model, words[i]);
            for (int64_t j = 0; j < list.count; j++)
                tail = enqueue_row(queue, tail, list.matrix + list.rows[j] * model->vector_size,
                                   list.rows[j] != list.rows[j - (j > 0)] || j == 0);
        }
    } else if (state->reads_word_inputs) {
        tail = enqueue_rows(queue, tail, state->inputs, words + first, stop - first);
    }
    if (model->negative)
        tail = enqueue_rows(queue, tail, state->word_outputs, words + first, stop - first);
    for (int32_t i = first; model->paths && i < stop; i++) {
        /* word -> offset -> path: each lookup is prefetched before the next needs it. */
        fw_prefetch_read(model->path_offsets + words[FW_MIN(i + PATH_LOOKAHEAD, last)]);
        fw_prefetch_read(model->paths + model->path_offsets[words[i]]);
        fw_prefetch_read(model->paths + model->path_offsets[words[i] + 1]);
    }
    queue->tail = tail;
    state->next_prefetched_token = FW_MAX(first, stop);
}

/* Queues the rows that are needed one tile after `center`. */
FW_INLINE void prefetch_next_tile(thread_state *state, int32_t center) {
    const fw_word2vec *model = state->model;
    prefetch_tokens(state, center + model->minibatch.tile_length + model->max_window_radius);
}

FW_INLINE void finish_step(thread_state *state) {
    apply_step(&state->step);
    state->step_input_count = 0;
}
