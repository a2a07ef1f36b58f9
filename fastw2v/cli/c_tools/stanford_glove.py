"""Stanford GloVe's `glove`, with its flags and files."""

import argparse
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastw2v._runtime.keys import Key
from fastw2v.cli.c_tools.flags import (
    BOOLEAN,
    DECODING_FLAGS,
    Flag,
    Tool,
    get_config_settings,
    parse_count,
    parse_number,
    parse_thread_count,
)
from fastw2v.cli.paths import InputPath, OutputPath
from fastw2v.cli.recovery import recover_on_error
from fastw2v.cli.vector_files import get_decoding
from fastw2v.counts.cooccurrence import Cooccurrence
from fastw2v.io.files import open_atomic_output, resolve_local_path
from fastw2v.models.glove.model import GloVe
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.glove_config import GloVeConfig
from fastw2v.training.callbacks import Callback
from fastw2v.vectors.keyed_vectors import KeyedVectors

# Indices on axis 1 of `EmbeddingParameters.get_parameters`.
_VALUES = 0
_ACCUMULATORS = 1
_MAX_MAGNITUDE = 1e30
_UNKNOWN_WORD = "<unk>"
_UNKNOWN_SAMPLE_ROWS = 100  # Its vector is the mean of this many of the rarest words.


def _list_outputs(arguments: argparse.Namespace, epoch: int | None) -> Iterator[tuple[int, str]]:
    """Yields the plane and the path of each file for an epoch. None means the final result."""
    stems = {_VALUES: arguments.save_file}
    if arguments.save_gradsq or arguments.gradsq_file:
        stems[_ACCUMULATORS] = arguments.gradsq_file or "gradsq"
    suffix = "" if epoch is None else f".{epoch:03}"
    for plane, stem in stems.items():
        if arguments.binary or epoch == 0:
            yield plane, f"{stem}{suffix}.bin"
        if arguments.binary != 1:
            yield plane, f"{stem}{suffix}.txt"


def _list_initial_files(arguments: argparse.Namespace) -> Iterator[tuple[int, str]]:
    if arguments.load_init_param:
        yield _VALUES, arguments.init_param_file
    if arguments.load_init_gradsq:
        yield _ACCUMULATORS, arguments.init_gradsq_file


def _derive_paths(arguments: argparse.Namespace) -> Iterator[str]:
    yield from (InputPath(path) for _, path in _list_initial_files(arguments))
    epochs: list[int | None] = [None, 0] if arguments.save_init_param else [None]
    if interval := arguments.checkpoint_every:
        epochs += range(interval, arguments.iter + 1, interval)
    for epoch in epochs:
        yield from (OutputPath(path) for _, path in _list_outputs(arguments, epoch))


def _export_parameters(model: GloVe, plane: int) -> Floats:
    """Returns (2, word_count, vector_size + 1): words then contexts, with the bias last."""
    return np.array(
        [
            np.concatenate([part.get_parameters(ids)[:, plane] for ids in part.iterate_id_blocks()])
            for part in (model.weights.words, model.weights.contexts)
        ]
    )


def _import_parameters(model: GloVe, plane: int, path: str) -> None:
    path = resolve_local_path(path)
    shape = 2, len(model.vocabulary), model.vector_size + 1
    if (byte_count := os.path.getsize(path)) != 8 * np.prod(shape):
        raise ValueError(
            f"{path} has {byte_count:,} bytes; "
            f"expected 2 * {shape[1]:,} rows of {shape[2]} float64 values"
        )
    stored = np.fromfile(path, "<f8").reshape(shape)
    min_value = 0 if plane == _ACCUMULATORS else -_MAX_MAGNITUDE
    if not min_value < stored.min() <= stored.max() < _MAX_MAGNITUDE:
        raise ValueError(
            f"{path} has values in [{stored.min():g}, {stored.max():g}]; "
            f"expected ({min_value:g}, {_MAX_MAGNITUDE:g})"
        )
    for part, rows in zip((model.weights.words, model.weights.contexts), stored, strict=True):
        for ids in part.iterate_id_blocks():
            parameters = part.get_parameters(ids)
            parameters[:, plane] = rows[ids]
            part.set_parameters(ids, parameters)
    model.weights.version += 1


class _OutputWriter(Callback):
    """Writes the output files, and as a callback those of `-checkpoint-every`."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments

    def on_epoch_end(self, model: Any) -> None:
        epoch = len(model.loss_history)
        if self._arguments.checkpoint_every and epoch % self._arguments.checkpoint_every == 0:
            self.write_files(model, epoch)

    def write_files(self, model: GloVe, epoch: int | None) -> None:
        for plane, path in _list_outputs(self._arguments, epoch):
            with recover_on_error(model.save, path):
                parameters = _export_parameters(model, plane)
                if path.endswith(".bin"):
                    with open_atomic_output(path) as file:
                        file.write(parameters.astype("<f8").data)
                else:
                    self._write_text(path, model.vocabulary.keys, parameters, plane)

    def _write_text(self, path: str, words: list[Key], parameters: Floats, plane: int) -> None:
        layout = self._arguments.model if plane == _VALUES else 0
        if layout:
            parameters = parameters[:, :, :-1]
        if layout == 1:
            rows = parameters[0]
        elif layout == 2:
            rows = parameters.sum(axis=0)
        else:
            rows = np.hstack(list(parameters))
        if plane == _VALUES and _UNKNOWN_WORD not in words:
            words = [*words, _UNKNOWN_WORD]
            rows = np.vstack([rows, rows[-_UNKNOWN_SAMPLE_ROWS:].mean(axis=0)])
        has_header = plane == _VALUES and bool(self._arguments.write_header)
        KeyedVectors.from_arrays(words, rows).save_word2vec_format(path, write_header=has_header)


def _run_glove(arguments: argparse.Namespace) -> None:
    settings = get_config_settings(GloVeConfig, arguments)
    settings["seed"] = arguments.seed or None
    model = GloVe(**settings)
    model.build_vocab(
        Cooccurrence.load_stanford(
            arguments.input_file, arguments.vocab_file, **get_decoding(arguments)
        )
    )
    for plane, path in _list_initial_files(arguments):
        _import_parameters(model, plane, path)
    writer = _OutputWriter(arguments)
    if arguments.save_init_param:
        writer.write_files(model, 0)
    if arguments.iter:
        model.train(epochs=arguments.iter, callbacks=[writer], progress=bool(arguments.verbose))
    writer.write_files(model, None)


_FLAGS = {
    "input-file": Flag(InputPath, "cooccurrence.shuf.bin", "the records, shuffled or not"),
    "vocab-file": Flag(InputPath, "vocab.txt", "the output of vocab_count"),
    "save-file": Flag(str, "vectors", "the output, without .txt or .bin"),
    "vector-size": Flag(parse_count, 50, "dimensions"),
    "threads": Flag(parse_thread_count, "8", "at most the usable cores", "workers"),
    "iter": Flag(parse_count, 25, "epochs"),
    "eta": Flag(parse_number, 0.05, "AdaGrad's learning rate", "learning_rate"),
    "alpha": Flag(parse_number, 0.75, "the exponent of the weights"),
    "x-max": Flag(parse_number, 100, "the count that gets full weight"),
    "grad-clip": Flag(parse_number, 100, "the bound on each gradient component"),
    "binary": Flag(range(3), 0, "write text, binary, or both"),
    "model": Flag(range(4), 2, "text has: everything, the word vector, the sum, or both vectors"),
    "write-header": Flag(BOOLEAN, 0, "start the text with its row and column counts"),
    "checkpoint-every": Flag(parse_count, 0, "also write the output at this interval in epochs"),
    "save-gradsq": Flag(BOOLEAN, 0, "also write AdaGrad's accumulators"),
    "gradsq-file": Flag(str, None, "their file, without .txt or .bin (default: gradsq)"),
    "save-init-param": Flag(BOOLEAN, 0, "write the initial parameters, as epoch 000"),
    "load-init-param": Flag(BOOLEAN, 0, "read the initial parameters"),
    "init-param-file": Flag(str, "vectors.000.bin", "the file for -load-init-param"),
    "load-init-gradsq": Flag(BOOLEAN, 0, "read AdaGrad's initial accumulators"),
    "init-gradsq-file": Flag(str, "gradsq.000.bin", "the file for -load-init-gradsq"),
    "seed": Flag(parse_count, 0, "0 draws a seed"),
    "verbose": Flag(parse_count, 2, "0 shows no progress"),
}

TOOLS = [
    Tool(
        "glove",
        "Stanford GloVe's program: records to vectors",
        _run_glove,
        _FLAGS | DECODING_FLAGS,
        _derive_paths,
    )
]
