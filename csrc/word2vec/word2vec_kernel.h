/* Skip-gram, CBOW and Doc2Vec: trains a chunk, tile by tile. Each header uses those above it. */
#include "random.h"
#include "word2vec/hot_rows.h"
#include "word2vec/prefetch_queue.h"
#include "word2vec/logistic_step.h"
#include "word2vec/strips.h"
#include "word2vec/path_step.h"
#include "word2vec/context_sums.h"
#include "word2vec/input_rows.h"
#include "word2vec/document_rows.h"
#include "word2vec/thread_state.h"
#include "word2vec/hierarchical_softmax.h"
#include "word2vec/negative_sampling.h"

/* A step ends with the block that brings it to this many inputs. */
#define DEFAULT_STEP_SIZE MAX_STEP_PATHS
/* Pairs of inputs from which a tile's logit shift is estimated. */
#define SAMPLE_COUNT 8
/* At a high learning rate, smaller dot products can grow to this within one tile. */
#define MIN_DOT_PRODUCT 2.0f

/* The b predictions of a step all see an output row as it was before any of them. Each shifts its
 * logit for the others by up to learning_rate * x_c.x_d. Once the b shifts sum to more than a few
 * units, the step overshoots and training diverges. The dot products grow with the window and the
 * learning rate, and depend on the data, so each tile samples them. Returns one such shift. */
static float estimate_logit_shift(const thread_state *state, float *const *center_inputs,
                                  fw_span centers) {
    const float *inputs[SAMPLE_COUNT + 1];
    vec products[SAMPLE_COUNT];
    for (int i = 0; i <= SAMPLE_COUNT; i++)
        inputs[i] = center_inputs[centers.first + (centers.last - centers.first) * i / SAMPLE_COUNT];
    FW_UNROLL
    for (int i = 0; i < SAMPLE_COUNT; i++) products[i] = v_zero();
    for (int64_t offset = 0; offset < state->step.width; offset += LANES) {
        FW_UNROLL
        for (int i = 0; i < SAMPLE_COUNT; i++)
            products[i] =
                v_fma(v_load(inputs[i] + offset), v_load(inputs[i + 1] + offset), products[i]);
    }
    v_sum_each(products, SAMPLE_COUNT);
    vec squares = v_zero();
    FW_UNROLL
    for (int i = 0; i < VECTORS_FOR(SAMPLE_COUNT); i++)
        squares = v_fma(products[i], products[i], squares);
    const float root_mean_square = sqrtf(v_sum(squares) / SAMPLE_COUNT);
    return state->step.learning_rate * FW_MAX(MIN_DOT_PRODUCT, root_mean_square);
}

/* Limits blocks and steps so that their summed shifts are at most `limit`. */
static void select_step_sizes(thread_state *state, int max_block_size, float shift, float limit) {
    int max_size = FW_MAX_BLOCK_SIZE;
    if ((float)max_size * shift > limit) max_size = (int)(limit / shift);
    max_size = FW_MAX(1, max_size & ~1); /* Logits are computed for two inputs at a time. */
    state->block_size = FW_MIN(max_size, max_block_size);
    state->step_size = FW_MIN(max_size, DEFAULT_STEP_SIZE);
}

/* Predicts each center from each token of its window, or else from its own center_inputs entry. */
static void predict_centers(thread_state *state, fw_span centers, int is_from_windows) {
    const fw_word2vec *model = state->model;
    const fw_workspace *workspace = &state->workspace;
    const fw_minibatch *limits = &state->minibatch;
    const float shift = estimate_logit_shift(
        state, is_from_windows ? workspace->token_rows : workspace->center_inputs, centers);
    state->step.loss = v_zero();
    if (model->paths) {
        select_step_sizes(state, TREE_BLOCK_SIZE, shift, limits->max_tree_logit_shift);
        train_tree(state, centers, is_from_windows);
        finish_step(state);
    }
    if (model->negative) {
        select_step_sizes(state, limits->max_block_size, shift, limits->max_logit_shift);
        (is_from_windows ? train_window_negatives : train_center_negatives)(state, centers);
        finish_step(state);
    }
    state->loss.sum += v_sum(state->step.loss);
    state->loss.term_count +=
        is_from_windows ? workspace->tile.pair_count : centers.last + 1 - centers.first;
}

static void train_skip_gram_tile(thread_state *state, fw_span centers) {
    fw_fill_tile(&state->workspace.batch, centers, &state->workspace.tile);
    load_tile_inputs(state->model, &state->workspace, &state->inputs);
    predict_centers(state, centers, 1);
    if (state->step.learning_rate != 0) /* Scoring may use a read-only matrix. */
        store_tile_inputs(state->model, &state->workspace, &state->inputs);
}

/* CBOW, or with tags DM. */
static void train_context_tile(thread_state *state, fw_span centers) {
    const fw_word2vec *model = state->model;
    const int mode = model->documents.mode;
    const float learning_rate = state->step.learning_rate;
    fw_workspace *workspace = &state->workspace;
    float *null_row = get_row(&state->inputs, model->documents.null_word);
    fw_fill_tile(&workspace->batch, centers, &workspace->tile);
    load_tile_inputs(model, workspace, &state->inputs);
    for (int32_t i = centers.first; i <= centers.last; i++)
        workspace->center_inputs[i] = get_hidden(model, workspace, i);
    compute_context_scales(model, workspace);
    if (mode == FW_DM_CONCAT) concatenate_inputs(model, workspace, null_row);
    else sum_context_rows(model, workspace);
    if (mode == FW_DM) add_tags_to_contexts(model, workspace);

    predict_centers(state, centers, 0);
    if (learning_rate == 0) return;
    if (!model->cbow_mean && mode != FW_DM_CONCAT) divide_gradients(model, workspace);
    if (mode != FW_NO_DOCUMENTS) scatter_tag_gradients(model, workspace, learning_rate);
    if (state->step.is_inference) return;
    compute_token_scales(model, workspace, learning_rate);
    if (mode == FW_DM_CONCAT)
        scatter_concatenated_gradients(model, workspace, null_row, learning_rate);
    else
        scatter_add_gradients(model, workspace);
    store_tile_inputs(model, workspace, &state->inputs);
}

static void train_dbow_tile(thread_state *state, fw_span centers) {
    predict_centers(state, centers, 0);
}

static void train_tiles(thread_state *state, void (*train_tile)(thread_state *, fw_span)) {
    const fw_batch *batch = &state->workspace.batch;
    const int32_t tile_length = state->minibatch.tile_length;
    state->reads_word_inputs = train_tile != train_dbow_tile;
    state->next_prefetched_token = batch->extent.first;
    adjust_issue_rate(&state->queue);
    prefetch_next_tile(state, 0);
    issue_rows(&state->queue, QUEUE_CAPACITY);
    for (int32_t first = 0; first < batch->center_count; first += tile_length)
        train_tile(state, (fw_span){first, FW_MIN(first + tile_length, batch->center_count) - 1});
}

static void train_dbow(thread_state *state) {
    const fw_word2vec *model = state->model;
    fw_workspace *workspace = &state->workspace;
    const fw_batch batch = workspace->batch;
    for (int32_t tag_index = 0;; tag_index++) {
        const float tag_count =
            list_tag_predictions(model, workspace, &batch, tag_index, &workspace->batch);
        if (tag_count == 0) break;
        const int32_t sharing = FW_MAX(1, (int32_t)(tag_count + 0.5f) & ~1);
        state->minibatch.max_block_size = FW_MIN(model->minibatch.max_block_size, sharing);
        state->minibatch.blocks_per_draw = 1;
        state->minibatch.min_predictions_per_draw = 1;
        train_tiles(state, train_dbow_tile);
    }
    state->minibatch = model->minibatch;
    workspace->batch = batch;
}

static void train_batch(thread_state *state, uint64_t seed, int64_t start, int64_t stop) {
    const fw_word2vec *model = state->model;
    const int mode = model->documents.mode;
    fw_fill_batch(model, seed, start, stop, &state->workspace.batch);
    if (mode != FW_NO_DOCUMENTS) load_tag_inputs(model, &state->workspace);
    if (mode != FW_DBOW)
        train_tiles(state, model->skip_gram ? train_skip_gram_tile : train_context_tile);
    if (mode == FW_DBOW || mode == FW_DBOW_WITH_WORDS) train_dbow(state);
    if (mode != FW_NO_DOCUMENTS) store_tag_inputs(model, &state->workspace);
}

static void initialize_state(thread_state *state, const fw_word2vec *model, char *memory) {
    state->model = model;
    state->minibatch = model->minibatch;
    state->workspace = fw_create_workspace(model, memory);
    state->step.width = VECTORS_FOR(model->layer_size) * LANES;
    state->step.delta_offset = model->skip_gram ? 0 : get_gradient_offset(model);
    state->step.delta_mode = state->step.delta_offset ? ADD_TO_NEXT_ROW : REPLACE_INPUT;
    if (model->skip_gram) state->step.delta_mode = ADD_TO_INPUT;
    state->step.queue = &state->queue;
    initialize_queue(&state->queue, model->vector_size);
}

static void start_round(thread_state *state) {
    const fw_word2vec *model = state->model;
    if (!model->input_map.offsets)
        state->inputs = copy_hot_rows(model->inputs, state->workspace.hot_inputs);
    state->word_outputs = copy_hot_rows(model->word_outputs, state->workspace.hot_word_outputs);
    state->tree_outputs = copy_hot_rows(model->tree_outputs, state->workspace.hot_tree_outputs);
}

static fw_loss word2vec_train(const fw_word2vec *model, const fw_chunk *chunk, char *memory) {
    const int64_t token_count = model->sentence_offsets[model->sentence_count];
    thread_state state = {0};
    initialize_state(&state, model, memory);
    if (model->input_map.offsets) state.inputs = copy_hot_words(model, state.workspace.hot_inputs);
    double learning_rate = chunk->learning_rate;
    for (int64_t first = 0; first < chunk->batch_count; first += chunk->batches_per_round) {
        start_round(&state);
        if (first == 0)
            restart_negatives(&state, fw_random(~chunk->seed, (uint64_t)chunk->batch_starts[0]));
        const int64_t round_stop = FW_MIN(first + chunk->batches_per_round, chunk->batch_count);
        for (int64_t i = first; i < round_stop; i++) {
            const int64_t start = chunk->batch_starts[i];
            const int64_t stop = FW_MIN(start + chunk->batch_length, token_count);
            state.step.learning_rate = (float)learning_rate;
            train_batch(&state, chunk->seed, start, stop);
            learning_rate += (double)(stop - start) * chunk->learning_rate_slope;
        }
        if (model->input_map.offsets)
            merge_hot_words(model, &state.inputs, state.workspace.word_inputs);
        else
            merge_hot_rows(&state.inputs);
        merge_hot_rows(&state.word_outputs);
        merge_hot_rows(&state.tree_outputs);
    }
    return state.loss;
}

/* Each document is trained as a corpus of its own with the same random numbers, so its vector does
 * not depend on the others, and the negatives stay in the cache. */
static void infer_documents(const fw_word2vec *model, const fw_inference *inference, char *memory) {
    fw_word2vec single = *model;
    int64_t offsets[2] = {0, 0};
    single.sentence_offsets = offsets;
    single.sentence_count = 1;
    thread_state state = {0};
    initialize_state(&state, &single, memory);
    state.step.is_inference = 1;
    state.queue.is_read_only = 1;
    start_round(&state);
    for (int64_t document = inference->first; document < inference->stop; document++) {
        single.ids = model->ids + model->sentence_offsets[document];
        single.documents.tag_rows = inference->vectors + document * model->vector_size;
        offsets[1] = model->sentence_offsets[document + 1] - model->sentence_offsets[document];
        restart_negatives(&state, ~inference->seed);
        for (int64_t epoch = 0; epoch < inference->epochs; epoch++) {
            state.step.learning_rate =
                (float)(inference->learning_rate + (double)epoch * inference->learning_rate_slope);
            for (int64_t start = 0; start < offsets[1]; start += FW_MAX_BATCH_LENGTH)
                train_batch(&state, fw_random(inference->seed, (uint64_t)epoch), start,
                            FW_MIN(start + FW_MAX_BATCH_LENGTH, offsets[1]));
        }
    }
}
