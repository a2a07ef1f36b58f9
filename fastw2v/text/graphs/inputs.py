"""Selects the reader for each kind of graph."""

import itertools
import sys
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable
from fastw2v._runtime.keys import Key, normalize_key
from fastw2v._runtime.validation import reject_string
from fastw2v.text.columnar import batches
from fastw2v.text.columnar.ids import DistinctKeys, IntegerKeys, convert_float_ids
from fastw2v.text.graphs.edge_lists import read_edge_list
from fastw2v.text.graphs.edges import (
    EdgeCollector,
    EdgeColumns,
    Graph,
    is_known_header,
    validate_weights,
)
from fastw2v.text.sources import containers, text_files
from fastw2v.text.sources.encoding import BLOCK_TOKENS, intern_words
from fastw2v.text.sources.table_detection import is_json_lines

_SAMPLED_NEIGHBORS = 100


class GraphReader(NamedTuple):
    """The arguments of `generate_walks` that describe its graph."""

    directed: bool | None
    columns: EdgeColumns
    nodes: Iterable[Key] | None
    encoding: str
    errors: str
    workers: int

    def read(self, graph: Any) -> Graph:
        # An instance of these libraries' classes exists only if they have been imported.
        if (networkx := sys.modules.get("networkx")) and isinstance(graph, networkx.Graph):
            return self._read_networkx(graph)
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(graph):
            return self._read_matrix(sparse.coo_array(graph))
        edges = EdgeCollector()
        if paths := text_files.get_paths(graph):
            for path in batches.list_table_files(paths):
                if batches.is_columnar_file(path) or is_json_lines(path):
                    self._read_table(path, edges)
                else:
                    read_edge_list(
                        path, self.columns, edges, self.encoding, self.errors, self.workers
                    )
        elif batches.is_arrow_object(graph) or isinstance(graph, Mapping):
            if self.columns.source is None:
                _reject_adjacency(graph)
            self._read_table(graph, edges)
        elif isinstance(graph, np.ndarray) and graph.dtype.kind in "if":
            self._read_array(np.asarray(graph), edges)
        elif containers.is_iterable(graph):
            return self._read_tuples(graph, self._list_nodes(), bool(self.directed))
        else:
            raise TypeError(
                "graph must be an edge list, a table, a SciPy sparse matrix or a NetworkX graph, "
                f"got {type(graph).__name__} {graph!r:.60}"
            )
        if nodes := self._list_nodes():
            edges.encoder.encode_keys(nodes)
        return edges.build_graph(bool(self.directed), self.workers)

    def _list_nodes(self) -> list[Key]:
        if self.nodes is None:
            return []
        reject_string("nodes", self.nodes)
        return list(map(_convert_node, containers.unwrap_column("nodes", self.nodes)))

    def _reject_column_names(self, kind: str, allows_weight: bool = False) -> None:
        for name in ("source", "target", "weight")[: 2 if allows_weight else 3]:
            if getattr(self.columns, name) is not None:
                raise ValueError(f"{name} names a table's column, but the graph is {kind}")

    def _read_table(self, table: Any, edges: EdgeCollector) -> None:
        select = self.columns.select_names
        for columns in batches.read_batches(
            table, select, self.encoding, self.errors, self.workers
        ):
            if not columns[0].first_row:
                edges.start_table(columns[0].table_name)
            weights = _convert_weight_column(columns[2]) if len(columns) > 2 else None
            sources = edges.encoder.encode_column(columns[0])
            edges.append(sources, edges.encoder.encode_column(columns[1]), weights)

    def _read_array(self, array: NDArray[Any], edges: EdgeCollector) -> None:
        self._reject_column_names("an array")
        if array.shape[1:] not in ([(3,)] if self.columns.weighted else [(2,), (3,)]):
            raise ValueError(
                f"an array of edges must have shape (n, 2), or (n, 3) with weights, got "
                f"{array.shape}; pass an adjacency matrix as scipy.sparse.coo_array(matrix)"
            )
        edges.start_table("the array")
        for start in range(0, len(array), BLOCK_TOKENS):
            rows = array[start : start + BLOCK_TOKENS]

            def create_error(index: int, problem: str, start: int = start) -> ValueError:
                return ValueError(f"the array's row {start + index + 1} {problem}")

            ids = []
            for nodes in rows.T[:2]:
                if nodes.dtype.kind == "f":
                    nodes = convert_float_ids(nodes, create_error)
                ids.append(edges.encoder.encode_integers(np.ascontiguousarray(nodes, np.int64)))
            is_weighted = rows.shape[1] == 3 and self.columns.weighted is not False
            weights = validate_weights(rows[:, 2], create_error) if is_weighted else None
            edges.append(ids[0], ids[1], weights)

    def _read_matrix(self, matrix: Any) -> Graph:
        self._reject_column_names("a matrix")
        node_count = matrix.shape[0]
        if matrix.shape != (node_count, node_count) or node_count >= 2**31:
            raise ValueError(
                f"an adjacency matrix must be square with under 2**31 rows, got {matrix.shape}"
            )
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"an adjacency matrix must have real values, got {matrix.dtype}")

        def create_error(index: int, problem: str) -> ValueError:
            row, column = (indices[index] for indices in matrix.coords)
            return ValueError(f"the matrix at row {row}, column {column} {problem}")

        if self.columns.weighted is False:
            matrix = matrix.astype(bool)
        weights = validate_weights(matrix.data, create_error)
        rows = type(matrix)((weights, matrix.coords), matrix.shape).tocsr()
        if not self.directed:
            rows = sys.modules["scipy.sparse"].triu(rows.maximum(rows.T), format="csr")
        rows.eliminate_zeros()
        arcs = rows.tocoo(copy=False)
        is_uniform = not arcs.nnz or arcs.data.min() == arcs.data.max()
        edges = EdgeCollector()
        edges.append(
            arcs.row.astype(np.int32, copy=False),
            arcs.col.astype(np.int32, copy=False),
            None if is_uniform or self.columns.weighted is False else arcs.data,
        )
        nodes = DistinctKeys(IntegerKeys(np.arange(node_count)), np.ones(node_count, np.int64))
        if self.nodes is not None:
            table = WordTable()
            key_count = len(intern_words(self._list_nodes(), table))
            if not node_count == key_count == len(table):
                raise ValueError(
                    f"nodes must have a distinct key for each of the matrix's {node_count:,} rows, "
                    f"got {key_count:,} keys, {len(table):,} of them distinct"
                )
            nodes = DistinctKeys(table, table.finish())
        return edges.build_graph(bool(self.directed), self.workers, nodes)

    def _read_networkx(self, graph: Any) -> Graph:
        self._reject_column_names("a NetworkX graph", allows_weight=True)
        attribute = self.columns.weight or "weight"
        has_weights = any(attribute in data for _, _, data in graph.edges(data=True))
        if not has_weights and (self.columns.weight or self.columns.weighted):
            raise ValueError(f"no edge of the graph has the attribute {attribute!r}")
        rows = graph.edges(data=attribute, default=1) if has_weights else graph.edges()
        is_directed = graph.is_directed() and self.directed is not False
        reader = self._replace(columns=EdgeColumns(weighted=self.columns.weighted))
        nodes = list(map(_convert_node, graph)) + self._list_nodes()
        return reader._read_tuples(rows, nodes, is_directed)

    def _read_tuples(self, tuples: Iterable[Any], nodes: list[Key], is_directed: bool) -> Graph:
        self._reject_column_names("a list of edges")
        rows = [tuple(row) if _is_row(row) else (row,) for row in tuples]

        def create_error(index: int, problem: str) -> ValueError:
            return ValueError(f"the edge {rows[index]!r:.80} in row {index + 1} {problem}")

        field_count = 3 if self.columns.weighted or (rows and len(rows[0]) == 3) else 2
        keys = list(nodes)
        for index, row in enumerate(rows):
            if len(row) != field_count:
                raise create_error(index, f"has {len(row)} values; expected {field_count}")
            try:
                keys += map(_convert_node, row[:2])
            except TypeError as error:
                raise create_error(index, f"is invalid: {error}") from None
        weights = None
        if field_count == 3 and self.columns.weighted is not False:
            numbers = [row[2] if isinstance(row[2], Real) else np.nan for row in rows]
            weights = validate_weights(np.array(numbers, float), create_error)
        table = WordTable()
        ids = intern_words(keys, table)[len(nodes) :]
        edges = EdgeCollector()
        edges.append(ids[0::2], ids[1::2], weights)
        return edges.build_graph(is_directed, self.workers, DistinctKeys(table, table.finish()))


def _reject_adjacency(table: Any) -> None:
    """Raises ValueError if a table's column names are nodes, so that its rows are not edges."""
    if batches.is_pandas_frame(table):
        if len(table) > 3 and table.index.equals(table.columns):
            raise ValueError(
                "the DataFrame is an adjacency matrix; convert it with "
                "networkx.from_pandas_adjacency, or name its columns with source=... and target=..."
            )
    elif isinstance(table, Mapping) and not is_known_header(list(map(str, table))):
        rows = (row for row in table.values() if isinstance(row, list | tuple | Set | Mapping))
        samples = (node for row in rows for node in itertools.islice(row, _SAMPLED_NEIGHBORS))
        if any(isinstance(node, str | int) and node in table for node in samples):
            raise ValueError(
                "the dict maps nodes to their neighbors; convert it with networkx.Graph or "
                "networkx.DiGraph, or name its columns with source=... and target=..."
            )


def _is_row(row: object) -> bool:
    return containers.is_iterable(row) and not isinstance(row, str | bytes | Mapping)


def _convert_node(node: object) -> Key:
    if type(node) is int or type(node) is str:
        return node
    if isinstance(node, float | np.floating):
        number = float(node)
        if number.is_integer() and abs(number) < 2**53:
            return int(number)
    try:
        return normalize_key(node)
    except TypeError:
        raise TypeError(f"a node must be a string or an integer, got {node!r:.60}") from None


def _convert_weight_column(column: batches.Column) -> NDArray[np.float32]:
    arrow = batches.import_arrow()
    column.require_values()
    value_type = column.values.type
    if arrow.types.is_temporal(value_type) or not (
        arrow.types.is_primitive(value_type) or arrow.types.is_decimal(value_type)
    ):
        raise TypeError(
            f"{column.table_name}: the weight column {column.name!r} must have numbers, "
            f"got {value_type}"
        )
    numbers = column.values.cast(arrow.float64(), safe=False).to_numpy()
    return validate_weights(numbers, column.create_error)
