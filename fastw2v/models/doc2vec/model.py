"""Paragraph vectors (Le and Mikolov 2014), with gensim's interface."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastw2v._runtime.gensim_names import explain_gensim_3_names
from fastw2v._runtime.keys import Key
from fastw2v._runtime.validation import validate_boolean, validate_float, validate_positive
from fastw2v.backends.cpu.inference import InferenceJob, infer_documents
from fastw2v.io.files import Path
from fastw2v.models.delegation import Delegate
from fastw2v.models.doc2vec.binding import DocumentBinding
from fastw2v.models.word2vec.model import Word2Vec, complete_arguments
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.variant_configs import Doc2VecConfig
from fastw2v.parameters.word2vec_weights import list_outputs
from fastw2v.text.sources.reader import Files
from fastw2v.text.tagged import read_tagged_documents, validate_words
from fastw2v.text.vocabulary import TrimRule
from fastw2v.training.callbacks import Callback
from fastw2v.training.session import check_weight_range
from fastw2v.training.trainer import DivergenceError
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.search import normalize_rows
from fastw2v.vectors.table import Vector, convert_keys, is_key


@explain_gensim_3_names()
class Doc2Vec(Word2Vec):
    """Learns a vector for each tag of a set of documents. Given documents, it trains at once.

    It has the methods of `Word2Vec`, which here take documents. `train` adds any new tag.

    Args:
        documents: `TaggedDocument`s or a `TaggedCorpus`. Token lists and a `Corpus` are tagged by
            row number.
        corpus_file: Instead of `documents`, text with a document on each line, tagged by number.
        dm: 1 predicts each word from its context and the tags (PV-DM), and 0 from each tag alone
            (PV-DBOW).
        dm_mean: With `dm=1`, 1 averages the inputs, and 0 sums them. The default is `cbow_mean`.
        dbow_words: With `dm=0`, 1 also trains the word vectors, by skip-gram.
        dm_concat: With `dm=1`, 1 concatenates the inputs of a full window.
        dm_tag_count: With `dm_concat=1`, the number of tags that each document must have.
        dv: An empty `KeyedVectors` to use as `dv`.
        dv_mapfile: Accepted from gensim code, and unused.
        **options: The other arguments of `Word2Vec`, except `sg`, `softmax` and `comm`.
    """

    _KIND = "Doc2Vec"
    _CONFIG_CLASS = Doc2VecConfig
    _HAS_CUDA_KERNEL = False
    _SCHEMA_ATTRIBUTES = Word2Vec._SCHEMA_ATTRIBUTES | {"_given_dv"}

    _config: Doc2VecConfig
    _binding: DocumentBinding

    dv = Delegate[KeyedVectors]("_binding.dv", "The tags' vectors, which are trained in place.")
    docvecs = Delegate[KeyedVectors]("_binding.dv", "gensim's older name for `dv`.")

    def __init__(
        self,
        documents: Iterable[Any] | None = None,
        corpus_file: Files | None = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = 1,
        dbow_words: int = 0,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: KeyedVectors | None = None,
        dv_mapfile: None = None,
        comment: object = None,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[Callback] = (),
        window: int = 5,
        epochs: int = 10,
        shrink_windows: bool = True,
        **options: Any,
    ) -> None:
        arguments = complete_arguments(locals(), options)
        if names := options.keys() & {"sg", "sentences"}:
            raise TypeError(f"Doc2Vec takes dm= and documents=, not {names.pop()}=")
        if dv is not None and len(dv):
            raise ValueError(f"dv must be empty, since it is reinitialized, got {len(dv):,} keys")
        arguments["sentences"] = documents
        arguments["sg"] = 1 - validate_boolean("dm", dm)
        if dm_mean is not None:
            arguments["cbow_mean"] = validate_boolean("dm_mean", dm_mean)
        self._given_dv = dv
        self._initialize(arguments)

    @property
    def dm(self) -> bool:
        """Whether the model is PV-DM."""
        return not self._config.sg

    @property
    def dbow(self) -> bool:
        """Whether the model is PV-DBOW."""
        return bool(self._config.sg)

    def _create_binding(self) -> DocumentBinding:
        size = self._config.vector_size
        dv = vars(self).pop("_given_dv", None)
        return DocumentBinding(
            self._config, self._VECTORS(size), self._VECTORS(size) if dv is None else dv
        )

    def _validate_config(self) -> None:
        super()._validate_config()
        if self._cluster.size > 1:
            raise ValueError(f"Doc2Vec trains on one machine, got {self._cluster.size} ranks")

    def reset_from(self, other_model: Word2Vec) -> None:
        """Takes another model's words, counts and tags, with reinitialized weights."""
        tags = list(other_model.dv.index_to_key) if isinstance(other_model, Doc2Vec) else []
        super().reset_from(other_model)
        self._binding.add_tags(tags)

    def infer_vector(
        self,
        doc_words: Sequence[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Returns `infer_vectors` for one list of tokens, of shape (vector_size,)."""
        validate_words("doc_words", doc_words)
        vector: Floats = self.infer_vectors([doc_words], alpha, min_alpha, epochs)[0]
        return vector

    def infer_vectors(
        self,
        documents: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Trains a vector for each document, on all workers. It never changes the model.

        A vector depends only on the model, its `seed` and the document's own words, so each call
        gives the same result. A document with no known word gets the zero vector.

        Args:
            documents: Token lists, a `Corpus`, or tagged documents, whose tags are ignored.
            alpha: The learning rate of the first epoch. Each default is the model's setting.
            min_alpha: The learning rate of the last epoch.
            epochs: The number of passes over each document.

        Returns:
            An array of shape (document count, vector_size).
        """
        self._require_vocabulary()
        config = self._config
        config.validate()
        rates = (
            config.alpha if alpha is None else validate_positive("alpha", alpha),
            config.min_alpha if min_alpha is None else validate_float("min_alpha", min_alpha, 0),
        )
        corpus, _ = read_tagged_documents(documents, None, config.workers, self.wv.text_settings)
        with self._state.lock.write_lock():
            input_map = self._binding.create_input_map(self._binding.map_corpus(corpus))
            weights = self._binding.weights
            if missing_names := set(list_outputs(config)) - weights.outputs.keys():
                raise RuntimeError(f"inference needs {missing_names.pop()}, which this model lacks")
            job = InferenceJob(
                config,
                np.ascontiguousarray(self.wv.vectors, np.float32),
                {name: weights.get_padded_output(name) for name in list_outputs(config)},
                self._binding.get_tables(),
                corpus,
                input_map,
                self._resolve_epochs(epochs),
                rates,
            )
        vectors = infer_documents(job)
        if not check_weight_range([vectors]):
            raise DivergenceError(f"inference diverged; lower alpha from {max(rates):g}")
        return vectors

    def similarity_unseen_docs(
        self,
        doc_words1: Sequence[Key],
        doc_words2: Sequence[Key],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> float:
        """Returns the cosine between the inferred vectors of two token lists."""
        first, second = (
            normalize_rows(self.infer_vector(words, alpha, min_alpha, epochs))
            for words in (doc_words1, doc_words2)
        )
        return float(first @ second)

    def __getitem__(self, tag: Key | Iterable[Key]) -> Vector:
        """Returns a word's vector, or else a tag's. For several keys, returns a matrix."""
        if not is_key(tag):
            return np.vstack([self[key] for key in convert_keys("tag", tag)])
        is_word = isinstance(tag, str) and tag in self.wv
        return self.wv[tag] if is_word else self.dv[tag]

    def __contains__(self, key: object) -> bool:
        """Returns whether `key` is a word or a tag."""
        return (isinstance(key, str) and key in self.wv) or key in self.dv

    def save_word2vec_format(
        self,
        fname: Path,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: Path | None = None,
        binary: bool = False,
    ) -> None:
        """Writes the words' vectors, the tags', or both, as one word2vec file.

        Args:
            fname: The file.
            doctag_vec: Whether to write the tags' vectors.
            word_vec: Whether to write the words' vectors.
            prefix: Text to put before each tag, which distinguishes it from a word.
            fvocab: As for `KeyedVectors.save_word2vec_format`, as is `binary`.
        """
        if not (doctag_vec or word_vec):
            raise ValueError("there is nothing to write; set doctag_vec or word_vec")
        words = slice(None if word_vec else 0)
        tags = slice(None if doctag_vec else 0)
        keys = self.wv.index_to_key[words] + [
            f"{prefix}{tag}" for tag in self.dv.index_to_key[tags]
        ]
        counts = self.wv.expandos["count"][words]
        KeyedVectors.from_arrays(
            keys,
            np.concatenate([self.wv.vectors[words], self.dv.vectors[tags]]),
            {"count": np.pad(counts, (0, len(keys) - len(counts)))},
        ).save_word2vec_format(fname, fvocab, binary)

    def estimated_lookup_memory(self) -> int:
        """Returns the approximate bytes of the tags and their index."""
        return 150 * len(self.dv)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Returns the bytes of each part of a model with `vocab_size` words, and their total."""
        parts = {
            "doctag_lookup": self.estimated_lookup_memory(),
            "doctag_syn0": 4 * len(self.dv) * self.vector_size,
        }
        return super().estimate_memory(vocab_size, (report or {}) | parts)

    def init_sims(self, replace: bool = False) -> None:
        """gensim's older name for `dv.unit_normalize_all`, if `replace`."""
        self.dv.init_sims(replace)
