"""The representation that every input is converted to before training."""

import dataclasses
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from fastw2v._native.spans import TokenDecoder
from fastw2v._runtime.communicator import Communicator
from fastw2v._runtime.keys import Key
from fastw2v._runtime.logger import log_stage
from fastw2v._runtime.resources import get_usable_core_count
from fastw2v._runtime.threads import map_ordered
from fastw2v._runtime.validation import validate_choice, validate_integer
from fastw2v.io import archive
from fastw2v.io.files import Path, open_atomic_output
from fastw2v.io.schema import Storable
from fastw2v.text.columnar.events import EventColumns, read_events
from fastw2v.text.columnar.ids import RenumberedKeys
from fastw2v.text.columnar.times import Gap
from fastw2v.text.encoded_corpus import TokenStore
from fastw2v.text.mapping import MappedWords
from fastw2v.text.phrases.joining import join_phrases
from fastw2v.text.phrases.table import PhraseTable
from fastw2v.text.settings import PLAIN_TEXT, UNKNOWN, TextSettings, Tokenizer
from fastw2v.text.sharding import FileShard, gather_word_counts
from fastw2v.text.sources.encoding import EncodedBlock, Keys
from fastw2v.text.sources.reader import Files, Reader, Sentences, Texts
from fastw2v.text.sources.splitting import SPLITS
from fastw2v.text.sources.text_files import get_paths, validate_decoding
from fastw2v.text.stored_corpus import export_store, import_store
from fastw2v.text.terms import Matrix, TermVocabulary, build_term_matrix

DEFAULT_MEMORY = 2**31
# Up to this size, joining phrases in Python is faster than indexing the phrase tables.
_MAX_TOKENS_JOINED_IN_PYTHON = 2000
_ASCII_WHITESPACE = re.compile(r"\s", re.ASCII)


class Corpus(Storable):
    """Documents, read once and encoded as integer ids. Every model accepts one.

    Args:
        source: A text file (optionally compressed), a directory, a list of those, "-" for
            standard input, an open file, an iterable of token lists, a 2-D integer array, a
            table, or a file written by `save`. In text, ASCII whitespace separates tokens.
        column: The column of texts or of token lists to read from a table: CSV, JSON Lines,
            Parquet or Arrow files, or a pandas, Polars, DuckDB or Arrow object. Each row is a
            document.
        split: What a document of text is: "lines", "paragraphs", "sentences" or "files". Blank
            lines separate paragraphs.
        tokenize: Separates punctuation and normalizes to NFC. Alternatively, a function from a
            document's text to its tokens. Token lists are never split again.
        lowercase: Converts words to lowercase.
        punctuation: If False, drops tokens that have no letter or digit.
        stop_words: Words to drop, ignoring case. "english" is a list that excludes negations.
        lemmatize: A language code such as "en". Replaces words by their lemmas.
        stem: "porter", or a Snowball language such as "english". Replaces words by their stems.
        transform: A function from a word to its replacement, or to None to drop it. It is
            called once for each distinct word of the source.
        unknown_below: Words whose count is then lower than this become "<unk>".
        text_settings: The settings of another corpus or of vectors, instead of the arguments
            from `tokenize` to `unknown_below`.
        encoding: The encoding of the files.
        errors: The handler for undecodable bytes, as in `bytes.decode`.
        memory: The size in bytes above which ids and offsets spill to temporary files.
        workers: The number of reader threads. The default is the number of usable cores.
        comm: An mpi4py communicator. All ranks pass the same files, and each reads one shard.

    Attributes:
        text_settings: The preprocessing steps, which models trained on this corpus inherit.
        shard_count: The number of ranks that partitioned the files.
        starts_inside_line: Whether the first document continues the previous rank's last.
    """

    _KIND = "Corpus"
    _SCHEMA_ATTRIBUTES = frozenset(
        {"_store", "_memory", "text_settings", "shard_count", "starts_inside_line"}
        | {"index_to_key", "max_document_length"}  # Cached properties.
    )

    def __init__(
        self,
        source: Sentences | Files | Texts,
        *,
        column: str | None = None,
        split: str = "lines",
        tokenize: bool | Tokenizer = False,
        lowercase: bool = False,
        punctuation: bool = True,
        stop_words: str | Iterable[str] | None = None,
        lemmatize: str | None = None,
        stem: str | None = None,
        transform: Callable[[Any], Key | None] | None = None,
        unknown_below: int = 0,
        text_settings: TextSettings | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        memory: int = DEFAULT_MEMORY,
        workers: int | None = None,
        comm: Any = None,
    ) -> None:
        communicator = Communicator.wrap(comm)
        memory = validate_integer("memory", memory, 0)
        _validate_column(column)
        validate_choice("split", split, SPLITS)
        validate_decoding(encoding, errors)
        settings = TextSettings.from_options(
            tokenize=tokenize,
            lowercase=lowercase,
            punctuation=punctuation,
            stop_words=stop_words,
            lemmatize=lemmatize,
            stem=stem,
            transform=transform,
            unknown_below=unknown_below,
        )
        if not isinstance(text_settings, TextSettings | None):
            raise TypeError(f"text_settings must be a TextSettings, got {text_settings!r:.60}")
        if text_settings is not None and settings:
            raise TypeError("pass either text_settings or individual settings, not both")

        paths = get_paths(source)
        if paths and len(paths) == 1 and archive.is_archive(paths[0]):
            if settings or column is not None or split != "lines":
                raise ValueError(f"{paths[0]} is a saved corpus, whose text settings cannot change")
            if communicator.size > 1:
                raise ValueError(
                    f"{paths[0]} is a saved corpus, which ranks cannot share; pass its text files"
                )
            saved = Corpus.load(paths[0])
            self._initialize(saved._store, saved.text_settings, memory)
            return

        if text_settings is not None:
            settings = text_settings
            if settings.unknown_below > 1:  # The earlier vocabulary determines what is unknown.
                settings = dataclasses.replace(settings, unknown_below=1)
        has_records = column is not None or split != "lines"
        shard = FileShard(communicator, has_records) if communicator.size > 1 else None
        with communicator.guard():
            if shard:
                options = {"column": column, "split": split, "encoding": encoding}
                communicator.require_equal(options | settings.to_dict())
            workers = communicator.resolve_workers(workers)
            reader = Reader(encoding, errors, column, settings, workers, shard, split)
            self._initialize(_read_store(reader, source, memory), settings, memory)
            if settings.unknown_below > 1:
                self._replace_rare_words(communicator)
            self._join_stored_phrases()
        if shard and shard.is_used:
            self.shard_count = communicator.size
            self.starts_inside_line = shard.starts_inside_line
        log_stage("read {!r}", self)

    def _initialize(self, store: TokenStore, settings: TextSettings, memory: int) -> None:
        self._store = store
        self._memory = memory
        self.text_settings = settings
        self.shard_count = 1
        self.starts_inside_line = False

    def _replace_rare_words(self, communicator: Communicator) -> None:
        min_count = self.text_settings.unknown_below
        frequent_words = set(gather_word_counts(self, communicator, min_count)[0])
        words = MappedWords(
            lambda ids: [word if word in frequent_words else UNKNOWN for word in self.decode(ids)]
        )
        self._store = TokenStore.from_blocks(
            words, words.encode(self.iterate_blocks()), self._memory
        )

    def _join_stored_phrases(self) -> None:
        settings = self.text_settings
        if settings.phrases and self.total_words <= _MAX_TOKENS_JOINED_IN_PYTHON:
            reader = Reader("utf-8", "strict", None, PLAIN_TEXT, workers=1)
            self._store = _read_store(reader, map(settings.join_phrases, self), self._memory)
            return
        for phrases in settings.phrases:
            self._store = self.apply_phrases(phrases)._store
            vars(self).pop("index_to_key", None)

    @classmethod
    def from_texts(cls, texts: Iterable[str], **options: Any) -> Self:
        """Reads each string as one document.

        Args:
            texts: An iterable of strings, or one column of them.
            **options: The options of `Corpus`. `tokenize` defaults to True.

        Returns:
            A corpus with one document for each text.
        """
        options.setdefault("tokenize", options.get("text_settings") is None)
        return cls(Texts(texts), **options)

    @classmethod
    def from_events(
        cls,
        table: Any,
        group_by: str | Sequence[str] = "user",
        item: str = "item",
        order_by: str | None = "time",
        max_gap: Gap | None = None,
        *,
        time_format: str | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        memory: int = DEFAULT_MEMORY,
        workers: int | None = None,
        comm: Any = None,
    ) -> Self:
        """Reads a table with an event in each row, such as a log of purchases.

        Args:
            table: Parquet, Arrow, CSV or JSON Lines files, a directory of them, a pandas, Polars,
                DuckDB or Arrow object, or a dict of columns.
            group_by: The column, or the columns, whose equal values form one document.
            item: The column of the tokens. Integers stay integers, and 7.0 is 7.
            order_by: The column of numbers or times that orders a group. Ties, or with None all
                events, keep the order of their rows.
            max_gap: Starts a new document where two consecutive events are further apart. For
                numbers, a number. For times, seconds, a timedelta, or a string such as "30min".
            time_format: The `strptime` format of times that are text but not ISO 8601.
            encoding, errors, memory, workers, comm: As for `Corpus`.

        Returns:
            A corpus with the groups in order of first appearance.
        """
        validate_decoding(encoding, errors)
        memory = validate_integer("memory", memory, 0)
        workers = Communicator.wrap(comm).resolve_workers(workers)
        columns = EventColumns(group_by, item, order_by, max_gap, time_format)
        items, blocks = read_events(table, columns, encoding, errors, workers)
        return cls.from_blocks(items.keys, len(items.counts), blocks, memory=memory, comm=comm)

    @classmethod
    def from_blocks(
        cls,
        keys: Keys,
        key_count: int,
        blocks: Iterable[EncodedBlock],
        *,
        memory: int = DEFAULT_MEMORY,
        comm: Any = None,
    ) -> Self:
        """Collects documents that are already encoded, and renumbers their ids in place.

        Args:
            keys: Its `take` returns the tokens of an array of ids.
            key_count: The ids are in [0, key_count).
            blocks: Blocks of whole documents, like those of `iterate_blocks`, but writable.
            memory: As for `Corpus`.
            comm: An mpi4py communicator. All ranks pass the same blocks, and each keeps one shard.
        """
        communicator = Communicator.wrap(comm)
        if communicator.size > 1:
            blocks = FileShard(communicator, True).select_documents(blocks)
        renumbered = RenumberedKeys(keys, key_count)
        store = TokenStore.from_blocks(renumbered, renumbered.encode(blocks), memory)
        corpus = cls.__new__(cls)
        corpus._initialize(store, PLAIN_TEXT, memory)
        corpus.shard_count = communicator.size
        log_stage("collected {!r}", corpus)
        return corpus

    @property
    def ids(self) -> NDArray[np.int32]:
        """The id of each token, shape (total_words,). Ids are in order of first appearance."""
        self._store.check_file()
        return self._store.ids

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Shape (len(corpus) + 1,). Document `i` is `ids[offsets[i]:offsets[i + 1]]`."""
        self._store.check_file()
        return self._store.offsets

    @property
    def counts(self) -> NDArray[np.int64]:
        """The number of occurrences of each id, shape (len(index_to_key),)."""
        self._store.check_file()
        return self._store.counts

    @property
    def total_words(self) -> int:
        """The number of tokens."""
        return len(self._store.ids)

    @cached_property
    def index_to_key(self) -> list[Key]:
        """The token of each id."""
        return self.decode_all()

    @cached_property
    def max_document_length(self) -> int:
        """The number of tokens in the longest document."""
        blocks = self._store.iterate_offset_blocks()
        return max((int(np.diff(block).max()) for block in blocks), default=0)

    def decode(self, ids: NDArray[np.integer[Any]]) -> list[Key]:
        """Returns the tokens of a 1-D array of ids, without building `index_to_key`."""
        return self._store.decode(ids)

    def decode_all(self) -> list[Key]:
        """Returns the token of each id. Unlike `index_to_key`, the list is not cached."""
        return self.decode(np.arange(len(self._store.counts)))

    def iterate_blocks(self) -> Iterator[EncodedBlock]:
        """Yields the ids and end offsets of consecutive groups of whole documents."""
        return self._store.iterate_blocks()

    def compute_fingerprint(self, rows: NDArray[np.int32]) -> str:
        """Returns a checksum of the nonempty documents and of `rows`, a model's row for each id."""
        ends = (block[1:][np.diff(block) > 0] for block in self._store.iterate_offset_blocks())
        return f"{self.total_words:,} tokens with {archive.compute_checksum(self.ids, ends, rows)}"

    def apply_phrases(self, phrases: PhraseTable) -> "Corpus":
        """Returns a new corpus with the phrases joined and added to its `text_settings`."""
        settings = self.text_settings
        corpus = Corpus.__new__(Corpus)
        corpus._initialize(
            TokenStore.from_blocks(*join_phrases(self, phrases), self._memory),
            dataclasses.replace(settings, phrases=(*settings.phrases, phrases)),
            self._memory,
        )
        corpus.shard_count = self.shard_count
        corpus.starts_inside_line = self.starts_inside_line
        return corpus

    def term_matrix(
        self,
        ngram_range: tuple[int, int] = (1, 1),
        binary: bool = False,
        *,
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        vocabulary: TermVocabulary | None = None,
    ) -> tuple[Matrix, list[Key]]:
        """Counts each term in each document.

        Args:
            ngram_range: The minimum and maximum number of words in a term, joined by spaces.
            binary: Replaces nonzero counts by 1.
            min_df: The minimum document frequency: a count, or a fraction if it is a float.
            max_df: The maximum document frequency, in the same units.
            max_features: Keeps at most this many of the remaining terms, the most frequent.
            vocabulary: Counts exactly these terms, in this order.

        Returns:
            A CSR matrix of shape (len(corpus), len(terms)), and the terms. They are sorted
            unless `vocabulary` is given.
        """
        return build_term_matrix(
            self, ngram_range, binary, min_df, max_df, max_features, vocabulary
        )

    def save(self, path: Path) -> None:
        """Writes the corpus to `path` atomically, in the native format."""
        self._save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Verifies and memory-maps a file written by `save`, so that processes share one copy."""
        return cls._load(path, "r", verify=True)

    def save_text(self, path: Path) -> None:
        """Writes one document per line to `path` atomically, with spaces between tokens.

        Raises:
            ValueError: A token is empty or contains ASCII whitespace.
        """
        words = list(map(str, self.decode_all()))
        if "" in words or _ASCII_WHITESPACE.search("".join(words)):
            word = next(word for word in words if not word or _ASCII_WHITESPACE.search(word))
            raise ValueError(f"the token {word!r:.60} would not read back as one token; use save")
        decoder = TokenDecoder(words)

        def format_lines(block: EncodedBlock) -> NDArray[np.uint8]:
            return decoder.encode_lines(block.ids, np.append(0, block.ends), b" ")[0]

        with open_atomic_output(path) as file:
            for text in map_ordered(format_lines, self.iterate_blocks(), get_usable_core_count()):
                file.write(text.data)

    def _export_arrays(self) -> archive.Contents:
        return self.text_settings.to_arrays() | export_store(self._store)

    def _import_arrays(self, arrays: archive.Arrays, version: int) -> None:
        self._initialize(import_store(arrays), TextSettings.from_arrays(arrays), DEFAULT_MEMORY)

    def _import_version_1_pickle(self, state: dict[str, Any]) -> None:
        self._import_arrays(state, 1)

    def __len__(self) -> int:
        return len(self._store.offsets) - 1

    @overload
    def __getitem__(self, index: slice | list[int] | NDArray[Any]) -> list[list[Key]]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> list[Key]: ...
    def __getitem__(self, index: Any) -> list[Any]:
        """Returns one document's tokens, or a list of documents for a slice or several indices."""
        if isinstance(index, slice):
            return [self[document] for document in range(len(self))[index]]
        if isinstance(index, list | np.ndarray) and np.ndim(index) == 1:
            is_mask = np.asarray(index).dtype == bool
            indices = np.arange(len(self))[index] if is_mask else index
            return [self[document] for document in indices]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index must be in [{-len(self)}, {len(self)}), got {index}")
        document = operator.index(index) % len(self)
        offsets = self.offsets
        return self.decode(self._store.ids[offsets[document] : offsets[document + 1]])

    def __iter__(self) -> Iterator[list[Key]]:
        return self._store.iterate_documents()

    def __repr__(self) -> str:
        return (
            f"<Corpus of {len(self):,} documents, {self.total_words:,} tokens, "
            f"{len(self._store.counts):,} distinct>"
        )


def _validate_column(column: object) -> None:
    if not isinstance(column, str | None):
        raise TypeError(f"column must be the name of a column, got {column!r:.60}")
    if column == "":
        raise ValueError("the column name is empty; name the text column with column=...")


def _read_store(reader: Reader, source: Sentences | Files | Texts, memory: int) -> TokenStore:
    """Reads the source, and applies the settings that map one word to another."""
    table, blocks = reader.read_any(source)
    map_words = reader.settings.create_word_mapper()
    if map_words is None:
        return TokenStore.from_blocks(table, blocks, memory)
    words = MappedWords(lambda ids: map_words(table.take(ids)))
    return TokenStore.from_blocks(words, words.encode(blocks), memory)
