"""Typed path arguments, and the one check that protects inputs from outputs.

An argument declares itself with `type=InputPath` or `type=OutputPath`. `main` passes all such
values to `check_paths` before it runs a command.
"""

import argparse
import os
from collections.abc import Sequence
from typing import ClassVar

from fastw2v.io.files import check_output_path, resolve_local_path, strip_compression_extension
from fastw2v.text.sources.text_files import list_files
from fastw2v.vectors.hub.names import is_hub_name

STANDARD_STREAM = "-"
NATIVE_EXTENSIONS = (".fw2v", ".safetensors")
PARQUET_EXTENSIONS = (".parquet", ".pq")
JSON_LINES_EXTENSIONS = (".jsonl", ".ndjson")

# Extensions that imply a format. An output may have one only if it is written in that format.
_RESERVED_EXTENSIONS = {
    *NATIVE_EXTENSIONS,
    *(".npy", ".npz", ".mat", ".h5", ".hdf5", ".rds", ".rdata", ".pkl", ".pickle", ".joblib"),
    *(".csv", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".html", ".xls", ".xlsx"),
    *(".parquet", ".pq", ".arrow", ".feather", ".orc", ".avro", ".db", ".sqlite", ".sqlite3"),
    *(".pt", ".pth", ".onnx", ".pb", ".keras", ".gguf", ".ftz", ".faiss", ".magnitude"),
    *(".png", ".svg", ".jpg", ".jpeg", ".pdf", ".tar", ".tgz", ".7z", ".rar"),
}


class InputPath(str):
    """A file or a directory that the command reads. "-" is standard input."""


class OutputPath(str):
    """A file that the command writes. "-" is standard output."""

    # The reserved extensions that the command honors for this output.
    extensions: ClassVar[tuple[str, ...]] = ()


class NativeOutputPath(OutputPath):
    """An output that can be in the native format."""

    extensions = NATIVE_EXTENSIONS


class VectorOutputPath(OutputPath):
    """A file of vectors."""

    extensions = (*NATIVE_EXTENSIONS, *PARQUET_EXTENSIONS, ".csv", ".npy")


class KeysOutputPath(OutputPath):
    """The keys of a .npy file."""

    extensions = (".json",)


class TableOutputPath(OutputPath):
    """An output of `fastw2v neighbors`."""

    extensions = (".csv", *PARQUET_EXTENSIONS, *JSON_LINES_EXTENSIONS)


class ImagePath(OutputPath):
    """An output of `fastw2v plot`."""

    extensions = (".png", ".svg")


def parse_vector_source(text: str) -> str:
    """Returns a hub repository's name as it is, and anything else as an `InputPath`."""
    return text if is_hub_name(text) else InputPath(text)


def get_extension(path: str) -> str:
    """Returns the lower-case extension that precedes any compression extension."""
    return os.path.splitext(strip_compression_extension(path))[1].lower()


def list_paths(arguments: argparse.Namespace) -> list[str]:
    """Returns each argument that is an `InputPath` or an `OutputPath`."""
    values = (value if isinstance(value, list) else [value] for value in vars(arguments).values())
    return [path for paths in values for path in paths if isinstance(path, InputPath | OutputPath)]


def check_paths(paths: Sequence[str]) -> None:
    """Raises if an input is missing, or an output is unwritable or collides with another path."""
    inputs = [path for path in paths if isinstance(path, InputPath)]
    outputs = [path for path in paths if isinstance(path, OutputPath)]
    input_files = list_files(inputs) if outputs else []
    destinations: set[str] = set()
    for output in outputs:
        _check_extension(output)
        is_compressible = get_extension(output) not in NATIVE_EXTENSIONS
        is_compressed = strip_compression_extension(output) != output
        if is_compressed and get_extension(output) in (*PARQUET_EXTENSIONS, ".npy"):
            raise ValueError(f"{output}: a {get_extension(output)} file cannot be compressed")
        check_output_path(output, input_files, inputs, is_compressible)
        path = "/dev/stdout" if output == STANDARD_STREAM else resolve_local_path(output)
        destination = os.path.normcase(os.path.realpath(path))
        if destination in destinations and output != os.devnull:
            raise ValueError(f"two outputs are both {output!r}; they need a file each")
        destinations.add(destination)


def _check_extension(output: OutputPath) -> None:
    extension = get_extension(output)
    is_image = isinstance(output, ImagePath)
    if (is_image or extension in _RESERVED_EXTENSIONS) and extension not in output.extensions:
        expected = " or ".join(output.extensions if is_image else [".txt", *output.extensions[:1]])
        raise ValueError(
            f"the output {output!r} has the extension {extension!r}, a format that this command "
            f"does not write there; use another, such as {expected}"
        )
