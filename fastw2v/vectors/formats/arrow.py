"""Converts vectors to and from Arrow tables, and Parquet files."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v.io.files import Path, open_atomic_output
from fastw2v.text.columnar.batches import Column, import_arrow, is_pandas_frame, read_batches
from fastw2v.text.columnar.documents import has_lists
from fastw2v.text.columnar.ids import convert_float_ids
from fastw2v.vectors.formats.columns import KEY_COLUMN_NAME
from fastw2v.vectors.formats.writer import convert_to_texts
from fastw2v.vectors.table import VectorTable, get_filled_rows

_ROW_GROUP_VALUES = 1 << 23
_PANDAS_INDEX = "__index_level_0__"


class KeyedRows(NamedTuple):
    keys: list[Any]
    vectors: NDArray[Any]  # (len(keys), vector_size)
    attributes: dict[str, NDArray[Any]]


def convert_keys_to_arrow(keys: list[Any]) -> Any:
    """Returns integers if all keys are integers of 64 bits, and otherwise strings."""
    arrow = import_arrow()
    if keys and not any(isinstance(key, str) for key in keys):
        for key_type in (arrow.int64(), arrow.uint64()):
            with contextlib.suppress(OverflowError):
                return arrow.array(keys, key_type)
    return arrow.array(convert_to_texts(keys), arrow.string())


def to_arrow(self: VectorTable) -> Any:
    """Returns a `pyarrow.Table` with the columns `key` and `vector`, and one for each attribute.

    `vector` has lists of a fixed size, and is a copy. `key` has integers if all keys are integers,
    and otherwise strings.
    """
    return _create_table(self, copy=True)


def _create_table(table: VectorTable, copy: bool | None) -> Any:
    arrow = import_arrow()
    vectors = np.array(get_filled_rows(table), order="C", copy=copy)
    if not vectors.shape[1]:
        raise ValueError(f"vectors has shape {vectors.shape}; expected at least one dimension")
    columns = {
        "key": convert_keys_to_arrow(table.index_to_key[: len(vectors)]),
        "vector": arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    for name, values in table.expandos.items():
        if name in columns:
            raise ValueError(f"the attribute {name!r} has the name of a column; rename it")
        try:
            columns[name] = arrow.array(np.array(values[: len(vectors)]))
        except (arrow.ArrowException, OverflowError) as error:
            raise TypeError(f"the attribute {name!r} has no Arrow type: {error}") from None
    return arrow.table(columns)


def save_parquet(table: VectorTable, path: Path) -> None:
    """Writes the result of `to_arrow` atomically."""
    arrow_table = _create_table(table, copy=None)
    with open_atomic_output(path) as file:
        import_arrow("parquet").write_table(
            arrow_table,
            file,
            row_group_size=max(1, _ROW_GROUP_VALUES // table.vector_size),
            use_dictionary=False,
            write_page_checksum=True,
        )


def _find_key_column(columns: dict[str, Column], key: str | None) -> str:
    arrow = import_arrow()
    if key is not None:
        return key
    names = [name for name, column in columns.items() if not has_lists(column)]
    names.sort(key=_PANDAS_INDEX.__eq__)
    candidates = itertools.chain(
        (name for name in names if name == "key"),
        (name for name in names if name and KEY_COLUMN_NAME.fullmatch(name)),
        (name for name in names if columns[name].values.type == arrow.large_string()),
        (name for name in names if arrow.types.is_integer(columns[name].values.type)),
    )
    if (name := next(candidates, None)) is None:
        raise ValueError(
            f"{next(iter(columns.values())).table_name} has no column of keys, only "
            f"{list(columns)!r:.200}; add one, or pass key=..."
        )
    return name


def _read_keys(column: Column) -> list[Any]:
    arrow = import_arrow()
    column.require_values()
    value_type = column.values.type
    if arrow.types.is_floating(value_type):
        return list(convert_float_ids(column.values.to_numpy(), column.create_error).tolist())
    if not (arrow.types.is_integer(value_type) or value_type == arrow.large_string()):
        raise TypeError(
            f"{column.table_name}: the key column {column.name!r} must have strings or integers, "
            f"got {value_type}"
        )
    return list(column.values.to_pylist())


def _read_numbers(column: Column) -> NDArray[Any]:
    column.require_values()
    values = column.values.to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "iuf":
        raise TypeError(
            f"{column.table_name}: the column {column.name!r} must have numbers, "
            f"got {column.values.type}"
        )
    if not (is_finite := np.isfinite(values)).all():
        index = int(is_finite.argmin())
        raise column.create_error(index, f"has {values[index]}; expected a finite number")
    return np.asarray(values, None if values.dtype.kind == "f" else np.float32)


def _read_lists(column: Column, vector_size: int | None) -> NDArray[Any]:
    if not has_lists(column):
        raise TypeError(
            f"{column.table_name}: the column {column.name!r} must have lists of numbers, "
            f"got {column.values.type}"
        )
    column.require_values()
    lengths = column.values.value_lengths().to_numpy()
    vector_size = vector_size or max(1, int(lengths[0]))
    if (is_ragged := lengths != vector_size).any():
        index = int(is_ragged.argmax())
        raise column.create_error(index, f"has {lengths[index]} numbers; expected {vector_size}")
    elements = column._replace(values=column.values.flatten(), row_ends=lengths.cumsum())
    return _read_numbers(elements).reshape(len(lengths), vector_size)


def iterate_rows(source: Any, key: str | None, vector: str | None) -> Iterator[KeyedRows]:
    """Yields the batches of a table. See `KeyedVectors.from_arrow`."""

    def select_all(table_name: str, names: list[str]) -> Sequence[str]:
        if not names:
            raise ValueError(
                f"{table_name} has no typed columns; read a CSV file with load_word2vec_format"
            )
        return list(dict.fromkeys([*filter(None, (key, vector)), *names]))

    vector_size = None
    for batch in read_batches(source, select_all):
        columns = {column.name: column for column in batch}
        key_column = columns.pop(_find_key_column(columns, key))
        list_names = [name for name, column in columns.items() if has_lists(column)]
        name = vector or ("vector" if "vector" in list_names else None)
        if name is None and (len(list_names) > 1 or not columns):
            raise ValueError(
                f"{key_column.table_name}: expected one column of vectors, got "
                f"{list(columns)!r:.200}; name it with vector=..."
            )
        if name or list_names:
            vectors = _read_lists(columns.pop(name or list_names[0]), vector_size)
        else:
            names = [name for name in columns if name != _PANDAS_INDEX]
            vectors = np.column_stack([_read_numbers(columns.pop(name)) for name in names])
        vector_size = vectors.shape[1]
        attributes = {
            name: column.values.to_numpy(zero_copy_only=False)
            for name, column in columns.items()
            if name != _PANDAS_INDEX
        }
        yield KeyedRows(_read_keys(key_column), vectors, attributes)


def read_rows(
    source: Any, key: str | None, vector: str | None, limit: int | None = None
) -> KeyedRows:
    """Returns a table's rows, up to `limit`, in writable arrays."""
    index = source.index if is_pandas_frame(source) else None
    if index is not None and (index.name is not None or type(index).__name__ != "RangeIndex"):
        source = source.reset_index(names=index.name or _PANDAS_INDEX)
    batches = []
    keys: list[Any] = []
    for batch in iterate_rows(source, key, vector):
        batches.append(batch)
        keys += batch.keys
        if limit and len(keys) >= limit:
            del keys[limit:]
            break
    if not batches:
        raise ValueError("the table of vectors has no rows")
    if len(set(keys)) < len(keys):
        [(repeated, _)] = Counter(keys).most_common(1)
        first = keys.index(repeated)
        raise ValueError(
            f"the key {repeated!r:.60} is in rows {first + 1} and "
            f"{keys.index(repeated, first + 1) + 1}; each key must occur once"
        )
    attributes = {
        name: np.concatenate([batch.attributes[name] for batch in batches])[:limit]
        for name in batches[0].attributes
    }
    return KeyedRows(keys, np.concatenate([batch.vectors for batch in batches])[:limit], attributes)
