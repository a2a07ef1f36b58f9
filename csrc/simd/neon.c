/* The vector operations of baseline.c for 64-bit Arm. */
#include "platform.h"
#ifdef FW_ARM
#include <arm_neon.h>

#define LANES 4
#define REGISTERS 32
typedef float32x4_t vec;

FW_INLINE vec v_load(const float *source) { return vld1q_f32(source); }
FW_INLINE void v_store(float *destination, vec a) { vst1q_f32(destination, a); }
FW_INLINE vec v_load_partial(const float *source, int count) {
    vec a = vld1q_lane_f32(source, vdupq_n_f32(0.0f), 0);
    if (count > 1) a = vld1q_lane_f32(source + 1, a, 1);
    if (count > 2) a = vld1q_lane_f32(source + 2, a, 2);
    return a;
}
FW_INLINE void v_store_partial(float *destination, vec a, int count) {
    vst1q_lane_f32(destination, a, 0);
    if (count > 1) vst1q_lane_f32(destination + 1, a, 1);
    if (count > 2) vst1q_lane_f32(destination + 2, a, 2);
}
FW_INLINE vec v_splat(float value) { return vdupq_n_f32(value); }
FW_INLINE vec v_add(vec a, vec b) { return vaddq_f32(a, b); }
FW_INLINE vec v_sub(vec a, vec b) { return vsubq_f32(a, b); }
FW_INLINE vec v_mul(vec a, vec b) { return vmulq_f32(a, b); }
FW_INLINE vec v_div(vec a, vec b) { return vdivq_f32(a, b); }
FW_INLINE vec v_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
FW_INLINE vec v_sqrt(vec a) { return vsqrtq_f32(a); }
FW_INLINE vec v_rsqrt(vec a) {
    vec estimate = vrsqrteq_f32(a);
    return v_mul(estimate, vrsqrtsq_f32(v_mul(a, estimate), estimate));
}
FW_INLINE vec v_min(vec a, vec b) { return vminq_f32(a, b); }
FW_INLINE vec v_max(vec a, vec b) { return vmaxq_f32(a, b); }
FW_INLINE int v_any_above(vec a, vec b) { return vmaxvq_u32(vcgtq_f32(a, b)) != 0; }
FW_INLINE vec v_keep(uint32_t bits, vec a) {
    static const uint32_t lane_bits[LANES] = {1, 2, 4, 8};
    uint32x4_t mask = vtstq_u32(vdupq_n_u32(bits), vld1q_u32(lane_bits));
    return vreinterpretq_f32_u32(vandq_u32(mask, vreinterpretq_u32_f32(a)));
}
FW_INLINE vec v_to_exponent(vec a) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}
FW_INLINE vec v_bits_as_number(vec a) { return vcvtq_f32_s32(vreinterpretq_s32_f32(a)); }
FW_INLINE vec v_add_pairs(vec a, vec b, int group_size) { return vpaddq_f32(a, b); }

#define KERNELS fw_kernels_neon
#include "simd/instantiate.h"
#endif
