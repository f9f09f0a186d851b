"""Every checksum scheme, as one table-driven pass over the payload."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hilbench.native import Record, inner
from hilbench.signals.bits import get_split
from hilbench.signals.tables import ADD, CRC, CUSTOM


@intrinsic
def _call(_typing: Any, _function: Any, _data: Any, _length: Any, _id: Any, _counter: Any) -> Any:
    """Call a user's compiled checksum by its address, so that the loop stays cacheable."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        kind = ir.FunctionType(word, [word] * 4).as_pointer()
        return builder.call(builder.inttoptr(args[0], kind), args[1:])

    return types.int64(*[types.int64] * 5), generate


@inner
def checksum(byte_tables: np.ndarray, protection: Record, frame: Record, counter: int) -> int:
    """The checksum that a frame should carry, or -1 if a user's function failed on it."""
    data, length, method = frame.data, np.int64(frame.length), protection.method
    if method == CUSTOM:
        if not protection.function:  # a replay runs none, and marks a frame that failed by its port
            return -1 if frame.port else get_split(data, protection.checksum)
        for at in range(length):
            protection.scratch[at] = data[at] & protection.covered[at]
        copy = protection.scratch.ctypes.data
        result = _call(protection.function, copy, length, frame.can_id, counter)
        return result & protection.checksum_mask if result >= 0 else -1
    register = np.int64(protection.start[counter & 15])
    suffix = np.int64(protection.suffix[counter & 15])
    table = protection.table
    for at in range(length + protection.suffix_bytes):
        if at >= length:
            byte = suffix & 0xFF
            suffix >>= 8
        elif protection.covered[at]:
            byte = np.int64(data[at] & protection.covered[at])
        else:
            continue
        if method == CRC:
            register = byte_tables[table, (register >> 24) ^ byte] ^ ((register & 0xFF_FFFF) << 8)
        elif method == ADD:
            register += byte_tables[table, byte]
        else:
            register = byte_tables[table, (register ^ byte) & 0xFF] ^ (register >> 8)
    return ((register >> protection.padding) ^ protection.xor_out) & protection.checksum_mask
