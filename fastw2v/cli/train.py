"""`fastw2v train`: from text, events or a graph to a file of vectors."""

import argparse
import os
import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from fastw2v._runtime.logger import log_info
from fastw2v.cli.commands import Commands, add_command
from fastw2v.cli.documents import add_tag_flag, read_tags, validate_tag_flag
from fastw2v.cli.mpi import add_mpi_flag, sum_over_ranks, wait_for_all_ranks
from fastw2v.cli.output import print_status
from fastw2v.cli.paths import STANDARD_STREAM
from fastw2v.cli.recovery import recover_on_error, save_recovery_file
from fastw2v.cli.text_input import add_text_input, hints, read_corpus
from fastw2v.cli.text_input.sequences import add_sequence_flags, get_graph_defaults, read_sequences
from fastw2v.cli.train_flags import MODELS, WORD2VEC_MODELS, add_setting_flags, resolve_settings
from fastw2v.cli.vector_files import Savable, add_vector_output, get_decoding, save_vectors
from fastw2v.counts.cooccurrence import cooccurrence
from fastw2v.counts.summing import MemoryBudget
from fastw2v.io.word_lists import read_words
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText
from fastw2v.models.glove.model import GloVe
from fastw2v.models.pretrained import load_stored_vectors, load_vectors_file
from fastw2v.models.svd import check_svd_settings, svd_vectors
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.parameters.glove_config import COUNTING_SETTINGS, GloVeConfig
from fastw2v.text.columnar.batches import list_table_files
from fastw2v.text.corpus import DEFAULT_MEMORY, Corpus
from fastw2v.text.tagged import TaggedCorpus
from fastw2v.training.checkpoint import CheckpointError
from fastw2v.vectors.keyed_vectors import KeyedVectors

type TrainFunction = Callable[[Corpus], Savable]


def add_commands(commands: Commands) -> None:
    summary = "train vectors on text, an event log or a graph"
    parser = add_command(commands, "train", summary, _train_vectors, allow_abbrev=False)
    add_text_input(parser)
    add_tag_flag(parser)
    add_sequence_flags(parser)
    add_vector_output(parser)
    parser.add_argument("--model", choices=MODELS, default="skipgram", help="(default: skipgram)")
    parser.add_argument(
        "--memory",
        type=_parse_byte_count,
        default=DEFAULT_MEMORY,
        metavar="SIZE",
        help="memory for the corpus and its counts before they spill to disk; svd then loads "
        "all the counts (default: 2G)",
    )
    add_mpi_flag(parser)
    add_setting_flags(parser)


def _parse_byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])i?B?|0", text, re.IGNORECASE)
    if not match:
        raise argparse.ArgumentTypeError(f"expected a size such as 500M or 2G, got {text!r}")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2].upper()))) if match[1] else 0


def _train_vectors(arguments: argparse.Namespace) -> None:
    start_time = time.perf_counter()
    prepare = _prepare_svd if arguments.model == "svd" else _prepare_model
    settings = resolve_settings(arguments)
    if arguments.tag_column is not None and arguments.model != "doc2vec":
        raise ValueError(f"--tag-column is for --model doc2vec, not {arguments.model}")
    validate_tag_flag(arguments)
    if settings.get("dbow") and settings.get("dm_concat"):
        raise ValueError("--dm-concat is for the DM mode; omit it or --dbow")
    if settings.get("dbow") and settings.get("pretrained") and not settings.get("dbow_words"):
        raise ValueError("--dbow uses no word vectors; add --dbow-words, or omit --pretrained")
    if arguments.graph:
        defaults = get_graph_defaults(arguments.model in WORD2VEC_MODELS)
        settings |= {name: defaults[name] for name in defaults if getattr(arguments, name) is None}
    seed = settings.get("seed", 1)
    train = prepare(arguments, settings)
    memory = arguments.memory
    if arguments.model not in WORD2VEC_MODELS:
        memory = MemoryBudget.create(memory, arguments.workers).corpus
    corpus = read_sequences(arguments, memory, seed)
    if corpus is None:
        corpus = _read_text(arguments, memory)
    token_count = sum_over_ranks(arguments, corpus.total_words)
    try:
        result = train(corpus)
    except (KeyboardInterrupt, SystemExit):
        if arguments.checkpoint and os.path.exists(os.path.expanduser(arguments.checkpoint)):
            log_info("to continue from the checkpoint, run the same command with --resume")
        raise
    except CheckpointError as error:
        if arguments.is_root:
            save_recovery_file(error.model.save, arguments.checkpoint, error)
        wait_for_all_ranks(arguments)  # A rank that failed earlier would abort the save.
        raise
    if not arguments.is_root:
        return
    with recover_on_error(result.save, arguments.output):
        description = save_vectors(result, arguments)
    if not arguments.quiet:
        seconds = time.perf_counter() - start_time
        print_status(f"Wrote {description}, from {token_count:,} words in {seconds:.1f} s.")


def _read_text(arguments: argparse.Namespace, memory: int) -> Corpus:
    """Reads the corpus, and names the flag that fits if it is not a document on each line."""
    is_checked = arguments.column is not None or arguments.split != "lines"
    for path in [] if is_checked else list_table_files(arguments.corpus)[:1]:
        is_checked = hints.warn_about_file(path, arguments.encoding)
    corpus = read_corpus(arguments, memory)
    if not is_checked:
        hints.warn_about_documents(corpus)
    if arguments.column is not None:
        hints.warn_if_single_tokens(corpus, arguments.column)
    return corpus


def _prepare_svd(arguments: argparse.Namespace, settings: dict[str, Any]) -> TrainFunction:
    """Validates the settings before the corpus is read."""
    counting = {name: settings.pop(name) for name in COUNTING_SETTINGS if name in settings}
    counting.update(memory=arguments.memory, workers=arguments.workers)
    GloVeConfig(**counting).validate()
    check_svd_settings(**settings)
    return lambda corpus: svd_vectors(cooccurrence(corpus, **counting), **settings)


class _PretrainedVectors:
    """The file of --pretrained, which determines settings before the words are known."""

    def __init__(self, source: str, arguments: argparse.Namespace) -> None:
        self._source = source
        self._options: dict[str, Any] = {
            "encoding": arguments.encoding,
            "unicode_errors": arguments.errors,
        }
        self._stored = load_stored_vectors(source, **self._options)

    def complete_settings(self, settings: dict[str, Any]) -> None:
        """Sets `vector_size`, and with subwords each n-gram setting that has no flag."""
        vectors = self._stored
        if vectors is None:
            vectors = load_vectors_file(self._source, limit=1, **self._options)
        vector_size = vectors.vector_size // (2 if settings.get("combine") == "concat" else 1)
        if settings.setdefault("vector_size", vector_size) != vector_size:
            raise ValueError(
                f"{self._source} has {vectors.vector_size} dimensions; omit --vector-size"
            )
        if settings.get("subwords") and vectors.infers_unseen_words:
            for name in ("min_n", "max_n", "bucket"):
                settings.setdefault(name, getattr(vectors, name))

    def pop_vectors(self, words: Iterable[str]) -> KeyedVectors:
        """Returns the vectors of at least `words`, and keeps no reference to them."""
        vectors = self._stored
        self._stored = None
        if vectors is None:
            return load_vectors_file(self._source, set(words), **self._options)
        return vectors


def _prepare_model(arguments: argparse.Namespace, settings: dict[str, Any]) -> TrainFunction:
    """Constructs the model, which validates the settings before the corpus is read."""
    if arguments.checkpoint == STANDARD_STREAM:
        raise ValueError("--checkpoint must be a file, got '-'")
    source = settings.pop("pretrained", None)
    freezes_pretrained = settings.pop("freeze", False)
    frozen_path = settings.pop("freeze_words", None)
    frozen_words = read_words(frozen_path, **get_decoding(arguments)) if frozen_path else set()
    pretrained = _PretrainedVectors(source, arguments) if source else None
    if pretrained:
        pretrained.complete_settings(settings)
    settings.update(workers=arguments.workers, comm=arguments.comm)
    model: Word2Vec | GloVe
    if arguments.model == "doc2vec":
        model = Doc2Vec(dm=not settings.pop("dbow", False), **settings)
    elif arguments.model in WORD2VEC_MODELS:
        model_class = FastText if settings.pop("subwords", False) else Word2Vec
        model = model_class(sg=arguments.model == "skipgram", **settings)
    else:
        model = GloVe(memory=arguments.memory, **settings)

    def train(corpus: Corpus) -> Savable:
        tags = read_tags(arguments)
        documents: Any = corpus if tags is None else TaggedCorpus(corpus, tags)
        model.build_vocab(documents)
        keys = {str(key): key for key in model.vocabulary.keys} if pretrained or frozen_path else {}
        if pretrained:
            match_count = len(model.start_from(pretrained.pop_vectors(keys), freezes_pretrained))
            log_info(f"{match_count:,} of {len(keys):,} words start from pretrained vectors")
        if frozen_words:
            known = [keys[word] for word in frozen_words if word in keys]
            model.freeze(known)
            log_info(
                f"{len(known):,} of the {len(frozen_words):,} words to freeze are in the vocabulary"
            )
        model.train(progress=not arguments.quiet)
        return model if isinstance(model, FastText | Doc2Vec) else model.wv

    return train
