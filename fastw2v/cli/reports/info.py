"""`fastw2v info`: a file's kind, shape, settings and format version."""

import argparse
import contextlib
import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import escape_control_characters
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_json
from fastw2v.cli.paths import InputPath, parse_vector_source
from fastw2v.cli.vector_files import add_encoding_flags, add_selection_flags
from fastw2v.io import archive
from fastw2v.io.files import open_input, resolve_local_path
from fastw2v.models.pretrained import load_vectors_file
from fastw2v.text.columnar.batches import describe_columnar_file, is_columnar_file
from fastw2v.vectors.formats import npy
from fastw2v.vectors.formats.layout import ReadOptions, read_layout
from fastw2v.vectors.formats.reader import read_vectors

# Larger JSON values are data, such as phrases.
_MAX_SETTINGS = 60
_MAX_SETTINGS_BYTES = 1 << 26
_MAX_LISTED_ITEMS = 20
_MAX_DEPTH = 3


def add_commands(commands: Commands) -> None:
    summary = "show a file's kind, shape, settings and format version"
    parser = add_command(commands, "info", summary, _print_info)
    parser.add_argument(
        "file",
        type=parse_vector_source,
        help="a native file, a file of vectors, or a Hugging Face repository",
    )
    add_selection_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_encoding_flags(parser)


def _print_info(arguments: argparse.Namespace) -> None:
    if isinstance(arguments.file, InputPath):
        path = resolve_local_path(arguments.file)
    else:
        from fastw2v.vectors.hub.loading import fetch_pretrained  # Its imports are slow.

        errors = None if arguments.errors == "strict" else arguments.errors
        path = fetch_pretrained(
            arguments.file, arguments.filename, arguments.member, None, arguments.encoding, errors
        )
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is not a regular file")
    info = _describe_archive(path) if archive.is_archive(path) else _describe_file(path, arguments)
    info = {"kind": info["kind"], "bytes": os.path.getsize(path)} | info
    if arguments.json:
        print_json(info)
    else:
        _print_entries(info, "")


def _print_entries(entries: dict[str, Any], indent: str) -> None:
    for name, value in entries.items():
        label = escape_control_characters(f"{indent}{name}:")
        if isinstance(value, dict) and value:
            print(label)
            _print_entries(value, indent + "  ")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            print(label, escape_control_characters(text))


def _abbreviate(value: Any, depth: int = 0) -> Any:
    """Replaces long collections by their lengths."""
    if not isinstance(value, dict | list):
        return value
    max_length = _MAX_SETTINGS if isinstance(value, dict) else _MAX_LISTED_ITEMS
    if depth > _MAX_DEPTH or len(value) > max_length:
        return f"{len(value):,} items"
    if isinstance(value, list):
        return [_abbreviate(item, depth + 1) for item in value]
    return {name: _abbreviate(item, depth + 1) for name, item in value.items()}


def _decode_settings(array: NDArray[Any]) -> Any:
    """Returns the JSON object in an array, or None if it holds anything else."""
    is_text = array.dtype == np.uint8 and array.ndim == 1 and len(array) < _MAX_SETTINGS_BYTES
    if is_text and array[:2].tobytes() == b'{"':
        with contextlib.suppress(ValueError):
            return _abbreviate(json.loads(array.tobytes(), parse_constant=str))
    return None


def _describe_archive(path: str) -> dict[str, Any]:
    """Uses only the stored names and types, so it needs no code for any one kind."""
    kind = archive.read_kind(path)
    with archive.open_archive(path, kind, "r") as arrays:
        info: dict[str, Any] = {"kind": kind, "format": "native", "format_version": arrays.version}
        vectors = next((arrays[name] for name in ("vectors", "wv/vectors") if name in arrays), None)
        if vectors is not None:
            info |= {"shape": vectors.shape, "dtype": str(vectors.dtype)}
        elif "ids" in arrays and "offsets" in arrays:
            info["documents"] = len(arrays["offsets"]) - 1
            info["tokens"] = len(arrays["ids"])
        if vectors is None and "keys" in arrays:
            info["key_count"] = len(archive.decode_json(arrays["keys"]))
        shapes = {}
        for name, array in arrays.items():
            is_data = name.startswith(("user_attributes", "objects.")) or name in info
            if not is_data and (settings := _decode_settings(array)):
                info[name] = settings
            elif name != "crc32":
                shapes[name] = f"{array.dtype} {list(array.shape)}"
    return info | {"arrays": shapes}


def _describe_file(path: str, arguments: argparse.Namespace) -> dict[str, Any]:
    """Reads only the header and the first row, if the header states the shape."""
    if npy.is_npy_path(path):
        matrix = npy.read_npy(path)[1]
        return {
            "kind": "vectors",
            "format": "npy",
            "shape": matrix.shape,
            "dtype": str(matrix.dtype),
        }
    if is_columnar_file(path):
        return {"kind": "table"} | describe_columnar_file(path)
    info: dict[str, Any] = {"kind": "vectors"}
    options = ReadOptions(None, None, arguments.encoding, "replace", 1, arguments.member)
    # Another format is for the loader to read or to reject.
    with contextlib.suppress(ValueError), open_input(path, arguments.member) as file:
        layout = read_layout(file, path, options)
        if layout.row_count is not None:
            read_vectors(path, options)  # An edge list starts with two integers too.
            info["format"] = "word2vec binary" if layout.is_binary else "word2vec text"
            return info | {"shape": (layout.row_count, layout.vector_size)}
        info["format"] = "delimited table" if layout.columns else "GloVe text"
    vectors = load_vectors_file(
        path, encoding=arguments.encoding, unicode_errors=arguments.errors, member=arguments.member
    )
    return info | {"shape": (len(vectors), vectors.vector_size)}
