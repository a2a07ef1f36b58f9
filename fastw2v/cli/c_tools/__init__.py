"""The command lines of word2vec.c, Stanford GloVe and fastText: pairs of `-flag value`."""

from typing import Any

from fastw2v.cli.c_tools import fasttext, stanford_counting, stanford_glove, word2vec
from fastw2v.cli.c_tools.flags import Tool
from fastw2v.cli.commands import CommandParser, Commands, add_command


def add_commands(commands: Commands) -> None:
    for tool in (*word2vec.TOOLS, *stanford_counting.TOOLS, *stanford_glove.TOOLS):
        _add_tool(commands, tool)
    summary = "fastText's program: its skipgram and cbow commands"
    modes = commands.add_parser("fasttext", help=summary, description=summary).add_subparsers(
        required=True, metavar="MODEL"
    )
    for tool in fasttext.TOOLS:
        _add_tool(modes, tool).rewrite_arguments = fasttext.rewrite_arguments


def _add_tool(commands: Commands, tool: Tool) -> CommandParser:
    parser = add_command(commands, tool.name, tool.summary, tool.run, tool.derive_paths)
    parser.requires_flag_pairs = True
    for name, flag in tool.flags.items():
        options: dict[str, Any] = {"type": flag.parse, "metavar": name.upper().replace("-", "_")}
        if not callable(flag.parse):
            options = {"type": type(flag.default), "choices": flag.parse}
        parser.add_argument(
            f"-{name}",
            dest=flag.parameter,
            default=flag.default,
            help=flag.help + ("" if flag.default is None else f" (default: {flag.default})"),
            **options,
        )
    return parser
