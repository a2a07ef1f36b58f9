#include "formats/rows.h"

FW_INLINE int is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

FW_INLINE const char *skip_blanks(const char *text) {
    while (is_blank(*text)) text++;
    return text;
}

static void add_key(fw_rows *rows, const char *start, const char *end) {
    memcpy(rows->keys + rows->key_bytes, start, (size_t)(end - start));
    rows->key_bytes += end - start;
    rows->keys[rows->key_bytes++] = '\n';
    rows->row_count++;
}

/* Returns the line's end if exactly `size` numbers come before it, and otherwise NULL. */
static const char *parse_numbers(const char *text, int64_t size, double *values) {
    for (int64_t i = 0; i < size; i++)
        if (!is_blank(*text) || !(text = fw_parse_number(skip_blanks(text + 1), values + i)))
            return NULL;
    text = skip_blanks(text);
    return *text == '\n' ? text : NULL;
}

static const char *find_field_start(const char *line, const char *end) {
    while (end > line && !is_blank(end[-1])) end--;
    return end;
}

static const char *trim_blanks(const char *line, const char *end) {
    while (end > line && is_blank(end[-1])) end--;
    return end;
}

static int is_integer(const char *field) {
    const char *digits = field += *field == '-' || *field == '+';
    while ('0' <= *field && *field <= '9') field++;
    return field > digits && (is_blank(*field) || *field == '\n');
}

/* True for a field that starts as a decimal, or is a number that is not finite. */
static int is_float(const char *field) {
    double ignored;
    const char *end = fw_parse_number(field, &ignored);
    if (end && memchr(field, '.', (size_t)(end - field))) return 1;
    if (end) return is_blank(*end) && !is_integer(field);
    field += *field == '-';
    return (!strncmp(field, "nan", 3) || !strncmp(field, "inf", 3)) && is_blank(field[3]);
}

/* The end of a key with spaces: all but the last `size` fields. NULL if there is no such key, or
 * if it contains numbers of a corrupt row. "route 66" before decimals does not. */
static const char *find_spaced_key_end(const char *line, int64_t size) {
    const char *end = line;
    while (*end != '\n') end++;
    end = trim_blanks(line, end);
    for (int64_t i = 0; i < size && end > line; i++) end = trim_blanks(line, find_field_start(line, end));
    if (end == line) return NULL;
    for (const char *at = line + 1; at < end; at++)
        if (*at == '\r' || (is_blank(at[-1]) && is_float(at))) return NULL;
    return is_integer(find_field_start(line, end)) && is_integer(skip_blanks(end)) ? NULL : end;
}

int fw_parse_text_rows(const char *text, int64_t length, fw_rows *rows) {
    for (; rows->consumed_bytes < length && rows->row_count < rows->max_rows; rows->line_count++) {
        const char *key = skip_blanks(text + rows->consumed_bytes), *end = key;
        if (*key != '\n') {
            double *values = (double *)rows->values + rows->row_count * rows->size;
            const char *key_end = key;
            while (!is_blank(*key_end) && *key_end != '\n') key_end++;
            if (!(end = parse_numbers(key_end, rows->size, values))) {
                key_end = find_spaced_key_end(key, rows->size);
                /* gensim writes the empty key as a line that starts with its separator. */
                if (!key_end && key == text + rows->consumed_bytes + 1 && is_float(key))
                    key_end = --key;
                if (!key_end || !(end = parse_numbers(key_end, rows->size, values))) return 1;
            }
            rows->lines[rows->row_count] = rows->line_count;
            add_key(rows, key, key_end);
        }
        rows->consumed_bytes = end + 1 - text;
    }
    return 0;
}

int fw_parse_binary_rows(const char *bytes, int64_t length, fw_rows *rows) {
    const char *end = bytes + length;
    const int64_t row_bytes = rows->size * (int64_t)sizeof(float);
    while (rows->row_count < rows->max_rows) {
        const char *key = bytes + rows->consumed_bytes;
        while (key < end && (*key == '\n' || *key == '\r')) key++;
        rows->consumed_bytes = key - bytes;
        const char *space = memchr(key, ' ', (size_t)(end - key));
        if (!space || end - space - 1 < row_bytes) break;
        if (memchr(key, '\n', (size_t)(space - key))) return 1;
        memcpy((float *)rows->values + rows->row_count * rows->size, space + 1, (size_t)row_bytes);
        add_key(rows, key, space);
        rows->consumed_bytes = space + 1 + row_bytes - bytes;
    }
    return 0;
}

char *fw_format_rows(const char *keys, const float *values, int64_t row_count, int64_t size,
                     int binary, char separator, char *output) {
    for (int64_t row = 0; row < row_count; row++, values += size) {
        if (keys) {
            while (*keys != '\n') *output++ = *keys++;
            keys++;
            *output++ = separator;
        }
        if (binary) {
            memcpy(output, values, (size_t)size * sizeof(float));
            output += (size_t)size * sizeof(float) + 1;
        } else {
            for (int64_t i = 0; i < size; i++) {
                output = fw_format_float(values[i], output);
                *output++ = separator;
            }
        }
        output[-1] = '\n';
    }
    return output;
}
