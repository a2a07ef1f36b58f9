"""The inert objects that represent gensim's instances and NumPy's arrays in a pickle."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.io.pickles import join_array_data

# gensim's module for each class that `load` returns.
MODULE_BY_KIND = {
    "Word2Vec": "gensim.models.word2vec",
    "KeyedVectors": "gensim.models.keyedvectors",
    "FastText": "gensim.models.fasttext",
    "FastTextKeyedVectors": "gensim.models.fasttext",
    "Doc2Vec": "gensim.models.doc2vec",
    "Phrases": "gensim.models.phrases",
    "FrozenPhrases": "gensim.models.phrases",
}


class Record:
    """The attributes of one of gensim's objects. The subclass's name is the object's kind."""

    __slots__ = ("__dict__",)


def create_record_class(kind: str) -> type[Record]:
    """Returns a new class. A pickle can assign to a class, so no two files share one."""
    return type(kind, (Record,), {"__slots__": ()})


def create_record(kind: str, attributes: dict[str, Any]) -> Record:
    record = create_record_class(kind)()
    vars(record).update(attributes)
    return record


def get_kind(record: Record) -> str:
    return type(record).__name__


class GlobalName:
    """A function that a pickle refers to and that is never called, such as `hash`."""

    __slots__ = ("module", "name")

    def __init__(self, module: str, name: str) -> None:
        self.module = module
        self.name = name


class PickledDtype:
    """A dtype of numbers, strings or objects. NumPy would trust the flags in its pickled state."""

    __slots__ = ("code", "is_big_endian")

    def __init__(self, code: str, *_options: object) -> None:
        self.code = code
        self.is_big_endian = False

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.is_big_endian = state[1] == ">"

    def create_dtype(self) -> np.dtype[Any]:
        if not re.fullmatch(r"[biufcSUO]\d{1,6}", self.code):
            raise ValueError(f"an array has dtype {self.code!r:.60}; expected numbers or strings")
        dtype = np.dtype(object if self.code[0] == "O" else self.code)
        return dtype.newbyteorder(">" if self.is_big_endian else "<")


class PickledArray(list[Any]):
    """An array's state: [version, shape, dtype, is_fortran_order, data].

    Both methods are C functions, because a hierarchical softmax model has two arrays per word.
    """

    __slots__ = ()
    __init__ = object.__init__
    __setstate__ = list.extend


class RaggedArray(NamedTuple):
    """The concatenation of 1-D arrays, and their lengths."""

    values: NDArray[Any]
    lengths: NDArray[np.intp]


def concatenate_arrays(arrays: Sequence[Any]) -> RaggedArray:
    """Concatenates NumPy arrays or pickled ones. A value of another type counts as empty."""
    if (joined := join_array_data(arrays, PickledArray)) is None:
        parts = [np.asarray(part) if np.ndim(part) else () for part in materialize(list(arrays))]
        values = np.concatenate([np.zeros(0, np.uint8), *filter(len, parts)])
        return RaggedArray(values, np.fromiter(map(len, parts), np.intp))
    dtype = PickledDtype.create_dtype(arrays[0][2])
    data, byte_counts = joined
    return RaggedArray(np.frombuffer(data, dtype), byte_counts // dtype.itemsize)


def _convert_to_bytes(data: Any) -> Any:
    return data.encode("latin1") if type(data) is str else data  # Python 2 wrote a str.


def create_scalar(dtype: PickledDtype, data: bytes | str) -> Any:
    """Returns a NumPy scalar. A string or an integer, which may be a key, becomes a plain one."""
    scalar_type = PickledDtype.create_dtype(dtype)
    if scalar_type.kind == "U":
        return _convert_to_bytes(data).decode("utf-32-le", "surrogatepass")
    scalar = np.frombuffer(_convert_to_bytes(data), scalar_type)[0]
    return scalar.item() if scalar_type.kind in "iu" else scalar


def _create_array(state: PickledArray, memo: dict[int, Any]) -> NDArray[Any]:
    _, shape, pickled_dtype, is_fortran_order, data = state
    dtype = PickledDtype.create_dtype(pickled_dtype)
    if dtype.hasobject:
        return np.fromiter(materialize(data, memo), object).reshape(shape)
    data = _convert_to_bytes(data)
    if type(data) not in (bytes, bytearray) or len(data) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"the data of an array does not have shape {shape} and dtype {dtype}")
    array = np.empty(0, dtype)
    checked_state: Any = (1, shape, dtype, bool(is_fortran_order), bytes(data))
    array.__setstate__(checked_state)  # Does not copy the data.
    return array


def materialize(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """Returns `value` with each pickled array converted. Lists and dicts are edited in place."""
    memo = {} if memo is None else memo
    if not isinstance(value, list | dict | tuple | PickledDtype):
        return value
    if id(value) in memo:
        return memo[id(value)][1]
    result: Any = value
    memo[id(value)] = value, result  # Holding `value` keeps its id unique.
    if isinstance(value, PickledArray):
        result = _create_array(value, memo)
    elif isinstance(value, PickledDtype):
        result = value.create_dtype()
    elif isinstance(value, list):
        value[:] = [materialize(item, memo) for item in value]
    elif isinstance(value, dict):
        for key, item in value.items():
            value[key] = materialize(item, memo)
    elif type(value) is tuple:
        result = tuple(materialize(item, memo) for item in value)
    memo[id(value)] = value, result
    return result
