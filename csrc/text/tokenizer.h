/* Splits text at ASCII whitespace. LF, CRLF and a lone CR each end a line. */
#ifndef FW_TOKENIZER_H
#define FW_TOKENIZER_H

#include "text/word_table.h"

/* Spaces that must follow the text, so that it can be read 64 bytes at a time. */
#define FW_TEXT_PADDING 72

typedef struct {
    int32_t *ids;       /* capacity (length + 1) / 2 */
    int32_t *line_ends; /* capacity `length`; the token offset of each line's end */
    int32_t id_count, line_count;
} fw_tokens;

/* Adds the text's words to `table`. Returns 0 or one of the table's errors. */
int fw_tokenize(const char *text, int32_t length, fw_word_table *table, fw_tokens *tokens);

#endif
