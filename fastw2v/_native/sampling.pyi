import numpy as np
from numpy.typing import ArrayLike, NDArray

class Sampler:
    size: int
    table: memoryview
    def __init__(self, weights: ArrayLike) -> None: ...
    def draw_indices(self, seed: int, count: int) -> NDArray[np.int32]: ...

class HuffmanTree:
    size: int
    depth: int
    offsets: memoryview
    paths: memoryview
    node_weights: NDArray[np.int64]
    links: NDArray[np.uint32]
    depths: NDArray[np.uint8]
    def __init__(self, counts: ArrayLike, links: ArrayLike | None = None) -> None: ...
    def path(self, leaf: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
