"""The base class of the models: storage, pretrained vectors, freezing, and the start of a run."""

import contextlib
import dataclasses
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastw2v._runtime.gensim_names import reject_private_overrides
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v._runtime.keys import Key
from fastw2v._runtime.validation import NoVocabularyError, reject_string, validate_integer
from fastw2v.backends.cpu.backend import CpuBackend
from fastw2v.backends.jobs import Backend
from fastw2v.distributed.cluster import Cluster
from fastw2v.io import archive
from fastw2v.io.attributes import decode_attributes, encode_attributes
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable
from fastw2v.models.binding import VectorBinding, validate_locks
from fastw2v.models.corpus_cache import CorpusCache
from fastw2v.models.delegation import Component, Delegate
from fastw2v.models.launcher import RunLauncher, RunOptions, check_checkpoint_path
from fastw2v.models.migration import migrate_version_1
from fastw2v.models.pretrained import match_pretrained_vectors
from fastw2v.parameters.config import ModelConfig, validate_flag
from fastw2v.text.vocabulary import Vocabulary
from fastw2v.training.callbacks import Callback, validate_callbacks
from fastw2v.training.checkpoint import DEFAULT_CHECKPOINT_SECONDS
from fastw2v.training.progress import add_reporter
from fastw2v.training.state import TrainingState
from fastw2v.vectors.keyed_vectors import KeyedVectors


@dataclasses.dataclass
class Statistics:
    """Figures that a model reports as attributes. Field names are public, and are stored."""


class EmbeddingModel[Config: ModelConfig, Binding: VectorBinding](Storable):
    """A trainer of word vectors. Each field of its config is also an attribute of the model."""

    _CONFIG_CLASS: ClassVar[type[Any]]
    _STATISTICS_CLASS: ClassVar[type[Any]] = Statistics
    _SCHEMA_ATTRIBUTES = frozenset(
        {"_config", "_statistics", "_state", "_binding", "_cluster", "_corpus_cache", "_first_run"}
        | {"_progress"}
    )
    _HAS_CUDA_KERNEL: ClassVar[bool] = False

    config = Component[Config]("_config", "The settings.")
    state = Component[TrainingState]("_state", "The loss history and the position of a run.")
    vocabulary = Component[Vocabulary]("_binding.vocabulary", "The keys of the weights' rows.")
    loss_history = Delegate[list[float]]("_state.loss_history", "The mean loss of each epoch.")
    running_training_loss = Delegate[float](
        "_state.running_training_loss", "The summed loss of the latest run."
    )

    if TYPE_CHECKING:  # The delegates that `__init_subclass__` adds, and user attributes.

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_CONFIG_CLASS" in vars(cls):
            for owner, fields in (
                ("_config", cls._CONFIG_CLASS),
                ("_statistics", cls._STATISTICS_CLASS),
            ):
                for field in dataclasses.fields(fields):
                    setattr(cls, field.name, Delegate(f"{owner}.{field.name}"))

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        """Takes a subclass constructor's arguments by name."""
        cluster = Cluster(arguments.get("comm"))
        resolved = cluster.resolve_arguments(arguments["seed"], arguments.get("workers"))
        self._create_components(self._CONFIG_CLASS.from_mapping({**arguments, **resolved}))
        self._cluster = cluster
        self._validate_config()
        options = RunOptions(
            **{field.name: arguments[field.name] for field in dataclasses.fields(RunOptions)}
        )
        if options.checkpoint is not None:  # Fails before the corpus is read.
            check_checkpoint_path(options.checkpoint, self._KIND, options.resume)
        elif options.resume:
            raise ValueError("a new model can resume only from a file; pass checkpoint=...")
        self._first_run = options
        self._progress: bool | None = _validate_progress(arguments.get("progress"))
        self._binding = self._create_binding()

    def _create_components(self, config: Config) -> None:
        self._config = config
        self._statistics = self._STATISTICS_CLASS()
        self._state = TrainingState()
        self._cluster = Cluster()
        self._corpus_cache: CorpusCache[Any] = CorpusCache()
        self._progress = None
        self._first_run = RunOptions([], None, DEFAULT_CHECKPOINT_SECONDS, False)

    @abstractmethod
    def _create_binding(self) -> Binding:
        """Returns a binding with an empty vocabulary."""

    def _validate_config(self) -> None:
        reject_private_overrides(self)
        self._config.validate()
        instruction_set()
        self._create_backend()  # An unusable device fails before the corpus is read.

    def _create_backend(self) -> Backend:
        if self._config.device == "cpu":
            return CpuBackend()
        if not self._HAS_CUDA_KERNEL:
            raise ValueError(f"{self._KIND} cannot train on a GPU; set device='cpu'")
        from fastw2v.backends.cuda.backend import CudaBackend

        return CudaBackend(self._config, self._cluster.size)

    @property
    def wv(self) -> KeyedVectors:
        """The word vectors. Edits of them, and of their `vectors_lockf`, act on the model."""
        return self._binding.wv

    def __repr__(self) -> str:
        """Shows the size, the settings that differ from their defaults, and the training so far."""
        parts = [f"vocab={len(self._binding.vocabulary)}", f"vector_size={self.vector_size}"]
        parts += [
            f"{name}={value!r:.40}"
            for name, value in self._config.to_dict().items()
            if name not in ("vector_size", "workers")
            if isinstance(value, int | float | str) and value != getattr(self._CONFIG_CLASS, name)
        ]
        if losses := self._state.loss_history:
            parts.append(f"loss {losses[-1]:.4g} after epoch {len(losses)}")
        return f"{type(self).__name__}<{', '.join(parts)}>"

    def start_from(
        self,
        vectors: "KeyedVectors | EmbeddingModel[Any, Any] | Mapping[Key, ArrayLike] | Path",
        freeze: bool = False,
    ) -> list[Key]:
        """Copies pretrained vectors to the words that have one. Call it after `build_vocab`.

        Args:
            vectors: Vectors, a model, a dict, or a file in any format that fastw2v reads.
            freeze: Keeps those words' vectors unchanged in all later training.

        Returns:
            The words that were found.
        """
        with self._reserve():
            self._require_vocabulary()
            with self._state.lock.write_lock():
                self._binding.apply_edits()
                self._binding.prepare_weights()
                rows, pretrained = match_pretrained_vectors(vectors, self.wv)
                self.wv.vectors[rows] = pretrained
                checksum = archive.compute_checksum(rows, pretrained)
                self._state.pretrained_fingerprint = f"{len(rows):,} words with {checksum}"
            words = [self.wv.index_to_key[row] for row in rows]
        if freeze:
            self.freeze(words)
        return words

    def freeze(self, words: Iterable[Key] | None = None) -> None:
        """Keeps vectors bitwise unchanged in later training.

        Args:
            words: The words to freeze. The default is all.
        """
        self._set_locks(words, 0)

    def unfreeze(self, words: Iterable[Key] | None = None) -> None:
        """Lets vectors be trained again.

        Args:
            words: The words to unfreeze. The default is all.
        """
        self._set_locks(words, 1)

    def _set_locks(self, words: Iterable[Key] | None, factor: float) -> None:
        reject_string("words", words)
        with self._reserve(), self._state.lock.write_lock():
            self._require_vocabulary()
            self._binding.apply_edits()
            wv = self.wv
            rows = slice(None) if words is None else [wv.get_index(word) for word in words]
            locks = validate_locks(wv.vectors_lockf, len(wv))
            locks = np.ones(len(wv), np.float32) if locks is None else locks
            locks[rows] = factor
            wv.vectors_lockf = locks

    def save(
        self,
        fname: Path,
        separately: object = None,
        sep_limit: object = None,
        ignore: Iterable[str] = (),
        pickle_protocol: object = None,
    ) -> None:
        """Writes the whole model as one native file. An existing file survives any failure.

        It is safe from a callback or another thread: training waits meanwhile, and can be resumed
        from the file.

        Args:
            fname: The file.
            ignore: Names of your own attributes to omit.
            separately: Accepted from gensim code, and unused, as are the other two arguments.

        Raises:
            TypeError: An attribute would not load equal.
        """
        self._save(fname, ignore)

    @classmethod
    def load(cls, fname: Path, mmap: str | None = None) -> Self:
        """Reads a saved model or a checkpoint. It never runs code from the file.

        Args:
            fname: The file.
            mmap: As for `KeyedVectors.load`. Training copies mapped arrays into memory.

        Returns:
            An instance of the class that this is called on.
        """
        return cls._load(fname, mmap)

    @contextlib.contextmanager
    def _lock_for_export(self) -> Iterator[bool]:
        with self._state.lock.write_lock():
            if self._state.active_session:
                self._state.active_session.sync_weights()
            yield self._state.is_busy

    def _export_arrays(self) -> archive.Contents:
        self._binding.apply_edits()
        return {
            **encode_attributes("config", self._config.to_dict()),
            **encode_attributes("statistics", vars(self._statistics)),
            **self._state.export_arrays(),
            **self._binding.export_arrays(),
        }

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        if version == 1:
            attributes = archive.decode_json(arrays["attributes"])
            self._import_version_1_pickle({"arrays": arrays, "attributes": attributes})
            return
        self._create_components(
            self._CONFIG_CLASS.from_mapping(decode_attributes("config", arrays))
        )
        self._statistics = self._STATISTICS_CLASS(**decode_attributes("statistics", arrays))
        self._state.import_arrays(arrays)
        self._binding = self._create_binding()
        self._binding.import_arrays(arrays)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        arrays, user_attributes = self._migrate_arrays(state["arrays"], state["attributes"])
        self._import_arrays(arrays, archive.FORMAT_VERSION)
        names = user_attributes.keys() - self._SCHEMA_ATTRIBUTES
        vars(self).update({name: user_attributes[name] for name in sorted(names)})

    @classmethod
    def _migrate_arrays(
        cls, arrays: archive.Arrays, attributes: dict[str, Any]
    ) -> tuple[archive.Arrays, dict[str, Any]]:
        statistics_names = [field.name for field in dataclasses.fields(cls._STATISTICS_CLASS)]
        return migrate_version_1(
            arrays, attributes, cls._CONFIG_CLASS.get_settings(), statistics_names
        )

    @classmethod
    def _read_checkpoint(cls, path: Path) -> archive.Arrays:
        with archive.open_archive(path, cls._KIND, "r", verify=True) as arrays:
            if arrays.version == 1:
                return cls._migrate_arrays(arrays, archive.decode_json(arrays["attributes"]))[0]
            return arrays

    def _write_checkpoint(self, path: Path) -> None:
        """A resumed run does not read the user's attributes, so they never cost a checkpoint."""
        self._save(path, is_strict=False)

    def _require_vocabulary(self) -> None:
        if not len(self._binding.vocabulary):
            raise NoVocabularyError("there is no vocabulary yet; call build_vocab first")

    @contextlib.contextmanager
    def _reserve(self) -> Iterator[None]:
        """Excludes every other method that changes the model. Saving and queries continue."""
        with self._state.lock.write_lock():
            if self._state.is_busy:
                raise RuntimeError("this model is being trained; wait for that, or use a copy")
            self._state.is_busy = True
        try:
            yield
        finally:
            self._state.is_busy = False

    @contextlib.contextmanager
    def _reserve_on_all_ranks(self, comm: Any = None) -> Iterator[None]:
        if comm is not None:
            self._cluster = Cluster(comm)
        with self._cluster.guard(), self._reserve():
            self._validate_config()
            self._cluster.require_equal(self._config.get_resume_parameters)
            yield

    @contextlib.contextmanager
    def _open_run(
        self,
        callbacks: Iterable[Callback],
        checkpoint: Path | None,
        checkpoint_every: float | None,
        resume: bool,
        comm: Any = None,
        progress: bool | None = None,
    ) -> Iterator[RunLauncher]:
        """Validates `train`'s arguments. The constructor's are the defaults of the first run."""
        with self._reserve_on_all_ranks(comm):
            defaults = self._first_run
            options = RunOptions(
                validate_callbacks(callbacks) or defaults.callbacks,
                defaults.checkpoint if checkpoint is None else checkpoint,
                defaults.checkpoint_every if checkpoint_every is None else checkpoint_every,
                resume or defaults.resume,
            )
            if options.checkpoint is not None:
                check_checkpoint_path(options.checkpoint, self._KIND, options.resume)
            elif options.resume and self._state.run is None:
                raise ValueError("this model has no interrupted run to resume, and no checkpoint")
            progress = self._progress if progress is None else _validate_progress(progress)
            is_root = self._cluster.communicator.rank == 0
            try:
                with add_reporter(options.callbacks, is_root and progress) as options.callbacks:
                    yield RunLauncher(
                        self,
                        self._config,
                        self._state,
                        self._binding,
                        self._cluster,
                        options,
                        self._read_checkpoint,
                        self._write_checkpoint,
                    )
            finally:
                defaults.resume &= self._state.run is None
            self._first_run = RunOptions([], None, defaults.checkpoint_every, False)
            self._corpus_cache.clear()

    def _resolve_epochs(self, epochs: int | None) -> int:
        return self._config.epochs if epochs is None else validate_integer("epochs", epochs, 1)


def _validate_progress(progress: object) -> bool | None:
    return None if progress is None else validate_flag("progress", progress)
