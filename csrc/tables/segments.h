/* Sorts the segments of an array: a node's neighbors, or a group's events. */
#ifndef FW_SEGMENTS_H
#define FW_SEGMENTS_H

#include "platform.h"

/* Stably sorts each range [offsets[i], offsets[i + 1]) of `keys`, which are signed integers of 4
 * or 8 bytes. `values`, unless NULL, move with their keys. Returns 0, or -1 if out of memory. */
int fw_sort_segments(const int64_t *offsets, int64_t segment_count, void *keys, int key_bytes,
                     int32_t *values);

#endif
