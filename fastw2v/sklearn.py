"""A scikit-learn transformer from texts to document vectors."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.validation import validate_choice
from fastw2v.io.files import Path
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText
from fastw2v.models.glove.model import GloVe
from fastw2v.models.pretrained import load_vectors_file
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import Documents, read_documents
from fastw2v.text.settings import TextSettings
from fastw2v.text.tfidf import TfIdf
from fastw2v.vectors.documents import Weighting
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn", "DocumentVectorizer")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

_TEXT_SETTINGS = ("tokenize", "lowercase", "punctuation", "stop_words", "stem", "lemmatize")


class DocumentVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Transforms each string or token list into the mean of its word vectors.

    Args:
        vectors: Pretrained `KeyedVectors`, or their path. Their text settings, if any, override
            the ones below. If None, `fit` trains vectors.
        model: The model to train: "skipgram", "cbow" or "glove". "doc2vec" instead trains PV-DBOW,
            and infers each document's vector.
        subwords: With "skipgram" or "cbow", trains `FastText`, so that unseen words count too.
        vector_size: The dimension of the trained vectors.
        window: The maximum distance between a word and its context.
        min_count: The minimum count of a word that gets a vector.
        epochs: The number of training passes.
        seed: The random seed of training.
        workers: The number of training threads. The default is every usable core.
        model_params: Any other arguments for the model.
        weighting: "mean", or "tfidf" with the IDF of the fitted texts.
        normalize: Scales each document's vector to unit L2 norm.
        tokenize: As for `Corpus`.
        lowercase: As for `Corpus`.
        punctuation: As for `Corpus`.
        stop_words: As for `Corpus`.
        stem: As for `Corpus`.
        lemmatize: As for `Corpus`.

    Attributes:
        vectors_: The word vectors.
        tfidf_: The fitted `TfIdf`, or None.
        doc2vec_: The trained `Doc2Vec`, or None.
    """

    # For an estimator that was pickled without them.
    subwords = False
    doc2vec_: Doc2Vec | None = None

    def __init__(
        self,
        vectors: KeyedVectors | Path | None = None,
        *,
        model: Literal["skipgram", "cbow", "glove", "doc2vec"] = "skipgram",
        subwords: bool = False,
        vector_size: int = 100,
        window: int = 5,
        min_count: int = 2,
        epochs: int = 20,
        seed: int | None = 1,
        workers: int | None = None,
        model_params: dict[str, Any] | None = None,
        weighting: Literal["mean", "tfidf"] = "mean",
        normalize: bool = False,
        tokenize: bool | Callable[[str], Iterable[str]] = True,
        lowercase: bool = True,
        punctuation: bool = True,
        stop_words: str | Iterable[str] | None = None,
        stem: str | None = None,
        lemmatize: str | None = None,
    ) -> None:
        self.vectors = vectors
        self.model = model
        self.subwords = subwords
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.epochs = epochs
        self.seed = seed
        self.workers = workers
        self.model_params = model_params
        self.weighting = weighting
        self.normalize = normalize
        self.tokenize = tokenize
        self.lowercase = lowercase
        self.punctuation = punctuation
        self.stop_words = stop_words
        self.stem = stem
        self.lemmatize = lemmatize

    def fit(self, X: Documents, y: object = None) -> Self:
        """Trains or loads the word vectors, fits the IDF if needed, and returns this object."""
        self._fit(X)
        return self

    def fit_transform(self, X: Documents, y: object = None) -> NDArray[np.float32]:
        """Equivalent to `fit` followed by `transform`, but reads `X` once."""
        return self._compute_vectors(self._fit(X))

    def transform(self, X: Documents) -> NDArray[np.float32]:
        """Returns an array of shape (documents, vector_size), zero where no word is known."""
        check_is_fitted(self)
        return self._compute_vectors(read_documents(X, self.text_settings_))

    def _fit(self, documents: Documents) -> Corpus:
        validate_choice("model", self.model, ("skipgram", "cbow", "glove", "doc2vec"))
        if self.subwords and self.model not in ("skipgram", "cbow"):
            raise ValueError(f"subwords=True is for 'skipgram' or 'cbow', got model={self.model!r}")
        if self.model == "doc2vec" and (self.vectors is not None or self.weighting != "mean"):
            raise ValueError("model='doc2vec' infers its vectors; omit vectors and weighting")
        validate_choice("weighting", self.weighting, ("mean", "tfidf"))
        settings = TextSettings.from_options(
            **{name: getattr(self, name) for name in _TEXT_SETTINGS}
        )
        pretrained = (
            load_vectors_file(self.vectors)
            if isinstance(self.vectors, str | os.PathLike)
            else self.vectors
        )
        if not isinstance(pretrained, KeyedVectors | None):
            raise TypeError(f"vectors must be KeyedVectors or a path, got {pretrained!r:.60}")
        if pretrained is not None and self.subwords and not pretrained.infers_unseen_words:
            raise ValueError(f"subwords=True needs vectors with n-grams, got {pretrained!r}")
        if pretrained is not None:
            settings = pretrained.text_settings or settings
        corpus = read_documents(documents, settings)
        self.doc2vec_ = None
        self.vectors_ = self._train_vectors(corpus) if pretrained is None else pretrained
        self.tfidf_ = TfIdf("sklearn").fit(corpus) if self.weighting == "tfidf" else None
        self.text_settings_ = corpus.text_settings
        self._n_features_out = self.vectors_.vector_size
        return corpus

    def _train_vectors(self, corpus: Corpus) -> KeyedVectors:
        names = ("vector_size", "window", "min_count", "epochs", "seed", "workers")
        settings = {name: getattr(self, name) for name in names} | (self.model_params or {})
        if self.model == "glove":
            settings.setdefault("x_max", 10)
            return GloVe(corpus, **settings).wv
        if self.model == "doc2vec":
            self.doc2vec_ = Doc2Vec(corpus, dm=settings.pop("dm", 0), **settings)
            return self.doc2vec_.wv
        model_class = FastText if self.subwords else Word2Vec
        return model_class(corpus, sg=self.model == "skipgram", **settings).wv

    def _compute_vectors(self, corpus: Corpus) -> NDArray[np.float32]:
        if self.doc2vec_ is not None:
            vectors = self.doc2vec_.infer_vectors(corpus)
            return normalize_rows(vectors) if self.normalize else vectors
        weighting: Weighting = self.tfidf_ or "mean"
        return self.vectors_.document_vectors(corpus, weighting, post_normalize=self.normalize)

    def __sklearn_clone__(self) -> Self:
        """Clones the parameters except `vectors`, which can be large and is never modified."""
        params = self.get_params(deep=False)
        cloned_params = {
            name: clone(value, safe=False) for name, value in params.items() if name != "vectors"
        }
        estimator = type(self)(self.vectors, **cloned_params)
        if hasattr(self, "_sklearn_output_config"):
            estimator._sklearn_output_config = dict(self._sklearn_output_config)
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
