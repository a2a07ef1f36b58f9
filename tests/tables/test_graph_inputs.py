"""Each form of a graph gives the same walks, or an error that names the row."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastw2v import generate_walks

EDGES = [(1, 2, 0.5), (2, 30, 2.0), (30, 1, 1.0), (30, -4, 3.0)]


def count_steps(graph, **options):
    """Returns each step's probability to one decimal, which does not depend on the node order."""
    corpus = generate_walks(graph, 2, 3000, **options)
    walks = list(map(tuple, corpus))
    return {walk: walks.count(walk) / 3000 for walk in set(walks)}


def list_walks(graph, **options):
    return list(generate_walks(graph, 6, 4, 0.5, 2, **options))


def write_file(tmp_path, text, name="edges.txt"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{} {} {}\n"),
        ("\ufeff", "  {}\t {}   {} \r\n\r\n"),
        ("# Directed graph\n# FromNodeId\tToNodeId\n", "{}\t{}\t{}\n# a b\n#1\t2\t3\n"),
        ("% sym weighted\n", "{} {} {} 1700000000\r"),
        ("#source target weight\n", "{}.0 {} {}\n"),
        ("source,target,weight\n", "{},{}.0,{}\n,,\n"),
        ("Weight;Target;Source\n", "{2};{1};{0}\n"),
        ("sep=;\nMy graph;;\n\nfrom;to;w\n", '"{}"; "{}" ;{}\n'),
        (",source,target,weight\n", "0,{},{},{}\n"),
        ("paper|cites|weight\n", "{}|{}|{}\n"),
        ("", "{:.18e} {:.18e} {:.18e}\n"),
        ("", "{} {} {{'color': 'red', 'weight': {}}}\n"),
    ],
)
def test_edge_list_variants_give_same_walks(tmp_path, header, row):
    text = header + "".join(row.format(*edge) for edge in EDGES)
    assert list_walks(write_file(tmp_path, text)) == list_walks(EDGES)
    if ";" in row:
        assert list_walks(write_file(tmp_path, text.replace(".", ","))) == list_walks(EDGES)


def test_edges_span_blocks_and_spill(tmp_path, monkeypatch):
    edges = np.random.default_rng(0).integers(1, 60, (500, 3))
    expected = list_walks(edges.tolist())
    monkeypatch.setattr("fastw2v.text.sources.text_files.BLOCK_BYTES", 700)
    monkeypatch.setattr("fastw2v.text.graphs.edges._MAX_RESIDENT_EDGE_BYTES", 100)
    monkeypatch.setattr("fastw2v.text.graphs.edges._BLOCK_EDGES", 64)
    text = "# a comment\n" * 100 + "".join("{} {} {}\n".format(*edge) for edge in edges)
    (tmp_path / "edges.gz").write_bytes(gzip.compress(text.encode()))
    assert list_walks(tmp_path / "edges.gz") == expected
    mixed = generate_walks(write_file(tmp_path, text + "007 1.0 1\n"))
    assert set(mixed.index_to_key) == {"007", *map(str, range(1, 60))}
    with pytest.raises(ValueError, match="line 601: '1 2' has 2 fields; expected 3"):
        list_walks(write_file(tmp_path, text + "1 2"))


@pytest.mark.parametrize("kind", ["pandas", "parquet", "jsonl", "array", "networkx", "matrix"])
@pytest.mark.parametrize("directed", [False, True])
def test_objects_have_same_step_probabilities(tmp_path, kind, directed):
    frame = pd.DataFrame(EDGES, columns=["src", "dst", "weight"]).astype({"dst": float})
    frame.to_parquet(tmp_path / "edges.parquet")
    frame.to_json(tmp_path / "edges.jsonl", orient="records", lines=True)
    network = nx.DiGraph()
    network.add_weighted_edges_from(EDGES)
    graph = {
        "pandas": frame,
        "array": np.array(EDGES),
        "networkx": network,
        "matrix": nx.to_scipy_sparse_array(network),
    }.get(kind, tmp_path / f"edges.{kind}")
    nodes = list(network) if kind == "matrix" else None
    actual = count_steps(graph, directed=directed, nodes=nodes)
    assert actual == pytest.approx(count_steps(EDGES, directed=directed), abs=0.05)
    assert {type(node) for walk in actual for node in walk} == {int}
    unweighted = count_steps(graph, directed=directed, nodes=nodes, weighted=False)
    expected = count_steps([edge[:2] for edge in EDGES], directed=directed)
    assert unweighted == pytest.approx(expected, abs=0.05)


def test_networkx_graph_keeps_direction_and_isolated_nodes():
    graph = nx.DiGraph([("a", "b")])
    graph.add_node(7)
    assert set(count_steps(graph)) == {("a", "b"), ("b",), (7,)}
    assert set(count_steps(graph.to_undirected(), directed=True)) == {("a", "b"), ("b", "a"), (7,)}


def test_string_ids_keep_their_spelling(tmp_path):
    path = write_file(tmp_path, 'source,target\n007,7\n"New ""York"", NY",7.0\n2.0,7\n')
    assert set(generate_walks(path).index_to_key) == {"007", "7", 'New "York", NY', "2.0"}
    assert set(generate_walks({"a": [7, 8], "b": ["x", "7"]}, nodes=[9]).index_to_key) == set(
        "789x"
    )


def test_hashtag_nodes_need_comments_option(tmp_path):
    path = write_file(tmp_path, "#python #rust\ngo #python\n")
    with pytest.raises(ValueError, match=r"line 1: .* comments=False"):
        generate_walks(path)
    assert len(generate_walks(path, comments=False).counts) == 3
    assert len(generate_walks(path, comments=True).counts) == 2


def test_ambiguous_header_and_weight_column_warn(tmp_path):
    path = write_file(tmp_path, "person,friend\nann,bob\nbob,cy\n")
    with pytest.warns(UserWarning, match="header=True"):
        generate_walks(path)
    assert len(generate_walks(path, header=True).counts) == 3
    assert len(generate_walks(path, source="friend").counts) == 3
    with pytest.warns(UserWarning, match="weight='score'"):
        generate_walks({"a": [1], "b": [2], "score": [3]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 1\n\n2 3 -1\n", "line 3: '2 3 -1' has the weight -1"),
        ("1 2 1\n2 3 nan\n", "line 2: .* not a number"),
        ("1 2 1\n2 3 1e99\n", "line 2: .* the weight 1e"),
        ("1,2,1\n2,3,\n", "line 2: .* not a number"),
        ("1 2\n3\n", "line 2: '3' has 1 fields; expected 2"),
        ("1 2\n2 3 4\n", "line 2: .* has 3 fields"),
        ("source,target\n1,2\n,3\n", "line 3: .* empty node"),
        ("1,2\n3,1\n4,NaN\n", "row 3: 'NaN' is a null"),
        ('a,b\nb,a\n"c,d\n', "line 3: .* no closing quote"),
        ("source,weight\na,1.5\n", "line 1: expected a source and a target column"),
        ("sep=é\n1 2\n", "line 1: expected a source and a target"),
        ("1\n2\n", "line 1: expected a source and a target"),
        ("1 2\n3 \0\n", "line 2: a NUL"),
        ("%%MatrixMarket matrix\n", "mmread"),
        ("# nothing\n", "no nodes"),
    ],
)
def test_bad_edge_list_names_row(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        generate_walks(write_file(tmp_path, text))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ({"a": [1, None], "b": [2, 3]}, {}, "row 2: the column 'a' has a null"),
        ({"a": [1, 2], "b": [2, 3], "weight": [1, -2]}, {}, "row 2: .* the weight -2"),
        ({"a": [1], "b": [2]}, {"weight": "w"}, r"no column 'w', only \['a', 'b'\]"),
        ([(1, 2, 1), (2, 3, float("nan"))], {}, "row 2 has a weight that is not a number"),
        ([(1, 2), (2,)], {}, "row 2 has 1 values"),
        ([(1, 2), (None, 2)], {}, "row 2 is invalid"),
        (np.array([[1, 2], [2, 2.5]]), {}, "row 2 has the float64 2.5"),
        (np.ones((4, 4)), {}, "adjacency matrix"),
        (sparse.csr_array([[0, 1], [-1, 0]]), {}, "row 1, column 0 has the weight -1"),
        (sparse.csr_array((2, 3)), {}, "square"),
        (nx.path_graph(2), {"weight": "length"}, "attribute 'length'"),
    ],
)
def test_bad_graph_names_row(graph, options, message):
    with pytest.raises(ValueError, match=message):
        generate_walks(graph, **options)


@pytest.mark.parametrize(
    "convert", [nx.to_dict_of_lists, nx.to_dict_of_dicts, nx.to_pandas_adjacency]
)
def test_adjacency_is_not_read_as_columns(convert):
    with pytest.raises(ValueError, match="convert it with networkx"):
        generate_walks(convert(nx.cycle_graph(5)))


def test_adjacency_list_file_names_its_reader(tmp_path):
    with pytest.raises(ValueError, match=r"line 2: .* networkx\.read_adjlist"):
        generate_walks(write_file(tmp_path, "0 1 2 3 4\n1 2\n"))


def test_undetected_header_with_spaces_warns(tmp_path):
    with pytest.warns(UserWarning, match="pass header=True"):
        generate_walks(write_file(tmp_path, "# v12\nprotein1 protein2\nA B\nB C\n"))
