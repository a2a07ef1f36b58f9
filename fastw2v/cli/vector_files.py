"""The flags and functions by which every command reads and writes vectors."""

import argparse
import os
from typing import Any

from fastw2v._runtime.logger import log_info
from fastw2v._runtime.validation import validate_optional_integer
from fastw2v.cli.paths import (
    NATIVE_EXTENSIONS,
    PARQUET_EXTENSIONS,
    STANDARD_STREAM,
    KeysOutputPath,
    OutputPath,
    VectorOutputPath,
    get_extension,
    parse_vector_source,
)
from fastw2v.io.files import check_writable, strip_compression_extension
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText, save_facebook_model
from fastw2v.models.pretrained import load_vectors_file
from fastw2v.text.columnar.batches import import_arrow, is_columnar_file
from fastw2v.vectors.formats import npy
from fastw2v.vectors.formats.arrow import read_rows, save_parquet
from fastw2v.vectors.formats.delimited import save_csv
from fastw2v.vectors.keyed_vectors import KeyedVectors

# The models whose files hold more than a table of vectors.
type Savable = KeyedVectors | FastText | Doc2Vec

_FORMATS = ("text", "binary", "glove", "native", "projector", "parquet", "csv", "npy", "fasttext")
# The formats that each extension allows, the default first. Other extensions allow all.
_FORMATS_BY_EXTENSION = {
    ".txt": ("text", "glove", "projector"),
    ".vec": ("text", "glove"),
    ".bin": ("binary", "fasttext"),
    ".tsv": ("projector",),
    ".csv": ("csv",),
    ".npy": ("npy",),
    **dict.fromkeys(PARQUET_EXTENSIONS, ("parquet",)),
    **dict.fromkeys(NATIVE_EXTENSIONS, ("native",)),
}
# By convention these are gensim's pickles, so they have no default format.
_AMBIGUOUS_EXTENSIONS = (".model", ".kv", ".wordvectors", ".gensim")


def add_vector_input(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "vectors",
        type=parse_vector_source,
        help="word2vec, fastText, GloVe, .parquet, .csv, .npy or .fw2v, a saved model, "
        "or a Hugging Face repository",
    )
    add_selection_flags(parser)
    add("--documents", action="store_true", help="use a doc2vec model's documents, not its words")
    add("--limit", type=int, metavar="N", help="use only the first N vectors")
    add(
        "--key-type",
        choices=["str", "int"],
        default="str",
        help="int reads the keys of a word2vec or GloVe file as integers (default: str)",
    )
    add_encoding_flags(parser)


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--filename", metavar="NAME", help="the file to read from a repository that has several")
    add("--member", metavar="NAME", help="the file to read from a zip that holds several")


def add_encoding_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--encoding", default="utf-8", help="the encoding of every text input (default: utf-8)")
    add(
        "--errors",
        choices=["strict", "replace", "ignore"],
        default="strict",
        help="how to handle bytes that are invalid in that encoding (default: strict)",
    )


def get_decoding(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the `encoding` and `errors` arguments of a reader."""
    return {"encoding": arguments.encoding, "errors": arguments.errors}


def load_vectors(arguments: argparse.Namespace, words: set[str] | None = None) -> KeyedVectors:
    """Reads the file that `add_vector_input`'s arguments describe."""
    limit = validate_optional_integer("--limit", arguments.limit, 1)
    path = os.path.expanduser(arguments.vectors)
    is_plain = not (arguments.documents or arguments.filename or arguments.member)
    if is_plain and arguments.key_type == "str" and is_columnar_file(path):
        # Unlike `load_vectors_file`, this keeps the attributes.
        vectors = KeyedVectors.from_arrays(*read_rows(path, None, None, limit))
        if words is None:
            return vectors
        keys = [key for key in vectors.index_to_key if str(key) in words]
        return vectors.vectors_for_all(keys, copy_vecattrs=True)
    options = {"encoding": arguments.encoding, "unicode_errors": arguments.errors}
    options |= {"filename": arguments.filename, "member": arguments.member}
    if arguments.key_type == "int":
        options["key_type"] = int
    vectors = load_vectors_file(arguments.vectors, words, limit, arguments.documents, **options)
    if arguments.key_type == "int" and all(isinstance(key, str) for key in vectors.index_to_key):
        raise ValueError(
            f"{arguments.vectors} is a native file, whose keys keep their types; omit --key-type"
        )
    return vectors


def add_vector_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=VectorOutputPath,
        help="the file of vectors to write, or - for standard output",
    )
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        help="(default: binary for .bin, or fasttext with subwords, native for .fw2v, "
        "projector for .tsv, parquet, csv or npy for those extensions, otherwise text)",
    )
    parser.set_defaults(derive_paths=_derive_output_paths)


def resolve_output_format(arguments: argparse.Namespace) -> str:
    """Returns the output's format. Raises if `--format` and the extension disagree."""
    extension = get_extension(arguments.output)
    allowed = _FORMATS_BY_EXTENSION.get(extension, _FORMATS)
    if arguments.format is None and extension in _AMBIGUOUS_EXTENSIONS:
        raise ValueError(
            f"the extension of {arguments.output!r} implies a gensim pickle, which this command "
            "does not write; use .fw2v, .txt or .bin, or add --format"
        )
    if arguments.format not in (None, *allowed):
        raise ValueError(
            f"--format {arguments.format} contradicts the extension of {arguments.output!r}, "
            f"which implies {allowed[0]}; change one of them"
        )
    return str(arguments.format or allowed[0])


def _derive_output_paths(arguments: argparse.Namespace) -> list[OutputPath]:
    """Validates the format, and returns the second file if there is one."""
    output_format = resolve_output_format(arguments)
    if output_format == "native":
        check_writable(arguments.output, compress=False)
    if output_format == "fasttext" and getattr(arguments, "subwords", True) is None:
        raise ValueError("--format fasttext needs --subwords")
    if output_format == "parquet":
        import_arrow("parquet")  # A missing extra is reported before any training.
    if output_format == "npy":
        if not npy.is_npy_path(arguments.output):
            raise ValueError(f"--format npy needs an output named *.npy, got {arguments.output!r}")
        return [KeysOutputPath(npy.get_keys_path(arguments.output))]
    if output_format != "projector":
        return []
    if arguments.output == STANDARD_STREAM:
        raise ValueError("--format projector writes two files, so -o cannot be standard output")
    return [_get_metadata_path(arguments.output)]


def _get_metadata_path(output: str) -> OutputPath:
    return OutputPath(f"{os.path.splitext(strip_compression_extension(output))[0]}_metadata.tsv")


def save_vectors(result: Savable, arguments: argparse.Namespace) -> str:
    """Writes the output, and returns a description of it for a summary line.

    Of a Doc2Vec, a native file holds the whole model, and any other the documents' vectors.
    """
    vectors = result if isinstance(result, KeyedVectors) else result.wv
    vectors = result.dv if isinstance(result, Doc2Vec) else vectors
    output_format = resolve_output_format(arguments)
    if vectors.infers_unseen_words and output_format == "binary" and arguments.format is None:
        output_format = arguments.format = "fasttext"
    if output_format not in ("native", "fasttext") and arguments.is_root:
        if isinstance(result, Doc2Vec):
            log_info("to infer vectors for other documents, save the model as .fw2v")
        elif vectors.infers_unseen_words:
            log_info("this format has no n-grams; for unseen words, write .fw2v or .bin")
    destination = arguments.output
    if output_format == "native":
        (result if isinstance(result, Doc2Vec) else vectors).save(arguments.output)
    elif output_format == "fasttext":
        model = result if isinstance(result, FastText) else FastText.from_vectors(vectors)
        save_facebook_model(model, arguments.output)
    elif output_format == "parquet":
        save_parquet(vectors, arguments.output)
    elif output_format == "csv":
        save_csv(vectors, arguments.output)
    elif output_format == "npy":
        npy.save_npy(vectors, arguments.output)
        destination += f" and {npy.get_keys_path(arguments.output)}"
    elif output_format == "projector":
        vectors.save_projector(arguments.output, _get_metadata_path(arguments.output))
        destination += f" and {_get_metadata_path(arguments.output)}"
    else:
        vectors.save_word2vec_format(
            arguments.output,
            binary=output_format == "binary",
            write_header=output_format != "glove",
        )
    if destination == STANDARD_STREAM:
        destination = "standard output"
    return f"{len(vectors):,} vectors of {vectors.vector_size} dimensions to {destination}"
