"""The tokenizers and the vocabulary rules of `gensim.utils`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from fastw2v.io.files import Path, open_atomic_output

# What a `trim_rule` returns.
RULE_DEFAULT = 0
RULE_DISCARD = 1
RULE_KEEP = 2

PAT_ALPHABETIC = re.compile(r"[^\W\d]+")


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Returns a string as it is, and decodes bytes."""
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Returns the UTF-8 of a string, or of bytes in `encoding`."""
    return to_unicode(text, encoding, errors).encode()


def deaccent(text: str | bytes) -> str:
    """Returns the text without nonspacing marks, so that "café" becomes "cafe"."""
    text = to_unicode(text)
    if text.isascii():
        return text
    characters = unicodedata.normalize("NFD", text)
    kept = [character for character in characters if unicodedata.category(character) != "Mn"]
    return unicodedata.normalize("NFC", "".join(kept))


def simple_tokenize(text: str) -> Iterator[str]:
    """Returns an iterator of the runs of letters and underscores."""
    return iter(PAT_ALPHABETIC.findall(text))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """Returns an iterator of the runs of letters and underscores.

    Args:
        text: A string, or bytes that `encoding` and `errors` decode.
        lowercase: Converts the text to lower case, as do `to_lower` and `lower`.
        deacc: Applies `deaccent`.
    """
    text = to_unicode(text, encoding, errors)
    text = text.lower() if lowercase or to_lower or lower else text
    return simple_tokenize(deaccent(text) if deacc else text)


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """Returns a document's lower-case tokens, except those that start with an underscore.

    Args:
        doc: A string, or UTF-8, whose invalid bytes are skipped.
        deacc: Applies `deaccent`.
        min_len: The minimum length of a token.
        max_len: The maximum length of a token.
    """
    tokens = tokenize(doc, True, deacc, errors="ignore")
    return [token for token in tokens if min_len <= len(token) <= max_len and token[0] != "_"]


def save_as_line_sentence(corpus: Iterable[Iterable[str]], filename: Path) -> None:
    """Writes a line for each token list, as `LineSentence` and `corpus_file` read."""
    with open_atomic_output(filename) as file:
        file.writelines(f"{' '.join(sentence)}\n".encode() for sentence in corpus)
