/* Sums of rows in registers. A strip is a range of columns that fits in them. */

/* 3 of AVX2's 16 registers remain for operands. */
#define STRIP_VECTORS 13

typedef struct {
    int64_t offset;
    int vector_count;    /* a constant after inlining */
    int last_lane_count; /* floats in the last vector */
} strip;

/* Runs the body for each strip `columns` of a row of `size` floats. */
#define FOR_EACH_STRIP_OF(size, max_vector_count, ...)                                      \
    for (int64_t offset = 0; offset < (size); offset += max_vector_count * LANES) {         \
        const int width = (int)FW_MIN((size) - offset, max_vector_count * LANES);           \
        WITH_CONSTANT_COUNT(VECTORS_FOR(width), max_vector_count, {                         \
            const strip columns = ((strip){offset, N, (width - 1) % LANES + 1});            \
            __VA_ARGS__;                                                                    \
        })                                                                                  \
    }
#define FOR_EACH_STRIP(size, ...) FOR_EACH_STRIP_OF(size, STRIP_VECTORS, __VA_ARGS__)

/* Runs the body for each vector j of a strip, which has `lane_count` floats. */
#define FOR_EACH_STRIP_VECTOR(columns, ...)                                                 \
    {                                                                                       \
        FW_UNROLL                                                                           \
        for (int j = 0; j < (columns).vector_count; j++) {                                  \
            const int is_last = j + 1 == (columns).vector_count;                            \
            const int lane_count = is_last ? (columns).last_lane_count : LANES;             \
            (void)lane_count;                                                               \
            __VA_ARGS__                                                                     \
        }                                                                                   \
    }

FW_INLINE float *get_strip(float *row, const strip columns) {
    row += columns.offset;
    FW_OPAQUE_POINTER(row);
    return row;
}

FW_INLINE void prefetch_strip(const float *row, const strip columns, const int is_read_only) {
    row += columns.offset;
    FOR_EACH_STRIP_VECTOR(columns, if (j * LANES % FW_LINE == 0) {
        if (is_read_only) fw_prefetch_read(row + j * LANES);
        else fw_prefetch(row + j * LANES);
    })
}

FW_INLINE void clear_strip(vec *sums, const strip columns) {
    FOR_EACH_STRIP_VECTOR(columns, sums[j] = v_zero();)
}

FW_INLINE void add_strip(vec *sums, float *row, const strip columns) {
    row = get_strip(row, columns);
    FOR_EACH_STRIP_VECTOR(columns,
                          sums[j] = v_add(sums[j], v_load_first(row + j * LANES, lane_count));)
}

FW_INLINE void subtract_strip(vec *sums, float *row, const strip columns) {
    row = get_strip(row, columns);
    FOR_EACH_STRIP_VECTOR(columns,
                          sums[j] = v_sub(sums[j], v_load_first(row + j * LANES, lane_count));)
}
