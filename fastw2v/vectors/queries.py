"""The `KeyedVectors` methods that search all keys: neighbors, analogies and ranks."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastw2v._native.search import label_matches
from fastw2v._runtime.keys import normalize_key
from fastw2v._runtime.validation import validate_choice, validate_integer
from fastw2v.text.sources.containers import is_data_frame
from fastw2v.vectors import search
from fastw2v.vectors.query_terms import (
    Candidates,
    Terms,
    combine_terms,
    find_rows,
    parse_terms,
    resolve_candidates,
)
from fastw2v.vectors.similarities import distance, distances, similarity
from fastw2v.vectors.table import (
    Key,
    Scores,
    Term,
    VectorTable,
    convert_keys,
    get_filled_rows,
    is_key,
    resolve_vector,
)

type Neighbors = list[tuple[Any, float]]

_MAX_LISTED_KEYS = 10
SIMILARITY_METHODS = {
    "cosine": "most_similar",
    "cosmul": "most_similar_cosmul",
    "euclidean": "most_similar_euclidean",
}


def _rank_scores(table: VectorTable, scores: Scores, terms: list[Term], topn: int | None) -> Any:
    if topn is None:
        return scores
    topn = max(0, validate_integer("topn", topn, -(2**63)))
    excluded = find_rows(table, terms)
    matches = search.select_top_k(scores[None], topn + len(excluded))
    return label_matches(table.index_to_key, *matches, [excluded], topn)[0]


def _find_neighbors(
    table: VectorTable,
    queries: NDArray[np.float32],
    excluded_rows: Sequence[Collection[int]],
    topn: int,
    span: slice,
    candidates: Candidates | None,
    indexer: Any,
    are_rows: bool,
) -> list[Neighbors]:
    """Searches the `candidates` within the rows `span`, for queries of shape (n, vector_size).

    `are_rows` is whether each query is one key's own row.
    """
    vectors = get_filled_rows(table)
    start, stop, _ = span.indices(len(vectors))
    count = topn + max(map(len, excluded_rows))
    rows = None if candidates is None else resolve_candidates(table, candidates, start, stop)
    if indexer is None and rows is None:
        matches = search.find_nearest(vectors[span], queries, count)
        return label_matches(table.index_to_key, *matches, excluded_rows, topn, start)
    if indexer is None:
        matches = search.find_nearest(vectors, queries, count, rows)
    elif hasattr(indexer, "find_nearest"):
        rows = np.arange(start, stop) if rows is None and stop - start < len(vectors) else rows
        matches = indexer.find_nearest(table, queries, count, rows, are_rows)
    elif rows is None and hasattr(indexer, "most_similar"):
        # gensim's protocol, whose results are returned as they are.
        return [list(indexer.most_similar(unit, topn)) for unit in search.normalize_rows(queries)]
    else:
        condition = "" if rows is None else "with candidates, "
        raise TypeError(
            f"{condition}indexer must be an ApproximateIndex, got {type(indexer).__name__}"
        )
    return label_matches(table.index_to_key, *matches, excluded_rows, topn)


def _get_span(restrict_vocab: int | None, start: int = 0, stop: int | None = None) -> slice:
    if restrict_vocab:
        return slice(validate_integer("restrict_vocab", restrict_vocab, 1))
    return slice(start, stop or None)


@overload
def most_similar(
    self: VectorTable,
    positive: Terms = ...,
    negative: Terms = ...,
    topn: int = ...,
    clip_start: int = ...,
    clip_end: int | None = ...,
    restrict_vocab: int | None = ...,
    indexer: Any = ...,
    *,
    candidates: Candidates | None = ...,
) -> Neighbors: ...
@overload
def most_similar(
    self: VectorTable,
    positive: Terms = ...,
    negative: Terms = ...,
    *,
    topn: None,
    clip_start: int = ...,
    clip_end: int | None = ...,
    restrict_vocab: int | None = ...,
) -> Scores: ...
def most_similar(
    self: VectorTable,
    positive: Terms = None,
    negative: Terms = None,
    topn: int | None = 10,
    clip_start: int = 0,
    clip_end: int | None = None,
    restrict_vocab: int | None = None,
    indexer: Any = None,
    *,
    candidates: Candidates | None = None,
) -> Any:
    """Finds the keys nearest by cosine to the positive terms minus the negative terms.

    Args:
        positive, negative: Keys, vectors, or (term, weight) pairs. The result omits these keys.
        topn: The number of neighbors, or None for every row's cosine.
        clip_start, clip_end: The range of rows to search.
        restrict_vocab: Searches only this many first rows, which are usually the most frequent.
        indexer: An `ApproximateIndex` of these vectors, or as in gensim, any object with
            `most_similar(vector, topn)`.
        candidates: The keys that may be returned, of which unknown ones are ignored, or a
            boolean array with a value for each row.

    Returns:
        (key, cosine) pairs, best first, or if `topn` is None an array of shape (row count,).
    """
    terms, weights = parse_terms(self, positive, negative)
    query = combine_terms(self, terms, weights)
    span = _get_span(restrict_vocab, clip_start, clip_end)
    if topn is None:
        if candidates is not None:
            raise ValueError("with candidates, topn must be an integer, got None")
        return search.compute_cosines(get_filled_rows(self)[span], query)
    topn = max(0, validate_integer("topn", topn, -(2**63)))
    excluded = find_rows(self, terms)
    is_row = bool(excluded) and weights == [1]
    results = _find_neighbors(
        self, query[None], [excluded], topn, span, candidates, indexer, is_row
    )
    return results[0]


@overload
def most_similar_batch(
    self: VectorTable,
    positives: Iterable[Terms],
    negatives: Iterable[Terms] | None = ...,
    topn: int = ...,
    restrict_vocab: int | None = ...,
    *,
    candidates: Candidates | None = ...,
    indexer: Any = ...,
    missing: Literal["error"] = ...,
) -> list[Neighbors]: ...
@overload
def most_similar_batch(
    self: VectorTable,
    positives: Iterable[Terms],
    negatives: Iterable[Terms] | None = ...,
    topn: int = ...,
    restrict_vocab: int | None = ...,
    *,
    candidates: Candidates | None = ...,
    indexer: Any = ...,
    missing: str,
) -> list[Neighbors | None]: ...
def most_similar_batch(
    self: VectorTable,
    positives: Iterable[Terms],
    negatives: Iterable[Terms] | None = None,
    topn: int = 10,
    restrict_vocab: int | None = None,
    *,
    candidates: Candidates | None = None,
    indexer: Any = None,
    missing: str = "error",
) -> list[Any]:
    """Runs `most_similar` for many queries, as blocked matrix products or through `indexer`.

    Args:
        positives: The `positive` argument of each query, or a matrix with a vector for each.
        negatives: The `negative` argument of each query.
        topn, restrict_vocab, candidates, indexer: As for `most_similar`.
        missing: For a query with an unknown key, "error" raises KeyError, and "skip" gives None
            and lists such keys in one warning.

    Returns:
        A list of (key, cosine) pairs for each query.
    """
    if is_key(positives):
        raise TypeError(f"positives must be a list of queries; pass [{positives!r}]")
    topn = validate_integer("topn", topn, 0)
    validate_choice("missing", missing, ("error", "skip"))
    if is_data_frame(positives) and np.asarray(positives).shape[1] > 1:
        positives = np.asarray(positives)
    added = convert_keys("positives", positives)
    subtracted = [None] * len(added) if negatives is None else convert_keys("negatives", negatives)
    if len(subtracted) != len(added):
        raise ValueError(f"negatives has {len(subtracted)} queries; expected {len(added)}")
    if not added:
        return []
    span = _get_span(restrict_vocab)
    if negatives is None and all(map(is_key, added)):
        rows = [self.get_index(key, -1) for key in added]
        if min(rows) >= 0:
            queries = np.asarray(get_filled_rows(self)[rows], np.float32)
            return _find_neighbors(
                self, queries, list(zip(rows)), topn, span, candidates, indexer, True
            )
    parsed = dict(enumerate(parse_terms(self, *q) for q in zip(added, subtracted, strict=True)))
    if missing == "skip":
        _drop_unknown_queries(self, parsed)
    results: dict[int, Neighbors] = {}
    if parsed:
        queries = np.array([combine_terms(self, *query) for query in parsed.values()])
        excluded = [find_rows(self, terms) for terms, _ in parsed.values()]
        are_rows = all(excluded) and all(weights == [1] for _, weights in parsed.values())
        neighbors = _find_neighbors(
            self, queries, excluded, topn, span, candidates, indexer, are_rows
        )
        results = dict(zip(parsed, neighbors, strict=True))
    return list(map(results.get, range(len(added))))


def _drop_unknown_queries(table: VectorTable, parsed: dict[int, tuple[list[Term], Any]]) -> None:
    query_count = len(parsed)
    unknown_keys: dict[Key, None] = {}
    for index, (terms, _) in list(parsed.items()):
        if keys := [term for term in terms if is_key(term) and term not in table]:
            unknown_keys |= dict.fromkeys(keys)
            del parsed[index]
    if unknown_keys:
        listed = [f"{normalize_key(key)!r:.60}" for key in list(unknown_keys)[:_MAX_LISTED_KEYS]]
        warnings.warn(
            f"skipped {query_count - len(parsed):,} of {query_count:,} queries, which have "
            f"unknown keys: {', '.join(listed)}{', ...' * (len(unknown_keys) > len(listed))}",
            stacklevel=3,
        )


def most_similar_cosmul(
    self: VectorTable,
    positive: Terms = None,
    negative: Terms = None,
    topn: int | None = 10,
    restrict_vocab: int | None = None,
) -> Any:
    """Like `most_similar`, with 3CosMul (Levy and Goldberg 2014), which multiplies the cosines."""
    terms, weights = parse_terms(self, positive, negative)
    if max(weights) < 0:
        raise ValueError("cannot compute similarity with no positive term")
    rows = get_filled_rows(self, restrict_vocab)
    vectors = [resolve_vector(self, term) for term in terms]
    return _rank_scores(self, search.compute_cosine_products(rows, vectors, weights), terms, topn)


def most_similar_euclidean(
    self: VectorTable,
    positive: Terms = None,
    negative: Terms = None,
    topn: int | None = 10,
    restrict_vocab: int | None = None,
) -> Any:
    """Like `most_similar`, with the distance from the sum of the raw vectors, nearest first."""
    terms, weights = parse_terms(self, positive, negative)
    point = np.array(weights, np.float32) @ [resolve_vector(self, term) for term in terms]
    scores = np.sqrt(search.compute_squared_distances(get_filled_rows(self, restrict_vocab), point))
    if topn is None:
        return scores
    return [(key, -score) for key, score in _rank_scores(self, -scores, terms, topn)]


def similar_by_key(
    self: VectorTable, key: Key, topn: Any = 10, restrict_vocab: int | None = None
) -> Any:
    """Returns `most_similar` for one key."""
    return most_similar(self, [key], topn=topn, restrict_vocab=restrict_vocab)


def similar_by_word(
    self: VectorTable, word: Key, topn: Any = 10, restrict_vocab: int | None = None
) -> Any:
    """Returns `most_similar` for one word."""
    return similar_by_key(self, word, topn, restrict_vocab)


def similar_by_vector(
    self: VectorTable, vector: ArrayLike, topn: Any = 10, restrict_vocab: int | None = None
) -> Any:
    """Returns `most_similar` for one vector of shape (vector_size,)."""
    terms = [np.asarray(vector, np.float32)]
    return most_similar(self, terms, topn=topn, restrict_vocab=restrict_vocab)


def relative_cosine_similarity(self: VectorTable, wa: Key, wb: Key, topn: int = 10) -> float:
    """Returns the cosine over the sum of `wa`'s `topn` highest (Leeuwenberg et al. 2016)."""
    neighbors = most_similar(self, [wa], topn=topn)
    if not neighbors:
        raise ValueError(f"{wa!r} has no neighbors with topn={topn}")
    return float(similarity(self, wa, wb)) / sum(score for _, score in neighbors)


def closer_than(self: VectorTable, key1: Key, key2: Key) -> list[Any]:
    """Returns the keys that are closer to `key1` than `key2` is."""
    scores = distances(self, key1)
    own_row = self.get_index(key1, -1)
    row = self.get_index(key2, -1)
    limit = scores[row] if row >= 0 else distance(self, key1, key2)
    closer_rows = np.flatnonzero(scores < limit)
    return [self.index_to_key[row] for row in closer_rows.tolist() if row != own_row]


def rank(self: VectorTable, key1: Key, key2: Key) -> int:
    """Returns the rank of `key2` among the neighbors of `key1`, from 1."""
    return len(closer_than(self, key1, key2)) + 1
