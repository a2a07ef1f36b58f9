import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float32]
type _Axis = tuple[_Floats, _Floats, _Floats | None, NDArray[np.int64]]

class GloVeKernel:
    def __init__(
        self,
        *,
        isa: str,
        words: _Axis,
        contexts: _Axis,
        records: NDArray[np.uint64],
        piece_offsets: NDArray[np.int64],
        first_pieces: NDArray[np.int64],
        size: int,
        learning_rate: float,
        x_max: float,
        exponent: float,
        clip: float,
        cost_quantum: float,
    ) -> None: ...

class TileQueue:
    def __init__(
        self,
        kernel: GloVeKernel,
        visits: NDArray[np.int64],
        *,
        seed: int,
        pass_count: int = 1,
        interleaved_visits: int = 0,
        completed_claims: int = 0,
        max_weight: float = 0,
    ) -> None: ...
    def train(self, claim_count: int) -> tuple[int, float]: ...
    @property
    def has_invalid_weight(self) -> bool: ...
    @property
    def is_exhausted(self) -> bool: ...
