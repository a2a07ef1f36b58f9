"""The CUDA kernels against the NumPy reference, through the sessions that train real models."""

import itertools

import numpy as np
import pytest
from cuda_reference import Word2VecReference, train_glove_records
from emulated_cupy import EmulatedCupy

from fastw2v import Corpus
from fastw2v._native.word2vec import InputRows
from fastw2v.backends.cpu.word2vec import Word2VecSession
from fastw2v.backends.cuda.device import open_device
from fastw2v.backends.cuda.glove import CudaGloVeSession, choose_run_multiplier
from fastw2v.backends.cuda.plan import compute_input_damping, compute_output_damping
from fastw2v.backends.cuda.word2vec import CudaWord2VecSession
from fastw2v.backends.jobs import GloVeJob, Word2VecJob
from fastw2v.counts.tiles import RECORD, TileWriter
from fastw2v.parameters.glove_config import GloVeConfig
from fastw2v.parameters.glove_weights import GloVeWeights
from fastw2v.parameters.sampling import SamplingTables
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import InputMap, Word2VecWeights
from fastw2v.training.schedule import LinearSchedule
from fastw2v.training.state import Run

WORD_COUNT = 30
SENTENCE_LENGTHS = 0, 1, 7, 0, 0, 130, 2, 1, 40, 3, 0


def create_word2vec_job(lengths=SENTENCE_LENGTHS, has_subwords=False, scale=1, **settings):
    """The corpus has unknown tokens, and some rows are frozen or slowed."""
    config = Word2VecConfig(**{"vector_size": 22, "sample": 0.02, "alpha": 0.1} | settings)
    random = np.random.default_rng(0)
    ids = [(random.random(length) ** 2 * (WORD_COUNT + 3)).astype(int) for length in lengths]
    corpus = Corpus([sentence.tolist() for sentence in ids])
    word_rows = np.array([key if key < WORD_COUNT else -1 for key in corpus.index_to_key], np.int32)
    counts = np.bincount(np.concatenate(ids), minlength=WORD_COUNT)[:WORD_COUNT] + 1
    input_rows = None
    input_count = WORD_COUNT
    if has_subwords:
        input_count = 50
        rows = [
            np.sort(random.integers(input_count, size=1 + 7 * i % 16)) for i in range(WORD_COUNT)
        ]
        input_rows = InputRows(np.cumsum([0, *map(len, rows)]), np.concatenate(rows))
    deviation = scale / config.vector_size**0.5
    inputs = random.normal(0, deviation, (input_count, config.vector_size))
    weights = Word2VecWeights(inputs.astype(np.float32))
    weights.locks = random.choice(np.float32([0, 0.5, 1, 1]), input_count)
    weights.create_outputs(config, counts)
    for output in weights.outputs.values():
        output[:] = random.normal(0, deviation, output.shape)
    tables = SamplingTables(config, counts, weights.tree_links)
    input_map = InputMap(word_rows, input_rows)
    return Word2VecJob(config, weights, tables, corpus, input_map, LinearSchedule(config, 2), 0, [])


def train_epoch(session):
    """Returns the summed units, loss and terms."""
    results = [session.run_task(0, task) for task in session.create_tasks(0)]
    session.sync_weights()
    session.close()
    return np.sum(results, axis=0)


def check_word2vec_epoch(job, device):
    session = CudaWord2VecSession(job, device)
    input_scales = compute_input_damping(job, session.plan) * job.weights.locks
    output_scales = compute_output_damping(job, session.plan)
    reference = Word2VecReference(job, session.plan, input_scales, output_scales)
    frozen_rows = job.weights.inputs[job.weights.locks == 0]
    unit_count, loss, term_count = train_epoch(session)
    reference.train_epoch()
    assert unit_count == job.corpus.total_words
    assert term_count == reference.term_count > 0
    assert loss == pytest.approx(reference.loss, rel=1e-4)
    np.testing.assert_allclose(job.weights.inputs, reference.inputs, atol=2e-4)
    outputs = np.concatenate(list(job.weights.outputs.values()))
    np.testing.assert_allclose(outputs, reference.outputs, atol=2e-4)
    assert job.weights.inputs[job.weights.locks == 0].tobytes() == frozen_rows.tobytes()


@pytest.mark.usefixtures("single_warp", "short_tasks")
@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hs": 1, "negative": 0},
        {"hs": 1, "negative": 14, "window": 2},
        {"shared_negatives": False, "cbow_mean": 0, "shrink_windows": False, "sample": 0},
        {"window": 1, "negative": 1},
        {"window": 2**31 - 1, "alpha": 0.01, "negative": 2},
        {"has_subwords": True},
        {"scale": 5, "alpha": 0.01},
    ],
    ids=str,
)
def test_word2vec_matches_reference(device, sg, settings):
    check_word2vec_epoch(create_word2vec_job(sg=sg, **settings), device)


@pytest.mark.usefixtures("single_warp")
@pytest.mark.parametrize(("sg", "vector_size"), [(1, 300), (0, 1030)])
def test_word2vec_matches_reference_on_long_rows(device, sg, vector_size):
    check_word2vec_epoch(create_word2vec_job(sg=sg, vector_size=vector_size), device)


@pytest.mark.usefixtures("emulator", "single_warp")
def test_word2vec_matches_reference_with_scalar_atomics(install_cupy):
    install_cupy(EmulatedCupy(architecture=75))
    check_word2vec_epoch(create_word2vec_job(), open_device())


@pytest.mark.parametrize("sg", [0, 1])
def test_concurrent_warps_train_the_windows_of_the_cpu(device, monkeypatch, sg):
    monkeypatch.setattr("fastw2v.backends.cuda.plan._MAX_BATCH_LENGTH", 20)
    settings = {"lengths": SENTENCE_LENGTHS * 6, "sg": sg, "hs": 1, "negative": 0, "alpha": 1e-3}
    settings |= {"shrink_windows": False, "window": 3}
    job = create_word2vec_job(**settings)
    cpu_job = create_word2vec_job(**settings)
    initial_inputs = job.weights.inputs.copy()
    session = CudaWord2VecSession(job, device)
    assert session.plan.warps_per_stream > 8
    totals = train_epoch(session)
    expected_totals = train_epoch(Word2VecSession(cpu_job._replace(task_layout=job.task_layout)))
    np.testing.assert_array_equal(totals[::2], expected_totals[::2])
    assert totals[1] == pytest.approx(expected_totals[1], rel=1e-3)
    error = np.linalg.norm(job.weights.inputs - cpu_job.weights.inputs)
    assert error < 0.05 * np.linalg.norm(cpu_job.weights.inputs - initial_inputs)


@pytest.mark.usefixtures("single_warp")
def test_streamed_corpus_matches_reference(device, monkeypatch):
    monkeypatch.setattr("fastw2v.backends.cuda.plan._MAX_BATCH_LENGTH", 10)
    monkeypatch.setattr("fastw2v.backends.cpu.chunks._SECTION_TOKENS", 64)
    monkeypatch.setattr("fastw2v.backends.cuda.corpus_spans._MARGIN_TOKENS", 5)
    monkeypatch.setattr("fastw2v.backends.cuda.corpus_spans._MIN_CONTEXT_TOKENS", 0)
    uploaded_lengths = []
    upload = device.upload

    def record_upload(array):
        if array is not None and array.dtype == np.int32:
            uploaded_lengths.append(len(array))
        return upload(array)

    monkeypatch.setattr(device, "upload", record_upload)
    job = create_word2vec_job(SENTENCE_LENGTHS * 3, window=2)
    check_word2vec_epoch(job, device)
    assert 0 < max(uploaded_lengths) < job.corpus.total_words / 3


def create_glove_job(counts, **settings):
    """Stores each band of a dense array in two pieces."""
    writer = TileWriter(counts.shape, memory=2**30)
    band_count = writer.band_count
    for band, half in itertools.product(range(band_count), range(2)):
        tiles = []
        for column_band in range(band_count):
            tile = counts[band::band_count, column_band::band_count]
            rows, columns = tile.nonzero()
            records = np.rec.fromarrays([columns, rows, tile[rows, columns]], RECORD)
            tiles.append(np.asarray(records[(rows > len(tile) // 2) == half]).view(np.uint64))
        writer.add_piece(band, np.concatenate(tiles), np.cumsum([0, *map(len, tiles)]))
    config = GloVeConfig(**{"vector_size": 22, "x_max": 10} | settings)
    weights = GloVeWeights(counts.shape, config.vector_size, seed=1)
    return GloVeJob(config, weights, writer.finish(), 0, Run({}, dict))


def copy_parameters(weights):
    parts = weights.words, weights.contexts
    return [part.get_parameters(np.arange(part.row_count)).astype(float) for part in parts]


@pytest.mark.usefixtures("single_warp")
@pytest.mark.parametrize(
    "settings", [{}, {"grad_clip": 0.3}, {"vector_size": 150, "alpha": 0.5}], ids=str
)
def test_glove_matches_reference(device, monkeypatch, settings):
    """Long vectors and large counts reach the damping of large errors."""
    monkeypatch.setattr("fastw2v.backends.cuda.glove.choose_run_multiplier", lambda _: 1)
    random = np.random.default_rng(0)
    counts = np.exp(random.normal(2, 3, (14, 14))) * (random.random((14, 14)) < 0.6)
    counts[8:] = 0
    job = create_glove_job(counts, **settings)
    for part in job.weights.words, job.weights.contexts:
        part.rows[:, :, 0] *= 14 * job.config.vector_size**0.5
    locks = random.choice(np.float32([0, 0.5, 1, 1]), 14)
    job.weights.set_locks(locks, "sum")
    initial = copy_parameters(job.weights)
    totals = train_epoch(CudaGloVeSession(job, device))
    actual = copy_parameters(job.weights)

    records = [(row, column, counts[row, column]) for row, column in np.argwhere(counts)]
    matches = []
    for start in range(0, len(records), 16):  # The first run is random.
        expected = [parameters.copy() for parameters in initial]
        cost = train_glove_records(job.config, *expected, locks, records[start:] + records[:start])
        if np.allclose(actual, expected, rtol=1e-3, atol=1e-4):
            matches.append([len(records), cost, len(records)])
    np.testing.assert_allclose([totals], matches, rtol=1e-4)
    frozen = np.s_[:, locks == 0, :, :-1]
    np.testing.assert_array_equal(np.array(actual)[frozen], np.array(initial)[frozen])


@pytest.mark.usefixtures("short_tasks")
@pytest.mark.parametrize("max_resident_bytes", [0, 2**30])
@pytest.mark.parametrize("density", [0.002, 0.6])
def test_glove_applies_each_update_once(device, monkeypatch, max_resident_bytes, density):
    """The weight f(x) is so small that each bias is the sum of its records' gradients."""
    monkeypatch.setattr("fastw2v.backends.cuda.glove._MAX_RESIDENT_BYTES", max_resident_bytes)
    monkeypatch.setattr("fastw2v.backends.cuda.glove._MIN_ROWS_PER_WARP", 4)
    random = np.random.default_rng(0)
    counts = random.uniform(2, 9, (140, 70)) * (random.random((140, 70)) < density)
    job = create_glove_job(counts, x_max=1e7, alpha=1)
    job = job._replace(weights=GloVeWeights(counts.shape, 22, seed=None))
    assert job.tiles.band_count == 4
    assert train_epoch(CudaGloVeSession(job, device))[0] == np.count_nonzero(counts)
    gradients = counts / 1e7 * np.log(counts.clip(1))
    np.testing.assert_allclose(job.weights.words.copy_biases(), gradients.sum(1), rtol=1e-3)
    np.testing.assert_allclose(job.weights.contexts.copy_biases(), gradients.sum(0), rtol=1e-3)


def test_run_multiplier_visits_every_run():
    for run_count in range(1, 200):
        runs = np.arange(run_count) * choose_run_multiplier(run_count) % run_count
        assert sorted(runs) == list(range(run_count))
