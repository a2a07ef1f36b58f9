"""Collects the edges of any source, and converts them to adjacency rows."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.tables import Adjacency, scatter_values
from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.threads import run_tasks
from fastw2v.io.mapping import evict_pages
from fastw2v.io.spool import Spool
from fastw2v.text.columnar import grouping
from fastw2v.text.columnar.ids import DistinctKeys, IdEncoder
from fastw2v.text.sources.encoding import Keys

# Beyond this, the edges wait in a temporary file, so that only their rows take memory.
_MAX_RESIDENT_EDGE_BYTES = 1 << 26
_BLOCK_EDGES = 1 << 20
_SUFFIX = r"(?:[ _]?(?:node|id|name))*"
_SOURCE_NAME = re.compile(rf"(?:source|src|from){_SUFFIX}|(?:node|id)[ _]?[1a]", re.IGNORECASE)
_TARGET_NAME = re.compile(
    rf"(?:target|dst|dest|destination|to){_SUFFIX}|(?:node|id)[ _]?[2b]", re.IGNORECASE
)
_WEIGHT_NAME = re.compile(r"(?:edge[ _]?)?weights?|w", re.IGNORECASE)


class Graph(NamedTuple):
    keys: Keys
    adjacency: Adjacency


def _find_name(pattern: re.Pattern[str], names: list[str]) -> str | None:
    return next(filter(pattern.fullmatch, names), None)


def is_known_header(names: list[str]) -> bool:
    """Returns whether the names include usual ones for both a source and a target."""
    return bool(_find_name(_SOURCE_NAME, names) and _find_name(_TARGET_NAME, names))


class EdgeColumns(NamedTuple):
    """The arguments of `generate_walks` that describe a table."""

    source: str | None = None
    target: str | None = None
    weight: str | None = None
    weighted: bool | None = None
    header: bool | None = None
    comments: bool | None = None

    def select_names(self, location: str, names: list[str]) -> list[str]:
        """Returns the columns of the source, the target and, if there is one, the weight."""
        source = self.source
        target = self.target
        if is_known_header(names):
            source = source or _find_name(_SOURCE_NAME, [name for name in names if name != target])
            target = target or _find_name(_TARGET_NAME, [name for name in names if name != source])
        # In the header "v,w", the second name is a node's.
        candidates = [name for name in names if source or name != "w" or name not in names[:2]]
        weight = self.weight or _find_name(_WEIGHT_NAME, candidates)
        # An empty name is that of pandas' index.
        others = [name for name in names if name not in ("", source, target, weight)]
        selected = [source or (others and others.pop(0)), target or (others and others.pop(0))]
        if not all(selected) or selected[0] == selected[1]:
            raise ValueError(
                f"{location}: expected a source and a target column, got {names!r:.300}; "
                "name them with source=... and target=..."
            )
        if self.weighted and not weight:
            if len(others) != 1:
                raise ValueError(
                    f"{location}: there is no column 'weight', only {names!r:.300}; "
                    "name one with weight=..."
                )
            weight = others[0]
        elif self.weighted is None and not weight and len(others) == 1:
            warnings.warn(
                f"{location}: the column {others[0]!r} is not used as the weight; "
                f"pass weight={others[0]!r}, or weighted=False",
                stacklevel=1,
            )
        return list(map(str, selected + [weight] * bool(weight and self.weighted is not False)))


def validate_weights(
    weights: NDArray[Any], create_error: Callable[[int, str], ValueError]
) -> NDArray[np.float32]:
    """Returns the weights as float32, in which each positive one stays positive."""
    limits = np.finfo(np.float32)
    weights = weights.astype(np.float64, copy=False)
    if not (is_valid := (weights >= 0) & (weights <= limits.max)).all():
        index = int(is_valid.argmin())
        if np.isnan(weights[index]):
            problem = "a weight that is not a number; correct it, or pass weighted=False"
        else:
            problem = f"the weight {weights[index]:g}; expected a number from 0 to {limits.max:.1e}"
        raise create_error(index, f"has {problem}")
    return np.maximum(weights, (weights > 0) * limits.tiny).astype(np.float32)


class _Table(NamedTuple):
    name: str
    first_edge: int
    may_have_header: bool


class EdgeCollector:
    """Edges in the order of their rows.

    Attributes:
        encoder: Assigns the node ids that `append` takes.
    """

    def __init__(self) -> None:
        self.encoder = IdEncoder()
        self._sources = Spool(np.int32)
        self._targets = Spool(np.int32)
        self._weights = Spool(np.float32)
        self._edge_count = 0
        self._is_weighted: bool | None = None
        self._tables: list[_Table] = []

    def start_table(self, name: str, may_have_header: bool = False) -> None:
        """Names the next edges' source. `may_have_header`: its first edge may be column names."""
        self._tables.append(_Table(name, self._edge_count, may_have_header))

    def append(
        self,
        sources: NDArray[np.int32],
        targets: NDArray[np.int32],
        weights: NDArray[np.float32] | None,
    ) -> None:
        if self._is_weighted not in (None, weights is not None):
            raise ValueError(
                f"only one of {self._tables[0].name} and {self._tables[-1].name} has weights; "
                "add them, or pass weighted=False"
            )
        self._is_weighted = weights is not None
        self._sources.append(np.ascontiguousarray(sources))
        self._targets.append(np.ascontiguousarray(targets))
        if weights is not None:
            self._weights.append(weights)
        self._edge_count += len(sources)
        if 8 * self._edge_count > _MAX_RESIDENT_EDGE_BYTES:
            for spool in (self._sources, self._targets, self._weights):
                spool.spill()

    def build_graph(
        self, is_directed: bool, workers: int, nodes: DistinctKeys | None = None
    ) -> Graph:
        """Returns the graph. `nodes` are the keys, if `encoder` did not assign the ids."""
        sources = self._sources.finish()
        targets = self._targets.finish()
        weights = self._weights.finish() if self._is_weighted else None

        def locate_node(node: int) -> str:
            edge = int(((sources == node) | (targets == node)).argmax())
            table = [table for table in self._tables if table.first_edge <= edge][-1]
            return f"{table.name}, row {edge - table.first_edge + 1}"

        distinct = nodes or self.encoder.resolve_keys(locate_node)
        del self.encoder
        if not len(distinct.counts):
            raise ValueError("the graph has no nodes")
        for table in self._tables:
            if table.may_have_header and table.first_edge + 1 < len(sources):
                first_edge = np.array([sources[table.first_edge], targets[table.first_edge]])
                _warn_if_header(table.name, distinct, distinct.convert_ids(first_edge))

        def iterate_arcs() -> Iterator[list[NDArray[np.int32]]]:
            """Yields arrays of sources, targets and, if there are any, the bits of weights."""
            for start in range(0, len(sources), _BLOCK_EDGES):
                rows = slice(start, start + _BLOCK_EDGES)
                arcs = [distinct.convert_ids(sources[rows]), distinct.convert_ids(targets[rows])]
                if weights is not None:
                    arcs = _select_arcs([*arcs, weights[rows].view(np.int32)], weights[rows] > 0)
                yield arcs
                if not is_directed:  # A self-loop is one arc.
                    yield _select_arcs([arcs[1], arcs[0], *arcs[2:]], arcs[0] != arcs[1])
                for array in (sources, targets, *([] if weights is None else [weights])):
                    evict_pages(array)

        offsets = np.zeros(len(distinct.counts) + 1, np.int64)
        for arcs in iterate_arcs():
            np.add.at(offsets[1:], arcs[0], 1)
        np.cumsum(offsets, out=offsets)
        column_count = 1 + (weights is not None)
        require_memory(4 * column_count * int(offsets[-1]), "the graph", "use fewer edges")
        outputs = [np.empty(offsets[-1], np.int32) for _ in range(column_count)]

        def scatter_column(_thread_index: int, column: int) -> None:
            cursors = offsets[:-1].copy()
            for arcs in iterate_arcs():
                scatter_values(arcs[0], cursors, arcs[1 + column], outputs[column])

        run_tasks(scatter_column, range(column_count), workers)
        weight_bits = None if weights is None else outputs[1]
        grouping.sort_groups(offsets, outputs[0], weight_bits, workers)
        arc_weights = None if weight_bits is None else weight_bits.view(np.float32)
        return Graph(distinct.keys, Adjacency(offsets, outputs[0], arc_weights, is_directed))


def _select_arcs(
    arcs: list[NDArray[np.int32]], is_selected: NDArray[np.bool_]
) -> list[NDArray[np.int32]]:
    return arcs if is_selected.all() else [array[is_selected] for array in arcs]


def _warn_if_header(name: str, nodes: DistinctKeys, first_edge: NDArray[np.int32]) -> None:
    keys = nodes.keys.take(first_edge.astype(np.int64))
    if (nodes.counts[first_edge] == 1).all() and all(isinstance(key, str) for key in keys):
        warnings.warn(
            f"{name}: the first row {keys!r:.80} was read as an edge, but no other row has its "
            "nodes; pass header=True, or header=False",
            stacklevel=1,
        )
