"""Encodes columns of item, group or node ids."""

import decimal
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.tables import KeyTable, Renumbering
from fastw2v._native.text import WordTable
from fastw2v._runtime.keys import Key
from fastw2v.text.columnar.batches import Column, import_arrow
from fastw2v.text.sources.encoding import EncodedBlock, Keys, intern_words

# These match the text of a word table, which has a key on each line.
_PLAIN_INTEGERS = re.compile(rb"(?:(?:0|-?[1-9]\d{0,17})\n)*+")
_FLOAT_SUFFIX = re.compile(rb"\.0+\n|[eE]\+\d\d\n")

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,39}")
# As pandas writes 7, as NumPy does, and as R writes 100000.
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(?:\.0+|(?:\.[0-9]{1,30})?[eE]\+[0-9]{2})")
_NULL_SPELLINGS = frozenset(
    {"nan", "NaN", "NA", "<NA>", "N/A", "n/a", "null", "NULL", "None", r"\N"}
    | {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?"}
)


class IntegerKeys(NamedTuple):
    values: NDArray[np.int64]

    def take(self, ids: NDArray[np.int64], /) -> list[Key]:
        return list(self.values[ids].tolist())


class DistinctKeys(NamedTuple):
    """The result of an `IdEncoder`."""

    keys: Keys
    counts: NDArray[np.int64]
    id_map: NDArray[np.int32] | None = None  # Encoded id -> index in `keys`, if any were merged.

    def convert_ids(self, ids: NDArray[np.int32]) -> NDArray[np.int32]:
        return ids if self.id_map is None else self.id_map[ids]


class IdEncoder:
    """Assigns an int32 to each distinct value of integer, float and string columns.

    If there are both integers and strings, an integer is the same id as its digits.

    Attributes:
        has_strings: Whether the ids are stored as text.
    """

    def __init__(self) -> None:
        self._table = KeyTable()
        self.has_strings = False
        self._has_typed_strings = False

    def __len__(self) -> int:
        return len(self._table)

    def take(self, ids: NDArray[np.int64], /) -> list[Key]:
        return self._table.take(ids)

    def finish(self) -> NDArray[np.int64]:
        return self._table.finish()

    def encode_integers(self, values: NDArray[np.int64]) -> NDArray[np.int32]:
        if self.has_strings:
            return self._encode_digits(values)
        return self._table.add_integers(values)

    def _encode_digits(self, values: NDArray[Any]) -> NDArray[np.int32]:
        digits = values.astype(bytes)
        starts = np.arange(len(digits)) * digits.itemsize
        return self.encode_spans(digits.view(np.uint8), starts, starts + np.strings.str_len(digits))

    def encode_spans(
        self, text: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]
    ) -> NDArray[np.int32]:
        """Encodes each `text[start:stop]`. `resolve_keys` determines whether they are integers."""
        if not self.has_strings:
            self.has_strings = True
            integers = np.array(self._table.take(np.arange(len(self))), np.int64)
            counts = self._table.counts()
            self._table = KeyTable()
            self._encode_digits(integers)
            self._table.set_counts(counts)
        return self._table.add_strings(text, starts, stops)

    def encode_keys(self, keys: list[Key]) -> NDArray[np.int32]:
        """Encodes Python strings and integers, as if they were fields of a text file."""
        encoded = [str(key).encode("utf-8", "surrogatepass") for key in keys]
        stops = np.cumsum(list(map(len, encoded)), dtype=np.int64)
        text = np.frombuffer(b"".join(encoded), np.uint8)
        return self.encode_spans(text, np.append(0, stops)[:-1], stops)

    def encode_column(self, column: Column, allows_empty: bool = False) -> NDArray[np.int32]:
        """Raises ValueError for a null, a float that is no exact integer, or an empty string."""
        column.require_values()
        arrow = import_arrow()
        values = column.values
        if not len(values):
            return np.zeros(0, np.int32)
        if values.type == arrow.large_string():
            text, offsets = get_string_buffers(values)
            if not allows_empty and (is_empty := offsets[1:] == offsets[:-1]).any():
                raise column.create_error(int(is_empty.argmax()), "is empty; drop such rows")
            self._has_typed_strings |= not column.is_untyped
            return self.encode_spans(text, offsets[:-1], offsets[1:])
        if arrow.types.is_floating(values.type):
            numbers = convert_float_ids(values.to_numpy(), column.create_error)
        elif arrow.types.is_integer(values.type):
            numbers = values.to_numpy()
        elif arrow.types.is_decimal(values.type):
            digits = values.cast(arrow.large_string())
            return self.encode_column(column._replace(values=digits, is_untyped=True))
        else:
            raise TypeError(
                f"{column.table_name}: the column {column.name!r} must have strings or integers, "
                f"got {values.type}"
            )
        if numbers.dtype == np.uint64 and numbers.max() >= 2**63:
            return self._encode_digits(numbers)
        return self.encode_integers(np.ascontiguousarray(numbers, np.int64))

    def resolve_keys(self, locate_id: Callable[[int], str]) -> DistinctKeys:
        """Ends the encoding. Untyped text that spells only integers becomes integers.

        Args:
            locate_id: Returns the location of an encoded id's first row, for an error message.
        """
        table = self._table
        counts = table.finish()
        text = table.get_text() if self.has_strings else b""
        may_be_integers = self.has_strings and not self._has_typed_strings
        if may_be_integers and _PLAIN_INTEGERS.fullmatch(text) and text.count(b"\n") == len(table):
            return DistinctKeys(IntegerKeys(np.fromstring(text, np.int64, sep="\n")), counts)
        sample = table.take(np.arange(min(len(table), len(_NULL_SPELLINGS) + 1)))
        may_be_integers = may_be_integers and all(
            key in _NULL_SPELLINGS or _parse_integer(str(key)) is not None for key in sample
        )
        if not may_be_integers and not _FLOAT_SUFFIX.search(text):
            return DistinctKeys(table, counts)
        keys = _unify_spellings(table.take(np.arange(len(table))), may_be_integers, locate_id)
        merged_table = WordTable()
        id_map = intern_words(keys, merged_table)
        merged_counts = np.zeros(len(merged_table), np.int64)
        np.add.at(merged_counts, id_map, counts)
        return DistinctKeys(merged_table, merged_counts, id_map)


def _parse_integer(text: str) -> int | None:
    """Returns None for "007", whose zeros would be lost."""
    if _INTEGER.fullmatch(text):
        return int(text)
    number = decimal.Decimal(text) if _FLOAT.fullmatch(text) else None
    return int(number) if number is not None and number == int(number) else None


def _unify_spellings(
    keys: list[Any], may_be_integers: bool, locate_id: Callable[[int], str]
) -> list[Any]:
    """Returns the keys as integers if all are, and otherwise with "7.0" as "7" if both occur."""
    numbers = list(map(_parse_integer, keys))
    others = {key for key, number in zip(keys, numbers, strict=True) if number is None}
    if may_be_integers and not others:
        return numbers
    if may_be_integers and others <= _NULL_SPELLINGS and len(others) < len(keys):
        index = numbers.index(None)
        raise ValueError(
            f"{locate_id(index)}: {keys[index]!r} is a null among integer ids; drop such rows"
        )
    spellings = set(keys)
    return [
        str(number) if number is not None and str(number) in spellings else key
        for key, number in zip(keys, numbers, strict=True)
    ]


def convert_float_ids(
    values: NDArray[Any], create_error: Callable[[int, str], ValueError]
) -> NDArray[np.int64]:
    """Raises unless each float is an integer that no other integer rounds to."""
    limit = 2.0 ** min(np.finfo(values.dtype).nmant + 1, 62)
    is_exact = (np.abs(values) < limit) & (values == np.floor(values))
    if is_exact.all():
        return values.astype(np.int64)
    index = int(is_exact.argmin())
    if np.isnan(values[index]):
        raise create_error(index, "has a null (NaN); drop or fill such rows")
    raise create_error(
        index,
        f"has the {values.dtype} {values[index]}; an id must be a string or an exact integer",
    )


def get_string_buffers(values: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Returns the bytes and the offsets of an Arrow array of type large_string, without a copy."""
    _, offsets, text = values.buffers()
    return (
        np.frombuffer(text or b"", np.uint8),
        np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset),
    )


class RenumberedKeys:
    """Gives keys new ids in order of first appearance, as a `Corpus` requires."""

    def __init__(self, keys: Keys, key_count: int) -> None:
        self._keys = keys
        self._renumbering = Renumbering(key_count)

    def encode(self, blocks: Iterable[EncodedBlock]) -> Iterator[EncodedBlock]:
        """Yields the blocks, with their ids replaced in place."""
        for block in blocks:
            self._renumbering.renumber(block.ids)
            yield block

    def finish(self) -> NDArray[np.int64]:
        self._old_ids, counts = self._renumbering.finish()
        del self._renumbering
        return counts

    def take(self, ids: NDArray[np.int64], /) -> list[Key]:
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self._old_ids):
            raise IndexError(f"ids must be in [0, {len(self._old_ids)}), got {ids!r:.60}")
        return self._keys.take(self._old_ids[ids].astype(np.int64))
