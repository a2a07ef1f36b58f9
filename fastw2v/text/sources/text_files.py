"""Lists the files of a corpus, and reads them as UTF-8 blocks that end between tokens."""

import codecs
import errno
import itertools
import os
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import IO, Any

from fastw2v.io.archive import has_archive_signature
from fastw2v.io.files import Path, describe_known_format, open_input, resolve_local_path

type NamedBlocks = tuple[str, Iterator[bytes]]

BLOCK_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 24
NUL_MESSAGE = "a NUL byte, so this is binary data or UTF-16; for UTF-16, pass encoding='utf-16-le'"

_SIGNATURE_BYTES = 512
# The UTF-32 LE mark starts with the UTF-16 LE mark, so it is tested first.
_ENCODING_BY_BOM = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


class TextError(ValueError):
    """Invalid text, `line` lines after the preceding blocks. The consumer adds the location."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


def describe_decoding_error(error: UnicodeError, encoding: str) -> str:
    reason = getattr(error, "reason", error)
    return f"not valid {encoding} ({reason}); pass encoding=..., or errors='replace'"


def count_lines(text: bytes) -> int:
    lone_cr_count = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return text.count(b"\n") + lone_cr_count


def is_strict_utf8(encoding: str, errors: str) -> bool:
    """Returns whether the text bypasses the decoder, so that its consumer must validate it."""
    return errors == "strict" and codecs.lookup(encoding).name == "utf-8"


def validate_decoding(encoding: str, errors: str) -> None:
    try:
        b" ".decode(encoding, "ignore")
        codecs.lookup_error(errors)
    except LookupError as error:
        raise ValueError(str(error)) from None


def get_paths(source: object) -> Sequence[Path] | None:
    """Returns the paths if `source` is a path, or a nonempty list or tuple of paths."""
    if isinstance(source, list | tuple):
        is_paths = source and all(isinstance(item, str | os.PathLike) for item in source)
        return source if is_paths else None
    return [source] if isinstance(source, str | os.PathLike) else None


def list_files(paths: Iterable[Path]) -> list[str]:
    """Expands directories recursively in name order, skipping hidden entries."""
    files = []
    for path in map(resolve_local_path, paths):
        if os.path.isdir(path):
            names = sorted(name for name in os.listdir(path) if not name.startswith("."))
            files += list_files(os.path.join(path, name) for name in names)
        elif path == "-" or os.path.exists(path):
            files.append(path)
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return files


def read_file_blocks(path: str, encoding: str, errors: str) -> Generator[bytes]:
    """Like `read_stream_blocks`, for a possibly compressed file, or standard input for "-"."""
    if path == "-":
        yield from read_stream_blocks(sys.stdin.buffer, encoding, errors)
    else:
        with open_input(path) as file:
            yield from read_stream_blocks(file, encoding, errors)


def read_valid_blocks(path: str, encoding: str, errors: str) -> Iterator[bytes]:
    """Like `read_file_blocks`, for a consumer that does not validate the text."""
    blocks = read_file_blocks(path, encoding, errors)
    return validate_blocks(path, blocks, is_strict_utf8(encoding, errors))


def validate_blocks(name: str, blocks: Iterable[bytes], check_utf8: bool) -> Iterator[bytes]:
    """Yields the blocks. Raises ValueError with the line of a NUL or of invalid UTF-8."""
    line_number = 1
    try:
        for block in blocks:
            if check_utf8 and not block.isascii():
                try:
                    block.decode()
                except UnicodeDecodeError as error:
                    reason = describe_decoding_error(error, "UTF-8")
                    raise TextError(count_lines(block[: error.start]), reason) from None
            if b"\0" in block:
                raise TextError(count_lines(block[: block.index(b"\0")]), NUL_MESSAGE)
            yield block
            line_number += count_lines(block)
    except TextError as error:
        raise ValueError(f"{name}, line {line_number + error.line}: {error}") from None


def read_stream_blocks(stream: IO[Any], encoding: str, errors: str) -> Iterator[bytes]:
    """Yields UTF-8 blocks. None ends inside a token or a CRLF, and the last ends its line."""
    remainder = b""
    is_first_block = True
    is_line_ended = True
    for chunk in _read_utf8_chunks(stream, encoding, errors):
        text = remainder + chunk
        boundary = _find_last_boundary(text)
        block = text[:boundary]
        remainder = text[boundary:]
        if len(remainder) > MAX_TOKEN_BYTES:
            raise TextError(0, f"no whitespace in {MAX_TOKEN_BYTES:,} bytes; expected text")
        if block:
            yield block.removeprefix(codecs.BOM_UTF8) if is_first_block else block
            is_first_block = False
            is_line_ended = block.endswith((b"\n", b"\r"))
    if is_first_block:
        remainder = remainder.removeprefix(codecs.BOM_UTF8)
    if remainder or not is_line_ended:
        yield remainder + b"\n"


def _find_last_boundary(text: bytes) -> int:
    """Returns the offset after the last separator, except a final CR, which LF may follow."""
    end = len(text) - text.endswith(b"\r")
    index = -1
    for separator in b" \n\t\r\v\f":
        index = max(index, text.rfind(separator, index + 1, end))
    return index + 1


def _read_chunks(stream: IO[Any]) -> Iterator[Any]:
    size = -(-BLOCK_BYTES // 4)  # Starts small, so that a short file uses all threads.
    while chunk := stream.read(size):
        yield chunk
        size = min(BLOCK_BYTES, size + -(-size // 4))


def _read_utf8_chunks(stream: IO[Any], encoding: str, errors: str) -> Iterator[bytes]:
    chunks = _read_chunks(stream)
    if isinstance(stream.read(0), str):
        yield from (text.encode("utf-8", "surrogatepass") for text in chunks)
        return
    prefix = b""
    first_chunks = []
    while len(prefix) < _SIGNATURE_BYTES and (chunk := next(chunks, b"")):
        prefix += chunk[:_SIGNATURE_BYTES]
        first_chunks.append(chunk)
    _check_signature(prefix, encoding)
    chunks = itertools.chain(first_chunks, chunks)
    if is_strict_utf8(encoding, errors):
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    for chunk in itertools.chain(chunks, [b""]):
        try:
            yield decoder.decode(chunk, final=not chunk).encode("utf-8", "surrogatepass")
        except UnicodeError as error:
            valid_bytes = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = count_lines(valid_bytes.decode(encoding, "replace").encode())
            raise TextError(line, describe_decoding_error(error, encoding)) from None


def _check_signature(prefix: bytes, encoding: str) -> None:
    """Raises TextError if the first bytes identify another format or encoding."""
    if has_archive_signature(prefix):
        raise TextError(
            0, "this is a fastw2v file, not text; a saved corpus must be the only input"
        )
    expected = codecs.lookup(encoding).name
    for marks, actual in _ENCODING_BY_BOM.items():
        if prefix.startswith(marks):
            if expected.startswith(actual):
                return
            reason = f"not valid {expected.upper()} (found a {actual.upper()} byte order mark)"
            raise TextError(0, f"{reason}; pass encoding={actual!r}")
    # Any two bytes may be a character in UTF-16.
    if not expected.startswith("utf-16") and (description := describe_known_format(prefix)):
        raise TextError(0, f"this is {description}")
