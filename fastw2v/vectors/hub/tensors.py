"""Reads the token tables of model2vec, staticvectors and sentence-transformers' static modules."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastw2v._runtime.optional_imports import import_extra
from fastw2v.vectors.keyed_vectors import KeyedVectors

# In order of preference. Each is beside the safetensors file.
VOCABULARY_FILES = ("tokenizer.json", "whitespacetokenizer_config.json", "vocab.json")

_TABLE_NAMES = ("embeddings", "vectors", "embedding.weight", "emb_layer.weight")
_LAYER_COUNT_NAMES = ("num_hidden_layers", "num_layers", "n_layers", "n_layer")


def _read_json(path: str) -> Any:
    with open(path, "rb") as file:
        try:
            return json.load(file)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from None


def reject_transformer(config_path: str, repository: str) -> None:
    config = _read_json(config_path)
    if isinstance(config, dict) and any(name in config for name in _LAYER_COUNT_NAMES):
        raise ValueError(
            f"{repository} is a transformer, which has no static word vectors; "
            "encode your words with it, and pass the result to KeyedVectors.from_arrays"
        )


def read_tensor_table(path: str, vocabulary_path: str) -> KeyedVectors:
    """Returns a row for each token of the vocabulary, in id order."""
    safetensors = import_extra("safetensors", "hub", "reading a safetensors model")
    vocabulary = _read_json(vocabulary_path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            matrix = _decode_matrix(file)
        id_by_token = _parse_vocabulary(vocabulary)
        tokens = sorted(id_by_token, key=id_by_token.__getitem__)
        ids = np.array([id_by_token[token] for token in tokens])
        if not tokens or ids[0] < 0 or ids[-1] >= len(matrix):
            raise ValueError(f"its {len(matrix):,} rows do not match the {len(tokens):,} token ids")
        is_identity = np.array_equal(ids, np.arange(len(matrix)))
        return KeyedVectors.from_arrays(tokens, matrix if is_identity else matrix[ids])
    except (
        safetensors.SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ) as error:
        reason = f"{error} is missing" if type(error) is KeyError else error
        raise ValueError(f"{path} is not a readable table of word vectors: {reason}") from None


def _decode_matrix(file: Any) -> NDArray[np.float32]:
    names = list(file.keys())
    table_name = next((name for name in _TABLE_NAMES if name in names), None)
    if table_name is None:
        raise ValueError(f"it has the tensors {names!r:.200}; expected one of {_TABLE_NAMES}")
    matrix = file.get_tensor(table_name)
    if "codewords" in names:  # Product quantization: (subspaces, codes, subspace size).
        codewords = file.get_tensor("codewords")
        matrix = codewords[np.arange(len(codewords)), matrix].reshape(len(matrix), -1)
    matrix = matrix.astype(np.float32, copy=False)
    if table_name == "embeddings":  # In model2vec, tokens may share a row and scale it.
        if "mapping" in names:
            matrix = matrix[file.get_tensor("mapping")]
        if "weights" in names:
            matrix = matrix * file.get_tensor("weights").astype(np.float32)[:, None]
    return np.asarray(matrix)


def _parse_vocabulary(stored: dict[str, Any]) -> dict[str, int]:
    container = stored.get("model", stored)
    entries = container["tokens" if "tokens" in container else "vocab"]
    if isinstance(entries, list):  # Tokens, or a unigram tokenizer's (token, score) pairs.
        tokens = [entry if isinstance(entry, str) else entry[0] for entry in entries]
        entries = {token: index for index, token in enumerate(tokens)}
    added = {token["content"]: token["id"] for token in stored.get("added_tokens", ())}
    return {**entries, **added}
