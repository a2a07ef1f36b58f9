"""Documents as arrays of token ids."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v.io.mapping import check_mapping, evict_pages
from fastw2v.io.spool import Spool
from fastw2v.text.sources.encoding import BLOCK_TOKENS, CountedKeys, EncodedBlock, Keys

_MAX_BLOCK_DOCUMENTS = 1 << 14
_OFFSET_BLOCK_SIZE = 1 << 19


class TokenStore(NamedTuple):
    """The read-only arrays of a corpus, in memory or memory-mapped, and the key of each id."""

    keys: Keys
    ids: NDArray[np.int32]  # (token_count,)
    offsets: NDArray[np.int64]  # (document_count + 1,)
    counts: NDArray[np.int64]  # (key_count,)

    @classmethod
    def from_blocks(cls, keys: CountedKeys, blocks: Iterable[EncodedBlock], memory: int) -> Self:
        """Concatenates the blocks, spilling to temporary files past `memory` bytes."""
        ids = Spool(np.int32)
        offsets = Spool(np.int64)
        offsets.append(np.zeros(1, np.int64))
        token_count = 0
        for block in blocks:
            ids.append(block.ids)
            offsets.append(block.ends + token_count)
            token_count += len(block.ids)
            if ids.bytes_in_memory + offsets.bytes_in_memory > memory:
                ids.spill()
                offsets.spill()
        counts = keys.finish()
        counts.flags.writeable = False
        return cls(keys, ids.finish(), offsets.finish(), counts)

    def check_file(self) -> None:
        """Raises OSError if the arrays are mapped from a file that has been overwritten."""
        check_mapping(self.offsets)  # The arrays of a saved corpus share one mapping.

    def decode(self, ids: NDArray[np.integer[Any]]) -> list[Key]:
        self.check_file()
        return self.keys.take(np.ascontiguousarray(ids, np.int64))

    def iterate_blocks(self) -> Iterator[EncodedBlock]:
        """Yields blocks of one or more whole documents."""
        document = 0
        while document < len(self.offsets) - 1:
            self.check_file()
            start = self.offsets[document]
            ends = self.offsets[document + 1 : document + 1 + _MAX_BLOCK_DOCUMENTS]
            ends = ends[: max(1, np.searchsorted(ends, start + BLOCK_TOKENS))]
            yield EncodedBlock(self.ids[start : ends[-1]], ends - start)
            document += len(ends)
            evict_pages(self.ids)
            evict_pages(self.offsets)

    def iterate_offset_blocks(self) -> Iterator[NDArray[np.int64]]:
        """Yields slices of `offsets` that overlap by one element."""
        for start in range(0, len(self.offsets) - 1, _OFFSET_BLOCK_SIZE):
            self.check_file()
            yield self.offsets[start : start + _OFFSET_BLOCK_SIZE + 1]
            evict_pages(self.offsets)

    def iterate_documents(self) -> Iterator[list[Key]]:
        for block in self.iterate_blocks():
            ids = block.ids.astype(np.int64)
            start = 0
            for end in block.ends.tolist():
                yield self.decode(ids[start:end])
                start = end
