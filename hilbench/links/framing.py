"""Frames on a serial line, compiled. docs/serial.md is the specification.

    00, COBS(kind, id, data, CRC-32), 00

The kind is never a byte of UTF-8 text, which is what tells a frame from a debug print.
"""

import zlib

import numpy as np

from hilbench.frames import BIT_RATE_SWITCH, EXTENDED, FD, ID_MASK
from hilbench.links.records import CHUNK_BYTES, TEXT_BYTES, i64
from hilbench.native import Record, inner, store

KIND = 0xF8
_KIND_EXTENDED, _KIND_FD, _KIND_SWITCH = 1, 2, 4
SHORTEST = 9  # bytes that a frame takes, with one delimiter
MORE, FRAME_READY, GARBLED = range(3)

_ONES = 0xFFFF_FFFF
_CRC_TABLE = np.array([zlib.crc32(bytes([n]), _ONES) ^ _ONES for n in range(256)], np.int64)
_CRC_RESIDUE = 0xDEBB_20E3  # the register after a message and its own CRC
_IS_BINARY = np.array([(n < 32 and n not in b"\t\n\r\x1b") or n > 0xF4 for n in range(256)])


@inner
def encode(frame: Record, stream: Record, start: int) -> int:
    """Write a frame into `stream.bytes_out` from `start`, and return where it ends."""
    can_id, length = i64(frame.can_id), min(i64(frame.length), 64)
    kind, id_bytes = KIND, 2
    if can_id & EXTENDED:
        kind, id_bytes = kind | _KIND_EXTENDED, 4
    if frame.flags & FD:
        kind |= _KIND_FD | (_KIND_SWITCH if frame.flags & BIT_RATE_SWITCH else 0)
    head, size = kind | (can_id & ID_MASK) << 8, 1 + id_bytes + length
    out, code_at, crc = stream.bytes_out, start + 1, _ONES
    out[start] = 0
    # Under 254 bytes, COBS only replaces each zero by the distance to the next.
    for i in range(size + 4):
        if i >= size:
            byte = ~crc >> 8 * (i - size) & 0xFF
        else:
            byte = head >> 8 * i & 0xFF if i <= id_bytes else i64(frame.data[i - 1 - id_bytes])
            crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
        at = start + 2 + i
        out[at] = byte
        if byte == 0:
            out[code_at], code_at = at - code_at, at
    end = start + size + 6
    out[code_at], out[end] = end - code_at, 0
    return end + 1


@inner
def _decode(stream: Record, frame: Record) -> bool:
    """Undo COBS on the chunk, in place, and fill `frame` if it is one."""
    chunk, size = stream.chunk, stream.filled
    code_at, crc = i64(chunk[0]), _ONES
    for i in range(1, size):
        if i == code_at:
            code_at += i64(chunk[i])
            chunk[i] = 0
        crc = _CRC_TABLE[(crc ^ i64(chunk[i])) & 0xFF] ^ crc >> 8
    kind = i64(chunk[1])
    id_bytes = 4 if kind & _KIND_EXTENDED else 2
    length = size - 6 - id_bytes
    if code_at != size or crc != _CRC_RESIDUE or kind < KIND or length < 0:
        return False
    can_id = 0
    for i in range(id_bytes):
        can_id |= i64(chunk[2 + i]) << 8 * i
    if length > (64 if kind & _KIND_FD else 8) or can_id > (ID_MASK if id_bytes == 4 else 0x7FF):
        return False
    frame.can_id = can_id | (EXTENDED if id_bytes == 4 else 0)
    frame.length = length
    frame.flags = (FD | (BIT_RATE_SWITCH if kind & _KIND_SWITCH else 0)) if kind & _KIND_FD else 0
    for i in range(64):
        frame.data[i] = chunk[2 + id_bytes + i] if i < length else 0
    return True


@inner
def parse(stream: Record, byte: int, frame: Record) -> int:
    """Take one byte. Returns FRAME_READY with `frame` filled, GARBLED, or MORE."""
    if byte != 0:
        stream.chunk[stream.filled] = byte
        stream.filled += 1
        stream.binary |= _IS_BINARY[byte]
        # A lone line feed may be a COBS code, so it waits for the next byte.
        ends_line = byte == 10 and stream.filled > 1 and not stream.binary
        if not ends_line and stream.filled < CHUNK_BYTES:
            return MORE
    outcome = MORE
    if not stream.binary:
        for i in range(stream.filled):
            stream.text[(stream.text_count + i) % TEXT_BYTES] = stream.chunk[i]
        store(stream, "text_count", stream.text_count + stream.filled)
    elif byte == 0 and _decode(stream, frame):
        outcome = FRAME_READY
    elif stream.synced:  # a port opened in the middle of a frame is no fault
        outcome = GARBLED
    stream.synced |= byte == 0 or stream.filled == CHUNK_BYTES
    stream.filled = stream.binary = 0
    return outcome
