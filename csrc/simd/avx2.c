/* The vector operations of baseline.c for AVX2 with FMA. */
#include "platform.h"
#ifdef FW_X86
#include <immintrin.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,prfchw"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma,prfchw")
#endif

#define LANES 8
#define REGISTERS 16
typedef __m256 vec;

FW_INLINE vec v_load(const float *source) { return _mm256_loadu_ps(source); }
FW_INLINE void v_store(float *destination, vec a) { _mm256_storeu_ps(destination, a); }
FW_INLINE vec v_load_partial(const float *source, int count) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(source, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes));
}
/* A masked store takes about 40 micro-operations on AMD processors before Zen 4. */
FW_INLINE void v_store_partial(float *destination, vec a, int count) {
    __m128 remainder = _mm256_castps256_ps128(a);
    if (count & 4) {
        _mm_storeu_ps(destination, remainder);
        remainder = _mm256_extractf128_ps(a, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(destination + (count & 4), _mm_castps_si128(remainder));
        remainder = _mm_movehl_ps(remainder, remainder);
    }
    if (count & 1) _mm_store_ss(destination + (count & 6), remainder);
}
FW_INLINE vec v_splat(float value) { return _mm256_set1_ps(value); }
FW_INLINE vec v_add(vec a, vec b) { return _mm256_add_ps(a, b); }
FW_INLINE vec v_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
FW_INLINE vec v_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
FW_INLINE vec v_div(vec a, vec b) { return _mm256_div_ps(a, b); }
FW_INLINE vec v_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
FW_INLINE vec v_sqrt(vec a) { return _mm256_sqrt_ps(a); }
FW_INLINE vec v_rsqrt(vec a) { return _mm256_rsqrt_ps(a); }
FW_INLINE vec v_min(vec a, vec b) { return _mm256_min_ps(a, b); }
FW_INLINE vec v_max(vec a, vec b) { return _mm256_max_ps(a, b); }
FW_INLINE int v_any_above(vec a, vec b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ)) != 0;
}
FW_INLINE vec v_keep(uint32_t bits, vec a) {
    __m256i lane_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    __m256i mask = _mm256_and_si256(_mm256_set1_epi32((int)bits), lane_bits);
    return _mm256_and_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(mask, lane_bits)), a);
}
FW_INLINE vec v_to_exponent(vec a) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23));
}
FW_INLINE vec v_bits_as_number(vec a) { return _mm256_cvtepi32_ps(_mm256_castps_si256(a)); }
FW_INLINE vec v_add_pairs(vec a, vec b, int group_size) {
    if (group_size < 4) return v_add(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xDD));
    return v_add(_mm256_blend_ps(a, b, 0xF0), _mm256_permute2f128_ps(a, b, 0x21));
}

#define KERNELS fw_kernels_avx2
#include "simd/instantiate.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
