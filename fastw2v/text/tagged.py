"""Documents with tags, which are Doc2Vec's input."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fastw2v._runtime.keys import Key
from fastw2v.io.files import strip_compression_extension
from fastw2v.text.columnar import batches
from fastw2v.text.corpus import Corpus
from fastw2v.text.documents import coerce_corpus, resolve_corpus
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.containers import is_iterable, unwrap_column
from fastw2v.text.sources.line_sentences import LineSentence
from fastw2v.text.sources.reader import Files, is_stream
from fastw2v.text.sources.text_files import get_paths


class TaggedDocument(NamedTuple):
    """One document for `Doc2Vec`.

    Attributes:
        words: Its tokens.
        tags: Strings or integers, each of which gets a vector. Documents may share a tag.
    """

    words: Sequence[Key]
    tags: Sequence[Key]

    def __str__(self) -> str:
        return f"{type(self).__name__}<{self.words}, {self.tags}>"


class TaggedLineDocument:
    """A text file with one document on each line, tagged by its line number from 0.

    Args:
        source: A path, optionally compressed, or an open file.
    """

    def __init__(self, source: Any) -> None:
        self.source = source

    def read_corpus(self, settings: TextSettings, workers: int | None = None) -> Corpus:
        """Reads the file from its start."""
        if is_stream(self.source) and self.source.seekable():
            self.source.seek(0)
        return coerce_corpus(self.source, settings, workers)

    def __iter__(self) -> Iterator[TaggedDocument]:
        for row, words in enumerate(self.read_corpus(TextSettings())):
            yield TaggedDocument(words, [row])


class TaggedCorpus:
    """A `Corpus` with tags for its documents.

    Args:
        source: A `Corpus`, or any source of one.
        tags: For each document, a tag or a list of tags.
        tag_column: Instead of `tags`, the column of `source` that holds them.
        **options: The options of `Corpus`, such as `column` for the text.

    Attributes:
        corpus: The words.
        tags: A `Corpus` whose document i lists the tags of document i.
    """

    def __init__(
        self,
        source: Any,
        tags: Iterable[Key | Iterable[Key]] | None = None,
        *,
        tag_column: str | None = None,
        **options: Any,
    ) -> None:
        if (tags is None) == (tag_column is None):
            raise TypeError(
                "pass either tags or tag_column; a plain Corpus is tagged by row number"
            )
        if tag_column is not None and (
            isinstance(source, Corpus) or is_stream(source) or get_paths(source) == ["-"]
        ):
            raise TypeError("tag_column needs a table or a file that can be read twice")
        if options and isinstance(source, Corpus):
            raise TypeError(f"source is already a Corpus, so pass {min(options)}= to that instead")
        self.corpus = source if isinstance(source, Corpus) else Corpus(source, **options)
        if tag_column is None:
            self.tags = (
                tags if isinstance(tags, Corpus) else _encode_tags(unwrap_column("tags", tags))
            )
        else:
            file_options = {name: options[name] for name in options.keys() & {"encoding", "errors"}}
            self.tags = read_tag_column(source, tag_column, **file_options)
        if len(self.tags) != len(self.corpus):
            raise ValueError(
                f"there are tags for {len(self.tags):,} documents; expected {len(self.corpus):,}"
            )
        if (empty_rows := (self.tags.offsets[1:] == self.tags.offsets[:-1]).nonzero()[0]).size:
            raise ValueError(f"document {empty_rows[0]:,} has no tag, so it would get no vector")

    def __len__(self) -> int:
        return len(self.corpus)

    def __iter__(self) -> Iterator[TaggedDocument]:
        return map(TaggedDocument, self.corpus, self.tags)

    def __repr__(self) -> str:
        return f"<TaggedCorpus of {len(self):,} documents, {len(self.tags.counts):,} tags>"


def read_tag_column(source: Any, column: str, **file_options: Any) -> Corpus:
    """Returns a corpus with each row's tags. A cell of text is one tag, whatever its spaces."""
    paths = get_paths(source)
    if paths and all(map(_is_delimited_file, batches.list_table_files(paths))):  # Needs no pyarrow.
        return Corpus(source, column=column, tokenize=_parse_tag, **file_options)
    cells: list[Any] = []
    for [part] in batches.read_batches(source, batches.select_columns([column]), **file_options):
        part.require_values()
        cells += part.values.to_pylist()
    # pandas turns integers into floats in a column that has had a null.
    return _encode_tags(
        int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells
    )


def _is_delimited_file(path: str) -> bool:
    return strip_compression_extension(path).lower().endswith((".csv", ".tsv", ".txt"))


def _encode_tags(cells: Iterable[Any]) -> Corpus:
    """Each cell is a tag or a list of tags."""
    tag_lists = [
        cell if is_iterable(cell) and not isinstance(cell, str | bytes) else [cell]
        for cell in cells
    ]
    try:
        return Corpus(tag_lists)
    except TypeError as error:
        raise TypeError(f"a tag is invalid: {error}") from None


def _parse_tag(cell: str) -> list[str]:
    return [cell.strip()] if cell.strip() else []


def validate_words(name: str, words: object) -> None:
    if isinstance(words, str | bytes):
        raise TypeError(
            f"{name} must be a list of tokens, got the string {words!r:.60}; pass text.split()"
        )
    if not is_iterable(words):
        raise TypeError(f"{name} must be a list of tokens, got {words!r:.60}")


def read_tagged_documents(
    documents: Any, corpus_file: Files | None, workers: int, settings: TextSettings
) -> tuple[Corpus, Corpus | None]:
    """Returns the words and the tags, which are None if documents are tagged by row number."""
    # A subclass that overrides `__iter__` is iterated.
    iterate = getattr(type(documents), "__iter__", None) if corpus_file is None else None
    if iterate is TaggedCorpus.__iter__:
        return coerce_corpus(documents.corpus, settings), documents.tags
    if iterate is TaggedLineDocument.__iter__:
        return documents.read_corpus(settings, workers), None
    is_tagged = False
    if is_iterable(documents) and not isinstance(documents, Corpus | LineSentence | str):
        # A generator, because some iterators rewind on every call of __iter__.
        remaining = (document for document in unwrap_column("documents", documents))
        first = list(itertools.islice(remaining, 1))
        is_tagged = bool(first) and hasattr(first[0], "tags")
        documents = itertools.chain(first, remaining)
    if not is_tagged:
        return resolve_corpus(documents, corpus_file, workers, settings), None
    tags: list[Any] = []
    corpus = resolve_corpus(_separate_tags(documents, tags), corpus_file, workers, settings)
    return corpus, _encode_tags(tags)


def _separate_tags(documents: Iterable[Any], tags: list[Any]) -> Iterator[Any]:
    """Yields each document's words, and appends its tags to `tags`."""
    for document in documents:
        try:
            words = document.words
            document_tags = document.tags
        except AttributeError:
            raise TypeError(
                f"document {len(tags):,} must be a TaggedDocument, got {document!r:.60}"
            ) from None
        if type(words) is not list:
            validate_words(f"the words of document {len(tags):,}", words)
        if type(document_tags) is not list and (
            isinstance(document_tags, str | bytes) or not is_iterable(document_tags)
        ):
            raise TypeError(
                f"the tags of document {len(tags):,} must be a list, got {document_tags!r:.60}; "
                f"pass TaggedDocument(words, [{document_tags!r:.60}])"
            )
        tags.append(tuple(document_tags))  # A generator may reuse its list.
        yield words
