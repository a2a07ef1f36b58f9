/* fastText's character n-grams (Bojanowski et al. 2017). */
#ifndef FW_NGRAMS_H
#define FW_NGRAMS_H

#include "platform.h"

/* Returns the number of n-grams of `word`, which includes its brackets. Unless `buckets` is NULL,
 * writes each one's hash modulo bucket_count, ordered by start and then by length. */
int64_t fw_hash_ngrams(const uint8_t *word, int64_t byte_count, int32_t min_n, int32_t max_n,
                       uint64_t bucket_count, uint32_t *buckets);

/* sums[i] += the matrix rows rows[offsets[i]:offsets[i + 1]], skipping negative ones. The matrix
 * is (row_count, size) float32 at any alignment, as it is in a mapped fastText file. */
void fw_add_listed_rows(const uint8_t *matrix, int64_t size, const int64_t *offsets,
                        const int32_t *rows, int64_t sum_count, float *sums);

#endif
