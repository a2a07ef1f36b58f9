"""An unpickler that resolves only the names in an allow-list, to objects with no behavior.

A pickle can call any object that it names, and can assign to its attributes. So each name
resolves to an immutable built-in type, or to an object that is created for that one file.
"""

import _compat_pickle
import collections
import datetime
import functools
import pathlib
import pickle
from collections.abc import Callable
from typing import IO, Any

from fastw2v.compat.pickles.records import (
    MODULE_BY_KIND,
    GlobalName,
    PickledArray,
    PickledDtype,
    Record,
    create_record_class,
    create_scalar,
)

# The kind of record for each of gensim's classes, under its names in gensim 3 and 4.
KIND_BY_CLASS = {
    **{f"{module}.{kind}": kind for kind, module in MODULE_BY_KIND.items()},
    **{
        f"gensim.models.keyedvectors.{prefix}KeyedVectors": "KeyedVectors"
        for prefix in ("Word2Vec", "Doc2Vec", "Euclidean", "WordEmbeddings")
    },
    **{
        f"gensim.models.{model.lower()}.{model}{part}": part
        for model in ("Word2Vec", "FastText", "Doc2Vec")
        for part in ("Vocab", "Trainables")
    },
    "gensim.models.doc2vec.DocvecsArray": "KeyedVectors",
    "gensim.models.keyedvectors.FastTextKeyedVectors": "FastTextKeyedVectors",
    "gensim.models.wrappers.fasttext.FastTextKeyedVectors": "FastTextKeyedVectors",
    "gensim.models.wrappers.fasttext.FastText": "FastText",
    "gensim.models.keyedvectors.Vocab": "Vocab",
    "gensim.models.keyedvectors.CompatVocab": "Vocab",
    "gensim.models.word2vec.Vocab": "Vocab",
    "gensim.models.phrases.Phraser": "FrozenPhrases",
}
_IMMUTABLE_TYPES = {
    f"{cls.__module__}.{cls.__name__}": cls
    for cls in (
        *(bool, int, float, complex, list, dict, set, frozenset, object),
        *(collections.OrderedDict, collections.defaultdict),
        *(datetime.date, datetime.datetime, datetime.timedelta, datetime.timezone),
    )
}
_UNCALLED_NAMES = {
    "builtins.hash",
    "gensim.utils.call_on_class_only",
    "gensim.models.phrases.original_scorer",
    "gensim.models.phrases.npmi_scorer",
    "numpy.ndarray",
    *(f"numpy.random._{name.lower()}.{name}" for name in ("MT19937", "PCG64")),
}


class DisallowedNameError(ValueError, pickle.UnpicklingError):
    """A pickle names a class or a function that is not in the allow-list."""


class _DiscardedState:
    """Stands for a random generator. Training here derives its numbers from the seed."""

    __slots__ = ()

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, _state: object) -> None:
        pass


def _encode_latin1(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise ValueError(f"bytes have encoding {encoding!r:.60}; expected 'latin1'")
    return str.encode(text, "latin1")


def _create_buffer_array(data: Any, dtype: Any, shape: Any, order: str) -> PickledArray:
    array: PickledArray = PickledArray()
    array += [1, shape, dtype, order == "F", data]
    return array


def _reconstruct_record(cls: type, _base: object, _state: object) -> Record:
    if not issubclass(cls, Record):
        raise TypeError(f"expected one of gensim's classes, got {cls!r:.60}")
    return cls()


_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _encode_latin1,
    "builtins.bytes": lambda: b"",
    "collections.Counter": collections.Counter,
    "copyreg._reconstructor": _reconstruct_record,
    "numpy.dtype": PickledDtype,
    "numpy._core.multiarray._reconstruct": PickledArray,
    "numpy._core.multiarray.scalar": create_scalar,
    "numpy._core.numeric._frombuffer": _create_buffer_array,
    **{
        f"{module}.{name}": pathlib.Path
        for module in ("pathlib", "pathlib._local")
        for name in ("PosixPath", "WindowsPath")
    },
    **{
        f"numpy.random.{name}": _DiscardedState
        for name in (
            *("__RandomState_ctor", "_pickle.__randomstate_ctor", "_pickle.__generator_ctor"),
            *("_pickle.__bit_generator_ctor", "bit_generator.__pyx_unpickle_SeedSequence"),
            "bit_generator.SeedSequence",
        )
    },
}

_user_globals: dict[str, Any] = {}


def allow_globals(*objects: Any) -> None:
    """Lets `load` resolve your own classes or functions in gensim's files.

    A file can call these with any arguments, so allow only what is harmless, or trust the file.

    Args:
        objects: Classes or functions, such as a callback's class or a phrase scoring function.
    """
    _user_globals.update({f"{value.__module__}.{value.__qualname__}": value for value in objects})


def _create_doctag_class() -> type:
    """gensim 3's `Doctag` is the named tuple (offset, word_count, doc_count)."""
    return type("Doctag", (tuple,), {"__new__": lambda cls, *items: tuple.__new__(cls, items)})


class _RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], name: str, kind_by_class: dict[str, str]) -> None:
        super().__init__(file, encoding="latin1")
        self._name = name
        self._kind_by_class = kind_by_class

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("UserString", "defaultdict"):  # Python 3.4 wrote this by mistake.
            module = "collections"
        module, name = _compat_pickle.NAME_MAPPING.get((module, name), (module, name))
        module = _compat_pickle.IMPORT_MAPPING.get(module, module)
        qualified_name = f"{module}.{name}"
        current_name = qualified_name.replace("numpy.core.", "numpy._core.", 1)
        if qualified_name in self._kind_by_class:
            return create_record_class(self._kind_by_class[qualified_name])
        if qualified_name in _IMMUTABLE_TYPES:
            return _IMMUTABLE_TYPES[qualified_name]
        if qualified_name in _UNCALLED_NAMES:
            return GlobalName(module, name)
        if current_name in _CONSTRUCTORS:
            return functools.partial(_CONSTRUCTORS[current_name])
        if qualified_name == "gensim.models.doc2vec.Doctag":
            return _create_doctag_class()
        if qualified_name in _user_globals:
            return _user_globals[qualified_name]
        raise DisallowedNameError(
            f"{self._name} is a pickle that names {qualified_name!r:.200}, which is not in the "
            "allow-list for gensim's embedding models, so nothing in it was run; if you trust "
            "the file, pass that object to fastw2v.compat.allow_globals first"
        )


def unpickle(file: IO[bytes], name: str, subclass_kinds: dict[str, str]) -> Any:
    """Returns a pickle's value, with records and pickled arrays in place of objects.

    Args:
        file: The pickle.
        name: The file's name, for error messages.
        subclass_kinds: The kind of record for further qualified class names.
    """
    return _RestrictedUnpickler(file, name, subclass_kinds | KIND_BY_CLASS).load()
