"""Keeps what `build_vocab` has read for the `train` that follows."""

from collections.abc import Callable

from fastw2v.text.documents import is_cached_source


class CorpusCache[Data]:
    """Holds the data of one source: a corpus, or its co-occurrence counts."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._source: object = None
        self.data: Data | None = None

    def store(self, source: object, data: Data) -> None:
        self._source = source
        self.data = data

    def get_or_read(self, source: object, read: Callable[[], Data]) -> Data:
        """Returns the cached data if `source` is None or cannot have changed, or else reads it."""
        if self.data is not None and (
            source is self.data or is_cached_source(source, self._source)
        ):
            return self.data
        if source is None:
            raise TypeError(
                "pass a corpus to train on; a Corpus or counts can be reused at no cost"
            )
        self.clear()  # Frees the old data first.
        data = read()
        self.store(source, data)
        return data
