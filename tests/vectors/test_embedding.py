import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fastw2v import KeyedVectors, TextSettings


@pytest.fixture
def vectors():
    return KeyedVectors.from_arrays(list("abc"), np.arange(6, dtype=np.float32).reshape(3, 2))


def test_list_vocabulary_follows_special_rows(vectors):
    with pytest.warns(UserWarning, match="'new'"):
        table = vectors.embedding_matrix(["c", "new", "a", "c"])
    assert table.key_to_index == {"<pad>": 0, "<unk>": 1, "c": 2, "new": 3, "a": 4}
    assert np.asarray(table)[[0, 1, 2, 4]].tolist() == [[0, 0], [2, 3], [4, 5], [0, 1]]
    assert table.missing == ["new"]
    assert table.matrix[3].all()
    assert table.encode(["a b new", "", "c"]).tolist() == [[4, 1, 3], [0, 0, 0], [2, 0, 0]]
    assert table.encode([["a", "c"]], length=1).tolist() == [[4]]


def test_dict_vocabulary_keeps_indices(vectors):
    table = vectors.embedding_matrix({"b": 1, "a": 2})
    assert (table.padding_index, table.unknown_index) == (0, 3)
    table = vectors.embedding_matrix(
        {"[UNK]": 0, "b": 1, "[PAD]": 2}, padding="[PAD]", unknown="[UNK]"
    )
    assert table.matrix.tolist() == [[2, 3], [2, 3], [0, 0]]
    for vocabulary, message in [({"a": 1, "b": 1}, "same index"), (["x"], "'x'"), ([], "no words")]:
        with pytest.raises(ValueError, match=message):
            vectors.embedding_matrix(vocabulary)


def test_torch_layer_is_trainable_copy(vectors, monkeypatch):
    import torch

    assert not vectors.to_torch().weight.requires_grad
    assert vectors.to_torch().weight.tolist() == vectors.vectors.tolist()
    table = vectors.embedding_matrix()
    layer = table.to_torch(freeze=False)
    layer(torch.from_numpy(table.encode(["a", "a a"]))).sum().backward()
    torch.optim.SGD(layer.parameters(), 1).step()
    assert (table.matrix - layer.weight.detach().numpy())[:, 0].tolist() == [0, 0, 3, 0, 0]
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match="pip install"):
        table.to_torch()


@pytest.mark.parametrize("name", ["sentiment", "entities", "graph_walks"])
def test_examples_fit_synthetic_data(name):
    script = Path(__file__).parents[2] / "examples" / f"{name}.py"
    printed = subprocess.run(
        [sys.executable, script], check=True, stdout=subprocess.PIPE, text=True
    )
    scores = list(map(float, re.findall(r"([\d.]+)%", printed.stdout)))
    if name == "entities":
        assert scores.pop(0) < min(scores) - 10
    assert min(scores) > 80


def test_lookup_applies_text_settings(vectors):
    vectors.text_settings = TextSettings(lowercase=True)
    table = vectors.embedding_matrix(["<pad>", "B", "c"])
    assert table.matrix.tolist() == [[0, 0], [2, 3], [4, 5], [3, 4]]
    assert table.encode(["B C d"]).tolist() == [[1, 2, 3]]
