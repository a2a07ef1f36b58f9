/* The SGD step of every word2vec mode: input vectors x against output rows w.
 *
 *     loss = sum over c, k of -log sigmoid(s_ck * x_c.w_k)      s_ck = +1 or -1 by label
 *     g_ck = learning_rate * s_ck * sigmoid(-s_ck * x_c.w_k)
 *     for each c in order:  delta_c += sum over k of g_ck * w_k,  and each w_k += g_ck * x_c
 *
 * Each input's delta uses the outputs as earlier inputs left them, as in sequential SGD. Using the
 * initial outputs throughout acts as weight decay, which lowers accuracy on graph walks.
 *
 * Below a margin m = s_ck * x_c.w_k of -6, g is scaled by (6 / m)^2. Such logits come from
 * overshooting, which their full gradient would amplify. gensim skips them.
 *
 * A step computes the logits of a few blocks, then all their sigmoids, then the updates, which
 * hides the sigmoid's latency.
 */

/* 2 inputs by (5 shared outputs + 1 target) is the largest product that fits in 16 registers. */
#define MAX_SHARED_OUTPUTS 5
#define UPDATE_STRIP_VECTORS 2
#define MAX_STEP_BLOCKS 16
#define MAX_STEP_LOGITS (MAX_STEP_BLOCKS * FW_MAX_BLOCK_SIZE * (MAX_SHARED_OUTPUTS + 1))
/* A margin at which the loss and the gradient are zero in float32. */
#define MAX_LOGIT 30.0f

/* Where delta_c goes. REPLACE_INPUT applies only to blocks that have targets. */
enum { ADD_TO_INPUT, ADD_TO_NEXT_ROW, REPLACE_INPUT };

typedef struct {
    float *inputs[FW_MAX_BLOCK_SIZE];
    float *targets[FW_MAX_BLOCK_SIZE];  /* if has_targets: one positive output per input */
    float *outputs[MAX_SHARED_OUTPUTS]; /* shared by all inputs */
    int input_count;
    int output_count;
    int has_targets;
    int has_repeated_output; /* a shared output is also another output or a target */
} step_block;

typedef struct {
    /* For each block, (input_count, output_count + has_targets). g overwrites the logits. */
    float logits[MAX_STEP_LOGITS + FW_LINE];
    float signs[MAX_STEP_LOGITS + FW_LINE];
    vec loss;
    step_block blocks[MAX_STEP_BLOCKS];
    int block_count;
    int logit_count;
    int64_t width;        /* floats to process in a row, a multiple of LANES */
    int64_t delta_offset; /* from an input to its delta: nonzero for ADD_TO_NEXT_ROW */
    int delta_mode;
    int is_inference;     /* If set, the outputs are not written. */
    float learning_rate;
    prefetch_queue *queue;
} logistic_step;

/* Computes (input_count, output_count + has_targets) logits, for input_count <= 2. */
FW_INLINE void compute_logits(logistic_step *step, const step_block *block, int first_input,
                              const int input_count, const int output_count, const int has_targets,
                              uint32_t labels) {
    const int column_count = output_count + has_targets;
    const int logit_count = input_count * column_count;
    const int64_t width = step->width;
    vec sums[2 * (MAX_SHARED_OUTPUTS + 1)];
    FW_UNROLL
    for (int i = 0; i < logit_count; i++) sums[i] = v_zero();
    issue_prefetches(step->queue);
    int64_t offset = 0;
    do {
        vec x[2];
        FW_UNROLL
        for (int c = 0; c < input_count; c++) {
            x[c] = v_load(block->inputs[first_input + c] + offset);
            if (has_targets) {
                vec *sum = sums + c * column_count + output_count;
                *sum = v_fma(x[c], v_load(block->targets[first_input + c] + offset), *sum);
            }
        }
        FW_UNROLL
        for (int k = 0; k < output_count; k++) {
            vec w = v_load(block->outputs[k] + offset);
            if (input_count > 1) FW_IN_REGISTER(w);
            FW_UNROLL
            for (int c = 0; c < input_count; c++)
                sums[c * column_count + k] = v_fma(x[c], w, sums[c * column_count + k]);
        }
        offset += LANES;
    } while (offset < width);
    v_sum_each(sums, logit_count);
    const int first_logit = step->logit_count;
    FW_UNROLL
    for (int i = 0; i < logit_count; i += LANES) {
        v_store(step->logits + first_logit + i, sums[i / LANES]);
        v_store(step->signs + first_logit + i,
                v_sub(v_keep(labels >> i, v_splat(2.0f)), v_splat(1.0f)));
    }
    step->logit_count = first_logit + logit_count;
}

FW_INLINE void compute_block_logits(logistic_step *step, const step_block *block,
                                    const int output_count, const int has_targets,
                                    uint32_t labels) {
    labels = (labels & ((1u << output_count) - 1)) | (uint32_t)has_targets << output_count;
    labels |= labels << (output_count + has_targets);
    int c = 0;
    for (; c + 2 <= block->input_count; c += 2)
        compute_logits(step, block, c, 2, output_count, has_targets, labels);
    if (c < block->input_count)
        compute_logits(step, block, c, 1, output_count, has_targets, labels);
}

/* Replaces each logit with g, and accumulates the loss. */
FW_INLINE void compute_gradient_scales(logistic_step *step) {
    const vec one = v_splat(1.0f);
    const vec max_logit = v_splat(MAX_LOGIT);
    const vec learning_rate = v_splat(step->learning_rate);
    const int logit_count = step->logit_count;
    vec loss = step->loss;
    v_store(step->logits + logit_count, max_logit); /* Unused lanes add no loss. */
    v_store(step->signs + logit_count, one);
    for (int i = 0; i < logit_count; i += LANES) {
        const vec sign = v_load(step->signs + i);
        const vec margin = v_mul(sign, v_load(step->logits + i));
        const vec clamped = v_min(max_logit, v_max(v_splat(-MAX_LOGIT), margin));
        const vec excess = v_max(one, v_mul(margin, v_splat(-1.0f / 6)));
        const vec margin_penalty = v_mul(excess, excess);
        const vec scale = v_div(one, v_fma(v_exp(clamped), margin_penalty, margin_penalty));
        const vec error_probability = v_mul(scale, margin_penalty);
        v_store(step->logits + i, v_mul(scale, v_mul(sign, learning_rate)));
        /* -log sigmoid(m) = max(-m, 0) - log(1 - sigmoid(-|m|)) */
        const vec tail = v_neg_log1m(v_min(error_probability, v_sub(one, error_probability)));
        loss = v_add(loss, v_sub(tail, v_min(v_zero(), margin)));
    }
    step->loss = loss;
}

/* Updates `vector_count` vectors of each row from `offset`, with the outputs in registers. */
FW_INLINE void update_strip(const step_block *block, const int output_count, const int has_targets,
                            const float *gradient_scales, int64_t offset, int64_t delta_offset,
                            const int vector_count, const int delta_mode) {
    vec w[MAX_SHARED_OUTPUTS][UPDATE_STRIP_VECTORS];
    FW_UNROLL
    for (int k = 0; k < output_count; k++) {
        FW_UNROLL
        for (int j = 0; j < vector_count; j++)
            w[k][j] = v_load(block->outputs[k] + offset + j * LANES);
    }
    const int64_t input_count = block->input_count;
    int64_t c = 0;
    do {
        float *input = block->inputs[c];
        float *destination = input + offset + (delta_mode == ADD_TO_NEXT_ROW ? delta_offset : 0);
        vec x[UPDATE_STRIP_VECTORS];
        vec delta[UPDATE_STRIP_VECTORS];
        FW_UNROLL
        for (int j = 0; j < vector_count; j++) {
            x[j] = v_load(input + offset + j * LANES);
            delta[j] = delta_mode == REPLACE_INPUT ? v_zero()
                     : delta_mode == ADD_TO_INPUT  ? x[j]
                                                   : v_load(destination + j * LANES);
        }
        if (has_targets) {
            const vec g = v_splat(gradient_scales[output_count]);
            float *target = block->targets[c] + offset;
            FW_UNROLL
            for (int j = 0; j < vector_count; j++) {
                vec value = v_load(target + j * LANES);
                FW_IN_REGISTER(value);
                delta[j] = v_fma(g, value, delta[j]);
                v_store(target + j * LANES, v_fma(g, x[j], value));
            }
        }
        FW_UNROLL
        for (int k = 0; k < output_count; k++) {
            const vec g = v_splat(gradient_scales[k]);
            FW_UNROLL
            for (int j = 0; j < vector_count; j++) {
                delta[j] = v_fma(g, w[k][j], delta[j]);
                w[k][j] = v_fma(g, x[j], w[k][j]);
            }
        }
        FW_UNROLL
        for (int j = 0; j < vector_count; j++)
            v_store(destination + j * LANES, delta[j]);
        gradient_scales += output_count + has_targets;
    } while (++c < input_count);
    FW_UNROLL
    for (int k = 0; k < output_count; k++) {
        float *output = block->outputs[k] + offset;
        FW_UNROLL
        for (int j = 0; j < vector_count; j++) v_store(output + j * LANES, w[k][j]);
    }
}

/* Updates input c with the outputs in memory, so a repeated row gets each of its updates. */
FW_INLINE void update_single_input(const logistic_step *step, const step_block *block, int c,
                                   const int output_count, const int has_targets,
                                   const float *gradient_scales, const int writes_outputs) {
    const int row_count = output_count + has_targets;
    const int64_t width = step->width;
    const float *input = block->inputs[c];
    float *input_delta = block->inputs[c] + step->delta_offset;
    const int is_replacing = has_targets && step->delta_mode == REPLACE_INPUT;
    float *rows[MAX_SHARED_OUTPUTS + 1];
    vec g[MAX_SHARED_OUTPUTS + 1];
    FW_UNROLL
    for (int k = 0; k < row_count; k++) {
        rows[k] = k < output_count ? block->outputs[k] : block->targets[c];
        g[k] = v_splat(gradient_scales[c * row_count + k]);
    }
    issue_prefetches(step->queue);
    int64_t offset = 0;
    do {
        const vec x = v_load(input + offset);
        vec delta = is_replacing ? v_zero() : v_load(input_delta + offset);
        FW_UNROLL
        for (int k = 0; k < row_count; k++) {
            vec w = v_load(rows[k] + offset);
            FW_IN_REGISTER(w);
            delta = v_fma(g[k], w, delta);
            if (writes_outputs) v_store(rows[k] + offset, v_fma(g[k], x, w));
        }
        v_store(input_delta + offset, delta);
        offset += LANES;
    } while (offset < width);
}

FW_INLINE void update_strips(const logistic_step *step, const step_block *block,
                             const int output_count, const int has_targets,
                             const float *gradient_scales, const int delta_mode) {
    const int64_t width = step->width;
    const int64_t delta_offset = step->delta_offset;
    int64_t offset = 0;
    for (; offset + UPDATE_STRIP_VECTORS * LANES <= width; offset += UPDATE_STRIP_VECTORS * LANES) {
        issue_prefetches(step->queue);
        update_strip(block, output_count, has_targets, gradient_scales, offset, delta_offset,
                     UPDATE_STRIP_VECTORS, delta_mode);
    }
    if (offset < width)
        update_strip(block, output_count, has_targets, gradient_scales, offset, delta_offset, 1,
                     delta_mode);
}

FW_INLINE void update_block(const logistic_step *step, const step_block *block,
                            const int output_count, const int has_targets,
                            const float *gradient_scales) {
    if (step->is_inference) {
        for (int c = 0; c < block->input_count; c++)
            update_single_input(step, block, c, output_count, has_targets, gradient_scales, 0);
    } else if (block->input_count == 1 || block->has_repeated_output) {
        for (int c = 0; c < block->input_count; c++)
            update_single_input(step, block, c, output_count, has_targets, gradient_scales, 1);
    } else if (step->delta_mode == ADD_TO_INPUT) {
        update_strips(step, block, output_count, has_targets, gradient_scales, ADD_TO_INPUT);
    } else if (has_targets && step->delta_mode == REPLACE_INPUT) {
        update_strips(step, block, output_count, has_targets, gradient_scales, REPLACE_INPUT);
    } else {
        update_strips(step, block, output_count, has_targets, gradient_scales, ADD_TO_NEXT_ROW);
    }
}

/* Runs `statement` with the block's output_count as the constant N and has_targets as the constant
 * HAS_TARGETS, so that arrays of N vectors become registers. */
#define WITH_CONSTANT_SHAPE(block, statement)                                            \
    if ((block)->has_targets) {                                                          \
        enum { HAS_TARGETS = 1 };                                                        \
        WITH_CONSTANT_COUNT((block)->output_count, MAX_SHARED_OUTPUTS, statement)        \
    } else {                                                                             \
        enum { HAS_TARGETS = 0 };                                                        \
        WITH_CONSTANT_COUNT((block)->output_count, MAX_SHARED_OUTPUTS, statement)        \
    }

/* Applies the updates of all pending blocks. */
FW_NO_INLINE void apply_step(logistic_step *step) {
    compute_gradient_scales(step);
    const float *gradient_scales = step->logits;
    for (int i = 0; i < step->block_count && step->learning_rate != 0; i++) {
        const step_block *block = step->blocks + i;
        WITH_CONSTANT_SHAPE(block, update_block(step, block, N, HAS_TARGETS, gradient_scales))
        gradient_scales += block->input_count * (block->output_count + block->has_targets);
    }
    step->block_count = 0;
    step->logit_count = 0;
}

/* Returns the next block, for the caller to fill and pass to score_block. */
FW_INLINE step_block *append_block(logistic_step *step) {
    if (step->block_count == MAX_STEP_BLOCKS) apply_step(step);
    return step->blocks + step->block_count++;
}

/* Bit k of `labels` is set if outputs[k] is positive. Returns the block's logits. */
FW_NO_INLINE float *score_block(logistic_step *step, const step_block *block, uint32_t labels) {
    float *logits = step->logits + step->logit_count;
    WITH_CONSTANT_SHAPE(block, compute_block_logits(step, block, N, HAS_TARGETS, labels))
    return logits;
}
