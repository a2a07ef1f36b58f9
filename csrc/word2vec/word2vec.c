#include "word2vec/word2vec.h"

#include "random.h"

/* Hash table entries per token of a tile. A low load factor keeps probing predictable. */
#define HASH_ENTRIES_PER_TOKEN 8

static void *allocate_array(uintptr_t *cursor, int64_t count, size_t item_bytes) {
    const uintptr_t start = (*cursor + FW_LINE_BYTES - 1) / FW_LINE_BYTES * FW_LINE_BYTES;
    *cursor = start + (size_t)count * item_bytes;
    return (void *)start;
}

/* Returns an array that is valid over [-margin, FW_MAX_BATCH_LENGTH + margin]. */
static void *allocate_token_array(uintptr_t *cursor, int64_t margin, size_t item_bytes) {
    void *start = allocate_array(cursor, FW_MAX_BATCH_LENGTH + 2 * margin + 1, item_bytes);
    return (void *)((uintptr_t)start + (size_t)margin * item_bytes);
}

/* `slots` is left to the caller. */
static fw_key_set allocate_key_set(uintptr_t *cursor, int64_t capacity) {
    fw_key_set set = {0};
    set.keys = allocate_array(cursor, capacity + 1, sizeof(int32_t));
    set.occurrence_counts = allocate_array(cursor, capacity, sizeof(int32_t));
    set.hash_table = allocate_array(cursor, HASH_ENTRIES_PER_TOKEN * capacity, sizeof(int32_t));
    return set;
}

fw_workspace fw_create_workspace(const fw_word2vec *model, char *memory) {
    const size_t row_pair_bytes = 2 * (size_t)model->padded_size * sizeof(float);
    const int64_t margin = model->max_window_radius;
    const int64_t token_count = model->minibatch.tile_length + 2 * margin;
    const int64_t distinct_count = FW_MIN(token_count, model->word_count);
    uintptr_t cursor = (uintptr_t)memory;
    fw_workspace workspace = {0};
    workspace.batch.words = allocate_token_array(&cursor, margin, sizeof(int32_t));
    workspace.batch.windows = allocate_array(&cursor, FW_MAX_BATCH_LENGTH, sizeof(fw_span));
    workspace.tile.words = allocate_key_set(&cursor, token_count);
    workspace.tile.words.slots = allocate_token_array(&cursor, margin, sizeof(int32_t));
    workspace.center_inputs = allocate_array(&cursor, FW_MAX_BATCH_LENGTH, sizeof(float *));
    workspace.token_rows = allocate_token_array(&cursor, margin, sizeof(float *));
    workspace.word_inputs = allocate_array(&cursor, distinct_count, row_pair_bytes);
    if (!model->skip_gram) {
        workspace.hidden = allocate_array(&cursor, model->minibatch.tile_length, row_pair_bytes);
        workspace.context_scales = allocate_array(&cursor, FW_MAX_BATCH_LENGTH, sizeof(float));
        workspace.token_scales = allocate_token_array(&cursor, margin, sizeof(float));
    }
    if (model->documents.mode != FW_NO_DOCUMENTS) {
        const int64_t occurrence_count = model->documents.max_batch_tags;
        const int64_t tag_count = FW_MIN(occurrence_count, model->documents.tag_count);
        fw_batch *batch = &workspace.batch;
        batch->tag_occurrences = allocate_array(&cursor, occurrence_count, sizeof(int32_t));
        batch->tag_spans = allocate_array(&cursor, FW_MAX_BATCH_LENGTH, sizeof(fw_span));
        batch->tags = allocate_key_set(&cursor, occurrence_count);
        batch->tags.slots = allocate_array(&cursor, occurrence_count, sizeof(int32_t));
        workspace.predicted_words = allocate_array(&cursor, FW_MAX_BATCH_LENGTH, sizeof(int32_t));
        workspace.tag_weights = allocate_array(&cursor, tag_count, sizeof(float));
        workspace.tag_inputs = allocate_array(&cursor, tag_count, row_pair_bytes);
    }
    workspace.negatives =
        allocate_array(&cursor, FW_NEGATIVE_SET_COUNT * model->negative, sizeof(int32_t));
    workspace.hot_inputs = allocate_array(&cursor, model->inputs.hot_row_count, row_pair_bytes);
    workspace.hot_word_outputs =
        allocate_array(&cursor, model->word_outputs.hot_row_count, row_pair_bytes);
    workspace.hot_tree_outputs =
        allocate_array(&cursor, model->tree_outputs.hot_row_count, row_pair_bytes);
    workspace.byte_count = cursor - (uintptr_t)memory + FW_LINE_BYTES;
    return workspace;
}

/* Returns the last sentence that starts at or before `token`. */
static int64_t find_sentence(const fw_word2vec *model, int64_t token) {
    int64_t low = 0;
    int64_t high = model->sentence_count;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        if (model->sentence_offsets[middle] <= token) low = middle;
        else high = middle;
    }
    return low;
}

/* Also writes the token's word. The draw depends only on the token's position, so adjacent batches
 * agree on the tokens that they both see. */
FW_INLINE int is_kept_by_subsampling(const fw_word2vec *model, uint64_t seed, int64_t token,
                                     int32_t *word) {
    const uint32_t id = (uint32_t)model->ids[token];
    if (id >= (uint32_t)model->rule_count) return 0;
    const fw_token_rule rule = model->rules[id];
    *word = (int32_t)rule.word;
    return (fw_random(seed, (uint64_t)token) >> 33) < rule.keep_threshold;
}

/* Appends up to max_window_radius kept tokens beyond words[edge], scanning from `token` to `stop`
 * (exclusive) in `direction`. Returns the new edge. */
static int32_t extend_context(const fw_word2vec *model, uint64_t seed, int64_t token, int64_t stop,
                              int direction, int32_t *words, int32_t edge) {
    const int32_t last_edge = edge + direction * model->max_window_radius;
    for (; token != stop && edge != last_edge; token += direction) {
        int32_t word = 0;
        if (is_kept_by_subsampling(model, seed, token, &word)) {
            edge += direction;
            words[edge] = word;
        }
    }
    return edge;
}

/* Narrows each window from its sentence to a radius. The centers of a CBOW tile share one draw
 * of the radius, so that their windows slide. Skip-gram would lose a point on graphs that way. */
static void clip_windows(const fw_word2vec *model, uint64_t seed, fw_batch *batch) {
    const uint32_t shrink_range = model->shrink_windows ? (uint32_t)model->window : 0;
    const int32_t run_length = model->skip_gram ? 1 : model->minibatch.tile_length;
    fw_span *windows = batch->windows;
    for (int32_t first = 0; first < batch->center_count; first += run_length) {
        const uint32_t random_bits = (uint32_t)fw_random(seed, (uint64_t)first);
        const int32_t radius = model->window - (int32_t)fw_below(random_bits, shrink_range);
        const int32_t stop = FW_MIN(first + run_length, batch->center_count);
        for (int32_t i = first; i < stop; i++)
            windows[i] = (fw_span){i - FW_MIN(radius, i - windows[i].first),
                                   i + FW_MIN(radius, windows[i].last - i)};
    }
}

/* Fills `set` with the distinct values of values[span], by linear probing. */
static void fill_key_set(const int32_t *values, fw_span span, fw_key_set *set) {
    const uint32_t value_count = (uint32_t)(span.last + 1 - span.first);
    const uint32_t entry_count = HASH_ENTRIES_PER_TOKEN * value_count;
    int32_t *entries = set->hash_table; /* a slot, or -1 if empty */
    int32_t *keys = set->keys;
    int32_t count = 0;
    memset(entries, -1, entry_count * sizeof *entries);
    memset(set->occurrence_counts, 0, value_count * sizeof *set->occurrence_counts);
    for (int32_t i = span.first; i <= span.last; i++) {
        const int32_t key = values[i];
        uint32_t index = fw_below((uint32_t)key * 0x9E3779B9u, entry_count);
        int32_t slot;
        /* Branchless: whether the key is new is unpredictable. An empty entry selects the next
         * free slot, which holds the key as a sentinel. */
        keys[count] = key;
        for (;; index = index + 1 == entry_count ? 0 : index + 1) {
            slot = (int32_t)FW_MIN((uint32_t)entries[index], (uint32_t)count);
            if (keys[slot] == key) break;
        }
        entries[index] = slot;
        count += slot == count;
        set->occurrence_counts[slot]++;
        set->slots[i] = slot;
    }
    set->count = count;
}

/* Appends a document's tags after `previous`, and returns their range. */
static fw_span append_tags(fw_input_map map, int64_t document, fw_span previous, int32_t *tags) {
    fw_span span = {previous.last + 1, previous.last};
    if (!map.offsets) tags[++span.last] = (int32_t)document;
    else
        for (int64_t i = map.offsets[document]; i < map.offsets[document + 1]; i++)
            tags[++span.last] = map.rows[i];
    return span;
}

void fw_fill_batch(const fw_word2vec *shared_model, uint64_t seed, int64_t start, int64_t stop,
                   fw_batch *batch) {
    const fw_word2vec model = *shared_model; /* A local copy cannot alias the stores below. */
    int32_t *words = batch->words;
    fw_span *windows = batch->windows;
    const int has_documents = model.documents.mode != FW_NO_DOCUMENTS;
    fw_span tags = {0, -1};
    int32_t count = 0;
    batch->extent = (fw_span){0, -1};
    /* A separate short loop overlaps more of these cache misses. */
    const uint32_t rule_count = (uint32_t)model.rule_count;
    for (int64_t token = start; token < stop; token++)
        fw_prefetch_read(model.rules + FW_MIN((uint32_t)model.ids[token], rule_count));
    for (int64_t sentence = find_sentence(&model, start); start < stop; sentence++) {
        const int64_t sentence_start = model.sentence_offsets[sentence];
        const int64_t sentence_stop = model.sentence_offsets[sentence + 1];
        const int64_t segment_stop = FW_MIN(sentence_stop, stop);
        const int32_t first = count;
        for (int64_t token = start; token < segment_stop; token++)
            count += is_kept_by_subsampling(&model, seed, token, words + count);
        if (count > first) {
            const int32_t low =
                extend_context(&model, seed, start - 1, sentence_start - 1, -1, words, first);
            const int32_t high =
                extend_context(&model, seed, segment_stop, sentence_stop, 1, words, count - 1);
            for (int32_t i = first; i < count; i++) windows[i] = (fw_span){low, high};
            if (low == high && !has_documents) count = first;
            else batch->extent = (fw_span){FW_MIN(batch->extent.first, low), high};
            if (has_documents) {
                tags = append_tags(model.documents.tag_map, sentence, tags, batch->tag_occurrences);
                for (int32_t i = first; i < count; i++) batch->tag_spans[i] = tags;
            }
        }
        start = segment_stop;
    }
    batch->center_count = count;
    clip_windows(&model, fw_random(~seed, (uint64_t)stop), batch);
    if (has_documents) fill_key_set(batch->tag_occurrences, (fw_span){0, tags.last}, &batch->tags);
}

void fw_fill_tile(const fw_batch *batch, fw_span centers, fw_tile *tile) {
    fw_span tokens = centers;
    int64_t pair_count = 0;
    for (int32_t i = centers.first; i <= centers.last; i++) {
        const fw_span window = batch->windows[i];
        tokens.first = FW_MIN(tokens.first, window.first);
        tokens.last = FW_MAX(tokens.last, window.last);
        pair_count += window.last - window.first;
    }
    tile->centers = centers;
    tile->tokens = tokens;
    tile->pair_count = pair_count;
    fill_key_set(batch->words, tile->tokens, &tile->words);
}
