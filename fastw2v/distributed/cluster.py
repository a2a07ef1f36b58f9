"""The collective operations that a model needs. One process is the trivial cluster."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

from fastw2v._runtime.communicator import Communicator
from fastw2v.backends.jobs import Backend, GloVeJob, Word2VecJob
from fastw2v.counts.cooccurrence import Cooccurrence
from fastw2v.distributed.glove import create_glove_session
from fastw2v.distributed.word2vec import create_word2vec_session
from fastw2v.io import archive
from fastw2v.text.corpus import Corpus
from fastw2v.text.sharding import gather_word_counts
from fastw2v.text.vocabulary import MAX_RARE_WORDS, CountedTokens, FrequencyTable
from fastw2v.training.session import Session
from fastw2v.training.state import Fingerprints


class Cluster:
    """Every rank must make the same calls in the same order.

    Args:
        comm: An mpi4py communicator, or None.
    """

    def __init__(self, comm: Any = None) -> None:
        self.communicator = Communicator.wrap(comm)
        self.size = self.communicator.size

    def resolve_arguments(self, seed: int | None, workers: int | None) -> dict[str, int]:
        """Returns a seed that all ranks share, and this rank's number of workers."""
        if seed is None:
            seed = self.communicator.all_gather(int.from_bytes(os.urandom(4)))[0]
        return {"seed": seed, "workers": self.communicator.resolve_workers(workers)}

    def guard(self) -> contextlib.AbstractContextManager[None]:
        """Ends the job if the block fails on only some of the ranks."""
        return self.communicator.guard()

    def require_equal(self, get_values: Callable[[], dict[str, Any]]) -> None:
        """Raises on every rank if a value differs. One process does not compute them."""
        if self.size > 1:
            self.communicator.require_equal(get_values())

    def compute_sum(self, value: int) -> int:
        return self.communicator.all_reduce_sum(value)

    def compute_max(self, value: int) -> int:
        return max(self.communicator.all_gather(value))

    def count_words(self, corpus: Corpus, min_count: int) -> CountedTokens:
        """Returns the counts of all shards. Those below `min_count` may be incomplete."""
        if self.size == 1:
            return corpus
        keys, counts = gather_word_counts(corpus, self.communicator, min_count, MAX_RARE_WORDS)
        return FrequencyTable(keys, counts, corpus.text_settings)

    def combine_fingerprints(self, fingerprints: Fingerprints) -> Fingerprints:
        """Returns fingerprints of all shards together, in the form that checkpoints store."""
        if self.size == 1:
            return fingerprints
        labeled = {f"the {name}": value for name, value in fingerprints.items()}
        encoded = archive.encode_json(self.communicator.all_gather(labeled))
        combined = f"{self.size} shares with {archive.compute_checksum(encoded)}"
        return dict.fromkeys(fingerprints, combined)

    def run_on_root(self, action: Callable[[], None]) -> None:
        """Runs `action` on rank 0. Every rank waits for it, and raises its error."""
        failure = None
        try:
            if self.communicator.rank == 0:
                action()
        except (OSError, TypeError, ValueError) as error:
            failure = error
        if root_failure := self.communicator.all_gather(failure)[0]:
            raise root_failure

    def create_word2vec_session(self, backend: Backend, job: Word2VecJob) -> Session[Any]:
        if self.size == 1:
            return backend.create_word2vec_session(job)
        return create_word2vec_session(job, self.communicator)

    def create_glove_session(
        self, backend: Backend, job: GloVeJob, counts: Cooccurrence
    ) -> Session[Any]:
        if self.size == 1:
            return backend.create_glove_session(job)
        return create_glove_session(job, counts, self.communicator)
