"""The only module that calls CuPy: memory, streams, compilation and launches."""

import contextlib
import functools
import importlib.resources
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.parameters.arrays import MEMORY_HINT, Floats

# A CuPy array. It stays allocated as long as it is referenced.
type Buffer = Any

WARP_SIZE = 32
MAX_WARPS_PER_MULTIPROCESSOR = 16
CPU_HINT = "to train on the CPU, set device='cpu'"
COMPILER_OPTIONS = ("-std=c++17",)

_SOURCE_FILES = {
    "word2vec": ("rows.cuh", "sampling.cuh", "logistic_step.cuh", "word2vec.cu"),
    "glove": ("rows.cuh", "glove.cu"),
}
# Each stream has a thread. While one thread copies data or waits for the GIL, the kernels of the
# others keep the GPU busy.
_MAX_STREAMS = 4
_MIN_WARPS_PER_STREAM = 64
_TRANSFER_BLOCK_BYTES = 2**25


def compute_row_width(vector_size: int) -> int:
    """Returns the number of float4 values that hold a vector."""
    return -(-vector_size // 4)


def count_streams(warp_count: int) -> int:
    """Returns the number of concurrent kernels among which the warps are divided."""
    return max(1, min(_MAX_STREAMS, warp_count // _MIN_WARPS_PER_STREAM))


def build_source(kernel_name: str, vector_size: int, skip_gram: bool = False) -> str:
    """Returns one translation unit, so that CuPy's disk cache is keyed by all of its text."""
    directory = importlib.resources.files(__package__) / "kernels"
    header = (
        f"#define ROW_WIDTH {compute_row_width(vector_size)}\n#define SKIP_GRAM {skip_gram:d}\n"
    )
    return header + "".join(
        (directory / name).read_text("ascii") for name in _SOURCE_FILES[kernel_name]
    )


def define_arguments(pointers: str, int64: str, int32: str, float32: str) -> np.dtype[np.void]:
    """Returns the layout of a kernel's `Arguments`, from its field names grouped by type."""
    groups = {"u8": pointers, "i8": int64, "i4": int32, "f4": float32}
    fields = [(name, code) for code, names in groups.items() for name in names.split()]
    return np.dtype(fields, align=True)


class Device:
    """The first visible GPU. Transfers and launches belong inside `use_stream`.

    Raises:
        ModuleNotFoundError: CuPy is not installed.
        OSError: There is no usable GPU or driver.
    """

    def __init__(self) -> None:
        self._cupy = import_extra("cupy", "cuda", "training on a GPU")
        try:
            self._cupy.cuda.runtime.getDeviceCount()
            self._handle = self._cupy.cuda.Device(0)
            attributes = self._handle.attributes
        except RuntimeError as error:
            raise OSError(f"no usable NVIDIA GPU was found ({error}); {CPU_HINT}") from None
        self.multiprocessor_count: int = attributes["MultiProcessorCount"]
        self.shared_bytes_per_multiprocessor: int = attributes["MaxSharedMemoryPerMultiprocessor"]
        self._streams: dict[int, Any] = {}
        self._kernels: dict[str, Any] = {}

    def get_free_bytes(self) -> int:
        with self._handle:
            pooled_bytes = self._cupy.get_default_memory_pool().free_bytes()
            return int(self._handle.mem_info[0] + pooled_bytes)

    def require_memory(self, byte_count: int, description: str) -> int:
        """Returns the bytes that stay free after allocating `byte_count`, or raises MemoryError."""
        free_bytes = self.get_free_bytes()
        if byte_count > free_bytes:
            raise MemoryError(
                f"{description} needs {byte_count / 2**20:,.0f} MiB of GPU memory, and "
                f"{free_bytes / 2**20:,.0f} MiB are free; {MEMORY_HINT}; {CPU_HINT}"
            )
        return free_bytes - byte_count

    def release_memory(self) -> None:
        """Returns the buffers that are no longer referenced to the driver."""
        with self._handle:
            self._cupy.get_default_memory_pool().free_all_blocks()

    @contextlib.contextmanager
    def use_stream(self, index: int = 0) -> Iterator[None]:
        """Runs the block's work on a stream, and waits for it on exit."""
        with self._handle:
            if index not in self._streams:
                self._streams[index] = self._cupy.cuda.Stream(non_blocking=True)
            with self._streams[index] as stream:
                try:
                    yield
                finally:
                    stream.synchronize()

    def allocate(self, shape: int | tuple[int, ...], dtype: Any = np.float32) -> Buffer:
        return self._cupy.empty(shape, dtype)

    def upload(self, array: NDArray[Any] | None) -> Buffer:
        """Returns a copy on the device, or None for None."""
        if array is None:
            return None
        buffer = self.allocate(array.shape, array.dtype)
        buffer.set(array)
        return buffer

    def compile_kernel(self, source: str) -> Any:
        if source not in self._kernels:
            kernel = self._cupy.RawKernel(source, "train", COMPILER_OPTIONS)
            try:
                with self._handle:
                    kernel.compile()
            except (self._cupy.cuda.compiler.CompileException, RuntimeError) as error:
                raise OSError(f"CuPy cannot compile for this GPU ({error}); {CPU_HINT}") from error
            self._kernels[source] = kernel
        return self._kernels[source]

    def launch(
        self,
        kernel: Any,
        layout: np.dtype[np.void],
        arguments: Mapping[str, Any],
        warp_count: int,
        shared_bytes: int = 0,
    ) -> None:
        """Starts a kernel. The caller references the buffers until the stream is synchronized."""
        values = (
            _get_address(arguments[name]) if layout[name] == np.uint64 else arguments[name]
            for name in layout.names or ()
        )
        structure = np.array([tuple(values)], layout)
        kernel((warp_count,), (WARP_SIZE,), (structure,), shared_mem=shared_bytes)


@functools.cache
def open_device() -> Device:
    return Device()


def _get_address(buffer: Buffer) -> int:
    return 0 if buffer is None else int(buffer.data.ptr)


def _iterate_blocks(buffer: Buffer, matrix: Floats) -> Iterator[tuple[Buffer, Floats]]:
    step = max(1, _TRANSFER_BLOCK_BYTES // (4 * buffer.shape[1]))
    for start in range(0, len(matrix), step):
        yield buffer[start : start + step], matrix[start : start + step]


def write_matrix(buffer: Buffer, matrix: Floats) -> None:
    """Copies a matrix to a buffer of as many rows. Any further columns receive zeros."""
    padding = buffer.shape[1] - matrix.shape[1]
    for destination, block in _iterate_blocks(buffer, matrix):
        destination.set(np.pad(block, ((0, 0), (0, padding))) if padding else block)


def read_matrix(buffer: Buffer, matrix: Floats) -> None:
    """The inverse of `write_matrix`, into a C-contiguous matrix."""
    for source, block in _iterate_blocks(buffer, matrix):
        if source.shape == block.shape:
            source.get(out=block)
        else:
            block[:] = source.get()[:, : block.shape[1]]
