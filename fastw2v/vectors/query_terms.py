"""Converts the arguments of a query to a vector, the rows to omit and the rows to search."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import normalize_key
from fastw2v.vectors.search import RowIndices
from fastw2v.vectors.table import (
    Key,
    Term,
    VectorTable,
    convert_keys,
    is_key,
    is_key_array,
    resolve_vector,
)

type Terms = Term | Iterable[Term | tuple[Term, float]] | None
type Candidates = Iterable[Key] | NDArray[np.bool_]


def _convert_float_id(value: Any) -> Any:
    """Returns 7 for 7.0, which pandas makes of an integer beside a null."""
    is_integral = isinstance(value, float | np.floating) and float(value).is_integer()
    return int(value) if is_integral else value


def _list_items(table: VectorTable, name: str, terms: Any) -> list[Any]:
    if type(terms) is list:
        return terms
    terms = _convert_float_id(terms)
    if terms is None or is_key(terms):
        return [] if terms is None else [terms]
    if isinstance(terms, Mapping):
        raise TypeError(f"{name} must not be a dict; pass list(terms.items()) for weighted terms")
    if getattr(terms, "ndim", None) == 1:
        array = np.asarray(terms)
        return array.tolist() if is_key_array(table, array) else [array]
    return convert_keys(name, terms)


def parse_terms(
    table: VectorTable, positive: Terms, negative: Terms
) -> tuple[list[Term], list[float]]:
    """Returns the terms and their weights. As in gensim, an explicit weight keeps its sign."""
    terms: list[Term] = []
    weights: list[float] = []
    for name, given, sign in (("positive", positive, 1.0), ("negative", negative, -1.0)):
        for item in _list_items(table, name, given):
            is_unweighted = is_key(item) or getattr(item, "ndim", None) == 1
            if not is_unweighted and not (isinstance(item, tuple | list) and len(item) == 2):
                raise TypeError(
                    f"each of {name} must be a key, an array or a (key, weight) pair, "
                    f"got {item!r:.60}"
                )
            term, weight = (item, sign) if is_unweighted else item
            terms.append(term)
            weights.append(weight)
    if not terms:
        raise ValueError("cannot compute similarity with no input")
    return terms, weights


def combine_terms(
    table: VectorTable, terms: list[Term], weights: list[float]
) -> NDArray[np.float32]:
    """Returns a multiple of the weighted sum of the keys' unit vectors and the given vectors."""
    if weights == [1]:
        # Normalized, so that a key and its unit vector give bitwise equal scores.
        return np.asarray(resolve_vector(table, terms[0], norm=True), np.float32)
    rows = np.array([resolve_vector(table, term) for term in terms], np.float32)
    squares = np.vecdot(rows, rows).tolist()
    factors = [
        weight / math.sqrt(square) if square and is_key(term) else weight
        for term, weight, square in zip(terms, weights, squares, strict=True)
    ]
    query: NDArray[np.float32] = np.array(factors, np.float32).dot(rows)
    return query


def find_rows(table: VectorTable, terms: Iterable[Term]) -> set[int]:
    """Returns the rows of the keys among `terms`. A word composed from subwords has none."""
    return {table.get_index(term, -1) for term in terms if is_key(term)} - {-1}


def resolve_candidates(
    table: VectorTable, candidates: Candidates, start: int, stop: int
) -> RowIndices:
    """Returns the candidates' rows within [start, stop), sorted and distinct."""
    if getattr(candidates, "ndim", None) == 1 and (mask := np.asarray(candidates)).dtype == bool:
        if len(mask) != len(table):
            raise ValueError(
                f"candidates has {len(mask):,} booleans; expected {len(table):,}, one for each row"
            )
        return np.flatnonzero(mask[start:stop]) + start
    keys = convert_keys("candidates", candidates)
    if keys and isinstance(keys[0], bool | np.bool_):
        return resolve_candidates(table, np.array(keys, bool), start, stop)
    rows = np.fromiter(map(table.key_to_index.get, keys, itertools.repeat(-1)), np.int64)
    for index in np.flatnonzero(rows < 0).tolist():
        rows[index] = table.get_index(normalize_key(_convert_float_id(keys[index])), -1)
    if keys and rows.max() < 0:
        raise KeyError(
            f"none of the {len(keys):,} candidates is a key; the first is {keys[0]!r:.60}"
        )
    rows = np.sort(rows[(rows >= start) & (rows < stop)])
    return rows[np.diff(rows, prepend=-1) > 0]
