"""Argument validators, whose errors state the parameter, the expected and the actual value."""

import math
from numbers import Integral, Real


class NoVocabularyError(ValueError, RuntimeError):
    """The vocabulary is empty. gensim raises either base class, depending on the call."""


def validate_integer(name: str, value: object, minimum: int, maximum: int = 2**63 - 1) -> int:
    # Integral floats are accepted, as in max_final_vocab=1e6.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {number}")
    return number


def validate_optional_integer(name: str, value: object, minimum: int) -> int | None:
    return None if value is None else validate_integer(name, value, minimum)


def validate_float(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, got {number}")
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, got {number:g}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum:g}, got {number:g}")
    return number


def validate_positive(name: str, value: object) -> float:
    number = validate_float(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be greater than 0, got {number:g}")
    return number


def validate_boolean(name: str, value: object) -> int:
    if value not in (0, 1):
        raise ValueError(f"{name} must be 0 or 1, got {value!r}")
    return int(bool(value))


def validate_choice(name: str, value: object, options: tuple[str, ...]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, got {value!r}")


def reject_string(name: str, value: object) -> None:
    """Raises TypeError for a string, which would otherwise be iterated as characters."""
    if isinstance(value, str | bytes):
        raise TypeError(f"{name} must be a list of words, not a string; pass [{value!r:.60}]")
