"""An import hook that supplies gensim's embedding modules, and its version number."""

import importlib
import importlib.abc
import importlib.metadata
import os
import pathlib
import types
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from typing import Any

from fastw2v.compat.supplied.contents import GENSIM_VERSION, UNSUPPLIED_NAMES, create_contents

_DIRECTORY = os.path.dirname(__file__)


def _describe_missing(name: str) -> str:
    return (
        f"{name} needs gensim itself, which is not installed; fastw2v supplies only Word2Vec, "
        "FastText, Doc2Vec, KeyedVectors, Phrases and their helpers"
    )


class _SuppliedDistribution(importlib.metadata.Distribution):
    """Answers `importlib.metadata.version("gensim")`, in this process only."""

    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: gensim\nVersion: {GENSIM_VERSION}\n"
        return metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> pathlib.Path:
        return pathlib.Path(_DIRECTORY, path)


class SuppliedFinder(importlib.metadata.DistributionFinder, importlib.abc.Loader):
    """Finds and loads every module under the name gensim."""

    def __init__(self) -> None:
        self._contents = create_contents()

    def import_modules(self) -> None:
        """Imports them all, so that `import gensim` makes each an attribute, as gensim does."""
        for name in self._contents:
            importlib.import_module(name)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "gensim":
            return None
        if name not in self._contents:
            # `from package import name` would replace a ModuleNotFoundError's message.
            raise ImportError(_describe_missing(name), name=name)
        # In a package, importing a missing name reaches this method.
        spec = ModuleSpec(name, self, origin=os.path.join(_DIRECTORY, "contents.py"))
        spec.submodule_search_locations = [_DIRECTORY]
        spec.has_location = True
        return spec

    def exec_module(self, module: types.ModuleType) -> None:
        def raise_missing(name: str) -> Any:
            error_class = ImportError if name in UNSUPPLIED_NAMES else AttributeError
            raise error_class(_describe_missing(f"{module.__name__}.{name}"))

        vars(module).update(self._contents[module.__name__], __getattr__=raise_missing)

    def find_distributions(self, context: Any = None) -> Iterable[importlib.metadata.Distribution]:
        """Omits gensim from a listing of all distributions, such as pip's."""
        is_gensim = (getattr(context, "name", None) or "").lower() == "gensim"
        return [_SuppliedDistribution()] if is_gensim else []
