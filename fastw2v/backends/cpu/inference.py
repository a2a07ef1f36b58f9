"""Infers document vectors: Doc2Vec's training, with every other weight fixed."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.word2vec import InputRows
from fastw2v._runtime.threads import run_tasks
from fastw2v.backends.cpu.chunks import build_token_rules
from fastw2v.backends.cpu.plan import Minibatch, estimate_token_work
from fastw2v.backends.cpu.word2vec import create_kernel
from fastw2v.io.mapping import check_mapping
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.sampling import SamplingTables
from fastw2v.parameters.variant_configs import Doc2VecConfig
from fastw2v.parameters.word2vec_weights import InputMap
from fastw2v.text.corpus import Corpus

# Multiply-adds in a task: some tens of milliseconds.
_TASK_WORK = 2**26
# DM draws a window radius for each tile, and updates the document's vector after it.
_DM_TILE_LENGTH = 4


class InferenceJob(NamedTuple):
    """Attributes:
    outputs: The padded output matrices, by name.
    rates: The learning rates of the first and the last epoch.
    """

    config: Doc2VecConfig
    inputs: Floats
    outputs: dict[str, Floats]
    tables: SamplingTables
    corpus: Corpus
    input_map: InputMap
    epochs: int
    rates: tuple[float, float]


def infer_documents(job: InferenceJob) -> Floats:
    """Returns a vector for each document. Each starts at zero, and depends on no other."""
    corpus = job.corpus
    vectors = np.zeros((len(corpus), job.config.vector_size), np.float32)
    if not corpus.total_words:
        return vectors
    token_work = job.epochs * estimate_token_work(job.config, job.tables, 1)
    task_starts = np.arange(0, corpus.total_words, max(1, int(_TASK_WORK / token_work)))
    edges = np.unique([*corpus.offsets.searchsorted(task_starts), len(corpus)]).tolist()
    _train_vectors(job, vectors, list(itertools.pairwise(edges)), job.tables.keep_probabilities)
    # Subsampling can drop all of a short document's words in every epoch.
    if untrained := np.flatnonzero(~vectors.any(axis=1) & (np.diff(corpus.offsets) > 0)).tolist():
        keep_all = np.broadcast_to(1.0, len(job.tables.counts))
        _train_vectors(job, vectors, [(row, row + 1) for row in untrained], keep_all)
    return vectors


def _train_vectors(
    job: InferenceJob,
    vectors: Floats,
    tasks: list[tuple[int, int]],
    keep_probabilities: NDArray[np.float64],
) -> None:
    """Each task is a range of documents."""
    config = job.config
    corpus = job.corpus
    mode = config.document_mode.removesuffix("_words")
    tag_count = config.dm_tag_count if mode == "dm_concat" else 1
    kernel = create_kernel(
        config,
        corpus,
        build_token_rules(job.input_map.word_rows, keep_probabilities),
        inputs=job.inputs,
        word_outputs=job.outputs.get("syn1neg"),
        noise=job.tables.noise_sampler,
        negative=config.negative,
        tree_outputs=job.outputs.get("syn1"),
        tree=job.tables.tree,
        minibatch=Minibatch() if config.sg else Minibatch(_DM_TILE_LENGTH),
        document_mode=mode,
        tag_inputs=vectors[:1],
        tag_rows=InputRows(np.array([0, tag_count]), np.zeros(tag_count, np.int32)),
        null_word=job.input_map.null_word,
        is_inference=True,
    )
    thread_count = min(config.workers, len(tasks))
    workspaces = [np.empty(kernel.workspace_bytes, np.uint8) for _ in range(thread_count)]
    slope = (job.rates[1] - job.rates[0]) / max(1, job.epochs - 1)

    def run_task(thread_index: int, documents: tuple[int, int]) -> None:
        check_mapping(corpus.ids)
        check_mapping(job.inputs)
        kernel.infer_documents(
            workspaces[thread_index],
            vectors,
            *documents,
            job.epochs,
            config.seed,
            job.rates[0],
            slope,
        )

    run_tasks(run_task, tasks, thread_count)
