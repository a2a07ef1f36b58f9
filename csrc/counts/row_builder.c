#include "counts/row_builder.h"

void fw_finish_row(fw_row_builder *builder, uint16_t row) {
    const fw_row_builder local = *builder; /* A copy cannot alias the arrays. */
    const uint32_t band_mask = (1u << local.band_bits) - 1;
    int64_t count = local.record_count;
    for (uint32_t group = 0; group <= (uint32_t)local.column_count / 4096; group++) {
        for (uint64_t words = local.mark_summary[group]; words; words &= words - 1) {
            const uint32_t word = 64 * group + (uint32_t)fw_lowest_bit(words);
            for (uint64_t bits = local.marks[word]; bits; bits &= bits - 1) {
                const uint32_t column = 64 * word + (uint32_t)fw_lowest_bit(bits);
                const double sum = local.sums[column];
                fw_record record = {(uint16_t)(column >> local.band_bits), row, (float)sum};
                local.sums[column] = 0;
                local.records[count] = record;
                local.bands[count] = (uint16_t)(column & band_mask);
                count += record.value != 0;
                if (local.keeps_residuals) {
                    record.value = (float)(sum - record.value);
                    local.records[count] = record;
                    local.bands[count] = (uint16_t)(column & band_mask);
                    count += record.value != 0;
                }
            }
            local.marks[word] = 0;
        }
        local.mark_summary[group] = 0;
    }
    builder->record_count = count;
}

void fw_move_to_tiles(fw_row_builder *builder, fw_record *tiles, int64_t *offsets) {
    const fw_row_builder local = *builder;
    const int64_t band_count = (int64_t)1 << local.band_bits;
    memset(offsets, 0, (size_t)(band_count + 1) * sizeof *offsets);
    for (int64_t i = 0; i < local.record_count; i++) offsets[local.bands[i] + 1]++;
    /* offsets[band + 1] starts as the band's first offset, and ends as the next band's. */
    for (int64_t band = 0, first = 0; band < band_count; band++) {
        const int64_t count = offsets[band + 1];
        offsets[band + 1] = first;
        first += count;
    }
    for (int64_t i = 0; i < local.record_count; i++)
        tiles[offsets[local.bands[i] + 1]++] = local.records[i];
    builder->record_count = 0;
}

FW_INLINE int add_entry(fw_row_builder *builder, uint32_t column, double value) {
    if (column >= (uint32_t)builder->column_count) return 1;
    builder->sums[column] += value;
    fw_mark_column(builder, column);
    return 0;
}

int fw_add_entries(fw_row_builder *builder, const int32_t *columns, const double *values,
                   int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (add_entry(builder, (uint32_t)columns[i], values[i])) return 1;
    return 0;
}

int fw_sum_tiles(fw_row_builder *builder, const fw_record *records, int64_t *starts,
                 const int64_t *ends, int tile_count) {
    for (;;) {
        int32_t row = INT32_MAX;
        for (int tile = 0; tile < tile_count; tile++)
            if (starts[tile] < ends[tile]) row = FW_MIN(row, records[starts[tile]].row);
        if (row == INT32_MAX) return 0;
        for (int tile = 0; tile < tile_count; tile++) {
            int64_t index = starts[tile];
            for (; index < ends[tile] && records[index].row == row; index++)
                if (add_entry(builder, records[index].column, records[index].value)) return 1;
            starts[tile] = index;
        }
        fw_finish_row(builder, (uint16_t)row);
    }
}
