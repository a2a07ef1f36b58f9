/* Rows that are distributed over the registers of a warp. A block is one warp.
 *
 * The host concatenates the sources and defines ROW_WIDTH, the number of float4 values in a row.
 */
typedef long long int64;
typedef unsigned long long uint64;

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int PART_COUNT = (ROW_WIDTH + WARP_SIZE - 1) / WARP_SIZE;

/* Lane i holds the float4 values i, i + WARP_SIZE, and so on. Those past ROW_WIDTH are constant. */
struct Row {
    float4 parts[PART_COUNT];
};

/* Longer rows do not fit in registers, and unrolling them would only slow the compiler. */
#if ROW_WIDTH <= 256
#define FOR_EACH_PART _Pragma("unroll") for (int part = 0; part < PART_COUNT; part++)
#else
#define FOR_EACH_PART _Pragma("unroll 1") for (int part = 0; part < PART_COUNT; part++)
#endif
#define FOR_EACH_COLUMN \
    FOR_EACH_PART if (const int column = get_lane() + WARP_SIZE * part; column < ROW_WIDTH)
#define DEVICE __device__ __forceinline__

DEVICE int get_lane() { return threadIdx.x; }

/* Every lane returns the same bits. */
DEVICE float sum_over_warp(float value) {
#pragma unroll
    for (int bit = WARP_SIZE / 2; bit > 0; bit /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, bit);
    return value;
}

DEVICE Row fill_row(float value) {
    Row row;
    FOR_EACH_PART row.parts[part] = make_float4(value, value, value, value);
    return row;
}

/* For memory that only this warp uses. */
DEVICE Row load_private_row(const float4 *source) {
    Row row = fill_row(0);
    FOR_EACH_COLUMN row.parts[part] = source[column];
    return row;
}

DEVICE void store_private_row(float4 *destination, const Row &row) {
    FOR_EACH_COLUMN destination[column] = row.parts[part];
}

/* L1 is not coherent between multiprocessors, so loads of the weights bypass it. */
DEVICE Row load_row(const float4 *source, float padding = 0) {
    Row row = fill_row(padding);
    FOR_EACH_COLUMN row.parts[part] = __ldcg(source + column);
    return row;
}

/* destination += scale * delta, atomically for each float. */
DEVICE void add_to_row(float4 *destination, float scale, const Row &delta) {
    FOR_EACH_COLUMN {
        const float4 x = delta.parts[part];
        const float4 scaled = make_float4(scale * x.x, scale * x.y, scale * x.z, scale * x.w);
#if __CUDA_ARCH__ >= 900
        atomicAdd(destination + column, scaled);
#else
        atomicAdd(&destination[column].x, scaled.x);
        atomicAdd(&destination[column].y, scaled.y);
        atomicAdd(&destination[column].z, scaled.z);
        atomicAdd(&destination[column].w, scaled.w);
#endif
    }
}

/* y += scale * x */
DEVICE void add_scaled(Row &y, float scale, const Row &x) {
    FOR_EACH_PART {
        y.parts[part].x += scale * x.parts[part].x;
        y.parts[part].y += scale * x.parts[part].y;
        y.parts[part].z += scale * x.parts[part].z;
        y.parts[part].w += scale * x.parts[part].w;
    }
}

/* Returns this lane's terms of the dot product. */
DEVICE float compute_partial_dot(const Row &a, const Row &b) {
    float sum = 0;
    FOR_EACH_PART {
        sum += a.parts[part].x * b.parts[part].x;
        sum += a.parts[part].y * b.parts[part].y;
        sum += a.parts[part].z * b.parts[part].z;
        sum += a.parts[part].w * b.parts[part].w;
    }
    return sum;
}
