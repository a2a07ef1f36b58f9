/* Splits the lines of an edge list into fields. */
#ifndef FW_FIELDS_H
#define FW_FIELDS_H

#include "platform.h"

/* Splits the line at text[*offset], which LF terminates, and advances *offset to the next line.
 * Writes the start and stop offset of up to `max_fields` fields to `spans` (max_fields, 2).
 * Spaces around a field are dropped, and a quoted field is unescaped in place. A space as
 * `delimiter` stands for any run of spaces and tabs.
 * Returns the number of fields, 0 if all are empty, or -1 for a malformed quoted field. */
int64_t fw_split_line(char *text, int64_t *offset, char delimiter, int64_t max_fields,
                      int64_t *spans);

#endif
