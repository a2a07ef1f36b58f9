/* Walker's alias method: a draw from any discrete distribution costs one table lookup. */
#ifndef FW_SAMPLER_H
#define FW_SAMPLER_H

#include "random.h"

/* Slot i yields i if 32 random bits are below `threshold`, and `alias` otherwise. */
typedef struct {
    uint32_t threshold;
    uint32_t alias;
} fw_alias;

/* `weights` (size) has mean 1 and is overwritten. */
void fw_build_alias_table(double *weights, int32_t size, fw_alias *table);

FW_INLINE uint32_t fw_get_alias_slot(uint64_t random_bits, int32_t size) {
    return fw_below((uint32_t)(random_bits >> 32), (uint32_t)size);
}

FW_INLINE int32_t fw_draw_alias(const fw_alias *table, int32_t size, uint64_t random_bits) {
    const uint32_t slot = fw_get_alias_slot(random_bits, size);
    /* Branchless: the comparison is unpredictable. */
    const uint32_t slot_mask = 0u - ((uint32_t)random_bits < table[slot].threshold);
    return (int32_t)((slot & slot_mask) | (table[slot].alias & ~slot_mask));
}

#endif
