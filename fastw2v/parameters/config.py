"""The base of each model's config, which drives validation, flags, storage and resume checks."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from fastw2v._runtime.resources import resolve_worker_count
from fastw2v._runtime.validation import validate_boolean, validate_choice, validate_integer
from fastw2v.vectors.formats.layout import MAX_VECTOR_SIZE

type Validator = Callable[..., Any]


class Setting(NamedTuple):
    """The metadata of a config field.

    Attributes:
        validator: Takes the name, the value and `bounds`, and returns the normalized value.
        bounds: Further arguments of the validator, such as a range or the choices.
        flags: The spellings of the `fastw2v train` flag, if the setting has one.
        help: The flag's description.
        flag_value: The constant that the flag stores, or None if the flag takes a value.
        is_resume_parameter: Whether a resumed run must have the same value.
    """

    validator: Validator
    bounds: tuple[Any, ...]
    flags: tuple[str, ...]
    help: str
    flag_value: object
    is_resume_parameter: bool


def define_setting(
    default: Any,
    validator: Validator,
    *bounds: Any,
    flags: str = "",
    help: str = "",
    flag_value: object = None,
    is_resume_parameter: bool = True,
) -> Any:
    """Returns a dataclass field with a `Setting`. A default of None makes None a valid value."""
    setting = Setting(validator, bounds, (*flags.split(),), help, flag_value, is_resume_parameter)
    return dataclasses.field(default=default, metadata={"setting": setting})


def validate_flag(name: str, value: object) -> bool:
    return bool(validate_boolean(name, value))


def validate_option(name: str, value: str, choices: tuple[str, ...]) -> str:
    validate_choice(name, value, choices)
    return value


def define_workers() -> Any:
    return define_setting(
        1, lambda _, value: resolve_worker_count(value), is_resume_parameter=False
    )


def define_epochs(default: int) -> Any:
    # `train(epochs=)` overrides it, so the run records its own value.
    help = "passes over the data"
    return define_setting(
        default, validate_integer, 1, flags="--epochs", help=help, is_resume_parameter=False
    )


def define_window(default: int, max_window: int, min_window: int = 1) -> Any:
    help = "the maximum distance of a context word"
    bounds = min_window, max_window
    return define_setting(default, validate_integer, *bounds, flags="--window", help=help)


def define_max_final_vocab(default: int | None) -> Any:
    help = "keep at most this many words"
    return define_setting(default, validate_integer, 1, flags="--max-final-vocab", help=help)


@dataclasses.dataclass(kw_only=True)
class ModelConfig:
    """The settings that every model has. Field names are public, and are stored in files."""

    vector_size: int = define_setting(
        100, validate_integer, 1, MAX_VECTOR_SIZE, flags="--vector-size --size", help="dimensions"
    )
    min_count: int = define_setting(
        5, validate_integer, 0, flags="--min-count", help="drop less frequent words"
    )
    seed: int = define_setting(
        1, validate_integer, 0, 2**64 - 1, flags="--seed", help="the random seed"
    )
    epochs: int = define_epochs(5)
    device: str = define_setting(
        "cpu",
        validate_option,
        ("cpu", "cuda"),
        flags="--device",
        help="train on the CPU, or on an NVIDIA GPU",
        is_resume_parameter=False,
    )

    @classmethod
    @functools.cache
    def get_settings(cls) -> dict[str, Setting]:
        """Returns each field's metadata by name. `getattr(cls, name)` is its default."""
        return {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Takes the entries that are fields, without validation. Other fields get defaults."""
        return cls(**{name: values[name] for name in cls.get_settings() if name in values})

    def to_dict(self) -> dict[str, Any]:
        """Returns every setting by name."""
        return {name: getattr(self, name) for name in self.get_settings()}

    def get_resume_parameters(self) -> dict[str, Any]:
        """Returns the settings that cannot change within a run."""
        settings = self.get_settings().items()
        return {name: getattr(self, name) for name, field in settings if field.is_resume_parameter}

    def validate(self) -> None:
        """Normalizes each setting. Runs before each stage, since users may assign to any."""
        for name, setting in self.get_settings().items():
            value = getattr(self, name)
            if value is not None or getattr(type(self), name) is not None:
                setattr(self, name, setting.validator(name, value, *setting.bounds))
