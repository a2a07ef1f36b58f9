"""Compressed streams that yield all of their data or raise an error."""

import io
import os
import sys
import zlib
from collections.abc import Buffer, Callable
from typing import IO, Any, cast

EXTENSIONS = (".gz", ".bz2", ".xz", ".zst")

_BLOCK_BYTES = 1 << 16


def get_compression_extension(name: str) -> str:
    """Returns the lower-case extension if it is in EXTENSIONS or is ".zip", and otherwise ""."""
    return next(filter(name.lower().endswith, (*EXTENSIONS, ".zip")), "")


def _import_zstd() -> Any:
    import importlib

    package = "compression" if sys.version_info >= (3, 14) else "backports"
    return importlib.import_module(f"{package}.zstd")


class _MultistreamReader(io.RawIOBase):
    """Decompresses concatenated streams, which may be separated by zero padding.

    The standard library's bz2 and lzma files treat a corrupt later stream as the end of the file.
    """

    def __init__(self, file: IO[bytes], create_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer).cast("B")
        data = b""
        while view and not data:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._decompressor.unused_data.lstrip(b"\0")
                while not compressed:
                    if not (block := self._file.read(_BLOCK_BYTES)):
                        return 0
                    compressed = block.lstrip(b"\0")
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input and not (
                compressed := self._file.read(_BLOCK_BYTES)
            ):
                raise EOFError("the file ends before the end-of-stream marker")
            data = self._decompressor.decompress(compressed, len(view))
        view[: len(data)] = data
        return len(data)


class _CheckedReader(io.RawIOBase):
    """Converts each library's decompression errors to a ValueError that names the file."""

    def __init__(self, file: Any, name: str, error_types: tuple[type[Exception], ...]) -> None:
        self.name = name
        self._file = file
        self._error_types: tuple[type[Exception], ...] = (
            EOFError,
            OSError,
            zlib.error,
            *error_types,
        )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        try:
            return int(self._file.readinto(buffer))
        except self._error_types as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{self.name} is corrupt or truncated: {error}") from None


def open_decompressor(file: IO[bytes], name: str, member: str | None = None) -> IO[bytes]:
    """Returns the decompressed stream of `file`, in the format of the extension of `name`."""
    reader: object
    error_types: tuple[type[Exception], ...] = ()
    match get_compression_extension(name):
        case ".gz":
            import gzip

            reader = gzip.GzipFile(fileobj=file, mode="rb")
        case ".bz2":
            import bz2

            reader = _MultistreamReader(file, bz2.BZ2Decompressor)
        case ".xz":
            import lzma

            reader = _MultistreamReader(file, lzma.LZMADecompressor)
            error_types = (lzma.LZMAError,)
        case ".zst":
            zstd = _import_zstd()
            # Dumps written with `zstd --long=31` exceed the default window limit.
            parameter = zstd.DecompressionParameter.window_log_max
            options = {parameter: parameter.bounds()[1]}
            reader = _MultistreamReader(file, lambda: zstd.ZstdDecompressor(options=options))
            error_types = (zstd.ZstdError,)
        case _:
            import lzma
            import zipfile

            reader = _open_zip_member(file, name, member)
            error_types = (zipfile.BadZipFile, lzma.LZMAError)
    return io.BufferedReader(_CheckedReader(reader, name, error_types), _BLOCK_BYTES)


def _open_zip_member(file: IO[bytes], name: str, selected: str | None) -> IO[bytes]:
    import zipfile

    try:
        archive = zipfile.ZipFile(file)
        members = [
            member
            for member in archive.namelist()
            if not member.endswith("/") and not os.path.basename(member).startswith(".")
        ]
        if selected is not None:
            if selected not in members:
                raise ValueError(f"{name} has no member {selected!r}; it holds {members!r:.200}")
            return archive.open(selected)
        if len(members) != 1:
            raise ValueError(
                f"{name} must hold one file, but holds {members!r:.200}; "
                "unpack it first, or for vectors pass member=..."
            )
        return archive.open(members[0])
    except zipfile.BadZipFile as error:
        raise ValueError(f"{name} is corrupt or truncated: {error}") from None
    except RuntimeError as error:  # Encrypted, or an unsupported compression method.
        raise ValueError(f"{name} cannot be unpacked: {error}") from None


def open_compressor(file: IO[bytes], name: str) -> IO[bytes]:
    """Returns a stream that writes to `file` in the format of the extension of `name`."""
    match get_compression_extension(name):
        case ".gz":
            import gzip

            return cast(IO[bytes], gzip.GzipFile("", "wb", fileobj=file))
        case ".bz2":
            import bz2

            return bz2.BZ2File(file, "wb")
        case ".xz":
            import lzma

            return lzma.LZMAFile(file, "wb")
        case ".zst":
            zstd = _import_zstd()
            options = {zstd.CompressionParameter.checksum_flag: 1}
            compressor: IO[bytes] = zstd.ZstdFile(file, "wb", options=options)
            compressor.write(b"")  # An empty output still needs one frame.
            return compressor
    return file
