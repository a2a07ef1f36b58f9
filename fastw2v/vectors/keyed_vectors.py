"""`KeyedVectors`: its state, lookups and edits. Sibling modules define its other methods."""

import contextlib
import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastw2v._runtime.gensim_names import VECTORS_REPLACEMENTS, explain_gensim_3_names
from fastw2v._runtime.keys import MissingKeyError, normalize_keys
from fastw2v._runtime.lifecycle import LifecycleEvents
from fastw2v._runtime.validation import validate_integer
from fastw2v.io import archive
from fastw2v.io.files import Path
from fastw2v.io.mapping import check_mapping
from fastw2v.io.schema import Storable, get_class
from fastw2v.text.settings import PLAIN_TEXT, TextSettings
from fastw2v.text.terms import get_column_mapping
from fastw2v.vectors import documents, edits, embedding, evaluation, queries, schema, similarities
from fastw2v.vectors.formats import arrow, reader, writer
from fastw2v.vectors.formats.layout import ReadOptions
from fastw2v.vectors.search import compute_norms, normalize_matrix, normalize_rows
from fastw2v.vectors.selection import match_digits
from fastw2v.vectors.table import (
    Key,
    Vector,
    convert_keys,
    detect_key_kind,
    get_writable_vectors,
    is_key,
)


@explain_gensim_3_names(**VECTORS_REPLACEMENTS)
class KeyedVectors(Storable):
    """Maps keys, which are strings or integers, to vectors.

    Args:
        vector_size: The number of dimensions.
        count: The number of empty rows to preallocate for `add_vector`.
        dtype: The type of the values.
        mapfile_path: Ignored, as in gensim.

    Attributes:
        vectors: The matrix, of shape (len(self), vector_size). Queries see every edit of it.
        index_to_key: The key of each row.
        key_to_index: The row of each key.
        expandos: An array of shape (len(self),) for each attribute of the keys, such as "count".
        vectors_lockf: For a model's `wv`, a factor on the gradient of each row, or one factor for
            all rows. 0 freezes a row.
        text_settings: The preprocessing of the training text. Only the native format stores it.
    """

    _KIND = "KeyedVectors"
    _SCHEMA_ATTRIBUTES = frozenset(
        {"vector_size", "vectors", "index_to_key", "key_to_index", "expandos", "vectors_lockf"}
        | {"next_index", "text_settings", "_scans_left", "_buffers", "_is_in_training"}
    )
    # Whether an integer is a row index even if the keys spell integers, as it is in gensim.
    _INDEXES_DIGIT_KEYS_BY_ROW: ClassVar[bool] = False

    # Indexing a large file's keys takes longer than mapping it, so the first lookups scan.
    _scans_left = 8
    _is_in_training = False
    text_settings: TextSettings = PLAIN_TEXT

    lifecycle_events = LifecycleEvents.lifecycle_events
    add_lifecycle_event = LifecycleEvents.add_lifecycle_event

    def __init__(
        self,
        vector_size: int,
        count: int = 0,
        dtype: DTypeLike = np.float32,
        mapfile_path: None = None,
    ) -> None:
        self.vector_size = validate_integer("vector_size", vector_size, 0)
        self.vectors: NDArray[Any] = np.zeros((count, self.vector_size), dtype)
        self.index_to_key: list[Any] = [None] * count
        self.key_to_index = {}
        self.expandos: dict[str, NDArray[Any]] = {}
        self.vectors_lockf: NDArray[np.float32] = np.ones(1, np.float32)
        self.next_index = 0  # The first preallocated row that has no key.

    @classmethod
    def from_arrays(
        cls,
        keys: Iterable[Key] | Mapping[Key, int],
        vectors: ArrayLike,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Wraps a matrix. A float array is not copied.

        Args:
            keys: The key of each row, or a dict of each key's row.
            vectors: An array or a DataFrame of shape (len(keys), vector_size).
            attributes: Arrays of shape (len(keys),), which become `expandos`.
        """
        if isinstance(keys, Mapping):
            rows: Any = get_column_mapping(keys)  # type: ignore[arg-type]
            keys = sorted(rows, key=rows.__getitem__) if rows else list(keys)
        key_list = normalize_keys(convert_keys("keys", keys, is_ordered=True))
        matrix = np.asarray(vectors)
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float32)
        if matrix.ndim != 2 or len(matrix) != len(key_list):
            raise ValueError(f"vectors has shape {matrix.shape}; expected {len(key_list):,} rows")
        instance = cls(0)
        instance.set_arrays(key_list, matrix, edits.convert_columns(attributes, len(key_list)))
        if len(instance.key_to_index) < len(key_list):
            instance.check_consistency()
        return instance

    @classmethod
    def from_arrow(cls, table: Any, key: str | None = None, vector: str | None = None) -> Self:
        """Copies the vectors of a table. It inverts `to_arrow`.

        Args:
            table: A pandas, Polars, DuckDB or Arrow object, or a Parquet, Arrow or JSON Lines file.
            key: The column of keys. The default has a usual name, or else strings or integers.
            vector: The column of lists of numbers, by default the only one. Any others become
                attributes. Without such a column, all but the keys are the dimensions.
        """
        return cls.from_arrays(*arrow.read_rows(table, key, vector))

    def set_arrays(
        self, keys: list[Any], vectors: NDArray[Any], attributes: dict[str, NDArray[Any]]
    ) -> None:
        """Replaces `index_to_key`, `vectors` and `expandos`, without copying or validation."""
        self.index_to_key = keys
        self.vectors = vectors
        self.expandos = attributes
        vars(self).pop("key_to_index", None)
        vars(self).pop("_scans_left", None)
        self.vector_size = vectors.shape[-1]
        self.next_index = keys.index(None) if keys[-1:] == [None] else len(keys)

    def check_consistency(self) -> None:
        """Raises ValueError unless `index_to_key`, `key_to_index` and `vectors` agree."""
        schema.check_row_count(self)
        if schema.is_index_edited(self) or len(self.key_to_index) != len(self):
            for row, key in enumerate(self.index_to_key):
                if (actual := self.key_to_index.get(key)) != row:
                    raise ValueError(
                        f"index_to_key[{row}] is {key!r}, but key_to_index maps it to {actual}; "
                        "each key must occur once, and both must be edited together"
                    )

    @cached_property
    def key_to_index(self) -> dict[Any, int]:
        """The row of each key."""
        return schema.build_index(self.index_to_key)

    @property
    def infers_unseen_words(self) -> bool:
        """Whether a string that is not a key has a vector, as in `FastTextKeyedVectors`."""
        return False

    @property
    def has_digit_keys(self) -> bool:
        """Whether most keys spell integers, so that an integer stands for its digits."""
        return (
            not self._INDEXES_DIGIT_KEYS_BY_ROW and detect_key_kind(self.index_to_key) == "digits"
        )

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def __copy__(self) -> Self:
        instance = type(self).__new__(type(self))
        vars(instance).update(vars(self))
        for name in ("_buffers", "_is_in_training"):
            vars(instance).pop(name, None)
        return instance

    # Lookups

    def get_index(self, key: object, default: int | None = None) -> int:
        """Returns a key's row, or else `default`, or else raises KeyError.

        If most keys spell integers, as after a text export of ids, 50 finds the key "50". Only if
        the keys are words is an integer a row index, as in gensim.
        """
        if self._scans_left and isinstance(key, str):
            self._scans_left = 0 if "key_to_index" in vars(self) else self._scans_left - 1
            if self._scans_left:
                with contextlib.suppress(ValueError):
                    return self.index_to_key.index(key)
        index = self.key_to_index.get(key)
        if index is not None:
            return index
        if isinstance(key, (int, np.integer)):
            index = self._find_integer(int(key))
        index = default if index is None else index
        if index is None:
            raise MissingKeyError(key, self.key_to_index)
        return index

    def _find_integer(self, number: int) -> int | None:
        if self.has_digit_keys:
            return self.key_to_index.get(match_digits(number, self.key_to_index))
        is_row = 0 <= number < len(self) and detect_key_kind(self.index_to_key) != "integers"
        return number if is_row and not isinstance(self.index_to_key[number], int) else None

    def __contains__(self, key: object) -> bool:
        return self.get_index(key, -1) >= 0

    def has_index_for(self, key: Key) -> bool:
        """Returns `key in self`."""
        return key in self

    def get_vector(self, key: Key, norm: bool = False) -> Vector:
        """Returns a read-only copy of a key's vector, scaled to unit length if `norm`."""
        check_mapping(self.vectors)
        row = self.vectors[self.get_index(key)]
        vector = normalize_rows(row) if norm else row.copy()
        vector.setflags(write=False)
        return vector

    word_vec = get_vector

    def __getitem__(self, key_or_keys: Key | Iterable[Key]) -> Vector:
        """Returns one key's vector, or a matrix of shape (len(keys), vector_size)."""
        if type(key_or_keys) is str or is_key(key_or_keys):
            return self.get_vector(key_or_keys)
        check_mapping(self.vectors)
        keys = key_or_keys if type(key_or_keys) is list else convert_keys("keys", key_or_keys)
        rows = np.fromiter(map(self.get_index, keys), np.intp, len(keys))
        return np.asarray(self.vectors[rows])

    def __iter__(self) -> Iterator[Vector]:
        """Yields the vectors in row order, as gensim's indexing by row implies."""
        return iter(self.vectors)

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """Returns one key's attribute, such as "count"."""
        return self.expandos[attr][self.get_index(key)]

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """Returns a new table of those `keys` that are known, in their order."""
        return self._select_keys(keys, allow_inference, copy_vecattrs, type(self))

    def select_first_keys(self, count: int) -> "KeyedVectors":
        """Returns a new table of the first `count` keys, with their attributes."""
        return self.vectors_for_all(self.index_to_key[:count], copy_vecattrs=True)

    def _select_keys[Table: KeyedVectors](
        self, keys: Iterable[Key], allow_inference: bool, copy_vecattrs: bool, cls: type[Table]
    ) -> Table:
        is_known = self.__contains__ if allow_inference else self.has_index_for
        known_keys = list(filter(is_known, dict.fromkeys(convert_keys("keys", keys))))
        attributes = {}
        if copy_vecattrs:  # An unseen word gets 0.
            rows = np.array([self.get_index(key, -1) for key in known_keys], np.intp)
            attributes = {
                name: np.append(column, np.zeros(1, column.dtype))[rows]
                for name, column in self.expandos.items()
            }
        subset = cls.from_arrays(known_keys, self[known_keys], attributes)
        subset.text_settings = self.text_settings
        return subset

    # Edits

    lock_keys = edits.lock_keys
    add_vector = edits.add_vector
    add_vectors = edits.add_vectors
    resize_vectors = edits.resize_vectors
    sort_by_descending_frequency = edits.sort_by_descending_frequency
    allocate_vecattrs = edits.allocate_vecattrs
    set_vecattr = edits.set_vecattr

    def __setitem__(self, keys: Key | Sequence[Key], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    # Norms

    @property
    def norms(self) -> NDArray[np.float32]:
        """Each vector's L2 norm, of shape (len(self),). It is computed on every access."""
        return compute_norms(self.vectors)

    @norms.setter
    def norms(self, _value: object) -> None:
        """gensim programs clear this cache after an edit. There is no cache to clear."""

    def fill_norms(self, force: bool = False) -> None:
        """Does nothing, since norms are never cached."""

    def init_sims(self, replace: bool = False) -> None:
        """Calls `unit_normalize_all` if `replace`. This is gensim's older name for it."""
        if replace:
            self.unit_normalize_all()

    def get_normed_vectors(self) -> NDArray[np.float32]:
        """Returns a copy of `vectors` with each row scaled to unit length."""
        return normalize_matrix(self.vectors)

    def unit_normalize_all(self) -> None:
        """Scales each vector to unit length, in place."""
        vectors = get_writable_vectors(self)
        vectors /= np.maximum(self.norms, np.float32(1e-30))[:, None]

    # Files

    def save(
        self,
        fname: Path,
        separately: object = None,
        sep_limit: object = None,
        ignore: Iterable[str] = (),
        pickle_protocol: object = None,
    ) -> None:
        """Writes keys, vectors and attributes as one native file, which `load` can map.

        An existing file survives any failure, and processes that have it mapped are unaffected.

        Args:
            fname: The file.
            ignore: Names of your own attributes to omit.
            separately, sep_limit, pickle_protocol: gensim's arguments, which have no effect.
        """
        self._save(fname, ignore)

    @classmethod
    def load(cls, fname: Path, mmap: str | None = None) -> Self:
        """Reads a file that `save` wrote, here or in gensim. It never runs code from the file.

        Args:
            fname: The file.
            mmap: "r" maps the vectors read-only, so that processes share them and only the rows in
                use are read. "c" is copy-on-write. The checksum is verified only without `mmap`.
        """
        stored_class = get_class(archive.read_kind(fname)) if archive.is_archive(fname) else None
        if stored_class and stored_class is not cls and issubclass(stored_class, cls):
            return stored_class.load(fname, mmap)
        return cls._load(fname, mmap)

    def export_arrays(self) -> archive.Contents:
        """Returns the stored arrays, for a model that embeds them in its own file."""
        return schema.export_table(self, self._get_user_attributes())

    def import_arrays(self, arrays: archive.Arrays) -> None:
        """Inverts `export_arrays`. Raises KeyError or ValueError if the arrays are inconsistent."""
        keys = archive.decode_json(arrays["keys"])
        expandos = schema.import_expandos(arrays)
        shapes = {arrays["vectors"].shape[:-1], *(column.shape[:1] for column in expandos.values())}
        if not isinstance(keys, list) or shapes != {(len(keys),)}:
            raise ValueError(f"keys, vectors and attributes differ in length: {sorted(shapes)}")
        self.set_arrays(keys, arrays["vectors"], expandos)
        self.text_settings = TextSettings.from_arrays(arrays)
        self.vectors_lockf = np.array(arrays.get("locks", [1]), np.float32)
        if "key_to_index" in arrays:
            self.key_to_index = dict(archive.decode_json(arrays["key_to_index"]))
        for name, value in schema.import_user_attributes(arrays).items():
            if name not in self._SCHEMA_ATTRIBUTES:
                vars(self)[name] = value

    def __getstate__(self) -> dict[str, Any]:
        """A pickle records that a matrix is read-only, but not the index that made it so."""
        state = super().__getstate__()
        arrays = state["arrays"]
        arrays["vectors"] = np.require(arrays["vectors"], requirements="W")
        return state

    def _export_arrays(self) -> archive.Contents:
        return schema.export_table(self, {})

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        self.import_arrays(arrays)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _lock_for_export(self) -> contextlib.AbstractContextManager[bool]:
        return contextlib.nullcontext(self._is_in_training)

    @classmethod
    def load_word2vec_format(
        cls,
        fname: Path,
        fvocab: Path | None = None,
        binary: bool | None = None,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool | None = None,
        *,
        words: Iterable[Key] | Callable[[Any], bool] | None = None,
        key_type: type[str] | type[int] = str,
        member: str | None = None,
    ) -> Self:
        """Reads word2vec text or binary, fastText .vec, GloVe or a CSV table, plain or compressed.

        It also reads the commands' .parquet, .csv and .npy files, whose keys keep their types.
        If a key is repeated, its first row is kept, with a warning.

        Args:
            fname: The file.
            fvocab: A file of "word count" lines. Without one, counts decrease with the row index.
            binary, no_header: Detected unless given.
            encoding, unicode_errors: How to decode the keys.
            limit: The maximum number of rows to read.
            datatype: float16, float32 or float64.
            words: The keys to keep, or a predicate that selects them.
            key_type: `int` converts the keys to integers.
            member: The file to read from a zip that holds several.
        """
        options = ReadOptions(binary, no_header, encoding, unicode_errors, limit or None, member)
        index, vectors = reader.read_vectors(fname, options, datatype, words, key_type)
        instance = cls(0)
        counts = reader.read_counts(fvocab, index, options)
        instance.set_arrays(list(index), vectors, {"count": counts})
        instance.key_to_index = index
        return instance

    @classmethod
    def from_pretrained(
        cls,
        name: str,
        filename: str | None = None,
        member: str | None = None,
        *,
        revision: str | None = None,
        encoding: str = "utf-8",
        unicode_errors: str | None = None,
        refresh: bool = False,
        mmap: str | None = "c",
    ) -> Self:
        """Loads vectors from the Hugging Face Hub. It never runs code from the repository.

        The first call converts them to a native file in the hub's cache. Later calls map that
        file, and use no network.

        Args:
            name: "owner/repository", or one of gensim's names, such as "glove-wiki-gigaword-100".
            filename: The file to read, if the repository has several.
            member: The file to read from a zip that holds several.
            revision: A branch, a tag or a commit. The default is "main".
            encoding, unicode_errors: How to decode the keys. By default, invalid bytes become
                backslash escapes in a `.bin` file, and are an error in a text file.
            refresh: Checks the repository for newer files, and converts again.
            mmap: As for `load`. By default, edits do not reach the cached file.
        """
        # Imported by name, because it reads subclasses of this class.
        path = importlib.import_module("fastw2v.vectors.hub.loading").fetch_pretrained(
            name, filename, member, revision, encoding, unicode_errors, refresh
        )
        return cls.load(path, mmap)

    intersect_word2vec_format = reader.intersect_word2vec_format
    save_word2vec_format = writer.save_word2vec_format
    save_projector = writer.save_projector
    to_arrow = arrow.to_arrow

    # Queries

    most_similar = queries.most_similar
    most_similar_batch = queries.most_similar_batch
    most_similar_cosmul = queries.most_similar_cosmul
    most_similar_euclidean = queries.most_similar_euclidean
    similar_by_key = queries.similar_by_key
    similar_by_word = queries.similar_by_word
    similar_by_vector = queries.similar_by_vector
    relative_cosine_similarity = queries.relative_cosine_similarity
    closer_than = words_closer_than = queries.closer_than
    rank = queries.rank

    get_mean_vector = similarities.get_mean_vector
    most_similar_to_given = similarities.most_similar_to_given
    similarity = similarities.similarity
    distance = similarities.distance
    distances = similarities.distances
    cosine_similarities = staticmethod(similarities.cosine_similarities)
    n_similarity = similarities.n_similarity
    rank_by_centrality = similarities.rank_by_centrality
    doesnt_match = similarities.doesnt_match
    wmdistance = similarities.wmdistance

    document_vectors = documents.document_vectors
    embedding_matrix = embedding.embedding_matrix
    to_torch = embedding.to_torch
    evaluate_word_analogies = evaluation.evaluate_word_analogies
    evaluate_word_pairs = evaluation.evaluate_word_pairs
