"""Estimates how much of several ranks' summed deltas a single trainer would have applied.

Near its optimum, a row's loss is quadratic. Along a direction of curvature c, w writes at learning
rate r cover 1 - exp(-x) of the distance, where x = r * w * c. At low curvature the ranks' deltas
therefore add up. At high curvature each rank covers the whole distance, and their sum overshoots.
With k ranks, the right fraction of the sum is about

    (1 + x / 2k) / (1 + x / 2)

The curvature of an input row is the second moment of the output rows that it is paired with, and
vice versa. A few directions, chiefly the mean, hold most of it, and all rows share them.
"""

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.word2vec import InputRows
from fastw2v.parameters.arrays import Floats

_SUBSPACE_RANK = 32
_SAMPLE_SIZE = 512
# The typical slope of the sigmoid, as fitted. Their ratio sets the norm of the vectors' mean.
_INPUT_SLOPE = 0.12
_OUTPUT_SLOPE = 0.035


class CurvatureEstimator:
    """Tracks the directions of highest curvature of one matrix's rows during training."""

    def __init__(self, vector_size: int) -> None:
        shape = vector_size, min(_SUBSPACE_RANK, vector_size)
        self._directions: Floats = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._curvatures: Floats = np.zeros(shape[1], np.float32)

    def update_subspace(self, samples: Floats) -> None:
        """Takes one step of subspace iteration on `samples.T @ samples`."""
        basis = np.linalg.qr(samples.T @ (samples @ self._directions))[0]
        projected = samples @ basis
        curvatures, rotation = np.linalg.eigh(projected.T @ projected)
        self._directions = basis @ rotation
        self._curvatures = curvatures.clip(0)

    def damp_deltas(self, deltas: Floats, step_sizes: Floats, rank_counts: Floats) -> None:
        """Scales each row of summed deltas in place. `step_sizes` is r * w for each row."""
        half_x = np.outer(step_sizes / 2, self._curvatures)
        excess = half_x / (1 + half_x) * (1 - 1 / rank_counts)[:, None]
        deltas -= (deltas @ self._directions * excess) @ self._directions.T


class RowSampler:
    """Draws rows of each matrix in proportion to how often they are written."""

    def __init__(
        self,
        writes: dict[str, NDArray[np.float64]],
        context_size: int,
        skip_gram: bool,
        input_rows: InputRows | None,
    ) -> None:
        random = np.random.default_rng(0)
        self._context_size = context_size
        self._skip_gram = skip_gram
        self._input_rows = input_rows
        self._rows: dict[str, NDArray[np.intp]] = {}
        self._relative_writes: dict[str, float] = {}
        for name, row_writes in writes.items():
            draws = random.random(_SAMPLE_SIZE) * row_writes.sum()
            rows = np.searchsorted(row_writes.cumsum(), draws)
            self._rows[name] = rows.clip(0, len(row_writes) - 1)
            self._relative_writes[name] = float(row_writes.sum() / writes["vectors"].sum())

    def sample_rows(self, matrices: dict[str, Floats]) -> tuple[Floats, Floats]:
        """Returns output rows and input rows, scaled to give the curvature of one write."""
        samples = {name: matrices[name][rows] for name, rows in self._rows.items()}
        inputs = samples.pop("vectors")
        if self._input_rows:  # A word's input is the mean of its rows.
            offsets = self._input_rows.offsets
            for sample, word in zip(inputs, self._rows["vectors"].tolist(), strict=True):
                rows = self._input_rows.rows[offsets[word] : offsets[word + 1]]
                sample[:] = matrices["vectors"][rows].mean(axis=0)
        outputs = np.concatenate(
            [rows * self._relative_writes[name] ** 0.5 for name, rows in samples.items()]
        )
        if not self._skip_gram:  # An output is paired once, with the mean of a context.
            inputs += (self._context_size**0.5 - 1) * inputs.mean(axis=0)
            inputs /= self._context_size
        weight = self._context_size / _SAMPLE_SIZE
        return outputs * (_INPUT_SLOPE * weight) ** 0.5, inputs * (_OUTPUT_SLOPE * weight) ** 0.5
