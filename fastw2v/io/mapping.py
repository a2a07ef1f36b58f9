"""Memory-maps files so that overwriting one in place is harmless or raises an error.

Three mechanisms apply, in this order:

1. On Linux, a lease on a file of this user moves the mapping to a private copy before any write.
2. A small file that cannot be leased is copied at once.
3. For any other file, `check_mapping` compares the size and the modification time.
"""

import mmap
import os
import sys
from typing import IO, Any

from numpy.typing import NDArray

from fastw2v._native.io import lease
from fastw2v.io.files import create_changed_error, get_file_version

_MAX_COPY_BYTES = 64 << 20
# The descriptors of the open mappings. Without any, no array needs to be checked.
_descriptors: set[int] = set()


class _FileMapping(mmap.mmap):
    """A mapping that can tell whether its file has changed."""

    name: str
    version: tuple[int, int]
    descriptor = -1
    lease_slot = -1

    def close(self) -> None:
        self.__del__()
        super().close()

    # The defaults keep the functions reachable during interpreter shutdown.
    def __del__(
        self,
        release: Any = lease.release,
        close: Any = os.close,
        discard: Any = _descriptors.discard,
    ) -> None:
        release(self.lease_slot)
        if self.descriptor >= 0:
            discard(self.descriptor)
            close(self.descriptor)
        self.lease_slot = -1
        self.descriptor = -1


def map_file(file: IO[bytes], name: str, copy_on_write: bool) -> mmap.mmap:
    """Maps a whole file, read-only or copy-on-write. `name` is for error messages."""
    access = mmap.ACCESS_COPY if copy_on_write else mmap.ACCESS_READ
    options: dict[str, Any] = {} if sys.platform == "win32" else {"trackfd": False}
    version = get_file_version(file.fileno())
    mapping = _FileMapping(file.fileno(), 0, access=access, **options)
    mapping.name = name
    mapping.version = version
    mapping.descriptor = os.dup(file.fileno())
    _descriptors.add(mapping.descriptor)
    directory = os.fsencode(os.environ.get("TMPDIR") or "/tmp")
    mapping.lease_slot = lease.acquire(file.fileno(), mapping, copy_on_write, directory)
    if mapping.lease_slot < 0 and len(mapping) <= _MAX_COPY_BYTES:
        return _map_copy(file, access) or mapping
    return mapping


def _map_copy(file: IO[bytes], access: int) -> mmap.mmap | None:
    """Maps an unnamed copy, or returns None if there is no temporary space."""
    import shutil
    import tempfile

    try:
        with tempfile.TemporaryFile(prefix="fastw2v-") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.flush()
            return mmap.mmap(copy.fileno(), 0, access=access)
    except OSError:
        return None


def check_mapping(array: NDArray[Any]) -> None:
    """Raises OSError if `array` is a view of a file that has changed since it was mapped."""
    if not _descriptors:
        return
    owner: Any = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    if (
        isinstance(owner, _FileMapping)
        and get_file_version(owner.descriptor) != owner.version
        and not lease.is_intact(owner.lease_slot)
    ):
        raise create_changed_error(owner.name)


def is_mapped(array: NDArray[Any]) -> bool:
    return isinstance(array.base, mmap.mmap)


def evict_pages(array: NDArray[Any]) -> None:
    """Checks a mapped array, and drops its pages from resident memory until they are next read."""
    check_mapping(array)
    # A copy-on-write mapping may hold edits, even if this array is marked read-only.
    mapping = array.base
    if sys.platform != "win32" and isinstance(mapping, mmap.mmap) and memoryview(mapping).readonly:
        mapping.madvise(mmap.MADV_DONTNEED)
