/* Sums one row of a sparse matrix at a time in a dense array of doubles (Gustavson 1978), so
 * nothing is hashed or sorted and frequent pairs lose no precision. */
#ifndef FW_ROW_BUILDER_H
#define FW_ROW_BUILDER_H

#include "counts/record.h"

typedef struct {
    int32_t column_count;
    int band_bits;
    /* Follows each record by its float32 rounding residual, for sums that will be merged. */
    int keeps_residuals;

    double *sums;           /* column_count, zero between rows */
    uint64_t *marks;        /* a bit for each column in use */
    uint64_t *mark_summary; /* a bit for each word of `marks` in use */
    int32_t *touched;       /* column_count + 1 */

    fw_record *records; /* the finished rows */
    uint16_t *bands;    /* each record's column band */
    int64_t record_count;
} fw_row_builder;

FW_INLINE void fw_mark_column(fw_row_builder *builder, uint32_t column) {
    builder->marks[column / 64] |= (uint64_t)1 << column % 64;
    builder->mark_summary[column / 4096] |= (uint64_t)1 << column / 64 % 64;
}

/* Appends the marked sums as records, at most 2 * column_count, and clears them. */
void fw_finish_row(fw_row_builder *builder, uint16_t row);

/* Moves the records into `tiles`, grouped by column band, and writes the groups' offsets. */
void fw_move_to_tiles(fw_row_builder *builder, fw_record *tiles, int64_t *offsets);

/* Adds entries to the current row. Returns 0, or 1 for a column out of range. */
int fw_add_entries(fw_row_builder *builder, const int32_t *columns, const double *values,
                   int64_t count);

/* Sums tiles of the same bands. Tile k is records[starts[k]..ends[k] - 1]; modifies `starts`.
 * Appends no more records than it reads, and returns as fw_add_entries. */
int fw_sum_tiles(fw_row_builder *builder, const fw_record *records, int64_t *starts,
                 const int64_t *ends, int tile_count);

#endif
