/* The rows of word2vec's text and binary files: a key, then `size` numbers. */
#ifndef FW_ROWS_H
#define FW_ROWS_H

#include "formats/numbers.h"

typedef struct {
    int64_t size, max_rows;
    char *keys;     /* each followed by a newline; capacity: the input's length */
    void *values;   /* doubles from text, floats from binary */
    int64_t *lines; /* text: each row's line, from 0 */
    int64_t row_count, key_bytes, line_count, consumed_bytes;
} fw_rows;

/* Each reads until the input ends or `max_rows` are read, and returns 0, or 1 at a bad row.
 * `consumed_bytes` is where reading stopped. */

/* `text` must end in a newline. */
int fw_parse_text_rows(const char *text, int64_t length, fw_rows *rows);
/* Stops before a row that is incomplete. */
int fw_parse_binary_rows(const char *bytes, int64_t length, fw_rows *rows);

/* Writes each key, the separator, its numbers and a newline. `keys` is as in fw_rows, or NULL
 * for numbers alone. Returns the end of the output. */
char *fw_format_rows(const char *keys, const float *values, int64_t row_count, int64_t size,
                     int binary, char separator, char *output);

#endif
