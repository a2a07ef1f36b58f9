"""Term counts weighted by inverse document frequency."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key
from fastw2v._runtime.validation import validate_choice
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import Documents, read_documents
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.terms import Matrix, count_known_terms, get_column_mapping, resolve_ngram_sizes
from fastw2v.text.vocabulary import build_key_index

_FORMS = ("textbook", "sklearn")
_INITIAL_PREFIX = "initial_"  # Of the stored entries of the text settings that `fit` starts from.


class TfIdf(Storable):
    """Learns terms and their inverse document frequencies, and applies them to documents.

    Documents are a `Corpus`, token lists or strings. New documents are preprocessed with the
    text settings of the fitted ones.

    Args:
        form: "textbook" is count / document length * ln(N / df). "sklearn" is
            count * (1 + ln((1 + N) / (1 + df))), with each row scaled to unit L2 norm.
        ngram_range: The minimum and maximum number of words in a term.
        binary: Replaces each nonzero count with 1.
        text_settings: The settings of a corpus or of vectors. The default only tokenizes strings.
        **options: `min_df`, `max_df`, `max_features` and `vocabulary`, as for
            `Corpus.term_matrix`.

    Attributes:
        terms: The term of each column.
        idf: The weight of each term, of shape (len(terms),).
    """

    _KIND = "TfIdf"
    _SCHEMA_ATTRIBUTES = frozenset(
        {"form", "ngram_range", "binary", "idf"}
        | {"_options", "_terms", "_term_to_column", "_settings", "_initial_settings"}
    )

    def __init__(
        self,
        form: Literal["textbook", "sklearn"] = "textbook",
        *,
        ngram_range: tuple[int, int] = (1, 1),
        binary: bool = False,
        text_settings: TextSettings = PLAIN_TEXT,
        **options: Any,
    ) -> None:
        validate_choice("form", form, _FORMS)
        self.form = form
        self.ngram_range = ngram_range
        self.binary = binary
        get_column_mapping(options.get("vocabulary"))  # Validates a dict's columns.
        self._options = _normalize_options(options)
        Corpus([]).term_matrix(ngram_range, binary, **self._options)  # Validates the arguments.
        self.terms = []
        self.idf: NDArray[np.float64] = np.zeros(0)
        self.text_settings = text_settings

    def __repr__(self) -> str:
        return f"<TfIdf of {len(self.terms):,} terms, form={self.form!r}>"

    @property
    def terms(self) -> list[Key]:
        """The term of each column."""
        return self._terms

    @terms.setter
    def terms(self, terms: list[Key]) -> None:
        self._terms = terms
        self._term_to_column: dict[Key, int] = {}

    @property
    def text_settings(self) -> TextSettings:
        """The preprocessing of new documents. `fit` adopts that of the fitted documents."""
        return self._settings

    @text_settings.setter
    def text_settings(self, settings: TextSettings) -> None:
        self._settings = settings
        self._initial_settings = settings

    @property
    def term_to_column(self) -> dict[Key, int]:
        """The column of each term."""
        if not self.terms:
            raise RuntimeError("this TfIdf has no terms; call fit first")
        if len(self._term_to_column) != len(self.terms):
            self._term_to_column = dict(zip(self.terms, range(len(self.terms)), strict=True))
        return self._term_to_column

    def fit(self, documents: Documents) -> Self:
        """Learns `terms` and `idf` from `documents`, and returns this object."""
        self._fit_corpus(read_documents(documents, self._initial_settings, split_prose=True))
        return self

    def fit_transform(self, documents: Documents) -> Matrix:
        """Fits `documents`, and returns their CSR weights, of shape (documents, terms)."""
        corpus = read_documents(documents, self._initial_settings, split_prose=True)
        return self._apply_weights(self._fit_corpus(corpus), corpus)

    def transform(self, documents: Documents) -> Matrix:
        """Returns CSR weights of shape (documents, terms). Unfitted terms are omitted."""
        corpus = read_documents(documents, self.text_settings)
        sizes = resolve_ngram_sizes(self.ngram_range)
        counts = count_known_terms(corpus, sizes, self.term_to_column, self.binary)
        return self._apply_weights(counts, corpus)

    def save(self, path: Path, *, ignore: Iterable[str] = ()) -> None:
        """Writes the model atomically, in the native format.

        Args:
            path: The output path.
            ignore: The names of user attributes to omit.

        Raises:
            TypeError: The text settings have a function, which only a pickle can store.
        """
        if functions := _get_functions(self._settings) | _get_functions(self._initial_settings):
            raise TypeError(f"the functions {sorted(functions)} cannot be saved; use pickle")
        self._save(path, ignore)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Returns the model that `save` wrote to `path`."""
        return cls._load(path)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {
            "functions": _get_functions(self._settings),
            "initial_functions": _get_functions(self._initial_settings),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "format_version" in state:
            self._settings = dataclasses.replace(self._settings, **state["functions"])
            self._initial_settings = dataclasses.replace(
                self._initial_settings, **state["initial_functions"]
            )

    def _fit_corpus(self, corpus: Corpus) -> Matrix:
        counts, terms = corpus.term_matrix(self.ngram_range, self.binary, **self._options)
        if not terms or not len(corpus):
            raise ValueError(f"the {len(corpus):,} documents have no terms; expected at least one")
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        if self.form == "sklearn":
            self.idf = 1 + np.log((1 + len(corpus)) / (1 + frequencies))
        else:
            self.idf = np.log(len(corpus) / np.maximum(1, frequencies))
        self.terms = terms
        self._settings = corpus.text_settings
        return counts

    def _apply_weights(self, counts: Matrix, corpus: Corpus) -> Matrix:
        validate_choice("form", self.form, _FORMS)
        if self.idf.shape != (len(self.terms),):
            raise ValueError(f"idf has shape {self.idf.shape}; expected ({len(self.terms)},)")
        counts.data = counts.data * self.idf[counts.indices].astype(float, copy=False)
        counts.eliminate_zeros()
        scales: NDArray[Any] = np.diff(corpus.offsets)
        if self.form == "sklearn":
            scales = np.sqrt(np.asarray(counts.power(2).sum(axis=1)).ravel())
        counts.data /= scales.repeat(np.diff(counts.indptr))
        return counts

    def _export_arrays(self) -> archive.Contents:
        settings = {
            "form": self.form,
            "ngram_range": list(self.ngram_range),
            "binary": self.binary,
            "options": self._options,
        }
        initial_arrays = self._initial_settings.to_arrays()
        return {
            "settings": archive.encode_json(settings),
            "terms": archive.encode_json(list(self.terms)),
            "idf": np.array(self.idf),
            **self._settings.to_arrays(),
            **{_INITIAL_PREFIX + name: array for name, array in initial_arrays.items()},
        }

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        settings = archive.decode_json(arrays["settings"])
        self.form = settings["form"]
        self.ngram_range = tuple(settings["ngram_range"])
        self.binary = settings["binary"]
        self._options = dict(settings["options"])
        self.terms = list(archive.decode_json(arrays["terms"]))
        self.idf = arrays["idf"]
        self._settings = TextSettings.from_arrays(arrays)
        self._initial_settings = TextSettings.from_arrays(
            {
                name.removeprefix(_INITIAL_PREFIX): array
                for name, array in arrays.items()
                if name.startswith(_INITIAL_PREFIX)
            }
        )

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        del attributes["_column_of"]
        self._options = _normalize_options(attributes.pop("_options"))
        self.terms = attributes.pop("terms")
        self._settings = attributes.pop("text_settings")
        self._initial_settings = attributes.pop("_given_settings")
        vars(self).update(attributes)


def _normalize_options(options: dict[str, Any]) -> dict[str, Any]:
    """Converts `vocabulary` to a list, because it is read repeatedly and stored as JSON."""
    if options.get("vocabulary") is None:
        return options
    return options | {"vocabulary": list(build_key_index(options["vocabulary"]))}


def _get_functions(settings: TextSettings) -> dict[str, Any]:
    functions = {"tokenize": settings.tokenize, "transform": settings.transform}
    return {name: function for name, function in functions.items() if callable(function)}
