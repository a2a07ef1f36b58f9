"""Writes word2vec text and binary files, and tables for the TensorBoard projector."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.io.formats import Rows, format_rows
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v.io.files import Path, check_distinct_outputs, open_atomic_output
from fastw2v.io.word_lists import write_word_counts
from fastw2v.vectors.formats.parsers import MAX_THREADS
from fastw2v.vectors.table import VectorTable, get_filled_rows

_BLOCK_VALUES = 1 << 17
_WHITE_SPACE = re.compile(r"[ \t\r\n]")
# Control characters, line separators and surrogates.
_UNSAFE_LABEL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def save_word2vec_format(
    self: VectorTable,
    fname: Path,
    fvocab: Path | None = None,
    binary: bool = False,
    total_vec: int | None = None,
    write_header: bool = True,
    prefix: str = "",
    append: bool = False,
    sort_attr: str = "count",
) -> None:
    """Writes word2vec text or binary, compressed according to the file's extension.

    Text reads back as exactly the same float32 values. A key that would not read back raises
    ValueError, and an existing file survives any failure.

    Args:
        fname: The file.
        fvocab: A second file, for "word count" lines.
        binary: Writes raw float32 values instead of text.
        total_vec: The row count for the header, if more rows will be appended.
        write_header: False writes GloVe's layout.
        prefix: Text to put before each key.
        append: Appends to the files.
        sort_attr: The attribute that orders the rows, descending, if the keys have it.
    """
    check_distinct_outputs(fname, fvocab)
    vectors = get_filled_rows(self)
    keys = _format_keys(self.index_to_key[: len(vectors)], prefix, binary, write_header)
    expected_shape = len(self) - self.index_to_key.count(None), self.vector_size
    if vectors.shape != expected_shape or not self.vector_size:
        raise ValueError(f"vectors has shape {vectors.shape}; expected a nonempty {expected_shape}")
    order = np.arange(len(keys))
    if sort_attr in self.expandos:
        order = np.argsort(-self.expandos[sort_attr][order].astype(float), kind="stable")
    elif fvocab is not None:
        raise ValueError(f"cannot write fvocab, because the keys have no {sort_attr!r}")
    if keys and not write_header and not append and keys[order[0]].startswith("\ufeff"):
        raise ValueError("the first key would be read as a byte order mark; write a header")
    with open_atomic_output(fname, append) as file:
        if write_header:
            row_count = len(keys) if total_vec is None else total_vec
            file.write(f"{row_count} {self.vector_size}\n".encode())
        file.writelines(format_value_blocks(keys, vectors, order, binary))
        if fvocab is not None:
            counts = self.expandos[sort_attr].tolist()
            counts = [int(count) if count == int(count) else count for count in counts]
            file.flush()
            write_word_counts(fvocab, ((keys[row], counts[row]) for row in order), append)


def save_projector(self: VectorTable, vectors_file: Path, metadata_file: Path) -> None:
    """Writes the two tab-separated files that the TensorBoard projector loads."""
    check_distinct_outputs(vectors_file, metadata_file)
    vectors = get_filled_rows(self)
    # The projector skips blank lines and splits at tabs, so such labels are escaped.
    labels = [
        label if label.strip() and not _UNSAFE_LABEL_CHARACTER.search(label) else ascii(label)
        for label in map(str, self.index_to_key[: len(vectors)])
    ]
    with open_atomic_output(vectors_file) as file, open_atomic_output(metadata_file) as metadata:
        file.writelines(format_value_blocks(None, vectors, np.arange(len(vectors)), False, "\t"))
        file.flush()
        metadata.write("".join(f"{label}\n" for label in labels).encode())


def convert_to_texts(keys: Sequence[object], prefix: str = "") -> list[str]:
    """Returns the keys as text. Raises ValueError unless it is distinct and valid Unicode."""
    texts = [f"{prefix}{key}" for key in keys]
    if set(map(type, keys)) - {str} and len(set(texts)) < len(texts):
        raise ValueError("two keys, such as 1 and '1', have the same text; use save instead")
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        text = next(text for text in texts if error.object[error.start] in text)
        raise ValueError(f"the key {text!r} is not valid Unicode; use save instead") from None
    return texts


def _format_keys(keys: Sequence[object], prefix: str, binary: bool, has_header: bool) -> list[str]:
    """Returns the keys as text. Raises ValueError if they would not read back."""
    texts = convert_to_texts(keys, prefix)
    joined = "".join(texts)
    if all(texts) and joined.isprintable() and " " not in joined:
        return texts
    for text in texts:
        encoded = text.encode()
        if text and not _WHITE_SPACE.search(text):
            continue
        # Without a header, a key's last number would be counted as a dimension.
        row = encoded + (b" 0.0\n" if has_header else b" 0\n")
        if binary or Rows(row, 1, False).keys != encoded + b"\n":
            raise ValueError(
                f"the key {text!r} cannot be read back from a word2vec "
                f"{'binary' if binary else 'text'} file; rename it, or use save instead"
            )
    return texts


def format_value_blocks(
    keys: list[str] | None,
    vectors: NDArray[Any],
    order: NDArray[np.intp],
    binary: bool = False,
    separator: str = " ",
    writes_keys: bool = True,
) -> Iterator[memoryview]:
    """Yields the rows that `order` lists, each after its key if there are keys to write."""
    step = max(1, _BLOCK_VALUES // vectors.shape[1])

    def format_block(start: int) -> memoryview:
        rows = order[start : start + step]
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(vectors[rows], np.float32)
        if not np.isfinite(values).all():
            row = int(rows[np.isfinite(values).all(axis=1).argmin()])
            raise ValueError(
                f"the vector of {keys[row] if keys else row!r} is not a finite float32"
            )
        text = writes_keys and keys and "".join([keys[row] + "\n" for row in rows.tolist()])
        return format_rows(
            text.encode() if isinstance(text, str) else None, values, binary, ord(separator)
        )

    thread_count = min(get_usable_core_count(), MAX_THREADS)
    return map_ordered(format_block, range(0, len(order), step), thread_count)
