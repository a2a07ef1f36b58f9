"""word2vec's input and output matrices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.matrix import padded_size
from fastw2v._native.sampling import HuffmanTree
from fastw2v._native.word2vec import InputRows
from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.threads import run_tasks
from fastw2v.parameters.arrays import MEMORY_HINT, Floats, Indices, allocate_aligned, select_rows
from fastw2v.parameters.huffman import realign_huffman_tree
from fastw2v.parameters.word2vec_config import Word2VecConfig

# gensim's names: a row for each word, and a row for each inner node of the tree.
OUTPUT_NAMES = ("syn1neg", "syn1")

_INITIALIZATION_BLOCK_FLOATS = 2**20


class InputMap(NamedTuple):
    """Maps a corpus's token ids to words, and words to rows of the input matrix.

    Attributes:
        word_rows: The vocabulary row of each token id, or -1.
        input_rows: The rows whose mean is each word's input. None means row w for word w.
        tag_rows: Doc2Vec: the tag rows of each document. None means row i for document i.
        null_word: Doc2Vec: the word that pads a concatenated window.
    """

    word_rows: NDArray[np.int32]
    input_rows: InputRows | None = None
    tag_rows: InputRows | None = None
    null_word: int = 0


def estimate_matrix_bytes(config: Word2VecConfig, row_count: int) -> dict[str, int]:
    """Returns the size of each matrix that the config needs."""
    output_bytes = 4 * row_count * padded_size(config.layer_size)
    outputs = dict.fromkeys(list_outputs(config), output_bytes)
    return {"vectors": 4 * row_count * config.vector_size, **outputs}


def list_outputs(config: Word2VecConfig) -> list[str]:
    """Returns the names of the output matrices that the config trains."""
    is_trained = {"syn1neg": config.negative or config.softmax, "syn1": config.hs}
    return [name for name in OUTPUT_NAMES if is_trained[name]]


def create_inputs(config: Word2VecConfig, row_count: int, old_inputs: NDArray[Any]) -> Floats:
    """Like `append_random_rows`, if a model of `row_count` words fits in memory."""
    require_memory(
        sum(estimate_matrix_bytes(config, row_count).values()),
        f"a model of {row_count:,} words by {config.vector_size:,} dimensions",
        MEMORY_HINT,
    )
    return append_random_rows(config, row_count, old_inputs)


def append_random_rows(
    config: Word2VecConfig, row_count: int, old_inputs: NDArray[Any], stream: int = 0
) -> Floats:
    """Returns a copy of `old_inputs` followed by rows that are uniform in ±1 / vector_size."""
    old_count, vector_size = old_inputs.shape
    require_memory(4 * row_count * vector_size, f"a matrix of {row_count:,} rows", MEMORY_HINT)
    inputs = allocate_aligned(row_count, vector_size, is_zeroed=False)
    inputs[:old_count] = old_inputs
    step = max(1, _INITIALIZATION_BLOCK_FLOATS // vector_size)

    def initialize_block(_thread_index: int, start: int) -> None:
        block = inputs[start : start + step]
        np.random.default_rng([config.seed, start, stream]).random(out=block, dtype=np.float32)
        block -= 0.5
        block *= 2 / vector_size

    starts = range(old_count, row_count, step)
    run_tasks(initialize_block, starts, max(1, min(config.workers, len(starts))))
    return inputs


class Word2VecWeights:
    """Named matrices that the kernels train in place.

    Attributes:
        inputs: (input_count, vector_size), C-contiguous. Without subwords, it is `wv.vectors`.
        outputs: `syn1neg` and `syn1`, if present, each (word_count, layer_size). A mapped array,
            or one that the user has assigned, stays here until `get_padded_output` copies it.
        tree_links: The hierarchical softmax tree, or None.
        locks: A factor on each input row's gradient, or None for all ones.
        tag_inputs: Doc2Vec's (tag_count, vector_size) matrix, which is `dv.vectors`, or None.
        tag_locks: Like `locks`, for `tag_inputs`.
        update_vectors: Recomputes `wv.vectors`, if it is derived from `inputs`.
    """

    def __init__(self, inputs: Floats) -> None:
        self.inputs = inputs
        self.outputs: dict[str, NDArray[Any]] = {}
        self.tree_links: NDArray[np.uint32] | None = None
        self.locks: Floats | None = None
        self.tag_inputs: Floats | None = None
        self.tag_locks: Floats | None = None
        self.update_vectors: Callable[[], None] = lambda: None
        self._padded_outputs: dict[str, tuple[Floats, Floats]] = {}

    def create_outputs(self, config: Word2VecConfig, counts: NDArray[np.int64]) -> None:
        """Adds the zero matrices and the tree that the config needs and that are absent."""
        if config.hs and self.tree_links is None and len(counts) > 1:
            self.tree_links = HuffmanTree(counts.clip(1)).links
        for name in list_outputs(config):
            if name not in self.outputs:
                self._allocate_output(name, (len(counts), config.layer_size))

    def get_padded_output(self, name: str) -> Floats:
        """Returns (word_count, padded_size), of which `outputs[name]` then is a strided view."""
        array = self.outputs[name]
        if name not in self._padded_outputs or self._padded_outputs[name][1] is not array:
            self._allocate_output(name, array.shape)[:] = array  # It may be the user's backup.
        return self._padded_outputs[name][0]

    def remove_output(self, name: str) -> None:
        self.outputs.pop(name, None)
        self._padded_outputs.pop(name, None)

    def _allocate_output(self, name: str, shape: tuple[int, ...]) -> Floats:
        matrix = allocate_aligned(shape[0], padded_size(shape[1]))
        view = matrix[:, : shape[1]]
        self.outputs[name] = view
        self._padded_outputs[name] = matrix, view
        return view

    def realign_outputs(self, source_rows: Indices, counts: NDArray[np.int64]) -> None:
        """Moves the outputs to a vocabulary whose word w had row `source_rows[w]`, or -1."""
        source_nodes = np.zeros(0, np.intp)
        if self.tree_links is not None and len(counts) > 1:
            self.tree_links, source_nodes = realign_huffman_tree(
                self.tree_links, source_rows, counts.clip(1)
            )
        else:
            self.tree_links = None
        source_nodes = np.pad(
            source_nodes, (0, len(counts) - len(source_nodes)), constant_values=-1
        )
        for name, array in list(self.outputs.items()):
            self.remove_output(name)
            rows = source_nodes if name == "syn1" else source_rows
            self.outputs[name] = select_rows(array, rows, 0)

    def validate_outputs(self, shape: tuple[int, ...]) -> None:
        for name, array in self.outputs.items():
            if array.shape != shape:
                raise ValueError(f"{name} has shape {array.shape}; expected {shape}")
