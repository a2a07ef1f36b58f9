#include "word2vec/sampler.h"

/* Returns the first index from `start` whose weight is at least 1 (is_large) or below 1. */
static int32_t find_next_slot(const double *weights, int32_t size, int32_t start, int is_large) {
    while (start < size && (weights[start] >= 1.0) != is_large) start++;
    return start;
}

/* Each small slot is filled from a large one. A large slot that becomes small is filled next if
 * the scan has passed it, and otherwise when the scan reaches it. */
void fw_build_alias_table(double *weights, int32_t size, fw_alias *table) {
    for (int32_t i = 0; i < size; i++) table[i] = (fw_alias){UINT32_MAX, (uint32_t)i};
    int32_t scan = find_next_slot(weights, size, 0, 0);
    int32_t large = find_next_slot(weights, size, 0, 1);
    for (int32_t small = scan; small < size && large < size;) {
        table[small] = (fw_alias){(uint32_t)(weights[small] * 4294967296.0), (uint32_t)large};
        weights[large] -= 1.0 - weights[small];
        small = size;
        if (weights[large] < 1.0) {
            small = large;
            large = find_next_slot(weights, size, large + 1, 1);
        }
        if (small >= scan) {
            scan = find_next_slot(weights, size, scan + 1, 0);
            small = scan;
        }
    }
}
