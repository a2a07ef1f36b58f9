"""Packages that call gensim, unedited. .ci/gensim runs this under the patch, without gensim."""

import sys
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from gensim.models import KeyedVectors

import fastw2v


@pytest.fixture
def graph():
    return nx.connected_caveman_graph(6, 10)


@pytest.fixture
def vectors():
    words = ["she", "her", "he", "his", "home", "family", "office", "salary"]
    signs = np.array([1, 1, -1, -1] * 2)[:, None]
    table = KeyedVectors(8)
    table.add_vectors(words, signs + np.random.default_rng(0).normal(size=(8, 8)) / 4)
    return table


def compute_community_precision(embedding):
    table = fastw2v.KeyedVectors.from_arrays(range(60), np.array(embedding))
    return np.mean([table.most_similar(node)[0][0] // 10 == node // 10 for node in range(60)])


def test_node2vec(graph, require_fastw2v_training):
    from node2vec import Node2Vec
    from node2vec.edges import HadamardEmbedder

    model = Node2Vec(graph, dimensions=16, walk_length=30, num_walks=20, seed=1, quiet=True).fit()
    assert compute_community_precision([model.wv[str(node)] for node in range(60)]) > 0.9
    assert len(HadamardEmbedder(model.wv, quiet=True).as_keyed_vectors()) == 60 * 61 // 2


@pytest.mark.parametrize("name", ["DeepWalk", "Walklets", "Diff2Vec"])
def test_karateclub(graph, require_fastw2v_training, name):
    import karateclub

    options = {"diffusion_cover": 12, "diffusion_number": 40} if name == "Diff2Vec" else {}
    model = getattr(karateclub, name)(dimensions=16, epochs=10, **options)
    model.fit(graph)
    assert compute_community_precision(model.get_embedding()) > 0.8


def test_pyrdf2vec(graph, require_fastw2v_training):
    from pyrdf2vec import RDF2VecTransformer
    from pyrdf2vec.embedders import Word2Vec
    from pyrdf2vec.graphs import KG, Vertex
    from pyrdf2vec.walkers import RandomWalker

    knowledge_graph, names = KG(), [f"node{node}" for node in graph]
    for first, second in graph.to_directed().edges:
        subject, target = Vertex(f"node{first}"), Vertex(f"node{second}")
        knowledge_graph.add_walk(
            subject, Vertex("knows", predicate=True, vprev=subject, vnext=target), target
        )
    walker = RandomWalker(4, 60, md5_bytes=None, random_state=1)
    transformer = RDF2VecTransformer(Word2Vec(sg=1, sample=0, vector_size=16), [walker])
    transformer.fit_transform(knowledge_graph, names[:30])
    transformer.fit_transform(knowledge_graph, names[30:], is_update=True)
    assert compute_community_precision(transformer.embedder.transform(names)) > 0.9


def test_nlpaug(vectors, tmp_path):
    """It trains nothing, so the kernel that must run is the search."""
    from nlpaug.augmenter.word import WordEmbsAug

    vectors.save_word2vec_format(tmp_path / "v.bin", binary=True)
    augmenter = WordEmbsAug("word2vec", str(tmp_path / "v.bin"), top_k=2)
    assert issubclass(type(augmenter.model.model), fastw2v.KeyedVectors)
    assert type(augmenter.model.model).most_similar is fastw2v.KeyedVectors.most_similar
    assert augmenter.augment("she")[0] in ("her", "home", "family")


def test_wefe(vectors):
    from wefe.metrics import WEAT
    from wefe.query import Query
    from wefe.word_embedding_model import WordEmbeddingModel

    model = WordEmbeddingModel(vectors, "synthetic")
    query = Query([["she", "her"], ["he", "his"]], [["home", "family"], ["office", "salary"]])
    assert WEAT().run_query(query, model)["effect_size"] > 1.5
    model.normalize()
    assert issubclass(type(model.wv), fastw2v.KeyedVectors)
    np.testing.assert_allclose(model.wv.norms, 1, rtol=1e-5)


def test_node2vec_with_joblib_workers(graph, require_fastw2v_training):
    from node2vec import Node2Vec

    walker = Node2Vec(graph, dimensions=16, walk_length=30, num_walks=20, workers=2, quiet=True)
    model = walker.fit()
    assert compute_community_precision([model.wv[str(node)] for node in range(60)]) > 0.9


def test_pecanpy(graph, require_fastw2v_training, tmp_path, monkeypatch):
    # PecanPy's type hints use nptyping, which reads aliases that NumPy 2 removed.
    aliases = """bool8 object0 int0 uint0 void0 str0 bytes0 string_ unicode_ float_ longfloat
        complex_ cfloat clongfloat singlecomplex longcomplex"""
    for name in aliases.split():
        monkeypatch.setitem(vars(np), name, np.generic)
    from pecanpy.pecanpy import SparseOTF

    nx.write_edgelist(graph, tmp_path / "edges", delimiter="\t", data=False)
    walker = SparseOTF(p=0.5, q=2, workers=1, random_state=1)
    walker.read_edg(str(tmp_path / "edges"), weighted=False, directed=False)
    embedding = walker.embed(dim=16, num_walks=20, walk_length=30, epochs=5)
    assert compute_community_precision(embedding[np.argsort(list(map(int, walker.nodes)))]) > 0.9


def test_karateclub_graph2vec(require_fastw2v_training):
    from karateclub import Graph2Vec

    generators = [nx.cycle_graph, nx.star_graph, nx.wheel_graph]
    generators += [nx.ladder_graph, nx.path_graph, nx.complete_graph]
    graphs = [generate(size) for generate in generators for size in [20, 21] * 5]
    model = Graph2Vec(dimensions=16, epochs=50, down_sampling=0, min_count=1)
    model.fit(graphs)
    assert compute_community_precision(model.get_embedding()) > 0.9
    assert model.infer(graphs[:2]).shape == (2, 16)


@pytest.mark.parametrize("name", ["Role2Vec", "ASNE", "MUSAE"])
def test_karateclub_document_models(graph, require_fastw2v_training, name):
    import karateclub

    features = scipy.sparse.coo_matrix(np.eye(6).repeat(10, axis=0))
    model = getattr(karateclub, name)(dimensions=8)
    model.fit(graph, *[] if name == "Role2Vec" else [features])
    assert len(model.get_embedding()) == 60


def test_top2vec(require_fastw2v_training, monkeypatch, tmp_path):
    # Top2Vec imports these for its other modes and its plots. They take gigabytes, or a build.
    for name in ("torch", "torch.utils.data", "transformers", "wordcloud"):
        monkeypatch.setitem(sys.modules, name, mock.MagicMock(Tensor=type("Tensor", (), {})))
    from top2vec import Top2Vec

    generator = np.random.default_rng(0)
    topics = [[f"{topic}{a}{b}" for a in "abcde" for b in "abcdef"] for topic in "wxyz"]
    documents = [" ".join(generator.choice(topics[n % 4], 300)) for n in range(200)]
    model = Top2Vec(documents, embedding_model="doc2vec", speed="fast-learn", min_count=5)
    words = model.get_topics()[0]
    assert {topic[0][0] for topic in words} == set("wxyz")
    model.add_documents([" ".join(topics[0])])
    model.save(tmp_path / "model")
    assert Top2Vec.load(tmp_path / "model").get_topic_sizes()[0].sum() == 201
