"""fastText's `.bin` file: a header, a dictionary, and the input and output matrices."""

import itertools
import os
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.subwords import parse_dictionary
from fastw2v.io import archive
from fastw2v.io.files import (
    Path,
    get_uncompressed_size,
    open_atomic_output,
    open_input,
    open_raw_input,
    reject_known_formats,
)
from fastw2v.io.mapping import map_file
from fastw2v.io.spool import Spool
from fastw2v.vectors.formats.layout import MAX_VECTOR_SIZE
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors
from fastw2v.vectors.subwords.ngrams import NgramTable

HIERARCHICAL_LOSS, NEGATIVE_SAMPLING_LOSS = 1, 2
CBOW_MODEL, SKIP_GRAM_MODEL, SUPERVISED_MODEL = 1, 2, 3

_MAGIC = struct.pack("<i", 793712314)
_VERSION = 12
_ARGUMENTS = struct.Struct("<12id")
_DICTIONARY_SIZES = struct.Struct("<3iq")  # Entries, words, labels and tokens.
_INT64 = struct.Struct("<q")
_MATRIX_SHAPE = struct.Struct("<2q")
_FLORET_FIELD_BYTES = 8  # Two more int32 arguments.
_BLOCK_BYTES = 1 << 22


class UnsupportedModelError(ValueError, NotImplementedError):
    """A valid file holds no word vectors of this kind. gensim raises the second base class."""


class Arguments(NamedTuple):
    """The training arguments, in file order."""

    vector_size: int
    window: int
    epochs: int
    min_count: int
    negative: int
    word_ngrams: int
    loss: int
    model: int
    bucket: int
    min_n: int
    max_n: int
    lr_update_rate: int
    sample: float


class FacebookModel(NamedTuple):
    """The contents of a file. `outputs` is (len(wv), vector_size)."""

    arguments: Arguments
    token_count: int
    wv: FastTextKeyedVectors
    outputs: NDArray[np.float32]


def is_facebook_file(path: Path) -> bool:
    """Returns whether a local file starts with fastText's magic number. A pipe is left unread."""
    if not os.path.isfile(os.path.expanduser(path)):
        return False
    with open_input(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def load_facebook_vectors(path: Path, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """Opens the vectors of an unsupervised fastText `.bin` or `.bin.gz` file.

    The matrix is mapped read-only, so a lookup reads only its own rows. A compressed file is first
    unpacked to a temporary file.

    Args:
        path: The file.
        encoding: The encoding of the words. Invalid bytes become backslash escapes in the keys.
    """
    return read_facebook_file(path, encoding, FastTextKeyedVectors(0)).wv


def read_facebook_file(path: Path, encoding: str, wv: FastTextKeyedVectors) -> FacebookModel:
    """Fills `wv` from the file, and allocates nothing that the file's size does not justify."""
    name = os.fspath(path)
    data = _map_bytes(path)
    try:
        return _Parser(data, name).parse_model(encoding, wv)
    except (EOFError, struct.error):
        raise ValueError(
            f"{name} is truncated, or is not a fastText model: its header describes more than "
            f"its {len(data):,} bytes"
        ) from None


def _map_bytes(path: Path) -> NDArray[np.uint8]:
    if get_uncompressed_size(path):
        with open_raw_input(path) as raw:
            mapping = map_file(raw, os.fspath(path), copy_on_write=False)
        return np.ndarray(len(mapping), np.uint8, mapping)
    spool = Spool(np.uint8)
    spool.spill()
    with open_input(path) as file:
        block = file.read(_BLOCK_BYTES)
        if len(block) == _BLOCK_BYTES:  # Rejects another kind of file before it is unpacked.
            _Parser(np.frombuffer(block, np.uint8), os.fspath(path)).parse_arguments()
        while block:
            spool.append(np.frombuffer(block, np.uint8))
            block = file.read(_BLOCK_BYTES)
    return spool.finish()


class _Parser:
    """A file from before 2017 has no magic number, version, pruning table or quantization flags."""

    def __init__(self, data: NDArray[np.uint8], name: str) -> None:
        self._data = data
        self._name = name
        self._has_magic = data[: len(_MAGIC)].tobytes() == _MAGIC
        self._offset = len(_MAGIC) if self._has_magic else 0

    def _unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        values = layout.unpack_from(self._data.data, self._offset)
        self._offset += layout.size
        return values

    def parse_model(self, encoding: str, wv: FastTextKeyedVectors) -> FacebookModel:
        arguments = self.parse_arguments()
        _, word_count, _, token_count = self._unpack(_DICTIONARY_SIZES)
        if self._has_magic and self._unpack(_INT64)[0] >= 0:
            raise self._create_unsupported_error("a pruned and quantized model")
        b"".decode(encoding)  # Rejects an unknown encoding.
        keys, counts, spellings, self._offset = parse_dictionary(
            self._data, self._offset, word_count, encoding
        )
        size = arguments.vector_size
        inputs = self._parse_matrix("input", (word_count + arguments.bucket, size))
        outputs = self._parse_matrix("output", (word_count, size))
        try:
            ngrams = NgramTable(
                arguments.min_n,
                arguments.max_n,
                arguments.bucket,
                inputs[word_count:],
                None,
                encoding,
                spellings,
            )
        except ValueError as error:
            raise ValueError(f"{self._name} has an unsupported header: {error}") from None
        wv.set_components(keys, counts, inputs[:word_count], ngrams)
        return FacebookModel(arguments, token_count, wv, outputs)

    def parse_arguments(self) -> Arguments:
        if not self._has_magic:
            reject_known_formats(self._data[:512].tobytes(), self._name)
        elif (version := self._unpack(struct.Struct("<i"))[0]) > _VERSION:
            raise ValueError(f"{self._name} has fastText version {version}; expected {_VERSION}")
        arguments = Arguments(*self._unpack(_ARGUMENTS))
        if arguments.model == SUPERVISED_MODEL:
            raise self._create_unsupported_error("a supervised model, which classifies text")
        is_plausible = (
            arguments.model in (CBOW_MODEL, SKIP_GRAM_MODEL)
            and 0 < arguments.vector_size <= MAX_VECTOR_SIZE
            and arguments.bucket >= 0
        )
        if is_plausible and self._has_dictionary_at(self._offset):
            return arguments
        if is_plausible and self._has_dictionary_at(self._offset + _FLORET_FIELD_BYTES):
            raise self._create_unsupported_error("a floret model, whose hashing differs")
        raise ValueError(
            f"{self._name} is not a fastText model, or is corrupt: it starts with "
            f"{self._data[:24].tobytes()!r}; for a .vec file or word2vec's .bin, "
            "use load_word2vec_format"
        )

    def _has_dictionary_at(self, offset: int) -> bool:
        sizes = _DICTIONARY_SIZES.unpack_from(self._data.data, offset)
        entry_count, word_count, label_count, _ = sizes
        return bool(entry_count == word_count > 0 and label_count == 0)

    def _parse_matrix(self, name: str, expected_shape: tuple[int, int]) -> NDArray[np.float32]:
        if self._has_magic and self._unpack(struct.Struct("?"))[0] and name == "input":
            raise self._create_unsupported_error("a quantized model")
        shape = self._unpack(_MATRIX_SHAPE)
        if shape != expected_shape:
            raise ValueError(
                f"{self._name} is corrupt: its {name} matrix has shape {shape}; "
                f"expected {expected_shape}"
            )
        start = self._offset
        self._offset += 4 * shape[0] * shape[1]
        if self._offset > len(self._data):
            raise EOFError
        return self._data[start : self._offset].view(np.float32).reshape(shape)

    def _create_unsupported_error(self, description: str) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"{self._name} is {description}; only fastText's skipgram and cbow models are supported"
        )


def write_facebook_file(path: Path, model: FacebookModel, encoding: str | None) -> None:
    """Writes the file atomically. An unused bucket gets a zero row."""
    wv = model.wv
    words = _encode_words(wv, encoding)
    counts = wv.expandos["count"].clip(1).tolist()
    with open_atomic_output(path) as file:

        def write_matrix(row_count: int, blocks: Iterable[NDArray[Any]]) -> None:
            file.write(b"\0" + _MATRIX_SHAPE.pack(row_count, wv.vector_size))
            for block in blocks:
                file.write(np.ascontiguousarray(block, np.float32).data)

        file.write(_MAGIC + struct.pack("<i", _VERSION) + _ARGUMENTS.pack(*model.arguments))
        file.write(_DICTIONARY_SIZES.pack(len(wv), len(wv), 0, model.token_count))
        file.write(_INT64.pack(-1))
        entries = zip(words, map(_INT64.pack, map(int, counts)), strict=True)
        file.write(b"".join(b"%b\0%b\0" % entry for entry in entries))
        word_blocks = archive.iterate_blocks(wv.vectors_vocab)
        write_matrix(
            len(wv) + wv.bucket, itertools.chain(word_blocks, wv.ngrams.iterate_dense_blocks())
        )
        write_matrix(len(wv), archive.iterate_blocks(model.outputs))


def _encode_words(wv: FastTextKeyedVectors, encoding: str | None) -> list[bytes]:
    """Raises ValueError for words that fastText would not find or would hash differently."""
    words = list(map(wv.ngrams.encode_word, wv.index_to_key))
    if len(set(words)) < len(words):
        raise ValueError("two keys, such as 1 and '1', have the same bytes; use save instead")
    for key, word in zip(wv.index_to_key, words, strict=True):
        if b"\0" in word:
            raise ValueError(f"fastText cannot store the NUL in the key {key!r:.60}")
        is_text = key not in wv.ngrams.spellings
        if encoding and is_text and word != str(key).encode(encoding, "backslashreplace"):
            raise ValueError(
                f"the n-grams of {key!r:.60} were hashed in {wv.ngrams.encoding}, so it cannot be "
                f"written in {encoding}; omit encoding="
            )
    return words
