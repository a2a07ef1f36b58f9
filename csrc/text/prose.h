/* Inserts spaces around the punctuation of UTF-8 text, so that whitespace separates its tokens.
 * WB numbers refer to the word boundary rules of Unicode's UAX 29. */
#ifndef FW_PROSE_H
#define FW_PROSE_H

#include "platform.h"

#define FW_CODE_POINT_COUNT 0x110000

/* The order matters: the tokenizer tests ranges of classes. */
typedef enum {
    FW_UNCLASSIFIED,
    FW_LETTER,
    FW_HEBREW_LETTER,
    FW_DIGIT,
    FW_IDEOGRAPH, /* Han and kana: part of a word, but never joined by punctuation */
    FW_ASCII_SPACE,
    FW_OTHER_SPACE,
    FW_EXTEND, /* part of the preceding token, such as a combining mark or a skin tone */
    FW_ZERO_WIDTH_JOINER,
    FW_TAG,    /* part of a preceding symbol, as in subdivision flags; otherwise dropped */
    FW_FORMAT, /* dropped, such as a soft hyphen */
    FW_SYMBOL, /* a separate token, as are the classes below unless a rule joins them */
    FW_PICTOGRAPH,
    FW_REGIONAL_INDICATOR,
    FW_APOSTROPHE,
    FW_DOUBLE_QUOTE,
    FW_MID_LETTER,
    FW_MID_NUMBER,
} fw_character_class;

/* Caches `classify`. The caller fills the ASCII entries; the others are filled on first use. */
typedef struct {
    uint8_t classes[FW_CODE_POINT_COUNT];
    uint8_t (*classify)(uint32_t code_point);
} fw_class_table;

/* `text` is NUL-terminated, and `output` has a capacity of 3 * length. Returns the output length.
 * Invalid UTF-8 bytes are copied as letters. */
int64_t fw_separate_punctuation(const char *text, int64_t length, fw_class_table *table,
                                char *output);

#endif
