/* Sums and elementary functions, built from the vector operations. */

#define VECTORS_FOR(floats) (((floats) + LANES - 1) / LANES)

FW_INLINE vec v_zero(void) { return v_splat(0.0f); }

FW_INLINE void v_add_to(float *destination, vec a) {
    v_store(destination, v_add(v_load(destination), a));
}

/* These two access only the first `count` floats, for 0 < count <= LANES. */
FW_INLINE vec v_load_first(const float *source, int count) {
    return count == LANES ? v_load(source) : v_load_partial(source, count);
}

FW_INLINE void v_store_first(float *destination, vec a, int count) {
    if (count == LANES) v_store(destination, a);
    else v_store_partial(destination, a, count);
}

/* Runs the body for each vector of an unpadded row of `size` floats. The vector starts at `offset`
 * and has `lane_count` floats, which is the constant LANES except in the remainder. */
#define FOR_EACH_VECTOR(size, ...)                              \
    {                                                           \
        int64_t offset = 0;                                     \
        for (; offset + LANES <= (size); offset += LANES) {     \
            const int lane_count = LANES;                       \
            __VA_ARGS__                                         \
        }                                                       \
        if (offset < (size)) {                                  \
            const int lane_count = (int)((size) & (LANES - 1)); \
            __VA_ARGS__                                         \
        }                                                       \
    }

/* Runs the body with `count` as the constant N, for 0 < count <= max_count <= 13. */
#define CONSTANT_CASE(value, max_count, ...)       \
    case value:                                    \
        if (value <= max_count) {                  \
            enum { N = FW_MIN(value, max_count) }; \
            __VA_ARGS__;                           \
        }                                          \
        break;
#define WITH_CONSTANT_COUNT(count, max_count, ...) \
    switch (count) {                               \
        CONSTANT_CASE(1, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(2, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(3, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(4, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(5, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(6, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(7, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(8, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(9, max_count, __VA_ARGS__)   \
        CONSTANT_CASE(10, max_count, __VA_ARGS__)  \
        CONSTANT_CASE(11, max_count, __VA_ARGS__)  \
        CONSTANT_CASE(12, max_count, __VA_ARGS__)  \
        CONSTANT_CASE(13, max_count, __VA_ARGS__)  \
    }

/* Reduces `count` vectors in place: the sum of vector i ends in lane i % LANES of vector
 * i / LANES. With shared shuffles, each sum costs three operations at any width. */
FW_INLINE void v_sum_each(vec *vectors, int count) {
    FW_UNROLL
    for (int group_size = 1; group_size < LANES; group_size *= 2) {
        const int vector_count = (count + group_size - 1) / group_size;
        FW_UNROLL
        for (int i = 0; i < vector_count; i += 2) {
            const vec next = i + 1 < vector_count ? vectors[i + 1] : v_zero();
            vectors[i / 2] = v_add_pairs(vectors[i], next, group_size);
        }
    }
}

FW_INLINE float v_sum(vec a) {
    float lanes[LANES];
    v_sum_each(&a, 1);
    v_store(lanes, a);
    return lanes[0];
}

/* e^x = 2^n * 2^f with integer n and |f| <= 1/2. Relative error under 4e-6, for |x| < 80. */
FW_INLINE vec v_exp(vec x) {
    /* Adding 1.5 * 2^23 rounds to an integer and leaves n + 127 in the lowest bits. */
    const vec rounding_bias = v_splat(12582912.0f + 127.0f);
    vec power = v_mul(x, v_splat(1.44269504f));
    vec rounded = v_add(power, rounding_bias);
    vec f = v_sub(power, v_sub(rounded, rounding_bias));
    vec high = v_fma(f, v_splat(0.0096004f), v_splat(0.05591689f));
    vec low = v_fma(f, v_splat(0.69312199f), v_splat(1.0f));
    vec square = v_mul(f, f);
    high = v_fma(f, high, v_splat(0.24023718f));
    return v_mul(v_fma(square, high, low), v_to_exponent(rounded));
}

/* A float's bits are nearly linear in its logarithm. That gives an estimate y within 0.03, and
 * log x = y + log(1 + r) with r = x / e^y - 1. Absolute error under 1e-5, for 1e-34 < x < 1e34. */
FW_INLINE vec v_log(vec x) {
    vec estimate = v_fma(v_bits_as_number(x), v_splat(8.2629583e-8f), v_splat(-88.0f));
    vec r = v_fma(x, v_exp(v_sub(v_zero(), estimate)), v_splat(-1.0f));
    vec series = v_fma(r, v_fma(r, v_splat(1.0f / 3), v_splat(-0.5f)), v_splat(1.0f));
    return v_fma(r, series, estimate);
}

/* -log(1 - q) for q in [0, 1/2], by least squares. Absolute error under 1e-4. */
FW_INLINE vec v_neg_log1m(vec q) {
    vec sum = v_fma(q, v_splat(0.86365808f), v_splat(0.00127814f));
    sum = v_fma(q, sum, v_splat(0.56281286f));
    return v_mul(q, v_fma(q, sum, v_splat(0.99646068f)));
}

FW_INLINE void prefetch_row(const float *row, int64_t stride) {
    for (int64_t offset = 0; offset < stride; offset += FW_LINE) fw_prefetch(row + offset);
}
