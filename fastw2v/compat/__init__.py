"""Compatibility with gensim and glove-python. docs/migration.md lists the differences."""

from fastw2v.compat.conversion import from_gensim, to_gensim
from fastw2v.compat.files import save_gensim_file
from fastw2v.compat.patch import patch_gensim, unpatch_gensim
from fastw2v.compat.pickles.unpickler import allow_globals

__all__ = [
    "allow_globals",
    "from_gensim",
    "patch_gensim",
    "save_gensim_file",
    "to_gensim",
    "unpatch_gensim",
]
