"""`fastw2v neighbors`: the nearest keys of many keys, streamed to a table."""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from fastw2v._runtime.keys import Key, MissingKeyError
from fastw2v._runtime.validation import validate_integer
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_status
from fastw2v.cli.paths import (
    JSON_LINES_EXTENSIONS,
    PARQUET_EXTENSIONS,
    STANDARD_STREAM,
    InputPath,
    TableOutputPath,
    get_extension,
)
from fastw2v.cli.vector_files import add_vector_input, get_decoding, load_vectors
from fastw2v.io.files import open_atomic_output
from fastw2v.io.word_lists import read_numbered_lines
from fastw2v.text.columnar.batches import import_arrow
from fastw2v.vectors.approximate.index import ApproximateIndex
from fastw2v.vectors.formats.arrow import convert_keys_to_arrow
from fastw2v.vectors.formats.delimited import format_field
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.queries import Neighbors
from fastw2v.vectors.selection import report_missing, resolve_spelling

type Batch = list[tuple[Key, Neighbors]]

_COLUMNS = ("key", "rank", "neighbor", "cosine")
_MAX_BATCH_QUERIES = 1 << 13
_MAX_BATCH_RESULTS = 1 << 17


def add_commands(commands: Commands) -> None:
    summary = "write the nearest neighbors of all keys, or of some, to a table"
    parser = add_command(commands, "neighbors", summary, _write_neighbors)
    add_vector_input(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=TableOutputPath,
        default=STANDARD_STREAM,
        help="Parquet, JSON Lines or TSV by extension, otherwise CSV (default: standard output)",
    )
    add("-n", "--topn", type=int, default=10, help="neighbors for each key (default: 10)")
    add("--words", type=InputPath, metavar="FILE", help="query only these keys, one per line")
    add("--candidates", type=InputPath, metavar="FILE", help="return only these keys, one per line")
    add(
        "--missing",
        choices=("error", "skip"),
        default="error",
        help="what to do with an unknown key in --words; skip reports them (default: error)",
    )
    search = parser.add_mutually_exclusive_group().add_argument
    search("--approximate", action="store_true", help="build an index, which is faster if large")
    search("--index", type=InputPath, metavar="FILE", help="use this saved ApproximateIndex")


def _read_keys(
    vectors: KeyedVectors, path: str, arguments: argparse.Namespace, skips_missing: bool
) -> list[Key]:
    """Returns the distinct keys of a file's words, in its order."""
    keys: dict[Key, None] = {}
    missing: dict[Key, None] = {}
    for location, word in read_numbered_lines(path, **get_decoding(arguments)):
        key = resolve_spelling(vectors, word)
        if key in vectors:
            keys[key] = None
        elif skips_missing:
            missing[word] = None
        else:
            reason = MissingKeyError(word, vectors.key_to_index)
            raise ValueError(f"{location}: {reason}; pass missing='skip' to omit unknown keys")
    report_missing(path, list(missing), bool(keys))
    return list(keys)


def _write_neighbors(arguments: argparse.Namespace) -> None:
    topn = validate_integer("--topn", arguments.topn, 1)
    vectors = load_vectors(arguments)
    keys = list(vectors.key_to_index)
    if arguments.words:
        keys = _read_keys(vectors, arguments.words, arguments, arguments.missing == "skip")
    options: dict[str, Any] = {"topn": min(topn, len(vectors))}
    if arguments.candidates:
        candidates = _read_keys(vectors, arguments.candidates, arguments, skips_missing=True)
        rows = [row for key in candidates if (row := vectors.get_index(key, -1)) >= 0]
        options["candidates"] = np.isin(np.arange(len(vectors)), rows)
    if arguments.index:
        options["indexer"] = ApproximateIndex.load(arguments.index, vectors)
    elif arguments.approximate:
        options["indexer"] = ApproximateIndex(vectors)
    step = min(_MAX_BATCH_QUERIES, _MAX_BATCH_RESULTS // max(1, options["topn"]) + 1)
    queries = (keys[start : start + step] for start in range(0, len(keys), step))
    batches = (
        list(zip(batch, vectors.most_similar_batch(batch, **options), strict=True))
        for batch in queries
    )
    extension = get_extension(arguments.output)
    with open_atomic_output(arguments.output) as file:
        if extension in PARQUET_EXTENSIONS:
            _write_parquet(file, batches, convert_keys_to_arrow(list(vectors.key_to_index)).type)
        elif extension in JSON_LINES_EXTENSIONS:
            _write_json_lines(file, batches)
        else:
            _write_delimited(file, batches, "\t" if extension == ".tsv" else ",")
    if arguments.output != STANDARD_STREAM:
        print_status(f"Wrote the neighbors of {len(keys):,} keys to {arguments.output}.")


def _iterate_rows(batch: Batch) -> Iterator[tuple[Key, int, Key, float]]:
    for key, neighbors in batch:
        for rank, (neighbor, cosine) in enumerate(neighbors, 1):
            yield key, rank, neighbor, cosine


def _write_parquet(file: IO[bytes], batches: Iterable[Batch], key_type: Any) -> None:
    arrow = import_arrow()
    types = (key_type, arrow.int32(), key_type, arrow.float32())
    schema = arrow.schema(zip(_COLUMNS, types, strict=True))
    convert_key = str if key_type == arrow.string() else int
    with import_arrow("parquet").ParquetWriter(file, schema, write_page_checksum=True) as writer:
        for batch in batches:
            counts = np.array([len(neighbors) for _, neighbors in batch])
            query_indices = np.arange(len(batch)).repeat(counts)
            columns = [
                arrow.array([convert_key(key) for key, _ in batch], key_type).take(query_indices),
                np.arange(counts.sum()) - (counts.cumsum() - counts)[query_indices] + 1,
                [convert_key(key) for _, neighbors in batch for key, _ in neighbors],
                [cosine for _, neighbors in batch for _, cosine in neighbors],
            ]
            writer.write_table(arrow.table(columns, schema=schema))


def _write_json_lines(file: IO[bytes], batches: Iterable[Batch]) -> None:
    for batch in batches:
        rows = ((*row, round(cosine, 6)) for *row, cosine in _iterate_rows(batch))
        lines = [json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n" for row in rows]
        file.write("".join(lines).encode())


def _write_delimited(file: IO[bytes], batches: Iterable[Batch], delimiter: str) -> None:
    file.write(delimiter.join(_COLUMNS).encode() + b"\n")
    template = delimiter.join(["%s", "%d", "%s", "%.6f\n"])
    for batch in batches:
        lines = [
            template % (format_field(key), rank, format_field(neighbor), cosine)
            for key, rank, neighbor, cosine in _iterate_rows(batch)
        ]
        file.write("".join(lines).encode())
