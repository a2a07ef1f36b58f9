"""Keeps Doc2Vec's tag rows aligned with `dv`."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastw2v._native.word2vec import InputRows
from fastw2v._runtime.keys import Key
from fastw2v.distributed.cluster import Cluster
from fastw2v.io import archive
from fastw2v.models.binding import validate_locks
from fastw2v.models.word2vec.binding import Word2VecBinding
from fastw2v.models.word2vec.vocabulary_builder import NULL_WORD
from fastw2v.parameters.arrays import Floats
from fastw2v.parameters.huffman import build_shuffled_tree
from fastw2v.parameters.variant_configs import Doc2VecConfig
from fastw2v.parameters.word2vec_weights import InputMap, append_random_rows
from fastw2v.text.corpus import Corpus
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.reader import Files
from fastw2v.text.tagged import read_tagged_documents
from fastw2v.text.vocabulary import Rows, Vocabulary
from fastw2v.training.state import Fingerprints
from fastw2v.vectors import schema
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.table import get_row_locks

_PREFIX = "documents/"
_TAG_RANDOM_STREAM = 1


class DocumentBinding(Word2VecBinding):
    """`dv.vectors` is the matrix of tag rows itself.

    Attributes:
        first_tags: For the fingerprint of each corpus without tags, its first document's number.
    """

    _config: Doc2VecConfig

    def __init__(self, config: Doc2VecConfig, wv: KeyedVectors, dv: KeyedVectors) -> None:
        super().__init__(config, wv)
        self.dv = dv
        self.first_tags: dict[str, int] = {}
        # The tags that were read with each corpus that is still in use.
        self._tags_by_corpus = weakref.WeakKeyDictionary[Corpus, Corpus | None]()

    def initialize(self, vocabulary: Vocabulary) -> None:
        self.dv.set_arrays([], np.zeros((0, self._config.vector_size), np.float32), {})
        self.dv.vectors_lockf = np.ones(1, np.float32)
        self.first_tags = {}
        super().initialize(vocabulary)
        # Words of equal count are in order of first occurrence. If they shared subtrees, a vector
        # would encode its document's position, which is its label in a sorted corpus.
        self._select_tree(build_shuffled_tree)

    def add_tags(self, tags: list[Key]) -> Rows:
        """Returns each tag's row. New integers are appended in ascending order, and then strings.

        Tags 0 to n - 1 thus have those rows, as in gensim.
        """
        dv = self.dv
        if dv.index_to_key[: len(tags)] == tags:  # This needs no index.
            return np.arange(len(tags), dtype=np.int32)
        known_tags = set(dv.index_to_key)
        new_tags = [tag for tag in tags if tag not in known_tags]
        if new_tags:
            new_keys: list[Key] = [*sorted(tag for tag in new_tags if isinstance(tag, int))]
            new_keys += [tag for tag in new_tags if not isinstance(tag, int)]
            keys = dv.index_to_key + new_keys
            vectors = append_random_rows(self._config, len(keys), dv.vectors, _TAG_RANDOM_STREAM)
            dv.set_arrays(keys, vectors, dv.expandos)
            dv.allocate_vecattrs()
            if np.size(dv.vectors_lockf) > 1:
                dv.vectors_lockf = get_row_locks(dv)
            self.weights.tag_inputs = vectors
            if keys == tags:
                return np.arange(len(tags), dtype=np.int32)
        index = schema.build_index(dv.index_to_key)
        return np.fromiter(map(index.__getitem__, tags), np.int32, len(tags))

    def read_corpus(
        self, source: Any, corpus_file: Files | None, settings: TextSettings, cluster: Cluster
    ) -> Corpus:
        corpus, tags = read_tagged_documents(source, corpus_file, self._config.workers, settings)
        self._tags_by_corpus[corpus] = tags
        return corpus

    def validate_document_length(self, max_length: int) -> None:
        """A tag predicts even a document's only word."""

    def add_corpus(self, corpus: Corpus, rows: Rows) -> None:
        super().add_corpus(corpus, rows)
        if len(corpus):
            self._map_documents(corpus, is_new=True)

    def map_tags(self, corpus: Corpus) -> InputRows | None:
        self.validate_tags(corpus)
        return self._map_documents(corpus, is_new=False)

    def create_input_map(self, rows: Rows) -> InputMap:
        is_concatenated = self._config.document_mode == "dm_concat"
        return InputMap(rows, null_word=self.wv.get_index(NULL_WORD) if is_concatenated else 0)

    def compute_fingerprints(self, corpus: Corpus, rows: Rows) -> Fingerprints:
        tags = self._tags_by_corpus[corpus]
        arrays: list[Any] = [corpus.offsets]
        if tags is not None:
            arrays = [tags.offsets, tags.ids, archive.encode_json(tags.decode_all())]
        checksum = archive.compute_checksum(*arrays)
        return super().compute_fingerprints(corpus, rows) | {"tags": checksum}

    @contextlib.contextmanager
    def lock_keys(self) -> Iterator[None]:
        with self.wv.lock_keys(), self.dv.lock_keys():
            yield

    def _map_documents(self, corpus: Corpus, is_new: bool) -> InputRows | None:
        """Returns each document's rows, after adding its tags. None means row i for document i.

        Args:
            is_new: Whether documents without tags are numbered after the existing ones.
        """
        schema.check_row_count(self.dv)
        tags = self._tags_by_corpus[corpus]
        if tags is None:
            first_tag = self._find_first_tag(corpus, is_new)
            rows = self.add_tags(list(range(first_tag, first_tag + len(corpus))))
            offsets = np.arange(len(corpus) + 1)
        else:
            rows = self.add_tags(tags.decode_all()).take(tags.ids)
            offsets = tags.offsets
        numbers = np.arange(len(corpus) + 1)
        is_identity = np.array_equal(offsets, numbers) and np.array_equal(rows, numbers[:-1])
        return None if is_identity else InputRows(offsets, rows)

    def validate_tags(self, corpus: Corpus) -> None:
        if not len(corpus):
            return
        tags = self._tags_by_corpus[corpus]
        tag_counts = np.ones(1, int) if tags is None else np.diff(tags.offsets)
        if not tag_counts.any():
            raise ValueError("no document has a tag; pass TaggedDocument(words, [tag])")
        expected = self._config.dm_tag_count
        if self._config.document_mode == "dm_concat" and (tag_counts != expected).any():
            document = int((tag_counts != expected).argmax())
            raise ValueError(
                f"document {document:,} has {tag_counts[document]} tags, but concatenation "
                f"needs {expected} in each document; set dm_tag_count=..."
            )

    def _find_first_tag(self, corpus: Corpus, is_new: bool) -> int:
        """Another corpus's numbers must not overwrite the vectors of the first one's documents."""
        words = archive.encode_json(corpus.decode(np.arange(min(1000, len(corpus.counts)))))
        fingerprint = archive.compute_checksum(corpus.ids, corpus.offsets, words)
        if fingerprint in self.first_tags:
            return self.first_tags[fingerprint]
        if is_new or not len(self.dv):
            numbers = (key for key in self.dv.index_to_key if isinstance(key, int))
            return self.first_tags.setdefault(fingerprint, max(numbers, default=-1) + 1)
        if self.first_tags or set(self.dv.index_to_key) != set(range(len(corpus))):
            raise ValueError(
                f"these {len(corpus):,} documents have no tags, and the model has {len(self.dv):,} "
                "others; to add them, first call build_vocab(documents, update=True)"
            )
        return 0

    def prepare_weights(self) -> Floats | None:
        locks = super().prepare_weights()
        dv = self.dv
        shape = len(dv), self._config.vector_size
        if np.shape(dv.vectors) != shape:
            raise ValueError(f"dv.vectors has shape {np.shape(dv.vectors)}; expected {shape}")
        if dv.vectors is not self.weights.tag_inputs or not dv.vectors.flags.writeable:
            dv.vectors = append_random_rows(self._config, len(dv), dv.vectors)
            self.weights.tag_inputs = dv.vectors
        self.weights.tag_locks = validate_locks(dv.vectors_lockf, len(dv), "dv.vectors_lockf")
        return locks

    def export_arrays(self) -> archive.Contents:
        arrays = {_PREFIX + name: array for name, array in self.dv.export_arrays().items()}
        first_tags = archive.encode_json(self.first_tags)
        return {**super().export_arrays(), **arrays, "first_tags": first_tags}

    def import_arrays(self, arrays: archive.Arrays) -> None:
        super().import_arrays(arrays)
        self.dv.import_arrays(schema.select_entries(arrays, _PREFIX))
        self.first_tags = dict(archive.decode_json(arrays["first_tags"]))
