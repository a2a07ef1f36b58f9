"""Uses a word2vec model as a predictor of text."""

import numpy as np

from fastw2v._native.sampling import HuffmanTree
from fastw2v._native.word2vec import MAX_BATCH_LENGTH
from fastw2v._runtime.keys import Key
from fastw2v.backends.cpu.chunks import build_token_rules
from fastw2v.backends.cpu.word2vec import create_kernel
from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.word2vec_config import Word2VecConfig
from fastw2v.text.corpus import Corpus
from fastw2v.vectors.keyed_vectors import KeyedVectors


def reject_concatenation(method_name: str, config: Word2VecConfig) -> None:
    if config.layer_size != config.vector_size:
        raise RuntimeError(
            f"{method_name} needs outputs of vector_size={config.vector_size} dimensions, "
            f"got {config.layer_size}; train with dm_concat=0"
        )


def compute_log_likelihoods(
    config: Word2VecConfig, binding: Word2VecBinding, corpus: Corpus
) -> Floats:
    """Returns minus each document's hierarchical softmax loss, on whole windows of all tokens."""
    scores = np.zeros(len(corpus), np.float32)
    word_rows = binding.map_corpus(corpus)
    tree_links = binding.weights.tree_links
    counts = binding.vocabulary.counts
    if not corpus.total_words or tree_links is None or counts is None:
        return scores
    kernel = create_kernel(
        config,
        corpus,
        build_token_rules(word_rows, np.broadcast_to(1.0, len(counts))),
        shrink_windows=False,
        inputs=np.ascontiguousarray(binding.wv.vectors, np.float32),
        tree_outputs=binding.weights.get_padded_output("syn1"),
        tree=binding.get_tables().tree or HuffmanTree(counts.clip(1), tree_links),
    )
    workspace = np.empty(kernel.workspace_bytes, np.uint8)
    for document in range(len(corpus)):
        first, stop = corpus.offsets[document : document + 2].tolist()
        for start in range(first, stop, MAX_BATCH_LENGTH):
            length = min(MAX_BATCH_LENGTH, stop - start)
            # At a learning rate of 0, the kernel only reads the weights.
            _, loss, _ = kernel.train_chunk(workspace, np.array([start]), length, 1, 0, 0.0, 0.0)
            scores[document] -= loss
    return scores


def predict_center_words(
    wv: KeyedVectors, outputs: Floats, context: list[Key], use_mean: bool, topn: int
) -> list[tuple[Key, float]]:
    """Returns the `topn` most probable words under the softmax of `outputs`."""
    hidden = np.add.reduce(wv[context])
    logits = outputs @ (hidden / len(context) if use_mean else hidden)
    first = max(0, len(logits) - max(1, topn))
    rows = logits.argpartition(first)[first:]
    rows = rows[logits[rows].argsort()[::-1]]
    logits -= logits[rows[0]]
    weights = np.exp(logits, out=logits)
    probabilities = weights[rows] / np.add.reduce(weights)
    keys = map(wv.index_to_key.__getitem__, rows[:topn].tolist())
    return list(zip(keys, probabilities.tolist(), strict=False))
