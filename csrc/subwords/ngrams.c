#include "subwords/ngrams.h"

#define FNV_OFFSET_BASIS 2166136261u
#define FNV_PRIME 16777619u
/* Rows between a prefetch and its use. */
#define ROW_LOOKAHEAD 3
/* Rows whose pages are prefetched together, so that their TLB misses overlap. */
#define PAGE_BATCH_ROWS 32

FW_INLINE int is_continuation_byte(uint8_t byte) { return (byte & 0xC0) == 0x80; }

int64_t fw_hash_ngrams(const uint8_t *word, int64_t byte_count, int32_t min_n, int32_t max_n,
                       uint64_t bucket_count, uint32_t *buckets) {
    int64_t count = 0;
    for (int64_t start = 0; start < byte_count; start++) {
        if (is_continuation_byte(word[start])) continue;
        uint32_t hash = FNV_OFFSET_BASIS;
        int64_t stop = start;
        for (int32_t length = 1; length <= max_n && stop < byte_count; length++) {
            do { /* FNV-1a, except that fastText sign-extends each byte. */
                hash = (hash ^ (uint32_t)(int8_t)word[stop++]) * FNV_PRIME;
            } while (stop < byte_count && is_continuation_byte(word[stop]));
            const int is_bracket = length == 1 && (start == 0 || stop == byte_count);
            if (length < min_n || is_bracket) continue;
            if (buckets) buckets[count] = (uint32_t)(hash % bucket_count);
            count++;
        }
    }
    return count;
}

FW_INLINE void prefetch_pages(const uint8_t *matrix, int64_t row_bytes, const int32_t *rows,
                              int64_t row_count) {
    for (int64_t j = 0; j < FW_MIN(row_count, PAGE_BATCH_ROWS); j++) {
        if (rows[j] < 0) continue;
        fw_prefetch_read(matrix + rows[j] * row_bytes);
        fw_prefetch_read(matrix + rows[j] * row_bytes + row_bytes - 1);
    }
}

void fw_add_listed_rows(const uint8_t *matrix, int64_t size, const int64_t *offsets,
                        const int32_t *rows, int64_t sum_count, float *restrict sums) {
    const int64_t row_bytes = size * (int64_t)sizeof(float);
    const int64_t stop = offsets[sum_count];
    for (int64_t i = 0; i < sum_count; i++, sums += size) {
        for (int64_t j = offsets[i]; j < offsets[i + 1]; j++) {
            const int64_t next = FW_MIN(j + ROW_LOOKAHEAD, stop - 1);
            if ((j - offsets[0]) % PAGE_BATCH_ROWS == 0)
                prefetch_pages(matrix, row_bytes, rows + next, stop - next);
            const int32_t upcoming = rows[next];
            for (int64_t byte = 0; upcoming >= 0 && byte < row_bytes; byte += FW_LINE_BYTES)
                fw_prefetch_read(matrix + upcoming * row_bytes + byte);
            if (rows[j] < 0) continue;
            const uint8_t *row = matrix + rows[j] * row_bytes;
            for (int64_t column = 0; column < size; column++) {
                float value;
                memcpy(&value, row + column * (int64_t)sizeof value, sizeof value);
                sums[column] += value;
            }
        }
    }
}
