"""Generates the flags of `fastw2v train` from the models' configs."""

import argparse
import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any

from fastw2v._runtime.validation import validate_integer
from fastw2v.cli.commands import CommandParser
from fastw2v.cli.paths import InputPath, NativeOutputPath, parse_vector_source
from fastw2v.models.svd import svd_vectors
from fastw2v.parameters.config import ModelConfig, Setting, validate_option
from fastw2v.parameters.glove_config import COUNTING_SETTINGS, GloVeConfig
from fastw2v.parameters.variant_configs import Doc2VecConfig, FastTextConfig
from fastw2v.training.checkpoint import DEFAULT_CHECKPOINT_SECONDS

WORD2VEC_MODELS = ("skipgram", "cbow", "doc2vec")
MODELS = (*WORD2VEC_MODELS, "glove", "svd")

# These scored better on Wikipedia text than the defaults of the classes.
_DEFAULT_OVERRIDES: dict[str, dict[str, Any]] = {
    "skipgram": {"alpha": 0.05},
    "cbow": {"alpha": 0.05},
    "doc2vec": {},
    "glove": {"x_max": 10, "epochs": 15},
    "svd": {"window": 5},
}
_CONFIG_CLASSES: dict[str, type[ModelConfig]] = {
    "skipgram": FastTextConfig,
    "cbow": FastTextConfig,
    "doc2vec": Doc2VecConfig,
    "glove": GloVeConfig,
    "svd": GloVeConfig,
}
# The flags that select a class or its mode, and the models that take them.
_VARIANT_FLAGS = {
    "subwords": (("skipgram", "cbow"), "add character n-grams, so that unseen words get vectors"),
    "dbow": (("doc2vec",), "predict each word from the document alone"),
}
_ITERATIVE_MODELS = (*WORD2VEC_MODELS, "glove")
# The parameters of `svd_vectors` that GloVe lacks. That function has no config.
_SVD_FLAGS: dict[str, dict[str, Any]] = {
    "reweight": {"choices": ("ppmi", "tfidf"), "help": "the transformation of the counts"},
    "smoothing": {"type": float, "metavar": "X", "help": "PPMI's exponent of the context counts"},
    "shift": {"type": float, "metavar": "X", "help": "PPMI subtracts the logarithm of this"},
    "power": {"type": float, "metavar": "X", "help": "the exponent of the singular values"},
}
# The flags of a run, which no config holds.
_RUN_FLAGS: dict[str, dict[str, Any]] = {
    "checkpoint": {
        "type": NativeOutputPath,
        "metavar": "FILE",
        "help": "save the whole model here after each epoch and on Ctrl-C",
    },
    "checkpoint_every": {
        "type": float,
        "metavar": "X",
        "help": f"seconds between checkpoints in an epoch (default: {DEFAULT_CHECKPOINT_SECONDS})",
    },
    "resume": {"action": "store_true", "help": "continue from the checkpoint, if it exists"},
    "pretrained": {
        "type": parse_vector_source,
        "metavar": "VECTORS",
        "help": "initialize from these vectors, or from a Hugging Face repository",
    },
    "freeze": {"action": "store_true", "help": "keep the pretrained vectors unchanged"},
    "freeze_words": {
        "type": InputPath,
        "metavar": "FILE",
        "help": "keep the vectors of these words unchanged, one per line",
    },
}
_PREREQUISITES = {
    "freeze": "pretrained",
    "dbow_words": "dbow",
    **dict.fromkeys(("resume", "checkpoint_every"), "checkpoint"),
    **dict.fromkeys(("min_n", "max_n", "bucket"), "subwords"),
}


@dataclasses.dataclass
class _Flag:
    """A flag, the parameter that it sets, and that parameter's default for each of its models."""

    parameter: str
    spellings: tuple[str, ...]
    options: dict[str, Any]
    defaults: dict[str, Any]

    @property
    def dest(self) -> str:
        return self.spellings[0].removeprefix("--").replace("-", "_")


def _iterate_settings(model: str) -> Iterator[tuple[str, Setting, Any]]:
    """Yields the name, the metadata and the default of each config field that a model takes."""
    config_class = _CONFIG_CLASSES[model]
    svd_names = {*COUNTING_SETTINGS, *inspect.signature(svd_vectors).parameters}
    for name, setting in config_class.get_settings().items():
        if (name != "cbow_mean" or model != "skipgram") and (model != "svd" or name in svd_names):
            yield name, setting, _DEFAULT_OVERRIDES[model].get(name, getattr(config_class, name))


def _get_argument_options(setting: Setting) -> dict[str, Any]:
    if setting.flag_value is not None:
        return {"action": "store_const", "const": setting.flag_value}
    if setting.validator is validate_option:
        return {"choices": setting.bounds[0]}
    if setting.validator is validate_integer:
        return {"type": int, "metavar": "N"}
    return {"type": float, "metavar": "X"}


def _collect_flags() -> list[_Flag]:
    flags: dict[tuple[str, ...], _Flag] = {}
    for name, (models, help) in _VARIANT_FLAGS.items():
        spellings = (_format_flag(name),)
        options: dict[str, Any] = {"action": "store_true", "help": help}
        flags[spellings] = _Flag(name, spellings, options, dict.fromkeys(models))
    for model in MODELS:
        for name, setting, default in _iterate_settings(model):
            if setting.flags:
                options = _get_argument_options(setting) | {"help": setting.help}
                flag = flags.setdefault(setting.flags, _Flag(name, setting.flags, options, {}))
                flag.defaults[model] = default
    svd_parameters = inspect.signature(svd_vectors).parameters
    for name, options in (_RUN_FLAGS | _SVD_FLAGS).items():
        defaults = dict.fromkeys(_ITERATIVE_MODELS)
        if name in _SVD_FLAGS:
            defaults = {"svd": svd_parameters[name].default}
        spellings = (_format_flag(name),)
        flags[spellings] = _Flag(name, spellings, options, defaults)
    return list(flags.values())


def _format_flag(parameter: str) -> str:
    return f"--{parameter.replace('_', '-')}"


def _describe_defaults(flag: _Flag) -> str:
    first = next(iter(flag.defaults.values()))
    if first is None or "const" in flag.options:
        return ""
    others = (f"; {model}: {value}" for model, value in flag.defaults.items() if value != first)
    return f" (default: {first}{''.join(others)})"


def add_setting_flags(parser: CommandParser) -> None:
    """Adds a group of flags for each set of models."""
    flags = _collect_flags()
    model_sets = dict.fromkeys(tuple(flag.defaults) for flag in flags)
    groups = {
        models: parser.add_argument_group(f"settings of {', '.join(models)}")
        for models in sorted(model_sets, key=len, reverse=True)
    }
    for flag in flags:
        options = flag.options | {"help": flag.options["help"] + _describe_defaults(flag)}
        groups[tuple(flag.defaults)].add_argument(*flag.spellings, default=None, **options)

    def get_flags(arguments: argparse.Namespace) -> dict[str, argparse.Action]:
        # `alpha` is --alpha for word2vec, and --weight-exponent for GloVe.
        actions = parser.get_flags()
        own_flags = [flag for flag in flags if arguments.model in flag.defaults]
        setting_actions = {flag.parameter: actions[flag.dest] for flag in own_flags}
        for flag in flags:
            del actions[flag.dest]
        return actions | setting_actions

    parser.set_defaults(get_flags=get_flags)


def resolve_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the model's keyword arguments. A flag of another model is an error."""
    settings = dict(_DEFAULT_OVERRIDES[arguments.model])
    for flag in _collect_flags():
        if (value := getattr(arguments, flag.dest)) is None:
            continue
        if arguments.model not in flag.defaults:
            models = " or ".join(flag.defaults)
            raise ValueError(f"{flag.spellings[0]} is for --model {models}, not {arguments.model}")
        settings[flag.parameter] = value
    for name, prerequisite in _PREREQUISITES.items():
        if name in settings and prerequisite not in settings:
            raise ValueError(f"{_format_flag(name)} needs {_format_flag(prerequisite)}")
    return settings
