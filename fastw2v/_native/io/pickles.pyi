from collections.abc import Buffer, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable

def check_opcodes(data: Buffer) -> None: ...
def join_array_data(arrays: Sequence[Any], cls: type) -> tuple[bytes, NDArray[np.intp]] | None: ...
def extract_counts(data: Buffer, dict_header: bytes, table: WordTable) -> bytes | None: ...
