"""Writes a record as a file that gensim 4 loads."""

import contextlib
import io
import os
import pickle
from collections.abc import Collection
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastw2v.compat.pickles.records import (
    MODULE_BY_KIND,
    GlobalName,
    Record,
    create_record,
    get_kind,
)
from fastw2v.compat.pickles.side_files import get_side_extension, write_side_file
from fastw2v.io.files import Path, open_atomic_output, resolve_local_path


def write_record(
    record: Record,
    target: Path | IO[bytes],
    separately: Collection[str] | None,
    sep_limit: int,
    ignore: Collection[str],
    protocol: int,
) -> None:
    """Writes the pickle and its side files. None is replaced until all have been written.

    Args:
        record: The object.
        target: A path, or an open file, which gets all arrays in the pickle.
        separately: The arrays of `record` that get side files. None selects them by `sep_limit`,
            which always selects those of nested records.
        sep_limit: The minimum number of elements of an array with a side file.
        ignore: The attributes to omit, at every level.
        protocol: The pickle protocol, at least 2.
    """
    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write"):
            raise TypeError(f"save needs a path or an open binary file, got {target!r:.60}")
        record, _ = _detach_arrays(record, "", (), 2**63, ignore)
        target.write(_encode_record(record, protocol))
        return
    name = resolve_local_path(target)
    record, arrays = _detach_arrays(record, name, separately, sep_limit, ignore)
    data = _encode_record(record, protocol)
    with contextlib.ExitStack() as stack:
        stack.enter_context(open_atomic_output(name)).write(data)
        for prefix, array in arrays.items():
            side_name = f"{prefix}.{get_side_extension(name)}"
            write_side_file(stack.enter_context(open_atomic_output(side_name)), side_name, array)


def _detach_arrays(
    record: Record,
    prefix: str,
    separately: Collection[str] | None,
    sep_limit: int,
    ignore: Collection[str],
) -> tuple[Record, dict[str, NDArray[Any]]]:
    """Returns a copy of `record` with gensim's bookkeeping, and the arrays by path prefix."""
    arrays: dict[str, NDArray[Any]] = {}
    attributes: dict[str, Any] = {
        key: [] for key in ("__numpys", "__scipys", "__ignoreds", "__recursive_saveloads")
    }
    for name, value in vars(record).items():
        if name in ignore:
            attributes["__ignoreds"].append(name)
        elif isinstance(value, Record):
            attributes["__recursive_saveloads"].append(name)
            attributes[name], nested = _detach_arrays(
                value, f"{prefix}.{name}", None, sep_limit, ignore
            )
            arrays |= nested
        elif (
            isinstance(value, np.ndarray)
            and not value.dtype.hasobject
            and (value.size >= sep_limit if separately is None else name in separately)
        ):
            attributes["__numpys"].append(name)
            arrays[f"{prefix}.{name}"] = value
        else:
            attributes[name] = np.asarray(value) if isinstance(value, np.memmap) else value
    return create_record(get_kind(record), attributes), arrays


def _encode_record(record: Record, protocol: int) -> memoryview:
    """Returns the pickle. `Pickler` would import each class, so this writes their opcodes."""
    buffer = io.BytesIO()
    protocol = pickle.HIGHEST_PROTOCOL if protocol < 0 else max(protocol, 2)
    pickler = pickle.Pickler(buffer, protocol)  # Its memo persists between calls of `dump`.

    def write_value(value: object) -> None:
        if isinstance(value, GlobalName):
            buffer.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        elif isinstance(value, Record):
            write_value(GlobalName(MODULE_BY_KIND[get_kind(value)], get_kind(value)))
            buffer.write(pickle.EMPTY_TUPLE + pickle.NEWOBJ + pickle.EMPTY_DICT + pickle.MARK)
            for name, item in vars(value).items():
                write_value(name)
                write_value(item)
            buffer.write(pickle.SETITEMS + pickle.BUILD)
        else:
            pickler.dump(value)
            # STOP may be inside a frame, so it is replaced by an opcode of the same length.
            buffer.seek(-1, os.SEEK_CUR)
            buffer.write(pickle.NONE + pickle.POP)

    buffer.write(pickle.PROTO + bytes([protocol]))
    write_value(record)
    buffer.write(pickle.STOP)
    return buffer.getbuffer()
