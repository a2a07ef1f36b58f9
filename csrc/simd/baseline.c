/* The vector operations in plain C, for any processor. This file also defines their meaning. */
#include "platform.h"

#define LANES 4
#define REGISTERS 16
#ifdef __GNUC__
typedef float vec __attribute__((vector_size(16)));
#define LANE(v, i) (v)[i]
#else
typedef struct { float lanes[LANES]; } vec;
#define LANE(v, i) (v).lanes[i]
#endif

#define LANEWISE(expression)                                  \
    vec result = {0};                                         \
    FW_UNROLL                                                 \
    for (int i = 0; i < LANES; i++) LANE(result, i) = (expression); \
    return result

#ifdef __GNUC__
#define ARITHMETIC(operator) return a operator b
#else
#define ARITHMETIC(operator) LANEWISE(LANE(a, i) operator LANE(b, i))
#endif

FW_INLINE float shift_into_exponent(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits <<= 23;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

FW_INLINE float convert_bits_to_float(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (float)bits;
}

FW_INLINE vec v_load(const float *source) { vec a; memcpy(&a, source, sizeof a); return a; }
FW_INLINE void v_store(float *destination, vec a) { memcpy(destination, &a, sizeof a); }
/* These two access only the first `count` floats, for 0 < count < LANES. Other lanes load as 0. */
FW_INLINE vec v_load_partial(const float *source, int count) {
    LANEWISE(i < count ? source[i] : 0.0f);
}
FW_INLINE void v_store_partial(float *destination, vec a, int count) {
    FW_UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < count) destination[i] = LANE(a, i);
}
FW_INLINE vec v_splat(float value) { LANEWISE(value); }
FW_INLINE vec v_add(vec a, vec b) { ARITHMETIC(+); }
FW_INLINE vec v_sub(vec a, vec b) { ARITHMETIC(-); }
FW_INLINE vec v_mul(vec a, vec b) { ARITHMETIC(*); }
FW_INLINE vec v_div(vec a, vec b) { ARITHMETIC(/); }
FW_INLINE vec v_fma(vec a, vec b, vec c) { return v_add(v_mul(a, b), c); }
FW_INLINE vec v_sqrt(vec a) { LANEWISE(sqrtf(LANE(a, i))); }
/* 1 / sqrt(a), to at least 11 bits. */
FW_INLINE vec v_rsqrt(vec a) { return v_div(v_splat(1.0f), v_sqrt(a)); }
/* Both of these propagate a NaN in `b`. */
FW_INLINE vec v_min(vec a, vec b) { LANEWISE(FW_MIN(LANE(a, i), LANE(b, i))); }
FW_INLINE vec v_max(vec a, vec b) { LANEWISE(FW_MAX(LANE(a, i), LANE(b, i))); }
FW_INLINE int v_any_above(vec a, vec b) {
    int any = 0;
    for (int i = 0; i < LANES; i++) any |= LANE(a, i) > LANE(b, i);
    return any;
}
/* Lane i where bit i is set, and zero elsewhere. */
FW_INLINE vec v_keep(uint32_t bits, vec a) { LANEWISE(bits >> i & 1 ? LANE(a, i) : 0.0f); }
/* Each lane's lowest bits, moved into the exponent field. */
FW_INLINE vec v_to_exponent(vec a) { LANEWISE(shift_into_exponent(LANE(a, i))); }
/* Each lane's bits, read as an integer. */
FW_INLINE vec v_bits_as_number(vec a) { LANEWISE(convert_bits_to_float(LANE(a, i))); }
/* a0+a1, a2+a3, ..., b0+b1, b2+b3, ... in v_sum_each's round for `group_size` = 1, 2, 4, ...
 * Cheaper pairings may be used, if the last round ends in the same order. */
FW_INLINE vec v_add_pairs(vec a, vec b, int group_size) {
    LANEWISE(i < 2 ? LANE(a, 2 * i % 4) + LANE(a, 2 * i % 4 + 1)
                   : LANE(b, 2 * i % 4) + LANE(b, 2 * i % 4 + 1));
}

#define KERNELS fw_kernels_baseline
#include "simd/instantiate.h"
