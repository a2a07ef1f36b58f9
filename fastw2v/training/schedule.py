"""word2vec's learning rate schedule."""

from typing import NamedTuple

from fastw2v.parameters.word2vec_config import Word2VecConfig


class LinearSchedule(NamedTuple):
    """Decays from `config.alpha` to `config.min_alpha`, and never goes below the latter.

    The config is read for each task, so a callback's change takes effect, as in gensim.

    Attributes:
        epoch_fraction: The fraction of a nominal epoch that the corpus covers.
    """

    config: Word2VecConfig
    epochs: int
    epoch_fraction: float = 1.0

    def get_rate(self, epoch: int, corpus_fraction: float = 0.0) -> float:
        """Returns the learning rate after `corpus_fraction` of the corpus in `epoch`."""
        final_rate = max(0.0, self.config.min_alpha)
        progress = (epoch + corpus_fraction * self.epoch_fraction) / self.epochs
        return final_rate + max(0.0, self.config.alpha - final_rate) * (1 - progress)
