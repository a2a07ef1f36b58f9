"""Applies the patch when a spawned worker first imports gensim."""

import sys

from fastw2v.compat.patch import patch_gensim

if __name__ == "gensim":
    del sys.modules[__name__]
    patch_gensim()  # The import statement returns the module that this leaves in sys.modules.
