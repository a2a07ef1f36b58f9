import functools
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastw2v import Doc2Vec, FastText, GloVe, Word2Vec
from fastw2v._native.simd import list_instruction_sets

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=list_instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("FASTW2V_ISA", request.param)
    return request.param


@pytest.fixture
def small_tasks(monkeypatch):
    """Divides the epochs of a small corpus into several tasks, and makes them use all workers."""
    monkeypatch.setattr("fastw2v.backends.cpu.plan._MAX_CHUNK_TOKENS", 2**13)
    monkeypatch.setattr("fastw2v.backends.cpu.plan._MIN_ROUNDS", 32)
    monkeypatch.setattr("fastw2v.backends.cpu.glove._MIN_TASK_RECORDS", 1)
    monkeypatch.setattr("fastw2v.counts.tiles._BAND_SPLIT_LENGTH", 64)


@pytest.fixture(params=["skipgram", "cbow-both", "glove", "fasttext", "doc2vec"])
def make_model(request, small_tasks):
    """Returns a factory of a small model of each kind."""
    model_class, settings = {
        "skipgram": (Word2Vec, {"sg": 1, "epochs": 3}),
        "cbow-both": (Word2Vec, {"hs": 1, "epochs": 3}),
        "fasttext": (FastText, {"sg": 1, "epochs": 3, "min_n": 4}),
        "doc2vec": (Doc2Vec, {"epochs": 3}),
        "glove": (GloVe, {"x_max": 10, "epochs": 8}),
    }[request.param]
    return functools.partial(model_class, vector_size=20, workers=1, **settings)


@pytest.fixture(scope="session")
def topic_walks():
    """Rows of 20 words from one of 10 topics, a fifth of them noise. Word w has topic w // 20."""
    random = np.random.default_rng(0)
    walks = 20 * random.integers(10, size=(6000, 1)) + random.integers(20, size=(6000, 20))
    return np.where(random.random(walks.shape) < 0.2, random.integers(200, size=walks.shape), walks)


@pytest.fixture(scope="session")
def topic_file(topic_walks, tmp_path_factory):
    path = tmp_path_factory.mktemp("topics") / "topics.txt"
    np.savetxt(path, topic_walks, "w%d")
    return path


@pytest.fixture(scope="session")
def topic_purity():
    """The fraction of nearest neighbors that have their word's topic."""

    def compute_purity(vectors):
        def get_topic(key):
            return int(str(key).lstrip("w")) // 20

        found = vectors.most_similar_batch(vectors.index_to_key, topn=10)
        pairs = zip(vectors.index_to_key, found, strict=True)
        return np.mean(
            [get_topic(key) == get_topic(other) for key, near in pairs for other, _ in near]
        )

    return compute_purity


@pytest.fixture(scope="session")
def gensim_models():
    return pytest.importorskip("gensim.models")
