"""Separates punctuation from words, and classifies characters for that."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc

import unicodedata


cdef extern from "text/prose.h" nogil:
    enum:
        FW_CODE_POINT_COUNT
        FW_LETTER, FW_HEBREW_LETTER, FW_DIGIT, FW_IDEOGRAPH, FW_ASCII_SPACE, FW_OTHER_SPACE
        FW_EXTEND, FW_ZERO_WIDTH_JOINER, FW_TAG, FW_FORMAT, FW_SYMBOL, FW_PICTOGRAPH
        FW_REGIONAL_INDICATOR, FW_APOSTROPHE, FW_DOUBLE_QUOTE, FW_MID_LETTER, FW_MID_NUMBER

    ctypedef struct fw_class_table:
        uint8_t classes[FW_CODE_POINT_COUNT]
        uint8_t (*classify)(uint32_t) noexcept nogil

    int64_t fw_separate_punctuation(const char *, int64_t, fw_class_table *, char *)


cdef dict CLASS_BY_CATEGORY = {
    "Nd": FW_DIGIT, "Cc": FW_OTHER_SPACE, "Cf": FW_FORMAT, "Pc": FW_LETTER, "So": FW_PICTOGRAPH,
    "Z": FW_OTHER_SPACE, "M": FW_EXTEND, "P": FW_SYMBOL, "S": FW_SYMBOL,
}

# unicodedata lacks the Word_Break property, so these are the code points where it does not follow
# from the general category. Unlike in UAX 29, colons and semicolons never join, and periods join
# only digits. NUL is a letter so that it reaches the check for binary data.
cdef dict CODE_POINTS_BY_CLASS = {
    FW_LETTER: "0 B8 2C2-2C5 2D2-2D7 2DE-2FF 55A-55C 55E 58A 5F3 70F 24B6-24E9 A708-A716 "
               "A720-A721 A789-A78A AB5B 1F130-1F149 1F150-1F169 1F170-1F189",
    FW_HEBREW_LETTER: "5D0-5EA 5EF-5F2 FB1D FB1F-FB28 FB2A-FB4F",
    FW_DIGIT: "600-605 66B 6DD 890-891 8E2 19DA 110BD 110CD",
    FW_IDEOGRAPH: "309B-309C 30A0 32D0-32FE 3300-3357",
    FW_ASCII_SPACE: "9-D 20",
    FW_OTHER_SPACE: "200B",
    FW_EXTEND: "200C FF9E-FF9F 1F3FB-1F3FF",
    FW_ZERO_WIDTH_JOINER: "200D",
    FW_TAG: "E0020-E007F",
    FW_PICTOGRAPH: "203C 2049 2194 25FB-25FE 2934-2935 3030 303D",
    FW_REGIONAL_INDICATOR: "1F1E6-1F1FF",
    FW_APOSTROPHE: "27 2018-2019 FF07",
    FW_DOUBLE_QUOTE: "22",
    FW_MID_LETTER: "B7 387 55F 5F4 2027",
    FW_MID_NUMBER: "2C 2E 589 60C-60D 66C 7F8 2024 2044 FE50 FE52 FF0C FF0E",
}


# Runs no bytecode, so no signal handler can raise here.
cdef uint8_t classify_code_point(uint32_t code_point) noexcept with gil:
    character = chr(code_point)
    category = unicodedata.category(character)
    if category == "Cn" and 0x1F000 <= code_point <= 0x1FFFD:
        return FW_PICTOGRAPH  # Reserved for emoji that are newer than this Python.
    character_class = CLASS_BY_CATEGORY.get(category) or CLASS_BY_CATEGORY.get(category[0])
    if character_class:
        return character_class
    is_east_asian = unicodedata.east_asian_width(character) in ("W", "H")
    is_ideograph = is_east_asian and "HANGUL" not in unicodedata.name(character, "")
    return FW_IDEOGRAPH if is_ideograph else FW_LETTER


cdef fw_class_table CLASS_TABLE


cdef initialize_class_table():
    cdef uint32_t code_point
    CLASS_TABLE.classify = <uint8_t (*)(uint32_t) noexcept nogil>classify_code_point
    for code_point in range(128):
        CLASS_TABLE.classes[code_point] = classify_code_point(code_point)
    for character_class, ranges in CODE_POINTS_BY_CLASS.items():
        for bounds in ranges.split():
            first, _, last = bounds.partition("-")
            for code_point in range(int(first, 16), int(last or first, 16) + 1):
                CLASS_TABLE.classes[code_point] = character_class


initialize_class_table()


def separate_punctuation(bytes text not None):
    """Returns UTF-8 text with spaces around each punctuation token."""
    cdef const char *source = text
    cdef int64_t length = len(text)
    cdef char *output = <char *>malloc(3 * length + 1)
    if not output:
        raise MemoryError(f"cannot allocate {3 * length + 1:,} bytes for tokenization")
    try:
        with nogil:
            length = fw_separate_punctuation(source, length, &CLASS_TABLE, output)
        return PyBytes_FromStringAndSize(output, length)
    finally:
        free(output)
