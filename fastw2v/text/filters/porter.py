"""Porter's stemmer (1980), with the three changes of his reference implementation, as in gensim.

Snowball's "porter" lacks them: "bli" for "abli", the rule for "logi", and unchanged short words.
"""

import functools
from collections.abc import Iterable


def _parse_rules(text: str) -> dict[str, str]:
    """Returns each suffix's replacement, longest suffix first."""
    rules = [rule.partition(">")[::2] for rule in text.split()]
    return dict(sorted(rules, key=lambda rule: -len(rule[0])))


_STEP_1A = _parse_rules("sses>ss ies>i ss>ss s")
_STEP_2 = _parse_rules("""
    ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e ousli>ous
    ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive
    biliti>ble logi>log
""")
_STEP_3 = _parse_rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_STEP_4 = _parse_rules(
    "al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize"
)


def _get_pattern(word: str) -> str:
    """Returns "v" for each vowel and "c" for each consonant. After a consonant, y is a vowel."""
    pattern = ""
    for letter in word:
        pattern += "v" if letter in "aeiou" or (letter == "y" and pattern[-1:] == "c") else "c"
    return pattern


def _compute_measure(stem: str) -> int:
    return _get_pattern(stem).count("vc")


def _ends_with_short_syllable(stem: str) -> bool:
    return _get_pattern(stem).endswith("cvc") and stem[-1] not in "wxy"


def _replace_suffix(word: str, rules: dict[str, str], min_measure: int) -> str:
    suffix = next(filter(word.endswith, rules), None)
    if suffix is None:
        return word
    stem = word.removesuffix(suffix)
    if _compute_measure(stem) < min_measure or (suffix == "ion" and not stem.endswith(("s", "t"))):
        return word
    return stem + rules[suffix]


def _remove_verb_suffix(word: str) -> str:
    if word.endswith("eed"):
        return _replace_suffix(word, {"eed": "ee"}, 1)
    stem = word.removesuffix("ed" if word.endswith("ed") else "ing")
    pattern = _get_pattern(stem)
    if stem == word or "v" not in pattern:
        return word
    if stem.endswith(("at", "bl", "iz")):
        return stem + "e"
    if stem[-2:] == 2 * stem[-1] and pattern[-1] == "c":
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if _compute_measure(stem) == 1 and _ends_with_short_syllable(stem) else stem


@functools.lru_cache(2**16)
def stem_word(word: str) -> str:
    """Returns the stem of a word, in lower case."""
    word = word.lower()
    if len(word) <= 2:
        return word
    word = _remove_verb_suffix(_replace_suffix(word, _STEP_1A, 0))
    if word.endswith("y") and "v" in _get_pattern(word[:-1]):
        word = word[:-1] + "i"
    for rules, min_measure in ((_STEP_2, 1), (_STEP_3, 1), (_STEP_4, 2)):
        word = _replace_suffix(word, rules, min_measure)
    measure = _compute_measure(word)
    if word.endswith("e"):
        is_removed = measure > 1 or (measure == 1 and not _ends_with_short_syllable(word[:-1]))
        word = word[:-1] if is_removed else word
    return word[:-1] if word.endswith("ll") and measure > 1 else word


class PorterStemmer:
    """Stems English words."""

    def stem(self, w: str) -> str:
        """Returns the stem of the word `w`, in lower case."""
        return stem_word(w)

    def stem_sentence(self, txt: str) -> str:
        """Returns the stems of the words in `txt`, joined by spaces."""
        return " ".join(map(stem_word, txt.split()))

    def stem_documents(self, docs: Iterable[str]) -> list[str]:
        """Applies `stem_sentence` to each of `docs`."""
        return list(map(self.stem_sentence, docs))
