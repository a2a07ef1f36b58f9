import numpy as np
from numpy.typing import NDArray

from fastw2v._native.sampling import HuffmanTree, Sampler

MAX_BATCH_LENGTH: int
MAX_BLOCK_SIZE: int

class InputRows:
    offsets: NDArray[np.int64]
    rows: NDArray[np.int32]
    item_count: int
    min_row_count: int
    max_row_count: int
    def __init__(self, offsets: NDArray[np.int64], rows: NDArray[np.int32]) -> None: ...

class Word2VecKernel:
    workspace_bytes: int
    def __init__(
        self,
        *,
        instruction_set: str,
        ids: NDArray[np.int32],
        offsets: NDArray[np.int64],
        rules: NDArray[np.uint32],
        inputs: NDArray[np.float32],
        window: int,
        shrink_windows: bool,
        input_rows: InputRows | None = None,
        locks: NDArray[np.float32] | None = None,
        word_outputs: NDArray[np.float32] | None = None,
        noise: Sampler | None = None,
        negative: int = 0,
        tree_outputs: NDArray[np.float32] | None = None,
        tree: HuffmanTree | None = None,
        skip_gram: bool = False,
        cbow_mean: bool = True,
        hot_row_counts: tuple[int, ...] = ...,
        minibatch: tuple[int, int, int, int, float, float, float, float] = ...,
        document_mode: str | None = None,
        tag_inputs: NDArray[np.float32] | None = None,
        tag_rows: InputRows | None = None,
        tag_locks: NDArray[np.float32] | None = None,
        null_word: int = 0,
        is_inference: bool = False,
    ) -> None: ...
    def train_chunk(
        self,
        workspace: NDArray[np.uint8],
        batch_starts: NDArray[np.int64],
        batch_length: int,
        batches_per_round: int,
        seed: int,
        learning_rate: float,
        learning_rate_slope: float,
    ) -> tuple[int, float, int]: ...
    def infer_documents(
        self,
        workspace: NDArray[np.uint8],
        vectors: NDArray[np.float32],
        first: int,
        stop: int,
        epochs: int,
        seed: int,
        learning_rate: float,
        learning_rate_slope: float,
    ) -> None: ...
    def sample_windows(
        self, workspace: NDArray[np.uint8], start: int, length: int, seed: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
