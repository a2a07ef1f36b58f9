"""Compares five feature sets for sentiment classification, by 5-fold cross-validation.

python sentiment.py vectors.txt positive.txt negative.txt    # one tokenized review per line
python sentiment.py                                          # synthetic data
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from fastw2v import Corpus, KeyedVectors, TfIdf, Word2Vec


def generate_data():
    random = np.random.default_rng(0)
    neutral_words = [f"thing{i}" for i in range(40)]
    reviews = [
        [*random.choice(neutral_words, 5), *(f"{polarity}{i}" for i in random.integers(10, size=2))]
        for polarity in ["good", "bad"] * 1500
    ]
    vectors = Word2Vec(reviews[300:], vector_size=16, sg=1, sample=0).wv
    return vectors, reviews[:300], np.arange(300) % 2


def load_data(vectors, *files):
    positive, negative = (
        [tokens for tokens in Corpus(file, lowercase=True) if tokens] for file in files
    )
    labels = np.repeat([1, 0], [len(positive), len(negative)])
    return KeyedVectors.load_word2vec_format(vectors), positive + negative, labels


def extract_features(vectors, train, test):
    """Yields (name, train features, test features), fitted on the training reviews only."""
    bag, terms = Corpus(train).term_matrix(binary=True)
    yield "bag of words", bag, Corpus(test).term_matrix(binary=True, vocabulary=terms)[0]
    tfidf = TfIdf("sklearn", ngram_range=(1, 2))
    yield "TF-IDF with bigrams", 3 * tfidf.fit_transform(train), 3 * tfidf.transform(test)
    for name, weighting in [("mean", "mean"), ("TF-IDF-weighted", TfIdf("sklearn").fit(train))]:
        yield (
            f"{name} vectors",
            *(vectors.document_vectors(split, weighting) for split in (train, test)),
        )


class Lstm(torch.nn.Module):
    def __init__(self, embedding):
        super().__init__()
        self.embedding = embedding
        self.dropout = torch.nn.Dropout(0.3)
        self.lstm = torch.nn.LSTM(embedding.embedding_dim, 64, batch_first=True)
        self.output = torch.nn.Linear(64, 2)

    def forward(self, ids):
        is_padding = ids == self.embedding.padding_idx
        states, _ = self.lstm(self.dropout(self.embedding(ids)))
        return self.output(self.dropout(states.masked_fill(is_padding[..., None], -1).amax(dim=1)))


def predict_with_lstm(vectors, train, labels, test):
    table = vectors.embedding_matrix(Corpus(train).index_to_key)
    model = Lstm(table.to_torch(freeze=False))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    ids = torch.from_numpy(table.encode(train))
    labels = torch.from_numpy(labels)
    for _ in range(max(3, 5000 // len(ids))):
        for batch in torch.randperm(len(ids)).split(64):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(ids[batch]), labels[batch]).backward()
            optimizer.step()
    with torch.no_grad():
        return model.eval()(torch.from_numpy(table.encode(test))).argmax(dim=1).numpy()


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    files = parser.parse_args().files
    if len(files) not in (0, 3):
        parser.error("expected 3 files (vectors, positive and negative reviews) or none")
    vectors, reviews, labels = load_data(*files) if files else generate_data()
    torch.manual_seed(0)
    predictions = {}
    for train_indices, test_indices in StratifiedKFold(5, shuffle=True, random_state=0).split(
        reviews, labels
    ):
        train, test = ([reviews[i] for i in indices] for indices in (train_indices, test_indices))
        fold = {
            name: LogisticRegression(max_iter=1000)
            .fit(train_features, labels[train_indices])
            .predict(test_features)
            for name, train_features, test_features in extract_features(vectors, train, test)
        }
        fold["LSTM"] = predict_with_lstm(vectors, train, labels[train_indices], test)
        for name, predicted in fold.items():
            predictions.setdefault(name, np.zeros_like(labels))[test_indices] = predicted
    for name, predicted in predictions.items():
        print(f"{name:24} {np.mean(predicted == labels):.1%}")


if __name__ == "__main__":
    main()
