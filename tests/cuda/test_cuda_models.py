"""`device="cuda"` through the public classes and the command."""

import functools
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fastw2v import Callback, DivergenceError, Doc2Vec, FastText, GloVe, LanguageModel, Word2Vec
from fastw2v.backends.cuda import backend, word2vec
from fastw2v.backends.cuda.device import build_source
from fastw2v.cli import main

MODELS = {
    "skipgram": functools.partial(Word2Vec, sg=1, window=2, epochs=2, alpha=0.1),
    "cbow": functools.partial(Word2Vec, hs=1, negative=0, epochs=2, alpha=0.2),
    "glove": functools.partial(GloVe, window=2, x_max=10, epochs=3),
}


@pytest.fixture(params=MODELS)
def create_model(request, short_tasks):
    return functools.partial(MODELS[request.param], vector_size=22, workers=1, min_count=1)


@pytest.fixture
def walks(topic_walks):
    return topic_walks[:60]


class Interrupter(Callback):
    """Sends Ctrl-C within the second epoch, and records the progress."""

    def __init__(self):
        self.has_interrupted = False

    def on_progress(self, model, progress):
        self.progress = progress
        if progress.epoch == 2 and not self.has_interrupted:
            self.has_interrupted = True
            signal.raise_signal(signal.SIGINT)


@pytest.mark.usefixtures("device", "short_tasks")
@pytest.mark.parametrize("name", MODELS)
def test_concurrent_streams_learn_topics_as_the_cpu_does(
    name, topic_walks, topic_purity, monkeypatch
):
    monkeypatch.setattr("fastw2v.backends.cuda.device._MIN_WARPS_PER_STREAM", 3)
    settings = {"vector_size": 22, "workers": 1} | ({"epochs": 12} if name == "glove" else {})
    model = MODELS[name](topic_walks[:400], device="cuda", **settings)
    expected = MODELS[name](topic_walks[:400], **settings)
    assert model.loss_history[-1] == pytest.approx(expected.loss_history[-1], rel=0.15)
    assert topic_purity(model.wv) > topic_purity(expected.wv) - 0.1 > 0.3


@pytest.mark.usefixtures("device", "single_warp")
def test_interrupted_run_resumes_exactly(create_model, walks, tmp_path):
    options = {"device": "cuda", "checkpoint": tmp_path / "run.fw2v"}
    interrupter = Interrupter()
    with pytest.raises(KeyboardInterrupt):
        create_model(walks, callbacks=[interrupter], **options)
    assert interrupter.progress.done % (interrupter.progress.total // interrupter.progress.epochs)
    resumed = create_model(walks, resume=True, **options)
    expected = create_model(walks, device="cuda")
    np.testing.assert_array_equal(resumed.wv.vectors, expected.wv.vectors)
    assert resumed.loss_history == expected.loss_history


@pytest.mark.usefixtures("device", "single_warp")
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_checkpoint_moves_between_devices(create_model, walks, tmp_path, monkeypatch, devices):
    monkeypatch.setattr("fastw2v.backends.cpu.plan._MAX_CHUNK_TOKENS", 300)
    path = tmp_path / "run.fw2v"
    interrupter = Interrupter()
    with pytest.raises(KeyboardInterrupt):
        create_model(walks, device=devices[0], checkpoint=path, callbacks=[interrupter])
    epoch_length = interrupter.progress.total // interrupter.progress.epochs
    assert epoch_length < interrupter.progress.done < 2 * epoch_length
    done_by_epoch = {}

    class Recorder(Callback):
        def on_progress(self, model, progress):
            done_by_epoch[progress.epoch] = progress.done

    model = create_model(
        walks, device=devices[1], checkpoint=path, resume=True, callbacks=[Recorder()]
    )
    assert done_by_epoch == {epoch: epoch * epoch_length for epoch in range(2, model.epochs + 1)}
    np.testing.assert_allclose(model.loss_history, create_model(walks).loss_history, rtol=0.25)


@pytest.mark.usefixtures("device")
def test_callbacks_read_and_edit_the_weights(create_model, walks):
    class Editor(Callback):
        def on_epoch_end(self, model):
            if len(model.loss_history) == 1:
                self.first_vectors = model.wv.vectors.copy()
                model.wv.vectors[0] = 0.25
                model.wv.vectors_lockf = np.float32(np.arange(len(model.wv)) > 0)

    editor = Editor()
    model = create_model(walks, device="cuda", callbacks=[editor])
    assert (model.wv.vectors[0] == 0.25).all()
    assert (model.wv.vectors[1] != editor.first_vectors[1]).all()


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("sg", [0, 1])
def test_fasttext_moves_its_vectors_as_the_cpu_does(walks, sg, monkeypatch):
    """Word vectors are derived from the n-gram rows, and so are those of unseen words."""
    monkeypatch.setattr("fastw2v.backends.cpu.word2vec.count_hot_rows", lambda *_: 0)
    sentences = [[f"item{word % 40}" for word in walk] for walk in walks]
    settings = {"vector_size": 22, "sg": sg, "hs": 1, "negative": 0, "shrink_windows": False}
    deltas = []
    for device in "cuda", "cpu":
        model = FastText(device=device, workers=1, alpha=1e-4, sample=0, window=2, **settings)
        model.build_vocab(sentences)
        model.syn1[:] = np.random.default_rng(0).normal(0, 0.1, model.syn1.shape)
        initial = np.vstack([model.wv.vectors, model.wv["item99"]])
        model.train(sentences, epochs=1)
        deltas.append(np.vstack([model.wv.vectors, model.wv["item99"]]) - initial)
    assert np.linalg.norm(deltas[0] - deltas[1]) < 0.05 * np.linalg.norm(deltas[1])


@pytest.mark.usefixtures("device")
def test_divergence_is_reported_and_leaves_no_nan(walks):
    model = Word2Vec(vector_size=22, alpha=1e30, device="cuda")
    model.build_vocab(walks)
    with pytest.raises(DivergenceError, match="lower alpha"):
        model.train(walks)
    assert np.isfinite(model.wv.vectors).all()


@pytest.mark.usefixtures("device")
def test_one_word_vocabulary_trains():
    model = Word2Vec([["a"] * 9], vector_size=22, sample=0, hs=1, device="cuda")
    assert len(model.loss_history) == 5


@pytest.mark.usefixtures("emulator")
def test_saved_model_loads_without_cupy(create_model, walks, tmp_path, install_cupy):
    model = create_model(walks, device="cuda", epochs=1)
    model.save(tmp_path / "model.fw2v")
    install_cupy(None)
    loaded = type(model).load(tmp_path / "model.fw2v")
    np.testing.assert_array_equal(loaded.wv.vectors, model.wv.vectors)
    with pytest.raises(ModuleNotFoundError, match=r"fastw2v\[cuda\]"):
        loaded.train(walks)
    loaded.device = "cpu"
    loaded.train(walks)
    assert len(loaded.loss_history) == 2


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("model", ["cbow", "glove"])
def test_command_trains_on_the_gpu(model, walks, tmp_path, monkeypatch):
    np.savetxt(tmp_path / "walks.txt", walks, "w%d")
    monkeypatch.chdir(tmp_path)
    flags = ["--model", model, "--size", "22", "--epochs", "1", "--checkpoint", "run.fw2v"]
    assert main(["train", "walks.txt", "--device", "cuda", "-o", "vectors.txt", *flags]) == 0
    assert (GloVe if model == "glove" else Word2Vec).load("run.fw2v").device == "cuda"


def test_missing_gpu_fails_before_the_corpus_is_read(
    create_model, install_cupy, topic_file, capsys
):
    def count_devices():
        raise RuntimeError("cudaErrorNoDevice")

    runtime = SimpleNamespace(getDeviceCount=count_devices)
    install_cupy(SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    with pytest.raises(OSError, match=r"no usable NVIDIA GPU.*cudaErrorNoDevice.*device='cpu'"):
        create_model(corpus_file="absent.txt", device="cuda")
    output_path = topic_file.with_name("unwritten.txt")
    assert main(["train", str(topic_file), "--device", "cuda", "-o", str(output_path)]) == 1
    assert capsys.readouterr().err.endswith("set --device cpu\n")


def test_model_too_large_for_the_gpu_is_rejected(create_model, emulator, walks):
    create_model(walks, device="cuda", epochs=1)
    emulator.handle.mem_info = 2**14, 2**30
    model = create_model(device="cuda")
    model.build_vocab(walks)
    with pytest.raises(MemoryError, match=r"by 22 dimensions needs .* of GPU memory"):
        model.train(walks)
    assert model.loss_history == []


@pytest.mark.usefixtures("emulator")
def test_self_check_rejects_a_wrong_kernel(walks, monkeypatch):
    def build_wrong_source(*arguments):
        return build_source(*arguments).replace("link % 2 ? -1.0f : 1.0f", "1.0f")

    monkeypatch.setattr(word2vec, "build_source", build_wrong_source)
    with pytest.raises(OSError, match="failed its self-check"):
        Word2Vec(walks, vector_size=22, device="cuda")


@pytest.mark.usefixtures("emulator")
def test_compiler_failure_is_reported(walks, monkeypatch):
    monkeypatch.setattr("emulated_cupy.COMPILER", ["false"])
    with pytest.raises(OSError, match="cannot compile for this GPU"):
        Word2Vec(walks, vector_size=7, device="cuda")


def test_unsupported_settings_are_rejected():
    with pytest.raises(ValueError, match=r"device must be one of cpu, cuda, got 'gpu'"):
        Word2Vec(device="gpu")
    with pytest.raises(ValueError, match="softmax=True"):
        Word2Vec(softmax=True, device="cuda")
    with pytest.raises(ValueError, match="LanguageModel cannot train on a GPU"):
        LanguageModel(device="cuda")
    with pytest.raises(ValueError, match="Doc2Vec cannot train on a GPU"):
        Doc2Vec(device="cuda")
    with pytest.raises(ValueError, match="got 2 ranks"):
        backend.CudaBackend(GloVe().config, rank_count=2)


@pytest.mark.usefixtures("device")
def test_manual_examples_run(walks, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text("utf-8")
    np.savetxt(tmp_path / "wiki.txt", walks[:10] % 9, "w%d")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["glove"].device == "cuda"
    assert len(names["model"].loss_history) == 6
