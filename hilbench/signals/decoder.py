"""Frames to commands. Nothing of a frame reaches a command unless all of it passes."""

import math

import numpy as np

from hilbench.native import Record, compiled, inner
from hilbench.signals.bits import get, get_split
from hilbench.signals.checksum import checksum
from hilbench.signals.tables import (
    ACCEPTED,
    BAD_CHECKSUM,
    BAD_COUNTER,
    BAD_LENGTH,
    BAD_VALUE,
    CODED,
    ECHO_SLOTS,
    NEVER,
    THRESHOLD,
    UNCHECKED,
    Codec,
)


@inner
def _search(messages: np.ndarray, frame: Record) -> int:
    key = np.int64(frame.link) << 32 | np.int64(frame.can_id)
    low, high = 0, len(messages)
    while low < high:
        middle = (low + high) >> 1
        if messages[middle].key == key:
            return middle
        if messages[middle].key < key:
            low = middle + 1
        else:
            high = middle
    return -1


@compiled
def find(codec: Codec, frame: Record) -> int:
    """The frame's place in `codec.received`, or -1 if it is not mapped."""
    return _search(codec.received, frame)


@compiled
def is_own(codec: Codec, frame: Record) -> bool:
    """Whether the bench sends this id on this link itself."""
    return _search(codec.sent, frame) >= 0


@inner
def _holds(condition: Record, ranges: np.ndarray, fields: np.ndarray) -> bool:
    met = False
    for at in range(condition.first, condition.end):
        allowed = ranges[at]
        field = fields[allowed.field]
        met |= field.present and allowed.low <= field.raw <= allowed.high
        if allowed.ends_clause:
            if not met:
                return False
            met = False
    return True


@compiled
def read_fields(fields: np.ndarray, ranges: np.ndarray, span: Record, frame: Record) -> None:
    for at in range(span.first, span.end):
        field = fields[at]
        field.present = _holds(field.selected, ranges, fields)
        if not field.present:
            continue
        pattern, spare = get(frame.data, field.bits), 64 - field.bits.width
        if field.is_float and spare:
            field.raw = np.int32(pattern).view(np.float32)
        elif field.is_float:
            field.raw = np.int64(pattern).view(np.float64)
        elif field.signed:
            pattern = pattern << spare >> spare
            field.raw = pattern
        else:
            field.raw = np.uint64(pattern)
        field.pattern = pattern
        field.physical = field.raw * field.factor + field.offset


@inner
def _in_sequence(message: Record, counter: int) -> bool:
    """Judge a counter. After a jump the sequence goes on from the new value."""
    protection = message.protection
    if not 0 <= counter - protection.counter_min < protection.counter_states:
        message.damaged += 1
        return False
    first, step = message.counter < 0, counter - message.counter
    if step < 0:
        step += protection.counter_states
    allowed = protection.max_step + message.damaged
    message.counter, message.damaged = counter, 0
    return first or 0 < step <= allowed


@inner
def _evaluate(rule: Record, ranges: np.ndarray, fields: np.ndarray) -> bool:
    """Set the rule's pending command. False if the frame's value is no valid one."""
    field = fields[rule.field]
    if not _holds(rule.enabled, ranges, fields):
        rule.pending = rule.neutral
        return True
    if rule.kind == CODED:
        rule.pending = 0.0
        for at in range(rule.codes.first, rule.codes.end):
            if ranges[at].low <= field.raw <= ranges[at].high:
                rule.pending = ranges[at].code
                return True
        return False
    value = field.physical
    if rule.plus_field >= 0:
        value += fields[rule.plus_field].physical
    if not _holds(rule.positive, ranges, fields):
        value = -value
    value = value * rule.gain + rule.bias
    if rule.kind == THRESHOLD:
        rule.pending = 1.0 if rule.low < value < rule.high else 0.0
    else:
        rule.pending = value
    return math.isfinite(value)


@inner
def _note_arrival(message: Record, stamp_ns: int, now_ns: int) -> None:
    if message.accepted:
        period = stamp_ns - message.last_stamp_ns
        if message.accepted == 1 or period < message.period_min_ns:
            message.period_min_ns = period
        if period > message.period_max_ns:
            message.period_max_ns = period
    message.accepted += 1
    message.last_ns, message.last_stamp_ns, message.timed_out = now_ns, stamp_ns, False
    message.deadline_ns = now_ns + message.timeout_ns if message.timeout_ns else NEVER


@inner
def _time_echo(message: Record, echo: Record, stamps: np.ndarray, stamp_ns: int) -> None:
    if echo.present and echo.pattern != message.last_echo:
        sent_ns = stamps[message.echo_stamps, echo.pattern & (ECHO_SLOTS - 1)]
        if 0 <= sent_ns <= stamp_ns:
            message.response_ns = stamp_ns - sent_ns
        message.last_echo = echo.pattern


@inner
def is_intact(codec: Codec, i: int, frame: Record) -> bool:
    """Whether a frame of received message `i` has the right length and checksum."""
    message = codec.received[i]
    protection = message.protection
    if frame.length != message.length or protection.method == UNCHECKED:
        return frame.length == message.length
    counter = get_split(frame.data, protection.counter)
    return (
        get_split(frame.data, protection.checksum)
        == checksum(codec.byte_tables, protection, frame, counter)
        and get(frame.data, protection.id_nibble) == protection.id_nibble_value
    )


@compiled
def decode(codec: Codec, i: int, frame: Record, now_ns: int, values: np.ndarray) -> int:
    """Check a frame of received message `i` and, if it is ACCEPTED, write its commands."""
    message, fields, rules = codec.received[i], codec.fields, codec.rules
    protection = message.protection
    message.response_ns = -1
    if frame.length != message.length:
        message.bad_length += 1
        message.damaged += 1
        return BAD_LENGTH
    if not is_intact(codec, i, frame):
        message.bad_checksum += 1
        message.damaged += 1
        return BAD_CHECKSUM
    counter = get_split(frame.data, protection.counter)
    if protection.counter_states and not _in_sequence(message, counter):
        message.bad_counter += 1
        return BAD_COUNTER

    read_fields(fields, codec.ranges, message.fields, frame)
    for at in range(message.rules.first, message.rules.end):
        if fields[rules[at].field].present and not _evaluate(rules[at], codec.ranges, fields):
            message.bad_value += 1
            return BAD_VALUE

    for at in range(message.rules.first, message.rules.end):
        rule = rules[at]
        if fields[rule.field].present:
            values[rule.cell], rule.last_ns = rule.pending, now_ns
        elif now_ns - rule.last_ns > message.page_timeout_ns:  # its page has gone silent
            values[rule.cell] = rule.neutral
    for at in range(message.fields.first, message.fields.end):
        if fields[at].present:
            codec.latest[at] = fields[at].physical
    _note_arrival(message, frame.stamp_ns, now_ns)
    if message.echo_field >= 0:
        _time_echo(message, fields[message.echo_field], codec.stamps, frame.stamp_ns)
    return ACCEPTED


@compiled
def expire(codec: Codec, i: int, now_ns: int, values: np.ndarray) -> bool:
    """If message `i` has just been silent for longer than its time-out, neutralise its commands."""
    message = codec.received[i]
    if now_ns <= message.deadline_ns:
        return False
    message.deadline_ns, message.timed_out = NEVER, True
    message.timeouts += 1
    for at in range(message.rules.first, message.rules.end):
        values[codec.rules[at].cell] = codec.rules[at].neutral
    return True
