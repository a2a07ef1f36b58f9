"""Scans a pickle's opcodes, to check them and to extract a large dict of counts.

The standard unpickler allocates whatever a length or a memo index asks for, and hashing a deeply
nested tuple overflows the C stack. So one corrupt byte could end the process.
"""

from cpython.list cimport PyList_GetItem, PyList_Size
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from fastw2v._native.text cimport (
    FW_TEXT_PADDING, FW_WORD_BATCH, WordTable, check_status, fw_table_add, fw_word)

import pickle
import pickletools

import numpy as np

cdef enum:
    MAX_TUPLE_DEPTH = 100
    MARK_ENTRY = 255  # Every other stack entry is an object's depth of nested tuples.
    SETITEMS = 0x75
    SHORT_BINUNICODE = 0x8C

cdef enum Action:
    INVALID, OTHER, MARK, POP, DUP, GET, PUT, MEMOIZE, TUPLE, FRAME, STOP

cdef struct Opcode:
    Action action
    int integer_bytes  # A little-endian argument, or the length of the payload after it.
    int line_count
    bint has_payload
    bint is_integer
    bint pops_to_mark
    int pop_count  # Below the mark, if there is one.
    int push_count

cdef Opcode OPCODES[256]


cdef void fill_opcodes() except *:
    cdef Opcode* opcode
    actions = {"MARK": MARK, "POP": POP, "DUP": DUP, "MEMOIZE": MEMOIZE, "FRAME": FRAME}
    actions |= {"STOP": STOP, "GET": GET, "BINGET": GET, "LONG_BINGET": GET}
    actions |= {"PUT": PUT, "BINPUT": PUT, "LONG_BINPUT": PUT}
    actions |= dict.fromkeys(["TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"], TUPLE)
    length_bytes = {
        pickletools.TAKEN_FROM_ARGUMENT1: 1,
        pickletools.TAKEN_FROM_ARGUMENT4: 4,
        pickletools.TAKEN_FROM_ARGUMENT4U: 4,
        pickletools.TAKEN_FROM_ARGUMENT8U: 8,
    }
    for info in pickletools.opcodes:
        opcode = &OPCODES[ord(info.code)]
        size = info.arg.n if info.arg else 0
        opcode.action = actions.get(info.name, OTHER)
        opcode.has_payload = size in length_bytes
        opcode.is_integer = info.name.startswith("BININT")
        opcode.integer_bytes = length_bytes.get(size, max(size, 0))
        if size == pickletools.UP_TO_NEWLINE:
            opcode.line_count = 2 if info.name in ("GLOBAL", "INST") else 1
        operands = [*info.stack_before, pickletools.markobject]
        opcode.pop_count = operands.index(pickletools.markobject)
        opcode.pops_to_mark = opcode.pop_count < len(info.stack_before)
        opcode.push_count = len(info.stack_after)


fill_opcodes()


def check_opcodes(const uint8_t[::1] data):
    """Raises ValueError unless lengths and memo indices fit in `data`, and tuples are shallow."""
    cdef size_t size = data.shape[0]
    # Each entry takes an opcode. Pages that are never written take no memory.
    cdef uint8_t[::1] stack = np.empty(size + 1, np.uint8)
    cdef uint8_t[::1] memo = np.zeros(size + 2, np.uint8)
    cdef size_t offset = 0, start = 0, end = size, height = 0, memo_count = 0
    cdef size_t memo_base = 0
    cdef uint64_t value
    cdef uint8_t depth
    cdef int index
    cdef const uint8_t* newline
    cdef const Opcode* opcode
    while True:
        start = offset
        if offset == end:  # The end of a frame.
            end = size
        if offset == size:
            raise ValueError(f"it ends after {size:,} bytes, before the STOP opcode")
        opcode = &OPCODES[data[offset]]
        offset += 1
        if opcode.action == INVALID or <size_t>opcode.integer_bytes > end - offset:
            break
        value = read_integer(&data[0] + offset, opcode.integer_bytes)
        offset += opcode.integer_bytes
        if (opcode.has_payload or opcode.action == FRAME) and value > end - offset:
            raise ValueError(f"the opcode at byte {start:,} needs {value:,} bytes, past the end")
        if opcode.has_payload:
            offset += value
        for index in range(opcode.line_count):
            newline = <const uint8_t*>memchr(&data[0] + offset, 10, end - offset)
            if newline == NULL:
                raise ValueError(f"the opcode at byte {start:,} has an unterminated line")
            offset = newline + 1 - &data[0]
        if opcode.line_count and opcode.action != OTHER:
            value = int(bytes(data[start + 1 : offset]))

        if opcode.action == GET:
            if value >= memo_base + memo_count:
                break
            stack[height] = memo[value]
            height += 1
        elif opcode.action == MEMOIZE or opcode.action == PUT:
            value = memo_count if opcode.action == MEMOIZE else value
            if value == 1 and not memo_count:  # Python 2 counts from 1.
                memo_base = 1
            # Every pickler assigns consecutive indices.
            if value != memo_base + memo_count or not height or stack[height - 1] == MARK_ENTRY:
                break
            memo[value] = stack[height - 1]
            memo_count += 1
        elif opcode.action == STOP:
            return
        elif opcode.action == FRAME:
            if end != size:
                break
            end = offset + value
        elif opcode.action == MARK:
            stack[height] = MARK_ENTRY
            height += 1
        elif opcode.action == POP or opcode.action == DUP:
            if not height:
                break
            stack[height] = stack[height - 1]
            height = height + 1 if opcode.action == DUP else height - 1
        else:
            depth = 0
            if opcode.pops_to_mark:
                while height and stack[height - 1] != MARK_ENTRY:
                    height -= 1
                    depth = max(depth, stack[height])
                if not height:
                    break
                height -= 1
            if height < <size_t>opcode.pop_count:
                break
            for index in range(opcode.pop_count):
                height -= 1
                depth = max(depth, stack[height])
            # A result may hold its operands, so containers count too, which is conservative.
            if depth >= MAX_TUPLE_DEPTH:
                break
            if opcode.push_count:
                stack[height] = depth + (opcode.action == TUPLE)
                height += 1
    raise ValueError(f"the opcode at byte {start:,} is invalid, or nests tuples too deeply")


cdef inline uint64_t read_integer(const uint8_t* data, int byte_count) noexcept:
    cdef uint64_t value = 0
    cdef int index
    for index in range(byte_count):
        value |= <uint64_t>data[index] << 8 * index
    return value


cdef inline size_t measure_entry(const uint8_t* data, size_t size) noexcept:
    """Returns the length of SHORT_BINUNICODE, MEMOIZE and a positive BININT, or 0 for others."""
    if size < 2 or data[0] != SHORT_BINUNICODE or not data[1]:
        return 0
    cdef size_t value_offset = data[1] + 3
    if size < value_offset + 5 + FW_TEXT_PADDING:  # The hash reads whole machine words.
        return 0
    cdef const Opcode* opcode = &OPCODES[data[value_offset]]
    if OPCODES[data[value_offset - 1]].action != MEMOIZE or not opcode.is_integer:
        return 0
    if opcode.integer_bytes == 4 and data[value_offset + 4] >= 128:
        return 0
    return value_offset + 1 + opcode.integer_bytes


def extract_counts(const uint8_t[::1] data not None, bytes dict_header not None,
                   WordTable table not None):
    """Moves the entries of a dict of counts to `table`, without creating an object for each.

    The dict follows the first opcodes that equal `dict_header`. An entry in an unusual encoding
    stays in it. Returns the remaining pickle, which is unchecked, or None unless `data` is a
    complete pickle in the opcodes of protocol 4.
    """
    cdef size_t size = data.shape[0], offset = 0, length, dict_start = size, memo_count = 0
    # For each memo index, the offset of an extracted string, or the complement of its new index.
    cdef int64_t[::1] memo = np.empty(size + 1, np.int64)
    cdef fw_word words[FW_WORD_BATCH]
    cdef int64_t counts[FW_WORD_BATCH]
    cdef int32_t ids[FW_WORD_BATCH]
    cdef int batch_size = 0
    cdef int64_t kept_memo_count = 0
    cdef bint is_in_dict = False, is_in_batch = False
    cdef uint64_t value
    cdef const uint8_t* start
    cdef const Opcode* opcode
    cdef bytearray output = bytearray()
    while offset < size:
        start = &data[offset]
        length = measure_entry(start, size - offset) if is_in_batch else 0
        if length:
            words[batch_size].bytes = <const char*>start + 2
            words[batch_size].length = start[1]
            counts[batch_size] = read_integer(start + start[1] + 4, length - start[1] - 4)
            batch_size += 1
            memo[memo_count] = offset
            memo_count += 1
            offset += length
        if batch_size == FW_WORD_BATCH or (batch_size and not length):
            check_status(fw_table_add(&table.table, words, batch_size, counts, ids))
            batch_size = 0
        if length:
            continue

        opcode = &OPCODES[start[0]]
        length = 1 + opcode.integer_bytes
        if opcode.action in (INVALID, PUT) or opcode.line_count or length > size - offset:
            return None
        value = read_integer(start + 1, opcode.integer_bytes)
        if opcode.has_payload:
            if value > size - offset - length:
                return None
            length += value
        if dict_start == size and size - offset > <size_t>len(dict_header):
            if memcmp(start, <const char*>dict_header, len(dict_header)) == 0:
                dict_start = offset + len(dict_header)
        is_in_dict |= offset == dict_start
        if is_in_dict and opcode.action != FRAME:
            if not is_in_batch:
                is_in_dict = is_in_batch = opcode.action == MARK
            elif start[0] == SETITEMS:
                is_in_batch = False
            elif not (opcode.is_integer or opcode.has_payload or opcode.action in (GET, MEMOIZE)):
                is_in_dict = is_in_batch = False  # A nested value.
        offset += length

        if opcode.action == GET:
            if value >= memo_count:
                return None
            if memo[value] < 0:
                output += pickle.LONG_BINGET + int(~memo[value]).to_bytes(4, "little")
            else:
                start = &data[memo[value]]
                output += start[:start[1] + 2]
        elif opcode.action != FRAME:  # Frames are optional.
            output += start[:length]
        if opcode.action == MEMOIZE:
            memo[memo_count] = ~kept_memo_count
            memo_count += 1
            kept_memo_count += 1
        elif opcode.action == STOP:
            return bytes(output)
    return None


def join_array_data(arrays, type cls not None):
    """Returns the concatenated data of pickled arrays, and the byte count of each.

    Returns None unless each is a `cls`, a list that ends with the same dtype, an order and bytes.
    """
    cdef list blocks = []
    byte_counts = np.empty(len(arrays), np.intp)
    cdef Py_ssize_t[::1] view = byte_counts
    cdef Py_ssize_t index
    dtype = None
    for index in range(view.shape[0]):
        array = arrays[index]
        if type(array) is not cls or PyList_Size(array) != 5:
            return None
        if index == 0:
            dtype = <object>PyList_GetItem(array, 2)
        block = <object>PyList_GetItem(array, 4)
        if <object>PyList_GetItem(array, 2) is not dtype:
            return None
        if type(block) is str:  # From Python 2.
            block = (<str>block).encode("latin1")
        elif type(block) is not bytes:
            return None
        view[index] = len(block)
        blocks.append(block)
    return (b"".join(blocks), byte_counts) if blocks else None
