import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fastw2v import GloVe, KeyedVectors, Word2Vec
from fastw2v.distributed.curvature import CurvatureEstimator

PROGRAMS = Path(__file__).with_name("rank_programs.py")
ON_LOOPBACK = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]


@pytest.fixture
def launch(tmp_path):
    def run(rank_count, *arguments, succeeds=True):
        mpiexec = [Path(sys.executable).with_name("mpiexec"), *ON_LOOPBACK, "-n", str(rank_count)]
        done = subprocess.run(
            [*mpiexec, sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"UCX_TLS": "self,sm", "MPIEXEC_TIMEOUT": "120"},
            capture_output=True,
            text=True,
        )
        assert "TIMED OUT" not in done.stdout + done.stderr
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stderr

    return run


def test_damped_deltas_approximate_single_trainer():
    curvatures = np.geomspace(1e-3, 1e3, 16)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0]
    estimator = CurvatureEstimator(16)
    estimator.update_subspace((curvatures[:, None] ** 0.5 * rotation).astype(np.float32))
    summed = 8 * -np.expm1(-curvatures / 8)  # Eight ranks, each with an eighth of the writes.
    deltas = (summed @ rotation)[None].astype(np.float32)
    estimator.damp_deltas(deltas, np.ones(1, np.float32), np.full(1, 8, np.float32))
    actual = deltas[0] @ rotation.T
    np.testing.assert_allclose(
        actual, summed * (1 + curvatures / 16) / (1 + curvatures / 2), rtol=0.01
    )
    is_asymptotic = (curvatures < 0.5) | (curvatures > 300)
    single_trainer = -np.expm1(-curvatures)
    np.testing.assert_allclose(actual[is_asymptotic], single_trainer[is_asymptotic], rtol=0.04)


@pytest.mark.parametrize("rank_count", [2, 3])
def test_ranks_train_one_accurate_model(launch, topic_file, topic_purity, tmp_path, rank_count):
    launch(rank_count, PROGRAMS, "train_all_models", topic_file)
    purities = [topic_purity(KeyedVectors.load(path)) for path in tmp_path.glob("*.fw2v")]
    assert len(purities) == 6
    assert min(purities) > 0.9


def test_sharded_files_count_exactly_like_one_rank(launch, tmp_path):
    random = np.random.default_rng(0)
    lines = [
        " ".join(f"wé{i}" for i in random.integers(90, size=n))
        for n in random.integers(12, size=500)
    ]
    files = {
        "clean.txt": "\n".join(lines) + "\nrare once\n",
        "saved.txt": "\ufeff" + "\r\n\r\n".join(lines).replace(" ", "\t"),
        "one-line.txt": " ".join(lines),
        "short-line.txt": "a b c d e f g h " * 4,
        "few-lines.txt": "a b a b",
        "table.csv": "text,id\n" + "".join(f'"{line}\nend",1\n' for line in lines),
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "packed.gz").write_bytes(gzip.compress(files["clean.txt"].encode()))
    launch(4, PROGRAMS, "count_shards")


def test_more_ranks_than_lines(launch):
    launch(3, PROGRAMS, "train_few_lines")


def test_error_on_all_ranks_is_ordinary_exception(launch, topic_file):
    launch(2, PROGRAMS, "check_errors", topic_file)


@pytest.mark.parametrize(
    ("name", "failure"),
    [("word2vec", "error"), ("glove", "SIGKILL"), ("word2vec", "SIGINT"), ("glove", "SIGTERM")],
)
def test_rank_failure_aborts_job_and_checkpoint_resumes(
    launch, topic_file, tmp_path, name, failure
):
    stderr = launch(2, PROGRAMS, "train_with_failure", topic_file, name, failure, succeeds=False)
    assert failure != "error" or "injected failure" in stderr
    model_class = GloVe if name == "glove" else Word2Vec
    run = model_class.load(tmp_path / "run").state.run
    assert (run.epoch, len(run.task_losses) > 0) == (1, failure in ("SIGINT", "SIGTERM"))
    if failure == "SIGKILL":
        stderr = launch(3, PROGRAMS, "train_with_failure", topic_file, name, "none", succeeds=False)
        assert "rank_count was 2, and is now 3" in stderr
    launch(2, PROGRAMS, "train_with_failure", topic_file, name, "none")
    assert len(model_class.load(tmp_path / "run").loss_history) == 4


@pytest.mark.parametrize("exit_method", ["error", "exit"])
def test_error_in_user_script_aborts_job(launch, topic_file, exit_method):
    assert "script failure" in launch(
        2, PROGRAMS, "fail_between_calls", topic_file, exit_method, succeeds=False
    )


@pytest.mark.parametrize("model", ["skipgram", "glove"])
def test_command_trains_on_ranks(launch, topic_file, topic_purity, tmp_path, model):
    command = ["-m", "fastw2v", "train", topic_file, "--model", model, "--size", "20", "-o", "v"]
    assert launch(2, *command, "--mpi").count("from 120,000 words") == 1
    assert topic_purity(KeyedVectors.load_word2vec_format(tmp_path / "v")) > 0.9


def test_command_errors_are_reported_once(launch, topic_file, tmp_path):
    command = ["-m", "fastw2v", "train", "-o", "v"]
    assert "add --mpi" in launch(2, *command, topic_file, succeeds=False)
    assert launch(2, *command, "absent", "--mpi", succeeds=False).count("No such file") == 1
    (tmp_path / "bad").write_bytes(topic_file.read_bytes() + b"\xff\n")
    stderr = launch(2, *command, "bad", "--mpi", succeeds=False)
    assert "not valid UTF-8" in stderr
    assert "rank 1 has failed" in stderr
    assert not (tmp_path / "v").exists()
