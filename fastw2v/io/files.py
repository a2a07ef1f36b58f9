"""Opens inputs and outputs by name, with compression selected by the extension."""

import codecs
import contextlib
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Buffer, Iterable, Iterator
from typing import IO

from fastw2v.io import atomic
from fastw2v.io.compression import (
    EXTENSIONS,
    get_compression_extension,
    open_compressor,
    open_decompressor,
)

type Path = str | os.PathLike[str]

STANDARD_OUTPUT = "-"
COMPRESSION_SIGNATURES = (b"\x1f\x8b", b"\xfd7zXZ", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")

_LFS_SIGNATURE = b"version https://git-lfs.github.com/spec/"
_DESCRIPTION_BY_SIGNATURE = {
    rb"\x80[\x02-\x05]": (
        "a pickle; if gensim saved it, use the load method of its class, such as "
        "KeyedVectors.load or Word2Vec.load"
    ),
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "UTF-32 text; save it as UTF-8, or pass encoding='utf-32'",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as UTF-8, or pass encoding='utf-16'",
    b"|".join([*map(re.escape, COMPRESSION_SIGNATURES), rb"BZh[1-9]1AY&SY"]): (
        "compressed; unpack it, or end its name in .gz, .bz2, .xz, .zst or .zip"
    ),
    rb"\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a": "compressed with lz4, 7-Zip or RAR; unpack it first",
    rb"(?s).{257}ustar(\x0000|  \0)": "a tar archive; unpack it first",
    rb"\xba\x16\x4f\x2f": "a fastText model; use load_facebook_vectors or load_facebook_model",
    rb"\x93NUMPY": "a NumPy array; read it with numpy.load, or as vectors from a .npy file",
    rb"PAR1\x15": "a Parquet table, which is read only from an uncompressed file, beside no text",
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office document; export it as text",
    re.escape(_LFS_SIGNATURE): "a Git LFS pointer instead of the data; run `git lfs pull`",
}


def resolve_local_path(path: Path) -> str:
    """Returns the path with `~` expanded. Raises ValueError for a URL."""
    name = os.path.expanduser(path)
    if re.match(r"[a-z][a-z0-9]+://", name):
        raise ValueError(f"{name}: only local files can be used; download it first")
    return name


def describe_known_format(start: bytes) -> str | None:
    """Returns the format that a file's first bytes identify, with a hint, or else None."""
    descriptions = _DESCRIPTION_BY_SIGNATURE.items()
    return next((text for pattern, text in descriptions if re.match(pattern, start)), None)


def reject_known_formats(start: bytes, name: str) -> None:
    """Raises ValueError if a file's first bytes identify a format other than UTF-8 text."""
    if description := describe_known_format(start):
        raise ValueError(f"{name} is {description}")


def strip_compression_extension(name: str) -> str:
    return os.path.splitext(name)[0] if name.lower().endswith(EXTENSIONS) else name


def get_uncompressed_size(path: Path) -> int | None:
    """Returns the number of bytes that `open_input` yields, if it is known without reading."""
    name = resolve_local_path(path)
    is_plain = os.path.isfile(name) and not get_compression_extension(name)
    return os.path.getsize(name) if is_plain else None


def get_file_version(descriptor: int) -> tuple[int, int]:
    """Returns the size and the modification time, which any write changes."""
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


def create_changed_error(name: str) -> OSError:
    return OSError(errno.ESTALE, "the file was truncated or overwritten while in use", name)


class _InputFile(io.FileIO):
    """A file whose reads raise OSError once it is truncated or overwritten. Appending is valid."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_regular = stat.S_ISREG(os.fstat(self.fileno()).st_mode)
        self._version = get_file_version(self.fileno())
        self._last_block = (0, b"")  # The offset and the final bytes of the last read.

    def readinto(self, buffer: Buffer) -> int:
        byte_count = super().readinto(buffer) or 0
        self._check_unchanged(memoryview(buffer)[:byte_count])
        return byte_count

    def readall(self) -> bytes:
        data = super().readall()
        self._check_unchanged(memoryview(data))
        return data

    def _check_unchanged(self, data: memoryview) -> None:
        if not self._is_regular:
            return
        offset = self.tell()
        version = get_file_version(self.fileno())
        if version != self._version:
            block_offset, block = self._last_block
            self.seek(block_offset)
            if version[0] < self._version[0] or self.read(len(block)) != block:
                raise create_changed_error(str(self.name))
            self.seek(offset)
            self._version = version
        if block := bytes(data[-4096:]):
            self._last_block = (offset - len(block), block)


def open_raw_input(path: Path) -> io.BufferedReader:
    """Opens a file without decompression. Reads raise OSError if it is truncated meanwhile."""
    return io.BufferedReader(_InputFile(resolve_local_path(path)))


@contextlib.contextmanager
def open_input(path: Path, member: str | None = None) -> Iterator[IO[bytes]]:
    """Yields a file's bytes, decompressed according to its extension.

    A zip must hold one file, unless `member` names one.
    """
    name = resolve_local_path(path)
    if member is not None and get_compression_extension(name) != ".zip":
        raise ValueError(f"member={member!r} needs a zip file, got {name}")
    with open_raw_input(name) as raw:
        start = raw.peek(64)[:64]
        if start.startswith(_LFS_SIGNATURE):
            reject_known_formats(start, name)
        if not (extension := get_compression_extension(name)):
            yield raw
            return
        if start.isascii() and not start.startswith((b"BZh", b"PK", b"P*M")):
            raise ValueError(
                f"{name} is corrupt, or is not a {extension} file: it starts with {start!r}"
            )
        with open_decompressor(raw, name, member) as file:
            yield file


def read_text(path: Path, encoding: str = "utf-8", errors: str = "strict") -> str:
    """Returns a small file's text, without a byte order mark."""
    name = os.fspath(path)
    with open_input(path) as file:
        data = file.read()
    if codecs.lookup(encoding).name.startswith("utf-8"):
        reject_known_formats(data, name)
    try:
        text = data.decode(encoding, errors).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        excerpt = data[max(0, error.start - 20) : error.end + 20]
        raise ValueError(
            f"{name}, line {line_number}: not valid {encoding}: {excerpt!r}; pass encoding=..."
        ) from None
    if "\0" in text:
        raise ValueError(
            f"{name} has NUL bytes, so it is binary or UTF-16: it starts with {data[:40]!r}; "
            "for UTF-16, pass encoding='utf-16-le'"
        )
    return text


def _is_stream(name: str) -> bool:
    """Returns whether `name` is a pipe or a device, which can be written but not replaced."""
    if name == STANDARD_OUTPUT or name.startswith(("/dev/stdout", "/dev/fd/")):
        return True
    return os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)


def _check_extension(name: str, compress: bool) -> None:
    if not compress and get_compression_extension(name):
        raise ValueError(f"{name}: the native format is mapped, so it cannot be compressed")
    if name.lower().endswith((".zip", ".lz4", ".7z")):
        raise ValueError(f"{name}: only {', '.join(EXTENSIONS)} are written compressed")


def check_writable(path: Path, compress: bool = True) -> None:
    """Raises what `open_atomic_output` would, so that a long job fails before it starts."""
    name = resolve_local_path(path)
    _check_extension(name, compress)
    if not _is_stream(name):
        with atomic.open_temporary_file(name):
            pass


def check_output_path(
    output: Path,
    inputs: Iterable[Path | None],
    directories: Iterable[Path] = (),
    compress: bool = True,
) -> None:
    """Raises if `output` is not writable, is an input, or is inside an input directory.

    Args:
        output: The path that will be written.
        inputs: Every path that is read. "-" is standard input, and None is skipped. Links to
            the same file are detected.
        directories: Paths whose files are all read, if they are directories.
        compress: Whether the output format can be compressed.
    """
    name = resolve_local_path(output)
    check_writable(name, compress)
    for path in filter(None, inputs):
        input_status = os.stat(0 if path == "-" else resolve_local_path(path))
        if os.path.isfile(name) and os.path.samestat(os.stat(name), input_status):
            raise ValueError(f"{name} is also an input; choose another output")
    for directory in filter(os.path.isdir, map(resolve_local_path, directories)):
        if os.path.realpath(name).startswith(os.path.join(os.path.realpath(directory), "")):
            raise ValueError(
                f"the next run would read the output {name} as text; put it outside {directory}"
            )


def check_distinct_outputs(first: Path, second: Path | None) -> None:
    """Raises ValueError if one call's two outputs would replace each other."""
    if second is not None and os.path.realpath(first) == os.path.realpath(second):
        raise ValueError(f"both outputs are the same file, {os.fspath(first)}; name two files")


@contextlib.contextmanager
def _open_for_append(name: str) -> Iterator[IO[bytes]]:
    """Yields a stream, or a file that is truncated to its old size if the block fails."""
    if name in (STANDARD_OUTPUT, "/dev/stdout"):  # Windows has no such device.
        if sys.stdout is not None:
            sys.stdout.flush()
        with open(1, "wb", closefd=False) as file:
            yield file
        return
    old_size = os.path.getsize(name) if os.path.isfile(name) else 0
    try:
        with open(name, "ab") as file:
            yield file
    except BaseException:
        if os.path.isfile(name) and not _is_stream(name):
            os.truncate(name, old_size)
        raise


@contextlib.contextmanager
def open_atomic_output(
    path: Path, append: bool = False, compress: bool = True
) -> Iterator[IO[bytes]]:
    """Yields a file compressed according to its extension. On failure, `path` is unchanged."""
    name = resolve_local_path(path)
    _check_extension(name, compress)
    open_output = _open_for_append if append or _is_stream(name) else atomic.replace_file
    with open_output(name) as raw, open_compressor(raw, name) as file:
        yield file
