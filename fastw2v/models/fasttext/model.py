"""The fastText model (Bojanowski et al. 2017), with gensim's interface."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from fastw2v._runtime.gensim_names import explain_gensim_3_names
from fastw2v._runtime.keys import Key
from fastw2v.io.files import Path
from fastw2v.models.delegation import Delegate
from fastw2v.models.fasttext.binding import SubwordBinding, build_facebook_tree
from fastw2v.models.pretrained import load_stored_vectors
from fastw2v.models.word2vec.model import Word2Vec, complete_arguments
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.variant_configs import FastTextConfig
from fastw2v.text.sources.reader import Files, Sentences
from fastw2v.text.vocabulary import TrimRule
from fastw2v.training.callbacks import Callback
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.subwords import facebook_format
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors


@explain_gensim_3_names()
class FastText(Word2Vec):
    """Learns vectors for words and their character n-grams, so that unseen words get vectors too.

    It takes every argument of `Word2Vec` except `softmax`, in gensim's order, and has its methods.

    Args:
        min_n: The minimum length of an n-gram in characters, counting the brackets in "<word>".
        max_n: The maximum length. Below `min_n`, there are no n-grams, and `bucket` becomes 0.
        bucket: The number of buckets that n-grams are hashed to. Only those in use take memory.
        word_ngrams: Only 1 is supported, as in gensim.
    """

    _KIND = "FastText"
    _CONFIG_CLASS = FastTextConfig
    _VECTORS = FastTextKeyedVectors

    _config: FastTextConfig
    _binding: SubwordBinding

    wv = Delegate[FastTextKeyedVectors]("_binding.wv", "The vectors, as of the last epoch.")

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: Files | None = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: object = hash,
        epochs: int = 5,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2_000_000,
        trim_rule: TrimRule | None = None,
        batch_words: int = 10000,
        callbacks: Iterable[Callback] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        **options: Any,
    ) -> None:
        self._initialize(complete_arguments(locals(), options))

    def _create_binding(self) -> SubwordBinding:
        config = self._config
        wv = self._VECTORS(config.vector_size, config.min_n, config.max_n, config.bucket)
        return SubwordBinding(config, wv)

    def start_from(self, vectors: Any, freeze: bool = False) -> list[Key]:
        """Like `Word2Vec.start_from`. It also copies n-grams that have this model's settings."""
        source = getattr(vectors, "wv", vectors)
        if isinstance(source, str | os.PathLike) and (stored := load_stored_vectors(source)):
            source = stored
        if not isinstance(source, FastTextKeyedVectors) or not source.infers_unseen_words:
            return super().start_from(source, freeze)
        words = super().start_from(source)
        settings = source.min_n, source.max_n, source.bucket
        if settings == (self.wv.min_n, self.wv.max_n, self.wv.bucket):
            with self._reserve(), self._state.lock.write_lock():
                self._binding.replace_ngrams(source.ngrams)
        else:
            message = f"the pretrained n-grams have (min_n, max_n, bucket) = {settings}"
            warnings.warn(f"{message}, so only word vectors are copied", stacklevel=2)
        if freeze:
            self.freeze(words)
        return words

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Returns the bytes of each part of a model with `vocab_size` words, and their total.

        For a vocabulary that is not built yet, it assumes 8 buckets in use for each word.
        """
        word_count = vocab_size or len(self.wv)
        is_built = word_count == len(self.wv)
        ngram_count = len(self.wv.ngrams.rows) if is_built else min(self.bucket, 8 * word_count)
        parts = {
            "vectors_vocab": 4 * word_count * self.vector_size,
            "vectors_ngrams": 4 * ngram_count * self.vector_size,
        }
        return super().estimate_memory(vocab_size, (report or {}) | parts)

    @classmethod
    def from_vectors(cls, wv: KeyedVectors, **settings: Any) -> Self:
        """Returns a model whose `wv` is the given one, and whose output weights are zero.

        Args:
            wv: Vectors with subwords.
            **settings: Arguments of the constructor, other than those that `wv` determines.
        """
        if not isinstance(wv, FastTextKeyedVectors):
            raise TypeError(f"a fastText model needs vectors with subwords, got {wv!r:.60}")
        settings.update(vector_size=wv.vector_size, min_n=wv.min_n, max_n=wv.max_n)
        model = cls(**settings)
        model.bucket = wv.bucket
        wv.absorb_vector_edits()
        model._binding = SubwordBinding(model._config, wv)
        model._binding.adopt_weights({}, None)
        return model

    @classmethod
    def load_fasttext_format(cls, model_file: Path, encoding: str = "utf-8") -> Self:
        """Reads a fastText `.bin` file as an instance of this class. See `load_facebook_model`."""
        stored = facebook_format.read_facebook_file(model_file, encoding, cls._VECTORS(0))
        settings = stored.arguments._asdict()
        is_hierarchical = settings.pop("loss") == facebook_format.HIERARCHICAL_LOSS
        settings["sg"] = int(settings.pop("model") == facebook_format.SKIP_GRAM_MODEL)
        settings["word_ngrams"] = 1  # fastText ignores it without supervision.
        del settings["lr_update_rate"]
        settings |= {"hs": 1, "negative": 0} if is_hierarchical else {}
        model = cls.from_vectors(stored.wv, **settings)
        model.corpus_total_words = stored.token_count
        outputs = {"syn1neg": stored.outputs}
        tree_links = None
        if is_hierarchical:
            outputs = {"syn1": _reverse_tree_outputs(stored.outputs)}
            if len(stored.wv) > 1:
                tree_links = build_facebook_tree(stored.wv.expandos["count"])
        model._binding.adopt_weights(outputs, tree_links)
        return model

    def save_fasttext_format(
        self, path: Path, encoding: str | None = None, lr_update_rate: int = 100
    ) -> None:
        """Writes a fastText `.bin` file. See `save_facebook_model`."""
        self._require_vocabulary()
        with self._lock_for_export():
            self._binding.apply_edits()
            weights = self._binding.weights
            is_hierarchical = "syn1neg" not in weights.outputs and self.hs
            outputs = weights.outputs.get(
                "syn1neg", np.broadcast_to(np.float32(0), self.wv.vectors.shape)
            )
            if is_hierarchical and weights.tree_links is not None and "syn1" in weights.outputs:
                # fastText rebuilds the tree from the counts, which a vocabulary update changes.
                expected_links = build_facebook_tree(self.wv.expandos["count"])
                if np.array_equal(weights.tree_links, expected_links):
                    outputs = _reverse_tree_outputs(weights.outputs["syn1"])
            names = self._config.to_dict().keys() & facebook_format.Arguments._fields
            arguments = facebook_format.Arguments(
                **{name: getattr(self, name) for name in names},
                loss=facebook_format.HIERARCHICAL_LOSS
                if is_hierarchical
                else facebook_format.NEGATIVE_SAMPLING_LOSS,
                model=facebook_format.SKIP_GRAM_MODEL if self.sg else facebook_format.CBOW_MODEL,
                lr_update_rate=lr_update_rate,
            )._replace(
                min_n=self.wv.min_n,
                max_n=self.wv.max_n if self.wv.bucket else 0,  # fastText divides by `bucket`.
                bucket=self.wv.bucket,
            )
            stored = facebook_format.FacebookModel(
                arguments, self.corpus_total_words, self.wv, outputs
            )
            facebook_format.write_facebook_file(path, stored, encoding)


def _reverse_tree_outputs(outputs: Floats) -> Floats:
    """fastText numbers the inner nodes from the leaves, and predicts the other branch."""
    return np.concatenate([-outputs[:-1][::-1], outputs[-1:]])


def load_facebook_model(path: Path, encoding: str = "utf-8") -> FastText:
    """Reads an unsupervised fastText `.bin` or `.bin.gz` file as a model that can train further.

    For lookups and queries alone, `load_facebook_vectors` opens the file much faster.

    Args:
        path: The file.
        encoding: The encoding of the words. Invalid bytes become backslash escapes in the keys.
    """
    return FastText.load_fasttext_format(path, encoding)


def save_facebook_model(
    model: FastText,
    path: Path,
    encoding: str | None = None,
    lr_update_rate: int = 100,
    word_ngrams: int = 1,
) -> None:
    """Writes a `.bin` file from which fastText computes the same vectors, for unseen words too.

    Args:
        model: The model.
        path: The file, which is compressed according to its extension, and replaced atomically.
        encoding: If given, it must spell the words as the model's own encoding does.
        lr_update_rate: A value for the header.
        word_ngrams: Accepted from gensim code, and unused.
    """
    if not isinstance(model, FastText):
        raise TypeError(f"model must be a FastText, got {type(model).__name__}")
    model.save_fasttext_format(path, encoding, lr_update_rate)
