"""Vectors as the embedding layer of a neural network."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.keys import Key, normalize_key
from fastw2v._runtime.optional_imports import import_extra
from fastw2v._runtime.resources import require_memory
from fastw2v._runtime.validation import validate_integer, validate_optional_integer
from fastw2v.text.documents import Documents, read_documents
from fastw2v.text.settings import TextSettings
from fastw2v.vectors.selection import find_keys, match_corpus_rows, report_missing, resolve_spelling
from fastw2v.vectors.table import VectorTable, convert_keys


@dataclasses.dataclass
class EmbeddingMatrix:
    """The result of `KeyedVectors.embedding_matrix`. NumPy converts it to its `matrix`.

    Attributes:
        matrix: A float32 array of shape (index count, vector_size).
        key_to_index: The row of each word, and of the padding and unknown tokens.
        padding_index, unknown_index: The rows of those two tokens.
        missing: The words that had no vector, and got a random one.
        text_settings: The vectors' preprocessing, which `encode` applies.
    """

    matrix: NDArray[np.float32]
    key_to_index: dict[Key, int] = dataclasses.field(repr=False)
    padding_index: int
    unknown_index: int
    missing: list[Key] = dataclasses.field(repr=False)
    text_settings: TextSettings = dataclasses.field(repr=False)
    _row_of_token: dict[Key, int] = dataclasses.field(repr=False)  # Pickles store this name.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.matrix.astype(dtype or np.float32, copy=bool(copy))

    def encode(self, documents: Documents, length: int | None = None) -> NDArray[np.int64]:
        """Converts texts or token lists to indices of shape (document count, length).

        Each document is truncated or padded at its end. The default `length` is the maximum.
        """
        corpus = read_documents(documents, self.text_settings)
        rows = match_corpus_rows(corpus, self._row_of_token, self.text_settings)
        rows[rows < 0] = self.unknown_index
        lengths = np.diff(corpus.offsets)
        length = validate_optional_integer("length", length, 1) or int(lengths.max(initial=1))
        require_memory(25 * len(corpus) * length, "padding these documents", "pass a length")
        encoded = np.full((len(corpus), length), self.padding_index, np.int64)
        indices, positions = np.nonzero(np.arange(length) < lengths[:, None])
        encoded[indices, positions] = rows.take(corpus.ids[corpus.offsets[indices] + positions])
        return encoded

    def to_torch(self, freeze: bool = True) -> Any:
        """Returns a `torch.nn.Embedding` with a copy of the matrix. Its padding row is frozen."""
        return _create_torch_layer(self.matrix, freeze, self.padding_index)


def to_torch(self: VectorTable, freeze: bool = True) -> Any:
    """Returns a `torch.nn.Embedding` with a copy of `vectors`. See also `embedding_matrix`."""
    return _create_torch_layer(self.vectors, freeze)


def embedding_matrix(
    self: VectorTable,
    vocabulary: Iterable[Key] | Mapping[Key, int] | None = None,
    *,
    padding: Key = "<pad>",
    unknown: Key = "<unk>",
    seed: int = 1,
) -> EmbeddingMatrix:
    """Builds a matrix with a row for each word of a network's vocabulary.

    Args:
        vocabulary: Words in order, or a dict of each word's row. The default is these keys. A word
            without a vector is reported, and gets a random one with the others' mean and variance.
        padding, unknown: The token of a zero row, and the token for out-of-vocabulary words, whose
            row is its own vector or else the mean. They precede a list that has neither, and
            otherwise take the lowest unused rows.
        seed: The seed of the random vectors.
    """
    if padding == unknown:
        raise ValueError(f"padding and unknown must differ, got {padding!r} for both")
    index = _assign_rows(self.index_to_key if vocabulary is None else vocabulary, padding, unknown)
    row_count = max(index.values()) + 1
    size = self.vector_size
    require_memory(4 * row_count * size, f"a matrix of {row_count:,} rows", "index words from 0")
    words = [word for word in index if word not in (padding, unknown)]
    table = self
    if self.infers_unseen_words:
        table = self.vectors_for_all([resolve_spelling(self, word) for word in words])
    found, missing = find_keys(table, words, "vocabulary")
    sources = {index[word]: table.key_to_index[key] for word, key in found.items()}
    report_missing("the vocabulary", missing, bool(sources))

    matrix = np.zeros((row_count, size), np.float32)
    known = np.asarray(table.vectors[list(sources.values())], np.float32)
    matrix[list(sources)] = known
    mean = known.mean(axis=0, dtype=float)
    noise = np.random.default_rng(seed).standard_normal((len(missing), size), np.float32)
    matrix[[index[word] for word in missing]] = mean + noise * known.std(axis=0)
    matrix[index[unknown]] = self[unknown] if unknown in self.key_to_index else mean
    # Preprocessing may turn a word into the key that it matched.
    token_rows = {key: index[word] for word, key in reversed(found.items())} | index
    return EmbeddingMatrix(
        matrix, index, index[padding], index[unknown], missing, self.text_settings, token_rows
    )


def _assign_rows(vocabulary: Iterable[Key] | Mapping[Key, int], *special: Key) -> dict[Key, int]:
    if not isinstance(vocabulary, Mapping):
        words = dict.fromkeys(map(normalize_key, convert_keys("vocabulary", vocabulary)))
        order = [*words, *special] if words.keys() & special else [*special, *words]
        return {word: row for row, word in enumerate(dict.fromkeys(order))}
    index = {
        normalize_key(word): validate_integer(f"the index of {word!r}", row, 0)
        for word, row in vocabulary.items()
    }
    used_rows = set(index.values())
    if len(used_rows) < len(index):
        raise ValueError("two words have the same index; if these are counts, pass list(counts)")
    unused_rows = (row for row in range(len(index) + len(special)) if row not in used_rows)
    return index | {word: next(unused_rows) for word in special if word not in index}


def _create_torch_layer(
    matrix: NDArray[Any], freeze: bool, padding_index: int | None = None
) -> Any:
    torch = import_extra("torch", "torch", "to_torch")
    weights = torch.from_numpy(np.array(matrix, np.float32, order="C"))
    return torch.nn.Embedding.from_pretrained(weights, freeze=freeze, padding_idx=padding_index)
