import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from fastw2v import Callback, Corpus, GloVe, KeyedVectors, Word2Vec, cooccurrence
from fastw2v.cli import main
from fastw2v.io import archive

STORED = Path(__file__).parents[1] / "stored"
STORED_TEXT = [["cat", "new york", 7, "cat", "žluť"], [], [7, "cat"]]


def save_and_load(model, directory, mode=None):
    model.save(directory / "model")
    return type(model).load(directory / "model", mmap=mode)


COPIES = {
    "file": save_and_load,
    "mapped": lambda model, directory: save_and_load(model, directory, "r"),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
}


@pytest.mark.parametrize("copy_method", COPIES)
def test_copy_continues_training_like_original(make_model, topic_walks, tmp_path, copy_method):
    model = make_model(topic_walks, epochs=1, seed=5)
    model.freeze([3])
    model.note = {"by": ["me"]}
    duplicate = COPIES[copy_method](model, tmp_path)
    np.testing.assert_array_equal(duplicate.wv.vectors, model.wv.vectors)
    new_data = topic_walks + 10
    if isinstance(model, GloVe):
        new_data = cooccurrence(topic_walks) + cooccurrence(new_data)
    for instance in (model, duplicate):
        instance.build_vocab(new_data, update=True)
        instance.train()
    assert (duplicate.seed, duplicate.note, duplicate.loss_history) == (
        5,
        model.note,
        model.loss_history,
    )
    assert duplicate.wv.index_to_key == model.wv.index_to_key
    np.testing.assert_array_equal(duplicate.wv.expandos["count"], model.wv.expandos["count"])
    np.testing.assert_array_equal(duplicate.wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("copy_method", COPIES)
def test_model_without_vocabulary_is_copied(make_model, tmp_path, copy_method):
    assert COPIES[copy_method](make_model(window=3), tmp_path).window == 3


class Tagged(Word2Vec):
    def __init__(self, tag):
        super().__init__(STORED_TEXT, min_count=1, sample=0)
        self._tag = tag


def test_pickle_keeps_any_attribute_and_save_names_unsupported_one(tmp_path):
    model = Tagged(range(3))
    assert pickle.loads(pickle.dumps(model))._tag == range(3)
    with pytest.raises(TypeError, match="'_tag' cannot be saved"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", ignore=["_tag"])
    assert isinstance(Tagged.load(tmp_path / "model"), Tagged)


def test_version_1_files_open_and_resume():
    corpus = Corpus.load(STORED / "corpus-1.fw2v")
    assert list(corpus) == STORED_TEXT
    for model_class in (Word2Vec, GloVe):
        path = STORED / f"{model_class.__name__.lower()}-1.fw2v"
        model, arrays = model_class.load(path), load_file(path)
        assert model.wv.index_to_key == ["cat", 7, "new york", "žluť"]
        assert (model.vector_size, len(model.loss_history)) == (3, 1)
        if model_class is GloVe:
            arrays["vectors"] = (arrays["word_parameters"] + arrays["context_parameters"])[:, 0, :3]
        np.testing.assert_array_equal(model.wv.vectors, arrays["vectors"])
        model.train(corpus, resume=True)
        assert len(model.loss_history) == 2
        np.testing.assert_array_equal(model.wv["cat"], arrays["vectors"][0])  # It is frozen.


def test_commands_read_saved_model(make_model, topic_file, tmp_path, capsys):
    model = make_model(corpus_file=topic_file)
    model.save(tmp_path / "m")
    assert main(["similar", str(tmp_path / "m"), "w1"]) == 0
    assert model.wv.most_similar("w1")[0][0] in capsys.readouterr().out.split()
    with pytest.raises(ValueError, match=f"use {type(model).__name__}.load"):
        KeyedVectors.load(tmp_path / "m")


def test_corrupt_or_newer_file_raises(make_model, tmp_path):
    model, path = make_model(STORED_TEXT * 500), tmp_path / "m"
    model.save(path)
    content, arrays = path.read_bytes(), load_file(path)
    for corrupt_content, message in [
        (content[:-9], "corrupt"),
        (content[:-90] + bytes([content[-90] ^ 1]) + content[-89:], "checksum"),
        (content.replace(b'"version":"2"', b'"version":"9"'), "upgrade fastw2v"),
    ]:
        path.write_bytes(corrupt_content)
        with pytest.raises(ValueError, match=message):
            type(model).load(path)
    del arrays["crc32"]
    for name in set(arrays) - {"locks", "vocab_locks", "ngram_locks", "context_parameters"}:
        archive.write_archive(path, type(model).__name__, {**arrays, name: arrays[name][:-1]})
        with pytest.raises(ValueError, match="corrupt"):
            type(model).load(path)


@pytest.mark.parametrize("links", [[0, 1, 2, 0, 2], [0, 1, 9, 0, 0]])
def test_tree_with_cycle_or_invalid_link_raises(tmp_path, links):
    Word2Vec([list("abc")] * 9, hs=1, sample=0).save(tmp_path / "m")
    arrays = {**load_file(tmp_path / "m"), "tree_links": np.uint32(links)}
    del arrays["crc32"]
    archive.write_archive(tmp_path / "m", "Word2Vec", arrays)
    with pytest.raises(ValueError, match="corrupt"):
        Word2Vec.load(tmp_path / "m")


def test_save_from_callback_or_thread_during_training(
    make_model, topic_walks, topic_purity, tmp_path
):
    copies = []

    class Save(Callback):
        def on_progress(self, model, progress):
            copies.extend([save_and_load(model, tmp_path), copy.deepcopy(model)])

    model, finished = make_model(vector_size=32, workers=3), threading.Event()
    model.build_vocab(topic_walks)

    def autosave():
        while not finished.wait(0.002):
            model.save(tmp_path / "auto")
            copies.append(type(model).load(tmp_path / "auto"))

    with ThreadPoolExecutor() as pool:
        saver = pool.submit(autosave)
        model.train(callbacks=[Save()])
        finished.set()
        saver.result()
    assert len(copies) > 6
    # A snapshot is consistent if resuming it trains each task once, and so ends at the same loss.
    unfinished = [instance for instance in copies if instance.state.run]
    for instance in unfinished[:: len(unfinished) // 4 + 1]:
        instance.train(topic_walks, resume=True)
        np.testing.assert_allclose(instance.loss_history[-1], model.loss_history[-1], rtol=0.03)
        assert len(instance.loss_history) == len(model.loss_history)
        assert topic_purity(instance.wv) > 0.95


def test_two_models_train_in_two_threads(make_model, topic_walks):
    corpus = Corpus(topic_walks)
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(make_model, [corpus] * 2):
            np.testing.assert_array_equal(model.wv.vectors, make_model(corpus).wv.vectors)


def train_more(model, corpus):
    model.train(corpus)
    return model


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
@pytest.mark.parametrize("model_class", [Word2Vec, GloVe])
def test_training_in_child_process(topic_walks, topic_purity, model_class, method):
    corpus = Corpus(topic_walks)
    model = model_class(corpus, vector_size=20, epochs=10, workers=2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        trained = pool.apply(train_more, (model, corpus))
    assert len(trained.loss_history) == 20
    assert topic_purity(trained.wv) > 0.95


def test_saved_corpus_trains_like_its_text(make_model, topic_file, tmp_path):
    Corpus(topic_file).save(tmp_path / "c")
    saved, text = (make_model(corpus_file=path) for path in (tmp_path / "c", topic_file))
    np.testing.assert_array_equal(saved.wv.vectors, text.wv.vectors)
    with pytest.raises(ValueError, match="the only input"):
        Corpus([tmp_path / "c", topic_file])


def test_held_array_keeps_row_order_during_training(topic_walks):
    model = Word2Vec(vector_size=20, workers=1, epochs=3)
    model.build_vocab(topic_walks)
    model.freeze(model.wv.index_to_key[1::2])
    held, frozen = model.wv.vectors, model.wv.vectors[1::2].copy()
    start, arrays = held.copy(), [held]

    class Check(Callback):
        def on_progress(self, model, progress):
            arrays.append(model.wv.vectors)
            assert all((array[1::2] == frozen).all() for array in arrays)

    with ThreadPoolExecutor() as pool:
        pool.submit(model.train, callbacks=[Check()]).result()
    assert model.wv.vectors is held
    assert (held[::2] != start[::2]).any(axis=1).all()
