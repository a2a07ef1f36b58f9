"""Programs that test_cluster.py runs on each rank: `python rank_programs.py NAME ARGUMENT...`"""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

from fastw2v import Callback, Corpus, FastText, GloVe, LineSentence, Word2Vec, cooccurrence
from fastw2v.counts import tiles
from fastw2v.text import sharding
from fastw2v.text.sources import text_files

comm = MPI.COMM_WORLD
SMALL = {"vector_size": 20, "workers": 2, "min_count": 1}
MODES = {
    "skipgram": {"sg": 1},
    "cbow": {"epochs": 10},
    "skipgram-hs": {"sg": 1, "hs": 1, "negative": 0},
    "cbow-hs": {"hs": 1, "negative": 0, "epochs": 10},
}
tiles._BAND_SPLIT_LENGTH = 16


def assert_same_everywhere(array):
    assert len(set(comm.allgather(array.tobytes()))) == 1


def train_all_models(path):
    models = {
        name: Word2Vec(**SMALL, **settings, seed=None, comm=comm)
        for name, settings in MODES.items()
    }
    models["fasttext"] = FastText(**SMALL, sg=1, min_n=4, comm=comm)
    for name, model in (models | {"glove": GloVe(**SMALL, x_max=10, epochs=8, comm=comm)}).items():
        model.build_vocab(corpus_file=path)
        model.freeze(["w7"])
        frozen = model.wv["w7"]
        model.train()
        assert (model.wv["w7"] == frozen).all()
        assert_same_everywhere(model.wv.vectors)
        assert_same_everywhere(np.array(model.loss_history))
        if comm.rank == 0:
            model.wv.save(f"{name}.fw2v")
    updated = models["cbow-hs"]
    updated.build_vocab([["new", f"w{comm.rank}"]], update=True)
    assert updated.wv.get_vecattr("new", "count") == comm.size
    assert updated.train(epochs=1)[1] == 2 * comm.size


def convert_to_dict(counts):
    keys = counts.index_to_key
    return {(keys[a], keys[b]): n for (a, b), n in counts.to_scipy().todok().items()}


def count_shards():
    """Every file in the directory, alone and together, beside one rank's reading of it."""
    sharding._MAX_UNSPLIT_LINE_BYTES = 16
    text_files.BLOCK_BYTES = 64
    for path in [*sorted(Path().iterdir()), Path()]:
        read_options = {"column": "text"} if path.suffix == ".csv" else {"unknown_below": 3}
        source = path if path.name else sorted(set(path.iterdir()) - set(path.glob("*.csv")))
        whole, shard = Corpus(source, **read_options), Corpus(source, comm=comm, **read_options)
        assert comm.allreduce(shard.total_words) == whole.total_words
        if whole.total_words > 1000 and path.name:
            assert shard.total_words < 1.5 * whole.total_words / comm.size
        for options in ({}, {"window": 3, "symmetric": False, "memory": 2**16}):
            expected = cooccurrence(whole, min_count=2, **options)
            actual = cooccurrence(shard, min_count=2, comm=comm, **options)
            parts = comm.allgather(convert_to_dict(actual.own_rows()))
            assert sum(map(len, parts)) == expected.nnz
            assert {pair: n for part in parts for pair, n in part.items()} == convert_to_dict(
                expected
            )
            assert actual.word_counts.tolist() == expected.word_counts.tolist()
            assert path.suffix != ".txt" or actual.index_to_key == expected.index_to_key
            assert expected.nnz < 1000 or actual.nnz < 1.3 * expected.nnz / comm.size


def train_few_lines():
    sentences = [] if comm.rank else [["a", "b", "c"] * 3]
    for model in (
        Word2Vec(sentences, sample=0, **SMALL, comm=comm),
        GloVe(sentences, **SMALL, comm=comm),
    ):
        assert model.loss_history[0] > 0
        assert_same_everywhere(model.wv.vectors)


def check_errors(path):
    with pytest.raises(ValueError, match="window is 5 on rank 0, and 6 on rank 1"):
        Word2Vec(corpus_file=path, window=5 + comm.rank, comm=comm)
    with pytest.raises(ValueError, match="epochs is 1 on rank 0"):
        GloVe(corpus_file=path, epochs=1 + comm.rank, comm=comm)
    with pytest.raises(ValueError, match="lowercase is"):
        Word2Vec(Corpus(path, lowercase=comm.rank, comm=comm), comm=comm)
    with pytest.raises(ValueError, match="every rank has the same text"):
        Word2Vec(list(Corpus(path)), comm=comm)
    with pytest.raises(ValueError, match="highest count is 2"):
        Word2Vec([["a", str(comm.rank)]], comm=comm)
    with pytest.raises(ArithmeticError, match="lower alpha"):
        Word2Vec(corpus_file=path, alpha=1e3, comm=comm)
    local_model = Word2Vec()
    local_model.build_vocab(corpus_file=path)
    with pytest.raises(ValueError, match="every rank has the same text"):
        local_model.train(comm=comm)
    shard = cooccurrence(path, comm=comm)
    for use_as_whole in (
        shard.to_scipy,
        lambda: GloVe(shard),
        lambda: GloVe(Corpus(path, comm=comm)),
    ):
        with pytest.raises(ValueError, match="one of 2 ranks' shards"):
            use_as_whole()
    assert Word2Vec(LineSentence(path), epochs=1, comm=comm).corpus_total_words == 120_000
    assert len(GloVe(cooccurrence(path), epochs=1, comm=comm).wv) == 200


class InjectFailure(Callback):
    """Fails the last rank in the middle of the second epoch."""

    def __init__(self, kind):
        self.kind = kind

    def on_progress(self, model, progress):
        if comm.rank == comm.size - 1 and progress.done > 1.1 * progress.total / progress.epochs:
            kind, self.kind = self.kind, "none"
            if kind == "error":
                raise OSError("injected failure")
            if kind != "none":
                os.kill(os.getpid(), getattr(signal, kind))


def train_with_failure(path, name, failure):
    kind = GloVe if name == "glove" else Word2Vec
    options = {
        "checkpoint": "run",
        "resume": True,
        "callbacks": [InjectFailure(failure)],
        "epochs": 4,
    }
    model = kind(corpus_file=path, **SMALL, **options, comm=comm)
    assert_same_everywhere(model.wv.vectors)
    if name == "glove":
        uninterrupted = GloVe(corpus_file=path, epochs=4, **SMALL, comm=comm)
        np.testing.assert_array_equal(model.wv.vectors, uninterrupted.wv.vectors)


def fail_between_calls(path, exit_method):
    model = Word2Vec(comm=comm)
    if comm.rank == 1:
        time.sleep(0.1)
        raise (SystemExit if exit_method == "exit" else KeyError)("script failure")
    model.build_vocab(corpus_file=path)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
