"""Descriptors that expose a model's collaborators, and their fields, as attributes."""

import operator
from typing import Any, Self, overload

import numpy as np


class Delegate[Value]:
    """Reads and writes an attribute of a collaborator, such as "_config.alpha"."""

    def __init__(self, path: str, doc: str | None = None) -> None:
        owner_path, _, self._name = path.rpartition(".")
        self._get_owner = operator.attrgetter(owner_path)
        self.__doc__ = doc

    @overload
    def __get__(self, model: None, model_class: type) -> Self: ...
    @overload
    def __get__(self, model: object, model_class: type) -> Value: ...
    def __get__(self, model: object, model_class: type) -> Any:
        return self if model is None else getattr(self._get_owner(model), self._name)

    def __set__(self, model: object, value: Value) -> None:
        setattr(self._get_owner(model), self._name, value)


class Component[Value]:
    """Reads a collaborator. Assigning to the name creates a user attribute that hides it.

    Programs store their own data under names such as `config`, and that must stay harmless.
    """

    def __init__(self, path: str, doc: str) -> None:
        self._get_component = operator.attrgetter(path)
        self.__doc__ = doc

    @overload
    def __get__(self, model: None, model_class: type) -> Self: ...
    @overload
    def __get__(self, model: object, model_class: type) -> Value: ...
    def __get__(self, model: object, model_class: type) -> Any:
        return self if model is None else self._get_component(model)


class OutputMatrix:
    """Exposes an output matrix in `wv`'s row order. Assigning None frees it, as in gensim."""

    def __set_name__(self, model_class: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, model_class: type) -> Any:
        if model is None:
            return self
        outputs = model.get_weights().outputs
        if self._name not in outputs:
            raise AttributeError(f"this model has no {self._name}, since it lacks that loss")
        return outputs[self._name]

    def __set__(self, model: Any, matrix: Any) -> None:
        self.__delete__(model)
        if matrix is not None:
            model.get_weights().outputs[self._name] = np.asarray(matrix)

    def __delete__(self, model: Any) -> None:
        model.get_weights().remove_output(self._name)
