#include "text/tokenizer.h"

#define EACH_BYTE(value) (0x0101010101010101ull * (value))

/* Bit i is set where text[i] is a space or a control character, for 64 bytes. */
FW_INLINE uint64_t find_separator_candidates(const char *text) {
    uint64_t bits = 0;
    FW_UNROLL
    for (int group = 0; group < 8; group++) {
        uint64_t bytes = fw_load64(text + 8 * group);
        uint64_t above_space = ((bytes & EACH_BYTE(0x7F)) + EACH_BYTE(0x7F - ' ')) | bytes;
        /* The product gathers the eight top bits into one byte. */
        bits |= ((~above_space & EACH_BYTE(0x80)) * 0x0002040810204081ull >> 56) << 8 * group;
    }
    return bits;
}

int fw_tokenize(const char *text, int32_t length, fw_word_table *table, fw_tokens *tokens) {
    fw_word words[FW_WORD_BATCH];
    int word_count = 0;
    int32_t start = 0;
    tokens->id_count = 0;
    tokens->line_count = 0;
    /* The padding's first space ends the last word. */
    for (int32_t base = 0; base <= length; base += 64) {
        for (uint64_t bits = find_separator_candidates(text + base); bits; bits &= bits - 1) {
            const int32_t offset = base + fw_lowest_bit(bits);
            const char byte = text[offset];
            if (byte != ' ' && (byte < '\t' || byte > '\r')) continue;
            words[word_count] = (fw_word){text + start, (uint32_t)(offset - start)};
            word_count += offset > start;
            start = offset + 1;
            if (byte == '\n' || (byte == '\r' && text[offset + 1] != '\n'))
                tokens->line_ends[tokens->line_count++] = tokens->id_count + word_count;
        }
        if (word_count > FW_WORD_BATCH - 64 || base + 64 > length) {
            int error = fw_table_add(table, words, word_count, NULL, tokens->ids + tokens->id_count);
            if (error) return error;
            tokens->id_count += word_count;
            word_count = 0;
        }
    }
    return 0;
}
