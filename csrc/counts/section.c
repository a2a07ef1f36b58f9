#include "counts/section.h"

#define PREFETCH_DISTANCE 8

FW_INLINE int32_t get_word(const fw_token_range *text, int64_t token) {
    const uint32_t id = (uint32_t)text->ids[token];
    return id < (uint32_t)text->id_count ? text->rows[id] : -1;
}

/* Copies known words from tokens from..to-1 until words[limit - 1] is filled. */
static int32_t copy_known_words(const fw_token_range *text, int64_t from, int64_t to,
                                int32_t *words, int32_t length, int32_t limit) {
    for (; from < to && length < limit; from++) {
        words[length] = get_word(text, from);
        length += words[length] >= 0;
    }
    return length;
}

/* Leaves each of words[first..end-1] once, with its count. Uses `starts` as scratch space. */
static int32_t merge_duplicates(fw_section *section, int32_t first, int32_t end) {
    int32_t *words = section->words;
    int32_t *counts = section->starts;
    int32_t length = first;
    for (int32_t i = first; i < end; i++)
        if (!counts[words[i]]++) words[length++] = words[i];
    for (int32_t i = first; i < length; i++) {
        section->multiplicities[i] = counts[words[i]];
        counts[words[i]] = 0;
    }
    return length;
}

static void index_positions(fw_section *section) {
    const int32_t *words = section->words;
    int32_t *starts = section->starts;
    for (int32_t i = section->first; i < section->end; i++)
        if (words[i] != FW_BOUNDARY) starts[words[i] + 2]++;
    for (int32_t word = 0; word < section->word_count; word++) starts[word + 2] += starts[word + 1];
    for (int32_t i = section->first; i < section->end; i++)
        if (words[i] != FW_BOUNDARY) section->positions[starts[words[i] + 1]++] = i;
}

void fw_section_build(fw_section *section, const fw_token_range *text, int32_t window) {
    int32_t *words = section->words;
    const int64_t *document = text->offsets;
    int64_t token = text->start;
    for (int32_t found = 0; token > document[0] && found < window;)
        found += get_word(text, --token) >= 0;
    words[0] = FW_BOUNDARY;
    int32_t length = copy_known_words(text, token, text->start, words, 1, window + 1);
    section->first = length;

    for (token = text->start; token < text->stop; document++) {
        const int32_t first = length;
        const int64_t end = FW_MIN(document[1], text->stop);
        length = copy_known_words(text, token, end, words, length, INT32_MAX);
        if (section->multiplicities) length = merge_duplicates(section, first, length);
        section->end = length;
        length = copy_known_words(text, end, document[1], words, length, length + window);
        if (words[length - 1] != FW_BOUNDARY) words[length++] = FW_BOUNDARY;
        token = end;
    }
    index_positions(section);
}

/* Branchless: the column stays in `touched` only if its sum was zero. */
#define ADD_TO_COLUMN(column, amount)       \
    do {                                    \
        touched[touched_count] = (column);  \
        touched_count += sums[column] == 0; \
        sums[column] += (amount);           \
    } while (0)

int64_t fw_count_row(const fw_section *section, int32_t word, const double *weights, int32_t window,
                     int symmetric, fw_row_builder *builder) {
    const int32_t *words = section->words;
    const int32_t *multiplicities = section->multiplicities;
    const int32_t *positions = section->positions;
    const int32_t end = section->starts[word + 1];
    double *sums = builder->sums;
    int32_t *touched = builder->touched;
    int32_t column;
    int64_t touched_count = 0;
    int64_t addition_count = 0;
    for (int32_t i = section->starts[word]; i < end; i++) {
        const int32_t *upcoming = words + positions[FW_MIN(i + PREFETCH_DISTANCE, end - 1)];
        fw_prefetch_read(upcoming);
        fw_prefetch_read((const void *)((uintptr_t)upcoming - 60));
        fw_prefetch_read((const void *)((uintptr_t)upcoming + 60));
        int64_t position = positions[i];
        if (multiplicities) {
            const double multiplicity = multiplicities[position];
            while (words[position - 1] != FW_BOUNDARY) position--;
            for (; (column = words[position]) != FW_BOUNDARY; position++, addition_count++) {
                const int32_t other_count = multiplicities[position] - (column == word);
                if (other_count) ADD_TO_COLUMN(column, multiplicity * other_count);
            }
            continue;
        }
        const int32_t *after = words + position + 1;
        const int32_t *before = words + position - 1;
        for (int64_t gap = 0; gap < window && (column = after[gap]) != FW_BOUNDARY; gap++)
            ADD_TO_COLUMN(column, weights[gap]);
        if (symmetric)
            for (int64_t gap = 0; gap < window && (column = before[-gap]) != FW_BOUNDARY; gap++)
                ADD_TO_COLUMN(column, weights[gap]);
        addition_count += 2 * (int64_t)window;
    }
    for (int64_t i = 0; i < touched_count; i++) fw_mark_column(builder, (uint32_t)touched[i]);
    return addition_count;
}
