"""Trains skip-gram and CBOW with Hogwild threads on the SIMD kernel."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.word2vec import Word2VecKernel
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v.backends.cpu.chunks import (
    Chunk,
    build_token_rules,
    compute_learning_rate,
    format_error_hint,
    generate_chunks,
)
from fastw2v.backends.cpu.plan import count_hot_rows, count_outputs, plan_minibatch, plan_run
from fastw2v.backends.jobs import Word2VecJob
from fastw2v.io.mapping import check_mapping
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import OUTPUT_NAMES, list_outputs
from fastw2v.text.corpus import Corpus
from fastw2v.training.session import Session, TaskResult, check_weight_range


def create_kernel(
    config: Word2VecConfig, corpus: Corpus, rules: NDArray[np.uint32], **arguments: Any
) -> Word2VecKernel:
    """Returns a kernel for the corpus and the config's windows. `arguments` give the rest."""
    shrink_windows = config.shrink_windows and config.document_mode != "dm_concat"
    return Word2VecKernel(
        instruction_set=instruction_set(),
        ids=corpus.ids,
        offsets=corpus.offsets,
        rules=rules,
        window=max(1, config.window),
        skip_gram=bool(config.sg),
        cbow_mean=bool(config.cbow_mean),
        **{"shrink_windows": shrink_windows, **arguments},
    )


class Word2VecSession(Session[Chunk]):
    """Trains the job's weights in place.

    Attributes:
        context_size: The approximate mean number of words in a window.
        matrices: The trained matrices by name, each (row_count, vector_size).
    """

    unit = "words"

    def __init__(self, job: Word2VecJob) -> None:
        config = job.config
        self.job = job
        self.units_per_epoch = job.corpus.total_words
        self.error_hint = format_error_hint(job)
        mean_window = config.window * (1 if config.shrink_windows else 2) + 1
        self.context_size = min(mean_window, job.corpus.max_document_length)
        # Untrained vectors lose ln 2 per output.
        self.divergence_threshold = 30 * count_outputs(config, job.tables)
        plan = plan_run(job, self.context_size)
        # A resumed run keeps its tasks, whatever the thread count.
        job.task_layout[:] = job.task_layout or [plan.batch_length, plan.batches_per_chunk]
        self._plan = plan._replace(
            batch_length=job.task_layout[0], batches_per_chunk=job.task_layout[1]
        )
        self.thread_count = plan.thread_count
        self._rules = build_token_rules(job.input_map.word_rows, job.tables.keep_probabilities)
        self.matrices: dict[str, Floats] = {}

    def create_tasks(self, epoch: int) -> Iterable[Chunk]:
        """Creates the kernel too, since a callback may have replaced a matrix or the locks."""
        job = self.job
        names = list_outputs(job.config)
        outputs = {name: job.weights.get_padded_output(name) for name in names}
        self.matrices = {"vectors": job.weights.inputs}
        self.matrices |= {name: job.weights.outputs[name] for name in names}
        if job.weights.tag_inputs is not None:
            self.matrices["tags"] = job.weights.tag_inputs
        self._kernel = create_kernel(
            job.config,
            job.corpus,
            self._rules,
            inputs=job.weights.inputs,
            input_rows=job.input_map.input_rows,
            locks=job.weights.locks,
            word_outputs=outputs.get("syn1neg"),
            noise=job.tables.noise_sampler,
            negative=job.config.negative,
            tree_outputs=outputs.get("syn1"),
            tree=job.tables.tree,
            hot_row_counts=[
                count_hot_rows(job, self._plan, name) for name in ("vectors", *OUTPUT_NAMES)
            ],
            minibatch=plan_minibatch(job, self._plan),
            document_mode=job.config.document_mode,
            tag_inputs=job.weights.tag_inputs,
            tag_rows=job.input_map.tag_rows,
            tag_locks=job.weights.tag_locks,
            null_word=job.input_map.null_word,
        )
        byte_count = self._kernel.workspace_bytes
        self._workspaces = [np.empty(byte_count, np.uint8) for _ in range(self.thread_count)]
        return generate_chunks(job, epoch)

    def run_task(self, thread_index: int, chunk: Chunk) -> TaskResult:
        check_mapping(self.job.corpus.ids)
        result = self._kernel.train_chunk(
            self._workspaces[thread_index],
            chunk.batch_starts,
            self._plan.batch_length,
            self._plan.batches_per_round,
            chunk.seed,
            *compute_learning_rate(self.job, chunk),
        )
        return TaskResult(*result)

    def get_weight_arrays(self) -> list[Floats]:
        return list(self.matrices.values())

    def sync_weights(self) -> None:
        self.job.weights.update_vectors()

    def check_finite(self) -> bool:
        """A corpus far smaller than the vocabulary costs only a scan of its own words' rows.

        Any other row changes by a multiple of those, which the learning rate bounds.
        """
        arrays = self.get_weight_arrays()
        has_word_rows_only = "tags" not in self.matrices and not self.job.input_map.input_rows
        if has_word_rows_only and 16 * self.units_per_epoch < len(arrays[0]):
            word_rows = self.job.input_map.word_rows
            arrays = [array[word_rows[word_rows >= 0]] for array in arrays]
        return check_weight_range(arrays, self.thread_count)
