/* The kernels of one instruction set, and the choice among sets. */
#ifndef FW_KERNELS_H
#define FW_KERNELS_H

#include "glove/glove.h"
#include "word2vec/word2vec.h"

typedef struct {
    int32_t index;
    float score;
} fw_match;

typedef struct {
    fw_loss (*word2vec_train)(const fw_word2vec *model, const fw_chunk *chunk, char *workspace);
    void (*infer_documents)(const fw_word2vec *model, const fw_inference *inference,
                            char *workspace);
    double (*glove_train)(const fw_glove *model, fw_band words, fw_band contexts,
                          const fw_record *records, int64_t record_count, uint64_t seed);
    void (*cosines)(const float *rows, int64_t row_count, int64_t size, int64_t stride,
                    const float *unit, float *cosines);
    void (*offer_scores)(const float *scores, int64_t count, int64_t first_index, fw_match *heap,
                         int64_t heap_size);
    void (*merge_row)(float *shared, const float *copy, const float *initial, int64_t size,
                      float strength);
    int (*collect_delta)(const float *row, const float *base, float *delta, int64_t size);
    void (*apply_delta)(float *row, float *base, const float *merged, const float *sent,
                        int64_t size);
} fw_kernels;

/* Returns NULL unless the named set was built and this processor supports it. */
const fw_kernels *fw_find_kernels(const char *name);

#endif
