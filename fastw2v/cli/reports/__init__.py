"""The commands that report on a file: `fastw2v neighbors` and `fastw2v info`."""

from fastw2v.cli.commands import Commands
from fastw2v.cli.reports import info, neighbors


def add_commands(commands: Commands) -> None:
    neighbors.add_commands(commands)
    info.add_commands(commands)
