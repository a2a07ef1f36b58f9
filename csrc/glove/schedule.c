#define _POSIX_C_SOURCE 200809L
#include "glove/schedule.h"

#include <stdlib.h>

#include "random.h"

#ifdef _WIN32
#include <windows.h>
#define fetch_add(counter, amount) InterlockedExchangeAdd64(counter, amount)
#define load_acquire(counter) InterlockedOr64(counter, 0)
#define yield_thread() SwitchToThread()
#define sleep_briefly() Sleep(0)
#else
#include <sched.h>
#include <time.h>
#define fetch_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_ACQ_REL)
#define load_acquire(counter) __atomic_load_n(counter, __ATOMIC_ACQUIRE)
#define yield_thread() sched_yield()
#define sleep_briefly() nanosleep(&(struct timespec){0, 50000}, NULL)
#endif

#define MAX_YIELDS 200
/* A pass takes records in runs of one cache line. */
#define PASS_RUN_LENGTH 8

typedef struct {
    const fw_visit *visit;
    int64_t sub_round;
    int64_t sub_bands[2]; /* of the row band, of the column band */
} block;

typedef struct {
    fw_record *records;
    int64_t length, capacity;
} record_buffer;

static int64_t count_blocks_per_claim(const fw_schedule *schedule) {
    return schedule->interleaved_visits ? 1 : schedule->split_count * schedule->split_count;
}

static int64_t count_blocks(const fw_schedule *schedule) {
    return schedule->visit_count * schedule->split_count * schedule->split_count;
}

/* Decodes `index` as (group of visits, sub-round, visit in the group, row sub-band). */
static block get_block(const fw_schedule *schedule, int64_t index) {
    const int64_t split_count = schedule->split_count;
    const int64_t group_size = FW_MAX(1, schedule->interleaved_visits);
    const int64_t row_sub_band = index % split_count;
    const int64_t member = index / split_count % group_size;
    const int64_t sub_round = index / split_count / group_size % split_count;
    const int64_t group = index / split_count / group_size / split_count;
    return (block){schedule->visits + group * group_size + member,
                   sub_round,
                   {row_sub_band, (row_sub_band + sub_round) % split_count}};
}

static int64_t *get_progress(const fw_schedule *schedule, block current, int axis) {
    const int64_t index =
        current.visit->bands[axis] * schedule->split_count + current.sub_bands[axis];
    return schedule->axes[axis].progress + index * FW_COUNTER_STRIDE;
}

static fw_band get_band(const fw_schedule *schedule, block current, int axis) {
    fw_band band = schedule->axes[axis].first_band;
    const int64_t first_row = current.visit->bands[axis] * band.row_count;
    band.rows += first_row * 2 * schedule->model.stride;
    band.biases += first_row * 2;
    if (band.locks) band.locks += first_row;
    return band;
}

static void wait_for_count(int64_t *counter, int64_t expected) {
    for (int64_t attempt = 0; load_acquire(counter) < expected; attempt++) {
        if (attempt < MAX_YIELDS) yield_thread();
        else sleep_briefly();
    }
}

/* Returns the index of the first of records[start..end-1] whose row is at least `row`. */
static int64_t find_row(const fw_record *records, int64_t start, int64_t end, int64_t row) {
    while (start < end) {
        const int64_t middle = start + (end - start) / 2;
        if (records[middle].row < row) start = middle + 1;
        else end = middle;
    }
    return start;
}

/* Appends the records whose columns are in [edges[0], edges[1]). Branchless. */
static void append_columns(record_buffer *buffer, const fw_record *records, int64_t count,
                           const int64_t *edges) {
    const uint32_t first_column = (uint32_t)edges[0];
    const uint32_t column_count = (uint32_t)(edges[1] - edges[0]);
    fw_record *output = buffer->records + buffer->length;
    int64_t length = 0;
    FW_UNROLL
    for (int64_t i = 0; i < count; i++) {
        const uint64_t record = fw_load64(records + i); /* The column is the lowest 16 bits. */
        memcpy(output + length, &record, sizeof record);
        length += (uint16_t)record - first_column < column_count;
    }
    buffer->length += length;
}

/* Copies the block's records into `buffer`. The result does not depend on the pieces' boundaries.
 * Of each pass_count consecutive runs of the row sub-band, each pass takes another one. */
static int gather_block(const fw_schedule *schedule, block current, uint64_t tile_seed,
                        record_buffer *buffer) {
    const fw_visit *visit = current.visit;
    const int64_t *row_edges = schedule->axes[0].split_edges + current.sub_bands[0];
    const int64_t *column_edges = schedule->axes[1].split_edges + current.sub_bands[1];
    const int64_t *pieces = schedule->first_pieces + visit->bands[0];
    const int64_t run_length = schedule->pass_count > 1 ? PASS_RUN_LENGTH : INT32_MAX;
    const int64_t period = run_length * schedule->pass_count;
    int64_t position = 0; /* among the sub-band's records in this tile */
    buffer->length = 0;
    for (int64_t piece = pieces[0]; piece < pieces[1]; piece++) {
        const int64_t *offsets =
            schedule->piece_offsets + piece * (schedule->band_count + 1) + visit->bands[1];
        const int64_t start = find_row(schedule->records, offsets[0], offsets[1], row_edges[0]);
        const int64_t count = find_row(schedule->records, start, offsets[1], row_edges[1]) - start;
        if (buffer->length + count > buffer->capacity) {
            const int64_t capacity = 2 * (buffer->length + count);
            fw_record *records = realloc(buffer->records, (size_t)capacity * sizeof *records);
            if (!records) return FW_GLOVE_NO_MEMORY;
            buffer->records = records;
            buffer->capacity = capacity;
        }
        for (int64_t group = position / period; group * period < position + count; group++) {
            const uint32_t bits = (uint32_t)fw_random(tile_seed, (uint64_t)group);
            int64_t run = fw_below(bits, (uint32_t)schedule->pass_count) + visit->pass;
            run -= run >= schedule->pass_count ? schedule->pass_count : 0;
            const int64_t run_start = group * period + run * run_length - position;
            const int64_t first = FW_MAX(0, run_start);
            const int64_t end = FW_MIN(count, run_start + run_length);
            if (first >= end) continue;
            append_columns(buffer, schedule->records + start + first, end - first, column_edges);
        }
        position += count;
    }
    return FW_GLOVE_OK;
}

/* Returns whether a vector or a bias of the block's sub-band is NaN or reaches max_weight. */
static int has_invalid_weight(const fw_schedule *schedule, block current, int axis) {
    const fw_band band = get_band(schedule, current, axis);
    const int64_t *edges = schedule->axes[axis].split_edges + current.sub_bands[axis];
    const int64_t stride = schedule->model.stride;
    const float limit = schedule->max_weight;
    int is_invalid = 0;
    for (int64_t row = edges[0]; row < FW_MIN(edges[1], band.row_count); row++) {
        const float *vector = band.rows + 2 * stride * row;
        for (int64_t i = 0; i < stride; i++) is_invalid |= !(fabsf(vector[i]) < limit);
        is_invalid |= !(fabsf(band.biases[2 * row]) < limit);
    }
    return is_invalid;
}

static void train_block(const fw_schedule *schedule, block current, record_buffer *buffer,
                        fw_schedule_result *result) {
    const fw_visit *visit = current.visit;
    const int64_t split_count = schedule->split_count;
    const int64_t tile = visit->bands[0] * schedule->band_count + visit->bands[1];
    const int64_t block_id =
        (visit->pass * split_count + current.sub_round) * split_count + current.sub_bands[0];
    const uint64_t tile_seed = fw_random(schedule->seed, (uint64_t)tile);
    int status = gather_block(schedule, current, tile_seed, buffer);

    int64_t earlier_blocks[2];
    for (int axis = 0; axis < 2; axis++) {
        earlier_blocks[axis] = visit->earlier_visits[axis] * split_count + current.sub_round;
        wait_for_count(get_progress(schedule, current, axis), earlier_blocks[axis]);
    }
    if (status == FW_GLOVE_OK) {
        const double cost = schedule->kernels->glove_train(
            &schedule->model, get_band(schedule, current, 0), get_band(schedule, current, 1),
            buffer->records, buffer->length, fw_random(~tile_seed, (uint64_t)block_id));
        if (cost == -1) status = FW_GLOVE_INVALID_RECORD;
        result->cost += rint(cost / schedule->cost_quantum) * schedule->cost_quantum;
        result->record_count += buffer->length;
    }
    if (status != FW_GLOVE_OK) result->status = status;
    /* A failed block also counts as done, or other threads would wait for it forever. */
    for (int axis = 0; axis < 2; axis++) {
        fetch_add(get_progress(schedule, current, axis), 1);
        const int64_t visit_count = schedule->axes[axis].visit_counts[visit->bands[axis]];
        const int is_last = earlier_blocks[axis] + 1 == visit_count * split_count;
        if (is_last && schedule->max_weight > 0 && has_invalid_weight(schedule, current, axis))
            fetch_add(schedule->invalid_range_count, 1);
    }
}

void fw_skip_claims(const fw_schedule *schedule, int64_t claim_count) {
    const int64_t end =
        FW_MIN(claim_count * count_blocks_per_claim(schedule), count_blocks(schedule));
    for (int64_t index = 0; index < end; index++)
        for (int axis = 0; axis < 2; axis++)
            ++*get_progress(schedule, get_block(schedule, index), axis);
    *schedule->next_claim = claim_count;
}

fw_schedule_result fw_train_claims(const fw_schedule *schedule, int64_t claim_count) {
    const int64_t blocks_per_claim = count_blocks_per_claim(schedule);
    fw_schedule_result result = {0, 0, FW_GLOVE_OK};
    record_buffer buffer = {NULL, 0, 0};
    for (; claim_count > 0; claim_count--) {
        const int64_t first = fetch_add(schedule->next_claim, 1) * blocks_per_claim;
        if (first >= count_blocks(schedule)) break;
        for (int64_t index = first; index < first + blocks_per_claim; index++)
            train_block(schedule, get_block(schedule, index), &buffer, &result);
    }
    free(buffer.records);
    return result;
}
