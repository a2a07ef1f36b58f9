"""The stored arrays of a corpus, which are the same in format versions 1 and 2."""

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import pack_keys, unpack_keys
from fastw2v._runtime.keys import Key
from fastw2v.io import archive
from fastw2v.text.encoded_corpus import TokenStore

_DTYPES = {"ids": "i4", "offsets": "i8", "counts": "i8", "key_text": "u1", "key_starts": "i8"}
_KEY_BATCH_SIZE = 1 << 14


class PackedKeys:
    """Decodes keys on demand, since most words of a large corpus are too rare to be used."""

    def __init__(self, text: NDArray[np.uint8], starts: NDArray[np.int64]) -> None:
        self._text = text
        self._starts = starts

    def take(self, ids: NDArray[np.int64], /) -> list[Key]:
        return unpack_keys(self._text, self._starts, ids)


def export_store(store: TokenStore) -> archive.Arrays:
    store.check_file()
    key_count = len(store.counts)
    key_text = bytearray()
    key_lengths = np.zeros(key_count + 1, np.int64)
    for start in range(0, key_count, _KEY_BATCH_SIZE):
        ids = np.arange(start, min(start + _KEY_BATCH_SIZE, key_count))
        text, lengths = pack_keys(store.decode(ids))
        key_text += text
        key_lengths[ids + 1] = lengths
    return {
        "ids": store.ids,
        "offsets": store.offsets,
        "counts": store.counts,
        "key_text": np.frombuffer(key_text, np.uint8),
        "key_starts": key_lengths.cumsum(out=key_lengths),
    }


def import_store(arrays: archive.Arrays) -> TokenStore:
    """Raises LookupError or ValueError if the arrays are inconsistent."""
    for name, dtype in _DTYPES.items():
        array = arrays[name]
        if array.ndim != 1 or array.dtype != dtype:
            raise ValueError(
                f"{name} is {array.ndim}-D {array.dtype}; expected 1-D {np.dtype(dtype)}"
            )
        array.flags.writeable = False
    keys = PackedKeys(arrays["key_text"], arrays["key_starts"])
    store = TokenStore(keys, arrays["ids"], arrays["offsets"], arrays["counts"])
    key_count = len(store.counts)
    for name, actual, expected in [
        ("offsets[0]", store.offsets[0], 0),
        ("offsets[-1]", store.offsets[-1], len(store.ids)),
        ("counts.sum()", store.counts.sum(), len(store.ids)),
        ("len(key_starts)", len(arrays["key_starts"]), key_count + 1),
    ]:
        if actual != expected:
            raise ValueError(f"{name} is {actual}; expected {expected}")
    if any(np.diff(block).min() < 0 for block in store.iterate_offset_blocks()):
        raise ValueError("offsets are not in ascending order")
    if any(block.view(np.uint32).max() >= key_count for block in archive.iterate_blocks(store.ids)):
        raise ValueError(f"ids are not all in [0, {key_count})")
    return store
