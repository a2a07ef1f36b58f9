/* Decimal numbers. The C library's are several times slower and follow the locale's comma. */
#ifndef FW_NUMBERS_H
#define FW_NUMBERS_H

#include "platform.h"

/* The bytes that fw_format_float may write, including scratch space. */
#define FW_FLOAT_BUFFER_BYTES 24
#define FW_MAX_FLOAT_LENGTH 15

/* Returns the number's end, or NULL if `text` starts with none. Some byte that cannot be part
 * of a number must follow. Exact for 15 digits, and within 3 ulp for more. */
const char *fw_parse_number(const char *text, double *value);

/* Writes digits that read back as exactly `value`, which is finite, and returns their end.
 * They always include a point or an exponent. */
char *fw_format_float(float value, char *text);

#endif
