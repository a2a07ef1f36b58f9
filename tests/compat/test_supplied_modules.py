"""The patch without gensim. Where gensim is installed, these tests hide it."""

import importlib
import importlib.metadata
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastw2v
from fastw2v.compat import patch, patch_gensim, to_gensim, unpatch_gensim

FILES = Path(__file__).parent / "gensim_files"
SENTENCES = [["new", "york", "is", "large"], ["it", "is", "new"]] * 20


@pytest.fixture
def gensim(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "gensim"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(patch, "_is_gensim_installed", lambda: False)
    patch_gensim()
    patch_gensim()
    yield importlib.import_module("gensim")
    unpatch_gensim()


def test_modules_are_attributes_and_report_gensim_4(gensim):
    from gensim.models.callbacks import CallbackAny2Vec
    from gensim.test.utils import common_texts

    model = gensim.models.word2vec.Word2Vec(
        common_texts, min_count=1, sample=0, callbacks=[CallbackAny2Vec()]
    )
    assert isinstance(model, fastw2v.Word2Vec)
    assert isinstance(model.wv, gensim.models.keyedvectors.Word2VecKeyedVectors)
    assert gensim.utils.simple_preprocess("A Café, 42") == ["café"]
    assert gensim.parsing.preprocess_string("<b>The running dogs</b>") == ["run", "dog"]
    assert importlib.metadata.version("gensim") == gensim.__version__ == "4.4.0"


@pytest.mark.parametrize(
    "statement",
    [
        "from gensim.models import LdaModel",
        "from gensim import corpora",
        "from gensim.corpora.dictionary import Dictionary",
        "from gensim.utils import get_my_ip",
        "import gensim.similarities",
        "import gensim; gensim.models.ldamodel.LdaModel",
        "import gensim; gensim.test.utils.datapath('lee.cor')",
    ],
)
def test_other_names_need_gensim_itself(gensim, statement):
    with pytest.raises(ImportError, match="needs gensim itself"):
        exec(statement)


def test_modules_tolerate_introspection(gensim):
    namespace = {}
    exec("from gensim.models import *; from gensim.models.phrases import *", namespace)
    assert namespace.keys() >= {"Word2Vec", "Phraser", "npmi_scorer"}
    assert not hasattr(gensim.models, "expit")
    with pytest.raises(ModuleNotFoundError, match=r"fastw2v\[gensim\]"):
        to_gensim(fastw2v.KeyedVectors(2))


def test_unpatch_removes_modules_and_objects_still_save(gensim, tmp_path):
    model = gensim.models.Word2Vec(SENTENCES, sample=0)
    unpatch_gensim()
    assert "gensim.models" not in sys.modules
    model.save(tmp_path / "m")
    assert b"fastw2v" not in (tmp_path / "m").read_bytes()
    np.testing.assert_array_equal(
        fastw2v.Word2Vec.load(tmp_path / "m").wv.vectors, model.wv.vectors
    )


def test_phrases_save_in_gensim_format(gensim, tmp_path):
    phrases = gensim.models.Phrases(SENTENCES, threshold=0.1)
    for model in (phrases, phrases.freeze()):
        model.save(tmp_path / "m")
        assert b"gensim.models.phrases" in (tmp_path / "m").read_bytes()
        loaded = gensim.models.Phrases.load(tmp_path / "m")
        assert type(loaded) is type(model) is type(pickle.loads(pickle.dumps(model)))
        assert loaded.export_phrases() == phrases.export_phrases() != {}


def test_phrases_prune_words_and_pairs(gensim):
    phrases = gensim.models.Phrases(SENTENCES, max_vocab_size=5)
    assert phrases.vocab.copy() == {"new": 40, "is": 40}


@pytest.mark.parametrize("version", ["3", "4"])
def test_pickle_load_converts_gensim_objects(gensim, version):
    directory = FILES / version
    expected = json.loads((directory / "expected.json").read_text())
    vectors, phrases = (pickle.loads((directory / n).read_bytes()) for n in ("vectors", "phrases"))
    assert vectors["café"].tolist() == expected["vector"]
    assert list(phrases[expected["sentences"]]) == expected["phrases"]


def test_pickle_load_keeps_tree(gensim, tmp_path):
    model = gensim.models.Word2Vec(SENTENCES, sample=0, hs=1)
    with open(tmp_path / "m", "wb") as file:
        model.save(file)
    loaded = pickle.loads((tmp_path / "m").read_bytes())
    np.testing.assert_allclose(loaded.score(SENTENCES), model.score(SENTENCES), rtol=1e-6)


def test_open_decompresses(gensim, tmp_path):
    gensim.utils.save_as_line_sentence([["a", "é"]], tmp_path / "text.gz")
    with gensim.utils.open(tmp_path / "text.gz", encoding="utf-8") as file:
        assert file.read() == "a é\n"


WORKER_SCRIPT = """
import multiprocessing

def train(seed):
    from gensim.models import Word2Vec
    return Word2Vec([["a", "b"]] * 9, sample=0, seed=seed)

if __name__ == "__main__":
    with multiprocessing.get_context(METHOD).Pool(1) as pool:
        print(len(pool.apply(train, [1]).loss_history))
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_spawned_workers_are_patched(tmp_path, method):
    """Runs with gensim if it is installed."""
    (tmp_path / "script.py").write_text(WORKER_SCRIPT.replace("METHOD", repr(method)))
    command = [sys.executable, "-m", "fastw2v.compat", tmp_path / "script.py"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.stdout == "5\n", result.stderr


def test_unusable_old_gensim_is_replaced(tmp_path):
    (tmp_path / "gensim-0.10.1.dist-info").mkdir()
    (tmp_path / "gensim-0.10.1.dist-info" / "METADATA").write_text("Name: gensim\nVersion: 0.10.1")
    (tmp_path / "gensim.py").write_text("raise SyntaxError")
    shutil.copy(FILES / "4" / "vectors", tmp_path)
    (tmp_path / "script.py").write_text(
        f"import gensim; print(gensim.models.KeyedVectors.load({str(tmp_path / 'vectors')!r}))"
    )
    command = [sys.executable, "-m", "fastw2v.compat", tmp_path / "script.py"]
    assert "vector_size=4" in subprocess.run(command, capture_output=True, text=True).stdout


def test_save_and_load_reject_invalid_arguments(gensim, tmp_path):
    phrases = gensim.models.Phrases(SENTENCES)
    with pytest.raises(TypeError, match="needs a path or an open binary file, got None"):
        phrases.save()
    phrases.save(tmp_path / "p")
    with pytest.raises(TypeError, match="memmap"):
        gensim.models.Phrases.load(tmp_path / "p", memmap="r")
    assert fastw2v.Phrases.load(tmp_path / "p", mmap="r").vocab == phrases.vocab
