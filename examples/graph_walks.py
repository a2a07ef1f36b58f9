"""Embeds a graph's nodes from random walks (node2vec), and predicts held-out edges.

python graph_walks.py edges.txt    # two nodes per line
python graph_walks.py              # a synthetic graph with communities
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from fastw2v import Corpus, Word2Vec, generate_walks


def generate_edges(random, node_count=1000, community_count=20):
    starts, ends = random.integers(node_count, size=(2, 6 * node_count))
    community_ends = (ends - ends % community_count + starts % community_count) % node_count
    return np.column_stack([starts, np.where(random.random(len(ends)) < 0.8, community_ends, ends)])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("edges", nargs="?")
    parser.add_argument("-p", type=float, default=1, help="above 1, walks return less often")
    parser.add_argument("-q", type=float, default=1, help="above 1, walks stay near their start")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    if path := arguments.edges:
        rows = (
            line.replace(",", " ").split()
            for line in Path(path).read_text("utf-8-sig").splitlines()
        )
        lines = [row[:2] for row in rows if len(row) > 1 and row[0][0] not in "#%"]
        if len(lines) < 20:
            parser.error(f"{path} needs at least 20 lines with two nodes each, got {len(lines)}")
        edges = Corpus(lines).ids.reshape(-1, 2)
    else:
        edges = generate_edges(random)
    # Each edge occurs once, so that no held-out edge is also trained on in reverse.
    edges = random.permutation(np.unique(np.sort(edges), axis=0))
    test_edges, train_edges = np.split(edges, [len(edges) // 10])

    walks = generate_walks(train_edges, walk_length=40, p=arguments.p, q=arguments.q)
    nodes = Word2Vec(walks, sg=1, vector_size=64, min_count=1, sample=0).wv
    test_edges = test_edges[np.isin(test_edges, train_edges).all(axis=1)]
    pairs = np.concatenate([test_edges, random.choice(nodes.index_to_key, test_edges.shape)])
    cosines = [nodes.similarity(a, b) for a, b in pairs]
    score = roc_auc_score(np.arange(len(pairs)) < len(test_edges), cosines)
    print(f"A held-out edge's nodes are closer than a random pair's in {score:.1%} of cases.")


if __name__ == "__main__":
    main()
