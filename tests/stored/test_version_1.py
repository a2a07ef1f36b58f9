"""Files that format version 1 wrote. expected.json holds what that release read from them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastw2v

DIRECTORY = Path(__file__).with_name("version-1")
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text("utf-8"))
WORDS = [f"w{index}" for index in range(60)] + ["new york", "người"]
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS, 12)) for _ in range(300)]
SENTENCES = [text.split() for text in TEXTS]


def summarize(value):
    """Returns the observable state of a loaded object, as JSON values."""
    if hasattr(value, "wv"):
        arrays = [getattr(value, name, None) for name in ("syn1", "syn1neg", "word_biases")]
        sums = [round(float(np.abs(array).sum()), 2) for array in arrays if array is not None]
        return [summarize(value.wv), value.loss_history, sums, getattr(value, "owner", None)]
    if isinstance(value, fastw2v.KeyedVectors):
        document = value.document_vectors(["W1 new york"]).astype(float).round(4).tolist()
        rows = value.vectors.tolist()
        return [list(value.index_to_key), rows[:3], rows[-1], document]
    if isinstance(value, fastw2v.Corpus):
        return [len(value), value[0], value[len(value) - 1]]
    if isinstance(value, fastw2v.Cooccurrence):
        return [value.index_to_key, value.nnz, round(float(value["new", "york"]), 3)]
    if isinstance(value, fastw2v.Phrases | fastw2v.FrozenPhrases):
        return [value[sentence] for sentence in SENTENCES[:10]]
    return round(float(abs(value.transform(TEXTS[:2])).sum()), 3)


# One model has integer keys, so it knows no word of the summarized document.
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_file_loads_and_survives_current_format(tmp_path, name):
    class_name, expected = EXPECTED[name]
    if name.endswith(".pickle"):
        value = pickle.loads((DIRECTORY / name).read_bytes())
    else:
        value = getattr(fastw2v, class_name).load(DIRECTORY / name)
    assert type(value).__name__ == class_name
    assert summarize(value) == expected
    assert summarize(pickle.loads(pickle.dumps(value))) == expected
    if hasattr(value, "save"):
        value.save(tmp_path / "copy")
        assert summarize(type(value).load(tmp_path / "copy")) == expected


@pytest.mark.parametrize("model_class", [fastw2v.Word2Vec, fastw2v.GloVe])
def test_unfinished_checkpoint_resumes(tmp_path, model_class):
    path = shutil.copyfile(DIRECTORY / f"{model_class.__name__}.checkpoint", tmp_path / "run")
    first_loss = model_class.load(path).loss_history[0]
    settings = {"vector_size": 6, "epochs": 4, "workers": 1, "seed": 1}
    model = model_class(SENTENCES, checkpoint=path, resume=True, **settings)
    assert len(model.loss_history) == 4
    assert model.loss_history[0] == first_loss
