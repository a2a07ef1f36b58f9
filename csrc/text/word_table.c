#define _DEFAULT_SOURCE /* for madvise */
#include "text/word_table.h"

#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#define READ_PADDING 8

FW_INLINE uint64_t load_prefix(const char *bytes, uint32_t length) {
    return fw_load64(bytes) & ~(uint64_t)0 >> (64 - 8 * FW_MIN(length, 8));
}

FW_INLINE uint64_t mix_bits(uint64_t hash) {
    hash *= 0x9E3779B97F4A7C15ull;
    return hash ^ hash >> 32;
}

/* Reads the first and last 8 bytes without a branch, and loops only for longer words. */
FW_INLINE uint64_t hash_word(uint64_t seed, fw_word word) {
    uint64_t hash = mix_bits(seed ^ load_prefix(word.bytes, word.length)) + word.length;
    for (uint32_t offset = 8; offset + 8 < word.length; offset += 8)
        hash = mix_bits(hash ^ fw_load64(word.bytes + offset));
    return mix_bits(mix_bits(hash) ^ load_prefix(word.bytes + (FW_MAX(word.length, 8) - 8), word.length));
}

FW_INLINE fw_word get_word(const fw_word_table *table, int32_t id) {
    const int64_t *start = table->starts + id;
    return (fw_word){table->text + start[0], (uint32_t)(start[1] - start[0] - 1)};
}

FW_INLINE int is_narrow(const fw_word_table *table) {
    return table->slot_count > table->max_wide_slots;
}

FW_INLINE size_t get_slot_size(const fw_word_table *table) {
    return is_narrow(table) ? sizeof(uint32_t) : sizeof(fw_slot);
}

FW_INLINE void *get_slot(const fw_word_table *table, uint64_t hash, size_t slot_size) {
    return (char *)table->slots + (hash & (uint64_t)(table->slot_count - 1)) * slot_size;
}

FW_INLINE uint32_t compute_narrow_tag(const fw_word_table *table, uint64_t hash) {
    return (uint32_t)(hash >> 32) & ~(uint32_t)(table->slot_count - 1);
}

/* The word's id, or -1 and the empty slot where it belongs. */
typedef struct {
    int32_t id;
    void *slot;
} lookup_result;

static lookup_result find_narrow_slot(const fw_word_table *table, fw_word word, uint64_t hash) {
    const uint32_t tag = compute_narrow_tag(table, hash);
    for (;; hash++) {
        uint32_t *slot = get_slot(table, hash, sizeof *slot);
        if (!*slot) return (lookup_result){-1, slot};
        if ((*slot ^ tag) >= table->slot_count) continue;
        const int32_t id = (int32_t)(*slot ^ tag) - 1;
        const fw_word stored = get_word(table, id);
        if (stored.length == word.length && !memcmp(stored.bytes, word.bytes, word.length))
            return (lookup_result){id, slot};
    }
}

FW_INLINE lookup_result find_slot(const fw_word_table *table, fw_word word, uint64_t hash) {
    if (is_narrow(table)) return find_narrow_slot(table, word, hash);
    const uint64_t prefix = load_prefix(word.bytes, word.length);
    for (;; hash++) {
        fw_slot *slot = get_slot(table, hash, sizeof *slot);
        if (slot->prefix == prefix && slot->length == word.length &&
            (word.length <= 8 ||
             !memcmp(table->text + table->starts[slot->id] + 8, word.bytes + 8, word.length - 8)))
            return (lookup_result){slot->id, slot};
        if (!slot->length) return (lookup_result){-1, slot};
    }
}

FW_INLINE void fill_slot(const fw_word_table *table, void *slot, fw_word word, uint64_t hash,
                         int32_t id) {
    if (is_narrow(table)) *(uint32_t *)slot = compute_narrow_tag(table, hash) | (uint32_t)(id + 1);
    else *(fw_slot *)slot = (fw_slot){load_prefix(word.bytes, word.length), word.length, id};
}

/* Prefetching a whole batch overlaps its cache misses. */
FW_INLINE void hash_and_prefetch(const fw_word_table *table, const fw_word *words, int word_count,
                        uint64_t *hashes) {
    const size_t slot_size = get_slot_size(table);
    for (int i = 0; i < word_count; i++) {
        hashes[i] = hash_word(table->seed, words[i]);
        fw_prefetch_read(get_slot(table, hashes[i], slot_size));
    }
}

static int get_word_batch(const fw_word_table *table, int64_t first, fw_word *words) {
    int word_count = (int)FW_MIN(FW_WORD_BATCH, table->word_count - first);
    for (int i = 0; i < word_count; i++) words[i] = get_word(table, (int32_t)(first + i));
    return word_count;
}

/* Random access to a large table misses the TLB with 4 KiB pages. */
static void request_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    const uintptr_t page = (uintptr_t)1 << 21;
    const uintptr_t start = ((uintptr_t)memory + page - 1) / page * page;
    if (bytes >= 2 * page) madvise((void *)start, (uintptr_t)memory + bytes - start, MADV_HUGEPAGE);
#else
    (void)memory, (void)bytes;
#endif
}

/* Rehashes from the text, so the old slots are freed before the new ones are allocated. */
static int reserve_slots(fw_word_table *table, int64_t word_count) {
    if (3 * word_count <= 2 * table->slot_count) return 0;
    int64_t slot_count = 1024;
    while (3 * word_count > 2 * slot_count) slot_count *= 2;
    fw_table_shrink(table);
    table->slot_count = slot_count;
    table->slots = calloc((size_t)slot_count, get_slot_size(table));
    if (!table->slots) {
        table->slot_count = 0;
        return FW_NO_MEMORY;
    }
    request_huge_pages(table->slots, (size_t)slot_count * get_slot_size(table));
    for (int64_t first = 0; first < table->word_count; first += FW_WORD_BATCH) {
        fw_word words[FW_WORD_BATCH];
        uint64_t hashes[FW_WORD_BATCH];
        int count = get_word_batch(table, first, words);
        hash_and_prefetch(table, words, count, hashes);
        for (int i = 0; i < count; i++)
            fill_slot(table, find_slot(table, words[i], hashes[i]).slot, words[i], hashes[i],
                      (int32_t)(first + i));
    }
    return 0;
}

/* glibc allocates up to 32 MiB from its heap, which realloc fragments. Larger blocks use mmap:
 * they grow without a copy, and their untouched pages are not resident. */
static int64_t compute_capacity(int64_t bytes) {
    return bytes < 1 << 21 ? 2 * bytes : FW_MAX(2 * bytes, 64 << 20);
}

static int reserve_words(fw_word_table *table, int64_t word_count) {
    if (word_count >= INT32_MAX) return FW_TOO_MANY_WORDS;
    if (word_count > table->word_capacity) {
        const size_t bytes = (size_t)compute_capacity((word_count + 1) * (int64_t)sizeof(int64_t));
        int64_t *starts = realloc(table->starts, bytes);
        if (!starts) return FW_NO_MEMORY;
        starts[0] = 0;
        table->starts = starts;
        int64_t *counts = realloc(table->counts, bytes);
        if (!counts) return FW_NO_MEMORY;
        table->counts = counts;
        table->word_capacity = (int64_t)(bytes / sizeof(int64_t)) - 1;
    }
    return reserve_slots(table, word_count);
}

static int append_word(fw_word_table *table, fw_word word, uint64_t hash, void *slot) {
    const int64_t start = table->starts[table->word_count];
    const int64_t end = start + word.length + 1;
    if (end + READ_PADDING > table->text_capacity) {
        char *text = realloc(table->text, (size_t)compute_capacity(end + READ_PADDING));
        if (!text) return FW_NO_MEMORY;
        table->text = text;
        table->text_capacity = compute_capacity(end + READ_PADDING);
    }
    memcpy(table->text + start, word.bytes, word.length);
    table->text[end - 1] = '\n';
    fill_slot(table, slot, word, hash, table->word_count);
    table->counts[table->word_count] = 0;
    table->starts[++table->word_count] = end;
    return 0;
}

int fw_table_add(fw_word_table *table, const fw_word *words, int word_count, const int64_t *counts,
                 int32_t *ids) {
    uint64_t hashes[FW_WORD_BATCH];
    int error = reserve_words(table, (int64_t)table->word_count + word_count);
    if (error) return error;
    hash_and_prefetch(table, words, word_count, hashes);
    for (int i = 0; i < word_count; i++) {
        const lookup_result result = find_slot(table, words[i], hashes[i]);
        ids[i] = result.id < 0 ? table->word_count : result.id;
        if (result.id >= 0) continue;
        error = append_word(table, words[i], hashes[i], result.slot);
        if (error) return error;
    }
    for (int i = 0; i < word_count; i++) table->counts[ids[i]] += counts ? counts[i] : 1;
    return 0;
}

void fw_table_find(const fw_word_table *table, const fw_word *words, int word_count, int32_t *ids) {
    uint64_t hashes[FW_WORD_BATCH];
    if (table->slots) hash_and_prefetch(table, words, word_count, hashes);
    for (int i = 0; i < word_count; i++)
        ids[i] = table->slots ? find_slot(table, words[i], hashes[i]).id : -1;
}

int fw_table_merge(fw_word_table *table, const fw_word_table *source, int32_t *ids) {
    int error = 0;
    for (int64_t first = 0; first < source->word_count && !error; first += FW_WORD_BATCH) {
        fw_word words[FW_WORD_BATCH];
        int count = get_word_batch(source, first, words);
        error = fw_table_add(table, words, count, source->counts + first, ids + first);
    }
    return error;
}

int fw_table_add_integers(fw_word_table *table, const int64_t *values, int64_t count, int32_t *ids) {
    int error = 0;
    for (int64_t first = 0; first < count && !error; first += FW_WORD_BATCH) {
        fw_word words[FW_WORD_BATCH];
        int word_count = (int)FW_MIN(FW_WORD_BATCH, count - first);
        for (int i = 0; i < word_count; i++)
            words[i] = (fw_word){(const char *)(values + first + i), sizeof *values};
        error = fw_table_add(table, words, word_count, NULL, ids + first);
    }
    return error;
}

void fw_table_shrink(fw_word_table *table) {
    free(table->slots);
    table->slots = NULL;
    table->slot_count = 0;
}

void fw_table_free(fw_word_table *table) {
    free(table->slots);
    free(table->text);
    free(table->starts);
    free(table->counts);
}
