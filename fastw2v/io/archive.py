"""The native file: named arrays in a safetensors container. docs/formats.md specifies it."""

import contextlib
import io
import json
import math
import os
import zlib
from collections.abc import Buffer, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v.io.files import Path, open_atomic_output, open_raw_input, reject_known_formats
from fastw2v.io.mapping import check_mapping, evict_pages, map_file

FORMAT_VERSION = 2

_SIGNATURE = b'{"__metadata__":{"format":"fastw2v"'
_ALIGNMENT = 64
_MAX_HEADER_BYTES = 1 << 26
_CRC_RESIDUE = 0x2144DF1C  # The CRC-32 of any bytes followed by their own CRC-32.
_BLOCK_BYTES = 1 << 22
_DTYPES = {
    "BOOL": np.dtype(bool),
    **{
        f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
        for kind in "iuf"
        for size in (1, 2, 4, 8)
        if (kind, size) != ("f", 1)
    },
}


class WrongKindError(ValueError, AttributeError):
    """Programs written for gensim try one class's `load`, and catch AttributeError."""


class ChunkedArray(NamedTuple):
    """An array that is written block by block, without being held in memory."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    blocks: Iterable[NDArray[Any]]


type Arrays = dict[str, NDArray[Any]]
type Contents = Mapping[str, NDArray[Any] | ChunkedArray]


class VersionedArrays(dict[str, NDArray[Any]]):
    """The arrays of one archive, and the format version that wrote them."""

    version: int


class _Header(NamedTuple):
    kind: str
    version: int
    data_offset: int
    entries: dict[str, Any]


class _Tensor(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int


def encode_json(value: object) -> NDArray[np.uint8]:
    """Returns a value's JSON as an array of bytes."""

    def convert_scalar(item: object) -> object:
        if not isinstance(item, np.generic):
            raise TypeError(f"a {type(item).__name__} cannot be saved: {item!r:.60}")
        return item.item()

    text = json.dumps(value, separators=(",", ":"), default=convert_scalar)
    return np.frombuffer(text.encode(), np.uint8)


def decode_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())


def _convert_to_chunked(array: NDArray[Any] | ChunkedArray) -> ChunkedArray:
    if isinstance(array, ChunkedArray):
        return array
    return ChunkedArray(array.dtype.newbyteorder("<"), array.shape, iterate_blocks(array))


def iterate_blocks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yields blocks of rows of a few megabytes. A mapped array does not stay resident."""
    check_mapping(array)
    block_rows = max(1, _BLOCK_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array), block_rows):
        yield array[start : start + block_rows]
        evict_pages(array)


def materialize_array(array: NDArray[Any] | ChunkedArray, copy: bool) -> NDArray[Any]:
    """Returns the array itself, its copy, or the concatenation of its chunks."""
    if isinstance(array, ChunkedArray):
        return np.concatenate(list(array.blocks) or [np.empty(array.shape, array.dtype)])
    check_mapping(array)
    return array.copy() if copy else array


def compute_checksum(*arrays: NDArray[Any] | Iterable[NDArray[Any]]) -> str:
    """Returns a label with the CRC-32 of arrays, each given whole or as blocks."""
    crc = 0
    for array in arrays:
        for block in iterate_blocks(array) if isinstance(array, np.ndarray) else array:
            crc = zlib.crc32(np.ascontiguousarray(block).data, crc)
    return f"checksum {crc:08x}"


def _encode_header(kind: str, arrays: Mapping[str, ChunkedArray]) -> bytes:
    dtype_names = {dtype: name for name, dtype in _DTYPES.items()}
    metadata = {"format": "fastw2v", "version": str(FORMAT_VERSION), "kind": kind}
    header: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name, (dtype, shape, _) in arrays.items():
        if dtype not in dtype_names:
            raise TypeError(f"{name} has dtype {dtype}, which cannot be saved")
        end = start + dtype.itemsize * math.prod(shape)
        header[name] = {"dtype": dtype_names[dtype], "shape": shape, "data_offsets": [start, end]}
        start = end
    text = encode_json(header).tobytes()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(8, "little") + text


def write_archive(path: Path, kind: str, arrays: Contents) -> None:
    """Writes the arrays and their checksum, and replaces `path` atomically."""
    chunked = {name: _convert_to_chunked(array) for name, array in arrays.items()}
    # Descending item size aligns every array without padding.
    chunked = dict(sorted(chunked.items(), key=lambda item: -item[1].dtype.itemsize))
    header = _encode_header(kind, chunked | {"crc32": ChunkedArray(np.dtype("u1"), (4,), ())})
    with open_atomic_output(path, compress=False) as file:
        file.write(header)
        crc = zlib.crc32(header)
        for name, (dtype, shape, blocks) in chunked.items():
            element_count = 0
            for block in blocks:
                # A copy: training may change the block between the write and the checksum.
                data = np.array(block, dtype, order="C").reshape(-1).view(np.uint8).data
                file.write(data)
                crc = zlib.crc32(data, crc)
                element_count += block.size
            if element_count != math.prod(shape):
                raise ValueError(f"{name} has {element_count} elements; expected shape {shape}")
        file.write(crc.to_bytes(4, "little"))


def has_archive_signature(start: bytes) -> bool:
    return start.startswith(_SIGNATURE, 8)


def is_archive(path: Path) -> bool:
    """Returns whether a local file is in the native format. A pipe is not, and is left unread."""
    if not os.path.isfile(os.path.expanduser(path)):
        return False
    with open_raw_input(path) as file:
        return has_archive_signature(file.read(8 + len(_SIGNATURE)))


def _create_corruption_error(path: Path, reason: object) -> ValueError:
    return ValueError(f"{os.fspath(path)} is corrupt: {reason}")


@contextlib.contextmanager
def open_archive(
    path: Path, kind: str, mode: str | None = None, verify: bool = False
) -> Iterator[VersionedArrays]:
    """Yields a file's arrays. An error raised in the block is reported as a corrupt file.

    Args:
        path: The file.
        kind: The expected class name.
        mode: None reads the arrays, "r" maps them read-only, and "c" maps them copy-on-write.
        verify: Whether to verify the checksum of a mapped file. Other files are always verified.
    """
    if mode not in (None, "r", "c"):
        raise ValueError(
            f"mmap must be None, 'r' (read-only) or 'c' (copy-on-write), got {mode!r}; "
            "to edit a checksummed file, pass mmap='c' and then save it"
        )
    with open_raw_input(path) as file:
        header = _read_header(file, path)
        if header.kind != kind:
            raise WrongKindError(
                f"{os.fspath(path)} holds {header.kind}, not {kind}; use {header.kind}.load"
            )
        tensors = _locate_tensors(header, os.fstat(file.fileno()).st_size, path)
        arrays = VersionedArrays()
        arrays.version = header.version
        mapping = map_file(file, os.fspath(path), mode == "c") if mode else None
        for name, (dtype, shape, offset) in tensors.items():
            arrays[name] = np.ndarray(shape, dtype, mapping, offset if mode else 0)
        file.seek(0)
        if mode is None:
            _check_crc(_read_blocks(file, header.data_offset, arrays, path), path)
        elif verify:
            _check_crc(iter(lambda: file.read(_BLOCK_BYTES), b""), path)
    try:
        yield arrays
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        reason = f"{error} is missing" if type(error) is KeyError else error
        raise _create_corruption_error(path, reason) from None


def read_kind(path: Path) -> str:
    """Returns the name of the class that wrote the file."""
    with open_raw_input(path) as file:
        return _read_header(file, path).kind


def _read_blocks(
    file: io.BufferedReader, data_offset: int, arrays: Arrays, path: Path
) -> Iterator[Buffer]:
    """Fills the arrays from the file, and yields each block while it is in the CPU cache."""
    yield file.read(data_offset)
    for name, array in arrays.items():
        data = array.reshape(-1).view(np.uint8).data
        for start in range(0, len(data), _BLOCK_BYTES):
            block = data[start : start + _BLOCK_BYTES]
            if file.readinto(block) != len(block):
                raise _create_corruption_error(path, f"it ends inside tensor {name!r}")
            yield block


def _check_crc(blocks: Iterable[Buffer], path: Path) -> None:
    crc = 0
    for block in blocks:
        crc = zlib.crc32(block, crc)
    if crc != _CRC_RESIDUE:
        raise _create_corruption_error(path, "its CRC-32 checksum does not match its contents")


def _read_header(file: io.BufferedReader, path: Path) -> _Header:
    name = os.fspath(path)
    start = file.read(8 + len(_SIGNATURE))
    if not has_archive_signature(start):
        reject_known_formats(start, name)
        raise ValueError(
            f"{name} is not a fastw2v file: it starts with {start!r}; "
            "for other programs' vectors, use load_word2vec_format"
        )
    data_offset = 8 + int.from_bytes(start[:8], "little")
    try:
        if not len(start) < data_offset < _MAX_HEADER_BYTES:
            raise ValueError(f"its length is {data_offset - 8:,} bytes")
        entries = json.loads(start[8:] + file.read(data_offset - len(start)))
        metadata = entries.pop("__metadata__")
        header = _Header(str(metadata["kind"]), int(metadata["version"]), data_offset, entries)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _create_corruption_error(path, f"its header is invalid: {error}") from None
    check_version(header.version, name)
    return header


def check_version(version: int, name: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, expected at most {FORMAT_VERSION}; "
            "upgrade fastw2v"
        )


def _locate_tensors(header: _Header, file_size: int, path: Path) -> dict[str, _Tensor]:
    """Returns the tensors in file order, after checking that they cover the file exactly."""
    tensors = {}
    start = 0
    try:
        entries = sorted(header.entries.items(), key=lambda item: item[1]["data_offsets"])
        for name, entry in entries:
            dtype = _DTYPES[entry["dtype"]]
            shape = tuple(entry["shape"])
            if not all(type(length) is int and length >= 0 for length in shape):
                raise ValueError(f"tensor {name!r} has shape={shape}")
            expected = [start, start + dtype.itemsize * math.prod(shape)]
            if (actual := entry["data_offsets"]) != expected:
                raise ValueError(f"tensor {name!r} has data_offsets={actual}; expected {expected}")
            tensors[name] = _Tensor(dtype, shape, header.data_offset + start)
            start = expected[1]
    except (ValueError, KeyError, TypeError) as error:
        raise _create_corruption_error(path, f"its header is invalid: {error}") from None
    if (expected_size := header.data_offset + start) != file_size:
        raise _create_corruption_error(
            path, f"it has {file_size:,} bytes; expected {expected_size:,} from its header"
        )
    return tensors
