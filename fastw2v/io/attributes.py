"""Encodes Python values as tagged JSON and arrays, so that they load equal without pickle."""

import datetime
import pathlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastw2v.io.archive import Arrays, decode_json, encode_json

# A value that JSON lacks is stored as {tag: payload}. Tags start with "$".
_COLLECTIONS: dict[str, type] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_MAPPINGS: dict[str, type[dict[Any, Any]]] = {"$counter": Counter, "$ordered_dict": OrderedDict}
_SCALARS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
    "$path": (pathlib.Path, str, pathlib.Path),
    "$datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
}


def encode_attributes(entry: str, attributes: Mapping[str, object]) -> Arrays:
    """Returns the JSON array `entry`, and an array `entry/N` for each NumPy array in the values.

    Raises:
        TypeError: A value would not load equal. The message names its attribute.
    """
    arrays: Arrays = {}

    def encode(value: object) -> object:
        # A subclass, such as an enum or a defaultdict, would load as its base class.
        if value is None or type(value) in (str, int, float, bool, np.str_):
            return value
        if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
            return value.item()
        if isinstance(value, np.ndarray) and _is_plain_numeric(value):
            arrays[f"{entry}/{len(arrays)}"] = value.ravel()
            return {"$array": [len(arrays) - 1, value.shape]}
        if type(value) is list:
            return list(map(encode, value))
        if type(value) is dict:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: encode(item) for key, item in value.items()}
            return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
        for tag, mapping_type in _MAPPINGS.items():
            if isinstance(value, dict) and type(value) is mapping_type:
                return {tag: encode(dict(value))}
        for tag, collection_type in _COLLECTIONS.items():
            if type(value) is collection_type:
                return {tag: list(map(encode, value))}  # type: ignore[call-overload]
        for tag, (scalar_type, format_scalar, _) in _SCALARS.items():
            if isinstance(value, scalar_type):
                return {tag: format_scalar(value)}
        raise TypeError(f"a value of type {type(value).__name__}")

    encoded = {}
    for name, value in attributes.items():
        try:
            encoded[name] = encode(value)
        except (TypeError, RecursionError) as error:
            cause = error if isinstance(error, TypeError) else "a reference cycle"
            raise TypeError(
                f"the attribute {name!r} cannot be saved, because it holds {cause}; "
                f"delete it, pass ignore=[{name!r}], or use pickle"
            ) from None
    return {entry: encode_json(encoded), **arrays}


def decode_attributes(entry: str, arrays: Arrays) -> dict[str, Any]:
    """Returns the attributes that `encode_attributes` stored under `entry`."""

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decode, value))
        if not isinstance(value, dict):
            return value
        tag = next(iter(value), "")
        if not tag.startswith("$"):
            return {key: decode(item) for key, item in value.items()}
        payload = value[tag]
        if tag == "$array":
            return np.array(arrays[f"{entry}/{payload[0]}"]).reshape(payload[1])
        if tag == "$dict":
            return dict(decode(payload))
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](decode(payload))
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](decode(payload))
        return _SCALARS[tag][2](payload)

    return {name: decode(value) for name, value in dict(decode_json(arrays[entry])).items()}


def _is_plain_numeric(array: np.ndarray[Any, Any]) -> bool:
    return type(array) in (np.ndarray, np.memmap) and array.dtype.kind in "biuf"
