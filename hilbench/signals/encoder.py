"""Quantities to frames."""

import numpy as np

from hilbench.native import Record, compiled, inner
from hilbench.signals.bits import put, put_split
from hilbench.signals.checksum import checksum
from hilbench.signals.tables import (
    BAD_CRC,
    CODED,
    ECHO_SLOTS,
    FROZEN_COUNTER,
    MAGNITUDE,
    REMAINDER,
    THRESHOLD,
    UNCHECKED,
    Codec,
)


@inner
def _convert(
    output: Record, ranges: np.ndarray, quantity: float, remainder: float
) -> tuple[int, bool, float]:
    """A signal's bit pattern, whether it saturated, and the part of the value that it misses."""
    if quantity != quantity:
        return output.absent_bits, False, 0.0
    if output.kind == THRESHOLD:
        on = output.low < quantity < output.high
        return output.high_bits if on else output.low_bits, False, 0.0
    if output.kind == CODED:
        if not 0 <= quantity < output.codes.end - output.codes.first:
            return output.absent_bits, True, 0.0
        return ranges[output.codes.first + int(quantity)].code, False, 0.0
    value = remainder if output.kind == REMAINDER else quantity * output.gain + output.bias
    if output.kind == MAGNITUDE:
        value = abs(value)
    raw = (value - output.lean - output.offset) / output.factor
    if not output.float_width:
        exact, raw = raw, np.rint(raw)
        for at in range(output.codes.first, output.codes.end):
            low, high = ranges[at].low, ranges[at].high
            if low <= raw <= high:
                raw = low - 1 if exact < (low + high) / 2 else high + 1
    saturated = not output.low <= raw <= output.high
    if saturated:
        pattern = output.high_bits if raw > output.high else output.low_bits
        raw = output.high if raw > output.high else output.low
    elif output.float_width == 32:
        pattern = np.int64(np.float32(raw).view(np.int32))
    elif output.float_width == 64:
        pattern = np.float64(raw).view(np.int64)
    else:
        pattern = np.int64(raw if raw < 2.0**63 else raw - 2.0**64)
    return pattern, saturated and not output.summed, value - (raw * output.factor + output.offset)


@compiled
def encode(codec: Codec, i: int, values: np.ndarray, frame: Record, faults: int) -> None:
    """Fill `frame` with the next frame of sent message `i`."""
    message = codec.sent[i]
    page = codec.pages[message.page]
    message.page = message.page + 1 if message.page + 1 < message.pages.end else message.pages.first
    message.frames += 1
    page.unsent = False
    frame.can_id, frame.length = message.can_id, message.length
    frame.flags, frame.link = message.flags, message.link
    data = frame.data
    for at in range(64):
        data[at] = page.template[at]

    remainder = 0.0
    for at in range(page.outputs.first, page.outputs.end):
        output = codec.outputs[at]
        pattern, saturated, remainder = _convert(
            output, codec.ranges, values[output.cell], remainder
        )
        if saturated:
            message.saturated += 1
            output.saturated += 1
        output.last_bits = pattern
        put(data, output.bits, pattern)

    protection = message.protection
    if protection.counter_states:
        if not faults & FROZEN_COUNTER:
            wraps = message.counter + 1 == protection.counter_min + protection.counter_states
            message.counter = protection.counter_min if wraps else message.counter + 1
        put_split(data, protection.counter, message.counter)
    if protection.method != UNCHECKED:
        right = checksum(codec.byte_tables, protection, frame, message.counter)
        put_split(data, protection.checksum, ~right if faults & BAD_CRC else right)


@compiled
def changed(codec: Codec, i: int, values: np.ndarray) -> bool:
    """Whether a page of message `i` was never sent or would now differ. That page goes next."""
    message = codec.sent[i]
    number = message.page
    for _turn in range(message.pages.first, message.pages.end):
        page = codec.pages[number]
        differs, remainder = page.unsent, 0.0
        for at in range(page.outputs.first, page.outputs.end):
            output = codec.outputs[at]
            pattern, _, remainder = _convert(output, codec.ranges, values[output.cell], remainder)
            differs |= pattern != output.last_bits
        if differs:
            message.page = number
            return True
        number = number + 1 if number + 1 < message.pages.end else message.pages.first
    return False


@compiled
def mark_sent(codec: Codec, i: int, stamp_ns: int) -> None:
    """Note when the frame last encoded went out, to time an echo of its counter."""
    message = codec.sent[i]
    if message.stamps >= 0:
        codec.stamps[message.stamps, message.counter & (ECHO_SLOTS - 1)] = stamp_ns
