/* Compiles every kernel over the including file's vector operations, as the table KERNELS. */
#include "simd/kernels.h"

#include "simd/functions.h"
#include "glove/glove_kernel.h"
#include "word2vec/word2vec_kernel.h"
#include "word2vec/replica_kernel.h"
#include "search/search_kernel.h"

const fw_kernels KERNELS = {
    word2vec_train, infer_documents, glove_train, cosines, offer_scores, merge_row, collect_delta, apply_delta,
};
