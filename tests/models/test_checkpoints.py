import contextlib
import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from fastw2v import Callback, CheckpointError, Corpus, DivergenceError, GloVe, Word2Vec
from fastw2v.cli import main
from fastw2v.io import archive

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


class Stop(Exception):
    pass


def raise_stop():
    raise Stop


class RunAtFraction(Callback):
    """Runs an action once, when a fraction of the run is done."""

    def __init__(self, fraction, action=raise_stop):
        self.fraction, self.action = fraction, action

    def on_progress(self, model, progress):
        if progress.done >= self.fraction * progress.total:
            self.fraction = 2
            self.action()


def assert_models_equal(model, expected):
    np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)
    assert model.loss_history == expected.loss_history


def test_repeatedly_interrupted_run_equals_uninterrupted_run(make_model, topic_walks, tmp_path):
    options = {"checkpoint": tmp_path / "run", "resume": True}
    for fraction in (0.01, 0.4, 0.45, 0.99):
        with pytest.raises(Stop):
            make_model(topic_walks, callbacks=[RunAtFraction(fraction)], **options)
    expected = make_model(topic_walks)
    assert_models_equal(make_model(topic_walks, **options), expected)
    assert_models_equal(
        make_model(topic_walks, callbacks=[RunAtFraction(0)], **options), expected
    )  # It is finished.
    assert os.listdir(tmp_path) == ["run"]


def test_sigint_leaves_resumable_model(make_model, topic_walks, tmp_path):
    model = make_model()
    model.build_vocab(topic_walks)
    with pytest.raises(KeyboardInterrupt):
        model.train(callbacks=[RunAtFraction(0.55, lambda: signal.raise_signal(signal.SIGINT))])
    model.save(tmp_path / "m")
    loaded = type(model).load(tmp_path / "m", mmap="r")
    loaded.train(topic_walks, resume=True)
    model.train(resume=True)
    assert_models_equal(model, make_model(topic_walks))
    assert_models_equal(loaded, model)
    with pytest.raises(ValueError, match="no interrupted run"):
        model.train(topic_walks, resume=True)


def test_returning_signal_handler_continues_training(make_model, topic_walks):
    seen = []
    previous = signal.signal(signal.SIGTERM, lambda *_: seen.append(1))
    model = make_model(
        topic_walks, callbacks=[RunAtFraction(0.55, lambda: signal.raise_signal(signal.SIGTERM))]
    )
    signal.signal(signal.SIGTERM, previous)
    assert seen == [1]
    assert_models_equal(model, make_model(topic_walks))


@pytest.mark.parametrize(("before", "after"), [(3, 1), (1, 4), (4, 4)])
def test_resume_with_other_workers_trains_each_task_once(
    make_model, topic_walks, topic_purity, tmp_path, before, after
):
    seen, options = [], {"checkpoint": tmp_path / "run", "resume": True}

    class RecordProgress(Callback):
        def on_progress(self, model, progress):
            seen.append(progress)

    with pytest.raises(Stop):
        make_model(topic_walks, workers=before, callbacks=[RunAtFraction(0.55)], **options)
    model = make_model(topic_walks, workers=after, callbacks=[RecordProgress()], **options)
    assert seen[0].resumed_at >= 0.55 * seen[0].total
    for last in {progress.epoch: progress for progress in seen}.values():
        assert last.done * last.epochs == last.epoch * last.total
    assert topic_purity(model.wv) > 0.9
    if isinstance(model, GloVe):
        assert_models_equal(model, make_model(topic_walks))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_sigkill_never_corrupts_checkpoint(make_model, topic_walks, tmp_path):
    corpus, path, random = Corpus(topic_walks), tmp_path / "run", np.random.default_rng(0)
    options = {"checkpoint": path, "checkpoint_every": 1e-9, "resume": True, "epochs": 20}
    model_class, existed = make_model.func, False
    for number, delay in enumerate(random.uniform(0, 0.02, 34)):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                make_model(
                    corpus,
                    callbacks=[RunAtFraction(0, lambda w=writer: os.write(w, b"."))],
                    **options,
                )
            finally:
                os._exit(0)
        os.close(writer)
        os.read(reader, 1)
        deadline = time.monotonic() + 60  # A slow machine may need longer for the first one.
        while number >= 4 and not path.exists() and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(reader)
        if existed := existed or path.exists():
            assert len(model_class.load(path).wv) == 200
    assert existed
    assert_models_equal(make_model(corpus, **options), make_model(corpus, epochs=20))
    assert os.listdir(tmp_path) == ["run"]


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("model", ["skipgram", "glove"])
def test_command_resumes_after_signal(topic_file, tmp_path, model, number):
    flags = f"train {topic_file} --model {model} --size 8 --epochs 200 --window 2 --workers 1"
    checkpointed = [*flags.split(), "-o", str(tmp_path / "a"), "--checkpoint", str(tmp_path / "c")]
    command = [sys.executable, "-m", "fastw2v", *checkpointed]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.readline()
        process.send_signal(number)
        assert "--resume" in process.stderr.read()
    assert process.returncode == 128 + number
    assert main(checkpointed) == 1  # It would replace the unfinished run.
    assert (
        main([*checkpointed, "--resume"]) == main([*flags.split(), "-o", str(tmp_path / "b")]) == 0
    )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@posix_only
def test_sigterm_writes_checkpoint_and_terminates(topic_file, tmp_path):
    program = """if True:
        import signal, sys, fastw2v
        class Terminate(fastw2v.Callback):
            def on_progress(self, model, progress):
                signal.raise_signal(signal.SIGTERM)
        fastw2v.Word2Vec(corpus_file=sys.argv[1], checkpoint=sys.argv[2], callbacks=[Terminate()])
    """
    done = subprocess.run([sys.executable, "-c", program, topic_file, tmp_path / "run"])
    assert done.returncode == -signal.SIGTERM
    assert Word2Vec.load(tmp_path / "run").syn1neg.any()


def test_resume_error_names_each_difference(make_model, topic_walks, tmp_path):
    path = tmp_path / "run"
    with pytest.raises(Stop):
        make_model(topic_walks, checkpoint=path, callbacks=[RunAtFraction(0.5)])
    original_bytes = path.read_bytes()
    for walks, changes, message in [
        (topic_walks, {"window": 2, "seed": 3}, "window was .*, and is now 2"),
        (topic_walks, {"epochs": 99}, "epochs was"),
        (np.vstack([topic_walks[:-1], topic_walks[:1]]), {}, "co(rpus|unts) was"),
        (topic_walks + 1, {}, "vocabulary was"),
    ]:
        with pytest.raises(ValueError, match=f"cannot resume: .*{message}"):
            make_model(walks, checkpoint=path, resume=True, **changes)
    model = make_model(checkpoint=path, resume=True)
    model.build_vocab(topic_walks)
    model.start_from({0: np.ones(20)}, freeze=True)
    with pytest.raises(ValueError, match=r"pretrained_vectors was none.*frozen_rows was none"):
        model.train()
    with pytest.raises(ValueError, match="unfinished run"):
        make_model(checkpoint=path)
    assert path.read_bytes() == original_bytes


def test_checkpoint_never_replaces_other_files(make_model, topic_file, tmp_path):
    make_model().save(tmp_path / "model")
    for path, message in [(topic_file, "not a checkpoint"), (tmp_path / "model", "saved model")]:
        with pytest.raises(ValueError, match=message):
            make_model(checkpoint=path)
    with pytest.raises(FileNotFoundError):
        make_model(checkpoint=tmp_path / "no" / "run")


@contextlib.contextmanager
def limit_file_size(byte_count):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@posix_only
def test_failed_checkpoint_raises_and_loses_nothing(make_model, topic_walks, tmp_path):
    path = tmp_path / "run"
    with pytest.raises(Stop):
        make_model(topic_walks, checkpoint=path, callbacks=[RunAtFraction(0.5)])
    original_bytes = path.read_bytes()
    with limit_file_size(9000):
        with pytest.raises(CheckpointError, match="too large") as caught:
            make_model(topic_walks, checkpoint=path, resume=True)
        model = caught.value.model
        with pytest.raises(OSError, match="too large"):
            model.save(path)
    model.train(topic_walks, resume=True, checkpoint=tmp_path / "other")
    os.unlink(tmp_path / "other")
    assert_models_equal(model, make_model(topic_walks))
    assert (os.listdir(tmp_path), path.read_bytes()) == (["run"], original_bytes)


def test_divergence_keeps_last_good_checkpoint(topic_walks, tmp_path):
    class InjectNan(Callback):
        def on_epoch_end(self, model):
            model.wv.vectors[5] = np.nan

    with pytest.raises(DivergenceError):
        Word2Vec(topic_walks, checkpoint=tmp_path / "run", callbacks=[InjectNan()])
    model = Word2Vec(topic_walks, checkpoint=tmp_path / "run", resume=True)
    assert_models_equal(model, Word2Vec(topic_walks))


@pytest.mark.parametrize(
    ("failed_writes", "trained_epochs"), [({0, 1, 3}, None), ({1, 2, 3}, 4), ({5}, 6)], ids=str
)
def test_full_disk_is_retried_unless_it_persists(
    topic_walks, tmp_path, monkeypatch, failed_writes, trained_epochs
):
    write_archive = archive.write_archive
    attempts = iter(range(6))

    def write_or_fail(*arguments):
        if next(attempts) in failed_writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_archive(*arguments)

    monkeypatch.setattr(archive, "write_archive", write_or_fail)
    model = Word2Vec(vector_size=4, epochs=6, checkpoint=tmp_path / "run")
    model.build_vocab(topic_walks)
    with contextlib.ExitStack() as stack:
        if len(failed_writes) > 1:
            stack.enter_context(pytest.warns(UserWarning, match="No space left.*will retry"))
        if trained_epochs:
            stack.enter_context(pytest.raises(CheckpointError, match="No space left"))
        model.train()
    assert len(model.loss_history) == (trained_epochs or 6)


def test_finished_checkpoint_is_not_replaced(make_model, topic_walks, tmp_path):
    model = make_model(topic_walks, checkpoint=tmp_path / "run")
    original_bytes = (tmp_path / "run").read_bytes()
    with pytest.raises(ValueError, match="a finished run"):
        make_model(topic_walks, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="a finished run"):
        model.train(topic_walks, checkpoint=tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == original_bytes


def test_unsupported_attribute_does_not_cost_checkpoint(topic_walks, tmp_path):
    model = Word2Vec(vector_size=4, epochs=1, checkpoint=tmp_path / "run")
    model.tokenizer = str.split
    model.build_vocab(topic_walks)
    with pytest.warns(UserWarning, match="omits the attribute 'tokenizer'"):
        model.train()
    assert_models_equal(Word2Vec.load(tmp_path / "run"), model)
