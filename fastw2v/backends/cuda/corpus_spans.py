"""Streams a corpus to the GPU, so that only the spans in use take memory there."""

import threading
from typing import NamedTuple

import numpy as np

from fastw2v.backends.cuda.device import Buffer, Device
from fastw2v.io.mapping import check_mapping
from fastw2v.text.corpus import Corpus

# Consecutive chunks are random batches of one section, so their extents differ by less than this.
_MARGIN_TOKENS = 2**17
# Where a batch cuts a sentence, contexts are found among at least this many further tokens.
_MIN_CONTEXT_TOKENS = 2**16
_CONTEXT_TOKENS_PER_RADIUS = 16


class Span(NamedTuple):
    """The kernel's arguments that describe the corpus positions [span_start, span_stop)."""

    span_start: int
    span_stop: int
    ids: Buffer
    sentence_offsets: Buffer
    sentence_count: int


class CorpusSpans:
    """Uploads spans on demand, and keeps the latest one. Threads may share it."""

    def __init__(self, corpus: Corpus, device: Device, max_radius: int) -> None:
        self._corpus = corpus
        self._device = device
        self._context_tokens = min(
            corpus.max_document_length,
            _MIN_CONTEXT_TOKENS + _CONTEXT_TOKENS_PER_RADIUS * max_radius,
        )
        self._lock = threading.Lock()
        self._span: Span | None = None

    def load_span(self, start: int, stop: int, stream_index: int) -> Span:
        """Returns a span that holds the positions [start, stop) and their contexts."""
        start, stop = self._extend(start, stop, self._context_tokens)
        with self._lock:
            if not (self._span and self._span.span_start <= start and stop <= self._span.span_stop):
                with self._device.use_stream(stream_index):
                    self._span = self._upload(*self._extend(start, stop, _MARGIN_TOKENS))
            return self._span

    def _extend(self, start: int, stop: int, token_count: int) -> tuple[int, int]:
        return max(0, start - token_count), min(self._corpus.total_words, stop + token_count)

    def _upload(self, start: int, stop: int) -> Span:
        check_mapping(self._corpus.ids)
        offsets = self._corpus.offsets
        first = int(np.searchsorted(offsets, start, "right")) - 1
        end = int(np.searchsorted(offsets, stop))
        ids = self._device.upload(self._corpus.ids[start:stop])
        return Span(start, stop, ids, self._device.upload(offsets[first : end + 1]), end - first)
