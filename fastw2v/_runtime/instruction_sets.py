"""Chooses the instruction set that the kernels run on."""

import os

from fastw2v._native.simd import list_instruction_sets

_AVAILABLE = list_instruction_sets()


def instruction_set() -> str:
    """Returns the fastest supported instruction set, unless FASTW2V_ISA names another."""
    name = os.environ.get("FASTW2V_ISA") or _AVAILABLE[0]
    if name not in _AVAILABLE:
        raise ValueError(f"FASTW2V_ISA is {name!r}, but this CPU supports {', '.join(_AVAILABLE)}")
    return name
