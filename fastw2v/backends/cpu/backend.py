"""Selects the CPU session for a job."""

from typing import Any

from fastw2v.backends.cpu.exact_softmax import ExactSoftmaxSession
from fastw2v.backends.cpu.glove import GloVeSession
from fastw2v.backends.cpu.word2vec import Word2VecSession
from fastw2v.backends.jobs import GloVeJob, Word2VecJob
from fastw2v.training.session import Session


class CpuBackend:
    """Trains on the SIMD kernels, or for the exact softmax on NumPy."""

    def create_word2vec_session(self, job: Word2VecJob) -> Session[Any]:
        return ExactSoftmaxSession(job) if job.config.softmax else Word2VecSession(job)

    def create_glove_session(self, job: GloVeJob) -> Session[Any]:
        return GloVeSession(job)
