"""glove-python's `Corpus` and `Glove`: `from fastw2v.compat.glove_python import Corpus, Glove`."""

from collections.abc import Iterable
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import fastw2v
from fastw2v._runtime.keys import Key, MissingKeyError
from fastw2v.io import archive
from fastw2v.io.attributes import decode_attributes, encode_attributes
from fastw2v.io.files import Path
from fastw2v.io.schema import Storable, create_instance
from fastw2v.text.vocabulary import build_key_index

_MISSING_ID = -1
# The attributes of `Glove` that are stored under "state", and those that are stored as arrays.
_STATE_ATTRIBUTES = (
    *("no_components", "learning_rate", "alpha", "max_count", "max_loss", "random_state"),
    *("dictionary", "inverse_dictionary"),
)
_ARRAY_ATTRIBUTES = {"vectors": "word_vectors", "biases": "word_biases"}


class Corpus:
    """Counts co-occurrences.

    Args:
        dictionary: Fixes each word's id. The ids must be 0..n-1.

    Attributes:
        dictionary: Each word's id.
        matrix: A strictly upper-triangular COO matrix of shape (n, n).
    """

    def __init__(self, dictionary: dict[Key, int] | None = None) -> None:
        if dictionary is not None and set(dictionary.values()) != set(range(len(dictionary))):
            raise ValueError(
                f"dictionary must have each id in 0..{len(dictionary) - 1} once, "
                f"got {list(dictionary.values())!r:.60}"
            )
        self.dictionary = dictionary or {}
        self.dictionary_supplied = dictionary is not None
        self.matrix: Any = None

    def fit(
        self,
        corpus: Iterable[Iterable[Key]],
        window: int = 10,
        ignore_missing: bool = False,
        max_map_size: int = 1000,
    ) -> None:
        """Computes `matrix`. Each pair of different words adds 1 / distance.

        Args:
            corpus: Token lists.
            window: The maximum distance of a pair.
            ignore_missing: Skips words that a supplied dictionary lacks, instead of raising
                `KeyError`. They still count toward distances.
            max_map_size: Accepted from glove-python code, and unused.
        """
        ids = dict(self.dictionary)

        def assign_id(word: Key) -> int:
            if word not in ids and self.dictionary_supplied:
                if ignore_missing:
                    return _MISSING_ID
                raise MissingKeyError(word, ids)
            return ids.setdefault(word, len(ids))

        encoded = fastw2v.Corpus(corpus, transform=assign_id)
        counts = fastw2v.cooccurrence(encoded, window, vocabulary=[*range(len(ids)), _MISSING_ID])
        matrix: Any = counts.to_scipy()
        self.matrix = sparse.triu(matrix[:-1, :-1], 1, "coo").astype(np.float64)
        self.dictionary.update(ids)

    def save(self, filename: Path) -> None:
        """Writes the native format of `fastw2v.Cooccurrence`."""
        keys = list(build_key_index(self.dictionary))
        fastw2v.Cooccurrence.from_scipy(self.matrix, keys).save(filename)

    @classmethod
    def load(cls, filename: Path) -> Self:
        """Reads a file that `save` wrote."""
        counts = fastw2v.Cooccurrence.load(filename)
        corpus = cls()
        corpus.dictionary = counts.key_to_index
        corpus.matrix = counts.to_scipy().tocoo().astype(np.float64)
        return corpus


class Glove(Storable):
    """Trains `fastw2v.GloVe` through glove-python's interface.

    Args:
        no_components: The number of dimensions.
        learning_rate: AdaGrad's learning rate.
        alpha: A count x has weight min(1, (x / max_count) ** alpha).
        max_count: The count that gets full weight.
        max_loss: The bound on each component of a gradient.
        random_state: The seed, or its source. None draws one.

    Attributes:
        word_vectors: (n, no_components): the mean of each word's word and context vectors.
        word_biases: (n,): the mean of each word's two biases.
    """

    _KIND = "Glove"
    _SCHEMA_ATTRIBUTES = frozenset([*_STATE_ATTRIBUTES, *_ARRAY_ATTRIBUTES.values()])

    def __init__(
        self,
        no_components: int = 30,
        learning_rate: float = 0.05,
        alpha: float = 0.75,
        max_count: float = 100,
        max_loss: float = 10.0,
        random_state: "int | np.random.RandomState | None" = None,
    ) -> None:
        self.no_components = no_components
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.max_count = max_count
        self.max_loss = max_loss
        self.random_state = random_state
        self.word_vectors: NDArray[np.float64] | None = None
        self.word_biases: NDArray[np.float64] | None = None
        self.dictionary: dict[Key, int] | None = None
        self.inverse_dictionary: dict[int, Key] | None = None

    def fit(self, matrix: Any, epochs: int = 5, no_threads: int = 2, verbose: bool = False) -> None:
        """Reinitializes the weights, and trains them.

        Args:
            matrix: A square SciPy sparse matrix. An entry whose transposed entry is zero counts
                for both orders of its pair.
            epochs: The number of passes over the entries.
            no_threads: The maximum number of threads.
            verbose: Shows progress on standard error.
        """
        if not hasattr(matrix, "tocoo") or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"matrix must be sparse and square, got {matrix!r:.100}")
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        model = fastw2v.GloVe(
            vector_size=self.no_components,
            epochs=epochs,
            x_max=self.max_count,
            alpha=self.alpha,
            learning_rate=self.learning_rate,
            grad_clip=self.max_loss,
            combine="mean",
            seed=seed,
            workers=no_threads,
        )
        matrix = matrix.tocsr()
        mirrored = matrix.T - matrix.T.multiply(matrix != 0)
        model.train(matrix + mirrored, progress=bool(verbose))
        self.word_vectors = model.wv.vectors.astype(np.float64)
        self.word_biases = (model.word_biases + model.context_biases).astype(np.float64) / 2

    def _require_vectors(self) -> NDArray[np.float64]:
        if self.word_vectors is None:
            raise RuntimeError("word_vectors is None; call fit first")
        return self.word_vectors

    def add_dictionary(self, dictionary: dict[Key, int]) -> None:
        """Sets each word's row, for `most_similar`."""
        if len(dictionary) > (row_count := len(self._require_vectors())):
            raise ValueError(
                f"dictionary has {len(dictionary):,} words; expected at most {row_count:,}"
            )
        self.dictionary = dictionary
        self.inverse_dictionary = {row: word for word, row in dictionary.items()}

    def most_similar(self, word: Key, number: int = 5) -> list[tuple[Key, float]]:
        """Returns the `number` - 1 nearest other words, with their cosine similarities."""
        vectors = self._require_vectors()
        words = self.inverse_dictionary
        if self.dictionary is None or words is None:
            raise RuntimeError("dictionary is None; call add_dictionary first")
        if word not in self.dictionary:
            raise MissingKeyError(word, self.dictionary)
        table = fastw2v.KeyedVectors.from_arrays(range(len(vectors)), vectors)
        neighbors = table.most_similar(self.dictionary[word], topn=max(0, number - 1))
        return [(words[row], similarity) for row, similarity in neighbors if row in words]

    def transform_paragraph(self, *_arguments: object, **_options: object) -> NoReturn:
        """Raises `NotImplementedError`."""
        raise NotImplementedError(
            "fastw2v does not support transform_paragraph; use KeyedVectors.document_vectors"
        )

    most_similar_paragraph = transform_paragraph

    def save(self, filename: Path) -> None:
        """Writes the native format, not a pickle."""
        self._save(filename)

    @classmethod
    def load(cls, filename: Path) -> Self:
        """Reads a file that `save` wrote."""
        return cls._load(filename)

    @classmethod
    def load_stanford(cls, filename: Path) -> Self:
        """Reads vectors in Stanford's text format, or in word2vec's formats."""
        vectors = fastw2v.KeyedVectors.load_word2vec_format(filename, datatype=np.float64)
        model = cls(vectors.vector_size)
        model.word_vectors = vectors.vectors
        model.word_biases = np.zeros(len(vectors))
        model.add_dictionary(dict(vectors.key_to_index))
        return model

    def _export_arrays(self) -> archive.Contents:
        state = {name: getattr(self, name) for name in _STATE_ATTRIBUTES}
        if isinstance(self.random_state, np.random.RandomState):
            state["random_state"] = self.random_state.get_state(legacy=False)
        arrays = encode_attributes("state", state)
        for entry, name in _ARRAY_ATTRIBUTES.items():
            if getattr(self, name) is not None:
                arrays[entry] = np.asarray(getattr(self, name))
        return arrays

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        Glove.__init__(self)
        state = decode_attributes("state", arrays)
        vars(self).update({name: state[name] for name in _STATE_ATTRIBUTES if name in state})
        vars(self).update({name: arrays.get(entry) for entry, name in _ARRAY_ATTRIBUTES.items()})
        if version == 1 and state["dictionary"]:  # A list of (word, row) pairs.
            self.add_dictionary(dict(state["dictionary"]))
        if isinstance(generator_state := state.get("random_state"), dict):
            bit_generator = vars(np.random)[generator_state["bit_generator"]]
            self.random_state = np.random.RandomState(bit_generator())
            self.random_state.set_state(generator_state)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __reduce__(self) -> tuple[Any, ...]:
        # Names the class, since `import fastw2v` does not register this kind.
        return create_instance, (type(self),), self.__getstate__()
