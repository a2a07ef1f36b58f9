"""Tables, JSON and status lines for the terminal."""

import json
import sys
from collections.abc import Sequence

from fastw2v._runtime.keys import escape_control_characters


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints the first column left-aligned, and the others right-aligned."""
    import wcwidth

    cells = [[escape_control_characters(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(wcwidth.width, column)) for column in zip(*cells, strict=True)]
    for label, *values in cells:
        print(wcwidth.ljust(label, widths[0]), *map(wcwidth.rjust, values, widths[1:]), sep="  ")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_status(message: str) -> None:
    """Prints to standard error, so that standard output holds only data."""
    print(escape_control_characters(message), file=sys.stderr)
