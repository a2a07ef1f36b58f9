"""Rewrites text so that each paragraph, sentence or file is one line."""

import re
from collections.abc import Iterable, Iterator

SPLITS = ("lines", "paragraphs", "sentences", "files")

_SPACES = " \t\n\v\f"
_BLANK_LINES = re.compile(r"\n[ \t\v\f]*\n[ \t\n\v\f]*")
# A terminator with its closing quotes and brackets. Those of Chinese and Japanese need no space.
_CLOSERS = r"""(?:["')\]_*\u2019\u201c\u201d\xab\xbb]|[ \xa0]\xbb(?= ))*+"""
_SENTENCE_END = re.compile(
    r"[.!?\u2026\u0964\u061f\u06d4\u3002\uff01\uff1f]"
    r"(?:(?<=[\u3002\uff01\uff1f])[\u3002\uff01\uff1f\u300d\u300f\uff09\u201d]*+[ \t]*+(?=[^\n])"
    rf"|{_CLOSERS}[ \t]++(?=[^\w \t\n]{{0,8}}+([^\n]?)))"
)
_LAST_WORD = re.compile(r"[^\W_]*\Z")
_TITLES = "Mr Mrs Ms Messrs Dr Prof St Mt Jr Sr Rev Gen Col Capt Lt Sgt Gov Sen Hon Mme Mlle Sra Hr"
_ABBREVIATIONS = frozenset(f"{_TITLES} Fig fig Vol vol vs cf pp Fr Nr bzw ca vgl".split())
_MAX_ABBREVIATION_LENGTH = max(map(len, _ABBREVIATIONS))


def _break_sentence(match: re.Match[str]) -> str:
    """Follows rule SB8 of UAX 29, except after an abbreviation, an initial or a lone period."""
    start = match.start()
    preceding = match.string[max(0, start - _MAX_ABBREVIATION_LENGTH - 1) : start]
    if match.string.startswith(". .", start):  # Part of an ellipsis.
        return match[0]
    is_lone_period = match[0][0] == "." and not preceding[-1:].strip()
    if match[1] is not None and not is_lone_period:
        if match[1].islower():
            return match[0]
        if match[0][:2] == ". ":
            word = _LAST_WORD.findall(preceding)[0]
            is_initial = len(word) == 1 and word.isalpha() and word != "I"
            is_contraction = preceding[-2:-1] in ("'", "\u2019")
            if word in _ABBREVIATIONS or (is_initial and not is_contraction):
                return match[0]
    return match[0].rstrip(" \t") + "\n"


def _join_lines(text: str, split: str) -> str:
    """Returns the text with a line break only where a document ends."""
    if split == "files":
        return text.replace("\n", " ")
    text = "\n".join([paragraph.replace("\n", " ") for paragraph in _BLANK_LINES.split(text)])
    return _SENTENCE_END.sub(_break_sentence, text) if split == "sentences" else text


def _convert_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_text(text: str, split: str) -> list[str]:
    """Returns the paragraphs or the sentences of one text."""
    body = _convert_line_ends(text).strip(_SPACES)
    return _join_lines(body, split).split("\n") if body else []


def split_documents(blocks: Iterable[bytes], split: str) -> Iterator[bytes]:
    """Yields one file's UTF-8 blocks with a line for each document.

    A paragraph ends at a blank line, and so does a sentence. Each block must end in whitespace.
    """
    pending = ""
    for block in blocks:
        text = _convert_line_ends(block.decode("utf-8", "surrogatepass"))
        text = (pending + text).lstrip(_SPACES)
        body = text.rstrip(_SPACES)
        separator = "\n" * min(2, text.count("\n", len(body))) or " "
        body = _join_lines(body, split)
        # What follows the last token depends on the next block, so that token is read again.
        start = max(map(body.rfind, _SPACES)) + 1
        pending = body[start:] + separator
        if start:
            yield body[:start].encode("utf-8", "surrogatepass")
    if (pending := pending.strip(_SPACES)) or split == "files":
        yield pending.encode("utf-8", "surrogatepass") + b"\n"
