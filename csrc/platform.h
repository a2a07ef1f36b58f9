/* Compiler-specific definitions for gcc, clang and MSVC. */
#ifndef FW_PLATFORM_H
#define FW_PLATFORM_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || defined(_M_X64)
#define FW_X86 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define FW_ARM 1
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fastw2v requires a little-endian processor"
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define FW_INLINE static __forceinline
#define FW_NO_INLINE static __declspec(noinline)
#define FW_UNROLL
#define FW_VECTORIZE
#ifdef FW_X86
#define fw_prefetch(address) _m_prefetchw(address)
#define fw_prefetch_read(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define fw_prefetch(address) __prefetch(address)
#define fw_prefetch_read(address) __prefetch(address)
#endif
FW_INLINE int fw_lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return (int)index;
}
#else
#define FW_INLINE static inline __attribute__((always_inline))
#define FW_NO_INLINE static __attribute__((noinline))
#ifdef __clang__
#define FW_UNROLL _Pragma("unroll")
#define FW_VECTORIZE
#else
#define FW_UNROLL _Pragma("GCC unroll 16")
/* gcc unrolls a short loop completely before it tries to vectorize it. */
#define FW_VECTORIZE _Pragma("GCC unroll 1")
#endif
/* Without the volatile statement, gcc deletes each call of a function that only prefetches. */
#define FW_PREFETCH(address, is_write)         \
    do {                                       \
        __builtin_prefetch(address, is_write); \
        __asm__ volatile("");                  \
    } while (0)
#define fw_prefetch(address) FW_PREFETCH(address, 1)
#define fw_prefetch_read(address) FW_PREFETCH(address, 0)
#define fw_lowest_bit(bits) __builtin_ctzll(bits)
#endif

/* Stops gcc from loading a vector again for each use, which makes loads the bottleneck. */
#if defined(FW_X86) && defined(__GNUC__) && !defined(__clang__)
#define FW_IN_REGISTER(vector) __asm__("" : "+v"(vector))
/* Stops gcc from keeping each constant offset from the pointer in a register of its own. */
#define FW_OPAQUE_POINTER(pointer) __asm__("" : "+r"(pointer))
#else
#define FW_IN_REGISTER(vector) (void)(vector)
#define FW_OPAQUE_POINTER(pointer) (void)(pointer)
#endif

#define FW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Floats in a cache line. Output rows are aligned and zero-padded to whole lines. */
#define FW_LINE 16
#define FW_LINE_BYTES 64

FW_INLINE uint64_t fw_load64(const void *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

#endif
