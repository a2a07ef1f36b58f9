#include "tables/segments.h"

#include <stdlib.h>

#define RUN_LENGTH 8

typedef struct {
    int64_t key;
    int32_t value;
} record;

/* Branchless: each record's rank is the number of records that precede it in the result. */
FW_INLINE void sort_run(const record *source, int count, record *output) {
    for (int i = 0; i < count; i++) {
        int rank = 0;
        for (int j = 0; j < count; j++)
            rank += (source[j].key < source[i].key) | ((source[j].key == source[i].key) & (j < i));
        output[rank] = source[i];
    }
}

FW_INLINE void merge_runs(const record *source, int64_t middle, int64_t count, record *output) {
    int64_t left = 0;
    int64_t right = middle;
    while (left < middle && right < count) {
        const int64_t is_right = source[right].key < source[left].key;
        *output++ = source[left + (-is_right & (right - left))];
        right += is_right;
        left += 1 - is_right;
    }
    while (left < middle) *output++ = source[left++];
    while (right < count) *output++ = source[right++];
}

/* Merge sort. Returns whichever of the two buffers holds the result. */
static const record *sort_records(record *output, record *source, int64_t count) {
    int64_t start = 0;
    for (; start + RUN_LENGTH <= count; start += RUN_LENGTH)
        sort_run(output + start, RUN_LENGTH, source + start);
    sort_run(output + start, (int)(count - start), source + start);
    for (int64_t width = RUN_LENGTH; width < count; width *= 2) {
        for (start = 0; start < count; start += 2 * width)
            merge_runs(source + start, FW_MIN(width, count - start),
                       FW_MIN(2 * width, count - start), output + start);
        record *merged = output;
        output = source;
        source = merged;
    }
    return source;
}

int fw_sort_segments(const int64_t *offsets, int64_t segment_count, void *keys, int key_bytes,
                     int32_t *values) {
    int64_t max_length = 1;
    for (int64_t i = 0; i < segment_count; i++)
        max_length = FW_MAX(max_length, offsets[i + 1] - offsets[i]);
    record *records = malloc(2 * (size_t)max_length * sizeof *records);
    if (!records) return -1;
    int32_t *narrow_keys = keys;
    int64_t *wide_keys = keys;
    for (int64_t segment = 0; segment < segment_count; segment++) {
        const int64_t start = offsets[segment];
        const int64_t count = offsets[segment + 1] - start;
        int is_sorted = 1;
        for (int64_t i = 0; i < count; i++) {
            records[i].key = key_bytes == 4 ? narrow_keys[start + i] : wide_keys[start + i];
            records[i].value = values ? values[start + i] : 0;
            is_sorted &= records[FW_MAX(i, 1) - 1].key <= records[i].key;
        }
        if (is_sorted) continue;
        const record *sorted = sort_records(records, records + max_length, count);
        for (int64_t i = 0; i < count; i++) {
            if (key_bytes == 4) narrow_keys[start + i] = (int32_t)sorted[i].key;
            else wide_keys[start + i] = sorted[i].key;
            if (values) values[start + i] = sorted[i].value;
        }
    }
    free(records);
    return 0;
}
