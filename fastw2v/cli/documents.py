"""`fastw2v infer`, and the flag that tags documents."""

import argparse

from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.output import print_status
from fastw2v.cli.paths import STANDARD_STREAM, InputPath
from fastw2v.cli.vector_files import (
    add_encoding_flags,
    add_vector_output,
    get_decoding,
    save_vectors,
)
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.pretrained import load_model
from fastw2v.text.columnar.batches import list_table_files
from fastw2v.text.corpus import Corpus
from fastw2v.text.sources.splitting import SPLITS
from fastw2v.text.tagged import read_tag_column
from fastw2v.vectors.keyed_vectors import KeyedVectors


def add_commands(commands: Commands) -> None:
    summary = "infer a vector for each document, with a doc2vec model"
    parser = add_command(commands, "infer", summary, _infer_vectors)
    add = parser.add_argument
    add("model_file", type=InputPath, metavar="model", help="a saved doc2vec model")
    add("corpus", nargs="+", type=InputPath, help="documents, preprocessed like the model's text")
    add_vector_output(parser)
    add("--column", metavar="NAME", help="read this column of CSV, TSV, JSON Lines or Parquet")
    add("--split", choices=SPLITS, default="lines", help="what a document is (default: lines)")
    add_tag_flag(parser)
    add("--epochs", type=int, metavar="N", help="passes over a document (default: the model's)")
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")
    add_encoding_flags(parser)


def add_tag_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tag-column",
        metavar="NAME",
        help="for doc2vec, the column that names each document (default: its number, from 0)",
    )


def validate_tag_flag(arguments: argparse.Namespace) -> None:
    """With --tag-column, raises ValueError unless each row of a table in a file is one document."""
    if arguments.tag_column is None:
        return
    if arguments.column is None or STANDARD_STREAM in arguments.corpus:
        raise ValueError("--tag-column needs a table in a file, with --column for its text")
    if arguments.split != "lines" or getattr(arguments, "group_by", None):
        raise ValueError("--tag-column tags each row; omit --split and --group-by")


def read_tags(arguments: argparse.Namespace) -> Corpus | None:
    """Returns the tags of each row, or None without --tag-column."""
    if arguments.tag_column is None:
        return None
    paths = list_table_files(arguments.corpus)
    return read_tag_column(paths, arguments.tag_column, **get_decoding(arguments))


def _infer_vectors(arguments: argparse.Namespace) -> None:
    validate_tag_flag(arguments)
    model = load_model(arguments.model_file, mmap="r")
    if not isinstance(model, Doc2Vec):
        raise ValueError(
            f"{arguments.model_file} is not a doc2vec model; "
            "`fastw2v train --model doc2vec -o MODEL.fw2v` writes one"
        )
    model.workers = arguments.workers or -1
    corpus = Corpus(
        list_table_files(arguments.corpus),
        column=arguments.column,
        split=arguments.split,
        text_settings=model.wv.text_settings,
        workers=arguments.workers,
        **get_decoding(arguments),
    )
    if not corpus.total_words:
        raise ValueError(f"there are no words in {', '.join(arguments.corpus)}")
    tags = read_tags(arguments)
    if tags is not None and not len(corpus) == len(tags.ids) == len(tags.counts):
        raise ValueError(
            f"--tag-column must give each of the {len(corpus):,} documents one tag of its own, "
            f"got {len(tags.counts):,} distinct tags"
        )
    keys = range(len(corpus)) if tags is None else tags.decode_all()
    vectors = KeyedVectors.from_arrays(keys, model.infer_vectors(corpus, epochs=arguments.epochs))
    print_status(f"Wrote {save_vectors(vectors, arguments)}.")
