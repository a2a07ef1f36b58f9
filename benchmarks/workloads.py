"""What runs inside an implementation's process. Imports and setup are outside the timing."""

import gc
import importlib
import json
import os
import re
import sys
import time


def _import_library(name):
    if name == "patch":
        importlib.import_module("fastw2v.compat").patch_gensim()
    if name == "baseline":
        sys.path.insert(0, os.environ["FASTW2V_BASELINE"])
    return importlib.import_module("fastw2v" if name in ("API", "baseline") else "gensim.models")


class EpochTimer:
    """A callback for fastw2v and gensim that sums the time spent in epochs."""

    seconds = 0.0

    def on_train_begin(self, model):
        pass

    on_train_end = on_train_begin

    def on_epoch_begin(self, model):
        self.seconds -= time.perf_counter()

    def on_epoch_end(self, model):
        self.seconds += time.perf_counter()


def time_epochs(library, corpus, settings):
    """Training alone. Logs the words, or for GloVe the pairs, in all epochs."""
    models = _import_library(library)
    timer = EpochTimer()
    if "sg" in settings:
        model = models.Word2Vec(corpus_file=corpus, callbacks=[timer], **settings)
        unit_count = model.corpus_total_words
    else:
        counts = models.cooccurrence(corpus)
        model = models.GloVe(counts, callbacks=[timer], **settings)
        unit_count = counts.nnz
    print(unit_count * model.epochs, file=sys.stderr)
    return timer.seconds


def time_word2vec(library, corpus, from_lists, output, settings):
    model_class, source = _import_library(library).Word2Vec, {"corpus_file": corpus}
    if from_lists:
        with open(corpus, encoding="utf-8") as file:
            lines = [line.split() for line in file]
        # gensim would ignore the rest of a longer sentence.
        pieces = (
            item[offset : offset + 10_000]
            for item in lines
            for offset in range(0, len(item), 10_000)
        )
        source = {"sentences": list(pieces) if max(map(len, lines)) > 10_000 else lines}
    start = time.perf_counter()
    model = model_class(**source, **settings)
    seconds = time.perf_counter() - start
    model.wv.save_word2vec_format(output, binary=True)
    return seconds


def time_fasttext(library, corpus, output, settings):
    model_class = _import_library(library).FastText
    start = time.perf_counter()
    model = model_class(corpus_file=corpus, **settings)
    seconds = time.perf_counter() - start
    model.wv.save_word2vec_format(output, binary=True)
    return seconds


def time_facebook_fasttext(corpus, output, settings):
    """Needs the fasttext package, or its fork fasttext-community."""
    import fasttext

    from fastw2v import KeyedVectors

    start = time.perf_counter()
    model = fasttext.train_unsupervised(corpus, verbose=0, **settings)
    seconds = time.perf_counter() - start
    vectors = KeyedVectors.from_arrays(model.words, list(map(model.get_word_vector, model.words)))
    vectors.save_word2vec_format(output, binary=True)
    return seconds


def time_fasttext_file(corpus, path, vector_size):
    """Writes a .bin file with random values in every bucket, as fastText's own have."""
    import numpy as np

    from fastw2v import FastText, save_facebook_model

    model = FastText(vector_size=vector_size)
    model.build_vocab(corpus_file=corpus)
    np.random.default_rng(0).random(out=model.wv.vectors_ngrams, dtype=np.float32)
    save_facebook_model(model, path)
    return 0


def time_unseen_words(library, path, word_count):
    """For one word, the time includes opening the file."""
    import random
    import string

    module = _import_library(library)
    load = getattr(module, "fasttext", module).load_facebook_vectors
    random.seed(0)
    words = ["".join(random.choices(string.ascii_lowercase, k=9)) for _ in range(word_count)]
    start = time.perf_counter()
    vectors = load(path)
    start = start if word_count == 1 else time.perf_counter()
    vectors[words]
    return time.perf_counter() - start


def _read_documents(module, corpus):
    document_class = getattr(module, "doc2vec", module).TaggedDocument
    with open(corpus, encoding="utf-8") as file:
        return [document_class(line.split(), [row]) for row, line in enumerate(file)]


def time_doc2vec(library, corpus, from_lists, settings):
    module = _import_library(library)
    source = {"corpus_file": corpus}
    if from_lists:
        source = {"documents": _read_documents(module, corpus)}
    start = time.perf_counter()
    module.Doc2Vec(**source, **settings)
    return time.perf_counter() - start


def time_inference(library, corpus, settings):
    """Ten passes over each document, after one epoch of training."""
    module = _import_library(library)
    model = module.Doc2Vec(corpus_file=corpus, **settings | {"epochs": 1})
    texts = [document.words for document in _read_documents(module, corpus)[:10_000]]
    start = time.perf_counter()
    if library == "gensim":
        for words in texts:
            model.infer_vector(words, epochs=10)
    else:
        model.infer_vectors(texts, epochs=10)
    return time.perf_counter() - start


def time_walks(library, path, output, settings):
    """What the node2vec package does once it has its walks."""
    import numpy as np

    model_class, rows = _import_library(library).Word2Vec, np.load(path)
    source = rows if library == "API" else [list(map(str, row)) for row in rows.tolist()]
    start = time.perf_counter()
    model = model_class(source, **settings)
    seconds = time.perf_counter() - start
    model.wv.save_word2vec_format(output, binary=True)
    return seconds


def time_cluster(corpus, output, settings):
    """From the file to the model. Rank 0 also logs its costs."""
    from mpi4py import MPI

    from fastw2v import GloVe, Word2Vec
    from fastw2v._runtime.communicator import Communicator
    from fastw2v.distributed.row_exchange import RowExchange

    costs = {"merging s": 0, "received GB": 0}

    def exchange(*arguments, plain=RowExchange.exchange_rows):
        start = time.thread_time()
        plain(*arguments)
        costs["merging s"] += time.thread_time() - start

    def count_received(communicator, outgoing, incoming, plain=Communicator.exchange_buffers):
        arrays = (
            array
            for rank, part in enumerate(incoming)
            if rank != communicator.rank
            for array in part
        )
        costs["received GB"] += sum(array.nbytes for array in arrays) / 1e9
        costs["merging s"] += time.thread_time()  # Waiting is no part of it.
        plain(communicator, outgoing, incoming)
        costs["merging s"] -= time.thread_time()

    timer = EpochTimer()
    Communicator.exchange_buffers, RowExchange.exchange_rows = count_received, exchange
    model_class, comm = Word2Vec if "sg" in settings else GloVe, MPI.COMM_WORLD
    comm.Barrier()
    start = time.perf_counter()
    model = model_class(corpus_file=corpus, workers=1, comm=comm, callbacks=[timer], **settings)
    seconds = time.perf_counter() - start
    costs["training s"] = timer.seconds
    if comm.rank == 0:
        model.wv.save_word2vec_format(output, binary=True)
        print(json.dumps(costs | {"merging s": max(0, costs["merging s"])}), file=sys.stderr)
    return seconds


def time_counts(library, corpus, settings):
    cooccurrence = _import_library(library).cooccurrence
    start = time.perf_counter()
    cooccurrence(corpus, **settings)
    return time.perf_counter() - start


def time_glove(library, corpus, output, counting, settings):
    fastw2v = _import_library(library)
    start = time.perf_counter()
    model = fastw2v.GloVe(fastw2v.cooccurrence(corpus, **counting), **settings)
    vectors = model.wv
    seconds = time.perf_counter() - start
    vectors.save_word2vec_format(output, binary=True)
    print("cost:", model.loss_history[-1], file=sys.stderr)
    return seconds


def time_vectors(library, job, directory, analogies):
    cls, is_fastw2v = _import_library(library).KeyedVectors, library != "gensim"
    stored = f"{directory}/{'fastw2v' if is_fastw2v else 'gensim'}.model"
    if job.startswith(("load", "open", "convert")):
        jobs = {
            "convert": lambda: jobs["load-text"]().save_word2vec_format(
                f"{directory}/saved.bin", binary=True
            ),
            "load-text": lambda: cls.load_word2vec_format(f"{directory}/v.txt"),
            "load-binary": lambda: cls.load_word2vec_format(f"{directory}/v.bin", binary=True),
            "open-native": lambda: cls.load(stored, mmap="r")["w5000"],
        }
    else:
        loaded = cls.load(stored)
        words = loaded.index_to_key[:1000]
        loaded.most_similar(words[0])  # gensim computes its norms here.

        def one_by_one(count):
            return [loaded.most_similar(word) for word in words[:count]]

        jobs = {
            "save-text": lambda: loaded.save_word2vec_format(f"{directory}/saved.txt"),
            "100-queries": lambda: one_by_one(100),
            "batch-1000": lambda: (
                loaded.most_similar_batch(words) if is_fastw2v else one_by_one(1000)
            ),
            "analogies": lambda: loaded.evaluate_word_analogies(analogies),
        }
    time.sleep(0.3)  # OpenBLAS's threads spin for a while after NumPy is imported.
    start = time.perf_counter()
    jobs[job]()
    return time.perf_counter() - start


def time_text(library, job, corpus, workers):
    import numpy as np
    import scipy.sparse  # noqa: F401

    import fastw2v

    is_fastw2v = library == "API"
    if job in ("phrases-lists", "document-vectors"):
        with open(corpus, encoding="utf-8") as file:
            lists = [words for line in file if (words := line.split())]

    if job == "tokenize":
        pattern = re.compile(r"\w+|[^\w\s]")

        def run():
            if is_fastw2v:
                return fastw2v.Corpus(corpus, tokenize=True, lowercase=True, workers=workers)
            with open(corpus, encoding="utf-8") as file:
                return [pattern.findall(line.lower()) for line in file]
    elif job == "bigram-matrix":
        from sklearn.feature_extraction.text import CountVectorizer

        options = {"tokenizer": str.split, "token_pattern": None, "lowercase": False}

        def run():
            if is_fastw2v:
                return fastw2v.Corpus(corpus, workers=workers).term_matrix((1, 2))
            with open(corpus, encoding="utf-8") as file:
                return CountVectorizer(ngram_range=(1, 2), **options).fit_transform(file)
    elif job == "document-vectors":
        keys = fastw2v.Corpus(corpus).index_to_key
        table = _import_library(library).KeyedVectors(100)
        table.add_vectors(keys, np.random.default_rng(0).random((len(keys), 100), np.float32))

        def run():
            if is_fastw2v:
                return table.document_vectors(lists)
            return np.array([table.get_mean_vector(words, pre_normalize=False) for words in lists])
    else:
        models = _import_library(library)

        def run():
            if job == "phrases-lists":
                return models.Phrases(lists).freeze()
            if is_fastw2v:
                return models.Phrases(corpus_file=corpus, workers=workers).freeze()
            return models.Phrases(models.word2vec.LineSentence(corpus)).freeze()

    gc.freeze()  # The setup's objects would slow every collection.
    start = time.perf_counter()
    _kept = run()
    return time.perf_counter() - start


if __name__ == "__main__":
    print(globals()[f"time_{sys.argv[1]}"](**json.loads(sys.argv[2])))
