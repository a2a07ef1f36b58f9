"""Creates the GPU session for a job."""

from typing import Any

from fastw2v.backends.cuda.device import CPU_HINT, open_device
from fastw2v.backends.cuda.glove import CudaGloVeSession
from fastw2v.backends.cuda.self_check import check_glove_kernel, check_word2vec_kernel
from fastw2v.backends.cuda.word2vec import CudaWord2VecSession
from fastw2v.backends.jobs import GloVeJob, Word2VecJob
from fastw2v.parameters.config import ModelConfig
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.training.session import Session


class CudaBackend:
    """Trains on the first visible GPU. It raises at once if the config cannot train there."""

    def __init__(self, config: ModelConfig, rank_count: int) -> None:
        if isinstance(config, Word2VecConfig) and config.softmax:
            raise ValueError(f"the exact softmax has no GPU kernel, got softmax=True; {CPU_HINT}")
        if rank_count > 1:
            raise ValueError(f"a GPU trains in one process, got {rank_count} ranks; {CPU_HINT}")
        self._device = open_device()

    def create_word2vec_session(self, job: Word2VecJob) -> Session[Any]:
        check_word2vec_kernel(self._device, job.config.vector_size, bool(job.config.sg))
        return CudaWord2VecSession(job, self._device)

    def create_glove_session(self, job: GloVeJob) -> Session[Any]:
        check_glove_kernel(self._device, job.weights.vector_size)
        return CudaGloVeSession(job, self._device)
