/* A range of a corpus with an inverted index of its words. A word's row of counts is then
 * the sum of the windows around its occurrences, and rows can be counted on any thread. */
#ifndef FW_SECTION_H
#define FW_SECTION_H

#include "counts/row_builder.h"

#define FW_BOUNDARY (-1)

typedef struct {
    const int32_t *ids;
    const int64_t *offsets; /* ascending, from at most `start` to at least `stop` */
    const int32_t *rows;    /* for each id: its word, or -1 if it is dropped */
    int32_t id_count;
    int64_t start, stop;
} fw_token_range;

typedef struct {
    int32_t word_count;
    int32_t *words;   /* known words only, with FW_BOUNDARY around each document */
    int32_t *multiplicities; /* NULL, or for whole documents: the count of each distinct word */
    int32_t first, end; /* words outside first..end-1 are only context */
    int32_t *starts;    /* word_count + 2: word w is at positions[starts[w]..starts[w + 1] - 1] */
    int32_t *positions;
} fw_section;

/* Fills and indexes the section, with `window` words of context where a document is split.
 * `starts` must be zero. `words` needs capacity for the tokens, a boundary for each document that
 * is not empty, and 2 * window + 2 more. */
void fw_section_build(fw_section *section, const fw_token_range *text, int32_t window);

/* Adds the word's row. weights[d - 1] is for distance d, and must be positive. Unless
 * `symmetric`, only later words count. Returns about the number of additions. */
int64_t fw_count_row(const fw_section *section, int32_t word, const double *weights, int32_t window,
                     int symmetric, fw_row_builder *builder);

#endif
