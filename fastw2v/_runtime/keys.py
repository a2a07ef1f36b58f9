"""The key type, and the error for a missing key."""

import itertools
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

type Key = str | int

# These bound the cost of a suggestion, whatever the vocabulary size.
_MAX_KEY_LENGTH = 64
_MAX_EDIT_COUNT = 2000
_SCANNED_KEY_COUNT = 2000
_MAX_COMPARED_CHARACTERS = 150


def normalize_key(token: object) -> Key:
    """Converts a NumPy scalar or another subclass to a plain `str` or `int`."""
    if isinstance(token, str):
        return str.__str__(token)  # Ignores a subclass's __str__.
    if isinstance(token, Integral):
        return int(token)
    raise TypeError(
        f"a word must be a string or an integer, not the {type(token).__name__} {token!r:.60}"
    )


def normalize_keys(tokens: list[Any]) -> list[Key]:
    """Applies `normalize_key` to each token. A list of plain keys is returned as it is."""
    is_plain = set(map(type, tokens)) <= {str, int}  # Much faster than normalizing each key.
    return tokens if is_plain else list(map(normalize_key, tokens))


class MissingKeyError(KeyError):
    """Suggests close spellings only when formatted, because many callers catch it in a loop.

    Pass `known` as a mapping if there is one: a list needs a linear scan.
    """

    def __init__(self, key: object, known: Collection[object] = ()) -> None:
        super().__init__(f"Key {key!r} not present")
        self._key = key
        self._known = known

    def __str__(self) -> str:
        message = str(self.args[0])
        if isinstance(self._key, str) and (matches := _find_close_keys(self._key, self._known)):
            message += f"; did you mean {', '.join(map(repr, matches))}?"
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyError, (str(self),)


def _generate_edits(word: str, alphabet: str) -> list[str]:
    """Returns case variants, then deletions, transpositions, substitutions and insertions."""
    splits = [(word[:index], word[index:]) for index in reversed(range(len(word) + 1))]
    edits = [word.lower(), word.title(), word.upper(), word.strip(), word.replace(" ", "_")]
    edits += [head + tail[1:] for head, tail in splits]
    edits += [head + tail[1:2] + tail[:1] + tail[2:] for head, tail in splits]
    for character in alphabet[: _MAX_EDIT_COUNT // (2 * len(splits))]:
        edits += [head + character + tail[skip:] for head, tail in splits for skip in (1, 0)]
    return edits


def _find_close_keys(word: str, known: Collection[object]) -> list[str]:
    """Returns up to 3 keys: those one edit away, or else similar ones among the first keys."""
    if len(word) > _MAX_KEY_LENGTH:
        return []
    first_keys = [key for key in itertools.islice(known, _SCANNED_KEY_COUNT) if type(key) is str]
    alphabet = "".join(dict.fromkeys("".join(first_keys[:300]) + word))
    edits = dict.fromkeys(_generate_edits(word, alphabet))
    edits.pop(word, None)
    present = known if isinstance(known, Mapping) else set(edits).intersection(known)
    if matches := [edit for edit in edits if edit in present and len(word) > 1]:
        return matches[:3]

    import difflib

    folded = word.casefold()
    characters = set(folded)
    # A typo rarely changes both ends of a word.
    likely_keys = [
        key
        for key in first_keys
        if abs(len(key) - len(word)) <= 2
        and (key[:1].lower() == folded[:1] or key[-1:] == word[-1:])
    ]
    likely_keys = likely_keys[:300]
    likely_keys.sort(key=lambda key: len(characters.symmetric_difference(key.casefold())))
    del likely_keys[_MAX_COMPARED_CHARACTERS // (len(word) + 1) :]
    key_by_folded = {key.casefold(): key for key in reversed(likely_keys)}
    close_matches = difflib.get_close_matches(folded, key_by_folded, 3, 0.7)
    return [key_by_folded[match] for match in close_matches]


def escape_control_characters(text: object) -> str:
    """Escapes control characters, so that a key cannot control a terminal or split a line."""
    return "".join(
        ascii(char)[1:-1] if _is_control(char) else char  # Joiners are part of words.
        for char in str(text)
    )


def _is_control(char: str) -> bool:
    return not char.isprintable() and char not in "\u200c\u200d"
