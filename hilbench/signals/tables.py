"""The tables that drive the codec. Their types are the same for every config."""

from typing import Any, NamedTuple

import numpy as np

ACCEPTED, BAD_LENGTH, BAD_CHECKSUM, BAD_COUNTER, BAD_VALUE = range(5)
BAD_CRC, FROZEN_COUNTER = 1, 2  # faults that `encode` can inject
NEVER = 2**63 - 1
ECHO_SLOTS = 256

# Outputs and rules: how a quantity and a signal relate.
LINEAR, MAGNITUDE, REMAINDER, THRESHOLD, CODED = range(5)
# Checksums: how a byte enters the register.
UNCHECKED, ADD, CRC, REFLECTED_CRC, CUSTOM = range(5)


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


# A run of bits, from the least significant. `step` leads to the next byte: 1, or -1 if big-endian.
BITS = _record(byte="i2", place="i2", step="i2", width="i2")
# A counter or checksum may be in two pieces. An unused piece has no width.
SPLIT = _record(low=BITS, high=BITS)
SPAN = _record(first="i4", end="i4")  # rows of another table

PROTECTION = _record(
    counter=SPLIT,
    counter_min="i8",
    counter_states="i8",  # 0: no counter
    max_step="i8",
    checksum=SPLIT,
    checksum_mask="i8",
    method="i4",
    table="i4",  # row of `Codec.byte_tables`
    padding="i4",
    suffix_bytes="i4",
    xor_out="i8",
    function="i8",  # address of a user's compiled function
    id_nibble=BITS,
    id_nibble_value="i8",
    start=("u4", (16,)),  # the register before the payload, by counter
    suffix=("u4", (16,)),  # bytes fed after the payload, low first, by counter
    covered=("u1", (64,)),  # the bits of each byte that count; a byte with none is skipped
    scratch=("u1", (64,)),
)

SENT = _record(
    key="i8",  # link and id; the table is sorted by it
    link="i8",
    can_id="i8",
    length="i8",
    flags="i8",
    period_ns="i8",
    offset_ns="i8",
    restbus="?",
    frames="i8",
    saturated="i8",
    counter="i8",  # of the last frame
    page="i8",  # of the next frame
    pages=SPAN,
    stamps="i8",  # row of `Codec.stamps`; -1 if nothing echoes it
    protection=PROTECTION,
)

# One layout of a message: its start values, constants and multiplexer values, and what varies.
PAGE = _record(template=("u1", (64,)), outputs=SPAN, unsent="?")

OUTPUT = _record(
    bits=BITS,
    cell="i4",
    kind="i2",
    float_width="i2",
    gain="f8",  # quantity * gain + bias is in the signal's unit
    bias="f8",
    factor="f8",
    offset="f8",
    lean="f8",  # taken off before rounding, so that what is left suits the next output
    low="f8",  # raw limits; for THRESHOLD, the open interval of the quantity that means "on"
    high="f8",
    low_bits="i8",  # what is sent beyond them; for THRESHOLD, "off" and "on"
    high_bits="i8",
    absent_bits="i8",
    last_bits="i8",
    saturated="i8",
    codes=SPAN,  # of `Codec.ranges`: each choice's code, or else runs of raw values to step over
    summed="?",  # the next output carries what this one leaves
)

RECEIVED = _record(
    key="i8",
    link="i8",
    can_id="i8",
    length="i8",
    flags="i8",
    period_ns="i8",
    timeout_ns="i8",  # 0: never
    deadline_ns="i8",
    page_timeout_ns="i8",
    cyclic="?",
    timed_out="?",
    accepted="i8",
    bad_length="i8",
    bad_checksum="i8",
    bad_counter="i8",
    bad_value="i8",
    timeouts="i8",
    last_ns="i8",
    last_stamp_ns="i8",
    period_min_ns="i8",  # both 0 until two frames were accepted
    period_max_ns="i8",
    response_ns="i8",
    counter="i8",  # of the last intact frame; -1 if none
    damaged="i8",  # frames since then, whose counters could not be trusted
    echo_field="i8",  # -1 if none
    echo_stamps="i8",
    last_echo="i8",
    fields=SPAN,
    rules=SPAN,
    protection=PROTECTION,
)

# A received signal, and what the frame being decoded holds for it.
FIELD = _record(
    bits=BITS,
    signed="?",
    is_float="?",
    present="?",
    selected=SPAN,  # a condition in `Codec.ranges`
    factor="f8",
    offset="f8",
    pattern="i8",
    raw="f8",
    physical="f8",
)

# How one command follows from the fields.
RULE = _record(
    cell="i4",
    kind="i4",
    field="i4",
    plus_field="i4",  # -1 if none
    gain="f8",
    bias="f8",
    low="f8",  # THRESHOLD: the open interval that means 1
    high="f8",
    neutral="f8",
    enabled=SPAN,  # conditions in `Codec.ranges`
    positive=SPAN,
    codes=SPAN,
    pending="f8",
    last_ns="i8",
)

# A condition is a run of ranges, in clauses. It holds if each clause has a field within its range.
# `code` is the choice (received) or bit pattern (sent) that a row stands for in a list of codes.
RANGE = _record(field="i4", ends_clause="?", low="f8", high="f8", code="i8")


class Codec(NamedTuple):
    sent: np.ndarray
    received: np.ndarray
    latest: np.ndarray  # parallel to `fields`; NaN until received
    pages: np.ndarray
    outputs: np.ndarray
    fields: np.ndarray
    rules: np.ndarray
    ranges: np.ndarray
    byte_tables: np.ndarray  # (n, 256)
    stamps: np.ndarray  # (n, ECHO_SLOTS): when the frame with each counter went out; -1 if none
