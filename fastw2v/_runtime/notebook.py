"""Detects a Jupyter kernel, without importing IPython."""

import sys


def is_in_notebook() -> bool:
    """Returns whether standard error goes to a notebook's cell."""
    iostream = sys.modules.get("ipykernel.iostream")
    return iostream is not None and isinstance(sys.stderr, iostream.OutStream)
