"""GloVe's vectors, biases and AdaGrad accumulators."""

import math
from collections.abc import Iterator
from typing import Self, get_args

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.matrix import padded_size
from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.threads import run_tasks
from fastw2v._runtime.validation import validate_choice
from fastw2v.counts.tiles import compute_band_count
from fastw2v.io import archive
from fastw2v.parameters.arrays import MEMORY_HINT, Floats, allocate_aligned
from fastw2v.parameters.glove_config import Combine

_BLOCK_FLOATS = 2**19


class EmbeddingParameters:
    """The parameters of the words or of the contexts. Id i is row i // B of band i % B.

    Attributes:
        rows: (band_count, band_length, 2, stride): a padded vector, then its accumulators.
        biases: (band_count, band_length, 2): a bias, then its accumulator.
    """

    def __init__(self, row_count: int, band_count: int, vector_size: int) -> None:
        """Only allocates. Every band needs `initialize_band`."""
        self.row_count = row_count
        self.vector_size = vector_size
        # Eight biases with their accumulators fill a cache line, so bands share none.
        shape = band_count, math.ceil(row_count / band_count / 8) * 8, 2
        self.rows = allocate_aligned(*shape, padded_size(vector_size), is_zeroed=False)
        self.biases = allocate_aligned(*shape, is_zeroed=False)

    def initialize_band(self, band: int, random: "np.random.Generator | None") -> None:
        """Sets the accumulators to 1, and the weights to Stanford's uniform noise or to 0."""
        rows = self.rows[band]
        biases = self.biases[band]
        rows[:, 0] = 0
        rows[:, 1] = 1
        biases[:] = 0, 1
        if random is not None:
            values = random.random((len(rows), self.vector_size + 1), np.float32)
            values -= 0.5
            np.divide(values[:, :-1], self.vector_size, out=rows[:, 0, : self.vector_size])
            biases[:, 0] = values[:, -1] / self.vector_size

    def add_vectors_to(self, output: Floats) -> None:
        """Adds the vectors, in id order, to `output` of shape (row_count, vector_size)."""
        for band, rows in enumerate(self.rows):
            band_output = output[band :: len(self.rows)]
            band_output += rows[: len(band_output), 0, : self.vector_size]

    def copy_biases(self) -> Floats:
        return self.biases[:, :, 0].T.flatten()[: self.row_count]

    def arrange_by_band(self, values: Floats) -> Floats:
        """Converts (row_count,) to (band_count, band_length)."""
        return np.resize(values, self.biases.shape[1::-1]).T.copy()

    def iterate_id_blocks(self) -> Iterator[NDArray[np.intp]]:
        step = max(1, _BLOCK_FLOATS // self.vector_size)
        for start in range(0, self.row_count, step):
            yield np.arange(start, min(start + step, self.row_count))

    def get_parameters(self, ids: NDArray[np.intp]) -> Floats:
        """Returns (len(ids), 2, vector_size + 1): vector and bias, then their accumulators."""
        indices, bands = np.divmod(ids, len(self.rows))
        vectors = self.rows[bands, indices, :, : self.vector_size]
        return np.dstack([vectors, self.biases[bands, indices]])

    def set_parameters(self, ids: NDArray[np.intp], parameters: Floats) -> None:
        indices, bands = np.divmod(ids, len(self.rows))
        self.rows[bands, indices, :, : self.vector_size] = parameters[:, :, :-1]
        self.biases[bands, indices] = parameters[:, :, -1]

    def load_parameters(self, parameters: Floats) -> None:
        """Sets every row, from the layout of `get_parameters`."""
        for band, (rows, biases) in enumerate(zip(self.rows, self.biases, strict=True)):
            values = parameters[band :: len(self.rows)]
            rows[: len(values), :, : self.vector_size] = values[:, :, :-1]
            biases[: len(values)] = values[:, :, -1]

    def set_vectors(self, ids: NDArray[np.intp], vectors: Floats) -> None:
        indices, bands = np.divmod(ids, len(self.rows))
        self.rows[bands, indices, 0, : self.vector_size] = vectors


class GloVeWeights:
    """The weights for a count matrix of a given shape.

    Attributes:
        words, contexts: The parameters of the matrix's rows and of its columns.
        locks: For the words and for the contexts, a factor on each vector's gradient, or None.
        version: Increases when training has changed the vectors.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        vector_size: int,
        seed: int | None,
        thread_count: int = 1,
        old_row_count: int = 0,
    ) -> None:
        """Draws the starting weights, which are 0 if `seed` is None."""
        require_memory(
            4 * padded_size(vector_size) * (3 * shape[0] + 2 * shape[1]),
            f"a model of {shape[0]:,} words by {vector_size:,} dimensions",
            MEMORY_HINT,
        )
        band_count = compute_band_count(shape)
        self.shape = shape
        self.vector_size = vector_size
        self.words = EmbeddingParameters(shape[0], band_count, vector_size)
        self.contexts = EmbeddingParameters(shape[1], band_count, vector_size)
        self.locks: tuple[Floats | None, Floats | None] = None, None
        self.version = 0

        def initialize_band(_thread_index: int, band: int) -> None:
            entropy = [seed or 0, 0, old_row_count, band]
            random = None if seed is None else np.random.default_rng(entropy)
            self.words.initialize_band(band, random)
            self.contexts.initialize_band(band, random)

        max_thread_count = min(band_count, 1 + sum(shape) * vector_size // _BLOCK_FLOATS)
        run_tasks(initialize_band, range(band_count), min(thread_count, max_thread_count))

    def predict_log_counts(self, rows: NDArray[np.int32], columns: NDArray[np.int32]) -> Floats:
        """Returns w.c + b_w + b_c for each pair of a row id and a column id."""
        band_count = len(self.words.rows)
        predictions = np.empty(len(rows), np.float32)
        step = max(1, _BLOCK_FLOATS // 4 // self.vector_size)
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            word = (*np.divmod(rows[block], band_count)[::-1], 0)
            context = (*np.divmod(columns[block], band_count)[::-1], 0)
            dots = np.einsum("ij,ij->i", self.words.rows[word], self.contexts.rows[context])
            predictions[block] = dots + self.words.biases[word] + self.contexts.biases[context]
        return predictions

    def extend(self, shape: tuple[int, int], seed: int, thread_count: int) -> Self:
        """Returns weights of a larger shape, whose first rows are these."""
        extended = type(self)(shape, self.vector_size, seed, thread_count, self.shape[0])
        for new, old in (extended.words, self.words), (extended.contexts, self.contexts):
            for ids in old.iterate_id_blocks():
                new.set_parameters(ids, old.get_parameters(ids))
        return extended

    def resolve_combine(self, combine: Combine | None) -> Combine:
        is_square = self.shape[0] == self.shape[1]
        if combine is None:
            return "sum" if is_square else "word"
        validate_choice("combine", combine, get_args(Combine))
        if not is_square and combine not in ("word", "context"):
            raise ValueError(f"combine={combine!r} needs a square matrix, got shape {self.shape}")
        return combine

    def _get_components(self, combine: Combine) -> list[EmbeddingParameters]:
        single = {"word": [self.words], "context": [self.contexts]}
        return single.get(combine, [self.words, self.contexts])

    def combine_vectors(self, combine: Combine) -> Floats:
        """Returns a new matrix with a row for each word, or for each context."""
        components = self._get_components(combine)
        part_count = 2 if combine == "concat" else 1
        shape = components[0].row_count, part_count * self.vector_size
        vectors = np.full(shape, -0.0, np.float32)  # The additive identity that keeps -0.0.
        parts = np.hsplit(vectors, part_count)
        for index, component in enumerate(components):
            component.add_vectors_to(parts[index % part_count])
        if combine == "mean":
            vectors /= 2
        return vectors

    def set_combined_vectors(
        self, ids: NDArray[np.intp], vectors: Floats, combine: Combine
    ) -> None:
        """Sets the components so that `combine_vectors` returns `vectors` for `ids`."""
        parts = np.hsplit(vectors, 2) if combine == "concat" else [vectors, vectors]
        if combine == "sum":
            half = vectors / 2
            # Halving a subnormal number can round.
            parts = [half, np.where(half + half == vectors, half, vectors - half)]
        for component, part in zip(self._get_components(combine), parts, strict=False):
            component.set_vectors(ids, part)

    def set_locks(self, locks: Floats | None, combine: Combine) -> None:
        """Locks only the components of the combined vectors."""
        self.locks = None if combine == "context" else locks, None if combine == "word" else locks

    def export_arrays(self) -> archive.Contents:
        return {
            name: archive.ChunkedArray(
                np.dtype(np.float32),
                (component.row_count, 2, self.vector_size + 1),
                map(component.get_parameters, component.iterate_id_blocks()),
            )
            for name, component in self._get_stored_components().items()
        }

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> Self:
        words = arrays["word_parameters"]
        contexts = arrays["context_parameters"]
        if words.ndim != 3 or words.shape[1] != 2 or words.shape[1:] != contexts.shape[1:]:
            raise ValueError(
                f"the parameters have shapes {words.shape} and {contexts.shape}; "
                "expected (rows, 2, vector_size + 1)"
            )
        weights = cls((len(words), len(contexts)), words.shape[2] - 1, seed=None)
        for name, component in weights._get_stored_components().items():
            component.load_parameters(arrays[name])
        return weights

    def _get_stored_components(self) -> dict[str, EmbeddingParameters]:
        return {"word_parameters": self.words, "context_parameters": self.contexts}
