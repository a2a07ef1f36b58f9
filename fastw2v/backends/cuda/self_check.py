"""Compares each compiled kernel with the CPU's on a tiny input, before its first use."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v.backends.cpu.glove import GloVeSession
from fastw2v.backends.cpu.word2vec import Word2VecSession
from fastw2v.backends.cuda.device import CPU_HINT, Device
from fastw2v.backends.cuda.glove import CudaGloVeSession
from fastw2v.backends.cuda.word2vec import CudaWord2VecSession
from fastw2v.backends.jobs import GloVeJob, Word2VecJob
from fastw2v.counts.tiles import RECORD, Tiles
from fastw2v.parameters.glove_config import GloVeConfig
from fastw2v.parameters.glove_weights import GloVeWeights
from fastw2v.parameters.sampling import SamplingTables
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import InputMap, Word2VecWeights
from fastw2v.text.corpus import Corpus
from fastw2v.training.schedule import LinearSchedule
from fastw2v.training.session import Session
from fastw2v.training.state import Run

_WORD_COUNT = 12
# The devices order their updates differently, which has an effect of second order in this rate.
_LEARNING_RATE = 2e-4
_TOLERANCE = 0.05


def _create_word2vec_job(vector_size: int, skip_gram: bool) -> Word2VecJob:
    """Windows are fixed and every negative is word 0, since the devices draw those differently."""
    config = Word2VecConfig(
        vector_size=vector_size,
        sg=int(skip_gram),
        hs=1,
        negative=3,
        ns_exponent=100,
        window=2,
        shrink_windows=False,
        sample=0.03,
        alpha=_LEARNING_RATE,
        min_alpha=_LEARNING_RATE,
    )
    random = np.random.default_rng(0)
    corpus = Corpus(random.permutation(5 * _WORD_COUNT).reshape(3, -1) % _WORD_COUNT)
    counts = np.array([2 * _WORD_COUNT, *range(_WORD_COUNT, 1, -1)])
    matrices = random.normal(0, vector_size**-0.5, (3, _WORD_COUNT, vector_size))
    weights = Word2VecWeights(matrices[0].astype(np.float32))
    weights.create_outputs(config, counts)
    for output, values in zip(weights.outputs.values(), matrices[1:], strict=True):
        output[:] = values
    tables = SamplingTables(config, counts, weights.tree_links)
    input_map = InputMap(np.arange(_WORD_COUNT, dtype=np.int32))
    schedule = LinearSchedule(config, epochs=1)
    return Word2VecJob(config, weights, tables, corpus, input_map, schedule, 0, [32, 2])


def _create_glove_job(vector_size: int) -> GloVeJob:
    """No two records share a row or a column, so the result does not depend on their order."""
    shape = _WORD_COUNT, _WORD_COUNT
    records = np.zeros(_WORD_COUNT, RECORD)
    records["row"] = np.arange(_WORD_COUNT)
    records["column"] = records["row"][::-1]
    records["value"] = 2.0 ** records["row"]
    tiles = Tiles.from_records(shape, records.view(np.uint64), np.array([[_WORD_COUNT]]))
    weights = GloVeWeights(shape, vector_size, seed=1)
    for part in weights.words, weights.contexts:
        part.rows[:, :, 0] *= 4 * vector_size**0.5
    return GloVeJob(GloVeConfig(vector_size=vector_size), weights, tiles, 0, Run({}, dict))


def _train_epoch(session: Session[Any], vector_size: int) -> list[NDArray[Any]]:
    """Returns the summed loss, and the change of each weight array."""
    try:
        tasks = session.create_tasks(0)
        initial_arrays = [array.copy() for array in session.get_weight_arrays()]
        loss = sum(session.run_task(0, task).loss for task in tasks)
        session.sync_weights()
        pairs = zip(session.get_weight_arrays(), initial_arrays, strict=True)
        deltas = [array - initial for array, initial in pairs]
        return [np.array(loss), *(delta[..., :vector_size] for delta in deltas)]
    finally:
        session.close()


def _compare_sessions(
    cuda_session: Session[Any], cpu_session: Session[Any], vector_size: int
) -> None:
    results = (_train_epoch(session, vector_size) for session in (cuda_session, cpu_session))
    for actual, expected in zip(*results, strict=True):
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        if not error < _TOLERANCE:
            raise OSError(
                "the GPU kernel failed its self-check: its relative difference from the CPU "
                f"kernel is {error:.3g}, expected below {_TOLERANCE}; {CPU_HINT}"
            )


@functools.cache
def check_word2vec_kernel(device: Device, vector_size: int, skip_gram: bool) -> None:
    """Raises OSError if the GPU's result differs from the CPU's."""
    _compare_sessions(
        CudaWord2VecSession(_create_word2vec_job(vector_size, skip_gram), device),
        Word2VecSession(_create_word2vec_job(vector_size, skip_gram)),
        vector_size,
    )


@functools.cache
def check_glove_kernel(device: Device, vector_size: int) -> None:
    """Raises OSError if the GPU's result differs from the CPU's."""
    _compare_sessions(
        CudaGloVeSession(_create_glove_job(vector_size), device),
        GloVeSession(_create_glove_job(vector_size)),
        vector_size,
    )
