"""The preprocessing steps from text to tokens, which are stored with anything trained on them."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from fastw2v._native.prose import separate_punctuation
from fastw2v._runtime.keys import Key, normalize_key
from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.validation import validate_boolean, validate_choice, validate_integer
from fastw2v.io import archive
from fastw2v.text import english
from fastw2v.text.phrases.table import PhraseTable
from fastw2v.text.sources.containers import convert_sentence, unwrap_column

UNKNOWN = "<unk>"
Tokenizer = Callable[[str], Iterable[str]]
type _WordStep = Callable[[str], str]  # An empty result drops the word.

_CUSTOM_FUNCTION = "custom"  # The stored value of a user's function.
_normalize_nfc = functools.partial(unicodedata.normalize, "NFC")


def _not_stored(_: str) -> Any:
    """Replaces a user's function after loading. Pickles refer to this name."""
    raise ValueError(
        "the training text was processed by a custom tokenize or transform function, which is not "
        "stored in files; pass a Corpus that was read with that function"
    )


@dataclasses.dataclass(frozen=True)
class TextSettings:
    """The steps from text to tokens, in order of application.

    The attributes are the arguments of `Corpus` with the same names. `phrases` has a table for
    each pass of phrase joining. An instance is false if every attribute has its default.
    """

    tokenize: bool | Tokenizer = False
    lowercase: bool = False
    punctuation: bool = True
    stop_words: frozenset[str] = frozenset()
    lemmatize: str | None = None
    stem: str | None = None
    transform: Callable[[Any], Key | None] | None = None
    unknown_below: int = 0
    phrases: tuple[PhraseTable, ...] = ()

    @classmethod
    def from_options(cls, stop_words: str | Iterable[str] | None = None, **options: Any) -> Self:
        """Returns validated settings from the preprocessing arguments of `Corpus`."""
        settings = cls(stop_words=_convert_stop_words(stop_words), **options)
        if not callable(settings.tokenize):
            validate_boolean("tokenize, unless it is a function,", settings.tokenize)
        validate_boolean("lowercase", settings.lowercase)
        validate_boolean("punctuation", settings.punctuation)
        if not (settings.transform is None or callable(settings.transform)):
            raise TypeError(f"transform must be callable or None, got {settings.transform!r}")
        validate_integer("unknown_below", settings.unknown_below, 0)
        settings._create_word_steps()  # Raises for a missing package or an unknown language.
        return settings

    def __bool__(self) -> bool:
        return self is not PLAIN_TEXT and self != PLAIN_TEXT

    @property
    def unknown_word(self) -> str | None:
        """The token that replaces out-of-vocabulary words, or None if they are dropped."""
        return UNKNOWN if self.unknown_below else None

    def tokens(self, text: str) -> list[Key]:
        """Preprocesses one text.

        Args:
            text: The text of one document.

        Returns:
            Its tokens. `unknown_below` is not applied, since that needs a vocabulary.
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, got {type(text).__name__}")
        words: list[Any]
        if callable(self.tokenize):
            [sentence] = apply_function("tokenize", self.tokenize, [text])
            words = list(map(normalize_key, convert_sentence(sentence)))
        else:
            line = text.replace("\0", " ").encode("utf-8", "surrogatepass")
            line = separate_punctuation(line) if self.tokenize else line
            words = [word.decode("utf-8", "surrogatepass") for word in line.split()]
        if map_words := self.create_word_mapper():
            distinct_words = list(dict.fromkeys(words))
            replacements = dict(zip(distinct_words, map_words(distinct_words), strict=True))
            words = [replacements[word] for word in words if replacements[word] is not None]
        return list(map(normalize_key, self.join_phrases(words)))

    def join_phrases(self, words: list[Any]) -> list[Any]:
        """Returns one document's tokens after every pass of phrase joining."""
        for phrases in self.phrases:
            words = [token for token, _ in phrases.analyze_sentence(words)]
        return words

    def require_same(self, other: "TextSettings") -> None:
        """Raises ValueError unless both settings produce compatible tokens.

        Default settings match any others, since the caller may have preprocessed the text.
        Phrase tables may differ in their phrases, which change when a `Phrases` is updated.
        """
        if self is other or not (self and other):
            return
        actual_values = other._summarize_steps()
        for name, expected in self._summarize_steps().items():
            if actual_values[name] != expected:
                raise ValueError(
                    f"this text and the earlier text differ in the setting {name} "
                    f"({actual_values[name]!r:.60}, expected {expected!r:.60}); "
                    "read it with Corpus(..., text_settings=earlier.text_settings)"
                )

    def _summarize_steps(self) -> dict[str, Any]:
        return {
            "tokenize": _encode_function(self.tokenize),
            "lowercase": self.lowercase,
            "punctuation": self.punctuation,
            "stop_words": self.stop_words,
            "lemmatize": self.lemmatize,
            "stem": self.stem,
            "transform": _encode_function(self.transform),
            "phrases": [f"joined with {phrases.delimiter}" for phrases in self.phrases],
        }

    def _create_word_steps(self) -> list[_WordStep]:
        steps: list[_WordStep] = []
        if callable(self.tokenize):
            steps.append(str.strip)  # Some tokenizers return whitespace as tokens.
        if self.lowercase:
            steps.append(str.lower)
        if self.tokenize:
            steps.append(_normalize_nfc)
        if not self.punctuation:
            find_alphanumeric = re.compile(r"[^\W_]").search
            steps.append(lambda word: word if find_alphanumeric(word) else "")
        if self.stop_words:
            steps.append(lambda word: "" if _fold_word(word) in self.stop_words else word)
        if self.lemmatize is not None:
            steps.append(_create_lemmatizer(self.lemmatize))
            if self.lowercase:
                steps.append(str.lower)  # Lemmas of proper nouns are capitalized.
        if self.stem is not None:
            steps.append(_create_stemmer(self.stem))
        return steps

    def create_word_mapper(self) -> Callable[[list[Any]], list[Any]] | None:
        """Returns a function from words to their replacements, or None if no step changes words.

        The replacement of a dropped word is None. Integers pass through `transform` only.
        """
        steps = self._create_word_steps()
        transform = self.transform

        def map_words(words: list[Any]) -> list[Any]:
            strings = [word for word in words if type(word) is str]
            results: Iterator[str] = iter(strings)
            for step in steps:
                results = map(step, results)
            if len(strings) == len(words):
                words = list(results)
            else:
                words = [next(results) if type(word) is str else word for word in words]
            if transform is not None:
                words = list(
                    apply_function(
                        "transform", lambda word: word if word == "" else transform(word), words
                    )
                )
            return [None if word == "" else word for word in words] if "" in words else words

        return map_words if steps or transform is not None else None

    def to_dict(self) -> dict[str, Any]:
        """Returns the settings as JSON-compatible values, under their stored keys."""
        return self._summarize_steps() | {
            "stop_words": sorted(self.stop_words),
            "unknown_below": self.unknown_below,
            "phrases": [phrases.to_dict() for phrases in self.phrases],
        }

    def to_arrays(self) -> archive.Arrays:
        """Returns the archive entry for these settings. Default settings have none."""
        return {"text_settings": archive.encode_json(self.to_dict())} if self else {}

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> "TextSettings":
        """Inverts `to_arrays`. A user's function is replaced by one that raises ValueError."""
        if "text_settings" not in arrays:
            return PLAIN_TEXT
        stored = archive.decode_json(arrays["text_settings"])
        return cls(
            tokenize=_decode_function(stored["tokenize"]),
            lowercase=stored["lowercase"],
            punctuation=stored["punctuation"],
            stop_words=frozenset(stored["stop_words"]),
            lemmatize=stored["lemmatize"],
            stem=stored["stem"],
            transform=_decode_function(stored["transform"]),
            unknown_below=stored["unknown_below"],
            phrases=tuple(map(PhraseTable.from_dict, stored["phrases"])),
        )


PLAIN_TEXT = TextSettings()


def apply_function(
    name: str, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    """Like `map` for a user's function, whose StopIteration would end a `map` silently."""
    for item in items:
        try:
            result = function(item)
        except StopIteration as error:
            raise RuntimeError(f"{name} raised StopIteration for {item!r:.60}") from error
        yield result


def _encode_function(value: object) -> object:
    return _CUSTOM_FUNCTION if callable(value) else value


def _decode_function(value: object) -> Any:
    return _not_stored if value == _CUSTOM_FUNCTION else value


def _fold_word(word: str) -> str:
    return _normalize_nfc(word.lower()).replace("\u2019", "'")


def _convert_stop_words(stop_words: str | Iterable[str] | None) -> frozenset[str]:
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str):
        validate_choice("stop_words, unless it is a collection,", stop_words, ("english",))
        return english.ENGLISH_STOP_WORDS
    words = list(unwrap_column("stop_words", stop_words, is_ordered=False))
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"stop_words must contain only strings, got {word!r:.60}")
    return frozenset(map(_fold_word, words))


def _preserve_words(step: _WordStep) -> _WordStep:
    """Keeps a word that `step` would delete (Porter's "s") or cannot encode (lone surrogates)."""

    def apply_step(word: str) -> str:
        try:
            return word and (step(word) or word)
        except UnicodeEncodeError:
            return word

    return apply_step


def _create_stemmer(algorithm: str) -> _WordStep:
    library = import_extra("Stemmer", "text", "stemming")
    try:
        return _preserve_words(library.Stemmer(algorithm, 0).stemWord)
    except (KeyError, TypeError):
        choices = ", ".join(library.algorithms())
        raise ValueError(f"stem must be one of {choices}, got {algorithm!r}") from None


def _create_lemmatizer(language: str) -> _WordStep:
    library = import_extra("simplemma", "text", "lemmatization")
    lemmatize: _WordStep = functools.partial(library.lemmatize, lang=language)
    try:
        lemmatize("words")
    except (ValueError, TypeError):
        raise ValueError(f"lemmatize must be a language code like 'en', got {language!r}") from None
    # simplemma maps "don't" to "do", which loses the negation.
    return _preserve_words(
        lambda word: word if _fold_word(word).endswith("n't") else lemmatize(word)
    )
