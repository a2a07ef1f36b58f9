"""The storage of counts: a grid of tiles, which GloVe trains on without reordering.

Id `i` is index `i // band_count` of band `i % band_count`, so frequent words are spread over all
bands. A tile holds the counts of one row band and one column band, sorted by row and then column.
"""

import bisect
import itertools
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v.io.mapping import evict_pages
from fastw2v.io.spool import Spool

RECORD = np.dtype([("column", "<u2"), ("row", "<u2"), ("value", "<f4")])
MAX_BAND_LENGTH = 2**16
MAX_SIDE = 2**26

type Shape = tuple[int, int]
type Records = NDArray[np.uint64]
type Offsets = NDArray[np.int64]

# Part of the stored format: bands double in number, up to 64, whenever they reach this length.
_BAND_SPLIT_LENGTH = 512
# Touching one page of a mapped file can make a whole huge page resident.
_HUGE_PAGE_BYTES = 2**21
_MAX_RESIDENT_BYTES = 2**24


class Entries(NamedTuple):
    """Counts in coordinate format, in any order. Duplicates are summed."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[np.float64]

    @classmethod
    def concatenate(cls, parts: Iterable["Entries"]) -> Self:
        empty = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)
        return cls._make(map(np.concatenate, zip(empty, *parts, strict=True)))


def compute_band_count(shape: Shape) -> int:
    """Returns a power of two: 64 for most vocabularies, or enough for 16-bit indices."""
    side = max(shape)
    if side > MAX_SIDE or min(shape) < 1:
        raise ValueError(f"counts must have 1 to {MAX_SIDE:,} rows and columns, got shape {shape}")
    preferred_bits = min(6, (side // _BAND_SPLIT_LENGTH).bit_length())
    return 1 << max(preferred_bits, ((side - 1) // MAX_BAND_LENGTH).bit_length())


class Tiles:
    """An immutable sparse matrix. A row band is stored in pieces, each some consecutive rows.

    Args:
        records: Every record, possibly in a mapped temporary file.
        pieces: For each row band and each of its pieces, the band_count + 1 offsets in `records`
            that delimit the piece's part of each tile.

    Attributes:
        piece_offsets: (piece_count, band_count + 1): `pieces`, concatenated.
        first_pieces: (band_count + 1,): the first row of `piece_offsets` for each band.
    """

    def __init__(self, shape: Shape, records: Records, pieces: list[list[Offsets]]) -> None:
        self.shape = shape
        self.records = records
        self.band_count = len(pieces)
        offsets = np.array(list(itertools.chain.from_iterable(pieces)), np.int64)
        self.piece_offsets = offsets.reshape(-1, self.band_count + 1)
        self.first_pieces = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        self._resident_bytes = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format version 1 pickled this class inside a `Cooccurrence`."""
        if "_pieces" in state:
            state = vars(Tiles(state["shape"], state["records"], state["_pieces"]))
        vars(self).update(state)

    @classmethod
    def from_records(cls, shape: Shape, records: Records, tile_lengths: Offsets) -> Self:
        """Wraps and validates records that are stored tile after tile."""
        band_count = compute_band_count(shape)
        if tile_lengths.shape != (band_count, band_count) or tile_lengths.min() < 0:
            raise ValueError(
                f"tile_lengths has shape {tile_lengths.shape} and minimum {tile_lengths.min()}; "
                f"expected {band_count} by {band_count} non-negative lengths"
            )
        offsets = np.pad(tile_lengths.cumsum(), (1, 0))
        if records.dtype != np.uint64 or records.shape != (offsets[-1],):
            raise ValueError(
                f"records is {records.dtype} of shape {records.shape}; "
                f"expected {offsets[-1]} of uint64"
            )
        pieces = [[offsets[band * band_count :][: band_count + 1]] for band in range(band_count)]
        tiles = cls(shape, records, pieces)
        for bands in tiles.iterate_indices():
            tile = tiles.get_tile(*bands)
            if len(tile) and not tiles._is_valid_tile(tile, bands):
                raise ValueError(f"tile {bands} has an unsorted, out-of-range or invalid record")
        return tiles

    def _is_valid_tile(self, tile: Records, bands: tuple[int, int]) -> bool:
        keys = _get_sort_keys(tile)
        fields = tile.view(RECORD)
        return bool(
            (keys[1:] > keys[:-1]).all()
            and int(fields["row"][-1]) * self.band_count + bands[0] < self.shape[0]
            and int(fields["column"].max()) * self.band_count + bands[1] < self.shape[1]
            and ((fields["value"] > 0) & (fields["value"] < np.inf)).all()
        )

    def _get_tile_parts(self, row_band: int, column_band: int) -> list[Records]:
        pieces = slice(self.first_pieces[row_band], self.first_pieces[row_band + 1])
        ranges = self.piece_offsets[pieces, column_band : column_band + 2].tolist()
        parts = [self.records[start:end] for start, end in ranges]
        self._resident_bytes += sum(part.nbytes + _HUGE_PAGE_BYTES for part in parts)
        if self._resident_bytes > _MAX_RESIDENT_BYTES:
            self._resident_bytes = 0
            evict_pages(self.records)
        return parts

    def get_tile(self, row_band: int, column_band: int) -> Records:
        parts = self._get_tile_parts(row_band, column_band)
        return parts[0] if len(parts) == 1 else np.concatenate([self.records[:0], *parts])

    def iterate_indices(self) -> Iterator[tuple[int, int]]:
        """Yields each tile's row band and column band, in the stored order."""
        return itertools.product(range(self.band_count), range(self.band_count))

    def iterate_tiles(self) -> Iterator[Records]:
        return itertools.starmap(self.get_tile, self.iterate_indices())

    def get_tile_lengths(self) -> Offsets:
        """Returns the record count of each tile, with shape (band_count, band_count)."""
        totals = np.diff(self.piece_offsets).cumsum(axis=0)
        return np.diff(np.pad(totals, ((1, 0), (0, 0)))[self.first_pieces], axis=0)

    def _decode(self, records: Records, row_band: int, column_band: int) -> Entries:
        fields = np.ascontiguousarray(records).view(RECORD)
        return Entries(
            fields["row"].astype(np.int32) * self.band_count + row_band,
            fields["column"].astype(np.int32) * self.band_count + column_band,
            fields["value"].astype(np.float64),
        )

    def iterate_entries(self) -> Iterator[Entries]:
        """Yields the entries of each tile."""
        return (self._decode(self.get_tile(*bands), *bands) for bands in self.iterate_indices())

    def sample_entries(self, sample_size: int) -> Entries:
        """Returns about `sample_size` evenly spaced entries of up to 32 tiles, drawn by size."""
        draw_count = 32
        ends = self.get_tile_lengths().cumsum()
        positions = (2 * np.arange(draw_count) + 1) * ends[-1] // (2 * draw_count)
        indices = np.searchsorted(ends, positions[positions < ends[-1]], "right")
        samples = []
        for index, repeats in zip(*np.unique(indices, return_counts=True), strict=True):
            bands = divmod(int(index), self.band_count)
            tile = self.get_tile(*bands)
            # Multiples of the golden ratio are evenly spaced, and never follow one column.
            fractions = np.arange(sample_size * repeats // draw_count) * 0.6180339887498949 % 1
            samples.append(self._decode(tile[(fractions * len(tile)).astype(np.intp)], *bands))
        return Entries.concatenate(samples)

    def _find_records(self, bands: tuple[int, int], start_key: int, end_key: int) -> Records:
        found = [self.records[:0]]
        for part in self._get_tile_parts(*bands):
            keys = _get_sort_keys(part).data
            found.append(
                part[bisect.bisect_left(keys, start_key) : bisect.bisect_left(keys, end_key)]
            )
        return np.concatenate(found)

    def get_value(self, row: int, column: int) -> float:
        row_index, row_band = divmod(row, self.band_count)
        column_index, column_band = divmod(column, self.band_count)
        key = row_index * MAX_BAND_LENGTH + column_index
        found = self._find_records((row_band, column_band), key, key + 1)
        return float(found.view(RECORD)["value"][0]) if len(found) else 0.0

    def compute_row_sum(self, row: int) -> float:
        index, band = divmod(row, self.band_count)
        keys = index * MAX_BAND_LENGTH, (index + 1) * MAX_BAND_LENGTH
        parts = [self._find_records((band, other), *keys) for other in range(self.band_count)]
        return float(np.concatenate(parts).view(RECORD)["value"].sum(dtype=np.float64))

    def iterate_sorted_blocks(self, block_records: int) -> Iterator[Entries]:
        """Yields all entries, sorted by row and then column, about `block_records` at a time."""
        band_length = -(-self.shape[0] // self.band_count)
        sizes = np.zeros(band_length, np.int64)
        for tile in self.iterate_tiles():
            sizes += np.bincount(tile.view(RECORD)["row"], minlength=band_length)
        block_indices = (np.cumsum(sizes) - sizes) // block_records
        edges = [*np.unique(block_indices, return_index=True)[1], band_length]
        offsets = [
            np.searchsorted(tile.view(RECORD)["row"], edges) for tile in self.iterate_tiles()
        ]
        for block in range(len(edges) - 1):
            rows, columns, values = Entries.concatenate(
                self._decode(self.get_tile(*bands)[starts[block] : starts[block + 1]], *bands)
                for bands, starts in zip(self.iterate_indices(), offsets, strict=True)
            )
            order = np.argsort(rows.astype(np.int64) * self.shape[1] + columns)
            yield Entries(rows[order], columns[order], values[order])


def _get_sort_keys(records: Records) -> NDArray[np.uint32]:
    """Returns a view of each record's row * MAX_BAND_LENGTH + column."""
    return records.view(np.uint32)[::2]


class TileWriter:
    """Collects pieces from any thread, in memory up to `memory` bytes and then on disk."""

    def __init__(self, shape: Shape, memory: int) -> None:
        self.band_count = compute_band_count(shape)
        self._shape = shape
        self._memory = memory
        self._pieces: list[list[Offsets]] = [[] for _ in range(self.band_count)]
        self._spool = Spool(np.uint64)
        self._record_count = 0
        self._lock = threading.Lock()

    def _append(self, records: Records) -> int:
        """Returns the offset of the first record."""
        with self._lock:
            if self._spool.bytes_in_memory + records.nbytes > self._memory:
                self._spool.spill()
            self._spool.append(records)
            self._record_count += len(records)
            return self._record_count - len(records)

    def add_piece(self, band: int, records: Records, offsets: Offsets) -> None:
        """Appends the next rows of a band. `offsets` delimits their tiles."""
        if len(records):
            self._pieces[band].append(self._append(records) + offsets)

    def add_tiles(self, tiles: Iterator[Records]) -> None:
        """Appends every tile, in the order of `Tiles.iterate_indices`."""
        for pieces in self._pieces:
            starts = [self._append(next(tiles)) for _ in range(self.band_count)]
            pieces.append(np.array([*starts, self._record_count]))

    def finish(self) -> Tiles:
        return Tiles(self._shape, self._spool.finish(), self._pieces)
