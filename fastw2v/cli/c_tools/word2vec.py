"""`word2vec` and `word2phrase`, with the flags and files of the C programs."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.validation import validate_positive
from fastw2v.cli.c_tools.flags import (
    BOOLEAN,
    DECODING_FLAGS,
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
from fastw2v.cli.vector_files import get_decoding
from fastw2v.io.word_lists import read_word_counts, write_word_counts
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.text.phrases.model import Phrases
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows

_END_OF_SENTENCE = "</s>"  # Always row 0, and never trained.
_KMEANS_ITERATIONS = 10
_MAX_BLOCK_SCORES = 2**22
_MAX_PHRASE_PAIRS = 350_000_000  # word2phrase.c prunes at 70% of its 500M slots.


def _create_model(arguments: argparse.Namespace) -> Word2Vec:
    settings = get_config_settings(Word2VecConfig, arguments)
    if arguments.alpha is None:
        settings["alpha"] = 0.05 if arguments.cbow else 0.025
    # word2vec.c reads a frequency, so 1 or more keeps every word. Word2Vec would read a count.
    if arguments.sample >= 1:
        settings["sample"] = 0
    return Word2Vec(sg=not arguments.cbow, min_alpha=settings["alpha"] / 10_000, **settings)


def _run_word2vec(arguments: argparse.Namespace) -> None:
    require_flags(arguments, "train", *([] if arguments.save_vocab else ["output"]))
    model = _create_model(arguments)
    frequencies: dict[Any, int] = {}
    if arguments.read_vocab:
        frequencies = dict(read_word_counts(arguments.read_vocab, **get_decoding(arguments)))
    corpus = read_text(arguments.train, arguments)
    line_count = frequencies.pop(_END_OF_SENTENCE, len(corpus))
    if arguments.read_vocab:
        model.build_vocab_from_freq(frequencies)
    else:
        model.build_vocab(corpus)
    rows = [row for row, word in enumerate(model.wv.index_to_key) if word != _END_OF_SENTENCE]
    words = [_END_OF_SENTENCE, *(model.wv.index_to_key[row] for row in rows)]
    if arguments.save_vocab:
        counts = [line_count, *model.wv.expandos["count"][rows]]
        write_word_counts(arguments.save_vocab, zip(words, counts, strict=True))
    if not arguments.output:
        return
    model.train(corpus, progress=bool(arguments.debug))
    matrix = model.wv.vectors
    del model, corpus  # Frees the output weights before the copy.
    matrix = matrix[[0, *rows]]
    vector_size = arguments.vector_size
    matrix[0] = np.random.default_rng(0).uniform(-0.5, 0.5, vector_size) / vector_size
    vectors = KeyedVectors.from_arrays(words, matrix)
    with recover_on_error(vectors.save, arguments.output):
        if arguments.classes:
            classes = _cluster_vectors(matrix, arguments.classes)
            write_word_counts(arguments.output, zip(words, classes, strict=True))
        else:
            vectors.save_word2vec_format(arguments.output, binary=bool(arguments.binary))


def _cluster_vectors(vectors: NDArray[np.float32], class_count: int) -> NDArray[np.intp]:
    """Returns each row's class by spherical k-means, initialized to row % class_count."""
    from scipy.sparse import csr_matrix

    rows = np.arange(len(vectors))
    class_count = min(class_count, len(vectors))
    classes = rows % class_count
    blocks = np.array_split(vectors, 1 + len(vectors) * class_count // _MAX_BLOCK_SCORES)
    for _ in range(_KMEANS_ITERATIONS):
        membership = csr_matrix(
            (np.ones(len(rows), np.float32), (classes, rows)), (class_count, len(rows))
        )
        centroids = normalize_rows(membership @ vectors).T
        classes = np.concatenate([(block @ centroids).argmax(axis=1) for block in blocks])
    return classes


def _run_word2phrase(arguments: argparse.Namespace) -> None:
    require_flags(arguments, "train", "output")
    threshold = validate_positive("-threshold", arguments.threshold)
    phrases = Phrases(min_count=arguments.min_count, max_vocab_size=_MAX_PHRASE_PAIRS)
    corpus = read_text(arguments.train, arguments)
    phrases.add_vocab(corpus)
    # word2phrase.c scales a score by the token count, and Phrases by the vocabulary size.
    phrases.threshold = threshold * phrases.vocab_size / max(1, corpus.total_words)
    phrases[corpus].save_text(arguments.output)


_COMMON_FLAGS = {
    "train": Flag(InputPath, None, "the text"),
    "output": Flag(OutputPath, None, "the file to write"),
    "min-count": Flag(parse_count, 5, "drop less frequent words"),
    "debug": Flag(parse_count, 2, "0 shows no progress"),
}
_WORD2VEC_FLAGS = {
    "size": Flag(parse_count, 100, "dimensions", "vector_size"),
    "window": Flag(parse_count, 5, "the maximum distance of a context word"),
    "sample": Flag(parse_number, 1e-3, "subsample words more frequent than this"),
    "hs": Flag(BOOLEAN, 0, "hierarchical softmax"),
    "negative": Flag(parse_count, 5, "negatives per prediction"),
    "threads": Flag(parse_thread_count, "12", "at most the usable cores", "workers"),
    "iter": Flag(parse_count, 5, "epochs", "epochs"),
    "alpha": Flag(parse_number, None, "initial learning rate (default: 0.05; skip-gram: 0.025)"),
    "cbow": Flag(BOOLEAN, 1, "0 for skip-gram"),
    "classes": Flag(parse_count, 0, "write each word's k-means class, of this many, not vectors"),
    "binary": Flag(BOOLEAN, 0, "write binary vectors"),
    "save-vocab": Flag(OutputPath, None, "write the words and their counts here"),
    "read-vocab": Flag(InputPath, None, "read the words and their counts from here"),
}
_WORD2PHRASE_FLAGS = {"threshold": Flag(parse_number, 100, "the score that a phrase must exceed")}

TOOLS = [
    Tool(
        "word2vec",
        "word2vec.c's program: text to vectors",
        _run_word2vec,
        _COMMON_FLAGS | _WORD2VEC_FLAGS | DECODING_FLAGS,
    ),
    Tool(
        "word2phrase",
        "word2vec.c's program: joins phrases in text",
        _run_word2phrase,
        _COMMON_FLAGS | _WORD2PHRASE_FLAGS | DECODING_FLAGS,
    ),
]
