#include "text/prose.h"

typedef struct {
    int length; /* in bytes */
    fw_character_class type;
} character;

FW_INLINE character decode_character(const uint8_t *text, fw_class_table *table) {
    if (*text < 0x80) return (character){1, table->classes[*text]};
    const character invalid_byte = {1, FW_LETTER};
    const int length = *text >= 0xF0 ? 4 : *text >= 0xE0 ? 3 : 2;
    uint32_t code_point = *text & (0xFFu >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return invalid_byte;
        code_point = code_point << 6 | (text[i] & 0x3F);
    }
    const uint32_t min_code_point = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    if (*text < 0xC0 || code_point < min_code_point || code_point >= FW_CODE_POINT_COUNT)
        return invalid_byte;
    if (!table->classes[code_point]) table->classes[code_point] = table->classify(code_point);
    return (character){length, table->classes[code_point]};
}

FW_INLINE char *copy_bytes(char *output, const uint8_t *source, int length) {
    do *output++ = (char)*source++;
    while (--length);
    return output;
}

FW_INLINE int is_letter(fw_character_class type) { return type <= FW_HEBREW_LETTER; }

/* WB4: the other rules skip these classes. */
FW_INLINE int is_skipped(fw_character_class type) { return type >= FW_EXTEND && type <= FW_FORMAT; }

FW_INLINE fw_character_class peek_class(const uint8_t *text, const uint8_t *end,
                                        fw_class_table *table) {
    while (text < end) {
        const character next = decode_character(text, table);
        if (!is_skipped(next.type)) return next.type;
        text += next.length;
    }
    return FW_ASCII_SPACE;
}

/* Whether punctuation of class `type` continues a word. `previous` is a letter or a digit. */
FW_INLINE int is_inside_word(fw_character_class previous, fw_character_class type, int is_ascii,
                             fw_character_class next) {
    const int is_between_digits = previous == FW_DIGIT && next == FW_DIGIT;
    switch (type) {
    case FW_APOSTROPHE: /* WB6, WB7, WB7a, WB11, WB12, and "1990's" */
        return is_letter(next) || is_between_digits || (previous == FW_HEBREW_LETTER && is_ascii);
    case FW_DOUBLE_QUOTE: /* WB7b, WB7c */
        return previous == FW_HEBREW_LETTER && next == FW_HEBREW_LETTER;
    case FW_MID_LETTER: /* WB6, WB7 */
        return is_letter(previous) && is_letter(next);
    default: /* WB11, WB12 */
        return is_between_digits;
    }
}

int64_t fw_separate_punctuation(const char *text, int64_t length, fw_class_table *table,
                                char *output) {
    const uint8_t *cursor = (const uint8_t *)text;
    const uint8_t *const end = cursor + length;
    const char *const output_start = output;
    fw_character_class previous = FW_ASCII_SPACE;
    while (cursor < end) {
        const character current = decode_character(cursor, table);
        const uint8_t *next = cursor + current.length;
        if (current.type < FW_TAG) {
            if (current.type == FW_OTHER_SPACE) *output++ = ' ';
            else output = copy_bytes(output, cursor, current.length);
        } else if (current.type >= FW_APOSTROPHE && previous <= FW_DIGIT &&
                   is_inside_word(previous, current.type, current.length == 1,
                                  peek_class(next, end, table))) {
            if (current.type == FW_APOSTROPHE) *output++ = '\'';
            else output = copy_bytes(output, cursor, current.length);
        } else if (current.type >= FW_SYMBOL) {
            *output++ = ' ';
            output = copy_bytes(output, cursor, current.length);
            /* The terminating NUL is a letter, which ends this loop. */
            for (fw_character_class last = current.type, unpaired = current.type;;) {
                const character following = decode_character(next, table);
                if (following.type == FW_REGIONAL_INDICATOR && unpaired == following.type)
                    unpaired = FW_SYMBOL; /* WB15, WB16 */
                else if (following.type == FW_PICTOGRAPH && last == FW_ZERO_WIDTH_JOINER)
                    unpaired = FW_SYMBOL; /* WB3c */
                else if (!is_skipped(following.type)) break;
                if (following.type != FW_FORMAT) output = copy_bytes(output, next, following.length);
                last = following.type;
                next += following.length;
            }
            *output++ = ' ';
        }
        if (!is_skipped(current.type)) previous = current.type;

        /* Fast path for runs of ASCII letters, digits and spaces. */
        cursor = next;
        while (cursor < end && *cursor < 0x80 && table->classes[*cursor] <= FW_ASCII_SPACE)
            *output++ = (char)*cursor++;
        if (cursor > next) previous = table->classes[cursor[-1]];
    }
    return output - output_start;
}
