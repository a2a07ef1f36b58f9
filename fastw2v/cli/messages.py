"""Prints errors and warnings, with the library's parameters translated to the command's flags."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping

from fastw2v._runtime.keys import escape_control_characters
from fastw2v.training.trainer import DivergenceError

# Errors that the user's arguments or files can cause. They print as one line.
USER_ERRORS = (
    OSError,
    ValueError,
    TypeError,
    LookupError,
    MemoryError,
    ModuleNotFoundError,
    DivergenceError,
)

# Parameters that one flag sets under two names.
_PARAMETER_ALIASES = {"unicode_errors": "errors"}
_QUOTED_TEXT = r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Replaces quoted text and paths during a translation. It is a private-use code point.
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue000")
_OPTION = re.compile(r"(?<![^\s(])([a-z][a-z0-9_]*)=(\.\.\.|[^\s,;:()]*)")
# A parameter without a value: one with an underscore, or the subject of a validation error.
_BARE_PARAMETER = re.compile(r"(?<![^\s(])[a-z]+(?:_[a-z]+)+(?![^\s,;:)])|^[a-z]+(?= must )")
_ALTERNATIVE_SEPARATOR = re.compile(r"(,? or |, )")
_HINT_VERB = re.compile(r"(?:pass|set|add|use|try) ")


def print_message(message: str) -> None:
    print(f"fastw2v: {escape_control_characters(message)}", file=sys.stderr)


class MessageFormatter:
    """Rewrites the library's messages for one command.

    Args:
        flags: The command's flags, by the name of the parameter that each one sets.
        paths: The command's paths, which messages may contain unquoted.
    """

    def __init__(self, flags: Mapping[str, argparse.Action], paths: Iterable[str]) -> None:
        self._flags = dict(flags)
        self._flags |= {
            alias: flags[name] for alias, name in _PARAMETER_ALIASES.items() if name in flags
        }
        literals = (rf"(?<!\S){re.escape(path)}(?![\w=])" for path in paths if path != "-")
        self._verbatim_pattern = "|".join([_QUOTED_TEXT, "\ue000", *literals])

    def print_error(self, error: BaseException) -> None:
        """Prints one line for a user error, and a traceback for any other."""
        if isinstance(error, KeyboardInterrupt | SystemExit):
            print_message("interrupted")
            return
        if not isinstance(error, USER_ERRORS):
            sys.__excepthook__(type(error), error, error.__traceback__)
            return
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        else:
            message = self.translate_options(str(error) or "out of memory")
        print_message("; ".join([f"error: {message}", *getattr(error, "__notes__", ())]))

    def translate_options(self, message: str) -> str:
        """Replaces `name=value` by its flag, and drops hints about options that have no flag."""
        verbatim: list[str] = []

        def hide_text(match: re.Match[str]) -> str:
            verbatim.append(match[0])
            return f"\ue000{len(verbatim) - 1}\ue000"

        def restore_text(text: str) -> str:
            return _PLACEHOLDER.sub(lambda match: verbatim[int(match[1])], text)

        def format_flag(match: re.Match[str]) -> str:
            if match[1] not in self._flags:
                return match[0]
            return _format_flag(self._flags[match[1]], restore_text(match[2]), match[2])

        statement, *hints = re.sub(self._verbatim_pattern, hide_text, message).split("; ")
        message = "; ".join([statement, *filter(None, map(self._filter_hint, hints))])
        message = _BARE_PARAMETER.sub(self._format_bare_parameter, message)
        return restore_text(_OPTION.sub(format_flag, message).replace("pass no --", "omit --"))

    def _format_bare_parameter(self, match: re.Match[str]) -> str:
        action = self._flags.get(match[0])
        return _get_spelling(action) if action else match[0]

    def _filter_hint(self, hint: str) -> str:
        """Removes each alternative that names an option without a flag."""
        parts = _ALTERNATIVE_SEPARATOR.split(hint)
        alternatives = [
            (separator, text)
            for separator, text in zip(["", *parts[1::2]], parts[::2], strict=True)
            if all(name in self._flags for name, _ in _OPTION.findall(text))
        ]
        if not alternatives or (hint.startswith("if ") and len(alternatives) < len(parts[::2])):
            return ""
        filtered = "".join(map("".join, alternatives)).removeprefix(alternatives[0][0])
        verb = _HINT_VERB.match(hint)
        return verb[0] + filtered if verb and _OPTION.match(filtered) else filtered


def _get_spelling(action: argparse.Action) -> str:
    return next(
        (name for name in action.option_strings if name.startswith("--")), action.option_strings[0]
    )


def _format_flag(action: argparse.Action, value: str, hidden_value: str) -> str:
    flag = _get_spelling(action)
    if action.nargs == 0:
        is_negated = value in (("0", "False") if action.const else ("1", "True"))
        return f"no {flag}" if is_negated else flag
    if value in ("", "..."):
        return flag
    is_identifier = re.fullmatch(r"'[\w.-]+'", value)
    return f"{flag} {value[1:-1] if is_identifier else hidden_value}"
