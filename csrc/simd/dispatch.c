#include "simd/kernels.h"

extern const fw_kernels fw_kernels_avx512, fw_kernels_avx2, fw_kernels_neon, fw_kernels_baseline;

#if defined(FW_X86) && defined(_MSC_VER)
#include <windows.h>
static int supports_avx512(void) {
    return IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE);
}
static int supports_avx2(void) {
    return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE);
}
#elif defined(FW_X86)
static int supports_avx512(void) { return __builtin_cpu_supports("avx512f"); }
static int supports_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

const fw_kernels *fw_find_kernels(const char *name) {
#if defined(FW_X86)
    if (!strcmp(name, "avx512") && supports_avx512()) return &fw_kernels_avx512;
    if (!strcmp(name, "avx2") && supports_avx2()) return &fw_kernels_avx2;
#elif defined(FW_ARM)
    if (!strcmp(name, "neon")) return &fw_kernels_neon;
#endif
    return strcmp(name, "baseline") ? NULL : &fw_kernels_baseline;
}
