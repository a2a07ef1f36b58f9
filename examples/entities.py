"""Tags named entities with one small network, from random, frozen and fine-tuned vectors.

python entities.py vectors.txt tagged.conll    # "word ... tag" lines, a blank one after a sentence
python entities.py                             # synthetic data
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch

from fastw2v import KeyedVectors, Word2Vec


def generate_data():
    """Generates data in which the type of most names occurs only in the untagged text."""
    random = np.random.default_rng(0)
    entity_types = ["PER", "LOC"]
    names = random.integers(400, size=20_000)
    text = [[f"n{name}", f"{entity_types[name % 2]}{i % 5}"] for i, name in enumerate(names)]
    tagged = [[("see", "O"), (f"N{name}", f"I-{entity_types[name % 2]}")] for name in names[:200]]
    return Word2Vec(
        text + [["see", "sentence"]] * 9, vector_size=16, sample=0, epochs=10
    ).wv, tagged


def load_data(vectors, conll):
    rows = [line.split() for line in conll.read_text("utf-8-sig").splitlines()]
    groups = itertools.groupby(rows, lambda row: bool(row) and row[0] != "-DOCSTART-")
    sentences = [[(row[0], row[-1]) for row in group] for is_text, group in groups if is_text]
    return KeyedVectors.load_word2vec_format(vectors), sentences


def extract_entities(sentences_tags):
    """Returns a set of (sentence index, start, end, type)."""
    entities = []
    for sentence_index, tags in enumerate(sentences_tags):
        for index, (previous_tag, tag) in enumerate(itertools.pairwise(["O", *tags])):
            if tag.startswith("I-") and tag[2:] == previous_tag[2:]:
                entities[-1][2] = index
            elif tag != "O":
                entities.append([sentence_index, index, index, tag[2:]])
    return set(map(tuple, entities))


class Tagger(torch.nn.Module):
    """A convolution over the vectors and capitalization flags of five words."""

    def __init__(self, embedding, tag_count):
        super().__init__()
        self.embedding = embedding
        self.dropout = torch.nn.Dropout(0.2)
        self.window = torch.nn.Conv1d(embedding.embedding_dim + 1, 128, 5, padding="same")
        self.output = torch.nn.Linear(128, tag_count)

    def forward(self, ids, capitals):
        words = torch.cat([self.dropout(self.embedding(ids)), capitals[..., None]], dim=2)
        return self.output(self.dropout(self.window(words.mT).mT.relu()))


def pad_rows(rows, padding_value):
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=padding_value)


def evaluate_f1(embedding, ids, sentences):
    """Trains on the first 80% of the sentences, and returns entity-level F1 on the rest."""
    tags = sorted({tag for sentence in sentences for _, tag in sentence})
    capitals = pad_rows(
        [[float(word[0].isupper()) for word, _ in sentence] for sentence in sentences], 0
    )
    labels = pad_rows([[tags.index(tag) for _, tag in sentence] for sentence in sentences], -1)
    model = Tagger(embedding, len(tags))
    train_count = len(sentences) * 4 // 5
    optimizer = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    for _ in range(20):
        for batch in torch.randperm(train_count).split(32):
            selection = batch, slice(max(len(sentences[i]) for i in batch))
            optimizer.zero_grad()
            scores = model(ids[selection], capitals[selection]).mT
            torch.nn.functional.cross_entropy(scores, labels[selection], ignore_index=-1).backward()
            optimizer.step()
    predicted_tags = model.eval()(ids[train_count:], capitals[train_count:]).argmax(dim=2)
    test = list(zip(predicted_tags, sentences[train_count:], strict=True))
    predicted = extract_entities([tags[i] for i in row[: len(sentence)]] for row, sentence in test)
    expected = extract_entities([tag for _, tag in sentence] for _, sentence in test)
    return 2 * len(predicted & expected) / (len(predicted) + len(expected))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    files = parser.parse_args().files
    if len(files) not in (0, 2):
        parser.error("expected 2 files (vectors and tagged text) or none")
    vectors, sentences = load_data(*files) if files else generate_data()
    words = [[word.lower() for word, _ in sentence] for sentence in sentences]
    table = vectors.embedding_matrix(itertools.chain(*words))
    ids = torch.from_numpy(table.encode(words))
    for name in ("random", "frozen", "fine-tuned"):
        torch.manual_seed(0)
        embedding = table.to_torch(freeze=name == "frozen")
        if name == "random":
            torch.nn.init.normal_(embedding.weight[table.unknown_index :], std=0.1)
        print(f"{name:12} F1 {evaluate_f1(embedding, ids, sentences):.1%}")


if __name__ == "__main__":
    main()
