"""Errors for code that relies on gensim 3's names, or on gensim's private methods."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

# Method -> gensim 3's keyword argument -> gensim 4's.
_RENAMED_ARGUMENTS = {
    "__init__": {"size": "vector_size", "iter": "epochs", "common_terms": "connector_words"},
    "build_vocab": {"sentences": "corpus_iterable", "documents": "corpus_iterable"},
    "train": {"sentences": "corpus_iterable", "documents": "corpus_iterable", "iter": "epochs"},
    "infer_vector": {"steps": "epochs"},
}
_MOVED_METHODS = """
    most_similar most_similar_cosmul similarity n_similarity similar_by_word similar_by_vector
    doesnt_match wmdistance evaluate_word_pairs save_word2vec_format intersect_word2vec_format
"""
MODEL_REPLACEMENTS = {
    **{name: f"model.wv.{name}" for name in _MOVED_METHODS.split()},
    "load_word2vec_format": "KeyedVectors.load_word2vec_format",
    "iter": "model.epochs",
    "vocab": "model.wv.key_to_index",
    "index2word": "model.wv.index_to_key",
    "syn0": "model.wv.vectors",
    "accuracy": "model.wv.evaluate_word_analogies",
    "trainables": "the model's own attributes, such as model.syn1neg",
    "delete_temporary_training_data": "model.wv, and discard the model",
}
VECTORS_REPLACEMENTS = {
    "vocab": "key_to_index, or get_vecattr(key, 'count')",
    **dict.fromkeys(["index2word", "index2entity", "offset2doctag"], "index_to_key"),
    **dict.fromkeys(["syn0", "doctag_syn0", "vectors_docs"], "vectors"),
    **dict.fromkeys(["syn0norm", "vectors_norm"], "get_normed_vectors()"),
    "syn0_vocab": "vectors_vocab",
    "syn0_ngrams": "vectors_ngrams",
    "doctags": "key_to_index",
    "add": "add_vectors",
    "accuracy": "evaluate_word_analogies",
}
_UNASSIGNABLE_REPLACEMENTS = {VECTORS_REPLACEMENTS[name] for name in ("vocab", "index2word")}
# gensim calls these while it trains. The kernels here do not.
_PRIVATE_TRAINING_METHODS = (
    *("_do_train_job", "_do_train_epoch", "_train_epoch", "_train_epoch_corpusfile"),
    *("_worker_loop", "_worker_loop_corpusfile", "_job_producer", "_get_next_alpha"),
    *("_get_job_params", "_update_job_params", "_get_thread_working_mem", "_raw_word_count"),
    *("_scan_vocab", "_clear_post_train", "_learn_vocab", "score_candidate"),
)


class RemovedAttribute:
    """Names the replacement of a gensim 3 attribute. Unlike `__getattr__`, it slows no lookup."""

    def __init__(self, name: str, replacement: str) -> None:
        self._name = name
        self._message = f"the attribute {name!r} was removed in gensim 4; use {replacement}"

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        if self._name not in vars(instance):  # A file may hold a user attribute of this name.
            raise AttributeError(self._message)
        return vars(instance)[self._name]

    def __call__(self, *_: object, **__: object) -> NoReturn:
        """Reports a call on the class, for which `__get__` returns this object."""
        raise AttributeError(self._message)


class UnassignableAttribute(RemovedAttribute):
    """A removed attribute whose assignment raises too, since it would not change the keys."""

    def __set__(self, instance: object, value: object) -> None:
        raise AttributeError(self._message)


def explain_gensim_3_names[Class: type](**replacements: str) -> Callable[[Class], Class]:
    """Returns a class decorator that makes gensim 3's names raise errors with gensim 4's.

    Args:
        replacements: What to use instead of each removed attribute.
    """

    def decorate(cls: Class) -> Class:
        for name, replacement in replacements.items():
            if not hasattr(cls, name):
                is_unassignable = replacement in _UNASSIGNABLE_REPLACEMENTS
                descriptor = UnassignableAttribute if is_unassignable else RemovedAttribute
                setattr(cls, name, descriptor(name, replacement))
        for name, renames in _RENAMED_ARGUMENTS.items():
            if name in vars(cls):
                setattr(cls, name, _explain_renamed_arguments(vars(cls)[name], renames))
        return cls

    return decorate


def _explain_renamed_arguments(method: Any, renames: dict[str, str]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call_method(*arguments: Any, **options: Any) -> Any:
        if old_names := [name for name in renames if name in options]:
            raise TypeError(
                f"{method.__qualname__} got gensim 3's {', '.join(f'{n}=' for n in old_names)}; "
                f"use {', '.join(f'{renames[name]}=' for name in old_names)}"
            )
        return method(*arguments, **options)

    return call_method


def reject_private_overrides(model: object) -> None:
    """Raises NotImplementedError if `model` has a method that only gensim's training would call."""
    for name in _PRIVATE_TRAINING_METHODS:
        if hasattr(model, name):
            raise NotImplementedError(
                f"{type(model).__name__} overrides gensim's {name}, which fastw2v never calls, so "
                "it would train differently; this class needs gensim itself, without the patch"
            )
