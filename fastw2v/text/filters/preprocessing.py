"""The filters of `gensim.parsing.preprocessing`. Each accepts a string or UTF-8."""

import re
from collections.abc import Callable, Container, Iterable

from fastw2v.text.filters.porter import PorterStemmer
from fastw2v.text.filters.stop_words import STOPWORDS
from fastw2v.text.filters.tokens import to_unicode

RE_PUNCT = re.compile(r"[!-/:-@\[-`{-~]+")
RE_TAGS = re.compile(r"<[^>]+>")
RE_NUMERIC = re.compile(r"[0-9]+")
RE_NONALPHA = re.compile(r"\W")
RE_WHITESPACE = re.compile(r"\s+")
_LETTER_DIGIT_BOUNDARY = re.compile(r"(?<=[a-z])(?=[0-9])|(?<=[0-9])(?=[a-z])")


def remove_stopword_tokens(
    tokens: Iterable[str], stopwords: Container[str] | None = None
) -> list[str]:
    """Returns the tokens that are not in `stopwords`, by default `STOPWORDS`."""
    excluded = STOPWORDS if stopwords is None else stopwords
    return [token for token in tokens if token not in excluded]


def remove_stopwords(s: str | bytes, stopwords: Container[str] | None = None) -> str:
    """Returns the words that are not in `stopwords`, by default `STOPWORDS`, joined by spaces."""
    return " ".join(remove_stopword_tokens(to_unicode(s).split(), stopwords))


def remove_short_tokens(tokens: Iterable[str], minsize: int = 3) -> list[str]:
    """Returns the tokens of at least `minsize` characters."""
    return [token for token in tokens if len(token) >= minsize]


def strip_short(s: str | bytes, minsize: int = 3) -> str:
    """Returns the words of at least `minsize` characters, joined by spaces."""
    return " ".join(remove_short_tokens(to_unicode(s).split(), minsize))


def strip_punctuation(s: str | bytes) -> str:
    """Replaces each run of ASCII punctuation by a space."""
    return RE_PUNCT.sub(" ", to_unicode(s))


def strip_tags(s: str | bytes) -> str:
    """Removes HTML tags."""
    text = to_unicode(s)
    end = text.rfind(">") + 1  # Searching past it would take quadratic time.
    return RE_TAGS.sub("", text[:end]) + text[end:]


def strip_numeric(s: str | bytes) -> str:
    """Removes ASCII digits."""
    return RE_NUMERIC.sub("", to_unicode(s))


def strip_non_alphanum(s: str | bytes) -> str:
    """Replaces each character other than a letter, a digit or an underscore by a space."""
    return RE_NONALPHA.sub(" ", to_unicode(s))


def strip_multiple_whitespaces(s: str | bytes) -> str:
    """Replaces each run of whitespace by a space."""
    return RE_WHITESPACE.sub(" ", to_unicode(s))


def split_alphanum(s: str | bytes) -> str:
    """Inserts a space between each digit and an adjacent lower-case ASCII letter."""
    return _LETTER_DIGIT_BOUNDARY.sub(" ", to_unicode(s))


def stem_text(text: str | bytes) -> str:
    """Returns the Porter stem of each word, in lower case, joined by spaces."""
    return PorterStemmer().stem_sentence(to_unicode(text))


def lower_to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Returns the text in lower case."""
    return to_unicode(text.lower(), encoding, errors)


def split_on_space(s: str | bytes) -> list[str]:
    """Returns the nonempty parts between space characters."""
    return list(filter(None, to_unicode(s).strip().split(" ")))


DEFAULT_FILTERS: list[Callable[[str], str]] = [
    *(str.lower, strip_tags, strip_punctuation, strip_multiple_whitespaces, strip_numeric),
    *(remove_stopwords, strip_short, stem_text),
]


def preprocess_string(
    s: str | bytes, filters: Iterable[Callable[[str], str]] = DEFAULT_FILTERS
) -> list[str]:
    """Applies filters in order, and splits the result at whitespace.

    Args:
        s: The text.
        filters: By default, these convert to lower case, remove tags, punctuation, digits, stop
            words and words of under 3 characters, and stem.
    """
    text = to_unicode(s)
    for apply_filter in filters:
        text = apply_filter(text)
    return text.split()


def preprocess_documents(docs: Iterable[str | bytes]) -> list[list[str]]:
    """Applies `preprocess_string` to each document."""
    return list(map(preprocess_string, docs))
