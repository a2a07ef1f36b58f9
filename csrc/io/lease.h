/* Keeps a file mapping valid when the file is overwritten in place. Linux only.
 *
 * A read lease makes the kernel block any process that opens the file for writing or truncates
 * it, and signal the holder. The handler copies the mapping to an unnamed file, maps the copy at
 * the same address and releases the lease. Until then, processes share the file's pages. */
#ifndef FASTW2V_LEASE_H
#define FASTW2V_LEASE_H

#include <stddef.h>

/* Returns a slot index, or -1 if the file cannot be leased. Callers serialize calls. */
int acquire_lease(int descriptor, void *address, size_t size, int is_writable,
                  const char *temporary_directory);

/* Returns whether the lease is still held, or the mapping has moved to a private copy. */
int is_lease_intact(int slot);

/* Must precede munmap. */
void release_lease(int slot);

#endif
