/* Counter-based random numbers: any thread can compute any draw, and there is no state. */
#ifndef FW_RANDOM_H
#define FW_RANDOM_H

#include "platform.h"

/* Output number `index` of SplitMix64 (Steele, Lea and Flood 2014). */
FW_INLINE uint64_t fw_random(uint64_t seed, uint64_t index) {
    uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return z ^ (z >> 31);
}

/* Maps 32 random bits to [0, limit). */
FW_INLINE uint32_t fw_below(uint32_t bits, uint32_t limit) {
    return (uint32_t)(((uint64_t)bits * limit) >> 32);
}

#endif
