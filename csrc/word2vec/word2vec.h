/* The arguments of the word2vec kernel, and its scalar helpers.
 *
 * The units of work, from the largest:
 *
 *     chunk   the batches of one call
 *     round   the batches between two merges of the hot rows (hot_rows.h)
 *     batch   consecutive tokens, subsampled together and trained at one learning rate
 *     tile    consecutive centers whose input rows are read once and written once
 *     step    predictions whose logits are computed before any update (logistic_step.h)
 *     block   inputs that share output rows
 */
#ifndef FW_WORD2VEC_H
#define FW_WORD2VEC_H

#include "word2vec/sampler.h"

#define FW_MAX_BATCH_LENGTH 1024
/* Inputs that share a set of negatives in one block. */
#define FW_MAX_BLOCK_SIZE 16
/* Blocks cycle through this many sets of negatives, so consecutive uses of a set have different
 * inputs, and a new set is prefetched this many blocks before its first use. */
#define FW_NEGATIVE_SET_COUNT 13

typedef struct {
    float *rows;           /* (row_count, stride), or NULL if this loss is disabled */
    int64_t stride;
    int32_t hot_row_count; /* leading rows that each thread trains in a private copy */
} fw_matrix;

/* Maps a corpus id to `word`, which is kept with probability keep_threshold / 2^31. */
typedef struct {
    uint32_t word;
    uint32_t keep_threshold;
} fw_token_rule;

/* CSR: word or document i has rows[offsets[i]:offsets[i + 1]]. A word's are sorted. */
typedef struct {
    const int64_t *offsets; /* NULL for the identity map */
    const int32_t *rows;
} fw_input_map;

enum { FW_NO_DOCUMENTS, FW_DBOW, FW_DBOW_WITH_WORDS, FW_DM, FW_DM_CONCAT };

/* Doc2Vec's inputs. Each sentence is a document. The DBOW modes require `skip_gram`. */
typedef struct {
    int mode;
    float *tag_rows;           /* (tag_count, vector_size) */
    fw_input_map tag_map;      /* each document's tags */
    const float *lock_factors; /* (tag_count), or NULL */
    int32_t tag_count;
    int32_t max_tag_count;     /* in one document. With FW_DM_CONCAT, all have this many. */
    int32_t max_batch_tags;    /* tag occurrences in any FW_MAX_BATCH_LENGTH documents */
    int32_t null_word;         /* FW_DM_CONCAT: pads a window at the ends of a document */
} fw_documents;

/* Bounds on the staleness of gradients. See backends/cpu/plan.py. */
typedef struct {
    int32_t tile_length;              /* centers in a tile */
    int32_t max_block_size;           /* predictions that share a set of negatives in one block */
    int32_t blocks_per_draw;          /* A set of negatives serves this many blocks, */
    int32_t min_predictions_per_draw; /* or this many predictions if that is more. */
    float max_logit_shift;            /* see estimate_logit_shift */
    float max_tree_logit_shift;
    float max_summed_rate;            /* see get_max_update_count */
    float converged_word_count;       /* see merge_hot_words */
} fw_minibatch;

typedef struct {
    const int32_t *ids;              /* (token_count) */
    const int64_t *sentence_offsets; /* (sentence_count + 1) */
    int64_t sentence_count;
    const fw_token_rule *rules;      /* (rule_count), indexed by corpus id */
    int32_t rule_count;

    int32_t word_count;
    int64_t vector_size;
    int64_t layer_size;        /* of an output row: vector_size, except with FW_DM_CONCAT */
    int64_t padded_size;       /* layer_size rounded up to whole cache lines */
    fw_matrix inputs;          /* stride = vector_size, any alignment */
    fw_matrix word_outputs;    /* stride = padded_size, zero padding */
    fw_matrix tree_outputs;    /* likewise */
    fw_input_map input_map;
    const float *lock_factors; /* scales the update of each input row; NULL means all 1 */
    fw_documents documents;

    const fw_alias *noise;       /* (word_count) */
    const int64_t *path_offsets; /* (word_count + 1), or NULL without hierarchical softmax */
    const uint32_t *paths;

    int32_t window;
    int32_t max_window_radius; /* min(window, longest sentence) */
    int32_t negative;
    int skip_gram;
    int cbow_mean;
    int shrink_windows;
    fw_minibatch minibatch;
} fw_word2vec;

typedef struct {
    const int64_t *batch_starts; /* (batch_count) */
    int64_t batch_count;
    int64_t batch_length;
    int64_t batches_per_round;
    uint64_t seed;
    double learning_rate;
    double learning_rate_slope; /* per token */
} fw_chunk;

/* Trains rows [first, stop) of `vectors` as those documents' tag rows, and no other weight. */
typedef struct {
    float *vectors; /* (sentence_count, vector_size) */
    int64_t first;
    int64_t stop;
    int64_t epochs;
    uint64_t seed;
    double learning_rate;
    double learning_rate_slope; /* per epoch */
} fw_inference;

typedef struct {
    double sum;
    int64_t term_count;
} fw_loss;

/* An inclusive range of indices. */
typedef struct {
    int32_t first;
    int32_t last;
} fw_span;

/* The distinct values of an array. */
typedef struct {
    int32_t count;
    int32_t *slots;             /* indexed like that array: an index into the next two arrays */
    int32_t *keys;              /* (count) */
    int32_t *occurrence_counts; /* (count) */
    int32_t *hash_table;
} fw_key_set;

/* The tokens that subsampling keeps, without those that have no input. Center i is words[i],
 * for 0 <= i < center_count, and windows[i] includes i. Where the batch cuts a sentence, `words`
 * extends past either end: it is valid over `extent`. */
typedef struct {
    int32_t *words;
    fw_span *windows;
    int32_t center_count;
    fw_span extent;
    int32_t *tag_occurrences; /* Doc2Vec: the tags of each document, in order */
    fw_span *tag_spans;       /* for each center, a range of tag_occurrences */
    fw_key_set tags;
} fw_batch;

/* Consecutive centers of a batch, and the distinct words in their windows. */
typedef struct {
    fw_span centers;
    fw_span tokens;     /* the union of the windows */
    int64_t pair_count; /* (center, context token) pairs */
    fw_key_set words;
} fw_tile;

/* One thread's scratch memory. */
typedef struct {
    fw_batch batch;
    fw_tile tile;
    float **token_rows;      /* indexed like batch.words: each token's input vector */
    float **center_inputs;   /* for each center, its context vector or its tag's vector */
    float *word_inputs;      /* (tile.words.count, 2, padded_size): current and initial value */
    float *tag_inputs;       /* (batch.tags.count, 2, padded_size), likewise */
    float *tag_weights;      /* (batch.tags.count) */
    int32_t *predicted_words; /* DBOW: the batch's centers, interleaved */
    float *hidden;           /* CBOW: (tile_length, 2, padded_size): context vector and gradient */
    float *context_scales;   /* CBOW: for each center of the batch, 1 / its number of inputs */
    float *token_scales;     /* CBOW: indexed like batch.words */
    int32_t *negatives;      /* (FW_NEGATIVE_SET_COUNT, negative) */
    float *hot_inputs;       /* (2, hot_row_count, padded_size), as are the next two */
    float *hot_word_outputs;
    float *hot_tree_outputs;
    size_t byte_count;
} fw_workspace;

/* Lays out the workspace in `memory`. If `memory` is NULL, only byte_count is valid. */
fw_workspace fw_create_workspace(const fw_word2vec *model, char *memory);

/* Fills `batch` from the tokens in [start, stop), at most FW_MAX_BATCH_LENGTH of them. */
void fw_fill_batch(const fw_word2vec *model, uint64_t seed, int64_t start, int64_t stop,
                   fw_batch *batch);

/* Fills `tile` for the given centers of `batch`. */
void fw_fill_tile(const fw_batch *batch, fw_span centers, fw_tile *tile);

#endif
