"""Registers a command with the parser."""

import argparse
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    type Commands = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = object

LIST_FORMAT_HELP = "Each list is JSON, or has a word or a pair on each line."


class CommandParser(argparse.ArgumentParser):
    """A command's parser, which can list its flags."""

    # For the C programs: argparse would accept any prefix of a single-dash flag.
    requires_flag_pairs = False
    # For a spelling that argparse cannot express.
    rewrite_arguments: Callable[[list[str]], list[str]] = list

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        args = self.rewrite_arguments(args)
        if self.requires_flag_pairs:
            spellings = {name for action in self._actions for name in action.option_strings}
            for flag in args[::2]:
                if flag not in spellings:
                    self.error(f"unknown flag {flag!r}")
        return super().parse_known_args(args, namespace)

    def get_flags(self) -> dict[str, argparse.Action]:
        """Returns each flag by its `dest`, which is the name of the library's parameter."""
        return {action.dest: action for action in self._actions if action.option_strings}


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace], None],
    derive_paths: Callable[[argparse.Namespace], Iterable[str]] = lambda _: (),
    **options: Any,
) -> CommandParser:
    """Returns the parser of a new command.

    Args:
        commands: The result of `add_subparsers`.
        name: The command's name.
        summary: Its description.
        run: Takes the parsed arguments, after their paths have been checked.
        derive_paths: Returns each `InputPath` and `OutputPath` that is not itself an argument.
        options: Further arguments of the parser.
    """
    parser = commands.add_parser(name, help=summary, description=summary, **options)
    assert isinstance(parser, CommandParser)
    parser.set_defaults(
        run=run, derive_paths=derive_paths, get_flags=lambda _: parser.get_flags(), quiet=False
    )
    return parser
