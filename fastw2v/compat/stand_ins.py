"""The subclasses and functions that the patch installs under gensim's names.

`save` writes gensim's format, so that a program without the patch can read the file.
"""

import copyreg
import sys
from abc import ABCMeta
from typing import Any

import fastw2v
from fastw2v._runtime.gensim_names import reject_private_overrides
from fastw2v.compat import files
from fastw2v.compat.conversion import get_gensim_class
from fastw2v.compat.convert.importing import Importer
from fastw2v.compat.convert.phrase_counts import prune_counts
from fastw2v.compat.pickles.records import MODULE_BY_KIND
from fastw2v.compat.pickles.upgrade import FUNCTION_BY_SCORING, normalize_scoring
from fastw2v.io import archive, schema
from fastw2v.io.files import Path
from fastw2v.text.phrases import scorers

# The key that tells a pickled state of fastw2v's from one of gensim's.
_STATE_MARKER = "is_fastw2v"

_reconstruct_object = copyreg._reconstructor  # type: ignore[attr-defined]


def _get_stand_in(kind: str) -> Any:
    return globals().get(kind)


class _VirtualSubclassMeta(ABCMeta):
    """Follows gensim's hierarchy, and accepts gensim's own classes and fastw2v's unpatched ones."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        if _get_stand_in(cls.__name__) is not cls:
            return cls in subclass.__mro__
        return any(
            files.is_derived_kind(base.__name__, cls.__name__)
            for base in subclass.__mro__
            if MODULE_BY_KIND.get(base.__name__) == base.__module__
            or base is schema.get_class(base.__name__)
        )


class _GensimStorageMixin(metaclass=_VirtualSubclassMeta):
    def __init_subclass__(cls, **options: Any) -> None:
        if cls.__module__ == __name__:  # pickle finds a class by its module and name.
            cls.__module__ = MODULE_BY_KIND[cls.__name__]
            cls.__doc__ = getattr(fastw2v, cls.__name__).__doc__
        super().__init_subclass__(**options)

    def save(self, fname_or_handle: Any = None, *arguments: Any, **options: Any) -> None:
        """Writes gensim's format. The arguments are those of `save_gensim_file`."""
        files.save_gensim_file(self, options.pop("fname", fname_or_handle), *arguments, **options)

    @classmethod
    def load(
        cls: Any,
        fname: Any = None,
        mmap: str | None = None,
        *,
        fname_or_handle: Any = None,
        rethrow: bool = False,
    ) -> Any:
        """Reads gensim's format or the native one. It never runs code from the file."""
        path = fname if fname_or_handle is None else fname_or_handle
        expected = schema.get_kind(cls)
        if not schema.is_pickle(path):
            kind = archive.read_kind(path)
            if kind != expected and files.is_derived_kind(kind, expected):
                return _get_stand_in(kind).load(path, mmap)
            return cls._load(path, mmap)
        # gensim's other classes return whatever the file holds.
        is_strict = files.is_derived_kind(expected, "Word2Vec")
        return files.load_gensim_file(path, mmap, cls, _get_stand_in, is_strict)

    def __reduce_ex__(self, protocol: Any) -> Any:
        state: Any = self.__getstate__()
        state = state | {_STATE_MARKER: True}
        if _get_stand_in(type(self).__name__) is type(self):  # Unpickles without the patch too.
            return _blank, (type(self).__name__,), state
        return _reconstruct_object, (type(self), object, None), state

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        if state.pop(_STATE_MARKER, False):
            super().__setstate__(state)  # type: ignore[misc]
            return
        kind = schema.get_kind(type(self))
        try:
            self.__class__ = get_gensim_class(kind)
        except ModuleNotFoundError:
            # A model's vectors are unpickled before the model, which needs their tree.
            Importer(_get_stand_in, keeps_paths=True).initialize(self, kind, state)
        else:
            vars(self).update(state)


def reduce_gensim_instance(instance: Any) -> Any:
    """Pickles an instance of gensim's original class under the patch.

    pickle requires that a class's name resolve to that class, and gensim's names resolve to this
    module's. `__setstate__` restores the original class.
    """
    stand_in = _get_stand_in(type(instance).__name__)
    return _reconstruct_object, (stand_in, object, None), vars(instance)


def _blank(class_name: str) -> object:
    """Returns an uninitialized instance. Pickles name this function, so it cannot be renamed."""
    return object.__new__(_get_stand_in(class_name))


class KeyedVectors(_GensimStorageMixin, fastw2v.KeyedVectors):  # type: ignore[misc]
    _INDEXES_DIGIT_KEYS_BY_ROW = True


class Word2Vec(_GensimStorageMixin, fastw2v.Word2Vec):  # type: ignore[misc]
    _VECTORS = KeyedVectors


class FastTextKeyedVectors(_GensimStorageMixin, fastw2v.FastTextKeyedVectors):  # type: ignore[misc]
    _INDEXES_DIGIT_KEYS_BY_ROW = True

    def vectors_for_all(self, *arguments: Any, **options: Any) -> KeyedVectors:  # type: ignore[override]
        """Returns a plain table of these keys."""
        return _convert_to_stand_in(super().vectors_for_all(*arguments, **options))  # type: ignore[no-any-return]


class FastText(_GensimStorageMixin, fastw2v.FastText):  # type: ignore[misc]
    _VECTORS = FastTextKeyedVectors


class Doc2Vec(_GensimStorageMixin, fastw2v.Doc2Vec):  # type: ignore[misc]
    _VECTORS = KeyedVectors


class FrozenPhrases(_GensimStorageMixin, fastw2v.FrozenPhrases):  # type: ignore[misc]
    def __init__(self, phrases_model: Any) -> None:
        super().__init__(phrases_model)
        self.scoring = getattr(phrases_model, "scoring", "default")

    @property
    def scoring(self) -> Any:
        """The function that computed the scores."""
        scoring = vars(self).get("scoring", "default")
        if not isinstance(scoring, str):
            return scoring
        return getattr(
            sys.modules.get(FrozenPhrases.__module__, scorers), FUNCTION_BY_SCORING[scoring]
        )

    @scoring.setter
    def scoring(self, scoring: Any) -> None:
        vars(self)["scoring"] = normalize_scoring(scoring)


class Phrases(_GensimStorageMixin, fastw2v.Phrases):  # type: ignore[misc]
    def add_vocab(self, *arguments: Any, **options: Any) -> None:
        """Adds the counts of more text. As in gensim, `max_vocab_size` limits the words too."""
        reject_private_overrides(self)
        super().add_vocab(*arguments, **options)
        if self.vocab_size > self.max_vocab_size:
            scoring = self.scoring
            arrays: Any = dict(self._export_arrays())
            schema.restore_state(self, prune_counts(arrays, self.max_vocab_size))
            self.scoring = scoring

    def freeze(self) -> FrozenPhrases:
        """Returns a copy of the phrases without the counts: smaller, but not trainable."""
        return FrozenPhrases(self)


def _convert_to_stand_in(instance: Any) -> Any:
    stand_in = _blank(type(instance).__name__)
    vars(stand_in).update(vars(instance))
    return stand_in


def load_facebook_model(path: Path, encoding: str = "utf-8") -> FastText:
    """Reads a fastText `.bin` file as a model that can train further."""
    return FastText.load_fasttext_format(path, encoding)


def load_facebook_vectors(path: Path, encoding: str = "utf-8") -> Any:
    """Opens the vectors of a fastText `.bin` file."""
    return _convert_to_stand_in(fastw2v.load_facebook_vectors(path, encoding))


load_word2vec_format = KeyedVectors.load_word2vec_format
save_facebook_model = fastw2v.save_facebook_model
