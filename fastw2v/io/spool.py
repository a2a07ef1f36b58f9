"""Arrays of unknown length, in memory up to a budget and in temporary files beyond it."""

import mmap
import weakref
from typing import IO

import numpy as np
from numpy.typing import NDArray


class Spool[Scalar: np.generic]:
    """An append-only array. Its file is unnamed, so it cannot outlive the process."""

    def __init__(self, dtype: type[Scalar]) -> None:
        self._dtype = dtype
        self._memory = bytearray()  # Grows by realloc, which moves pages and copies nothing.
        self._file: IO[bytes] | None = None

    @property
    def bytes_in_memory(self) -> int:
        return len(self._memory)

    def append(self, values: NDArray[Scalar]) -> None:
        if self._file is None:
            self._memory += values.data
        else:
            write_temporary(self._file, values.data)

    def spill(self) -> None:
        """Moves the current and all later values to disk."""
        if self._file is None:
            self._file = create_temporary_file(self)
            write_temporary(self._file, memoryview(self._memory))
            self._memory = bytearray()

    def finish(self) -> NDArray[Scalar]:
        """Returns the values as a read-only array."""
        if self._file is None or not self._file.tell():
            return np.frombuffer(memoryview(self._memory).toreadonly(), self._dtype)
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(len(mapped) // np.dtype(self._dtype).itemsize, self._dtype, mapped)


def create_temporary_file(owner: object) -> IO[bytes]:
    """Returns an unnamed, unbuffered file that closes when `owner` is garbage collected."""
    import tempfile

    file = tempfile.TemporaryFile(buffering=0, prefix="fastw2v-")  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def write_temporary(file: IO[bytes], data: memoryview) -> None:
    try:
        remaining = data.cast("B") if data.nbytes else memoryview(b"")
        while remaining:
            remaining = remaining[file.write(remaining) :]
    except OSError as error:
        import tempfile

        raise OSError(
            error.errno,
            f"cannot write temporary data in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a directory with more free space, or raise the memory budget",
        ) from None
