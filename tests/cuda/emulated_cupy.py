"""The part of CuPy that the back end calls, on host memory and on warp_emulator.h."""

import contextlib
import ctypes
import functools
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np

EMULATOR_PATH = Path(__file__).with_name("warp_emulator.h")
COMPILER = [
    "g++",
    "-std=c++17",
    "-O1",
    "-shared",
    "-fPIC",
    "-fno-gnu-unique",
    "-Wno-unknown-pragmas",
]
MAX_SHARED_BYTES = 48 * 1024

_launch_lock = threading.Lock()


@functools.cache
def compile_source(source, architecture):
    with tempfile.TemporaryDirectory() as directory:
        library_path = f"{directory}/kernel.so"
        options = [f"-D__CUDA_ARCH__={architecture}0", "-include", EMULATOR_PATH]
        command = [*COMPILER, *options, "-x", "c++", "-", "-o", library_path]
        subprocess.run(command, input=f"{source}\nDEFINE_LAUNCH", text=True, check=True)
        launch = ctypes.CDLL(library_path).launch
    launch.restype = ctypes.c_char_p
    return launch


class Array:
    """Has no arithmetic and no conversion to NumPy, since the host cannot read device memory."""

    def __init__(self, values):
        self._values = values
        self.shape = values.shape
        self.data = SimpleNamespace(ptr=values.ctypes.data)

    def __getitem__(self, rows):
        return Array(self._values[rows])

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self._values.dtype)
        self._values[...] = array

    def get(self, out=None):
        if out is None:
            return self._values.copy()
        assert (out.shape, out.dtype) == (self.shape, self._values.dtype)
        assert out.flags.c_contiguous
        out[...] = self._values
        return out


class RawKernel:
    def __init__(self, architecture, source, name, options):
        assert f"{name}(const Arguments" in source
        self.compile = functools.partial(compile_source, source, architecture)

    def __call__(self, grid, block, arguments, shared_mem):
        (structure,) = arguments
        assert block == (32,)
        assert grid[0] > 0
        assert shared_mem <= MAX_SHARED_BYTES
        with _launch_lock:
            error = self.compile()(structure.tobytes(), structure.nbytes, grid[0], shared_mem)
        assert error is None


class Stream(contextlib.nullcontext):
    def __init__(self, non_blocking):
        super().__init__(self)

    def synchronize(self):
        """Emulated work is synchronous."""


class EmulatedCupy:
    """Substitutes for the module.

    Attributes:
        handle: What `cuda.Device` returns. Tests set its `mem_info`.
    """

    def __init__(self, architecture=90, multiprocessor_count=1):
        self.handle = contextlib.nullcontext()
        self.handle.mem_info = 2**33, 2**33
        self.handle.attributes = {
            "MultiProcessorCount": multiprocessor_count,
            "MaxSharedMemoryPerMultiprocessor": 228 * 1024,
        }
        self.cuda = SimpleNamespace(
            Device=lambda _index: self.handle,
            Stream=Stream,
            compiler=SimpleNamespace(CompileException=subprocess.CalledProcessError),
            runtime=SimpleNamespace(getDeviceCount=lambda: 1),
        )
        self.RawKernel = functools.partial(RawKernel, architecture)

    def empty(self, shape, dtype):
        """Sets every bit, so that reading an unwritten float gives NaN."""
        values = np.empty(shape, dtype)
        values.view(np.uint8).fill(255)
        return Array(values)

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)
