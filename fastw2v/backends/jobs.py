"""What a model hands to a back end, and the interface of a back end."""

from typing import Any, NamedTuple, Protocol

from fastw2v.counts.tiles import Tiles
from fastw2v.parameters.glove_config import GloVeConfig
from fastw2v.parameters.glove_weights import GloVeWeights
from fastw2v.parameters.sampling import SamplingTables
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.parameters.word2vec_weights import InputMap, Word2VecWeights
from fastw2v.text.corpus import Corpus
from fastw2v.training.schedule import LinearSchedule
from fastw2v.training.session import Session
from fastw2v.training.state import Run


class Word2VecJob(NamedTuple):
    """The inputs of one word2vec run.

    Attributes:
        earlier_epochs: The epochs of earlier runs. With the seed, they select the random stream.
        task_layout: `Run.task_layout`. A session fills it if it is empty, and otherwise obeys it.
        shard_index: Selects the random stream when the corpus is one shard of several.
        steps_per_epoch: How often the caller joins all threads within an epoch.
    """

    config: Word2VecConfig
    weights: Word2VecWeights
    tables: SamplingTables
    corpus: Corpus
    input_map: InputMap
    schedule: LinearSchedule
    earlier_epochs: int
    task_layout: list[int]
    shard_index: int = 0
    steps_per_epoch: int = 1


class GloVeJob(NamedTuple):
    """The inputs of one GloVe run.

    Attributes:
        earlier_epochs: As for `Word2VecJob`.
        run: The position. A session reads the completed tasks, and sets `task_layout`.
        shard_count: The number of shards, if `tiles` is one of several.
    """

    config: GloVeConfig
    weights: GloVeWeights
    tiles: Tiles
    earlier_epochs: int
    run: Run
    shard_count: int = 1


class Backend(Protocol):
    """Creates the sessions of one kind of device."""

    def create_word2vec_session(self, job: Word2VecJob) -> Session[Any]: ...

    def create_glove_session(self, job: GloVeJob) -> Session[Any]: ...
