#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "lease.h"

#ifdef __linux__
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* SIGURG is ignored by default, so a late delivery cannot terminate the process. */
#define LEASE_SIGNAL SIGURG
#define MAX_LEASES 256

enum { FREE, HELD, BUSY, COPIED, LOST };

typedef struct {
    atomic_int state;
    int descriptor;
    int protection;
    void *address;
    size_t size;
    struct timespec modified;
} Lease;

static Lease leases[MAX_LEASES];
static char copy_directory[4096];

static int is_unmodified(const Lease *lease) {
    struct stat status;
    return fstat(lease->descriptor, &status) == 0 && (size_t)status.st_size == lease->size &&
           status.st_mtim.tv_sec == lease->modified.tv_sec &&
           status.st_mtim.tv_nsec == lease->modified.tv_nsec;
}

/* Closes `copy`. Reads the mapping instead of the file, to keep copy-on-write edits. */
static int remap_to_copy(const Lease *lease, int copy) {
    if (copy < 0) return 0;
    size_t offset = 0;
    while (offset < lease->size) {
        ssize_t count = write(copy, (char *)lease->address + offset, lease->size - offset);
        if (count <= 0) break;
        offset += (size_t)count;
    }
    /* The kernel revokes a lease after fs.lease-break-time, so the writer may have started. */
    int is_remapped = offset == lease->size && is_unmodified(lease) &&
                      mmap(lease->address, lease->size, lease->protection, MAP_PRIVATE | MAP_FIXED,
                           copy, 0) != MAP_FAILED;
    close(copy);
    return is_remapped;
}

/* Async-signal-safe: it makes only system calls. */
static void handle_lease_breaks(int signal_number) {
    (void)signal_number;
    int saved_errno = errno;
    for (Lease *lease = leases; lease < leases + MAX_LEASES; lease++) {
        int expected = HELD;
        if (lease->state != HELD || fcntl(lease->descriptor, F_GETLEASE) == F_RDLCK ||
            !atomic_compare_exchange_strong(&lease->state, &expected, BUSY))
            continue;
        int is_copied =
            remap_to_copy(lease, open(copy_directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) ||
            remap_to_copy(lease, (int)syscall(SYS_memfd_create, "fastw2v", 0));
        fcntl(lease->descriptor, F_SETLEASE, F_UNLCK);
        lease->state = is_copied ? COPIED : LOST;
    }
    errno = saved_errno;
}

/* A lease belongs to an open file description, so each process needs a description of its own. */
static int reopen_with_lease(int descriptor) {
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    int reopened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (reopened < 0) return -1;
    if (fcntl(reopened, F_SETOWN, getpid()) == 0 && fcntl(reopened, F_SETSIG, LEASE_SIGNAL) == 0 &&
        fcntl(reopened, F_SETLEASE, F_RDLCK) == 0)
        return reopened;
    close(reopened);
    return -1;
}

static void renew_leases_after_fork(void) {
    for (Lease *lease = leases; lease < leases + MAX_LEASES; lease++) {
        if (lease->state != HELD && lease->state != BUSY) continue;
        int inherited = lease->descriptor;
        lease->state = LOST;
        lease->descriptor = reopen_with_lease(inherited);
        close(inherited);
        if (lease->descriptor >= 0 && is_unmodified(lease)) lease->state = HELD;
        else fcntl(lease->descriptor, F_SETLEASE, F_UNLCK);
    }
    handle_lease_breaks(0);
}

/* Fails if the application has its own disposition for the signal. */
static int install_handler(const char *temporary_directory) {
    struct sigaction action;
    sigaction(LEASE_SIGNAL, NULL, &action);
    if (action.sa_handler != SIG_DFL) return action.sa_handler == handle_lease_breaks;
    if (!copy_directory[0]) {
        snprintf(copy_directory, sizeof copy_directory, "%s", temporary_directory);
        pthread_atfork(NULL, NULL, renew_leases_after_fork);
    }
    memset(&action, 0, sizeof action);
    action.sa_handler = handle_lease_breaks;
    action.sa_flags = SA_RESTART;
    return sigaction(LEASE_SIGNAL, &action, NULL) == 0;
}

int acquire_lease(int descriptor, void *address, size_t size, int is_writable,
                  const char *temporary_directory) {
    int slot = 0;
    while (slot < MAX_LEASES && leases[slot].state != FREE) slot++;
    struct stat status;
    if (slot == MAX_LEASES || fstat(descriptor, &status) || !install_handler(temporary_directory))
        return -1;
    Lease *lease = &leases[slot];
    lease->descriptor = reopen_with_lease(descriptor);
    if (lease->descriptor < 0) return -1;
    lease->protection = is_writable ? PROT_READ | PROT_WRITE : PROT_READ;
    lease->address = address;
    lease->size = size;
    lease->modified = status.st_mtim;
    lease->state = HELD;
    handle_lease_breaks(0); /* A signal may have arrived before the state was HELD. */
    return slot;
}

int is_lease_intact(int slot) {
    Lease *lease = &leases[slot];
    if (lease->state == HELD && fcntl(lease->descriptor, F_GETLEASE) == F_RDLCK) return 1;
    while (lease->state == BUSY) sched_yield();
    return lease->state == COPIED;
}

void release_lease(int slot) {
    Lease *lease = &leases[slot];
    for (;;) {
        int state = lease->state;
        if (state != BUSY && atomic_compare_exchange_strong(&lease->state, &state, FREE)) break;
        sched_yield();
    }
    if (lease->descriptor >= 0) close(lease->descriptor);
}

#else
int acquire_lease(int descriptor, void *address, size_t size, int is_writable,
                  const char *temporary_directory) {
    (void)descriptor, (void)address, (void)size, (void)is_writable, (void)temporary_directory;
    return -1;
}

int is_lease_intact(int slot) { return slot < 0; }

void release_lease(int slot) { (void)slot; }
#endif
