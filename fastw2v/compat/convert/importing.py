"""Builds fastw2v's objects from gensim's, or from their records."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.text import WordTable
from fastw2v.compat.convert import names
from fastw2v.compat.convert.exporting import export_record
from fastw2v.compat.convert.phrase_counts import split_vocabulary
from fastw2v.compat.convert.trees import import_tree
from fastw2v.compat.pickles.reader import EXTRACTED_COUNTS
from fastw2v.compat.pickles.records import MODULE_BY_KIND, RaggedArray, Record, get_kind
from fastw2v.compat.pickles.upgrade import (
    Attributes,
    upgrade_model,
    upgrade_phrases,
    upgrade_vectors,
)
from fastw2v.io import archive
from fastw2v.io.schema import restore_state
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.text.phrases.frozen import FrozenPhrases
from fastw2v.text.phrases.model import Phrases
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors
from fastw2v.vectors.subwords.ngrams import NgramTable


class Importer:
    """Converts one of gensim's objects, and those that it holds.

    Args:
        get_class: Returns the class to instantiate for a kind.
        copy: False shares the arrays, so that memory-mapped ones stay mapped.
        keeps_paths: Whether vectors keep each word's `code` and `point`.
    """

    def __init__(
        self, get_class: Callable[[str], Any], copy: bool = False, keeps_paths: bool = False
    ) -> None:
        self._keeps_paths = keeps_paths
        self._get_class = get_class
        self._copy = copy
        self._instances: dict[int, Any] = {}

    def create_instance(self, kind: str, source: object, cls: Any = None) -> Any:
        """Returns `source` as a `cls`, by default the kind's. No subclass constructor runs."""
        cls = cls or self._get_class(kind)
        instance = self._instances[id(source)] = cls.__new__(cls)
        self.initialize(instance, kind, vars(source))
        return instance

    def initialize(self, instance: Any, kind: str, stored: Attributes) -> None:
        """Initializes an instance whose constructor has not run."""
        match kind:
            case "KeyedVectors":
                KeyedVectors.__init__(instance, 0)
                self._import_vectors(instance, upgrade_vectors(stored))
            case "FastTextKeyedVectors":
                FastTextKeyedVectors.__init__(instance, 0)
                self._import_subwords(instance, upgrade_vectors(stored))
            case "Word2Vec":
                self._import_word2vec(instance, upgrade_model(stored))
            case "FastText":
                self._import_fasttext(instance, upgrade_model(stored))
            case "Doc2Vec":
                self._import_doc2vec(instance, upgrade_model(stored))
            case "Phrases":
                self._import_phrases(instance, upgrade_phrases(stored))
            case "FrozenPhrases":
                self._import_frozen_phrases(instance, upgrade_phrases(stored))

    def _import_user_attributes(
        self, target: Any, attributes: Attributes, library_names: Iterable[str]
    ) -> None:
        for name, value in names.select_user_attributes(attributes, library_names).items():
            if isinstance(value, Record) and get_kind(value) in MODULE_BY_KIND:
                known = self._instances.get(id(value))
                value = self.create_instance(get_kind(value), value) if known is None else known
            vars(target).setdefault(name, value)

    def _import_matrix(self, name: str, matrix: Any, row_count: int | None) -> NDArray[Any]:
        if not isinstance(matrix, np.ndarray) or matrix.dtype.kind not in "fiu":
            raise TypeError(f"{name} must be an array of numbers, got {matrix!r:.60}")
        if matrix.ndim != 2 or row_count not in (None, len(matrix)):
            raise ValueError(f"{name} has shape {matrix.shape}; expected {row_count} rows")
        return np.array(matrix) if self._copy else matrix

    def _import_vectors(self, target: KeyedVectors, attributes: Attributes) -> None:
        keys = attributes["index_to_key"]
        if self._copy or type(keys) is not list:
            keys = [key.item() if isinstance(key, np.generic) else key for key in keys]
        index = attributes.get("key_to_index")
        expandos = {
            name: np.array(column)
            for name, column in attributes["expandos"].items()
            if name != "sample_int" and not isinstance(column, RaggedArray)
        }
        expandos |= _split_paths(attributes["expandos"]) if self._keeps_paths else {}
        vectors = self._import_matrix("vectors", attributes["vectors"], len(keys))
        target.set_arrays(keys, vectors, expandos)
        # gensim's index omits integer tags, which come first.
        if type(index) is dict and (not keys or keys[0] in index):
            target.key_to_index = index.copy() if self._copy else index
        if any(len(column) != len(keys) for column in expandos.values()):
            target.allocate_vecattrs()
        target.vectors_lockf = _import_locks(attributes.get("vectors_lockf"))
        self._import_user_attributes(target, attributes, names.VECTORS_NAMES)

    def _import_subwords(self, target: FastTextKeyedVectors, attributes: Attributes) -> None:
        if not attributes.get("compatible_hash"):
            raise ValueError(
                "it hashes n-grams as gensim did before 3.7, which gensim 4 cannot load either; "
                "export its vectors with gensim 3, or train it again"
            )
        size = attributes["vector_size"]
        settings = [attributes[name] for name in ("min_n", "max_n", "bucket")]
        target.ngrams = NgramTable.create_empty(size, *settings)
        word_rows = attributes.get("vectors_vocab")
        if word_rows is None:  # The vocabulary is not built yet.
            word_rows = np.zeros((len(attributes["index_to_key"]), size), np.float32)
        has_vectors = attributes.get("vectors") is not None
        self._import_vectors(target, attributes | ({} if has_vectors else {"vectors": word_rows}))
        target.vectors_vocab = self._import_matrix("vectors_vocab", word_rows, len(target))
        if attributes.get("vectors_ngrams") is not None:
            rows = self._import_matrix("vectors_ngrams", attributes["vectors_ngrams"], None)
            buckets = None
            if row_by_bucket := attributes.get("hash2index"):  # gensim 3.7.0 omitted unused ones.
                buckets = np.array(sorted(row_by_bucket, key=row_by_bucket.get), np.int32)
            rows = rows.astype(np.float32, copy=False)
            target.ngrams = NgramTable(*settings, rows, buckets)  # type: ignore[call-arg]
        if {target.ngrams.rows.shape[1], target.vectors_vocab.shape[1]} != {target.vector_size}:
            raise ValueError(f"the subword matrices must have {target.vector_size} columns")
        if not has_vectors:
            del target.vectors  # It is composed on first use.
        target.vectors_vocab_lockf = _import_locks(attributes.get("vectors_vocab_lockf"))
        target.vectors_ngrams_lockf = _import_locks(attributes.get("vectors_ngrams_lockf"))

    def _import_word2vec(self, model: Word2Vec, attributes: Attributes) -> None:
        Word2Vec.__init__(model, vector_size=attributes["vector_size"])
        self._import_words(model, attributes)

    def _import_doc2vec(self, model: Doc2Vec, attributes: Attributes) -> None:
        Doc2Vec.__init__(model, vector_size=attributes["vector_size"])
        self._import_words(model, attributes)
        self._import_vectors(model.dv, _upgrade_member(attributes["dv"]))
        if "vectors_docs_lockf" in attributes:
            model.dv.vectors_lockf = _import_locks(attributes["vectors_docs_lockf"])

    def _import_words(self, model: Word2Vec, attributes: Attributes) -> None:
        vectors = _upgrade_member(attributes["wv"])
        self._import_settings(model, attributes)
        self._import_vectors(model.wv, vectors)
        for name in ("syn0_lockf", "vectors_lockf"):  # gensim 3's model held the locks.
            if name in attributes:
                model.wv.vectors_lockf = _import_locks(attributes[name])
        self._import_outputs(model, attributes, vectors["expandos"])

    def _import_fasttext(self, model: FastText, attributes: Attributes) -> None:
        vectors = _upgrade_member(attributes["wv"])
        wv = FastTextKeyedVectors(0)
        self._import_subwords(wv, vectors)
        ngrams = wv.ngrams
        settings = {"min_n": wv.min_n, "max_n": wv.max_n, "bucket": wv.bucket}
        FastText.__init__(model, vector_size=wv.vector_size)
        self._import_settings(model, attributes | settings)
        # An assignment to the model's `wv` would count as an edit, which changes `vectors_vocab`.
        # The n-grams bypass the stored arrays, so that a mapped table is not read.
        wv.vectors = wv.vectors  # Composed while the n-grams are present.
        wv.ngrams = NgramTable.create_empty(wv.vector_size, 0, 0, 0)
        restore_state(model, model.__getstate__()["arrays"] | dict(wv.export_arrays()))
        model.wv.ngrams = ngrams
        self._import_outputs(model, attributes, vectors["expandos"])

    def _import_settings(self, model: Any, attributes: Attributes) -> None:
        # Assigned without validation, since scripts leave values such as a negative alpha.
        setting_names = list(model.config.get_settings())
        attributes = attributes | {"sample": attributes.get("sample") or 0}
        for name in (*setting_names, *names.MODEL_ATTRIBUTES):
            if (value := attributes.get(name)) is not None:
                setattr(model, name, value.item() if isinstance(value, np.generic) else value)
        model.corpus_total_words = attributes.get("corpus_total_words")  # None before gensim 3.6.
        model.loss_history = list(model.loss_history)
        model.raw_vocab = dict(model.raw_vocab)
        self._import_user_attributes(model, attributes, {*names.MODEL_NAMES, *setting_names})

    def _import_outputs(self, model: Any, attributes: Attributes, expandos: Attributes) -> None:
        weights = model.get_weights()
        word_count = len(model.wv)
        if model.negative and attributes.get("syn1neg") is not None:
            matrix = self._import_matrix("syn1neg", attributes["syn1neg"], word_count)
            weights.outputs["syn1neg"] = matrix
        has_paths = model.hs and attributes.get("syn1") is not None and "point" in expandos
        if has_paths and (tree := import_tree(expandos["point"], expandos["code"])):
            matrix = self._import_matrix("syn1", attributes["syn1"], word_count)
            weights.tree_links, source_nodes = tree
            # The last row belongs to no node.
            weights.outputs["syn1"] = np.asarray(matrix)[np.append(source_nodes, word_count - 1)]

    def _import_phrases(self, phrases: Phrases, attributes: Attributes) -> None:
        setting_names = ("min_count", "threshold", "max_vocab_size", "delimiter")
        settings = {name: attributes[name] for name in setting_names}
        connector_words = sorted(attributes["connector_words"])
        settings |= {"scoring": "default", "connector_words": connector_words}
        keys = attributes.get(EXTRACTED_COUNTS, WordTable())
        arrays = split_vocabulary(attributes["vocab"], keys, settings["delimiter"], connector_words)
        token_count = attributes.get("corpus_word_count") or arrays["word_counts"].sum()
        arrays["totals"] = np.array([token_count, attributes.get("min_reduce", 1), -1], np.int64)
        restore_state(phrases, arrays | {"settings": archive.encode_json(settings)})
        phrases.scoring = attributes["scoring"]
        self._import_user_attributes(phrases, attributes, names.PHRASES_NAMES)

    def _import_frozen_phrases(self, phrases: FrozenPhrases, attributes: Attributes) -> None:
        phrases.threshold = attributes["threshold"]
        phrases.min_count = attributes["min_count"]
        phrases.delimiter = attributes["delimiter"]
        phrases.connector_words = frozenset(attributes["connector_words"])
        phrases.phrasegrams = dict(attributes["phrasegrams"])
        if hasattr(type(phrases), "scoring"):  # The patch's class reports it.
            vars(phrases)["scoring"] = attributes["scoring"]
        self._import_user_attributes(phrases, attributes, names.PHRASES_NAMES)


def _upgrade_member(vectors: object) -> Attributes:
    """Returns the attributes of a model's vectors, which `pickle.load` has already converted."""
    is_converted = isinstance(vectors, KeyedVectors)
    return upgrade_vectors(vars(export_record(vectors) if is_converted else vectors))


def _split_paths(expandos: Attributes) -> Attributes:
    return {
        name: np.fromiter(np.split(column.values, column.lengths.cumsum())[:-1], object)
        for name, column in expandos.items()
        if isinstance(column, RaggedArray)
    }


def _import_locks(locks: Any) -> NDArray[np.float32]:
    """Returns one factor for each row, or one for all. gensim 3's FastText had one per weight."""
    if locks is None or (np.all(np.asarray(locks) == 1) and np.ndim(locks) > 1):
        return np.ones(1, np.float32)
    return np.array(locks[:, 0] if np.ndim(locks) > 1 else locks, np.float32)
