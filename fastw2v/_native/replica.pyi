import numpy as np
from numpy.typing import NDArray

class Replica:
    vector_size: int
    def __init__(self, instruction_set: str, matrices: list[NDArray[np.float32]]) -> None: ...
    def reset_base(self, matrices: list[NDArray[np.float32]]) -> None: ...
    def collect_deltas(
        self, rows: NDArray[np.int64], deltas: NDArray[np.float32]
    ) -> NDArray[np.bool_]: ...
    def merge_deltas(
        self,
        merged: NDArray[np.float32],
        deltas: list[NDArray[np.float32]],
        is_changed: NDArray[np.bool_],
        strengths: NDArray[np.float32],
    ) -> None: ...
    def apply_deltas(
        self,
        rows: NDArray[np.int64],
        merged: NDArray[np.float32],
        was_sent: NDArray[np.bool_],
        sent: NDArray[np.float32],
    ) -> None: ...
