"""Imports optional dependencies, with errors that name the extra to install."""

import importlib
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"{purpose} needs {error.name}; pip install 'fastw2v[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None
