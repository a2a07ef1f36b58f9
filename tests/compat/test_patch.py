import copy
import pickle
import subprocess
import sys
import threading
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastw2v
from fastw2v.compat import from_gensim, patch_gensim, to_gensim, unpatch_gensim

gensim = pytest.importorskip("gensim")
common_texts = pytest.importorskip("gensim.test.utils").common_texts

# Other test modules have imported gensim's classes.
pytestmark = pytest.mark.filterwarnings("ignore:test_.* imported gensim")


@pytest.fixture
def patched():
    patch_gensim()
    patch_gensim()
    yield gensim.models
    unpatch_gensim()


def is_fastw2v_instance(model):
    return any(base.__module__.startswith("fastw2v") for base in type(model).__mro__)


def test_imports_are_redirected_until_unpatched(patched):
    from gensim.models.keyedvectors import KeyedVectors
    from gensim.models.word2vec import Word2Vec

    assert (Word2Vec, KeyedVectors) == (patched.Word2Vec, patched.KeyedVectors)
    model = Word2Vec(common_texts, min_count=1, sample=0)
    assert len(model.loss_history) == 5
    assert isinstance(fastw2v.KeyedVectors(3), KeyedVectors)
    unpatch_gensim()
    assert not is_fastw2v_instance(patched.Word2Vec())
    assert not is_fastw2v_instance(patched.keyedvectors.KeyedVectors(3))
    assert is_fastw2v_instance(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("name", ["m", "m.gz"])
def test_files_pass_between_patched_and_plain_gensim(patched, tmp_path, name):
    path = str(tmp_path / name)
    model = patched.Word2Vec(common_texts, min_count=1, sample=0, hs=1)
    model.tag = {1}
    model.save(path, sep_limit=0)
    model.wv.save(str(tmp_path / "wv"))
    unpatch_gensim()
    plain = patched.Word2Vec.load(path)
    assert not is_fastw2v_instance(plain)
    assert not is_fastw2v_instance(patched.KeyedVectors.load(str(tmp_path / "wv")))
    plain.save(path)
    patch_gensim()
    loaded = patched.Word2Vec.load(path)
    assert is_fastw2v_instance(loaded)
    assert loaded.tag == {1}
    for candidate in (model, loaded):
        candidate.train(common_texts)
    np.testing.assert_array_equal(loaded.wv.vectors, model.wv.vectors)


def test_checkpoints_stay_native(patched, tmp_path):
    patched.Word2Vec(common_texts, min_count=1, sample=0, checkpoint=tmp_path / "run")
    assert len(fastw2v.Word2Vec.load(tmp_path / "run").wv) == len(
        patched.Word2Vec.load(tmp_path / "run").wv
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FastText", {"bucket": 50}),
        ("FastText", {"max_n": 0, "hs": 1}),
        ("Doc2Vec", {"dm": 0}),
        ("Doc2Vec", {"dm_concat": 1, "dm_tag_count": 2, "hs": 1}),
    ],
)
def test_plain_gensim_loads_and_trains_other_models(patched, tmp_path, name, options):
    model_class = getattr(patched, name)
    path = str(tmp_path / "m")
    corpus = common_texts
    if name == "Doc2Vec":
        corpus = [patched.doc2vec.TaggedDocument(t, [7 * len(t), t[0]]) for t in common_texts]
    model = model_class(corpus, min_count=1, sample=0, vector_size=8, **options)
    assert is_fastw2v_instance(model)
    assert isinstance(model, patched.Word2Vec)
    assert isinstance(model.wv, patched.KeyedVectors)
    model.save(path, sep_limit=50)
    stored = pickle.dumps(model)
    copies = [model_class.load(path), copy.deepcopy(model), to_gensim(model)]
    copies += [from_gensim(copies[-1]), pickle.loads(pickle.dumps(copies[-1]))]
    unpatch_gensim()
    plain = getattr(patched, name).load(path)
    assert not is_fastw2v_instance(plain)
    words = ["human", "humane"] if "bucket" in options else ["human"]
    for candidate in (*copies, plain, pickle.loads(stored)):
        np.testing.assert_allclose(candidate.wv[words], model.wv[words], atol=1e-7)
        if name == "Doc2Vec":
            np.testing.assert_array_equal(candidate.dv[[21, "eps"]], model.dv[[21, "eps"]])
    plain.train(corpus, total_examples=9, epochs=1)
    assert np.isfinite(plain.wv.vectors).all()


def test_plain_gensim_loads_phrases(patched, tmp_path):
    path = str(tmp_path / "m")
    phrases = patched.Phrases(common_texts, min_count=1, threshold=0.1, scoring="npmi")
    assert is_fastw2v_instance(phrases)
    unpatch_gensim()
    for model in (phrases, phrases.freeze()):
        model.save(path)
        plain = patched.Phrases.load(path)
        assert not is_fastw2v_instance(plain)
        assert plain.find_phrases(common_texts) == pytest.approx(phrases.find_phrases(common_texts))


def test_other_gensim_models_are_unchanged(patched, tmp_path):
    model = gensim.models.poincare.PoincareModel([("a", "b"), ("c", "b"), ("d", "e")], negative=1)
    model.save(str(tmp_path / "m"))
    assert not is_fastw2v_instance(type(model).load(str(tmp_path / "m")).kv)


def test_gensim_similarity_classes_accept_patched_vectors(patched):
    from gensim import corpora, similarities

    vectors = patched.Word2Vec(common_texts, min_count=1, sample=0).wv
    words = corpora.Dictionary(common_texts)
    terms = similarities.WordEmbeddingSimilarityIndex(vectors)
    matrix = similarities.SparseTermSimilarityMatrix(terms, words)
    index = similarities.SoftCosineSimilarity(list(map(words.doc2bow, common_texts)), matrix)
    assert index[words.doc2bow(common_texts[3])].argmax() == 3
    assert similarities.WmdSimilarity(common_texts, vectors)[common_texts[3]].argmax() == 3


def test_warning_names_package_imported_before_patch(monkeypatch):
    early = types.ModuleType("early.walks")
    early.Word2Vec = gensim.models.Word2Vec
    monkeypatch.setitem(sys.modules, early.__name__, early)
    with pytest.warns(UserWarning, match="early.* imported gensim's classes before"):
        patch_gensim()
    unpatch_gensim()


def test_script_gets_argv_path_and_exit_status(tmp_path):
    (tmp_path / "helper.py").write_text("from gensim.models import Word2Vec")
    (tmp_path / "script.py").write_text(
        "import sys, helper\n"
        "print(__name__, sys.argv[1:], helper.Word2Vec().loss_history)\n"
        "sys.exit(3)"
    )
    command = [sys.executable, "-m", "fastw2v.compat", tmp_path / "script.py", "--", "-m", "-h"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("__main__ ['--', '-m', '-h'] []\n", 3)


def test_isinstance_rejects_other_types_and_classes_can_be_mocked(patched):
    assert not isinstance("text", patched.Word2Vec | patched.KeyedVectors)
    with mock.patch("gensim.models.word2vec.Word2Vec") as mocked:
        assert patched.word2vec.Word2Vec is mocked
    assert is_fastw2v_instance(patched.word2vec.Word2Vec())


def test_save_keeps_user_attributes_except_ignored(patched, tmp_path):
    path = str(tmp_path / "m")
    model = patched.Word2Vec(common_texts, min_count=1, sample=0, shared_negatives=False)
    model._note = 1
    model.wv.source = "wiki"
    model.lock = threading.Lock()
    model.add_lifecycle_event("tuned")
    model.save(path, ignore=["lock"])
    loaded = patched.Word2Vec.load(path)
    assert (loaded._note, loaded.wv.source, loaded.shared_negatives) == (1, "wiki", False)
    assert "tuned" in [event["event"] for event in loaded.lifecycle_events]

    class Subclass(patched.KeyedVectors):
        pass

    model.wv.save(path)
    assert (type(Subclass.load(path)), Subclass.load(path).source) == (Subclass, "wiki")


def test_subclass_receives_gensim_arguments_and_callbacks_apply_to_one_run(patched):
    class Subclass(patched.Word2Vec):
        def train(self, corpus_iterable, total_examples, epochs, **options):
            self.seen = len(list(corpus_iterable)), total_examples, epochs
            return super().train(corpus_iterable, epochs=epochs, **options)

    callback = mock.Mock(["on_epoch_end"])
    model = Subclass(iter(common_texts), min_count=1, sample=0, epochs=2, callbacks=[callback])
    assert model.seen == (9, 9, 2)
    model.train(common_texts, 9, 3)
    assert callback.on_epoch_end.call_count == 2


def test_version_1_pickles_load(patched):
    stored = (Path(__file__).parent / "version_1" / "patched.pickle").read_bytes()
    model, vectors, gensim_vectors = pickle.loads(stored)
    assert (type(model), type(model.wv)) == (patched.Word2Vec, patched.KeyedVectors)
    assert (type(vectors), vectors.source, model.tag) == (patched.KeyedVectors, "wiki", 1)
    assert not is_fastw2v_instance(gensim_vectors)
    np.testing.assert_array_equal(vectors.vectors, gensim_vectors.vectors)
    np.testing.assert_array_equal(vectors.vectors, model.wv.vectors)
    model.train(common_texts, epochs=1)
    assert len(model.loss_history) == 6


def test_integer_indexes_rows_as_in_gensim(patched):
    vectors = patched.KeyedVectors(2)
    vectors.add_vectors(["7", "0"], np.eye(2))
    assert vectors[0].tolist() == [1, 0]
