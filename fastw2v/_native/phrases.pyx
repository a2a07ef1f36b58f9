"""Per-sentence phrase operations, where NumPy's overhead per call would exceed the work."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp, memcpy

from fastw2v._native.checks cimport require
from fastw2v._native.text cimport (
    FW_TEXT_PADDING, FW_WORD_BATCH, WordTable, check_status, fw_table_add, fw_table_find, fw_word)

import numpy as np

from fastw2v._native.text import pack_keys

cdef enum:
    MAX_INTEGER_DIGITS = 640  # `int` accepts this many under any interpreter setting.
    MAX_STACK_BYTES = 256
    KEYS_PER_BATCH = FW_WORD_BATCH >> 1
    MAX_SPAN_LENGTH = 256  # `split_keys` leaves a key with more parts whole.


cdef int32_t index_bytes(WordTable table, const void *data, Py_ssize_t length, bint add) except -2:
    """Returns the entry's index, or -1. If `add`, creates the entry and counts it."""
    cdef char stack_copy[MAX_STACK_BYTES + FW_TEXT_PADDING]  # The hash reads whole machine words.
    cdef bytes heap_copy
    cdef fw_word word
    cdef int32_t index = -1
    require(0 < length < 2**30, "a token of under 2**30 bytes")
    if length <= MAX_STACK_BYTES:
        memcpy(stack_copy, data, length)
        word.bytes = stack_copy
    else:
        heap_copy = (<const char *>data)[:length] + bytes(FW_TEXT_PADDING)
        word.bytes = heap_copy
    word.length = length
    if add:
        check_status(fw_table_add(&table.table, &word, 1, NULL, &index))
    elif table.table.counts != NULL:
        fw_table_find(&table.table, &word, 1, &index)
    return index


cdef int32_t index_word(WordTable table, key, bint add) except -2:
    cdef Py_ssize_t length
    cdef const char *text
    if type(key) is str and key:
        try:
            text = PyUnicode_AsUTF8AndSize(key, &length)
        except UnicodeEncodeError:
            pass  # A lone surrogate.
        else:
            return index_bytes(table, text, length, add)
    cdef bytes encoded = pack_keys([key])[0]
    return index_bytes(table, <const char *>encoded, len(encoded), add)


cdef int32_t index_span(WordTable shard, list span, bint add) except -2:
    cdef int32_t pair[2]
    if len(span) == 2:
        pair[0] = span[0]
        pair[1] = span[1]
        return index_bytes(shard, pair, sizeof(pair), add)
    cdef bytearray ids = bytearray(len(span) * sizeof(int32_t))
    cdef char *data = ids
    cdef Py_ssize_t i
    for i in range(len(span)):
        pair[0] = span[i]
        memcpy(data + i * sizeof(int32_t), pair, sizeof(int32_t))
    return index_bytes(shard, data, len(ids), add)


cdef find_id(words, key):
    if not isinstance(words, WordTable):
        return words(key)
    cdef int32_t index = index_word(words, key, False)
    return None if index < 0 else index


cpdef list find_word_ids(text, words):
    """Returns the ids of the keys that format as `text`: the string, and possibly an integer.

    `words` is a WordTable, or a function from a key to its id or to None.
    """
    word_id = find_id(words, text)
    cdef list word_ids = [] if word_id is None else [word_id]
    if 0 < len(text) <= MAX_INTEGER_DIGITS and text[0] < ":" and text.removeprefix("-").isdecimal():
        if str(int(text)) == text and (word_id := find_id(words, int(text))) is not None:
            word_ids.append(word_id)
    return word_ids


cpdef list find_spans(phrase, delimiter, words, connector_ids):
    """Returns each span of ids (a word, any connectors, a word) that joins into `phrase`.

    There can be several, because a token may contain the delimiter.
    """
    cdef list spans = []
    cdef list stack = [([], phrase)]
    cdef list prefix
    cdef str remainder
    cdef Py_ssize_t index
    while stack:
        prefix, text = stack.pop()
        remainder = text if type(text) is str else str.__str__(text)
        if prefix:
            for word_id in find_word_ids(remainder, words):
                spans.append(prefix + [word_id])
        index = remainder.find(delimiter)
        while index >= 0:
            for word_id in find_word_ids(remainder[:index], words):
                if not prefix or word_id in connector_ids:
                    stack.append((prefix + [word_id], remainder[index + len(delimiter):]))
            index = remainder.find(delimiter, index + 1)
    return spans


cdef list split_two_words(str phrase, str delimiter, WordTable words):
    """`find_spans` without creating strings, or None unless there are two non-numeric words."""
    cdef Py_ssize_t length, delimiter_length
    cdef const char *text
    cdef const char *separator
    try:
        text = PyUnicode_AsUTF8AndSize(phrase, &length)
        separator = PyUnicode_AsUTF8AndSize(delimiter, &delimiter_length)
    except UnicodeEncodeError:
        return None
    if delimiter_length != 1:
        return None
    cdef const char *end = <const char *>memchr(text, separator[0], length)
    if end == NULL or end == text or end == text + length - 1:
        return None
    cdef Py_ssize_t last_length = text + length - end - 1
    if memchr(end + 1, separator[0], last_length) or is_numeric(text[0]) or is_numeric(end[1]):
        return None
    cdef int32_t first = index_bytes(words, text, end - text, False)
    cdef int32_t last = index_bytes(words, end + 1, last_length, False)
    return [[first, last]] if first >= 0 and last >= 0 else []


cdef inline bint is_numeric(char character) noexcept:
    return character == c"-" or c"0" <= character <= c"9"


def find_pairs(phrase, delimiter, WordTable words not None, connector_ids, list shards not None,
               int64_t min_count):
    """Returns (first id, last id, count) for each counted pair that joins into `phrase`."""
    cdef list pairs = []
    cdef WordTable shard
    cdef int32_t index
    cdef list span
    cdef list spans = None
    if type(phrase) is type(delimiter) is str:
        spans = split_two_words(phrase, delimiter, words)
    if spans is None:
        spans = find_spans(phrase, delimiter, words, connector_ids)
    for span in spans:
        shard = shards[span[0] % len(shards)]
        index = index_span(shard, span, False)
        if index >= 0 and shard.table.counts[index] >= min_count:
            pairs.append((span[0], span[len(span) - 1], shard.table.counts[index]))
    return pairs


def count_sentences(list sentences not None, connectors, WordTable words not None,
                    list shards not None, int64_t[::1] word_counts not None):
    """Counts lists of strings. Returns the number of words whose count was 0."""
    cdef int64_t new_word_count = 0
    cdef int32_t word_id
    cdef list span
    for sentence in sentences:
        span = []
        for token in sentence:
            word_id = index_word(words, token, True)
            if token in connectors:
                if span:
                    span.append(word_id)
                continue
            require(word_id < word_counts.shape[0], "a count for each word")
            new_word_count += word_counts[word_id] == 0
            word_counts[word_id] += 1
            if span:
                span.append(word_id)
                index_span(shards[span[0] % len(shards)], span, True)
            span = [word_id]
    return new_word_count


def segment_sentence(sentence, get_score, threshold, delimiter, connector_words):
    """Joins phrases greedily from left to right, so that each token is in at most one.

    Returns the tokens, and for each its score if it is a phrase and otherwise None.
    """
    cdef list tokens = []
    cdef list scores = []
    cdef Py_ssize_t start = -1  # The index in `tokens` of the word that may begin a phrase.
    for word in sentence:
        score = None
        if word not in connector_words:
            if start >= 0:
                if start == len(tokens) - 1:
                    phrase = f"{tokens[start]}{delimiter}{word}"
                else:
                    phrase = delimiter.join([str(token) for token in tokens[start:] + [word]])
                score = get_score(phrase)
            if score is not None and score > threshold:
                del tokens[start:]
                del scores[start:]
                word = phrase
                start = -1
            else:
                score = None
                start = len(tokens)
        tokens.append(word)
        scores.append(score)
    return tokens, scores


def split_keys(WordTable keys not None, const int64_t[::1] counts not None,
               const uint8_t[::1] is_connector not None, bytes delimiter not None):
    """Finds each way to split each key into other keys: a word, any connectors, and a word.

    Returns the spans' concatenated ids, their offsets, the id of the key that each spells, and
    for each key whether it contains the delimiter.
    """
    cdef Py_ssize_t key_count = keys.table.word_count, step = len(delimiter)
    require(counts.shape[0] == is_connector.shape[0] == key_count, "a value for each key")
    has_delimiter = np.zeros(key_count, bool)
    cdef uint8_t[::1] has_delimiter_view = has_delimiter
    cdef int32_t[::1] ids = np.empty(3 * key_count + 2, np.int32)
    cdef int64_t[::1] offsets = np.zeros(ids.shape[0], np.int64)
    cdef int32_t[::1] key_ids = np.empty(ids.shape[0], np.int32)
    cdef int32_t[MAX_SPAN_LENGTH] span
    cdef const char *text
    cdef const char *separator = delimiter
    cdef Py_ssize_t key_id, length, first_end, start, stop, span_length, span_count = 0
    cdef int64_t min_count, id_count = 0
    cdef int32_t part_id
    cdef int32_t halves[FW_WORD_BATCH]
    cdef const int32_t *half_ids
    cdef bint is_batched
    for key_id in range(key_count):
        if key_id % KEYS_PER_BATCH == 0:
            find_halves(keys, key_id, separator, step, halves)
        half_ids = halves + 2 * (key_id % KEYS_PER_BATCH)
        text = keys.table.text + keys.table.starts[key_id]
        length = keys.table.starts[key_id + 1] - keys.table.starts[key_id] - 1  # Less its newline.
        min_count = max(counts[key_id], 1)  # A pair is never more frequent than its words.
        first_end = -1
        while (first_end := find_delimiter(text, first_end + 1, length, separator, step)) < length:
            is_batched = not has_delimiter_view[key_id] and 0 < first_end < length - step
            has_delimiter_view[key_id] = True
            span[0] = half_ids[0] if is_batched else find_part(keys, text, first_end)
            if span[0] < 0 or counts[span[0]] < min_count:
                continue
            start = first_end + step
            for span_length in range(2, MAX_SPAN_LENGTH + 1):
                if is_batched and span_length == 2:
                    part_id = half_ids[1]
                else:
                    part_id = find_part(keys, text + start, length - start)
                span[span_length - 1] = part_id
                if part_id >= 0 and counts[part_id] >= min_count:
                    if id_count + span_length > ids.shape[0]:
                        capacity = 2 * (id_count + span_length)
                        ids = np.resize(ids, capacity)
                        offsets = np.resize(offsets, capacity)
                        key_ids = np.resize(key_ids, capacity)
                    memcpy(&ids[id_count], span, span_length * sizeof(int32_t))
                    id_count += span_length
                    key_ids[span_count] = key_id
                    span_count += 1
                    offsets[span_count] = id_count
                stop = find_delimiter(text, start, length, separator, step)
                if stop == length:
                    break
                part_id = span[span_length - 1] = find_part(keys, text + start, stop - start)
                if part_id < 0 or not is_connector[part_id]:
                    break
                start = stop + step
    return (np.asarray(ids)[:id_count], np.asarray(offsets)[:span_count + 1],
            np.asarray(key_ids)[:span_count], has_delimiter)


cdef void find_halves(WordTable keys, Py_ssize_t first_key, const char *delimiter,
                      Py_ssize_t delimiter_length, int32_t *ids) noexcept:
    """Looks up the text before and after the first delimiter of each key in a batch.

    One call overlaps the cache misses. The ids are valid only if neither text is empty.
    """
    cdef fw_word halves[FW_WORD_BATCH]
    cdef Py_ssize_t index, start, stop, end
    cdef Py_ssize_t key_count = min(KEYS_PER_BATCH, keys.table.word_count - first_key)
    for index in range(key_count):
        start = keys.table.starts[first_key + index]
        end = keys.table.starts[first_key + index + 1] - 1
        stop = find_delimiter(keys.table.text, start, end, delimiter, delimiter_length)
        halves[2 * index] = fw_word(keys.table.text + start, max(stop - start, 1))
        start = min(stop + delimiter_length, end - 1)
        halves[2 * index + 1] = fw_word(keys.table.text + start, end - start)
    fw_table_find(&keys.table, halves, 2 * key_count, ids)


cdef inline int32_t find_part(WordTable keys, const char *text, Py_ssize_t length) except -2:
    return index_bytes(keys, text, length, False) if length else index_word(keys, "", False)


cdef inline Py_ssize_t find_delimiter(const char *text, Py_ssize_t start, Py_ssize_t end,
                                      const char *delimiter, Py_ssize_t length) noexcept:
    """Returns the offset of the first delimiter in text[start:end], or `end`."""
    cdef const char *match
    if not length:
        return min(start, end)
    while start + length <= end:
        match = <const char *>memchr(text + start, delimiter[0], end - length + 1 - start)
        if match == NULL:
            break
        if length == 1 or memcmp(match, delimiter, length) == 0:
            return match - text
        start = match - text + 1
    return end
