"""Matches a user's words to a table's keys, and reports the missing ones."""

import contextlib
import re
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key, normalize_key
from fastw2v.text.corpus import Corpus
from fastw2v.text.settings import TextSettings
from fastw2v.text.vocabulary import map_ids_to_rows
from fastw2v.vectors.table import VectorTable, convert_keys, detect_key_kind

# The spellings that `str` gives an integer, so "007" is not one.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
# As pandas writes an id beside nulls.
_FLOAT_ID = re.compile(rf"({_INTEGER.pattern})\.0")


def match_digits(key: Any, keys: Container[Key]) -> Any:
    """Returns `key`, or if only that is in `keys`, an integer's digits or the digits' integer."""
    if key in keys:
        return key
    variant: Key = str(key)
    if isinstance(key, str) and _INTEGER.fullmatch(key):
        variant = int(key)
    return variant if variant in keys else key


def match_key(word: Key, keys: Container[Key]) -> Key:
    """Returns `word`, or if only that is in `keys`, its lower case, its digits or its integer."""
    if word not in keys and isinstance(word, str) and word.lower() in keys:
        return word.lower()
    key: Key = match_digits(word, keys)
    return key


def match_corpus_rows(
    corpus: Corpus, key_to_index: Mapping[Key, int], settings: TextSettings
) -> NDArray[np.int32]:
    """Returns the row of each token id's word, or -1.

    If the keys have no `settings`, as in a file that cannot record them, `match_key` applies.
    """
    rows = map_ids_to_rows(corpus, key_to_index)
    if settings:
        return rows
    missing_ids = np.flatnonzero(rows < 0)
    words = corpus.decode(missing_ids)
    rows[missing_ids] = [key_to_index.get(match_key(word, key_to_index), -1) for word in words]
    return rows


def resolve_spelling(table: VectorTable, word: Key) -> Key:
    """Returns a word's key, after the table's preprocessing, such as stemming, and `match_key`."""
    if isinstance(word, str) and table.get_index(word, -1) >= 0:
        return word
    if isinstance(word, str) and (float_id := _FLOAT_ID.fullmatch(word)):
        key: Key = match_digits(float_id[1], table.key_to_index)
        if key in table.key_to_index and detect_key_kind(table.index_to_key) != "words":
            return key
    if isinstance(word, str) and table.text_settings:
        with contextlib.suppress(ValueError):
            [word] = table.text_settings.tokens(word)
    return match_key(word, table.key_to_index)


def find_keys(
    table: VectorTable, words: Iterable[Key], name: str
) -> tuple[dict[Key, Key], list[Key]]:
    """Returns the key of each word that has one, and the other words."""
    distinct_words = dict.fromkeys(map(normalize_key, convert_keys(name, words)))
    keys = {word: resolve_spelling(table, word) for word in distinct_words}
    found = {word: key for word, key in keys.items() if key in table.key_to_index}
    return found, [word for word in keys if word not in found]


def report_missing(name: str, missing: Sequence[Key], is_any_found: bool) -> None:
    """Warns of missing words, or raises ValueError if no word was found."""
    examples = ", ".join(f"{word!r:.40}" for word in missing[:8]) + ", ..." * (len(missing) > 8)
    if not is_any_found:
        reason = f"nothing is left without {examples}, which the vectors lack"
        raise ValueError(f"{name}: {reason if missing else 'there are no words'}")
    if missing:
        message = f"{name}: the vectors lack {len(missing):,} of the words: {examples}"
        warnings.warn(message, stacklevel=4)


def resolve_keys(table: VectorTable, words: Iterable[Key], name: str) -> dict[Key, Key]:
    """Returns the key of each word that has one, and reports the others."""
    found, missing = find_keys(table, words, name)
    report_missing(name, missing, bool(found))
    return found


def resolve_rows(table: VectorTable, words: Iterable[Key], name: str) -> list[int]:
    """Like `resolve_keys`, but returns the distinct rows."""
    keys = dict.fromkeys(resolve_keys(table, words, name).values())
    return [table.key_to_index[key] for key in keys]


def resolve_pairs(table: VectorTable, pairs: Iterable[Any], name: str) -> list[tuple[int, int]]:
    """Returns the rows of the distinct pairs whose words are both known."""
    pair_list = list(pairs)
    for pair in pair_list:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise TypeError(f"{name}: each item must be two words, got {pair!r:.60}")
    found, missing = find_keys(table, (word for pair in pair_list for word in pair), name)
    word_rows = {word: table.key_to_index[key] for word, key in found.items()}
    rows = [(word_rows[a], word_rows[b]) for a, b in pair_list if a in found and b in found]
    report_missing(name, missing, bool(rows))
    return list(dict.fromkeys(rows))
