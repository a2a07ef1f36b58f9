"""File leases that keep a mapping valid. csrc/io/lease.h describes the mechanism."""

cdef extern from "io/lease.h":
    int acquire_lease(int, void *, size_t, int, const char *)
    bint is_lease_intact(int)
    void release_lease(int)


def acquire(int descriptor, const unsigned char[::1] mapping, bint is_writable, bytes directory):
    """Returns the slot index of a new lease, or -1 if the file cannot be leased."""
    return acquire_lease(descriptor, <void *>&mapping[0], mapping.shape[0], is_writable, directory)


def is_intact(int slot):
    return slot >= 0 and is_lease_intact(slot)


def release(int slot):
    if slot >= 0:
        release_lease(slot)
