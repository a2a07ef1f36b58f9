"""Reads one of gensim's files as a record."""

import contextlib
import io
from typing import IO, Any

from fastw2v._native.io.pickles import check_opcodes, extract_counts
from fastw2v._native.text import WordTable
from fastw2v.compat.pickles.records import MODULE_BY_KIND, Record, get_kind
from fastw2v.compat.pickles.side_files import get_side_extension, read_side_file
from fastw2v.compat.pickles.unpickler import unpickle
from fastw2v.io.compression import get_compression_extension
from fastw2v.io.files import open_input
from fastw2v.io.mapping import map_file

# The attribute of a `Phrases` record with a `WordTable` of the entries that its `vocab` lacks.
EXTRACTED_COUNTS = "__extracted_counts"

# How protocol 4 starts a `Phrases`, and its `vocab`. Creating a `str` for each of that dict's
# keys would take most of the time of loading.
_PHRASES_CLASS = b"\x8c\x15gensim.models.phrases\x94\x8c\x07Phrases\x94"
_CLASS_END_OFFSET = 11 + len(_PHRASES_CLASS)  # After PROTO and FRAME.
_VOCAB_HEADER = b"\x8c\x05vocab\x94}\x94"


def read_record(name: str, mmap: str | None, subclass_kinds: dict[str, str]) -> Record:
    """Returns the record in a file, with the arrays of its side files attached.

    Args:
        name: The pickle's path.
        mmap: None reads the side files. "r", "r+" and "c" map them, as in `numpy.load`.
        subclass_kinds: The kind of record for further qualified class names.
    """
    with contextlib.ExitStack() as stack:
        data: Any
        file: IO[bytes]
        if get_compression_extension(name):
            data = stack.enter_context(open_input(name)).read()
            file = io.BufferedReader(io.BytesIO(data))
        else:  # Mapped, so that the check skips the arrays' bytes.
            file = stack.enter_context(open(name, "rb"))
            data = map_file(file, name, copy_on_write=False)
        counts = WordTable()
        is_phrases = _PHRASES_CLASS in bytes(data[:_CLASS_END_OFFSET])
        if remainder := is_phrases and extract_counts(data, _VOCAB_HEADER, counts):
            data = remainder
            file = io.BufferedReader(io.BytesIO(data))
        check_opcodes(data)
        record = unpickle(file, name, subclass_kinds)
    if not isinstance(record, Record) or get_kind(record) not in MODULE_BY_KIND:
        raise TypeError(
            f"it is a pickle of a {type(record).__name__}, expected one of "
            f"{', '.join(MODULE_BY_KIND)}; if you trust it, load it with gensim or pickle"
        )
    if remainder:
        vars(record)[EXTRACTED_COUNTS] = counts
    _attach_side_files(record, name, get_side_extension(name), mmap)
    return record


def _attach_side_files(record: Record, prefix: str, extension: str, mmap: str | None) -> None:
    attributes = vars(record)
    if names := _pop_names(attributes, "__scipys"):
        raise TypeError(f"the attributes {names} are pickled scipy.sparse matrices")
    for name in _pop_names(attributes, "__recursive_saveloads"):
        if isinstance(attributes.get(name), Record):
            _attach_side_files(attributes[name], f"{prefix}.{name}", extension, mmap)
    for name in _pop_names(attributes, "__numpys"):
        attributes[name] = read_side_file(f"{prefix}.{name}.{extension}", mmap)
    attributes.update(dict.fromkeys(_pop_names(attributes, "__ignoreds")))


def _pop_names(attributes: dict[str, Any], key: str) -> list[str]:
    names = list(dict.fromkeys(attributes.pop(key, ())))
    for name in names:
        if not str.isidentifier(name):  # It becomes part of a path.
            raise TypeError(f"{key} must hold attribute names, got {name!r:.60}")
    return names
