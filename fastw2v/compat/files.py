"""Loads and saves gensim's files, without gensim and without running code from them."""

import gc
import pickle
from collections.abc import Callable, Iterable
from typing import IO, Any

from fastw2v._runtime.validation import reject_string
from fastw2v.compat.convert.exporting import export_record
from fastw2v.compat.convert.importing import Importer
from fastw2v.compat.pickles.reader import read_record
from fastw2v.compat.pickles.records import get_kind
from fastw2v.compat.pickles.unpickler import DisallowedNameError
from fastw2v.compat.pickles.writer import write_record
from fastw2v.io import schema
from fastw2v.io.archive import WrongKindError
from fastw2v.io.files import Path, resolve_local_path

DEFAULT_SEP_LIMIT = 10 * 1024**2

# The kinds that gensim derives from another, and that the other's `load` therefore returns.
_BASE_KINDS = {
    "FastText": "Word2Vec",
    "Doc2Vec": "Word2Vec",
    "FastTextKeyedVectors": "KeyedVectors",
}
_INVALID_CONTENT_ERRORS = (
    *(pickle.UnpicklingError, EOFError, LookupError, AttributeError, TypeError, ValueError),
    *(ArithmeticError, RecursionError),
)


def is_derived_kind(kind: str, base_kind: str) -> bool:
    """Returns whether gensim's class `kind` is `base_kind` or a subclass of it."""
    return base_kind in (kind, _BASE_KINDS.get(kind))


def load_gensim_file(
    path: Path,
    mmap: str | None = None,
    cls: type[schema.Storable] | None = None,
    get_class: Callable[[str], Any] = schema.get_class,
    is_strict: bool = True,
) -> Any:
    """Returns the object that gensim saved, as fastw2v's class of the same name.

    Args:
        path: The pickle.
        mmap: None reads the side files. "r", "r+" and "c" map them.
        cls: The class to instantiate, if the file holds its kind.
        get_class: Returns the class for any other kind.
        is_strict: Whether a kind that does not derive from that of `cls` is an error.
    """
    if mmap not in (None, "r", "r+", "c"):
        raise ValueError(f"mmap must be None, 'r', 'r+' or 'c', got {mmap!r}")
    name = resolve_local_path(path)
    expected = schema.get_kind(cls) if cls else ""
    subclass_kinds = {f"{cls.__module__}.{cls.__qualname__}": expected} if cls else {}
    was_collecting = gc.isenabled()
    gc.disable()  # A file may have objects for each word, and each collection would visit them.
    try:
        record = read_record(name, mmap, subclass_kinds)
        kind = get_kind(record)
        if cls and is_strict and not is_derived_kind(kind, expected):
            raise WrongKindError(f"{name} holds {kind}, not {expected}; use {kind}.load")
        stored = Importer(get_class).create_instance(
            kind, record, cls if kind == expected else None
        )
        del record
        return stored
    except (DisallowedNameError, WrongKindError):
        raise
    except _INVALID_CONTENT_ERRORS as error:
        reason = f"{error} is missing" if type(error) is KeyError else error
        raise ValueError(f"{name} is not a valid gensim file: {reason}") from error
    finally:
        if was_collecting:
            gc.enable()


def save_gensim_file(
    instance: object,
    target: Path | IO[bytes],
    separately: Iterable[str] | None = None,
    sep_limit: int = DEFAULT_SEP_LIMIT,
    ignore: Iterable[str] = (),
    pickle_protocol: int = 4,
) -> None:
    """Writes a file that gensim 4 loads. It needs no gensim.

    Args:
        instance: A `Word2Vec`, a `FastText`, a `Doc2Vec`, a `KeyedVectors` or phrases.
        target: A path, which .gz or .bz2 compresses, or an open binary file.
        separately: The names of the arrays that get .npy side files, which `load` can map.
        sep_limit: Unless `separately` is given, arrays with this many elements get side files.
        ignore: The names of attributes to omit.
        pickle_protocol: The pickle protocol.
    """
    reject_string("ignore", ignore)
    reject_string("separately", separately)
    selected = None if separately is None else set(separately)
    write_record(export_record(instance), target, selected, sep_limit, set(ignore), pickle_protocol)
