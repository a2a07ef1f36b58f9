/* Runs CUDA kernels of one warp per block on the CPU. The kernel's source follows this file.
 *
 * Each lane is a coroutine that runs until its next warp collective. The warps take turns, one
 * collective at a time, so their reads and writes of the weights interleave as on a GPU.
 */
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
/* Turns `extern __shared__ float4 shared_ring[]` into a pointer to the current warp's array. */
#define __shared__
#define shared_ring (*shared_memory)

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct Index { unsigned x; };

static Index threadIdx, blockIdx, gridDim;
float4 (*shared_memory)[];

using std::max;
using std::min;
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float a, float b) { return a / b; }
#define __expf expf
#define __logf logf
#define __popc __builtin_popcount
template <class T> T __ldcg(const T *source) { return *source; }

template <class T> T atomicAdd(T *destination, T value) {
    const T old = *destination;
    *destination += value;
    return old;
}

inline void atomicAdd(float4 *sum, float4 x) {
    *sum = {sum->x + x.x, sum->y + x.y, sum->z + x.z, sum->w + x.w};
}

namespace emulator {

constexpr int LANE_COUNT = 32;
constexpr int FINISHED = -1;
/* The kernel's rows are locals. Pages that stay untouched cost no memory. */
constexpr size_t STACK_BYTES = 256 * 1024;

struct Lane {
    void *continuation[5];
    int line = 0; /* of the collective at which the lane waits */
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
};

struct Warp {
    Lane lanes[LANE_COUNT];
    unsigned values[2][LANE_COUNT]; /* Lanes read one row while they write the other. */
    int parity = 0;
    std::vector<float4> shared;
};

static Warp *warp;
static void *scheduler[5];
static void (*run_kernel)();

/* Unlike swapcontext, these builtins make no system call. */
[[gnu::noipa]] static void jump(void **continuation) { __builtin_longjmp(continuation, 1); }

[[gnu::noipa]] static void switch_to(void **saved, void **continuation) {
    if (!__builtin_setjmp(saved)) jump(continuation);
}

static void wait_at(int line) {
    Lane &lane = warp->lanes[threadIdx.x];
    lane.line = line;
    switch_to(lane.continuation, scheduler);
}

static void run_lane() {
    wait_at(0);
    run_kernel();
    wait_at(FINISHED);
}

[[gnu::noipa]] static void start_lane(Lane &lane) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = lane.stack.get();
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, run_lane, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

/* Returns every lane's value. */
template <class T> const unsigned *exchange(T value, int line) {
    static_assert(sizeof value == sizeof(unsigned));
    unsigned *values = warp->values[warp->parity];
    memcpy(values + threadIdx.x, &value, sizeof value);
    wait_at(line);
    return values;
}

/* Returns false if the lanes of a warp reach different collectives, which CUDA leaves undefined. */
static bool run_grid(int warp_count, int shared_bytes) {
    std::vector<Warp> warps(warp_count);
    gridDim.x = warp_count;
    for (Warp &next : warps) {
        warp = &next;
        warp->shared.assign(shared_bytes / sizeof(float4), {NAN, NAN, NAN, NAN});
        for (threadIdx.x = 0; threadIdx.x < LANE_COUNT; threadIdx.x++)
            start_lane(warp->lanes[threadIdx.x]);
    }
    for (int running_count = warp_count; running_count;) {
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
            warp = &warps[blockIdx.x];
            if (warp->lanes[0].line == FINISHED) continue;
            shared_memory = reinterpret_cast<float4(*)[]>(warp->shared.data());
            for (threadIdx.x = 0; threadIdx.x < LANE_COUNT; threadIdx.x++) {
                switch_to(scheduler, warp->lanes[threadIdx.x].continuation);
                if (warp->lanes[threadIdx.x].line != warp->lanes[0].line) return false;
            }
            warp->parity ^= 1;
            running_count -= warp->lanes[0].line == FINISHED;
        }
    }
    return true;
}

}  // namespace emulator

template <class T> T __shfl_sync(unsigned, T value, int lane, int line = __builtin_LINE()) {
    memcpy(&value, emulator::exchange(value, line) + lane, sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int bit, int line = __builtin_LINE()) {
    return __shfl_sync(mask, value, threadIdx.x ^ bit, line);
}

inline unsigned __ballot_sync(unsigned, bool predicate, int line = __builtin_LINE()) {
    const unsigned *values = emulator::exchange<unsigned>(predicate, line);
    unsigned lanes = 0;
    for (int lane = 0; lane < emulator::LANE_COUNT; lane++) lanes |= values[lane] << lane;
    return lanes;
}

inline void __syncwarp(int line = __builtin_LINE()) { emulator::exchange(0, line); }

/* Follows the kernel's source. `launch` returns an error message, or null. */
#define DEFINE_LAUNCH                                                                            \
    extern "C" const char *launch(const void *data, int size, int warp_count, int shared_bytes) { \
        static Arguments arguments;                                                              \
        if (size != sizeof arguments) return "the arguments differ in size from the struct";     \
        memcpy(&arguments, data, size);                                                          \
        emulator::run_kernel = [] { train(arguments); };                                         \
        return emulator::run_grid(warp_count, shared_bytes) ? nullptr : "a warp diverged";       \
    }
