"""fastText's `skipgram` and `cbow` commands, with that program's flags and defaults."""

import argparse
import functools

import numpy as np

from fastw2v.cli.c_tools.flags import (
    DECODING_FLAGS,
    UNUSED_HELP,
    Flag,
    Tool,
    get_config_settings,
    parse_count,
    parse_number,
    parse_thread_count,
    read_text,
    require_flags,
)
from fastw2v.cli.paths import InputPath, OutputPath
from fastw2v.cli.recovery import recover_on_error
from fastw2v.models.fasttext.model import FastText, save_facebook_model
from fastw2v.models.pretrained import load_vectors_file
from fastw2v.parameters.variant_configs import FastTextConfig
from fastw2v.vectors.keyed_vectors import KeyedVectors

_NOISE_EXPONENT = 0.5
_DISCARD_WORD = 1  # A result of `trim_rule`.


def rewrite_arguments(arguments: list[str]) -> list[str]:
    """Gives -saveOutput, which takes no value, the form of the other flags."""
    return [
        part for item in arguments for part in ([item, "1"] if item == "-saveOutput" else [item])
    ]


def _derive_paths(arguments: argparse.Namespace) -> list[OutputPath]:
    require_flags(arguments, "input", "output")
    extensions = ["bin", "vec", *["output"] * arguments.saveOutput]
    return [OutputPath(f"{arguments.output}.{extension}") for extension in extensions]


def _create_model(arguments: argparse.Namespace, skip_gram: bool) -> FastText:
    settings = get_config_settings(FastTextConfig, arguments)
    if arguments.loss == "hs":
        settings.update(hs=1, negative=0)
    if arguments.sample >= 1:  # fastText reads a frequency, so this keeps every word.
        settings["sample"] = 0
    return FastText(sg=skip_gram, min_alpha=0, ns_exponent=_NOISE_EXPONENT, **settings)


def _run_fasttext(arguments: argparse.Namespace, skip_gram: bool) -> None:
    model = _create_model(arguments, skip_gram)
    pretrained = None
    if arguments.pretrainedVectors:
        pretrained = load_vectors_file(arguments.pretrainedVectors, encoding=arguments.encoding)
        if pretrained.vector_size != model.vector_size:
            raise ValueError(
                f"{arguments.pretrainedVectors} has {pretrained.vector_size} dimensions; "
                f"expected -dim {model.vector_size}"
            )
    model.build_vocab(
        read_text(arguments.input, arguments),
        trim_rule=lambda word, *_: _DISCARD_WORD if str(word).startswith(arguments.label) else 0,
    )
    if pretrained is not None:  # As in fastText, its other words join the vocabulary.
        model.wv.add_vectors(
            list(map(str, pretrained.index_to_key)), pretrained.vectors, replace=True
        )
    model.train(progress=arguments.verbose > 1)
    model_path, vectors_path, *output_paths = _derive_paths(arguments)
    with recover_on_error(model.save, model_path):
        save_facebook_model(model, model_path, lr_update_rate=arguments.lrUpdateRate)
        model.wv.save_word2vec_format(vectors_path)
        for path in output_paths:
            outputs = np.asarray(model.syn1 if model.hs else model.syn1neg)
            KeyedVectors.from_arrays(model.wv.index_to_key, outputs).save_word2vec_format(path)


_FLAGS = {
    "input": Flag(InputPath, None, "the text"),
    "output": Flag(str, None, "writes OUTPUT.bin and OUTPUT.vec"),
    "verbose": Flag(parse_count, 2, "below 2, shows no progress"),
    "minCount": Flag(parse_count, 5, "drop less frequent words", "min_count"),
    "bucket": Flag(parse_count, 2_000_000, "n-gram hash buckets"),
    "minn": Flag(parse_count, 3, "the shortest n-gram", "min_n"),
    "maxn": Flag(parse_count, 6, "the longest n-gram", "max_n"),
    "t": Flag(parse_number, 1e-4, "subsample words more frequent than this", "sample"),
    "label": Flag(str, "__label__", "drop tokens with this prefix"),
    "lr": Flag(parse_number, 0.05, "the initial learning rate", "alpha"),
    "dim": Flag(parse_count, 100, "dimensions", "vector_size"),
    "ws": Flag(parse_count, 5, "the maximum distance of a context word", "window"),
    "epoch": Flag(parse_count, 5, "passes over the text", "epochs"),
    "neg": Flag(parse_count, 5, "negatives per prediction", "negative"),
    "loss": Flag(("ns", "hs"), "ns", "negative sampling or hierarchical softmax"),
    "thread": Flag(parse_thread_count, "12", "at most the usable cores", "workers"),
    "pretrainedVectors": Flag(InputPath, None, "initialize from these vectors"),
    "saveOutput": Flag(parse_count, 0, "with no value: also write OUTPUT.output"),
    "seed": Flag(parse_count, 0, "the random seed"),
    "lrUpdateRate": Flag(parse_count, 100, "only recorded in the .bin file"),
    "minCountLabel": Flag(parse_count, 0, UNUSED_HELP),
    "wordNgrams": Flag(parse_count, 1, UNUSED_HELP),
    **DECODING_FLAGS,
}

TOOLS = [
    Tool(
        name,
        f"fastText's {name} command: text to a .bin model and .vec vectors",
        functools.partial(_run_fasttext, skip_gram=name == "skipgram"),
        _FLAGS,
        _derive_paths,
    )
    for name in ("skipgram", "cbow")
]
