"""Converts a column of times or sequence numbers to integers with the same order."""

import contextlib
import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.validation import validate_float
from fastw2v.text.columnar.batches import Column, import_arrow

type Gap = float | str | datetime.timedelta | np.timedelta64

_SECONDS_BY_UNIT = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_TICKS_BY_UNIT = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS_BY_UNIT)})")


def parse_gap(gap: Gap) -> tuple[float, bool]:
    """Returns a number, and whether it is a duration in seconds."""
    if isinstance(gap, str):
        if match := _DURATION.fullmatch(gap):
            return float(match[1]) * _SECONDS_BY_UNIT[match[2]], True
        try:
            gap = float(gap)
        except ValueError:
            raise ValueError(
                f"max_gap must be a number or a duration such as '30min', '2h' or '7d', got {gap!r}"
            ) from None
    if isinstance(gap, np.timedelta64):
        return validate_float("max_gap", gap / np.timedelta64(1, "s"), 0), True
    if isinstance(gap, datetime.timedelta):
        return validate_float("max_gap", gap.total_seconds(), 0), True
    return validate_float("max_gap", gap, 0), False


def parse_times(column: Column, time_format: str | None) -> Column:
    """Returns the column as int64, float64, timestamps or durations."""
    arrow = import_arrow()
    column.require_values()
    values = column.values
    if values.type == arrow.large_string():
        values = _parse_strings(column, time_format)
    elif time_format is not None:
        raise ValueError(
            f"the column {column.name!r} is not text, but {values.type}; omit time_format=..."
        )
    elif arrow.types.is_integer(values.type):
        values = values.cast(arrow.int64())
    elif arrow.types.is_floating(values.type) or arrow.types.is_decimal(values.type):
        values = values.cast(arrow.float64())
    elif arrow.types.is_date(values.type):
        values = values.cast(arrow.timestamp("s"))
    elif arrow.types.is_time(values.type):
        ticks = values.cast(arrow.time64("ns")).view(arrow.int64())
        values = ticks.view(arrow.duration("ns"))
    elif not (arrow.types.is_timestamp(values.type) or arrow.types.is_duration(values.type)):
        raise TypeError(
            f"{column.table_name}: the column {column.name!r} must have numbers or times, "
            f"got {values.type}"
        )
    if values.type == arrow.float64() and not (is_finite := np.isfinite(values)).all():
        index = int(is_finite.argmin())
        raise column.create_error(index, f"has {values[index]}; expected a finite number")
    return column._replace(values=values)


def _parse_strings(column: Column, time_format: str | None) -> Any:
    arrow = import_arrow()
    compute = import_arrow("compute")
    types = [arrow.int64(), arrow.float64()]
    types += [arrow.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]

    def parse_values(values: Any) -> Any:
        if time_format is not None:
            return _parse_formatted(values, time_format)
        if len(values) and values[0].as_py().endswith(" UTC"):  # As BigQuery writes times.
            values = compute.replace_substring(values, " UTC", "Z")
        for value_type in types:
            with contextlib.suppress(arrow.ArrowInvalid):
                compute.cast(values[:1], value_type)  # Rejects a type without casting the batch.
                return compute.cast(values, value_type)
        return None

    values = column.values
    if (parsed := parse_values(values)) is not None:
        return parsed
    valid_count = 0
    invalid_count = len(values)
    while invalid_count - valid_count > 1:  # Bisects for the first invalid row.
        middle = (valid_count + invalid_count) // 2
        if parse_values(values[:middle]) is None:
            invalid_count = middle
        else:
            valid_count = middle
    expected = "numbers or ISO 8601 times of one kind" if time_format is None else repr(time_format)
    raise column.create_error(
        valid_count,
        f"has {values[valid_count].as_py()!r:.60}, which does not match {expected}; "
        "pass time_format=... with strptime's codes, such as '%d/%m/%Y %H:%M'",
    )


def _parse_formatted(values: Any, time_format: str) -> Any:
    """Arrow's strptime accepts February 30 and lacks %f, so Python parses each distinct value."""
    arrow = import_arrow()
    encoded = values.dictionary_encode()
    try:
        texts = encoded.dictionary.to_pylist()
        times = [datetime.datetime.strptime(text, time_format) for text in texts]
    except ValueError:
        return None
    return arrow.array(times, arrow.timestamp("us")).take(encoded.indices)


def find_common_type(columns: list[Column]) -> Any:
    """Returns the type to which every batch of `parse_times` converts."""
    arrow = import_arrow()
    schema = arrow.schema({"time": columns[0].values.type})
    for column in columns:
        try:
            other = arrow.schema({"time": column.values.type})
            schema = arrow.unify_schemas([schema, other], promote_options="permissive")
        except arrow.ArrowTypeError:
            problem = f"has {column.values.type}, but earlier rows have {schema.types[0]}"
            raise column.create_error(0, problem) from None
    return schema.types[0]


def convert_to_sort_keys(column: Column, time_type: Any) -> NDArray[np.int64]:
    values = column.values.cast(time_type).to_numpy()
    if values.dtype == np.float64:
        return _flip_negatives((values + 0.0).view(np.int64))  # The sum replaces -0.0 by 0.0.
    return np.asarray(values.view(np.int64))


def _flip_negatives(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Maps the bits of floats to integers of the same order, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def convert_gap(gap: tuple[float, bool], time_type: Any, name: str) -> float:
    """Returns the result of `parse_gap` in the column's units."""
    number, is_duration = gap
    if hasattr(time_type, "unit"):
        return round(number * _TICKS_BY_UNIT[time_type.unit], 3)
    if is_duration:
        raise ValueError(
            f"the column {name!r} has numbers, whose unit is unknown; "
            "pass max_gap=... as a number in that unit"
        )
    return number


def find_gaps(keys: NDArray[np.int64], time_type: Any, max_gap: float) -> NDArray[np.bool_]:
    """Returns whether each sorted key but the last is more than `max_gap` before the next."""
    if time_type == import_arrow().float64():
        with np.errstate(over="ignore"):
            return np.diff(_flip_negatives(keys).view(np.float64)) > max_gap
    return np.diff(keys.view(np.uint64)) > min(int(max_gap), 2**64 - 1)
