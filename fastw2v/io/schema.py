"""The base class that saves, loads and pickles an object through its stored schema."""

import contextlib
import importlib
import os
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from fastw2v._runtime.validation import reject_string
from fastw2v.io import archive
from fastw2v.io.attributes import decode_attributes, encode_attributes
from fastw2v.io.files import Path, open_input

_USER_ATTRIBUTES = "user_attributes"
# An array of Python objects is stored as {name: [its entry, its values]}, in such an entry.
_OBJECT_ENTRY = re.compile(r"objects\.\d+")
_CLASS_BY_KIND: dict[str, type["Storable"]] = {}
# Protocols 0 and 1 have no header, and start with the object's module and name.
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n[\w.]+\n")
_GENSIM_KINDS = {
    *("Word2Vec", "FastText", "Doc2Vec", "KeyedVectors", "FastTextKeyedVectors"),
    *("Phrases", "FrozenPhrases"),
}
# It builds objects of every later layer, so it is a plugin, which is imported on first use.
_GENSIM_LOADER_MODULE = "fastw2v.compat.files"


class Storable(ABC):
    """An object whose files and pickles hold named arrays, never private attribute names.

    Instance attributes outside `_SCHEMA_ATTRIBUTES` are the user's, and are stored too.
    """

    _KIND: ClassVar[str]  # The public class name, as the archive header and pickles store it.
    _SCHEMA_ATTRIBUTES: ClassVar[frozenset[str]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_KIND" in vars(cls):
            _CLASS_BY_KIND.setdefault(cls._KIND, cls)

    @classmethod
    def __subclasshook__(cls, subclass: type) -> bool:
        """`ABC` would also accept whatever a subclass accepts, as the patch's do gensim's."""
        return cls in subclass.__mro__

    @abstractmethod
    def _export_arrays(self) -> archive.Contents:
        """Returns the object in the current format version."""

    @abstractmethod
    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        """Initializes an instance whose constructor has not run.

        Raises LookupError, TypeError or ValueError if the arrays are inconsistent.
        """

    @abstractmethod
    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        """Initializes an instance from the state that format version 1 pickled."""

    def _lock_for_export(self) -> contextlib.AbstractContextManager[bool]:
        """Blocks writers during an export. Yields whether they may write the arrays afterward."""
        return contextlib.nullcontext(False)

    def _get_user_attributes(self) -> dict[str, Any]:
        items = vars(self).items()
        return {name: value for name, value in items if name not in self._SCHEMA_ATTRIBUTES}

    def _save(self, path: Path, ignore: Iterable[str] = (), is_strict: bool = True) -> None:
        """Unless `is_strict`, an unsupported attribute is omitted with a warning."""
        reject_string("ignore", ignore)
        ignored = set(ignore)

        def is_stored(name: str, value: object) -> bool:
            if name in ignored or is_strict:
                return name not in ignored
            try:
                encode_attributes("", {name: value})
            except TypeError:
                warnings.warn(f"the checkpoint omits the attribute {name!r}", stacklevel=1)
                return False
            return True

        with self._lock_for_export():
            arrays = dict(self._export_arrays())
            for index, (entry, array) in enumerate(list(arrays.items())):
                if isinstance(array, np.ndarray) and array.dtype == object:
                    del arrays[entry]
                    name = entry.rpartition("/")[2]
                    if is_stored(name, values := array.tolist()):
                        arrays |= encode_attributes(f"objects.{index}", {name: [entry, values]})
            items = self._get_user_attributes().items()
            if attributes := {name: value for name, value in items if is_stored(name, value)}:
                arrays |= encode_attributes(_USER_ATTRIBUTES, attributes)
            archive.write_archive(path, self._KIND, arrays)

    @classmethod
    def _load(cls, path: Path, mmap: str | None = None, verify: bool = False) -> Self:
        if cls._KIND in _GENSIM_KINDS and is_pickle(path):
            return load_pickled_object(path, mmap, cls)  # type: ignore[no-any-return]
        instance = cls.__new__(cls)
        with archive.open_archive(path, cls._KIND, mmap, verify) as arrays:
            for object_entry in list(filter(_OBJECT_ENTRY.fullmatch, arrays)):
                [(entry, values)] = decode_attributes(object_entry, arrays).values()
                arrays[entry] = np.fromiter(values, object)
            instance._import_arrays(arrays, arrays.version)
            if _USER_ATTRIBUTES in arrays:
                attributes = decode_attributes(_USER_ATTRIBUTES, arrays)
                names = attributes.keys() - cls._SCHEMA_ATTRIBUTES
                vars(instance).update({name: attributes[name] for name in sorted(names)})
        return instance

    def __reduce__(self) -> tuple[Any, ...]:
        is_public_class = _CLASS_BY_KIND[self._KIND] is type(self)
        kind_or_class = self._KIND if is_public_class else type(self)
        return create_instance, (kind_or_class,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock_for_export() as has_writers:
            arrays = {
                name: archive.materialize_array(array, copy=has_writers)
                for name, array in self._export_arrays().items()
            }
            return {
                "format_version": archive.FORMAT_VERSION,
                "arrays": arrays,
                _USER_ATTRIBUTES: self._get_user_attributes(),
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not state.keys() >= {"format_version", "arrays"}:
            self._import_version_1_pickle(state)
            return
        archive.check_version(state["format_version"], "this pickle")
        self._import_arrays(state["arrays"], state["format_version"])
        vars(self).update(state[_USER_ATTRIBUTES])


def get_class(kind: str) -> type[Storable] | None:
    """Returns the public class that stores archives of this kind."""
    return _CLASS_BY_KIND.get(kind)


def get_kind(cls: type[Storable]) -> str:
    """Returns the name of the public class that `cls` is or derives from."""
    return cls._KIND


def get_user_attributes(instance: Storable) -> dict[str, Any]:
    return instance._get_user_attributes()


def restore_state(instance: Storable, arrays: archive.Arrays) -> None:
    """Initializes an instance whose constructor has not run from arrays in the current schema."""
    instance._import_arrays(arrays, archive.FORMAT_VERSION)


def is_pickle(path: Path) -> bool:
    """Returns whether a local file is a pickle, such as gensim saves. A pipe is left unread."""
    if not os.path.isfile(os.path.expanduser(path)) or archive.is_archive(path):
        return False
    with open_input(path) as file:
        return _PICKLE_START.match(file.read(256)) is not None


def load_pickled_object(
    path: Path, mmap: str | None = None, cls: type[Storable] | None = None
) -> Any:
    """Returns the object that gensim saved, as a `cls` if given. It runs no code from the file."""
    return importlib.import_module(_GENSIM_LOADER_MODULE).load_gensim_file(path, mmap, cls)


def create_instance(kind_or_class: str | type[Storable]) -> Storable:
    """Returns an uninitialized instance. Pickles name this function, so it cannot move."""
    cls = _CLASS_BY_KIND[kind_or_class] if isinstance(kind_or_class, str) else kind_or_class
    return cls.__new__(cls)
