/* The vector operations of baseline.c for AVX-512. */
#include "platform.h"
#ifdef FW_X86
#include <immintrin.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,fma,prfchw"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,fma,prfchw")
#endif

#define LANES 16
#define REGISTERS 32
typedef __m512 vec;

FW_INLINE vec v_load(const float *source) { return _mm512_loadu_ps(source); }
FW_INLINE void v_store(float *destination, vec a) { _mm512_storeu_ps(destination, a); }
FW_INLINE vec v_load_partial(const float *source, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), source);
}
FW_INLINE void v_store_partial(float *destination, vec a, int count) {
    _mm512_mask_storeu_ps(destination, (__mmask16)((1u << count) - 1), a);
}
FW_INLINE vec v_splat(float value) { return _mm512_set1_ps(value); }
FW_INLINE vec v_add(vec a, vec b) { return _mm512_add_ps(a, b); }
FW_INLINE vec v_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
FW_INLINE vec v_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
FW_INLINE vec v_div(vec a, vec b) { return _mm512_div_ps(a, b); }
FW_INLINE vec v_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
FW_INLINE vec v_sqrt(vec a) { return _mm512_sqrt_ps(a); }
FW_INLINE vec v_rsqrt(vec a) { return _mm512_rsqrt14_ps(a); }
FW_INLINE vec v_min(vec a, vec b) { return _mm512_min_ps(a, b); }
FW_INLINE vec v_max(vec a, vec b) { return _mm512_max_ps(a, b); }
FW_INLINE int v_any_above(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ) != 0; }
FW_INLINE vec v_keep(uint32_t bits, vec a) { return _mm512_maskz_mov_ps((__mmask16)bits, a); }
FW_INLINE vec v_to_exponent(vec a) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}
FW_INLINE vec v_bits_as_number(vec a) { return _mm512_cvtepi32_ps(_mm512_castps_si512(a)); }
FW_INLINE vec v_add_pairs(vec a, vec b, int group_size) {
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    __m512i odd = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    return v_add(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
}

#define KERNELS fw_kernels_avx512
#include "simd/instantiate.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
