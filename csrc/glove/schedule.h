/* Trains a list of tiles on any number of threads, with the result of training it in order.
 *
 * Each band is split into `split_count` sub-bands, so a tile is split_count^2 blocks. In sub-round
 * s of a tile, row sub-band j meets column sub-band (j + s) % split_count. Threads claim work in
 * order from one atomic counter, and a block starts once all earlier blocks of its two sub-bands
 * are done. Every block that a thread can wait for is already claimed, so there is no deadlock.
 */
#ifndef FW_GLOVE_SCHEDULE_H
#define FW_GLOVE_SCHEDULE_H

#include "simd/kernels.h"

/* Counters are this many int64 apart, so that each has its own cache line. */
#define FW_COUNTER_STRIDE 8

enum { FW_GLOVE_OK, FW_GLOVE_INVALID_RECORD, FW_GLOVE_NO_MEMORY };

/* All bands of the words or of the contexts. */
typedef struct {
    fw_band first_band;         /* The other bands follow it in each array. */
    const int64_t *split_edges; /* (split_count + 1,): the first row of each sub-band */
    int64_t *progress;          /* (band_count, split_count) counters of completed blocks */
    const int64_t *visit_counts; /* (band_count,): the number of visits that the band is in */
} fw_glove_axis;

/* One pass over one tile. */
typedef struct {
    int64_t bands[2];          /* row band, column band */
    int64_t pass;              /* in [0, pass_count) */
    int64_t earlier_visits[2]; /* of the row band, of the column band */
} fw_visit;

typedef struct {
    const fw_kernels *kernels;
    fw_glove model;
    fw_glove_axis axes[2]; /* words, contexts */

    const fw_record *records;
    const int64_t *piece_offsets; /* (piece_count, band_count + 1): each tile's first record */
    const int64_t *first_pieces;  /* (band_count + 1,): each row band's first piece */
    int64_t band_count;

    const fw_visit *visits;
    int64_t visit_count;
    int64_t split_count;
    int64_t pass_count; /* A visit trains this fraction of its tile. */
    /* If 0, a claim is a whole visit, which reuses its rows from the cache. Otherwise a claim is
     * one block, and each sub-round spans this many independent visits. */
    int64_t interleaved_visits;
    uint64_t seed;
    /* A block's cost is rounded to a multiple of this, so sums of costs are exact in any order. */
    double cost_quantum;
    float max_weight; /* If positive, each sub-band is checked against it after its last block. */

    int64_t *next_claim;          /* a counter */
    int64_t *invalid_range_count; /* a counter of finished sub-bands that exceed max_weight */
} fw_schedule;

typedef struct {
    int64_t record_count;
    double cost;
    int status;
} fw_schedule_result;

/* Marks the first `claim_count` claims as done, without training. No thread may be running. */
void fw_skip_claims(const fw_schedule *schedule, int64_t claim_count);

/* Trains up to `claim_count` claims. Any number of threads may call it concurrently. */
fw_schedule_result fw_train_claims(const fw_schedule *schedule, int64_t claim_count);

#endif
