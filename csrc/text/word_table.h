/* A hash table that counts byte strings and assigns ids in order of first appearance. */
#ifndef FW_WORD_TABLE_H
#define FW_WORD_TABLE_H

#include "platform.h"

#define FW_NO_MEMORY (-1)
#define FW_TOO_MANY_WORDS (-2)

/* Most words fit in `prefix`, so a lookup rarely reads anything but its slot. */
typedef struct {
    uint64_t prefix;   /* the first 8 bytes, zero-padded */
    uint32_t length; /* 0 in an empty slot */
    int32_t id;
} fw_slot;

/* To initialize, zero the struct and set `seed` and `max_wide_slots`. A table with more slots
 * uses narrow ones: a uint32_t with id + 1 in the low log2(slot_count) bits and a hash tag above.
 * They take a quarter of the memory, and a successful lookup costs two more cache misses. */
typedef struct {
    uint64_t seed;
    void *slots;
    int64_t slot_count, max_wide_slots;
    int32_t word_count;
    char *text;      /* the words, each followed by a newline */
    int64_t *starts; /* word i is text[starts[i] .. starts[i + 1] - 2] */
    int64_t *counts;
    int64_t text_capacity, word_capacity;
} fw_word_table;

void fw_table_free(fw_word_table *table);

/* Frees the hash slots, which the next addition rebuilds. */
void fw_table_shrink(fw_word_table *table);

typedef struct {
    const char *bytes; /* at least 8 are readable, however short the word */
    uint32_t length;   /* at least 1 */
} fw_word;

/* The maximum word_count of fw_table_add and fw_table_find. */
#define FW_WORD_BATCH 256

/* Writes the words' ids, and adds counts[i] to each count, or 1 if `counts` is NULL.
 * Returns 0 or an error. */
int fw_table_add(fw_word_table *table, const fw_word *words, int word_count, const int64_t *counts,
                 int32_t *ids);

/* Writes the words' ids, or -1 for a missing word. Invalid after fw_table_shrink. */
void fw_table_find(const fw_word_table *table, const fw_word *words, int word_count, int32_t *ids);

/* Adds every word of `source` with its count, and writes their ids in `table`. */
int fw_table_merge(fw_word_table *table, const fw_word_table *source, int32_t *ids);

/* Adds each integer as an 8-byte word. */
int fw_table_add_integers(fw_word_table *table, const int64_t *values, int64_t count, int32_t *ids);

#endif
