import hashlib
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from fastw2v import Callback, Corpus, DivergenceError, Word2Vec
from fastw2v.backends.cpu.word2vec import Word2VecSession

MODES = {
    "skip-gram": {"sg": 1},
    "skip-gram, fresh negatives": {"sg": 1, "shared_negatives": False},
    "skip-gram, tree": {"sg": 1, "hs": 1, "negative": 0},
    "cbow": {},
    "cbow, sum": {"cbow_mean": 0},
    "cbow, tree": {"hs": 1, "negative": 0},
    "cbow, both": {"hs": 1},
}
TINY_CORPUS = [["a", "b", "c", "a"], ["b", "a", "d"]] * 5


@pytest.mark.parametrize("workers", [1, 2, 16, 64])
@pytest.mark.parametrize("mode", MODES)
def test_planted_topics_are_recovered(topic_walks, topic_purity, small_tasks, mode, workers):
    model = Word2Vec(topic_walks, vector_size=24, workers=workers, **MODES[mode])
    assert topic_purity(model.wv) > 0.95
    assert len(model.loss_history) == 5
    assert model.loss_history[-1] < model.loss_history[0]


def test_long_line_is_trained_by_several_threads(topic_walks, topic_purity):
    line = np.tile(topic_walks, (3, 1)).reshape(1, -1)
    thread_counts = set()

    class Count(Callback):
        def on_progress(self, model, progress):
            thread_counts.add(threading.active_count())

    model = Word2Vec(line, vector_size=24, sg=1, workers=2, callbacks=[Count()])
    assert topic_purity(model.wv) > 0.95
    assert max(thread_counts) > threading.active_count()


@pytest.mark.parametrize("settings", [*MODES.values(), {"sg": 1, "hs": 1, "negative": 25}], ids=str)
def test_wide_windows_of_repeated_words_are_stable(settings):
    walks = np.random.default_rng(0).integers(3, size=(100, 4)).repeat(50, axis=1)
    model = Word2Vec(walks, window=50, sample=0, **settings)
    untrained = Word2Vec(walks, window=50, sample=0, alpha=1e-9, min_alpha=0, **settings)
    assert np.abs(model.wv.vectors).max() < 5
    assert model.loss_history[-1] < 0.9 * untrained.loss_history[-1]


def test_every_source_type_trains_identical_vectors(topic_file):
    def train(*args, **kwargs):
        return Word2Vec(*args, vector_size=10, epochs=1, workers=1, **kwargs).wv.vectors

    sentences = [line.split() for line in topic_file.read_text().splitlines()]
    expected = train(corpus_file=topic_file)
    np.testing.assert_array_equal(train(sentences), expected)
    np.testing.assert_array_equal(train(iter(sentences)), expected)
    np.testing.assert_array_equal(train(Corpus(topic_file, memory=0)), expected)
    np.testing.assert_array_equal(train(s for one in sentences for s in ([], one, [])), expected)
    assert not np.array_equal(train(sentences, seed=2), expected)


def test_seed_is_reproducible_across_processes(topic_file):
    program = (
        "import sys, hashlib, fastw2v; m = fastw2v.Word2Vec(corpus_file=sys.argv[1], workers=1);"
        "print(hashlib.sha256(m.wv.vectors).hexdigest())"
    )
    other = subprocess.check_output([sys.executable, "-c", program, topic_file], text=True)
    model = Word2Vec(corpus_file=topic_file, workers=1)
    assert other.strip() == hashlib.sha256(model.wv.vectors).hexdigest()


def test_build_vocab_and_train_accept_same_generator():
    sentences = iter(TINY_CORPUS)
    model = Word2Vec(min_count=1, sample=0)
    model.build_vocab(sentences)
    assert model.train(sentences, total_examples=model.corpus_count, epochs=5) == (175, 175)
    np.testing.assert_array_equal(
        model.wv.vectors, Word2Vec(TINY_CORPUS, min_count=1, sample=0).wv.vectors
    )
    with pytest.raises(ValueError, match="already been consumed"):
        model.train(sentences)


def test_further_training_updates_only_known_words_in_corpus():
    model = Word2Vec(TINY_CORPUS, min_count=1, sample=0)
    before = model.wv.vectors.copy()
    model.train([["d", "new", "b"]] * 5, epochs=2)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False, True, False, True]
    assert len(model.loss_history) == 7


def test_assigned_vectors_are_initial_weights():
    model = Word2Vec(TINY_CORPUS, min_count=1, sample=0)
    backup, model.wv.vectors = model.wv.vectors, np.full((4, 100), 0.5)
    model.train(TINY_CORPUS, start_alpha=1e-5, end_alpha=0)
    np.testing.assert_allclose(model.wv.vectors, 0.5, atol=1e-3)
    assert np.abs(backup).max() < 0.1
    model.wv.vectors = np.zeros((3, 100))
    with pytest.raises(ValueError, match="shape"):
        model.train(TINY_CORPUS)


@pytest.mark.filterwarnings("ignore:nothing was trained")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"min_count": 0}, "abcd"),
        ({"min_count": 6}, "ab"),
        ({"max_final_vocab": 3}, "ab"),
        ({"max_vocab_size": 1}, "a"),
    ],
)
def test_vocabulary_selection(settings, words):
    vectors = Word2Vec(TINY_CORPUS, sample=0, hs=1, **settings).wv
    assert vectors.index_to_key == list(words)
    assert vectors.get_vecattr("a", "count") == 15
    assert vectors.vectors.flags.c_contiguous


def test_learning_rate_decays_linearly_over_all_epochs(topic_walks, monkeypatch):
    calls = []
    run_task = Word2VecSession.run_task

    def record_task(session, thread_index, chunk):
        result = run_task(session, thread_index, chunk)
        rate = session.job.schedule.get_rate(chunk.epoch, chunk.tokens_before / topic_walks.size)
        calls.append((rate, result.unit_count, chunk.batch_starts))
        return result

    monkeypatch.setattr(Word2VecSession, "run_task", record_task)
    monkeypatch.setattr("fastw2v.backends.cpu.chunks._SECTION_TOKENS", 50_000)
    Word2Vec(topic_walks, alpha=0.04, min_alpha=0.01, epochs=2, workers=1)
    rates, lengths, starts = zip(*calls, strict=True)
    done = np.cumsum([0, *lengths])
    np.testing.assert_allclose(rates, 0.04 - 0.03 * done[:-1] / (2 * topic_walks.size))
    assert sorted(np.concatenate(starts)) == sorted([*range(0, topic_walks.size, 1024)] * 2)


def test_initial_loss_is_ln2_per_output(topic_walks):
    model = Word2Vec(topic_walks, sg=1, epochs=1, alpha=1e-9, min_alpha=0, negative=3)
    assert model.loss_history[0] == pytest.approx(4 * np.log(2), rel=0.01)


def test_callbacks_receive_each_event_and_valid_vectors():
    events = []

    class Record:
        def __getattr__(self, name):
            return lambda model, *_: events.append((name, model.wv["d"]))

    model = Word2Vec(
        TINY_CORPUS, min_count=1, sample=0, epochs=2, alpha=1e-9, min_alpha=0, callbacks=[Record()]
    )
    stages = [name[3:] for name, _ in events if name != "on_progress"]
    assert stages == ["train_begin", *["epoch_begin", "epoch_end"] * 2, "train_end"]
    assert len(events) > len(stages)
    np.testing.assert_allclose([vector for _, vector in events], [model.wv["d"]] * len(events))


@pytest.mark.parametrize("workers", [1, 4])
def test_sigint_stops_all_threads_and_leaves_usable_vectors(topic_walks, topic_purity, workers):
    class Interrupt(Callback):
        def on_progress(self, model, progress):
            if progress.epoch == 6:
                os.kill(os.getpid(), signal.SIGINT)

    model, thread_count = Word2Vec(sg=1, epochs=1000, workers=workers), threading.active_count()
    model.build_vocab(topic_walks)
    with pytest.raises(KeyboardInterrupt):
        model.train(callbacks=[Interrupt()])
    assert threading.active_count() == thread_count
    assert len(model.loss_history) == 5
    assert topic_purity(model.wv) > 0.95


@pytest.mark.parametrize("mode", MODES)
def test_divergence_error_names_alpha(topic_walks, isa, mode):
    model = Word2Vec(alpha=50, **MODES[mode])
    model.build_vocab(topic_walks)
    with pytest.raises(DivergenceError, match="lower alpha"):
        model.train()
    assert np.isfinite(model.wv.vectors).all()
    with pytest.raises(RuntimeError, match="reinitialize"):
        model.train(start_alpha=0.01)


def test_interrupt_at_epoch_end_keeps_vectors():
    class Interrupt(Callback):
        def on_progress(self, model, progress):
            if progress.done == progress.total:
                signal.setitimer(signal.ITIMER_REAL, 0.001)

        def on_epoch_end(self, model):
            time.sleep(5)

    model = Word2Vec(min_count=1, alpha=1e-9, min_alpha=0, epochs=1, workers=1)
    model.build_vocab(np.arange(200_000).reshape(-1, 10))
    before, previous = (
        model.wv.vectors.copy(),
        signal.signal(signal.SIGALRM, signal.default_int_handler),
    )
    with pytest.raises(KeyboardInterrupt):
        model.train(callbacks=[Interrupt()])
    signal.signal(signal.SIGALRM, previous)
    np.testing.assert_allclose(model.wv.vectors, before, atol=1e-6)


def test_empty_later_batch_is_not_an_error():
    model = Word2Vec(TINY_CORPUS, min_count=1, sample=0)
    assert model.train([]) == (0, 0)
    with pytest.warns(UserWarning, match="nothing was trained"):
        model.train([["unknown", "words"]])


@pytest.mark.parametrize(
    "settings",
    [
        {"hs": 0, "negative": 0},
        {"vector_size": 0},
        {"vector_size": 2.5},
        {"window": 0},
        {"window": "5"},
        {"alpha": 0},
        {"alpha": float("nan")},
        {"min_alpha": -1},
        {"negative": -1},
        {"epochs": 0},
        {"sample": -1},
        {"sg": 2},
        {"workers": 0},
        {"seed": -1},
        {"max_final_vocab": 0},
        {"callbacks": [print]},
    ],
    ids=str,
)
def test_invalid_setting_raises_before_corpus_is_read(settings):
    sentences = iter(TINY_CORPUS)
    name, value = next(iter(settings.items()))
    error = TypeError if value in (2.5, "5", [print]) else ValueError
    with pytest.raises(
        error, match=rf"\b{name.removesuffix('s') if error is TypeError else name}\b"
    ):
        Word2Vec(sentences, **settings)
    assert list(sentences) == TINY_CORPUS


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sentences": ["cat", "dog"]}, TypeError, r"line\.split\(\)"),
        ({"sentences": "corpus.txt"}, TypeError, "corpus_file="),
        ({"sentences": TINY_CORPUS, "corpus_file": "a.txt"}, TypeError, "either"),
        ({"corpus_file": TINY_CORPUS}, TypeError, "must be a path"),
        ({"sentences": [["a b"]] * 9}, ValueError, "no sentence has two tokens"),
        ({"sentences": []}, ValueError, "corpus is empty"),
        ({"sentences": TINY_CORPUS, "min_count": 99}, ValueError, "lower min_count"),
        (
            {"sentences": np.arange(2**21)[None], "min_count": 1, "vector_size": 100_000},
            MemoryError,
            "GiB",
        ),
    ],
)
def test_untrainable_input_raises(arguments, error, message):
    with pytest.raises(error, match=message):
        Word2Vec(**arguments)


def test_unknown_instruction_set_error_lists_supported_ones(monkeypatch):
    monkeypatch.setenv("FASTW2V_ISA", "mmx")
    with pytest.raises(ValueError, match="baseline"):
        Word2Vec()
