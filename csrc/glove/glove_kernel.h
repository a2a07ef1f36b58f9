/* GloVe (Pennington, Socher and Manning 2014) on one tile of counts x:
 *
 *     error = w.c + b_w + b_c - log x        f = min(1, (x / x_max)^exponent)
 *     cost  = f * error^2 / 2
 *
 * AdaGrad as in Stanford's program: with t = learning_rate * clip(f * error * c),
 * w -= t / sqrt(sum), then sum += t^2, and the same for c. A bias uses t = f * error.
 * Every record sees the updates of all earlier records: no gradient is stale. Unlike Stanford's
 * program, a vector step that would overshoot a large error is damped.
 */
#include "random.h"

/* Records whose dot products share one horizontal reduction. */
#define GLOVE_GROUP_SIZE 4
#define GLOVE_BATCH_SIZE 512
#define GLOVE_PREFETCH_DISTANCE 6
/* A tile is sorted by row, and is read through this many interleaved sequential cursors in place
 * of a shuffle. With 16 or fewer, analogy accuracy drops by about a point. */
#define GLOVE_MAX_CURSORS 256
/* Only steps for a larger |f * error| are checked for overshoot, which is rare on text. */
#define GLOVE_LARGE_ERROR 2.0f
/* Bounded, so that an excessive learning rate is still reported as divergence. */
#define GLOVE_MAX_DAMPING 4.0f

typedef struct {
    float *word[GLOVE_BATCH_SIZE + GLOVE_PREFETCH_DISTANCE];
    float *context[GLOVE_BATCH_SIZE + GLOVE_PREFETCH_DISTANCE];
    float *word_bias[GLOVE_BATCH_SIZE], *context_bias[GLOVE_BATCH_SIZE];
    float log_count[GLOVE_BATCH_SIZE], weight[GLOVE_BATCH_SIZE];
    float word_lock[GLOVE_BATCH_SIZE], context_lock[GLOVE_BATCH_SIZE];
} glove_batch;

/* `descent` is -learning_rate * gradient. */
FW_INLINE void apply_adagrad(float *row, int64_t stride, vec value, vec descent, vec limit) {
    const vec step = v_min(limit, v_max(v_sub(v_zero(), limit), descent));
    const vec sum = v_load(row + stride);
    v_store(row, v_fma(step, v_rsqrt(sum), value));
    v_store(row + stride, v_fma(step, step, sum));
}

FW_INLINE void apply_bias_adagrad(float *bias, float gradient) {
    bias[0] -= gradient / sqrtf(bias[1]);
    bias[1] += gradient * gradient;
}

/* Replaces the counts in `log_count` by their logarithms, and fills `weight`. */
FW_INLINE void compute_glove_weights(const fw_glove *model, glove_batch *batch, int count) {
    for (int i = count; i % LANES; i++) batch->log_count[i] = 1.0f;
    for (int i = 0; i < count; i += LANES) {
        const vec log_count = v_log(v_max(v_splat(1e-30f), v_load(batch->log_count + i)));
        vec power = v_mul(v_splat(model->exponent), v_sub(log_count, v_splat(model->log_x_max)));
        v_store(batch->log_count + i, log_count);
        v_store(batch->weight + i, v_exp(v_max(v_splat(-30.0f), v_min(v_zero(), power))));
    }
}

/* Writes the dot products of records first..first+count-1 to dots[0..count-1]. */
FW_INLINE void compute_glove_dots(const glove_batch *batch, int first, const int count,
                                  int64_t width, float dots[LANES]) {
    vec sums[GLOVE_GROUP_SIZE];
    FW_UNROLL
    for (int i = 0; i < count; i++) sums[i] = v_zero();
    for (int64_t offset = 0; offset < width; offset += LANES) {
        FW_UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = v_fma(v_load(batch->word[first + i] + offset),
                            v_load(batch->context[first + i] + offset), sums[i]);
    }
    v_sum_each(sums, count);
    v_store(dots, sums[0]);
}

/* Returns how many records from `first` on have no word and no context in common. */
FW_INLINE int count_independent_records(const glove_batch *batch, int first) {
    float *const *word = batch->word + first;
    float *const *context = batch->context + first;
    FW_UNROLL
    for (int i = 1; i < GLOVE_GROUP_SIZE; i++) {
        FW_UNROLL
        for (int j = 0; j < i; j++)
            if (word[i] == word[j] || context[i] == context[j]) return i;
    }
    return GLOVE_GROUP_SIZE;
}

/* To first order, a step multiplies the error by 1 - gain, where
 *
 *     gain = learning_rate * f * (c^2 / sqrt(sum_w) + w^2 / sqrt(sum_c)).
 *
 * Large counts need long vectors, for which the gain can pass 2 and the error grows. Whether it
 * recovers then depends on the order of the records. Returns the divisor that caps it at 1. */
static float compute_damping(const float *word, const float *context, int64_t stride,
                             float weighted_rate) {
    vec sum = v_zero();
    for (int64_t offset = 0; offset < stride; offset += LANES) {
        const vec w = v_load(word + offset);
        const vec c = v_load(context + offset);
        sum = v_fma(v_mul(c, c), v_rsqrt(v_load(word + stride + offset)), sum);
        sum = v_fma(v_mul(w, w), v_rsqrt(v_load(context + stride + offset)), sum);
    }
    const float gain = weighted_rate * v_sum(sum);
    return FW_MIN(GLOVE_MAX_DAMPING, FW_MAX(1.0f, gain));
}

FW_INLINE float train_glove_records(const fw_glove *model, glove_batch *batch, int count,
                                    const int has_locks) {
    const int64_t stride = model->stride;
    const int64_t width = VECTORS_FOR(model->size) * LANES;
    const float learning_rate = model->learning_rate;
    const vec limit = v_splat(model->clip * learning_rate);
    float cost = 0;
    compute_glove_weights(model, batch, count);
    for (int i = count; i < count + GLOVE_PREFETCH_DISTANCE; i++) {
        batch->word[i] = batch->word[0];
        batch->context[i] = batch->context[0];
    }
    for (int first = 0, end; first < count; first = end) {
        float dots[LANES];
        compute_glove_dots(batch, first, GLOVE_GROUP_SIZE, width, dots);
        end = first + count_independent_records(batch, first);
        end = FW_MIN(end, count);

        for (int i = first; i < end; i++) {
            float *word = batch->word[i];
            float *context = batch->context[i];
            const float error = dots[i - first] + *batch->word_bias[i] + *batch->context_bias[i] -
                                batch->log_count[i];
            const float weighted_error = batch->weight[i] * error;
            const float word_lock = has_locks ? batch->word_lock[i] : 1.0f;
            const float context_lock = has_locks ? batch->context_lock[i] : 1.0f;
            float scale = -learning_rate * weighted_error;
            if (fabsf(weighted_error) > GLOVE_LARGE_ERROR)
                scale /= compute_damping(word, context, stride, learning_rate * batch->weight[i]);
            const vec word_scale = v_splat(scale * word_lock);
            const vec context_scale = v_splat(scale * context_lock);
            const float *next_word = batch->word[i + GLOVE_PREFETCH_DISTANCE];
            const float *next_context = batch->context[i + GLOVE_PREFETCH_DISTANCE];
            for (int64_t line = 0; line < width; line += FW_LINE) {
                fw_prefetch(next_word + line);
                fw_prefetch(next_word + stride + line);
                fw_prefetch(next_context + line);
                fw_prefetch(next_context + stride + line);
                FW_UNROLL
                for (int lane = 0; lane < FW_LINE; lane += LANES) {
                    const int64_t offset = line + lane;
                    if (offset >= width) break;
                    const vec w = v_load(word + offset);
                    const vec c = v_load(context + offset);
                    if (word_lock != 0)
                        apply_adagrad(word + offset, stride, w, v_mul(word_scale, c), limit);
                    if (context_lock != 0)
                        apply_adagrad(context + offset, stride, c, v_mul(context_scale, w), limit);
                }
            }
            apply_bias_adagrad(batch->word_bias[i], weighted_error);
            apply_bias_adagrad(batch->context_bias[i], weighted_error);
            cost += weighted_error * error;
        }
    }
    return cost / 2;
}

/* Specializes the loop, so that a model without locks never tests them. */
static float train_glove_batch(const fw_glove *model, glove_batch *batch, int count,
                               int has_locks) {
    return has_locks ? train_glove_records(model, batch, count, 1)
                     : train_glove_records(model, batch, count, 0);
}

/* Trains each record once. Returns the summed cost, or -1 if a record lies outside the bands.
 *
 * Each cursor cycles through one segment of the tile. `seed` draws the order of the cursors and
 * the phase of each: cursors in a fixed order would stay on one long row, and cursors in phase
 * would stay on one column of a dense tile. */
static double glove_train(const fw_glove *model, fw_band words, fw_band contexts,
                          const fw_record *records, int64_t record_count, uint64_t seed) {
    const int64_t segment_length = (record_count + GLOVE_MAX_CURSORS - 1) / GLOVE_MAX_CURSORS;
    struct {
        int64_t start, phase;
    } cursors[GLOVE_MAX_CURSORS];
    int cursor_count = 0;
    for (int64_t start = 0; start < record_count; start += segment_length) {
        /* The inside-out Fisher-Yates shuffle. */
        const uint64_t bits = fw_random(seed, (uint64_t)cursor_count);
        const int slot = (int)fw_below((uint32_t)bits, (uint32_t)cursor_count + 1);
        cursors[cursor_count++] = cursors[slot];
        cursors[slot].start = start;
        cursors[slot].phase = fw_below((uint32_t)(bits >> 32), (uint32_t)segment_length);
    }

    const int has_locks = words.locks || contexts.locks;
    glove_batch batch;
    int count = 0;
    double cost = 0;
    for (int64_t step = 0; step < segment_length; step++) {
        for (int cursor = 0; cursor < cursor_count; cursor++) {
            const int64_t position = cursors[cursor].phase + step;
            const int64_t index = cursors[cursor].start + position -
                                  (position >= segment_length ? segment_length : 0);
            if (index >= record_count) continue;
            const fw_record record = records[index];
            if (record.row >= words.row_count || record.column >= contexts.row_count) return -1;
            batch.word[count] = words.rows + 2 * model->stride * record.row;
            batch.context[count] = contexts.rows + 2 * model->stride * record.column;
            batch.word_bias[count] = words.biases + 2 * record.row;
            batch.context_bias[count] = contexts.biases + 2 * record.column;
            batch.log_count[count] = record.value;
            if (count < GLOVE_PREFETCH_DISTANCE) { /* No earlier record prefetches these. */
                prefetch_row(batch.word[count], 2 * model->stride);
                prefetch_row(batch.context[count], 2 * model->stride);
            }
            if (has_locks) {
                batch.word_lock[count] = words.locks ? words.locks[record.row] : 1.0f;
                batch.context_lock[count] = contexts.locks ? contexts.locks[record.column] : 1.0f;
            }
            if (++count == GLOVE_BATCH_SIZE) {
                cost += train_glove_batch(model, &batch, count, has_locks);
                count = 0;
            }
        }
    }
    return count ? cost + train_glove_batch(model, &batch, count, has_locks) : cost;
}
