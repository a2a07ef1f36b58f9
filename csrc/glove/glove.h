/* The inputs of the GloVe kernel. */
#ifndef FW_GLOVE_H
#define FW_GLOVE_H

#include "counts/record.h"

/* The parameters of one band of words or of contexts. */
typedef struct {
    float *rows;        /* (row_count, 2, stride): a vector, then its AdaGrad sums */
    float *biases;      /* (row_count, 2): a bias, then its AdaGrad sum */
    const float *locks; /* (row_count,): a factor on the vector's gradient; NULL for all 1 */
    int32_t row_count;
} fw_band;

typedef struct {
    int64_t size, stride;
    float learning_rate, log_x_max, exponent, clip;
} fw_glove;

#endif
