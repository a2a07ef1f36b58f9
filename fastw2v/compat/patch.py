"""Redirects gensim's embedding classes to fastw2v's, in gensim's modules or in supplied ones.

gensim's code reads its modules' globals, and `super(Word2Vec, self)` needs the original classes.
So only attribute access is redirected, through descriptors on a subclass of each module.
"""

import copyreg
import importlib
import importlib.metadata
import importlib.util
import os
import sys
import types
import warnings
from typing import Any

from fastw2v.compat import stand_ins
from fastw2v.compat.supplied.finder import SuppliedFinder

_BOOTSTRAP_DIRECTORY = os.path.join(os.path.dirname(__file__), "bootstrap")

# gensim's module -> its names that are replaced. "alias=name" gives an object another name.
_REPLACED_NAMES = {
    "gensim.models": "Word2Vec FastText Doc2Vec KeyedVectors Phrases",
    "gensim.models.word2vec": "Word2Vec KeyedVectors",
    "gensim.models.keyedvectors": """
        KeyedVectors Word2VecKeyedVectors=KeyedVectors Doc2VecKeyedVectors=KeyedVectors
        EuclideanKeyedVectors=KeyedVectors FastTextKeyedVectors load_word2vec_format
    """,
    "gensim.models.fasttext": """
        FastText FastTextKeyedVectors KeyedVectors Word2Vec
        load_facebook_model load_facebook_vectors save_facebook_model
    """,
    "gensim.models.doc2vec": "Doc2Vec KeyedVectors Word2Vec",
    "gensim.models.phrases": "Phrases FrozenPhrases Phraser=FrozenPhrases",
}


class _RedirectedAttribute:
    """A module attribute that can be set and restored, as `mock.patch` does."""

    def __init__(self, replacement: object, original: object) -> None:
        self._value = replacement
        self._replacement = replacement
        self._original = original

    def __get__(self, module: object, module_class: object = None) -> object:
        return self._value

    def __set__(self, module: object, value: object) -> None:
        self._value = self._replacement if value is self._original else value

    def __delete__(self, module: object) -> None:
        self._value = self._replacement


class _PatchedModule(types.ModuleType):
    """The base of each patched module's class."""

    @property
    def __all__(self) -> list[str]:
        return [name for name in vars(self) if not name.startswith("_")]


def patch_gensim() -> None:
    """Makes every later import of gensim's embedding classes return fastw2v's.

    That holds in spawned workers too. If gensim 4 is not installed, this supplies its embedding
    modules. Warns if a module has already imported gensim's classes, since it keeps them.
    """
    _remove_bootstrap_directory()
    if _get_supplied_finder() is None and not _is_gensim_installed():
        _remove_gensim_modules()
        sys.meta_path.insert(0, SuppliedFinder())
    if finder := _get_supplied_finder():
        finder.import_modules()
    else:
        importlib.import_module("gensim.models.poincare")  # It subclasses gensim's KeyedVectors.
    originals = [original for name in _REPLACED_NAMES for original in _redirect_names(name)]
    classes = [original for original in originals if isinstance(original, type)]
    for original in classes:
        copyreg.pickle(original, stand_ins.reduce_gensim_instance)
    sys.path.insert(0, _BOOTSTRAP_DIRECTORY)
    if packages := _find_importing_packages(set(map(id, classes))):
        warnings.warn(
            f"{', '.join(packages)} imported gensim's classes before patch_gensim(), and will "
            "keep using gensim; call it first, or run python -m fastw2v.compat script.py",
            stacklevel=2,
        )


def unpatch_gensim() -> None:
    """Reverts `patch_gensim` for later imports. Existing objects keep working."""
    _remove_bootstrap_directory()
    if finder := _get_supplied_finder():
        sys.meta_path.remove(finder)
        _remove_gensim_modules()
    for name in _REPLACED_NAMES:
        if isinstance(module := sys.modules.get(name), _PatchedModule):
            module.__class__ = types.ModuleType  # type: ignore[assignment]
    for cls, reduce in list(copyreg.dispatch_table.items()):
        if reduce is stand_ins.reduce_gensim_instance:
            del copyreg.dispatch_table[cls]


def _redirect_names(module_name: str) -> list[object]:
    """Redirects one module's names, and returns the objects of gensim's that they hide."""
    module = importlib.import_module(module_name)
    redirects: dict[str, Any] = {}
    originals = []
    for entry in _REPLACED_NAMES[module_name].split():
        name = entry.partition("=")[0]
        replacement = getattr(stand_ins, entry.rpartition("=")[2])
        original = vars(module).setdefault(name, replacement)
        redirects[name] = _RedirectedAttribute(replacement, original)
        originals += [] if original is replacement else [original]
    module.__class__ = type("PatchedModule", (_PatchedModule,), redirects)
    return originals


def _is_gensim_installed() -> bool:
    """Where gensim 4 has no wheel, pip may have installed gensim 0.10, which cannot be imported."""
    spec = importlib.util.find_spec("gensim")
    if spec is None or spec.origin is None:  # A directory of that name has no origin.
        return False
    distribution = next(iter(importlib.metadata.distributions(name="gensim")), None)
    return distribution is None or int(distribution.version.partition(".")[0]) >= 4


def _get_supplied_finder() -> SuppliedFinder | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, SuppliedFinder)), None)


def _remove_bootstrap_directory() -> None:
    sys.path[:] = [directory for directory in sys.path if directory != _BOOTSTRAP_DIRECTORY]


def _remove_gensim_modules() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "gensim"]:
        del sys.modules[name]


def _find_importing_packages(class_ids: set[int]) -> list[str]:
    packages = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if type(module) is types.ModuleType
        and not class_ids.isdisjoint(map(id, vars(module).values()))
    }
    return sorted(packages - {"gensim"})
