#include "tables/fields.h"

FW_INLINE int is_padding(char byte, char delimiter) {
    return byte == ' ' || (byte == '\t' && delimiter != '\t');
}

FW_INLINE int is_field_end(char byte, char delimiter) {
    return byte == delimiter || byte == '\n' || (byte == '\t' && delimiter == ' ');
}

int64_t fw_split_line(char *text, int64_t *offset, char delimiter, int64_t max_fields,
                      int64_t *spans) {
    int64_t cursor = *offset;
    int64_t field_count = 0;
    int is_blank = 1;
    do {
        while (is_padding(text[cursor], delimiter)) cursor++;
        if (delimiter == ' ' && text[cursor] == '\n') {
            cursor++;
            break;
        }
        const int64_t start = cursor;
        int64_t stop = start;
        if (text[cursor] == '"') {
            for (cursor++; text[cursor] != '"' || text[++cursor] == '"'; cursor++) {
                if (text[cursor] == '\n') return -1;
                text[stop++] = text[cursor];
            }
            while (delimiter != ' ' && is_padding(text[cursor], delimiter)) cursor++;
            if (!is_field_end(text[cursor], delimiter)) return -1;
        } else {
            while (!is_field_end(text[cursor], delimiter)) cursor++;
            stop = cursor;
            while (stop > start && is_padding(text[stop - 1], delimiter)) stop--;
        }
        if (field_count < max_fields) {
            spans[2 * field_count] = start;
            spans[2 * field_count + 1] = stop;
        }
        field_count++;
        is_blank &= start == stop;
    } while (text[cursor++] != '\n');
    *offset = cursor;
    return is_blank ? 0 : field_count;
}
