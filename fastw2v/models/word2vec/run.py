"""One call of `Word2Vec.train`: its learning rates, its job and its session."""

import time
import warnings
from typing import Any, NamedTuple

from fastw2v._runtime.validation import validate_float, validate_positive
from fastw2v.backends.jobs import Backend, Word2VecJob
from fastw2v.models.launcher import RunLauncher
from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.text.corpus import Corpus
from fastw2v.text.vocabulary import Rows
from fastw2v.training.schedule import LinearSchedule
from fastw2v.training.state import Run


class RunSummary(NamedTuple):
    """Attributes:
    kept_token_count: The expected number of tokens in an epoch after subsampling, on all ranks.
    """

    kept_token_count: int
    seconds: float
    final_rate: float


class Word2VecRun(NamedTuple):
    """Trains the binding's weights. What differs between the models is in their bindings."""

    config: Word2VecConfig
    binding: Word2VecBinding
    launcher: RunLauncher

    def resolve_rates(self, start_alpha: float | None, end_alpha: float | None) -> dict[str, Any]:
        """Returns the run's initial rates. A callback may have changed the model's since."""
        run = self.launcher.state.run if self.launcher.options.resume else None
        rates = {
            name: run.settings[name] if run else getattr(self.config, name)
            for name in ("alpha", "min_alpha")
        }
        if start_alpha is not None:
            rates["alpha"] = validate_positive("start_alpha", start_alpha)
        if end_alpha is not None:
            rates["min_alpha"] = validate_float("end_alpha", end_alpha, 0)
        return rates

    def compute_epoch_fraction(
        self, corpus: Corpus, token_count: int, total_examples: int | None, total_words: int | None
    ) -> float:
        """Returns the fraction of an epoch's learning rate decay that one pass over `corpus` is."""
        document_count = self.launcher.cluster.compute_sum(len(corpus))
        if total_examples:
            return min(1.0, document_count / validate_positive("total_examples", total_examples))
        return min(1.0, token_count / validate_positive("total_words", total_words or 1))

    def train(
        self, backend: Backend, corpus: Corpus, rows: Rows, settings: dict[str, Any]
    ) -> RunSummary:
        """Starts or resumes the run. `rows` has the vocabulary row of each token id, or -1."""
        config, binding, launcher = self
        cluster = launcher.cluster
        if not launcher.state.loss_history:
            binding.validate_document_length(cluster.compute_max(corpus.max_document_length))
        with launcher.state.lock.write_lock():
            tag_rows = binding.map_tags(corpus)
        with binding.lock_keys():
            run = launcher.select_run(settings, lambda: binding.compute_fingerprints(corpus, rows))
            self._apply_settings(settings, run)
            job = Word2VecJob(
                config,
                binding.weights,
                binding.get_tables(),
                corpus,
                binding.create_input_map(rows)._replace(tag_rows=tag_rows),
                LinearSchedule(config, settings["epochs"], settings["epoch_fraction"]),
                launcher.count_earlier_epochs(run),
                run.task_layout,
            )
            start_time = time.monotonic()
            launcher.train(cluster.create_word2vec_session(backend, job), run)
        kept_count = corpus.counts[rows >= 0] @ job.tables.keep_probabilities[rows[rows >= 0]]
        return RunSummary(
            cluster.compute_sum(round(float(kept_count))),
            time.monotonic() - start_time,
            job.schedule.get_rate(job.schedule.epochs),
        )

    def _apply_settings(self, settings: dict[str, Any], run: Run) -> None:
        config = self.config
        config.epochs = settings["epochs"]
        if run is not self.launcher.state.run:
            config.alpha = settings["alpha"]
            config.min_alpha = settings["min_alpha"]
        if config.alpha < config.min_alpha:
            message = f"alpha={config.alpha:g} is below min_alpha={config.min_alpha:g}"
            warnings.warn(f"{message}, so the learning rate is min_alpha", stacklevel=5)
