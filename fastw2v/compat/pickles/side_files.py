"""Reads and writes the arrays that gensim stores beside a pickle."""

import errno
import math
import os
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.resources import get_usable_core_count, require_memory
from fastw2v._runtime.threads import run_tasks
from fastw2v.io.mapping import map_file

_BLOCK_BYTES = 1 << 23
_MAX_READER_COUNT = 8


def get_side_extension(pickle_name: str) -> str:
    return "npz" if pickle_name.endswith((".gz", ".bz2")) else "npy"


def write_side_file(file: IO[bytes], name: str, array: NDArray[Any]) -> None:
    array = np.ascontiguousarray(array)
    if name.endswith(".npz"):
        np.savez_compressed(file, val=array, allow_pickle=False)
    else:
        np.save(file, array, allow_pickle=False)


def read_side_file(name: str, mmap: str | None) -> NDArray[Any]:
    """Returns the array in a .npy or .npz file. An array of objects raises ValueError."""
    if not os.path.isfile(name):
        reason = "a side file of gensim's model is missing; copy it beside the model"
        raise FileNotFoundError(errno.ENOENT, reason, name)
    if mmap and name.endswith(".npz"):
        raise OSError(f"{name} is compressed, so it cannot be mapped; pass mmap=None")
    try:
        if not name.endswith(".npz"):
            return _read_npy(name, mmap)
        with zipfile.ZipFile(name) as archive, archive.open("val.npy") as file:
            _read_header(file, archive.getinfo("val.npy").file_size)
            file.seek(0)
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the side file {name} is invalid: {error}") from None


def _read_header(file: IO[bytes], file_size: int) -> tuple[tuple[int, ...], Any, np.dtype[Any]]:
    """Returns the shape, the order and the dtype, after checking them against the file's size."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError("it has dtype object, which is a pickle and could run code")
    if (expected_size := file.tell() + math.prod(shape) * dtype.itemsize) > file_size:
        raise ValueError(f"it has {file_size:,} bytes; expected {expected_size:,} from its header")
    return shape, "F" if is_fortran_order else "C", dtype


def _read_npy(name: str, mmap: str | None) -> NDArray[Any]:
    with open(name, "rb") as file:
        shape, order, dtype = _read_header(file, os.fstat(file.fileno()).st_size)
        offset = file.tell()
        if mmap == "r+":
            return np.memmap(name, dtype, "r+", offset, shape, order)
        if mmap:
            mapping = map_file(file, name, mmap == "c")
            mapped = np.ndarray.__new__(np.memmap, shape, dtype, mapping, offset, None, order)
            vars(mapped).update(filename=os.path.abspath(name), offset=offset, mode=mmap)
            return mapped
    require_memory(math.prod(shape) * dtype.itemsize, name, "pass mmap='r'")
    array = np.empty(shape, dtype, order)
    data = array.reshape(-1, order="A").view(np.uint8).data

    def read_block(_thread_index: int, start: int) -> None:
        block = data[start : start + _BLOCK_BYTES]
        with open(name, "rb") as file:
            file.seek(offset + start)
            if file.readinto(block) != len(block):
                raise ValueError("it was truncated while it was read")

    reader_count = min(get_usable_core_count(), _MAX_READER_COUNT)
    run_tasks(read_block, range(0, len(data), _BLOCK_BYTES), reader_count)
    return array
