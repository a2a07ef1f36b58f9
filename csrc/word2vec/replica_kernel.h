/* One rank's copy of a row, and its `base`, which is equal on all ranks. No row is padded. */

/* Writes delta = row - base. Returns whether any of it is nonzero. */
static int collect_delta(const float *row, const float *base, float *delta, int64_t size) {
    vec max_magnitude = v_zero();
    FOR_EACH_VECTOR(size, {
        const vec difference =
            v_sub(v_load_first(row + offset, lane_count), v_load_first(base + offset, lane_count));
        v_store_first(delta + offset, difference, lane_count);
        max_magnitude = v_max(max_magnitude, v_max(difference, v_sub(v_zero(), difference)));
    })
    return v_any_above(max_magnitude, v_zero());
}

/* Replaces the delta that was `sent` with the one `merged` from all ranks. Updates made since it
 * was sent stay in the row for the next exchange; without any, the row equals its base exactly. */
static void apply_delta(float *row, float *base, const float *merged, const float *sent,
                        int64_t size) {
    FOR_EACH_VECTOR(size, {
        const vec old_base = v_load_first(base + offset, lane_count);
        const vec new_base = v_add(old_base, v_load_first(merged + offset, lane_count));
        const vec delta = v_sub(v_load_first(row + offset, lane_count), old_base);
        const vec unsent = v_sub(delta, v_load_first(sent + offset, lane_count));
        v_store_first(base + offset, new_base, lane_count);
        v_store_first(row + offset, v_add(new_base, unsent), lane_count);
    })
}
